"""A classifier's run, and the runs that a workspace has.

For a run's (images, classes) probabilities, take `classifier_run(workspace).probabilities`. Its
rows are the images `items`, and its columns are the dataset's categories.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...core.splits import Finding, RowMask, Rows
from ...storage.cache import digest
from ...storage.files import change_stamp
from ...workspace import Workspace


@dataclass(frozen=True, eq=False, repr=False)
class ClassifierRun:
    """What a classifier says of some images. Only `probabilities` has a row for just those."""

    name: str
    key: str  # a hash of its content, by which links name it
    reading: str  # sentences on how its rows, classes and values were understood
    items: Rows  # the images that it has a prediction for, in rising order
    probabilities: NDArray[np.float32] | None  # (items, categories), or None for labels alone
    covered: RowMask  # `items` as a mask
    predicted: Rows  # a category; -1 outside `covered`, and for a class that the dataset lacks
    confidences: NDArray[np.float64]  # of the predicted class. NaN where it is unknown, as below
    label_probabilities: NDArray[np.float64]
    label_ranks: NDArray[np.float64]  # 1 where the label is the top class
    findings: Sequence[Finding] = ()
    classes: str | None = None  # the convention of the class numbers, if the user gave it
    path: Path | None = None  # None for an array in memory
    stamp: object = field(default=None, kw_only=True)  # of the file, if that can change

    def __repr__(self) -> str:
        return f"<ClassifierRun {self.name!r}: {len(self.items):,} images>"

    @property
    def nbytes(self) -> int:
        return 40 * len(self.covered) + getattr(self.probabilities, "nbytes", 0)

    @property
    def has_changed(self) -> bool:
        """Whether its file is no longer as it was read. One that is gone has nothing new."""
        with suppress(OSError):
            return bool(self.path and self.stamp and change_stamp(self.path.stat()) != self.stamp)
        return False


@dataclass(frozen=True)
class ClassifierRuns:
    """The attachment of a workspace that holds its classifiers' runs."""

    runs: tuple[ClassifierRun, ...]
    shown: ClassifierRun
    baseline: ClassifierRun | None = None  # the run that `shown` is compared with

    @property
    def version(self) -> str:
        return digest(*(run.stamp for run in self.runs if run.stamp))

    @property
    def has_changed(self) -> bool:
        return any(run.has_changed for run in self.runs)


def classifier_run(workspace: Workspace) -> ClassifierRun | None:
    """Return the run that is shown, if the workspace has any."""
    attached = workspace.attached(ClassifierRuns)
    return attached.shown if attached else None
