"""A selection as CSV or Parquet, with a row for each object, prediction or image."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..anchors.audit.analysis import Recipes, audit_of, sweep_of, versus_audit_of
from ..anchors.audit.report import detailed_table
from ..anchors.verdicts import VERDICTS
from ..attributes.fields import attributes_of
from ..core.index import Index
from ..core.ranges import SIZES, size_classes
from ..core.selection import Selection
from ..core.splits import Rows
from ..errors import OutputError
from ..evaluation.classifiers.view import run_columns
from ..evaluation.view import outcome_table
from ..formats.export_names import without_local_paths, without_paths
from ..geometry.iou import Floats
from ..geometry.rotated import Doubles, sides_and_angles
from ..progress import Progress
from ..saved.fingerprints import NOWHERE
from ..saved.flags import flagged_if_readable
from .files import check_target, write_files
from .inputs import Inputs
from .options import Export, Options

_Columns = dict[str, Any]
_FORMULA = r"^(\s*[=+@\-]|[\t\r])"


def write_parquet(table: pa.Table, file: IO[bytes]) -> None:
    from pyarrow import parquet

    parquet.write_table(table, file)


def write_csv(table: pa.Table, file: IO[bytes]) -> None:
    from pyarrow import csv

    csv.write_csv(pa.table(list(map(_as_text, table.columns)), table.column_names), file)


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if column.type not in (pa.string(), pa.large_string()):
        return column
    return pc.replace_substring_regex(column, _FORMULA, r"'\1", max_replacements=1)


def check_table_target(path: Path, inputs: Inputs) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise OutputError(f"{path}: a table is written as .csv or .parquet. Give such a name.")
    check_target(path, inputs)


def write_results(selection: Selection, results: pa.Table, path: Path, inputs: Inputs) -> None:
    """Write a table that has a row for each selected object, with the objects' attributes."""
    columns, objects = _columns_of(results), selection.objects
    columns["file_name"] = without_local_paths(columns["file_name"])
    columns |= _attributes(selection, selection.index.object_items[objects], objects)
    write = write_parquet if path.suffix.lower() == ".parquet" else write_csv
    write_files({path: partial(write, pa.table(columns))}, inputs)


def table_export(
    write: Callable[[pa.Table, IO[bytes]], None],
    selection: Selection,
    options: Options,
    progress: Progress,
) -> Export:
    workspace, index = selection.workspace, selection.index
    recipes = Recipes.of(workspace)
    if audited := options.audited and index.has_objects:
        audit_of(workspace, progress)  # here, to report progress; the columns then find them cached
        if recipes.versus:
            versus_audit_of(workspace, progress)
        if recipes.sizes:
            sweep_of(workspace, progress)
    left_out = attributes_of(workspace, progress).notices
    progress("writing the table", 0)
    if not index.has_objects or options.mode == "images":
        columns = _images(selection, audited) if index.has_objects else _labelled_images(selection)
        columns |= _attributes(selection, selection.items, None) | _flags(selection, False)
    elif selection.query.has_false_positives and options.keep != "all":
        columns = _predictions(selection)
    else:
        columns = _objects(selection, audited) | _flags(selection, True)
    table = pa.table(columns)
    notes = [] if len(table) else ["The table has no rows: the filter selects nothing to list."]
    return Export({"": partial(write, table)}, [*notes, *left_out])


def _objects(selection: Selection, audited: bool) -> _Columns:
    index, rows = selection.index, selection.objects
    items = index.object_items[rows]
    columns = {
        **_columns_of(index.objects.select(["id", "source_id"]).take(rows)),
        **_boxes(index, items, index.object_categories[rows], index.boxes_xywh[rows]),
        **(_corners(index.outlines(rows)) if index.has_rotated_boxes else {}),
        "area": pa.array(index.areas[rows], from_pandas=True),
        "size": _take(pa.array(list(SIZES)), size_classes(index.areas[rows])),
        "crowd": index.crowd[rows],
        "ignore": index.ignore[rows],
    }
    if audited:
        audit = detailed_table(selection)
        columns |= {name: audit[name] for name in audit.column_names if name not in columns}
    return columns | _attributes(selection, items, rows)


def _predictions(selection: Selection) -> _Columns:
    """False positives, then any true positives, then any false negatives, which have no `id`."""
    index, matches, own = selection.index, selection.matches, selection.matches.predictions
    true = matches.predictions_that_are({"true-positive"}) & selection.prediction_mask
    rows = np.concatenate([selection.false_positives, np.flatnonzero(true)])
    wants_missed = "missed" in (selection.query.outcomes or ())
    missed = selection.objects[matches.missed[selection.objects] & wants_missed]
    objects = np.concatenate([matches.matched_objects[rows], missed])
    items = np.concatenate([own.items[rows], index.object_items[missed]])
    categories = np.concatenate([own.categories[rows], index.object_categories[missed]])
    boxes_xywh = np.concatenate([own.boxes_xywh[rows], index.boxes_xywh[missed]])
    rotated = own.corners is not None or index.has_rotated_boxes
    listed = _take(outcome_table(matches, rows), np.r_[: len(rows), np.full(len(missed), -1)])
    return {
        "id": listed["id"],
        "outcome": listed["outcome"].fill_null(None if index.has_no_labels else "missed"),
        "score": listed["score"] if own.has_scores else pa.nulls(len(listed), pa.float64()),
        **_boxes(index, items, categories, boxes_xywh),
        **(_corners(np.vstack([own.outlines(rows), index.outlines(missed)])) if rotated else {}),
        "object_id": _take(index.objects["id"], objects),
        "object_category": _take(index.objects["category"], objects),
        "iou": listed["iou"],
        **_attributes(selection, items, objects),
    }


def _boxes(index: Index, items: Rows, categories: Rows, boxes_xywh: Floats) -> _Columns:
    """The columns that objects and predictions share."""
    names = ("item", "item_source_id", "split", "file_name", "image_width", "image_height")
    sides = (pa.array(values, from_pandas=True) for values in boxes_xywh.T)
    return (
        dict(zip(names, _of_images(index, items).values(), strict=True))
        | _categories(index, categories)
        | dict(zip(("x", "y", "width", "height"), sides, strict=True))
    )


def _corners(corners: Doubles) -> _Columns:
    """Where any box is rotated, each has its angle and its corners, from `x1` to `y4`."""
    names = ["angle", *(f"{axis}{k}" for k in "1234" for axis in "xy")]
    values = sides_and_angles(corners)[:, 2], *corners.reshape(-1, 8).T
    return {name: pa.array(own, from_pandas=True) for name, own in zip(names, values, strict=True)}


def _of_images(index: Index, items: Rows) -> _Columns:
    return {
        **_columns_of(index.items.select(["id", "source_id"]).take(items)),
        "split": pa.array(index.split_names).take(index.item_splits[items]),
        "file_name": without_local_paths(index.items["file_name"]).take(items),
        **_columns_of(index.items.select(["width", "height"]).take(items)),
    }


def _images(selection: Selection, audited: bool) -> _Columns:
    index, rows = selection.index, selection.items
    owners = index.object_items[selection.object_mask]
    counted = {"selected_objects": owners}  # the image of each thing that a column counts
    if selection.query.has_false_positives:
        name = "predictions" if selection.index.has_no_labels else "false_positives"
        counted[name] = selection.matches.predictions.items[selection.false_positives]
    if audited:
        verdicts = audit_of(selection.workspace).per_object.verdicts[selection.object_mask]
        counted |= {str(name): owners[verdicts == code] for code, name in enumerate(VERDICTS)}
    return {
        **_of_images(index, rows),
        "licence": index.items["licence"].take(rows),
        "objects": index.object_counts[rows],
        **{name: np.bincount(own, None, len(index.items))[rows] for name, own in counted.items()},
    }


def _labelled_images(selection: Selection) -> _Columns:
    index, labels = selection.index, selection.index.item_categories[selection.items]
    columns = _of_images(index, selection.items) | _categories(index, labels)
    columns["label"] = _take(index.categories["id"], labels).cast(pa.int64())
    names = ["id", "split", "file_name", "label", "category", "supercategory", "width", "height"]
    own = {name: columns[name] for name in names if name != "file_name" or index.pixels is None}
    return own | run_columns(selection)


def _categories(index: Index, rows: Rows) -> _Columns:
    own = _take(index.categories.select(["name", "supercategory"]), rows)
    return {"category": own["name"], "supercategory": own["supercategory"]}


def _attributes(selection: Selection, items: Rows, objects: Rows | None) -> _Columns:
    """The attributes of each row's image, and those of its object if the rows have objects."""
    return {
        name: _without_paths(_take(field.column(selection.context), rows), name)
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
    found, by_row = flagged_if_readable(selection.workspace), defaultdict(list)
    for flag, item, row in zip(found.flags, found.items, found.objects, strict=True):
        if item != NOWHERE:
            objects = selection.index.objects_of(item) if row == NOWHERE else [row]
            for key in objects if by_object else [item]:
                by_row[int(key)].append(flag)
    rows = pa.array(selection.objects if by_object else selection.items, pa.int64())

    def joined(field: str) -> pa.Array:
        texts = (dict.fromkeys(getattr(flag, field) for flag in own) for own in by_row.values())
        indices = pc.index_in(rows, pa.array(by_row.keys(), pa.int64()))
        return pa.array("; ".join(filter(None, own)) for own in texts).take(indices)

    return {"flags": joined("label"), "flag_notes": joined("note")} if by_row else {}


def _take(values: Any, rows: Rows) -> Any:
    """Take rows of an Arrow table or array, with null for -1."""
    return values.take(pa.array(rows, mask=rows < 0))


def _columns_of(table: pa.Table) -> _Columns:
    return dict(zip(table.column_names, table.columns, strict=True))
