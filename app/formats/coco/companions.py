"""Keypoints and captions, joined onto a split that is already read."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...core.records import RecordWriter, keypoints_of
from ...core.splits import Finding, Rows, Split
from ...core.tables import repeated
from ...errors import DatasetError
from ..text import explaining_os_errors, read_json
from .annotations import Annotations, columns_of, find_items
from .categories import check_poses, read_categories
from .files import CAPTIONS, KEYPOINTS, AnnotationFile
from .images import Images
from .structs import Annotation, Caption, Chunk, Id, Ids, decode_chunks

_BOX_TOLERANCE = 1  # pixels; tools round one box differently for each file


class Companion(msgspec.Struct):
    """A file of keypoints or captions, with its records not yet decoded."""

    annotations: list[msgspec.Raw]
    categories: list[msgspec.Raw] | None = None
    images: msgspec.Raw = msgspec.Raw()


class _Named(msgspec.Struct, gc=False):
    id: Id = None
    file_name: str | None = None


@dataclass(frozen=True)
class JoinTarget:
    """The split that a companion is joined onto."""

    split: Split
    images: Images
    records: RecordWriter


def join_companions(file: AnnotationFile, embedded: msgspec.Raw, target: JoinTarget) -> None:
    """Join the files beside `file`, or else what it holds under "companions"."""
    within: dict[str, Companion] = {}
    with suppress(msgspec.DecodeError):  # there is none, or it is another tool's
        within = msgspec.json.decode(embedded, type=dict[str, Companion])
    for kind, join in ((KEYPOINTS, join_keypoints), (CAPTIONS, join_captions)):
        path, findings = file.companions.get(kind), []
        try:
            if companion := _read(path) if path else within.get(kind):
                findings = join(companion, target)
        except DatasetError as error:
            findings = [left_out(error, path or file.path)]
        target.split.findings += [replace(each, file=file.relative(path)) for each in findings]


def left_out(error: DatasetError, path: Path) -> Finding:
    """Turn the error of a file that the dataset can do without into a finding."""
    cause = str(error).removeprefix(f"{path}: ")
    return Finding("bad-companion", "error", f"{path.name} is left out: {cause}")


def _read(path: Path) -> Companion:
    try:
        with explaining_os_errors(path):
            return read_json(path, Companion)
    except msgspec.ValidationError as error:
        raise DatasetError(f"it is not a COCO file ({error}). Export it again.") from error


def join_captions(companion: Companion, target: JoinTarget) -> list[Finding]:
    """Add each caption to the details of its image, and report those that have none."""
    findings: list[Finding] = []
    chunks = decode_chunks(companion.annotations, Caption, "annotations", target.records, findings)
    listed = Chunk.join(chunks)
    texts = pa.array(listed.values("caption"), pa.string())
    items = _items(Ids.of(listed.values("image_id")), companion, target, findings)
    written = np.asarray(texts.is_valid())

    faulty = [finding.record for finding in findings if finding.record is not None]
    blank = listed.records[~written & ~np.isin(listed.records, faulty)]
    findings += _one_finding_for_all(
        blank, "missing-caption", 'The annotation has no "caption"', "Add one."
    )
    findings += _one_finding_for_all(
        listed.records[written & (items < 0)],
        "unjoined-captions",
        "The caption's image is not in this split under that ID and name, so it is left out",
        'Correct "image_id", or make the files list the same images.',
    )

    kept = np.flatnonzero(written & (items >= 0))
    kept = kept[np.argsort(items[kept], kind="stable")]
    counts = np.bincount(items[kept], minlength=len(target.images.ids.text))
    offsets = np.append(0, counts.cumsum())
    target.split.items.details |= {
        "captions": pa.ListArray.from_arrays(offsets, texts.take(kept)),
        "caption_records": pa.ListArray.from_arrays(offsets, listed.records[kept]),
    }
    return findings


def join_keypoints(companion: Companion, target: JoinTarget) -> list[Finding]:
    """Give each object the keypoints that have its ID, if all else says they are its own."""
    split, raws = target.split, companion.annotations
    findings: list[Finding] = []
    categories, _ = read_categories(companion.categories or [], target.records, findings)
    first = target.records.next_number
    chunks = decode_chunks(raws, Annotation, "annotations", target.records, findings)
    poses = Annotations.join(map(columns_of, chunks))

    ids = split.objects.source_ids
    certain = pc.if_else(repeated(ids), None, ids)
    owners = np.array(pc.index_in(poses.ids.text, certain, skip_nulls=True).fill_null(-1))
    owners[repeated(poses.ids.text)] = -1
    posed = poses.point_counts != 0
    findings += _one_finding_for_all(
        poses.records[posed & (owners < 0)],
        "unjoined-keypoints",
        "The annotation's ID does not pair it with one object, so its keypoints are left out",
        "Give each object the same ID in both files, or open this file by its own path.",
    )

    rows = np.flatnonzero(posed & (owners >= 0))
    items = _items(poses.image_ids, companion, target, findings)
    for aspect, differs in _differences(poses, rows, items[rows], split, owners[rows]).items():
        for row in rows[differs & (owners[rows] >= 0)].tolist():
            message = (
                f"The keypoints with the ID {poses.ids.shown(row)} have another {aspect} than this "
                "object, so they are left out. Make the two files agree."
            )
            findings.append(Finding("keypoints-disagree", "warning", message, object=owners[row]))
            owners[row] = -1
    rows = rows[owners[rows] >= 0]
    objects, records = owners[rows], poses.records[rows]

    split.objects.pose_records = np.full(len(ids), -1, np.int32)
    split.objects.pose_records[objects] = records
    by_id = {category.source_id: category for category in categories if category.keypoints}
    for row in np.unique(split.objects.categories[objects]).tolist():
        if named := by_id.get(split.categories[row].source_id):
            split.categories[row] = split.categories[row].posed_as(named)
    return findings + check_poses(
        split, objects, poses.point_counts[rows], lambda k: keypoints_of(raws[records[k] - first])
    )


def _differences(
    poses: Annotations, rows: Rows, items: Rows, split: Split, owners: Rows
) -> dict[str, NDArray[np.bool_]]:
    """Which poses differ from their owners, in each way. What a pose leaves out does not count."""
    objects, boxes = split.objects, poses.boxes_xywh[rows]
    category_ids = pa.array([category.source_id for category in split.categories], pa.string())
    own_ids = category_ids.take(objects.categories[owners])
    with np.errstate(all="ignore"):
        apart = np.isfinite(boxes) & (np.abs(boxes - objects.boxes_xywh[owners]) > _BOX_TOLERANCE)
    other = pc.not_equal(poses.category_ids.text.take(rows), own_ids).fill_null(False)
    return {
        "image": items != objects.items[owners],
        "box": np.asarray(apart.any(axis=1)),
        "category": np.asarray(other),
    }


def _items(
    image_ids: Ids, companion: Companion, target: JoinTarget, findings: list[Finding]
) -> Rows:
    """Return each ID's image, or -1. An ID that the companion gives another file name has none."""
    items = find_items(image_ids, target.images, findings)
    try:
        listed = msgspec.json.decode(companion.images, type=list[_Named], strict=False)
    except msgspec.DecodeError:
        return items
    ours = target.images.items.details["file_name"]
    rows = pc.index_in(target.images.ids.text, Ids.of([image.id for image in listed]).text)
    theirs = pa.array([image.file_name for image in listed], pa.string()).take(rows)
    unequal = pc.indices_nonzero(pc.not_equal(ours, theirs)).to_pylist()
    others = [row for row in unequal if not _alike(ours[row].as_py(), theirs[row].as_py())]
    return np.where(np.isin(items, others), -1, items)


def _alike(*names: str) -> bool:
    """Return whether two names differ only in folder, suffix or a prefix like `COCO_val2014_`."""
    short, long = sorted((PureWindowsPath(name).stem for name in names), key=len)
    return short == long or long.endswith((f"_{short}", f"-{short}"))


def _one_finding_for_all(records: Rows, code: str, fault: str, remedy: str) -> list[Finding]:
    """A subset beside the whole of COCO's captions would otherwise have half a million."""
    if not len(records):
        return []
    message = f"{fault} (annotations like this: {len(records):,}). {remedy}"
    return [Finding(code, "warning", message, record=records[0])]
