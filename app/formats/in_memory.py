"""Datasets that a program holds in memory: arrays of images, or a pycocotools `COCO` object."""

import io
import os
import zlib
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.index_cache import index_in_memory
from ..core.records import RecordWriter
from ..core.selection import Selection
from ..core.source import Source, Subset
from ..core.splits import Category, Rows, Split
from ..errors import DatasetError
from ..progress import Progress
from ..storage.cache import cache_folder, cached, digest
from ..workspace import Workspace
from .classification.pixel_arrays import array_items, subset_of
from .naming import NO_SPLIT
from .opening import open_dataset
from .text import json_of

_CHUNK = 1024  # images converted at a time, so that floats are never copied whole
_SHAPES = "Give (N, H, W), (N, H, W, C) or (N, C, H, W), with 1 or 3 channels."
_FILE = "instances.json"


def open_arrays(
    images: object, labels: object, classes: Sequence[str] | None, channels: str | None
) -> Workspace:
    """Make a dataset of a copy of the arrays.

    It is named after its contents, so that saved views and flags stay with them.
    """
    pixels = _as_uint8(_channels_last(_as_array(images, "images"), channels, labels is not None))
    rows, categories = _read_labels(labels, classes, len(pixels))
    version = digest(
        pixels.shape, zlib.crc32(pixels.data), rows is None or rows.tolist(), categories
    )

    def read(records: RecordWriter, progress: Progress) -> list[Split]:
        raw = {k: {"index": k} for k in range(len(pixels))}
        items = array_items(NO_SPLIT, raw, pixels, rows, records)
        return [Split(NO_SPLIT, "arrays", categories, items, pixels=pixels)]

    source = Source("arrays", f"arrays-{version[:6]}", Path(), [], read, _as_folder)
    return Workspace.of(source, index_in_memory(source, version))


def _as_array(values: object, what: str) -> NDArray[Any]:
    try:
        return np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:  # torch raises the last
        raise DatasetError(f"The {what} do not make one array: {error}") from error


def _channels_last(images: NDArray[Any], channels: str | None, has_labels: bool) -> NDArray[Any]:
    """Return (N, H, W) or (N, H, W, 3). Labels, if there are any, will confirm N."""
    shape = images.shape
    if channels not in ("first", "last", None):
        raise DatasetError(f'channels={channels!r} is neither "first" nor "last".')
    if images.ndim == 3 and images.size:
        if shape[2] == 3 or (shape[0] == 3 and not has_labels):
            raise DatasetError(
                f"The shape {shape} may be one colour image or {shape[0]:,} grey ones. "
                "Give images[None] for the first, and images[..., None] for the second."
            )
        return images
    axes = {"first": 1, "last": 3} if images.ndim == 4 and images.size else {}
    fitting = [side for side in axes if shape[axes[side]] in (1, 3) and channels in (side, None)]
    if not fitting:
        where = f", and channels is {channels!r}" if channels and axes else ""
        raise DatasetError(f"The images' shape is {shape}{where}. {_SHAPES}")
    if len(fitting) > 1:
        remedy = 'Give channels="first" or "last".'
        raise DatasetError(f"The shape {shape} may have its channels first or last. {remedy}")
    images = images.transpose(0, 2, 3, 1) if fitting == ["first"] else images
    return images[..., 0] if images.shape[3] == 1 else images


def _as_uint8(images: NDArray[Any]) -> NDArray[np.uint8]:
    if images.dtype.kind not in "biuf":
        raise DatasetError(f"The images hold {images.dtype}, not numbers. Give uint8 or floats.")
    top = 255 if images.dtype.kind in "iu" else 1
    low, high = float(images.min()), float(images.max())
    if not (low >= -1e-3 and high <= top + 1e-3):  # resizing can overshoot by a rounding error
        raise DatasetError(
            f"The images hold {images.dtype} from {low:g} to {high:g}. Give whole numbers from 0 "
            "to 255, or floats from 0 to 1. A batch's `restore` undoes its scaling."
        )
    pixels = np.empty(images.shape, np.uint8)
    for start in range(0, len(images), _CHUNK):
        part = images[start : start + _CHUNK]
        pixels[start : start + _CHUNK] = part if top == 255 else np.rint(part * np.float32(255))
    return pixels


def _read_labels(
    labels: object, classes: Sequence[str] | None, count: int
) -> tuple[Rows | None, list[Category]]:
    """Return each image's index among the categories, and the categories."""
    if labels is None:
        if classes is not None:
            raise DatasetError("There are class names but no labels. Give a label for each image.")
        return None, []
    values = _as_array(labels, "labels")
    if values.shape not in ((count,), (count, 1)):
        remedy = "Give one label for each image."
        if values.shape[:1] == (count,):
            remedy = "For one-hot rows, give labels.argmax(1)."
        raise DatasetError(
            f"There are {count:,} images, but the labels' shape is {values.shape}. {remedy}"
        )
    values = values.ravel()
    are_names = classes is None and all(isinstance(value, str) for value in values)
    are_whole = values.dtype.kind in "biuf" and np.isfinite(values).all() and not (values % 1).any()
    if not (are_names or are_whole):
        raise DatasetError(
            "Labels are whole numbers, or else names with no `classes`. Give either."
        )
    numbers = values.astype(str if are_names else np.int64)
    if classes is None:
        used, rows = np.unique(numbers, return_inverse=True)
        names = enumerate(used.astype(str).tolist())
        return rows, [Category(str(k) if are_names else name, name) for k, name in names]
    if (listed := _as_array(classes, "class names")).ndim != 1:
        raise DatasetError("The class names are no list. Give one in the order of the labels.")
    if numbers.min() < 0 or numbers.max() >= len(listed):
        raise DatasetError(
            f"The labels run from {numbers.min()} to {numbers.max()}, but there are "
            f"{len(listed):,} class names. Give a name for each number from 0."
        )
    return numbers, [Category(str(k), name) for k, name in enumerate(listed.astype(str).tolist())]


def _as_folder(selection: Selection, progress: Progress) -> Subset:
    index, rows = selection.index, selection.items
    assert index.pixels is not None
    arrays: dict[str, Any] = {"images": index.pixels[rows]}
    if len(index.categories):
        numbers = np.array(index.categories["id"].to_pylist(), np.int64)
        arrays["labels"] = numbers[index.item_categories[rows]]
    np.savez(archive := io.BytesIO(), **arrays)
    return subset_of(index, [("arrays.npz", [archive.getvalue()], rows)])


def is_coco_object(value: object) -> bool:
    """Test for a `COCO` object by its members, so that subclasses and lookalikes count."""
    return hasattr(value, "imgs") and isinstance(getattr(value, "dataset", None), dict)


def open_coco_object(coco: Any, images: str | os.PathLike[str] | None) -> Workspace:
    """Open a `COCO` object's present contents, under a name made from their hash."""
    if not coco.dataset.get("images"):
        raise DatasetError('The COCO object lists no image. Fill in its dataset["images"].')
    try:
        text = json_of(coco.dataset)
    except (TypeError, ValueError) as error:
        raise DatasetError(f"The COCO object holds what JSON cannot: {error}.") from error
    version = sha256(text).hexdigest()[:16]
    folder = cache_folder() / "given" / version
    file = cached(folder, "coco", lambda draft: (draft / _FILE).write_bytes(text), Path) / _FILE
    return replace(open_dataset(file, images), name=f"coco-{version[:6]}")
