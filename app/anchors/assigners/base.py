"""The `Assigner` protocol, with what an assigner is given and what it returns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict
from numpy.typing import NDArray

from ...geometry.iou import Floats
from ..grid import Grid, Indices, Overlaps, Planes, Scorer, find_overlaps
from ..kernel import Kernel
from ..outputs import ModelOutputs
from ..verdicts import Verdict


@dataclass(frozen=True)
class AssignerInput:
    """The anchors, and the ground-truth boxes that the loader keeps, in input pixels."""

    scorer: Scorer
    boxes_xyxy: Floats
    centred: Floats  # the same boxes as cx, cy, w, h, in fractions of the input
    excluded: NDArray[np.bool_]  # anchors that no object may have, in the framework's order
    outside: NDArray[np.bool_]  # anchors that fail the border test
    ignores_outside: bool  # those compete like the others, and are ignored afterwards
    size_wh: tuple[int, int]  # of the input, without padding
    outputs: ModelOutputs | None = None
    classes: Indices | None = None  # each box's column of `outputs.scores`
    # (N, 4, 2) in the image's own pixels, or NaN. They go wherever the box around them is moved.
    corners: NDArray[np.float64] | None = None

    @property
    def grid(self) -> Grid:
        return self.scorer.grid

    @cached_property
    def overlaps(self) -> Overlaps:
        return find_overlaps(self.scorer, self.boxes_xyxy)

    def alone(self, number: int) -> "AssignerInput":
        """Return the same with only one of the objects."""
        only = slice(number, number + 1)
        return replace(
            self,
            boxes_xyxy=self.boxes_xyxy[only],
            centred=self.centred[only],
            classes=None if self.classes is None else self.classes[only],
            corners=None if self.corners is None else self.corners[only],
        )

    def without_outputs(self) -> "AssignerInput":
        return replace(self, outputs=None, classes=None)

    def limited_to(self, allowed: Planes) -> "AssignerInput":
        """Return a copy in which the other anchors score 0, and can be no object's."""
        before = self.scorer.taking_part
        taking_part = list(map(np.logical_and, allowed, before)) if before else allowed
        return replace(
            self,
            scorer=replace(self.scorer, taking_part=taking_part),
            excluded=self.excluded | ~self.grid.flatten(allowed),
        )


@dataclass(frozen=True)
class Match:
    """Positive (anchor, object) pairs, sorted. Objects may share an anchor, and pairs repeat."""

    anchors: Indices
    objects: Indices
    by_fallback: NDArray[np.bool_]  # for each pair
    ignored: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    # Only where a model's outputs choose:
    picked: "Match | None" = None  # each object's own choice, before other objects take any
    target_scores: Floats | None = None  # for each pair, the score that the model is taught

    @classmethod
    def of(
        cls, claims: Iterable[tuple[Indices, int]], ranks: Iterable[Floats] | None = None
    ) -> "Match":
        """Gather each object's anchors.

        With `ranks`, one for each claimed anchor, a contested anchor goes to the highest rank, and
        to the earliest object on a tie. Without, it is shared.
        """
        listed = [(np.empty(0, np.intp), 0), *claims]
        anchors = np.concatenate([own for own, _ in listed])
        objects = np.concatenate([np.full(len(own), number) for own, number in listed])
        if ranks is None:
            order = np.lexsort((objects, anchors))
        else:
            order = np.lexsort((objects, -np.concatenate([np.empty(0), *ranks]), anchors))
            order = order[np.unique(anchors[order], return_index=True)[1]]
        return cls(anchors[order], objects[order], np.zeros(len(order), np.bool_))

    @property
    def passes_main_test(self) -> bool:
        """Whether any pair is positive without the fallback's help."""
        return not self.by_fallback.all()

    def without(self, barred: NDArray[np.bool_]) -> "Match":
        """Return the match without the pairs whose anchors are in the mask."""
        keep = ~barred[self.anchors]
        return replace(
            self,
            anchors=self.anchors[keep],
            objects=self.objects[keep],
            by_fallback=self.by_fallback[keep],
            target_scores=None if self.target_scores is None else self.target_scores[keep],
        )


@dataclass(frozen=True)
class ObjectMatch:
    """One object's part of a `Match`. `place` is its index among the boxes of `inputs`."""

    inputs: AssignerInput
    match: Match
    place: int

    @property
    def box_xyxy(self) -> Floats:
        return np.asarray(self.inputs.boxes_xyxy[self.place])

    @property
    def pairs(self) -> NDArray[np.bool_]:
        """A mask of its pairs in `match`."""
        return np.asarray(self.match.objects == self.place)

    @property
    def positives(self) -> int:
        """The number of its distinct anchors."""
        return len(np.unique(self.match.anchors[self.pairs]))

    @property
    def target_score(self) -> float:
        """The highest of its positives' target scores, or NaN without outputs."""
        scores = self.match.target_scores
        return np.nan if scores is None else float(scores[self.pairs].max(initial=0))

    @property
    def best_iou(self) -> float:
        return float(self.inputs.overlaps.object_best[self.place])


@dataclass(frozen=True)
class Proposal:
    """A change to the recipe that may get an object matched."""

    title: str
    changes: dict[str, Any]  # by `table.field`


@dataclass(frozen=True)
class Slider:
    """A number in the recipe editor. It moves the settings `at_least` and `at_most` with it."""

    label: str
    setting: str
    min: float
    max: float
    step: float
    hint: str = ""
    at_least: str | None = None  # another setting, which this one may not be under
    at_most: str | None = None


@dataclass(frozen=True)
class Menu:
    """A menu in the recipe editor. `choices` has the settings that each entry gives, by label."""

    label: str
    choices: dict[str, dict[str, Any]]
    hint: str = ""


class Assigner(Struct, frozen=True, forbid_unknown_fields=True, tag_field="rule"):
    """A rule that chooses each object's positive anchors. It is a recipe's `[matching]` table.

    A subclass's `tag` is its name there, and its fields are its settings, each with a default. It
    must give `title`, `assign`, `describe` and `kernel`. All else is optional.
    """

    title: ClassVar[str]  # in the editor's menu
    controls: ClassVar[Sequence[Slider | Menu]] = ()
    uses_iou: ClassVar[bool] = False  # if so, each object's best IoU is reported
    uses_shapes: ClassVar[bool] = True  # if not, neither the fixes nor the fit change shapes
    candidates_only: ClassVar[bool] = False  # the model's outputs choose among its positives
    counts_at_once: ClassVar[bool] = False  # it gives `count_positives`
    rotated: ClassVar[bool] = False  # it tests rotated boxes, and not the upright ones around them

    def assign(self, inputs: AssignerInput) -> Match:
        """Choose the positives of one image. This dense form is the reference for `kernel`."""
        raise NotImplementedError

    def describe(self, own: ObjectMatch, verdict: Verdict) -> str:
        """Say in a sentence or two how an object does in this assigner's test."""
        raise NotImplementedError

    @classmethod
    def kernel(cls) -> Kernel:
        """Return the compiled form of `assign`, which the audit runs."""
        raise NotImplementedError

    def count_positives(self, grid: Grid, boxes_xyxy: Floats) -> Indices:
        """Return (N, planes) positives of any images' boxes, with no border test and no outputs.

        An assigner whose objects share anchors may give this, for use until the kernel is compiled.
        """
        raise NotImplementedError

    def match(self, inputs: AssignerInput) -> Match:
        """Return `assign`'s pairs, without the anchors that no object may have."""
        barred = inputs.excluded | inputs.outside if inputs.ignores_outside else inputs.excluded
        return self.assign(inputs).without(barred)

    # Settings

    def settings(self, strides: Sequence[int]) -> dict[str, Any]:
        """Return the settings, with those that depend on the levels' strides as numbers."""
        return asdict(self)

    def kernel_settings(self, strides: Sequence[int], precision: str) -> dict[str, Any]:
        """Return the values of `Kernel.settings`. `precision` is that of the recipe's IoU."""
        return self.settings(strides)

    def faults(self, strides: Sequence[int]) -> Iterable[str]:
        """Give an error message for each way in which the settings contradict each other."""
        return ()

    @property
    def thresholds(self) -> tuple[float, ...]:
        """Its fixed IoU thresholds, ascending. An anchor that reaches the last is positive."""
        return ()

    @property
    def side_ratio_limit(self) -> float | None:
        """The factor by which an anchor's sides may differ from a box's, if it tests that."""
        return None

    @property
    def crowd_limit(self) -> float:
        """An anchor with more than this share of its area in a crowd is ignored. 0 is off."""
        return 0

    @property
    def query_count(self) -> int:
        """How many queries take the place of anchors, or 0."""
        return 0

    @property
    def candidates_per_level(self) -> int:
        """How many anchors the kernel ranks for an object on a level. It sizes units of work."""
        return 0

    # Explanations and fixes

    def why_rival_wins(self, box_xyxy: Floats, rival_xyxy: Floats) -> str | None:
        """Finish "Its anchors go to the rival, which …". With None, their IoUs are compared."""
        return None

    def image_warnings(
        self, inputs: AssignerInput, match: Match, names: Sequence[str]
    ) -> Iterable[str]:
        """Warn of what few would expect on this image. `names` has one for each box."""
        return ()

    def object_warnings(self, own: ObjectMatch) -> Iterable[str]:
        """Warn of what few would expect for one object."""
        return ()

    def audit_notes(self, matched_share: float) -> Iterable[str]:
        """Comment on an audit that matches this share of a dataset's kept objects."""
        return ()

    def proposals(self, own: ObjectMatch) -> Iterable[Proposal]:
        """Propose looser settings for an object that is not matched. The caller tests each."""
        return ()

    def passes_alone(self, alone: AssignerInput) -> bool:
        """Return whether a lone object is `matched`. Causes and fixes ask this often."""
        return self.match(alone).passes_main_test

    def has_anchor(self, alone: AssignerInput) -> bool:
        """Return whether a lone object gets any anchor. A crowded image asks this of thousands."""
        return len(self.match(alone).anchors) > 0
