"""Join a reader's splits into the dataset's tables. `docs/python.md` lists the columns."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..words import readable
from .box_checks import check_boxes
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
    + [(name, pa.string()) for name in ("other_item", "other_object")]
    + [(name, pa.int32()) for name in ("object_row", "other_item_row", "other_object_row")]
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
    findings = [rows.moved(each, k, splits[k]) for k, own in enumerate(found) for each in own]
    findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    table = findings_table(items, objects, findings)
    return Tables(items, objects, categories, table, _rejections_table(splits, rows))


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

    def moved(self, finding: Finding, number: int, split: Split) -> Finding:
        """Return a split's finding with the rows of the joined tables."""
        if finding.object is not None:
            row = self.sorted_rows[finding.object + self.first_objects[number]]
            return replace(finding, item=None, object=row)
        if finding.item is not None:
            return replace(finding, item=finding.item + self.first_items[number])
        return replace(finding, file=finding.file or split.file)


def _items_table(
    splits: Sequence[Split], rows: _Rows, category_names: pa.Array, category_rows: list[Rows]
) -> pa.Table:
    def invent_id(row: int) -> str:
        split = rows.item_splits[row]
        return f"{rows.split_names[split]}/{row - rows.first_items[split]}"

    source_ids = pa.concat_arrays([split.items.source_ids for split in splits])
    ids, _ = _unique_ids(source_ids, rows.item_splits, rows.split_names, invent_id)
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
    ids, repeats = _unique_ids(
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


def findings_table(items: pa.Table, objects: pa.Table, findings: Iterable[Finding]) -> pa.Table:
    """Return findings as a table, with the IDs, file, line and record of what each is about."""
    listed = list(findings)

    def column(name: str, kind: pa.DataType) -> pa.Array:
        return pa.array([getattr(finding, name) for finding in listed], kind)

    rows, others = column("object", pa.int32()), column("other", pa.int32())
    own = objects.select(["id", "item_row", "record", "line"]).take(rows)
    item_rows = pc.coalesce(column("item", pa.int32()), own["item_row"])
    item = items.select(["id", "split", "annotation_file", "record"]).take(item_rows)
    other_objects = pc.if_else(rows.is_valid(), others, None)
    other_items = pc.if_else(
        rows.is_valid(), pc.if_else(others.is_valid(), item_rows, None), others
    )
    splits = item["split"].combine_chunks().indices.fill_null(0)
    split_files = pa.array(json.loads(items.schema.metadata[b"split_files"])).take(splits)
    columns = {
        **{name: column(name, pa.string()) for name in ("code", "severity")},
        "message": pa.array([readable(each.message) for each in listed], pa.string()),
        "item": item["id"],
        "object": own["id"],
        "file": pc.coalesce(column("file", pa.string()), item["annotation_file"], split_files),
        "line": pc.coalesce(column("line", pa.int32()), own["line"].cast(pa.int32())),
        "record": pc.coalesce(own["record"], item["record"], column("record", pa.int32())),
        "other_item": items["id"].take(other_items),
        "other_object": objects["id"].take(other_objects),
        "item_row": item_rows,
        "object_row": rows,
        "other_item_row": other_items,
        "other_object_row": other_objects,
    }
    return pa.table(columns, FINDINGS_SCHEMA)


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
    unique, _ = _unique_ids(pa.array(names, pa.string()), np.zeros(len(names), int), [""], str)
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


def repeated(ids: pa.Array) -> NDArray[np.bool_]:
    """Mark every ID that occurs more than once. Missing IDs are not marked."""
    with suppress(pa.ArrowInvalid):  # numbers sort several times as fast as text is hashed
        numbers = np.sort(ids.drop_null().cast(pa.int64()).to_numpy())
        if not (numbers[1:] == numbers[:-1]).any():
            return np.zeros(len(ids), np.bool_)
    encoded = ids.dictionary_encode()
    if len(encoded.dictionary) == len(ids) - ids.null_count:
        return np.zeros(len(ids), np.bool_)
    codes = encoded.indices.fill_null(len(encoded.dictionary)).to_numpy()
    return np.asarray((np.bincount(codes)[codes] > 1) & (codes < len(encoded.dictionary)))


def _unique_ids(
    source_ids: pa.Array, splits: Rows, split_names: Sequence[str], invent: Callable[[int], str]
) -> tuple[pa.Array, list[int]]:
    """Return unique IDs, and the rows that repeat an earlier ID of their own split.

    An ID that several splits use becomes `split/ID`; its repeats within a split become `ID~2`,
    `ID~3` and so on; a row without one gets `invent(row)`.
    """
    unusable = repeated(source_ids) | source_ids.is_null().to_numpy(zero_copy_only=False)
    if not unusable.any():
        return source_ids, []
    rows: list[int] = np.flatnonzero(unusable).tolist()
    uses = list(zip(source_ids.take(rows).to_pylist(), splits[rows].tolist(), strict=True))
    split_count = Counter(source_id for source_id, _ in set(uses))
    taken = set(source_ids.filter(~unusable).to_pylist())
    seen: Counter[str] = Counter()
    qualified, repeats = [], []
    for row, (source_id, split) in zip(rows, uses, strict=True):
        if source_id is None:
            stem = invent(row)
        else:
            stem = f"{split_names[split]}/{source_id}" if split_count[source_id] > 1 else source_id
            if seen[stem]:
                repeats.append(row)
        seen[stem] += 1
        new_id = stem if seen[stem] == 1 else f"{stem}~{seen[stem]}"
        while new_id in taken:
            seen[stem] += 1
            new_id = f"{stem}~{seen[stem]}"
        taken.add(new_id)
        qualified.append(new_id)
    return pc.replace_with_mask(source_ids, unusable, pa.array(qualified, pa.string())), repeats
