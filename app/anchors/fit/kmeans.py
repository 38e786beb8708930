"""The usual way to choose anchors, for comparison: k-means, with 1 − IoU as the distance."""

import numpy as np

from ...geometry.iou import Floats, centred_iou

_STARTS = 5
_ROUNDS = 100


def cluster_shapes(boxes_wh: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return (count, 2): of a few starts, the centres with the highest mean IoU."""
    tries = [_converge(boxes_wh, _first_centres(boxes_wh, count, rng)) for _ in range(_STARTS)]
    return max(tries, key=lambda own: centred_iou(boxes_wh[:, None], own).max(axis=1).mean())


def cluster_values(values: Floats, count: int, rng: np.random.Generator) -> tuple[float, ...]:
    """Return `count` centres of sizes or of ratios, ascending."""
    if not count:
        return ()
    strips_wh = np.column_stack([values, np.ones(len(values))])  # their IoU is the values' ratio
    return tuple(sorted(cluster_shapes(strips_wh, count, rng)[:, 0].tolist()))


def _first_centres(boxes_wh: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Draw centres as k-means++ does: a box is likelier the farther it is from those so far."""
    centres = []
    distances = np.ones(len(boxes_wh))
    for _ in range(count):
        weights = distances**2 + 1e-12
        centres.append(rng.choice(boxes_wh, p=weights / weights.sum()))
        distances = np.minimum(distances, 1 - centred_iou(boxes_wh, centres[-1]))
    return np.array(centres)


def _converge(boxes_wh: Floats, centres: Floats) -> Floats:
    for _ in range(_ROUNDS):
        nearest = centred_iou(boxes_wh[:, None], centres).argmax(axis=1)
        members = np.bincount(nearest, minlength=len(centres))[:, None]
        sums = np.stack([np.bincount(nearest, sides, len(centres)) for sides in boxes_wh.T], axis=1)
        moved = np.where(members > 0, sums / np.maximum(members, 1), centres)
        if np.allclose(moved, centres, rtol=1e-3):
            break
        centres = moved
    return centres
