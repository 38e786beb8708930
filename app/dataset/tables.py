"""Join a reader's splits into the dataset's four tables. `docs/python.md` lists the columns."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from .box_checks import check_boxes
from .categories import clashing_category_ids, clashing_keypoints, merge_categories
from .ids import unique_ids
from .splits import Finding, Rows, Split

ITEM_DETAILS = {
    "file_name": pa.string(),
    "url": pa.string(),
    "credit_url": pa.string(),
    "licence": pa.string(),
    "licence_url": pa.string(),
    "annotation_file": pa.string(),  # where each image has its own
    "captions": pa.list_(pa.string()),
    "caption_records": pa.list_(pa.int32()),
    "segments_file": pa.string(),  # a panoptic PNG,
    "segments_record": pa.int32(),  # and the annotation that names it
}
SEVERITIES = ("error", "warning", "info")
FINDINGS_SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("code", "severity", "item", "object", "message", "file")]
    + [(name, pa.int32()) for name in ("line", "item_row", "record")]
)


@dataclass(frozen=True)
class Tables:
    items: pa.Table
    objects: pa.Table  # sorted by item, and in file order within an item
    categories: pa.Table
    findings: pa.Table


def assemble(splits: Sequence[Split]) -> Tables:
    names = [split.name for split in splits]
    item_counts = [len(split.items.source_ids) for split in splits]
    object_counts = [len(split.objects.source_ids) for split in splits]
    first_items, first_objects = np.cumsum([0, *item_counts]), np.cumsum([0, *object_counts])
    item_splits = np.repeat(np.arange(len(splits), dtype=np.int32), item_counts)
    categories, category_rows = merge_categories(splits)

    item_source_ids = pa.concat_arrays([split.items.source_ids for split in splits])
    item_ids, _ = unique_ids(
        item_source_ids,
        item_splits,
        names,
        lambda row: f"{names[item_splits[row]]}/{row - first_items[item_splits[row]]}",
    )

    owners = _join(split.objects.items + first_items[k] for k, split in enumerate(splits))
    order = _order_by(owners)
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    per_item = np.bincount(owners, minlength=len(item_ids))
    offsets = np.cumsum(per_item) - per_item
    object_source_ids = pa.concat_arrays([split.objects.source_ids for split in splits])
    object_ids, repeats = unique_ids(
        _wanted_ids(splits, object_source_ids),
        item_splits[owners],
        names,
        lambda row: f"{item_ids[owners[row]]}/{places[row] - offsets[owners[row]]}",
    )

    def category_column(rows: Rows) -> pa.Array:
        indices = pa.array(rows, mask=rows < 0)
        return pa.DictionaryArray.from_arrays(indices, categories["name"].combine_chunks())

    sizes_wh = _join(split.items.sizes_wh for split in splits)
    labels = _join(
        np.full(count, -1)
        if split.items.labels is None
        else np.append(rows, -1)[split.items.labels]
        for split, rows, count in zip(splits, category_rows, item_counts, strict=True)
    )
    items = pa.table(
        {
            "id": item_ids,
            "source_id": item_source_ids,
            "split": pa.DictionaryArray.from_arrays(item_splits, pa.array(names)),
            "also_in": pa.concat_arrays([_also_in(split) for split in splits]),
            "width": sizes_wh[:, 0],
            "height": sizes_wh[:, 1],
            "category": category_column(labels),
            **{name: _detail(splits, name) for name in ITEM_DETAILS},
            "first_object": offsets,
            "object_count": per_item.astype(np.int32),
            "record": _join(split.items.records for split in splits),
        },
        metadata={"split_files": json.dumps([split.file for split in splits])},
    )

    def in_order(field: str) -> np.ndarray:
        return np.concatenate([getattr(s.objects, field) for s in splits]).take(order, axis=0)

    object_categories = _join(
        rows[split.objects.categories] for split, rows in zip(splits, category_rows, strict=True)
    )
    sorted_ids, sorted_owners = object_ids.take(order), owners[order]
    numbered = all(split.objects.lines is not None for split in splits)
    unchanged = object_ids is object_source_ids
    objects = pa.table(
        {
            "id": sorted_ids,
            "source_id": sorted_ids if unchanged else object_source_ids.take(order),
            "item_id": item_ids.take(sorted_owners),
            "category": category_column(object_categories[order]),
            "bbox": pa.FixedSizeListArray.from_arrays(in_order("boxes_xywh").ravel(), 4),
            "area": in_order("areas"),
            "crowd": in_order("crowd"),
            "ignore": in_order("ignore"),
            "item_row": sorted_owners,
            "record": in_order("records"),
            "line": in_order("lines") if numbered else pa.nulls(len(order)),
            "pose_record": _pose_records(splits, order),
        }
    )

    found = [[*split.findings, *check_boxes(split)] for split in splits]
    for k, finding in (*clashing_category_ids(splits), *clashing_keypoints(splits)):
        found[k].append(finding)
    for row in repeats:
        k = item_splits[owners[row]]
        message = (
            f"Annotation ID {object_source_ids[row]} is used more than once, and pycocotools keeps "
            f"only the last. This one is shown as {object_ids[row]}; give it an ID of its own."
        )
        found[k].append(
            Finding("repeated-object-id", "error", message, object=row - first_objects[k])
        )

    findings = []
    for k, split in enumerate(splits):
        for finding in found[k]:
            item = None if finding.item is None else finding.item + first_items[k]
            record, line, object_id = finding.record, finding.line, None
            if finding.object is not None:
                row = finding.object + first_objects[k]
                item, object_id = owners[row], object_ids[row].as_py()
                record = split.objects.records[finding.object]
                line = line or objects["line"][places[row]].as_py()
            elif finding.item is not None:
                record = split.items.records[finding.item]
            item_id = None if item is None else item_ids[item].as_py()
            columns = {"item": item_id, "object": object_id, "item_row": item, "record": record}
            own_file = None if item is None else items["annotation_file"][item].as_py()
            place = {"file": finding.file or own_file or split.file, "line": line}
            findings.append(vars(finding) | columns | place)
    findings.sort(key=lambda finding: SEVERITIES.index(finding["severity"]))
    return Tables(items, objects, categories, pa.Table.from_pylist(findings, FINDINGS_SCHEMA))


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
    for place, rows in enumerate(others.values()):
        listed[rows, place] = True
    names = pa.array(others, pa.string()).take(np.nonzero(listed)[1])
    return pa.ListArray.from_arrays(np.append(0, listed.sum(axis=1).cumsum()), names)
