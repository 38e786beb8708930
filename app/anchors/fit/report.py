"""What a fit reports. Its figures, but for `overall`, are from the images that were held out."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...core.index import Index
from ...core.ranges import SIZES, size_classes
from ...core.selection import Selection
from ...core.splits import RowMask, Rows
from ...progress import Progress
from ...words import counted, percent
from ..audit.analysis import audit_under
from ..audit.figures import Figures
from ..audit.runs import audit_targets, run_audit
from ..frameworks import Snippet, export_snippet
from ..recipe import Recipe
from ..simulation.figures import Population
from ..simulation.results import DEFAULT_EPOCHS
from ..verdicts import MATCHED, OUTBID, UNREACHABLE
from .search import Sample

_JUDGED = 200_000  # objects, over as many epochs of the held-out images as that takes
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


@dataclass(frozen=True)
class Overall:
    """What the fit changes for the selected objects of all images, held out or not."""

    gained: int  # matched only after it
    lost: int
    anchorless_before: int  # outbid or unreachable
    anchorless_after: int

    @classmethod
    def audited(cls, selection: Selection, old: Recipe, new: Recipe, progress: Progress) -> Self:
        audits = (audit_under(selection.workspace, each, progress) for each in (old, new))
        before, after = (audit.per_object.verdicts[selection.object_mask] for audit in audits)
        was, now = before == MATCHED, after == MATCHED
        anchorless = (np.isin(verdicts, (OUTBID, UNREACHABLE)) for verdicts in (before, after))
        return cls(*(int(mask.sum()) for mask in (now & ~was, was & ~now, *anchorless)))

    @classmethod
    def simulated(cls, selection: Selection, old: Recipe, new: Recipe, progress: Progress) -> Self:
        """Here an object is matched if it mostly is, and anchorless if it never has a positive."""
        before, after = (
            Population.of(selection, own, None, progress).results for own in (old, new)
        )
        change = after.change_from(before)
        masks = change == 0, change == 1, before.positives == 0, after.positives == 0
        return cls(*(int(mask.sum()) for mask in masks))

    @property
    def is_clear_gain(self) -> bool:
        """Whether it helps, gains at least twice what it loses, and leaves no more anchorless."""
        given_anchors = self.anchorless_before - self.anchorless_after
        return (
            self.gained >= 2 * self.lost and given_anchors >= 0 and self.gained + given_anchors > 0
        )

    @property
    def sentence(self) -> str:
        gained = counted(self.gained, "matched object") if self.gained else "no matched object"
        lost = f"{self.lost:,}" if self.lost else "none"
        text = f"Over all images, the fit gains {gained} and loses {lost}"
        if self.anchorless_before != self.anchorless_after:
            text += (
                f", and objects with no anchor go from {self.anchorless_before:,} to "
                f"{self.anchorless_after:,}"
            )
        return f"{text}."


@dataclass(frozen=True, repr=False)
class Fit:
    """The result of fitting anchor shapes to a dataset. `recipe` is the one to use."""

    seed: int
    augmented: bool  # the held-out figures then count objects each time that they are seen
    fitted_images: int
    held_out: list[str]  # the images' IDs
    present: Candidate
    kmeans: Candidate
    fitted: Candidate
    searched_gain: float  # as `gain`, but on the images that the search saw
    gain: float  # in the share of matched objects, from `present` to `fitted`
    margin: float  # two standard errors of the gain, with images as the units
    overall: Overall
    # These three count every object of the held-out images, so that a filter hides no harm.
    others: GroupChange  # that the filter left out
    sizes: list[GroupChange]
    losers: list[GroupChange]  # categories, the worst first
    further: list[Candidate]  # with another input or level, each fitted again
    notes: list[str]  # on what was not tried

    @property
    def improved(self) -> bool:
        """Whether the gain is clear on the held-out images, or elsewhere and not belied by them."""
        return self._gains_held_out or (self.gain >= 0 and self.overall.is_clear_gain)

    @property
    def _gains_held_out(self) -> bool:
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
        overall = self.overall
        if not self.improved:
            helps = overall.gained > overall.lost or self.gain > 0
            helps |= overall.anchorless_after < overall.anchorless_before
            answer = (
                f"Nothing {'clearly ' if helps else ''}beats the present anchors. They match "
                f"{before} of held-out objects, and the best that the search found match {after} "
                f"({change})."
            )
            return f"{answer} {overall.sentence}" if helps else answer
        if self._gains_held_out:
            sentences = [
                f"Fitted anchors match {after} of held-out objects, up from {before} ({change}).",
                *(["With so few images, that may be chance."] if self.gain <= self.margin else []),
                overall.sentence,
            ]
        else:
            sentences = [
                overall.sentence,
                f"On the held-out images alone, the change is too small to tell from chance: "
                f"{after} are matched, against {before} ({change}).",
            ]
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
    """The images that no search saw. `before` and `after` are masks of their matched objects."""

    selection: Selection
    items: Rows
    objects: Rows  # of the index. Under augmentation, an object is here each time that it is seen
    seed: int | None  # of the augmentation, or None for the plain images

    @classmethod
    def of(cls, selection: Selection, items: Rows, recipe: Recipe, seed: int | None) -> "HeldOut":
        plain = cls(selection, items, selection.index.objects_of_all(items), seed)
        return plain if seed is None else replace(plain, objects=plain._sample(recipe).objects)

    @property
    def index(self) -> Index:
        return self.selection.index

    @property
    def wanted(self) -> RowMask:
        return np.asarray(self.selection.object_mask[self.objects])

    def _sample(self, recipe: Recipe) -> Sample:
        epochs = np.clip(_JUDGED // self.index.object_counts[self.items].sum(), 1, DEFAULT_EPOCHS)
        return Sample.augmented(self.selection, self.items, recipe, int(epochs), self.seed or 0)

    def judge(self, title: str, recipe: Recipe) -> tuple[Candidate, RowMask]:
        """Audit a recipe. Also return a mask of the objects that it matches, wanted or not."""
        if self.seed is None:
            audit, wanted = run_audit(self.index, recipe, self.items), self.wanted
        else:
            sample = self._sample(recipe)
            audit, wanted = audit_targets(sample.targets, recipe), sample.wanted
        figures = Figures.of(audit, wanted, np.ones(len(audit.transform_rows), np.bool_))
        return Candidate(title, recipe, figures), audit.per_object.verdicts == MATCHED

    def gain(self, before: RowMask, after: RowMask) -> tuple[float, float]:
        """Return the change in the matched share, and two of its standard errors."""
        count = len(self.items)
        images = np.searchsorted(self.items, self.index.object_items[self.objects])
        gains = np.bincount(images, (after.astype(np.int8) - before) * self.wanted, count)
        objects = np.bincount(images, self.wanted, count)
        total = max(1, objects.sum())
        gain = float(gains.sum() / total)
        spread = ((gains - gain * objects) ** 2).sum() * count / (count - 1)
        return gain, float(2 * math.sqrt(spread) / total)

    def others(self, before: RowMask, after: RowMask) -> GroupChange:
        return self._changes(["others"], np.where(self.wanted, -1, 0), before, after)[0]

    def by_size(self, before: RowMask, after: RowMask) -> list[GroupChange]:
        groups = size_classes(self.index.areas[self.objects])
        return [each for each in self._changes(list(SIZES), groups, before, after) if each.objects]

    def losers(self, before: RowMask, after: RowMask) -> list[GroupChange]:
        groups = self.index.object_categories[self.objects]
        changes = self._changes(self.index.category_names, groups, before, after)
        losers = [each for each in changes if each.after < each.before]
        return sorted(losers, key=lambda each: (each.after - each.before, each.objects))

    def _changes(
        self, names: list[str], groups: Rows, before: RowMask, after: RowMask
    ) -> list[GroupChange]:
        """Count by group. `groups` gives each object's index in `names`, or -1."""
        counts = (
            np.bincount(groups[mask & (groups >= 0)], minlength=len(names)).tolist()
            for mask in (True, before, after)
        )
        return list(map(GroupChange, names, *counts))
