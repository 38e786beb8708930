"""Read COCO annotation files into splits."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from pathlib import Path

import msgspec

from ...dataset.index import segmentation_of
from ...dataset.picture_files import FolderHints, choose_folder
from ...dataset.records import RecordWriter
from ...dataset.source import Progress
from ...dataset.splits import Category, Finding, Split
from ...errors import DatasetError
from ..text import read_json
from .annotations import Annotations, complete_geometry, join_objects
from .fields import Annotation, CategoryRecord, Document, Ids, Image, decode_chunks
from .images import read_images

_EXPECTED = (
    'COCO instances are a JSON object with the lists "images", "annotations" and "categories"'
)


@dataclass(frozen=True)
class AnnotationFile:
    split: str
    path: Path
    root: Path
    picture_hints: Callable[[], FolderHints]


def read_splits(
    files: Sequence[AnnotationFile], records: RecordWriter, progress: Progress
) -> list[Split]:
    sizes = [file.path.stat().st_size + 1 for file in files]

    def report(number: int, step: str, done: float) -> None:
        progress(step, (sum(sizes[:number]) + done * sizes[number]) / sum(sizes))

    splits = [_read(file, records, partial(report, number)) for number, file in enumerate(files)]
    if not any(len(split.items.source_ids) for split in splits):
        raise DatasetError(f'{files[0].path}: "images" lists no picture. Export the file again.')
    return splits


def _read(file: AnnotationFile, records: RecordWriter, progress: Progress) -> Split:
    step = f"reading {file.path.name}"
    progress(step, 0)
    document = _read_document(file.path)
    findings: list[Finding] = []

    categories, category_ids = _read_categories(document.categories or [], records, findings)
    images = read_images(
        decode_chunks(document.images, Image, "images", records, findings),
        document.licenses,
        lambda *names: choose_folder(file.picture_hints(), *names),
        findings,
    )
    if not len(images.items.source_ids):
        message = '"images" lists no picture, so this split is empty. Export the file again.'
        findings.append(Finding("empty-split", "warning", message))
    if document.annotations is None:
        keys = list(read_json(file.path, dict[str, msgspec.Raw]))
        for key in get_close_matches(
            "annotations", [key for key in keys if key != "annotations"], 1
        ):
            message = (
                'There is no "annotations", so no object is read. '
                f'Rename "{key}" if it is that list.'
            )
            findings.append(Finding("misnamed-annotations", "warning", message))

    raws, first = document.annotations or [], records.count
    chunks = decode_chunks(
        raws, Annotation, "annotations", records, findings, lambda d: progress(step, 0.4 + 0.6 * d)
    )
    objects = join_objects(Annotations.gather(chunks), images, categories, category_ids, findings)
    complete_geometry(
        objects,
        images.items.sizes_wh,
        lambda record: segmentation_of(raws[record - first]),
        findings,
    )
    place = file.path.relative_to(file.root).as_posix()
    return Split(file.split, place, categories, images.items, objects, findings)


class _OtherTask(msgspec.Struct):
    """The fields that tell COCO's other kinds of annotation from instances."""

    bbox: msgspec.Raw = msgspec.Raw()
    caption: msgspec.Raw = msgspec.Raw()
    segments_info: msgspec.Raw = msgspec.Raw()


def _read_document(path: Path) -> Document:
    try:
        document = read_json(path, Document)
    except msgspec.ValidationError as error:
        raise DatasetError(
            f"{path}: this is not a COCO annotation file ({error}). {_EXPECTED}."
        ) from error
    if document.annotations and bytes(document.annotations[0]).startswith(b"{"):
        first = msgspec.json.decode(document.annotations[0], type=_OtherTask)
        if not first.bbox and (first.caption or first.segments_info):
            task = "captions" if first.caption else "panoptic segments"
            raise DatasetError(
                f"{path}: it holds {task}, not object instances. Open instances_*.json instead."
            )
    return document


def _read_categories(
    raws: list[msgspec.Raw], records: RecordWriter, findings: list[Finding]
) -> tuple[list[Category], Ids]:
    """Return the categories, and the IDs by which annotations may point to each."""
    listed: dict[tuple[str, str], tuple[CategoryRecord, int]] = {}
    for chunk in decode_chunks(raws, CategoryRecord, "categories", records, findings):
        for entry, record in zip(chunk.structs, chunk.records.tolist(), strict=True):
            name = f"category {entry.id}" if entry.name in (None, "") else str(entry.name)
            listed.setdefault((str(entry.id), name), (entry, record))

    id_uses = Counter(source_id for source_id, _ in listed)
    name_uses = Counter(name for _, name in listed)
    categories, ids = [], []
    for (source_id, name), (entry, record) in listed.items():
        group = "" if entry.supercategory in (None, "none") else str(entry.supercategory)
        categories.append(Category(source_id, name, group))
        ids.append(entry.id if id_uses[source_id] == 1 else None)
        if id_uses[source_id] > 1:
            message = f"Category {name} shares the ID {source_id} with another. Give it its own."
            findings.append(Finding("repeated-category-id", "error", message, record=record))
        if name_uses[name] > 1:
            message = (
                f"Several categories are named {name}; they are kept apart. Rename or merge them."
            )
            findings.append(Finding("repeated-category-name", "warning", message, record=record))
    return categories, Ids.of(ids)
