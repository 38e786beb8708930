"""A dataset's first images, which are shown while its index is built."""

import os
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from ..core.source import Source
from ..errors import DatasetError
from ..formats.image_files import files_below
from ..storage.cache import digest
from ..storage.decoding import image_size
from ..storage.files import ImageFile, mirrors_of
from ..storage.image_files import ImageName, choose_folder
from ..storage.large_images import open_image
from ..storage.thumbnails import (
    GRID_SIZES,
    Encoded,
    cache_thumbnails,
    cached_thumbnail,
    scale_for,
    shrink,
    thumbnail_key,
)

_MOST = 60  # which fill a large screen


class Preview(NamedTuple):
    file: ImageFile
    size_wh: tuple[int, int]

    def thumbnail(self) -> Encoded:
        """It is cached under the grid's own key, so the grid need not make it again."""
        window, size = (0, 0, *self.size_wh), min(GRID_SIZES)
        key = thumbnail_key(digest(self.file.stamp, self.size_wh), window, size)
        if not (made := cached_thumbnail(key)):
            image, _ = open_image(self.file, self.size_wh, scale_for(window, size))
            cache_thumbnails({key: (made := shrink(image, self.size_wh, window, size))})
        return made


def first_images(source: Source) -> list[Preview]:
    """Return those that can be found and measured at once, which may be none."""
    found: list[Preview] = []
    if any(mirror.is_remote for mirror in mirrors_of(source.path, source.images)):
        return found
    with suppress(DatasetError, OSError, KeyError):
        hints = source.image_hints[next(iter(source.image_hints), "")]()
        if source.first_names:
            names = source.first_names()[:_MOST]
        else:
            paths = islice(files_below(hints.likely[0]), _MOST) if hints.likely else ()
            names = [ImageName(os.path.relpath(path, hints.likely[0]), None) for path in paths]
        if names:
            columns = [name.file_name for name in names], [name.url for name in names]
            folder = choose_folder(hints, *(pa.array(each, pa.string()) for each in columns))
        for name in names:
            with suppress(DatasetError):
                file, _ = folder.find(name)
                found.append(Preview(file, image_size(file)))
    return found
