"""A file that was left in a folder does not make the folder a dataset of that file's format."""

import os
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ..core.index_cache import index_in_memory
from ..core.source import Source
from ..errors import DatasetError
from ..storage.cache import cache_folder
from .naming import sharing_listings
from .registry import CLASS_FOLDERS, FORMATS, is_of_another, readers
from .text import head_of

_SMALL_BYTES = 8 << 10  # of annotation files that are read to see how much they label
_OWN_IMAGES = ("images", "folders", "mnist", "cifar10", "cifar100", "parquet")


def past_stray_files(path: Path, source: Source, images: Path | None) -> Source:
    """Return a folder's source or, if that is only a stray file, one of another format there."""
    # A URL's mirror does not have all its files yet.
    if path.is_relative_to(cache_folder() / "mirrors") or not is_stray(source):
        return source
    others = [each for each in (*FORMATS, CLASS_FOLDERS) if each.name != source.format]
    with sharing_listings():
        for module in readers(others):
            with suppress(DatasetError):
                other: Source | None = module.recognise(path, images)
                if other and not is_stray(other):
                    left = map(Path, [*source.files, *source.further_files()])
                    return replace(other, alternatives=[*other.alternatives, *left])
    return source


def is_stray(source: Source) -> bool:
    """Return whether a source has labels for just one image."""
    if source.format in _OWN_IMAGES:
        return False
    label_files = source.further_files() if source.file_per_image else ()
    if label_files or source.format in ("yolo", "voc"):
        plain = filter(os.path.isfile, label_files)  # a pipe would never answer
        own = (f for f in plain if not is_of_another(source.format, f, head_of(f)))
        return bool(label_files) and len([*islice(own, 2)]) < 2
    with suppress(DatasetError, OSError):
        if sum(file.stat().st_size for file in source.files) <= _SMALL_BYTES:
            index = index_in_memory(source, "")
            labelled = (index.object_counts > 0) | (index.item_categories >= 0)
            return int(labelled.sum()) == 1
    return False
