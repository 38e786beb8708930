"""Images, crops and sheets as the browser is sent them. Source files are never passed on raw."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from ..dataset.dataset import Dataset
from ..dataset.index import Index
from ..dataset.thumbnails import (
    Encoded,
    Window,
    encode,
    keep_thumbnails,
    kept_thumbnail,
    prepared_image,
    scale_for,
    scaled_size,
    shrink,
    thumbnail_key,
)
from ..errors import DatasetError, DeniedError, RemoteError

SHEET_COLUMNS = 32
_ABSENT = "no image"
MAX_SIDE = 8192  # of anything that is sent or drawn
_LOSSLESS_PIXELS = 4_000_000  # a larger photo is too slow to send as a PNG


def whole_window(index: Index, item: int) -> Window:
    return (0, 0, *index.size_wh(item))


def crop_window(index: Index, row: int) -> Window:
    return window_around(index, int(index.object_items[row]), index.boxes_xywh[row])


def window_around(index: Index, item: int, box_xywh: NDArray[np.float64]) -> Window:
    """A box with some of its surroundings: a square, where the image allows."""
    if np.isnan(box_xywh).any():
        return whole_window(index, item)
    x, y, w, h = box_xywh.clip(-1e9, 1e9).tolist()
    side = max(1.25 * abs(w), 1.25 * abs(h), 24)

    def along(centre: float, length: int) -> tuple[int, int]:
        size = min(math.ceil(side), length)
        return min(max(round(centre - size / 2), 0), length - size), size

    (left, width), (top, height) = map(along, (x + w / 2, y + h / 2), index.size_wh(item))
    return left, top, width, height


def thumbnail(data: Dataset, item: int, window: Window, size: int) -> Encoded:
    """The window at no more than `size` pixels along its longer side."""
    key = thumbnail_key(stamp := data.pixel_source.stamp(item), window, size)
    if kept := kept_thumbnail(key):
        return kept
    scale, size_wh = scale_for(window, size), data.index.size_wh(item)
    try:
        prepared = prepared_image(stamp, size_wh, scale) if data.pixel_source.is_remote else None
        image = prepared or data.pixel_source.load(item, scale).image
    except DatasetError:
        return _stand_in(window, size)
    made = shrink(image, size_wh, window, size)
    keep_thumbnails({key: made})
    return made


def grid_thumbnail(data: Dataset, item: int, window: Window, size: int) -> Encoded:
    """For a reply that no browser keeps: one that cannot be fetched should not hide the others."""
    try:
        return thumbnail(data, item, window, size)
    except RemoteError as error:
        words = "access denied" if isinstance(error, DeniedError) else "cannot be reached"
        return _stand_in(window, size, words)


def full_image(data: Dataset, item: int) -> Encoded:
    try:
        image = data.pixel_source.load(item).image
    except DatasetError:
        return _stand_in(whole_window(data.index, item), 1024)
    image.thumbnail((MAX_SIDE, MAX_SIDE))
    return encode(image, 92 if image.width * image.height > _LOSSLESS_PIXELS else None)


def sheet(pixels: NDArray[np.uint8]) -> Encoded:
    """Pack (N, H, W[, 3]) images side by side, `SHEET_COLUMNS` to a row."""
    count, height, width, *channels = pixels.shape
    rows = max(1, math.ceil(count / SHEET_COLUMNS))
    cells = np.zeros((rows * SHEET_COLUMNS, *pixels.shape[1:]), np.uint8)
    cells[:count] = pixels
    packed = cells.reshape(rows, SHEET_COLUMNS, *pixels.shape[1:]).swapaxes(1, 2)
    return encode(Image.fromarray(packed.reshape(rows * height, SHEET_COLUMNS * width, *channels)))


def _stand_in(window: Window, size: int, words: str = _ABSENT) -> Encoded:
    """A placeholder of the window's shape, `size` pixels along its longer side."""
    return encode(placeholder(scaled_size(window[2:], size / max(window[2:])), words))


def placeholder(size_wh: tuple[int, int], words: str = _ABSENT) -> Image.Image:
    """Translucent grey hatching, which suits a light page and a dark one."""
    width, height = size_wh
    step = max(6, max(size_wh) // 40)
    stripes = np.add.outer(np.arange(height), np.arange(width)) // step % 2
    image = Image.new("RGBA", size_wh, (128, 132, 142))
    image.putalpha(Image.fromarray((40 + 14 * stripes).astype(np.uint8)))
    font = ImageFont.load_default(max(10, min(height // 14, 20)))
    corner = (width - step, height - step)
    ImageDraw.Draw(image).text(corner, words, (128, 132, 142, 255), font, anchor="rs")
    return image
