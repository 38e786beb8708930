"""Which categories occur in the same images."""

from dataclasses import dataclass

import numpy as np

from ..core.query import CATEGORY_KEYS
from ..core.selection import Selection, select
from ..core.splits import Rows
from .categories import categories_by_item
from .marks import Mark, Marker

MOST_PAIRED = 2_000  # categories, the commonest; their table takes 16 MB
_MATRIX_SIDE = 14
_TOP_PAIRS = 50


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
