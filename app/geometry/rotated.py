"""Rotated boxes, as (..., 4, 2) corners in order around the box, in either direction.

The corners need not make a rectangle: DOTA's are drawn one by one, and a stretched image turns a
rectangle into a parallelogram. Angles are clockwise on screen.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]

UNIT_SQUARE = np.array([(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0)])
_PAIRS_AT_ONCE = 4096


def from_xywhr(boxes: Doubles) -> Doubles:
    """Return the corners of (N, 5) centres, sides and radians."""
    x, y, w, h, radians = boxes.T[..., None]
    dx, dy = (UNIT_SQUARE[:, 0] - 0.5) * w, (UNIT_SQUARE[:, 1] - 0.5) * h
    cos, sin = np.cos(radians), np.sin(radians)
    return np.stack([x + dx * cos - dy * sin, y + dx * sin + dy * cos], axis=-1)


def to_xywhr(corners: Doubles) -> Doubles:
    """Return (N, 5) centres, sides and radians. The width runs from the first corner to the next.

    Where opposite sides differ, their mean is taken.
    """
    a, b, c, d = np.moveaxis(corners, 1, 0)
    (wx, wy), (hx, hy) = ((b - a + c - d) / 2).T, ((d - a + c - b) / 2).T
    sides = np.hypot(wx, wy), np.hypot(hx, hy)
    return np.column_stack([corners.mean(axis=1), *sides, np.arctan2(wy, wx)])


def sides_and_angles(corners: Doubles) -> Doubles:
    """Return (N, 3) widths, heights and degrees, whichever corner comes first.

    The width is the side that is nearer to level, so the angle is from −45 to 45.
    """
    first, second = to_xywhr(corners), to_xywhr(np.roll(corners, -1, axis=1))
    is_level = abs(np.sin(first[:, 4:])) <= abs(np.sin(second[:, 4:]))
    own = np.where(is_level, first, second)[:, 2:]
    own[:, 2] = (np.degrees(own[:, 2]) + 90) % 180 - 90
    return own.round(6)


def smallest_rectangles(corners: Doubles) -> Doubles:
    """Return the rectangle of least area around each, as (N, 5) centres, sides and radians.

    The width is the side that is nearer to level.
    """
    points = corners[..., 0] + 1j * corners[..., 1]
    # One of its sides lies along a line through two of the corners.
    radians = np.angle(points[:, [1, 2, 3, 0, 2, 3]] - points[:, [0, 1, 2, 3, 0, 1]])
    radians = (radians + np.pi / 4) % (np.pi / 2) - np.pi / 4
    level = points[:, None] * np.exp(-1j * radians)[..., None]
    areas = np.ptp(level.real, axis=2) * np.ptp(level.imag, axis=2)
    best = np.arange(len(points)), areas.argmin(axis=1)
    xs, ys = level[best].real, level[best].imag
    centres = (xs.min(1) + xs.max(1) + 1j * (ys.min(1) + ys.max(1))) / 2
    centres *= np.exp(1j * radians[best])
    sides = np.ptp(xs, axis=1), np.ptp(ys, axis=1)
    return np.column_stack([centres.real, centres.imag, *sides, radians[best]])


def boxes_around(corners: Doubles) -> Doubles:
    """Return the upright box around each, as x, y, w, h."""
    return np.concatenate([corners.min(axis=-2), np.ptp(corners, axis=-2)], axis=-1)


def outlines(boxes_xywh: Doubles, corners: Doubles | None) -> Doubles:
    """Return the corners of any (N, 4) boxes: their `corners`, or their own where those are NaN."""
    upright = boxes_xywh[:, None, :2] + UNIT_SQUARE * boxes_xywh[:, None, 2:]
    return upright if corners is None else np.where(np.isnan(corners), upright, corners)


def refitted(corners: Doubles, boxes_xywh: Doubles) -> Doubles:
    """Shift and stretch rotated boxes until these are the upright boxes around them."""
    old, new = boxes_around(corners)[..., None, :], boxes_xywh[..., None, :]
    shares = (corners - old[..., :2]) / np.where(old[..., 2:] == 0, 1, old[..., 2:])
    return np.asarray(new[..., :2] + shares * new[..., 2:])


def resized(corners: Doubles, box_xywh: Doubles) -> Doubles:
    """Stretch one rotated box along its own sides, until it just fits in an upright one."""
    radians, size_wh = to_xywhr(corners[None])[0, 4], box_xywh[2:]
    cos, sin = np.cos(radians), np.sin(radians)
    axes = np.array([(cos, sin), (-sin, cos)])
    factors = np.hypot(*(axes * size_wh / np.ptp(corners, axis=0).clip(1e-9)).T)
    own = corners @ axes.T * factors @ axes
    own *= (size_wh / np.ptp(own, axis=0).clip(1e-9)).min()
    return np.asarray(own - own.min(axis=0) + box_xywh[:2] + (size_wh - np.ptp(own, axis=0)) / 2)


def rectangles_in(boxes_xyxy: NDArray[Any], corners: Doubles | None) -> Doubles:
    """Return `smallest_rectangles` of objects whose upright boxes were since moved to these."""
    start, end = np.split(boxes_xyxy.astype(np.float64), 2, axis=1)
    boxes = np.hstack([start, end - start])
    return smallest_rectangles(
        outlines(boxes, None if corners is None else refitted(corners, boxes))
    )


def clip_corners(corners: Doubles, sizes_wh: Any) -> Doubles:
    """Bring each corner into its image along one of its sides, so that the box keeps its angle.

    `sizes_wh` is (..., 2). A corner whose sides both stay outside goes to the nearest point.
    """
    limits = np.asarray(sizes_wh)[..., None, :]
    best, least = corners.clip(0, limits), np.ones((*corners.shape[:-1], 1))
    gaps = best - corners
    for step in (1, -1):
        sides = np.roll(corners, step, axis=-2) - corners
        with np.errstate(all="ignore"):
            shares = np.where(gaps == 0, 0, gaps / sides).max(axis=-1, keepdims=True)
            moved = corners + shares * sides
        inside = moved.clip(0, limits)
        is_better = (abs(moved - inside) < 1e-6).all(axis=-1, keepdims=True)
        is_better &= (shares >= 0) & (shares < least)
        best, least = np.where(is_better, inside, best), np.where(is_better, shares, least)
    return np.asarray(best)


def turns_at(corners: Doubles) -> Doubles:
    """Return (..., 4) cross products of the sides at each corner. A convex box has one sign."""
    sides = np.roll(corners, -1, axis=-2) - corners
    after = np.roll(sides, -1, axis=-2)
    return np.asarray(sides[..., 0] * after[..., 1] - sides[..., 1] * after[..., 0])


def areas_of(corners: Doubles) -> Doubles:
    return np.asarray(abs(turns_at(corners).sum(axis=-1)) / 4)


def rotated_iou(a: Doubles, b: Doubles, crowd: Any = False) -> Doubles:
    """Score boxes against boxes by the exact area that they share, broadcasting.

    For every pair of two lists, pass `a[:, None]` and `b`. Where `b` is a `crowd`, the score is the
    share of `a` that lies in it.
    """
    starts, ends = np.maximum(a.min(-2), b.min(-2)), np.minimum(a.max(-2), b.max(-2))
    meet = (starts < ends).all(axis=-1)
    ious, places = np.zeros(meet.shape), np.nonzero(meet)
    a, b = np.broadcast_arrays(a, b)
    for start in range(0, len(places[0]), _PAIRS_AT_ONCE):
        at = tuple(each[start : start + _PAIRS_AT_ONCE] for each in places)
        own, other = areas_of(a[at]), areas_of(b[at])
        shared = np.minimum(_shared_areas(a[at], b[at]), np.minimum(own, other))
        union = np.where(np.broadcast_to(crowd, meet.shape)[at], own, own + other - shared)
        ious[at] = shared / np.where(shared > 0, union, 1)
    return ious


def _shared_areas(a: Doubles, b: Doubles) -> Doubles:
    """Return the areas that N pairs share. They may be concave.

    A polygon is the signed sum of the areas under its sides. So two share half the signed sum of
    the areas between a side of one and a side of the other, and no polygon has to be clipped.
    """
    (ax, ay), (bx, by) = a.T[:, :, None], b.T[:, None]  # (4, 1, N) and (1, 4, N)
    adx, ady = (np.roll(each, -1, axis=0) - each for each in (ax, ay))
    bdx, bdy = (np.roll(each, -1, axis=1) - each for each in (bx, by))
    left = np.maximum(ax + adx.clip(max=0), bx + bdx.clip(max=0))
    right = np.minimum(ax + adx.clip(min=0), bx + bdx.clip(min=0))

    def gap_at(x: Doubles) -> Any:
        along_a = ((x - ax) / np.where(adx == 0, 1, adx)).clip(0, 1)
        along_b = ((x - bx) / np.where(bdx == 0, 1, bdx)).clip(0, 1)
        return ay - by + along_a * ady - along_b * bdy

    first, last = gap_at(left), gap_at(right)
    both = abs(first) + abs(last)
    # Sides that cross enclose two triangles in place of a trapezium.
    heights = both / 2 + np.minimum(first * last, 0) / np.where(both == 0, 1, both)
    signed = np.sign(adx) * np.sign(bdx) * (right - left).clip(0) * heights
    return np.asarray(abs(signed.sum(axis=(0, 1))) / 2)
