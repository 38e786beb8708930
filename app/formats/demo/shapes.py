"""Polygons as arrays of complex points, x + yj, so that one product scales and rotates them."""

from collections.abc import Sequence
from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Points: TypeAlias = NDArray[np.complex128]

_CIRCLE = np.exp(2j * np.pi * np.arange(48) / 48)
_HALF_CIRCLE = np.exp(1j * np.linspace(-np.pi / 2, np.pi / 2, 7))
_QUARTERS = np.exp(0.5j * np.pi * (np.arange(4)[:, None] + np.linspace(0, 1, 5)))


@cache
def path(text: str, rounding: int = 0) -> Points:
    """Parse "x,y x,y ..." and cut its corners `rounding` times. A repeated point stays sharp."""
    points = np.array([complex(*map(float, pair.split(","))) for pair in text.split()])
    for _ in range(rounding):
        step = np.roll(points, -1) - points
        points = np.column_stack([points + step / 4, points + step * 3 / 4]).ravel()
    return points


def oval(x: float, y: float, radius_x: float, radius_y: float | None = None) -> Points:
    """An ellipse, or a circle given one radius."""
    unit = _CIRCLE if radius_x > 12 else _CIRCLE[::3]
    return np.asarray(x + unit.real * radius_x + 1j * (y + unit.imag * (radius_y or radius_x)))


def box(x0: float, y0: float, x1: float, y1: float, radius: float = 0) -> Points:
    """A rectangle with x0 < x1 and y0 < y1, its corners rounded by `radius`."""
    x0, y0, x1, y1 = x0 + radius, y0 + radius, x1 - radius, y1 - radius
    corners = np.array([x1 + y1 * 1j, x0 + y1 * 1j, x0 + y0 * 1j, x1 + y0 * 1j])
    return (corners[:, None] + radius * _QUARTERS).ravel() if radius else corners


def rod(start: complex, end: complex, width: float) -> Points:
    """A straight stroke with round ends."""
    cap = _HALF_CIRCLE * (end - start) / abs(end - start) * width / 2
    return np.concatenate([end + cap, start - cap])


def rods(joints: Sequence[complex], width: float) -> list[Points]:
    """A rod between each joint and the next."""
    return [rod(joints[i], joints[i + 1], width) for i in range(len(joints) - 1)]


def ribbon(spine: Points, width: float) -> Points:
    """A stroke along a smooth curve."""
    tangent = np.gradient(spine)
    side = 0.5j * width * tangent / np.abs(tangent)
    return np.concatenate([spine + side, (spine - side)[::-1]])


def ring(centre: complex, radius: float, width: float) -> Points:
    """An annulus, as one polygon with a seam."""
    unit = np.append(_CIRCLE, 1)
    return np.concatenate([centre + radius * unit, centre + (radius - width) * unit[::-1]])


def flat(points: Points) -> list[float]:
    """[x0, y0, x1, y1, ...], as Pillow and COCO take polygons."""
    values: list[float] = np.ascontiguousarray(points).view(np.float64).tolist()
    return values
