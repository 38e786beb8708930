"""Files that name a mask's values or colours, and the names that benchmarks give them."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import DatasetError
from ..naming import plain_name
from ..sidecar_labels.folders import Tree
from ..sidecar_labels.listing import base_name
from ..text import decode_json, decode_text
from .pixels import value_of

_MAX_BYTES = 4 << 20
_MAX_LINE = 500
_MAX_TITLES = 5  # lines above a table's header
_FILE = re.compile(
    r"(.*[-_.])?((class(es)?|labels?|categories|colou?rs?)[-_]?(names?|list|map|dict|colou?rs?)?"
    r"([-_]?seg|\d*)|names|codes|legend|palette|id2label|label2id|dataset_meta|objectinfo150)\.\w+",
    re.I,
)
_NAME_KEYS = ("name", "classname", "classnames", "labelname", "title", "class", "label", "category")
_INDEX_KEYS = ("pixelvalue", "value", "id", "idx", "index", "classid", "labelid", "classindex")
_COLOUR_KEYS = ("color", "colour", "rgb", "colorrgb", "hex", "rgbvalues")
_CONTAINERS = ("id2label", "label_map", "classes", "labels", "categories", "names")
_GAP = r"[\s,;:=]+"
_RGB = rf"[(\[\"]*(?P<colour>\d{{1,3}}(?:{_GAP}\d{{1,3}}){{2}}|#[0-9a-fA-F]{{6}})[)\]\"]*"
_INDEX, _NAME = r"(?P<index>\d{1,7})", r"(?P<name>\S.*?)"
_LINES = [
    re.compile(_GAP.join(parts) + "[,;]*")
    for parts in (
        [rf"{_NAME}:(?P<colour>[\d, ]*):[^:]*:[^:]*"],  # CVAT's
        [_INDEX, _RGB, _NAME],
        [_RGB, _NAME],
        [_INDEX, _NAME, _RGB],
        [_NAME, _RGB],
        [_INDEX, _NAME],
        [_NAME, _INDEX],
        [r"(?!.*(?:\d\W+\d+\W+\d|::))" + _NAME],  # not a line of colours that is broken
    )
]


class Class(NamedTuple):
    """An entry of a legend."""

    name: str
    number: int | None = None  # its class index, if that is written
    colour: int | None = None  # as a mask's value


def _numbered(names: str) -> list[Class]:
    return [Class(name, k) for k, name in enumerate(names.split(","))]


CITYSCAPES = _numbered(
    "void," * 7 + "road,sidewalk,parking,rail track,building,wall,fence,guard rail,bridge,tunnel,"
    "pole,polegroup,traffic light,traffic sign,vegetation,terrain,sky,person,rider,car,truck,bus,"
    "caravan,trailer,train,motorcycle,bicycle"
)
CITYSCAPES_TRAINING = _numbered(
    "road,sidewalk,building,wall,fence,pole,traffic light,traffic sign,vegetation,terrain,sky,"
    "person,rider,car,truck,bus,train,motorcycle,bicycle"
)


def voc_colour(index: int) -> int:
    """Return the colour of an index in Pascal VOC's palette, which deals its bits to R, G and B."""
    return value_of(*(sum((index >> 3 * k + c & 1) << 7 - k for k in range(3)) for c in range(3)))


def legend_files(tree: Tree) -> list[Path]:
    """Return the files that are named as legends, the nearest to the top first."""
    suffixes = (".txt", ".csv", ".tsv", ".json", ".names")
    files = (file for folder in tree.folders for file in tree.files_in(folder, suffixes))
    return [Path(file) for file in files if _FILE.fullmatch(base_name(file)) and tree.admits(file)]


def read_legend(tree: Tree, file: Path) -> list[Class]:
    """Return a file's classes, or raise `DatasetError`."""
    name, content = tree.relative(file), tree.read(file, _MAX_BYTES)
    if file.suffix.lower() == ".json":
        records = list(_json_records(decode_json(content, name, object)))
    else:
        records = _text_records(decode_text(content, name))
    classes = list(map(_class_of, records))
    if not (classes and all(each.name for each in classes)):
        raise DatasetError(f"{name} does not give each class a name, in one form. Correct it.")
    for part, values in (
        ("index", [c.number for c in classes]),
        ("colour", [c.colour for c in classes]),
    ):
        if None in values and len(set(values)) > 1:
            raise DatasetError(
                f"{name} has no {part} for {classes[values.index(None)].name}. Add it."
            )
    return [Class("void", 0), *classes] if file.stem.lower() == "objectinfo150" else classes


def _json_records(given: Any) -> Iterator[dict[str, Any]]:
    if isinstance(given, dict):
        inner = (given[key] for key in _CONTAINERS if isinstance(given.get(key), dict | list))
        colours, given = given.get("segmentation_colors"), next(inner, given)
        if isinstance(colours, list) and len(colours) == len(given):  # Datumaro's
            pairs = zip(_json_records(given), colours, strict=True)
            yield from (record | {"colour": colour} for record, colour in pairs)
            return
    if isinstance(given, list):
        yield from (own if isinstance(own, dict) else {"name": own} for own in given)
    for key, own in given.items() if isinstance(given, dict) else ():
        known, other = ("index", "name") if key.isdecimal() else ("name", "index")
        other = "colour" if isinstance(own, list) or str(own).startswith("#") else other
        yield {known: key} | (own if isinstance(own, dict) else {other: own})


def _text_records(text: str) -> list[dict[str, Any]]:
    lines = [line.strip()[:_MAX_LINE] for line in text.replace("\0", "").splitlines()]
    lines = [line for line in lines if line.strip(',;"') and not re.match(r"#(?![\da-f]{6})", line)]
    lines = [line for line in lines if not line.startswith("sep=")]
    for delimiter in "\t;,|":
        rows = [
            next(csv.reader([own], delimiter=delimiter, skipinitialspace=True)) for own in lines
        ]
        for place, header in enumerate(rows[:_MAX_TITLES]):
            keys = set(map(_plain, header))
            if keys & {*_NAME_KEYS} and keys & {*_INDEX_KEYS, *_COLOUR_KEYS, "r", "red"}:
                return [dict(zip(header, row, strict=False)) for row in rows[place + 1 :]]
    for pattern in _LINES:
        if len(found := list(filter(None, map(pattern.fullmatch, lines)))) == len(lines):
            records = [each.groupdict() for each in found]
            numbers = [record["index"] for record in records if "index" in record]
            if len(set(numbers)) == len(numbers):
                return records
    return []


def _plain(key: str) -> str:
    return re.sub(r"[\W_]", "", key.lower())


def _class_of(record: dict[str, Any]) -> Class:
    own = {_plain(key): str(value).strip() for key, value in record.items() if value is not None}
    name, index, colour = (
        next((own[key] for key in keys if key in own), "")
        for keys in (_NAME_KEYS, _INDEX_KEYS, _COLOUR_KEYS)
    )
    colour = colour or " ".join(own.get(c, own.get(c[0], "")) for c in ("red", "green", "blue"))
    is_hex = re.fullmatch(r"#?[0-9a-fA-F]{6}", colour)
    rgb = (
        bytes.fromhex(colour[-6:])
        if is_hex
        else [*map(int, re.findall(r"(\d{1,4})(?:\.\d*)?", colour))][:3]
    )
    number = re.fullmatch(r"(\d{1,7})(\.0*)?", index)
    return Class(
        plain_name(name.strip("\"'")),
        int(number[1]) if number else None,
        value_of(*rgb) if len(rgb) == 3 and max(rgb) < 256 else None,
    )
