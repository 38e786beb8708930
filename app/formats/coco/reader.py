"""Read COCO annotation files into splits."""

from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.records import RecordWriter, segmentation_of
from ...core.splits import MAX_SIDE, Category, Objects, Rows, Split
from ...core.tables import repeated
from ...errors import DatasetError
from ...geometry.masks import read_mask, segmentation_area
from ...geometry.rotated import areas_of, boxes_around
from ...progress import Progress, part_of
from ...storage.cores import all_cores
from ..text import read_json
from ..unread_files import BrokenFiles
from .annotations import NO_BOX
from .companions import Companion, join_captions, join_companions, left_out
from .document import Entries, read_annotations, read_document, read_images
from .files import CAPTIONS, INSTANCES, PANOPTIC, AnnotationFile
from .pieces import Batch
from .reading import Raws, Reading
from .structs import Annotations, Ids, ImageAnnotation

_SAMPLE = 16  # annotations that tell what a file holds
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def read_splits(
    files: Sequence[AnnotationFile], records: RecordWriter, progress: Progress
) -> list[Split]:
    """Return a split for each file, in order. That of a broken file is empty."""
    sizes = [file.path.stat().st_size + 1 for file in files]

    def report(number: int, step: str, done: float) -> None:
        progress(step, (sum(sizes[:number]) + done * sizes[number]) / sum(sizes))

    broken = BrokenFiles(files[0].root)
    splits = [Reading(file, records).split for file in files]  # exports need one for each file
    for number, file in enumerate(files):
        with broken.skipping(file.path):
            splits[number] = _read(file, records, partial(report, number))
    counts = [len(split.items.source_ids) for split in splits]
    broken.refuse_unless(any(counts[k] for k, file in enumerate(files) if not file.optional))
    splits[0].findings += broken.findings
    if not any(counts):
        raise DatasetError(f'{files[0].path}: "images" lists no image. Export the file again.')
    return splits


def _read(file: AnnotationFile, records: RecordWriter, progress: Progress) -> Split:
    reading, share = _Reader(file, records), 0.6 if file.companions else 1
    try:
        embedded = reading.read(part_of(progress, f"reading {file.path.name}", 0, share))
    except DatasetError as error:
        if not file.optional:
            raise
        reading.split.findings = [left_out(error, file.path)]
    else:
        if names := " and ".join(path.name for path in file.companions.values()):
            progress(f"reading {names}", share)
        join_companions(reading, embedded)
    return reading.split


def _kind_of(annotations: Entries) -> str:
    """What a file holds, whatever it is called."""
    keys: set[str] = set()
    for raw in annotations[:_SAMPLE]:
        if isinstance(raw, Batch):  # only a list of objects is read in pieces
            return INSTANCES
        with suppress(msgspec.DecodeError):
            keys.update(_members(raw))
    if keys & {"bbox", "segmentation"}:
        return INSTANCES
    return PANOPTIC if "segments_info" in keys else CAPTIONS if "caption" in keys else INSTANCES


class _Reader(Reading):
    def read(self, progress: Progress) -> msgspec.Raw:
        """Read the file without its companions, and return any that it embeds.

        Nothing keeps the file's text, so that is freed before the next file is read.
        """
        path, decoding = self.file.path, part_of(progress, "", 0, 0.6)
        try:
            document, images, entries = read_document(path, self.records, decoding)
        except msgspec.ValidationError as error:
            raise DatasetError(
                f"{path}: this is not a COCO annotation file ({error}). COCO instances are a JSON "
                'object with the lists "images", "annotations" and "categories".'
            ) from error
        self.split.categories, category_ids = self.read_categories(document.categories or [])
        self.set_images(read_images(self, images), document.licenses)
        if document.annotations is None:
            keys = read_json(path, dict[str, msgspec.Raw]).keys() - {"annotations"}
            for key in get_close_matches("annotations", keys, 1):
                fault = 'There is no "annotations", so no object is read.'
                message = f'{fault} Rename "{key}" if it is that list.'
                self.report("misnamed-annotations", "warning", message)
        if (kind := _kind_of(entries)) == CAPTIONS:
            join_captions(self, Companion(document.annotations or []))
            return document.companions.copy()

        if panoptic := kind == PANOPTIC:
            entries, owners = self._list_segments(document.annotations or [])
        first, key = self.records.next_number, "all segments_info" if panoptic else "annotations"
        listed = read_annotations(self, entries, key, part_of(progress, "", 0.6, 0.4))
        if panoptic:
            listed = listed._replace(image_ids=self.image_ids.take(owners[listed.records - first]))
        objects = self.split.objects = self._join(listed, category_ids)
        if panoptic:  # an ID that several images use gets its image's too: `139/5`
            ids, images = objects.source_ids, self.image_ids.text.take(objects.items)
            qualified = pc.binary_join_element_wise(images, ids, "/")
            objects.ids = pc.if_else(repeated(ids), qualified, ids)
        self._complete_geometry(panoptic)
        if listed.point_counts.any():
            counts = listed.point_counts[np.searchsorted(listed.records, objects.records)]
            posed = np.flatnonzero(counts)
            self.check_poses(posed, counts[posed], objects.records[posed])
        return document.companions.copy()

    def _list_segments(self, raws: Raws) -> tuple[Entries, Rows]:
        """Return all segments, and the row of each one's image. The images get their PNGs."""
        first, listed = self.records.next_number, self.decode(raws, ImageAnnotation, "annotations")
        image_ids = Ids.of(listed.values("image_id"))
        items = self.resolve(image_ids, self.image_ids, "image_id")
        owned = np.full(len(self.image_ids.text), -1)  # each image's row in `listed`
        counts = np.zeros(len(items), np.int32)
        segments: Entries = []
        for row, (item, record) in enumerate(zip(items, listed.records, strict=True)):
            if item < 0:
                code, fault = "unknown-image", 'no single entry of "images" has that ID.'
                fault += ' Correct that image or "image_id".'
            elif owned[item] >= 0:
                code = "repeated-segments"
                fault = "the image has one already. Give each image one, with all its segments."
            else:
                code, fault = "bad-record", 'it has no list "segments_info". Add that.'
                with suppress(msgspec.DecodeError, KeyError):
                    given = _members(raws[record - first])["segments_info"]
                    segments += (own := msgspec.json.decode(given, type=list[msgspec.Raw]))
                    owned[item], counts[row] = row, len(own)
                    continue
            message = f"The annotation of image {image_ids.shown(row)} is left out: {fault}"
            self.report(code, "error", message, record=record)
        rows = pa.array(owned, mask=owned < 0)
        self.split.items.details |= {
            "segments_file": pa.array(listed.values("file_name"), pa.string()).take(rows),
            "segments_record": pa.array(listed.records, pa.int32()).take(rows),
        }
        return segments, np.repeat(items, counts)

    def _join(self, listed: Annotations, category_ids: Ids) -> Objects:
        """Resolve IDs. Unknown categories are added, under a name that says so."""
        with all_cores() as pool:  # Arrow lets go of the GIL
            texts = pool.submit(lambda: listed.ids.text)
            items = self.resolve(listed.image_ids, self.image_ids, "image_id")
            ids = texts.result()
        orphans = np.flatnonzero(items < 0).tolist()
        known = set(self.split.items.source_ids.drop_null().to_pylist() if orphans else ())
        for row in orphans:
            is_known = listed.image_ids.text[row].as_py() in known
            where = "listed several times in" if is_known else "missing from"
            message = (
                f"Annotation {listed.ids.shown(row)} points to image {listed.image_ids.shown(row)}"
                f', which is {where} "images", and is left out. Correct that image or "image_id".'
            )
            self.report("unknown-image", "error", message, record=listed.records[row])
        kept = np.flatnonzero(items >= 0)

        rows = self.resolve(listed.category_ids, category_ids, "category_id")[kept]
        categories, invented = self.split.categories, dict[str, int]()
        for row in np.flatnonzero(rows < 0).tolist():
            key = listed.category_ids.text[kept[row]].as_py() or "null"
            rows[row] = invented.setdefault(key, len(categories))
            if rows[row] == len(categories):
                categories.append(Category(key, f"unknown category {key}"))
            message = f'"category_id" {key} names no single entry of "categories". Correct either.'
            self.report("unknown-category", "error", message, object=row)

        ids = ids.take(kept) if orphans else ids
        own: Any = kept if orphans else slice(None)  # which copies nothing
        boxes, areas, crowd = listed.boxes_xywh[own], listed.areas[own], listed.crowd[own]
        ignore, records = listed.ignore[own], listed.records[own]
        objects = Objects(ids, items[own], rows, boxes, areas, crowd, ignore, records)
        if len(listed.corners) and (rotated := np.isin(records, listed.rotated_records)).any():
            corners = listed.corners[np.isin(listed.rotated_records, records)]
            objects.corners = np.full((len(records), 4, 2), np.nan)
            objects.corners[rotated], boxes[rotated] = corners, boxes_around(corners)
            areas[rotated] = np.where(
                np.isfinite(areas[rotated]), areas[rotated], areas_of(corners)
            )
        return objects

    def _complete_geometry(self, panoptic: bool) -> None:
        """Fill in the sizes, boxes and areas that are left out."""
        objects, items = self.split.objects, self.split.items
        boxes, areas, sizes_wh = objects.boxes_xywh, objects.areas, items.sizes_wh
        not_finite = ~np.logical_and.reduce(np.isfinite(boxes.T, order="C"))
        absent = boxes[:, 2] == NO_BOX[2]
        boxes[not_finite] = np.nan

        if (unsized := sizes_wh[:, 0] == 0).any():
            extents = np.ones(sizes_wh.shape)
            np.fmax.at(extents, objects.items, boxes[:, :2] + boxes[:, 2:])
            sizes_wh[unsized] = np.ceil(extents[unsized]).clip(max=MAX_SIDE)

        rows = np.flatnonzero(not_finite | ~np.isfinite(areas))
        for row, record in zip(
            rows.tolist(), self.records.read(objects.records[rows]), strict=True
        ):
            width, height = sizes_wh[item := objects.items[row]].tolist()
            if not (shape := segmentation_of(record)) and panoptic:
                name, own = items.details["segments_file"][item], objects.source_ids[row]
                png = self.file.segment_files.read_mask(name.as_py(), own.as_py(), sizes_wh[item])
                shape = png.mask and png.mask.rle
            if not_finite[row]:
                if mask := read_mask(shape, height, width).mask:
                    boxes[row] = mask.box_xywh
                if not (mask and absent[row]):
                    shown = "The box of its mask is shown" if mask else "No box is shown"
                    message = f'"bbox" is not four finite numbers. {shown}; correct it.'
                    self.report("invalid-box", "error", message, object=row)
            if not np.isfinite(areas[row]):
                area = segmentation_area(shape, height, width)
                w, h = boxes[row, 2:].tolist()
                areas[row] = abs(w * h) if area is None else area
