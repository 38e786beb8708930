"""Images, crops and sheets as the browser is sent them. Source files are never passed on raw."""

import math
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from ..core.index import Index
from ..errors import DatasetError, DeniedError, NotFoundError, RemoteError
from ..storage.files import ImageFile
from ..storage.large_images import WHOLE_PIXELS, Resizable, open_image
from ..storage.memory import reserved
from ..storage.thumbnails import (
    Encoded,
    View,
    Window,
    cache_thumbnails,
    cached_thumbnail,
    encode,
    prepared_image,
    scale_for,
    scaled_size,
    shrink,
    thumbnail_key,
)
from ..workspace import Workspace

SHEET_COLUMNS = 32
MAX_SIDE = 8192  # of an image that is sent whole, and of one that is enlarged
TILE_SIDE = 512
_LARGE_QUALITY = 92  # of the JPEGs of a shrunk photo
_LEAST_SHARE = 0.75  # of a shrunk photo's side, if a JPEG decodes sooner at a smaller size
_ABSENT = "no image"
_PLACEHOLDER_SIDE = 1024  # in place of a whole image
_CROP_MARGIN = 1.25  # a crop's side over its box's longer side
_LEAST_CROP_SIDE = 24  # in image pixels


def whole_window(index: Index, item: int) -> Window:
    return (0, 0, *index.size_wh(item))


def crop_window(index: Index, row: int) -> Window:
    return window_around(index, int(index.object_items[row]), index.boxes_xywh[row])


def window_around(index: Index, item: int, box_xywh: NDArray[np.float64]) -> Window:
    """A box with some of its surroundings: a square, where the image allows."""
    if np.isnan(box_xywh).any():
        return whole_window(index, item)
    x, y, w, h = box_xywh.clip(-1e9, 1e9).tolist()
    side = max(_CROP_MARGIN * abs(w), _CROP_MARGIN * abs(h), _LEAST_CROP_SIDE)

    def along(centre: float, length: int) -> tuple[int, int]:
        size = min(math.ceil(side), length)
        return min(max(round(centre - size / 2), 0), length - size), size

    (left, width), (top, height) = map(along, (x + w / 2, y + h / 2), index.size_wh(item))
    return left, top, width, height


class SourceImage:
    """An item's image. Its file is looked for once, for both its stamp and its pixels."""

    def __init__(self, workspace: Workspace, item: int) -> None:
        self._data = workspace
        self._item = item
        self._file: ImageFile | None = None
        if workspace.index.pixels is None:
            with suppress(DatasetError):
                self._file = workspace.pixel_source.file(item)
        self.size_wh = workspace.index.size_wh(item)
        self.stamp = workspace.pixel_source.stamp_of(item, self._file)

    def decode(self, scale: float = 1) -> Resizable | None:
        """Return its pixels, at that scale or finer, or None if it is missing or damaged."""
        with suppress(DatasetError):
            if self._data.index.pixels is not None:
                return self._data.pixel_source.load(self._item).image
            if self._file:
                image, _ = open_image(self._file, self.size_wh, scale)
                return image
        return None

    def thumbnail(self, window: Window, size: int) -> Encoded:
        """Return the window at no more than `size` pixels along its longer side."""
        key = thumbnail_key(self.stamp, window, size)
        if kept := cached_thumbnail(key):
            return kept
        scale = scale_for(window, size)
        is_remote = self._data.pixel_source.is_remote
        prepared = prepared_image(self.stamp, self.size_wh, scale) if is_remote else None
        image = prepared or self.decode(scale)
        if image is None:
            return _encoded_placeholder(window, size)
        made = shrink(image, self.size_wh, window, size)
        cache_thumbnails({key: made})
        return made

    def full(self, overview: bool = False) -> Encoded:
        """Return the whole image: without loss or, if it is large, as a JPEG.

        An `overview` of a large one is shrunk to `WHOLE_PIXELS`, for tiles to be laid over.
        """
        scale = _sent_scale(self.size_wh, overview)
        image = self.decode(_LEAST_SHARE * scale if overview and scale < 1 else 1)
        if image is None:
            return _encoded_placeholder((0, 0, *self.size_wh), _PLACEHOLDER_SIDE)
        own_wh = image.width, image.height
        is_small = _sent_scale(own_wh, True) == _sent_scale(self.size_wh, True) == 1
        if is_small and isinstance(image, Image.Image):
            return encode(image)
        view = View((0, 0, *own_wh), scaled_size(own_wh, _sent_scale(own_wh, overview)))
        with reserved(4 * math.prod(view.size_wh)):
            return encode(view.cut(image, own_wh, Image.Resampling.BILINEAR), _LARGE_QUALITY)

    def tile(self, column: int, row: int, step: int) -> Encoded:
        """Return a square of the image, shrunk `step` times, or no bytes if it cannot be read.

        At a step of 1 it has the file's own values, without loss.
        """
        side, (width, height) = TILE_SIDE * step, self.size_wh
        x, y = column * side, row * side
        if x >= width or y >= height:
            raise NotFoundError(f"The image has no tile in column {column} of row {row}.")
        if (image := self.decode()) is None:
            return Encoded(b"")
        w, h = min(side, width - x), min(side, height - y)
        view = View((x, y, w, h), (math.ceil(w / step), math.ceil(h / step)))
        if step == 1:
            return encode(view.cut(image, self.size_wh, Image.Resampling.NEAREST))
        return encode(view.cut(image, self.size_wh, Image.Resampling.BOX), _LARGE_QUALITY)


def _sent_scale(size_wh: tuple[int, int], overview: bool) -> float:
    most = math.sqrt(WHOLE_PIXELS / math.prod(size_wh)) if overview else 1
    return min(1, MAX_SIDE / max(size_wh), most)


def ready_thumbnail(workspace: Workspace, item: int, window: Window, size: int) -> Encoded | None:
    """Return a thumbnail from the cache, unless finding its file would need a remote store."""
    if workspace.pixel_source.is_remote:
        return None
    return cached_thumbnail(thumbnail_key(SourceImage(workspace, item).stamp, window, size))


def grid_thumbnail(workspace: Workspace, item: int, window: Window, size: int) -> Encoded:
    """Return a thumbnail, or a placeholder if a remote store fails, so that the others still show.

    That placeholder is only for a reply that no browser keeps.
    """
    try:
        return SourceImage(workspace, item).thumbnail(window, size)
    except RemoteError as error:
        words = "access denied" if isinstance(error, DeniedError) else "cannot be reached"
        return _encoded_placeholder(window, size, words)


def sheet(pixels: NDArray[np.uint8]) -> Encoded:
    """Pack (N, H, W[, 3]) images side by side, `SHEET_COLUMNS` to a row."""
    count, height, width, *channels = pixels.shape
    rows = max(1, math.ceil(count / SHEET_COLUMNS))
    cells = np.zeros((rows * SHEET_COLUMNS, *pixels.shape[1:]), np.uint8)
    cells[:count] = pixels
    packed = cells.reshape(rows, SHEET_COLUMNS, *pixels.shape[1:]).swapaxes(1, 2)
    return encode(Image.fromarray(packed.reshape(rows * height, SHEET_COLUMNS * width, *channels)))


def _encoded_placeholder(window: Window, size: int, words: str = _ABSENT) -> Encoded:
    """A placeholder of the window's shape, `size` pixels along its longer side."""
    return encode(placeholder(scaled_size(window[2:], size / max(window[2:])), words))


def placeholder(size_wh: tuple[int, int], words: str = _ABSENT) -> Image.Image:
    """Translucent grey hatching, which suits a light page and a dark one."""
    width, height = size_wh
    step = max(6, max(size_wh) // 40)
    diagonals = (40 + np.arange(height + width - 1) // step % 2 * 14).astype(np.uint8)
    image = Image.new("RGBA", size_wh, (128, 132, 142))
    image.putalpha(Image.fromarray(np.lib.stride_tricks.sliding_window_view(diagonals, width)))
    font = ImageFont.load_default(max(10, min(height // 14, 20)))
    corner = (width - step, height - step)
    ImageDraw.Draw(image).text(corner, words, (128, 132, 142, 255), font, anchor="rs")
    return image
