"""Counts, each with the filter that lists exactly what it counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ..core.fields import field_of
from ..core.query import Among, Mode, Query, key_of
from ..core.ranges import Range
from ..core.selection import Selection, named_categories

_BOX_RANGES = {"size", "aspect", "centre_x", "centre_y"}


@dataclass(frozen=True)
class Mark:
    """A count in a chart, with the changes to the query that list what it counts.

    Each key of `filter` replaces the query's own, and an empty list removes it. `mode` says whether
    images or objects are counted. A count of 0 has no filter.
    """

    count: int
    mode: Mode
    filter: dict[str, list[str]] | None


class Marker:
    """Makes the marks of one selection."""

    def __init__(self, selection: Selection) -> None:
        self._index, self._query = selection.index, selection.query
        self._context = selection.context
        self._terms = [set(term) for term in named_categories(self._index, self._query)]

    def mark(
        self,
        count: int,
        mode: Mode,
        categories: Sequence[int] = (),
        split: str | None = None,
        ranges: dict[str, Range] | None = None,
    ) -> Mark:
        """Mark the part of the selection that is in the given categories, split and ranges.

        With several categories, it is the images that hold all of them.
        """
        if not count:
            return Mark(0, mode, None)
        query = self._query
        ranges = ranges or {}
        changes = {key: _overlap(query, key, span) for key, span in ranges.items()}
        widens = False  # whether the changes alone would let other images in
        if query.match == "all" and len(self._terms) > 1 and ranges.keys() & _BOX_RANGES:
            # Or else an image would need an object in the range from each of the categories.
            changes["match"] = []
            widens = True
        if categories:
            changes |= self._choosing(categories)
            widens |= not self._implied_by(categories)
        if split is not None:
            changes["split"] = [split]
            widens |= split in self._splits_that_widen
        if widens:
            changes["among"] = self._among
        return Mark(int(count), mode, changes)

    def _choosing(self, categories: Sequence[int]) -> dict[str, list[str]]:
        """Return the changes that put these categories in place of the query's own."""
        query, names = self._query, self._index.category_names
        changes = {"category": [names[row] for row in categories]}
        if query["supercategory"]:
            changes["supercategory"] = []
        if len(categories) > 1 or query.match != "any":
            changes["match"] = ["all"] if len(categories) > 1 else []
        if query.match == "none" and self._terms:
            excluded = [names[row] for row in sorted(set.union(*self._terms))]
            changes["without"] = list(dict.fromkeys([*query["without"], *excluded]))
        return changes

    def _implied_by(self, categories: Sequence[int]) -> bool:
        """Whether an image that holds these passes the query's own categories."""
        if not self._terms or self._query.match == "none":
            return True
        met = [not term.isdisjoint(categories) for term in self._terms]
        return all(met) if self._query.match == "all" else any(met)

    @cached_property
    def _splits_that_widen(self) -> set[str]:
        """The splits that hold an image which the query's own splits leave out."""
        if not self._query["split"]:
            return set()
        outside = ~field_of(self._context, "split").test(self._context, self._query["split"])
        return {name for name, own in self._index.split_members.items() if own[outside].any()}

    @cached_property
    def _among(self) -> list[str]:
        """The values of `among` that hold a filter to the selection's images."""
        return list(map(str, [*self._query["among"], Among.of(self._query)]))


def _overlap(query: Query, key: str, span: Range) -> list[str]:
    """Return the parts of a range that the query's own ranges of that filter allow."""
    shared = [
        Range(max(span.low, own.low), min(span.high, own.high)) for own in query[key] or [span]
    ]
    return [key_of(key).text(each) for each in dict.fromkeys(shared) if each.low <= each.high]
