"""What a reader hands over: each split as columns, in file order, free of its format."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Severity = Literal["error", "warning", "info"]
Trainer = Literal["ultralytics", "ultralytics-pose", "yolov5"]
# The image is skipped, or stops the training. Or one object is removed as a repeat, is read as
# another box, or is in a file that the trainer does not find.
RejectionKind = Literal["skipped", "fatal", "repeated", "misread", "unfound"]
Rows = NDArray[np.integer]  # mostly row numbers of a table
RowMask = NDArray[np.bool_]  # a value for each row of a table

MAX_SIDE = 1_000_000  # pixels, of an image as its record declares it
# By format, the category of the regions in which no prediction of any class counts.
IGNORED_REGIONS = {"kitti": "DontCare", "visdrone": "ignored region", "labelme": "__ignore__"}


@dataclass(frozen=True)
class Category:
    """A category as one split declares it."""

    source_id: str
    name: str
    supercategory: str = ""
    keypoints: tuple[str, ...] = ()  # their names
    skeleton: tuple[tuple[int, int], ...] = ()  # pairs of indices of `keypoints`
    class_index: int | None = None  # from 0, in a list of classes apart from the labels

    def posed_as(self, other: "Category") -> "Category":
        """Return this category with another's keypoints and skeleton."""
        return replace(self, keypoints=other.keypoints, skeleton=other.skeleton)


@dataclass(frozen=True)
class Finding:
    """Something that is wrong with a dataset, or worth a note.

    `item`, `object` and `other` are rows: of its split while the source is read, and of the index
    after that. `record` is a number in the record store.
    """

    code: str
    severity: Severity
    message: str
    item: int | None = None
    object: int | None = None
    record: int | None = None
    file: str | None = None  # where that is not its item's `annotation_file`, or its split's file
    line: int | None = None  # from 1, where that is not its object's
    other: int | None = None  # the earlier object that this one repeats, or else the earlier item


class Rejection(NamedTuple):
    """An image or an object that a trainer will not use, as it reads the source's own files."""

    trainer: Trainer
    kind: RejectionKind
    item: int  # a row of its split, or of the index
    place: int | None  # the index of the object among those of its image
    reason: str = ""  # a clause, to follow "because"
    remedy: str = ""  # a sentence


@dataclass
class Items:
    """One row per image. `details` holds optional columns, named in `tables.ITEM_DETAILS`."""

    source_ids: pa.Array
    sizes_wh: Rows
    records: Rows
    labels: Rows | None = None  # rows of the split's categories, or -1
    details: dict[str, pa.Array] = field(default_factory=dict)
    also_in: dict[str, Rows] = field(default_factory=dict)  # those that other splits list too


@dataclass
class Objects:
    """One row per object. `items` and `categories` are rows of the same split."""

    source_ids: pa.Array
    items: Rows
    categories: Rows
    boxes_xywh: NDArray[np.float64]  # NaN where the source has no usable box
    areas: NDArray[np.float64]
    crowd: NDArray[np.bool_]
    ignore: NDArray[np.bool_]
    records: Rows
    lines: Rows | None = None  # from 1, in their item's `annotation_file`
    ids: pa.Array | None = None  # to go by, where `source_ids` need only differ within an image
    pose_records: Rows | None = None  # that hold keypoints from another file; -1 for none
    corners: NDArray[np.float64] | None = None  # (N, 4, 2), if any box is rotated; NaN for the rest

    @classmethod
    def none(cls) -> "Objects":
        rows, mask = np.empty(0, np.int32), np.empty(0, np.bool_)
        ids = pa.array([], pa.string())
        return cls(ids, rows, rows, np.empty((0, 4)), np.empty(0), mask, mask, rows)


@dataclass
class Split:
    """All that a reader found for one split."""

    name: str
    file: str  # as findings name it: relative to the dataset's folder
    categories: list[Category]
    items: Items
    objects: Objects = field(default_factory=Objects.none)
    findings: list[Finding] = field(default_factory=list)
    pixels: NDArray[np.uint8] | None = (
        None  # (N, H, W) or (N, H, W, 3), where the images are arrays
    )
    rejections: list[Rejection] = field(default_factory=list)
