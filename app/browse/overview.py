"""A dataset as a whole: what `info` prints, and what every page starts from."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..anchors.attached import has_model
from ..attributes.columns import Joined
from ..attributes.records import sample_has_attributes
from ..checks.report import report_on
from ..core.fields import Context
from ..core.index import Index
from ..core.selection import Selection, select
from ..errors import RemoteError
from ..evaluation.classifiers.view import ClassifierView, classifier_view
from ..evaluation.matching import best_score, matches_at
from ..formats.opening import mirrors_behind
from ..formats.tables.mapping import questions_in
from ..render.colours import colours_of
from ..words import readable
from ..workspace import Workspace

_LARGEST_IN_SHEETS = 128  # pixels a side; larger images are sent as thumbnails
_ALTERNATIVES_NAMED = 20


@dataclass(frozen=True)
class Summary:
    format: str
    items: int
    objects: int
    splits: dict[str, int]
    categories: dict[str, int]  # objects, or items where there are none; unused ones are left out
    findings: dict[str, int]  # by severity, in the whole dataset


def summarise(selection: Selection) -> Summary:
    index = selection.index

    def used(counts: Iterable[tuple[str, int]]) -> dict[str, int]:
        return {name: count for name, count in counts if count}

    return Summary(
        format=selection.workspace.format,
        items=int(selection.item_mask.sum()),
        objects=int(selection.object_mask.sum()),
        splits=used(selection.split_counts().items()),
        categories=used(zip(index.category_names, selection.category_counts(), strict=True)),
        findings=report_on(selection.workspace, "reading").counts,
    )


@dataclass(frozen=True)
class CategoryView:
    name: str
    supercategory: str
    colour: str
    count: int
    keypoints: list[str]
    skeleton: list[list[int]]  # pairs of places in `keypoints`, from 0
    source_rows: list[int]  # the source's categories that edits have made into this one


@dataclass(frozen=True)
class PredictionsView:
    name: str
    key: str
    count: int
    has_masks: bool
    only_masks: bool
    has_keypoints: bool
    only_keypoints: bool
    is_dropped: bool
    from_model: bool
    best_score: float  # by box, at an IoU of 0.5
    split: str | None  # that they are for, where the dataset has others


def _predictions_view(workspace: Workspace) -> PredictionsView:
    matches = matches_at(Context(workspace))
    predictions = workspace.predictions or matches.predictions
    covered = predictions.covered
    members = predictions.index.split_members
    splits = [name for name, mask in members.items() if (mask == covered).all()]
    return PredictionsView(
        name=predictions.name,
        key=predictions.key,
        count=len(predictions),
        has_masks=predictions.has_masks,
        only_masks=predictions.only_masks,
        has_keypoints=bool(predictions.keypoints) and workspace.index.has_keypoints,
        only_keypoints=predictions.only_keypoints,
        is_dropped=predictions.is_dropped,
        from_model=predictions.from_model,
        best_score=best_score(matches),
        split=splits[0] if splits and not covered.all() else None,
    )


@dataclass(frozen=True)
class RunView:
    name: str
    key: str  # which a link gives as `predictions` or `baseline`
    is_dropped: bool
    from_model: bool
    is_shown: bool
    is_baseline: bool


@dataclass(frozen=True)
class DatasetView:
    name: str
    format: str
    version: str
    synthetic: bool
    items: int
    objects: int
    has_objects: bool  # or else one label per image
    has_captions: bool
    has_keypoints: bool
    has_attributes: bool | None  # None if only reading all the records can tell
    packed_shape: list[int] | None  # height, width and perhaps 3, for CIFAR and MNIST
    splits: list[str]
    categories: list[CategoryView]
    findings: dict[str, int]
    runs: list[RunView]
    predictions: PredictionsView | None
    classifier: ClassifierView | None
    has_model: bool  # the route `/model` then describes it
    notices: list[str]
    reading: str | None  # of a table with ambiguous columns: `open`, `assumed` or `chosen`


def _source_rows(index: Index) -> list[list[int]]:
    count = len(index.categories)
    if not (origin := index.origin):
        return [[row] for row in range(count)]
    rows: list[list[int]] = [[] for _ in range(count)]
    for old, new in enumerate(origin.new_categories[: len(origin.index.categories)].tolist()):
        if new >= 0:
            rows[new].append(old)
    return rows


def _has_attributes(source: Workspace) -> bool | None:
    """No edit adds one, so the sample is taken once, and not again after each edit."""
    return source.cache.get("has attributes", lambda _: [sample_has_attributes(source.index)])[0]


def describe(workspace: Workspace) -> DatasetView:
    index = workspace.index
    states = {question.state for question in questions_in(workspace.unedited.index)}
    shape = None if index.pixels is None else list(index.pixels.shape[1:])
    columns = (
        index.category_names,
        index.categories["supercategory"].to_pylist(),
        colours_of(index),
        workspace.cache.get("category counts", lambda _: select(workspace).category_counts()),
        index.keypoint_names,
        index.skeletons,
        _source_rows(index),
    )
    return DatasetView(
        name=workspace.name,
        format=workspace.format,
        version=workspace.version,
        synthetic=workspace.synthetic,
        items=len(index.items),
        objects=len(index.objects),
        has_objects=index.has_objects,
        has_captions=index.has_captions,
        has_keypoints=index.has_keypoints,
        has_attributes=bool(workspace.attached(Joined)) or _has_attributes(workspace.unedited),
        packed_shape=shape if shape and max(shape) <= _LARGEST_IN_SHEETS else None,
        splits=list(index.split_members),
        categories=list(map(CategoryView, *columns)),
        findings=report_on(workspace, "reading").counts,
        runs=[
            RunView(
                name=run.name,
                key=run.key,
                is_dropped=run.is_dropped,
                from_model=run.from_model,
                is_shown=run is workspace.run,
                is_baseline=run is workspace.baseline,
            )
            for run in workspace.runs
        ],
        predictions=_predictions_view(workspace) if workspace.predictions else None,
        classifier=classifier_view(select(workspace)),
        has_model=has_model(workspace),
        notices=notices(workspace),
        reading=next((own for own in ("open", "assumed", "chosen") if own in states), None),
    )


def notices(workspace: Workspace) -> list[str]:
    """What a user should know about how the dataset was opened."""
    said = [notice for mirror in mirrors_behind(workspace) for notice in mirror.notices]
    try:
        for split, problem in workspace.pixel_source.problems.items():
            where = f" for {split}" if len(workspace.index.split_names) > 1 else ""
            said.append(f"Placeholders are shown{where}. {problem}")
    except RemoteError as error:
        said.append(f"The images cannot be shown for now. {error}")
    if joined := workspace.attached(Joined):
        said += joined.notices
    if workspace.index.uncached:
        said.append(
            f"The cache cannot be written ({workspace.index.uncached}), so the next opening will "
            "be no quicker. Make room there, or set ANCHORSCOPE_HOME to another folder."
        )
    if others := workspace.source.alternatives[:_ALTERNATIVES_NAMED]:
        names = [Path(os.path.relpath(path, workspace.source.root)).as_posix() for path in others]
        said.append(
            f"Other files are not included: {', '.join(names)}. Give one's path to open it."
        )
    return list(map(readable, said))
