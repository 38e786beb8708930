"""Join a reader's splits into the dataset's tables. `docs/python.md` lists the columns."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
import pyarrow as pa

from .box_checks import check_boxes
from .ids import unique_ids
from .splits import Category, Finding, Rejection, Rows, Severity, Split

ITEM_DETAILS = {
    "file_name": pa.string(),
    "url": pa.string(),
    "credit_url": pa.string(),
    "licence": pa.string(),
    "licence_url": pa.string(),
    "annotation_file": pa.string(),  # where each image has its own
    "captions": pa.list_(pa.string()),
    "caption_records": pa.list_(pa.int32()),
    "segments_file": pa.string(),  # the name of a panoptic PNG
    "segments_record": pa.int32(),  # the annotation that names that PNG
}
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
FINDINGS_SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("code", "severity", "item", "object", "message", "file")]
    + [(name, pa.int32()) for name in ("line", "item_row", "record")]
)
_REJECTIONS_SCHEMA = pa.schema(
    (name, pa.int32() if name in ("item", "place") else pa.string()) for name in Rejection._fields
)


@dataclass(frozen=True)
class Tables:
    """A dataset's tables, each of which is a file of the index."""

    items: pa.Table
    objects: pa.Table  # sorted by item, and in file order within an item
    categories: pa.Table
    findings: pa.Table
    rejections: pa.Table  # a `Rejection` in each row


def assemble(splits: Sequence[Split]) -> Tables:
    """Join the splits: make IDs unique, sort objects by item, and add the findings about both."""
    rows = _Rows(splits)
    categories, category_rows = _merge_categories(splits)
    category_names = categories["name"].combine_chunks()
    items = _items_table(splits, rows, category_names, category_rows)
    objects, repeats = _objects_table(
        splits, rows, items["id"].chunk(0), category_names, category_rows
    )

    found = [[*split.findings, *check_boxes(split)] for split in splits]
    for k, finding in (*_clashing_category_ids(splits), *_clashing_keypoints(splits)):
        found[k].append(finding)
    for row in repeats:
        k, at = rows.item_splits[rows.owners[row]], rows.sorted_rows[row]
        message = (
            f"Annotation ID {objects['source_id'][at]} is used more than once, and pycocotools "
            f"keeps only the last. This one is shown as {objects['id'][at]}; give it an ID of "
            "its own."
        )
        found[k].append(
            Finding("repeated-object-id", "error", message, object=row - rows.first_objects[k])
        )
    findings = _findings_table(splits, rows, found, items, objects)
    return Tables(items, objects, categories, findings, _rejections_table(splits, rows))


class _Rows:
    """Where each split's rows go. Objects are numbered as the splits list them."""

    def __init__(self, splits: Sequence[Split]) -> None:
        item_counts = [len(split.items.source_ids) for split in splits]
        self.split_names = [split.name for split in splits]
        self.first_items = np.cumsum([0, *item_counts])  # for each split
        self.first_objects = np.cumsum([0, *(len(split.objects.source_ids) for split in splits)])
        self.item_splits = np.repeat(np.arange(len(splits), dtype=np.int32), item_counts)
        self.owners = _join(s.objects.items + self.first_items[k] for k, s in enumerate(splits))
        self.order = _order_by(self.owners)  # the object for each row of the table
        self.sorted_rows = np.empty_like(self.order)  # the table's row for each object
        self.sorted_rows[self.order] = np.arange(len(self.order))
        self.object_counts = np.bincount(self.owners, minlength=len(self.item_splits))
        self.offsets = np.cumsum(self.object_counts) - self.object_counts  # for each item


def _items_table(
    splits: Sequence[Split], rows: _Rows, category_names: pa.Array, category_rows: list[Rows]
) -> pa.Table:
    def invent_id(row: int) -> str:
        split = rows.item_splits[row]
        return f"{rows.split_names[split]}/{row - rows.first_items[split]}"

    source_ids = pa.concat_arrays([split.items.source_ids for split in splits])
    ids, _ = unique_ids(source_ids, rows.item_splits, rows.split_names, invent_id)
    sizes_wh = _join(split.items.sizes_wh for split in splits)
    labels = _join(map(_labels, splits, category_rows))
    return pa.table(
        {
            "id": ids,
            "source_id": source_ids,
            "split": pa.DictionaryArray.from_arrays(rows.item_splits, pa.array(rows.split_names)),
            "also_in": pa.concat_arrays([_also_in(split) for split in splits]),
            "width": sizes_wh[:, 0],
            "height": sizes_wh[:, 1],
            "category": _category_column(labels, category_names),
            **{name: _detail(splits, name) for name in ITEM_DETAILS},
            "first_object": rows.offsets,
            "object_count": rows.object_counts.astype(np.int32),
            "record": _join(split.items.records for split in splits),
        },
        metadata={"split_files": json.dumps([split.file for split in splits])},
    )


def _objects_table(
    splits: Sequence[Split],
    rows: _Rows,
    item_ids: pa.Array,
    category_names: pa.Array,
    category_rows: list[Rows],
) -> tuple[pa.Table, list[int]]:
    """Return the table, and the objects that repeat an earlier ID of their split."""
    owners, order = rows.owners, rows.order

    def invent_id(row: int) -> str:
        return f"{item_ids[owners[row]]}/{rows.sorted_rows[row] - rows.offsets[owners[row]]}"

    def in_order(field: str) -> np.ndarray:
        return np.concatenate([getattr(s.objects, field) for s in splits]).take(order, axis=0)

    source_ids = pa.concat_arrays([split.objects.source_ids for split in splits])
    ids, repeats = unique_ids(
        _wanted_ids(splits, source_ids), rows.item_splits[owners], rows.split_names, invent_id
    )
    categories = _join(
        own[split.objects.categories] for split, own in zip(splits, category_rows, strict=True)
    )
    sorted_ids, sorted_owners = ids.take(order), owners[order]
    have_lines = all(split.objects.lines is not None for split in splits)
    table = pa.table(
        {
            "id": sorted_ids,
            "source_id": sorted_ids if ids is source_ids else source_ids.take(order),
            "item_id": item_ids.take(sorted_owners),
            "category": _category_column(categories[order], category_names),
            "bbox": pa.FixedSizeListArray.from_arrays(in_order("boxes_xywh").ravel(), 4),
            "area": in_order("areas"),
            "crowd": in_order("crowd"),
            "ignore": in_order("ignore"),
            "item_row": sorted_owners,
            "record": in_order("records"),
            "line": in_order("lines") if have_lines else pa.nulls(len(order)),
            "pose_record": _pose_records(splits, order),
        }
    )
    return table, repeats


def _findings_table(
    splits: Sequence[Split],
    rows: _Rows,
    found: list[list[Finding]],
    items: pa.Table,
    objects: pa.Table,
) -> pa.Table:
    """Give each split's findings the IDs, file and line of what they are about; errors first."""
    item_ids, annotation_files = items["id"], items["annotation_file"]
    object_ids, lines = objects["id"], objects["line"]
    findings = []
    for k, split in enumerate(splits):
        for finding in found[k]:
            columns = vars(finding) | {"file": finding.file or split.file}
            item = None
            if finding.object is not None:
                row = finding.object + rows.first_objects[k]
                item = rows.owners[row]
                columns["object"] = object_ids[rows.sorted_rows[row]].as_py()
                columns["record"] = split.objects.records[finding.object]
                columns["line"] = finding.line or lines[rows.sorted_rows[row]].as_py()
            elif finding.item is not None:
                item = finding.item + rows.first_items[k]
                columns["record"] = split.items.records[finding.item]
            if item is not None:
                columns["item"] = item_ids[item].as_py()
                columns["item_row"] = item
                columns["file"] = finding.file or annotation_files[item].as_py() or split.file
            findings.append(columns)
    findings.sort(key=lambda finding: SEVERITIES.index(finding["severity"]))
    return pa.Table.from_pylist(findings, FINDINGS_SCHEMA)


def _rejections_table(splits: Sequence[Split], rows: _Rows) -> pa.Table:
    rejections = [
        each._asdict() | {"item": each.item + first}
        for split, first in zip(splits, rows.first_items.tolist(), strict=False)
        for each in split.rejections
    ]
    return pa.Table.from_pylist(rejections, _REJECTIONS_SCHEMA)


def _labels(split: Split, category_rows: Rows) -> Rows:
    """Return each item's row among the merged categories, or -1."""
    if split.items.labels is None:
        return np.full(len(split.items.source_ids), -1)
    return np.append(category_rows, -1)[split.items.labels]  # so that the label -1 stays -1


def _category_column(rows: Rows, names: pa.Array) -> pa.Array:
    return pa.DictionaryArray.from_arrays(pa.array(rows, mask=rows < 0), names)


def _wanted_ids(splits: Sequence[Split], source_ids: pa.Array) -> pa.Array:
    if all(split.objects.ids is None for split in splits):
        return source_ids
    return pa.concat_arrays([split.objects.ids or split.objects.source_ids for split in splits])


def _pose_records(splits: Sequence[Split], order: Rows) -> pa.Array:
    parts = [split.objects for split in splits]
    if all(part.pose_records is None for part in parts):
        return pa.nulls(len(order))
    records = _join(
        np.full(len(part.records), -1) if part.pose_records is None else part.pose_records
        for part in parts
    )[order]
    return pa.array(records, mask=records < 0)


def _join(parts: Iterable[Rows]) -> Rows:
    return np.concatenate(list(parts)).astype(np.int32, copy=False)


def _order_by(owners: Rows) -> Rows:
    """A stable argsort. Sorting (owner, row) keys is several times faster than numpy's own."""
    keys = (owners.astype(np.int64) << 32) | np.arange(len(owners))
    keys.sort()
    return keys & 0xFFFFFFFF


def _detail(splits: Sequence[Split], name: str) -> pa.Array:
    return pa.concat_arrays(
        [
            split.items.details.get(name, pa.nulls(len(split.items.source_ids), ITEM_DETAILS[name]))
            for split in splits
        ]
    )


def _also_in(split: Split) -> pa.Array:
    """For each item, the names of the other splits that list it."""
    others = split.items.also_in
    listed = np.zeros((len(split.items.source_ids), len(others)), np.bool_)
    for column, rows in enumerate(others.values()):
        listed[rows, column] = True
    names = pa.array(others, pa.string()).take(np.nonzero(listed)[1])
    return pa.ListArray.from_arrays(np.append(0, listed.sum(axis=1).cumsum()), names)


def _merge_categories(splits: Sequence[Split]) -> tuple[pa.Table, list[Rows]]:
    """Match categories across splits by name, and keep apart those of one split that share a name.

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

    name_uses = Counter(category.name for category in merged)
    names = [c.name if name_uses[c.name] == 1 else f"{c.name} (id {c.source_id})" for c in merged]
    unique, _ = unique_ids(pa.array(names, pa.string()), np.zeros(len(names), int), [""], str)
    table = pa.table(
        {
            "id": pa.array([category.source_id for category in merged], pa.string()),
            "name": unique,
            "source_name": pa.array([category.name for category in merged], pa.string()),
            "supercategory": pa.array([category.supercategory for category in merged], pa.string()),
            "keypoints": pa.array([c.keypoints for c in merged], pa.list_(pa.string())),
            "skeleton": pa.array([c.skeleton for c in merged], pa.list_(pa.list_(pa.int32()))),
            "class_index": pa.array([c.class_index for c in merged], pa.int32()),
        }
    )
    return table, split_rows


def _clashing_category_ids(splits: Sequence[Split]) -> Iterator[tuple[int, Finding]]:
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


def _clashing_keypoints(splits: Sequence[Split]) -> Iterator[tuple[int, Finding]]:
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
