"""The images that a trainer draws from: those that its loader keeps, or their tiles."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...core.index import Index
from ...core.splits import Rows
from ...geometry.rotated import rectangles_in
from ...progress import Progress
from ...storage.cores import all_cores
from ..audit.runs import chunks_of
from ..augmentation.polygons import Polygons
from ..augmentation.samples import (
    DROPPED,
    IGNORE_REGION,
    KEPT,
    TILED_OUT,
    Boxes,
    Columns,
    Layers,
    Samples,
    Values,
    from_origin,
    runs_of,
)
from ..ground_truth import GroundTruthBatch, require_boxes
from ..input_transform import TransformBatch
from ..loader import run_steps
from ..recipe import Recipe
from ..tiling import cut

TILE_MEANINGS = {
    "whole": "Some tile holds all of it",
    "cut": "Every tile that has it holds only a part of it",
    "lost": "No tile holds the least visible share of it",
}
TILE_RESULTS = tuple(TILE_MEANINGS)
WHOLE, CUT, LOST = range(len(TILE_RESULTS))

_LOADED_AT_ONCE = 16_384  # objects
_SKIPS_EMPTY = {"no-annotations", "none-kept"}


@dataclass
class _Images(Columns):
    items: Rows  # of the index
    windows: Values  # xyxy in the item's pixels: all of it, or a tile
    counts: Rows  # of boxes


@dataclass
class _Objects(Columns):
    """Each image's boxes in turn, in its own pixels, with those that the loader drops."""

    xyxy: Values
    rows: Rows  # of the index
    fates: NDArray[np.int8]


@dataclass(frozen=True, eq=False)
class TrainingSet:
    images: _Images
    objects: _Objects
    firsts: Rows  # for each image, its first row of `objects`
    polygons: Polygons | None
    # These have a value for each object of the index.
    input_sides: NDArray[np.float32]  # its short side in the plain input; NaN if it is dropped
    tile_results: NDArray[np.int8]  # an index in `TILE_RESULTS`, or -1

    def __len__(self) -> int:
        return len(self.firsts)

    @property
    def nbytes(self) -> int:
        points = self.polygons.xy.nbytes if self.polygons else 0
        return 56 * (len(self) + len(self.objects.rows)) + points

    @property
    def sizes_wh(self) -> Values:
        return np.asarray(self.images.windows[2:] - self.images.windows[:2])

    def load(self, rows: Rows) -> Samples:
        """Start a sample from each of the given images."""
        images, count = self.images.take(rows), len(rows)
        objects = self.objects.take(runs_of(self.firsts[rows], images.counts))
        owners = np.repeat(np.arange(count), images.counts)
        sizes_wh = images.windows[2:] - images.windows[:2]
        matrices = np.repeat(np.eye(3)[..., None], count, axis=2)
        matrices[:2, 2] = -images.windows[:2]
        layers = Layers(
            samples=np.arange(count),
            items=images.items,
            matrices=matrices,
            windows=images.windows.astype(np.float64),
            clips=from_origin(sizes_wh).astype(np.float64),
            opacities=np.ones(count),
            pasted=np.zeros(count, np.bool_),
        )
        boxes = Boxes(objects.xyxy, owners, owners.copy(), objects.rows, objects.fates)
        return Samples(sizes_wh, boxes, layers, np.zeros(count, np.bool_))


def load_training_set(index: Index, recipe: Recipe, items: Rows, progress: Progress) -> TrainingSet:
    """Run the recipe's loader on the given images, and cut them into its tiles."""
    require_boxes(index)
    parts: list[tuple[_Images, _Objects]] = []
    chunks = chunks_of(index.object_counts[items], _LOADED_AT_ONCE)
    with all_cores() as pool:
        for part in pool.map(lambda own: _load(index, recipe, items[own]), chunks):
            progress("loading", len(parts) / len(chunks))
            parts.append(part)
    images, objects = _Images.joined([p[0] for p in parts]), _Objects.joined([p[1] for p in parts])

    kept = objects.fates == KEPT
    rows, sizes_wh = objects.rows[kept], images.windows[2:]
    if recipe.tiling.size:
        sizes_wh = np.minimum(sizes_wh, recipe.tiling.size)
    scales = np.repeat(TransformBatch.of(recipe.resize, sizes_wh.T).scale_xy.T, images.counts, 1)
    input_sides = np.full(len(index.objects), np.nan, np.float32)
    # Rounded, since the loader's arithmetic can leave a side of 4 px a hair under that.
    input_sides[rows] = np.minimum(*(objects.xyxy[2:] - objects.xyxy[:2]) * scales)[kept].round(2)
    if recipe.matching.rotated and index.corners is not None:
        boxes = (objects.xyxy * np.tile(scales, (2, 1))).T[kept]
        input_sides[rows] = rectangles_in(boxes, index.corners[rows])[:, 2:4].min(axis=1).round(2)

    tile_results = np.full(len(index.objects), -1, np.int8)
    if recipe.tiling.size:
        images, objects = _tiled(recipe, images, objects, tile_results)
    polygons = _polygons(index, recipe, rows, progress)
    firsts = images.counts.cumsum() - images.counts
    return TrainingSet(images, objects, firsts, polygons, input_sides, tile_results)


def _load(index: Index, recipe: Recipe, items: Rows) -> tuple[_Images, _Objects]:
    """Take the plain image's boxes back to its own pixels, with all that the loader did to them."""
    gt = GroundTruthBatch.of_items(index, items)
    batch = run_steps(gt, TransformBatch.of(recipe.resize, gt.sizes_wh), recipe.loader)
    shifts, scales = (
        np.repeat(np.tile(own.T, (2, 1)), gt.counts, axis=1)
        for own in (batch.transforms.pad_xy, batch.transforms.scale_xy)
    )
    with np.errstate(all="ignore"):  # dropped boxes hold anything
        xyxy = np.nan_to_num((batch.boxes.T - shifts) / scales).clip(-1e9, 1e9)
    fates = np.select([batch.kept, batch.ignore_regions], [KEPT, IGNORE_REGION], DROPPED)
    images = _Images(items, from_origin(gt.sizes_wh.T.astype(np.int64)), gt.counts)
    objects = _Objects(xyxy, index.objects_of_all(items), fates.astype(np.int8))
    used = batch.skips == 0
    return images.take(np.flatnonzero(used)), objects.take(np.flatnonzero(used[gt.object_images]))


def _tiled(
    recipe: Recipe, images: _Images, objects: _Objects, results: NDArray[np.int8]
) -> tuple[_Images, _Objects]:
    """Replace the images by their tiles, and write what becomes of each object into `results`."""
    owners = np.repeat(np.arange(len(images.counts)), images.counts)
    tiles = cut(recipe.tiling, images.windows[2:], objects.xyxy, owners)
    parts = objects.take(tiles.part_boxes)
    parts.xyxy = tiles.parts_xyxy
    parts.fates[~tiles.labelled & (parts.fates == KEPT)] = TILED_OUT

    kept = parts.fates == KEPT
    results[objects.rows[objects.fates == KEPT]] = LOST
    results[parts.rows[kept]] = CUT
    results[parts.rows[kept & tiles.whole]] = WHOLE

    counts = np.bincount(tiles.part_tiles, minlength=len(tiles.images))
    used = np.bincount(tiles.part_tiles[kept], minlength=len(counts)) > 0
    used |= recipe.tiling.keep_empty and _SKIPS_EMPTY.isdisjoint(recipe.loader.skip)
    images = _Images(images.items[tiles.images], tiles.windows, counts)
    return images.take(np.flatnonzero(used)), parts.take(np.flatnonzero(used[tiles.part_tiles]))


def _polygons(index: Index, recipe: Recipe, rows: Rows, progress: Progress) -> Polygons | None:
    """Ultralytics uses polygons only if every label is one, and so does this for YOLO's labels."""
    if not (len(rows) and recipe.augmentation.wants_polygons(index.format)):
        return None
    needs_all = index.format == "yolo"
    if needs_all and not Polygons.read(index, rows[:1], progress).counts.any():
        return None
    polygons = Polygons.read(index, rows, progress)
    return polygons if (np.all if needs_all else np.any)(polygons.counts[rows]) else None
