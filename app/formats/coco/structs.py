"""COCO's records as typed fields, and as columns."""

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
from .annotations import Id, as_array, gather_ids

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
    def join(cls, parts: Sequence[Rows | list[Id]]) -> "Ids":
        """Concatenate what `gather_ids` returned for each chunk."""
        numbers = [part for part in parts if not isinstance(part, list)]
        if len(numbers) == len(parts):
            whole = np.concatenate(numbers)
            return cls(pa.array(whole), np.zeros(len(whole), np.bool_))
        own = [cls._of_text(part) if isinstance(part, list) else cls.join([part]) for part in parts]
        text = pa.concat_arrays([part.text for part in own])
        return cls(text, np.concatenate([part.quoted for part in own]))

    @classmethod
    def _of_text(cls, values: list[Id]) -> "Ids":
        text = pa.array([None if value is None else str(value) for value in values], pa.string())
        return cls(text, np.array([isinstance(value, str) for value in values]))

    def take(self, rows: Rows) -> "Ids":
        return Ids(self.values.take(rows), self.quoted[rows])

    def shown(self, row: int) -> str:
        """Return an ID as the source wrote it, with its quotes."""
        value = self.text[row].as_py()
        return f'"{value}"' if self.quoted[row] else value or "null"


class Images(NamedTuple):
    """A list of images as columns."""

    ids: Ids
    licences: Ids
    file_names: pa.Array
    urls: pa.Array
    credit_urls: pa.Array
    sizes_wh: Rows  # 0 for a side that is not given
    records: Rows

    @classmethod
    def join(cls, parts: Iterable[tuple[Any, ...]]) -> "Images":
        """Concatenate what `image_columns` returned for each chunk."""
        columns = list(zip(*parts, strict=True))
        joins = [Ids.join] * 2 + [pa.concat_arrays] * 3 + [np.concatenate] * 2
        return cls(*(join(own) for join, own in zip(joins, columns, strict=True)))

    def take(self, rows: Rows) -> "Images":
        columns: Iterable[Any] = self
        taken: list[Any] = [c[rows] if isinstance(c, np.ndarray) else c.take(rows) for c in columns]
        return Images(*taken)


def image_columns(listed: list[Image], records: Rows) -> tuple[Any, ...]:
    """Return the values for each field of `Images`."""
    sides = [side or 0 for entry in listed for side in (entry.width, entry.height)]
    return (
        gather_ids([entry.id for entry in listed]),
        gather_ids([entry.license for entry in listed]),
        pa.array([entry.file_name for entry in listed], pa.string()),
        pa.array([entry.coco_url for entry in listed], pa.string()),
        pa.array([entry.flickr_url for entry in listed], pa.string()),
        as_array(sides, "i").reshape(-1, 2),
        records,
    )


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
