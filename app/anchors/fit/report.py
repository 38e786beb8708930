"""What a fit reports. Its figures are from the images that were held out."""

import math
from dataclasses import dataclass

import numpy as np

from ...dataset.index import Index
from ...dataset.ranges import SIZES, size_classes
from ...dataset.splits import Flags, Rows
from ...words import percent
from ..audit.figures import Figures
from ..audit.records import MATCHED
from ..audit.runs import run_audit
from ..frameworks import Snippet, export_snippet
from ..recipe import Recipe

_CLEAR_GAIN = 0.01  # in the share of matched objects
_NOTABLY_FEWER = 0.9  # of the positives per object
CAVEAT = (
    "Coverage is not accuracy. These figures count the objects that get a good anchor; only "
    "training shows whether the model gets better."
)


@dataclass(frozen=True)
class Candidate:
    """A recipe, with its figures on the held-out images."""

    title: str
    recipe: Recipe
    figures: Figures


@dataclass(frozen=True)
class GroupChange:
    """How many of a group's objects are matched, before the fit and after it."""

    name: str
    objects: int
    before: int
    after: int


@dataclass(frozen=True, repr=False)
class Fit:
    """The result of fitting anchor shapes to a dataset. `recipe` is the one to use."""

    seed: int
    fitted_images: int
    held_out: list[str]  # the images' IDs
    present: Candidate
    kmeans: Candidate
    fitted: Candidate
    searched_gain: float  # as `gain`, but on the images that the search saw
    gain: float  # in the share of matched objects, from `present` to `fitted`
    margin: float  # two standard errors of the gain, with images as the units
    # These three count every object of the held-out images, so that a filter hides no harm.
    others: GroupChange  # that the filter left out
    sizes: list[GroupChange]
    losers: list[GroupChange]  # categories, the worst first
    further: list[Candidate]  # with another input or level, each fitted again
    notes: list[str]  # on what was not tried, and on shapes that are of no use

    @property
    def improved(self) -> bool:
        """Whether the held-out gain is past its margin, or is positive and clear in the search."""
        return self.gain > self.margin or (self.gain > 0 and self.searched_gain >= _CLEAR_GAIN)

    @property
    def recipe(self) -> Recipe:
        """The fitted recipe if it is better, and otherwise the present one."""
        return (self.fitted if self.improved else self.present).recipe

    @property
    def snippet(self) -> Snippet:
        """`recipe`, written for its framework."""
        return export_snippet(self.recipe)

    @property
    def conclusion(self) -> str:
        """The result in a few sentences."""
        before, after = (f"{c.figures.share('matched'):.1%}" for c in (self.present, self.fitted))
        change = f"{100 * self.gain:+.1f} ± {100 * self.margin:.1f} points"
        if not self.improved:
            return (
                f"Nothing beats the present anchors. They match {before} of held-out objects, and "
                f"the best that the search found match {after} ({change})."
            )
        sentences = [
            f"Fitted anchors match {after} of held-out objects, up from {before} ({change})."
        ]
        if self.gain <= self.margin:
            sentences.append("With so few images, that may be chance.")
        had, has = self.present.figures.mean_positives, self.fitted.figures.mean_positives
        if had and has is not None and has < had * _NOTABLY_FEWER:
            sentences.append(f"Positives per object fall from {had:.1f} to {has:.1f}.")
        if (others := self.others).objects:
            was, now = (percent(count, others.objects) for count in (others.before, others.after))
            sentences.append(f"The objects that the filter leaves out go from {was} to {now}.")
        return " ".join(sentences)

    def __repr__(self) -> str:
        return f"<Fit: {self.conclusion}>"


@dataclass(frozen=True)
class HeldOut:
    """The images that no search saw. `before` and `after` flag their matched objects."""

    index: Index
    items: Rows
    wanted: Flags  # among those images' objects

    def judge(self, title: str, recipe: Recipe) -> tuple[Candidate, Flags]:
        """Audit a recipe. Also return flags of the objects that it matches, wanted or not."""
        audit = run_audit(self.index, recipe, self.items)
        figures = Figures.of(audit, self.wanted, np.ones(len(self.items), np.bool_))
        return Candidate(title, recipe, figures), audit.outcomes.verdicts == MATCHED

    def gain(self, before: Flags, after: Flags) -> tuple[float, float]:
        """The change in the matched share, and two of its standard errors."""
        count = len(self.items)
        images = np.repeat(np.arange(count), self.index.object_counts[self.items])
        gains = np.bincount(images, (after.astype(np.int8) - before) * self.wanted, count)
        objects = np.bincount(images, self.wanted, count)
        gain = float(gains.sum() / objects.sum())
        spread = ((gains - gain * objects) ** 2).sum() * count / (count - 1)
        return gain, float(2 * math.sqrt(spread) / objects.sum())

    def others(self, before: Flags, after: Flags) -> GroupChange:
        return self._changes(["others"], np.where(self.wanted, -1, 0), before, after)[0]

    def by_size(self, before: Flags, after: Flags) -> list[GroupChange]:
        groups = size_classes(self.index.areas[self.index.objects_of_all(self.items)])
        return [each for each in self._changes(list(SIZES), groups, before, after) if each.objects]

    def losers(self, before: Flags, after: Flags) -> list[GroupChange]:
        groups = self.index.object_categories[self.index.objects_of_all(self.items)]
        changes = self._changes(self.index.category_names, groups, before, after)
        losers = [each for each in changes if each.after < each.before]
        return sorted(losers, key=lambda each: (each.after - each.before, each.objects))

    def _changes(
        self, names: list[str], groups: Rows, before: Flags, after: Flags
    ) -> list[GroupChange]:
        """Count by group. `groups` gives each object's place in `names`, or -1."""
        counts = (
            np.bincount(groups[flags & (groups >= 0)], minlength=len(names)).tolist()
            for flags in (True, before, after)
        )
        return list(map(GroupChange, names, *counts))
