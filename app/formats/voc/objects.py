"""One `<object>`: its name, and a box whose pixels count from 1 and include both ends."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count, takewhile
from math import isnan, nan
from typing import Any
from xml.etree.ElementTree import Element

from ...core.records import decode_any
from ...core.splits import Finding
from ..naming import plain_name
from ..sidecar_labels.builder import MAX_VALUE, polygon_area
from .document import fields

UNNAMED = "unknown category"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = {"1": True, "true": True, "yes": True, "1.0": True} | dict.fromkeys(
    ("0", "false", "no", "0.0", "", "unspecified"), False
)
_RESERVED = ("segmentation", "keypoints", "score")  # records hold these in COCO's notation


@dataclass
class VocObject:
    """An object with its box in continuous pixels from 0, and what is wrong with it."""

    record: dict[str, Any]
    name: str = UNNAMED
    box_xywh: tuple[float, ...] = (nan,) * 4
    area: float = nan
    difficult: bool = False
    findings: list[Finding] = field(default_factory=list)


def number_in(parent: object, tag: str) -> float:
    """Return the number in a tag, or NaN unless the tag occurs once and holds one."""
    text = parent.get(tag) if isinstance(parent, Mapping) else None
    try:
        number = float(text) if isinstance(text, str) and "_" not in text else nan
    except ValueError:
        return nan
    return number if abs(number) < MAX_VALUE else nan


def read_object(element: Element) -> VocObject:
    """Read an `<object>`. What cannot be read goes into its `findings`, and raises nothing."""
    record = {f"<{tag}>" if tag in _RESERVED else tag: v for tag, v in fields(element).items()}
    found = VocObject(record)
    if isinstance(name := record.get("name"), str) and name:
        found.name = plain_name(" ".join(name.split()))  # each file spells it anew
    else:
        message = "The object has no <name>, or several. Give it one."
        found.findings.append(Finding("unknown-category", "error", message))
    if (difficult := _FLAGS.get(str(record.get("difficult", "")).lower())) is None:
        message = "<difficult> is neither 0 nor 1, and is read as 0. Correct it."
        found.findings.append(Finding("bad-record", "error", message))
    found.difficult = bool(difficult)
    _read_box(found)
    _read_polygon(found)
    return found


def _read_box(found: VocObject) -> None:
    corners = [number_in(found.record.get("bndbox"), tag) for tag in _CORNERS]
    if bad := [tag for tag, value in zip(_CORNERS, corners, strict=True) if isnan(value)]:
        message = (
            f"The object needs one <bndbox> with a number in <{bad[0]}>. "
            "No box is shown; correct it."
        )
        found.findings.append(Finding("invalid-box", "error", message))
        return
    xmin, ymin, xmax, ymax = corners
    # Tools that count from 0 write 0 for the first pixel.
    x, y = (0 if 0 <= start < 1 else start - 1 for start in (xmin, ymin))
    found.box_xywh, found.area = (x, y, xmax - x, ymax - y), abs((xmax - x) * (ymax - y))
    if xmax < xmin or ymax < ymin:
        message = "The box ends before it begins: <xmax> or <ymax> is the smaller. Swap the two."
        found.findings.append(Finding("negative-box", "error", message))
    elif max(corners) <= 1 and any(value % 1 for value in corners):
        message = (
            "No corner is above 1, as if in fractions. The box is read as written; "
            "convert it to pixels."
        )
        found.findings.append(Finding("boxes-look-normalised", "warning", message))


def written_start(record: bytes) -> list[float]:
    """Return `<xmin>` and `<ymin>` as an object's record has them."""
    box = decode_any(record).get("bndbox")
    return [number_in(box, tag) for tag in _CORNERS[:2]]


def _read_polygon(found: VocObject) -> None:
    """Roboflow adds `<polygon>`, with `<x1>`, `<y1>`, `<x2>` and so on."""
    if polygon := found.record.get("polygon"):
        every = ((number_in(polygon, f"x{k}"), number_in(polygon, f"y{k}")) for k in count(1))
        points = list(takewhile(lambda point: not isnan(sum(point)), every))
        if len(points) >= 3 and 2 * len(points) == len(polygon):
            found.record["segmentation"] = [[value for point in points for value in point]]
            found.area = polygon_area(*zip(*points, strict=True))
        else:
            message = (
                "<polygon> is not three or more points, as <x1>, <y1> and so on. "
                "It is not drawn; correct it."
            )
            found.findings.append(Finding("bad-record", "warning", message))
