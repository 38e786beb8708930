"""labelme's JSON file for each image, which X-AnyLabeling and AnyLabeling write too."""

import mmap
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from math import hypot, isnan
from pathlib import Path, PurePosixPath
from typing import IO, Any

import msgspec
import numpy as np
from PIL import Image

from ...core.records import RecordWriter
from ...core.source import Source
from ...core.splits import IGNORED_REGIONS, Finding
from ...errors import DatasetError
from ...storage.decoding import IMAGE_SUFFIXES, image_size
from ...storage.files import ImageFile, LocalFile
from ...storage.image_files import FolderHints
from ..registry import format_named
from ..sidecar_labels.folders import Tree
from ..sidecar_labels.label_files import LabelFiles
from ..sidecar_labels.labels import Label, Size, join_groups, number, text_of
from ..sidecar_labels.listing import Entry, Listing, folder_of
from ..sidecar_labels.named_images import ImageFinder, path_in
from ..sidecar_labels.reader import LabelledImage, LabelReader, left_out
from ..text import decode_json
from .values import as_dict, flat, from_base64, read_document

LOOKS_FOR = "labelme's JSON for each image"
MAX_FILE_BYTES = 256 << 20  # it may hold its image
_IMAGE_KEYS = "version flags shapes imagePath imageData imageHeight imageWidth lineColor fillColor"
_SHAPE_KEYS = "label points shape_type flags mask attributes direction line_color fill_color"
_HAS_IMAGE = re.compile(rb'"imageData"\s*:\s*"[^"]')


def recognise(path: Path, images: Path | None) -> Source | None:
    """Return the source for a folder of labelme's files. One of them opens its folder."""
    files = LabelFiles(path, images, ".json")
    if not (source := files.source("labelme", format_named("labelme").is_signed, _reader)):
        return None

    def hints(folders: Source = source) -> FolderHints:
        return replace(folders.image_hints[""](), embedded=partial(_embedded, files.tree))

    return replace(source, image_hints=defaultdict(lambda: hints))


def _reader(listing: Listing, records: RecordWriter) -> LabelReader:
    """`imagePath` decides only where no image has the file's stem, since it is often stale."""
    tree, entries = listing.tree, listing.entries
    finder = ImageFinder(tree, [each.file for each in entries if not each.annotations])
    taken = {each.image for each in entries if each.annotations}
    for row, entry in enumerate(entries):
        with suppress(DatasetError):
            if not entry.image and (name := text_of(_read(tree, entry.file).get("imagePath"))):
                exact = os.path.normpath(f"{folder_of(entry.file)}/{path_in(name)}")
                is_there = exact.lower().endswith(IMAGE_SUFFIXES) and tree.admits(exact)
                image = exact if is_there and not tree.images else finder.find(name, entry.file)
                if image not in taken:
                    entries[row] = replace(entry, image=image)
                    taken.add(image)
    listing.entries = [each for each in entries if each.annotations or each.image not in taken]
    return LabelReader(_parse, (), listing, records)


def _read(tree: Tree, file: str) -> dict[str, Any]:
    content, name = tree.read(file, MAX_FILE_BYTES), tree.relative(file)
    try:
        return decode_json(content, name, dict[str, Any])
    except msgspec.ValidationError as error:
        raise DatasetError(f"{name}: this is not labelme's JSON ({error}). Correct it.") from error


def _parse(tree: Tree, entry: Entry) -> LabelledImage:
    document, name = _read(tree, entry.file), tree.relative(entry.file)
    if not isinstance(shapes := document.get("shapes"), list):
        raise DatasetError(f'{name}: it has no list of "shapes". Save it again in labelme.')
    suffix = PurePosixPath(text_of(document.get("imagePath"))).suffix
    name = name.rpartition(".")[0] + (suffix if suffix.lower() in IMAGE_SUFFIXES else ".png")
    size_wh = document.get("imageWidth"), document.get("imageHeight")
    with suppress(DatasetError):
        if None in size_wh and not entry.image and (inside := _embedded(tree, name)):
            size_wh = image_size(inside)
    record: dict[str, Any] = {
        key: document[key] for key in ("version", "imagePath") if key in document
    }
    if attributes := _without(document, _IMAGE_KEYS):
        record["attributes"] = attributes
    tags = [flag for flag, is_set in as_dict(document.get("flags")).items() if is_set]
    return LabelledImage(name, partial(_labels, shapes), size_wh, record, tags)


def _without(record: dict[str, Any], keys: str) -> dict[str, Any]:
    known = keys.split()
    return {key: own for key, own in record.items() if key not in known and own not in (None, "")}


def _labels(shapes: list[Any], size_wh: Size) -> Iterator[Label | Finding]:
    members = []
    for place, shape in enumerate(shapes, 1):
        if isinstance(shape, dict):
            members.append((text_of(shape.get("group_id")) or None, _label(shape, size_wh)))
        else:
            yield left_out(f"Shape {place} is not a JSON object")
    yield from join_groups(members, size_wh)


def _label(shape: dict[str, Any], size_wh: Size) -> Label:
    kind, points = shape.get("shape_type") or "polygon", [*map(number, flat(shape.get("points")))]
    attributes = _without(shape, _SHAPE_KEYS)
    attributes |= as_dict(shape.get("flags")) | as_dict(shape.get("attributes"))
    record = {"label": shape.get("label"), "shape_type": kind}
    if kind != "polygon":  # whose points are its segmentation
        record["points"] = shape.get("points")
    label = Label.named(shape.get("label"), record, attributes)
    label.crowd = label.category == IGNORED_REGIONS["labelme"]
    label.ignore = label.crowd or shape.get("difficult") in (True, "true")
    xs, ys = points[::2], points[1::2]
    match kind, len(xs):
        case _ if isnan(sum(points)):
            label.refuse("One of the points is not two numbers")
        case "polygon" | "quadrilateral", _:
            label.set_polygon(points)
        case ("rectangle", 2 | 4) | ("cuboid", 8):  # from any corner to any other
            label.set_box_around(points)
        case "rotation" | "oriented_rectangle", _:
            label.set_corners(points)
        case "circle", 2:
            radius = hypot(xs[1] - xs[0], ys[1] - ys[0])
            label.set_ellipse((xs[0], ys[0], radius, radius))
        case "line" | "linestrip", _:
            label.set_polyline(points)
        case "point" | "points", count if count:
            label.set_points(points)
        case "mask", 2:
            _set_mask(label, shape.get("mask"), size_wh, int(min(xs)), int(min(ys)))
        case _:
            label.refuse(f"No shape of the type {str(kind)[:40]} has {len(xs):,} points")
    return label


def _set_mask(label: Label, text: object, size_wh: Size, left: int, top: int) -> None:
    try:
        with Image.open(from_base64(text), formats=["PNG"]) as patch:
            label.set_mask(np.asarray(patch.convert("L")), size_wh, left, top)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        label.refuse('"mask" is not a PNG in base64')


class _ImageData(msgspec.Struct):
    image_data: Any = msgspec.field(default=None, name="imageData")


@dataclass(frozen=True, slots=True)
class _EmbeddedImage(ImageFile):
    """The image in a file's `imageData`."""

    file: LocalFile
    file_name: str

    @property
    def name(self) -> str:
        return self.file_name

    @property
    def stamp(self) -> str:
        return self.file.stamp

    @property
    def size(self) -> None:
        return None

    def open(self) -> IO[bytes]:
        document = read_document(Path(self.file.path), _ImageData, "labelme's JSON")
        return from_base64(document.image_data)


def _embedded(tree: Tree, name: str) -> ImageFile | None:
    """Return the image that lies inside the label file of a name's stem, if there is one."""
    path = tree.on_disk(f"{tree.root}{os.sep}{name.rpartition('.')[0]}.json")
    if not tree.admits(path):
        return None
    with (
        suppress(OSError, ValueError),
        open(path, "rb") as stream,  # noqa: PTH123
        mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as text,
    ):
        if _HAS_IMAGE.search(text):
            file = LocalFile.of(path, os.fstat(stream.fileno()))
            return _EmbeddedImage(file, name.rpartition("/")[2])
    return None
