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
    key = "audit", index.version, _essence(recipe)
    return remembered(key, partial(run_audit, index, recipe, None), progress)


def _essence(recipe: Recipe) -> Recipe:
    """Without what has no say in who gets an anchor."""
    return structs.replace(recipe, sampler=Sampler(), coder=Coder(), about=About(), preset="")


@dataclass(frozen=True)
class AnchorAnalysis:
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
        key = "sweep", self.index.version, _essence(self.recipe), self.sizes
        return remembered(key, partial(run_sweep, self.index, self.recipe, self.sizes), progress)

    def joined_to(self, query: Query, progress: Progress = no_progress) -> Query:
        """The query with this analysis. The long work that it needs is done here."""
        if query.needs_analysis:
            require_boxes(self.index)
            for key, known in _WORDS.items():  # a slip should cost no wait
                _places(key, getattr(query, key), known)
            if query.was or query.change:
                self.other_audit(progress)
            if query.varies is not None:
                self.sweep(progress)
            self.audit(progress)
        return replace(query, analysis=self)

    def flags(self, key: str, wanted: Any) -> Flags:
        if key == "varies":
            return np.asarray(self.sweep().varies == wanted)
        outcomes = self.audit().outcomes
        if key in _NUMBERS:
            return in_ranges(getattr(outcomes, _NUMBERS[key]), wanted)
        if key == "uses":
            return outcomes.on_planes(_planes(self.audit(), wanted))
        if key == "change":
            now, before = (
                a.outcomes.verdicts == MATCHED for a in (self.audit(), self.other_audit())
            )
            return np.asarray((now != before) & np.isin(before, _places(key, wanted, CHANGES)))
        if key == "cause":
            return np.isin(outcomes.causes, _places(key, wanted, CAUSES))
        verdicts = self.other_audit().outcomes.verdicts if key == "was" else outcomes.verdicts
        return np.isin(verdicts, _places(key, wanted, VERDICTS))

    def values(self, key: str) -> NDArray[Any]:
        outcomes = self.audit().outcomes
        if key == "cause":  # matched objects have none, and come last
            return np.where(outcomes.causes < 0, np.nan, outcomes.causes)
        return outcomes.verdicts if key == "verdict" else getattr(outcomes, _NUMBERS[key])


def _places(key: str, given: Sequence[str], known: Sequence[str]) -> list[int]:
    for word in given:
        if word not in known:
            raise QueryError(f"{key}={word} is not understood. {suggest(word, known)}")
    return [known.index(word) for word in given]


def _planes(audit: Audit, wanted: Sequence[str]) -> Flags:
    """Flag the planes that are named as LEVEL or LEVEL:SHAPE."""
    levels, shapes = audit.plane_levels, audit.plane_shapes
    names = [(f"{level}", f"{level}:{shape}") for level, shape in zip(levels, shapes, strict=True)]
    for word in set(wanted).difference(*names):
        raise QueryError(
            f"uses={word} names no anchors of this recipe. Give a level from 0 to {levels[-1]}, "
            f"or LEVEL:SHAPE, such as {names[-1][1]}."
        )
    return np.array([not set(wanted).isdisjoint(own) for own in names])
