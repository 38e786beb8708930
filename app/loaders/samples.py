"""A dataset's images by position, as a PyTorch `DataLoader` and `Batches` ask for them."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Generic, Literal, SupportsIndex, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from ..core.kept_objects import Keep, keeping
from ..core.selection import Selection
from ..core.splits import RowMask, Rows
from ..geometry.boxes import to_corners
from ..geometry.masks import MAX_PIXELS
from ..words import pixel_size
from .arguments import LoaderError
from .collation import Target, collate, padded
from .scaling import Scaling

Channels = Literal["first", "last"] | None
T = TypeVar("T")


@dataclass(eq=False, repr=False, kw_only=True)
class Samples(ABC, Generic[T]):
    """A dataset's samples by position, for a PyTorch `DataLoader` or any other training loop.

    Every array that is handed out is a fresh copy.
    """

    selection: Selection
    scaling: Scaling | None
    channels: Channels = None  # None is first for colour, and no such axis for grey
    pad: bool = True  # whether the samples of a `DataLoader`'s batch are padded to one size
    keep: Keep = "categories"
    epoch: int = 0  # it seeds whatever a sample draws at random

    def __post_init__(self) -> None:
        if self.channels not in ("first", "last", None):
            raise LoaderError(f'channels={self.channels!r} is neither "first" nor "last".')
        pixels = self.selection.index.pixels
        if self.scaling and self.scaling.needs_colour and pixels is not None and pixels.ndim == 3:
            raise LoaderError(
                f"The images of {self.selection.workspace.name} are grey, and this scale is for "
                'three channels. Give "unit", "centred" or a Scaling of one mean and deviation.'
            )

    @property
    def rows(self) -> Rows:
        """The item at each position."""
        return self.selection.items

    @abstractmethod
    def sample(self, item: int, epoch: int) -> T:
        """Return the sample for a row of the index's items."""

    def batch(self, items: Rows, epochs: Rows) -> Any:
        """Return the items' samples, padded and stacked. Each item has its own epoch."""
        return collate(list(map(self.sample, items.tolist(), epochs.tolist())))

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Samples of {self.selection.workspace.name!r}: {len(self):,} images>"

    def __getitem__(self, position: SupportsIndex) -> T:
        return self.sample(self._item(position), self.epoch)

    def __getitems__(self, positions: Sequence[SupportsIndex]) -> list[T]:
        """A `DataLoader` asks here for a whole batch, so its default collation can stack them."""
        samples = [self[position] for position in positions]
        return padded(samples) if self.pad and samples else samples

    def __iter__(self) -> Iterator[T]:
        return (self[position] for position in range(len(self)))

    def __getstate__(self) -> dict[str, Any]:
        """Leave the cached properties out of a pickle."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def restore(self, images: ArrayLike) -> NDArray[np.uint8]:
        """Undo the scaling of an image or a batch. The axes stay as they are."""
        return (self.scaling or Scaling()).invert(images, self._channel_axis)

    def _item(self, position: SupportsIndex) -> int:
        if not hasattr(position, "__index__"):
            raise TypeError(
                f"{position!r} is not an index. Give a whole number; use `where` for a part of the "
                "dataset, and `image` for an image by its ID."
            )
        if not -len(self) <= (number := operator.index(position)) < len(self):
            raise IndexError(f"There is no index {number:,} among {len(self):,} images.")
        return int(self.rows[number])

    @cached_property
    def _kept(self) -> RowMask:
        """For each object, whether it is in its image's sample."""
        return keeping(self.selection, self.keep).object_mask

    @property
    def _channel_axis(self) -> int:
        return -1 if self.channels == "last" else -3

    def _image(self, item: int, size_wh: tuple[int, int]) -> NDArray[Any]:
        if size_wh[0] * size_wh[1] > MAX_PIXELS:
            raise LoaderError(
                f"Image {self.selection.index.item_id(item)} would be {pixel_size(*size_wh)}, past "
                f"the limit of {MAX_PIXELS:,} pixels. "
                "Correct its record, or ask for a smaller size."
            )
        image = self.selection.workspace.pixel_source.load(item).image
        pixels = np.array(image.resize(size_wh, Image.Resampling.BILINEAR))
        return np.asarray(self._as_input(pixels[None])[0])

    def _as_input(self, pixels: NDArray[np.uint8]) -> NDArray[Any]:
        """Order the axes of (N, H, W) or (N, H, W, 3) pixels, and scale them.

        The result may be the given array itself.
        """
        if pixels.ndim == 3 and self.channels:
            pixels = pixels[..., None]
        if pixels.ndim == 4 and self.channels != "last":
            pixels = pixels.transpose(0, 3, 1, 2)
        pixels = np.ascontiguousarray(pixels)
        return self.scaling.apply(pixels, self._channel_axis) if self.scaling else pixels


@dataclass(eq=False, repr=False, kw_only=True)
class ImageSamples(Samples[tuple[NDArray[Any], Any]]):
    """Each image with its label, or with a `Target` where the dataset has objects."""

    resize_hw: tuple[int, int] | None = None

    @cached_property
    def _class_numbers(self) -> NDArray[np.int64]:
        """Each category's label, and last -1, for an image that has none.

        A label is the source's own number, or the class index where the source has no numbers.
        """
        ids = self.selection.index.categories["id"].to_pylist()
        numbered = all(each.removeprefix("-").isdecimal() for each in ids)
        return np.array([*(map(int, ids) if numbered else range(len(ids))), -1], np.int64)

    def sample(self, item: int, epoch: int) -> tuple[NDArray[Any], int | Target]:
        index = self.selection.index
        height, width = self.resize_hw or index.size_wh(item)[::-1]
        image = self._image(item, (width, height))
        if index.has_objects:
            return image, self._target(item, height, width)
        return image, int(self._class_numbers[index.item_categories[item]])

    def batch(self, items: Rows, epochs: Rows) -> Any:
        index = self.selection.index
        if not self._is_one_array:
            return super().batch(items, epochs)
        images = self._as_input(np.asarray(index.pixels)[items])
        return images, self._class_numbers[index.item_categories[items]]

    def __getitems__(self, positions: Sequence[SupportsIndex]) -> list[tuple[NDArray[Any], Any]]:
        if not self._is_one_array:
            return super().__getitems__(positions)
        items = np.array([self._item(position) for position in positions], np.intp)
        images, labels = self.batch(items, np.full(len(items), self.epoch))
        return list(zip(images, labels.tolist(), strict=True))

    @property
    def _is_one_array(self) -> bool:
        """Whether a whole batch can be cut from the index at once."""
        return self.selection.index.pixels is not None and not self.resize_hw

    def _target(self, item: int, height: int, width: int) -> Target:
        index = self.selection.index
        rows = index.objects_of(item)
        boxed = np.isfinite(index.boxes_xywh[rows]).all(axis=1)
        rows = rows[self._kept[rows] & boxed]
        scale_xy = [width, height] / index.sizes_wh[item]
        boxes = to_corners(index.boxes_xywh[rows]) * np.tile(scale_xy, 2)
        return {
            "id": index.item_id(item),
            "size": np.array([height, width], np.int64),
            "boxes": boxes.astype(np.float32),
            "labels": index.object_categories[rows].astype(np.int64) + 1,
            "crowd": index.crowd[rows].astype(np.int64),
        }
