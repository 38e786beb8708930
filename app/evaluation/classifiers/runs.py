"""A classifier's run.

For its (images, classes) probabilities, take `classifier_run(workspace).probabilities`. The rows
are the images `items`, and the columns are the dataset's categories.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...core.index import Index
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

    def after_edits(self, index: Index) -> Self:
        """Merged categories have the sum of their probabilities, and a new one has none."""
        origin = index.origin
        assert origin
        kept = origin.new_items[self.items] >= 0
        items, probabilities = origin.new_items[self.items[kept]], None
        predicted = np.append(origin.new_categories, -1)[self.predicted[origin.items]]
        confidences, of_labels, ranks = (
            own[origin.items]
            for own in (self.confidences, self.label_probabilities, self.label_ranks)
        )
        if self.probabilities is not None:
            probabilities = np.zeros((len(items), len(index.categories)), np.float32)
            for old, new in enumerate(origin.new_categories.tolist()):
                if new >= 0:
                    probabilities[:, new] += self.probabilities[kept, old]
            labels = index.item_categories[items]
            changed = origin.item_edits[items] != 0
            if np.count_nonzero(origin.categories >= 0) < len(origin.new_categories):
                changed[:] = True
                predicted[items], confidences[items] = probabilities.argmax(1), probabilities.max(1)
            changed &= labels >= 0
            own, labels = probabilities[changed], labels[changed, None]
            mine = np.take_along_axis(own, labels, 1)
            ahead = (own > mine) | ((own == mine) & (np.arange(own.shape[1]) < labels))
            of_labels[items[changed]], ranks[items[changed]] = mine[:, 0], ahead.sum(1) + 1
        return replace(
            super().after_edits(index),
            items=items,
            probabilities=probabilities,
            predicted=predicted,
            confidences=confidences,
            label_probabilities=of_labels,
            label_ranks=ranks,
        )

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
