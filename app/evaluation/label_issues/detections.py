"""Wrong classes, missing labels, bad boxes and spurious labels, by a detector's run.

Detectors' scores mean different things, and all detectors are worse on small objects. So the run
itself is asked how often a prediction of some score and size is right, and how often an object of
some size is found. That puts the four kinds on one scale.
"""

import numpy as np
from numpy.typing import NDArray

from ...core.splits import RowMask, Rows
from ...geometry.boxes import to_corners
from ...geometry.iou import box_iou, overlap
from ...geometry.rotated import rotated_iou, sides_and_angles
from ..matching import Overlaps
from .suspects import (
    BAD_BOX,
    MISSING_LABEL,
    SPURIOUS_LABEL,
    WRONG_CLASS,
    Suspects,
    ranked,
    suspects_of,
)

Floats = NDArray[np.float64]

_SAME_PLACE = 0.5  # the IoU from which two boxes are about one thing
_COMMON = 10  # objects of a category
_SUREST_ABSENCE = 0.93  # a model that sees nothing is weaker evidence than one that sees otherwise
_NEWTON_STEPS = 8


def by_detector(overlaps: Overlaps) -> tuple[Suspects, RowMask]:
    """Return the suspects, and the objects that were judged."""
    run, index = overlaps.predictions, overlaps.index
    # The pairs of a prediction and an object that overlap.
    rows, objects, ious = overlaps.prediction_rows, overlaps.object_rows, overlaps.ious
    same = run.categories[rows] == index.object_categories[objects]
    ignored = overlaps.protocol.ignored_objects
    judged = overlaps.evaluated_objects & ~ignored
    # A model that never says a common category does not know it.
    is_rare = np.bincount(index.object_categories, judged) < _COMMON
    judged &= np.isin(index.object_categories, run.categories) | is_rare[index.object_categories]

    def of_predictions(values: Floats) -> Floats:
        return _greatest(values, rows, len(run))

    def of_objects(values: Floats) -> Floats:
        return _greatest(values, objects, len(judged))

    def of_pairs(kind: int, scores: Floats) -> Suspects:
        return suspects_of(
            item=run.items[rows],
            object=objects,
            kind=kind,
            score=scores * judged[objects],
            suggested=run.categories[rows],
            prediction=rows,
            confidence=run.scores[rows] if run.has_scores else np.nan,
            iou=ious,
        )

    trust = _trust(overlaps, same)
    close, tight = _ramp(ious, 0.3, 0.6), _ramp(ious, 0.5, 0.75)
    # How well the model confirms each object's class and its box, and how far each prediction is
    # left over by the labels.
    confirmed = of_objects(same * close * trust[rows] ** 0.5)
    fitting = of_objects(same * tight * trust[rows] ** 0.25)
    taken = of_predictions(same * tight)
    free = trust * (1 - of_predictions(same * close)) * ~overlaps.protocol.never_false

    wrong = ~same * close * free[rows] ** 0.3 * (1 - confirmed[objects])

    # A box within another is mostly a part, or one of a group, and not a shifted box.
    nested = _ramp(_share_inside(overlaps), 0.8, 0.95)
    bad = (
        same * trust[rows] ** 0.4 * (1 - fitting[objects]) * (1 - taken[rows]) * (1 - 0.25 * nested)
    )

    # A prediction on an object that nothing else confirms is about that object.
    on_own = np.maximum(close, (1 - fitting[objects]) * ~ignored[objects])
    on_object = of_predictions(np.where(same, on_own, close * (1 - 0.7 * confirmed[objects])))
    missing = suspects_of(
        item=run.items,
        kind=MISSING_LABEL,
        score=free * (1 - on_object) * (1 - 0.2 * of_predictions(same * nested)),
        suggested=run.categories,
        prediction=np.arange(len(run)),
        confidence=run.scores if run.has_scores else np.nan,
    )

    seen = of_objects(np.where(same, _ramp(ious, 0.1, 0.3), close * free[rows] ** 0.25))
    recalls = _chances(
        seen > 0.5, judged, [_log_sides(index.sides_wh(np.arange(len(judged))))], [0.0]
    )
    # Where the model misses other objects too, the image is hard for it.
    missed = np.bincount(index.object_items, judged * (1 - seen))[index.object_items]
    ease = 1 - (missed - (1 - seen)) / (index.object_counts[index.object_items] + 3)
    spurious = suspects_of(
        item=index.object_items,
        object=np.arange(len(judged)),
        kind=SPURIOUS_LABEL,
        score=judged * np.minimum(recalls, _SUREST_ABSENCE) * (1 - seen) * ease,
        confidence=recalls,
    )

    suspects = ranked(of_pairs(WRONG_CLASS, wrong), of_pairs(BAD_BOX, bad), spurious)
    suspects = suspects[np.sort(np.unique(suspects["object"], return_index=True)[1])]
    return ranked(suspects, _once_each(overlaps, ranked(missing))), judged


def _ramp(values: Floats, low: float, high: float) -> Floats:
    """Rise evenly from 0 at `low` to 1 at `high`."""
    return np.asarray(((values - low) / (high - low)).clip(0, 1))


def _greatest(values: Floats, rows: Rows, count: int) -> Floats:
    greatest = np.zeros(count)
    np.maximum.at(greatest, rows, values)
    return greatest


def _log_sides(sides_wh: Floats) -> Floats:
    """Return each box's size in doublings from 32 px."""
    return np.asarray(np.log2(np.nan_to_num(sides_wh).clip(1, 1e6) / 32).mean(axis=1))


def _trust(overlaps: Overlaps, same: RowMask) -> Floats:
    """Return how often a prediction of each one's score and size is right, in this run."""
    run = overlaps.predictions
    pairs = np.flatnonzero(same & (overlaps.ious >= _SAME_PLACE))
    rows, objects = overlaps.prediction_rows[pairs], overlaps.object_rows[pairs]
    right, counted = np.zeros(len(run), np.bool_), ~overlaps.protocol.never_false
    right[rows[np.unique(objects, return_index=True)[1]]] = True  # each object's highest score
    counted[rows[overlaps.protocol.ignored_objects[objects]]] = False
    low, high = run.scores.min(initial=0), run.scores.max(initial=1)  # some are not from 0 to 1
    scores = ((run.scores - low) / (high - low)).clip(1e-3, 1 - 1e-3)
    sides_wh = run.boxes_xywh[:, 2:]
    if overlaps.is_rotated:
        sides_wh = sides_and_angles(run.outlines(np.arange(len(run))))[:, :2]
    features = [np.log(scores / (1 - scores)), _log_sides(sides_wh)]
    return _chances(right, counted, features, [1.0, 0.0])


def _chances(
    outcomes: RowMask, counted: RowMask, features: list[Floats], expected: list[float]
) -> Floats:
    """Fit a logistic regression to the counted rows, and return its probability for all rows.

    With few rows, the weights stay near the `expected` ones.
    """
    inputs = np.column_stack([*features, np.ones(len(outcomes))])
    x, y, prior = inputs[counted], outcomes[counted], np.array([*expected, 0])
    weights = np.zeros(len(prior))
    for _ in range(_NEWTON_STEPS):
        chances = _sigmoid(x @ weights)
        curvature = (x.T * chances * (1 - chances)) @ x + np.eye(len(prior))
        weights += np.linalg.solve(curvature, x.T @ (y - chances) + prior - weights)
    return _sigmoid(inputs @ weights)


def _sigmoid(values: Floats) -> Floats:
    return np.asarray((1 + np.tanh(values / 2)) / 2)


def _share_inside(overlaps: Overlaps) -> Floats:
    """Return for each pair how much of the smaller box lies in the other."""
    if overlaps.is_rotated:
        one = overlaps.predictions.outlines(overlaps.prediction_rows)
        other = overlaps.index.outlines(overlaps.object_rows)
        return np.maximum(rotated_iou(one, other, True), rotated_iou(other, one, True))
    one = to_corners(overlaps.predictions.boxes_xywh[overlaps.prediction_rows])
    other = to_corners(overlaps.index.boxes_xywh[overlaps.object_rows])
    shared = overlap(one[:, :2], one[:, 2:], other[:, :2], other[:, 2:], "continuous").prod(axis=1)
    areas = [(box[:, 2:] - box[:, :2]).prod(axis=1) for box in (one, other)]
    return np.asarray(shared / np.minimum(*areas).clip(1e-9))


def _once_each(overlaps: Overlaps, missing: Suspects) -> Suspects:
    """Keep the likeliest of the missing labels that lie on each other."""
    run, rows = overlaps.predictions, missing["prediction"]
    corners = run.outlines(rows) if overlaps.is_rotated else to_corners(run.boxes_xywh[rows])
    order = np.argsort(missing["item"], kind="stable")
    kept = []
    for own in np.split(order, np.flatnonzero(np.diff(missing["item"][order])) + 1):
        ious = (rotated_iou if overlaps.is_rotated else box_iou)(corners[own, None], corners[own])
        kept.append(own[~np.tril(ious > _SAME_PLACE, -1).any(axis=1)])
    return missing[np.concatenate(kept)]
