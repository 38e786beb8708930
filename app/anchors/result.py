"""An assignment of a dataset's picture, as users hold it: with IDs in place of numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..dataset.index import Index
from ..errors import DatasetError
from ..geometry.iou import Floats
from .assignment import Assignment, Verdict, assign_scene
from .loader import Scene
from .recipe import Recipe
from .targets import regression_targets, sample_labels


@dataclass(frozen=True, eq=False, repr=False)
class AssignmentResult:
    """Every anchor's label before sampling, in the framework's anchor order."""

    assignment: Assignment
    object_ids: list[str]  # all of the picture's objects, in file order

    def __repr__(self) -> str:
        counts = np.bincount(self.labels + 1, minlength=3).tolist()
        return "<AssignmentResult: {2:,} positive, {0:,} ignored, {1:,} negative>".format(*counts)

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
        """(P, 4) regression targets, a row for each of `positives`; None for YOLO11."""
        return regression_targets(self.assignment)

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        return {name: self.assignment.verdict(k) for k, name in enumerate(self.object_ids)}

    def sample(self, seed: int = 0) -> NDArray[np.int8]:
        """`labels` after a seeded draw with the framework's quotas."""
        return sample_labels(self.assignment, seed)


def assign_item(index: Index, item: int, recipe: Recipe) -> AssignmentResult:
    if not index.has_objects:
        raise DatasetError("Anchors need objects with boxes, and this dataset has only labels.")
    ids = index.objects["id"].take(index.objects_of(item)).to_pylist()
    return AssignmentResult(assign_scene(Scene.of_item(index, item), recipe), ids)
