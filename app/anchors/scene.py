"""What a loader is given: images' sizes, and their annotations as the source has them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..dataset.index import Index
from ..dataset.splits import Flags, Rows
from ..errors import DatasetError


@dataclass(frozen=True)
class Scene:
    """One image's size and annotations, in its own pixels. Its objects are in file order."""

    size_wh: tuple[int, int]
    boxes_xywh: NDArray[np.float64]
    areas: NDArray[np.float64]
    crowd: Flags
    ignore: Flags
    categories: NDArray[np.integer]

    @classmethod
    def of_item(cls, index: Index, item: int) -> "Scene":
        return cls(index.size_wh(item), *_annotations(index, index.objects_of(item)))

    def with_box(self, box_xywh: Sequence[float]) -> "Scene":
        """Return the scene with one more ordinary object, last, of a category of its own."""
        return Scene(
            self.size_wh,
            np.vstack([self.boxes_xywh, box_xywh]),
            np.append(self.areas, box_xywh[2] * box_xywh[3]),
            np.append(self.crowd, False),
            np.append(self.ignore, False),
            np.append(self.categories, -1),
        )


@dataclass(frozen=True)
class SceneBatch:
    """Several images' `Scene`s as columns, with their objects laid end to end."""

    sizes_wh: Rows  # (images, 2)
    counts: Rows  # of objects, for each image
    boxes_xywh: NDArray[np.float64]
    areas: NDArray[np.float64]
    crowd: Flags
    ignore: Flags
    categories: NDArray[np.integer]

    @classmethod
    def of_items(cls, index: Index, items: Rows) -> "SceneBatch":
        annotations = _annotations(index, index.objects_of_all(items))
        return cls(index.sizes_wh[items], index.object_counts[items], *annotations)

    @classmethod
    def of_scene(cls, scene: Scene) -> "SceneBatch":
        columns = scene.boxes_xywh, scene.areas, scene.crowd, scene.ignore, scene.categories
        return cls(np.array([scene.size_wh]), np.array([len(scene.areas)]), *columns)

    @cached_property
    def object_images(self) -> Rows:
        """The image of each object."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def images_with(self, objects: Flags) -> Flags:
        """Flag the images that hold one of the flagged objects."""
        flags = np.zeros(len(self.counts), np.bool_)
        flags[self.object_images[objects]] = True
        return flags


def require_boxes(index: Index) -> None:
    """Refuse a dataset that has only a label for each image."""
    if not index.has_objects:
        raise DatasetError("Anchors need objects with boxes, and this dataset has only labels.")


def _annotations(index: Index, rows: Rows) -> list[Any]:
    columns = index.boxes_xywh, index.areas, index.crowd, index.ignore, index.object_categories
    return [column.take(rows, axis=0) for column in columns]
