"""Class balance, and the splits compared."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..core.index import Index
from ..core.query import Mode
from ..core.selection import Selection
from ..core.splits import RowMask, Rows
from .marks import Mark, Marker

MOST_COMPARED_SPLITS = 8


@dataclass(frozen=True)
class Counted:
    """The images and objects of a category or a split."""

    name: str
    images: Mark
    objects: Mark | None  # None where an image has one label


@dataclass(frozen=True)
class Balance:
    """How evenly a selection is spread over the categories."""

    categories: list[Counted]  # the commonest first
    unused: list[str]  # in the selection
    ratio: float | None  # of the largest to the smallest that is used


@dataclass(frozen=True)
class SplitTotal:
    name: str
    total: int  # objects, or labelled images


@dataclass(frozen=True)
class CategoryBySplit:
    name: str
    counts: list[Mark]  # for each of `Splits.compared`
    gap: float  # its largest share of a split less its smallest


@dataclass(frozen=True)
class Splits:
    """The splits' sizes, and each category's count in those that are compared."""

    counts: list[Counted]
    overlap: bool  # some images are in several
    compared: list[SplitTotal]  # the largest that have labels, if there are two
    categories: list[CategoryBySplit]  # those that a split lacks first, and then by `gap`


def categories_by_item(index: Index, objects: RowMask) -> tuple[Rows, Rows]:
    """Each distinct (item, category) among the flagged objects, sorted, as two columns."""
    # Both go into one integer, since numpy finds distinct rows far more slowly.
    keys = index.object_items[objects].astype(np.int64) << 32 | index.object_categories[objects]
    keys.sort()
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return keys >> 32, keys & 0xFFFFFFFF


def balance(selection: Selection, marker: Marker) -> Balance:
    index, names = selection.index, selection.index.category_names
    counts = images = selection.category_counts()
    if index.has_objects:
        _, held = categories_by_item(index, selection.object_mask)
        images = np.bincount(held, minlength=len(names)).tolist()
    used = sorted((row for row, count in enumerate(counts) if count), key=lambda row: -counts[row])
    return Balance(
        categories=[
            Counted(
                names[row],
                marker.mark(images[row], "images", [row]),
                marker.mark(counts[row], "objects", [row]) if index.has_objects else None,
            )
            for row in used
        ],
        unused=[name for name, count in zip(names, counts, strict=True) if not count],
        ratio=counts[used[0]] / counts[used[-1]] if used else None,
    )


def splits(selection: Selection, marker: Marker) -> Splits:
    index = selection.index
    # That a split has nothing selected is worth showing, unless the filter itself left it out.
    listed = selection.split_counts().items()
    images = {name: count for name, count in listed if count or not selection.query["split"]}
    owners, labels = _labels(selection)
    per_item = np.bincount(owners, minlength=len(index.items))
    totals = {name: int(per_item[index.split_members[name]].sum()) for name in images}
    largest = sorted(totals, key=lambda name: -totals[name])[:MOST_COMPARED_SPLITS]
    compared = {name: total for name, total in totals.items() if total and name in largest}
    if len(compared) < 2:
        compared = {}
    by_split = {
        name: np.bincount(
            labels[index.split_members[name][owners]], minlength=len(index.categories)
        )
        for name in compared
    }
    return Splits(
        counts=[
            Counted(
                name,
                marker.mark(count, "images", split=name),
                marker.mark(totals[name], "objects", split=name) if index.has_objects else None,
            )
            for name, count in images.items()
        ],
        overlap=sum(images.values()) > int(selection.item_mask.sum()),
        compared=[SplitTotal(*entry) for entry in compared.items()],
        categories=_by_difference(index, by_split, marker) if compared else [],
    )


def _labels(selection: Selection) -> tuple[Rows, Rows]:
    """The item and the category of each selected object, or else of each labelled image."""
    index = selection.index
    if index.has_objects:
        rows = selection.object_mask
        return index.object_items[rows], index.object_categories[rows]
    items = np.flatnonzero(selection.item_mask & (index.item_categories >= 0))
    return items, index.item_categories[items]


def _by_difference(
    index: Index, by_split: Mapping[str, Rows], marker: Marker
) -> list[CategoryBySplit]:
    counts = np.stack(list(by_split.values()))
    gaps = np.ptp(counts / counts.sum(axis=1, keepdims=True), axis=0)
    order = np.lexsort((-gaps, counts.all(axis=0)))
    mode: Mode = "objects" if index.has_objects else "images"
    return [
        CategoryBySplit(
            index.category_names[row],
            [marker.mark(own[row], mode, [row], name) for name, own in by_split.items()],
            float(gaps[row]),
        )
        for row in order.tolist()
        if counts[:, row].any()
    ]
