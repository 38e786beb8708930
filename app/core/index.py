"""A parsed dataset, read-only: its tables, and their columns as numpy arrays."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, nonmember
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import NotFoundError
from ..geometry.keypoints import KeypointReading, read_keypoints
from ..geometry.masks import MaskReading, read_mask
from ..geometry.rotated import outlines, sides_and_angles
from .records import RecordStore, keypoints_of, segmentation_of
from .segments import SegmentFiles
from .splits import IGNORED_REGIONS, Rejection, Rows

_RECENT_MASKS = 2048


def column(table: pa.Table, name: str) -> NDArray[Any]:
    """Return a column as numpy, without a copy where Arrow allows.

    A dictionary column gives its indices, with -1 for null.
    """
    values = whole(table, name)
    if pa.types.is_dictionary(values.type):
        values = values.indices.fill_null(-1)
    return np.asarray(values.to_numpy(zero_copy_only=False))


def measure_boxes(
    key: str,
    boxes_xywh: NDArray[np.float64],
    areas: NDArray[np.float64],
    sizes_wh: Rows,
    items: Rows,
    corners: NDArray[np.float64] | None = None,
) -> NDArray[np.float64]:
    """Return for each box the value that the filter `key` tests.

    `size` is the area, `aspect` is height over width, and `centre_x` and `centre_y` are fractions
    of the image. `items` gives each box's row in `sizes_wh`. A rotated box is measured by its own
    sides, and has an `angle`.
    """
    if corners is not None and key in ("aspect", "angle"):
        widths, heights, angles = sides_and_angles(outlines(boxes_xywh, corners)).T
        with np.errstate(all="ignore"):
            return np.asarray(angles if key == "angle" else heights / widths)
    if key == "angle":
        return np.where(np.isnan(boxes_xywh[:, 0]), np.nan, 0)
    axis = int(key == "centre_y")
    with np.errstate(all="ignore"):
        if key.startswith("centre"):
            centres = boxes_xywh[:, axis] + boxes_xywh[:, axis + 2] / 2
            return np.asarray(centres / sizes_wh[items, axis])
        return areas if key == "size" else boxes_xywh[:, 3] / boxes_xywh[:, 2]


def corners_column(corners: NDArray[np.float64]) -> pa.Array:
    """Return (N, 4, 2) corners as lists of eight numbers, with null where they are NaN."""
    upright = np.isnan(corners[:, 0, 0])
    offsets = pa.array(np.append(0, 8 * np.cumsum(~upright)), pa.int32())
    return pa.ListArray.from_arrays(offsets, corners[~upright].ravel(), mask=pa.array(upright))


def corners_at(corners: NDArray[np.float64] | None, row: int) -> list[float] | None:
    """Return x and y of each of a row's corners, or None if its box is upright."""
    if corners is None or np.isnan(corners[row, 0, 0]):
        return None
    return list(corners[row].ravel().tolist())


def whole(table: pa.Table, name: str) -> pa.Array:
    """Return a column as one array, without a copy if it is one already."""
    chunks = table[name]
    return chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()


def _array(table: str, name: str) -> cached_property[NDArray[Any]]:
    """Declare a column of one of the index's tables, which is read when it is first used."""
    return cached_property(lambda index: column(getattr(index, table), name))


def _of_categories(name: str) -> cached_property[list[Any]]:
    return cached_property(lambda index: index.categories[name].to_pylist())


class Edited(IntEnum):
    """What edits have done to an image or an object, as bits."""

    ADDED = 1
    RELABELLED = 2
    MOVED = 4  # an object's box
    CLIPPED = 8
    CHANGED_SPLIT = 16
    REMOVED = 32
    RESHAPED = nonmember(ADDED | MOVED | CLIPPED)


@dataclass(frozen=True, eq=False)
class Origin:
    """Where the rows of an edited index come from. -1 stands for one that is new, or is gone."""

    index: "Index"  # the source's
    items: Rows  # the source's row of each image
    objects: Rows
    categories: Rows
    new_categories: Rows  # the edited row of each of the source's; a merged one has the other's
    item_edits: NDArray[np.uint8]  # `Edited` bits, for each edited row
    object_edits: NDArray[np.uint8]

    @cached_property
    def new_items(self) -> Rows:
        """The edited row of each of the source's images, and a last -1 that the row -1 finds."""
        return _inverse(self.items, len(self.index.items))

    @cached_property
    def new_objects(self) -> Rows:
        """Likewise for objects."""
        return _inverse(self.objects, len(self.index.objects))

    def take(self, values: pa.Array, of_objects: bool) -> pa.Array:
        """Return a column of the source for the edited rows. An added object has null."""
        rows = self.objects if of_objects else self.items
        return values.take(pa.array(rows, mask=rows < 0))


def _inverse(rows: Rows, count: int) -> Rows:
    inverse = np.full(count + 1, -1, np.int32)
    inverse[rows] = np.arange(len(rows), dtype=np.int32)
    inverse[-1] = -1
    return inverse


@dataclass(frozen=True, eq=False)
class Index:
    """A dataset's tables. Rows address everything; `item_row` and `object_row` translate IDs."""

    version: str  # changes when the source does, and with each edit
    items: pa.Table
    objects: pa.Table  # sorted by item, and in file order within an item
    categories: pa.Table
    findings: pa.Table
    rejections: pa.Table  # a `Rejection` in each row
    records: RecordStore
    pixels: NDArray[np.uint8] | None = None
    format: str = ""  # the source's, since a framework has a loader for each
    segment_files: Mapping[str, SegmentFiles] = field(default_factory=dict)  # by split
    uncached: str | None = None  # why the cache could not be written
    origin: Origin | None = None  # if this is the source with edits

    item_splits = _array("items", "split")  # each item's own, as an index of `split_names`
    item_categories = _array("items", "category")  # the row of each item's label, or -1
    object_counts = _array("items", "object_count")
    first_objects = _array("items", "first_object")  # the row at which each item's objects start
    object_items = _array("objects", "item_row")
    object_categories = _array("objects", "category")
    areas = _array("objects", "area")
    crowd = _array("objects", "crowd")
    ignore = _array("objects", "ignore")
    category_names = _of_categories("name")
    keypoint_names = _of_categories("keypoints")
    skeletons = _of_categories("skeleton")  # pairs of indices of a category's keypoints

    @cached_property
    def has_objects(self) -> bool:
        """False for datasets with one label per image: CIFAR, MNIST, or a folder for each class."""
        if self.origin:
            return self.origin.index.has_objects
        return self.pixels is None and self.items["category"].null_count == len(self.items)

    @property
    def has_no_labels(self) -> bool:
        """Whether it is a folder of plain images, to which no edit has added an object."""
        return self.format == "images" and not len(self.objects)

    @cached_property
    def region_categories(self) -> NDArray[np.bool_]:
        """Which categories are no classes, but stand for ignored regions."""
        name = IGNORED_REGIONS.get(self.format)
        return np.array([own == name for own in self.category_names], np.bool_)

    @cached_property
    def source_splits(self) -> Rows:
        """The split that each image has in the source, whichever it was moved to."""
        return self.origin.index.item_splits[self.origin.items] if self.origin else self.item_splits

    @cached_property
    def has_captions(self) -> bool:
        return len(whole(self.items, "captions").values) > 0

    @cached_property
    def has_keypoints(self) -> bool:
        return any(self.keypoint_names)

    @cached_property
    def split_names(self) -> list[str]:
        return list(whole(self.items, "split").dictionary.to_pylist())

    @cached_property
    def split_files(self) -> list[str]:
        """The file of each of `split_names`, as findings name it."""
        return list(json.loads(self.items.schema.metadata[b"split_files"]))

    @cached_property
    def split_members(self) -> dict[str, NDArray[np.bool_]]:
        """Each split's items. Splits may overlap, as VOC's `trainval` does with two others."""
        members = {name: self.item_splits == k for k, name in enumerate(self.split_names)}
        also_in = whole(self.items, "also_in")
        names, rows = also_in.flatten(), also_in.value_parent_indices()
        for name in pc.unique(names).to_pylist():
            mask = members.setdefault(name, np.zeros(len(self.items), np.bool_))
            mask[rows.filter(pc.equal(names, name))] = True
        return members

    @cached_property
    def sizes_wh(self) -> Rows:
        """(items, 2): width and height in pixels."""
        return np.stack([column(self.items, "width"), column(self.items, "height")], axis=1)

    @cached_property
    def boxes_xywh(self) -> NDArray[np.float64]:
        """(objects, 4) in image pixels; NaN where the source has no usable box."""
        return np.asarray(whole(self.objects, "bbox").values.to_numpy()).reshape(-1, 4)

    @property
    def has_rotated_boxes(self) -> bool:
        return "corners" in self.objects.column_names

    @cached_property
    def corners(self) -> NDArray[np.float64] | None:
        """(objects, 4, 2) in image pixels, and NaN for an upright box. None if all are upright."""
        if not self.has_rotated_boxes:
            return None
        listed, corners = whole(self.objects, "corners"), np.full((len(self.objects), 4, 2), np.nan)
        corners[np.asarray(listed.is_valid())] = listed.flatten().to_numpy().reshape(-1, 4, 2)
        return corners

    @cached_property
    def rotated(self) -> NDArray[np.bool_]:
        """Which objects have `corners`."""
        if self.corners is None:
            return np.zeros(len(self.objects), np.bool_)
        return np.asarray(~np.isnan(self.corners[:, 0, 0]))

    def outlines(self, rows: Rows) -> NDArray[np.float64]:
        """Return the (N, 4, 2) corners of some objects' boxes, be they rotated or upright."""
        return outlines(self.boxes_xywh[rows], None if self.corners is None else self.corners[rows])

    def sides_wh(self, rows: Rows) -> NDArray[np.float64]:
        """Return the (N, 2) widths and heights of some objects. A rotated box has its own."""
        if self.corners is None:
            return self.boxes_xywh[rows, 2:]
        own = sides_and_angles(self.corners[rows])[:, :2]
        return np.where(np.isnan(own), self.boxes_xywh[rows, 2:], own)

    def measured(self, key: str) -> NDArray[np.float64]:
        """Return for each object the value of a field about boxes; see `measure_boxes`."""
        return self._aspects if key == "aspect" else self._measure(key)

    @cached_property
    def _aspects(self) -> NDArray[np.float64]:
        return self._measure("aspect")

    def _measure(self, key: str) -> NDArray[np.float64]:
        boxes, items = self.boxes_xywh, self.object_items
        return measure_boxes(key, boxes, self.areas, self.sizes_wh, items, self.corners)

    @cached_property
    def rejections_by_item(self) -> dict[int, list[Rejection]]:
        """What trainers leave out, for each item that has any such thing."""
        by_item: dict[int, list[Rejection]] = {}
        for each in map(Rejection, *self.rejections.to_pydict().values()):
            by_item.setdefault(each.item, []).append(each)
        return by_item

    def objects_of(self, item: int) -> Rows:
        """Return the rows of one item's objects."""
        first = int(self.first_objects[item])
        return np.arange(first, first + int(self.object_counts[item]))

    def objects_of_all(self, items: Rows) -> Rows:
        """Return the rows of the objects of each item in turn."""
        counts = self.object_counts[items]
        shifts = self.first_objects[items] - (np.cumsum(counts) - counts)
        return np.asarray(np.repeat(shifts, counts) + np.arange(counts.sum()))

    def size_wh(self, item: int) -> tuple[int, int]:
        width, height = self.sizes_wh[item].tolist()
        return width, height

    def item_id(self, row: int) -> str:
        return str(self.items["id"][row].as_py())

    def object_id(self, row: int) -> str:
        return str(self.objects["id"][row].as_py())

    def item_row(self, item_id: str | int) -> int:
        """Return the row of the image with this ID, or raise `NotFoundError`."""
        return _find(self.items, str(item_id), "image")

    def item_rows(self, item_ids: Sequence[str]) -> list[int]:
        """Do as `item_row` does for many IDs, in one pass over the table."""
        ids = whole(self.items, "id")
        rows = pc.indices_nonzero(pc.is_in(ids, pa.array(item_ids, ids.type)))
        found = dict(zip(ids.take(rows).to_pylist(), rows.to_pylist(), strict=True))
        return [found[each] if each in found else self.item_row(each) for each in item_ids]

    def object_row(self, object_id: str | int, item: int | None = None) -> int:
        """Look an object up in the whole dataset, or among the objects of one item."""
        if item is None:
            return _find(self.objects, str(object_id), "object")
        first = int(self.first_objects[item])
        own = self.objects.slice(first, self.object_counts[item])
        return first + _find(own, str(object_id), f"object of image {self.item_id(item)}")

    def object_rows(self, object_ids: Sequence[str]) -> Rows:
        """Return the rows of objects, in the table's order and each once."""
        rows = np.flatnonzero(pc.is_in(self.objects["id"], pa.array(object_ids)).to_numpy())
        for missing in set(object_ids).difference(self.objects["id"].take(rows).to_pylist()):
            self.object_row(missing)  # which raises, with a hint
        return rows

    def record(self, number: int) -> bytes:
        """Return the JSON text of a record, by the number in a table's `record` column."""
        return self.records[number]

    def read_mask(self, row: int) -> MaskReading:
        """Read an object's mask from its record, or else from its image's panoptic PNG."""
        item = int(self.object_items[row])
        origin, is_panoptic = self.origin, self.items["segments_record"][item].is_valid
        if origin and not (is_panoptic or int(origin.object_edits[row]) & Edited.RESHAPED):
            return origin.index._recent_masks(int(origin.objects[row]))
        width, height = self.size_wh(item)
        segmentation = segmentation_of(self.record(self.objects["record"][row].as_py()))
        if segmentation or not is_panoptic or (origin and origin.objects[row] < 0):
            return read_mask(segmentation, height, width)
        files = self.segment_files[self.split_names[self.source_splits[item]]]
        name, segment = self.items["segments_file"][item], self.objects["source_id"][row]
        return files.read_mask(name.as_py(), segment.as_py(), self.sizes_wh[item])

    @cached_property
    def _recent_masks(self) -> Callable[[int], MaskReading]:
        """The grid asks for the same masks again after each edit."""
        return lru_cache(_RECENT_MASKS)(self.read_mask)

    def read_keypoints(self, row: int) -> KeypointReading:
        """Read an object's keypoints from the record joined onto it, or else from its own."""
        if not (names := self.keypoint_names[self.object_categories[row]]):
            return KeypointReading()
        joined = self.objects["pose_record"][row]
        number = (joined if joined.is_valid else self.objects["record"][row]).as_py()
        return read_keypoints(keypoints_of(self.record(number)), len(names))


def _find(table: pa.Table, wanted: str, kind: str) -> int:
    row: int = pc.index(table["id"], wanted).as_py()
    if row >= 0:
        return row
    qualified = table["id"].filter(pc.equal(table["source_id"], wanted))[:5].to_pylist()
    if qualified:
        raise NotFoundError(f"The ID {wanted} is not unique. Say {' or '.join(qualified)}.")
    example = f" IDs here look like {table['id'][0].as_py()!r}." if len(table) else ""
    raise NotFoundError(f"No {kind} has the ID {wanted!r}.{example}")
