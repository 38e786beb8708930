"""Formats with a text file for each image and a line for each object, as rows of one table."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from math import isnan
from pathlib import Path
from typing import NamedTuple

from ..core.source import Source
from ..core.splits import IGNORED_REGIONS, Category, Finding
from .registry import format_named
from .sidecar_labels.folders import Tree
from .sidecar_labels.label_files import LabelFiles
from .sidecar_labels.labels import Label, Size, number
from .sidecar_labels.listing import Entry
from .sidecar_labels.reader import LabelledImage, LabelReader
from .text import decode_text

LOOKS_FOR = "a .txt for each image, as KITTI, VisDrone, DOTA and the Open Images toolkit have"
_LABELS = re.compile(r"[-_ ](labels?|annotations?)$", re.I)  # as in `VisDrone-Labels`


def _set_xywh(label: Label, values: list[str]) -> None:
    x, y, w, h = map(number, values)
    label.set_box((x, y, x + w, y + h))


class Layout(NamedTuple):
    """What a line holds. The columns named `_` are the shape's, and others become attributes."""

    name: str  # of its entry in `FORMATS`, which has its signature
    columns: str
    set_shape: Callable[[Label, list[str]], None] = Label.set_box
    optional: int = 0  # of the last columns
    separator: str | None = None  # white space, by default
    classes: tuple[str, ...] = ()  # by their number, if the lines have numbers
    ignored: tuple[str, ...] = ()  # a column, and its values for objects that do not count
    headers: tuple[str, ...] = ()  # the keys of lines like `gsd:0.146`, which are about the image


LAYOUTS = (
    Layout(
        "kitti",
        "class truncated occluded alpha _ _ _ _ height_3d width_3d length_3d x_3d y_3d z_3d "
        "rotation_y score",
        optional=1,
    ),
    Layout(
        "visdrone",
        "_ _ _ _ score class truncation occlusion",
        _set_xywh,
        separator=",",
        classes=(
            *("ignored region", "pedestrian", "people", "bicycle", "car", "van", "truck"),
            *("tricycle", "awning-tricycle", "bus", "motor", "others"),
        ),
        ignored=("score", "0"),
    ),
    Layout(
        "dota",
        "_ _ _ _ _ _ _ _ class difficult",
        Label.set_corners,
        optional=1,
        ignored=("difficult", "1", "2"),
        headers=("imagesource", "gsd", "acquisition dates"),
    ),
    Layout("open-images", "class _ _ _ _"),
)


def recognise(path: Path, images: Path | None) -> Source | None:
    """Return the source for a folder with one of the layouts, or for a label or YAML in it."""
    is_yaml = path.suffix.lower() in (".yaml", ".yml") and path.is_file()
    files = LabelFiles(path.parent if is_yaml else path, images, ".txt")
    for layout in LAYOUTS:
        # The benchmark's own classes come first, in the order that trainers number them.
        classes = [
            Category(name, name, class_index=k) for k, name in enumerate(layout.classes[1:-1])
        ]
        reader = partial(LabelReader, partial(_parse, layout), classes)
        if source := files.source(layout.name, partial(_fits, files.tree, layout), reader):
            return source
    return None


def _fits(tree: Tree, layout: Layout, file: str, head: bytes) -> bool:
    """Other tables have such lines too, so it must lie among labels, or have images."""
    is_placed = tree.images or _LABELS.search(Path(file).parent.name)
    is_signed = format_named(layout.name).is_signed(file, head)
    return is_signed and bool(is_placed or tree.is_placed_as_labels(file))


def _parse(layout: Layout, tree: Tree, entry: Entry) -> LabelledImage:
    name = tree.relative(entry.file)
    lines, attributes = [], {}
    for line, text in enumerate(decode_text(tree.read(entry.file), name).splitlines(), 1):
        key, _, value = text.strip().partition(":")
        if key in layout.headers:
            attributes[key] = None if value in ("null", "None") else value
        elif text.strip():
            lines.append((line, text.strip()))
    record = {"attributes": attributes} if attributes else {}
    return LabelledImage(labels=partial(_labels, layout, lines), record=record)


def _labels(layout: Layout, lines: list[tuple[int, str]], _: Size) -> Iterator[Label | Finding]:
    columns = layout.columns.split()
    place, counts = columns.index("class"), range(len(columns) - layout.optional, len(columns) + 1)
    for line, text in lines:
        values = [value.strip() for value in text.rstrip(",").split(layout.separator)]
        while len(values) > len(columns) and isnan(number(values[place + 1])):  # Traffic light
            values[place : place + 2] = [" ".join(values[place : place + 2])]
        if len(values) not in counts:
            fault = f"The line has {len(values):,} values instead of {counts[0]}"
            yield Finding("bad-line", "error", f"{fault}, and is left out. Correct it.", line=line)
            continue
        row = dict(zip(columns, values, strict=False))
        name = written = row.pop("class")
        del row["_"]
        if layout.classes:
            is_known = number(written) in range(len(layout.classes))
            name = layout.classes[int(number(written))] if is_known else f"unknown category {name}"
        is_region = name == IGNORED_REGIONS.get(layout.name)
        label = Label.named(name, {"line": text}, None if is_region else row)
        if layout.classes and not is_known:
            fault = f"The classes are 0 to {len(layout.classes) - 1}, not {written[:40]}."
            label.report("unknown-category", "error", f"{fault} Correct the line.")
        column, *marks = layout.ignored or ("",)
        label.line, label.crowd = line, is_region
        label.ignore = is_region or row.get(column) in marks
        layout.set_shape(label, [v for c, v in zip(columns, values, strict=False) if c == "_"])
        yield label
