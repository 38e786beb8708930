"""The VGG Image Annotator: JSON and CSV of versions 1 and 2, and projects of versions 2 and 3."""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from io import StringIO
from itertools import chain, zip_longest
from math import hypot
from pathlib import Path
from typing import Any

import msgspec
from msgspec.json import decode

from ...core.source import Source
from ...core.splits import Finding
from ...errors import DatasetError
from ...words import some_of
from ..registry import format_named
from ..sidecar_labels.labels import Label, Size, number, text_of
from ..sidecar_labels.named_images import find_files, named_images_source
from ..sidecar_labels.reader import LabelledImage, left_out
from ..text import explaining_os_errors, read_text
from .values import as_dict, as_list, decoded, read_document

LOOKS_FOR = "VIA's JSON, CSV or project"
CODES = "class-attribute"
_NO_CLASS = "object"  # the category, where the regions have none
_CLASS_NAMES = ("class", "label", "category", "name", "object", "type")  # the likeliest first
# By the number that begins a version 3 shape: its name in version 2, and the values that follow.
_SHAPES: dict[float, str] = {1: "point cx cy", 2: "rect x y width height", 3: "circle cx cy r"}
_SHAPES |= {4: "ellipse cx cy rx ry", 5: "polyline", 6: "polyline", 7: "polygon"}
_SHAPES |= {8: "extreme_rectangle", 9: "extreme_circle"}
_CELLS = ("file_attributes", "region_shape_attributes", "region_attributes")  # of the CSV
_IMAGE = 2  # the type of a file in version 3
_Record = dict[str, Any]  # of an image, as version 2 has it


def recognise(path: Path, images: Path | None) -> Source | None:
    """Return the source for one of VIA's files, or for a folder with one for each split."""
    tree, files = find_files(path, images, (".json", ".csv"), format_named("via").is_signed)
    return named_images_source("via", path, tree, files, _parse)


def _parse(file: Path) -> Iterator[LabelledImage | Finding]:
    images, uses = [], _AttributeUses()
    for key, record in _from_csv(file) if file.suffix.lower() == ".csv" else _from_json(file):
        regions = record.get("regions") or []
        regions = list(regions.values()) if isinstance(regions, dict) else regions
        if not (isinstance(record.get("filename"), str) and isinstance(regions, list)):
            yield left_out(f"{key[:200]} is not a record of an image and its regions")
            continue
        for region in regions:
            uses.add(_plain(as_dict(region).get("region_attributes")))
        attributes = _plain(record.get("file_attributes"))
        images.append((record["filename"], attributes, msgspec.json.encode(regions)))
    chosen = uses.class_attribute() if uses.has_classes else None
    if chosen and len(uses.values) > 1 and _rank(chosen) == len(_CLASS_NAMES):
        message = (
            f"The attribute {chosen[:200]} is taken for the class, of {some_of([*uses.values])}. "
            "If that is wrong, rename the right one to class in VIA."
        )
        yield Finding("class-attribute", "info", message)
    for name, attributes, packed in images:
        is_tagged = not uses.regions and len(attributes) == 1
        tags = [text_of(tag) for own in attributes.values() for tag in as_list(own) or [own]]
        record = {"filename": name, "attributes": attributes} if attributes else {"filename": name}
        labels = partial(_labels, packed, chosen, uses.has_classes)
        yield LabelledImage(name, labels, (), record, [*filter(None, tags)] if is_tagged else ())


def _from_json(file: Path) -> Iterable[tuple[str, _Record]]:
    shape: Any = dict[str, msgspec.Raw] | list[msgspec.Raw]
    top = read_document(file, shape, "VIA's JSON")
    if isinstance(top, list):
        return ((f"Image {place}", decoded(each)) for place, each in enumerate(top, 1))
    if "project" in top and "file" in top:
        return _from_version_3({key: decoded(each) for key, each in top.items()})
    if "_via_img_metadata" in top:
        return read_document(file, _Project, "a project of VIA").records()
    return ((key, decoded(each)) for key, each in top.items() if not key.startswith("_via_"))


class _Project(msgspec.Struct):
    images: dict[str, msgspec.Raw] = msgspec.field(name="_via_img_metadata")

    def records(self) -> Iterator[tuple[str, _Record]]:
        return ((key, decoded(each)) for key, each in self.images.items())


def _from_csv(file: Path) -> Iterable[tuple[str, _Record]]:
    """A row is a region, or an image that has none. Its cells hold JSON."""
    records: dict[str, _Record] = {}
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 24))
    with explaining_os_errors(file):
        text = read_text(file).lstrip("#")
    separator = max(",;\t", key=text.partition("\n")[0].count)
    rows = csv.DictReader(StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for row in (row for row in rows if any(map(text_of, row.values()))):
            try:
                own, shape, attributes = (decode(row.get(key, "{}")) for key in _CELLS)
                name = row["filename"]
            except (KeyError, TypeError, msgspec.DecodeError, RecursionError):
                records[f"Line {rows.line_num}"] = {}
                continue
            image = {"filename": name, "file_attributes": own, "regions": []}
            regions = records.setdefault(name, image)["regions"]
            regions += [{"shape_attributes": shape, "region_attributes": attributes}] * bool(shape)
    except csv.Error as error:
        fault = f"line {rows.line_num} is not CSV ({error})"
        raise DatasetError(f"{file}: {fault}. Export the file again.") from error
    return records.items()


def _from_version_3(project: Mapping[str, dict[str, Any]]) -> Iterator[tuple[str, _Record]]:
    """Each entry of `metadata` belongs to a view, and a view shows a file."""
    records: dict[str, _Record] = {
        key: {"filename": as_dict(file).get("fname"), "file_attributes": {}, "regions": []}
        for key, file in project["file"].items()
        if as_dict(file).get("type", _IMAGE) == _IMAGE
    }
    views, kinds = project.get("view", {}), project.get("attribute", {})
    for key, entry in project.get("metadata", {}).items():
        files = as_list(as_dict(views.get(text_of(as_dict(entry).get("vid")))).get("fid_list"))
        record = records.get(text_of(files[0])) if len(files) == 1 else None
        if not record:
            yield f"The file of the entry {key}", {}
            continue
        attributes = {}
        for id, value in as_dict(entry.get("av")).items():
            kind = as_dict(kinds.get(id))
            if options := as_dict(kind.get("options")):
                value = {text_of(options.get(own, own)): True for own in text_of(value).split(",")}
            attributes[text_of(kind.get("aname")) or id] = value
        if not (xy := as_list(entry.get("xy"))):
            record["file_attributes"] |= attributes
            continue
        name, *keys = _SHAPES.get(number(xy[0]), "unknown").split()
        points = {"all_points_x": xy[1::2], "all_points_y": xy[2::2]}
        shape = {"name": name, **(dict(zip(keys, xy[1:], strict=False)) if keys else points)}
        record["regions"].append({"shape_attributes": shape, "region_attributes": attributes})
    yield from records.items()


def _plain(attributes: object) -> dict[str, Any]:
    """Drop empty values, and turn checkboxes into the name or the names of those that are set."""
    found = {}
    for key, value in as_dict(attributes).items():
        if isinstance(value, dict):
            names = [name for name, is_set in value.items() if is_set]
            value = names[0] if len(names) == 1 else names
        if value not in (None, []) and str(value).strip():
            found[key] = value
    return found


def _rank(attribute: str) -> int:
    """Return the place in `_CLASS_NAMES` of the first that is part of an attribute's name."""
    ranks = (k for k, name in enumerate(_CLASS_NAMES) if name in attribute.lower())
    return next(ranks, len(_CLASS_NAMES))


class _AttributeUses:
    """VIA has no classes, only attributes. This counts their values, to find which is the class."""

    def __init__(self) -> None:
        self.values: dict[str, Counter[str]] = defaultdict(Counter)
        self.regions = self._most = 0

    def add(self, attributes: dict[str, Any]) -> None:
        self.regions, self._most = self.regions + 1, max(self._most, len(attributes))
        for key, value in attributes.items():
            self.values[key][str(value)] += 1

    @property
    def has_classes(self) -> bool:
        """Whether the attributes are more than notes on a few regions."""
        is_named = any(key.lower() in _CLASS_NAMES for key in self.values)
        return is_named or 2 * sum(own.total() for own in self.values.values()) > self.regions

    def class_attribute(self) -> str | None:
        """Return the attribute, or None if each class has one to itself."""
        if len(self.values) != 1 and self._most < 2:
            return None

        def likeness(key: str) -> tuple[object, ...]:
            own = self.values[key]
            is_rare, is_plain = 2 * own.total() < self.regions, key.lower() in _CLASS_NAMES
            return is_rare, not is_plain, _rank(key), -own.total(), len(own) < 2, len(own)

        return min(self.values, key=likeness)


def _labels(packed: bytes, chosen: str | None, has_classes: bool, _: Size) -> Iterator[Label]:
    for region in map(as_dict, decode(packed)):
        shape = as_dict(region.get("shape_attributes"))
        attributes = _plain(region.get("region_attributes"))
        if chosen:
            name = attributes.pop(chosen, None)
        elif (
            attributes and has_classes
        ):  # {"cat": "1"} beside {"dog": "1"}, or {"name": "cat"} beside {"Name": …}
            [(key, value)] = attributes.items()
            name = value if _rank(key) < len(_CLASS_NAMES) else key
        else:
            name = None if has_classes else _NO_CLASS
        name = ", ".join(map(text_of, name)) if isinstance(name, list) else name
        record = {key: own for key, own in shape.items() if not key.startswith("all_points_")}
        label = Label.named(name, {"shape_attributes": record}, attributes)
        _set_shape(label, shape)
        yield label


def _set_shape(label: Label, shape: dict[str, Any]) -> None:
    def numbers(keys: str) -> list[float]:
        return [number(shape.get(key)) for key in keys.split()]

    pairs = zip_longest(as_list(shape.get("all_points_x")), as_list(shape.get("all_points_y")))
    points = list(chain.from_iterable(pairs))
    match shape.get("name"):
        case "rect":
            x, y, w, h = numbers("x y width height")
            label.set_box((x, y, x + w, y + h))
        case "polygon":
            label.set_polygon(points)
        case "polyline":
            label.set_polyline(points)
        case "circle":
            label.set_ellipse(numbers("cx cy r r"))
        case "ellipse":
            label.set_ellipse(numbers("cx cy rx ry"), number(shape.get("theta", 0)))
        case "point":
            label.set_points(numbers("cx cy"))
        case "extreme_rectangle":
            label.set_box_around(points)
        case "extreme_circle" if len(points) == 6:
            label.set_ellipse(_circle_through(*map(number, points)))
        case other:
            label.refuse(f"The region has none of VIA's shapes, but {str(other)[:40]}")


def _circle_through(*points: float) -> tuple[float, ...]:
    """Return the centre and the two equal radii of the circle through three points."""
    x, y = points[:2]
    ax, ay, bx, by = (value - start for value, start in zip(points[2:], (x, y, x, y), strict=True))
    a, b, cross = ax * ax + ay * ay, bx * bx + by * by, 2 * (ax * by - ay * bx) or float("nan")
    dx, dy = (by * a - ay * b) / cross, (ax * b - bx * a) / cross
    return x + dx, y + dy, hypot(dx, dy), hypot(dx, dy)
