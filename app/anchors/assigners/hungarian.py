"""The Hungarian matcher of DETR and its successors: one query for each object, at least cost."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from ...geometry.iou import Floats
from ...words import counted, score
from ..grid import Indices
from ..kernel import Kernel
from ..kernel.basics import award, compiled
from ..kernel.structs import BoxForms, Records, Work
from ..tables import Share
from ..verdicts import Verdict
from .base import AssignerInput, Match, Menu, ObjectMatch, Proposal, Slider
from .ranking import (
    Names,
    RankingAssigner,
    Terms,
    in_blocks,
    pair_inputs,
    picks,
    shared_and_union,
)

Weight = Annotated[float, Meta(ge=0, le=1000)]
MAX_QUERIES = 10_000


class HungarianAssigner(RankingAssigner, frozen=True, tag="hungarian"):
    """The pairs of least total cost. Without outputs, only the number of queries counts."""

    queries: Annotated[int, Meta(ge=1, le=MAX_QUERIES)] = 100
    class_cost: Literal["probability", "focal"] = "probability"
    class_weight: Weight = 1
    l1_weight: Weight = 5
    giou_weight: Weight = 2
    alpha: Share = 0.25  # these two are of the focal cost
    gamma: Annotated[float, Meta(ge=0, le=10)] = 2

    title = "Hungarian (DETR)"
    names = Names("query", "GIoU", "cost")
    controls = (
        Slider("Queries", "queries", 10, 1000, 10, "An image can train on this many objects."),
        Menu(
            "Class cost",
            {"Probability": {"class_cost": "probability"}, "Focal": {"class_cost": "focal"}},
        ),
        Slider("Class weight", "class_weight", 0, 10, 0.5),
        Slider("L1 weight", "l1_weight", 0, 10, 0.5),
        Slider("GIoU weight", "giou_weight", 0, 10, 0.5),
    )

    @property
    def query_count(self) -> int:
        return self.queries

    def faults(self, strides: Sequence[int]) -> Iterator[str]:
        if not (self.class_weight or self.l1_weight or self.giou_weight):
            yield (
                "matching.class_weight, matching.l1_weight and matching.giou_weight are all 0. "
                "Raise one."
            )

    def candidates(self, inputs: AssignerInput) -> Match:
        """Give out the queries in file order. The count is right, whichever the model chooses."""
        served = np.arange(min(len(inputs.boxes_xyxy), inputs.grid.count))
        return picks(served, served)

    def ranked_among(self, inputs: AssignerInput, place: int) -> Indices:
        return np.arange(inputs.grid.count)

    def terms(self, inputs: AssignerInput, objects: Indices, anchors: Indices) -> Terms:
        boxes, predicted, scores = pair_inputs(inputs, objects, anchors)
        shared, union = shared_and_union(boxes, predicted)
        hull, distances = np.ones_like(shared), np.zeros_like(shared)
        for axis, side in enumerate(inputs.size_wh):
            (a, b), (c, d) = boxes[axis::2], predicted[axis::2]
            hull *= np.maximum(b, d) - np.minimum(a, c)
            distances += (np.abs(a + b - c - d) / 2 + np.abs(b - a - d + c)) / side
        with np.errstate(all="ignore"):
            gious = np.nan_to_num(shared / union - (hull - union) / hull, nan=-1)
        costs = self.l1_weight * distances + self.class_weight * self._class_costs(scores)
        return Terms(scores, gious, costs - self.giou_weight * gious)

    def _class_costs(self, scores: Floats) -> Floats:
        if self.class_cost == "probability":
            return -scores
        as_background = (1 - self.alpha) * scores**self.gamma * -np.log(1 - scores + 1e-8)
        as_object = self.alpha * (1 - scores) ** self.gamma * -np.log(scores + 1e-8)
        return np.asarray(as_object - as_background)

    def choose(self, inputs: AssignerInput) -> Match:
        from ...geometry.linear_assignment import linear_sum_assignment

        queries, everyone = np.arange(inputs.grid.count), np.arange(len(inputs.boxes_xyxy))
        blocks = in_blocks(everyone, len(queries))
        costs = np.vstack([self.terms(inputs, own, queries).values for own in blocks])
        anchors, objects = linear_sum_assignment(np.nan_to_num(costs.T, nan=1e30))
        # DETR's label is 1. The models with a focal cost are taught the IoU as their score.
        targets = np.ones(len(anchors), np.float32)
        if self.class_cost == "focal":
            targets = np.divide(*shared_and_union(*pair_inputs(inputs, objects, anchors)[:2]))
        return replace(
            picks(anchors, objects),
            picked=picks(costs.argmin(axis=1), everyone),
            target_scores=np.nan_to_num(targets),
        )

    def describe(self, own: ObjectMatch, verdict: Verdict) -> str:
        if own.inputs.outputs is None or not own.positives:
            return self.describe_candidates(own)
        [query] = own.match.anchors[own.pairs]
        terms = self.terms(own.inputs, np.array([own.place]), self.ranked_among(own.inputs, 0))
        cheaper = int((terms.values < terms.values[query]).sum())
        others = f" {cheaper:,} cheaper for it would raise the total cost." if cheaper else ""
        return (
            f"It is matched with query {query}, at a cost of {terms.values[query]:.2f}: GIoU "
            f"{terms.overlaps[query]:.2f} and score {score(terms.scores[query])}.{others}"
        )

    def describe_candidates(self, own: ObjectMatch) -> str:
        if own.positives:
            return f"It gets one of the {own.inputs.grid.count:,} queries, whatever its size."
        return _shortage(own.inputs)

    def why_rival_wins_ranking(self) -> str:
        return "has it in the matching of least total cost"

    def image_warnings(
        self, inputs: AssignerInput, match: Match, names: Sequence[str]
    ) -> Iterator[str]:
        if len(inputs.boxes_xyxy) > inputs.grid.count:
            yield _shortage(inputs)

    def audit_notes(self, matched_share: float) -> Iterator[str]:
        if matched_share < 1:
            yield (
                f"Some images have more objects than the {self.queries:,} queries, and lose the "
                "rest. Without a model, the last in each file are shown as lost."
            )

    def proposals(self, own: ObjectMatch) -> Iterator[Proposal]:
        enough = -(-len(own.inputs.boxes_xyxy) // 100) * 100
        yield Proposal(f"Use {enough:,} queries", {"matching.queries": enough})

    @classmethod
    def kernel(cls) -> Kernel:
        return Kernel({"queries": "i4"}, assign=_assign, passes_alone=_passes_alone)

    def kernel_settings(self, strides: Sequence[int], precision: str) -> dict[str, Any]:
        return {"queries": self.queries}


def _shortage(inputs: AssignerInput) -> str:
    objects, queries = len(inputs.boxes_xyxy), inputs.grid.count
    which = (
        "" if inputs.outputs else " The model decides which; here they are the last in the file."
    )
    return (
        f"The image has {counted(objects, 'object')} and the model only {counted(queries, 'query')}"
        f", so each step leaves out {objects - queries:,}.{which}"
    )


@compiled
def _assign(work: Work, objects: Records, uses: Any) -> None:
    for number in range(min(len(objects), work.settings.queries)):
        award(objects, uses, number, 0, 1, True)


@compiled
def _passes_alone(work: Work, box: BoxForms, border: int) -> bool:
    return True
