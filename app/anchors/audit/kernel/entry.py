"""The kernel's one entry, whose compiled form numba keeps on disk."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..structs import MATCHED, NO_CAUSE, OFF, OUTBID, Record, Records, Workspace
from .basics import cells_starting, compiled, compiled_entry, edges_at, f32
from .causes import cause_of
from .contest import has_anchor_alone, hold_contest


@compiled_entry
def audit_images(
    settings: Records,
    edges: NDArray[np.float32],
    axes: Records,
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
        xs, ys = axes[image.across], axes[image.down]
        own_crowds = crowds[image.crowd_start : image.crowd_end]
        work = Workspace(settings[0], edges, xs, ys, planes, own_crowds, found, table, slots)
        own = objects[image.start : image.end]
        any_outside = _set_planes(work, image)
        hold_contest(work, own, uses[image.start : image.end])
        for number in range(len(own)):
            own[number].cause = NO_CAUSE
            if own[number].verdict == MATCHED or work.settings.only_matched:
                continue
            if not own[number].positives and has_anchor_alone(work, own, number):
                own[number].verdict = OUTBID
            own[number].cause = cause_of(work, image, own[number], any_outside)


@compiled
def _set_planes(work: Workspace, image: Record) -> bool:
    """Number the image's anchors. Return whether any fails the border test."""
    first, any_outside = 0, False
    for number in range(len(work.planes)):
        x, y, plane = work.xs[number], work.ys[number], work.planes[number]
        if work.settings.shape_major:
            plane.first = first + plane.shape * x.cells * y.cells
            plane.row_step, plane.column_step = x.cells, 1
        else:
            plane.first = first + plane.shape
            plane.row_step, plane.column_step = x.cells * plane.shapes, plane.shapes
        if plane.shape == plane.shapes - 1:
            first += plane.shapes * x.cells * y.cells
        plane.left, plane.right = _within_border(work.settings, work.edges, x, image.resized_w)
        plane.top, plane.bottom = _within_border(work.settings, work.edges, y, image.resized_h)
        any_outside |= plane.right - plane.left < x.cells or plane.bottom - plane.top < y.cells
    return any_outside


@compiled
def _within_border(settings: Record, edges: Any, axis: Record, size: float) -> tuple[int, int]:
    """Return the range of cells that pass the border test along one axis."""
    if settings.border == OFF:
        return 0, axis.cells
    low, high = f32(-settings.margin), f32(size + settings.margin)
    first, stop = cells_starting(axis, np.float64(low), high - axis.length + axis.slack)
    while first < stop and not edges_at(edges, axis, first)[0] >= low:
        first += 1
    while first < stop and not edges_at(edges, axis, stop - 1)[1] < high:
        stop -= 1
    return first, max(first, stop)
