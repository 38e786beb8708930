"""Pixels by class in a dataset of masks, and class weights for a segmentation loss."""

from dataclasses import dataclass

import numpy as np

from ..core.index import Edited, Index, column
from ..core.query import CATEGORY_KEYS
from ..core.selection import Selection, select
from ..core.splits import Rows
from .categories import categories_by_item
from .marks import Mark, Marker

_ENET = 1.02  # the constant of the paper, which keeps weights under about 50


@dataclass(frozen=True)
class ClassPixels:
    """A category's or the background's pixels, and its weight by each method. No pixels give 0."""

    name: str
    pixels: int
    images: Mark | None  # None for the background, which no filter lists
    median_frequency: float
    enet: float


@dataclass(frozen=True)
class MaskPixels:
    """How the pixels of the selected images' masks are shared."""

    masks: int  # images
    total: int
    classes: list[ClassPixels]  # any background, and then every category in the dataset's order
    void: int
    filtered_out: int  # of the objects that fail the filter


def mask_pixels(selection: Selection, marker: Marker) -> MaskPixels | None:
    """Count as `together` does: a filter's categories choose images, and all in those count."""
    index = selection.index
    if "void_pixels" not in index.items.column_names:
        return None
    void = np.asarray(index.items["void_pixels"].fill_null(-1).to_numpy())
    if not (items := selection.item_mask & (void >= 0)).any():
        return None
    passing = select(selection.workspace, selection.query.without(*CATEGORY_KEYS)).object_mask
    passing = passing & selection.item_mask[index.object_items]
    rows = _from_masks(index, np.flatnonzero(items[index.object_items]))
    sizes = index.sizes_wh.astype(np.int64).prod(axis=1) * items
    covered = np.bincount(index.object_items[rows], index.areas[rows], len(items))
    background = (sizes - void - covered).clip(0) * items

    counted, kinds = np.zeros_like(passing), len(index.categories)
    counted[rows] = passing[rows]
    owners, held = categories_by_item(index, counted)
    own = np.bincount(index.object_categories[counted], index.areas[counted], kinds)
    pixels = np.append(background.sum(), own)
    # Median frequency balancing divides by the pixels of the images in which a class occurs.
    around = np.append(sizes[background > 0].sum(), np.bincount(held, sizes[owners], kinds))
    used, weights = pixels > 0, np.zeros((2, len(pixels)))
    if used.any():
        frequencies = pixels[used] / around[used]
        weights[0, used] = np.median(frequencies) / frequencies
        weights[1, used] = 1 / np.log(_ENET + pixels[used] / pixels.sum())

    images = np.bincount(categories_by_item(index, passing)[1], minlength=kinds)
    marks = [None, *(marker.mark(count, "images", [row]) for row, count in enumerate(images))]
    names = ["background", *index.category_names]
    classes = list(map(ClassPixels, names, map(int, pixels), marks, *weights.tolist()))
    return MaskPixels(
        masks=int(items.sum()),
        total=int(sizes.sum()),
        classes=classes if used[0] else classes[1:],
        void=int(void[items].sum()),
        filtered_out=int(covered.sum() - own.sum()),
    )


def _from_masks(index: Index, rows: Rows) -> Rows:
    """Leave out the objects whose area is that of a box: added ones, and some of VOC's."""
    if index.origin:
        rows = rows[index.origin.object_edits[rows] & Edited.ADDED == 0]
    if index.format == "masks":
        return rows
    numbers = column(index.objects, "record")[rows].tolist()
    return rows[np.array([b'"counts"' in index.record(number) for number in numbers], np.bool_)]
