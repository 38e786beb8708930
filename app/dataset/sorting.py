"""The order of a selection. Ties keep file order, in both directions."""

from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from .filters import ANALYSED_SORTS
from .index import Index
from .query import Query
from .splits import Rows

_OBJECT_KEYS = ("area", "aspect", "category", *ANALYSED_SORTS)


def sort_items(
    index: Index, query: Query, items: NDArray[np.bool_], objects: NDArray[np.bool_]
) -> Rows:
    """Order the flagged items. By a property of objects, an item's most extreme match counts."""
    rows = np.flatnonzero(items)
    if query.sort == "order":
        return rows
    key, sign = _key_and_sign(query)
    if index.has_objects and key in _OBJECT_KEYS:
        values = np.full(len(items), np.nan)
        np.fmin.at(
            values, index.object_items[objects], sign * _object_values(index, query, key)[objects]
        )
    else:
        values = sign * _item_values(index, key, query.seed)
    return rows[np.argsort(values[rows], kind="stable")]


def sort_objects(index: Index, query: Query, item_order: Rows, objects: NDArray[np.bool_]) -> Rows:
    """Order the flagged objects: by their own property, or else as their items are ordered."""
    rows = np.flatnonzero(objects)
    if query.sort == "order":
        return rows
    key, sign = _key_and_sign(query)
    if key in _OBJECT_KEYS:
        values = sign * _object_values(index, query, key)[rows]
    elif key == "random":
        values = sign * _shuffled(len(objects), query.seed)[rows]
    else:
        return in_order_of_items(index, rows, index.object_items, item_order)
    return rows[np.argsort(values, kind="stable")]


def in_order_of_items(index: Index, rows: Rows, owners: Rows, item_order: Rows) -> Rows:
    """Sort rows as their items are sorted. `owners` gives the item of every row."""
    places = np.empty(len(index.items), np.int64)
    places[item_order] = np.arange(len(item_order))
    return rows[np.argsort(places[owners[rows]], kind="stable")]


def _key_and_sign(query: Query) -> tuple[str, int]:
    return query.sort.removeprefix("-"), -1 if query.sort.startswith("-") else 1


def _object_values(index: Index, query: Query, key: str) -> NDArray[Any]:
    if key in ANALYSED_SORTS:
        return query.require_analysis().values(key)
    if key == "category":
        return index.object_categories.astype(np.float64)
    return index.areas if key == "area" else index.aspects


def _item_values(index: Index, key: str, seed: int) -> NDArray[Any]:
    if key == "random":
        return _shuffled(len(index.items), seed)
    if key == "name":
        return np.asarray(pc.rank(index.items["file_name"], tiebreaker="dense"), np.int64)
    if key == "category":
        return index.item_categories
    if key == "objects":
        return index.object_counts
    if key == "pixels":
        return np.asarray(index.sizes_wh.prod(axis=1, dtype=np.int64))
    return np.arange(len(index.items))


def _shuffled(count: int, seed: int) -> NDArray[np.int64]:
    # numpy keeps a bit generator's raw stream the same in every release, so links keep their order.
    return (np.random.PCG64(seed).random_raw(count) >> np.uint64(1)).astype(np.int64)
