"""Run a query on an index."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import QueryError
from .filters import AMONG_KEYS, BOX_RANGES, IMAGE_RANGES
from .index import Index
from .names import category_terms, chosen_categories, named_categories, named_splits
from .predictions import TRUE_POSITIVE, Judged
from .query import Query
from .ranges import in_ranges, passing_ranges
from .sorting import in_order_of_items, sort_items, sort_objects
from .splits import Flags, Rows

_NONE = np.empty(0, np.bool_)


@dataclass(frozen=True, eq=False)
class Selection:
    """The items that pass a query, and those of their objects that pass it too."""

    index: Index
    query: Query
    item_flags: Flags
    object_flags: Flags
    prediction_flags: Flags = field(default_factory=_NONE.copy)  # where the query has predictions

    @cached_property
    def items(self) -> Rows:
        """The rows of the selected items, in the query's order."""
        return sort_items(self.index, self.query, self.item_flags, self.object_flags)

    @cached_property
    def objects(self) -> Rows:
        """The rows of the selected objects, in the query's order."""
        return sort_objects(self.index, self.query, self.items, self.object_flags)

    @cached_property
    def false_positives(self) -> Rows:
        """The rows of the selected false positives: by falling score, unless the query sorts."""
        judged = self.query.require_judged()
        rows = np.flatnonzero(judged.false & self.prediction_flags)
        if self.query.sort == "order":
            return rows[np.argsort(-judged.predictions.scores[rows], kind="stable")]
        return in_order_of_items(self.index, rows, judged.predictions.items, self.items)

    def split_counts(self) -> dict[str, int]:
        """Count the selected items in each split."""
        splits = self.index.split_members.items()
        return {name: int(np.count_nonzero(own & self.item_flags)) for name, own in splits}

    def category_counts(self) -> list[int]:
        """Count the selected objects in each category, or items if the dataset has no objects."""
        index = self.index
        if index.has_objects:
            return _tally(
                index.object_categories.compress(self.object_flags), len(index.categories)
            )
        labels = index.item_categories[self.item_flags]
        return _tally(labels[labels >= 0], len(index.categories))


def select(index: Index, query: Query, within: Selection | None = None) -> Selection:
    """Select from the whole index, or narrow an earlier selection."""
    items = _item_conditions(index, query)
    conditions, of_truth = _object_conditions(index, query)
    if within is not None:
        items &= within.item_flags
    for other in query.among:
        swapped = {key: getattr(other, key) for key in (*AMONG_KEYS, *other.lifted)}
        items &= select(index, replace(query, among=(), **swapped), within).item_flags
    eligible = within.object_flags if within else np.ones(len(index.objects), np.bool_)
    for flagged_items, flagged_objects in _flagged(index, query):
        eligible = eligible & flagged_objects
        flagged_items[index.object_items[eligible]] = True
        items &= flagged_items

    terms = named_categories(index, query)
    excluded = category_terms(index, "without", query.without)
    if query.match == "none":
        excluded, terms = excluded + terms, []
    if excluded:
        items &= ~_holding(index, _of_categories(index, excluded))

    judged = query.require_judged() if query.outcomes else query.judged

    if not index.has_objects:
        if query.match == "all":
            for term in terms:
                items &= _of_categories(index, [term])
        elif terms:
            items &= _of_categories(index, terms)
        return Selection(index, query, items, eligible)

    if terms:
        conditions.append(_of_categories(index, terms))
    objects = reduce(np.logical_and, conditions, eligible.copy())
    # Unless images have conditions of their own, each object that passes has an image that does.
    images_decide = not items.all() or query.match == "all" or bool(query.outcomes)
    predictions = _NONE
    if judged is not None:
        predictions = _prediction_conditions(judged, query, objects, of_truth)
        if within and within.query.judged:
            predictions &= within.prediction_flags
    if judged is not None and query.outcomes:
        truth = objects & judged.objects_that_are(query.outcomes)
        false = judged.predictions.items[judged.false & predictions]
        items &= _holding(index, truth) | (np.bincount(false, minlength=len(items)) > 0)
        objects = eligible.copy() if query.only_false_positives else truth
    elif conditions:
        items &= _holding(index, objects)
    if query.match == "all" and not query.only_false_positives:
        _require_every_term(index, terms, objects, items)
    if images_decide:
        objects &= items.take(index.object_items)
    if judged is not None:
        predictions &= items[judged.predictions.items]
    return Selection(index, query, items, objects, predictions)


def _require_every_term(index: Index, terms: list[list[int]], objects: Flags, items: Flags) -> None:
    """Unflag, in place, the items that lack a flagged object for one of the terms."""
    rows = np.flatnonzero(objects)
    for term in terms:
        rows = rows[items[index.object_items[rows]]]
        owners = index.object_items[rows[np.isin(index.object_categories[rows], term)]]
        items &= np.bincount(owners, minlength=len(items)) > 0


def _prediction_conditions(
    judged: Judged, query: Query, objects: Flags, of_truth: list[Flags]
) -> Flags:
    """Flag the predictions that pass.

    A true positive passes if its object does. Any other is tested by its own category and box.
    """
    own, index = judged.predictions, judged.predictions.index
    flags = chosen_categories(index, query)[own.categories] & (not query.crowd)
    for key in BOX_RANGES:
        if spans := getattr(query, key):
            flags &= in_ranges(own.measured(key), spans)
    if terms := category_terms(index, "truth", query.truth):
        of_truth = [*of_truth, _of_categories(index, terms)]
    for passing in of_truth:
        flags &= np.append(passing, False)[judged.partners]
    true = judged.outcomes == TRUE_POSITIVE
    flags[true] = objects[judged.partners[true]]
    return flags & judged.predictions_that_are(query.outcomes) if query.outcomes else flags


def _range_conditions(index: Index, query: Query, keys: Sequence[str]) -> list[Flags]:
    return [passing_ranges(index, key, spans) for key in keys if (spans := getattr(query, key))]


def _tally(rows: Rows, size: int) -> list[int]:
    return list(np.bincount(rows, minlength=size).tolist())


def _holding(index: Index, members: Flags) -> Flags:
    """Flag the items that hold one of the given objects, or have one of the given labels."""
    if not index.has_objects:
        return members
    flags = np.zeros(len(index.items), np.bool_)
    flags[index.object_items.compress(members)] = True
    return flags


def _of_categories(index: Index, terms: list[list[int]]) -> Flags:
    wanted = np.zeros(len(index.categories) + 1, np.bool_)  # the last stands for "no label"
    wanted[[row for term in terms for row in term]] = True
    return wanted.take(index.object_categories if index.has_objects else index.item_categories)


def _item_conditions(index: Index, query: Query) -> Flags:
    flags = np.ones(len(index.items), np.bool_)
    if query.split:
        flags &= named_splits(index, query)
    for passing in _range_conditions(index, query, IMAGE_RANGES):
        flags &= passing
    if query.id:
        parts = {part.strip() for value in query.id for part in value.split(",")}
        wanted, ids = pa.array([*query.id, *parts]), index.items["id"]
        unqualified = pc.replace_substring_regex(ids, "^[^/]*/", "", max_replacements=1)
        flags &= _flags(pc.is_in(ids, wanted)) | _flags(pc.is_in(unqualified, wanted))
    if query.search:
        named = pc.match_substring(index.items["file_name"], query.search, ignore_case=True)
        found = _flags(named) | _has_id(index.items, query.search)
        found[index.object_items[_has_id(index.objects, query.search)]] = True
        captions = index.items["captions"]
        in_caption = pc.match_substring(pc.list_flatten(captions), query.search, ignore_case=True)
        found[pc.list_parent_indices(captions).filter(in_caption).to_numpy()] = True
        flags &= found
    return flags


def _flagged(index: Index, query: Query) -> Iterator[tuple[Flags, Flags]]:
    """Yield the items and objects that pass `flag`, and then those that pass `finding`.

    A flag or finding on an image counts for each of its objects.
    """
    for labels, known in ((query.flag, query.flagged), (query.finding, query.found)):
        if not labels:
            continue
        if known is None:
            raise QueryError("flag and finding need more than the index. Use anchorscope.open.")
        item_rows, object_rows = known.rows(labels)
        items = np.zeros(len(index.items), np.bool_)
        items[item_rows] = True
        objects = np.repeat(items, index.object_counts)
        objects[object_rows] = True
        yield items, objects


def _has_id(table: pa.Table, text: str) -> Flags:
    """Match an ID with or without its split: `17` finds `test/17`."""
    return _flags(pc.equal(table["id"], text)) | _flags(pc.ends_with(table["id"], f"/{text}"))


def _flags(values: pa.ChunkedArray) -> Flags:
    return np.array(values.fill_null(False).to_numpy(), np.bool_)


def _object_conditions(index: Index, query: Query) -> tuple[list[Flags], list[Flags]]:
    """Return all the conditions on objects, and then those that come from the analysis."""
    conditions = _range_conditions(index, query, BOX_RANGES)
    if query.crowd is not None:
        conditions.append(index.crowd == query.crowd)
    if conditions and not index.has_objects:
        raise QueryError(
            "size, aspect, centre_x, centre_y and crowd filter objects, and this dataset has "
            "one label per image. Filter by category or split."
        )
    analysed = [
        query.require_analysis().flags(key, wanted) for key, wanted in query.analysed.items()
    ]
    return conditions + analysed, analysed
