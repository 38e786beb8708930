"""What the exports of YOLO and VOC share: the selection image by image, and as COCO's JSON."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow.compute as pc

from ...core.selection import Selection
from ...core.source import Subset
from ...core.splits import Rows
from ...errors import DatasetError
from ...progress import Progress, tracked
from ...storage.files import ImageFile
from ...words import counted
from ..export_names import shared_file_note
from ..image_files import files_of
from ..naming import UniqueNames, portable


class SelectedImage(NamedTuple):
    """An image of a subset, with the name that it gets there and its selected objects."""

    row: int
    split: str  # its own
    stem: str  # no other in its folder has it, on any system
    suffix: str
    image: ImageFile | None
    annotation_file: str | None  # empty if its labels are only in the index, as a tile's are
    objects: Rows


Images = list[SelectedImage]


class SubsetWriter:
    """A selection on its way into files, with the notes on what is not as the source has it."""

    def __init__(self, selection: Selection, progress: Progress) -> None:
        self.selection, self.index, self.progress = selection, selection.index, progress
        self.files: dict[str, ImageFile | Iterable[bytes]] = {}
        self.notes: list[str] = []

    def note(self, count: int, noun: str, sentence: str) -> None:
        """Add a sentence, with the counted noun in place of `{}`, unless there are none."""
        self.notes += [sentence.format(counted(count, noun))] if count else []

    def having(self, code: str) -> set[int]:
        """Return the rows of the selected images that have a finding of this kind."""
        rows = self.index.findings.filter(pc.field("code") == code)["item_row"].drop_null()
        return {row for row in rows.to_pylist() if self.selection.item_mask[row]}

    def drop_unreadable(self) -> None:
        """Leave out the images whose labels cannot be read. They would pass for background."""
        if not (broken := [*self.having("unreadable-file")]):
            return
        if len(broken) == len(self.selection.items):
            problem = "no selected image has labels that can be read. See anchorscope check."
            raise DatasetError(f"{self.selection.workspace.name}: {problem}")
        mask = self.selection.item_mask.copy()
        mask[broken] = False
        self.selection = replace(self.selection, item_mask=mask)
        self.note(len(broken), "image", "Left out, since their labels cannot be read: {}.")

    def images(self, one_folder: bool) -> tuple[Images, dict[str, Images]]:
        """Return the selected images, and those that each split lists.

        Their stems are unique within each split or, with `one_folder`, among all.
        """
        index, rows = self.index, np.sort(self.selection.items)
        items = index.items.select(["split", "also_in", "file_name", "annotation_file"]).take(rows)
        unique, chosen, renamed = UniqueNames(), [], 0
        members: dict[str, Images] = {}
        files = files_of(self.selection, rows, self.progress)
        for row, item, file in zip(rows.tolist(), items.to_pylist(), files, strict=True):
            name, folder = PurePosixPath(item["file_name"]), "" if one_folder else item["split"]
            stem = unique.stem(folder, portable(name.stem).strip().lstrip(".") or "_")
            renamed += stem != name.stem
            objects, labels = index.objects_of(row), item["annotation_file"]
            own = objects[self.selection.object_mask[objects]]
            chosen.append(SelectedImage(row, item["split"], stem, name.suffix, file, labels, own))
            for split in (item["split"], *item["also_in"]):
                members.setdefault(split, []).append(chosen[-1])
        self.note(files.count(None), "image", "{} could not be found. The annotations are kept.")
        self.note(renamed, "image", "{} got a new name, which is valid on any machine.")
        return chosen, members

    def records(self, objects: Rows) -> Iterator[dict[str, Any]]:
        """Yield the record of each object, decoded."""
        numbers = self.index.objects["record"].take(objects).to_numpy()
        return (msgspec.json.decode(self.index.record(number)) for number in numbers)


def as_coco_json(selection: Selection, progress: Progress, numbered: bool = False) -> Subset:
    """Write a selection as COCO's JSON.

    COCO's IDs are numbers, so they are row numbers of the whole dataset, from 1. Ours go
    in `source_id`. Categories that are `numbered` keep their IDs.
    """
    writer = SubsetWriter(selection, progress)
    writer.drop_unreadable()
    index, rows = selection.index, writer.selection.items
    bad = len(writer.having("bad-line"))
    writer.note(bad, "image", "Label lines that cannot be read are left out of {}.")
    objects = np.flatnonzero(writer.selection.object_mask)
    usable = np.isfinite(index.boxes_xywh[objects]).all(axis=1)
    writer.note(int((~usable).sum()), "object", "Left out because they have no box: {}.")
    if len(splits := np.unique(index.item_splits[rows]).tolist()) > 1:
        writer.notes.append(shared_file_note([index.split_names[split] for split in splits]))
    categories = []
    for number, row in enumerate(index.categories.to_pylist(), 1):
        own = {"id": int(row["id"]) if numbered else number, "name": row["source_name"]}
        pose = {"keypoints": row["keypoints"], "skeleton": np.add(row["skeleton"], 1).tolist()}
        categories.append(own | pose if row["keypoints"] else own)
    items = index.items.select(["id", "file_name", "width", "height", "split"]).take(rows)
    listed = zip(rows.tolist(), items.to_pylist(), strict=True)
    images = (item | {"id": row + 1, "source_id": item["id"]} for row, item in listed)
    annotations = _annotations(writer, objects[usable], [each["id"] for each in categories])
    document = _document(categories=categories, images=images, annotations=annotations)
    return Subset({"": document}, writer.notes)


def _document(**lists: Iterable[object]) -> Iterator[bytes]:
    yield b'{"info": {}, "licenses": []'
    for key, records in lists.items():
        yield f',\n"{key}": ['.encode()
        for number, record in enumerate(records):
            # json writes ASCII, which pycocotools reads whatever the system's encoding.
            yield f"{',' if number else ''}\n{json.dumps(record)}".encode()
        yield b"\n]"
    yield b"}\n"


def _annotations(writer: SubsetWriter, rows: Rows, category_ids: list[int]) -> Iterator[object]:
    index = writer.index
    listed = tracked(rows.tolist(), writer.progress, "writing annotations", every=1024)
    for row, record in zip(listed, writer.records(rows), strict=True):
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
