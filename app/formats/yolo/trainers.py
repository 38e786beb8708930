"""What Ultralytics and YOLOv5 make of an image and its label file, as they scan a dataset.

Both pass over the whole image for one bad line. This follows ultralytics 8.4.190 and YOLOv5
5081342, which read every value as float32.
"""

import os
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

from ...core.splits import Rejection, RejectionKind, Trainer
from ...storage.letter_case import folded
from ..sidecar_labels.listing import Entry
from .lines import KeypointShape

MIN_SIDE = 10  # pixels
_SUFFIXES = {".bmp", ".dng", ".jpeg", ".jpg", ".mpo", ".png", ".tif", ".tiff", ".webp"}
_FURTHER_SUFFIXES = {"yolov5": {".pfm"}, "ultralytics": {".avif", ".heic", ".heif", ".jp2"}}
_WITH_TOLERANCE = tuple(array("f", [-0.01, 1.01]))
_BOX = 5  # values, with the class

# By line, each object that we read: its index in its image, and whether it is a polygon.
ObjectLines = dict[int, tuple[int, bool]]


class _SkippedError(Exception):
    """The trainer will not use the image."""

    def __init__(self, reason: str, remedy: str = "", fatal: bool = False) -> None:
        self.reason, self.remedy, self.fatal = reason, remedy, fatal


@dataclass
class LabelFile:
    """A label file, with what its dataset declares."""

    text: str
    has_bom: bool
    is_found: bool  # by the trainers
    objects: ObjectLines
    class_count: int | None
    keypoint_shape: KeypointShape | None

    @property
    def pose_length(self) -> int:
        return _BOX + prod(self.keypoint_shape or [0])

    @cached_property
    def rows(self) -> dict[int, Sequence[float]]:
        """Each line's numbers. A line of spaces has none, unless it begins or ends the file."""
        rows: dict[int, Sequence[float]] = {}
        for line, text in enumerate(self.text.rstrip().splitlines(), 1):
            try:
                values = array("f", map(float, text.split()))
            except ValueError:
                raise _at(line, "holds more than numbers", "Correct or remove it.") from None
            if values or (text and rows):
                rows[line] = values
        return rows


def missed_label_path(entry: Entry) -> str | None:
    """Return where the trainers look for an image's labels, if its label file is somewhere else.

    They replace the last `images` of the whole path with `labels`, and the suffix with `.txt`.
    """
    if not (entry.image and entry.annotations):
        return None
    image = entry.image if _is_misspelt(entry) else entry.trainer_image or entry.image
    parts = image.rpartition(".")[0].rsplit(f"{os.sep}images{os.sep}", 1)
    path = f"{os.sep}labels{os.sep}".join(parts) + ".txt"
    if path == entry.annotations or os.path.realpath(path) == os.path.realpath(entry.annotations):
        return None
    return path


def _is_misspelt(entry: Entry) -> bool:
    """Return whether a list names the image in a way that only Windows and macOS accept."""
    image, listed = entry.image or "", entry.trainer_image or ""
    return listed != image and folded(listed) == folded(image)


def rejections_of(
    item: int, entry: Entry | None, size_wh: Sequence[int] | None, labels: LabelFile | None
) -> Iterator[Rejection]:
    """Yield all that the trainers leave out of one image.

    Args:
        entry: None if the whole split has no images, so that only its labels are judged.
        size_wh: None if it cannot be read.
    """
    trainers: list[Trainer] = ["yolov5", "ultralytics"]
    if labels and labels.keypoint_shape:
        trainers.append("ultralytics-pose")
    for trainer in trainers:
        try:
            if entry:
                _verify_image(trainer, entry, size_wh)
            if labels and not labels.is_found:
                places = range(len(labels.objects))
                yield from (Rejection(trainer, "unfound", item, k) for k in places)
            elif labels:
                yield from (lost := _verify_labels(trainer, labels, item))
                # YOLOv5 is the stricter, so a plain file that it takes whole needs no second pass.
                if not (lost or labels.keypoint_shape) and len(labels.objects) == len(labels.rows):
                    labels = None
        except _SkippedError as error:
            kind: RejectionKind = "fatal" if error.fatal else "skipped"
            yield Rejection(trainer, kind, item, None, error.reason, error.remedy)


def unreadable_labels(item: int) -> list[Rejection]:
    """The rejections of an image whose label file is no text. A finding has the remedy."""
    reason = "its label file cannot be read"
    return [Rejection(each, "skipped", item, None, reason) for each in ("ultralytics", "yolov5")]


def _verify_image(trainer: Trainer, entry: Entry, size_wh: Sequence[int] | None) -> None:
    image = entry.image
    if image is None or size_wh is None:  # these have findings of their own, with the remedy
        raise _SkippedError(f"its image file {'cannot be read' if image else 'is missing'}")
    if _is_misspelt(entry):
        reason = "its split's list spells its path in another letter case or Unicode form"
        raise _SkippedError(reason, "Correct the list.")
    suffix = image[image.rfind(".") :].lower()
    if suffix not in _SUFFIXES and suffix not in _FURTHER_SUFFIXES[trainer.removesuffix("-pose")]:
        raise _SkippedError(f"{suffix} files are not read", "Convert it to JPEG or PNG.")
    if min(size_wh) < MIN_SIDE:
        raise _SkippedError(f"a side of the image is under {MIN_SIDE} px", "Enlarge or remove it.")


def _at(line: int, fault: str, remedy: str, fatal: bool = False) -> _SkippedError:
    return _SkippedError(f"line {line} of its label file {fault}", remedy, fatal)


def _verify_labels(trainer: Trainer, file: LabelFile, item: int) -> list[Rejection]:
    """Raise if the image is skipped. Otherwise return the objects that are lost singly."""
    if trainer == "yolov5" and file.has_bom:
        reason = "its label file begins with a byte order mark"
        raise _SkippedError(reason, "Save it as UTF-8 without one.")
    rows = file.rows
    if trainer != "yolov5":  # Ultralytics skips lines of spaces, and keypoints for a detector
        cut = file.pose_length if trainer == "ultralytics" else None
        rows = {line: row[:_BOX] if len(row) == cut else row for line, row in rows.items() if row}
    are_polygons = trainer != "ultralytics-pose" and any(len(row) > 6 for row in rows.values())
    seen: set[tuple[float, ...]] = set()
    lost = []
    for line, row in rows.items():
        label = _boxed(trainer, line, row) if are_polygons else row
        _verify_row(trainer, file, line, label)
        # Ultralytics keeps different polygons that share a box.
        key = tuple(label if trainer == "yolov5" else row)
        place, is_polygon = file.objects.get(line, (None, False))
        if place is not None and are_polygons and not is_polygon:
            reason = f"it takes line {line} for a polygon, and trains on a wrong box"
            lost.append(Rejection(trainer, "misread", item, place, reason))
        elif place is not None and key in seen:
            lost.append(Rejection(trainer, "repeated", item, place))
        seen.add(key)
    # YOLOv5 looks at the classes only later, in the images that it has kept, and then stops.
    for line, row in rows.items():
        if file.class_count and row[0] >= file.class_count:
            fault = f"has the class {row[0]:g}, and the last is {file.class_count - 1}"
            remedy = "Correct the line, or add the class to the names."
            raise _at(line, fault, remedy, fatal=trainer == "yolov5")
    return lost


def _boxed(trainer: Trainer, line: int, row: Sequence[float]) -> Sequence[float]:
    """Read a line as a polygon, as every line is once one has over six values."""
    if len(row) == _BOX and trainer != "yolov5":
        raise _at(line, "is a box among polygons", "Write all lines of a file in one way.")
    if len(row) < 3 or len(row) % 2 == 0:
        fault = f"has {len(row)} values, which are not a class and a polygon's x, y pairs"
        raise _at(line, fault, "Write a box or a polygon, and nothing after it.")
    if (total := sum(row)) != total:  # min and max would pass over a NaN
        return [total] * _BOX
    xs, ys = row[1::2], row[2::2]
    x1, y1, x2, y2 = min(xs), min(ys), max(xs), max(ys)
    return array("f", [row[0], (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1])


def _verify_row(trainer: Trainer, file: LabelFile, line: int, row: Sequence[float]) -> None:
    is_pose = trainer == "ultralytics-pose"
    if len(row) != (length := file.pose_length if is_pose else _BOX):
        if not row:
            raise _at(line, "holds only spaces", "Remove it.")
        kind = '"kpt_shape" calls for' if is_pose else "a box has"
        remedy = "Remove the last value." if len(row) == length + 1 else "Correct it."
        raise _at(line, f"has {len(row)} values, where {kind} {length}", remedy)

    low, high = (0, 1) if trainer == "yolov5" else _WITH_TOLERANCE
    number, capped = row[0], row[1:]
    if file.keypoint_shape and is_pose:  # only its points have an upper limit
        each = file.keypoint_shape[1]
        capped = [*row[_BOX::each], *row[_BOX + 1 :: each]]
    total = sum(row)
    if number < 0 or (trainer != "yolov5" and number % 1):
        raise _at(line, f"has the class {number:g}", "Number the classes 0, 1, 2 and so on.")
    if row[3] < 0 or row[4] < 0:
        raise _at(line, "has a negative width or height", "Correct it.")
    if total != total or min(row) < low or max(capped) > high:
        stray = total if total != total else min(row) if min(row) < low else max(capped)
        fault = f"gives the value {stray:.7g}, outside {low:.3g} to {high:.3g}"
        raise _at(line, fault, "Write fractions of the image, clipped to it.")
