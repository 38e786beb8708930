"""An object as a label file gives it, and its shapes in COCO's notation.

Coordinates are continuous image pixels from 0. A shape's values may be numbers or text. One that
cannot be read becomes a finding of its object, and raises nothing.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import cos, hypot, isnan, nan, pi, sin, tau
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from ...core.splits import Finding, Severity
from ...geometry.keypoints import VISIBLE
from ...geometry.masks import Mask, read_mask
from ..naming import plain_name

MAX_VALUE = 1e9  # of any number in an annotation file, so that no area overflows
UNNAMED = "unknown category"
_ELLIPSE_VERTICES = 48  # a multiple of 4, so that an upright ellipse touches its box
_LINE_WIDTH = 2  # pixels
Size = Sequence[int]  # width and height


@dataclass(slots=True)
class Label:
    """An object. Its box is upright, and NaN until it is given a shape."""

    category: str  # its ID
    record: dict[str, Any]  # with any mask and keypoints in COCO's notation
    box_xywh: tuple[float, ...] = (nan,) * 4
    area: float = nan
    ignore: bool = False
    crowd: bool = False
    line: int = 0  # in its file, from 1, if that is known
    keypoints: dict[str, tuple[float, float, int]] | None = None  # x, y and visibility, by name
    findings: list[Finding] = field(default_factory=list)
    corners: list[float] | None = None  # x and y of each, if the box is rotated

    @classmethod
    def named(cls, name: object, record: dict[str, Any], attributes: object = None) -> "Label":
        """Begin an object whose category goes by its name. `attributes` become `attr.` fields."""
        label = cls(text_of(name) or UNNAMED, record)
        if attributes:
            record["attributes"] = attributes
        if not text_of(name):
            label.report("unknown-category", "error", "The object has no class. Give it one.")
        return label

    def report(self, code: str, severity: Severity, message: str) -> None:
        self.findings.append(Finding(code, severity, message))

    def refuse(self, fault: str) -> None:
        """Report why the object has no shape. `fault` is a sentence without its full stop."""
        self.report("invalid-box", "error", f"{fault}. It is not drawn; correct it.")

    def set_box(self, xyxy: Iterable[object]) -> None:
        """Make it an upright box, from its left, top, right and bottom."""
        if values := self._numbers(xyxy, "box", 4, 4):
            x, y, right, bottom = values
            self.box_xywh, self.area = (x, y, right - x, bottom - y), (right - x) * (bottom - y)
            if right < x or bottom < y:
                self.area = abs(self.area)
                self.report("negative-box", "error", "The box ends before it begins. Correct it.")

    def set_box_around(self, points: Iterable[object]) -> None:
        """Make it the upright box around points, from x and y of each."""
        if values := self._numbers(points, "box", 4):
            self.box_xywh = _around(values)
            self.area = self.box_xywh[2] * self.box_xywh[3]

    def set_corners(self, corners: Iterable[object]) -> None:
        """Make it a rotated box, from x and y of its four corners in order."""
        if values := self._numbers(corners, "rotated box", 8, 8):
            self.corners = self.record["corners"] = values
            self.box_xywh, self.area = _around(values), polygon_area(values[::2], values[1::2])

    def set_rotated_box(self, centre_and_sides: Iterable[object], radians: float) -> None:
        """Make it a box that is turned about its centre, clockwise on screen."""
        if values := self._numbers([*centre_and_sides, radians], "rotated box", 5, 5):
            x, y, w, h, _ = values
            offsets = ((-w / 2, -h / 2), (w / 2, -h / 2), (w / 2, h / 2), (-w / 2, h / 2))
            self.set_corners(turned(offsets, x, y, radians))

    def set_polygon(self, points: Iterable[object]) -> None:
        """Make it a polygon, from x and y of each vertex."""
        if values := self._numbers(points, "polygon", 6):
            self.record["segmentation"] = [values]
            self.box_xywh, self.area = _around(values), polygon_area(values[::2], values[1::2])

    def set_ellipse(self, centre_and_radii: Iterable[object], radians: float = 0) -> None:
        """Make it an ellipse or a circle, which is held as a polygon."""
        if values := self._numbers([*centre_and_radii, radians], "ellipse", 5, 5):
            x, y, rx, ry, _ = values
            steps = (tau * k / _ELLIPSE_VERTICES for k in range(_ELLIPSE_VERTICES))
            outline = turned(((rx * cos(t), ry * sin(t)) for t in steps), x, y, radians)
            self.set_polygon(round(value, 2) for value in outline)
            across = hypot(rx * cos(radians), ry * sin(radians))
            down = hypot(rx * sin(radians), ry * cos(radians))
            self.box_xywh = (x - across, y - down, 2 * across, 2 * down)
            self.area = abs(pi * rx * ry)

    def set_polyline(self, points: Iterable[object]) -> None:
        """Make it an open line, whose mask is a thin strip along each of its segments."""
        if values := self._numbers(points, "line", 4):
            strips, length = [], 0.0
            for x, y, to_x, to_y in (values[k : k + 4] for k in range(0, len(values) - 2, 2)):
                if step := hypot(to_x - x, to_y - y):
                    dx, dy = (_LINE_WIDTH / 2 * d / step for d in (y - to_y, to_x - x))
                    one_side = (x + dx, y + dy, to_x + dx, to_y + dy)
                    other_side = (to_x - dx, to_y - dy, x - dx, y - dy)
                    strips.append([round(value, 2) for value in (*one_side, *other_side)])
                    length += step
            self.record["segmentation"] = strips
            self.box_xywh, self.area = _around(values, least=1), length * _LINE_WIDTH

    def set_points(self, points: Iterable[object]) -> None:
        """Make it keypoints, from x and y of each. One is named as its category, several from 1."""
        values = self._numbers(points, "point", 2) or []
        for k in range(0, len(values), 2):
            name = self.category if len(values) == 2 else str(k // 2 + 1)
            self.add_keypoint(name, values[k : k + 2])

    def add_keypoint(self, name: str, xy: Iterable[object], visibility: int = VISIBLE) -> None:
        """Add a point. An object with no other shape gets the box around its points."""
        if values := self._numbers(xy, "point", 2, 2):
            self.keypoints = self.keypoints or {}
            self.keypoints[name] = (values[0], values[1], visibility)

    def set_mask(self, pixels: NDArray[Any], size_wh: Size, left: int = 0, top: int = 0) -> None:
        """Make it a mask, from the (h, w) part of the image whose corner is at `left` and `top`."""
        width, height = size_wh
        rows = slice(max(-top, 0), max(height - top, 0))
        inside = pixels[rows, max(-left, 0) : max(width - left, 0)].astype(np.bool_)
        xs, ys = np.nonzero(np.diff(inside.T, axis=1, prepend=False, append=False))
        # A run that goes on in the next column ends and begins at the same place.
        edges, uses = np.unique((xs + max(left, 0)) * height + ys + max(top, 0), return_counts=True)
        counts = np.diff(edges[uses == 1], prepend=0, append=width * height)
        self.set_runs(counts, size_wh)

    def set_runs(self, counts: NDArray[np.integer], size_wh: Size) -> None:
        """Make it a mask, from the lengths of its runs down each column, the background's first."""
        width, height = size_wh
        runs = (counts if counts[-1] else counts[:-1]).tolist()
        reading = read_mask({"size": [height, width], "counts": runs}, height, width)
        if reading.mask:
            self._take(reading.mask)
        for problem in reading.problems:
            self.report("invalid-mask", "error", problem)

    def finish(self) -> None:
        """Give an object that has only points its box."""
        if self.keypoints and isnan(self.box_xywh[0]):
            box = _around([value for point in self.keypoints.values() for value in point[:2]], 1)
            self.box_xywh, self.area = box, box[2] * box[3]

    def _take(self, mask: Mask) -> None:
        self.record["segmentation"] = mask.rle
        self.box_xywh, self.area = tuple(mask.box_xywh.tolist()), mask.area

    def _numbers(self, given: Iterable[object], shape: str, least: int, most: int = 0) -> Any:
        values = list(map(number, given))
        if isnan(sum(values)):
            self.refuse(f"A value of the {shape} is missing, or is not a number")
        elif most and len(values) != most:
            self.refuse(f"The {shape} has {len(values):,} numbers instead of {most}")
        elif not most and (len(values) < least or len(values) % 2):
            self.refuse(f"The {shape} is not {least // 2} or more points, each with x and y")
        else:
            return values
        return None


def number(value: Any) -> float:
    """Return a number, or the one in a text. Anything else is NaN, as is a huge one."""
    try:
        found = float(value)
    except (TypeError, ValueError, OverflowError):
        return nan
    return found if abs(found) < MAX_VALUE else nan


def text_of(name: object) -> str:
    """Return a name as a user would type it, or nothing unless it is text or a whole number."""
    name = int(name) if isinstance(name, float) and name.is_integer() else name
    return plain_name(str(name)) if type(name) in (str, int) else ""


def turned(offsets: Iterable[Sequence[float]], x: float, y: float, radians: float) -> list[float]:
    """Turn offsets clockwise on screen about a point. Return x and y of each, in one list."""
    c, s = cos(radians), sin(radians)
    return [value for dx, dy in offsets for value in (x + dx * c - dy * s, y + dx * s + dy * c)]


def polygon_area(xs: Sequence[float], ys: Sequence[float]) -> float:
    """Return the area inside a polygon's vertices, by the shoelace formula."""
    return abs(sum(xs[k - 1] * ys[k] - xs[k] * ys[k - 1] for k in range(len(xs)))) / 2


def _around(points: Sequence[float], least: float = 0) -> tuple[float, ...]:
    """Return the box around points. A side under `least` grows about its middle."""
    xs, ys = points[::2], points[1::2]
    x, y = min(xs), min(ys)
    w, h = max(xs) - x, max(ys) - y
    return x - max(least - w, 0) / 2, y - max(least - h, 0) / 2, max(w, least), max(h, least)


def join_groups(shapes: Iterable[tuple[Hashable, Label]], size_wh: Size) -> Iterator[Label]:
    """Yield the objects that shapes make. Each comes with its group, or None.

    In a group, the masks of one category are the parts of one object, with its box if it has just
    one. If that leaves one object, the group's points are its keypoints.
    """
    groups: dict[Hashable, list[Label]] = defaultdict(list)
    for group, label in shapes:
        groups[object() if group is None else group].append(label)
    for members in groups.values():
        yield from members if len(members) == 1 else _join_group(members, size_wh)


def _join_group(members: list[Label], size_wh: Size) -> list[Label]:
    by_category: dict[str, list[Label]] = defaultdict(list)
    points, faulty = list[Label](), list[Label]()
    for label in members:
        own = points if label.keypoints else faulty
        (own if isnan(label.box_xywh[0]) else by_category[label.category]).append(label)
    objects = [whole for parts in by_category.values() for whole in _join_parts(parts, size_wh)]
    named = [name for label in points for name in label.keypoints or ()]
    if len(objects) == 1 and len(set(named)) == len(named):
        for label in points:
            objects[0].keypoints = (objects[0].keypoints or {}) | (label.keypoints or {})
            objects[0].findings += label.findings
        points = []
    return [*objects, *points, *faulty]


def _join_parts(parts: list[Label], size_wh: Size) -> list[Label]:
    boxes = [part for part in parts if "segmentation" not in part.record]
    masked = [part for part in parts if "segmentation" in part.record]
    if len(boxes) > 1 or len(parts) == 1:
        return parts
    whole, masks = (boxes or masked)[0], [part.record["segmentation"] for part in masked]
    own_box = whole.box_xywh
    if all(isinstance(each, list) for each in masks):
        ends = ((x, y, x + w, y + h) for x, y, w, h in (part.box_xywh for part in masked))
        whole.record["segmentation"] = [polygon for each in masks for polygon in each]
        whole.box_xywh = _around([value for each in ends for value in each])
        whole.area = sum(part.area for part in masked)
    else:
        readings = (read_mask(each, size_wh[1], size_wh[0]) for each in masks)
        whole._take(Mask.from_coco(coco_mask.merge([r.mask.rle for r in readings if r.mask])))
    whole.box_xywh = own_box if boxes else whole.box_xywh
    whole.findings = [finding for part in parts for finding in part.findings]
    return [whole]
