"""A selection as a flat table, with a row for each object, prediction or image."""

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..anchors.audit.analysis import Recipes, audit_of, sweep_of, versus_audit_of
from ..anchors.audit.report import detailed_table
from ..anchors.verdicts import VERDICTS
from ..attributes.fields import attributes_of
from ..core.index import Index
from ..core.predictions import OUTCOMES
from ..core.ranges import SIZES, size_classes
from ..core.selection import Selection
from ..core.splits import Rows
from ..formats.export_names import without_local_paths, without_paths
from ..geometry.iou import Floats
from ..progress import Progress
from ..saved.fingerprints import NOWHERE
from ..saved.flags import flagged_if_readable
from ..saved.schema import Flag
from .options import Export, Options

_Columns = dict[str, object]


def table_export(
    write: Callable[[pa.Table, IO[bytes]], None],
    selection: Selection,
    options: Options,
    progress: Progress,
) -> Export:
    workspace, recipes = selection.workspace, Recipes.of(selection.workspace)
    if audited := options.audited and selection.index.has_objects:
        audit_of(workspace, progress)  # here, to report progress; the columns then find them cached
        if recipes.versus:
            versus_audit_of(workspace, progress)
        if recipes.sizes:
            sweep_of(workspace, progress)
    left_out = attributes_of(workspace, progress).notices
    progress("writing the table", 0)
    by_object = selection.index.has_objects and options.mode != "images"
    with_false = selection.query.has_false_positives
    if not selection.index.has_objects:
        table = pa.table(_labelled_images(selection) | _own_columns(selection, by_object))
    elif not by_object:
        table = pa.table(
            _images(selection, audited, with_false) | _own_columns(selection, by_object)
        )
    elif with_false and options.keep != "all":
        table = pa.table(_predictions(selection, selection.query.outcomes or ()))
    else:
        table = pa.table(_objects(selection, audited) | _own_columns(selection, by_object))
    notes = [] if len(table) else ["The table has no rows: the filter selects nothing to list."]
    return Export({"": partial(write, table)}, [*notes, *left_out])


def _objects(selection: Selection, audited: bool) -> _Columns:
    index, rows = selection.index, selection.objects
    sizes = size_classes(index.areas[rows])
    columns = {
        "id": index.objects["id"].take(rows),
        "source_id": index.objects["source_id"].take(rows),
        **_boxes(
            index, index.object_items[rows], index.object_categories[rows], index.boxes_xywh[rows]
        ),
        "area": pa.array(index.areas[rows], from_pandas=True),
        "size": pa.array(list(SIZES)).take(pa.array(sizes, mask=sizes < 0)),
        "crowd": index.crowd[rows],
        "ignore": index.ignore[rows],
    }
    if audited:
        audit = detailed_table(selection)
        columns |= {name: audit[name] for name in audit.column_names if name not in columns}
    return columns


def _predictions(selection: Selection, outcomes: Collection[str]) -> _Columns:
    """False positives, then any true positives, then any false negatives, which have no `id`."""
    index, matches = selection.index, selection.matches
    own = matches.predictions
    true = matches.predictions_that_are({"true-positive"}) & selection.prediction_mask
    rows = np.concatenate([selection.false_positives, np.flatnonzero(true)])
    missed = selection.objects[matches.missed[selection.objects] & ("missed" in outcomes)]
    places = pa.array([*rows.tolist(), *[None] * len(missed)], pa.int64())
    matched_objects = np.concatenate([matches.matched_objects[rows], missed])
    objects = index.objects.select(["id", "category"]).take(
        pa.array(matched_objects, mask=matched_objects < 0)
    )
    items = np.concatenate([own.items[rows], index.object_items[missed]])
    ious = pa.array(matches.ious, mask=matches.matched_objects < 0)
    return {
        "id": pa.array(own.numbers).take(places).cast(pa.string()),
        "outcome": pa.array(OUTCOMES)
        .take(pa.array(matches.outcomes).take(places))
        .fill_null("missed"),
        "score": pa.array(own.scores, mask=np.full(len(own), not own.has_scores)).take(places),
        **_boxes(
            index,
            items,
            np.concatenate([own.categories[rows], index.object_categories[missed]]),
            np.concatenate([own.boxes_xywh[rows], index.boxes_xywh[missed]]),
        ),
        "object_id": objects["id"],
        "object_category": objects["category"],
        "iou": ious.take(places),
        **_attributes(selection, items, pa.array(matched_objects, mask=matched_objects < 0)),
    }


def _boxes(index: Index, items: Rows, categories: Rows, boxes_xywh: Floats) -> _Columns:
    """The columns that objects and predictions share."""
    return {
        "item": index.items["id"].take(items),
        "item_source_id": index.items["source_id"].take(items),
        "split": _splits(index, items),
        "file_name": without_local_paths(index.items["file_name"]).take(items),
        "image_width": index.sizes_wh[items, 0],
        "image_height": index.sizes_wh[items, 1],
        **_categories(index, categories),
        **{
            name: pa.array(values, from_pandas=True)
            for name, values in zip(("x", "y", "width", "height"), boxes_xywh.T, strict=True)
        },
    }


def _images(selection: Selection, audited: bool, with_false: bool) -> _Columns:
    index, rows = selection.index, selection.items
    chosen = np.flatnonzero(selection.object_mask)

    def count(objects: Rows) -> Rows:
        return np.bincount(index.object_items[objects], minlength=len(index.items))[rows]

    columns = {
        "id": index.items["id"].take(rows),
        "source_id": index.items["source_id"].take(rows),
        "split": _splits(index, rows),
        "file_name": without_local_paths(index.items["file_name"]).take(rows),
        **{name: index.items[name].take(rows) for name in ("width", "height", "licence")},
        "objects": index.object_counts[rows],
        "selected_objects": count(chosen),
    }
    if with_false:
        owners = selection.matches.predictions.items[selection.false_positives]
        columns["false_positives"] = np.bincount(owners, minlength=len(index.items))[rows]
    if audited:
        verdicts = audit_of(selection.workspace).outcomes.verdicts[chosen]
        columns |= {str(name): count(chosen[verdicts == k]) for k, name in enumerate(VERDICTS)}
    return columns


def _labelled_images(selection: Selection) -> _Columns:
    index, rows = selection.index, selection.items
    labels = index.item_categories[rows]
    numbers = index.categories["id"].take(pa.array(labels, mask=labels < 0))
    in_files = index.pixels is None
    return {
        "id": index.items["id"].take(rows),
        "split": _splits(index, rows),
        **({"file_name": index.items["file_name"].take(rows)} if in_files else {}),
        "label": numbers.cast(pa.int64()),
        **_categories(index, labels),
        **{name: index.items[name].take(rows) for name in ("width", "height")},
    }


def audit_rows(selection: Selection) -> pa.Table:
    """Return what `audit --out` writes: each object's verdict, and its attributes."""
    table, objects = detailed_table(selection), selection.objects
    attributes = _attributes(selection, selection.index.object_items[objects], objects)
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | attributes)


def _own_columns(selection: Selection, by_object: bool) -> _Columns:
    """What the user has added: attributes, and flags."""
    objects = selection.objects if by_object else None
    items = selection.items if objects is None else selection.index.object_items[objects]
    return _attributes(selection, items, objects) | _flags(selection, by_object)


def _attributes(selection: Selection, items: Rows, objects: Rows | pa.Array | None) -> _Columns:
    """The attributes of each row's image, and those of its object if the rows have objects."""
    return {
        name: _without_paths(field.column(selection.context).take(rows), name)
        for name, field in attributes_of(selection.workspace).items()
        if (rows := items if field.level == "image" else objects) is not None
    }


def _without_paths(values: pa.Array, name: str) -> pa.Array:
    """A table is passed on to others, so it tells nothing of this machine's folders."""
    if values.type != pa.string():
        return values
    doubtful = pc.match_substring_regex(values, r"[/\\]").fill_null(False)
    texts = values.filter(doubtful).dictionary_encode()
    cut = without_paths(texts.dictionary.to_pylist(), name.rpartition(".")[2])
    return pc.replace_with_mask(values, doubtful, pa.array(cut, pa.string()).take(texts.indices))


def _flags(selection: Selection, by_object: bool) -> _Columns:
    """An image's row has all of its flags; an object's has its own and its image's."""
    index = selection.index
    found = flagged_if_readable(selection.workspace)
    by_row: defaultdict[int, list[Flag]] = defaultdict(list)
    located = zip(found.flags, found.items.tolist(), found.objects.tolist(), strict=True)
    for flag, item, object_row in located:
        if item == NOWHERE:
            continue
        if not by_object:
            by_row[item].append(flag)
        elif object_row != NOWHERE:
            by_row[object_row].append(flag)
        else:
            for row in index.objects_of(item).tolist():
                by_row[row].append(flag)
    if not by_row:
        return {}
    rows = selection.objects if by_object else selection.items
    places = pc.index_in(pa.array(rows, pa.int64()), pa.array(by_row.keys(), pa.int64()))

    def joined(field: str) -> pa.Array:
        texts = (dict.fromkeys(getattr(flag, field) for flag in own) for own in by_row.values())
        return pa.array("; ".join(filter(None, own)) for own in texts).take(places)

    return {"flags": joined("label"), "flag_notes": joined("note")}


def _splits(index: Index, items: Rows) -> pa.Array:
    return pa.array(index.split_names).take(index.item_splits[items])


def _categories(index: Index, rows: Rows) -> _Columns:
    own = index.categories.select(["name", "supercategory"]).take(pa.array(rows, mask=rows < 0))
    return {"category": own["name"], "supercategory": own["supercategory"]}
