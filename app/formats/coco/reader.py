"""Read COCO annotation files into splits."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.records import RecordWriter, keypoints_of, segmentation_of
from ...core.splits import Finding, Items, Objects, Rows, Split
from ...core.tables import repeated
from ...errors import DatasetError
from ...progress import Progress, part_of
from ...storage.image_files import choose_folder
from ..text import read_json
from ..unread_files import BrokenFiles
from .annotations import complete_geometry, find_items, join_objects
from .categories import check_poses, read_categories
from .companions import Companion, JoinTarget, join_captions, join_companions, left_out
from .files import CAPTIONS, INSTANCES, PANOPTIC, AnnotationFile
from .images import Images, read_images
from .second_process import Process, read_annotations, second_process
from .structs import Chunk, Document, Ids, Image, Panoptic, decode_chunks

_EXPECTED = (
    'COCO instances are a JSON object with the lists "images", "annotations" and "categories"'
)
_SAMPLE = 16  # annotations that tell what a file holds


def read_splits(
    files: Sequence[AnnotationFile], records: RecordWriter, progress: Progress
) -> list[Split]:
    """Return a split for each file, in order. That of a broken file is empty."""
    sizes = [file.path.stat().st_size + 1 for file in files]

    def report(number: int, step: str, done: float) -> None:
        progress(step, (sum(sizes[:number]) + done * sizes[number]) / sum(sizes))

    broken = BrokenFiles(files[0].root)
    splits = list(map(_empty_split, files))  # exports need a split for each file
    for number, file in enumerate(files):
        with broken.skipping(file.path):
            splits[number] = _read(file, records, partial(report, number))
    annotated = (split for split, file in zip(splits, files, strict=True) if not file.optional)
    broken.refuse_unless(any(len(split.items.source_ids) for split in annotated))
    splits[0].findings += broken.findings
    if not any(len(split.items.source_ids) for split in splits):
        raise DatasetError(f'{files[0].path}: "images" lists no image. Export the file again.')
    return splits


def _empty_split(file: AnnotationFile) -> Split:
    nothing = Items(pa.array([], pa.string()), np.empty((0, 2), int), np.empty(0, int))
    return Split(file.split, file.relative(), [], nothing)


def _read(file: AnnotationFile, records: RecordWriter, progress: Progress) -> Split:
    share = 0.6 if file.companions else 1
    try:
        with second_process(file.path, records) as process:
            reading = part_of(progress, f"reading {file.path.name}", 0, share)
            target, embedded = _read_own(file, records, reading, process)
    except DatasetError as error:
        if not file.optional:
            raise
        return replace(_empty_split(file), findings=[left_out(error, file.path)])
    if file.companions:
        progress(f"reading {' and '.join(path.name for path in file.companions.values())}", share)
    join_companions(file, embedded, target)
    return target.split


def _read_own(
    file: AnnotationFile, records: RecordWriter, progress: Progress, process: Process | None
) -> tuple[JoinTarget, msgspec.Raw]:
    """Read a file without its companions, and return any that it embeds.

    The result holds none of the file's text, so that is freed before the next file is read.
    """
    progress("", 0)
    document = _read_document(file.path)
    findings: list[Finding] = []

    categories, category_ids = read_categories(document.categories or [], records, findings)
    images = read_images(
        decode_chunks(document.images, Image, "images", records, findings),
        document.licenses,
        lambda *names: choose_folder(file.image_hints(), *names),
        findings,
    )
    if not len(images.items.source_ids):
        message = '"images" lists no image, so this split is empty. Export the file again.'
        findings.append(Finding("empty-split", "warning", message))
    if document.annotations is None:
        findings += _misnamed(file.path)

    split = Split(file.split, file.relative(), categories, images.items, findings=findings)
    target, raws = JoinTarget(split, images, records), document.annotations or []
    if (kind := _kind_of(raws)) == CAPTIONS:
        findings += join_captions(Companion(raws), target)
    else:
        _read_objects(file, raws, kind == PANOPTIC, target, category_ids, progress, process)
    return target, document.companions.copy()


def _read_objects(
    file: AnnotationFile,
    raws: list[msgspec.Raw],
    panoptic: bool,
    target: JoinTarget,
    category_ids: Ids,
    progress: Progress,
    process: Process | None,
) -> None:
    split, images, records = target.split, target.images, target.records
    findings, sizes_wh = split.findings, split.items.sizes_wh
    if panoptic:
        raws, owners = _list_segments(raws, images, records, findings)
    key = "all segments_info" if panoptic else "annotations"
    first = records.next_number
    listed = read_annotations(
        raws, key, records, findings, lambda done: progress("", 0.4 + 0.6 * done), process
    )
    if panoptic:
        listed = replace(listed, image_ids=images.ids.take(owners[listed.records - first]))
    objects = split.objects = join_objects(listed, images, split.categories, category_ids, findings)
    objects.ids = _segment_ids(objects, images) if panoptic else None

    def raw(row: int) -> msgspec.Raw:
        return raws[int(objects.records[row]) - first]

    def segmentation(row: int) -> object:
        if (own := segmentation_of(raw(row))) or not panoptic:
            return own
        item, segment = objects.items[row], objects.source_ids[row].as_py()
        name = split.items.details["segments_file"][item].as_py()
        mask = file.segment_files.read_mask(name, segment, sizes_wh[item]).mask
        return mask and mask.rle

    complete_geometry(objects, sizes_wh, segmentation, findings)
    if listed.point_counts.any():
        counts = listed.point_counts[np.searchsorted(listed.records, objects.records)]
        posed = np.flatnonzero(counts)
        findings += check_poses(split, posed, counts[posed], lambda k: keypoints_of(raw(posed[k])))


def _read_document(path: Path) -> Document:
    try:
        return read_json(path, Document)
    except msgspec.ValidationError as error:
        raise DatasetError(
            f"{path}: this is not a COCO annotation file ({error}). {_EXPECTED}."
        ) from error


def _misnamed(path: Path) -> list[Finding]:
    keys = [key for key in read_json(path, dict[str, msgspec.Raw]) if key != "annotations"]
    close = get_close_matches("annotations", keys, 1)
    message = 'There is no "annotations", so no object is read. Rename "{}" if it is that list.'
    return [Finding("misnamed-annotations", "warning", message.format(key)) for key in close]


class _KindFields(msgspec.Struct):
    """The fields that tell COCO's kinds of annotation apart."""

    bbox: msgspec.Raw = msgspec.Raw()
    segmentation: msgspec.Raw = msgspec.Raw()
    caption: msgspec.Raw = msgspec.Raw()
    segments_info: msgspec.Raw = msgspec.Raw()


def _kind_of(annotations: Sequence[msgspec.Raw]) -> str:
    """What a file holds, whatever it is called."""
    sample = []
    for raw in annotations[:_SAMPLE]:
        with suppress(msgspec.DecodeError):
            sample.append(msgspec.json.decode(raw, type=_KindFields))
    if any(entry.bbox or entry.segmentation for entry in sample):
        return INSTANCES
    if any(entry.segments_info for entry in sample):
        return PANOPTIC
    return CAPTIONS if any(entry.caption for entry in sample) else INSTANCES


class _Segmented(msgspec.Struct, gc=False):
    segments_info: list[msgspec.Raw]


_segmented = msgspec.json.Decoder(_Segmented)


def _list_segments(
    raws: Sequence[msgspec.Raw], images: Images, records: RecordWriter, findings: list[Finding]
) -> tuple[list[msgspec.Raw], Rows]:
    """Return all segments, and the row of each one's image. The images' details get their PNGs."""
    first = records.next_number
    listed = Chunk.join(decode_chunks(raws, Panoptic, "annotations", records, findings))
    image_ids = Ids.of(listed.values("image_id"))
    items = find_items(image_ids, images, findings)
    owned = np.full(len(images.ids.text), -1)  # each image's row in `listed`
    counts = np.zeros(len(items), np.int32)
    segments: list[msgspec.Raw] = []

    def leave_out(row: int, code: str, fault: str, remedy: str) -> None:
        message = f"The annotation of image {image_ids.shown(row)} is left out: {fault}. {remedy}"
        findings.append(Finding(code, "error", message, record=listed.records[row]))

    for row, item in enumerate(items.tolist()):
        if item < 0:
            remedy = 'Correct that image or "image_id".'
            leave_out(row, "unknown-image", 'no single entry of "images" has that ID', remedy)
        elif owned[item] >= 0:
            remedy = "Give each image one, with all its segments."
            leave_out(row, "repeated-segments", "the image has one already", remedy)
        else:
            try:
                own = _segmented.decode(raws[listed.records[row] - first]).segments_info
            except msgspec.DecodeError:
                leave_out(row, "bad-record", 'it has no list "segments_info"', "Add that.")
            else:
                owned[item], counts[row] = row, len(own)
                segments += own

    rows = pa.array(owned, mask=owned < 0)
    images.items.details |= {
        "segments_file": pa.array(listed.values("file_name"), pa.string()).take(rows),
        "segments_record": pa.array(listed.records, pa.int32()).take(rows),
    }
    return segments, np.repeat(items, counts)


def _segment_ids(objects: Objects, images: Images) -> pa.Array:
    """Return the segments' IDs. One that several images use gets its image's too: `139/5`."""
    ids = objects.source_ids
    qualified = pc.binary_join_element_wise(images.ids.text.take(objects.items), ids, "/")
    return pc.if_else(repeated(ids), qualified, ids)
