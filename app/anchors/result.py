"""An assignment of a dataset's image, as users hold it: with IDs in place of numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..core.index import Index
from ..errors import NotFoundError, QueryError
from ..geometry.iou import Floats
from ..progress import Progress, no_progress
from .assignment import IGNORED, Assignment, assign_image
from .ground_truth import GroundTruth, require_boxes
from .outputs import ModelOutputs
from .recipe import Recipe
from .targets import regression_targets, sample_labels
from .verdicts import Cause, Verdict
from .why.causes import best_anchor, diagnose
from .why.fixes import Fix, find_fixes
from .why.ranking import Ranking, ranking_of
from .why.sentences import describe, image_warnings, object_warnings

TRIAL = "trial box"
_MAX_TRIAL_VALUE = 1e6  # pixels


@dataclass(frozen=True)
class Explanation:
    """Why an object has its verdict, and what would change it. `str` gives it as text."""

    object: str  # its ID
    verdict: Verdict
    cause: Cause | None  # None if it is matched
    rival: str | None  # the ID of the object that takes its anchors
    best_iou: float | None  # None if it is dropped, or if the assigner does not use IoU
    best_anchor: int | None  # the index of the first anchor that reaches `best_iou`
    positives: int  # the distinct anchors that it owns
    text: str
    warnings: list[str]
    fixes: list[Fix]
    # Only with a model's outputs:
    target_score: float | None = None  # the highest of its positives'
    ranking: Ranking | None = None

    def __str__(self) -> str:
        warnings = [f"Warning: {warning}" for warning in self.warnings]
        return "\n".join([self.text, *warnings, *(f"Fix: {fix}" for fix in self.fixes)])


@dataclass(frozen=True, eq=False, repr=False)
class AssignmentResult:
    """Every anchor's label before sampling, in the framework's anchor order."""

    assignment: Assignment
    object_ids: list[str]  # all of the image's objects, in file order
    names: list[str]  # as sentences name them
    model_note: str | None = field(default=None, kw_only=True)  # why the model was not used

    @property
    def nbytes(self) -> int:
        """An estimate, for the cache: a few arrays with an entry for each anchor or object."""
        outputs = self.assignment.inputs.outputs
        of_model = outputs.scores.nbytes if outputs else 0
        return 64 * len(self.assignment.outside) + 1024 * len(self.names) + of_model

    def __repr__(self) -> str:
        ignored, negative, positive = np.bincount(self.labels - IGNORED, minlength=3).tolist()
        kind = "candidate" if self.candidates_only else "positive"
        counts = f"{positive:,} {kind}, {ignored:,} ignored, {negative:,} negative"
        return f"<AssignmentResult: {counts}>"

    @property
    def candidates_only(self) -> bool:
        """Whether its positives are only candidates, for want of a model's outputs."""
        assignment = self.assignment
        return assignment.recipe.matching.candidates_only and not assignment.inputs.outputs

    @property
    def anchors(self) -> NDArray[np.float32]:
        """(A, 4) xyxy, in network-input pixels."""
        return self.assignment.grid.all_boxes

    @property
    def labels(self) -> NDArray[np.int8]:
        """(A,): 1 positive, 0 negative, -1 ignored."""
        return self.assignment.labels

    @cached_property
    def positives(self) -> list[tuple[int, str]]:
        """(anchor index, object ID), sorted by anchor."""
        owners = [self.object_ids[number] for number in self.assignment.owners]
        return list(zip(self.assignment.match.anchors.tolist(), owners, strict=True))

    @property
    def targets(self) -> Floats | None:
        """(P, 4) regression targets, a row for each of `positives`; None where outputs choose."""
        return regression_targets(self.assignment)

    @property
    def target_scores(self) -> Floats | None:
        """(P,) the score that each of `positives` is taught; None without a model's outputs."""
        return self.assignment.match.target_scores

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        """Each object's verdict, by its ID."""
        return dict(zip(self.object_ids, self.assignment.verdicts, strict=True))

    @cached_property
    def warnings(self) -> list[str]:
        """What the framework does to this image that few would expect."""
        return [*filter(None, [self.model_note]), *image_warnings(self.assignment, self.names)]

    def explain(self, object_id: str | int, fixes: bool = True) -> Explanation:
        """Say why an object has its verdict, and search for changes that make it `matched`."""
        if str(object_id) not in self.object_ids:
            raise NotFoundError(f"This image has no object with the ID {str(object_id)!r}.")
        return self.explain_number(self.object_ids.index(str(object_id)), fixes)

    def explain_number(
        self, number: int, fixes: bool, progress: Progress = no_progress
    ) -> Explanation:
        """As `explain`, for the object at an index in `object_ids`."""
        explained = self._explained(number)
        return replace(
            explained, fixes=find_fixes(self.assignment, number, progress) if fixes else []
        )

    def _explained(self, number: int, size: str = "") -> Explanation:
        assignment = self.assignment
        diagnosis = diagnose(assignment, number)
        dropped = diagnosis.verdict is Verdict.DROPPED  # a skipped image is still assigned
        best_iou = np.nan if dropped else float(assignment.best_ious[number])
        target = float(assignment.target_scores[number])
        return Explanation(
            object=self.object_ids[number],
            verdict=diagnosis.verdict,
            cause=diagnosis.cause,
            rival=None if diagnosis.rival is None else self.object_ids[diagnosis.rival],
            best_iou=None if np.isnan(best_iou) else best_iou,
            best_anchor=None if dropped else best_anchor(assignment, number),
            positives=0 if dropped else int(assignment.positive_counts[number]),
            text=describe(assignment, number, diagnosis, self.names, size),
            warnings=object_warnings(assignment, number),
            fixes=[],
            target_score=None if np.isnan(target) else target,
            ranking=ranking_of(assignment, number, self.object_ids),
        )

    def sample(self, seed: int = 0) -> NDArray[np.int8]:
        """`labels` after a seeded draw with the framework's quotas."""
        return sample_labels(self.assignment, seed)


def parse_box(text: str) -> tuple[float, ...]:
    """Read a trial box from `x,y,w,h`."""
    try:
        box = tuple(map(float, text.split(",")))
    except ValueError:
        box = ()
    if (
        len(box) != 4
        or not all(abs(value) <= _MAX_TRIAL_VALUE for value in box)
        or min(box[2:]) <= 0
    ):
        raise QueryError(f"The trial box {text!r} is not x,y,w,h with a width and height above 0.")
    return box


def assign_item(
    index: Index,
    item: int,
    recipe: Recipe,
    trial_xywh: Sequence[float] | None = None,
    outputs: ModelOutputs | None = None,
) -> AssignmentResult:
    """Assign anchors to the objects of one image, given by its row.

    A trial box, in the image's pixels, competes as one more object, whose ID is `TRIAL`.
    """
    require_boxes(index)
    gt = GroundTruth.of_item(index, item)
    ids = index.objects["id"].take(index.objects_of(item)).to_pylist()
    names = [f"{index.category_names[c]} {i}" for c, i in zip(gt.categories, ids, strict=True)]
    if trial_xywh is not None:
        gt = gt.with_box(trial_xywh)
        ids.append(TRIAL)
        names.append("the trial box")
    return AssignmentResult(assign_image(gt, recipe, outputs), ids, names)
