"""What the loss is given: regression targets, and the sample of anchors."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..geometry.iou import Floats, side
from .assignment import IGNORED, NEGATIVE, POSITIVE, Assignment
from .recipe import Recipe

TARGET_NAMES = {
    "deltas": ("dx", "dy", "dw", "dh"),
    "edges": ("left", "top", "right", "bottom"),
    "cell": ("x", "y", "w", "h"),
    "none": (),
}


def regression_targets(assignment: Assignment) -> Floats | None:
    """Return (positives, 4), named by `TARGET_NAMES`, or None where predictions decide them."""
    coder = assignment.recipe.coder
    if coder.kind == "none":
        return None
    encode = {"deltas": _deltas, "edges": _distances_to_edges, "cell": _within_cells}[coder.kind]
    return np.asarray((encode(assignment) - coder.means) * coder.weights)


def _matched_pairs(assignment: Assignment) -> tuple[Floats, Floats]:
    """Return each positive's anchor and its object's box, both (positives, 4) xyxy."""
    match = assignment.match
    anchors = assignment.grid.boxes(match.anchors).astype(assignment.recipe.iou.precision)
    return anchors, assignment.inputs.boxes_xyxy[match.objects].astype(np.float32)


def _centres_and_sides(boxes_xyxy: Floats, recipe: Recipe) -> tuple[Floats, Floats]:
    start, end = boxes_xyxy[:, :2], boxes_xyxy[:, 2:]
    sides = side(start, end, recipe.iou.pixels)
    centres = (start + end) / 2 if recipe.coder.centres == "midpoint" else start + sides / 2
    return centres, sides


def _deltas(assignment: Assignment) -> Floats:
    """Faster R-CNN: the centre's shift in anchor sides, and the logarithms of the sides' ratios."""
    anchors, boxes = _matched_pairs(assignment)
    anchor_xy, anchor_wh = _centres_and_sides(anchors, assignment.recipe)
    box_xy, box_wh = _centres_and_sides(boxes, assignment.recipe)
    with np.errstate(all="ignore"):
        return np.hstack([(box_xy - anchor_xy) / anchor_wh, np.log(box_wh / anchor_wh)])


def _distances_to_edges(assignment: Assignment) -> Floats:
    """FCOS: the distances from the anchor's centre to the box's edges, in anchor sides."""
    anchors, boxes = _matched_pairs(assignment)
    anchor_xy, anchor_wh = _centres_and_sides(anchors, assignment.recipe)
    return np.hstack([anchor_xy - boxes[:, :2], boxes[:, 2:] - anchor_xy]) / np.tile(anchor_wh, 2)


def _within_cells(assignment: Assignment) -> Floats:
    """YOLOv5: the box's centre from the corner of the anchor's cell, and its sides, in cells."""
    match = assignment.match
    levels, _, rows, columns = assignment.grid.locate(match.anchors)
    targets = np.empty((len(levels), 4))
    for number, level in enumerate(assignment.grid.levels):
        own = levels == number
        targets[own] = level.in_cells(assignment.inputs.centred[match.objects[own]])
    targets[:, :2] -= np.stack([columns, rows], axis=1)
    return targets


def sample_labels(assignment: Assignment, seed: int | Sequence[int]) -> NDArray[np.int8]:
    """Return the labels after sampling, in which the anchors that are not drawn are ignored.

    The draw follows the framework's quotas, not its random numbers. Where the loss keeps the
    hardest negatives, as many are drawn at random.
    """
    sampler, labels = assignment.recipe.sampler, assignment.labels.copy()
    if sampler.kind == "none" or (sampler.when_empty == "keep-all" and not len(assignment.kept)):
        return labels
    generator = np.random.default_rng(seed)

    def keep(label: int, quota: int) -> int:
        anchors = generator.permutation(np.flatnonzero(labels == label))
        labels[anchors[quota:]] = IGNORED
        return len(anchors[:quota])

    share = sampler.positive_fraction
    if sampler.kind == "hardest":
        keep(NEGATIVE, round((labels == POSITIVE).sum() * (1 - share) / share))
    else:
        positives = keep(POSITIVE, int(sampler.size * share))
        keep(NEGATIVE, sampler.size - positives)
    return labels
