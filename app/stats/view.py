"""The statistics of a selection: what the Stats page shows."""

import base64
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..core.selection import Selection
from ..core.splits import Rows
from ..progress import Progress, no_progress
from ..storage.thumbnails import encode
from .categories import Balance, Splits, Together, balance, splits, together
from .marks import Mark, Marker
from .mask_pixels import MaskPixels, mask_pixels
from .sizes import Boxes, ImageSizes, boxes, image_sizes

_CHUNK_BYTES = 1 << 20
_MOST_ROWS = 1 << 16  # the squares of this many bytes still add up within 32 bits


@dataclass(frozen=True)
class Channels:
    """Each channel's mean and population standard deviation over all pixels, from 0 to 255."""

    means: list[float]
    deviations: list[float]


def pixel_means(
    pixels: NDArray[np.uint8], items: Rows, labels: Rows, progress: Progress = no_progress
) -> tuple[Channels, dict[int, NDArray[np.uint8]]]:
    """The channels of one or more items, and the rounded mean image for each of their labels.

    All sums are of whole numbers, so nothing is lost before the last division.
    """
    shape = pixels.shape[1:]
    step = min(max(1, _CHUNK_BYTES // math.prod(shape)), _MOST_ROWS)
    order = np.argsort(labels, kind="stable")
    present, starts = np.unique(labels[order], return_index=True)
    sums, squares = np.zeros((2, *shape), np.uint64)
    images = {}
    done = 0
    for label, rows in zip(present.tolist(), np.split(items[order], starts[1:]), strict=True):
        own = np.zeros(shape, np.uint64)
        for start in range(0, len(rows), step):
            progress("adding up the pixels", (done + start) / len(items))
            chunk = pixels[rows[start : start + step]]
            own += chunk.sum(axis=0, dtype=np.uint32)
            squares += np.square(chunk, dtype=np.uint16).sum(axis=0, dtype=np.uint32)
        sums += own
        images[label] = np.rint(own / len(rows)).astype(np.uint8)
        done += len(rows)

    area = shape[0] * shape[1]
    count = len(items) * area
    totals = sums.reshape(area, -1).sum(axis=0).tolist()
    square_totals = squares.reshape(area, -1).sum(axis=0).tolist()
    deviations = [
        math.sqrt(count * square_total - total**2) / count
        for total, square_total in zip(totals, square_totals, strict=True)
    ]
    return Channels([total / count for total in totals], deviations), images


@dataclass(frozen=True)
class MeanImage:
    name: str
    png: str  # in base64
    images: Mark


@dataclass(frozen=True)
class Pixels:
    channels: Channels
    classes: list[MeanImage]


@dataclass(frozen=True)
class StatsView:
    """`objects`, `boxes` and `together` are None where an image has one label."""

    images: Mark
    objects: Mark | None
    balance: Balance
    splits: Splits
    image_sizes: ImageSizes
    boxes: Boxes | None
    together: Together | None
    pixels: Pixels | None  # for a dataset such as CIFAR or MNIST, unless nothing is selected
    mask_pixels: MaskPixels | None  # if a selected image has a mask file


def stats_view(selection: Selection, progress: Progress = no_progress) -> StatsView:
    progress("counting", 0)
    marker, has_objects = Marker(selection), selection.index.has_objects
    return StatsView(
        images=marker.mark(int(selection.item_mask.sum()), "images"),
        objects=marker.mark(int(selection.object_mask.sum()), "objects") if has_objects else None,
        balance=balance(selection, marker),
        splits=splits(selection, marker),
        image_sizes=image_sizes(selection, marker),
        boxes=boxes(selection, marker) if has_objects else None,
        together=together(selection, marker) if has_objects else None,
        pixels=_pixels(selection, marker, progress),
        mask_pixels=mask_pixels(selection, marker),
    )


def _pixels(selection: Selection, marker: Marker, progress: Progress) -> Pixels | None:
    index, items = selection.index, np.flatnonzero(selection.item_mask)
    if index.pixels is None or not len(items):
        return None
    channels, means = pixel_means(index.pixels, items, index.item_categories[items], progress)
    counts = selection.category_counts()
    classes = [
        MeanImage(index.category_names[row], _png(mean), marker.mark(counts[row], "images", [row]))
        for row, mean in means.items()
        if row >= 0
    ]
    return Pixels(channels, classes)


def _png(pixels: NDArray[np.uint8]) -> str:
    return base64.b64encode(encode(Image.fromarray(pixels)).content).decode()
