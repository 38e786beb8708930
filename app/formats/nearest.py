"""A folder's files that may be labels, and why each is not of the format that it is nearest."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..storage.decoding import IMAGE_SUFFIXES
from ..words import counted, readable, some_of
from .export_marks import is_export
from .image_files import MAX_DEPTH
from .naming import first_entries, is_shown, is_tool_folder, suffix_of
from .registry import FORMATS, SUFFIXES, readers
from .sidecar_labels.folders import ANNOTATION_FOLDER, Tree, is_usual

_LABEL_SUFFIXES = (
    *SUFFIXES,
    *(".json.gz", ".jsonl", ".ndjson", ".geojson", ".shp", ".odgt", ".mat", ".npy", ".pkl", ".h5"),
    *(".pickle", ".xls", ".xlsx", ".ods", ".pts", ".lst", ".ann", ".tfrecord", ".record", ".nii"),
    ".arrow",
)
_NOTES = re.compile(
    r"(read_?me|licen[cs]e|copying|notice|credits|attributions?|changelog|requirements|citation)\b"
    r"|dataset-metadata\.json$|(export[-_])?notes\.txt$",
    re.I,
)
_MASKS = re.compile(r"(^|[-_ .])(masks?|gt|ground[-_ ]?truths?|seg|segmentation\w*)($|[-_.])", re.I)
_MAX_FILES = 5_000_000
_ENOUGH_LABELS = 2000
_KINDS_NAMED = 3


class Contents(NamedTuple):
    """The paths below a folder, the nearest first. The search ends once labels abound."""

    images: list[str]
    labels: list[str]  # files that may be, and images that are named or placed as masks


def contents_of(root: Path, whole: bool = False) -> Contents:
    """List a folder. Links to folders are followed only directly in it."""
    found, level = Contents([], []), [(str(root), False)]
    for depth in range(MAX_DEPTH):
        below = []
        for folder, holds_labels in level:
            _, folders, names = next(os.walk(folder), ("", [], []))
            for name in sorted(filter(is_shown, names)):
                path, is_image = f"{folder}{os.sep}{name}", name.lower().endswith(IMAGE_SUFFIXES)
                if is_image:
                    found.images.append(path)
                if (holds_labels or _is_mask(name)) if is_image else _may_be_labels(path):
                    found.labels.append(path)
            if len(found.labels if not whole else "") > _ENOUGH_LABELS or found.images[_MAX_FILES:]:
                return found
            for name in sorted(filter(is_shown, folders)):
                path = f"{folder}{os.sep}{name}"
                if not (is_tool_folder(name) or (depth and Path(path).is_symlink())):
                    below.append((path, holds_labels or _is_label_folder(name)))
        level = below
    return found


def labels_around(folder: Path) -> list[Path]:
    """Return what may be the labels of a folder like `images` or `val2017`, beside or above it."""
    found = []
    while is_usual(folder.name):
        folder = folder.parent
        beside = first_entries(folder)
        found += [Path(e) for e in beside if _is_label_folder(e.name) or _may_be_labels(e.path)]
    return sorted(found)[:_KINDS_NAMED]


def _is_label_folder(name: str) -> bool:
    return bool(ANNOTATION_FOLDER.fullmatch(name) or _MASKS.search(name))


def _is_mask(name: str) -> bool:
    """`0001_mask.png` may be one, but `mask_12.jpg` is a photo."""
    return bool(re.search(r"[-_.](mask|gt|seg|label\w*)\.(png|tiff?|bmp|gif)$", name, re.I))


def _may_be_labels(path: str) -> bool:
    name = path.rpartition(os.sep)[2]
    is_named = name.lower().endswith(_LABEL_SUFFIXES) and not _NOTES.match(name)
    return is_named and not is_export(Path(path))


def nearest_formats(root: Path, files: Sequence[str]) -> list[str]:
    """Return a line for each of the commonest kinds of file, on what keeps it from being read."""
    kinds, lines, tree = Counter(map(suffix_of, files)), [], Tree(root, None)
    for suffix, count in kinds.most_common(_KINDS_NAMED):
        own = [file for file in files if suffix_of(file) == suffix][:100]
        # The list of classes often comes first, and many a label file is empty.
        heads = {file: tree.head(file) for file in own}
        file = max(own, key=lambda each: bool(heads[each]) + bool(re.search(rb"\d", heads[each])))
        name = Path(file).relative_to(root).as_posix()
        more = f" (and {counted(count - 1, 'more such file')})" if count > 1 else ""
        lines.append(readable(f"{name}{more} {_why_not(file, heads[file])}"))
    return lines


def _why_not(file: str, head: bytes) -> str:
    suffix, text = suffix_of(file), head.decode(errors="replace")
    if suffix in IMAGE_SUFFIXES:
        return "is named or placed as a mask, but was not read as one of an image of its name."
    if suffix == ".arrow":
        return "is not read. If Hugging Face's save_to_disk wrote it, use to_parquet instead."
    if not any(suffix in each.suffixes for each in FORMATS):
        return "is of a kind that is not read."
    if not head:
        return "is empty, or is no plain file in this folder."
    if signed := [each for each in FORMATS if each.is_signed(file, head)]:
        wanted = next(readers(signed)).LOOKS_FOR
        return f"begins as a {signed[0].name.upper()} file does, but this is needed: {wanted}."
    line = repr(text.splitlines()[0][:80])
    if suffix == ".json":
        keys = [*dict.fromkeys(re.findall(r'"(\w{1,30})"\s*:', text))]
        has = f"has keys such as {some_of(keys)}" if keys else f"begins with {line}"
        return f'{has}. COCO\'s JSON has "images" and "annotations", and labelme\'s has "shapes".'
    if suffix == ".xml":
        tag = re.search(r"<([A-Za-z][\w:.-]{0,40})", text)
        has = f"has the root <{tag[1]}>" if tag else f"begins with {line}"
        return f"{has}. Pascal VOC's XML has <annotation>, and CVAT's has <annotations>."
    if suffix in (".csv", ".tsv", ".jsonl"):
        need = "A table needs a column of file names, and boxes or labels."
        return f"begins with {line}. {need} If it has them, name them with --columns."
    if suffix == ".txt":
        return f"begins with {line}. A line of YOLO's is like '0 0.5 0.5 0.2 0.3'."
    if suffix in (".yaml", ".yml"):
        return 'has no "names", as YOLO\'s data.yaml has.'
    own = [each for each in FORMATS if suffix in each.suffixes]
    return f"is not {next(readers(own)).LOOKS_FOR}."
