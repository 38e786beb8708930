"""The boxes in a table's cells, and which format of box fits the images."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from math import isnan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..sidecar_labels.labels import number
from .mapping import BOX_FORMATS, Question
from .rows import Record

BOX, CLASS = "bbox", "class"  # the keys of the objects that a cell gives without any
_NOTHING = re.compile(r"(?i)(nan?|n/a|null|none|no_?box|\[\s*\])?")
# What NumPy and torch print around a list or a number, and the point that ends 7.
_WRAPPING = re.compile(r"(?:np\.\w+|array|tensor)\(([^()]*?)(?:,\s*(?:dtype|device)=[^()]*)?\)")
_BARE_POINT = re.compile(r"(?<=\d)\.(?!\w)")
_SLACK = 0.01  # of an image's side, by which a box that fits may pass its edge, and a pixel more
_MANY = 50  # boxes, whose numbers are related by more than chance
_CLEAR_LEAD = 3  # boxes, by which a format that is not the customary one must fit better

Boxes = NDArray[np.float64]


def is_blank(cell: object) -> bool:
    """Whether a cell says that there is nothing."""
    if isinstance(cell, str):
        return len(cell) < 7 and bool(_NOTHING.fullmatch(cell))
    return cell is None or cell == [] or (isinstance(cell, float) and isnan(cell))


def parsed(cell: Any) -> Any:
    """Return the list or dict that a text spells as JSON, Python or NumPy do, or else the cell."""
    if isinstance(cell, str) and cell.startswith(("[", "{", "(")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
        python = _BARE_POINT.sub("", _WRAPPING.sub(r"\1", _WRAPPING.sub(r"\1", cell)))
        python = python.translate(str.maketrans("'()", '"[]'))
        for text in (python, re.sub(r"(?<=[\d\]])\s+(?=[-\d\[])", ",", python)):
            with suppress(ValueError, RecursionError):
                return json.loads(re.sub(r",\s*\]", "]", text))
    return cell


def objects_in(row: Record, heading: str) -> list[Record]:
    """Return the objects in a cell that may hold several, each with its own values."""
    cell = parsed(row.get(heading))
    if is_blank(cell):
        return []
    if isinstance(cell, str):
        return _objects_in_words(re.findall(r"[^\s,;|\[\]()]+", cell))
    if isinstance(cell, dict):  # Hugging Face's has a list for each field
        lists = {key: own for key, own in cell.items() if isinstance(own, list)}
        if not lists or any("box" in key and own and _is_box(own) for key, own in lists.items()):
            return [cell]
        count = max(map(len, lists.values()))
        cell = [{key: own[k] for key, own in lists.items() if own[k:]} for k in range(count)]
    if not isinstance(cell, list) or (cell and _is_box(cell)):
        return [{BOX: cell}]
    beside = lists_beside(row, heading, len(cell))
    objects = (each if isinstance(each, dict) else {BOX: each} for each in cell)
    return [
        {key: own[k] for key, own in beside.items()} | _with_inner_box(each)
        for k, each in enumerate(objects)
    ]


def lists_beside(row: Record, heading: str, count: int) -> dict[str, list[Any]]:
    """Return a row's other cells that hold a value for each of its objects."""
    cells = ((key, parsed(cell)) for key, cell in row.items() if key != heading)
    return {key: own for key, own in cells if isinstance(own, list) and len(own) == count}


def _is_box(values: list[Any]) -> bool:
    return not any(isinstance(each, list | dict) for each in values)


def _with_inner_box(own: Record) -> Record:
    inner = next((key for key in own if "box" in key and isinstance(own[key], dict)), None)
    return own if inner is None else {k: v for k, v in own.items() if k != inner} | own[inner]


def _objects_in_words(words: list[str]) -> list[Record]:
    """Kaggle's strings repeat four numbers, perhaps after a class, a score, or both."""
    values = list(map(number, words))
    for before in ((), ("score",), (CLASS,), (CLASS, "score")):
        step = len(before) + 4
        is_named = CLASS in before or not any(map(isnan, values[::step]))
        if len(words) % step or not is_named:
            continue
        if any(isnan(own) for k, own in enumerate(values) if k % step):
            continue
        if "score" in before and not all(0 <= own <= 1 for own in values[len(before) - 1 :: step]):
            continue
        if before == ("score",) and all("." not in own for own in words[::step]):
            continue
        groups = (words[k : k + step] for k in range(0, len(words), step))
        return [dict(zip(before, own, strict=False)) | {BOX: own[-4:]} for own in groups]
    return [{BOX: words}]


def as_corners(values: Sequence[Any], format: str) -> list[Any]:
    """Return left, top, right and bottom, from four numbers or four arrays of them."""
    a, b, c, d = values
    if format == "cxcywh":
        return [a - c / 2, b - d / 2, a + c / 2, b + d / 2]
    return (
        [a, b, a + c, b + d]
        if format == "xywh"
        else [b, a, d, c]
        if format == "yxyx"
        else [a, b, c, d]
    )


def in_pixels(
    values: Sequence[float], format: str, fractions: bool, size_wh: Sequence[int]
) -> list[float]:
    """Return a box's left, top, right and bottom in an image of this size."""
    corners = as_corners(values, format)
    return [own * size_wh[k % 2] for k, own in enumerate(corners)] if fractions else corners


def are_fractions(boxes: Boxes) -> bool:
    """Whether boxes are given as shares of their images' sides. A few may be faulty."""
    return bool(len(boxes)) and float(np.mean(boxes.max(axis=1) <= 1.5)) > 0.5


def _end_soon_after_starting(boxes: Boxes) -> bool:
    """Whether the last two numbers follow the first two closely, as widths and heights do not."""
    return len(boxes) >= _MANY and float(np.mean(boxes[:, 2:] < 1.5 * boxes[:, :2])) > 0.5


def weigh_formats(
    boxes: Boxes, sizes_wh: Boxes, formats: Sequence[str], customary: Sequence[str]
) -> tuple[str, Question | None]:
    """Choose the format under which boxes lie inside their images. Ask if that is not clear.

    Args:
        boxes: (N, 4), as they are written.
        sizes_wh: (N, 2), infinite where an image is missing.
        formats: Those that the columns' names allow, the likeliest first.
        customary: Those of them that need no more evidence than that they fit. Without any,
            there is always a question.
    """
    sides = np.ones_like(sizes_wh) if are_fractions(boxes) else sizes_wh
    slack = _SLACK * np.where(np.isinf(sides), 0, sides) + (sides is sizes_wh)
    misfits = {}
    for format in formats:
        corners = np.column_stack(as_corners(list(boxes.T), format))
        low, high = corners[:, :2], corners[:, 2:]
        fits = (low >= -slack) & (low < high) & (high <= sides + slack)
        misfits[format] = int((~fits.all(axis=1)).sum())
    least = min(misfits.values())
    fitting = [own for own in formats if misfits[own] <= 1.5 * least + len(boxes) // 200]
    if "xyxy" in fitting and customary and _end_soon_after_starting(boxes):
        customary = ["xyxy"]
    best, *rivals = [own for own in fitting if own in customary] or fitting
    is_narrow = any(misfits[own] - misfits[best] < _CLEAR_LEAD for own in customary if own != best)
    is_poor = 2 * least > len(boxes)
    if len(formats) == 1 or not len(boxes):
        return best, None
    if len(fitting) == 1 and not is_poor and customary and (best in customary or not is_narrow):
        return best, None
    shown = sorted(formats, key=lambda own: (own != best, misfits[own]))
    if rivals:
        shown = [own for own in shown if own in fitting]
    options = {
        own: f"{BOX_FORMATS[own].capitalize()}. {len(boxes) - misfits[own]:,} of {len(boxes):,} "
        "boxes fit their images."
        for own in shown
    }
    return best, Question("format", options, "open" if rivals else "assumed")
