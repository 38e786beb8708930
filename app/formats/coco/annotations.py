"""An annotation's fields, and a list of annotations as plain arrays.

The processes of `pieces.py` import this, so it does without pyarrow.
"""

import math
import struct
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from ...geometry.boxes import MAX_BOX_VALUE
from ...geometry.keypoints import VISIBILITIES
from ...geometry.rotated import from_xywhr

NO_BOX = (-np.inf,) * 4  # unlike NaN, no program writes this by accident
DOUBTFUL = -1  # in place of a number of keypoints
CHUNK = 1024  # few enough that their text and structs stay in the processor's cache
Id = int | str | None
Flag = bool | Annotated[float, msgspec.Meta(ge=0, le=1)] | None
Rows = NDArray[np.integer]


class Annotation(msgspec.Struct, gc=False):
    """The fields that are read of an object, or of a panoptic segment."""

    id: Id = None
    image_id: Id = None
    category_id: Id = None
    bbox: tuple[float, float, float, float] | None = None
    area: float | None = None
    iscrowd: Flag = None
    ignore: Flag = None
    keypoints: Any = None
    corners: Any = None  # of a rotated box, as we export it
    attributes: Any = None  # CVAT's, with the `rotation` of `bbox` in degrees


def columns_of(listed: list[Annotation], records: Rows) -> tuple[Any, ...]:
    """Return the values for each field of `Annotations`, in a form that pickles quickly."""
    boxes: list[float] = []
    for entry in listed:
        boxes += entry.bbox or NO_BOX
    # Most lists have none of these fields, so one pass over all the entries stands for three.
    ignore, point_counts = np.zeros(len(listed), np.bool_), np.zeros(len(listed), np.int32)
    rotated: tuple[Rows, NDArray[np.float64]] = records[:0], np.empty((0, 4, 2))
    if [e for e in listed if e.ignore or e.keypoints is not None or e.corners or e.attributes]:
        ignore = as_array([entry.ignore for entry in listed], "?")
        counts = [0 if e.keypoints is None else _count_points(e.keypoints) for e in listed]
        point_counts, rotated = as_array(counts, "i"), _rotated_boxes(listed, records)
    return (
        gather_ids([entry.id for entry in listed]),
        gather_ids([entry.image_id for entry in listed]),
        gather_ids([entry.category_id for entry in listed]),
        as_array(boxes, "d").reshape(-1, 4),
        as_array([math.nan if entry.area is None else entry.area for entry in listed], "d"),
        as_array([entry.iscrowd for entry in listed], "?"),
        ignore,
        point_counts,
        records,
        *rotated,
    )


def _rotated_boxes(listed: list[Annotation], records: Rows) -> tuple[Rows, NDArray[np.float64]]:
    """Return the records that have a rotated box, and their corners."""
    rows, found = [], []
    for row, entry in enumerate(listed):
        degrees = isinstance(entry.attributes, dict) and entry.attributes.get("rotation")
        if not (degrees or entry.corners):
            continue
        if isinstance(entry.corners, list) and len(entry.corners) == 8:
            corners = entry.corners
        elif entry.bbox and _are_numbers([degrees, *entry.bbox]) and (degrees or 0) % 360:
            x, y, w, h = entry.bbox
            box = x + w / 2, y + h / 2, w, h, math.radians(degrees or 0)
            corners = from_xywhr(np.array([box])).ravel().tolist()
        else:
            continue
        if _are_numbers(corners):
            rows.append(row)
            found += corners
    return records[rows], as_array(found, "d").reshape(-1, 4, 2)


def _are_numbers(values: list[Any]) -> bool:
    return all(type(value) in (int, float) and abs(value) < MAX_BOX_VALUE for value in values)


def _count_points(keypoints: Any) -> int:
    try:
        whole = len(keypoints) % 3 == 0 and math.isfinite(sum(keypoints))
        valid = whole and VISIBILITIES.issuperset(keypoints[2::3])
        return len(keypoints) // 3 if valid else DOUBTFUL
    except (TypeError, OverflowError, KeyError):
        return DOUBTFUL


def gather_ids(values: list[Id]) -> Rows | list[Id]:
    """Return an array if all the IDs are whole numbers, and otherwise the list."""
    try:
        return as_array(values, "q")
    except struct.error:
        return values


def as_array(values: list[Any], code: str) -> NDArray[Any]:
    """Pack values by a `struct` code, three times as fast as `np.array` does.

    A value of another type raises `struct.error`.
    """
    return np.frombuffer(struct.pack(f"{len(values)}{code}", *values), code)
