"""The records of an edited index. A changed one is written when it is asked for."""

from dataclasses import dataclass
from typing import Any

import msgspec

from ..core.index import Edited
from ..core.records import RecordStore, decode_any, keypoints_of
from ..core.splits import Rows
from ..geometry.masks import flat_numbers
from .state import State

Record = dict[str, Any]
# These say the box or the label in the source's own way, and no longer hold.
_OLD_SHAPE = ("text", "polygon", "bbox_mode", "robndbox")
_OLD_LABEL = ("text", "label", "fine_label", "coarse_label")


@dataclass(frozen=True)
class EditedRecords(RecordStore):
    """After the source's records, each image and each object of the state has a number."""

    state: State
    categories: list[Record]  # for each of the state's, its row of the table

    def __len__(self) -> int:
        return super().__len__() + len(self.state.item_edits) + len(self.state.object_edits)

    def __getitem__(self, number: int) -> bytes:
        state, source = self.state, self.state.source
        if (row := number - len(source.records)) < 0:
            return source.records[number]
        if row >= len(source.items):
            return msgspec.json.encode(self._object(row - len(source.items)))
        record = decode_any(source.record(source.items["record"][row].as_py()))
        if (category := state.item_categories[row]) >= 0:
            record = self._labelled(record if isinstance(record, dict) else {}, category)
        return msgspec.json.encode(record)

    def many(self, numbers: Rows) -> list[bytes]:
        own = numbers[numbers < len(records := self.state.source.records)]
        changed = (self[number] + b"\n" for number in numbers[len(own) :].tolist())
        return [*(records.many(own) if len(own) else ()), *changed]

    def _object(self, row: int) -> Record:
        state, source = self.state, self.state.source
        record: Record = {}
        if row < len(source.objects):
            record = decode_any(source.record(source.objects["record"][row].as_py()))
            if (pose := source.objects["pose_record"][row]).is_valid:
                record["keypoints"] = keypoints_of(source.record(pose.as_py()))
            first_category = source.object_categories[row]
        else:
            own_id, item, first_category = state.added[row - len(source.objects)]
            if source.format == "coco":
                image = decode_any(source.record(source.items["record"][item].as_py()))
                record = {"id": own_id, "image_id": image.get("id"), "iscrowd": 0}

        if int(state.object_edits[row]) & Edited.RESHAPED:
            shape = state.shapes[row]
            x, y, w, h = shape.box
            record = {key: value for key, value in record.items() if key not in _OLD_SHAPE}
            if source.format == "voc":
                corners = {"xmin": x + 1, "ymin": y + 1, "xmax": x + w, "ymax": y + h}
                record["bndbox"] = {tag: f"{value:.10g}" for tag, value in corners.items()}
            else:
                record |= {"bbox": shape.box, "area": shape.area}
            members = {"segmentation": shape.segmentation, "keypoints": shape.keypoints}
            members["corners"] = shape.corners
            record |= {key: value for key, value in members.items() if value is not None}

        category = state.object_categories[row]
        names = self.categories[category]["keypoints"]
        if names != self.categories[first_category]["keypoints"]:
            record.pop("keypoints", None)
        if names and source.format == "coco" and not record.get("keypoints"):
            record["keypoints"] = [0, 0, 0] * len(names)  # pycocotools asks for them
        if "num_keypoints" in record or (source.format == "coco" and record.get("keypoints")):
            points = flat_numbers(record.get("keypoints", []))
            record["num_keypoints"] = 0 if points is None else int((points[2::3] > 0).sum())
        if source.format == "yolo" and "bbox" not in record:
            record["bbox"] = source.boxes_xywh[row].tolist()
        return self._labelled(record, category)

    def _labelled(self, record: Record, row: int) -> Record:
        category, kind = self.categories[row], self.state.source.format
        if kind == "coco":
            return record | {"category_id": plain_id(category["id"])}
        if kind == "voc":
            return record | {"name": category["name"]}
        kept = {key: value for key, value in record.items() if key not in _OLD_LABEL}
        return kept | {"class": category["name"]}


def plain_id(text: str) -> int | str:
    """Return an ID as a number if it is written as one."""
    return int(text) if text.isdecimal() and len(text) < 19 and str(int(text)) == text else text
