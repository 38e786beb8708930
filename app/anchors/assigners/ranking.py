"""What the assigners share that rank candidates by the model's own outputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...geometry.iou import Floats
from ...words import counted, score
from ..grid import Indices
from ..verdicts import Verdict
from .base import Assigner, AssignerInput, Match, ObjectMatch

# An object whose best positive has a lower target score adds almost nothing to the loss.
WEAK_TARGET = 0.05
_PAIRS_AT_ONCE = 1 << 20


class Terms(NamedTuple):
    """What an assigner computes for pairs of an object and an anchor."""

    scores: Floats  # for the object's class
    overlaps: Floats  # of the predicted box with the object's
    values: Floats  # the alignment or the cost, by which it ranks


@dataclass(frozen=True)
class Names:
    """What an assigner's own literature calls things."""

    anchor: str
    overlap: str
    value: str


class RankingAssigner(Assigner, frozen=True):
    """An assigner whose positives depend on the model's outputs.

    Without outputs it uses `candidates`, `describe_candidates` and a `kernel` that counts the
    candidates. With them it uses `terms` and `choose`. A subclass gives those, `title` and `names`.
    """

    uses_shapes = False
    candidates_only = True
    names: ClassVar[Names]
    highest_wins: ClassVar[bool] = False  # of `Terms.values`

    def candidates(self, inputs: AssignerInput) -> Match:
        """Return the pairs that geometry allows. Without outputs, they stand for the positives."""
        raise NotImplementedError

    def terms(self, inputs: AssignerInput, objects: Indices, anchors: Indices) -> Terms:
        """Compute the terms of pairs. The two arrays of indices broadcast."""
        raise NotImplementedError

    def choose(self, inputs: AssignerInput) -> Match:
        """Choose the positives by the outputs, with `picked` and `target_scores`."""
        raise NotImplementedError

    def describe_candidates(self, own: ObjectMatch) -> str:
        """Say in a sentence which candidates an object has. `own` is without outputs."""
        raise NotImplementedError

    def assign(self, inputs: AssignerInput) -> Match:
        if inputs.outputs is None or not len(inputs.boxes_xyxy):
            return self.candidates(inputs)
        with np.errstate(all="ignore"):
            return self.choose(inputs)

    def ranked_among(self, inputs: AssignerInput, place: int) -> Indices:
        """Return the anchors that are worth listing for an object, beside those that it picks."""
        return self.candidates(inputs.alone(place)).anchors

    def describe(self, own: ObjectMatch, verdict: Verdict) -> str:
        if own.inputs.outputs is None:
            return self.describe_candidates(own)
        picked = own.match.picked
        assert picked
        wanted = picked.anchors[picked.objects == own.place]
        if not len(wanted) and not own.positives:
            alone = own.inputs.alone(own.place).without_outputs()
            return self.describe_candidates(ObjectMatch(alone, self.candidates(alone), 0))
        held = own.match.anchors[own.pairs]
        lost = np.isin(wanted, own.match.anchors[~own.pairs]).sum()
        best = "highest" if self.highest_wins else "lowest"
        text = (
            f"It picks the {counted(len(wanted), self.names.anchor)} of {best} {self.names.value}"
        )
        text += f", loses {lost:,} to other objects" if lost else ""
        text += f", and has {counted(len(held), 'positive')}."
        if not len(held):
            return text
        terms = self.terms(own.inputs, np.array([own.place]), held)
        first = terms.values.argmax() if self.highest_wins else terms.values.argmin()
        return (
            f"{text} The best has {self.names.overlap} {score(terms.overlaps[first])} and score "
            f"{score(terms.scores[first])}. Its target score is {score(own.target_score)}."
        )

    def why_rival_wins_ranking(self) -> str:
        """Finish "Its anchors go to the rival, which …", where there are outputs."""
        return f"has the lower {self.names.value} there"

    def object_warnings(self, own: ObjectMatch) -> Iterator[str]:
        if own.positives and own.target_score < WEAK_TARGET:
            yield (
                f"Its target score is only {score(own.target_score)}. The model is taught to score "
                "it near 0, so it hardly trains."
            )

    def image_warnings(
        self, inputs: AssignerInput, match: Match, names: Sequence[str]
    ) -> Iterator[str]:
        if inputs.outputs is None:
            yield (
                "Verdicts here are about candidates only. The model's outputs choose among an "
                "object's candidates, and can still leave it with none."
            )

    def audit_notes(self, matched_share: float) -> Iterator[str]:
        yield "The verdicts are about candidates: the model's predictions make the final choice."


def pair_inputs(
    inputs: AssignerInput, objects: Indices, anchors: Indices
) -> tuple[Floats, Floats, Floats]:
    """Return the objects' boxes and the predicted ones, with x1, y1, x2, y2 first; and scores."""
    assert inputs.outputs is not None
    assert inputs.classes is not None
    boxes = inputs.boxes_xyxy.astype(np.float32).T[:, objects]
    predicted = inputs.outputs.boxes_xyxy.T[:, anchors]
    return boxes, predicted, inputs.outputs.scores[anchors, inputs.classes[objects]]


def shared_and_union(boxes: Floats, others: Floats) -> tuple[Floats, Floats]:
    """Return the areas of the intersections and the unions of boxes as `pair_inputs` gives them."""
    (x1, y1, x2, y2), (u1, v1, u2, v2) = boxes, others
    shared = (np.minimum(x2, u2) - np.maximum(x1, u1)).clip(0)
    shared *= (np.minimum(y2, v2) - np.maximum(y1, v1)).clip(0)
    return shared, (x2 - x1) * (y2 - y1) + (u2 - u1) * (v2 - v1) - shared


def in_blocks(indices: Indices, width: int) -> list[Indices]:
    """Split indices into columns, each short enough to pair with `width` others at once."""
    count = min(1 + len(indices) * width // _PAIRS_AT_ONCE, max(len(indices), 1))
    return np.array_split(indices[:, None], count)


def picks(anchors: Indices, objects: Indices) -> Match:
    order = np.lexsort((objects, anchors))
    return Match(anchors[order], objects[order], np.zeros(len(order), np.bool_))


def contested(picked: Match) -> tuple[Indices, Indices, NDArray[np.bool_]]:
    """Return the distinct anchors, an object that picks each, and which are picked by several."""
    anchors, firsts, counts = np.unique(picked.anchors, return_index=True, return_counts=True)
    return anchors, picked.objects[firsts], counts > 1
