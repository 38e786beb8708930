"""Compiled loops around the network: resizing, normalising and NMS. They are cached on disk."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

_ONE = 2048  # OpenCV's weights have 11 bits


def resized_as_opencv(rgb: NDArray[np.uint8], width: int, height: int) -> NDArray[np.uint8]:
    """Do as `cv2.resize` does with `INTER_LINEAR`, which unlike Pillow has no antialiasing."""
    rows, columns, _ = rgb.shape
    (top, down), (left, across) = _taps(rows, height), _taps(columns, width)
    across[(left < 0) | (left >= columns - 1)] = _ONE, 0
    pairs = np.stack([left, left + 1], axis=1).clip(0, columns - 1)
    sources = (3 * pairs[:, None] + np.arange(3)[:, None]).reshape(-1, 2).astype(np.uint32)
    resized = np.empty((height, width * 3), np.uint8)
    _resize(rgb.reshape(rows, -1), top, down, sources, across.repeat(3, axis=0), resized)
    return resized.reshape(height, width, 3)


def _taps(old: int, new: int) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
    """Return the first of the two pixels that each new one is made of, and the weights of both."""
    places = ((np.arange(new) + 0.5) * (1 / (new / old)) - 0.5).astype(np.float32)
    firsts = np.floor(places)
    weights = np.stack([1 - (places - firsts), places - firsts], axis=1)
    return firsts.astype(np.intp), np.rint(weights * _ONE).astype(np.int32)


@njit(cache=True, nogil=True)
def _resize(image: Any, top: Any, down: Any, sources: Any, across: Any, resized: Any) -> None:
    lines, held = np.empty((2, resized.shape[1]), np.int32), np.full(2, -1)
    for y in range(len(resized)):
        upper, lower = max(top[y], 0), min(top[y] + 1, len(image) - 1)
        for row in (upper, lower):
            if held[row % 2] != row:
                held[row % 2], line, pixels = row, lines[row % 2], image[row]
                for x in range(len(line)):
                    near, far = pixels[sources[x, 0]], pixels[sources[x, 1]]
                    line[x] = (near * across[x, 0] + far * across[x, 1]) >> 4
        first, second, out = lines[upper % 2], lines[lower % 2], resized[y]
        a, b = down[y, 0], down[y, 1]
        for x in range(len(out)):
            out[x] = ((np.int32(a * first[x]) >> 16) + (np.int32(b * second[x]) >> 16) + 2) >> 2


@njit(cache=True, nogil=True, error_model="numpy")
def normalise(rows: Any, red: int, terms: Any, left: int, top: int, planes: Any) -> None:
    """Write (H, W × 3) pixels into (3, H, W) planes, with `red` as the first or the last.

    `terms` has each plane's divisor, mean and std. Unlike a table of levels, this is vectorised.
    """
    blue, width = 2 - red, min(rows.shape[1] // 3, planes.shape[2] - left)
    reds, greens, blues = _three(terms[red]), _three(terms[1]), _three(terms[blue])
    for y in range(min(len(rows), planes.shape[1] - top)):
        row = rows[y]
        r, g, b = (
            planes[red, top + y, left:],
            planes[1, top + y, left:],
            planes[blue, top + y, left:],
        )
        for x in range(width):
            r[x] = _normalised(row[3 * x], reds)
            g[x] = _normalised(row[3 * x + 1], greens)
            b[x] = _normalised(row[3 * x + 2], blues)


@njit
def _three(values: Any) -> Any:
    return values[0], values[1], values[2]


@njit(error_model="numpy")
def _normalised(level: Any, terms: Any) -> Any:
    divisor, mean, std = terms
    return (np.float32(level) / divisor - mean) / std


@njit(cache=True, nogil=True, error_model="numpy")
def nms(boxes_xyxy: Any, rows: Any, classes: Any, iou: float, most: int) -> Any:
    """Return the places that NMS keeps, up to `most`. `rows` of the boxes go by falling score.

    `masks.box_nms` does the same for one class, but has no limit at which to stop.
    """
    kept, kept_classes = np.empty(most, np.intp), np.empty(most, np.intp)
    count = 0
    for place in range(len(rows)):
        x1, y1, x2, y2 = boxes_xyxy[rows[place]]
        for earlier in range(count):
            if kept_classes[earlier] == classes[place]:
                u1, v1, u2, v2 = boxes_xyxy[rows[kept[earlier]]]
                shared = max(min(x2, u2) - max(x1, u1), 0) * max(min(y2, v2) - max(y1, v1), 0)
                if shared / ((x2 - x1) * (y2 - y1) + (u2 - u1) * (v2 - v1) - shared) > iou:
                    break
        else:
            kept[count], kept_classes[count] = place, classes[place]
            count += 1
            if count == most:
                break
    return kept[:count]
