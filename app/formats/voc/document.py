"""Parse a VOC XML file and its objects. Their pixels count from 1, and include both ends."""

from collections.abc import Mapping
from itertools import count, takewhile
from math import isnan, nan, radians
from typing import Any
from xml.etree.ElementTree import Element

from ...core.records import decode_any
from ..naming import plain_name
from ..sidecar_labels.labels import MAX_VALUE, UNNAMED, Label, polygon_area
from ..xml_files import Lines, parse_xml

MAX_ELEMENTS = 500_000  # about 40,000 objects
ROTATED_BOX = ("cx", "cy", "w", "h", "angle")  # in `<robndbox>`, with radians clockwise
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_RESERVED = ("segmentation", "keypoints", "score")  # records hold these in COCO's notation


def parse(content: bytes, name: str) -> tuple[Element, Lines]:
    """Return the root and each object's line, or raise `XmlError` about the file `name`."""
    return parse_xml(content, name, MAX_ELEMENTS, ("object",))


def fields(element: Element) -> dict[str, Any]:
    """Return an element's children as JSON, apart from objects. A repeated tag gives a list."""
    found: dict[str, list[Any]] = {}
    for child in element:
        if child.tag != "object":
            value = fields(child) if len(child) else (child.text or "").strip()
            found.setdefault(child.tag, []).append(value)
    return {tag: values[0] if len(values) == 1 else values for tag, values in found.items()}


def number_in(parent: object, tag: str) -> float:
    """Return the number in a tag, or NaN unless the tag occurs once and holds one."""
    text = parent.get(tag) if isinstance(parent, Mapping) else None
    try:
        number = float(text) if isinstance(text, str) and "_" not in text else nan
    except ValueError:
        return nan
    return number if abs(number) < MAX_VALUE else nan


def read_object(element: Element) -> Label:
    """Read an `<object>`. What cannot be read goes into its `findings`, and raises nothing."""
    record = {f"<{tag}>" if tag in _RESERVED else tag: v for tag, v in fields(element).items()}
    label = Label(UNNAMED, record)
    if isinstance(name := record.get("name"), str) and name:
        label.category = plain_name(" ".join(name.split()))  # each file spells it anew
    else:
        message = "The object has no <name>, or several. Give it one."
        label.report("unknown-category", "error", message)
    difficult = str(record.get("difficult", "")).lower()
    label.ignore = difficult in ("1", "true", "yes", "1.0")
    if not (label.ignore or difficult in ("0", "false", "no", "0.0", "", "unspecified")):
        message = "<difficult> is neither 0 nor 1, and is read as 0. Correct it."
        label.report("bad-record", "error", message)
    if not _read_rotated_box(label):
        _read_box(label)
    if polygon := record.get("polygon"):  # Roboflow's has <x1>, <y1>, <x2> and so on
        every = ((number_in(polygon, f"x{k}"), number_in(polygon, f"y{k}")) for k in count(1))
        points = list(takewhile(lambda point: not isnan(sum(point)), every))
        if len(points) >= 3 and 2 * len(points) == len(polygon):
            record["segmentation"] = [[value for point in points for value in point]]
            label.area = polygon_area(*zip(*points, strict=True))
        else:
            fault = "<polygon> is not three or more points, as <x1>, <y1> and so on."
            label.report("bad-record", "warning", f"{fault} It is not drawn; correct it.")
    return label


def _read_rotated_box(label: Label) -> bool:
    """Read our own `<corners>`, roLabelImg's `<robndbox>` or CVAT's rotation, if there is one.

    These tools' coordinates are continuous, and count from 0.
    """
    record = label.record
    if isinstance(corners := record.get("corners"), list) and len(corners) == 8:
        label.set_corners(corners)
    elif box := record.get("robndbox"):
        *values, angle = (number_in(box, tag) for tag in ROTATED_BOX)
        label.set_rotated_box(values, angle)
    elif degrees := _rotation(record):
        left, top, right, bottom = (number_in(record.get("bndbox"), tag) for tag in _CORNERS)
        centre = (left + right) / 2, (top + bottom) / 2
        label.set_rotated_box((*centre, right - left, bottom - top), radians(degrees))
    else:
        return False
    return True


def listed_attributes(record: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return each `<attribute>` that CVAT writes for an object, with its name and value."""
    listed = own.get("attribute") if isinstance(own := record.get("attributes"), dict) else None
    return [e for e in (listed if isinstance(listed, list) else [listed]) if isinstance(e, dict)]


def _rotation(record: Mapping[str, Any]) -> float:
    for each in listed_attributes(record):
        if each.get("name") == "rotation":
            return 0 if isnan(degrees := number_in(each, "value")) else degrees % 360
    return 0


def _read_box(label: Label) -> None:
    corners = [number_in(label.record.get("bndbox"), tag) for tag in _CORNERS]
    if bad := [tag for tag, value in zip(_CORNERS, corners, strict=True) if isnan(value)]:
        fault = f"The object needs one <bndbox> with a number in <{bad[0]}>."
        label.report("invalid-box", "error", f"{fault} No box is shown; correct it.")
        return
    xmin, ymin, xmax, ymax = corners
    # Tools that count from 0 write 0 for the first pixel.
    x, y = (0 if 0 <= start < 1 else start - 1 for start in (xmin, ymin))
    label.box_xywh, label.area = (x, y, xmax - x, ymax - y), abs((xmax - x) * (ymax - y))
    if xmax < xmin or ymax < ymin:
        message = "The box ends before it begins: <xmax> or <ymax> is the smaller. Swap the two."
        label.report("negative-box", "error", message)
    elif max(corners) <= 1 and any(value % 1 for value in corners):
        fault = "No corner is above 1, as if in fractions. The box is read as written"
        label.report("boxes-look-normalised", "warning", f"{fault}; convert it to pixels.")


def written_start(record: bytes) -> list[float]:
    """Return `<xmin>` and `<ymin>` as an object's record has them."""
    box = decode_any(record).get("bndbox")
    return [number_in(box, tag) for tag in _CORNERS[:2]]
