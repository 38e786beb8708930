"""CVAT's own XML, for images and for video."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from math import isnan, radians
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import msgspec
import numpy as np

from ...core.source import Source
from ...core.splits import Category, Finding
from ...geometry.keypoints import HIDDEN, VISIBLE
from ...geometry.masks import MAX_PIXELS
from ..registry import format_named
from ..sidecar_labels.labels import Label, Size, join_groups, number, text_of
from ..sidecar_labels.named_images import find_files, named_images_source
from ..sidecar_labels.reader import LabelledImage
from ..text import MAX_TEXT_BYTES, check_size, explaining_os_errors
from ..xml_files import parse_xml

LOOKS_FOR = "CVAT's XML"
MAX_ELEMENTS = 50_000_000
_SHAPES = ("box", "polygon", "polyline", "points", "ellipse", "mask", "cuboid", "skeleton")
_SIZE = ".//original_size/*"
_CUBOID = [f"{side}{face}" for face in "12" for side in ("tl", "bl", "tr", "br")]


class _Shape(NamedTuple):
    """An element. An image's are packed until its turn, in a tenth of the memory."""

    kind: str
    values: dict[str, str]
    attributes: dict[str, str]  # the user's own
    points: list[tuple[dict[str, str], dict[str, str]]]  # a skeleton's, with their attributes
    line: int


_unpack = msgspec.msgpack.Decoder(list[_Shape]).decode


def recognise(path: Path, images: Path | None) -> Source | None:
    """Return the source for one of CVAT's XML files, or for a folder with one for each split."""
    tree, files = find_files(path, images, (".xml",), format_named("cvat").is_signed)
    return named_images_source("cvat", path, tree, files, _parse)


def _parse(file: Path) -> Iterator[LabelledImage | Category]:
    images: list[LabelledImage] = []
    frames: dict[tuple[str, str, str], list[_Shape]] = defaultdict(list)  # by subset and task

    def take_image(image: Element, lines: dict[Element, int]) -> None:
        images.append(_image(dict(image.attrib), [_shape(each, lines) for each in image]))

    def take_track(track: Element, lines: dict[Element, int]) -> None:
        for element in track:
            if all(each.get("outside") == "1" for each in element.findall("points") or [element]):
                continue
            shape = _shape(element, lines)
            shape.values.update({key: track.get(key, "") for key in ("label", "group_id")})
            shape.attributes["track"] = track.get("id", "")
            frame = shape.values.get("frame", "").zfill(6)
            frames[track.get("subset", ""), track.get("task_id", ""), frame].append(shape)

    with explaining_os_errors(file):
        check_size(file, file.stat().st_size, MAX_TEXT_BYTES)
        takers = {"image": take_image, "track": take_track}
        root, _ = parse_xml(file.read_bytes(), str(file), MAX_ELEMENTS, _SHAPES, takers)
    yield from _categories(root)
    yield from images
    tasks = {task.findtext("id"): task for task in root.iterfind("meta//task")}
    for (subset, task, frame), shapes in sorted(frames.items()):
        size = {each.tag: each.text or "" for each in tasks.get(task, root).iterfind(_SIZE)}
        yield _image({"name": f"frame_{frame}.png", "subset": subset, **size}, shapes)


def _shape(element: Element, lines: dict[Element, int]) -> _Shape:
    def attributes(parent: Element) -> dict[str, str]:
        return {each.get("name", ""): each.text or "" for each in parent.findall("attribute")}

    points = [(each.attrib, attributes(each)) for each in element.findall("points")]
    return _Shape(element.tag, element.attrib, attributes(element), points, lines.get(element, 0))


def _image(record: dict[str, str], elements: list[_Shape]) -> LabelledImage:
    tags = {text_of(e.values.get("label")): e.attributes for e in elements if e.kind == "tag"}
    shapes = msgspec.msgpack.encode([each for each in elements if each.kind != "tag"])
    name, subset = record.get("name", ""), record.get("subset", "").strip()
    own = {tag: attributes for tag, attributes in tags.items() if attributes}
    return LabelledImage(
        name=f"{subset}/{name}" if subset and name else name,  # as a project's folders have it
        labels=partial(_labels, shapes),
        size_wh=(record.get("width"), record.get("height")),
        record={**record, "attributes": own} if own else record,
        tags=list(filter(None, tags)),
        split=None if subset in ("", "default") else subset.lower(),
    )


def _categories(root: Element) -> Iterator[Category]:
    """A skeleton's points are labels with a parent, and its edges are in a drawing."""
    labels = root.findall("meta//labels/label")
    points = defaultdict(list)
    for label in labels:
        points[text_of(label.findtext("parent"))].append(text_of(label.findtext("name")))
    for label in labels:
        name = text_of(label.findtext("name"))
        if not name or label.findtext("parent") or label.findtext("type") == "tag":
            continue
        names, drawing = list(dict.fromkeys(points[name])), label.findtext("svg") or ""
        parts = [dict(re.findall(r'data-([\w-]+)="([^"]*)"', each)) for each in drawing.split("<")]
        named = (each for each in parts if each.get("label-name") in names)
        nodes = {each.get("node-id", ""): names.index(each["label-name"]) for each in named}
        edges = ((each.get("node-from"), each.get("node-to")) for each in parts)
        skeleton = tuple((nodes[a], nodes[b]) for a, b in edges if a in nodes and b in nodes)
        yield Category(name, name, keypoints=tuple(names), skeleton=skeleton)


def _labels(packed: bytes, size_wh: Size) -> Iterator[Label | Finding]:
    members = []
    for shape in _unpack(packed):
        values = shape.values
        group = None if values.get("group_id", "") in ("", "0") else values["group_id"]
        attributes: dict[str, object] = {"group_id": group} if group else {}
        if "occluded" in values:
            attributes["occluded"] = values["occluded"] == "1"
        kept = {key: own for key, own in values.items() if key not in ("points", "rle")}
        record = {"shape": shape.kind, **kept}
        label = Label.named(values.get("label"), record, attributes | shape.attributes)
        label.line = shape.line
        label.crowd = "true" in map(shape.attributes.get, ("is_crowd", "iscrowd"))
        _set_shape(label, shape, size_wh)
        members.append((group, label))
    return join_groups(members, size_wh)


def _set_shape(label: Label, shape: _Shape, size_wh: Size) -> None:
    def numbers(*keys: str) -> list[float]:
        return [number(shape.values.get(key)) for key in keys]

    angle = radians(number(shape.values.get("rotation", 0)) % 360)
    match shape.kind:
        case "box" if angle:
            x, y, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
            label.set_rotated_box(((x + right) / 2, (y + bottom) / 2, right - x, bottom - y), angle)
        case "box":
            label.set_box(numbers("xtl", "ytl", "xbr", "ybr"))
        case "polygon":
            label.set_polygon(_points(shape.values))
        case "polyline":
            label.set_polyline(_points(shape.values))
        case "points":
            label.set_points(_points(shape.values))
        case "ellipse":
            label.set_ellipse(numbers("cx", "cy", "rx", "ry"), angle)
        case "cuboid":
            label.set_box_around(numbers(*(axis + corner for corner in _CUBOID for axis in "xy")))
        case "mask":
            _set_mask(label, shape.values, numbers("left", "top", "width", "height"), size_wh)
        case "skeleton":
            for point, attributes in shape.points:
                name, xy = text_of(point.get("label")), _points(point)
                if point.get("outside") != "1":
                    label.add_keypoint(
                        name, xy, HIDDEN if point.get("occluded") == "1" else VISIBLE
                    )
                if attributes:
                    label.record.setdefault("attributes", {})[name] = attributes
            if not (label.keypoints or label.findings):
                label.refuse("The skeleton has no point in the image")
        case _:
            label.refuse(f"<{shape.kind[:40]}> is none of CVAT's shapes")


def _points(values: dict[str, str]) -> list[str]:
    return values.get("points", "").strip("; ").replace(";", ",").split(",")


def _set_mask(label: Label, values: dict[str, str], box_xywh: list[float], size_wh: Size) -> None:
    """The runs go along the rows of the mask's box, background first."""
    runs = np.array([number(run) for run in values.get("rle", "").split(",")])
    left, top, width, height = (0 if isnan(sum(box_xywh)) else int(each) for each in box_xywh)
    is_whole = (runs >= 0).all() and not (runs % 1).any() and runs.sum() == width * height
    if not (is_whole and width > 0 and 0 < width * height <= MAX_PIXELS):
        label.refuse("The mask's runs do not add up to its width times its height")
        return
    pixels = np.repeat(np.arange(len(runs)) % 2 == 1, runs.astype(np.int64))
    label.set_mask(pixels.reshape(height, width), size_wh, left, top)
