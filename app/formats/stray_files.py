"""A file that was left in a folder does not make the folder a dataset of that file's format."""

import os
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from math import inf
from pathlib import Path

from ..core.index_cache import index_in_memory
from ..core.source import Source
from ..errors import DatasetError
from ..storage.cache import cache_folder
from ..storage.decoding import IMAGE_SUFFIXES
from .naming import sharing_listings
from .registry import CLASS_FOLDERS, FORMATS, is_of_another, readers
from .text import head_of

_SMALL_BYTES = 32 << 10  # of annotation files that are read to see how much they label
_FEW = 50  # images. Files that label more are never strays
_OWN_IMAGES = ("images", "folders", "mnist", "cifar10", "cifar100", "parquet")


def past_stray_files(path: Path, source: Source, images: Path | None) -> Source:
    """Return a folder's source or, if that is only stray files, one of another format there.

    That must label over twice as many images, or several where the strays label one.
    """
    # A URL's mirror does not have all its files yet.
    if path.is_relative_to(cache_folder() / "mirrors") or (count := _labelled(source)) > _FEW:
        return source
    if count > 1 and not _has_more_images(path, images, 2 * int(count)):
        return source
    others = [each for each in (*FORMATS, CLASS_FOLDERS) if each.name != source.format]
    with sharing_listings():
        for module in readers(others):
            with suppress(DatasetError):
                other: Source | None = module.recognise(path, images)
                if other and _displaces(other, source, count):
                    left = map(Path, [*source.files, *source.further_files()])
                    return replace(other, alternatives=[*other.alternatives, *left])
    return source


def is_stray(source: Source) -> bool:
    """Return whether a source has labels for just one image."""
    return _labelled(source) <= 1


def _displaces(other: Source, source: Source, count: float) -> bool:
    """A dataset that is only begun keeps its place against a table, and against mere classes."""
    has_objects = other.format not in _OWN_IMAGES
    files = chain(source.files, source.further_files())
    if other.format in ("table", "folders") and any(_is_laid_out(own, source) for own in files):
        return False
    if other.format == "table":
        from .tables.reader import holds_objects

        has_objects = any(map(holds_objects, other.files))
    if count <= 1:
        return not is_stray(other)
    return has_objects and _labelled(other, 2 * _FEW) > 2 * count


def _is_laid_out(file: Path | str, source: Source) -> bool:
    """Whether a file is a dataset's YAML, or lies in a folder for labels."""
    from .sidecar_labels.folders import ANNOTATION_FOLDER

    *folders, name = Path(os.path.relpath(file, source.root)).parts
    return name.endswith((".yaml", ".yml")) or any(map(ANNOTATION_FOLDER.fullmatch, folders))


def _has_more_images(folder: Path, images: Path | None, count: int) -> bool:
    """This spares a small dataset the import of every format."""
    walk = islice(os.walk(images or folder), _FEW)
    found = (name for *_, names in walk for name in names if name.lower().endswith(IMAGE_SUFFIXES))
    return any(islice(found, count, None))


def _labelled(source: Source, most: int = _FEW) -> float:
    """Count the images that a source labels. Past `most`, or for none at all, it is infinite."""
    if source.format in _OWN_IMAGES:
        return inf
    label_files = source.further_files() if source.file_per_image else ()
    if label_files or source.format in ("yolo", "voc"):
        plain = filter(os.path.isfile, label_files)  # a pipe would never answer
        own = (f for f in plain if not is_of_another(source.format, f, head_of(f)))
        count = len([*islice(own, most + 1)])
        return count if label_files and count <= most else inf
    with suppress(DatasetError, OSError):
        if sum(file.stat().st_size for file in source.files) <= _SMALL_BYTES:
            index = index_in_memory(source, "")
            return int(((index.object_counts > 0) | (index.item_categories >= 0)).sum()) or inf
    return inf
