"""IoU thresholds with a best-anchor fallback: Faster R-CNN, RetinaNet and SSD."""

import numpy as np

from ..recipe import MaxIouAssigner
from .contest import AssignerInput, Match


def match_by_thresholds(rule: MaxIouAssigner, contest: AssignerInput) -> Match:
    """Label each anchor by its best IoU, and then let each object claim its best anchors."""
    if not len(contest.boxes_xyxy):
        return Match.of([])
    overlaps = contest.overlaps
    best, best_owners = contest.grid.flatten(overlaps.best), contest.grid.flatten(overlaps.owners)
    # numpy compares in the array's precision, which rounds the thresholds as the frameworks do.
    passed, negative = best >= rule.high, best < rule.low
    positive, owners = passed.copy(), best_owners.copy()

    for number, claimed in enumerate(overlaps.best_anchors):
        if rule.fallback == "none" or overlaps.object_best[number] < rule.min_iou:
            continue
        if not len(claimed):  # its best IoU is 0, with which every anchor ties
            claimed = np.flatnonzero(~contest.excluded)
        if rule.ties == "first":
            claimed = claimed[:1]
        positive[claimed] = True
        if rule.fallback == "reassign":
            owners[claimed] = number

    if rule.negatives_win:
        taking_part = contest.scorer.taking_part
        undone = negative & contest.grid.flatten(taking_part) if taking_part else negative
        positive &= ~undone
    anchors = np.flatnonzero(positive)
    by_fallback = ~passed[anchors] | (owners[anchors] != best_owners[anchors])
    ignored = np.flatnonzero(~positive & ~negative)
    return Match(anchors, owners[anchors].astype(np.intp), by_fallback, ignored)
