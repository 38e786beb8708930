"""COCO's records as typed fields, decoded a chunk at a time so that a bad one spoils no other."""

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Annotated, Any, Generic, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...core.records import RecordWriter, decode_any
from ...core.splits import MAX_SIDE, Finding, Rows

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


class Caption(msgspec.Struct, gc=False):
    """The fields that are read of an annotation in a captions file."""

    image_id: Id = None
    caption: str | None = None


class Panoptic(msgspec.Struct, gc=False):
    """The fields that are read of an annotation in a panoptic file, apart from its segments."""

    image_id: Id = None
    file_name: str | None = None


class CategoryRecord(msgspec.Struct, gc=False):
    """The fields that are read of an entry in `categories`."""

    id: Id = None
    name: str | int | None = None
    supercategory: str | int | None = None
    keypoints: list[str | int] | None = None
    skeleton: Any = None
    frequency: Any = None


_EXPECTED = {
    "bbox": "four numbers",
    "area": "a number",
    "caption": "text",
    "keypoints": "a list of names",
    "iscrowd": "0 or 1",
    "ignore": "0 or 1",
    "width": f"a whole number up to {MAX_SIDE:,}",
    "height": f"a whole number up to {MAX_SIDE:,}",
}
R = TypeVar("R", Image, Annotation, Caption, Panoptic, CategoryRecord)


@dataclass(frozen=True)
class Chunk(Generic[R]):
    """Decoded records, each with its number in the record store."""

    structs: list[R]
    records: Rows

    def values(self, field: str) -> list[Any]:
        return list(map(attrgetter(field), self.structs))

    @classmethod
    def join(cls, chunks: Iterable["Chunk[R]"]) -> "Chunk[R]":
        read = list(chunks)
        structs = [entry for chunk in read for entry in chunk.structs]
        return cls(structs, np.concatenate([chunk.records for chunk in read]))


def decode_chunks(
    raws: Sequence[msgspec.Raw],
    kind: type[R],
    key: str,
    records: RecordWriter,
    findings: list[Finding],
    progress: Callable[[float], None] = lambda done: None,
    first: int = 0,
) -> Iterator[Chunk[R]]:
    """Store and decode the list named `key` from index `first` on, in one chunk at least."""
    for start in range(first, len(raws) or 1, CHUNK):
        progress((start - first) / (len(raws) - first or 1))
        part = raws[start : start + CHUNK]
        numbers, text = records.add(part)
        yield decode_chunk(part, text, numbers, kind, key, start, findings)


def decode_chunk(
    raws: Sequence[msgspec.Raw],
    text: bytes,
    numbers: Rows,
    kind: type[R],
    key: str,
    start: int,
    findings: list[Finding],
) -> Chunk[R]:
    """Decode records. A field of the wrong type, or a record that is no object, is left out.

    Args:
        text: The records, with a newline between.
        start: The first one's index in the list named `key`.
    """
    decoder = msgspec.json.Decoder(kind, strict=False)
    with suppress(msgspec.DecodeError):
        return Chunk(decoder.decode_lines(text), numbers)
    structs, kept = [], []
    for offset, raw in enumerate(raws):
        entry, faults = _salvage(raw, kind, decoder)
        for fault in faults:
            message = f"{key}[{start + offset}] {fault}"
            findings.append(Finding("bad-record", "error", message, record=numbers[offset]))
        if entry is not None:
            structs.append(entry)
            kept.append(offset)
    return Chunk(structs, numbers[kept])


def _salvage(
    raw: msgspec.Raw, kind: type[R], decoder: msgspec.json.Decoder[R]
) -> tuple[R | None, list[str]]:
    try:
        return decoder.decode(raw), []
    except msgspec.DecodeError:
        pass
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
