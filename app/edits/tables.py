"""The index of an edited dataset. It shares with the source's every column that is unchanged."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..checks.listings import are_apart
from ..core.index import Edited, Index, Origin, corners_column, whole
from ..core.splits import Rows
from .findings import with_remaining_findings
from .records import EditedRecords, Record, plain_id
from .state import State

_MAX_RUNS = 500  # of neighbouring rows, up to which copying each run is quicker than each row

_SELDOM_READ = ("source_id", "item_id", "url", "credit_url", "licence", "licence_url")  # not copied


def edited_index(state: State, version: str, last: Index | None) -> Index:
    """`last` is the index of a state from which this one has grown, if there is one."""
    source = state.source
    categories = _category_records(state)
    live = np.array(state.live_categories, np.int32)
    table = pa.Table.from_pylist([categories[row] for row in live], source.categories.schema)
    new_rows = np.full(len(categories) + 1, -1, np.int32)  # the last is for "no label"
    new_rows[live] = np.arange(len(live))

    def labels(rows: Rows) -> pa.Array:
        rows = rows if len(live) == len(categories) else new_rows[rows]
        indices = pa.array(rows, mask=rows < 0) if rows.min(initial=0) < 0 else pa.array(rows)
        return pa.DictionaryArray.from_arrays(indices, whole(table, "name"), safe=False)

    items, objects, counts = _kept_rows(state)
    is_added = objects >= len(source.objects)
    origin = Origin(
        index=source,
        items=items,
        objects=np.where(is_added, -1, objects) if state.added else objects,
        categories=np.where(live < len(source.categories), live, -1),
        new_categories=new_rows[list(map(state.category_now, range(len(source.categories))))],
        item_edits=state.item_edits[items],
        object_edits=state.object_edits.take(objects),
    )
    item_columns = _item_columns(state, origin) | {
        "category": labels(state.item_categories[items]),
        "first_object": np.cumsum(counts) - counts,
        "object_count": counts,
    }
    object_columns = _object_columns(state, origin, objects, counts, last)
    object_columns["category"] = labels(state.object_categories.take(objects))
    files = json.dumps([*source.split_files, *state.split_names[len(source.split_names) :]])
    is_whole = source.pixels is None or len(items) == len(source.items)
    index = replace(
        source,
        version=version,
        items=pa.table(item_columns, metadata={"split_files": files}),
        objects=pa.table(object_columns).select(source.objects.column_names),
        categories=table,
        records=EditedRecords(source.records.texts, source.records.spans, state, categories),
        pixels=source.pixels if is_whole else np.asarray(source.pixels)[items],
        origin=origin,
    )
    return with_remaining_findings(index)


def _category_records(state: State) -> list[Record]:
    """Return a row of the table for each of the state's categories, even if it is gone."""
    rows: list[Record] = state.source.categories.to_pylist()
    by_name = {row["name"]: row for row in rows}
    ids = [plain_id(row["id"]) for row in rows]
    numbers = [each for each in ids if isinstance(each, int)]
    next_id = max(numbers, default=-1) + 1
    for place, key in enumerate(state.keys[len(rows) :]):
        posed = by_name.get(key.posed_as or "", {})
        own_id = str(next_id + place) if len(numbers) == len(ids) else key.name
        pose = {part: posed.get(part, []) for part in ("keypoints", "skeleton")}
        rows.append({"id": own_id, "name": None, "supercategory": "", **pose})
    return [
        row if row["name"] == name else row | {"name": name, "source_name": name}
        for row, name in zip(rows, state.names, strict=True)
    ]


def _kept_rows(state: State) -> tuple[Rows, Rows, Rows]:
    """Return the state's rows of the images and objects that are left, and each image's count."""
    source, count = state.source, len(state.source.objects)
    items = np.flatnonzero(state.item_edits < Edited.REMOVED).astype(np.int32)
    kept = state.object_edits[:count] < Edited.REMOVED
    lost = np.bincount(source.object_items[~kept], minlength=len(source.items))
    kept[source.objects_of_all(np.flatnonzero(state.item_edits >= Edited.REMOVED))] = False
    objects, counts = np.arange(count, dtype=np.int32)[kept], source.object_counts - lost
    if len(added := count + np.arange(len(state.added), dtype=np.int32)):
        added = added[state.is_present(added, True)]
        added = added[np.argsort(state.items_of(added), kind="stable")]
        owners = state.items_of(added)
        ends = source.first_objects[owners] + source.object_counts[owners]
        objects = np.insert(objects, np.searchsorted(objects, ends.astype(np.int32)), added)
        counts += np.bincount(owners, minlength=len(counts))
    return items, objects, counts[items].astype(np.int32)


def _taken(table: pa.Table, rows: Rows) -> dict[str, Any]:
    """Return the columns for some rows. Most edits leave a few long runs of them."""
    starts = np.flatnonzero(rows[1:] != rows[:-1] + 1) + 1
    if not len(rows) or len(starts) > _MAX_RUNS:
        table = table.take(rows)
    else:
        runs = zip(rows[np.append(0, starts)], np.diff([0, *starts, len(rows)]), strict=True)
        table = pa.concat_tables(table.slice(start, length) for start, length in runs)
    return _columns(table)


def _columns(table: pa.Table) -> dict[str, Any]:
    return {
        own: table[own] if own in _SELDOM_READ else whole(table, own) for own in table.column_names
    }


def _item_columns(state: State, origin: Origin) -> dict[str, Any]:
    source, rows = state.source, origin.items
    columns = _taken(source.items, rows)
    splits, names = state.item_splits[rows], state.split_names
    columns["split"] = pa.DictionaryArray.from_arrays(splits, pa.array(names))
    listed = columns["also_in"]
    moved = np.flatnonzero(origin.item_edits & np.uint8(Edited.CHANGED_SPLIT))
    if len(moved) and len(listed.flatten()):  # it stays in `trainval`, if that holds its new split
        others = listed.to_pylist()
        for row in moved.tolist():
            own = names[splits[row]]
            others[row] = [each for each in others[row] if each != own and not are_apart(each, own)]
        columns["also_in"] = pa.array(others, listed.type)
    if len(changed := np.flatnonzero(origin.item_edits & np.uint8(Edited.RELABELLED))):
        records = columns["record"].to_numpy().copy()
        records[changed] = len(source.records) + rows[changed]
        columns["record"] = records
    return columns


def _has_same_rows(last: Index, state: State, origin: Origin) -> bool:
    """As a state grows, rows are only added or removed. So it is enough to count them."""
    added = len(last.records.state.added) if isinstance(last.records, EditedRecords) else 0
    counts = len(origin.items), len(origin.objects), len(state.added)
    return (len(last.items), len(last.objects), added) == counts


def _object_columns(
    state: State, origin: Origin, rows: Rows, counts: Rows, last: Index | None
) -> dict[str, Any]:
    source = state.source
    table = source.objects.drop_columns(["category", "item_row", "bbox"])
    if state.added:
        plain = {"area": 0.0, "crowd": False, "ignore": False, "record": 0}
        added = [{"id": own.id, "item_id": source.item_id(own.item)} | plain for own in state.added]
        table = pa.concat_tables([table, pa.Table.from_pylist(added, table.schema)])
    if last and _has_same_rows(last, state, origin):
        columns = _columns(last.objects)
    else:
        columns = _taken(table, rows)
        columns["item_row"] = np.arange(len(counts), dtype=np.int32).repeat(counts)

    changed = np.flatnonzero(origin.object_edits != 0)
    reshaped = changed[origin.object_edits[changed] & np.uint8(Edited.RESHAPED) > 0]
    shapes = [state.shapes[row] for row in rows[reshaped].tolist()]
    own_boxes, boxes = np.reshape([shape.box for shape in shapes], (-1, 4)), source.boxes_xywh
    if last and "bbox" in columns and np.array_equal(last.boxes_xywh[reshaped], own_boxes):
        boxes = last.boxes_xywh
    elif shapes or len(rows) != len(boxes):
        boxes = boxes.take(rows, axis=0, mode="clip") if len(boxes) else np.empty((len(rows), 4))
        boxes[reshaped] = own_boxes
    if shapes:
        columns["area"] = columns["area"].to_numpy().copy()
        columns["area"][reshaped] = [shape.area for shape in shapes]
    if shapes and source.corners is not None:
        corners = source.corners.take(rows, axis=0, mode="clip")
        corners[reshaped] = np.reshape([own.corners or [np.nan] * 8 for own in shapes], (-1, 4, 2))
        columns["corners"] = corners_column(corners)
    columns["bbox"] = pa.FixedSizeListArray.from_arrays(boxes.ravel(), 4)

    columns["record"] = columns["record"].to_numpy().copy()
    columns["record"][changed] = len(source.records) + len(source.items) + rows[changed]
    if (poses := columns["pose_record"]).null_count < len(poses):  # theirs are in their records now
        numbers = poses.fill_null(-1).to_numpy()
        columns["pose_record"] = pa.array(numbers, mask=(numbers < 0) | (origin.object_edits > 0))
    return columns
