"""Reading a user's table of attributes: a CSV, Parquet or NumPy file, or one in memory."""

import csv
import io
import re
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DatasetError
from ..formats.text import read_text
from ..storage.cache import cause_of
from ..words import counted
from .columns import MAX_ATTRIBUTES, NO_NUMBER, as_text, clean_name, from_values

# The headings that can say what a row is about, without their capitals, spaces and underscores.
OBJECT_HEADINGS = ("objectid", "annotationid", "annid")
IMAGE_HEADINGS = ("imageid", "imgid", "itemid", "item")
FILE_HEADINGS = ("filename", "file", "filepath", "imagename", "imagepath", "path", "image")
KEY_HEADINGS = (*OBJECT_HEADINGS, *IMAGE_HEADINGS, "id", *FILE_HEADINGS)

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq", ".npy")

MAX_CSV_BYTES = 1 << 30
_HEAD = 1 << 16  # characters, in which the header is looked for
_TITLE_ROWS = 20  # may stand above the header

Table = dict[str, pa.Array]


def plain_heading(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def read_file(path: Path, notices: list[str]) -> Table:
    """Read a table by its file's ending. What is left out or doubtful is added to `notices`."""
    suffix = path.suffix.lower()
    try:
        if suffix in (".parquet", ".pq"):
            from pyarrow import parquet  # slow to import

            with path.open("rb") as file:
                return as_table(parquet.ParquetFile(file).read(), str(path))
        if suffix == ".npy":
            return as_table({path.stem: np.load(path)}, str(path))
        if suffix in SUFFIXES:
            return _read_csv(path, notices)
    except OSError as error:
        raise DatasetError(
            f"{path}: it cannot be read ({cause_of(error)}). Check the path."
        ) from error
    except (ValueError, EOFError, csv.Error, pa.ArrowException) as error:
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
    text = read_text(path, MAX_CSV_BYTES)
    delimiter, header, start = find_header(text, path)
    table = as_table(read_cells(text[start:], delimiter, header, path, notices), str(path))
    if delimiter == ",":
        return table
    return {name: _with_decimal_points(values) for name, values in table.items()}


def read_cells(
    text: str, delimiter: str, header: list[str], path: Path, notices: list[str]
) -> pa.Table:
    """Read the rows below a header. Every cell is text, so that an ID such as 007 stays whole."""
    from pyarrow import csv as arrow_csv

    bad_rows: list[str] = []

    def skip(row: Any) -> str:
        if row.text.strip(f"{delimiter} \t"):
            bad_rows.append(row.text)
        return "skip"

    places = [str(place) for place in range(len(header))]
    cells = arrow_csv.read_csv(
        pa.BufferReader(f"{text}\n".encode()),
        arrow_csv.ReadOptions(column_names=places, use_threads=False),
        arrow_csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, invalid_row_handler=skip
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
    )
    if bad_rows:
        notices.append(
            f"{path.name}: left out {counted(len(bad_rows), 'row')} without the header's "
            f"{len(header)} cells, such as {bad_rows[0][:80]!r}."
        )
    columns = [pc.utf8_trim_whitespace(own) for own in cells.columns]
    is_filled = np.any([pc.not_equal(own, "").to_numpy() for own in columns], axis=0)
    return pa.table(columns, names=header).filter(is_filled)


def find_header(text: str, path: Path) -> tuple[str, list[str], int]:
    """Return the separator, the header's cells, and where the next row starts.

    The header is the first row that has a known key beside another heading.
    """
    found = []
    for delimiter in ",;\t|":
        stream = io.StringIO(text[:_HEAD], newline="")
        for row in islice(csv.reader(stream, delimiter=delimiter), _TITLE_ROWS):
            if sum(map(bool, row)) > 1 and not set(map(plain_heading, row)).isdisjoint(
                KEY_HEADINGS
            ):
                found.append((delimiter, row, stream.tell()))
                break
    if not found:
        raise DatasetError(
            f"{path}: no header says which image or object each row is about. Name one column "
            "file_name, image_id or object_id, and put the attributes in further columns."
        )
    return min(found, key=lambda each: (each[2], -len(each[1])))


def _with_decimal_points(texts: pa.Array) -> pa.Array:
    """Read 0,5 as a number. If all commas are as in 1,234, they have two meanings, and stay."""

    def count(pattern: str) -> int:
        return int(pc.sum(pc.match_substring_regex(texts, pattern)).as_py() or 0)

    has_other_texts = count(rf"^(-?\d+(,\d+)?([eE][-+]?\d+)?)?$|(?:{NO_NUMBER})") < len(texts)
    if has_other_texts or count(r"^-?[1-9]\d{0,2},\d{3}$") == count(","):
        return texts
    return pc.replace_substring(texts, ",", ".")
