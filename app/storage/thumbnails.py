"""Make a thumbnail of a decoded image, and cache it."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import IO

import numpy as np
from PIL import Image

from ..geometry.iou import Floats
from .blobs import blobs
from .cache import cache_limit, digest
from .large_images import Resizable

_VERSION = 2  # raise it when thumbnails come to look different
_KIND = "thumbnails"
_JPEG_QUALITY = 82
_LOSSLESS_SIDE = 64  # pixels; a thumbnail up to this size is a PNG
# What the grid asks for at its usual size, on a plain screen and a dense one, with typical bytes.
GRID_SIZES = {288: 20_000, 704: 80_000}
_PREPARED_SHARE = 1 / 5  # of the cache's limit, which is less than the store may hold

Window = tuple[float, float, float, float]  # x, y, w, h in image pixels


@dataclass(frozen=True)
class Encoded:
    """An image as the bytes of a PNG or a JPEG."""

    content: bytes

    @property
    def media_type(self) -> str:
        return "image/png" if self.content.startswith(b"\x89PNG") else "image/jpeg"


@dataclass(frozen=True)
class View:
    """A window on an image, and the size at which it is drawn."""

    window: Window
    size_wh: tuple[int, int]

    def place(self, boxes_xyxy: Floats) -> Floats:
        """Convert (N, 4) boxes from image pixels to the pixels in which the view is drawn."""
        zoom = np.divide(self.size_wh, self.window[2:])
        return np.asarray((boxes_xyxy - np.tile(self.window[:2], 2)) * np.tile(zoom, 2))

    def cut(
        self, image: Resizable, image_wh: tuple[int, int], resampling: Image.Resampling
    ) -> Image.Image:
        """Crop and resize the window from `image`, which shows all of `image_wh` at any scale."""
        x, y, w, h = self.window
        kx, ky = image.width / image_wh[0], image.height / image_wh[1]
        box = (x * kx, y * ky, min((x + w) * kx, image.width), min((y + h) * ky, image.height))
        return image.resize(self.size_wh, resampling, box)


def encode(image: Image.Image, jpeg_quality: int | None = None) -> Encoded:
    """Encode an image as a JPEG of that quality, or else as a PNG."""
    save(image, buffer := io.BytesIO(), jpeg_quality)
    return Encoded(buffer.getvalue())


def save(image: Image.Image, stream: IO[bytes], jpeg_quality: int | None = None) -> None:
    """Write what `encode` returns."""
    image.info.clear()  # a colour profile would make browsers show other values than training sees
    if jpeg_quality:
        image.save(stream, "JPEG", quality=jpeg_quality)
    else:
        image.save(stream, "PNG", compress_level=1)


def scaled_size(size_wh: tuple[float, float], scale: float) -> tuple[int, int]:
    """Scale a size to whole pixels, of at least one a side."""
    return max(1, round(size_wh[0] * scale)), max(1, round(size_wh[1] * scale))


def scale_for(window: Window, size: int) -> float:
    """Return the scale that fits the window's longer side into `size` pixels; at most 1."""
    return min(1, size / max(window[2:]))


def shrink(image: Resizable, image_wh: tuple[int, int], window: Window, size: int) -> Encoded:
    """Make the thumbnail of a window, with at most `size` pixels along its longer side."""
    view = View(window, scaled_size(window[2:], scale_for(window, size)))
    small = view.cut(image, image_wh, Image.Resampling.BILINEAR)
    return encode(small, jpeg_quality=_JPEG_QUALITY if max(small.size) > _LOSSLESS_SIDE else None)


def thumbnail_key(stamp: str, window: Window, size: int) -> str:
    """Return the key of a thumbnail in the cache. `stamp` is from `PixelSource.stamp_of`."""
    return digest(_VERSION, stamp, *map(float, window), size)


def cached_thumbnail(key: str) -> Encoded | None:
    """Return a thumbnail from the cache, or None."""
    content = blobs(_KIND).get(key)
    return None if content is None else Encoded(content)


def sizes_to_prepare(count: int) -> tuple[tuple[int, ...], int]:
    """Return the sizes to make ahead, and for how many images, so that all fit the cache."""
    room, smallest = _PREPARED_SHARE * cache_limit(), min(GRID_SIZES)
    if count * sum(GRID_SIZES.values()) <= room:
        return tuple(GRID_SIZES), count
    return (smallest,), min(count, int(room / GRID_SIZES[smallest]))


def prepared_image(stamp: str, image_wh: tuple[int, int], scale: float) -> Image.Image | None:
    """Return a cached thumbnail of the whole image that has at least that scale, or None."""
    whole = (0, 0, *image_wh)
    for size in (size for size in GRID_SIZES if scale_for(whole, size) >= scale):
        if cached := cached_thumbnail(thumbnail_key(stamp, whole, size)):
            return Image.open(io.BytesIO(cached.content), formats=("JPEG", "PNG"))
    return None


def cache_thumbnails(by_key: Mapping[str, Encoded]) -> None:
    """Put thumbnails into the cache, by their `thumbnail_key`."""
    blobs(_KIND).put({key: encoded.content for key, encoded in by_key.items()})
