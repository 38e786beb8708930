"""The audit's compiled entry, which joins the kernels of all assigners.

This is the only module that imports numba, so only `compiling.py` imports it.
"""

import math
from functools import cache, partial
from typing import Any

import numba
import numpy as np
from numba.extending import typeof_impl
from numpy.typing import NDArray

from ..assigners import ASSIGNERS
from ..kernel.basics import (
    Compiled,
    award,
    cells_starting,
    centre_at,
    compiled,
    corners,
    edges_at,
    enter_claim,
    f32,
    forms_of,
    i64,
    nearest_cell,
    rounded,
    rounded_box,
    scores_only_inside,
)
from ..kernel.search import gather_overlapping, likely_best
from ..kernel.structs import AFTER, BEFORE, OFF, Box, BoxForms, Record, Records, Work
from ..verdicts import CAUSES, MATCHED, NO_CAUSE, OUTBID, UNREACHABLE, Cause

_RIVAL = CAUSES.index(Cause.RIVAL)
_IMAGE_BORDER = CAUSES.index(Cause.IMAGE_BORDER)
_BETWEEN_GRID_POINTS = CAUSES.index(Cause.BETWEEN_GRID_POINTS)
_ASPECT_RATIO = CAUSES.index(Cause.ASPECT_RATIO)
_TOO_SMALL = CAUSES.index(Cause.TOO_SMALL)
_TOO_LARGE = CAUSES.index(Cause.TOO_LARGE)
_BETWEEN_SIZES = CAUSES.index(Cause.BETWEEN_SIZES)

# `_nrt=False` stops numba from counting references to every array of `Work` on every call, which
# would make the kernel up to twice as slow. No public option does that. It is safe because the
# kernel allocates nothing; a numba without the option would refuse to compile.
_jit: Any = partial(numba.njit, error_model="numpy", _nrt=False)
# Python never calls the inner functions, and they compile faster without wrappers.
_jit_inner = cache(_jit(no_cpython_wrapper=True, no_cfunc_wrapper=True))
typeof_impl.register(Compiled, lambda own, context: typeof_impl(_jit_inner(own.function), context))
_inlined = _jit(inline="always")
_KERNELS = [assigner.kernel() for assigner in ASSIGNERS]
_SHARES_ANCHORS = tuple(kernel.count is not None for kernel in _KERNELS)


def _by_assigner(name: str, otherwise: Any = None) -> Any:
    """Return a function of (work, arguments) that calls the named part of the recipe's `Kernel`.

    numba cannot index a list of functions, so this is a chain of tests, inlined where it is called.
    """

    def link(rule: int, own: Any, rest: Any) -> Any:
        if rest is None:
            return _inlined(lambda work, arguments: own(work, *arguments))
        return _inlined(
            lambda work, arguments: (
                own(work, *arguments) if work.settings.rule == rule else rest(work, arguments)
            )
        )

    chain = otherwise and _inlined(otherwise)
    for rule, kernel in enumerate(_KERNELS):
        if own := getattr(kernel, name):
            chain = link(rule, own, chain)
    return chain


@compiled
def _bars(border: int) -> bool:
    """Return whether the anchors that fail the border test can be no object's."""
    return border in (BEFORE, AFTER)


def _assign_by_parts(work: Work, arguments: tuple[Records, Any]) -> None:
    """Stand for `Kernel.assign`, under a kernel that has `claim` or `count`."""
    objects, uses = arguments
    border, size = i64(work.settings.border), i64(0)
    for number in range(len(objects)):
        box = forms_of(objects[number])
        if _SHARES_ANCHORS[work.settings.rule]:
            for plane in range(len(work.planes)):
                count = _count(work, (box, plane, _bars(border)))
                if count:
                    award(objects, uses, number, plane, count, True)
            continue
        for place in range(_claim(work, (box, border == BEFORE))):
            if work.found[place].inside or not _bars(border):
                size = max(size, enter_claim(work, size, work.found[place], number) + 1)
    for slot in range(size):
        award(objects, uses, work.table[slot].owner, work.table[slot].plane, 1, True)


def _passes_by_parts(work: Work, arguments: tuple[BoxForms, int]) -> bool:
    """Stand for `Kernel.passes_alone` in the same way."""
    box, border = arguments
    if _SHARES_ANCHORS[work.settings.rule]:
        for plane in range(len(work.planes)):  # noqa: SIM110, since numba has no generators
            if _count(work, (box, plane, _bars(border))):
                return True
        return False
    for place in range(_claim(work, (box, border == BEFORE))):
        if work.found[place].inside or not _bars(border):
            return True
    return False


def _passes_where_it_lies(work: Work, arguments: tuple[Records, int]) -> bool:
    """Stand for `Kernel.has_anchor_alone`, under an assigner that has no fallback."""
    objects, number = arguments
    return _passes_alone(work, forms_of(objects[number]), i64(work.settings.border))


_claim, _count = _by_assigner("claim"), _by_assigner("count")
_assign = _by_assigner("assign", _assign_by_parts)
_passes = _by_assigner("passes_alone", _passes_by_parts)
_has_anchor_alone = _by_assigner("has_anchor_alone", _passes_where_it_lies)


@compiled
def _passes_alone(work: Work, box: BoxForms, border: int) -> bool:
    """Hold the one copy of `_passes`, which has many callers."""
    return _passes(work, (box, border))  # type: ignore[no-any-return]


@_jit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def audit_images(
    settings: Records,
    layout: tuple[NDArray[np.float32], Records, NDArray[np.intp]],
    images: Records,
    crowds: NDArray[np.float32],
    objects: Records,
    uses: NDArray[np.int32],
    scratch: tuple[Records, Records, Records, NDArray[np.int32]],
) -> None:
    """Write each object's result into its record, and its positives by plane into `uses`."""
    (edges, axes, rows_xy), (planes, found, table, slots) = layout, scratch
    any_outside = False
    for place in range(len(images)):
        image = images[place]
        xs, ys = axes[rows_xy[image.input, 0]], axes[rows_xy[image.input, 1]]
        own_crowds = crowds[image.crowd_start : image.crowd_end if settings[0].crowd_limit else 0]
        work = Work(settings[0], edges, xs, ys, planes, own_crowds, found, table, slots)
        own = objects[image.start : image.end]
        before = images[place - 1]
        resized = image.padded_w != before.padded_w or image.padded_h != before.padded_h
        if place == 0 or resized or work.settings.border != OFF:
            any_outside = _set_planes(work, image)
            _set_shapes(work)
        for number in range(len(own)):
            own[number].verdict, own[number].best = UNREACHABLE, np.nan
        _assign(work, (own, uses[image.start : image.end]))
        for number in range(len(own)):
            own[number].cause = NO_CAUSE
            if work.settings.only_matched:
                continue
            if work.settings.uses_iou and np.isnan(own[number].best):
                own[number].best = _best_iou(work, corners(own[number]))
            if own[number].verdict == MATCHED:
                continue
            if not own[number].positives and _has_anchor_alone(work, (own, number)):
                own[number].verdict = OUTBID
            own[number].cause = _cause_of(work, image, own[number], any_outside)


@compiled
def _set_planes(work: Work, image: Record) -> bool:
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
def _set_shapes(work: Work) -> None:
    spare = 0.0
    for number in range(len(work.planes)):
        spare = max(spare, 2 * work.xs[number].slack, 2 * work.ys[number].slack)
    for number in range(len(work.planes)):
        across, down, plane = work.xs[number].side, work.ys[number].side, work.planes[number]
        plane.area, plane.ratio = across * down, down / across
        plane.spare, plane.wide, plane.tall = spare, across + spare, down + spare
        plane.least_area = max(across - spare, 1e-9) * max(down - spare, 1e-9)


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


@compiled
def _best_iou(work: Work, box: Box) -> float:
    bordered = scores_only_inside(work.settings)
    floor, _ = likely_best(work, box, bordered, i64(0))
    return gather_overlapping(work, box, bordered, i64(0), floor, 1.0)[1]


@compiled
def _cause_of(work: Work, image: Record, own: Record, any_outside: bool) -> int:
    """Find why a kept object is not matched, as `why/causes.py` does."""
    border, unbordered = i64(work.settings.border), i64(OFF)
    box = forms_of(own)
    if not own.misfit and _passes_alone(work, box, border):
        return _RIVAL
    if own.best == 0 and any_outside:
        return _IMAGE_BORDER
    if own.verdict == OUTBID:
        return _RIVAL
    if own.misfit:
        return _size_or_ratio(work, box[0])
    if border != OFF and _passes_alone(work, box, unbordered):
        return _IMAGE_BORDER
    for number in range(len(work.planes)):
        if work.planes[number].shape == 0:
            moved = _on_grid_point(work, image, number, box)
            if _passes_alone(work, moved, unbordered):
                enough = border == OFF or _passes_alone(work, moved, border)
                return _BETWEEN_GRID_POINTS if enough else _IMAGE_BORDER
    return _size_or_ratio(work, box[0])


@compiled
def _to_nearest_centre(work: Work, axis: Record, start: float, end: float) -> float:
    """Return the shift that takes an interval's middle to the nearest grid point."""
    is_float64 = work.settings.float64_boxes
    middle = rounded(start + end, is_float64) / 2
    near, least = nearest_cell(axis, middle), np.inf
    for cell in range(max(0, near - 1), min(axis.cells, near + 2)):
        shift = rounded(centre_at(work.edges, axis, cell) - middle, is_float64)
        if abs(shift) < abs(least):
            least = shift
    return least


@compiled
def _on_grid_point(work: Work, image: Record, plane: int, forms: BoxForms) -> BoxForms:
    """Move a box onto a plane's nearest grid point."""
    box, is_float64 = forms[0], work.settings.float64_boxes
    x = _to_nearest_centre(work, work.xs[plane], box[0], box[2])
    y = _to_nearest_centre(work, work.ys[plane], box[1], box[3])
    if x == 0 and y == 0:
        return forms
    moved = rounded_box((box[0] + x, box[1] + y, box[2] + x, box[3] + y), is_float64)
    x1, y1, x2, y2 = moved
    return moved, (
        f32(rounded(x1 + x2, is_float64) / 2 / image.padded_w),
        f32(rounded(y1 + y2, is_float64) / 2 / image.padded_h),
        f32(rounded(x2 - x1, is_float64) / image.padded_w),
        f32(rounded(y2 - y1, is_float64) / image.padded_h),
    )


@compiled
def _size_or_ratio(work: Work, box: Box) -> int:
    """Tell whether the box's size or its ratio suits the anchors worse, as `ShapeFit` does."""
    width = max(box[2] - box[0] + work.settings.add_to_sides, 1e-6)
    height = max(box[3] - box[1] + work.settings.add_to_sides, 1e-6)
    area, ratio = width * height, height / width
    areas, ratios = (0.0, np.inf), (0.0, np.inf)  # the anchors' nearest, below and above
    least, most = np.inf, 0.0  # of the anchors' areas
    for number in range(len(work.planes)):
        plane = work.planes[number]
        areas, ratios = _nearer(areas, plane.area, area), _nearer(ratios, plane.ratio, ratio)
        least, most = min(least, plane.area), max(most, plane.area)
    by_size = max(areas[0] / area, area / areas[1])
    shared = math.sqrt(max(ratios[0] / ratio, ratio / ratios[1]))
    if shared / (2 - shared) < by_size:
        return _ASPECT_RATIO
    if math.sqrt(area) <= math.sqrt(least):
        return _TOO_SMALL
    return _TOO_LARGE if math.sqrt(area) >= math.sqrt(most) else _BETWEEN_SIZES


@compiled
def _nearer(nearest: tuple[float, float], value: float, wanted: float) -> tuple[float, float]:
    """Return the nearest values below and above the wanted one, after one more is seen."""
    below, above = value if value <= wanted else 0.0, value if value >= wanted else np.inf
    return max(nearest[0], below), min(nearest[1], above)
