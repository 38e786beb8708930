"""Read results against their dataset. What does not fit is counted in a finding."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from ...core.box_checks import suspected_convention
from ...core.index import Index
from ...core.predictions import Predictions, Run, read_points, read_segmentation, results_version
from ...core.splits import Finding, Rows
from ...errors import DatasetError, suggest
from ...formats.opening import url_or_path
from ...geometry.boxes import MAX_BOX_VALUE
from ...geometry.rotated import areas_of, boxes_around
from ...progress import Progress, no_progress, tracked
from ...storage.files import local_path, mirrors_of, restore_urls
from ...storage.urls import Location, Url
from ...words import counted
from ...workspace import Workspace
from .classes import CONVENTIONS, join_classes
from .files import find_results
from .images import join_images
from .parsing import Results, parse_json, parse_texts

_COCO_KEYPOINTS = 17


def named_locations(texts: Sequence[str] | None) -> list[tuple[str | None, str]]:
    """Read each `--predictions` as PATH or NAME=PATH. A path that exists is never cut."""
    named: list[tuple[str | None, str]] = []
    for text in texts or ():
        name, _, location = text.partition("=")
        if not (name and location) or "://" in name or os.path.lexists(local_path(text)):
            named.append((None, text))
        elif name in dict(named):
            raise DatasetError(f"Two runs are named {name!r}. Give each a name of its own.")
        else:
            named.append((name, location))
    return named


def with_results(
    workspace: Workspace,
    location: Location,
    progress: Progress = no_progress,
    classes: str | None = None,
    name: str | None = None,
) -> Workspace:
    """Return the dataset with one more run: the results in a file, in a folder or at a URL."""
    path = url_or_path(location, lambda text: local_path(text).absolute())
    if isinstance(path, Url):
        from ...formats.remote.mirroring import mirrored_file

        path = mirrored_file(path, progress)
    run = read_results(path, workspace.index, classes, progress)
    if name:
        return workspace.with_run(replace(run, name=name))
    runs = [*workspace.runs, run]
    return reduce(
        Workspace.with_run, map(partial(_told_apart, runs), runs), workspace.without_runs()
    )


def _told_apart(runs: Sequence[Run], run: Run) -> Run:
    """Name `a/results.json` and `b/results.json` with as many of their folders as they need."""
    paths = {each.path for each in runs if _is_named_for_file(each) and not mirrors_of(each.path)}
    if run.path not in paths or not _is_named_for_file(run):
        return run
    count = len(Path(run.name).parts)
    while any(each.parts[-count:] == run.path.parts[-count:] for each in paths - {run.path}):
        count += 1
    return replace(run, name=Path(*run.path.parts[-count:]).as_posix())


def _is_named_for_file(run: Run) -> bool:
    return run.may_change and run.path.as_posix().endswith(f"/{run.name}")


def read_results(
    path: Path, index: Index, classes: str | None, progress: Progress = no_progress, name: str = ""
) -> Run:
    """Read results, and join them to the index's images and categories.

    Args:
        classes: One of `CONVENTIONS`, or None to let the evidence decide.
        name: What messages call the file, where its path would mean nothing to the user.

    Raises:
        DatasetError: The path holds no results, or none of them fits the dataset.
    """
    from ..classifiers.joining import read_run  # it imports this package

    if classes not in (None, *CONVENTIONS):
        choices = suggest(str(classes), list(CONVENTIONS))
        raise DatasetError(f"classes={classes} is not understood. {choices}")
    # Runs have names such as `val` and `predictions.json`, so those go with their folder's.
    is_generic = path.name == "predictions.json" or os.path.isdir(path)  # noqa: PTH112
    title = name or (f"{path.parent.name}/{path.name}" if is_generic else path.name)
    try:
        try:
            read = _read if index.has_objects else read_run
            return read(path, title, index, classes, progress)
        except OSError as error:
            cause = f"it cannot be read ({error.strerror or error}). Check it and its permissions."
            raise DatasetError(cause) from error
    except DatasetError as error:
        message = f"{name or path}: {str(error).removeprefix(f'{path}: ')}"
        error.args = (restore_urls(message, mirrors_of(path)),)
        raise


def _read(
    path: Path, name: str, index: Index, classes: str | None, progress: Progress
) -> Predictions:
    progress(f"reading {name}", 0)
    with ExitStack() as cleanup:
        sources, content = found = find_results(path, cleanup)
        version, key = results_version(index, sources, classes), found.checksum()
        if isinstance(content, dict):
            poses = {len(own) for own in index.keypoint_names if own} or {_COCO_KEYPOINTS}
            results = parse_texts(content, poses, index.has_rotated_boxes, progress)
        else:
            try:
                results = parse_json(content, progress)
            except DatasetError as error:  # it may name a temporary file
                raise DatasetError(str(error).removeprefix(f"{content}: ")) from error
    if classes:
        key = hashlib.sha256(f"{key} {classes}".encode()).hexdigest()

    images = join_images(index, results, path.name)
    items = images.items[results.images]
    areas = _measure(index, results, items, progress)
    categories, convention = join_classes(index, results, images, classes)
    rows = _usable(results, items, categories)
    in_split = f", in {images.split}" if images.split else ""
    read = Predictions(
        index=index,
        path=path,
        sources=sources,
        name=name,
        version=version,
        key=key[:12],
        classes=classes,
        reading=f"Images are joined by {images.by}{in_split}. Classes are read as {convention}.",
        has_scores=results.has_scores,
        covered=images.covered,
        numbers=results.numbers[rows],
        items=items[rows],
        categories=categories[rows],
        scores=results.scores[rows],
        boxes_xywh=results.boxes_xywh[rows],
        areas=areas[rows],
        segmentations=results.segmentations,
        keypoints=results.keypoints,
        only_keypoints=results.only_keypoints,
        corners=None if results.corners is None else results.corners[rows],
        findings=results.findings,
    )
    return replace(read, findings=[*results.findings, *_warnings(read)])


def _measure(
    index: Index, results: Results, items: Rows, progress: Progress
) -> NDArray[np.float64]:
    """Complete the results' boxes and masks in pixels, and return their areas.

    As in COCOeval, an area is the box's if a box is given, or else the mask's, or else that of
    the box around the keypoints.
    """
    boxes, corners = results.boxes_xywh, results.corners
    if results.in_fractions:
        results.in_fractions = False
        boxes *= np.tile(index.sizes_wh[items], 2)
        if corners is not None:
            corners *= index.sizes_wh[items, None]

        def in_pixels(number: int, points: NDArray[np.float64]) -> NDArray[np.float64]:
            size_wh = index.sizes_wh[items[np.searchsorted(results.numbers, np.int32(number))]]
            return np.asarray(points * size_wh).round(2)

        for number, points in results.segmentations.items():
            polygon = in_pixels(number, points).ravel().tolist()
            results.segmentations[number] = msgspec.Raw(msgspec.json.encode([polygon]))
        for number, points in results.keypoints.items():
            pose = np.insert(in_pixels(number, points), 2, 1, axis=1).ravel().tolist()
            results.keypoints[number] = msgspec.Raw(msgspec.json.encode(pose))
    with np.errstate(all="ignore"):
        areas: NDArray[np.float64] = abs(boxes[:, 2] * boxes[:, 3])
        if corners is not None:
            rotated = ~np.isnan(corners[:, 0, 0])
            boxes[rotated], areas[rotated] = (
                boxes_around(corners[rotated]),
                areas_of(corners[rotated]),
            )
    if results.keypoints and index.has_keypoints and not results.segmentations:
        results.only_keypoints = bool(np.isnan(boxes).all())
    boxless = np.flatnonzero((items >= 0) & np.isnan(boxes).all(axis=1))
    for row in tracked(boxless, progress, "measuring the predictions' masks", 1024):
        number, size_wh = int(results.numbers[row]), index.size_wh(items[row])
        if mask := read_segmentation(results.segmentations.get(number), size_wh).mask:
            boxes[row], areas[row] = mask.box_xywh, mask.area
        elif (points := read_points(results.keypoints.get(number))) is not None:
            boxes[row] = *points.min(axis=0), *np.ptp(points, axis=0)
            areas[row] = boxes[row, 2:].prod()
    return areas


def _usable(results: Results, items: Rows, categories: Rows) -> Rows:
    """Return the rows that can be used: by image, then by falling score, then in file order."""
    sound = np.isfinite(results.scores)
    for side in results.boxes_xywh.T:
        sound &= abs(side) < MAX_BOX_VALUE
    if len(broken := results.numbers[~sound & (items >= 0)]):
        results.report(
            "invalid-prediction",
            f"{counted(len(broken), 'prediction')} left out, for a score that is no finite number, "
            f"or neither a box of four numbers nor a valid mask. The first is number {broken[0]}, "
            "counting from 0. Correct or remove them.",
        )
    rows = np.flatnonzero(sound & (items >= 0) & (categories >= 0))
    if results.total and not len(rows):
        causes = " ".join(finding.message for finding in results.findings)
        raise DatasetError(f"no prediction can be used. {causes}")
    return rows[np.lexsort((-results.scores[rows], items[rows]))]


def _warnings(read: Predictions) -> Iterator[Finding]:
    covered, with_some = int(read.covered.sum()), np.count_nonzero(np.bincount(read.items))
    if read.only_keypoints:  # a pose model says nothing of an image without a person
        owners = read.index.object_items[np.isin(read.index.object_categories, read.categories)]
        covered = int(read.covered[np.unique(owners)].sum())
    if not len(read):
        message = "The file holds no prediction, so every object is missed."
        yield Finding("no-predictions", "warning", message)
    elif with_some < covered / 2:
        message = (
            f"Only {with_some:,} of {counted(covered, 'image')} have a prediction. The others' "
            "objects count as missed, as in COCOeval. If the model saw only some, filter to those."
        )
        yield Finding("few-images-predicted", "warning", message)
    if len(read) and (read.corners is not None) != read.index.has_rotated_boxes:
        which = "dataset has" if read.corners is None else "predictions have"
        message = f"Only the {which} rotated boxes, so the upright boxes around them are compared."
        yield Finding("upright-boxes-compared", "warning", message)
    if not read.has_scores:
        message = "The lines have no scores, so there is no mAP. Save them with save_conf=True."
        yield Finding("no-scores", "warning", message)
    if len(read) and not 0 <= read.scores.min() <= read.scores.max() <= 1:
        message = (
            f"The scores run from {read.scores.min():g} to {read.scores.max():g}, but the sliders "
            "from 0 to 1. AP is not affected; scale the scores to use the sliders."
        )
        yield Finding("scores-out-of-range", "warning", message)
    some = slice(None, None, len(read) // 100_000 + 1)
    sizes_wh = read.index.sizes_wh[read.items[some]]
    if suspicion := suspected_convention(read.boxes_xywh[some], sizes_wh):
        yield suspicion
