"""One attribute's values: numbers, booleans, texts or lists, whatever they came from."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.index import Index
from ..core.splits import Rows
from ..formats.tables.files import NO_NUMBER
from ..storage.files import change_stamp
from ..words import readable

PREFIX = "attr."
MAX_ATTRIBUTES = 200  # of the images' records, of the objects' records, and of one table

Owner = Literal["image", "object"]

_MAX_LIST = 64  # a longer list is data, such as an embedding
# A zero in front, or more digits than a float holds, marks an ID.
_NUMBER = r"^[-+]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][-+]?\d+)?$"


@dataclass(frozen=True, eq=False)
class Column:
    """A value, or null, for each image or for each object."""

    name: str  # without `PREFIX`
    owner: Owner
    values: pa.Array

    def after_edits(self, index: Index) -> "Column":
        assert index.origin
        return replace(self, values=index.origin.take(self.values, self.owner == "object"))


@dataclass(frozen=True, eq=False)
class Joined:
    """The attachment of a workspace that holds the columns of its joined tables."""

    columns: Sequence[Column]
    notices: Sequence[str]
    stamps: dict[Path, object]  # of each file, when it was read
    version: str

    @property
    def paths(self) -> list[Path]:
        return list(self.stamps)

    def after_edits(self, index: Index) -> "Joined":
        return replace(self, columns=[each.after_edits(index) for each in self.columns])

    @property
    def has_changed(self) -> bool:
        """Whether a file is no longer as it was read. One that is gone has nothing new to read."""
        with suppress(OSError):
            return any(change_stamp(path.stat()) != own for path, own in self.stamps.items())
        return False


@lru_cache(1024)  # each record repeats the same few
def clean_name(name: str) -> str:
    """Return a name that can be a key of a query, where a last `!` would negate it."""
    return " ".join(readable(name).split()).rstrip("! ")


def as_text(value: object) -> str | None:
    """Write one value as a filter names it."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return None if value != value else repr(float(value)).removesuffix(".0")
    return None if value is None else readable(str(value))


def is_short_list(value: object) -> bool:
    """Whether it is a list of words or whole numbers, such as tags."""
    if not isinstance(value, list) or len(value) > _MAX_LIST:
        return False
    return all(isinstance(each, str | int) for each in value)


def from_values(values: Sequence[object]) -> pa.Array:
    """Make an array of plain values. Where the types are mixed, all of them become text."""
    kinds = set(map(type, values)) - {type(None)}
    if list in kinds:
        lists = (own if isinstance(own, list) else [own] for own in values)
        texts = ((as_text(each) or "" for each in own) for own in lists)
        unique = [list(dict.fromkeys(filter(None, map(str.strip, own)))) or None for own in texts]
        return pa.array(unique, pa.list_(pa.string()))
    if len(kinds) == 1 or kinds == {int, float}:
        with suppress(OverflowError, UnicodeError, pa.ArrowException):
            return pa.array(values)
    return pa.array(map(as_text, values), pa.string())


def typed(values: pa.Array) -> pa.Array | None:
    """Return the values as one of the four types, or None if they hold nothing of the kind.

    Texts become numbers or booleans if all of them are such. Blank text and NaN are no value.
    """
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    kind = values.type
    if pa.types.is_nested(kind):
        if kind != pa.list_(pa.string()):
            lists = (own if is_short_list(own) else None for own in values.to_pylist())
            values = from_values(list(lists))
    elif kind == pa.float64():
        values = _only_where(pc.is_finite(values), values)
    elif kind != pa.bool_():
        try:  # by way of text, a float32 of 0.1 stays 0.1
            values = _from_texts(values.cast(pa.string()))
        except pa.ArrowException:  # bytes, such as an image's
            return None
    return None if values.null_count == len(values) else values


def _from_texts(texts: pa.Array) -> pa.Array:
    encoded = pc.utf8_trim_whitespace(texts).dictionary_encode()
    distinct = _only_where(pc.not_equal(encoded.dictionary, ""), encoded.dictionary)
    numbers = _only_where(pc.invert(pc.match_substring_regex(distinct, NO_NUMBER)), distinct)
    if _all_match(numbers, "(?i)^(true|false)$"):
        distinct = pc.equal(pc.utf8_lower(numbers), "true")
    elif _all_match(numbers, _NUMBER):
        distinct = numbers_in(numbers)
        distinct = _only_where(pc.is_finite(distinct), distinct)
        if _all_match(numbers, r"^[-+]?\d+$"):
            distinct = distinct.cast(pa.int64())
    return distinct.take(encoded.indices)


def numbers_in(texts: pa.Array) -> pa.Array:
    """Return the number that each text is, or null."""
    return _only_where(pc.match_substring_regex(texts, _NUMBER), texts).cast(pa.float64())


def _all_match(texts: pa.Array, pattern: str) -> bool:
    """Whether there is a text, and each one matches."""
    return bool(pc.all(pc.match_substring_regex(texts, pattern)).as_py())


def _only_where(mask: pa.Array, values: pa.Array) -> pa.Array:
    return pc.if_else(mask, values, pa.scalar(None, values.type))


def spread(values: pa.Array, rows: Rows, count: int) -> pa.Array:
    """Put each value at its row, in an array of `count` that is null elsewhere."""
    places = np.full(count, -1)
    places[rows] = np.arange(len(rows))
    return values.take(pa.array(places, mask=places < 0))
