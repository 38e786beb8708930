"""The items of images that are packed together, in a file or an array."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...core.index import Index
from ...core.records import RecordWriter
from ...core.splits import Items, Rows

ORIGINS = "original_ids.csv"


def packed_items(
    split: str,
    numbers: Sequence[int],
    pixels: NDArray[np.uint8],
    labels: Rows | None,
    fields: Sequence[dict[str, object]],
    records: RecordWriter,
) -> Items:
    """Make items named `split/number`, whose raw records are `fields`."""
    record_numbers, _ = records.add([msgspec.json.encode(record) for record in fields])
    return Items(
        source_ids=pa.array([f"{split}/{number}" for number in numbers], pa.string()),
        sizes_wh=np.tile([pixels.shape[2], pixels.shape[1]], (len(pixels), 1)),
        records=record_numbers,
        labels=labels,
    )


def packed_fields(index: Index, rows: Rows) -> list[dict[str, Any]]:
    """Return the `fields` that `packed_items` was given for these items."""
    numbers = index.items["record"].take(rows).to_pylist()
    return [msgspec.json.decode(index.record(number)) for number in numbers]


def by_file(index: Index, rows: Rows) -> dict[str, Rows]:
    """Group items by the `file` in their fields."""
    homes = np.array([fields["file"] for fields in packed_fields(index, rows)])
    return {home: rows[homes == home] for home in np.unique(homes).tolist()}


def origins(index: Index, files: Mapping[str, Rows]) -> pa.Table:
    """Tabulate the IDs that a subset's images had.

    A packed image's ID is its place, so it changes.
    """
    items = index.items.select(["id", "category"]).take(np.concatenate(list(files.values())))
    return pa.table(
        {
            "file": [name for name, rows in files.items() for _ in rows],
            "index": np.concatenate([np.arange(len(rows)) for rows in files.values()]),
            "id": items["id"],
            "category": items["category"],
        }
    )
