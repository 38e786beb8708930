"""Write small images of single figures in the CIFAR-10 binary layout."""

from cmath import rect
from itertools import accumulate, pairwise
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageDraw

from .figures import CATEGORIES
from .palette import LIGHTS, SHADOW, Light, gradient, mix, rgb
from .shapes import flat

# Each class, with the ground it appears on.
_CLASSES = {
    "balloon": "sky",
    "bicycle": "stone",
    "bird": "sky",
    "bus": "stone",
    "car": "stone",
    "house": "grass",
    "person": "stone",
    "sailboat": "water",
    "sheep": "grass",
    "tree": "grass",
}
_BATCHES = [*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin"]
_BATCH_SIZE = 500
_CANVAS = 96  # Reduced to 32, for antialiasing.


class _Sprite:
    """A figure centred on the origin, its longer side 1, with y pointing down."""

    def __init__(self, name: str, rng: Random) -> None:
        figure = CATEGORIES[name].draw(rng)
        points = np.concatenate([shape for _, shape in figure]).conj()
        low = complex(points.real.min(), points.imag.min())
        size = complex(points.real.max(), points.imag.max()) - low
        self.points = (points - low - size / 2) / max(size.real, size.imag)
        self.foot: float = self.points.imag.max()
        spans = pairwise(accumulate((2 * len(shape) for _, shape in figure), initial=0))
        self.parts = [(role, slice(*span)) for (role, _), span in zip(figure, spans, strict=True)]


def write_colour(folder: Path) -> None:
    """Write six batches and the list of class names into an empty folder."""
    rng = Random(10)
    sprites = [[_Sprite(name, rng) for _ in range(16)] for name in _CLASSES]
    grounds = list(_CLASSES.values())
    skies = {light: gradient([rgb(c) for c in light.sky], (_CANVAS, _CANVAS)) for light in LIGHTS}
    for batch in _BATCHES:
        labels = [index % len(_CLASSES) for index in range(_BATCH_SIZE)]
        rng.shuffle(labels)
        records = bytearray()
        for label in labels:
            light = rng.choice(LIGHTS)
            canvas = skies[light].copy()
            _draw(canvas, rng.choice(sprites[label]), grounds[label], light, rng)
            records.append(label)
            records += np.asarray(canvas.reduce(_CANVAS // 32)).transpose(2, 0, 1).tobytes()
        (folder / batch).write_bytes(records)
    (folder / "batches.meta.txt").write_bytes("\n".join([*_CLASSES, "", ""]).encode())


def _draw(canvas: Image.Image, sprite: _Sprite, ground: str, light: Light, rng: Random) -> None:
    pen = ImageDraw.Draw(canvas)
    size = rng.uniform(66, 88)
    slack = (_CANVAS - size) / 2 - 2
    centre = complex(48 + rng.uniform(-slack, slack), 49 + rng.uniform(-slack, slack))
    foot = centre.imag + sprite.foot * size
    horizon = rng.uniform(84, 120) if ground == "sky" else foot - rng.uniform(10, 26)

    for haze in (0.65, 0.35):
        x, rise = rng.uniform(-10, 106), rng.uniform(8, 18) + haze * 12
        colour = mix(rgb(light.distance), rgb(light.sky[2]), haze)
        pen.ellipse((x - 70, horizon - rise, x + 70, horizon + rise * 3), colour)
    floor = rgb({"water": light.water, "stone": light.stone}.get(ground, light.grass))
    pen.rectangle((0, horizon, _CANVAS, horizon + _CANVAS), floor)
    if ground != "sky":
        shadow = (centre.real - size / 3, foot - 3, centre.real + size / 3, foot + 3)
        pen.ellipse(shadow, mix(floor, SHADOW, 0.18))

    points = sprite.points if rng.random() < 0.5 else -sprite.points.conj()
    tilt = rng.uniform(-1, 1) * {"sky": 0.3, "water": 0.14}.get(ground, 0.05)
    corners, paint = flat(points * rect(size, tilt) + centre), light.paint(rng)
    for role, span in sprite.parts:
        pen.polygon(corners[span], paint[role])
