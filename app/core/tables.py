"""Join a reader's splits into the dataset's tables. `docs/python.md` lists the columns."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..storage.cores import all_cores
from ..words import readable
from .box_checks import check_boxes
from .index import Origin, corners_column, whole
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


def assemble(splits: Sequence[Split]) -> dict[str, pa.Table]:
    """Join the splits: make IDs unique, sort objects by item, and add the findings about both.

    Returns:
        The tables of an `Index`, by name.
    """
    categories, category_rows = merge_categories([split.categories for split in splits])
    first_items = np.cumsum([0, *(len(split.items.source_ids) for split in splits)]).tolist()
    first_objects = np.cumsum([0, *(len(split.objects.source_ids) for split in splits)]).tolist()
    # A file's name may hold any bytes, and the tables only Unicode.
    names = [readable(split.name) for split in splits]
    files = json.dumps([readable(split.file) for split in splits])

    items = _joined(map(_item_columns, splits, category_rows))
    listed = _joined(map(_object_columns, splits, category_rows, first_items))  # in file order
    item_splits = np.repeat(np.arange(len(splits), dtype=np.int32), np.diff(first_items))
    owners = listed["item_row"].to_numpy()
    order = _order_by(owners)
    sorted_rows = np.empty_like(order)  # the table's row for each listed object
    sorted_rows[order] = np.arange(len(order))
    counts = np.bincount(owners, minlength=len(item_splits))
    offsets = np.cumsum(counts) - counts

    def invent_item_ids(rows: Rows) -> pa.Array:
        own = item_splits[rows]
        return _numbered(pa.array(names).take(own), rows - np.take(first_items, own))

    def invent_object_ids(rows: Rows) -> pa.Array:
        own = owners[rows]
        return _numbered(item_ids.take(own), sorted_rows[rows] - offsets[own])

    def named(category_rows: pa.Array) -> pa.Array:
        return pa.DictionaryArray.from_arrays(category_rows, categories["name"].combine_chunks())

    item_ids, _ = _unique_ids(items["id"], item_splits, names, invent_item_ids)
    items |= {
        "id": item_ids,
        "split": pa.DictionaryArray.from_arrays(item_splits, pa.array(names)),
        "category": named(items["category"]),
        "first_object": offsets,
        "object_count": counts.astype(np.int32),
    }
    with all_cores() as pool:  # numpy and Arrow let go of the GIL
        others = (name for name in listed if name != "id")
        taken = {name: pool.submit(listed[name].take, order) for name in others}
        taken["item_id"] = pool.submit(item_ids.take, owners[order])
        given = listed["id"]
        listed["id"], repeats = _unique_ids(given, item_splits[owners], names, invent_object_ids)
        found = [[*split.findings, *check_boxes(split)] for split in splits]
        is_as_given = listed["id"].equals(listed["source_id"])
        ids = taken["source_id"].result() if is_as_given else listed["id"].take(order)
        objects = {"id": ids} | {name: values.result() for name, values in taken.items()}
    objects["category"] = named(objects["category"])

    for k, finding in (*_clashing_category_ids(splits), *_clashing_keypoints(splits)):
        found[k].append(finding)
    for row in repeats:
        k = item_splits[owners[row]]
        message = (
            f"Annotation ID {listed['source_id'][row]} is used more than once, and pycocotools "
            f"keeps only the last. This one is shown as {listed['id'][row]}; give it an ID of "
            "its own."
        )
        found[k].append(
            Finding("repeated-object-id", "error", message, object=row - first_objects[k])
        )
    findings = [
        _moved(each, splits[k].file, first_items[k], sorted_rows[first_objects[k] :])
        for k, own in enumerate(found)
        for each in own
    ]
    findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    rejections = [
        each._asdict() | {"item": each.item + first_items[k]}
        for k, split in enumerate(splits)
        for each in split.rejections
    ]
    tables = pa.table(items, metadata={"split_files": files}), pa.table(objects)
    return {
        "items": tables[0],
        "objects": tables[1],
        "categories": categories,
        "findings": findings_table(*tables, findings),
        "rejections": pa.Table.from_pylist(rejections, _REJECTIONS_SCHEMA),
    }


def _moved(finding: Finding, file: str, first_item: int, object_rows: Rows) -> Finding:
    """Return a split's finding with the rows of the joined tables."""
    if finding.object is not None:
        return replace(finding, item=None, object=object_rows[finding.object])
    if finding.item is not None:
        return replace(finding, item=finding.item + first_item)
    return replace(finding, file=finding.file or file)


def _item_columns(split: Split, category_rows: Rows) -> dict[str, Any]:
    items, count = split.items, len(split.items.source_ids)
    absent = {name: pa.nulls(count, kind) for name, kind in ITEM_DETAILS.items()}
    labels = np.full(count, -1) if items.labels is None else items.labels
    return {
        "id": items.source_ids,
        "source_id": items.source_ids,
        "split": pa.nulls(count),  # `assemble` fills it, as it does `item_id`
        "also_in": _also_in(split),
        "width": items.sizes_wh[:, 0].astype(np.int32),
        "height": items.sizes_wh[:, 1].astype(np.int32),
        "category": pa.array(category_rows).take(_rows_or_null(labels)),
        **(absent | items.details),
        "record": items.records.astype(np.int32),
    }


def _object_columns(split: Split, category_rows: Rows, first_item: int) -> dict[str, Any]:
    objects, absent = split.objects, pa.nulls(len(split.objects.source_ids))
    poses = objects.pose_records
    return {
        "id": objects.ids or objects.source_ids,
        "source_id": objects.source_ids,
        "item_id": absent,
        "category": category_rows[objects.categories],
        "bbox": pa.FixedSizeListArray.from_arrays(objects.boxes_xywh.ravel(), 4),
        "area": objects.areas,
        "crowd": objects.crowd,
        "ignore": objects.ignore,
        "item_row": (objects.items + first_item).astype(np.int32, copy=False),
        "record": objects.records,
        "line": absent if objects.lines is None else objects.lines,
        "pose_record": absent if poses is None else _rows_or_null(poses),
        **({} if objects.corners is None else {"corners": corners_column(objects.corners)}),
    }


def _joined(parts: Iterable[dict[str, Any]]) -> dict[str, pa.Array]:
    """Put the splits' columns end to end. One that is null in a split takes the others' type."""
    table = pa.concat_tables(map(pa.table, parts), promote_options="permissive")
    return {name: whole(table, name) for name in table.column_names}


def _rows_or_null(rows: Rows) -> pa.Array:
    return pa.array(rows, pa.int32(), mask=rows < 0)


def findings_table(items: pa.Table, objects: pa.Table, findings: Iterable[Finding]) -> pa.Table:
    """Return findings as a table, with the IDs, file, line and record of what each is about."""
    listed = list(findings)

    def numbers(name: str) -> pa.Array:
        return pa.array(map(attrgetter(name), listed), pa.int32())

    def texts(name: str) -> pa.Array:
        return pa.array(
            [own and readable(own) for own in map(attrgetter(name), listed)], pa.string()
        )

    rows, others = numbers("object"), numbers("other")
    own = objects.select(["id", "item_row", "record", "line"]).take(rows)
    item_rows = pc.coalesce(numbers("item"), own["item_row"])
    item = items.select(["id", "split", "annotation_file", "record"]).take(item_rows)
    other_objects = pc.if_else(rows.is_valid(), others, None)
    other_items = pc.if_else(
        rows.is_valid(), pc.if_else(others.is_valid(), item_rows, None), others
    )
    splits = item["split"].combine_chunks().indices.fill_null(0)
    split_files = pa.array(json.loads(items.schema.metadata[b"split_files"])).take(splits)
    columns = {
        **{name: texts(name) for name in ("code", "severity", "message")},
        "item": item["id"],
        "object": own["id"],
        "file": pc.coalesce(texts("file"), item["annotation_file"], split_files),
        "line": pc.coalesce(numbers("line"), own["line"].cast(pa.int32())),
        "record": pc.coalesce(own["record"], item["record"], numbers("record")),
        "other_item": items["id"].take(other_items),
        "other_object": objects["id"].take(other_objects),
        "item_row": item_rows,
        "object_row": rows,
        "other_item_row": other_items,
        "other_object_row": other_objects,
    }
    return pa.table(columns, FINDINGS_SCHEMA)


def rows_in(table: pa.Table, name: str) -> Rows:
    """Return a column of rows, with -1 for null."""
    return np.asarray(table[name].fill_null(-1).to_numpy())


def has_code(findings: pa.Table, codes: Sequence[str]) -> NDArray[np.bool_]:
    return np.array(pc.is_in(findings["code"], pa.array(codes)).to_numpy(), np.bool_)


def findings_after_edits(findings: pa.Table, origin: Origin) -> pa.Table:
    """Give the source's findings the edited rows, and leave out those about anything removed."""
    kept = np.ones(len(findings), np.bool_)
    for name in ("item_row", "object_row", "other_item_row", "other_object_row"):
        old = rows_in(findings, name)
        new = (origin.new_items if "item" in name else origin.new_objects)[old]
        kept &= (old < 0) | (new >= 0)
        findings = findings.set_column(findings.column_names.index(name), name, _rows_or_null(new))
    return findings.filter(kept)


def _order_by(owners: Rows) -> Rows:
    """A stable argsort. Sorting (owner, row) keys is several times faster than numpy's own."""
    keys = (owners.astype(np.int64) << 32) | np.arange(len(owners))
    keys.sort()
    return keys & 0xFFFFFFFF


def _also_in(split: Split) -> pa.Array:
    """For each item, the names of the other splits that list it."""
    others = split.items.also_in
    listed = np.zeros((len(split.items.source_ids), len(others)), np.bool_)
    for column, rows in enumerate(others.values()):
        listed[rows, column] = True
    names = pa.array(others, pa.string()).take(np.nonzero(listed)[1])
    return pa.ListArray.from_arrays(np.append(0, listed.sum(axis=1).cumsum()), names)


def merge_categories(splits: Sequence[Sequence[Category]]) -> tuple[pa.Table, list[Rows]]:
    """Match categories across splits by name, and keep apart those of one split that share a name.

    Returns the table, and for each split the table's row for each of its own categories.
    """
    rows: dict[tuple[str, int], int] = {}
    merged: list[Category] = []
    split_rows: list[Rows] = []
    for split in splits:
        uses: Counter[str] = Counter()
        own = []
        for category in split:
            uses[category.name] += 1
            own.append(rows.setdefault((category.name, uses[category.name]), len(rows)))
            if own[-1] == len(merged):
                merged.append(category)
            elif category.keypoints and not merged[own[-1]].keypoints:
                merged[own[-1]] = merged[own[-1]].posed_as(category)
        split_rows.append(np.array(own, np.int32))

    name_uses = Counter(category.name for category in merged)
    names = [c.name if name_uses[c.name] == 1 else f"{c.name} (id {c.source_id})" for c in merged]
    unique, _ = _unique_ids(pa.array(names, pa.string()), np.zeros(len(names), int), [""], None)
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


def _numbered(stems: pa.Array, numbers: Rows) -> pa.Array:
    return pc.binary_join_element_wise(stems, pa.array(numbers).cast(pa.string()), "/")


def _unique_ids(
    source_ids: pa.Array,
    splits: Rows,
    split_names: Sequence[str],
    invent: Callable[[Rows], pa.Array] | None,
) -> tuple[pa.Array, list[int]]:
    """Return unique IDs, and the rows that repeat an earlier ID of their own split.

    An ID that several splits use becomes `split/ID`; its repeats within a split become `ID~2`,
    `ID~3` and so on; the rows without one get `invent(rows)`.
    """
    filled, missing = source_ids, source_ids.is_null().to_numpy(zero_copy_only=False)
    if invent and missing.any():
        filled = pc.replace_with_mask(source_ids, missing, invent(np.flatnonzero(missing)))
    if not (unusable := repeated(filled)).any():
        return filled, []
    if missing.any():
        unusable = repeated(source_ids) | missing
    rows: list[int] = np.flatnonzero(unusable).tolist()
    uses = list(zip(source_ids.take(rows).to_pylist(), splits[rows].tolist(), strict=True))
    split_count = Counter(source_id for source_id, _ in set(uses))
    taken = set(source_ids.filter(~unusable).to_pylist())
    seen: Counter[str] = Counter()
    qualified, repeats = [], []
    stems = filled.take(rows).to_pylist()
    for row, stem, (source_id, split) in zip(rows, stems, uses, strict=True):
        if source_id is not None:
            stem = f"{split_names[split]}/{stem}" if split_count[source_id] > 1 else stem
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
