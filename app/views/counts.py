"""The Browse screen's live counts."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..anchors.audit.analysis import AnchorAnalysis
from ..anchors.audit.figures import Tally, tally
from ..anchors.audit.records import CAUSES
from ..dataset.filters import OUTCOME_FILTERS
from ..dataset.index import Index
from ..dataset.query import Query
from ..dataset.ranges import RANGE_NAMES, in_ranges, passing_ranges
from ..dataset.selection import Selection, select
from ..dataset.source import Progress
from ..dataset.splits import Flags, Rows
from .packing import Packed, pack
from .predictions import outcome_counts
from .selections import analysed_selection, selected

ASPECT_STEPS = 32  # for each doubling, in `SelectionView.aspects`

# This cache is apart from `selected`, so that one person's counts do not push out another's grid.
_wider = lru_cache(maxsize=16)(select)


def verdict_counts(analysis: AnchorAnalysis, query: Query, progress: Progress) -> dict[str, Tally]:
    """Count the objects that choosing each verdict, and each cause, would give.

    These are no part of `SelectionView`, so that browsing waits for no audit that it does not need.
    """
    outcomes = analysis.audit(progress).outcomes

    def without(**cleared: Any) -> Flags:
        rest = replace(query, sort="order", seed=0, **cleared)
        return analysed_selection(analysis, rest, progress).object_flags

    causes = np.bincount(outcomes.causes[without(cause=())] + 1, minlength=len(CAUSES) + 1)
    return {
        "verdict": tally(outcomes.verdicts[without(verdict=())]),
        "cause": dict(zip(map(str, CAUSES), causes[1:].tolist(), strict=True)),
    }


@dataclass(frozen=True)
class SelectionView:
    """Each filter's counts leave that filter out, so they say what choosing a value would give."""

    items: int
    objects: int
    false_positives: int  # that the filter asks for
    categories: list[int]
    counts: dict[str, dict[str, int]]  # by filter, then by value
    aspects: Packed  # int8 for each image in order: ASPECT_STEPS × log2(width / height)


@lru_cache(maxsize=16)
def selection_view(index: Index, query: Query) -> SelectionView:
    selection = selected(index, query)

    def without(**cleared: Any) -> Selection:
        rest = replace(query, **cleared)
        return selection if rest == query else _wider(index, replace(rest, sort="order", seed=0))

    counts = {"split": without(split=()).split_counts()}
    if index.has_objects:
        counts |= {key: _in_each_range(without(**{key: ()}), key) for key in RANGE_NAMES}
        counts["crowd"] = _crowd_counts(without(crowd=None))
    if query.judged:
        counts["outcome"] = outcome_counts(without(outcome=OUTCOME_FILTERS))

    categories = without(category=(), supercategory=(), match="any")
    if query.match == "all" and index.has_objects:  # a further category can only narrow
        shown = np.repeat(selection.item_flags, index.object_counts)
        categories = replace(categories, object_flags=categories.object_flags & shown)

    return SelectionView(
        items=len(selection.items),
        objects=_count(selection.object_flags),
        false_positives=len(selection.false_positives) if query.outcomes else 0,
        categories=_category_counts(categories),
        counts=counts,
        aspects=pack(_aspect_steps(index).take(selection.items), "int8"),
    )


def _listed(selection: Selection) -> tuple[Flags, Rows]:
    """Return what the filter lists: a flag for each object, and the rows of false positives."""
    query, objects = selection.query, selection.object_flags
    return (
        np.zeros_like(objects) if query.only_false_positives else objects,
        selection.false_positives if query.outcomes else np.empty(0, np.int64),
    )


def _in_each_range(selection: Selection, key: str) -> dict[str, int]:
    index = selection.index
    objects, false = _listed(selection)
    values = (
        selection.query.require_judged().predictions.measured(key)[false] if len(false) else false
    )
    return {
        name: _count(objects & passing_ranges(index, key, [span]))
        + _count(in_ranges(values, [span]))
        for name, span in RANGE_NAMES[key].items()
    }


def _crowd_counts(selection: Selection) -> dict[str, int]:
    objects, false = _listed(selection)
    crowds = _count(objects & selection.index.crowd)
    return {"false": _count(objects) - crowds + len(false), "true": crowds}


def _category_counts(selection: Selection) -> list[int]:
    objects, false = _listed(selection)
    counts = np.array(replace(selection, object_flags=objects).category_counts(), np.int64)
    if len(false):
        np.add.at(counts, selection.query.require_judged().predictions.categories[false], 1)
    return list(counts.tolist())


def _count(flags: Flags) -> int:
    return int(np.count_nonzero(flags))


@lru_cache(maxsize=8)
def _aspect_steps(index: Index) -> NDArray[np.int8]:
    widths, heights = index.sizes_wh.T
    return np.asarray(np.rint(ASPECT_STEPS * np.log2(widths / heights)).clip(-64, 64), np.int8)
