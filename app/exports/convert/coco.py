"""To COCO's JSON. A COCO source keeps its IDs and other keys, wherever they still hold."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress, count, islice
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...anchors.recipes import with_integers
from ...core.index import column, corners_at
from ...core.records import decode_any
from ...core.source import Subset
from ...core.splits import Rows
from ...formats import export_names
from ...formats.coco.header import Header, entries_in, joined_fields
from ...formats.coco.writer import as_ascii
from ...formats.naming import plain_stem, split_in
from ...progress import tracked
from .conversion import Conversion, whole_number
from .images import USUAL_TYPES

Record = dict[str, Any]
_CHUNK = 1024
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def as_json(job: Conversion) -> Subset:
    """Write one file, in which each image has its `split`."""
    job.drop_boxless()
    job.one_split_each()
    rows, splits = job.selection.items, list(job.split_counts)
    if len(splits) > 1:
        job.notes.append(export_names.shared_file_note(splits))
    names = export_names.without_local_paths(job.index.items["file_name"]).take(rows).to_pylist()
    more = [
        {"file_name": name, "split": job.request.splits[row]}
        for row, name in zip(rows.tolist(), names, strict=True)
    ]
    document = _Document(job, splits, rows, more)
    captions = {"captions": {"annotations": [*document.captions()]}}
    others = {"companions": captions} if job.index.has_captions else {}
    return Subset({"": document.instances(others)}, job.notes)


def as_folder(job: Conversion) -> Subset:
    """Write `annotations/instances_train.json` and `train/`, and so on for each split."""
    job.find_images(USUAL_TYPES)
    job.drop_boxless()
    job.one_split_each()
    _, members = job.images(one_folder=False, keep_folders=job.index.format == "coco")
    # In annotations/, only a usual name tells one split's file from an alternative to another's.
    usual = len(members) == 1 or all(split_in(split) == split for split in members)
    for split, images in members.items():
        folder, names = plain_stem(split), [each.stem + each.suffix for each in images]
        rows = np.array([each.row for each in images])
        document = _Document(job, [split], rows, [{"file_name": name} for name in names])
        own = f"annotations/instances_{folder}" if usual else f"{folder}/_annotations.coco"
        job.files[f"{own}.json"] = document.instances({})
        if len(pc.list_flatten(job.index.items["captions"].take(rows))):
            own = f"annotations/captions_{folder}" if usual else f"{folder}/captions"
            job.files[f"{own}.json"] = document.text({}, document.captions())
        for name, each in zip(names, images, strict=True):
            if each.image:
                job.files[f"{folder}/{name}"] = each.image
    return Subset(job.files, job.notes)


def _set_corners(record: Record, corners: list[float] | None) -> None:
    """CVAT's `rotation` goes, since it would turn `bbox`, which is now the box around them."""
    record.pop("corners", None)
    if corners:
        record["corners"] = corners
        given = record.get("attributes")
        given = decode_any(given) if isinstance(given, msgspec.Raw) else given
        if isinstance(given, dict) and given.pop("rotation", None):
            record["attributes"] = given


class _Document:
    """The file of some images. `more` holds further members for each of them."""

    def __init__(
        self, job: Conversion, splits: Sequence[str], rows: Rows, more: Sequence[Record]
    ) -> None:
        self.job, self.index, self.rows, self.more = job, job.index, rows, more
        self.is_coco = job.index.format == "coco"
        objects = job.index.objects_of_all(rows)
        self.objects = objects[job.selection.object_mask[objects]]
        self.image_ids = np.zeros(len(job.index.items), np.int64)
        self.image_ids[rows], self.new_images = self._ids(job.index.items, rows, "image")
        self.object_ids, self.new_objects = self._ids(job.index.objects, self.objects, "annotation")
        declared = job.request.declared
        self.headers = {own: declared[own] for own in [*splits, *declared] if own in declared}
        self.fields: Record = {"info": {}, "licenses": []} | joined_fields(self.headers)
        self.fields.pop("by_split", None)
        self.categories = list(self._categories())
        self.classes = [*compress(self.categories, ~job.index.region_categories)]
        self.licences = self._licences()
        self.fields.pop("categories", None)

    def _ids(self, table: pa.Table, rows: Rows, noun: str) -> tuple[Rows, Any]:
        """Return a unique number for each row, as pycocotools needs, and which ones are new."""
        if not self.is_coco:
            return rows + 1, np.ones(len(rows), np.bool_)
        given = table["source_id"].take(rows)
        is_number = pc.match_substring_regex(given, "^[0-9]{1,18}$")
        ids = pc.if_else(is_number, given, None).cast(pa.int64()).fill_null(-1).to_numpy().copy()
        new = np.ones(len(rows), np.bool_)
        new[np.unique(ids, return_index=True)[1]] = False
        new |= ids < 0
        ids[new] = ids.max(initial=0) + 1 + np.arange(new.sum())
        changed = int((new & given.is_valid().to_numpy()).sum())
        self.job.note(changed, noun, 'A new ID goes to {}, with the old one in "source_id".')
        return ids, new

    def _categories(self) -> Iterator[Record]:
        """VOC's categories have no numbers, and two splits may have given one number to two."""
        table, listed = self.index.categories, self._entries("categories")
        given = [whole_number(each) for each in table["id"].to_pylist()]
        given = [None] * len(table) if self.index.format == "voc" else given
        unused, taken = count(max(filter(None, given), default=0) + 1), {None}
        by_id, by_name = ({str(e.get(key)): e for e in listed[::-1]} for key in ("id", "name"))
        for number, row in zip(given, table.to_pylist(), strict=True):
            own = by_name.get(row["source_name"]) or (number not in taken and by_id.get(row["id"]))
            own = {**(own or {}), "id": next(unused) if number in taken else number}
            own |= {"name": row["source_name"]}
            own |= {"supercategory": row["supercategory"]} if row["supercategory"] else {}
            if row["keypoints"]:
                own |= {
                    "keypoints": row["keypoints"],
                    "skeleton": np.add(row["skeleton"], 1).tolist(),
                }
            taken.add(own["id"])
            yield own

    def _licences(self) -> dict[str, Any]:
        """Return the ID of each image's licence, by name. Its own split may have used another."""
        listed = self._entries("licenses", [Header(self.fields)])
        ids = {str(entry.get("name")): entry.get("id") for entry in listed[::-1]}
        numbers = [entry["id"] for entry in listed if isinstance(entry.get("id"), int)]
        unused, items = count(max(numbers, default=0) + 1), self.index.items
        used = items.select(["licence", "licence_url"]).take(self.rows).to_pydict().values()
        for name, url in dict(zip(*used, strict=True)).items():
            if name and name not in ids:
                ids[name] = next(unused)
                listed.append({"id": ids[name], "name": name, "url": url or ""})
                self.fields["licenses"] = listed
        return ids

    def _entries(self, key: str, headers: Iterable[Header] = ()) -> list[Record]:
        return [
            e for header in headers or self.headers.values() for e in entries_in(header.fields, key)
        ]

    def instances(self, others: Mapping[str, Any]) -> Iterator[bytes]:
        return self.text({"categories": self.classes, **others}, self._annotations())

    def text(self, fields: Mapping[str, Any], annotations: Iterator[Record]) -> Iterator[bytes]:
        yield self._without_paths(json.dumps(self.fields | dict(fields)).encode())[:-1]
        for key, records in ("images", self._images()), ("annotations", annotations):
            yield f',\n"{key}": ['.encode()
            texts, start = map(self._without_paths, map(msgspec.json.encode, records)), b"\n"
            while chunk := b",\n".join(islice(texts, _CHUNK)):
                yield start + as_ascii(chunk)
                start = b",\n"
            yield b"\n]"
        yield b"\n}\n"

    def _without_paths(self, text: bytes) -> bytes:
        return export_names.json_without_paths(text, self.job.notes)

    def _records(self, owner: str, rows: Rows, new: Any) -> Iterator[tuple[int, Record]]:
        """Yield each row with what is kept of its record, its attributes, and any former ID."""
        table = self.index.items if owner == "image" else self.index.objects
        numbers, step = column(table, "record"), f"writing the {owner}s"
        for start in tracked(range(0, len(rows), _CHUNK), self.job.progress, step):
            own = rows[start : start + _CHUNK]
            old = table["source_id" if self.is_coco else "id"].take(own).to_pylist()
            attributes = self.job.attributes_of(owner, own)
            for at, row in enumerate(own.tolist()):
                record: Record = _members(self.index.record(numbers[row]))
                if not self.is_coco:
                    shapes = ("segmentation", "keypoints", "score") * (owner == "object")
                    record = {key: record[key] for key in shapes if key in record}
                if new[start + at] and old[at] is not None:
                    record["source_id"] = old[at]
                if attributes[at]:
                    known = decode_any(record.get("attributes", b"{}"))
                    is_free = isinstance(known, dict)
                    key, known = ("attributes", known) if is_free else ("metadata", {})
                    record[key] = known | attributes[at]
                yield row, {"id": None} | record

    def _images(self) -> Iterator[Record]:
        licences = self.index.items["licence"].take(self.rows).to_pylist()
        records = self._records("image", self.rows, self.new_images)
        for (row, record), more, licence in zip(records, self.more, licences, strict=True):
            width, height = self.job.index.sizes_wh[row].tolist()
            record |= {"id": self.image_ids.item(row), "width": width, "height": height}
            record |= {"license": self.licences[licence]} if licence else {}
            record |= {"split": self.job.request.splits[row]} if "split" in record else {}
            yield record | {key: value for key, value in more.items() if value is not None}

    def _annotations(self) -> Iterator[Record]:
        index, category_ids = self.index, [each["id"] for each in self.categories]
        panoptic = index.items["segments_record"].is_valid().to_numpy()
        joined = index.objects["pose_record"].is_valid().to_numpy()
        for at, (row, record) in enumerate(self._records("object", self.objects, self.new_objects)):
            item, box, area = (
                index.object_items.item(row),
                index.boxes_xywh[row].tolist(),
                index.areas.item(row),
            )
            record["id"], record["image_id"] = self.object_ids.item(at), self.image_ids.item(item)
            record["category_id"] = category_ids[index.object_categories.item(row)]
            record["bbox"], record["area"] = box, area if area == area else abs(box[2] * box[3])
            if index.has_rotated_boxes:
                _set_corners(record, corners_at(index.corners, row))
            record["iscrowd"] = int(index.crowd.item(row))
            if index.ignore.item(row) or "ignore" in record:
                record["ignore"] = int(index.ignore.item(row))
            if panoptic[item] and (mask := index.read_mask(row).mask):
                record["segmentation"] = mask.rle
            is_posed = joined[row] or (not self.is_coco and "keypoints" in record)
            if is_posed and (points := index.read_keypoints(row).points) is not None:
                record["keypoints"] = with_integers(points.ravel().tolist())
                record["num_keypoints"] = int((points[:, 2] > 0).sum())
            yield record

    def captions(self) -> Iterator[Record]:
        listed, numbers = self.index.items["captions"].take(self.rows).to_pylist(), count(1)
        for image, captions in zip(self.image_ids[self.rows].tolist(), listed, strict=True):
            for caption in captions or ():
                yield {"id": next(numbers), "image_id": image, "caption": caption}
