"""The fields that the index has by itself, and the settings of every query."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import QueryError, suggest
from .fields import (
    BooleanField,
    Context,
    Field,
    FilterField,
    Groups,
    NumberField,
    Setting,
    Values,
    field_names,
    find_key,
    only_one,
    read_choice,
    read_whole,
    split_commas,
)
from .index import Index, Origin
from .predictions import Matches
from .ranges import ASPECTS, SIZES, Range
from .splits import RowMask

T = TypeVar("T")


@dataclass(frozen=True)
class CategoryField(Field):
    """`category` or `supercategory`: of an object, or of an image where that has one label."""

    def bind(self, context: Context) -> Field:
        return self if context.index.has_objects else replace(self, level="image")

    def test(self, context: Context, values: Values) -> RowMask:
        return in_categories(context.index, category_terms(context.index, self.name, values))

    def test_predictions(self, context: Context, values: Values, matches: Matches) -> RowMask:
        rows = list(chain(*category_terms(context.index, self.name, values)))
        return np.isin(matches.predictions.categories, rows)

    def sort_values(self, context: Context) -> NDArray[Any]:
        index = context.index
        return index.object_categories if index.has_objects else index.item_categories

    def column(self, context: Context) -> pa.Array:
        rows = self.sort_values(context)
        names = context.index.categories["name" if self.name == "category" else "supercategory"]
        return names.take(pa.array(rows, mask=rows < 0)).combine_chunks()

    def groups(self, context: Context) -> Groups:
        rows, categories = self.sort_values(context), context.index.categories
        if self.name == "category":
            return Groups(rows, context.index.category_names)
        names = categories["supercategory"].to_pylist()
        places = {name: k for k, name in enumerate(dict.fromkeys(filter(None, names)))}
        return Groups(np.array([*(places.get(name, -1) for name in names), -1])[rows], list(places))


@dataclass(frozen=True)
class _Crowd(BooleanField):
    def test_predictions(self, context: Context, values: Values, matches: Matches) -> RowMask:
        return np.full(len(matches.predictions), "false" in values)


@dataclass(frozen=True)
class _Split(Field):
    """Splits may overlap. An image's value is its own split, and the filter takes any of them."""

    def test(self, context: Context, values: Values) -> RowMask:
        masks = _look_up(self.name, values, context.index.split_members)
        return np.asarray(np.logical_or.reduce(masks))

    def column(self, context: Context) -> pa.Array:
        return pa.array(context.index.split_names).take(context.index.item_splits)

    def groups(self, context: Context) -> Groups:
        return Groups(context.index.item_splits, context.index.split_names)


def category_terms(index: Index, key: str, names: Sequence[str]) -> list[list[int]]:
    """Return the categories' rows for each name that a key gives. One name may mean several."""
    if not names:
        return []
    columns = ["supercategory"] if key == "supercategory" else ["source_name", "name"]
    known: dict[str, list[int]] = {}
    for name in columns:
        rows: dict[str, list[int]] = {}
        for row, value in enumerate(index.categories[name].to_pylist()):
            if value:
                rows.setdefault(value, []).append(row)
        known |= rows
    if index.origin and key != "supercategory":
        known |= _former_names(index, index.origin, key, names, known)
    return _look_up(key, names, known)


def _former_names(
    index: Index, origin: Origin, key: str, asked: Sequence[str], known: Mapping[str, object]
) -> dict[str, list[int]]:
    """A link outlasts a rename. After a merge, the name would select more than it used to."""
    found = {}
    for old, name in enumerate(origin.index.category_names):
        row = int(origin.new_categories[old])
        if name in known or row < 0 or name not in (*asked, *split_commas(asked)):
            continue
        if origin.categories[row] != old:
            heir = index.category_names[row]
            raise QueryError(f"An edit has merged {name} into {heir}. Give {key}={heir}.")
        found[name] = [row]
    return found


def in_categories(index: Index, terms: list[list[int]]) -> RowMask:
    """Return the objects of these categories, or the images where each has one label."""
    wanted = np.zeros(len(index.categories) + 1, np.bool_)  # the last stands for "no label"
    wanted[list(chain(*terms))] = True
    return wanted.take(index.object_categories if index.has_objects else index.item_categories)


def images_with(index: Index, rows: RowMask) -> RowMask:
    """Return the images that hold one of these objects, or that have one of these labels."""
    if not index.has_objects:
        return rows
    images = np.zeros(len(index.items), np.bool_)
    images[index.object_items.compress(rows)] = True
    return images


def _look_up(key: str, given: Sequence[str], known: Mapping[str, T]) -> list[T]:
    """Resolve each name, or each of a comma-separated list where the whole is no name."""
    # A plus sign that was not percent-encoded arrives as a space.
    spelt = {name.replace("+", " "): name for name in known} | {name: name for name in known}
    names = [
        spelt.get(name, name)
        for value in given
        for name in ([value] if value in spelt else split_commas([value]))
    ]
    for name in names:
        if name not in known:
            raise QueryError(f"{key}={name} is not in this dataset. {suggest(name, list(known))}")
    return [known[name] for name in dict.fromkeys(names)]


def _without(context: Context, names: Values) -> RowMask:
    index = context.index
    return ~images_with(index, in_categories(index, category_terms(index, "without", names)))


def _has_id(table: pa.Table, given: Values) -> RowMask:
    """Match IDs with or without their split: `17` finds `test/17`."""
    wanted, ids = pa.array([*given, *split_commas(given)]), table["id"]
    unqualified = pc.replace_substring_regex(ids, "^[^/]*/", "", max_replacements=1)
    return _mask(pc.is_in(ids, wanted)) | _mask(pc.is_in(unqualified, wanted))


def _search(context: Context, texts: Values) -> RowMask:
    index = context.index
    captions = index.items["captions"]
    found = np.zeros(len(index.items), np.bool_)
    for text in texts:
        found |= _mask(pc.match_substring(index.items["file_name"], text, ignore_case=True))
        found |= _ends_with_id(index.items, text)
        found[index.object_items[_ends_with_id(index.objects, text)]] = True
        in_caption = pc.match_substring(pc.list_flatten(captions), text, ignore_case=True)
        found[pc.list_parent_indices(captions).filter(in_caption).to_numpy()] = True
    return found


def _ends_with_id(table: pa.Table, text: str) -> RowMask:
    return _mask(pc.equal(table["id"], text)) | _mask(pc.ends_with(table["id"], f"/{text}"))


def _mask(values: pa.ChunkedArray) -> RowMask:
    return np.array(values.fill_null(False).to_numpy(), np.bool_)


def _box_field(name: str, named_ranges: Mapping[str, Range], sorts: bool = False) -> NumberField:
    return NumberField(
        name,
        "object",
        lambda context: context.index.measured(name),
        named_ranges=named_ranges,
        facet=tuple(named_ranges),
        sorts=sorts,
        of_predictions=lambda predictions: predictions.measured(name),
    )


def _read_sort(name: str, text: str) -> str:
    """A dataset's own fields keep their letter case."""
    for spelling in (text, text.lower()):
        found = find_key(spelling.removeprefix("-"))
        if isinstance(found, Field) and found.sorts:
            return spelling
    sorts = field_names(lambda each: each.sorts)
    raise QueryError(f"{name}={text.lower()} is not understood. {suggest(text.lower(), sorts)}")


def shuffled(count: int, context: Context) -> NDArray[np.int64]:
    """Return a random number for each of `count` rows, by the query's seed."""
    # numpy keeps a bit generator's raw stream the same in every release, so links keep their order.
    bits = np.random.PCG64(context.settings.get("seed", 0))
    return (bits.random_raw(count) >> np.uint64(1)).astype(np.int64)


def _name_ranks(context: Context) -> NDArray[np.int64]:
    return np.asarray(pc.rank(context.index.items["file_name"], tiebreaker="dense"), np.int64)


_sort_only = partial(NumberField, filters=False, sorts=True)

FIELDS = (
    CategoryField("category", "object", sorts=True),
    CategoryField("supercategory", "object"),
    Setting("match", partial(read_choice, choices=("any", "all", "none"))),
    FilterField("without", "image", _without),
    _box_field("size", SIZES),
    _box_field("aspect", ASPECTS, sorts=True),
    _box_field("angle", {}, sorts=True),  # degrees clockwise, from −45 to 45
    _box_field("centre_x", {}),  # from 0 at the image's left to 1 at its right
    _box_field("centre_y", {}),
    _Crowd("crowd", "object", lambda context: context.index.crowd, facet=("false", "true")),
    _Split("split", "image"),
    NumberField("objects", "image", lambda context: context.index.object_counts, sorts=True),
    NumberField("image_width", "image", lambda context: context.index.sizes_wh[:, 0]),
    NumberField("image_height", "image", lambda context: context.index.sizes_wh[:, 1]),
    FilterField("id", "image", lambda context, ids: _has_id(context.index.items, ids)),
    FilterField("object_id", "object", lambda context, ids: _has_id(context.index.objects, ids)),
    FilterField("search", "image", _search, read=lambda name, texts: (only_one(name, texts),)),
    _sort_only("order", "image", lambda context: np.arange(len(context.index.items))),
    _sort_only("name", "image", _name_ranks),
    _sort_only("area", "object", lambda context: context.index.areas),
    _sort_only("pixels", "image", lambda context: context.index.sizes_wh.prod(1, np.int64)),
    _sort_only("random", "image", lambda context: shuffled(len(context.index.items), context)),
    Setting("sort", _read_sort),
    Setting("seed", read_whole),
)
