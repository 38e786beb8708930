"""Decode a large image once, into a temporary file, and read only the parts that are asked for.

Its tiles, crops and exports then share one decoding, and none of them holds it whole in memory.
"""

import ctypes
import math
import platform
import tempfile
import weakref
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

import numpy as np
from PIL import Image

from .cache import cache_folder
from .decoding import LARGE_PIXELS, Size, decode_image, decoded_size, upright_strips
from .files import ImageFile
from .high_depth import STRIP_PIXELS
from .memory import per_process_cache

WHOLE_PIXELS = 4_000_000  # at its full size, a larger image is asked for in many tiles
_recent = per_process_cache(1 << 30, 1)  # these bytes are on disk
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # of glibc's `mallopt`
# How many of the result's pixels a filter reads on each side, if more than one.
_REACH = {Image.Resampling.BICUBIC: 2, Image.Resampling.LANCZOS: 3}


class ImageOnDisk:
    """RGB pixels in a file that has no name, and so goes with this object or with the process."""

    def __init__(self, strips: Iterable[Image.Image], notes: tuple[str, ...]) -> None:
        self.notes, self.width, self.height = notes, 0, 0
        self._file = tempfile.TemporaryFile(dir=cache_folder())  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        for strip in strips:
            self._file.write(strip.tobytes())
            self._file.flush()
            self.width, self.height = strip.width, self.height + strip.height
        self.nbytes = 3 * self.width * self.height

    def resize(
        self, size_wh: Size, resampling: Image.Resampling, box: tuple[float, float, float, float]
    ) -> Image.Image:
        """Do as Pillow's `resize` does, a strip at a time."""
        (width, height), (left, top, right, bottom) = size_wh, box
        step = (bottom - top) / height
        reach = _REACH.get(resampling, 1) * max(step, (right - left) / width, 1) + 1
        x1, x2 = max(int(left - reach), 0), min(math.ceil(right + reach), self.width)
        rows = math.ceil(STRIP_PIXELS / max((x2 - x1) * step, width))
        resized = Image.new("RGB", size_wh)
        for first in range(0, height, rows):
            count = min(rows, height - first)
            start, end = top + first * step, min(top + (first + count) * step, bottom)
            y1, y2 = max(int(start - reach), 0), min(math.ceil(end + reach), self.height)
            # Mapped pages count as the process's memory, so each strip is mapped anew.
            mapped = np.memmap(self._file, np.uint8, "r", shape=(self.height, self.width, 3))
            strip = Image.fromarray(mapped[y1:y2, x1:x2])
            inside = left - x1, start - y1, right - x1, end - y1
            resized.paste(strip.resize((width, count), resampling, inside), (0, first))
        return resized


Resizable = Image.Image | ImageOnDisk


@cache
def _return_freed_memory() -> None:
    """Left alone, glibc keeps up to 64 MB of freed pictures for each thread that has had some."""
    if platform.libc_ver()[0] == "glibc":
        for option, nbytes in ((_M_TRIM_THRESHOLD, 1 << 20), (_M_MMAP_THRESHOLD, 8 << 20)):
            ctypes.CDLL(None).mallopt(option, nbytes)


def open_image(
    file: ImageFile, declared_wh: Size, scale: float = 1
) -> tuple[Resizable, tuple[str, ...]]:
    """Do as `decode_image` does, but leave a large image on disk, for the next who asks."""
    if math.prod(declared_wh) > LARGE_PIXELS:
        _return_freed_memory()
    most = WHOLE_PIXELS if scale == 1 else LARGE_PIXELS
    is_large = math.prod(declared_wh) > most and decoded_size(file, scale) > most

    def decode(_: object) -> ImageOnDisk | None:
        with upright_strips(file, declared_wh) as (strips, notes), suppress(OSError):
            return ImageOnDisk(strips, notes)
        return None  # the cache is full, or cannot be written

    if is_large and (image := _recent().get((file.stamp, declared_wh), decode)):
        return image, image.notes
    return decode_image(file, declared_wh, scale)
