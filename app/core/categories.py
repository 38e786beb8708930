"""One table of categories for all the splits, and what the splits disagree on."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from .ids import unique_ids
from .splits import Category, Finding, Rows, Split


def merge_categories(splits: Sequence[Split]) -> tuple[pa.Table, list[Rows]]:
    """Match categories across splits by name, and keep namesakes within a split apart.

    Returns the table, and for each split the table's row for each of its own categories.
    """
    rows: dict[tuple[str, int], int] = {}
    merged: list[Category] = []
    split_rows: list[Rows] = []
    for split in splits:
        uses: Counter[str] = Counter()
        own = []
        for category in split.categories:
            uses[category.name] += 1
            own.append(rows.setdefault((category.name, uses[category.name]), len(rows)))
            if own[-1] == len(merged):
                merged.append(category)
            elif category.keypoints and not merged[own[-1]].keypoints:
                merged[own[-1]] = merged[own[-1]].posed_as(category)
        split_rows.append(np.array(own, np.int32))

    namesakes = Counter(category.name for category in merged)
    names = [c.name if namesakes[c.name] == 1 else f"{c.name} (id {c.source_id})" for c in merged]
    unique, _ = unique_ids(pa.array(names, pa.string()), np.zeros(len(names), int), [""], str)
    table = pa.table(
        {
            "id": pa.array([category.source_id for category in merged], pa.string()),
            "name": unique,
            "source_name": pa.array([category.name for category in merged], pa.string()),
            "supercategory": pa.array([category.supercategory for category in merged], pa.string()),
            "keypoints": pa.array([c.keypoints for c in merged], pa.list_(pa.string())),
            "skeleton": pa.array([c.skeleton for c in merged], pa.list_(pa.list_(pa.int32()))),
        }
    )
    return table, split_rows


def clashing_category_ids(splits: Sequence[Split]) -> Iterator[tuple[int, Finding]]:
    """Yield each split's number with its first ID that an earlier split uses otherwise."""
    named: dict[str, tuple[str, str]] = {}
    for k, split in enumerate(splits):
        for category in split.categories:
            name, where = named.get(category.source_id, (category.name, ""))
            if name != category.name:
                message = (
                    f"Category ID {category.source_id} is {category.name} here, but {name} in "
                    f"{where}. They are joined by name here; give both files the same IDs."
                )
                yield k, Finding("category-ids-differ", "warning", message)
                break
        named = {c.source_id: (c.name, split.file) for c in split.categories} | named


def clashing_keypoints(splits: Sequence[Split]) -> Iterator[tuple[int, Finding]]:
    """Yield a split's number with each category whose points an earlier split names otherwise."""
    named: dict[str, tuple[tuple[str, ...], str]] = {}
    for k, split in enumerate(splits):
        posed = {c.name: (c.keypoints, split.file) for c in split.categories if c.keypoints}
        for name in posed:
            if name in named and named[name][0] != posed[name][0]:
                message = (
                    f"Category {name} has other keypoints here than in {named[name][1]}, whose "
                    "names and skeleton are shown. Give both files the same list."
                )
                yield k, Finding("keypoint-names-differ", "warning", message)
        named = posed | named
