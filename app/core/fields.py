"""Fields: named columns on images, objects or predictions, by which a query filters and sorts.

A feature lists its fields as `FIELDS` in one module, which is named in `FEATURES`. Each is then a
key of the query, with negation, and can be sorted, counted, grouped and exported.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import QueryError, suggest
from ..progress import Progress, no_progress
from ..workspace import Workspace
from .index import Index
from .predictions import Matches, Predictions
from .ranges import Range, bins_of, in_ranges, parse_range, range_text
from .splits import RowMask, Rows

FEATURES = (
    "core.index_fields",
    "saved.fields",
    "edits.fields",
    "checks.fields",
    "evaluation.fields",
    "evaluation.label_issues.fields",
    "evaluation.classifiers.fields",
    "similarity.fields",
    "anchors.fields",
    "anchors.simulation.fields",
    "attributes.fields",
)

Level = Literal["image", "object", "prediction"]
Values = tuple[Any, ...]  # of one key in a query, as its `parse` gives them

BOOLEANS = {"yes": "true", "1": "true", "no": "false", "0": "false"}


@dataclass(frozen=True)
class Context:
    """What a field is computed from."""

    workspace: Workspace
    settings: Mapping[str, Any] = field(default_factory=dict)  # the query's, such as `iou`
    progress: Progress = no_progress

    @property
    def index(self) -> Index:
        return self.workspace.index


@dataclass(frozen=True)
class Key:
    """A key of the query. Its values are kept as they were typed, unless a subclass reads them."""

    name: str

    def parse(self, texts: Sequence[str]) -> Values:
        """Read all the texts that a query gives for this key, or raise `QueryError`."""
        return tuple(texts)

    def text(self, value: Any) -> str:
        """Write one value so that `parse` reads it again."""
        return str(value)


@dataclass(frozen=True)
class Setting(Key):
    """A key with one value, which selects nothing by itself: `sort` or `iou`, for example."""

    read: Callable[[str, str], object]  # takes the key's name and its text

    def parse(self, texts: Sequence[str]) -> Values:
        return (self.read(self.name, only_one(self.name, texts)),)


class Groups(NamedTuple):
    """A field's rows in groups. Each label is a value of the filter that lists its group."""

    codes: Rows  # for each row, a place in `labels`, or -1
    labels: Sequence[str]
    rows: Rows | None = None  # the row of each code, where a row can be in several groups


@dataclass(frozen=True)
class Field(Key):
    """A column with a value for each image, object or prediction."""

    level: Level
    filters: bool = field(default=True, kw_only=True)
    sorts: bool = field(default=False, kw_only=True)
    facet: Sequence[str] = field(default=(), kw_only=True)  # values that the sidebar counts
    is_slow: bool = field(default=False, kw_only=True)  # it is computed with a progress bar
    needs_recipe: bool = field(default=False, kw_only=True)

    def bind(self, context: Context) -> "Field":
        """Return the field as this dataset has it. Most are the same in every dataset."""
        return self

    def version(self, context: Context, values: Values) -> Hashable:
        """Return what changes with the rows that have these values, if that is not the files."""
        return None

    def test(self, context: Context, values: Values) -> RowMask:
        """Return the rows that have one of the values. The caller must not change the result."""
        raise NotImplementedError

    def test_predictions(self, context: Context, values: Values, matches: Matches) -> RowMask:
        """Do as `test` does for false positives, which by default go by the object they lie on."""
        return np.asarray(np.append(self.test(context, values), False)[matches.matched_objects])

    def sort_values(self, context: Context) -> NDArray[Any]:
        """Return a number for each row. NaN comes last, in both directions."""
        raise NotImplementedError

    def image_sort_values(self, context: Context) -> NDArray[np.float64]:
        """For a field of objects, return what each image has beside its objects' values, or NaN."""
        return np.full(len(context.index.items), np.nan)

    def column(self, context: Context) -> pa.Array:
        """Return the value of each row, for a table."""
        raise QueryError(f"{self.name} is a filter, and has no value to list.")

    def groups(self, context: Context) -> Groups:
        """Put each row in a group, for a breakdown."""
        raise QueryError(f"Nothing can be grouped by {self.name}.")


@dataclass(frozen=True)
class NumberField(Field):
    """Numbers, which are filtered by ranges. NaN is in no range."""

    compute: Callable[[Context], NDArray[Any]]
    named_ranges: Mapping[str, Range] = field(default_factory=dict, kw_only=True)
    bands: Sequence[str] = field(default=(), kw_only=True)  # ranges to group by, if not even ones
    # A prediction's own value, where that is not the value of the object that it lies on.
    of_predictions: Callable[[Predictions], NDArray[Any]] | None = field(default=None, kw_only=True)

    def parse(self, texts: Sequence[str]) -> Values:
        return tuple(
            parse_range(self.name, part, self.named_ranges) for part in split_commas(texts)
        )

    def text(self, value: Range) -> str:
        return range_text(value, self.named_ranges)

    def test(self, context: Context, values: Values) -> RowMask:
        def passing(_: Progress) -> RowMask:
            return in_ranges(self.compute(context), values)

        if len(values) == 1 and values[0] in self.named_ranges.values():  # the sidebar counts these
            return context.workspace.cache.get(("range", self.name, values), passing)
        return passing(context.progress)

    def test_predictions(self, context: Context, values: Values, matches: Matches) -> RowMask:
        if self.of_predictions is None:
            return super().test_predictions(context, values, matches)
        return in_ranges(self.of_predictions(matches.predictions), values)

    def sort_values(self, context: Context) -> NDArray[Any]:
        return self.compute(context)

    def column(self, context: Context) -> pa.Array:
        return pa.array(self.compute(context), from_pandas=True)

    def groups(self, context: Context) -> Groups:
        if not self.filters:
            return super().groups(context)
        if not (labels := list(self.named_ranges or self.bands)):
            return Groups(*bins_of(self.compute(context)))
        masks = [self.test(context, (span,)) for span in self.parse(labels)]
        return Groups(np.select(masks, range(len(masks)), -1), labels)


class _WordField(Field):
    """A field whose filter takes some of a few words."""

    choices: Sequence[str]

    def parse(self, texts: Sequence[str]) -> Values:
        return tuple(read_choice(self.name, part, self.choices) for part in split_commas(texts))


@dataclass(frozen=True)
class ChoiceField(_WordField):
    """One of a few words. `compute` gives each row's index in `choices`, or -1 for none."""

    compute: Callable[[Context], NDArray[Any]]
    choices: Sequence[str]

    def test(self, context: Context, values: Values) -> RowMask:
        codes = self.compute(context)
        masks = [codes == self.choices.index(word) for word in set(values)]
        return np.asarray(masks[0] if len(masks) == 1 else np.logical_or.reduce(masks))

    def sort_values(self, context: Context) -> NDArray[Any]:
        codes = self.compute(context)
        return np.where(codes < 0, np.nan, codes)

    def column(self, context: Context) -> pa.Array:
        codes = self.compute(context)
        return pa.array(self.choices, pa.string()).take(pa.array(codes, mask=codes < 0))

    def groups(self, context: Context) -> Groups:
        return Groups(self.compute(context), self.choices)


@dataclass(frozen=True)
class BooleanField(ChoiceField):
    """`true` or `false`. `compute` gives booleans."""

    choices: Sequence[str] = ("false", "true")

    def parse(self, texts: Sequence[str]) -> Values:
        return super().parse([BOOLEANS.get(part.lower(), part) for part in split_commas(texts)])

    def column(self, context: Context) -> pa.Array:
        return pa.array(self.compute(context))

    def groups(self, context: Context) -> Groups:
        return Groups(self.compute(context).astype(np.int8), self.choices)


@dataclass(frozen=True)
class FilterField(Field):
    """A filter that is no plain column, such as `search`. `find` takes the values as typed."""

    find: Callable[[Context, Values], RowMask]
    read: Callable[[str, Sequence[str]], Values] | None = field(default=None, kw_only=True)

    def parse(self, texts: Sequence[str]) -> Values:
        return self.read(self.name, texts) if self.read else tuple(texts)

    def test(self, context: Context, values: Values) -> RowMask:
        return self.find(context, values)


@dataclass(frozen=True)
class TagField(Field):
    """Any number of words on images and on objects, as flags and findings are.

    A tag on an image counts for each of its objects.
    """

    def tagged(self, context: Context, values: Values) -> tuple[Rows, Rows]:
        """Return the rows of the images, and of the objects, that have one of the tags."""
        raise NotImplementedError


@dataclass(frozen=True)
class OutcomeField(_WordField):
    """`outcome`, which also decides whether a selection lists objects or false positives."""

    matches: Callable[[Context], Matches]
    choices: Sequence[str]


@dataclass(frozen=True)
class FieldFamily(Key):
    """The fields that a dataset itself names, after a prefix such as `attr.`, which is `name`."""

    member: Callable[[str], Field]  # by its whole name. Its `bind` finds it in a dataset


@cache
def all_keys() -> dict[str, Key]:
    """Every feature's fields and settings by name, in the order in which a query is written."""
    modules = (import_module(f"..{name}", __package__) for name in FEATURES)
    return {key.name: key for module in modules for key in module.FIELDS}


def find_key(name: str) -> Key | None:
    """Return the field or the setting of that name, if there is one."""
    prefix, dot, rest = name.partition(".")
    found = all_keys().get(prefix + dot)
    if isinstance(found, FieldFamily):
        return found.member(name) if rest else None
    return found


def field_names(test: Callable[[Field], bool]) -> list[str]:
    """List the fields that pass a test."""
    return [name for name, key in all_keys().items() if isinstance(key, Field) and test(key)]


def field_of(context: Context, name: str) -> Field:
    """Return a field as the dataset has it, or raise `QueryError`."""
    if not isinstance(found := find_key(name), Field):
        raise QueryError(f"{name!r} is not a field. {suggest_field(name, field_names(bool))}")
    return found.bind(context)


def suggest_field(name: str, known: Sequence[str]) -> str:
    """Offer the known names, and the prefix that a dataset's own fields need."""
    prefixes = [key.name for key in all_keys().values() if isinstance(key, FieldFamily)]
    spellings = " or ".join(prefix + name for prefix in prefixes)
    return f"{suggest(name, known)} For a field of your own, write {spellings}."


def split_commas(texts: Sequence[str]) -> list[str]:
    return [part.strip() for text in texts for part in text.split(",")]


def only_one(name: str, texts: Sequence[str]) -> str:
    if len(set(texts)) > 1:
        raise QueryError(f"{name} takes one value, but was given {' and '.join(texts[:2])}.")
    return texts[0].strip()


def as_word(text: str) -> str:
    """Spell `Poor fit` or `poor_fit` as `poor-fit`."""
    return text.lower().replace(" ", "-").replace("_", "-")


def read_choice(name: str, text: str, choices: Sequence[str]) -> str:
    if (word := as_word(text)) not in choices:
        raise QueryError(f"{name}={word} is not understood. {suggest(word, choices)}")
    return word


def read_whole(name: str, text: str, least: int = 0) -> int:
    if not (text.isdecimal() and len(text) <= 18 and int(text) >= least):
        raise QueryError(f"{name}={text} is not a whole number from {least}, of up to 18 digits.")
    return int(text)
