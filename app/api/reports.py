"""What is wrong with a dataset, and how a model's predictions do on it."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from ..checks.report import look_again, report_on
from ..core.predictions import UNDER_SCORE
from ..core.query import Query
from ..errors import QueryError
from ..evaluation import comparison
from ..evaluation.classifiers.report import ClassifierEvaluation, classifier_evaluation
from ..evaluation.classifiers.view import run_columns
from ..evaluation.comparison import RunComparison
from ..evaluation.label_issues import ranking
from ..evaluation.matching import chosen_overlap
from ..evaluation.recall import SizeRecall, recall_by_size
from ..evaluation.report import Evaluation, evaluation
from ..evaluation.view import outcome_table
from .datasets import Dataset, under


def check(
    data: Dataset,
    *,
    annotations_only: bool = False,
    each_subject: bool = False,
    scheduler: str | None = None,
    thumbnails: bool | None = None,
) -> pa.Table:
    """Look for what is wrong with the whole dataset, whatever filter narrowed `data`.

    Args:
        annotations_only: Do not check the image files.
        each_subject: Give a row to each image or object, even where many have one cause.
        scheduler: The address of a Dask scheduler, whose workers then check the images.
        thumbnails: Cache the grid's thumbnails while the images are read. By default that is done
            only with a scheduler or remote images.

    Returns:
        A row for each finding, errors first: `code`, `severity`, `item`, `object`, `message`,
        `file`, `line`, and the `count` of images or objects that it is about; and for one about a
        pair, `other_item` and `other_object`.
    """
    scheduler = scheduler or data.workspace.scheduler
    workspace = replace(data.workspace, scheduler=scheduler, leaves_thumbnails=thumbnails)
    look_again(workspace)
    table = report_on(workspace, "annotations" if annotations_only else "images").listed(
        each_subject
    )
    table = table.drop_columns("leader")
    return table.select([name for name in table.column_names if not name.endswith("_row")])


def label_issues(data: Dataset) -> pa.Table:
    """Rank the selected labels that are probably wrong, the likeliest first.

    The evidence is the run of a dataset opened with `predictions` or `model`, and otherwise the
    labels of each image's or object's nearest neighbours.

    Returns:
        A row for each suspect: `item_id`; `object_id`, which is null for a missing label and for an
        image's own; `kind`, which is wrong-class, missing-label, bad-box or spurious-label; the
        `suggested` category; a `score` from 0.5 to 1; the `bbox`, as x, y, w, h, and the
        `prediction_id` of the detection that disagrees; and the `evidence` in a sentence.
        `schema.metadata[b"method"]` says which labels were judged, and how.
    """
    issues = ranking.label_issues(data.workspace)
    table = ranking.issue_table(data.index, issues, ranking.selected(issues, data.selection))
    return table.replace_schema_metadata({"method": issues.method})


def evaluate(
    data: Dataset,
    *,
    masks: bool = False,
    keypoints: bool = False,
    by: str | None = None,
    recipe: object = None,
) -> Evaluation | ClassifierEvaluation:
    """Score a model's predictions by the dataset's protocol, on the selected images and categories.

    Args:
        data: A dataset opened with `predictions`. The `score` and `iou` that `where` was given
            decide the counts of true and false positives.
        masks: Compare masks, not boxes.
        keypoints: Compare keypoints by OKS. That is the default for results that have no boxes.
        by: A field, such as "attr.weather" or "aspect", to score each of its values too.
        recipe: The model's own, for a field that depends on it, such as "input_side" or
            "seen_per_epoch". By default it is the one that `where` was given.

    Returns:
        The `map`, COCO's mAP and AR as `stats`, the count of each outcome, and each category's AP.
        With `by`, `by.groups` has the mAP, the counts and the `recall` for each value.
        For a classifier: the `accuracy`, `top_k`, `calibration`, `categories` and `confusions`,
        and as `versus` the change from its baseline.

    Raises:
        QueryError: There are no predictions, or the filter selects single objects, as `size` does.
    """
    if not data.index.has_objects:
        return classifier_evaluation(data.selection, by)
    return evaluation(under(data, recipe).workspace, _query(data, masks, keypoints), by=by)


def compare_runs(
    data: Dataset, *, masks: bool = False, keypoints: bool = False, by: str | None = None
) -> RunComparison:
    """Compare a detector's run with its baseline, on the selected images and categories.

    Args:
        data: A dataset opened with a dict of `predictions`. The last is compared with the first,
            unless `with_run` chose others.
        masks, keypoints, by: As for `evaluate`.

    Returns:
        The `headline`; the change in `map`, with its 95% interval; the counts `fixed`, `broken`
        and `new_false_positives`; and the same for `sizes`, `categories` and `by.groups`.
    """
    if not data.index.has_objects:
        raise QueryError("For classifiers, the comparison is evaluate(data).versus.")
    return comparison.compare_runs(data.workspace, _query(data, masks, keypoints), by=by)


def recall(data: Dataset, recipe: object = None, *, masks: bool = False) -> dict[str, SizeRecall]:
    """Say whether the objects that a model misses are those that its anchors serve badly.

    Args:
        data: A dataset opened with `predictions`, as for `evaluate`.
        recipe: The model's own, as anything that `anchorscope.recipe` takes. By default it is the
            one that `where` was given. With neither, there is only the recall `overall`.
        masks: Compare masks, not boxes.

    Returns:
        For each size of object: the recall `overall`, `by_verdict` and `by_best_iou`, and the
        `answer` in a sentence.
    """
    return recall_by_size(under(data, recipe).workspace, _query(data, masks))


def _query(data: Dataset, masks: bool, keypoints: bool = False) -> Query:
    if data.selection.within:
        raise QueryError("An evaluation is of whole images and categories, not of verdicts.")
    overlap = chosen_overlap(masks, keypoints)
    return data.selection.query.replace({"overlap": [overlap]} if overlap else {})


def outcomes(data: Dataset) -> pa.Table:
    """List what became of each selected prediction, at the `score` and `iou` given to `where`.

    Returns:
        A row for each: `id`, which is its place in the results from 0; `item_id`; `category`;
        `bbox`, as x, y, w, h in image pixels; `score`; `outcome`; and the `object_id` and `iou` of
        the object that the outcome is about, which are null where there is none.
        For a classifier, a row for each image: `item_id`, `category`, and the run's fields.
    """
    if columns := run_columns(data.selection):
        own = {"item_id": data.items["id"], "category": data.items["category"]}
        return pa.table(own | columns)
    matches, selected = data.selection.matches, data.selection.prediction_mask
    return outcome_table(matches, np.flatnonzero((matches.outcomes != UNDER_SCORE) & selected))
