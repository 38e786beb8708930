"""Which of a table's columns name the image, the class and the box."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import isnan, nan
from pathlib import Path
from typing import Any

from ...errors import DatasetError, suggest
from ...storage.decoding import IMAGE_SUFFIXES
from ...words import some_of
from ..naming import split_named
from ..sidecar_labels.labels import number, text_of
from .boxes import BOX, is_blank, objects_in, parsed
from .files import plain_heading
from .mapping import NONE, Question
from .rows import Record, Rows

# Headings, as `plain_heading` writes them, and the likeliest first.
IMAGES = (
    *("filename", "imagename", "imagepath", "filepath", "imagefile", "imgname", "imgpath"),
    *("image", "img", "file", "path", "fname", "imageid", "imgid", "imageurl", "frame", "idcode"),
    *("id", "name"),
)
_CLASSES = (
    "(class|label|category|object)names?|class(es)?|labels?|category|categories|tags",
    "(class|label|category)(ids?|idx|index)|cls|target",
    "name|species|breed|diagnosis|dx|type|annotationtag|celltype",
)
_OF_OBJECTS = "objects?|annotations?|(b|bounding)?box(es)?|(prediction|boxes)string|labels|faces"
_BOXES = "(b|bounding)?box(es)?(2d)?(xyxy|xywh|cxcywh|yxyx)?"
_SHAPES = f"{_BOXES}|objects|annotations?|geometry|polygons?|(key)?points|segmentation|rle|mask|x"
_BEFORE = "(?:b?box|roi|bndbox|rect)?"
_LOW = "{0}min|min{0}|{0}tl|{0}start|start{0}|(top|upper)left(corner)?{0}|{1}"
_HIGH = "{0}max|max{0}|{0}br|{0}end|end{0}|(bottom|lower)right(corner)?{0}|{1}"
_CENTRE = "c{0}|{0}c|{0}cent(er|re)|cent(er|re){0}"
_SIDES = ("w", "h"), ("(b?box|roi)w(idth)?", "(b?box|roi)h(eight)?"), ("width", "height")
_LEFT_TOP = _LOW.format("x", "left|x1"), _LOW.format("y", "top|y1")
_RIGHT_BOTTOM = _HIGH.format("x", "right|x2"), _HIGH.format("y", "bottom|y2")
# The headings of four columns, and the formats that they may be in.
_FOUR_COLUMNS = (
    ((*_LEFT_TOP, *_RIGHT_BOTTOM), ("xyxy",)),
    (("x0", "y0", "x1", "y1"), ("xyxy",)),
    *(((_CENTRE.format("x"), _CENTRE.format("y"), *own), ("cxcywh",)) for own in _SIDES),
    *(((*_LEFT_TOP, *own), ("xywh",)) for own in _SIDES),
    *((("x", "y", *own), ("xywh", "cxcywh")) for own in _SIDES),
)
_ANY_FORMAT = ("xywh", "xyxy", "cxcywh")
_MOST_OPTIONS = 6


@dataclass
class Layout:
    """The headings that have a role. An empty one means that no column has it."""

    image: str = ""
    category: str = ""
    objects: str = ""  # its cells hold the objects, whose own keys may then have roles too
    is_nested: bool = False  # a row is an image with all its objects, and not one object
    box: Sequence[str] = ()  # one heading, or four
    formats: Sequence[str] = ()  # that the box's headings allow
    customary: Sequence[str] = ()  # those of them that are likely, if not all are
    is_box_guessed: bool = False  # from the values alone
    runs: str = ""  # a mask, in Kaggle's run-length encoding
    size: Sequence[str] = ()  # the image's width and height
    split: str = ""
    crowd: str = ""
    score: str = ""
    one_hot: Sequence[str] = ()  # a column for each class
    unread: Sequence[str] = ()  # columns that are named as shapes, and have no role
    questions: list[Question] = field(default_factory=list)

    @property
    def has_objects(self) -> bool:
        return bool(self.box or self.runs)

    def objects_of(self, row: Record) -> list[Record]:
        """Return each object's own values. Where a row is an object, they are all of the row's."""
        if not self.objects:
            return [] if all(is_blank(row.get(k)) for k in self.box or [self.runs]) else [row]
        objects = objects_in(row, self.objects)
        return objects if self.is_nested else [row | each for each in objects]

    def box_of(self, own: Record) -> list[float]:
        """Return an object's box as it is written, with NaN for what is no number."""
        values = (
            [own.get(key) for key in self.box] if self.box[1:] else parsed(own.get(self.box[0]))
        )
        return list(map(number, values)) if isinstance(values, list) else [nan]


def layout_of(file: Path, rows: Rows, mapping: Mapping[str, str]) -> Layout:
    """Give the columns their roles: by the user's mapping, then by name, then by their values."""
    sample, layout = rows.sample(), Layout()
    given = {**({} if rows.has_header else _by_place(rows.headings, sample)), **mapping}
    if not rows.embedded:
        image = "image" in given and _heading(file, given["image"], rows.headings)
        layout.image = image or _image_column(rows.headings, sample)
    headings = [each for each in rows.headings if each != layout.image]
    wanted = [name.strip() for name in given["box"].split("+")] if "box" in given else []
    if wanted != [NONE] and (wanted or not _four_columns(headings)[0]):
        _find_objects(layout, rows.headings, sample, wanted)
    pairs = [(row, own) for row in sample for own in objects_in(row, layout.objects)]
    inner = [*{key: 0 for _, own in pairs for key in own}]
    if wanted != [NONE]:
        box = [_heading(file, name, [*rows.headings, *inner]) for name in wanted]
        _find_box(layout, box, inner or headings, sample)
    if not rows.has_header:  # keras-retinanet's
        layout.customary = ["xyxy"]
    elif layout.objects == "objects":  # Hugging Face's
        layout.customary = ["xywh"]
    sample, every = [row | own for row, own in pairs] or sample, [*dict.fromkeys(inner + headings)]
    layout.size = _image_size(layout, headings, sample)
    layout.crowd = _first(every, "isgroupof|iscrowd")
    layout.score = _first(every, "conf(idence)?|scores?|prob(ability)?")
    layout.split = _first(headings, "split|subset|set|dataset|partition|usage")
    if not all(split_named(text_of(own)) for own in _values(sample, layout.split)):
        layout.split = ""
    if "class" in given:
        name = given["class"]
        layout.category = "" if name == NONE else _heading(file, name, [*rows.headings, *inner])
    else:
        taken = {layout.objects, layout.split, layout.runs, layout.score, *layout.box, *layout.size}
        _find_class(layout, [each for each in every if each not in taken], sample)
    if not layout.has_objects and wanted != [NONE]:
        shapes = _matching(headings, _SHAPES)
        layout.unread = [own for own in shapes if own != layout.category and _values(sample, own)]
    return layout


def _heading(file: Path, name: str, headings: Sequence[str]) -> str:
    """A user names a column by its heading, in any spelling, or by its number from 1."""
    alike = [each for each in headings if plain_heading(each) == plain_heading(name)]
    if name in headings or alike:
        return name if name in headings else alike[0]
    if name.isdecimal() and 0 < int(name[:9]) <= len(headings):
        return headings[int(name) - 1]
    raise DatasetError(f"{file}: it has no column {name!r}. {suggest(name, headings)}")


def _matching(headings: Iterable[str], pattern: str) -> list[str]:
    return [each for each in headings if re.fullmatch(pattern, plain_heading(each))]


def _first(headings: Iterable[str], pattern: str) -> str:
    return next(iter(_matching(headings, pattern)), "")


def _values(sample: Sequence[Record], heading: str) -> list[Any]:
    return [row[heading] for row in sample if not is_blank(row.get(heading))]


def _are_numbers(values: Sequence[Any]) -> bool:
    return 2 * sum(isnan(number(own)) for own in values) < len(values)


def _image_column(headings: Sequence[str], sample: Sequence[Record]) -> str:
    def has_file_names(heading: str) -> bool:
        names = [str(own).lower().partition("?")[0] for own in _values(sample, heading)]
        return 2 * sum(own.endswith(IMAGE_SUFFIXES) for own in names) > len(names)

    known = [each for name in IMAGES for each in _matching(headings, f"{name}s?")]
    ids = _matching(headings[:1], r"(?!class|label|category).+(id|name)|imageindex")
    return next(filter(has_file_names, [*known, *headings]), next(iter(known or ids), ""))


def _four_columns(headings: Sequence[str]) -> tuple[list[str], Sequence[str]]:
    for patterns, formats in _FOUR_COLUMNS:
        if all(found := [_first(headings, f"{_BEFORE}(?:{own})") for own in patterns]):
            return found, formats
    return [], ()


def _find_objects(
    layout: Layout, headings: Sequence[str], sample: Sequence[Record], wanted: Sequence[str]
) -> None:
    """Find the column whose cells hold a box, or many."""
    own = [
        h
        for k, h in enumerate(headings, 1)
        if {*map(plain_heading, wanted)} & {plain_heading(h), str(k)}
    ]
    if len(own) == 4:
        return
    for heading in [*own, *_matching(headings, f"{_OF_OBJECTS}|{_BOXES}")]:
        cells = [objects_in(row, heading) for row in sample]
        objects = [each for cell in cells for each in cell]

        def has_box(each: Record) -> bool:
            box = parsed(each.get(_first(each, _BOXES)))
            is_list = isinstance(box, list) and len(box) == 4 and _are_numbers(box)
            return is_list or bool(_four_columns([*each])[0]) or any(key in each for key in wanted)

        # Four class numbers look like a box, but not every image has just four.
        least = len(objects) if plain_heading(heading) == "labels" else 1
        is_empty = not objects and plain_heading(heading) != "labels"
        if is_empty or (objects and sum(map(has_box, objects)) >= least):
            layout.objects = heading
            is_plural = bool(re.search("(s|string)$", plain_heading(heading)))
            layout.is_nested = is_plural or any(len(cell) > 1 for cell in cells)
            return


def _find_box(
    layout: Layout, wanted: Sequence[str], headings: Sequence[str], sample: Sequence[Record]
) -> None:
    """Find the box, or else the mask, among the headings of a row or of its objects."""
    layout.box, formats = _four_columns(headings)
    if wanted and wanted not in ([layout.objects], layout.box):
        layout.box, formats = wanted, ()
    elif layout.objects and not layout.box:
        layout.box = _matching(headings, _BOXES)[:1] or [BOX]
    if not layout.box:
        layout.runs = _first(headings, "encodedpixels|rlemask")
    if not layout.has_objects:
        layout.box, layout.is_box_guessed = _unnamed_box(layout.image, headings, sample), True
    layout.formats = formats or _formats_named([layout.objects, *layout.box])


def _unnamed_box(image: str, headings: Sequence[str], sample: Sequence[Record]) -> list[str]:
    """Where images have several rows, four columns of numbers that vary are taken for boxes."""
    names = [str(own) for own in _values(sample, image)]
    free = [each for each in headings if not _matching([each], "|".join(_CLASSES[:2]))]
    columns = {each: _values(sample, each) for each in free}
    box = [k for k, own in columns.items() if _are_numbers(own) and max(map(number, own)) > 0]
    box = [each for each in box if not set(map(number, columns[each])) <= {0, 1}]
    return box if len(box) == 4 and len(set(names)) < len(names) else []


def _formats_named(headings: Sequence[str]) -> Sequence[str]:
    """A heading such as `bbox_xyxy` says its format. Ultralytics' `xywh` is of the centre."""
    found = re.search("cxcywh|xyxy|yxyx|xywh", "".join(headings).lower())
    return _ANY_FORMAT if not found else ("xywh", "cxcywh") if found[0] == "xywh" else (found[0],)


def _by_place(headings: Sequence[str], sample: Sequence[Record]) -> dict[str, str]:
    """Return the mapping of a table without a header, whose first column names the image."""
    filled = [each for each in headings[1:] if _values(sample, each)]
    if len(filled) == 1:
        return {"class": filled[0]}
    if len(filled) == 7 and not _are_numbers(_values(sample, filled[2])):  # TensorFlow's
        return {"class": filled[2], "box": "+".join(filled[3:])}
    if len(filled) not in (4, 5):
        return {}

    def unlike_a_class(heading: str) -> tuple[bool, int]:
        return _are_numbers(values := _values(sample, heading)), len(set(values))

    category = min(filled[-1], filled[0], key=unlike_a_class) if filled[4:] else NONE
    box = [each for each in filled if each != category]
    is_box = all(_are_numbers(_values(sample, each)) for each in box)
    return {"class": category, "box": "+".join(box)} if is_box else {}


def _image_size(layout: Layout, headings: Sequence[str], sample: Sequence[Record]) -> list[str]:
    """Beside a box's corners, `width` and `height` are the image's, unless they are the box's."""
    free = [each for each in headings if each not in layout.box]
    size = [
        _first(free, f"(image|img)({s}|{s[0]})") or _first(free, s) for s in ("width", "height")
    ]
    if not (all(size) and layout.box):
        return size if all(size) and layout.runs else []
    boxes = ((layout.box_of(row), number(row.get(size[0]))) for row in sample)
    alike = [
        min(abs(box[2] - box[0] - width), abs(box[2] - width)) <= 1 and box[0] > 1
        for box, width in boxes
        if len(box) == 4
    ]
    return [] if 2 * sum(alike) > len(alike) else size


def _find_class(layout: Layout, headings: Sequence[str], sample: Sequence[Record]) -> None:
    def cells(heading: str) -> list[str]:
        return [str(row.get(heading)) for row in sample]

    if _first(headings, "classname"):  # Open Images' LabelName is an ID
        headings = [each for each in headings if each != "LabelName"]
    named = (_matching(headings, pattern) for pattern in _CLASSES)
    tiers = [[each for each in tier if _values(sample, each)] for tier in named]
    found = next(filter(None, tiers), [])
    if not (tiers[0] or tiers[1] or layout.has_objects):
        flags = [h for h in headings if set(map(number, _values(sample, h))) in ({0}, {1}, {0, 1})]
        if len(flags) > 1 and len(flags) == len(headings):
            layout.one_hot = flags
            return
        plain = [
            h for h in headings if not _matching([h], f"{'|'.join(IMAGES)}|text|caption|prompt")
        ]
        plain = [h for h in plain if not any(number(own) % 1 > 0 for own in _values(sample, h))]
        few = [h for h in plain if 1 < len(set(cells(h))) <= max(2, len(sample) // 2)]
        found = found or (plain if len(headings) == 1 else few)
    if not found:
        return

    def is_same(one: str, other: str) -> bool:
        pairs = set(zip(cells(one), cells(other), strict=True))
        return len(pairs) == len(set(cells(one))) == len(set(cells(other)))

    # A column of names is taken before the numbers that stand for them.
    same = [each for tier in (found, *tiers) for each in tier if is_same(each, found[0])]
    layout.category = min(same, key=lambda each: _are_numbers(_values(sample, each)))
    if rivals := [each for each in found if each not in same]:
        options = {}
        for each in [layout.category, *rivals][:_MOST_OPTIONS]:
            values = [*dict.fromkeys(own[:30] for own in cells(each))]
            options[each] = f"It has the values {some_of(values)}."
        layout.questions.append(Question("class", options, "open"))
