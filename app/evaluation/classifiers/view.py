"""A classifier's run, as the grid, its sidebar and the viewer show it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...core.groups import group_counts
from ...core.packing import finite
from ...core.selection import Selection
from ...formats.naming import split_rank
from ...workspace import Workspace
from .fields import CHANGE, run_fields
from .runs import ClassifierRun, classifier_baseline, classifier_run

_TOP_CLASSES = 5


@dataclass(frozen=True)
class PredictedClass:
    category: int | None  # None for a class that the dataset lacks
    probability: float | None

    def as_caption(self, label: int, names: list[str]) -> str:
        """Return what follows the label's name, as in `4 → 9, 0.98`."""
        name = "another class" if self.category is None else names[self.category]
        guess = "" if self.category == label else f" → {name}"
        return guess if self.probability is None else f"{guess}, {self.probability:.2f}"


def predicted_class(workspace: Workspace, item: int) -> PredictedClass | None:
    """Return the top class of the run that is shown, if it has one for this image."""
    run = classifier_run(workspace)
    return _top(run, item) if run and run.covered[item] else None


def _top(run: ClassifierRun, item: int) -> PredictedClass:
    category = int(run.predicted[item])
    return PredictedClass(None if category < 0 else category, finite(run.confidences[item]))


@dataclass(frozen=True)
class TopClasses:
    run: str
    classes: list[PredictedClass]  # the likeliest first, and then the label if it is not among them
    label_rank: float | None


def top_classes(workspace: Workspace, item: int) -> list[TopClasses]:
    """Return what the run that is shown says of an image, and then what its baseline says."""
    runs = classifier_run(workspace), classifier_baseline(workspace)
    return [
        TopClasses(run.name, _classes(run, item), finite(run.label_ranks[item]))
        for run in runs
        if run and run.covered[item]
    ]


def _classes(run: ClassifierRun, item: int) -> list[PredictedClass]:
    if run.probabilities is None:
        return [_top(run, item)]
    own = run.probabilities[np.searchsorted(run.items, item)]
    likeliest = np.argsort(-own, kind="stable")[:_TOP_CLASSES].tolist()
    listed = [int(run.predicted[item]), *likeliest, int(run.index.item_categories[item])]
    return [PredictedClass(k, float(own[k])) for k in dict.fromkeys(listed) if k >= 0]


def run_columns(selection: Selection) -> dict[str, pa.Array]:
    """Return the run's fields for the selected images. Without a run there are none."""
    return selection.columns([own.name for own in run_fields(selection.context)], of_objects=False)


def classifier_counts(selection: Selection) -> dict[str, dict[str, int]]:
    """Count the images that choosing each value of the sidebar's filters would give."""
    counts = {}
    for field in run_fields(selection.context):
        if field.name in ("wrong", CHANGE.name):
            groups = field.groups(selection.context)
            own = group_counts(groups, selection.without(field.name).item_mask).tolist()
            counts[field.name] = dict(zip(groups.labels, own, strict=True))
    return counts


@dataclass(frozen=True)
class ClassifierView:
    name: str
    split: str | None  # to open with, where the dataset has others
    fields: list[str]  # that it has values for


def classifier_view(selection: Selection) -> ClassifierView | None:
    """Of several splits, the first after train is the one that says how good a model is."""
    if not (run := classifier_run(selection.workspace)):
        return None
    members = run.index.split_members.items()
    splits = [name for name, own in members if (own & run.covered).any() and not own.all()]
    split = min(splits, key=lambda name: split_rank(name) == 0, default=None)
    return ClassifierView(run.name, split, [field.name for field in run_fields(selection.context)])
