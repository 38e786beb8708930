"""What the reader found, and what trainers reject, less all that edits have removed or mended."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.box_checks import suspected_convention
from ..core.index import Edited, Index, Origin
from ..core.splits import RowMask, Rows
from ..core.tables import findings_after_edits, has_code, rows_in

NOTATIONS = ("boxes-look-like-corners", "boxes-look-normalised")
# A new or changed box is always a sound one, inside its image.
_OF_BOXES = (
    *("invalid-box", "negative-box", "empty-box", "box-outside-image", "zero-area"),
    *("out-of-range", "pixel-values", *NOTATIONS),
)
_OF_LABELS = ("unknown-category", "unknown-label")


def with_remaining_findings(index: Index) -> Index:
    """Take an edited index that still has its source's findings and rejections."""
    origin = index.origin
    assert origin
    if len(index.findings):
        table = findings_after_edits(index.findings, origin)
        items, objects = rows_in(table, "item_row"), rows_in(table, "object_row")
        is_reshaped, has_new_label = _mended(index, origin, items, objects)
        is_gone = has_code(table, _OF_BOXES) & is_reshaped
        is_gone |= has_code(table, _OF_LABELS) & has_new_label
        if max(Counter(index.categories["source_name"].to_pylist()).values(), default=1) == 1:
            is_gone |= has_code(table, ("repeated-category-name",))
        for row in np.flatnonzero(has_code(table, NOTATIONS) & (objects < 0)).tolist():
            own = objects_in_file(index, table["file"][row].as_py())
            sizes_wh = index.sizes_wh[index.object_items[own]]
            is_gone[row] = not suspected_convention(
                index.boxes_xywh[own], sizes_wh, index.areas[own]
            )
        index = replace(index, findings=table.filter(~is_gone))
    return replace(index, rejections=_rejections(index, origin)) if len(index.rejections) else index


def objects_in_file(index: Index, file: str) -> Rows:
    """Return the objects that one of the source's annotation files holds."""
    is_its = np.array(index.split_files) == file
    return index.objects_of_all(np.flatnonzero(is_its[index.source_splits]))


def _mended(index: Index, origin: Origin, items: Rows, objects: Rows) -> tuple[RowMask, RowMask]:
    """Return whether each subject has a new box, and whether its label has another name."""

    def labels(own: Index, items: Rows, objects: Rows) -> np.ndarray:
        names = np.array([*own.category_names, None], object)
        if not own.has_objects:
            return np.asarray(names[np.append(own.item_categories, -1)[items]])
        return np.asarray(names[np.append(own.object_categories, -1)[objects]])

    before = np.append(origin.items, -1)[items], np.append(origin.objects, -1)[objects]
    is_reshaped = np.append(origin.object_edits, 0)[objects] & Edited.RESHAPED > 0
    return is_reshaped, labels(index, items, objects) != labels(origin.index, *before)


def _rejections(index: Index, origin: Origin) -> pa.Table:
    """A rejection goes with the line that it is about, unless another in its image has a fault."""
    source, table = origin.index, index.rejections
    old_items, places = rows_in(table, "item"), rows_in(table, "place")
    items = origin.new_items[old_items]
    objects = np.where(places < 0, -1, source.first_objects[old_items] + places)
    lines = pc.extract_regex(table["reason"], r"^line (?P<line>\d+) of its label file")
    for row, match in enumerate(lines.to_pylist()):
        if match:
            first, count = (
                source.first_objects[old_items[row]],
                source.object_counts[old_items[row]],
            )
            place = pc.index(source.objects["line"].slice(first, count), int(match["line"])).as_py()
            objects[row] = first + place if place >= 0 else -1

    rows = origin.new_objects[objects]
    is_gone = (objects >= 0) & ((rows < 0) | np.logical_or(*_mended(index, origin, items, rows)))
    faulty = index.findings.filter(has_code(index.findings, (*_OF_BOXES, *_OF_LABELS, "bad-line")))
    is_gone &= (places >= 0) | ~np.isin(items, rows_in(faulty, "item_row"))
    # A repeated line is no longer one if the earlier line was removed or changed.
    for row in np.flatnonzero(~is_gone & pc.equal(table["kind"], "repeated").to_numpy()).tolist():
        earlier = np.arange(index.first_objects[items[row]], rows[row])
        is_same = (index.boxes_xywh[earlier] == index.boxes_xywh[rows[row]]).all(axis=1)
        labels = index.object_categories
        is_gone[row] = not (is_same & (labels[earlier] == labels[rows[row]])).any()

    new_places = pa.array(rows - index.first_objects[items], pa.int32(), mask=places < 0)
    for name, values in {"item": pa.array(items), "place": new_places}.items():
        table = table.set_column(table.column_names.index(name), name, values)
    return table.filter((items >= 0) & ~is_gone)
