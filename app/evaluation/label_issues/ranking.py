"""Find a workspace's label issues by the best evidence that it has, and put that into words."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from ...anchors.attached import Models
from ...core.fields import Context
from ...core.index import Index
from ...core.predictions import Run
from ...core.ranges import in_ranges
from ...core.selection import Selection, chosen_categories
from ...core.splits import RowMask
from ...progress import Progress, no_progress
from ...saved.decisions import Case, settled_in
from ...saved.flags import drawable
from ...similarity.embeddings import Embedders, Level, embedder_of
from ...similarity.neighbours import neighbours
from ...words import counted, some_of
from ...workspace import Workspace
from ..classifiers.runs import classifier_run
from ..matching import overlaps_of
from .classes import VOTERS, by_classifier, by_neighbours
from .detections import by_detector
from .suspects import (
    BAD_BOX,
    KINDS,
    MISSING_LABEL,
    SPURIOUS_LABEL,
    LabelIssues,
    Suspects,
    of_kinds,
    ranked,
)


def label_issues(workspace: Workspace, progress: Progress = no_progress) -> LabelIssues:
    """Return the suspects of the whole dataset, but for those that a review has settled."""
    found = workspace.cache.get(_key(workspace), partial(_find, workspace), progress)
    return _unsettled(workspace, found, found.suspects)


def _unsettled(workspace: Workspace, issues: LabelIssues, suspects: Suspects) -> LabelIssues:
    settled = settled_in(workspace)
    is_open = np.ones(len(suspects), np.bool_)
    for place in np.flatnonzero(np.isin(suspects["item"], settled.items)).tolist():
        is_open[place] = not settled.about(case_of(workspace.index, issues, suspects[place]))
    return replace(issues, suspects=suspects if is_open.all() else suspects[is_open])


def case_of(index: Index, issues: LabelIssues, suspect: np.void) -> Case:
    run, row, said = issues.predictions, suspect["prediction"], suspect["suggested"]
    return Case(
        int(suspect["item"]),
        int(suspect["object"]),
        KINDS[suspect["kind"]],
        index.category_names[said] if said >= 0 else None,
        drawable(run.boxes_xywh[row]) if run and row >= 0 else None,
    )


def _key(workspace: Workspace) -> Hashable:
    versions = workspace.run and (workspace.run.name, workspace.run.version)
    return "label issues", versions, workspace.attached(Models), workspace.attached(Embedders)


def _find(workspace: Workspace, progress: Progress) -> LabelIssues:
    if run := classifier_run(workspace):
        count = int(run.scored.sum())
        return LabelIssues(ranked(by_classifier(run)), "model", _by_run(run, count), count)
    shown = workspace.predictions  # keypoints alone say nothing of a class or of a box
    if (shown and not shown.only_keypoints) or (not shown and workspace.attached(Models)):
        overlaps = overlaps_of(Context(workspace, progress=progress))
        suspects, judged = by_detector(overlaps)
        count, own = int(judged.sum()), overlaps.predictions
        return LabelIssues(suspects, "model", _by_run(own, count), count, own)
    return _by_neighbours(workspace, progress)


def _by_run(run: Run, judged: int) -> str:
    names = run.index.split_names
    splits = [names[k] for k in np.unique(run.index.item_splits[run.covered])]
    where = f" of {some_of(splits)}" if 0 < len(splits) < len(names) else ""
    return f"Compared {counted(judged, 'label')}{where} with the run “{run.name}”."


def _by_neighbours(workspace: Workspace, progress: Progress) -> LabelIssues:
    index = workspace.index
    level: Level = "object" if index.has_objects else "image"
    labels, items = index.item_categories, None
    if index.has_objects:
        labels = np.where(index.crowd | index.ignore, -1, index.object_categories)
        items = index.object_items
    used = np.unique(labels[labels >= 0])
    better = "Give a model's results as --predictions"
    if (np.bincount(labels + 1)[1:] > VOTERS).sum() < 2:
        method = f"Too few labels or categories to compare with their neighbours. {better}."
        return LabelIssues(ranked(), "neighbours", method, 0)

    near = neighbours(workspace, level, progress)
    suspects, judged = by_neighbours(labels, near, items)
    count, embedder = int(judged.sum()), embedder_of(workspace, level).name
    method = f"Compared {counted(count, 'label')} with those of their nearest neighbours."
    if (near.rows < 0).all():
        method = f"Without the images, labels cannot be compared with their neighbours. {better}."
    elif unjudged := len(used) - len(np.unique(labels[judged])):
        which = f"{unjudged:,} of the {len(used):,}" if count else "the"
        method = (
            f"{method if count else ''} The embeddings in use ({embedder}) do not tell {which} "
            f"categories apart, so those labels are not judged. {better}, or other --embeddings."
        ).strip()
    return LabelIssues(ranked(suspects), "neighbours", method, count)


def selected(issues: LabelIssues, selection: Selection) -> Suspects:
    """Return the suspects that a filter selects. A missing label goes by its image and category."""
    suspects = issues.suspects
    is_missing = suspects["kind"] == MISSING_LABEL
    passes: RowMask = selection.item_mask[suspects["item"]]
    passes &= np.append(selection.object_mask, True)[suspects["object"]]
    passes &= (
        ~is_missing | chosen_categories(selection.index, selection.query)[suspects["suggested"]]
    )
    for name, values, negated in selection.query.conditions():
        if name == "label_issue":  # the filter takes in all objects of an image that lacks one
            passes &= of_kinds(suspects, values) ^ negated
        elif name == "label_score":
            passes &= in_ranges(suspects["score"], values) ^ negated
    return suspects[passes]


def known_of_item(workspace: Workspace, item: int) -> Iterator[tuple[str, str | None, str]]:
    """Yield the kind, object ID and evidence of an image's suspects, if they are known by now."""
    index, issues = workspace.index, workspace.cache.peek(_key(workspace))
    if isinstance(issues, LabelIssues):
        suspects = issues.suspects[issues.suspects["item"] == item]
        for own in _unsettled(workspace, issues, suspects).suspects:
            object_id = None if own["object"] < 0 else index.object_id(own["object"])
            yield KINDS[own["kind"]], object_id, evidence(index, issues, own)


def evidence(index: Index, issues: LabelIssues, suspect: np.void) -> str:
    """Return a sentence such as "Labelled horse; the model says cow (0.99)."."""
    kind, confidence = suspect["kind"], suspect["confidence"]
    says = index.category_names[suspect["suggested"]]
    sure = "" if np.isnan(confidence) else f" ({confidence:.2f})"
    if kind == MISSING_LABEL:
        return f"Not labelled; the model says {says}{sure}."
    if suspect["object"] < 0:
        label = index.category_names[index.item_categories[suspect["item"]]]
    else:
        label = index.category_names[index.object_categories[suspect["object"]]]
    if issues.witness == "neighbours":
        said = f"{confidence:.0f} of its {VOTERS} nearest neighbours are labelled {says}"
    elif kind == BAD_BOX:
        said = f"the model draws another box{sure}, at an IoU of {suspect['iou']:.2f}"
    elif kind == SPURIOUS_LABEL:
        share = min(confidence, 0.99)
        said = f"the model finds none here, though it finds {share:.0%} of objects of this size"
    else:
        said = f"the model says {says}{sure}"
    return f"Labelled {label}; {said}."


def suggestion(index: Index, issues: LabelIssues, suspect: np.void) -> str:
    """Return the evidence in a few letters, such as "cow? 0.99"."""
    says, confidence = index.category_names[suspect["suggested"]], suspect["confidence"]
    if suspect["kind"] == BAD_BOX:
        return f"bad box? IoU {suspect['iou']:.2f}"
    if suspect["kind"] == SPURIOUS_LABEL:
        return "not there?"
    if issues.witness == "neighbours":
        return f"{says}? {confidence:.0f}/{VOTERS}"
    return f"{says}?" if np.isnan(confidence) else f"{says}? {confidence:.2f}"


def issue_table(index: Index, issues: LabelIssues, suspects: Suspects) -> pa.Table:
    """Return some suspects as `anchorscope.label_issues` describes them."""

    def taken(values: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
        rows = np.ascontiguousarray(suspects[name])
        return values.take(pa.array(rows, mask=rows < 0))

    run, rows = issues.predictions, suspects["prediction"].tolist()
    return pa.table(
        {
            "item_id": taken(index.items["id"], "item"),
            "object_id": taken(index.objects["id"], "object"),
            "kind": taken(pa.chunked_array([KINDS]), "kind"),
            "suggested": taken(index.categories["name"], "suggested"),
            "score": np.ascontiguousarray(suspects["score"]),
            "bbox": pa.array(
                [run.boxes_xywh[row].tolist() if run and row >= 0 else None for row in rows],
                pa.list_(pa.float64()),
            ),
            "prediction_id": pa.array(
                [str(run.numbers[row]) if run and row >= 0 else None for row in rows], pa.string()
            ),
            "evidence": pa.array([evidence(index, issues, own) for own in suspects], pa.string()),
        }
    )
