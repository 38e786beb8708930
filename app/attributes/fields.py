"""Attributes as fields of the query."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..core.fields import BOOLEANS, Context, Field, FieldFamily, Groups, Values, split_commas
from ..core.ranges import bins_of, in_ranges, parse_range
from ..core.splits import RowMask
from ..errors import QueryError, suggest
from ..progress import Progress, no_progress
from ..workspace import Workspace
from .columns import PREFIX, Column, Joined, numbers_in

NONE = "(none)"  # in a query, for the rows that have no value
_SUGGESTED_FROM = 5_000  # neighbouring values; comparing a typo with a million would take minutes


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
            raise QueryError(
                " ".join([f"{self.name} is not in this dataset.", remedy, *known.notices])
            )
        return known[self.name]


@dataclass(frozen=True, eq=False)
class Attribute(Field):
    """An attribute with its values. Its last group is `NONE`."""

    values: pa.Array

    def column(self, context: Context) -> pa.Array:
        return self.values


class NumberAttribute(Attribute):
    """Numbers, which are filtered by ranges."""

    def test(self, context: Context, values: Values) -> RowMask:
        texts = split_commas(values)
        # VOC writes yes and no as 1 and 0.
        numbers = ({"true": "1", "false": "0"}.get(own.lower(), own) for own in texts)
        spans = [parse_range(self.name, own) for own in numbers if own != NONE]
        return in_ranges(self._numbers, spans) | (np.isnan(self._numbers) & (NONE in texts))

    def sort_values(self, context: Context) -> NDArray[Any]:
        return self._numbers

    def groups(self, context: Context) -> Groups:
        return self._groups

    @cached_property
    def _numbers(self) -> NDArray[np.float64]:
        return np.asarray(self.values.to_numpy(zero_copy_only=False), np.float64)

    @cached_property
    def _groups(self) -> Groups:
        codes, labels = bins_of(self._numbers)
        return Groups(np.where(codes < 0, len(labels), codes), [*labels, NONE])


@dataclass(frozen=True)
class _Labels(Sequence[str]):
    """Texts that stay in Arrow. A million of them would take 70 MB as a list."""

    texts: pa.Array

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, at: Any) -> Any:
        return self.texts[at].to_pylist() if isinstance(at, slice) else self.texts[at].as_py()


class TextAttribute(Attribute):
    """Texts or booleans, or a list of texts in each row. A list passes if one of its texts does."""

    def test(self, context: Context, values: Values) -> RowMask:
        codes, _, rows = self._groups
        passing = self.labels_named(values).take(codes)
        if rows is None:
            return passing
        return np.bincount(rows[passing], minlength=len(self.values)) > 0

    def sort_values(self, context: Context) -> NDArray[Any]:
        codes, labels, rows = self._groups
        if rows is not None:  # a list goes by whichever of its texts comes first
            firsts = np.full(len(self.values), len(labels) - 1, codes.dtype)
            np.minimum.at(firsts, rows, codes)
            codes = firsts
        return np.where(codes == len(labels) - 1, np.nan, codes)

    def column(self, context: Context) -> pa.Array:
        has_lists = pa.types.is_list(self.values.type)
        return pc.binary_join(self.values, "; ") if has_lists else self.values

    def groups(self, context: Context) -> Groups:
        return self._groups

    def labels_named(self, values: Values) -> RowMask:
        """Return the labels that a filter's values name. A range finds the numbers among them."""
        labels, texts = self._groups.labels, [text.strip() for text in values]
        spellings = {text: self._spellings(text) for text in (*texts, *split_commas(texts))}
        candidates = pa.array(chain(*spellings.values()), pa.string())
        found = pc.indices_nonzero(pc.is_in(self._texts, candidates)).to_pylist()
        known = {labels[code]: code for code in found}
        named = np.zeros(len(labels), np.bool_)
        for part in chain(*([text] if text in known else split_commas([text]) for text in texts)):
            if codes := [known[own] for own in spellings[part] if own in known]:
                named[codes[0]] = True
            elif ".." in part and (numbers := numbers_in(self._texts)).drop_null():
                named |= in_ranges(numbers.to_numpy(False), [parse_range(self.name, part)])
            else:
                first = max(0, bisect(labels, part) - _SUGGESTED_FROM // 2)
                remedy = suggest(part, labels, labels[first : first + _SUGGESTED_FROM])
                raise QueryError(f"{self.name}={part} is not in this dataset. {remedy}")
        return named

    def _spellings(self, text: str) -> list[str]:
        if self.values.type == pa.bool_():
            return [BOOLEANS.get(text.lower(), text.lower())]
        return [text, text.replace(" ", "+")]  # a plus sign in a URL arrives as a space

    @cached_property
    def _texts(self) -> pa.Array:
        """The different values: any numbers by their size, the other texts, and then `NONE`."""
        if self.values.type == pa.bool_():
            return pa.array(["false", "true", NONE])
        texts = self.values.flatten() if pa.types.is_list(self.values.type) else self.values
        texts = texts.filter(pc.not_equal(texts, NONE)).unique()
        table = pa.table({"number": numbers_in(texts), "text": texts})
        order = pc.sort_indices(table, [("number", "ascending"), ("text", "ascending")])
        return pa.concat_arrays([texts.take(order), pa.array([NONE])])

    @cached_property
    def _groups(self) -> Groups:
        texts, rows = self.values, None
        if pa.types.is_list(texts.type):
            lists = texts.fill_null([NONE])
            texts, rows = lists.flatten(), lists.value_parent_indices().to_numpy()
        codes = pc.index_in(texts.cast(pa.string()).fill_null(NONE), self._texts).to_numpy()
        return Groups(codes, _Labels(self._texts), rows)


class Attributes(dict[str, Attribute]):
    """Fields by name. One whose name is taken is `attr.image.NAME` or `attr.object.NAME`."""

    def __init__(
        self, earlier: dict[str, Attribute], columns: Sequence[Column], notices: Sequence[str] = ()
    ) -> None:
        super().__init__(earlier)
        self.notices = list(notices)  # about keys of the records that are left out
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
    return workspace.cache.get(("joined", joined), lambda _: Attributes({}, joined.columns))


def attributes_of(workspace: Workspace, progress: Progress = no_progress) -> Attributes:
    """Return all of a dataset's attributes: the joined tables', and then the records'."""

    def read(report: Progress) -> Attributes:
        from .records import record_columns  # every query imports this module

        return Attributes(joined_fields(workspace), *record_columns(workspace, report))

    return workspace.cache.get(("attributes", workspace.attached(Joined)), read, progress)


FIELDS = (FieldFamily(PREFIX, lambda name: _Named(name, "image", sorts=True, is_slow=True)),)
