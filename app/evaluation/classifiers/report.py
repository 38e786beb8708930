"""A classifier's accuracy, calibration and confusions, and its change from another run."""

from dataclasses import dataclass, replace
from math import sqrt
from statistics import fmean

import numpy as np

from ...core.groups import Breakdown, groups_by
from ...core.ranges import in_ranges, parse_range
from ...core.selection import Selection
from ...core.splits import Finding, Rows
from ...errors import QueryError
from .fields import CONFIDENCE_BANDS, run_in
from .runs import ClassifierRun, classifier_baseline

_TOP_K = (1, 2, 3, 5)
_Z = 1.959964  # for 95% intervals


@dataclass(frozen=True)
class AccuracyChange:
    """A run against its baseline, on the labelled images that both have a prediction for."""

    items: int
    fixed: int
    broken: int
    before: float  # the baseline's accuracy
    change: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class ClassResult:
    """A share of no images is None."""

    name: str
    items: int  # that have this label
    predicted: int
    correct: int
    precision: float | None
    recall: float | None
    f1: float
    versus: AccuracyChange | None  # of its recall


@dataclass(frozen=True)
class ClassConfusion:
    truth: str
    predicted: str
    count: int


@dataclass(frozen=True)
class ConfidenceBin:
    range: str  # as the filter `confidence` takes it
    items: int
    correct: int
    accuracy: float
    confidence: float  # their mean


@dataclass(frozen=True)
class Calibration:
    ece: float  # the expected calibration error
    confidence: float  # the mean
    bins: list[ConfidenceBin]  # that have images


@dataclass(frozen=True)
class GroupAccuracy:
    items: int
    correct: int
    accuracy: float
    interval: tuple[float, float]
    versus: AccuracyChange | None


@dataclass(frozen=True)
class ClassifierFigures:
    """Shares are from 0 to 1. What needs labels or probabilities is absent without them."""

    accuracy: float | None
    top_k: dict[str, float]
    balanced_accuracy: float | None  # the classes' mean recall
    macro_f1: float | None
    log_loss: float | None
    calibration: Calibration | None


@dataclass(frozen=True)
class ClassifierEvaluation(ClassifierFigures):
    """Intervals are at 95%."""

    name: str
    reading: str
    findings: list[Finding]
    splits: list[str]
    items: int  # that are selected, and have both a prediction and a label
    unlabelled: int  # that have only a prediction
    correct: int
    wrong: int
    interval: tuple[float, float] | None  # of the accuracy
    categories: list[ClassResult]  # that are a label or a prediction
    confusions: list[ClassConfusion]  # the most common first
    baseline: str | None
    baseline_figures: ClassifierFigures | None  # on the images that both have a prediction for
    versus: AccuracyChange | None
    by: Breakdown[GroupAccuracy] | None


def classifier_evaluation(selection: Selection, by: str | None = None) -> ClassifierEvaluation:
    """Score the run that is shown, on the selected images."""
    index, run = selection.index, run_in(selection.context, "Accuracy")
    baseline = classifier_baseline(selection.workspace)
    rows = np.flatnonzero(selection.item_mask & run.scored)
    covered = selection.item_mask & run.covered
    items, wrong = len(rows), int(run.wrong[rows].sum())
    categories = _categories(run, baseline, rows)
    before = None
    if baseline and len(shared := rows[baseline.scored[rows]]):
        before = _figures(baseline, shared, _categories(baseline, None, shared))
    return ClassifierEvaluation(
        **vars(_figures(run, rows, categories)),
        name=run.name,
        reading=run.reading,
        findings=list(run.findings),
        splits=[index.split_names[own] for own in np.unique(index.item_splits[covered])],
        items=items,
        unlabelled=int(covered.sum()) - items,
        correct=items - wrong,
        wrong=wrong,
        interval=_wilson(items - wrong, items) if items else None,
        categories=categories,
        confusions=_confusions(run, rows),
        baseline=baseline.name if baseline else None,
        baseline_figures=before,
        versus=_change(run, baseline, rows),
        by=_by_field(selection, run, baseline, by) if by else None,
    )


def _figures(run: ClassifierRun, rows: Rows, categories: list[ClassResult]) -> ClassifierFigures:
    if not len(rows):
        return ClassifierFigures(None, {}, None, None, None, None)
    has_scores = run.probabilities is not None
    top_k = [k for k in _TOP_K if has_scores and k < len(run.index.categories)]
    losses = -np.log(run.label_probabilities[rows].clip(np.finfo(float).eps))
    return ClassifierFigures(
        accuracy=float(np.mean(~run.wrong[rows])),
        top_k={str(k): float(np.mean(run.label_ranks[rows] <= k)) for k in top_k},
        balanced_accuracy=fmean(own.recall for own in categories if own.recall is not None),
        macro_f1=fmean(own.f1 for own in categories),
        log_loss=float(losses.mean()) if has_scores else None,
        calibration=_calibration(run, rows),
    )


def classifier_evaluations(
    selection: Selection, by: str | None = None
) -> dict[str, ClassifierEvaluation]:
    """Score every run on the same selection, each against the baseline."""
    workspace, found = selection.workspace, {}
    for run in workspace.runs:
        own = workspace.showing(run, workspace.baseline)
        under = replace(selection, workspace=own, context=replace(selection.context, workspace=own))
        try:
            found[run.name] = classifier_evaluation(under, by)
        except QueryError:  # only the run that is shown has to have the field
            if run is workspace.run:
                raise
            found[run.name] = classifier_evaluation(under)
    return found


def _wilson(correct: int, items: int) -> tuple[float, float]:
    centre = (correct + _Z**2 / 2) / (items + _Z**2)
    margin = _Z * sqrt(correct * (items - correct) / items + _Z**2 / 4) / (items + _Z**2)
    return max(centre - margin, 0), min(centre + margin, 1)


def _change(
    run: ClassifierRun, baseline: ClassifierRun | None, rows: Rows
) -> AccuracyChange | None:
    """The interval is Bonett and Price's for paired shares, which holds for few changes too."""
    if not baseline or not (items := len(rows := rows[baseline.scored[rows]])):
        return None
    was_wrong, is_wrong = baseline.wrong[rows], run.wrong[rows]
    fixed, broken = int((was_wrong & ~is_wrong).sum()), int((is_wrong & ~was_wrong).sum())
    centre = (fixed - broken) / (items + 2)
    margin = _Z * sqrt(((fixed + broken + 2) / (items + 2) - centre**2) / (items + 2))
    interval = max(centre - margin, -1), min(centre + margin, 1)
    before = float(np.mean(~was_wrong))
    return AccuracyChange(items, fixed, broken, before, (fixed - broken) / items, interval)


def _categories(
    run: ClassifierRun, baseline: ClassifierRun | None, rows: Rows
) -> list[ClassResult]:
    names, labels = run.index.category_names, run.index.item_categories[rows]
    sizes = np.bincount(labels, minlength=len(names))
    members = np.split(rows[np.argsort(labels, kind="stable")], np.cumsum(sizes)[:-1])
    guesses = np.bincount(run.predicted[rows] + 1, minlength=len(names) + 1)[1:].tolist()
    results = []
    for name, own, predicted in zip(names, members, guesses, strict=True):
        if (items := len(own)) or predicted:
            correct = items - int(run.wrong[own].sum())
            precision, recall = (correct / n if n else None for n in (predicted, items))
            f1, versus = 2 * correct / (items + predicted), _change(run, baseline, own)
            results.append(
                ClassResult(name, items, predicted, correct, precision, recall, f1, versus)
            )
    return results


def _confusions(run: ClassifierRun, rows: Rows) -> list[ClassConfusion]:
    names, rows = run.index.category_names, rows[run.wrong[rows] & (run.predicted[rows] >= 0)]
    pairs = run.index.item_categories[rows].astype(np.int64) * len(names) + run.predicted[rows]
    cells, counts = np.unique(pairs, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return [
        ClassConfusion(names[cell // len(names)], names[cell % len(names)], count)
        for cell, count in zip(cells[order].tolist(), counts[order].tolist(), strict=True)
    ]


def _calibration(run: ClassifierRun, rows: Rows) -> Calibration | None:
    if not len(rows := rows[~np.isnan(run.confidences[rows])]):
        return None
    confidences, is_right, bins = run.confidences[rows], ~run.wrong[rows], []
    for band in CONFIDENCE_BANDS:
        if (own := in_ranges(confidences, [parse_range("confidence", band)])).any():
            items, correct = int(own.sum()), int(is_right[own].sum())
            mean = float(confidences[own].mean())
            bins.append(ConfidenceBin(band, items, correct, correct / items, mean))
    ece = sum(abs(own.correct - own.confidence * own.items) for own in bins) / len(rows)
    return Calibration(ece, float(confidences.mean()), bins)


def _by_field(
    selection: Selection, run: ClassifierRun, baseline: ClassifierRun | None, name: str
) -> Breakdown[GroupAccuracy]:
    context, images = selection.context, selection.item_mask & run.scored
    field, labels, unlisted = groups_by(context, name, images, selection.object_mask)
    groups = {}
    for label in labels:
        rows = np.flatnonzero(images & field.test(context, field.parse([label])))
        items, correct = len(rows), int((~run.wrong[rows]).sum())
        versus = _change(run, baseline, rows)
        groups[label] = GroupAccuracy(
            items, correct, correct / items, _wilson(correct, items), versus
        )
    return Breakdown(name, field.level, groups, labels, unlisted)
