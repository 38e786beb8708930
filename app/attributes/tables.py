"""Reading a user's table of attributes: a CSV, Parquet or NumPy file, or one in memory."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DatasetError
from ..formats.tables import files
from ..formats.text import read_text
from ..storage.cache import cause_of
from .columns import MAX_ATTRIBUTES, as_text, clean_name, from_values

# The headings that can say what a row is about, without their capitals, spaces and underscores.
OBJECT_HEADINGS = ("objectid", "annotationid", "annid")
IMAGE_HEADINGS = ("imageid", "imgid", "itemid", "item")
FILE_HEADINGS = ("filename", "file", "filepath", "imagename", "imagepath", "path", "image")
KEY_HEADINGS = (*OBJECT_HEADINGS, *IMAGE_HEADINGS, "id", *FILE_HEADINGS)

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq", ".npy")

Table = dict[str, pa.Array]


def read_file(path: Path, notices: list[str]) -> Table:
    """Read a table by its file's ending. What is left out or doubtful is added to `notices`."""
    suffix = path.suffix.lower()
    try:
        if suffix in (".parquet", ".pq"):
            return as_table(files.read_parquet(path), str(path))
        if suffix == ".npy":
            return as_table({path.stem: np.load(path)}, str(path))
        if suffix in SUFFIXES:
            return _read_csv(path, notices)
    except OSError as error:
        raise DatasetError(
            f"{path}: it cannot be read ({cause_of(error)}). Check the path."
        ) from error
    except (ValueError, EOFError, pa.ArrowException) as error:
        raise DatasetError(f"{path}: it cannot be read ({error}). Save it again.") from error
    raise DatasetError(f"{path}: attributes are read from .csv, .tsv, .parquet and .npy files.")


def columns_of(given: Any) -> list[tuple[Any, Any]]:
    """List the headings and values of an Arrow or pandas table, a dict of columns, or one array."""
    if hasattr(given, "reset_index"):  # pandas, whose index may hold the IDs
        given = given.to_frame(given.name or "value") if given.ndim == 1 else given
        given = given.reset_index(drop=given.index.name is None and given.index.dtype.kind == "i")
        columns = [(key, own.astype(object).where(own.notna(), None)) for key, own in given.items()]
    elif isinstance(given, Mapping):
        columns = list(given.items())
    elif isinstance(given, pa.Array | pa.ChunkedArray) or not hasattr(given, "__arrow_c_stream__"):
        columns = [("value", given)]
    else:
        arrow = pa.table(given)
        columns = list(zip(arrow.column_names, arrow.columns, strict=True))
    return columns


def as_table(given: Any, name: str) -> Table:
    """Return what `columns_of` takes as columns of attributes."""
    table: Table = {}
    for key, values in columns_of(given):
        if (heading := clean_name(str(key))) in table:
            raise DatasetError(f"{name}: two columns are named {heading!r}. Rename one.")
        if heading:
            table[heading] = as_array(values, f"{name}: {heading}")
    if len(table) > MAX_ATTRIBUTES + 1:
        raise DatasetError(
            f"{name}: its {len(table):,} columns are past the limit of {MAX_ATTRIBUTES} "
            "attributes. Keep only those that you need."
        )
    if len(set(map(len, table.values()))) > 1:
        lengths = ", ".join(f"{key} has {len(own):,}" for key, own in table.items())
        raise DatasetError(f"{name}: the columns must have the same length, but {lengths}.")
    return table


def as_array(values: Any, name: str) -> pa.Array:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return pa.chunked_array(values if hasattr(values, "chunks") else [values]).combine_chunks()
    if not isinstance(values, list | tuple | range):
        values = np.asarray(values)
        if values.ndim != 1 and values.shape[1:] != (1,):
            raise DatasetError(
                f"{name} has the shape {values.shape}. Give one value for each image or object."
            )
        if (values := values.ravel()).dtype.kind in "biuf":
            return pa.array(values.astype(values.dtype.newbyteorder("=")))
    return from_values([own.tolist() if hasattr(own, "tolist") else own for own in values])


def key_texts(values: pa.Array) -> pa.Array:
    """Return IDs or file names as text. pandas writes the ID 7 as 7.0 beside an empty cell."""
    if values.type != pa.string():
        values = pa.array(map(as_text, values.to_pylist()), pa.string())
    return pc.replace_substring_regex(pc.utf8_trim_whitespace(values), r"^(\d+)\.0+$", r"\1")


def _read_csv(path: Path, notices: list[str]) -> Table:
    text = read_text(path, files.MAX_CSV_BYTES)
    if not (header := files.find_header(text, KEY_HEADINGS)):
        raise DatasetError(
            f"{path}: no header says which image or object each row is about. Name one column "
            "file_name, image_id or object_id, and put the attributes in further columns."
        )
    cells = files.read_cells(text, header.separator, header.cells, header.end)
    table = as_table(cells.noting_bad_rows(path, notices), str(path))
    if header.separator == ",":
        return table
    return {name: files.with_decimal_points(values) for name, values in table.items()}
