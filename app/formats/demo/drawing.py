"""The colours of each time of day, and shapes.

A polygon is an array of complex points, x + yj, so that one product scales and rotates it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from random import Random
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Colour: TypeAlias = tuple[int, ...]
Paint: TypeAlias = dict[str, Colour]

WHITE = (255, 255, 255)
SHADOW = (34, 36, 78)


@cache
def rgb(code: str) -> Colour:
    return tuple(bytes.fromhex(code))


def mix(a: Colour, b: Colour, share: float) -> Colour:
    """Move `share` of the way from `a` to `b`."""
    return tuple([round(x + (y - x) * share) for x, y in zip(a, b, strict=True)])


def gradient(stops: list[Colour], size_wh: tuple[int, int]) -> Image.Image:
    """Blend evenly spaced colours from top to bottom."""
    column = Image.frombytes("RGB", (1, len(stops)), b"".join(map(bytes, stops)))
    centres = (0, 0.5, 1, len(stops) - 0.5)
    column = column.resize((1, size_wh[1]), Image.Resampling.BILINEAR, centres)
    return column.resize(size_wh, Image.Resampling.NEAREST)


# A figure names a role for each of its parts; one of the role's colours is drawn per figure.
_ROLES = {
    "main": "e8604c f2a93b 2a9d97 3f7cc4 e57f98 d94f4f 8a6bbe",
    "second": "fff4e0 ffe2a0 fff4e0",
    "wall": "f6dfbd f0b99a f3d07f bcd8d0 e9a595 f8eedf b4c6e0",
    "roof": "b8534a 4d5b7c c96f4d 5f5470",
    "leaf": "4f9a6c 3c8570 6aa85f 4f9a6c 3c8570 e3a04a",
    "skin": "f4c7a3 dfa47b b97a55 86553c",
    "hair": "33293a 5e3b2e a85d32 d9ae62",
    "cloth": "34436b 3e5c76 4b3f5e",
    "red": "e05548",
    "wood": "83573f",
    "dark": "2f3550",
    "speck": "3d4666",
    "metal": "c3cad6",
    "white": "fdf8ef",
    "glass": "3f5a7d",
    "lamp": "fff0c2",
    "thread": "83573f",  # Too fine to be part of a mask.
}


@dataclass(frozen=True)
class Light:
    """A time of day. Colours are hex codes."""

    sky: tuple[str, str, str]  # From the zenith to the horizon.
    distance: str
    water: str
    grass: str
    stone: str
    sun: str
    tint: str  # Multiplies the colours of figures.
    lamps_on: bool = False
    starry: bool = False

    def paint(self, rng: Random) -> Paint:
        """Choose a colour for every role, and a shaded one for the role followed by "-"."""
        paint: Paint = {}
        for role, codes in _ROLES.items():
            paint[role], paint[role + "-"] = _lit(rng.choice(codes.split()), self.tint)
        if self.lamps_on:
            paint["glass"], paint["lamp"] = rgb("ffd583"), rgb("fff3c4")
        if self.starry:
            paint["speck"] = paint["white"]
        return paint


@cache
def _lit(code: str, tint: str) -> tuple[Colour, Colour]:
    colour = tuple(c * t // 255 for c, t in zip(rgb(code), rgb(tint), strict=True))
    return colour, mix(colour, SHADOW, 0.17)


DAY = Light(
    ("7dbde3", "b4dcee", "eef5ea"), "7fa6c4", "4d9fbd", "8fc17e", "e4d6bf", "fffbe3", "ffffff"
)
GOLDEN = Light(
    ("74b3d6", "cfe2e2", "ffdfb8"), "8590c2", "4597b5", "9dbd72", "e9cfae", "fff6d8", "fff8ee"
)
DAWN = Light(
    ("a5aedd", "ebc9d8", "ffe8cf"), "9490c0", "739cc0", "8db894", "ddc8c2", "fffaea", "fff4f6"
)
DUSK = Light(
    ("4b4a8a", "bb7a9d", "fbb98a"), "66558e", "4f5890", "5c7c78", "9a8399", "ffe6b0", "f8e2e0", True
)
NIGHT = Light(
    sky=("1c2856", "364e8a", "7492bd"),
    distance="33487c",
    water="2a477c",
    grass="3a6b76",
    stone="6f7ba3",
    sun="f4f1dc",
    tint="ccd2ee",
    lamps_on=True,
    starry=True,
)
LIGHTS = (GOLDEN, DAY, DUSK, DAWN, NIGHT, DAY, GOLDEN)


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
