"""The audit as a table with a row for each object."""

import numpy as np
import pyarrow as pa

from ...dataset.selection import Selection
from ...dataset.splits import Rows
from .analysis import AnchorAnalysis
from .records import CAUSES, VERDICTS
from .runs import Audit


def audit_table(selection: Selection, audit: Audit) -> pa.Table:
    """Return id, verdict, cause, best_iou and positives for each selected object."""
    rows, outcomes = selection.objects, audit.outcomes
    causes = outcomes.causes[rows]
    return pa.table(
        {
            "id": selection.index.objects["id"].take(rows),
            "verdict": _names(outcomes.verdicts[rows]),
            "cause": pa.array(map(str, CAUSES)).take(pa.array(causes, mask=causes < 0)),
            "best_iou": pa.array(outcomes.best_ious[rows], from_pandas=True),
            "positives": outcomes.positives[rows].astype(np.int64),
        }
    )


def detailed_table(selection: Selection, analysis: AnchorAnalysis) -> pa.Table:
    """Add to `audit_table` what it takes to find each object, and any other verdicts of it."""
    index, rows, audit = selection.index, selection.objects, analysis.audit()
    items = index.items.select(["id", "file_name"]).take(index.object_items[rows])
    more = {
        "item": items["id"],
        "file_name": items["file_name"],
        "category": index.objects["category"].take(rows),
        "input_width": pa.array(audit.outcomes.widths[rows], from_pandas=True),
        "input_height": pa.array(audit.outcomes.heights[rows], from_pandas=True),
    }
    if analysis.versus:
        more["was"] = _names(analysis.other_audit().outcomes.verdicts[rows])
    for place, size in enumerate(analysis.sizes):
        more[f"verdict_at_{size}"] = _names(analysis.sweep().verdicts[place, rows])
    table = audit_table(selection, audit)
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | more)


def _names(verdicts: Rows) -> pa.Array:
    return pa.array(map(str, VERDICTS)).take(verdicts)
