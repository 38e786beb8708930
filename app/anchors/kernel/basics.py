"""Arithmetic on single anchors, and the table in which objects compete for them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np

from ..verdicts import MATCHED, RESCUED
from .structs import BEFORE, ZERO_IOU, Box, BoxForms, Record, Records, Work

F = TypeVar("F", bound=Callable[..., Any])
f32: Any = np.float32
i64: Any = np.int64  # a bare 0 has a type of its own, for which numba would compile callees again


@dataclass(frozen=True)
class Compiled:
    """A function of the kernel. `audit/kernel.py` gives it to numba when the kernel calls it."""

    function: Callable[..., Any]


def compiled(function: F) -> F:
    """Mark a function that only the kernel calls. This does not import numba."""
    return cast(F, Compiled(function))


@compiled
def rounded(value: float, is_float64: bool) -> float:
    """Round to float32, unless `is_float64`. One float64 operation then equals a float32 one."""
    return value if is_float64 else np.float64(f32(value))


@compiled
def rounded_box(box: Box, is_float64: bool) -> Box:
    x1, y1, x2, y2 = box
    return (
        rounded(x1, is_float64),
        rounded(y1, is_float64),
        rounded(x2, is_float64),
        rounded(y2, is_float64),
    )


@compiled
def to_float32(box: Box) -> Box:
    return f32(box[0]), f32(box[1]), f32(box[2]), f32(box[3])


@compiled
def _to_float64(box: Box) -> Box:
    return np.float64(box[0]), np.float64(box[1]), np.float64(box[2]), np.float64(box[3])


@compiled
def corners(record: Record) -> Box:
    return record.x1, record.y1, record.x2, record.y2


@compiled
def forms_of(own: Record) -> BoxForms:
    return corners(own), (own.cx, own.cy, own.w, own.h)


@compiled
def iou(box: Box, anchor: Box, add_to_overlaps: float, add_to_sides: float) -> float:
    """Compute the IoU in the precision of `box`."""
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
    """Compute the IoU in the recipe's precision."""
    if not settings.float64_iou:
        return iou(to_float32(box), anchor, settings.add_to_overlaps, settings.add_to_sides)
    return iou(box, _to_float64(anchor), settings.add_to_overlaps, settings.add_to_sides)


@compiled
def scores_only_inside(settings: Record) -> bool:
    """Return whether the anchors that fail the border test have no IoU with any box."""
    return settings.border in (BEFORE, ZERO_IOU)


@compiled
def edges_at(edges: Any, axis: Record, cell: int) -> tuple[float, float]:
    # The indices are unsigned, which spares numba's test for negative ones.
    return edges[np.uint64(axis.near + cell)], edges[np.uint64(axis.far + cell)]


@compiled
def centre_at(edges: Any, axis: Record, cell: int) -> float:
    near, far = edges_at(edges, axis, cell)
    return (near + far) / f32(2)  # type: ignore[no-any-return]


@compiled
def clamped(position: float, last: int) -> int:
    """Return the whole part of any float, held from 0 to `last`. NaN gives 0."""
    return int(min(position, last)) if position > 0 else 0


@compiled
def cells_starting(axis: Record, low: float, high: float) -> tuple[int, int]:
    """Return a range that holds every cell whose near edge is from `low` to `high`."""
    first = (low - axis.slack - axis.origin) * axis.per_stride
    last = (high + axis.slack - axis.origin) * axis.per_stride
    return clamped(np.ceil(first), axis.cells), clamped(last + 1, axis.cells)


@compiled
def cells_centred(axis: Record, low: float, high: float) -> tuple[int, int]:
    """Return a range that holds every cell whose centre is from `low` to `high`."""
    spare = axis.slack + 1e-6 * (math.fabs(low) + math.fabs(high))
    return cells_starting(axis, low - axis.length / 2 - spare, high - axis.length / 2 + spare)


@compiled
def nearest_cell(axis: Record, position: float) -> int:
    """Return the cell whose centre is nearest. Rounding may give its neighbour instead."""
    place = (position - axis.length / 2 - axis.origin) * axis.per_stride
    return clamped(place + 0.5, axis.cells - 1)


@compiled
def anchor_at(edges: Any, x: Record, y: Record, row: int, column: int) -> Box:
    left, right = edges_at(edges, x, column)
    top, bottom = edges_at(edges, y, row)
    return left, top, right, bottom


@compiled
def is_inside(plane: Record, row: int, column: int) -> bool:
    return bool(plane.top <= row < plane.bottom and plane.left <= column < plane.right)


@compiled
def place_claim(
    claim: Record, plane: Record, number: int, row: int, column: int, score: float
) -> None:
    """Fill in a claim to a cell of the plane with the given number, all but its corners."""
    claim.anchor = plane.first + row * plane.row_step + column * plane.column_step
    claim.plane = number
    claim.inside = is_inside(plane, row, column)
    claim.score = score


@compiled
def fill_claim(
    claim: Record, plane: Record, number: int, row: int, column: int, anchor: Box, score: float
) -> None:
    claim.x1, claim.y1, claim.x2, claim.y2 = anchor
    place_claim(claim, plane, number, row, column, score)


@compiled
def challenge(entry: Record, number: int, score: float) -> None:
    """An anchor goes to the highest score, and to the earliest object on a tie."""
    if score > entry.score or (score == entry.score and number < entry.owner):
        entry.score, entry.owner = score, number


@compiled
def enter_claim(work: Work, size: int, claim: Record, number: int) -> int:
    """Enter an object's claim in the table, which has `size` entries, and return its slot.

    A slot of `size` is a new entry. `slots` is never cleared: a stale slot is known by pointing
    past the table's end, or to another anchor's entry.
    """
    slot = work.slots[claim.anchor]
    if slot < size and work.table[slot].anchor == claim.anchor:
        challenge(work.table[slot], number, claim.score)
        return int(slot)
    work.slots[claim.anchor] = size
    work.table[size] = claim
    work.table[size].owner, work.table[size].taker = number, -1
    return size


@compiled
def cell_count(
    plane: Record, columns: tuple[int, int], rows: tuple[int, int], bordered: bool
) -> int:
    """Count a rectangle's cells; if `bordered`, only those that pass the border test."""
    (left, right), (top, bottom) = columns, rows
    if bordered:
        left, right = max(left, plane.left), min(right, plane.right)
        top, bottom = max(top, plane.top), min(bottom, plane.bottom)
    return max(0, right - left) * max(0, bottom - top)


@compiled
def award(objects: Records, uses: Any, number: int, plane: int, count: int, main: bool) -> None:
    """Give an object positives on a plane. They come from the fallback unless `main`."""
    uses[number, plane] += count
    objects[number].positives += count
    objects[number].verdict = min(objects[number].verdict, MATCHED if main else RESCUED)
