"""What the exports of YOLO and VOC share: the selection image by image, and as COCO's JSON."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

import msgspec
import numpy as np
import pyarrow.compute as pc

from ...core.index import Index
from ...core.selection import Selection
from ...core.source import Subset
from ...core.splits import Rows
from ...errors import DatasetError
from ...progress import Progress
from ...storage.files import ImageFile
from ...words import counted
from ..export_names import shared_file_note
from ..image_files import files_of
from ..naming import UniqueNames, portable


@dataclass(frozen=True)
class SelectedImage:
    """An image of a subset, with the name that it gets there and its selected objects."""

    row: int
    splits: list[str]  # its own comes first
    stem: str  # no other in its folder has it, on any system
    suffix: str
    image: ImageFile | None
    annotation_file: str | None
    objects: Rows


def selected_images(
    selection: Selection, progress: Progress, one_folder: bool
) -> tuple[list[SelectedImage], list[str]]:
    """Return the selected images, and notes on those that are missing or renamed.

    Their stems are unique within each split or, with `one_folder`, among all.
    """
    index, rows = selection.index, np.sort(selection.items)
    items = index.items.select(["split", "also_in", "file_name", "annotation_file"]).take(rows)
    unique = UniqueNames()
    chosen, renamed = [], 0
    images = files_of(selection, rows, progress)
    for row, item, image in zip(rows.tolist(), items.to_pylist(), images, strict=True):
        name, folder = PurePosixPath(item["file_name"]), "" if one_folder else item["split"]
        stem = unique.stem(folder, portable(name.stem).strip().lstrip(".") or "_")
        renamed += stem != name.stem
        objects = index.objects_of(row)
        splits = [item["split"], *item["also_in"]]
        own = objects[selection.object_mask[objects]]
        chosen.append(
            SelectedImage(row, splits, stem, name.suffix, image, item["annotation_file"], own)
        )
    notes = []
    if missing := sum(not each.image for each in chosen):
        notes.append(f"{counted(missing, 'image')} could not be found. The annotations are kept.")
    if renamed:
        notes.append(f"{counted(renamed, 'image')} got a new name, which is valid on any machine.")
    return chosen, notes


def members(chosen: Iterable[SelectedImage]) -> dict[str, list[SelectedImage]]:
    """Group images by split. One that several splits list is under each."""
    found: dict[str, list[SelectedImage]] = {}
    for each in chosen:
        for split in each.splits:
            found.setdefault(split, []).append(each)
    return found


def items_with(index: Index, code: str) -> set[int]:
    """Return the rows of the images that have a finding of this kind."""
    return set(index.findings.filter(pc.field("code") == code)["item_row"].to_pylist())


def with_readable_labels(selection: Selection) -> tuple[Selection, list[str]]:
    """Leave out the images whose annotation file is unreadable. They would pass for background."""
    broken = list(
        items_with(selection.index, "unreadable-file").intersection(selection.items.tolist())
    )
    if not broken:
        return selection, []
    if len(broken) == len(selection.items):
        raise DatasetError(
            f"{selection.workspace.name}: no selected image has labels that can be read. "
            "See anchorscope check."
        )
    mask = selection.item_mask.copy()
    mask[broken] = False
    note = f"Left out, since their labels cannot be read: {counted(len(broken), 'image')}."
    return replace(selection, item_mask=mask), [note]


def object_record(index: Index, row: int) -> dict[str, Any]:
    """Return an object's record, decoded."""
    return msgspec.json.decode(index.record(index.objects["record"][row].as_py()), type=dict)


def as_coco_json(numbered_classes: bool, selection: Selection, progress: Progress) -> Subset:
    """Write a selection as COCO's JSON.

    COCO's IDs are numbers, so they are row numbers of the whole dataset, from 1. Ours go
    in `source_id`.
    """
    selection, notes = with_readable_labels(selection)
    if bad := items_with(selection.index, "bad-line").intersection(selection.items.tolist()):
        notes.append(
            f"Label lines that cannot be read are left out of {counted(len(bad), 'image')}."
        )
    objects = np.flatnonzero(selection.object_mask)
    usable = np.isfinite(selection.index.boxes_xywh[objects]).all(axis=1)
    if unusable := int((~usable).sum()):
        notes.append(f"Left out because they have no box: {counted(unusable, 'object')}.")
    splits = np.unique(selection.index.item_splits[selection.items]).tolist()
    if len(splits) > 1:
        notes.append(shared_file_note([selection.index.split_names[split] for split in splits]))
    categories = _categories(selection.index, numbered_classes)
    return Subset({"": _document(selection, categories, objects[usable], progress)}, notes)


def _document(
    selection: Selection, categories: list[dict[str, Any]], objects: Rows, progress: Progress
) -> Iterator[bytes]:
    index = selection.index
    yield b'{"info": {}, "licenses": []'
    for key, records in (
        ("categories", categories),
        ("images", _images(index, selection.items)),
        ("annotations", _annotations(index, objects, [c["id"] for c in categories], progress)),
    ):
        yield f',\n"{key}": ['.encode()
        for number, record in enumerate(records):
            # json writes ASCII, which pycocotools reads whatever the system's encoding.
            yield f"{',' if number else ''}\n{json.dumps(record)}".encode()
        yield b"\n]"
    yield b"}\n"


def _categories(index: Index, numbered: bool) -> list[dict[str, Any]]:
    found = []
    for number, row in enumerate(index.categories.to_pylist(), 1):
        found.append({"id": int(row["id"]) if numbered else number, "name": row["source_name"]})
        if row["keypoints"]:
            skeleton = [[start + 1, end + 1] for start, end in row["skeleton"]]
            found[-1] |= {"keypoints": row["keypoints"], "skeleton": skeleton}
    return found


def _images(index: Index, rows: Rows) -> Iterator[dict[str, Any]]:
    items = index.items.select(["id", "file_name", "width", "height", "split"]).take(rows)
    for row, item in zip(rows.tolist(), items.to_pylist(), strict=True):
        yield item | {"id": row + 1, "source_id": item["id"]}


def _annotations(
    index: Index, rows: Rows, category_ids: list[int], progress: Progress
) -> Iterator[dict[str, Any]]:
    for done, row in enumerate(rows.tolist()):
        if not done % 1024:
            progress("writing annotations", done / len(rows))
        record = object_record(index, row)
        annotation = {
            "id": row + 1,
            "source_id": index.object_id(row),
            "image_id": int(index.object_items[row]) + 1,
            "category_id": category_ids[index.object_categories[row]],
            "bbox": index.boxes_xywh[row].tolist(),
            "area": float(index.areas[row]),
            "iscrowd": 0,
        }
        annotation |= {k: record[k] for k in ("segmentation", "keypoints", "score") if k in record}
        if "keypoints" in record:
            annotation["num_keypoints"] = sum(v > 0 for v in record["keypoints"][2::3])
        yield annotation | ({"ignore": 1} if index.ignore[row] else {})
