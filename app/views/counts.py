"""The Browse screen's live counts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..anchors.audit.analysis import AnchorAnalysis
from ..anchors.audit.figures import Tally, tally
from ..anchors.audit.records import CAUSES
from ..dataset.index import Index
from ..dataset.predictions import Predictions
from ..dataset.query import ASPECTS, OUTCOME_FILTERS, SIZES, Query, Range
from ..dataset.selection import Flags, Selection, in_ranges, measured
from ..dataset.source import Progress
from .browse import analysed_selection, selected
from .packing import Packed, pack
from .predictions import outcome_counts

ASPECT_STEPS = 32  # for each doubling, in `SelectionView.aspects`


def verdict_counts(analysis: AnchorAnalysis, query: Query, progress: Progress) -> dict[str, Tally]:
    """Apart from `SelectionView`, so that browsing waits for no audit that it does not need."""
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
    aspects: Packed  # int8 for each picture in order: ASPECT_STEPS × log2(width / height)


def selection_view(index: Index, query: Query) -> SelectionView:
    selection = selected(index, query)

    def without(**cleared: Any) -> Selection:
        return selected(index, replace(query, sort="order", seed=0, **cleared))

    def in_each(key: str, ranges: Mapping[str, Range]) -> dict[str, int]:
        values = _of_listed(
            without(**{key: ()}), measured(index, key), lambda own: own.measured(key)
        )
        return {name: int(in_ranges(values, [span]).sum()) for name, span in ranges.items()}

    counts = {"split": without(split=()).split_counts()}
    if index.has_objects:
        crowd = _crowds(without(crowd=None))
        counts |= {
            "size": in_each("size", SIZES),
            "aspect": in_each("aspect", ASPECTS),
            "crowd": {"false": int((~crowd).sum()), "true": int(crowd.sum())},
        }
    if query.judged:
        counts["outcome"] = outcome_counts(without(outcome=OUTCOME_FILTERS))

    categories = without(category=(), supercategory=(), match="any")
    if query.match == "all" and index.has_objects:  # a further category can only narrow
        shown = np.repeat(selection.item_flags, index.object_counts)
        categories = replace(categories, object_flags=categories.object_flags & shown)

    widths, heights = index.sizes_wh[selection.items].T
    return SelectionView(
        items=len(selection.items),
        objects=int(selection.object_flags.sum()),
        false_positives=len(selection.false_positives) if query.outcomes else 0,
        categories=_category_counts(categories),
        counts=counts,
        aspects=pack(np.rint(ASPECT_STEPS * np.log2(widths / heights)).clip(-64, 64), "int8"),
    )


def _of_listed(
    selection: Selection,
    values: NDArray[Any],
    of_predictions: Callable[[Predictions], NDArray[Any]],
) -> NDArray[Any]:
    """A value for each thing that the filter asks for: objects, false positives, or both."""
    query = selection.query
    parts = [] if query.only_false_positives else [values[selection.object_flags]]
    if query.outcomes:
        parts.append(of_predictions(query.ask_judged().predictions)[selection.false_positives])
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _category_counts(selection: Selection) -> list[int]:
    index = selection.index
    if not selection.query.outcomes:
        return selection.category_counts()
    rows = _of_listed(selection, index.object_categories, lambda own: own.categories)
    return list(np.bincount(rows, minlength=len(index.categories)).tolist())


def _crowds(selection: Selection) -> Flags:
    return _of_listed(selection, selection.index.crowd, lambda own: np.zeros(len(own), np.bool_))
