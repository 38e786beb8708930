"""Write small figures in CIFAR-10's binary layout, and handwriting-like digits in MNIST's."""

import gzip
import struct
from cmath import rect
from itertools import accumulate, pairwise
from pathlib import Path
from random import Random

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from .drawing import LIGHTS, SHADOW, Light, Points, flat, gradient, mix, path, rgb
from .figures import CATEGORIES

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
_SPLITS = {"train": 5000, "t10k": 1000}
_SAMPLES = 64  # Pen positions along a digit: under a pixel apart.
_PEN_REACH = np.arange(-2, 3)
# Ways to write each digit on a grid 10 high, y pointing down. "|" lifts the pen, and a
# repeated point is a sharp turn.
_HANDS = (
    ("5,0 1.5,1 1,8 4,11 8,8 8.5,1 4,0", "6,0 2,2 1,9 6,10.5 9,4 7,-.5 3,2"),
    ("5,0 5,5 4.8,10", "5.5,0 5,5 4.5,10", "2.5,3 5.5,0 5.5,0 5,10"),
    ("1.5,2 4,-.5 8,1 7,5 1,10 1,10 5,9.3 9,9.8", "2,1.5 6,-1 8,4 4,11 0,9 3,6 7,9 9.5,9.5"),
    ("2,1 6,-.7 8.5,2.5 4,4.8 4,4.8 9,5.5 7.5,10.5 1.5,9.3", "2,0 8,0 8,0 4,4 4,4 9,5 7,11 1,9"),
    ("2.5,0 1,6 1,6 9,5.5|7,0 6.5,10", "6.5,10 6.5,0 6.5,0 .5,6.5 .5,6.5 9,6.5"),
    ("8.5,0 3,.3 3,.3 2,4.7 2,4.7 7,3 9,8 5,10.7 1,9", "3,.5 2,4 7,4.5 7.5,10 1,9.5|3,.8 9,0"),
    ("7,0 3,2 1,8 4,10.7 8.5,8.5 7,4.5 2,7", "6,0 2,4 2,10.5 8,9.5 8.5,4.5 4,6 4,9.5"),
    ("1,.5 8.5,0 8.5,0 5.5,5 4,10", "1,2 1.5,0 8,.3 8,.3 5,10", "1,0 8,0 8,0 4,10|3,5.3 9,5"),
    ("7.5,1.5 5,-.7 1,1.5 4,4.7 9,7.5 5,11 .5,8.5 4.5,5 8,1",),
    ("7.5,1 4,-.7 .5,3 4,6 7.7,3 7.7,.8 7.7,.8 7,5 6,10", "8,2 5,-1 0,2 4,6 8,2 8,2 8,10 2,10"),
)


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


def write_digits(folder: Path) -> None:
    """Write the images and labels of two splits, as gzipped IDX, and two runs on them."""
    rng, written = np.random.default_rng(28), []
    for split, count in _SPLITS.items():
        labels = rng.permutation(count).astype(np.uint32) % 10
        images = np.empty((count, 28, 28), np.uint8)
        for digit, hands in enumerate(_HANDS):
            chosen = np.flatnonzero(labels == digit)
            for hand, rows in zip(
                hands, np.array_split(rng.permutation(chosen), len(hands)), strict=True
            ):
                images[rows] = _ink(_jitter(_pen_path(hand), len(rows), rng), rng)
        _write_idx(folder / f"{split}-images-idx3-ubyte.gz", images)
        _write_idx(folder / f"{split}-labels-idx1-ubyte.gz", labels.astype(np.uint8))
        written.append((images, labels))
    _write_runs(folder / "runs", *written)


def _write_runs(folder: Path, *splits: tuple[NDArray[np.uint8], NDArray[np.uint32]]) -> None:
    """Make up two classifiers' logits for all images, by the distance to each class's mean image.

    The later one sees finer pixels. So their mistakes are on digits that look alike.
    """
    folder.mkdir()
    images, labels = map(np.concatenate, zip(*splits, strict=True))
    for name, block, sharpness in (("baseline", 7, 9), ("new", 4, 2)):
        blocks = images.reshape(-1, 28 // block, block, 28 // block, block)
        pixels = blocks.mean(axis=(2, 4)).reshape(len(images), -1) / 255
        means = [pixels[labels == digit].mean(axis=0) for digit in range(len(_HANDS))]
        distances = np.stack([((pixels - mean) ** 2).sum(axis=1) for mean in means], axis=1)
        np.save(folder / f"{name}.npy", (-8 * sharpness * distances).astype(np.float32))


def _pen_path(hand: str) -> Points:
    """Round the strokes' corners and space points evenly along them."""
    strokes, distances = [], []
    for text in hand.split("|"):
        points = path(text)
        for _ in range(3):
            cuts = points[:-1, None] + np.diff(points)[:, None] * [0.25, 0.75]
            points = np.concatenate([points[:1], cuts.ravel(), points[-1:]])
        strokes.append(points)
        distances.append(np.abs(np.diff(points, prepend=points[0])))
    travelled = np.concatenate(distances).cumsum()
    stops = np.linspace(0, travelled[-1], _SAMPLES)
    return np.asarray(np.interp(stops, travelled, np.concatenate(strokes)))


def _jitter(pen_path: Points, count: int, rng: np.random.Generator) -> Points:
    """Give (count, samples) warped copies in pixels: like MNIST's, 20 high and centred."""

    def each(low: float, high: float) -> NDArray[np.float64]:
        return rng.uniform(low, high, (count, 1))

    points = np.tile(pen_path, (count, 1))
    for _ in range(3):
        phase = pen_path.real * each(-0.7, 0.7) + pen_path.imag * each(-0.7, 0.7) + each(0, 7)
        points += np.sin(phase) * (each(-0.6, 0.6) + 1j * each(-0.6, 0.6))
    x, y = points.real * each(0.7, 1.15) - points.imag * each(-0.15, 0.4), points.imag
    points = (x + 1j * y) * np.exp(1j * each(-0.12, 0.12))
    extent = np.maximum(np.ptp(points.real, axis=1), np.ptp(points.imag, axis=1))
    points = (points - points.mean(axis=1, keepdims=True)) * each(16, 18) / extent[:, None]
    return np.asarray(points + 13.5 + 13.5j)


def _ink(points: Points, rng: np.random.Generator) -> NDArray[np.uint8]:
    """Stamp a soft round pen at each of (N, samples) points, giving (N, 28, 28)."""
    count = len(points)
    x, y = (axis.astype(np.float32)[..., None, None] for axis in (points.real, points.imag))
    columns = (x.round() + _PEN_REACH.astype(np.float32)).clip(0, 27)
    rows = (y.round() + _PEN_REACH.astype(np.float32)[:, None]).clip(0, 27)
    radius = rng.uniform(1.35, 2.3, (count, 1, 1, 1)).astype(np.float32)
    ink = ((radius - np.sqrt((columns - x) ** 2 + (rows - y) ** 2)) * 240).clip(0, 255)
    pixels = np.arange(count)[:, None, None, None] * 784 + (rows * 28 + columns).astype(int)
    images = np.zeros(count * 784, np.uint8)
    np.maximum.at(images, pixels.ravel(), ink.astype(np.uint8).ravel())
    return images.reshape(count, 28, 28)


def _write_idx(file: Path, values: NDArray[np.uint8]) -> None:
    header = struct.pack(f">{values.ndim + 1}I", 0x800 + values.ndim, *values.shape)
    file.write_bytes(gzip.compress(header + values.tobytes(), compresslevel=3, mtime=0))
