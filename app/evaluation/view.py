"""An image's predictions, as the grid and the viewer show them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..core.predictions import FALSE_POSITIVES, OUTCOMES, UNDER_SCORE, Matches
from ..core.selection import Selection
from ..core.splits import Rows
from ..geometry.boxes import suppressors
from ..geometry.masks import Mask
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


@dataclass(frozen=True)
class Predicted:
    """An image's predictions, with the counts of those that are not listed."""

    predictions: list[Prediction]
    missed: list[str]  # the IDs of the objects that no prediction finds
    under_score: int
    left_out: int
    ignored: Sequence[str] = ()  # the IDs of the objects that are marked difficult or `ignore`


def _above_score(matches: Matches, item: int) -> Rows:
    """Return the rows of an image's predictions that reach the query's least score."""
    rows = matches.predictions.of_item(item)
    return np.asarray(rows[matches.outcomes[rows] != UNDER_SCORE])


def predicted(selection: Selection, item: int, object_row: int | None = None) -> Predicted | None:
    """Return an image's predictions, or None if there are none for its split.

    With an `object_row`, only those whose outcomes are about that object are listed.
    """
    if not (own := selection.workspace.predictions) or not own.covered[item]:
        return None
    index, matches = selection.index, selection.matches
    rows = _above_score(matches, item)
    objects = index.objects_of(item)
    shown = rows if object_row is None else rows[matches.matched_objects[rows] == object_row]
    most = max(_MAX_SHOWN, 2 * len(objects))
    return Predicted(
        [prediction_view(selection, row) for row in shown[:most].tolist()],
        [index.object_id(row) for row in objects[matches.missed[objects]].tolist()],
        under_score=len(matches.predictions.of_item(item)) - len(rows),
        left_out=max(len(rows) - most, 0),
        ignored=[index.object_id(row) for row in objects[index.ignore[objects]].tolist()],
    )


def outcome_counts(selection: Selection) -> dict[str, int]:
    matches = selection.matches
    false = np.bincount(
        matches.outcomes[matches.false & selection.prediction_mask], minlength=len(OUTCOMES)
    )
    return {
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
    return pa.table(columns)


def prediction_view(selection: Selection, row: int) -> Prediction:
    matches = selection.matches
    predictions = matches.predictions
    object_row = int(matches.matched_objects[row])
    return Prediction(
        id=str(predictions.numbers[row]),
        category=int(predictions.categories[row]),
        box=predictions.boxes_xywh[row].tolist(),
        score=float(predictions.scores[row]),
        outcome=OUTCOMES[matches.outcomes[row]],
        object_id=None if object_row < 0 else selection.index.object_id(object_row),
        iou=None if object_row < 0 else float(matches.ious[row]),
        passes_filter=bool(selection.prediction_mask[row]),
        mask=predictions.read_mask(row).mask if "mask" in selection.query["overlap"] else None,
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
