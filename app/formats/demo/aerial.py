"""A town as a drone sees it. Ground coordinates are complex numbers, in metres."""

from cmath import rect
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import cos, pi, sin
from random import Random
from typing import TypeAlias

from PIL import Image, ImageDraw

from .drawing import SHADOW, WHITE, Colour, mix, rgb

Outline: TypeAlias = Sequence[complex]  # Convex, and anticlockwise.
Box: TypeAlias = tuple[float, float, float, float]  # xyxy, in image pixels.

CLASSES = ("person", "car", "van", "bus", "scooter")
_OVERSAMPLE = 2
_PITCH, _KERB, _LOT = 54, 22, 18.5  # Between streets; from a block's centre to its kerb and lot.
_SIDES = (1, 1j, -1, -1j)
_ASPHALT, _PAVING, _GRASS, _GLASS, _TYRE = map(
    rgb, ("677083", "d9d2c5", "93bd78", "2c3a55", "262a3d")
)
_PAINTS = "f4f2ec f4f2ec c3cad6 39415a d9564a 3f7cc4 f2b544 2a9d97"
_CLOTHES = "e8604c f2a93b 2a9d97 3f7cc4 e57f98 fdf8ef 8a6bbe"


@dataclass(frozen=True)
class Solid:
    """The walls between two outlines at two heights, and the upper one as a lid."""

    base: Outline
    top: Outline
    low: float
    high: float
    walls: Colour
    lid: Colour
    floors: int = 0  # Rows of windows.


def prism(outline: Outline, low: float, high: float, colour: Colour) -> Solid:
    return Solid(outline, outline, low, high, colour, colour)


def oblong(centre: complex, length: float, width: float, heading: complex = 1) -> Outline:
    corner = complex(length, width) / 2
    corners = (corner, -corner.conjugate(), -corner, corner.conjugate())
    return [centre + heading * each for each in corners]


def disc(centre: complex, radius: float, corners: int = 24) -> Outline:
    return [centre + rect(radius, 2 * pi * step / corners) for step in range(corners)]


class Town:
    """The ground is painted at once. What stands on it is collected, and painted by `render`."""

    def __init__(self, size_wh: tuple[int, int], span: float, rng: Random) -> None:
        """`span` is the width of the ground that the middle of the image shows."""
        self.size_wh, self.rng = size_wh, rng
        self._target = complex(rng.uniform(12, 26), rng.uniform(12, 26))
        self._yaw, self._tilt = rect(1, rng.uniform(0, 2 * pi)), rng.uniform(0.6, 0.9)
        self._distance, self._focal = span, size_wh[0]
        self._shade = rect(0.65, rng.choice([-0.5, 3.6])) / self._yaw  # The shadow of one metre.
        self._canvas = Image.new("RGB", [side * _OVERSAMPLE for side in size_wh], _ASPHALT)
        self._pen, self._blending_pen = (ImageDraw.Draw(self._canvas, m) for m in (None, "RGBA"))
        self._objects: list[tuple[str, list[Solid]]] = []
        self._scenery: list[list[Solid]] = []
        others = [self._park, self._houses, self._market]
        lots = [self._car_park, *rng.sample(others, 3), rng.choice([self._car_park, self._houses])]
        for column, row in product(range(-6, 7), repeat=2):
            centre = complex(column, row) * _PITCH
            if self._bounds([prism(oblong(centre, _PITCH, _PITCH), 0, 12, WHITE)]):
                self._streets(centre)
                lots[(column + 2 * row) % len(lots)](centre)

    def render(self) -> tuple[Image.Image, list[tuple[str, Box]]]:
        """Give the picture, and the class and box of each object that nothing hides."""
        cover = Image.new("1", self.size_wh)
        scenery = sorted(filter(self._bounds, self._scenery), key=self._nearness)
        for solid in (solid for solids in scenery for solid in solids):
            for face, _ in self._faces(solid):
                ImageDraw.Draw(cover).polygon(face, 1)
        labels = []
        for name, solids in sorted(self._objects, key=lambda each: self._nearness(each[1])):
            if (box := self._bounds(solids)) and min(box[2] - box[0], box[3] - box[1]) > 2:
                hidden = cover.crop(box).histogram()
                if hidden[0] > 4 * sum(hidden[1:]):
                    self._paint([solids])
                    labels.append((name, box))
        self._paint(scenery)
        return self._canvas.reduce(_OVERSAMPLE), labels

    def _project(self, outline: Outline, height: float = 0) -> list[tuple[float, float]]:
        """Give image pixels, through a pinhole camera that is tilted up from straight down."""
        ahead, down = sin(self._tilt), cos(self._tilt)
        pixels = []
        for point in outline:
            point = (point - self._target) * self._yaw
            scale = self._focal / max(self._distance + point.imag * ahead - height * down, 5)
            x, y = point.real * scale, (point.imag * down + height * ahead) * scale
            pixels.append((self.size_wh[0] / 2 + x, self.size_wh[1] / 2 - y))
        return pixels

    def _bounds(self, solids: list[Solid]) -> Box | None:
        """The box around some solids, clipped to the image, or None if they are outside it."""
        rims = (self._project(s.base, s.low) + self._project(s.top, s.high) for s in solids)
        xs, ys = zip(*(pixel for rim in rims for pixel in rim), strict=True)
        x0, x1 = max(min(xs), 0), min(max(xs), self.size_wh[0])
        y0, y1 = max(min(ys), 0), min(max(ys), self.size_wh[1])
        return (x0, y0, x1, y1) if x0 < x1 and y0 < y1 else None

    def _nearness(self, solids: list[Solid]) -> float:
        below_camera = self._target - 1j * self._distance * sin(self._tilt) / self._yaw
        return -abs(sum(solids[0].base) / len(solids[0].base) - below_camera)

    def _faces(self, solid: Solid) -> list[tuple[list[tuple[float, float]], Colour]]:
        """The walls that face the camera, shaded by their angle to the sun, and then the lid."""
        base, top = self._project(solid.base, solid.low), self._project(solid.top, solid.high)
        faces = []
        for i in range(len(base)):
            (ax, ay), (bx, by), (cx, cy) = base[i - 1], base[i], top[i]
            if (bx - ax) * (cy - ay) < (by - ay) * (cx - ax):
                away = (solid.base[i] - solid.base[i - 1]) / self._shade
                colour = mix(solid.walls, SHADOW, 0.17 + 0.15 * away.imag / abs(away))
                faces.append(([base[i - 1], base[i], top[i], top[i - 1]], colour))
                start, run = solid.base[i - 1], (solid.base[i] - solid.base[i - 1]) / 5
                for floor, pane in product(range(solid.floors), range(5)):
                    ends = [start + run * (pane + 0.3), start + run * (pane + 0.7)]
                    sill, lintel = (self._project(ends, 3 * floor + up) for up in (1.1, 2.6))
                    faces.append((sill + lintel[::-1], mix(colour, _GLASS, 0.75)))
        return [*faces, (top, solid.lid)]

    def _paint(self, things: list[list[Solid]]) -> None:
        """Paint the shadow of each thing's first solid, and then the things."""
        for first, *_ in things:
            rim, shadow = first.base, []
            for i in range(len(rim)):
                lee = ((rim[i] - rim[i - 1]) / self._shade).imag > 0
                reach = self._shade * (first.high + 0.5 if lee else first.low)
                shadow += [rim[i - 1] + reach, rim[i] + reach]
            self._blending_pen.polygon(_enlarged(self._project(shadow)), (*SHADOW, 56))
        for solid in (solid for solids in things for solid in solids):
            for face, colour in self._faces(solid):
                self._pen.polygon(_enlarged(face), colour)

    def _fill(self, outline: Outline, colour: Colour) -> None:
        self._pen.polygon(_enlarged(self._project(outline)), colour)

    def _colour(self, codes: str) -> Colour:
        return rgb(self.rng.choice(codes.split()))

    def _spot(self, reach: float) -> complex:
        return complex(self.rng.uniform(-reach, reach), self.rng.uniform(-reach, reach))

    def _figure(self, at: complex) -> list[Solid]:
        legs = prism(disc(at, 0.2, 6), 0, 0.85, rgb("34436b"))
        body = prism(disc(at, 0.31, 6), 0.85, 1.45, self._colour(_CLOTHES))
        skin, hair = self._colour("f4c7a3 dfa47b 86553c"), self._colour("33293a 5e3b2e d9ae62")
        return [legs, body, Solid(disc(at, 0.16, 6), disc(at, 0.16, 6), 1.45, 1.8, skin, hair)]

    def _people(self, at: complex, most: int) -> None:
        for number in range(self.rng.randint(1, most)):
            spot = at + rect(0.65 * number**0.5 + 0.3, 2.4 * number)
            self._objects.append(("person", self._figure(spot)))

    def _vehicle(self, name: str, at: complex, heading: complex) -> None:
        paint = self._colour("e8604c f2b544 2a9d97" if name == "bus" else _PAINTS)
        if name == "scooter":
            tyres = prism(oblong(at, 2.1, 0.2, heading), 0, 0.45, _TYRE)
            frame = prism(oblong(at, 1.5, 0.5, heading), 0.3, 0.7, paint)
            self._objects.append((name, [tyres, frame, *self._figure(at)[1:]]))
            return
        length, width, waist, roof, bonnet, boot = {
            "car": (4.3, 1.8, 0.85, 1.4, 1.0, 0.35),
            "van": (5.3, 2.0, 1.4, 2.1, 0.7, 0),
            "bus": (10.5, 2.5, 1.7, 2.9, 0, 0),
        }[name]
        wide, long = (
            oblong(at, length - 0.5, width, heading),
            oblong(at, length, width - 0.6, heading),
        )
        body = [long[0], wide[0], wide[1], long[1], long[2], wide[2], wide[3], long[3]]
        cabin, glazed = at + heading * (boot - bonnet) / 2, length - bonnet - boot - 0.3
        sill = oblong(cabin, glazed, width - 0.15, heading)
        top = oblong(cabin, glazed - bonnet - boot, width - 0.45, heading)
        tyres = prism(oblong(at, length - 1, width, heading), 0, 0.3, _TYRE)
        glass = Solid(sill, top, waist, roof, mix(_GLASS, WHITE, 0.12), mix(paint, WHITE, 0.15))
        self._objects.append((name, [tyres, prism(body, 0.3, waist, paint), glass]))

    def _tree(self, at: complex) -> None:
        radius, leaf = (
            self.rng.uniform(1.6, 2.6),
            self._colour("4f9a6c 3c8570 5fa363 4f9a6c d9a04a"),
        )
        crown = [prism(disc(at, radius, 12), 1, 2.2, leaf)]
        for rise, share in ((2.2, 1), (3.2, 0.7)):
            base, top = disc(at, radius * share, 12), disc(at, radius * (2 * share - 1.3), 12)
            lit = mix(leaf, rgb("f3f0b0"), 0.5 - 0.4 * share)
            crown.append(Solid(base, top, rise, rise + share**2, lit, lit))
        self._scenery.append(crown)

    def _streets(self, centre: complex) -> None:
        """A block's pavement, and the nearer half of each street around it."""
        rng, line = self.rng, mix(_ASPHALT, WHITE, 0.8)
        for reach, colour in ((_KERB, mix(_PAVING, WHITE, 0.5)), (_KERB - 0.3, _PAVING)):
            arcs = product(_SIDES, disc((reach - 3) * (1 + 1j), 3, 16)[:5])
            self._fill([centre + side * point for side, point in arcs], colour)
        for side in _SIDES:
            along = side * 1j
            for step in range(-12, 13, 6):
                self._fill(oblong(centre + side * _PITCH / 2 + along * step, 0.2, 3, side), line)
            for across, end in product(range(4), (-18, 18)):
                spot = centre + side * (_KERB + 1.1 + 1.1 * across) + along * end
                self._fill(oblong(spot, 0.55, 3, side), line)
            for step in (-12, 0, 12):
                if rng.random() < 0.5:
                    (name,) = rng.choices(CLASSES[1:], (12, 3, 1, 6))
                    spot = centre + side * (_KERB + 2.6) + along * (step + rng.uniform(-0.7, 0.7))
                    self._vehicle(name, spot, -along)
                if rng.random() < 0.25:
                    self._people(centre + side * (_LOT + 1.6) + along * (step + 5), 3)
                if rng.random() < 0.3:
                    self._tree(centre + side * (_LOT + 0.5) + along * step)

    def _car_park(self, centre: complex) -> None:
        rng, full = self.rng, self.rng.uniform(0.35, 0.7)
        self._fill(oblong(centre, 2 * _LOT, 2 * _LOT), mix(_ASPHALT, WHITE, 0.1))
        self._fill(oblong(centre, 31, 1.4), _GRASS)
        for row, bay in product((-15.8, -3.4, 3.4, 15.8), range(-5, 7)):
            edge = centre + complex((bay - 0.5) * 2.8, row)
            self._fill(oblong(edge, 0.14, 5), mix(_ASPHALT, WHITE, 0.75))
            if bay < 6 and rng.random() < full:
                heading = rect(1, rng.choice([-1, 1]) * pi / 2 + rng.gauss(0, 0.03))
                self._vehicle("van" if rng.random() < 0.12 else "car", edge + 1.4, heading)
        for row in (-9.6, 9.6):
            self._people(centre + complex(rng.uniform(-15, 15), row), 3)

    def _park(self, centre: complex) -> None:
        sand = rgb("ead9b5")
        self._fill(oblong(centre, 2 * _LOT, 2 * _LOT), _GRASS)
        for side in _SIDES:
            self._fill(oblong(centre + side * _LOT / 2, _LOT, 2.6, side), sand)
            self._people(centre + side * self.rng.uniform(8, 17), 4)
            for _ in range(3):
                self._tree(centre + side * (11.5 + 11.5j) + self._spot(5.5))
        for radius, colour in ((9, sand), (6.2, WHITE), (5.8, rgb("5fb0cc")), (1.2, rgb("c9e8f0"))):
            self._fill(disc(centre, radius, 40), colour)

    def _market(self, centre: complex) -> None:
        for column, row in product(range(-3, 4), repeat=2):
            spot = centre + complex(column, row) * 5.2
            self._fill(
                oblong(spot, 5, 5), mix(_PAVING, rgb("d9a98a"), 0.25 + (column + row) % 2 / 5)
            )
            if row in (-2, 2) and self.rng.random() < 0.8:
                cloth = self._colour(_CLOTHES)
                awning = Solid(oblong(spot, 4, 4), oblong(spot, 0.2, 0.2), 2.2, 3.3, cloth, cloth)
                self._scenery.append([prism(oblong(spot, 3.4, 3.4), 0, 2.2, WHITE), awning])
            elif self.rng.random() < 0.15:
                self._people(spot + self._spot(1), 4)

    def _houses(self, centre: complex) -> None:
        rng = self.rng
        self._fill(oblong(centre, 2 * _LOT, 2 * _LOT), mix(_GRASS, _PAVING, 0.25))
        for side in _SIDES:
            at, length, width = centre + side * (9 + 9j), rng.uniform(13, 16), rng.uniform(9, 12)
            plan, floors = oblong(at, length, width, side), rng.randint(1, 3)
            wall, height = self._colour("f6dfbd f0b99a f3d07f bcd8d0 f8eedf"), 3 * floors + 0.6
            tiles = self._colour("c96f4d b8534a d98a5f 66748f")
            eaves = oblong(at, length + 0.8, width + 0.8, side)
            ridge = oblong(at, length - width + 0.3, 0.3, side)
            roof = Solid(eaves, ridge, height, height + 3, tiles, mix(tiles, WHITE, 0.3))
            self._scenery.append([Solid(plan, plan, 0, height, wall, wall, floors), roof])
        self._tree(centre)


def _enlarged(pixels: list[tuple[float, float]]) -> list[tuple[float, float]]:
    return [(x * _OVERSAMPLE, y * _OVERSAMPLE) for x, y in pixels]
