"""Keypoints on their skeleton, as `static/js/draw/keypoints.js` draws them in the browser."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from ..geometry.iou import Floats
from ..geometry.keypoints import HIDDEN, UNLABELLED

_LIGHT = "#ffffff"
_DARK = "#0c0e12"
_LINE = 1.5  # pixels
_OVERSAMPLING = 3  # Pillow smooths nothing, so a pose is drawn this much larger and then reduced
_MAX_FINE_PIXELS = 16_000_000
_MAX_DASHES = 200
# A point is circles on top of each other, each with its share of the radius.
_DOT = ((1, _DARK), (0.8, _LIGHT))
_RING = (*_DOT, (0.55, _DARK))  # for a hidden point


def draw_pose(
    canvas: Image.Image, points: Floats, skeleton: Sequence[Sequence[int]], colour: str, side: float
) -> None:
    """`points` are (K, 3), and `side` is the object's longer side, both in canvas pixels."""
    labelled = points[:, 2] > UNLABELLED
    hidden = points[:, 2] == HIDDEN
    if not labelled.any():
        return
    start = np.maximum(points[labelled, :2].min(axis=0) - 8, 0).astype(int)
    size_wh = np.minimum(points[labelled, :2].max(axis=0) + 8, canvas.size).astype(int) - start
    if size_wh.min() <= 0:
        return
    fine = _OVERSAMPLING if size_wh.prod() * _OVERSAMPLING**2 <= _MAX_FINE_PIXELS else 1
    layer = Image.new("RGBA", tuple((size_wh * fine).tolist()))
    draw = ImageDraw.Draw(layer)
    places = (points[:, :2] - start) * fine
    unit = fine * np.fmax(np.fmin(side / 90, _LINE), _LINE / 2)

    lines = [
        line
        for a, b in skeleton
        if labelled[a] and labelled[b]
        for line in _lines(places[a], places[b], 5.5 * unit if hidden[a] or hidden[b] else None)
    ]
    for ink, width in ((_DARK, 2.4), (colour, 1.4)):
        for line in lines:
            draw.line(line, ink, round(width * unit))
    for place, ring in zip(places[labelled].tolist(), hidden[labelled], strict=True):
        for share, ink in _RING if ring else _DOT:
            draw.circle(place, share * 2.8 * unit, ink)
    layer = layer.reduce(fine)
    canvas.paste(layer, tuple(start.tolist()), layer)


def _lines(start: Floats, end: Floats, period: float | None) -> list[list[float]]:
    """One line as x1, y1, x2, y2, or its dashes."""
    if period is None:
        return [[*start.tolist(), *end.tolist()]]
    count = int(np.clip(np.linalg.norm(end - start) / period, 1, _MAX_DASHES))
    shares = (np.arange(count)[:, None] + (0.225, 0.775)) / count
    return list((start + shares[..., None] * (end - start)).reshape(count, 4).tolist())
