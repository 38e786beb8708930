"""Class balance, and the splits compared."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..core.index import Index
from ..core.query import CATEGORY_KEYS, Mode
from ..core.selection import Selection, select
from ..core.splits import RowMask, Rows
from .marks import Mark, Marker

MOST_PAIRED = 2_000  # categories, the commonest; their table takes 16 MB
_MATRIX_SIDE = 14
_TOP_PAIRS = 50
MOST_COMPARED_SPLITS = 8


@dataclass(frozen=True)
class Pair:
    names: list[str]
    images: Mark
    lift: float  # how many times as often as chance would put them together


@dataclass(frozen=True)
class Together:
    """How often categories occur in the same image."""

    names: list[str]  # of the categories in the most images
    matrix: list[list[Mark]]  # images with both; on the diagonal, with the one
    pairs: list[Pair]  # the commonest first
    left_out: int  # categories too rare to be paired


def together(selection: Selection, marker: Marker) -> Together:
    """Count pairs of categories in the selected images.

    It counts the objects that pass all of the filter but its categories, so `category=dog` shows
    what occurs with dogs.
    """
    index, names = selection.index, selection.index.category_names
    any_category = select(selection.workspace, selection.query.without(*CATEGORY_KEYS))
    shown = np.repeat(selection.item_mask, index.object_counts)
    items, held = categories_by_item(index, any_category.object_mask & shown)
    images = np.bincount(held, minlength=len(names))
    used = np.argsort(-images, kind="stable")[: np.count_nonzero(images)]
    paired = used[:MOST_PAIRED].tolist()
    ranks = np.full(len(names), -1)
    ranks[paired] = np.arange(len(paired))
    kept = ranks[held] >= 0
    both = _pair_counts(items[kept], ranks[held[kept]], len(paired))

    def mark(a: int, b: int) -> Mark:
        if a == b:
            return marker.mark(images[paired[a]], "images", [paired[a]])
        return marker.mark(both[min(a, b), max(a, b)], "images", [paired[a], paired[b]])

    def pair(a: int, b: int) -> Pair:
        by_chance = images[paired[a]] / selection.item_mask.sum() * images[paired[b]]
        return Pair([names[paired[a]], names[paired[b]]], mark(a, b), float(both[a, b] / by_chance))

    met = np.flatnonzero(both)
    top = met[np.argsort(-both.ravel()[met], kind="stable")[:_TOP_PAIRS]]
    side = range(min(len(paired), _MATRIX_SIDE))
    return Together(
        names=[names[paired[a]] for a in side],
        matrix=[[mark(a, b) for b in side] for a in side],
        pairs=[pair(*divmod(place, len(paired))) for place in top.tolist()],
        left_out=len(used) - len(paired),
    )


def _pair_counts(items: Rows, ranks: Rows, size: int) -> Rows:
    """(size, size), filled above the diagonal. `items` is sorted, and no (item, rank) repeats.

    Each round pairs an entry with the one a step further on, so no list of all pairs is made.
    """
    counts = np.zeros(size * size, np.int32)
    ended = np.append(items, -1)  # so that a step past the last entry meets no item
    firsts = np.arange(len(items))
    step = 0
    while len(firsts):
        step += 1
        firsts = firsts[ended[firsts + step] == items[firsts]]
        a, b = ranks[firsts], ranks[firsts + step]
        np.add.at(counts, np.minimum(a, b) * size + np.maximum(a, b), np.int32(1))
    return counts.reshape(size, size)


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
    """Each distinct (item, category) among the masked objects, sorted, as two columns."""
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
    members, kinds = index.split_members, len(index.categories)
    by_split = {k: np.bincount(labels[members[k][owners]], minlength=kinds) for k in compared}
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
