"""To Ultralytics' format: boxes, rotated boxes, polygons or poses."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from ...core.index import column
from ...core.records import decode_any
from ...core.source import Subset
from ...errors import OutputError
from ...formats.sidecar_labels.writing import SelectedImage
from ...formats.yolo.config import USUAL_SPLITS
from ...formats.yolo.trainers import MIN_SIDE
from ...formats.yolo.writer import lay_out
from ...geometry.rotated import clip_corners
from .conversion import Conversion
from .images import USUAL_TYPES
from .shapes import Points, outline

_DECIMALS = 7
_CORNERS = [[0, 1], [2, 1], [2, 3], [0, 3]]  # of xyxy
_UNTURNED = "Only the tasks obb and segment keep a turn, so the upright box stands in for {}."
_SIDE = re.compile(r"left|right|(?<![a-z])[lr](?![a-z])")
_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}


def as_folder(job: Conversion) -> Subset:
    """Write `images`, `labels` and `data.yaml`, with no line that Ultralytics would refuse."""
    index, job.split_aliases = job.index, USUAL_SPLITS
    job.find_images(USUAL_TYPES)
    job.drop_objects(
        index.crowd, "crowd", "Left out, since YOLO would learn a crowd as one object: {}."
    )
    boxes = job.clipped_boxes()
    task = job.task = job.task or _likeliest_task(job)
    posed = np.array([bool(names) for names in index.keypoint_names], np.bool_)
    if task == "pose":
        if not posed.any():
            raise OutputError("The dataset has no keypoints, so the task cannot be pose.")
        unposed = "Left out, since their category has no keypoints: {}."
        job.drop_objects(~posed[index.object_categories], "object", unposed)
    names, numbers = job.numbered_classes(posed if task == "pose" else None)
    settings: dict[str, Any] = {"names": dict(enumerate(names))}
    if task == "pose":
        settings |= _pose_settings(job, {int(numbers[row]): row for row in np.flatnonzero(posed)})
    elif task == "segment":
        _note_polygons(job)
    elif task != "obb":
        job.count(index.rotated, "rotated box", _UNTURNED)
    if task == "obb" or (task == "segment" and index.has_rotated_boxes):
        settings["task"] = task  # since a line of four points could be either
    # A line with a score is a prediction, which Ultralytics refuses as a label.
    keeps_scores = not job.request.for_trainer
    lost = [kind for kind, own in (("masks", "segment"), ("keypoints", "pose")) if own != task]
    job.note_lost(f"YOLO's {task} format", *lost, *["scores"] * (not keeps_scores), "attributes")
    job.count(index.ignore, "object", "Marked as difficult or ignore, and now ordinary: {}.")
    small = int((job.index.sizes_wh[job.selection.items] < MIN_SIDE).any(axis=1).sum())
    job.note(small, "image", f"Ultralytics will skip {{}} with a side under {MIN_SIDE} px.")
    records = column(index.objects, "record")

    def labels(image: SelectedImage) -> Iterator[bytes]:
        rows, size_wh = image.objects, job.index.sizes_wh[image.row]
        own = boxes[rows] / np.tile(size_wh, 2)
        centred = np.hstack([(own[:, :2] + own[:, 2:]) / 2, own[:, 2:] - own[:, :2]])
        corners = own[:, _CORNERS]
        if (rotated := index.rotated[rows]).any():
            corners[rotated] = clip_corners(index.outlines(rows[rotated]), size_wh) / size_wh
        for at, row in enumerate(rows.tolist()):
            values = corners[at] if task == "obb" else centred[at]
            if task == "segment":
                points = outline(index, row, index.record(records[row]), size_wh)
                values = corners[at] if points is None else (points / size_wh).clip(0, 1)
            elif task == "pose":
                values = np.append(values, _pose(job, row, *settings["kpt_shape"]))
            if keeps_scores and job.shapes.scored[row]:
                values = np.append(values, decode_any(index.record(records[row]))["score"])
            text = msgspec.json.encode(values.ravel().round(_DECIMALS).tolist())[1:-1] + b","
            text = text.replace(b".0,", b",").replace(b",", b" ")
            yield b"%d %s\n" % (numbers[index.object_categories[row]], text[:-1])

    return lay_out(job, settings, labels)


def _likeliest_task(job: Conversion) -> str:
    """The task whose labels most objects have. A detector can be trained on any of them."""
    rows = job.objects
    posed = np.array(list(map(bool, job.index.keypoint_names)))[job.index.object_categories[rows]]
    if posed.all() and (job.shapes.posed[rows].any() or job.request.declared.get("kpt_shape")):
        return "pose"
    if 2 * np.count_nonzero(job.shapes.parts[rows]) > len(rows):
        return "segment"
    return "obb" if job.index.rotated[rows].any() else "detect"


def _note_polygons(job: Conversion) -> None:
    shapes = job.shapes
    job.count(shapes.parts == 0, "object", "The box stands in for the missing mask of {}.")
    job.count(shapes.parts > 1, "mask", "Several parts are joined by thin lines in {}.")
    job.count(shapes.in_pixels, "mask", "Traced from pixels into one polygon: {}.")
    loose = "YOLO takes the box around the polygon, which is not the labelled box of {}."
    job.count(shapes.loose, "object", loose)


def _pose_settings(job: Conversion, classes: dict[int, Any]) -> dict[str, Any]:
    """`classes` has each class's row among the categories. Those with fewer points are padded."""
    index, declared = job.index, job.request.declared
    names = {number: index.keypoint_names[row] for number, row in sorted(classes.items())}
    count = max(map(len, names.values()))
    names = {k: [*own, *map(str, range(len(own), count))] for k, own in names.items()}
    flips = {tuple(_flipped(own)) for own in names.values()}
    flip = declared.get("flip_idx") or (list(*flips) if len(flips) == 1 else [])
    if not flip:
        job.notes.append('data.yaml has no "flip_idx", so Ultralytics will not flip the images.')
    if not declared:
        bones = sum(bool(index.skeletons[row]) for row in classes.values())
        job.note(bones, "category", "YOLO's pose format has no place for the skeleton of {}.")
    rows = job.objects[job.shapes.posed[job.objects]].tolist()
    outside = sum(int(_points(job, row)[1].sum()) for row in rows)
    job.note(outside, "keypoint", "Outside the image, and now unlabelled: {}.")
    shape = declared.get("kpt_shape") or [count, 3]
    return {"kpt_shape": shape, **({"flip_idx": flip} if flip else {}), "kpt_names": names}


def _flipped(names: Sequence[str]) -> list[int]:
    """Return each point's place in a mirrored image, or nothing if no name tells a side."""
    plain = [name.lower() for name in names]
    mirrored = (_SIDE.sub(lambda side: _OTHER_SIDE[side[0]], name) for name in plain)
    places = [plain.index(name) if name in plain else at for at, name in enumerate(mirrored)]
    return places if sorted(places) == list(range(len(names))) != places else []


def _points(job: Conversion, row: int) -> tuple[Points, Any]:
    """Return (K, 3) keypoints in fractions of the image, and which labelled ones lie outside it."""
    points = job.index.read_keypoints(row).points
    points = np.zeros((0, 3)) if points is None else points
    points = points / (*job.index.sizes_wh[job.index.object_items[row]], 1)
    return points, (points[:, 2] > 0) & (abs(points[:, :2] - 0.5) > 0.5).any(axis=1)


def _pose(job: Conversion, row: int, count: int, values: int) -> Points:
    """With two values a point, Ultralytics takes a negative one for unlabelled."""
    points, outside = _points(job, row)
    labelled = np.flatnonzero((points[:, 2] > 0) & ~outside)
    pose = np.full((count, 3), 0.0 if values == 3 else -0.001)
    pose[labelled] = points[labelled].clip(max=2)
    return pose[:, :values]
