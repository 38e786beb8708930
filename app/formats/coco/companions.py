"""Keypoints and captions, joined onto a split that is already read."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.splits import Finding, Rows
from ...core.tables import repeated
from ...errors import DatasetError
from ...progress import no_progress
from ..text import explaining_os_errors, read_json
from .annotations import Id
from .document import read_annotations
from .files import CAPTIONS, KEYPOINTS
from .reading import Reading
from .structs import Ids, ImageAnnotation

_BOX_TOLERANCE = 1  # pixels; tools round one box differently for each file


class Companion(msgspec.Struct):
    """A file of keypoints or captions, with its records not yet decoded."""

    annotations: list[msgspec.Raw]
    categories: list[msgspec.Raw] | None = None
    images: msgspec.Raw = msgspec.Raw()


class _Named(msgspec.Struct, gc=False):
    id: Id = None
    file_name: str | None = None


def join_companions(reading: Reading, embedded: msgspec.Raw) -> None:
    """Join the files beside the split's own, or else what that holds under "companions"."""
    file, findings, within = reading.file, reading.split.findings, {}
    with suppress(msgspec.DecodeError):  # there is none, or it is another tool's
        within = msgspec.json.decode(embedded, type=dict[str, Companion])
    for kind, join in ((KEYPOINTS, _join_keypoints), (CAPTIONS, join_captions)):
        path, before = file.companions.get(kind, file.path), len(findings)
        try:
            with explaining_os_errors(path):
                companion = within.get(kind) if path == file.path else read_json(path, Companion)
        except msgspec.ValidationError as error:
            findings.append(left_out(f"it is not a COCO file ({error}). Export it again.", path))
        except DatasetError as error:
            findings.append(left_out(error, path))
        else:
            if companion:
                join(reading, companion)
        findings[before:] = [replace(each, file=file.relative(path)) for each in findings[before:]]
        companion = None  # its text is freed before the next is read


def left_out(error: DatasetError | str, path: Path) -> Finding:
    """Turn the error of a file that the dataset can do without into a finding."""
    cause = str(error).removeprefix(f"{path}: ")
    return Finding("bad-companion", "error", f"{path.name} is left out: {cause}")


def join_captions(reading: Reading, companion: Companion) -> None:
    """Add each caption to the details of its image, and report those that have none."""
    listed = reading.decode(companion.annotations, ImageAnnotation, "annotations")
    texts = pa.array(listed.values("caption"), pa.string())
    items = _items(reading, companion, Ids.of(listed.values("image_id")))
    written = np.asarray(texts.is_valid())

    faulty = [finding.record for finding in reading.split.findings if finding.record is not None]
    blank = listed.records[~written & ~np.isin(listed.records, faulty)]
    _report_all(reading, blank, "missing-caption", 'The annotation has no "caption"{}. Add one.')
    message = (
        "The caption's image is not in this split under that ID and name, so it is left out{}. "
        'Correct "image_id", or make the files list the same images.'
    )
    _report_all(reading, listed.records[written & (items < 0)], "unjoined-captions", message)

    kept = np.flatnonzero(written & (items >= 0))
    kept = kept[np.argsort(items[kept], kind="stable")]
    offsets = np.append(0, np.bincount(items[kept], minlength=len(reading.image_ids.text)).cumsum())
    reading.split.items.details |= {
        "captions": pa.ListArray.from_arrays(offsets, texts.take(kept)),
        "caption_records": pa.ListArray.from_arrays(offsets, listed.records[kept]),
    }


def _join_keypoints(reading: Reading, companion: Companion) -> None:
    """Give each object the keypoints that have its ID, if all else says they are its own."""
    split, objects, raws = reading.split, reading.split.objects, companion.annotations
    categories, _ = reading.read_categories(companion.categories or [])
    poses = read_annotations(reading, list(raws), "annotations", no_progress)

    certain = pc.if_else(repeated(objects.source_ids), None, objects.source_ids)
    owners = np.array(pc.index_in(poses.ids.text, certain, skip_nulls=True).fill_null(-1))
    owners[repeated(poses.ids.text)] = -1
    posed = poses.point_counts != 0
    message = (
        "The annotation's ID does not pair it with one object, so its keypoints are left out{}. "
        "Give each object the same ID in both files, or open this file by its own path."
    )
    _report_all(reading, poses.records[posed & (owners < 0)], "unjoined-keypoints", message)

    # What a pose leaves out does not count as a difference.
    rows = np.flatnonzero(posed & (owners >= 0))
    own, boxes = owners[rows], poses.boxes_xywh[rows]
    with np.errstate(all="ignore"):
        apart = np.isfinite(boxes) & (np.abs(boxes - objects.boxes_xywh[own]) > _BOX_TOLERANCE)
    ids = pa.array([category.source_id for category in split.categories], pa.string())
    other = pc.not_equal(poses.category_ids.text.take(rows), ids.take(objects.categories[own]))
    for aspect, differs in (
        ("image", _items(reading, companion, poses.image_ids)[rows] != objects.items[own]),
        ("box", apart.any(axis=1)),
        ("category", np.asarray(other.fill_null(False))),
    ):
        for row in rows[differs & (owners[rows] >= 0)].tolist():
            message = (
                f"The keypoints with the ID {poses.ids.shown(row)} have another {aspect} than this "
                "object, so they are left out. Make the two files agree."
            )
            reading.report("keypoints-disagree", "warning", message, object=owners[row])
            owners[row] = -1
    rows = rows[owners[rows] >= 0]
    own, records = owners[rows], poses.records[rows]

    objects.pose_records = np.full(len(certain), -1, np.int32)
    objects.pose_records[own] = records
    by_id = {category.source_id: category for category in categories if category.keypoints}
    for row in np.unique(objects.categories[own]).tolist():
        if named := by_id.get(split.categories[row].source_id):
            split.categories[row] = split.categories[row].posed_as(named)
    reading.check_poses(own, poses.point_counts[rows], records)


def _items(reading: Reading, companion: Companion, image_ids: Ids) -> Rows:
    """Return each ID's image, or -1. An ID that the companion gives another file name has none."""
    items = reading.resolve(image_ids, reading.image_ids, "image_id")
    try:
        listed = msgspec.json.decode(companion.images, type=list[_Named], strict=False)
    except msgspec.DecodeError:
        return items
    ours = reading.split.items.details["file_name"]
    rows = pc.index_in(reading.image_ids.text, Ids.of([image.id for image in listed]).text)
    theirs = pa.array([image.file_name for image in listed], pa.string()).take(rows)
    unequal = pc.indices_nonzero(pc.not_equal(ours, theirs)).to_pylist()
    others = [row for row in unequal if not _alike(ours[row].as_py(), theirs[row].as_py())]
    return np.where(np.isin(items, others), -1, items)


def _alike(*names: str) -> bool:
    """Return whether two names differ only in folder, suffix or a prefix like `COCO_val2014_`."""
    short, long = sorted((PureWindowsPath(name).stem for name in names), key=len)
    return short == long or long.endswith((f"_{short}", f"-{short}"))


def _report_all(reading: Reading, records: Rows, code: str, message: str) -> None:
    """Add one finding: a subset beside all of COCO's captions would have half a million."""
    if len(records):
        count = f" (annotations like this: {len(records):,})"
        reading.report(code, "warning", message.format(count), record=records[0])
