"""A dataset as a whole: what `info` prints, and what every page starts from."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..analysis.checks.report import count_by_severity
from ..analysis.predictions.matching import best_score, judge, overlaps_of
from ..dataset.dataset import Dataset
from ..dataset.filters import USUAL_IOU
from ..dataset.predictions import Predictions
from ..dataset.source import no_progress
from ..errors import RemoteError
from ..formats.opening import mirrors_behind
from ..render.colours import category_colours
from ..words import counted, readable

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


def summarise(data: Dataset) -> Summary:
    index, selection = data.index, data.selection

    def used(counts: Iterable[tuple[str, int]]) -> dict[str, int]:
        return {name: count for name, count in counts if count}

    return Summary(
        format=data.format,
        items=int(selection.item_flags.sum()),
        objects=int(selection.object_flags.sum()),
        splits=used(selection.split_counts().items()),
        categories=used(zip(index.category_names, selection.category_counts(), strict=True)),
        findings=count_by_severity(index.findings),
    )


@dataclass(frozen=True)
class CategoryView:
    name: str
    supercategory: str
    colour: str
    count: int
    keypoints: list[str]
    skeleton: list[list[int]]  # pairs of places in `keypoints`, from 0


@dataclass(frozen=True)
class PredictionsView:
    name: str
    key: str
    count: int
    has_masks: bool
    only_masks: bool
    is_dropped: bool
    best_score: float  # by box, at an IoU of 0.5
    split: str | None  # that they are for, where the dataset has others


def _predictions_view(predictions: Predictions) -> PredictionsView:
    judged = judge(overlaps_of(predictions, False, no_progress), USUAL_IOU, None)
    covered = predictions.covered
    members = predictions.index.split_members
    splits = [name for name, flags in members.items() if (flags == covered).all()]
    return PredictionsView(
        name=predictions.name,
        key=predictions.key,
        count=len(predictions),
        has_masks=predictions.has_masks,
        only_masks=predictions.only_masks,
        is_dropped=predictions.is_dropped,
        best_score=best_score(judged),
        split=splits[0] if splits and not covered.all() else None,
    )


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
    packed_shape: list[int] | None  # height, width and perhaps 3, for CIFAR and MNIST
    splits: list[str]
    categories: list[CategoryView]
    findings: dict[str, int]
    predictions: PredictionsView | None
    notices: list[str]


def describe(data: Dataset) -> DatasetView:
    index = data.index
    shape = None if index.pixels is None else list(index.pixels.shape[1:])
    columns = (
        index.category_names,
        index.categories["supercategory"].to_pylist(),
        category_colours(len(index.categories)),
        data.selection.category_counts(),
        index.keypoint_names,
        index.skeletons,
    )
    return DatasetView(
        name=data.name,
        format=data.format,
        version=data.version,
        synthetic=data.synthetic,
        items=len(index.items),
        objects=len(index.objects),
        has_objects=index.has_objects,
        has_captions=index.has_captions,
        has_keypoints=index.has_keypoints,
        packed_shape=shape if shape and max(shape) <= _LARGEST_IN_SHEETS else None,
        splits=list(index.split_members),
        categories=list(map(CategoryView, *columns)),
        findings=count_by_severity(index.findings),
        predictions=_predictions_view(data.predictions) if data.predictions else None,
        notices=notices(data),
    )


def _remote_notices(data: Dataset) -> list[str]:
    said = []
    for mirror in mirrors_behind(data):
        if mirror.is_offline:
            said.append(f"{mirror.url} could not be reached, so it is shown as the cache has it.")
        if odd := sum(listing.odd for listing in list(mirror.directory.listings.values())):
            said.append(f"Left out of {mirror.url}: {counted(odd, 'name')} that no file can have.")
    return said


def notices(data: Dataset) -> list[str]:
    """What a user should know about how the dataset was opened."""
    said = _remote_notices(data)
    try:
        for split, problem in data.pixel_source.problems.items():
            where = f" for {split}" if len(data.index.split_names) > 1 else ""
            said.append(f"Placeholders are shown{where}. {problem}")
    except RemoteError as error:
        said.append(f"The images cannot be shown for now. {error}")
    if data.index.uncached:
        said.append(
            f"The cache cannot be written ({data.index.uncached}), so the next opening will be no "
            "quicker. Make room there, or set ANCHORSCOPE_HOME to another folder."
        )
    if others := data.source.alternatives[:_ALTERNATIVES_NAMED]:
        names = [Path(os.path.relpath(path, data.source.root)).as_posix() for path in others]
        said.append(
            f"Other files are not included: {', '.join(names)}. Give one's path to open it."
        )
    return list(map(readable, said))
