"""Label Studio's JSON and JSON-MIN. Their coordinates are percentages of the image's sides."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle
from math import radians
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from ...core.source import Source
from ...core.splits import Finding
from ...errors import DatasetError
from ...geometry.masks import MAX_PIXELS
from ...storage.decoding import IMAGE_SUFFIXES
from ..registry import format_named
from ..sidecar_labels.folders import Tree
from ..sidecar_labels.labels import Label, Size, join_groups, number, text_of, turned
from ..sidecar_labels.named_images import find_files, named_images_source, path_in
from ..sidecar_labels.reader import LabelledImage, left_out
from ..text import plain_head
from .values import as_dict, as_list, decoded, flat, read_document

LOOKS_FOR = "Label Studio's JSON or JSON-MIN"
CODES = "several-annotations"
_NO_CLASS = "object"  # the category of a region whose tool has no labels
_GEOMETRY = ("x", "y", "width", "height", "radiusX", "radiusY", "rotation", "points", "rle")
_SIDES = ("original_width", "original_height")
_ANSWERS = ("choices", "text", "rating", "number", "taxonomy", "datetime")
_BOOKKEEPING = re.compile(r"id|annotat(or|ion_id)|(crea|upda)ted_at|lead_time|agreement|state")
_CHOICE = re.compile(r"choices?|class|label|category", re.I)  # usual names of that control
_Part = LabelledImage | Finding


@dataclass
class _Task:
    """An image, with the results of one annotation, as the full JSON has them."""

    data: dict[str, Any]
    results: list[dict[str, Any]] = field(default_factory=list)
    annotations: int = 1


def recognise(path: Path, images: Path | None) -> Source | None:
    """Return the source for an export, a folder with one for each split, or a target storage."""
    tree, files = find_files(path, images, (".json",), _is_signed)
    if exports := [file for file in files if not _is_one_task(file)]:
        return named_images_source("label-studio", path, tree, exports, _parse)
    # A storage has a file for each task or annotation. Its name is an ID, perhaps with no suffix.
    for folder in () if files else tree.folders:
        named = (folder / name for name in tree.listed(folder)[1] if name.isdecimal())
        firsts = [file for file in named if file.is_relative_to(path)][:1]
        files += [file for file in firsts if file.is_file() and _is_one_task(file)]
    stored = {own: _stored_in(tree, own) for own in sorted({file.parent for file in files})}
    firsts = [own[0] for own in stored.values() if own]
    parse = partial(_parse_stored, stored)
    source = named_images_source("label-studio", path, tree, firsts, parse)
    return source and replace(source, files=[own for f in source.files for own in stored[f.parent]])


def _is_signed(file: Path | str, head: bytes) -> bool:
    return format_named("label-studio").is_signed(f"{file}.json", head)


def _is_one_task(file: Path) -> bool:
    head = plain_head(file)
    return _is_signed(file, head) and b"[" not in head.partition(b"{")[0]


def _stored_in(tree: Tree, folder: Path) -> list[Path]:
    """List a storage's files, the oldest first."""
    names = sorted(tree.listed(folder)[1], key=lambda name: (len(name), name))
    return [
        folder / name
        for name in names
        if name.removesuffix(".json").isdecimal()
        or (name.endswith(".json") and _is_one_task(folder / name))
    ]


def _parse_stored(stored: dict[Path, list[Path]], first: Path) -> Iterator[_Part]:
    """Read the files of a folder as the export that would hold them."""
    tasks: dict[object, dict[str, Any]] = {}
    for file in stored[first.parent]:
        try:
            record = read_document(file, dict[str, Any], "a task or an annotation")
        except DatasetError as error:
            message = str(error).removeprefix(f"{file.parent}{os.sep}")
            yield Finding("unreadable-file", "error", message)
            continue
        if task := as_dict(record.pop("task", None)):
            own = tasks.setdefault(text_of(task.get("id")) or file, task | {"annotations": []})
            own["annotations"].append(record)
        else:
            tasks[file] = record
    yield from _images(first, [msgspec.Raw(msgspec.json.encode(own)) for own in tasks.values()])


def _parse(file: Path) -> Iterator[_Part]:
    return _images(file, read_document(file, list[msgspec.Raw], "a list of tasks"))


def _images(file: Path, tasks: list[msgspec.Raw]) -> Iterator[_Part]:
    images: dict[object, LabelledImage] = {}
    faults, repeated = [], set()
    for place, raw in enumerate(tasks, 1):
        task = _task(record := decoded(raw))
        if not (key := _image_key(task.data)):
            faults.append(left_out(f"Task {place} names no image"))
            continue
        # JSON-MIN has a row for each annotation of a task.
        identity = text_of(record.get("id")) or place, task.data[key]
        if identity in images or task.annotations > 1:
            repeated.add(identity)
        images[identity] = _image(task, key, record.get("id"), raw)
    if faults and not images:
        raise DatasetError(f"{file}: none of its tasks names an image. Is it an image project's?")
    yield from faults
    yield from images.values()
    if repeated:
        message = (
            f"Some tasks have several annotations (tasks like this: {len(repeated):,}). The one "
            "that is marked as ground truth is shown, or else the last."
        )
        yield Finding("several-annotations", "info", message)


def _task(record: dict[str, Any]) -> _Task:
    if not isinstance(data := record.get("data"), dict):
        return _from_minimal(record)
    listed = map(as_dict, as_list(record.get("annotations") or record.get("completions")))
    done = [each for each in listed if not (each.get("was_cancelled") or each.get("skipped"))]
    chosen = ([{}, *done, *(each for each in done if each.get("ground_truth"))])[-1]
    return _Task(dict(data), list(map(as_dict, as_list(chosen.get("result")))), len(done))


def _from_minimal(row: dict[str, Any]) -> _Task:
    """A row has only each control's values. Controls that share a region repeat its geometry."""
    task = _Task({})
    for key, value in row.items():
        uses: Counter[bytes] = Counter()
        if isinstance(value, str) and _CHOICE.fullmatch(key):
            value = {"choices": [value]}
        if not (values := [each for each in as_list(value) or [value] if isinstance(each, dict)]):
            task.data |= {} if _BOOKKEEPING.fullmatch(key) else {key: value}
        for own in values:
            uses[shape := msgspec.json.encode([own.get(name) for name in _GEOMETRY])] += 1
            sides = {side: own[side] for side in _SIDES if side in own}
            task.results.append(
                {"id": (shape, uses[shape]), "from_name": key, "value": own} | sides
            )
    return task


def _image_key(data: dict[str, Any]) -> str | None:
    texts = {key: own for key, own in data.items() if isinstance(own, str) and own[:5] != "data:"}
    keys = [key for key, own in texts.items() if path_in(own).lower().endswith(IMAGE_SUFFIXES)]
    return "image" if texts.get("image") else next(iter(keys), None)


def _regions(task: _Task) -> tuple[list[list[dict[str, Any]]], list[dict[str, Any]]]:
    """Return the results of each region, and those about the image as a whole."""
    by_id: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for place, result in enumerate(task.results):
        if result.get("type") != "relation":
            by_id[str(result.get("id", place))].append(result)
    regions, whole = [], []
    for results in by_id.values():
        keys = {key for each in results for key in as_dict(each.get("value"))}
        if keys and keys.issubset(_ANSWERS):
            whole += results
        else:
            regions.append(results)
    return regions, whole


def _answers(results: list[dict[str, Any]]) -> dict[str, Any]:
    """Return what was chosen or typed, by the name of its control."""
    found = {}
    for result in results:
        value = as_dict(result.get("value"))
        for kind in value.keys() & _ANSWERS:
            own = value[kind]
            if kind == "taxonomy":
                own = ["/".join(map(text_of, as_list(path))) for path in as_list(own)]
            found[text_of(result.get("from_name")) or kind] = (
                own[0] if len(as_list(own)) == 1 else own
            )
    return found


def _image(task: _Task, key: str, id: object, raw: msgspec.Raw) -> LabelledImage:
    name, whole = task.data.pop(key), _regions(task)[1]
    sized = next((each for each in task.results if _SIDES[0] in each), {})
    record = {"id": id, key: name}
    if attributes := task.data | _answers(whole):
        record["attributes"] = attributes
    tags = [text_of(tag) for each in whole for tag in as_list(each["value"].get("choices"))]
    size_wh = [sized.get(side) for side in _SIDES]
    return LabelledImage(name, partial(_labels, raw), size_wh, record, [*filter(None, tags)])


def _labels(raw: msgspec.Raw, size_wh: Size) -> Iterator[Label]:
    members = []
    for results in _regions(_task(decoded(raw)))[0]:
        value = {key: own for each in results for key, own in as_dict(each.get("value")).items()}
        lists = [as_list(own) for key, own in value.items() if key.endswith("labels")]
        names, attributes = [name for own in lists for name in own], _answers(results)
        if len(names) > 1:
            attributes["labels"] = names
        kept = {key: own for key, own in value.items() if key not in ("points", "rle")}
        label = Label.named(names[0] if names else None if lists else _NO_CLASS, {"value": kept})
        label.record |= {"attributes": attributes} if attributes else {}
        _set_shape(label, value, size_wh)
        # A point or a mask that was put under another region belongs to it. A box stands alone.
        parent = None if "height" in value else results[0].get("parentID")
        members.append((text_of(parent or results[0].get("id")) or None, label))
    return join_groups(members, size_wh)


def _set_shape(label: Label, value: dict[str, Any], size_wh: Size) -> None:
    def pixels(percentages: list[Any]) -> list[float]:
        return [number(each) * side / 100 for each, side in zip(percentages, cycle(size_wh))]

    x, y = pixels([value.get("x"), value.get("y")])
    angle = radians(number(value.get("rotation") or 0) % 360)
    if "rle" in value:
        if (mask := brush_mask(value["rle"], size_wh)) is None:
            label.refuse('"rle" is not a brush mask of {}×{} pixels'.format(*size_wh))
        else:
            label.set_mask(mask, size_wh)
    elif "points" in value:
        label.set_polygon(pixels(flat(value["points"])))
    elif "radiusX" in value:
        label.set_ellipse((x, y, *pixels([value["radiusX"], value.get("radiusY")])), angle)
    elif "height" in value or "rectanglelabels" in value:
        w, h = pixels([value.get("width"), value.get("height")])
        if angle:  # about its first corner
            label.set_corners(turned(((0, 0), (w, 0), (w, h), (0, h)), x, y, angle))
        else:  # a side is negative if the box was dragged past its opposite edge
            label.set_box_around((x, y, x + w, y + h))
    elif "x" in value:
        label.set_points((x, y))
    else:
        label.refuse("The region is no rectangle, polygon, ellipse, keypoint or brush mask")


def brush_mask(rle: object, size_wh: Size) -> NDArray[np.bool_] | None:
    """Return (H, W) booleans, or None if the bytes do not hold an RGBA image of that size.

    They are a stream of bits: the number of values, a value's width, four widths for a length, and
    then blocks. A block has a flag, the choice of a width, a length, and one value or that many.
    """
    width, height = size_wh
    values, ends, place = [], [0], 0

    def take(count: int) -> int:
        nonlocal place
        return int(bits[place : (place := place + count)], 2)

    try:
        bits = (np.unpackbits(np.frombuffer(bytes(as_list(rle)), np.uint8)) + ord("0")).tobytes()
        total, value_bits, length_bits = take(32), take(5) + 1, [take(4) + 1 for _ in range(4)]
        if total != 4 * width * height or width * height > MAX_PIXELS:
            return None
        while ends[-1] < total:
            is_run, length = take(1), take(length_bits[take(2)]) + 1
            for _ in range(1 if is_run else length):
                values.append(take(value_bits) > 0)
                ends.append(ends[-1] + (length if is_run else 1))
    except (TypeError, ValueError):
        return None
    alphas = np.diff(np.minimum(ends, total) // 4)  # every fourth value is a pixel's alpha
    return np.repeat(values, alphas).reshape(height, width)
