"""The categories and splits that a query names."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import TypeVar

import numpy as np
import pyarrow as pa

from ..errors import QueryError, suggest
from .index import Index
from .query import Query
from .splits import Flags

T = TypeVar("T")


def chosen_categories(index: Index, query: Query) -> Flags:
    """Flag the categories that a query asks for, or all of them if it asks for none."""
    terms = named_categories(index, query) if query.match != "none" else []
    return np.isin(np.arange(len(index.categories)), list(chain(*terms)), invert=not terms)


def named_categories(index: Index, query: Query) -> list[list[int]]:
    """Return the categories' rows for each category and supercategory that a query names."""
    terms = category_terms(index, "category", query.category)
    return terms + _supercategory_terms(index, query.supercategory)


def named_splits(index: Index, query: Query) -> Flags:
    """Flag the items of the splits that a query names. It must name at least one."""
    return np.asarray(np.logical_or.reduce(_look_up("split", query.split, index.split_members)))


def category_terms(index: Index, key: str, given: Sequence[str]) -> list[list[int]]:
    """Return the categories' rows for each name; namesakes give several. `key` is for errors."""
    if not given:
        return []
    known = _rows_by_value(index.categories["source_name"])
    return _look_up(key, given, known | _rows_by_value(index.categories["name"]))


def _supercategory_terms(index: Index, given: Sequence[str]) -> list[list[int]]:
    if not given:
        return []
    return _look_up("supercategory", given, _rows_by_value(index.categories["supercategory"]))


def _rows_by_value(values: pa.ChunkedArray) -> dict[str, list[int]]:
    rows: dict[str, list[int]] = {}
    for row, value in enumerate(values.to_pylist()):
        if value:
            rows.setdefault(value, []).append(row)
    return rows


def _look_up(key: str, given: Sequence[str], known: Mapping[str, T]) -> list[T]:
    """Resolve each name, or each of a comma-separated list where the whole is no name."""
    # A plus sign that was not percent-encoded arrives as a space.
    spelt = {name.replace("+", " "): name for name in known} | {name: name for name in known}
    names = [
        spelt.get(name, name)
        for value in given
        for name in ([value] if value in spelt else map(str.strip, value.split(",")))
    ]
    for name in names:
        if name not in known:
            raise QueryError(f"{key}={name} is not in this dataset. {suggest(name, list(known))}")
    return [known[name] for name in dict.fromkeys(names)]
