"""An image's predictions, as the grid and the viewer show them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ..browse.specks import Specks, are_specks, grouped
from ..core.index import corners_at, corners_column
from ..core.predictions import CHANGES, FALSE_POSITIVES, OUTCOMES, UNDER_SCORE, Matches
from ..core.query import Query
from ..core.selection import Selection
from ..core.splits import Rows
from ..geometry.boxes import suppressors
from ..geometry.masks import Mask
from ..progress import Progress
from .changes import baseline_context, changes_of
from .matching import overlaps_of

_MAX_SHOWN = 300  # of one image, the highest scores first; or two for each object, if that is more


@dataclass(frozen=True)
class Prediction:
    """One prediction, with its outcome under the query."""

    id: str
    category: int
    box: list[float]
    score: float
    outcome: str
    object_id: str | None  # the object that the outcome is about
    iou: float | None
    passes_filter: bool
    mask: Mask | None  # only where masks are compared
    keypoints: list[list[float]] | None = None  # x and y, only where keypoints are compared
    is_new: bool = False  # a false positive that the baseline does not make
    corners: list[float] | None = None  # x and y of each, if the box is rotated


@dataclass(frozen=True)
class Predicted:
    """An image's predictions, with the counts of those that are not listed."""

    predictions: list[Prediction]
    missed: list[str]  # the IDs of the objects that no prediction finds
    under_score: int
    left_out: int
    ignored: Sequence[str] = ()  # the IDs of the objects that are marked difficult or `ignore`
    baseline: "Predicted | None" = None  # the same of the baseline, if it is for this image
    specks: Sequence[Specks] = ()  # on a tile, the predictions that are not listed


def _above_score(matches: Matches, item: int) -> Rows:
    """Return the rows of an image's predictions that reach the query's least score."""
    rows = matches.predictions.of_item(item)
    return np.asarray(rows[matches.outcomes[rows] != UNDER_SCORE])


def predicted(
    selection: Selection, item: int, object_row: int | None = None, tile_objects: Rows | None = None
) -> Predicted | None:
    """Return an image's predictions, or None if there are none for its split.

    With an `object_row`, only those whose outcomes are about that object are listed. For the tile
    of a whole image, give the objects that it draws whole: small predictions may then be specks.
    """
    own = _predicted(selection, item, object_row, tile_objects)
    if not (own and selection.workspace.baseline):
        return own
    baseline = _predicted(_under_baseline(selection), item, object_row, tile_objects)
    return replace(own, baseline=baseline)


def _under_baseline(selection: Selection) -> Selection:
    """Return the same images and objects, whose predictions are the baseline's."""

    def build(_: Progress) -> Selection:
        context = baseline_context(selection.context)
        masks = selection.item_mask, selection.object_mask
        query = Query().replace({"overlap": [context.settings["overlap"]]})
        under = Selection(context.workspace, query, *masks, context)
        if selection.query.field_names:  # under a filter, only those about its objects pass
            objects = np.append(selection.object_mask, False) & (
                not selection.query.only_false_positives
            )
            vars(under)["prediction_mask"] = objects[under.matches.matched_objects]
        return under

    return selection.workspace.cache.get(("under baseline", selection.serial), build)


def _predicted(
    selection: Selection, item: int, object_row: int | None, tile_objects: Rows | None
) -> Predicted | None:
    if not (own := selection.workspace.predictions) or not own.covered[item]:
        return None
    index, matches = selection.index, selection.matches
    rows = _above_score(matches, item)
    objects = index.objects_of(item)
    shown = rows if object_row is None else rows[matches.matched_objects[rows] == object_row]
    most = max(_MAX_SHOWN, 2 * len(objects))
    shown = shown[:most]
    specks: list[Specks] = []
    if object_row is not None:
        objects = np.array([object_row])
    elif tile_objects is not None:
        objects, (shown, specks) = tile_objects, _whole_and_specks(selection, item, shown)
    return Predicted(
        [prediction_view(selection, row) for row in shown.tolist()],
        [index.object_id(row) for row in objects[matches.missed[objects]].tolist()],
        under_score=len(matches.predictions.of_item(item)) - len(rows),
        left_out=max(len(rows) - most, 0),
        ignored=[index.object_id(row) for row in objects[index.ignore[objects]].tolist()],
        specks=specks,
    )


def _whole_and_specks(selection: Selection, item: int, rows: Rows) -> tuple[Rows, list[Specks]]:
    own, size_wh = selection.matches.predictions, selection.index.size_wh(item)
    chosen = are_specks(own.boxes_xywh[rows], selection.prediction_mask[rows], size_wh)
    if not len(small := rows[chosen]):
        return rows, []
    return rows[~chosen], grouped(
        size_wh,
        own.boxes_xywh[small],
        None if own.corners is None else own.corners[small],
        own.categories[small],
        selection.prediction_mask[small],
        np.zeros(len(small), np.bool_),
        selection.matches.outcomes[small],
        OUTCOMES,
    )


def outcome_counts(selection: Selection) -> dict[str, int]:
    matches = selection.matches
    false = np.bincount(
        matches.outcomes[matches.false & selection.prediction_mask], minlength=len(OUTCOMES)
    )
    changed = {}
    if selection.workspace.baseline:
        own = changes_of(selection.context)
        masks = [mask & selection.object_mask for mask in (own.fixed, own.broken)]
        masks.append(own.new_false & selection.prediction_mask)
        changed = {
            name: int(np.count_nonzero(mask)) for name, mask in zip(CHANGES, masks, strict=True)
        }
    return changed | {
        "true-positive": int(np.count_nonzero(selection.object_mask & matches.found)),
        "missed": int(np.count_nonzero(selection.object_mask & matches.missed)),
        "false-positive": int(false.sum()),
        **{kind: int(false[OUTCOMES.index(kind)]) for kind in FALSE_POSITIVES},
    }


def outcome_table(matches: Matches, rows: Rows) -> pa.Table:
    """Return what became of some predictions, as `anchorscope.outcomes` describes it."""
    own, index = matches.predictions, matches.predictions.index
    objects = matches.matched_objects[rows]
    columns = {
        "id": pa.array(own.numbers[rows]).cast(pa.string()),
        "item_id": index.items["id"].take(own.items[rows]),
        "category": index.categories["name"].take(own.categories[rows]),
        "bbox": pa.FixedSizeListArray.from_arrays(own.boxes_xywh[rows].ravel(), 4),
        "score": own.scores[rows],
        "outcome": pa.array(OUTCOMES).take(matches.outcomes[rows]),
        "object_id": index.objects["id"].take(pa.array(objects, mask=objects < 0)),
        "iou": pa.array(matches.ious[rows], mask=objects < 0),
    }
    if index.has_no_labels:
        columns["outcome"] = pa.nulls(len(rows), pa.string())
    if own.corners is not None:
        columns["corners"] = corners_column(own.corners[rows])
    return pa.table(columns)


def prediction_view(selection: Selection, row: int) -> Prediction:
    matches = selection.matches
    predictions = matches.predictions
    object_row = int(matches.matched_objects[row])
    overlap = overlaps_of(selection.context).overlap
    points = predictions.read_points(row) if overlap == "keypoints" else None
    has_baseline = selection.workspace.baseline is not None
    return Prediction(
        id=str(predictions.numbers[row]),
        category=int(predictions.categories[row]),
        box=predictions.boxes_xywh[row].tolist(),
        score=float(predictions.scores[row]),
        outcome=OUTCOMES[matches.outcomes[row]],
        object_id=None if object_row < 0 else selection.index.object_id(object_row),
        iou=None if object_row < 0 else float(matches.ious[row]),
        passes_filter=bool(selection.prediction_mask[row]),
        mask=predictions.read_mask(row).mask if overlap == "mask" else None,
        keypoints=None if points is None else points.tolist(),
        is_new=has_baseline and bool(changes_of(selection.context).new_false[row]),
        corners=corners_at(predictions.corners, row),
    )


@dataclass(frozen=True)
class Suppression:
    by: str
    iou: float


@dataclass(frozen=True)
class PredictionOverlaps:
    """An image's IoU table, and what NMS would suppress. All are named by their IDs."""

    predictions: list[str]
    objects: list[str]
    ious: list[list[float]]  # a row for each prediction
    suppressed: dict[str, Suppression]


def prediction_overlaps(
    selection: Selection, item: int, nms: float, across_categories: bool
) -> PredictionOverlaps:
    """NMS is tried on the predictions as they are. It changes no outcome."""
    matches = selection.matches
    predictions = matches.predictions
    rows = _above_score(matches, item)[:_MAX_SHOWN]
    overlaps = overlaps_of(selection.context)
    ids = list(map(str, predictions.numbers[rows]))
    among = overlaps.ious_among(rows)
    if not across_categories:
        among[predictions.categories[rows, None] != predictions.categories[rows]] = 0
    removers = suppressors(np.arange(len(rows)), lambda best, others: among[best, others], nms)
    objects = overlaps.objects_of(item)
    ious = overlaps.ious_with_objects(rows, objects)
    columns = np.sort(np.argsort(-ious.max(axis=0, initial=0), kind="stable")[:_MAX_SHOWN])
    return PredictionOverlaps(
        ids,
        [predictions.index.object_id(row) for row in objects[columns].tolist()],
        ious[:, columns].round(6).tolist(),
        {
            ids[position]: Suppression(ids[by], float(among[position, by]))
            for position, by in enumerate(removers.tolist())
            if by >= 0
        },
    )
