"""Tiles, as SAHI slices an image for training."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from ..core.splits import RowMask, Rows
from ..errors import RecipeError
from .augmentation.samples import area_of, from_origin, intersection, runs_of
from .tables import Part, PixelsOrZero, Share

MIN_TILE = 32  # pixels
MAX_TILES = 50_000_000  # in one dataset
_ROUNDING = 1e-3  # a box that a tile cuts by less than this share is whole


class Tiling(Part, frozen=True):
    """How an image is cut into tiles. Each tile is then resized and augmented as an image is."""

    size: PixelsOrZero = 0  # of a square tile, in the image's own pixels; 0 means no tiles
    overlap: Annotated[float, Meta(ge=0, le=0.9)] = 0.2  # as a share of the size
    min_visible: Share = 0.1  # a tile has a box only if it holds this share of it
    keep_empty: bool = True  # tiles without a box are trained on too

    @property
    def step(self) -> int:
        return self.size - int(self.overlap * self.size)


@dataclass(frozen=True)
class Tiles:
    """Some images' tiles, row by row, and the part of each box that lies on each tile."""

    images: Rows  # for each tile, its image
    windows: NDArray[np.int64]  # (4, tiles) xyxy in the image's pixels
    # These have a row for each part, in the order of the tiles and then of the boxes.
    part_tiles: Rows
    part_boxes: Rows
    parts_xyxy: NDArray[np.float64]  # (4, parts) in the tile's pixels
    whole: RowMask  # it is all of its box that lies in the image
    labelled: RowMask  # the tile has it as an object


def cut(
    tiling: Tiling,
    sizes_wh: NDArray[Any],
    xyxy: NDArray[Any],
    box_images: Rows,
    limit: int = MAX_TILES,
) -> Tiles:
    """Cut images of (2, N) sizes into tiles. Their (4, M) boxes are in the order of the images."""
    size, step = tiling.size, tiling.step
    room = np.maximum(sizes_wh - size, 0).astype(np.int64)
    grids = -(-room // step) + 1  # columns and rows. The last of each is moved back to the edge
    counts = grids.prod(axis=0)
    if counts.sum() > limit:
        raise RecipeError(
            f"These tiles would be {counts.sum():,}, and the limit is {limit:,}. "
            "Raise tiling.size, or lower tiling.overlap."
        )
    images = np.repeat(np.arange(len(counts)), counts)
    origins = np.minimum(_cells(grids) * step, room[:, images])
    windows = np.vstack([origins, np.minimum(origins + size, sizes_wh[:, images])])

    # Each box can touch only a block of its image's tiles.
    last = grids[:, box_images] - 1
    first = ((xyxy[:2] - size) // step + 1).clip(0, last).astype(np.int64)
    end = np.where(xyxy[2:] > room[:, box_images], last, xyxy[2:] // step).clip(first, last)
    blocks = end.astype(np.int64) - first + 1
    boxes = np.repeat(np.arange(len(box_images)), blocks.prod(axis=0))
    column, row = first[:, boxes] + _cells(blocks)
    tiles = (counts.cumsum() - counts)[box_images[boxes]] + row * (last[0, boxes] + 1) + column

    parts = intersection(xyxy[:, boxes], windows[:, tiles])
    touching = np.flatnonzero(area_of(parts) > 0)
    touching = touching[np.argsort(tiles[touching], kind="stable")]
    tiles, boxes, parts = tiles[touching], boxes[touching], parts[:, touching]
    visible = area_of(parts) / area_of(xyxy[:, boxes])
    in_image = intersection(xyxy[:, boxes], from_origin(sizes_wh[:, box_images[boxes]]))
    whole = area_of(parts) >= area_of(in_image) * (1 - _ROUNDING)
    parts -= np.tile(windows[:2, tiles], (2, 1))
    return Tiles(images, windows, tiles, boxes, parts, whole, visible >= tiling.min_visible)


def _cells(grids: NDArray[np.int64]) -> NDArray[np.int64]:
    """List the column and row of every cell of (2, N) grids, each grid row by row."""
    counts = grids.prod(axis=0)
    row, column = np.divmod(runs_of(np.zeros_like(counts), counts), np.repeat(grids[0], counts))
    return np.stack([column, row])
