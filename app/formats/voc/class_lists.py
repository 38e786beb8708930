"""The order in which a model numbers a VOC dataset's classes, which the XML gives only by name."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from ...errors import DatasetError
from ...storage.letter_case import folded, on_disk
from ..naming import plain_name
from ..sidecar_labels.folders import Tree
from ..sidecar_labels.listing import Listing
from ..text import decode_text

PASCAL = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow"),
    *("diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa"),
    *("train", "tvmonitor"),
)
_MAX_BYTES = 4 << 20
_MAX_NAME = 200
_SUFFIXES = (".txt", ".json", ".names", ".labels", ".pbtxt")
_NAME = re.compile(
    r"(^|[-_.])(class(es)?|labels?|names|categories)[-_]?(names?|list|map)?\.\w+$"
    r"|\.(names|labels|pbtxt)$",
    re.I,
)
_BACKGROUND = re.compile(r"_*(background|bg|ignore)_*|\?\?\?", re.I)
# Lines such as `1: cat` and `cat,1`.
_NUMBERED = (
    re.compile(r"(?P<number>\d{1,9})[\s:,;]+(?P<name>.+)"),
    re.compile(r"(?P<name>.+?)[\s:,;]+(?P<number>\d{1,9})"),
)
_PBTXT_ITEM = re.compile(r"\bitem[\s:]*\{")
_CVAT_COLOUR = re.compile(r":(\d+,\d+,\d+)?:[^:]*:[^:]*$")  # of `cat:128,0,0::`


def pascal_indices(names: Sequence[str]) -> list[int] | None:
    """Return each name's index among Pascal VOC's 20 classes, or None unless all are among them."""
    keys = list(map(_key, names))
    return [PASCAL.index(key) for key in keys] if set(keys) <= set(PASCAL) else None


def class_list_files(tree: Tree) -> list[Path]:
    """Return the files that are named as lists of classes, such as `labelmap.txt`."""
    folders = [*tree.folders, *(on_disk(tree.root, f"ImageSets/{name}") for name in ("", "Main"))]
    files = (file for folder in folders for file in tree.files_in(folder, _SUFFIXES))
    named = (file for file in files if _NAME.search(file.rpartition(os.sep)[2]))
    return [Path(file) for file in named if tree.admits(file) and os.access(file, os.R_OK)]


def class_indices(listing: Listing, names: Sequence[str]) -> dict[str, int]:
    """Return the class index of each name that the dataset's own list has.

    The list that has the most names is used. If several such lists disagree, none is used, and
    each gets a finding.
    """
    found = {}
    for file in class_list_files(listing.tree):
        try:
            found[file] = _indices(read_class_list(listing.tree, file, names), names)
        except DatasetError as error:
            message = f"{error} Until then, its order of classes is not used."
            listing.report("missing-names", message, file)
    most = max(map(len, found.values()), default=0)
    best = {file: indices for file, indices in found.items() if len(indices) == most}
    first = next(iter(best.values()), {})
    if all(indices == first for indices in best.values()):
        return first
    message = (
        "Another list has these classes in a different order, so neither is used for the class "
        "indices of predictions. Keep the list that the model was trained with."
    )
    for file in best:
        listing.report("class-lists-differ", message, file)
    return {}


def _key(name: str) -> str:
    return re.sub(r"[\s_]", "", folded(plain_name(name)))


def _indices(listed: list[tuple[int, str]], names: Sequence[str]) -> dict[str, int]:
    """Count from 0 at the first real class, whether or not a background comes before it."""
    start = 1  # TensorFlow keeps 0 for the background, and does not list it
    while listed and _BACKGROUND.fullmatch(listed[0][1]) and listed[0][1] not in names:
        start, listed = listed[0][0] + 1, listed[1:]
    first = min(listed[0][0], start) if listed else 0
    numbers = {name: number - first for number, name in reversed(listed)}
    numbers = {_key(name): number for name, number in numbers.items()} | numbers
    found = {name: numbers.get(name, numbers.get(_key(name))) for name in names}
    return {name: k for name, k in found.items() if k is not None and k < 1 << 31}


def read_class_list(tree: Tree, file: Path, names: Sequence[str]) -> list[tuple[int, str]]:
    """Return a file's numbers and names in order, or nothing if it is no list of classes."""
    name = tree.relative(file)
    text = decode_text(tree.read(file, _MAX_BYTES), name)
    if file.suffix.lower() == ".json" and text.strip():
        return sorted(_json_entries(text, name))
    if _PBTXT_ITEM.search(text):
        # TensorFlow's `item { id: 1 name: "cat" }`, whose name may be its `display_name`.
        return sorted(
            (int(number[1]), own)
            for item in _PBTXT_ITEM.split(re.sub(r"(?m)^[ \t]*#.*", "", text))
            if (number := re.search(r"\bid\s*:\s*(\d{1,9})", item))
            for _, own in re.findall(r"""name\s*:\s*(["'])(.*?)\1""", item)
        )
    lines = [line.strip()[:_MAX_NAME] for line in text.splitlines()]
    lines = [_CVAT_COLOUR.sub("", line) for line in lines if line and not line.startswith("#")]
    # `type 1` is a name, and not a name with its number, if an object has it.
    for pattern in _NUMBERED if set(map(_key, names)).isdisjoint(map(_key, lines)) else ():
        if len(found := list(filter(None, map(pattern.fullmatch, lines)))) == len(lines):
            return sorted((int(each["number"]), each["name"]) for each in found)
    return list(enumerate(lines))


def _json_entries(text: str, file: str) -> list[tuple[int, str]]:
    """Read `["cat"]`, `{"1": "cat"}` or `{"cat": 1}`."""
    try:
        listed = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise DatasetError(f"{file}: this is not valid JSON ({error}). Correct it.") from error
    listed = dict(enumerate(listed)) if isinstance(listed, list) else listed
    with suppress(msgspec.ValidationError):
        return list(msgspec.convert(listed, dict[int, str], strict=False).items())
    with suppress(msgspec.ValidationError):
        numbers = msgspec.convert(listed, dict[str, int], strict=False)
        return [(number, name) for name, number in numbers.items()]
    return []
