"""A selection as a flat table, with a row for each object or for each image."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..anchors.audit.analysis import AnchorAnalysis
from ..anchors.audit.records import VERDICTS
from ..anchors.audit.table import detailed_table
from ..dataset.dataset import Dataset
from ..dataset.index import Index
from ..dataset.ranges import SIZES, size_classes
from ..dataset.selection import Selection
from ..dataset.source import Progress
from ..dataset.splits import Rows
from ..formats.export_names import without_local_paths
from .options import Export, Options
from .saved.fingerprints import NOWHERE
from .saved.flags import flagged_if_readable
from .saved.records import Flag

_Columns = dict[str, object]


def table_export(
    write: Callable[[pa.Table, IO[bytes]], None],
    data: Dataset,
    options: Options,
    progress: Progress,
) -> Export:
    analysis = options.analysis if options.audited and data.index.has_objects else None
    if analysis:  # these run here to report progress, and the columns then find them cached
        analysis.audit(progress)
        if analysis.versus:
            analysis.other_audit(progress)
        if analysis.sizes:
            analysis.sweep(progress)
    progress("writing the table", 0)
    if not data.index.has_objects:
        columns = _labelled_images(data.selection)
    elif options.mode == "images":
        columns = _images(data.selection, analysis)
    else:
        columns = _objects(data.selection, analysis)
    by_object = data.index.has_objects and options.mode != "images"
    table = pa.table(columns | _flags(data, by_object))
    notes = [] if len(table) else ["The table has no rows: the filter selects nothing to list."]
    return Export({"": partial(write, table)}, notes)


def _objects(selection: Selection, analysis: AnchorAnalysis | None) -> _Columns:
    index, rows = selection.index, selection.objects
    items = index.object_items[rows]
    sizes = size_classes(index.areas[rows])
    boxes = index.boxes_xywh[rows].T
    columns = {
        "id": index.objects["id"].take(rows),
        "source_id": index.objects["source_id"].take(rows),
        "item": index.items["id"].take(items),
        "item_source_id": index.items["source_id"].take(items),
        "split": _splits(index, items),
        "file_name": without_local_paths(index.items["file_name"].take(items)),
        "image_width": index.sizes_wh[items, 0],
        "image_height": index.sizes_wh[items, 1],
        **_categories(index, index.object_categories[rows]),
        **{
            name: pa.array(values, from_pandas=True)
            for name, values in zip(("x", "y", "width", "height"), boxes, strict=True)
        },
        "area": pa.array(index.areas[rows], from_pandas=True),
        "size": pa.array(list(SIZES)).take(pa.array(sizes, mask=sizes < 0)),
        "crowd": index.crowd[rows],
        "ignore": index.ignore[rows],
    }
    if analysis:
        audit = detailed_table(selection, analysis)
        columns |= {name: audit[name] for name in audit.column_names if name not in columns}
    return columns


def _images(selection: Selection, analysis: AnchorAnalysis | None) -> _Columns:
    index, rows = selection.index, selection.items
    chosen = np.flatnonzero(selection.object_flags)

    def count(objects: Rows) -> Rows:
        return np.bincount(index.object_items[objects], minlength=len(index.items))[rows]

    columns = {
        "id": index.items["id"].take(rows),
        "source_id": index.items["source_id"].take(rows),
        "split": _splits(index, rows),
        "file_name": without_local_paths(index.items["file_name"].take(rows)),
        **{name: index.items[name].take(rows) for name in ("width", "height", "licence")},
        "objects": index.object_counts[rows],
        "selected_objects": count(chosen),
    }
    if analysis:
        verdicts = analysis.audit().outcomes.verdicts[chosen]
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


def _flags(data: Dataset, by_object: bool) -> _Columns:
    """An image's row has all of its flags; an object's has its own and its image's."""
    index = data.index
    found = flagged_if_readable(data)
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
    rows = data.selection.objects if by_object else data.selection.items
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
