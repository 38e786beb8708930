"""The audit as columns that a query can filter and sort by."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from ...dataset.index import Index
from ...dataset.memory import remembered
from ...dataset.query import Query
from ...dataset.ranges import in_ranges
from ...dataset.source import Progress, no_progress
from ...dataset.splits import Flags
from ...errors import QueryError, suggest
from ..recipe import About, Coder, Recipe, Sampler
from ..scene import require_boxes
from .records import CAUSES, MATCHED, VERDICTS
from .runs import Audit, run_audit
from .sweep import Sweep, run_sweep

CHANGES = ("gained", "lost")
_WORDS: dict[str, Sequence[str]] = {
    "verdict": VERDICTS,
    "was": VERDICTS,
    "cause": CAUSES,
    "change": CHANGES,
}
_NUMBERS = {
    "best_iou": "best_ious",
    "positives": "positives",
    "input_width": "widths",
    "input_height": "heights",
}


def audit_of(index: Index, recipe: Recipe, progress: Progress = no_progress) -> Audit:
    """Return the audit of the whole dataset, from memory if it was run lately."""
    key = "audit", index.version, _cache_key(recipe)
    return remembered(key, partial(run_audit, index, recipe, None), progress)


def _cache_key(recipe: Recipe) -> Recipe:
    """Return the recipe without the tables that have no effect on who gets an anchor."""
    return structs.replace(recipe, sampler=Sampler(), coder=Coder(), about=About(), preset="")


@dataclass(frozen=True)
class AnchorAnalysis:
    """Answers a query's filters and sorts about anchors. Each audit runs when first needed."""

    index: Index
    recipe: Recipe
    versus: Recipe | None = None  # for `was` and `change`
    sizes: tuple[int, ...] = ()  # for `varies`

    def audit(self, progress: Progress = no_progress) -> Audit:
        return audit_of(self.index, self.recipe, progress)

    def other_audit(self, progress: Progress = no_progress) -> Audit:
        if self.versus is None:
            raise QueryError("A comparison needs a second recipe. Give one as versus.")
        return audit_of(self.index, self.versus, progress)

    def sweep(self, progress: Progress = no_progress) -> Sweep:
        if not self.sizes:
            raise QueryError("varies is about a range of input sizes. Give one as sweep: 640..800.")
        key = "sweep", self.index.version, _cache_key(self.recipe), self.sizes
        return remembered(key, partial(run_sweep, self.index, self.recipe, self.sizes), progress)

    def joined_to(self, query: Query, progress: Progress = no_progress) -> Query:
        """Return the query with this analysis, after doing all the long work that it needs."""
        if query.needs_analysis:
            require_boxes(self.index)
            for key, known in _WORDS.items():  # a misspelt word is refused before the long work
                _places_of(key, getattr(query, key), known)
            if query.was or query.change:
                self.other_audit(progress)
            if query.varies is not None:
                self.sweep(progress)
            self.audit(progress)
        return replace(query, analysis=self)

    def flags(self, key: str, wanted: Any) -> Flags:
        """Flag the objects that pass one filter."""
        if key == "varies":
            return np.asarray(self.sweep().varies == wanted)
        outcomes = self.audit().outcomes
        if key in _NUMBERS:
            return in_ranges(getattr(outcomes, _NUMBERS[key]), wanted)
        if key == "uses":
            return outcomes.on_planes(_planes_named(self.audit(), wanted))
        if key == "change":
            now = outcomes.verdicts == MATCHED
            before = self.other_audit().outcomes.verdicts == MATCHED
            changes = {"gained": now & ~before, "lost": before & ~now}
            places = _places_of(key, wanted, CHANGES)
            return np.asarray(np.any([changes[CHANGES[place]] for place in places], axis=0))
        if key == "cause":
            return np.isin(outcomes.causes, _places_of(key, wanted, CAUSES))
        verdicts = self.other_audit().outcomes.verdicts if key == "was" else outcomes.verdicts
        return np.isin(verdicts, _places_of(key, wanted, VERDICTS))

    def values(self, key: str) -> NDArray[Any]:
        """Return each object's value for a sort key."""
        outcomes = self.audit().outcomes
        if key == "cause":  # matched objects have none, and come last
            return np.where(outcomes.causes < 0, np.nan, outcomes.causes)
        return outcomes.verdicts if key == "verdict" else getattr(outcomes, _NUMBERS[key])


def _places_of(key: str, given: Sequence[str], known: Sequence[str]) -> list[int]:
    for word in given:
        if word not in known:
            raise QueryError(f"{key}={word} is not understood. {suggest(word, known)}")
    return [known.index(word) for word in given]


def _planes_named(audit: Audit, wanted: Sequence[str]) -> Flags:
    """Flag the planes that are named as LEVEL or LEVEL:SHAPE."""
    levels, shapes = audit.plane_levels, audit.plane_shapes
    names = [(f"{level}", f"{level}:{shape}") for level, shape in zip(levels, shapes, strict=True)]
    if unknown := set(wanted).difference(*names):
        raise QueryError(
            f"uses={min(unknown)} names no anchors of this recipe. Give a level from 0 to "
            f"{levels[-1]}, or LEVEL:SHAPE, such as {names[-1][1]}."
        )
    return np.array([not set(wanted).isdisjoint(own) for own in names])
