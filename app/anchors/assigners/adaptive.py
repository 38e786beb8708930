"""ATSS: each object sets its own IoU threshold from the anchors nearest to it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...geometry.iou import Floats, box_iou
from ..grid import Indices
from ..recipe import AtssAssigner
from .contest import AssignerInput, Match

INSIDE_BY = 0.01  # pixels by which an anchor's centre must lie inside the box
_FARTHEST = 1e30  # past any real distance, and short of the excluded anchors' infinity


@dataclass(frozen=True)
class Candidates:
    """The anchors nearest to one object, and the threshold that their IoUs set."""

    anchors: Indices
    ious: Floats
    threshold: float
    inside: NDArray[np.bool_]  # whether the anchor's centre is in the box

    @property
    def passed(self) -> NDArray[np.bool_]:
        return (self.ious >= self.threshold) & self.inside


def match_adaptively(rule: AtssAssigner, contest: AssignerInput) -> Match:
    """Give each anchor to the object with the highest IoU, of those whose test it passes."""
    found = [candidates(rule, contest, box) for box in contest.boxes_xyxy]
    return Match.of(
        [(each.anchors[each.passed], number) for number, each in enumerate(found)],
        ranks=[each.ious[each.passed] for each in found],
    )


def candidates(rule: AtssAssigner, contest: AssignerInput, box_xyxy: Floats) -> Candidates:
    """Find one object's candidates. Its threshold is the mean plus the deviation of their IoUs."""
    box = box_xyxy.astype(np.float32)
    anchors = nearest_anchors(contest, (box[:2] + box[2:]) / 2, rule.topk)
    boxes = contest.grid.boxes(anchors)
    ious = box_iou(box, boxes, contest.scorer.settings.pixels)
    threshold = np.inf  # the deviation of one value is NaN upstream, which nothing reaches
    if len(ious) > 1:
        ious64 = ious.astype(np.float64)
        mean = ious64.cumsum()[-1] / len(ious64)  # summed in order, as the audit sums them
        deviation = np.sqrt(((ious64 - mean) ** 2).cumsum()[-1] / (len(ious64) - 1))
        threshold = float(np.float32(mean) + np.float32(deviation))
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    inside = np.minimum(centres - box[:2], box[2:] - centres).min(axis=1) > INSIDE_BY
    return Candidates(anchors, ious, threshold, inside)


def nearest_anchors(contest: AssignerInput, centre_xy: Floats, count: int) -> Indices:
    """Return the `count` nearest anchors of each level.

    Upstream breaks ties arbitrarily; here the lower index wins.
    """
    nearest = []
    for level in contest.grid.levels:
        xs, ys = level.centres
        squares = ((xs - centre_xy[0]) ** 2)[:, None, :] + ((ys - centre_xy[1]) ** 2)[:, :, None]
        distances = level.flatten(np.sqrt(squares))
        distances[contest.excluded[level.first : level.first + level.count]] = np.inf
        last = min(count, level.count) - 1
        close = np.flatnonzero(distances <= min(np.partition(distances, last)[last], _FARTHEST))
        nearest.append(level.first + close[np.argsort(distances[close], kind="stable")[:count]])
    return np.concatenate(nearest)
