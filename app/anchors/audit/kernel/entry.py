"""The kernel's one entry, whose compiled form numba keeps on disk."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..records import MATCHED, NO_CAUSE, OFF, OUTBID, Desk, Record, Records
from .basics import cells_starting, compiled, compiled_entry, edges_at, f32
from .causes import cause_of
from .contest import has_anchor_alone, hold_contest


@compiled_entry
def audit_images(
    settings: Records,
    edges: NDArray[np.float32],
    rulers: Records,
    images: Records,
    crowds: NDArray[np.float32],
    objects: Records,
    uses: NDArray[np.int32],
    scratch: tuple[Records, Records, Records, NDArray[np.int32]],
) -> None:
    """Write each object's outcome into its record, and its positives by plane into `uses`."""
    planes, found, table, slots = scratch
    for place in range(len(images)):
        image = images[place]
        xs, ys = rulers[image.across], rulers[image.down]
        own_crowds = crowds[image.crowd_start : image.crowd_end]
        desk = Desk(settings[0], edges, xs, ys, planes, own_crowds, found, table, slots)
        own = objects[image.start : image.end]
        any_outside = _set_planes(desk, image)
        hold_contest(desk, own, uses[image.start : image.end])
        for number in range(len(own)):
            own[number].cause = NO_CAUSE
            if own[number].verdict == MATCHED or desk.settings.only_matched:
                continue
            if not own[number].positives and has_anchor_alone(desk, own, number):
                own[number].verdict = OUTBID
            own[number].cause = cause_of(desk, image, own[number], any_outside)


@compiled
def _set_planes(desk: Desk, image: Record) -> bool:
    """Number the image's anchors. Return whether any fails the border test."""
    first, any_outside = 0, False
    for number in range(len(desk.planes)):
        x, y, plane = desk.xs[number], desk.ys[number], desk.planes[number]
        if desk.settings.shape_major:
            plane.first = first + plane.shape * x.cells * y.cells
            plane.row_step, plane.column_step = x.cells, 1
        else:
            plane.first = first + plane.shape
            plane.row_step, plane.column_step = x.cells * plane.shapes, plane.shapes
        if plane.shape == plane.shapes - 1:
            first += plane.shapes * x.cells * y.cells
        plane.left, plane.right = _within_border(desk.settings, desk.edges, x, image.resized_w)
        plane.top, plane.bottom = _within_border(desk.settings, desk.edges, y, image.resized_h)
        any_outside |= plane.right - plane.left < x.cells or plane.bottom - plane.top < y.cells
    return any_outside


@compiled
def _within_border(settings: Record, edges: Any, ruler: Record, size: float) -> tuple[int, int]:
    if settings.border == OFF:
        return 0, ruler.cells
    low, high = f32(-settings.margin), f32(size + settings.margin)
    first, stop = cells_starting(ruler, np.float64(low), high - ruler.length + ruler.slack)
    while first < stop and not edges_at(edges, ruler, first)[0] >= low:
        first += 1
    while first < stop and not edges_at(edges, ruler, stop - 1)[1] < high:
        stop -= 1
    return first, max(first, stop)
