"""Tables as CSV or Parquet."""

from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from ..dataset.source import Source
from ..errors import OutputError
from .files import check_target, replacing

_FORMULA = r"^(\s*[=+@\-]|[\t\r])"


def check_table_target(path: Path, source: Source) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise OutputError(f"{path}: a table is written as .csv or .parquet. Give such a name.")
    check_target(path, source)


def write_table(table: pa.Table, path: Path, source: Source) -> None:
    check_table_target(path, source)
    with replacing(path, source) as draft, draft.open("wb") as file:
        (write_parquet if path.suffix.lower() == ".parquet" else write_csv)(table, file)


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
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    return pc.replace_substring_regex(column, _FORMULA, r"'\1", max_replacements=1)
