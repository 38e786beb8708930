"""A scene under construction: a canvas for scenery, and the objects placed on it.

Stage coordinates start at the bottom left with y pointing up. A landscape image is 480 units
high whatever its size in pixels; a portrait one gains sky.
"""

from dataclasses import dataclass
from random import Random
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageDraw

from .drawing import SHADOW, Colour, Light, Points, flat, gradient, oval, rgb, rod
from .figures import CATEGORIES, Figure, distant_bird

# Pillow does not antialias polygons, so they are drawn this many times too large.
OVERSAMPLE = 3

Span: TypeAlias = tuple[float, float]

_FLYING = {"balloon", "bird", "kite"}


@dataclass(frozen=True)
class Thing:
    """One annotation: a figure, or a crowd of them, in stage coordinates."""

    category: str
    members: list[Figure]


def _bounds(figure: Figure) -> tuple[float, float, float, float]:
    points = np.concatenate([shape for _, shape in figure])
    return points.real.min(), points.imag.min(), points.real.max(), points.imag.max()


def _overlap(a: tuple[float, ...], b: tuple[float, ...]) -> float:
    """The share of the smaller of two xyxy boxes that the other covers."""
    width, height = (max(0, min(a[i + 2], b[i + 2]) - max(a[i], b[i])) for i in (0, 1))
    return width * height / min((x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in (a, b))


class Stage:
    """Scenery is painted at once; objects are collected in `things` and painted by `render`."""

    def __init__(self, size_wh: tuple[int, int], light: Light, rng: Random) -> None:
        self.size_wh, self.light, self.rng = size_wh, light, rng
        self.scale = min(size_wh[1], size_wh[0] * 1.1) / 480
        self.width, self.height = size_wh[0] / self.scale, size_wh[1] / self.scale
        self.things: list[Thing] = []
        self._taken: list[tuple[float, ...]] = []
        canvas_wh = (size_wh[0] * OVERSAMPLE, size_wh[1] * OVERSAMPLE)
        self._canvas = Image.new("RGB", canvas_wh, rgb(light.sky[2]))
        self._pen = ImageDraw.Draw(self._canvas)
        self._blending_pen = ImageDraw.Draw(self._canvas, "RGBA")

    def to_pixels(self, points: Points) -> Points:
        """Convert to image pixels, origin top-left."""
        return np.asarray(points.conj() * self.scale + self.size_wh[1] * 1j)

    def fill(self, shape: Points, colour: Colour, opacity: float = 1) -> None:
        corners = flat(shape.conj() * (self.scale * OVERSAMPLE) + self._canvas.height * 1j)
        # Blending costs several times as much as plain filling.
        pen = self._blending_pen if opacity < 1 else self._pen
        pen.polygon(corners, (*colour, round(255 * opacity)))

    def wash(self, low: float, high: float, stops: list[Colour]) -> None:
        """Fill a full-width band with a gradient, given from the top down."""
        top, bottom = (round((self.height - y) * self.scale * OVERSAMPLE) for y in (high, low))
        rows = range(top, bottom, OVERSAMPLE)
        for y, colour in zip(
            rows, np.asarray(gradient(stops, (1, len(rows)))).tolist(), strict=True
        ):
            self._canvas.paste(tuple(colour[0]), (0, y, self._canvas.width, y + OVERSAMPLE))

    def glow(self, x: float, y: float, radius: float, colour: Colour) -> None:
        for share in (1, 0.7, 0.45):
            self.fill(oval(x, y, radius * share), colour, 0.1)

    def put(self, category: str, x: float, y: float, height: float, facing: int = 1) -> None:
        """Stand one object on (x, y)."""
        figure = self._pose(CATEGORIES[category].draw(self.rng), height, facing)
        self._add(category, [figure], [complex(x, y)])

    def scatter(
        self, category: str, count: int, ys: Span, heights: Span, xs: Span = (0, 1), facing: int = 0
    ) -> None:
        """Place up to `count` objects where there is room. `xs` are shares of the width."""
        allowed = 0 if category in _FLYING else 0.22
        for _ in range(count):
            y_share = self.rng.random()
            size_share = self.rng.random() ** 2 if category in _FLYING else 1 - y_share
            height = heights[0] + (heights[1] - heights[0]) * size_share
            figure = CATEGORIES[category].draw(self.rng)
            figure = self._pose(figure, height, facing or self.rng.choice([-1, 1]))
            left, low, right, high = _bounds(figure)
            y = min(ys[0] + (ys[1] - ys[0]) * y_share, self.height - high - 10)
            for _ in range(12):
                x = self.width * self.rng.uniform(*xs)
                x = min(max(x, 8 - left), self.width - right - 8)
                place = (x + left, y + low, x + right, y + high)
                if all(_overlap(place, other) <= allowed for other in self._taken):
                    self._add(category, [figure], [complex(x, y)])
                    break

    def clear_the_way(self) -> None:
        """Let later objects stand in front of those placed so far."""
        self._taken = [(x0, (y0 + 3 * y1) / 4, x1, y1) for x0, y0, x1, y1 in self._taken]

    def speck(self, x: float, y: float) -> None:
        """A bird too far off for any anchor: 3 to 8 pixels a side."""
        figure = self._pose(distant_bird(self.rng), 3.6 / self.scale, 1)
        squeeze = self.rng.uniform(3.2, 3.9) / self.scale / _bounds(figure)[2]
        figure = [(role, shape.real * squeeze + 1j * shape.imag) for role, shape in figure]
        self._add("bird", [figure], [complex(x, y)])

    def flock(self, x: float, y: float) -> None:
        """A crowd of birds in a loose V, whose leader is at (x, y)."""
        rng, reach = self.rng, self.rng.randint(4, 6)
        spots = [
            complex(x - abs(i) * 17 + rng.uniform(-4, 4), y + i * 6.5 + rng.uniform(-2, 2))
            for i in range(-reach, reach + 1)
        ]
        birds = [self._pose(distant_bird(rng), rng.uniform(4.5, 6), 1) for _ in spots]
        self._add("bird", birds, spots)

    def throng(self, x: float, y: float, height: float) -> None:
        """A crowd of people, centred on (x, y)."""
        rng = self.rng
        spots = [
            complex(x + (i + rng.random() - 0.5) * height / 5, y + i % 2 * height / 8)
            for i in range(-5, 6)
        ]
        people = [CATEGORIES["person"].draw(rng) for _ in spots]
        poses = [self._pose(p, height * rng.uniform(0.85, 1), rng.choice([-1, 1])) for p in people]
        self._add("person", poses, spots)

    def render(self) -> Image.Image:
        """Draw the objects over the scenery, the farthest first."""
        cast = [(t.category, _bounds(member), member) for t in self.things for member in t.members]
        for category, bounds, figure in sorted(cast, key=lambda entry: -entry[1][1]):
            self._underlay(category, *bounds)
            paint = self.light.paint(self.rng)
            for role, shape in figure:
                self.fill(shape, paint[role])
        return self._canvas.reduce(OVERSAMPLE)

    def _underlay(self, category: str, x0: float, y0: float, x1: float, y1: float) -> None:
        """Draw the ripples, shadow or halo of an object, which its mask leaves out."""
        x, half = (x0 + x1) / 2, (x1 - x0) / 2
        if category == "sailboat":
            self.fill(oval(x, y0, half * 0.9, half * 0.09), SHADOW, 0.2)
            for row in (1, 2, 3):
                centre = complex(x + self.rng.uniform(-0.2, 0.2) * half, y0 - row * half / 7)
                reach = half * (0.8 - row / 5)
                self.fill(rod(centre - reach, centre + reach, half / 22), rgb(self.light.sun), 0.3)
        elif category not in _FLYING:
            self.fill(oval(x, y0 + 0.5, half + 3, 1.5 + half / 22), SHADOW, 0.14)
        if self.light.lamps_on and category in ("lamp post", "lighthouse"):
            height = y1 - y0
            self.glow(x, y1 - height * (0.09 if half < 10 else 0.16), height / 4.5, rgb("ffe2a0"))

    def _pose(self, figure: Figure, height: float, facing: int) -> Figure:
        scale = height / _bounds(figure)[3]
        return [(role, (shape if facing > 0 else -shape.conj()) * scale) for role, shape in figure]

    def _add(self, category: str, figures: list[Figure], spots: list[complex]) -> None:
        members = [
            [(role, shape + spot) for role, shape in figure]
            for figure, spot in zip(figures, spots, strict=True)
        ]
        self.things.append(Thing(category, members))
        self._taken.append(_bounds([part for member in members for part in member]))
