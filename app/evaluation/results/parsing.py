"""Results as their files give them, before they are joined to a dataset's images and categories."""

import re
from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from ...core.splits import Finding, Rows
from ...errors import DatasetError
from ...formats.text import decode_text, read_json
from ...progress import Progress
from ...words import counted

Id = int | str
_EXPECTED = 'a JSON list of objects with "image_id", "category_id", "score", and "bbox" or a mask'
_LINE = '"class x y width height score" in fractions of the image, or a polygon in place of the box'
_JSON_LINES = re.compile(rb'(\xef\xbb\xbf)?\s*\{[^\n]*"score"[^\n]*\}\s*\n\s*\{')
_NO_BOX = (np.nan,) * 4
_CHUNK = 8192
_MOST_FRACTION = 4  # a box may overhang its image, but a larger value is in pixels


class ImageKey(NamedTuple):
    """How a result names its image."""

    id: Id | None
    file_name: str | None


class ClassKey(NamedTuple):
    """How a result names its class."""

    id: Id | None
    name: str | None


@dataclass
class Results:
    """Columns with a row for each result that could be read."""

    is_text: bool = False  # from YOLO's text files
    in_fractions: bool = False  # of the image, as their boxes and polygons are until it is known
    has_scores: bool = True
    total: int = 0  # with those that could not be read
    image_keys: dict[ImageKey, int] = field(default_factory=dict)  # each with its number
    class_keys: dict[ClassKey, int] = field(default_factory=dict)
    segmentations: dict[int, msgspec.Raw] = field(default_factory=dict)  # by `numbers`
    polygons: dict[int, NDArray[np.float64]] = field(default_factory=dict)  # (N, 2), from text
    findings: list[Finding] = field(default_factory=list)
    _keys: "array[int]" = field(default_factory=lambda: array("i"))
    _values: "array[float]" = field(default_factory=lambda: array("d"))

    def add(
        self, number: int, image: Any, kind: Any, score: float, box_xywh: Sequence[float]
    ) -> None:
        """Add a result. `image` and `kind` are an `ImageKey` and a `ClassKey`, or equal tuples."""
        images, classes = self.image_keys, self.class_keys
        if (image_number := images.get(image)) is None:
            image_number = images[ImageKey(*image)] = len(images)
        if (class_number := classes.get(kind)) is None:
            class_number = classes[ClassKey(*kind)] = len(classes)
        self._keys.extend((number, image_number, class_number))
        self._values.extend((score, *box_xywh))

    def __len__(self) -> int:
        return len(self._keys) // 3

    @property
    def numbers(self) -> Rows:
        """Each result's place in the files, from 0."""
        return np.frombuffer(self._keys, np.int32)[0::3]

    @property
    def images(self) -> Rows:
        """Each result's place in `image_keys`."""
        return np.frombuffer(self._keys, np.int32)[1::3]

    @property
    def classes(self) -> Rows:
        """Each result's place in `class_keys`."""
        return np.frombuffer(self._keys, np.int32)[2::3]

    @property
    def scores(self) -> NDArray[np.float64]:
        return np.frombuffer(self._values)[0::5]

    @property
    def boxes_xywh(self) -> NDArray[np.float64]:
        """(N, 4), with NaN where a result has no box."""
        return np.frombuffer(self._values).reshape(-1, 5)[:, 1:]


class _Result(msgspec.Struct, gc=False):
    score: float
    image_id: Id | None = None
    file_name: str | None = None  # Ultralytics adds it
    category_id: Id | None = None
    category_name: Id | None = None  # SAHI adds it
    bbox: list[float] | None = None
    segmentation: msgspec.Raw = msgspec.Raw()

    def __post_init__(self) -> None:
        if self.image_id is None and not self.file_name:
            raise ValueError("Object missing required field `image_id`")
        if self.category_id is None and self.category_name is None:
            raise ValueError("Object missing required field `category_id`")


class _Document(msgspec.Struct):
    """Results saved as a COCO dataset, whose IDs are its own."""

    annotations: list[msgspec.Raw]
    images: Any = None
    categories: Any = None


def parse_json(file: Path, progress: Progress) -> Results:
    """Read COCO's list of results, the same as JSON Lines, or a COCO dataset with scores."""
    raws, file_names, names = _records(file)
    results = Results(total=len(raws))
    decode = msgspec.json.Decoder(_Result, strict=False).decode
    first_fault = ""
    raws.reverse()  # so that each is let go of once it is read
    for number in range(len(raws)):
        if not number % _CHUNK:
            progress("reading predictions", number / results.total)
        try:
            own = decode(raws.pop())
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            first_fault = first_fault or f"number {number}, counting from 0 ({error})"
            continue
        name = names.get(own.category_id) if own.category_name is None else str(own.category_name)
        results.add(
            number,
            (own.image_id, own.file_name or file_names.get(own.image_id)),
            (own.category_id, name),
            own.score,
            own.bbox if own.bbox and len(own.bbox) == 4 else _NO_BOX,
        )
        if len(own.segmentation) > len("null"):
            results.segmentations[number] = own.segmentation
    if first_fault:
        _report_faults(results, "record", first_fault, f"A results file is {_EXPECTED}.")
    return results


def _records(file: Path) -> tuple[list[Any], dict[object, str], dict[object, str]]:
    """Return each result's JSON, and any file names and category names that the file has, by ID."""
    with file.open("rb") as stream:
        if _JSON_LINES.match(stream.read(1 << 20)):
            lines = decode_text(file.read_bytes(), file).split("\n")
            return [line for line in lines if line.strip()], {}, {}
    try:
        document: list[msgspec.Raw] | _Document = read_json(file, list[msgspec.Raw] | _Document)  # type: ignore[arg-type]
    except msgspec.ValidationError as error:
        raise DatasetError(f"this is not a COCO results file, which is {_EXPECTED}.") from error
    if isinstance(document, list):
        return document, {}, {}
    file_names, names = _by_id(document.images, "file_name"), _by_id(document.categories, "name")
    return document.annotations, file_names, names


def _by_id(records: object, key: str) -> dict[object, str]:
    return {
        each["id"]: each[key]
        for each in (records if isinstance(records, list) else ())
        if isinstance(each, dict)
        and isinstance(each.get("id"), int | str)
        and isinstance(each.get(key), str)
    }


def parse_texts(
    texts: Mapping[str, bytes], keypoints: Collection[int], progress: Progress
) -> Results:
    """Read YOLO's `save_txt` files. `keypoints` has the numbers of points that a pose may have.

    After the class and the shape, `save_conf` adds the score, and tracking adds the track's ID.
    """
    results = Results(is_text=True, in_fractions=True)
    tail = _Tail.of(texts, keypoints)
    results.has_scores = tail.has_score
    first_fault = ""
    numbers = count()
    for done, (name, content) in enumerate(texts.items()):
        if not done % 256:
            progress("reading predictions", done / len(texts))
        image = ImageKey(None, PurePosixPath(name).stem)
        results.image_keys.setdefault(image, len(results.image_keys))
        for (line, values), number in zip(_lines(content), numbers, strict=False):
            results.total += 1
            if fault := _add_line(results, number, image, values, tail):
                first_fault = first_fault or f"line {line} of {name}, which {fault}"
    if first_fault:
        _report_faults(results, "line", first_fault, f"A line is {_LINE}.")
    return results


def _lines(content: bytes) -> Iterator[tuple[int, list[float]]]:
    """Yield each line's number and values. It has none if it holds anything but numbers."""
    for line, text in enumerate(content.decode("utf-8-sig", "replace").splitlines(), 1):
        if words := text.replace(",", " ").split():
            try:
                yield line, list(map(float, words))
            except ValueError:
                yield line, []


@dataclass(frozen=True)
class _Tail:
    """What follows the shape in a run's lines. One line alone cannot tell, but most agree."""

    pose_values: int
    has_score: bool
    has_track: bool

    @classmethod
    def of(cls, texts: Mapping[str, bytes], keypoints: Collection[int]) -> "_Tail":
        sampled = chain.from_iterable(map(_lines, list(texts.values())[:: len(texts) // 200 + 1]))
        lines = [values for _, values in sampled if len(values) >= 5]

        def mostly(answers: list[bool]) -> bool:
            return sum(answers) > len(answers) / 2

        # A last value of 1 is a score, unless a box has a score before it.
        has_track = mostly([len(own) > 5 and own[-1].is_integer() for own in lines]) and (
            any(own[-1] > 1 for own in lines) or mostly([len(own) == 7 for own in lines])
        )
        lengths = [len(own) - has_track - 5 for own in lines]  # of what follows a box
        poses = (points * each for each in (3, 2) for points in keypoints)
        pose = next((n for n in poses if mostly([own in (n, n + 1) for own in lengths])), 0)
        return cls(pose, not lines or mostly([(own - pose) % 2 == 1 for own in lengths]), has_track)


def _add_line(
    results: Results, number: int, image: ImageKey, values: list[float], tail: _Tail
) -> str | None:
    """Add a line's prediction, or say what is wrong with the line."""
    if len(values) < 5 or not values[0].is_integer():
        return "is not a class number and four or more other numbers"
    end = len(values) - tail.has_track - tail.has_score
    shape = values[1 : end - tail.pose_values]
    if len(shape) < 4 or len(shape) % 2 or (tail.pose_values and len(shape) > 4):
        return "has not the values that the other lines have"
    if not max(map(abs, shape)) <= _MOST_FRACTION:
        return "is not in fractions of the image"
    if len(shape) == 4:
        x, y, width, height = shape
        box = [x - width / 2, y - height / 2, width, height]
    else:
        results.polygons[number] = points = np.reshape(shape, (-1, 2))
        box = [*points.min(axis=0), *np.ptp(points, axis=0)]
    results.add(number, image, (int(values[0]), None), values[end] if tail.has_score else 1, box)
    return None


def _report_faults(results: Results, noun: str, first: str, remedy: str) -> None:
    message = (
        f"{counted(results.total - len(results), noun)} of {results.total:,} cannot be read. "
        f"The first is {first}. {remedy}"
    )
    results.findings.append(Finding("bad-prediction", "error", message))
