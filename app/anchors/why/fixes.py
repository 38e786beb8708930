"""The smallest changes that make an object `matched`, each proved by assigning again."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from ...errors import RecipeError
from ...progress import Progress, no_progress
from ...words import counted, score
from ..assigners.base import Proposal
from ..assignment import Assignment, assign_image
from ..recipes import Changes, edit
from ..verdicts import Verdict
from .proposals import Kind, Proposer

# Limits for each kind of change. Most proposals fail a quick test of the object alone; those that
# pass it cost an assignment of the whole image.
_MAX_TRIES = 72
_MAX_PROOFS = 5
_LEAST_GROWTH = 0.005  # in the number of anchors; a smaller change would read as "1.00×"


@dataclass(frozen=True)
class Fix:
    """A change to the recipe that was tried, and that makes the object `matched`."""

    kind: Kind
    title: str
    changes: Changes  # for `anchorscope.recipe(recipe, changes)`
    effect: str  # on the object, on the others in its image, and on the number of anchors

    def __str__(self) -> str:
        return f"{self.title}. {self.effect}"


def find_fixes(assignment: Assignment, number: int, progress: Progress = no_progress) -> list[Fix]:
    """Return at most one fix of each kind, and none for an object that is matched or dropped."""
    settled = Verdict.MATCHED, Verdict.DROPPED
    if assignment.verdict(number) in settled:
        return []
    # Another recipe would need other outputs, so a fix can only give an object candidates.
    assignment = assignment.without_outputs
    if assignment.verdict(number) in settled:
        return []
    proposer = Proposer(assignment, number)
    prove = partial(_prove, assignment, number, progress)
    found = [prove(kind, each) for kind, each in proposer.by_kind().items()]
    if all(fix.kind == "rule" for fix in found if fix):
        found.insert(0, prove("combined", proposer.combined()))
    return [fix for fix in found if fix]


def _prove(
    assignment: Assignment,
    number: int,
    progress: Progress,
    kind: Kind,
    proposals: Iterator[Proposal],
) -> Fix | None:
    promising = _promising(assignment, number, islice(proposals, _MAX_TRIES))
    for proposal, again in islice(promising, _MAX_PROOFS):
        progress("trying fixes", 0)  # which stops a search that nobody waits for any more
        if again.is_matched(number):
            return Fix(kind, proposal.title, proposal.changes, _effect(assignment, again, number))
    return None


def _promising(
    assignment: Assignment, number: int, proposals: Iterator[Proposal]
) -> Iterator[tuple[Proposal, Assignment]]:
    for proposal in proposals:
        try:
            again = assign_image(assignment.loaded.gt, edit(assignment.recipe, proposal.changes))
        except RecipeError:  # past a limit
            continue
        if number in again.kept:
            alone = again.inputs.alone(again.place_among_kept(number))
            if again.recipe.matching.passes_alone(alone):
                yield proposal, again


def _effect(before: Assignment, after: Assignment, number: int) -> str:
    candidates = after.recipe.matching.candidates_only
    noun, matched = ("candidate", "with candidates") if candidates else ("positive", "matched")
    positives = counted(int(after.positive_counts[number]), noun)
    iou = ""
    if after.recipe.matching.uses_iou:  # `best_ious` would score every object of the image
        [best] = after.inputs.alone(after.place_among_kept(number)).overlaps.object_best.tolist()
        iou = f"IoU {score(best, after.recipe.thresholds)}, "
    parts = [f"{iou}{positives}"]
    others = np.arange(len(before.loaded.boxes)) != number
    was, now = (
        np.isin(np.arange(len(others)), each.owners[~each.match.by_fallback]) & others
        for each in (before, after)
    )
    stranded = (before.positive_counts > 0) & (after.positive_counts == 0)
    outcomes = {
        f"newly {matched}": now & ~was,
        f"no longer {matched}": was & ~now,
        "left with no anchor": stranded,
    }
    parts += [
        f"{counted(int(own.sum()), 'other')} {what}" for what, own in outcomes.items() if own.any()
    ]
    growth = after.grid.count / before.grid.count
    if abs(growth - 1) >= _LEAST_GROWTH:
        parts.append(f"{growth:.2f}× the anchors")
    return f"{'; '.join(parts)}."
