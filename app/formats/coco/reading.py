"""One COCO file on its way to a split: its lists, its images and categories, and their IDs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.records import RecordWriter, keypoints_of
from ...core.splits import Category, Finding, Items, Rows, Severity, Split
from ...core.tables import repeated
from ...errors import DatasetError
from ...geometry.keypoints import read_keypoints
from ...progress import Progress, no_progress
from ...storage.decoding import image_size
from ...storage.files import files_at
from ...storage.image_files import ImageName, choose_folder
from ..naming import plain_name
from .annotations import CHUNK, DOUBTFUL
from .files import AnnotationFile
from .structs import CategoryRecord, Chunk, Ids, Images, R, salvage

Raws = Sequence[msgspec.Raw]
_STALE_NAME = r"^([A-Za-z]:|[/\\])|(^|[/\\])\.\.[/\\]"
_FREQUENCIES = {"r": "rare", "c": "common", "f": "frequent"}  # of LVIS


class Reading:
    """A split that begins empty, and is filled from its file and that file's companions."""

    def __init__(self, file: AnnotationFile, records: RecordWriter) -> None:
        self.file, self.records = file, records
        nothing = Items(pa.array([], pa.string()), np.empty((0, 2), int), np.empty(0, int))
        self.split = Split(file.split, file.relative(), [], nothing)
        self.image_ids = Ids.of([])  # by which annotations may point to each image

    def report(self, code: str, severity: Severity, message: str, **place: Any) -> None:
        self.split.findings.append(Finding(code, severity, message, **place))

    def chunks(
        self, raws: Raws, kind: type[R], key: str, first: int = 0, progress: Progress = no_progress
    ) -> Iterator[Chunk[R]]:
        """Store and decode records, in one chunk at least. `first` is their place in list `key`."""
        for start in range(0, len(raws) or 1, CHUNK):
            progress("", start / (len(raws) or 1))
            numbers, text = self.records.add(own := raws[start : start + CHUNK])
            try:
                yield Chunk(msgspec.json.Decoder(kind, strict=False).decode_lines(text), numbers)
            except msgspec.DecodeError:
                yield self._one_by_one(own, kind, key, first + start, numbers)

    def _one_by_one(
        self, raws: Raws, kind: type[R], key: str, start: int, numbers: Rows
    ) -> Chunk[R]:
        """Decode a chunk so that a bad record spoils no other."""
        decode = msgspec.json.Decoder(kind, strict=False).decode
        structs: dict[int, R] = {}
        for offset, raw in enumerate(raws):
            try:
                structs[offset] = decode(raw)
            except msgspec.DecodeError:
                entry, faults = salvage(raw, kind)
                structs |= {} if entry is None else {offset: entry}
                for message in (f"{key}[{start + offset}] {fault}" for fault in faults):
                    self.report("bad-record", "error", message, record=numbers[offset])
        return Chunk([*structs.values()], numbers[[*structs]])

    def decode(self, raws: Raws, kind: type[R], key: str) -> Chunk[R]:
        """Store and decode a whole list."""
        read = list(self.chunks(raws, kind, key))
        structs = [entry for chunk in read for entry in chunk.structs]
        return Chunk(structs, np.concatenate([chunk.records for chunk in read]))

    def resolve(self, references: Ids, targets: Ids, field: str) -> Rows:
        """Return each reference's row in `targets`, or -1. 7 and "7" are joined, with a finding."""
        alike = references.values.type == targets.values.type
        sought, known = (ids.values if alike else ids.text for ids in (references, targets))
        rows = np.array(pc.index_in(sought, known, skip_nulls=True).fill_null(-1), np.int32)
        if references.quoted.any() or targets.quoted.any():
            joined = np.flatnonzero(rows >= 0)
            if len(mixed := joined[references.quoted[joined] != targets.quoted[rows[joined]]]):
                message = (
                    f'"{field}" is {references.shown(mixed[0])} where the ID is '
                    f"{targets.shown(rows[mixed[0]])} (annotations like this: {len(mixed):,}). "
                    "They are joined here, but pycocotools would not. Write both as numbers."
                )
                self.report("mixed-id-types", "warning", message)
        return rows

    def read_categories(self, raws: Raws) -> tuple[list[Category], Ids]:
        """Return the categories, and the IDs by which annotations may point to each."""
        chunk = self.decode(raws, CategoryRecord, "categories")
        listed: dict[tuple[str, str], tuple[CategoryRecord, int]] = {}
        for entry, record in zip(chunk.structs, chunk.records.tolist(), strict=True):
            name = "" if entry.name is None else plain_name(str(entry.name))
            listed.setdefault((str(entry.id), name or f"category {entry.id}"), (entry, record))
        id_uses, name_uses = (Counter(key[part] for key in listed) for part in (0, 1))
        categories, ids = [], []
        for (own_id, name), (entry, record) in listed.items():
            group = "" if entry.supercategory in (None, "none") else str(entry.supercategory)
            group = group or _FREQUENCIES.get(str(entry.frequency), "")
            points = tuple(map(str, entry.keypoints or ()))
            skeleton, fault = _read_skeleton(entry.skeleton, len(points))
            categories.append(Category(own_id, name, group, points, skeleton))
            ids.append(entry.id if id_uses[own_id] == 1 else None)
            if fault:
                message = f"The skeleton of {name} {fault}"
                self.report("invalid-skeleton", "warning", message, record=record)
            if id_uses[own_id] > 1:
                message = f"Category {name} shares the ID {own_id} with another. Give it its own."
                self.report("repeated-category-id", "error", message, record=record)
            if name_uses[name] > 1:
                fault = f"Category {own_id} shares the name {name} with another"
                message = f"{fault}; they are kept apart. Rename or merge them."
                self.report("repeated-category-name", "warning", message, record=record)
        return categories, Ids.of(ids)

    def set_images(self, images: Images, licences: object) -> None:
        """Make the split's items. A size that cannot be found is left 0×0."""
        self.image_ids = images.ids
        if (repeats := repeated(images.ids.text)).any():
            images = self._without_repeats(images, np.flatnonzero(repeats))
        ids, names, urls, sizes_wh = images.ids, images.file_names, images.urls, images.sizes_wh
        details = {"file_name": names, "url": urls, "credit_url": images.credit_urls}
        listed = [e for e in licences if isinstance(e, dict)] if isinstance(licences, list) else []
        listed_ids = pa.array([str(entry.get("id")) for entry in listed], pa.string())
        rows = pc.index_in(images.licences.text, listed_ids)
        for name, key in (("licence", "name"), ("licence_url", "url")):
            texts = [str(entry.get(key) or "") or None for entry in listed]
            details[name] = pa.array(texts, pa.string()).take(rows)
        self.split.items = Items(ids.text, sizes_wh, images.records, details=details)

        def report(where: pa.Array, code: str, message: str) -> None:
            for row in pc.indices_nonzero(where).to_pylist():
                self.report(code, "warning", message, item=row)

        message = 'The image has no "id", so no annotation can point to it. Give it one.'
        report(ids.text.is_null(), "missing-image-id", message)
        message = 'The image has no "file_name", so its file cannot be found. Add it.'
        report(pc.and_(names.is_null(), urls.is_null()), "missing-file-name", message)
        message = (
            '"file_name" is absolute or leads out of the image folder. Only files inside the '
            "dataset are read, by base name if need be; make the name relative to the image folder."
        )
        report(pc.match_substring_regex(names, _STALE_NAME), "stale-path", message)
        if unsized := np.flatnonzero(sizes_wh.min(axis=1) == 0).tolist():
            self._measure(unsized, names, urls)
        if not len(images.records):
            message = '"images" lists no image, so this split is empty. Export the file again.'
            self.report("empty-split", "warning", message)

    def _without_repeats(self, images: Images, rows: Rows) -> Images:
        """Drop records that only list an image again. An ID that stays in dispute leads nowhere."""
        described: dict[str, set[object]] = {}
        keep, own = np.ones(len(images.records), np.bool_), images.take(rows)
        texts = (each.to_pylist() for each in (own.ids.text, own.file_names, own.urls))
        for row, image_id, *description in zip(rows, *texts, *own.sizes_wh.T, strict=True):
            if tuple(description) in (seen := described.setdefault(image_id, set())):
                keep[row] = False
                message = f"Image {image_id} is listed again, and is shown once. Remove the repeat."
                self.report("repeated-image-id", "warning", message, record=images.records[row])
            seen.add(tuple(description))
        kept = images.take(np.flatnonzero(keep))
        ids = kept.ids.text.to_pylist()
        disputed = np.array([len(described.get(image_id, ())) > 1 for image_id in ids])
        for row in np.flatnonzero(disputed).tolist():
            message = (
                f"Several different images have the ID {ids[row]}, so its annotations have no "
                "certain owner and are left out. Give each image its own ID."
            )
            self.report("repeated-image-id", "error", message, item=row)
        self.image_ids = Ids(
            pc.if_else(disputed, None, kept.ids.values), kept.ids.quoted & ~disputed
        )
        return kept

    def _measure(self, rows: list[int], names: pa.Array, urls: pa.Array) -> None:
        def measure(row: int) -> None:
            with suppress(DatasetError):
                file, _ = folder.find(ImageName(names[row].as_py(), urls[row].as_py()))
                sizes_wh[row] = image_size(file)

        (sizes_wh := self.split.items.sizes_wh)[rows] = 0
        with suppress(DatasetError):
            folder = choose_folder(self.file.image_hints(), names, urls)
            files_at(folder.folder).map(measure, rows)
        for row in rows:
            origin = "its file" if sizes_wh[row].any() else "the extent of its boxes"
            fault = f"The image has no usable size, so it is taken from {origin}."
            self.report("missing-size", "warning", f'{fault} Add "width" and "height".', item=row)

    def check_poses(self, objects: Rows, counts: Rows, records: Rows) -> None:
        """Report invalid keypoints. A category that names no points gets numbers for them.

        Args:
            objects: The rows of those that have keypoints.
            counts: For each, the number of its points or `DOUBTFUL`.
            records: For each, the record that holds them. A valid one is not decoded again.
        """
        categories, category_rows = self.split.categories, self.split.objects.categories[objects]
        doubtful = np.flatnonzero(counts == DOUBTFUL)
        for k, given in enumerate(map(keypoints_of, self.records.read(records[doubtful]))):
            counts[doubtful[k]] = len(given) // 3 if isinstance(given, list) else 0

        named = np.array([len(category.keypoints) for category in categories], np.int32)
        unnamed = np.flatnonzero((counts > 0) & (named[category_rows] == 0))
        pairs = np.stack([category_rows[unnamed], counts[unnamed]], axis=1)
        kinds, uses = np.unique(pairs, axis=0, return_counts=True)
        for row, count in kinds[np.argsort(-uses, kind="stable")].tolist():
            if not named[row]:
                named[row] = count
                numbers = tuple(map(str, range(1, count + 1)))
                categories[row] = replace(categories[row], keypoints=numbers)

        expected = named[category_rows]
        checked = np.union1d(doubtful, np.flatnonzero((counts > 0) & (counts != expected)))
        for k, record in zip(checked.tolist(), self.records.read(records[checked]), strict=True):
            pose = read_keypoints(keypoints_of(record), int(expected[k]))
            severity: Severity = "error" if pose.points is None else "warning"
            for problem in pose.problems:
                self.report("invalid-keypoints", severity, problem, object=objects[k])


def _read_skeleton(given: object, count: int) -> tuple[tuple[tuple[int, int], ...], str | None]:
    """Return the pairs that can be drawn, counted from 0, and what is wrong with the list."""
    if not given or not count:
        return (), None
    try:
        pairs = msgspec.convert(given, list[tuple[int, int]], strict=False)
    except msgspec.ValidationError:
        return (), "is not drawn. Make it a list of pairs of keypoint numbers."
    low, high = min(map(min, pairs)), max(map(max, pairs))
    remedy = f"Number its keypoints from 1 to {count}."
    if low == 0 and high < count:
        return tuple(pairs), f"counts from 0, and is drawn so, but COCO's count from 1. {remedy}"
    if low == 0:
        fault = f"holds both 0 and {high}, so it may count from 0 or 1. It is not drawn. {remedy}"
        return (), fault
    valid = tuple((a - 1, b - 1) for a, b in pairs if min(a, b) >= 1 and max(a, b) <= count)
    if len(valid) < len(pairs):
        point = low if low < 1 else high
        return valid, f"has lines to keypoint {point}, which are not drawn. {remedy}"
    return valid, None
