"""A classifier's run.

For its (images, classes) probabilities, take `classifier_run(workspace).probabilities`. The rows
are the images `items`, and the columns are the dataset's categories.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...core.predictions import Run
from ...core.splits import RowMask, Rows
from ...workspace import Workspace


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClassifierRun(Run):
    """What a classifier says of some images. The arrays after `probabilities` are of all images."""

    items: Rows  # the images that it has a prediction for, in rising order
    probabilities: NDArray[np.float32] | None  # (items, categories), or None for labels alone
    predicted: Rows  # a category; -1 outside `covered`, and for a class that the dataset lacks
    confidences: NDArray[np.float64]  # of the predicted class. NaN where it is unknown, as below
    label_probabilities: NDArray[np.float64]
    label_ranks: NDArray[np.float64]  # 1 where the label is the top class

    def __len__(self) -> int:
        return len(self.items)

    def __repr__(self) -> str:
        return f"<ClassifierRun {self.name!r}: {len(self):,} images>"

    @property
    def nbytes(self) -> int:
        return 40 * len(self.covered) + getattr(self.probabilities, "nbytes", 0)

    @cached_property
    def scored(self) -> RowMask:
        """The images that have both a prediction and a label."""
        return np.asarray(self.covered & (self.index.item_categories >= 0))

    @cached_property
    def wrong(self) -> RowMask:
        return np.asarray(self.scored & (self.predicted != self.index.item_categories))


def classifier_run(workspace: Workspace) -> ClassifierRun | None:
    """Return the run that is shown, if it is a classifier's."""
    return workspace.run if isinstance(workspace.run, ClassifierRun) else None


def classifier_baseline(workspace: Workspace) -> ClassifierRun | None:
    return workspace.baseline if isinstance(workspace.baseline, ClassifierRun) else None
