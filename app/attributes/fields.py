"""Attributes as fields of the query."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..core.fields import BOOLEANS, Context, Field, FieldFamily, Groups, Values, split_commas
from ..core.ranges import bins_of, in_ranges, parse_range
from ..core.splits import RowMask, Rows
from ..errors import QueryError, suggest
from ..progress import Progress, no_progress
from ..workspace import Workspace
from .columns import PREFIX, Column, Joined, numbers_in

NONE = "(none)"  # in a query, for the rows that have no value
_SUGGESTED_FROM = 5_000  # values; comparing a mistake with a million would take minutes


@dataclass(frozen=True)
class _Named(Field):
    """An attribute of which only the name is known, since a query is read without a dataset."""

    def bind(self, context: Context) -> Field:
        joined = joined_fields(context.workspace)
        if self.name in joined:  # so the records need not be read
            return joined[self.name]
        known = attributes_of(context.workspace, context.progress)
        if self.name not in known:
            remedy = "It has no attributes. Join a table of them, as --attributes or attributes=."
            remedy = suggest(self.name, list(known)) if known else remedy
            raise QueryError(f"{self.name} is not in this dataset. {remedy}")
        return known[self.name]


@dataclass(frozen=True, eq=False)
class Attribute(Field):
    """An attribute with its values."""

    values: pa.Array

    def column(self, context: Context) -> pa.Array:
        return self.values

    def groups(self, context: Context) -> Groups:
        return self._groups

    @cached_property
    def _groups(self) -> Groups:
        """The last group has the rows without a value."""
        codes, labels, rows = self._groups_of_values()
        if rows is not None:
            missing = np.flatnonzero(self._missing)
            codes, rows = np.append(codes, np.full(len(missing), -1)), np.append(rows, missing)
        if NONE in labels:  # as a value of the user's own
            return Groups(np.where(codes < 0, labels.index(NONE), codes), labels, rows)
        return Groups(np.where(codes < 0, len(labels), codes), [*labels, NONE], rows)

    def _groups_of_values(self) -> Groups:
        raise NotImplementedError

    @property
    def _missing(self) -> RowMask:
        return np.asarray(self.values.is_null())


class NumberAttribute(Attribute):
    """Numbers, which are filtered by ranges."""

    @cached_property
    def _numbers(self) -> NDArray[np.float64]:
        return np.asarray(self.values.to_numpy(zero_copy_only=False), np.float64)

    def test(self, context: Context, values: Values) -> RowMask:
        texts = split_commas(values)
        # VOC writes yes and no as 1 and 0.
        numbers = ({"true": "1", "false": "0"}.get(own.lower(), own) for own in texts)
        spans = [parse_range(self.name, own) for own in numbers if own != NONE]
        return in_ranges(self._numbers, spans) | (self._missing & (NONE in texts))

    def sort_values(self, context: Context) -> NDArray[Any]:
        return self._numbers

    def _groups_of_values(self) -> Groups:
        return Groups(*bins_of(self._numbers))


class TextAttribute(Attribute):
    """Texts or booleans, or a list of texts in each row. A list passes if one of its texts does."""

    def test(self, context: Context, values: Values) -> RowMask:
        codes, labels, rows = self._groups
        wanted = np.zeros(len(labels), np.bool_)
        for text in values:
            parts = [text.strip()] if text.strip() in self._places else split_commas([text])
            for part in parts:
                wanted[self._named_by(part)] = True
        if rows is None:
            return wanted.take(codes)
        return np.bincount(rows[wanted.take(codes)], minlength=len(self.values)) > 0

    def sort_values(self, context: Context) -> NDArray[Any]:
        codes, _, rows = self._groups
        if rows is not None:  # a list goes by whichever of its texts comes first
            firsts = np.full(len(self.values), np.inf)
            np.minimum.at(firsts, rows, codes)
            return np.where(self._missing, np.nan, firsts)
        return np.where(self._missing, np.nan, codes)

    def column(self, context: Context) -> pa.Array:
        return pc.binary_join(self.values, "; ") if self._has_lists else self.values

    @property
    def _has_lists(self) -> bool:
        return bool(pa.types.is_list(self.values.type))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {label: place for place, label in enumerate(self._groups.labels)}

    def _named_by(self, text: str) -> int | RowMask:
        """Return a value's place among the labels. Among mixed values, a range finds numbers."""
        spellings = [text, text.replace(" ", "+")]  # a plus sign in a URL arrives as a space
        if self.values.type == pa.bool_():
            word = BOOLEANS.get(text.lower(), text.lower())
            spellings.append(word)
        for spelling in spellings:
            if spelling in self._places:
                return self._places[spelling]
        if ".." in text and (numbers := numbers_in(pa.array(self._groups.labels))).drop_null():
            return in_ranges(numbers.to_numpy(False), [parse_range(self.name, text)])
        known = self._groups.labels[:_SUGGESTED_FROM]
        raise QueryError(f"{self.name}={text} is not in this dataset. {suggest(text, known)}")

    def _groups_of_values(self) -> Groups:
        rows: Rows | None = None
        texts = self.values
        if self._has_lists:
            rows, texts = texts.value_parent_indices().to_numpy(), texts.flatten()
        is_boolean = texts.type == pa.bool_()
        labels = pa.array([False, True]) if is_boolean else _in_order(texts.unique().drop_null())
        codes = pc.index_in(texts, labels).fill_null(-1).to_numpy()
        return Groups(codes, labels.cast(pa.string()).to_pylist(), rows)


def _in_order(texts: pa.Array) -> pa.Array:
    """Sort any numbers by their size, and the other texts after them."""
    table = pa.table({"number": numbers_in(texts), "text": texts})
    return texts.take(pc.sort_indices(table, [("number", "ascending"), ("text", "ascending")]))


class _Attributes(dict[str, Attribute]):
    """Fields by name. One whose name is taken is `attr.image.NAME` or `attr.object.NAME`."""

    def __init__(self, columns: Sequence[Column], earlier: dict[str, Attribute]) -> None:
        super().__init__(earlier)
        for own in columns:
            name = PREFIX + own.name
            while name in self:
                name = f"{PREFIX}{own.owner}.{name.removeprefix(PREFIX)}"
            is_number = own.values.type in (pa.int64(), pa.float64())
            kind = NumberAttribute if is_number else TextAttribute
            self[name] = kind(name, own.owner, own.values, sorts=True)
        self.nbytes = sum(own.values.nbytes + 16 * len(own.values) for own in columns)


def joined_fields(workspace: Workspace) -> dict[str, Attribute]:
    """Return the attributes of the joined tables, for which no record has to be read."""
    if not (joined := workspace.attached(Joined)):
        return {}
    return workspace.cache.get(("joined", joined), lambda _: _Attributes(joined.columns, {}))


def attributes_of(workspace: Workspace, progress: Progress = no_progress) -> dict[str, Attribute]:
    """Return all of a dataset's attributes: the joined tables', and then the records'."""

    def read(report: Progress) -> _Attributes:
        from .records import record_columns  # every query imports this module

        return _Attributes(record_columns(workspace, report), joined_fields(workspace))

    return workspace.cache.get(("attributes", workspace.attached(Joined)), read, progress)


FIELDS = (FieldFamily(PREFIX, lambda name: _Named(name, "image", sorts=True, is_slow=True)),)
