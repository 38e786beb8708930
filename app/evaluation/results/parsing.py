"""Results as their files give them, before they are joined to a dataset's images and categories."""

import re
from array import array
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ...core.splits import Finding, Rows
from ...errors import DatasetError
from ...formats.text import decode_text, read_json
from ...geometry.masks import flat_numbers
from ...geometry.rotated import from_xywhr
from ...progress import Progress, tracked
from ...words import counted
from .files import DOTA_NAME

Id = int | str
_EXPECTED = 'a JSON list of objects with "image_id", "category_id", "score", and "bbox" or a mask'
_LINE = '"class x y width height score" in fractions of the image, or a polygon in place of the box'
_DOTA_LINE = '"image score x1 y1 x2 y2 x3 y3 x4 y4" in pixels'
_JSON_LINES = re.compile(rb'(\xef\xbb\xbf)?\s*\{[^\n]*"score"[^\n]*\}\s*\n\s*\{')
_NO_BOX = (np.nan,) * 4
_MAX_FRACTION = 4  # a box may overhang its image, but a larger value is in pixels


class Key(NamedTuple):
    """How a result names its image or its class. An image's `name` is its file's."""

    id: Id | None
    name: str | None


# A result's image and class, as the fields of a `Key`, and its score, box, mask and keypoints.
# The box is x, y, w, h, or the eight numbers of a rotated box's corners.
_Record = tuple[Any, Any, float, Sequence[float], Any, Any]


class Results:
    """Columns with a row for each result that could be read."""

    is_text = False  # from YOLO's text files
    in_fractions = False  # of the image, as their boxes and polygons are until it is known
    has_scores = True
    only_keypoints = False  # no result has a box or a mask
    corners: Any = None  # (N, 4, 2) if any box is rotated, with NaN for the others

    def __init__(
        self, records: Iterable[_Record | str], noun: str, remedy: str, images: Iterable[Key] = ()
    ) -> None:
        """A record that cannot be read is a text that says why. `images` may have no record."""
        image_keys: dict[Any, int] = {key: k for k, key in enumerate(dict.fromkeys(images))}
        class_keys: dict[Any, int] = {}
        self.total, first_fault = 0, ""
        # By `numbers`: JSON, or else the (N, 2) points of a polygon in fractions.
        self.segmentations: dict[int, Any] = {}
        self.keypoints: dict[int, Any] = {}  # likewise
        rotated, corners = array("i"), array("d")  # results' numbers, and eight values for each

        def rows() -> Iterator[tuple[object, ...]]:
            nonlocal first_fault
            for number, record in enumerate(records):
                self.total += 1
                if isinstance(record, str):
                    first_fault = first_fault or record
                    continue
                image, label, score, box, segmentation, keypoints = record
                if len(box) == 8:
                    rotated.append(number)
                    corners.extend(box)
                    box = _NO_BOX
                if segmentation is not None:
                    self.segmentations[number] = segmentation
                if keypoints is not None:
                    self.keypoints[number] = keypoints
                image = image_keys.setdefault(image, len(image_keys))
                yield number, image, class_keys.setdefault(label, len(class_keys)), score, box

        table = np.fromiter(rows(), np.dtype("i4, i4, i4, f8, (4,)f8", align=True))
        self.numbers: Rows = table["f0"]  # positions in the files, from 0
        self.images: Rows = table["f1"]  # indices into `image_keys`
        self.classes: Rows = table["f2"]  # indices into `class_keys`
        self.scores, self.boxes_xywh = table["f3"], table["f4"]  # a box that is absent is NaN
        if rotated:
            self.corners = np.full((len(table), 4, 2), np.nan)
            self.corners[np.searchsorted(self.numbers, rotated)] = np.reshape(corners, (-1, 4, 2))
        self.image_keys = list(map(Key._make, image_keys))
        self.class_keys = list(map(Key._make, class_keys))
        self.findings: list[Finding] = []
        if first_fault:
            faults = f"{counted(self.total - len(table), noun)} of {self.total:,} cannot be read."
            self.report("bad-prediction", f"{faults} The first is {first_fault}. {remedy}")

    def report(self, code: str, message: str) -> None:
        self.findings.append(Finding(code, "error", message))

    def report_left_out(self, code: str, count: int, reason: str) -> None:
        left_out = f"{counted(count, 'prediction')} of {len(self.numbers):,} left out"
        self.report(code, f"{left_out}: {reason}")


class _Result(msgspec.Struct, gc=False):
    score: float
    image_id: Id | None = None
    file_name: str | None = None  # Ultralytics adds it
    category_id: Id | None = None
    category_name: Id | None = None  # SAHI adds it
    bbox: list[float] | None = None
    poly: list[float] | None = None  # Ultralytics' rotated box, as corners
    rbox: list[float] | None = None  # and as its centre, sides and radians
    corners: Any = None  # as we export them
    segmentation: msgspec.Raw = msgspec.Raw()
    keypoints: msgspec.Raw = msgspec.Raw()

    def __post_init__(self) -> None:
        if self.image_id is None and not self.file_name:
            raise ValueError("Object missing required field `image_id`")
        if self.category_id is None and self.category_name is None:
            raise ValueError("Object missing required field `category_id`")

    @property
    def box(self) -> Sequence[float]:
        if self.poly and len(self.poly) == 8:
            return self.poly
        if self.rbox and len(self.rbox) == 5:
            with np.errstate(all="ignore"):
                return list(from_xywhr(np.array([self.rbox])).ravel())
        if (
            self.corners
            and (corners := flat_numbers(self.corners)) is not None
            and len(corners) == 8
        ):
            return list(corners)
        return self.bbox if self.bbox and len(self.bbox) == 4 else _NO_BOX


class _Document(msgspec.Struct):
    """Results saved as a COCO dataset, whose IDs are its own."""

    annotations: list[msgspec.Raw]
    images: Any = None
    categories: Any = None


def parse_json(file: Path, progress: Progress) -> Results:
    """Read COCO's list of results, the same as JSON Lines, or a COCO dataset with scores."""
    document = _read_document(file)
    file_names, names = _by_id(document.images, "file_name"), _by_id(document.categories, "name")
    decode, raws = msgspec.json.Decoder(_Result, strict=False).decode, document.annotations
    raws.reverse()  # so that each is let go of once it is read

    def record(number: int) -> _Record | str:
        try:
            own = decode(raws.pop())
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            return f"number {number}, counting from 0 ({error})"
        name = names.get(own.category_id) if own.category_name is None else str(own.category_name)
        image = own.image_id, own.file_name or file_names.get(own.image_id)
        mask = own.segmentation if len(own.segmentation) > len("null") else None
        pose = own.keypoints if len(own.keypoints) > len("null") else None
        return image, (own.category_id, name), own.score, own.box, mask, pose

    numbers = tracked(range(len(raws)), progress, "reading predictions", 8192)
    return Results(map(record, numbers), "record", f"A results file is {_EXPECTED}.")


def _read_document(file: Path) -> _Document:
    with file.open("rb") as stream:
        if _JSON_LINES.match(stream.read(1 << 20)):
            lines: list[Any] = decode_text(file.read_bytes(), file).split("\n")
            return _Document([line for line in lines if line.strip()])
    try:
        document: Any = read_json(file, list[msgspec.Raw] | _Document)  # type: ignore[arg-type]
    except msgspec.ValidationError as error:
        raise DatasetError(f"this is not a COCO results file, which is {_EXPECTED}.") from error
    return document if isinstance(document, _Document) else _Document(document)


def _by_id(records: object, key: str) -> dict[object, str]:
    return {
        each["id"]: each[key]
        for each in (records if isinstance(records, list) else ())
        if isinstance(each, dict)
        and isinstance(each.get("id"), int | str)
        and isinstance(each.get(key), str)
    }


def parse_texts(
    texts: Mapping[str, bytes], poses: Collection[int], obb: bool, progress: Progress
) -> Results:
    """Read YOLO's `save_txt` files, or DOTA's files for each class.

    `poses` has the numbers of keypoints that a pose may have. With `obb`, four points are the
    corners of a rotated box.
    """
    if all(map(DOTA_NAME.search, texts)):
        return Results(_dota_records(texts, progress), "line", f"A line is {_DOTA_LINE}.")
    sample = chain.from_iterable(map(_lines, list(texts.values())[:: len(texts) // 200 + 1]))
    pose_values, has_score, has_track = _layout([own for _, own in sample if len(own) >= 5], poses)
    images = {name: Key(None, PurePosixPath(name).stem) for name in texts}

    def record(name: str, place: str, values: list[float]) -> _Record | str:
        end = len(values) - has_track - has_score
        shape = values[1 : end - pose_values]
        if len(values) < 5 or not values[0].is_integer():
            return f"{place} is not a class number and four or more other numbers"
        if len(shape) < 4 or len(shape) % 2 or (pose_values and len(shape) > 4):
            return f"{place} has not the values that the other lines have"
        if not max(map(abs, shape)) <= _MAX_FRACTION:
            return f"{place} is not in fractions of the image"
        if len(shape) == 4:
            x, y, width, height = shape
            points, box = None, [x - width / 2, y - height / 2, width, height]
        elif obb and len(shape) == 8:
            points, box = None, shape
        else:
            points = np.reshape(shape, (-1, 2))
            box = [*points.min(axis=0), *np.ptp(points, axis=0)]
        score, pose = values[end] if has_score else 1, None
        if pose_values:  # with or without a confidence for each point
            each = 3 if pose_values / 3 in poses else 2
            pose = np.reshape(values[end - pose_values : end], (-1, each))[:, :2]
        return images[name], (int(values[0]), None), score, box, points, pose

    names = tracked(texts, progress, "reading predictions", 256)
    records = (
        record(name, f"line {line} of {name}, which", values)
        for name in names
        for line, values in _lines(texts[name])
    )
    results = Results(records, "line", f"A line is {_LINE}.", images.values())
    results.is_text = results.in_fractions = True
    results.has_scores = has_score
    return results


def _dota_records(texts: Mapping[str, bytes], progress: Progress) -> Iterator[_Record | str]:
    for name in tracked(texts, progress, "reading predictions"):
        label = None, DOTA_NAME.split(name)[1]
        for line, text in enumerate(texts[name].decode("utf-8-sig", "replace").splitlines(), 1):
            if words := text.split():
                try:
                    score, *corners = map(float, words[1:])
                except ValueError:
                    corners = []
                if len(corners) == 8:
                    yield (None, words[0]), label, score, corners, None, None
                else:
                    yield f"line {line} of {name}, which is not a name and nine numbers"


def _lines(content: bytes) -> Iterator[tuple[int, list[float]]]:
    """Yield each line's number and values. It has none if it holds anything but numbers."""
    for line, text in enumerate(content.decode("utf-8-sig", "replace").splitlines(), 1):
        if words := text.replace(",", " ").split():
            try:
                yield line, list(map(float, words))
            except ValueError:
                yield line, []


def _layout(lines: list[list[float]], poses: Collection[int]) -> tuple[int, bool, bool]:
    """Return how many values of a pose follow the shape, and whether a score and a track ID do.

    `save_conf` adds the score, and tracking the ID. One line alone cannot tell, but most agree.
    """

    def mostly(answers: list[bool]) -> bool:
        return sum(answers) > len(answers) / 2

    # A last value of 1 is a score, unless a box has a score before it.
    has_track = mostly([len(own) > 5 and own[-1].is_integer() for own in lines]) and (
        any(own[-1] > 1 for own in lines) or mostly([len(own) == 7 for own in lines])
    )
    lengths = [len(own) - has_track - 5 for own in lines]  # of what follows a box
    choices = (points * each for each in (3, 2) for points in poses)
    pose = next((n for n in choices if mostly([own in (n, n + 1) for own in lengths])), 0)
    return pose, not lines or mostly([(own - pose) % 2 == 1 for own in lengths]), has_track
