"""The audit as a table with a row for each object."""

import pyarrow as pa

from ...core.selection import Selection
from .analysis import Recipes, sweep_of
from .records import VERDICTS

_COLUMNS = ("verdict", "cause", "best_iou", "positives")


def audit_table(selection: Selection) -> pa.Table:
    """Return id, verdict, cause, best_iou and positives for each selected object."""
    table = pa.table({"id": selection.object_table["id"], **selection.columns(_COLUMNS)})
    return table.set_column(4, "positives", table["positives"].cast(pa.int64()))


def detailed_table(selection: Selection) -> pa.Table:
    """Add to `audit_table` what it takes to find each object, and any other verdicts of it."""
    index, rows, recipes = selection.index, selection.objects, Recipes.of(selection.workspace)
    items = index.items.select(["id", "file_name"]).take(index.object_items[rows])
    more = {"item": items["id"], "file_name": items["file_name"]}
    more |= selection.columns(
        ["category", "input_width", "input_height", *["was"] * bool(recipes.versus)]
    )
    for place, size in enumerate(recipes.sizes):
        verdicts = sweep_of(selection.workspace).verdicts[place, rows]
        more[f"verdict_at_{size}"] = pa.array(map(str, VERDICTS)).take(verdicts)
    table = audit_table(selection)
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | more)
