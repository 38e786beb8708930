"""The statistics of a selection: what the Stats page shows."""

import base64
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..core.selection import Selection
from ..progress import Progress, no_progress
from ..storage.thumbnails import encode
from .boxes import Boxes, boxes
from .categories import Balance, Splits, balance, splits
from .image_sizes import ImageSizes, image_sizes
from .marks import Mark, Marker
from .pixels import Channels, pixel_means
from .together import Together, together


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
