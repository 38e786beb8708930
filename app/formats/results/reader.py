"""Read a results file against its dataset. What does not fit is counted in a finding."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from ...dataset.box_checks import suspected_convention
from ...dataset.dataset import Dataset
from ...dataset.files import mirrors_of, unmirrored
from ...dataset.index import Index
from ...dataset.predictions import Predictions, read_segmentation, results_version
from ...dataset.source import Progress, no_progress
from ...dataset.splits import Finding, Rows
from ...dataset.urls import Location, Url
from ...errors import DatasetError
from ...words import counted
from ..opening import remote_or
from ..text import check_size, read_json
from .references import ID_MISTAKES, Id, find_categories, find_items

MAX_BYTES = 2 << 30  # 100 masks on each of val's images take 0.3 GiB
_FARTHEST = 1e9
_NO_BOX = (np.nan,) * 4
_EXPECTED = 'a JSON list of objects with "image_id", "category_id", "score", and "bbox" or a mask'


class _Result(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    score: float
    bbox: list[float] | None = None
    segmentation: msgspec.Raw = msgspec.Raw()


class _Document(msgspec.Struct):
    annotations: list[msgspec.Raw]


def with_results(
    data: Dataset, location: Location | None, progress: Progress = no_progress
) -> Dataset:
    """Return the dataset with the predictions in a file or at a URL, if one is given."""
    if location is None:
        return data
    path = remote_or(location, lambda text: Path(text).expanduser().absolute())
    if isinstance(path, Url):
        from ..remote.mirroring import mirrored_file

        path = mirrored_file(path, progress)
    try:
        return replace(data, predictions=read_results(path, data.index, progress))
    except DatasetError as error:
        raise DatasetError(unmirrored(str(error), mirrors_of(path))) from error


def read_results(
    path: Path, index: Index, progress: Progress = no_progress, name: str | None = None
) -> Predictions:
    """Read a results file, and join its predictions to the index's images and categories.

    `name` is what messages call the file, where its path would mean nothing to the user.

    Raises:
        DatasetError: The file is no list of results, or none of them fits the dataset.
    """
    try:
        return _read(path, name or path.name, index, progress)
    except DatasetError as error:
        cause = str(error).removeprefix(f"{path}: ")
        raise DatasetError(f"{name or path}: {cause}") from error
    except OSError as error:
        cause = f"it cannot be read ({error.strerror}). Check the path and its permissions."
        raise DatasetError(f"{name or path}: {cause}") from error


def _read(path: Path, name: str, index: Index, progress: Progress) -> Predictions:
    if not index.has_objects:
        raise DatasetError("results are boxes or masks, but this dataset has one label per image.")
    progress(f"reading {name}", 0)
    version, raws = results_version(index, path), _records(path)
    findings: list[Finding] = []
    listed = dict(_decode(raws, findings))
    results, numbers = list(listed.values()), np.fromiter(listed, np.int64)
    items, covered = find_items(index, [each.image_id for each in results], name, findings)
    categories = find_categories(index, [each.category_id for each in results], findings)
    scores = np.array([each.score for each in results], np.float64)
    boxes_xywh, areas = _geometry(index, results, items, progress)

    sound = np.isfinite(scores) & (abs(boxes_xywh) < _FARTHEST).all(axis=1)
    if len(broken := numbers[~sound & (items >= 0)]):
        message = (
            f"{counted(len(broken), 'prediction')} left out, for a score that is no finite number, "
            f"or neither a box of four numbers nor a valid mask. The first is number {broken[0]}, "
            "counting from 0. Correct or remove them."
        )
        findings.append(Finding("invalid-prediction", "error", message))
    rows = np.flatnonzero(sound & (items >= 0) & (categories >= 0))
    # If the likely mistake is known, the results are for this dataset, and open with its finding.
    if raws and not len(rows) and not any(f.code in ID_MISTAKES for f in findings):
        raise DatasetError(f"no prediction can be used. {' '.join(f.message for f in findings)}")
    rows = rows[np.lexsort((-scores[rows], items[rows]))]
    segmentations = [msgspec.Raw()] * len(raws)
    for number, result in listed.items():
        segmentations[number] = result.segmentation
    read = Predictions(
        index,
        path,
        name,
        version,
        key_of(path),
        covered,
        numbers[rows],
        items[rows],
        categories[rows],
        scores[rows],
        boxes_xywh[rows],
        areas[rows],
        segmentations,
        findings,
    )
    return replace(read, findings=[*findings, *(_doubts(read) if len(read) or not raws else ())])


def key_of(path: Path) -> str:
    """Hash a results file, so that a link never shows another file's predictions unawares."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:12]


def _records(path: Path) -> list[msgspec.Raw]:
    if not path.is_file():
        raise DatasetError("there is no such file. Give a COCO results file, as JSON.")
    check_size(path, path.stat().st_size, MAX_BYTES)
    try:
        document: list[msgspec.Raw] | _Document = read_json(path, list[msgspec.Raw] | _Document)  # type: ignore[arg-type]
    except msgspec.ValidationError as error:
        raise DatasetError(f"this is not a COCO results file, which is {_EXPECTED}.") from error
    return document.annotations if isinstance(document, _Document) else document


def _decode(raws: list[msgspec.Raw], findings: list[Finding]) -> Iterator[tuple[int, _Result]]:
    decode = msgspec.json.Decoder(_Result, strict=False).decode
    faults = 0
    first = ""
    for number, raw in enumerate(raws):
        try:
            yield number, decode(raw)
        except msgspec.DecodeError as error:
            faults += 1
            first = first or f"number {number}, counting from 0 ({error})"
    if faults:
        message = (
            f"{counted(faults, 'record')} of {len(raws):,} cannot be read. The first is {first}. "
            f"A results file is {_EXPECTED}."
        )
        findings.append(Finding("bad-prediction", "error", message))


def _geometry(
    index: Index, results: list[_Result], items: Rows, progress: Progress
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Boxes and areas as COCOeval takes them: the box's area if there is a box, else the mask's."""
    given = (each.bbox if each.bbox and len(each.bbox) == 4 else _NO_BOX for each in results)
    boxes = np.fromiter(chain.from_iterable(given), np.float64).reshape(-1, 4)
    with np.errstate(all="ignore"):
        areas = abs(boxes[:, 2] * boxes[:, 3])
    boxless = [row for row in np.flatnonzero(items >= 0).tolist() if not results[row].bbox]
    for done, row in enumerate(boxless):
        if not done % 1024:
            progress("measuring the predictions' masks", done / len(boxless))
        if mask := read_segmentation(results[row].segmentation, index.size_wh(items[row])).mask:
            boxes[row], areas[row] = mask.box_xywh, mask.area
    return boxes, areas


def _doubts(read: Predictions) -> Iterator[Finding]:
    covered, with_some = int(read.covered.sum()), len(np.unique(read.items))
    if not len(read):
        message = "The file holds no prediction, so every object is missed."
        yield Finding("no-predictions", "warning", message)
    elif with_some < covered / 2:
        message = (
            f"Only {with_some:,} of {counted(covered, 'image')} have a prediction. The others' "
            "objects count as missed, as in COCOeval. If the model saw only some, filter to those."
        )
        yield Finding("few-images-predicted", "warning", message)
    if len(read) and not 0 <= read.scores.min() <= read.scores.max() <= 1:
        message = (
            f"The scores run from {read.scores.min():g} to {read.scores.max():g}, but the sliders "
            "from 0 to 1. AP is not affected; scale the scores to use the sliders."
        )
        yield Finding("scores-out-of-range", "warning", message)
    if suspicion := suspected_convention(read.boxes_xywh, read.index.sizes_wh[read.items]):
        yield suspicion
