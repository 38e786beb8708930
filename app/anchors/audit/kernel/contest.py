"""Any rule's outcome, for an image's objects together or for one alone."""

from typing import Any

import numpy as np

from ..structs import (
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
    Record,
    Records,
    Workspace,
)
from .adaptive import claim_adaptively
from .basics import compiled, corners, enter_claim, i64, to_float32
from .points import claim_by_centre, count_by_side_ratio, count_inside_box
from .search import gather_overlapping, likely_best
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
def _claim(work: Workspace, box: Box, border: int) -> int:
    """Fill `found` by a rule under which objects compete by rank."""
    if work.settings.rule == ADAPTIVE:
        return claim_adaptively(work, to_float32(box), border == BEFORE)
    return claim_by_centre(work, to_float32(box))


@compiled
def _count_shared(work: Workspace, box: Box, centred: Box, plane: int, border: int) -> int:
    """A plane's positives, by a rule under which objects share anchors."""
    if work.settings.rule == SIDE_RATIO:
        return count_by_side_ratio(work, centred, plane, _bars(border))
    return count_inside_box(work, to_float32(box), plane, _bars(border))


@compiled
def _award(objects: Records, uses: Any, number: int, plane: int, count: int, main: bool) -> None:
    uses[number, plane] += count
    objects[number].positives += count
    objects[number].verdict = min(objects[number].verdict, MATCHED if main else RESCUED)


@compiled
def hold_contest(work: Workspace, objects: Records, uses: Any) -> None:
    """Count each object's positives. Those with none are left `unreachable`, for now."""
    settings = work.settings
    size = i64(0)  # of the table
    for number in range(len(objects)):
        objects[number].verdict, objects[number].best = UNREACHABLE, np.nan

    if settings.rule == THRESHOLDS and settings.only_matched and settings.fallback != REASSIGN:
        for number in range(len(objects)):
            if owns_by_main_test(work, objects, number):
                objects[number].verdict = MATCHED
        return
    if settings.rule == THRESHOLDS:
        for slot in range(settle_by_thresholds(work, objects, len(work.crowds))):
            entry = work.table[slot]
            holder = holder_of(settings, entry)
            if holder >= 0:
                main = entry.score >= settings.high and holder == entry.owner
                _award(objects, uses, holder, entry.plane, 1, main)
        return

    for number in range(len(objects)):
        box = corners(objects[number])
        if _shares_anchors(settings.rule):
            for plane in range(len(work.planes)):
                centred = centred_of(objects[number])
                count = _count_shared(work, box, centred, plane, i64(settings.border))
                if count:
                    _award(objects, uses, number, plane, count, True)
            continue
        for place in range(_claim(work, box, i64(settings.border))):
            if work.found[place].inside or not _bars(settings.border):
                size = max(size, enter_claim(work, size, work.found[place], number) + 1)
        if settings.rule == ADAPTIVE and not settings.only_matched:
            bordered = settings.border == BEFORE or settings.border == ZERO_IOU
            floor = likely_best(work, box, bordered, _NO_CROWDS)
            objects[number].best = gather_overlapping(work, box, bordered, _NO_CROWDS, floor, 1.0)[
                1
            ]
    for slot in range(size):
        _award(objects, uses, work.table[slot].owner, work.table[slot].plane, 1, True)


@compiled
def passes_alone(work: Workspace, box: Box, centred: Box, border: int) -> bool:
    """Whether a box would be `matched` as the only one in the image, under a border mode."""
    settings = work.settings
    if settings.rule == THRESHOLDS:
        return (
            gather_overlapping(work, box, border != OFF, _NO_CROWDS, settings.high, settings.high)[
                0
            ]
            > 0
        )
    if _shares_anchors(settings.rule):
        for plane in range(len(work.planes)):
            if _count_shared(work, box, centred, plane, border):
                return True
        return False
    for place in range(_claim(work, box, border)):
        if work.found[place].inside or not _bars(border):
            return True
    return False


@compiled
def has_anchor_alone(work: Workspace, objects: Records, number: int) -> bool:
    """Whether an object would own any anchor, by the fallback too, as the only one in the image."""
    settings, own = work.settings, objects[number]
    if settings.rule != THRESHOLDS:
        return passes_alone(work, corners(own), centred_of(own), i64(settings.border))
    best = own.best  # settling again, without the crowds, overwrites it
    size = settle_by_thresholds(work, objects[number : number + 1], _NO_CROWDS)
    own.best = best
    for slot in range(size):
        if holder_of(settings, work.table[slot]) >= 0:
            return True
    return False
