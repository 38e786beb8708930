"""A model's predictions beside the truth."""

import numpy as np
import pyarrow as pa

from ..analysis.predictions.recall import SizeRecall
from ..dataset.predictions import OUTCOMES, UNDER_SCORE
from ..dataset.query import Query
from ..dataset.source import no_progress
from ..views import evaluation as views
from .datasets import Dataset, analysis_of
from .joining import joined


def evaluate(data: Dataset, *, masks: bool = False) -> views.Evaluation:
    """Score a model's predictions by the dataset's protocol, on the selected images and categories.

    Args:
        data: A dataset opened with `predictions`. The `score` and `iou` that `where` was given
            decide the counts of true and false positives.
        masks: Compare masks, not boxes.

    Returns:
        The `map`, COCOeval's twelve `stats`, the count of each outcome, and each category's AP.

    Raises:
        QueryError: There are no predictions, or the filter selects single objects, as `size` does.
    """
    return views.evaluation(_scope(data, masks), no_progress)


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
    analysis = analysis_of(data, recipe) if recipe is not None or data.has_recipe else None
    return views.recall(_scope(data, masks), analysis, no_progress)


def _scope(data: Dataset, masks: bool) -> views.EvaluationScope:
    settings = Query(overlap="mask" if masks else None).matching_as(data.selection.query)
    return views.EvaluationScope.of(
        joined(settings, data), [joined(each, data) for each in data.filters]
    )


def outcomes(data: Dataset) -> pa.Table:
    """List what became of each selected prediction, at the `score` and `iou` given to `where`.

    Returns:
        A row for each: `id`, which is its place in the results from 0; `item_id`; `category`;
        `bbox`, as x, y, w, h in image pixels; `score`; `outcome`; and the `object_id` and `iou` of
        the object that the outcome is about, which are null where there is none.
    """
    selection = data.selection if data.selection.query.judged else data.where("").selection
    judged = selection.query.require_judged()
    index = data.index
    rows = np.flatnonzero((judged.outcomes != UNDER_SCORE) & selection.prediction_flags)
    predictions = judged.predictions
    partners = judged.partners[rows]
    return pa.table(
        {
            "id": pa.array(predictions.numbers[rows]).cast(pa.string()),
            "item_id": index.items["id"].take(predictions.items[rows]),
            "category": index.categories["name"].take(predictions.categories[rows]),
            "bbox": pa.FixedSizeListArray.from_arrays(predictions.boxes_xywh[rows].ravel(), 4),
            "score": predictions.scores[rows],
            "outcome": pa.array(OUTCOMES).take(judged.outcomes[rows]),
            "object_id": index.objects["id"].take(pa.array(partners, mask=partners < 0)),
            "iou": pa.array(judged.ious[rows], mask=partners < 0),
        }
    )
