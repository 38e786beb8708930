"""One photo of a table's dataset, under each way in which the table can be read."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.index import Index
from ..core.records import decode_any
from ..errors import DatasetError
from ..formats.tables.boxes import in_pixels
from ..formats.tables.mapping import Question, questions_in
from ..workspace import Workspace

_PHOTOS = 40  # from all through the dataset
_BOXES = 30  # of a photo


@dataclass(frozen=True)
class Reading:
    answer: str  # a format, or the heading of a column
    evidence: str
    boxes_xyxy: list[list[float]]
    classes: list[str]  # of those boxes, or else of the image


@dataclass(frozen=True)
class QuestionView:
    role: str  # `format` or `class`
    state: str  # `open`, `assumed` or `chosen`
    readings: list[Reading]  # the first is the one in use


@dataclass(frozen=True)
class ReadingsView:
    item: str
    size_wh: tuple[int, int]
    photos: int  # that there are to choose from
    questions: list[QuestionView]


def readings_view(workspace: Workspace, photo: int) -> ReadingsView:
    """Preview each reading on one of a few images, of which those with a file come first."""
    index = workspace.index
    rows = np.unique(index.object_items) if len(index.objects) else np.arange(len(index.items))
    spread = rows[:: len(rows) // _PHOTOS + 1].tolist()
    found = [row for row in spread if _has_file(workspace, row)] or spread
    item = found[photo % len(found)]
    questions = [
        QuestionView(own.role, own.state, [_reading(index, item, own, key) for key in own.options])
        for own in questions_in(index)
    ]
    return ReadingsView(index.item_id(item), index.size_wh(item), len(found), questions)


def _has_file(workspace: Workspace, row: int) -> bool:
    with suppress(DatasetError):
        return bool(workspace.pixel_source.file(row))
    return False


def _reading(index: Index, item: int, question: Question, answer: str) -> Reading:
    """The records have each box as it is written, and the other columns as attributes."""
    [image] = index.items.select(["record", "category"]).slice(item, 1).to_pylist()
    outer = _record(index, image).get("attributes", {})
    rows = index.objects_of(item)[:_BOXES]
    objects = index.objects.select(["record", "category"]).take(rows).to_pylist()
    boxes, classes = [], []
    for own, (x, y, w, h) in zip(objects, index.boxes_xywh[rows].tolist(), strict=True):
        if np.isnan(x):
            continue
        record, box = _record(index, own), [x, y, x + w, y + h]
        if question.role == "format":
            box = in_pixels(record["box"], answer, "normalised" in record, index.size_wh(item))
        boxes.append(box)
        classes.append((outer | record.get("attributes", {})).get(answer, own["category"]))
    classes = classes or [outer.get(answer, image["category"] or "")]
    return Reading(answer, question.options[answer], boxes, list(map(str, classes)))


def _record(index: Index, row: dict[str, Any]) -> Any:
    return decode_any(index.record(row["record"]))
