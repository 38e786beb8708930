"""What the loss is given: regression targets, and the sample of anchors."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..geometry.iou import Floats, side
from .assignment import IGNORED, NEGATIVE, POSITIVE, Assignment
from .rules.side_ratio import in_cells

TARGET_NAMES = {
    "deltas": ("dx", "dy", "dw", "dh"),
    "edges": ("left", "top", "right", "bottom"),
    "cell": ("x", "y", "w", "h"),
    "none": (),
}


def regression_targets(assignment: Assignment) -> Floats | None:
    """(positives, 4), named by `TARGET_NAMES`; None where predictions decide them."""
    coder, match = assignment.recipe.coder, assignment.match
    if coder.kind == "none":
        return None
    iou = assignment.recipe.iou
    anchors = assignment.grid.boxes(match.anchors).astype(iou.precision)
    boxes = assignment.contest.boxes_xyxy[match.objects].astype(np.float32)

    def centres_and_sides(xyxy: Floats) -> tuple[Floats, Floats]:
        start, end = xyxy[:, :2], xyxy[:, 2:]
        sides = side(start, end, iou.pixels)
        return (start + end) / 2 if coder.centres == "midpoint" else start + sides / 2, sides

    anchor_xy, anchor_wh = centres_and_sides(anchors)

    if coder.kind == "edges":
        targets = np.hstack([anchor_xy - boxes[:, :2], boxes[:, 2:] - anchor_xy]) / np.tile(
            anchor_wh, 2
        )
    elif coder.kind == "cell":
        levels, _, rows, columns = assignment.grid.locate(match.anchors)
        targets = np.empty((len(levels), 4))
        for number, level in enumerate(assignment.grid.levels):
            own = levels == number
            targets[own] = in_cells(level, assignment.contest.centred[match.objects[own]])
        targets[:, :2] -= np.stack([columns, rows], axis=1)
    else:
        box_xy, box_wh = centres_and_sides(boxes)
        with np.errstate(all="ignore"):
            targets = np.hstack([(box_xy - anchor_xy) / anchor_wh, np.log(box_wh / anchor_wh)])
    return np.asarray((targets - coder.means) * coder.weights)


def sample_labels(assignment: Assignment, seed: int | Sequence[int]) -> NDArray[np.int8]:
    """The labels after sampling, which makes the anchors that it passes over ignored.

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
        keep(NEGATIVE, sampler.size - keep(POSITIVE, int(sampler.size * share)))
    return labels
