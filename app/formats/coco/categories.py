"""The `categories` list of a COCO file, with their keypoints and skeletons."""

from collections import Counter

import msgspec

from ...core.records import RecordWriter
from ...core.splits import Category, Finding
from ..naming import plain_name
from .structs import CategoryRecord, Ids, decode_chunks

_FREQUENCIES = {"r": "rare", "c": "common", "f": "frequent"}  # of LVIS


def read_categories(
    raws: list[msgspec.Raw], records: RecordWriter, findings: list[Finding]
) -> tuple[list[Category], Ids]:
    """Return the categories, and the IDs by which annotations may point to each."""
    listed: dict[tuple[str, str], tuple[CategoryRecord, int]] = {}
    for chunk in decode_chunks(raws, CategoryRecord, "categories", records, findings):
        for entry, record in zip(chunk.structs, chunk.records.tolist(), strict=True):
            name = (
                plain_name("" if entry.name is None else str(entry.name)) or f"category {entry.id}"
            )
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
        return (
            (),
            f"holds both 0 and {high}, so how it counts is unknown. It is not drawn. {remedy}",
        )
    sound = tuple((a - 1, b - 1) for a, b in pairs if min(a, b) >= 1 and max(a, b) <= count)
    if len(sound) < len(pairs):
        return (
            sound,
            f"has lines to keypoint {low if low < 1 else high}, which are not drawn. {remedy}",
        )
    return sound, None
