"""What a loader is given: images' sizes, and their annotations as the source has them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.index import Index
from ..core.splits import Rejection, RowMask, Rows
from ..errors import DatasetError


@dataclass(frozen=True)
class GroundTruth:
    """One image's size and annotations, in its own pixels. Its objects are in file order."""

    size_wh: tuple[int, int]
    boxes_xywh: NDArray[np.float64]
    areas: NDArray[np.float64]
    crowd: RowMask
    ignore: RowMask
    categories: NDArray[np.integer]
    format: str = ""  # of the source
    voc_offsets: NDArray[np.float64] | None = None  # (N, 2): from x and y to <xmin> and <ymin>
    rejections: Sequence[Rejection] = ()
    corners: NDArray[np.float64] | None = None  # as the index has them

    @classmethod
    def of_item(cls, index: Index, item: int) -> "GroundTruth":
        annotations = _annotations(index, index.objects_of(item))
        return cls(
            index.size_wh(item), **annotations, rejections=index.rejections_by_item.get(item, ())
        )

    def with_box(self, box_xywh: Sequence[float]) -> "GroundTruth":
        """Return a copy with one more ordinary object, last, of a category of its own."""
        return GroundTruth(
            self.size_wh,
            np.vstack([self.boxes_xywh, box_xywh]),
            np.append(self.areas, box_xywh[2] * box_xywh[3]),
            np.append(self.crowd, False),
            np.append(self.ignore, False),
            np.append(self.categories, -1),
            self.format,
            None if self.voc_offsets is None else np.vstack([self.voc_offsets, (1, 1)]),
            self.rejections,
            None if self.corners is None else np.vstack([self.corners, np.full((1, 4, 2), np.nan)]),
        )


@dataclass(frozen=True)
class GroundTruthBatch:
    """Several images' `GroundTruth`s as columns, with their objects laid end to end."""

    sizes_wh: Rows  # (images, 2)
    counts: Rows  # of objects, for each image
    boxes_xywh: NDArray[np.float64]
    areas: NDArray[np.float64]
    crowd: RowMask
    ignore: RowMask
    categories: NDArray[np.integer]
    format: str = ""
    voc_offsets: NDArray[np.float64] | None = None
    rejections: Sequence[tuple[int, Rejection]] = ()  # each with its image's index in the batch
    corners: NDArray[np.float64] | None = None

    @classmethod
    def of_items(cls, index: Index, items: Rows) -> "GroundTruthBatch":
        annotations = _annotations(index, index.objects_of_all(items))
        by_item = index.rejections_by_item
        images = enumerate(items.tolist() if by_item else [])
        rejections = [(image, each) for image, item in images for each in by_item.get(item, ())]
        return cls(
            index.sizes_wh[items], index.object_counts[items], **annotations, rejections=rejections
        )

    @classmethod
    def of_image(cls, gt: GroundTruth) -> "GroundTruthBatch":
        fields: dict[str, Any] = vars(gt) | {"rejections": [(0, each) for each in gt.rejections]}
        return cls(np.array([fields.pop("size_wh")]), np.array([len(gt.areas)]), **fields)

    @cached_property
    def object_images(self) -> Rows:
        """The image of each object."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def images_with(self, objects: RowMask) -> RowMask:
        """Return a mask of the images that hold one of the objects in a mask."""
        mask = np.zeros(len(self.counts), np.bool_)
        mask[self.object_images[objects]] = True
        return mask


def require_boxes(index: Index) -> None:
    """Refuse a dataset that has only a label for each image."""
    if not index.has_objects:
        raise DatasetError("Anchors need objects with boxes, and this dataset has only labels.")


def _annotations(index: Index, rows: Rows) -> dict[str, Any]:
    return {
        "boxes_xywh": index.boxes_xywh.take(rows, axis=0),
        "areas": index.areas.take(rows),
        "crowd": index.crowd.take(rows),
        "ignore": index.ignore.take(rows),
        "categories": index.object_categories.take(rows),
        "corners": None if index.corners is None else index.corners[rows],
        "format": index.format,
        "voc_offsets": _voc_offsets(index, rows) if index.format == "voc" else None,
    }


def _voc_offsets(index: Index, rows: Rows) -> NDArray[np.float64]:
    """VOC counts from 1. But a box at 0 may be written with 0, which only its record tells."""
    from ..formats.voc.document import written_start

    starts = index.boxes_xywh[rows, :2]
    offsets = np.ones_like(starts)
    at_edge = np.flatnonzero((starts == 0).any(axis=1))
    records = index.objects["record"].take(rows[at_edge]).to_pylist()
    written = np.reshape([written_start(index.record(number)) for number in records], (-1, 2))
    offsets[at_edge] = np.where(starts[at_edge] == 0, np.fmin(written, 1), 1)
    return offsets
