"""Tables as CSV or Parquet."""

from functools import partial
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from ..errors import OutputError
from ..formats.export_names import without_local_paths
from .files import check_target, write_files
from .inputs import Inputs

_FORMULA = r"^(\s*[=+@\-]|[\t\r])"


def check_table_target(path: Path, inputs: Inputs) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise OutputError(f"{path}: a table is written as .csv or .parquet. Give such a name.")
    check_target(path, inputs)


def write_table(table: pa.Table, path: Path, inputs: Inputs) -> None:
    """Write a table that has a `file_name`, by the path's ending."""
    names = without_local_paths(table["file_name"])
    table = table.set_column(table.column_names.index("file_name"), "file_name", names)
    write = write_parquet if path.suffix.lower() == ".parquet" else write_csv
    write_files({path: partial(write, table)}, inputs)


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
