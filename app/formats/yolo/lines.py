"""One label line: a class, then a box, rotated box, polygon or pose, in fractions of the image."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from math import hypot

from ..sidecar_labels.labels import MAX_VALUE, Label, polygon_area

_SLACK = 1e-5  # what rounding may add to a fraction
_POSE_SHARE = 0.7  # of the lines must fit as poses; a keypoint may lie outside its box
_REACH = 0.6  # of a box's side, from its centre, within which a keypoint counts as inside
_SKEW = 0.1  # of a rotated box's diagonal, by which its opposite sides may differ

KeypointShape = tuple[int, int]  # points, and values for each


class BadLineError(ValueError):
    """The line gives no object. The message says why, and ends with the remedy."""


def read_line(
    text: str, width: int, height: int, pose: KeypointShape | None, obb: bool = False
) -> Label:
    """Read a line into the pixels of an image of that size, or raise `BadLineError`.

    `pose` is the dataset's `kpt_shape`, if it declares one. With `obb`, four points are the
    corners of a rotated box.
    """
    number, *values = _numbers(text)
    label = Label(str(int(number)), {"text": text})
    is_rotated = obb and len(values) in (8, 9)
    if (
        (pose or len(values) > 5)
        and not is_rotated
        and not _check_length(label, number, values, pose)
    ):
        values, pose = values[:4], None
    is_polygon = not pose and len(values) > 5
    has_score = len(values) > 4 + pose[0] * pose[1] if pose else len(values) % 2 == 1
    if has_score:
        label.record["score"] = score = values.pop()
        if (is_polygon and not is_rotated) or not 0 <= score <= 1:
            fault = f"The last value, {score:g}, is read as a score."
            label.report("doubtful-score", "warning", f"{fault} If it is none, correct the line.")
    if is_polygon:
        xs, ys = [x * width for x in values[::2]], [y * height for y in values[1::2]]
        left, top = min(xs), min(ys)
        box = (left, top, max(xs) - left, max(ys) - top)
        area = polygon_area(xs, ys)
        vertices = [v for pair in zip(xs, ys, strict=True) for v in pair]
        if is_rotated:
            label.corners = label.record["corners"] = vertices
        else:
            label.record["segmentation"] = [[round(v, 4) for v in vertices]]
    else:
        x, y, w, h = values[:4]
        box = ((x - w / 2) * width, (y - h / 2) * height, w * width, h * height)
        area = abs(box[2] * box[3])
    if pose:
        points = _points(values[4:], pose[1])
        label.record["keypoints"] = [
            value for x, y, v in points for value in (round(x * width, 4), round(y * height, 4), v)
        ]
        values = [*values[:4], *(value for point in points for value in point[:2])]

    if min(values) < -_SLACK or max(values) > 1 + _SLACK or box[2] < 0 or box[3] < 0:
        _report_range(label, values, negative=min(box[2:]) < 0)
    label.box_xywh, label.area = box, area
    return label


def _check_length(
    label: Label, first: float, values: list[float], pose: KeypointShape | None
) -> bool:
    """Return whether the values after the box can be used, and report why if they cannot."""
    if pose:
        if len(values) - (length := 4 + pose[0] * pose[1]) not in (0, 1):
            message = (
                f'The line has {len(values) + 1} values, but "kpt_shape" calls for {length + 1}. '
                'Only the first five are read, as a box. Correct the line or "kpt_shape".'
            )
            label.report("wrong-keypoint-count", "error", message)
    elif _looks_like_pose(values):
        fault = "The line seems to hold keypoints; only its box is read."
        label.report("undeclared-keypoints", "warning", f'{fault} Add "kpt_shape" to the YAML.')
    elif _looks_like_boxes([first, *values]):
        message = (
            f"The line seems to be {len(values) // 5 + 1} boxes that have lost their line breaks; "
            "only the first is read. Give each a line of its own."
        )
        label.report("joined-lines", "warning", message)
    return not label.findings


def _report_range(label: Label, values: list[float], negative: bool) -> None:
    worst = max(values, key=lambda value: abs(value - 0.5))
    if negative:
        message = "The box has a negative side. Write its centre, and then its width and height."
        label.report("negative-box", "error", message)
    elif worst > 2:
        fault = f"The value {worst:g} seems to be in pixels, and is read as written."
        remedy = "Divide the line's values by the image's width and height."
        label.report("pixel-values", "error", f"{fault} {remedy}")
    else:
        fault = f"The value {worst:g} is not from 0 to 1, and is read as written."
        label.report("out-of-range", "warning", f"{fault} Clip it to the image.")


def are_rotated_boxes(lines: Iterable[str]) -> bool:
    """Whether a sample of lines is of Ultralytics' OBB format, which looks just like polygons.

    Nearly all must have four points, and some be turned. Most must be parallelograms, as rectangles
    are in fractions of an image.
    """
    count = quadrilaterals = parallelograms = turned = 0
    for text in lines:
        with suppress(BadLineError):
            values = _numbers(text)[1:]
            count += 1
            if len(values) in (8, 9):
                ax, ay, bx, by, cx, cy, dx, dy = values[:8]
                skew = hypot(ax - bx + cx - dx, ay - by + cy - dy)
                quadrilaterals += 1
                parallelograms += skew <= _SKEW * hypot(cx - ax, cy - ay)
                turned += min(abs(bx - ax), abs(by - ay)) > _SLACK
    return turned > 0 and quadrilaterals >= 0.95 * count and parallelograms >= 0.75 * count


def suspected_keypoint_shape(polygon_lines: Sequence[str]) -> KeypointShape | None:
    """Return the `kpt_shape` under which lines that were read as polygons are poses, if any.

    No single line can tell. But poses all have one length, and nearly all have their points inside
    the box that the first four values give, which polygons and oriented boxes seldom do.
    """
    lines = [_numbers(text)[1:] for text in polygon_lines]
    if len({len(values) for values in lines}) != 1:
        return None
    for each in (2, 3):
        points, rest = divmod(len(lines[0]) - 4, each)
        fitting = sum(_fits_as_pose(values, each) for values in lines) if not rest else 0
        if points > 1 and fitting >= _POSE_SHARE * len(lines):
            return points, each
    return None


def _fits_as_pose(values: list[float], each: int) -> bool:
    x, y, w, h = values[:4]
    points = [(px, py) for px, py, visibility in _points(values[4:], each) if visibility]

    def is_in_box(px: float, py: float) -> bool:
        return abs(px - x) <= _REACH * w and abs(py - y) <= _REACH * h

    box_is_in_image = w <= 2.1 * min(x, 1 - x) and h <= 2.1 * min(y, 1 - y)
    if not (box_is_in_image and all(is_in_box(*point) for point in points)):
        return False
    if not points or not is_in_box(w, h):  # as a polygon, its second vertex would lie far off
        return True
    # A small polygon near the image's centre lies inside that box too, but fills little of it.
    xs, ys = [px for px, _ in points], [py for _, py in points]
    return max(xs) - min(xs) > w / 2 or max(ys) - min(ys) > h / 2


def _numbers(text: str) -> list[float]:
    try:
        numbers = list(map(float, text.split()))
    except ValueError:
        numbers = []
    if not numbers or "_" in text:  # Python reads 1_0 as ten
        problem = "holds more than numbers and spaces"
    elif not sum(map(abs, numbers)) < MAX_VALUE:
        problem = "has a number that is not finite, or is far too large"
    elif len(numbers) < 5:
        problem = "has fewer than five values"
    elif not numbers[0].is_integer():
        problem = "does not begin with a whole class number"
    else:
        return numbers
    shown = f"{text[:80]}…" if len(text) > 80 else text
    raise BadLineError(
        f'The line "{shown}" {problem}, and is left out. '
        'Write it as "class x y width height", as in "0 0.5 0.5 0.2 0.1".'
    )


def _looks_like_boxes(numbers: list[float]) -> bool:
    """Whether each five are a whole class number and a box inside the image."""
    if len(numbers) % 5:
        return False
    boxes = (numbers[start : start + 5] for start in range(0, len(numbers), 5))
    return all(
        number.is_integer()
        and 0 < w <= 2 * min(x, 1 - x) + _SLACK
        and 0 < h <= 2 * min(y, 1 - y) + _SLACK
        for number, x, y, w, h in boxes
    )


def _looks_like_pose(values: list[float]) -> bool:
    """Whether every third value after the box is a visibility, in a way that no polygon's is."""
    thirds = set(values[6::3])
    return len(values) % 3 == 1 and thirds <= {0, 1, 2} and (2 in thirds or len(values) % 2 == 1)


def _points(values: list[float], each: int) -> list[tuple[float, float, int]]:
    """Return COCO's x, y and visibility for each point of `each` values.

    A model writes its confidence in place of the visibility. With two values a point, an absent one
    is negative or at the origin.
    """
    points = []
    for start in range(0, len(values), each):
        x, y = values[start : start + 2]
        is_placed = min(x, y) >= 0 and max(x, y) > 0
        value = values[start + 2] if each == 3 else 2 if is_placed else 0
        visibility = 1 if value == 1 or value < 0.5 else 2
        points.append((x, y, visibility) if value > 0 else (0, 0, 0))
    return points
