"""COCO's records as typed fields, and as columns."""

import math
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...core.records import decode_any
from ...core.splits import MAX_SIDE, Rows
from ...geometry.boxes import MAX_BOX_VALUE
from ...geometry.keypoints import VISIBILITIES
from ...geometry.rotated import from_xywhr

NO_BOX = (-np.inf,) * 4  # unlike NaN, no program writes this by accident
DOUBTFUL = -1  # in place of a number of keypoints
CHUNK = 1024  # few enough that their text and structs stay in the processor's cache
Id = int | str | None
Flag = bool | Annotated[float, msgspec.Meta(ge=0, le=1)] | None
Side = Annotated[int, msgspec.Meta(ge=0, le=MAX_SIDE)]


class Document(msgspec.Struct):
    """The top level of a COCO file, with its records not yet decoded."""

    images: list[msgspec.Raw]
    annotations: list[msgspec.Raw] | None = None
    categories: list[msgspec.Raw] | None = None
    licenses: Any = None
    companions: msgspec.Raw = msgspec.Raw()  # the keypoints and captions of a one-file subset


class Image(msgspec.Struct, gc=False):
    """The fields that are read of an entry in `images`."""

    id: Id = None
    file_name: str | None = None
    width: Side | None = None
    height: Side | None = None
    license: Id = None
    coco_url: str | None = None
    flickr_url: str | None = None


class Annotation(msgspec.Struct, gc=False):
    """The fields that are read of an object, or of a panoptic segment."""

    id: Id = None
    image_id: Id = None
    category_id: Id = None
    bbox: tuple[float, float, float, float] | None = None
    area: float | None = None
    iscrowd: Flag = None
    ignore: Flag = None
    keypoints: Any = None
    corners: Any = None  # of a rotated box, as we export it
    attributes: Any = None  # CVAT's, with the `rotation` of `bbox` in degrees


class ImageAnnotation(msgspec.Struct, gc=False):
    """The fields that are read of a caption, or of a panoptic annotation but for its segments."""

    image_id: Id = None
    caption: str | None = None
    file_name: str | None = None


class CategoryRecord(msgspec.Struct, gc=False):
    """The fields that are read of an entry in `categories`."""

    id: Id = None
    name: str | int | None = None
    supercategory: str | int | None = None
    keypoints: list[str | int] | None = None
    skeleton: Any = None
    frequency: Any = None


_EXPECTED = {"bbox": "four numbers", "area": "a number", "caption": "text"}
_EXPECTED |= {"keypoints": "a list of names", "iscrowd": "0 or 1", "ignore": "0 or 1"}
_EXPECTED |= dict.fromkeys(("width", "height"), f"a whole number up to {MAX_SIDE:,}")
R = TypeVar("R", bound=msgspec.Struct)


@dataclass(frozen=True)
class Chunk(Generic[R]):
    """Decoded records, each with its number in the record store."""

    structs: list[R]
    records: Rows

    def values(self, field: str) -> list[Any]:
        return list(map(attrgetter(field), self.structs))


def salvage(raw: msgspec.Raw, kind: type[R]) -> tuple[R | None, list[str]]:
    """Decode a faulty record without its fields of the wrong type, and say what is wrong."""
    try:
        record = decode_any(raw)
    except msgspec.DecodeError as error:
        return None, [f"cannot be read ({error}), and is left out. Correct or remove it."]
    if not isinstance(record, dict):
        return None, ["is not a JSON object, and is left out. Correct or remove it."]
    good, faults = {}, []
    for name in kind.__struct_fields__:
        if (value := record.get(name)) not in (None, [], ""):
            try:
                good[name] = getattr(msgspec.convert({name: value}, kind, strict=False), name)
            except msgspec.ValidationError:
                shown = msgspec.json.encode(value).decode()[:80]
                expected = _EXPECTED.get(name, "text or a whole number")
                faults.append(f'has "{name}": {shown}, which is not used. Make it {expected}.')
    return kind(**good), faults


@dataclass(frozen=True)
class Ids:
    """IDs, and which of them the source wrote in quotes."""

    values: pa.Array  # whole numbers where all are, since those are quicker to look up
    quoted: NDArray[np.bool_]

    @cached_property
    def text(self) -> pa.Array:
        return self.values.cast(pa.string())

    @classmethod
    def of(cls, values: list[Id]) -> "Ids":
        return cls.join([gather_ids(values)])

    @classmethod
    def join(cls, parts: Sequence["Ids | Rows"]) -> "Ids":
        """Concatenate what `gather_ids` returned for each chunk."""
        numbers = [part for part in parts if not isinstance(part, Ids)]
        if len(numbers) == len(parts):
            whole = np.concatenate(numbers)
            return cls(pa.array(whole), np.zeros(len(whole), np.bool_))
        own = [part if isinstance(part, Ids) else cls.join([part]) for part in parts]
        text = pa.concat_arrays([part.text for part in own])
        return cls(text, np.concatenate([part.quoted for part in own]))

    def take(self, rows: Rows) -> "Ids":
        return Ids(self.values.take(rows), self.quoted[rows])

    def shown(self, row: int) -> str:
        """Return an ID as the source wrote it, with its quotes."""
        value = self.text[row].as_py()
        return f'"{value}"' if self.quoted[row] else value or "null"


def gather_ids(values: list[Id]) -> Ids | Rows:
    """Return a plain array if all the IDs are whole numbers, and otherwise `Ids` of text."""
    try:
        return as_array(values, "q")
    except struct.error:
        text = pa.array([None if value is None else str(value) for value in values], pa.string())
        return Ids(text, np.array([isinstance(value, str) for value in values]))


def as_array(values: list[Any], code: str) -> NDArray[Any]:
    """Pack values by a `struct` code, three times as fast as `np.array` does.

    A value of another type raises `struct.error`.
    """
    return np.frombuffer(struct.pack(f"{len(values)}{code}", *values), code)


class Annotations(NamedTuple):
    """A list of annotations as columns, before any ID is resolved."""

    ids: Ids
    image_ids: Ids
    category_ids: Ids
    boxes_xywh: NDArray[np.float64]
    areas: NDArray[np.float64]
    crowd: NDArray[np.bool_]
    ignore: NDArray[np.bool_]
    point_counts: Rows  # of keypoints, or `DOUBTFUL`
    records: Rows
    rotated_records: Rows  # those that have a rotated box
    corners: NDArray[np.float64]  # (N, 4, 2) of those

    @classmethod
    def join(cls, parts: Iterable[tuple[Any, ...]]) -> "Annotations":
        """Concatenate what `columns_of` returned for each chunk."""
        columns = list(zip(*parts, strict=True))
        ids, image_ids, category_ids = map(Ids.join, columns[:3])
        return cls(ids, image_ids, category_ids, *map(np.concatenate, columns[3:]))


def columns_of(chunk: Chunk[Annotation]) -> tuple[Any, ...]:
    """Return a chunk's values for each field of `Annotations`, in a form that pickles quickly."""
    listed = chunk.structs  # comprehensions read fields several times faster than `values`
    boxes: list[float] = []
    for entry in listed:
        boxes += entry.bbox or NO_BOX
    return (
        gather_ids([entry.id for entry in listed]),
        gather_ids([entry.image_id for entry in listed]),
        gather_ids([entry.category_id for entry in listed]),
        as_array(boxes, "d").reshape(-1, 4),
        as_array([math.nan if entry.area is None else entry.area for entry in listed], "d"),
        as_array([entry.iscrowd for entry in listed], "?"),
        as_array([entry.ignore for entry in listed], "?"),
        as_array([0 if e.keypoints is None else _count_points(e.keypoints) for e in listed], "i"),
        chunk.records,
        *_rotated_boxes(chunk),
    )


def _rotated_boxes(chunk: Chunk[Annotation]) -> tuple[Rows, NDArray[np.float64]]:
    """Return the records that have a rotated box, and their corners."""
    rows, found = [], []
    if [entry for entry in chunk.structs if entry.corners or entry.attributes]:
        for row, entry in enumerate(chunk.structs):
            degrees = isinstance(entry.attributes, dict) and entry.attributes.get("rotation")
            if isinstance(entry.corners, list) and len(entry.corners) == 8:
                corners = entry.corners
            elif entry.bbox and _are_numbers([degrees, *entry.bbox]) and (degrees or 0) % 360:
                x, y, w, h = entry.bbox
                box = x + w / 2, y + h / 2, w, h, math.radians(degrees or 0)
                corners = from_xywhr(np.array([box])).ravel().tolist()
            else:
                continue
            if _are_numbers(corners):
                rows.append(row)
                found += corners
    return chunk.records[rows], as_array(found, "d").reshape(-1, 4, 2)


def _are_numbers(values: list[Any]) -> bool:
    return all(type(value) in (int, float) and abs(value) < MAX_BOX_VALUE for value in values)


def _count_points(keypoints: Any) -> int:
    try:
        whole = len(keypoints) % 3 == 0 and math.isfinite(sum(keypoints))
        valid = whole and VISIBILITIES.issuperset(keypoints[2::3])
        return len(keypoints) // 3 if valid else DOUBTFUL
    except (TypeError, OverflowError, KeyError):
        return DOUBTFUL
