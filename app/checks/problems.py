"""Findings by row, as the checks report them, and their table."""

from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ..core.index import Index
from ..core.splits import Severity
from ..core.tables import FINDINGS_SCHEMA
from ..words import readable

SCHEMA = pa.schema(
    [
        *FINDINGS_SCHEMA,
        *((name, pa.string()) for name in ("other_item", "other_object")),
        *((name, pa.int32()) for name in ("object_row", "other_item_row", "other_object_row")),
    ]
)


class Problem(NamedTuple):
    """One finding, with its item and object given by row.

    `other` is the earlier object that this one repeats, or else the earlier item.
    """

    code: str
    severity: Severity
    message: str
    item: int | None = None
    object: int | None = None
    other: int | None = None
    file: str | None = None  # where the fault is not in the annotations


def table_of(index: Index, problems: Iterable[Problem]) -> pa.Table:
    """Return problems as a table of `SCHEMA`, with the IDs, file and line of each."""
    listed = [each._replace(message=readable(each.message)) for each in problems]

    def column(name: str, kind: pa.DataType) -> pa.Array:
        return pa.array([getattr(problem, name) for problem in listed], kind)

    objects, others = column("object", pa.int32()), column("other", pa.int32())
    own = index.objects.select(["id", "item_row", "record", "line"]).take(objects)
    items = pc.coalesce(column("item", pa.int32()), own["item_row"])
    other_objects = pc.if_else(objects.is_valid(), others, None)
    other_items = pc.if_else(objects.is_valid(), pc.if_else(others.is_valid(), items, None), others)
    splits = pa.array(index.item_splits).take(items).fill_null(0)
    columns = {
        **{name: column(name, pa.string()) for name in ("code", "severity", "message")},
        "item": index.items["id"].take(items),
        "object": own["id"],
        "file": pc.coalesce(
            column("file", pa.string()),
            index.items["annotation_file"].take(items),
            pa.array(map(readable, index.split_files)).take(splits),
        ),
        "line": own["line"].cast(pa.int32()),
        "record": pc.coalesce(own["record"], index.items["record"].take(items)),
        "other_item": index.items["id"].take(other_items),
        "other_object": index.objects["id"].take(other_objects),
        "item_row": items,
        "object_row": objects,
        "other_item_row": other_items,
        "other_object_row": other_objects,
    }
    return pa.table(columns, SCHEMA)


def met_in_reading(index: Index) -> pa.Table:
    """Return the findings that the dataset's reader made, as a table of `SCHEMA`."""
    table, ids = index.findings, index.objects["id"]
    # Only the IDs of the findings are hashed, not all the objects'.
    named = pc.is_in(ids, table["object"].drop_null())
    # pyarrow 18 to 21 crash in `indices_nonzero` on a column without chunks.
    rows = pc.indices_nonzero(named.combine_chunks()).cast(pa.int32())
    objects = rows.take(pc.index_in(table["object"], ids.take(rows)))
    absent = {field.name: pa.nulls(len(table), field.type) for field in SCHEMA}
    own = dict(zip(table.column_names, table.columns, strict=True))
    return pa.table(absent | own | {"object_row": objects}, SCHEMA)
