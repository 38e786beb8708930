"""Any rule's outcome, for an image's objects together or for one alone."""

from typing import Any

import numpy as np

from ..records import (
    ADAPTIVE,
    AFTER,
    BEFORE,
    INSIDE_BOX,
    MATCHED,
    OFF,
    REASSIGN,
    RESCUED,
    SIDE_RATIO,
    THRESHOLDS,
    UNREACHABLE,
    ZERO_IOU,
    Box,
    Desk,
    Record,
    Records,
)
from .adaptive import claim_adaptively
from .basics import compiled, corners, enter, i64, narrow
from .points import claim_by_centre, count_by_side_ratio, count_inside_box
from .search import gather, likely_best
from .thresholds import holder_of, owns_by_main_test, settle_by_thresholds

_NO_CROWDS = i64(0)


@compiled
def centred_of(record: Record) -> Box:
    return record.cx, record.cy, record.w, record.h


@compiled
def _bars(border: int) -> bool:
    """Whether the anchors that fail the border test can be no object's."""
    return border == BEFORE or border == AFTER


@compiled
def _shares_anchors(rule: int) -> bool:
    return rule == SIDE_RATIO or rule == INSIDE_BOX


@compiled
def _claim(desk: Desk, box: Box, border: int) -> int:
    """Fill `found` by a rule under which objects compete by rank."""
    if desk.settings.rule == ADAPTIVE:
        return claim_adaptively(desk, narrow(box), border == BEFORE)
    return claim_by_centre(desk, narrow(box))


@compiled
def _count_shared(desk: Desk, box: Box, centred: Box, plane: int, border: int) -> int:
    """A plane's positives, by a rule under which objects share anchors."""
    if desk.settings.rule == SIDE_RATIO:
        return count_by_side_ratio(desk, centred, plane, _bars(border))
    return count_inside_box(desk, narrow(box), plane, _bars(border))


@compiled
def _award(objects: Records, uses: Any, number: int, plane: int, count: int, main: bool) -> None:
    uses[number, plane] += count
    objects[number].positives += count
    objects[number].verdict = min(objects[number].verdict, MATCHED if main else RESCUED)


@compiled
def hold_contest(desk: Desk, objects: Records, uses: Any) -> None:
    """Count each object's positives. Those with none are left `unreachable`, for now."""
    settings, size = desk.settings, i64(0)
    for number in range(len(objects)):
        objects[number].verdict, objects[number].best = UNREACHABLE, np.nan

    if settings.rule == THRESHOLDS and settings.only_matched and settings.fallback != REASSIGN:
        for number in range(len(objects)):
            if owns_by_main_test(desk, objects, number):
                objects[number].verdict = MATCHED
        return
    if settings.rule == THRESHOLDS:
        for slot in range(settle_by_thresholds(desk, objects, len(desk.crowds))):
            entry = desk.table[slot]
            holder = holder_of(settings, entry)
            if holder >= 0:
                main = entry.score >= settings.high and holder == entry.owner
                _award(objects, uses, holder, entry.plane, 1, main)
        return

    for number in range(len(objects)):
        box = corners(objects[number])
        if _shares_anchors(settings.rule):
            for plane in range(len(desk.planes)):
                centred = centred_of(objects[number])
                count = _count_shared(desk, box, centred, plane, i64(settings.border))
                if count:
                    _award(objects, uses, number, plane, count, True)
            continue
        for place in range(_claim(desk, box, i64(settings.border))):
            if desk.found[place].inside or not _bars(settings.border):
                size = max(size, enter(desk, size, desk.found[place], number) + 1)
        if settings.rule == ADAPTIVE and not settings.only_matched:
            bordered = settings.border == BEFORE or settings.border == ZERO_IOU
            floor = likely_best(desk, box, bordered, _NO_CROWDS)
            objects[number].best = gather(desk, box, bordered, _NO_CROWDS, floor, 1.0)[1]
    for slot in range(size):
        _award(objects, uses, desk.table[slot].owner, desk.table[slot].plane, 1, True)


@compiled
def passes_alone(desk: Desk, box: Box, centred: Box, border: int) -> bool:
    """Whether a box would be `matched` as the only one in the image, under a border mode."""
    settings = desk.settings
    if settings.rule == THRESHOLDS:
        return gather(desk, box, border != OFF, _NO_CROWDS, settings.high, settings.high)[0] > 0
    if _shares_anchors(settings.rule):
        for plane in range(len(desk.planes)):
            if _count_shared(desk, box, centred, plane, border):
                return True
        return False
    for place in range(_claim(desk, box, border)):
        if desk.found[place].inside or not _bars(border):
            return True
    return False


@compiled
def has_anchor_alone(desk: Desk, objects: Records, number: int) -> bool:
    settings, own = desk.settings, objects[number]
    if settings.rule != THRESHOLDS:
        return passes_alone(desk, corners(own), centred_of(own), i64(settings.border))
    best = own.best  # which crowds may have lowered
    size = settle_by_thresholds(desk, objects[number : number + 1], _NO_CROWDS)
    own.best = best
    for slot in range(size):
        if holder_of(settings, desk.table[slot]) >= 0:
            return True
    return False
