"""The smallest changes that make an object `matched`, each proved by assigning again."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from ...core.splits import RowMask, Rows
from ...errors import RecipeError
from ...progress import Progress, no_progress
from ...words import counted, score
from ..assigners.base import Proposal
from ..assignment import Assignment, assign_image
from ..ground_truth import GroundTruthBatch
from ..input_transform import TransformBatch
from ..recipes import Changes, edit
from ..verdicts import MATCHED, Verdict
from .proposals import Kind, Proposer

# Limits for each kind of change. Most proposals fail a quick test of the object alone; those that
# pass it cost an assignment of the whole image.
_MAX_TRIES = 72
_MAX_PROOFS = 5
_CROWDED = 300  # objects, past which loading the audit's kernel takes less than a search without it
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


@dataclass(frozen=True)
class _Outcome:
    """What an assignment gives each of an image's objects."""

    matched: RowMask
    positives: Rows

    @classmethod
    def of(cls, assignment: Assignment) -> "_Outcome":
        if len(assignment.kept) > _CROWDED and (audited := cls._audited(assignment)):
            return audited
        matched = list(map(assignment.is_matched, range(len(assignment.loaded.boxes))))
        return cls(np.array(matched), assignment.positive_counts)

    @classmethod
    def _audited(cls, assignment: Assignment) -> "_Outcome | None":
        """The same from the audit's kernel, unless that has yet to be compiled."""
        from ..audit.chunks import Chunk, Layout
        from ..audit.compiling import is_compiled

        if not is_compiled():
            return None
        gt, recipe = assignment.loaded.gt, assignment.recipe
        transforms = TransformBatch.of(recipe.resize, [gt.size_wh])
        chunk = Chunk.load(GroundTruthBatch.of_image(gt), transforms, np.zeros(1, np.intp), recipe)
        own = chunk.audit(recipe, Layout.of(recipe, transforms.padded_wh))
        return cls(own.verdicts == MATCHED, own.positives)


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
        if (outcome := _Outcome.of(again)).matched[number]:
            effect = _effect(assignment, again, outcome, number)
            return Fix(kind, proposal.title, proposal.changes, effect)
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


def _effect(before: Assignment, after: Assignment, outcome: _Outcome, number: int) -> str:
    candidates = after.recipe.matching.candidates_only
    noun, matched = ("candidate", "with candidates") if candidates else ("positive", "matched")
    positives = counted(int(outcome.positives[number]), noun)
    iou = ""
    if after.recipe.matching.uses_iou:  # `best_ious` would score every object of the image
        [best] = after.inputs.alone(after.place_among_kept(number)).overlaps.object_best.tolist()
        iou = f"IoU {score(best, after.recipe.thresholds)}, "
    parts = [f"{iou}{positives}"]
    others = np.arange(len(before.loaded.boxes)) != number
    was = np.isin(np.arange(len(others)), before.owners[~before.match.by_fallback]) & others
    now = outcome.matched & others
    stranded = (before.positive_counts > 0) & (outcome.positives == 0)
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
