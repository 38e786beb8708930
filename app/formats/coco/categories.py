"""The `categories` list of a COCO file, and the check of objects' keypoints against it."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from ...core.records import RecordWriter
from ...core.splits import Category, Finding, Rows, Split
from ...geometry.keypoints import VISIBILITIES, read_keypoints
from ..naming import plain_name
from .structs import CategoryRecord, Ids, decode_chunks

_DOUBTFUL = -1
_FREQUENCIES = {"r": "rare", "c": "common", "f": "frequent"}  # of LVIS


def read_categories(
    raws: list[msgspec.Raw], records: RecordWriter, findings: list[Finding]
) -> tuple[list[Category], Ids]:
    """Return the categories, and the IDs by which annotations may point to each."""
    listed: dict[tuple[str, str], tuple[CategoryRecord, int]] = {}
    for chunk in decode_chunks(raws, CategoryRecord, "categories", records, findings):
        for entry, record in zip(chunk.structs, chunk.records.tolist(), strict=True):
            name = "" if entry.name is None else plain_name(str(entry.name))
            name = name or f"category {entry.id}"
            listed.setdefault((str(entry.id), name), (entry, record))

    id_uses = Counter(source_id for source_id, _ in listed)
    name_uses = Counter(name for _, name in listed)
    categories, ids = [], []
    for (source_id, name), (entry, record) in listed.items():
        group = "" if entry.supercategory in (None, "none") else str(entry.supercategory)
        group = group or _FREQUENCIES.get(str(entry.frequency), "")
        points = tuple(map(str, entry.keypoints or ()))
        skeleton, fault = _read_skeleton(entry.skeleton, len(points))
        categories.append(Category(source_id, name, group, points, skeleton))
        if fault:
            message = f"The skeleton of {name} {fault}"
            findings.append(Finding("invalid-skeleton", "warning", message, record=record))
        ids.append(entry.id if id_uses[source_id] == 1 else None)
        if id_uses[source_id] > 1:
            message = f"Category {name} shares the ID {source_id} with another. Give it its own."
            findings.append(Finding("repeated-category-id", "error", message, record=record))
        if name_uses[name] > 1:
            message = (
                f"Category {source_id} shares the name {name} with another; they are kept apart. "
                "Rename or merge them."
            )
            findings.append(Finding("repeated-category-name", "warning", message, record=record))
    return categories, Ids.of(ids)


def _read_skeleton(given: object, count: int) -> tuple[tuple[tuple[int, int], ...], str | None]:
    """Return the pairs that can be drawn, counted from 0, and what is wrong with the list."""
    if not given or not count:
        return (), None
    try:
        pairs = msgspec.convert(given, list[tuple[int, int]], strict=False)
    except msgspec.ValidationError:
        return (), "is not drawn. Make it a list of pairs of keypoint numbers."
    low, high = min(map(min, pairs)), max(map(max, pairs))
    remedy = f"Number its keypoints from 1 to {count}."
    if low == 0 and high < count:
        return tuple(pairs), f"counts from 0, and is drawn so, but COCO's count from 1. {remedy}"
    if low == 0:
        fault = f"holds both 0 and {high}, so it may count from 0 or 1. It is not drawn. {remedy}"
        return (), fault
    valid = tuple((a - 1, b - 1) for a, b in pairs if min(a, b) >= 1 and max(a, b) <= count)
    if len(valid) < len(pairs):
        point = low if low < 1 else high
        return valid, f"has lines to keypoint {point}, which are not drawn. {remedy}"
    return valid, None


def point_count(keypoints: Any) -> int:
    """Count the points in a `keypoints` member, or return -1 if it needs a closer look."""
    try:
        whole = len(keypoints) % 3 == 0 and math.isfinite(sum(keypoints))
        valid = whole and VISIBILITIES.issuperset(keypoints[2::3])
        return len(keypoints) // 3 if valid else _DOUBTFUL
    except (TypeError, OverflowError, KeyError):
        return _DOUBTFUL


def check_poses(
    split: Split, objects: Rows, counts: Rows, keypoints: Callable[[int], object]
) -> list[Finding]:
    """Report invalid keypoints. A category that names no points gets numbers for them, in place.

    Args:
        objects: The rows of those that have keypoints.
        counts: For each of them, from `point_count`.
        keypoints: Gives the member by its index in `objects`; a valid one is never asked for.
    """
    categories, category_rows = split.categories, split.objects.categories[objects]
    counts = counts.copy()
    doubtful = np.flatnonzero(counts == _DOUBTFUL)
    for k in doubtful.tolist():
        given = keypoints(k)
        counts[k] = len(given) // 3 if isinstance(given, list) else 0

    named = np.array([len(category.keypoints) for category in categories], np.int32)
    unnamed = np.flatnonzero((counts > 0) & (named[category_rows] == 0))
    pairs = np.stack([category_rows[unnamed], counts[unnamed]], axis=1)
    kinds, uses = np.unique(pairs, axis=0, return_counts=True)
    for row, count in kinds[np.argsort(-uses, kind="stable")].tolist():
        if not named[row]:
            named[row] = count
            numbers = tuple(map(str, range(1, count + 1)))
            categories[row] = replace(categories[row], keypoints=numbers)

    expected, findings = named[category_rows], []
    for k in np.union1d(doubtful, np.flatnonzero((counts > 0) & (counts != expected))).tolist():
        reading = read_keypoints(keypoints(k), int(expected[k]))
        for problem in reading.problems:
            found = Finding("invalid-keypoints", "error", problem, object=objects[k])
            findings.append(found if reading.points is None else replace(found, severity="warning"))
    return findings
