"""Arithmetic on single anchors, and on the cells that are worth a look."""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from ..records import Box, Desk, Record

F = TypeVar("F", bound=Callable[..., Any])
f32: Any = np.float32
i64: Any = np.int64  # a bare 0 has a type of its own, for which numba would compile callees again


def _compiled_with(**options: Any) -> Callable[[F], F]:
    # Without `_nrt=False`, counting references to the arrays takes longer than the work itself.
    jit: Any = numba.njit
    return cast(Callable[[F], F], jit(error_model="numpy", _nrt=False, **options))


def compiled(function: F) -> F:
    """For functions that only the kernel calls."""
    return _compiled_with(no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)


def compiled_entry(function: F) -> F:
    return _compiled_with(cache=True, nogil=True)(function)


@compiled
def rounded(value: float, wide: bool) -> float:
    """One float64 operation and then this equal the same operation in float32."""
    return value if wide else np.float64(f32(value))


@compiled
def rounded_box(box: Box, wide: bool) -> Box:
    x1, y1, x2, y2 = box
    return rounded(x1, wide), rounded(y1, wide), rounded(x2, wide), rounded(y2, wide)


@compiled
def narrow(box: Box) -> Box:
    return f32(box[0]), f32(box[1]), f32(box[2]), f32(box[3])


@compiled
def corners(record: Record) -> Box:
    return record.x1, record.y1, record.x2, record.y2


@compiled
def iou(box: Box, anchor: Box, add_to_overlaps: float, add_to_sides: float) -> float:
    """In the precision of `box`."""
    x1, y1, x2, y2 = box
    left, top, right, bottom = anchor
    across = min(x2, right) - max(x1, left) + add_to_overlaps
    down = min(y2, bottom) - max(y1, top) + add_to_overlaps
    if across <= 0 or down <= 0:
        return f32(0)  # type: ignore[no-any-return]
    shared = across * down
    area = (x2 - x1 + add_to_sides) * (y2 - y1 + add_to_sides)
    anchor_area = (right - left + add_to_sides) * (bottom - top + add_to_sides)
    return shared / (area + anchor_area - shared)


@compiled
def score_of(settings: Record, box: Box, anchor: Box) -> float:
    """The IoU in the recipe's precision."""
    if not settings.wide_iou:
        return iou(narrow(box), anchor, settings.add_to_overlaps, settings.add_to_sides)
    wide = (
        np.float64(anchor[0]),
        np.float64(anchor[1]),
        np.float64(anchor[2]),
        np.float64(anchor[3]),
    )
    return iou(box, wide, settings.add_to_overlaps, settings.add_to_sides)


@compiled
def edges_at(edges: Any, ruler: Record, cell: int) -> tuple[float, float]:
    # Unsigned, so that numba tests for no negative index.
    return edges[np.uint64(ruler.near + cell)], edges[np.uint64(ruler.far + cell)]


@compiled
def centre_at(edges: Any, ruler: Record, cell: int) -> float:
    near, far = edges_at(edges, ruler, cell)
    return (near + far) / f32(2)  # type: ignore[no-any-return]


@compiled
def clamped(position: float, last: int) -> int:
    """The whole part, from 0 to `last`. It is safe for any float."""
    return int(min(position, last)) if position > 0 else 0


@compiled
def cells_starting(ruler: Record, low: float, high: float) -> tuple[int, int]:
    """A range that holds every cell whose near edge is from `low` to `high`."""
    first = (low - ruler.slack - ruler.origin) * ruler.per_stride
    last = (high + ruler.slack - ruler.origin) * ruler.per_stride
    return clamped(np.ceil(first), ruler.cells), clamped(last + 1, ruler.cells)


@compiled
def cells_centred(ruler: Record, low: float, high: float) -> tuple[int, int]:
    """A range that holds every cell whose centre is from `low` to `high`."""
    spare = ruler.slack + 1e-6 * (math.fabs(low) + math.fabs(high))
    return cells_starting(ruler, low - ruler.length / 2 - spare, high - ruler.length / 2 + spare)


@compiled
def nearest_cell(ruler: Record, position: float) -> int:
    """Within rounding of the cell whose centre is nearest."""
    place = (position - ruler.length / 2 - ruler.origin) * ruler.per_stride
    return clamped(place + 0.5, ruler.cells - 1)


@compiled
def anchor_at(edges: Any, x: Record, y: Record, row: int, column: int) -> Box:
    left, right = edges_at(edges, x, column)
    top, bottom = edges_at(edges, y, row)
    return left, top, right, bottom


@compiled
def is_inside(plane: Record, row: int, column: int) -> bool:
    return bool(plane.top <= row < plane.bottom and plane.left <= column < plane.right)


@compiled
def describe(
    claim: Record, plane: Record, number: int, row: int, column: int, anchor: Box, score: float
) -> None:
    claim.x1, claim.y1, claim.x2, claim.y2 = anchor
    claim.anchor = plane.first + row * plane.row_step + column * plane.column_step
    claim.plane = number
    claim.inside = is_inside(plane, row, column)
    claim.score = score


@compiled
def challenge(entry: Record, number: int, score: float) -> None:
    """An anchor goes to the highest score, and to the earliest object on a tie."""
    if score > entry.score or (score == entry.score and number < entry.owner):
        entry.score, entry.owner = score, number


@compiled
def enter(desk: Desk, size: int, claim: Record, number: int) -> int:
    """Put an object's claim to the first `size` entries of the table, and return its slot.

    A slot of `size` is a new entry. `slots` is never cleared: a stale one points to another anchor.
    """
    slot = desk.slots[claim.anchor]
    if slot < size and desk.table[slot].anchor == claim.anchor:
        challenge(desk.table[slot], number, claim.score)
        return int(slot)
    desk.slots[claim.anchor] = size
    desk.table[size] = claim
    desk.table[size].owner, desk.table[size].taker = number, -1
    return size
