"""Reading CSV and Parquet, for datasets, attributes and predictions alike."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...errors import DatasetError
from ...words import counted
from ..text import head_of, read_utf8

MAX_CSV_BYTES = 1 << 30  # of a table that is held as text
HEAD = 1 << 16  # characters, in which the header is looked for
NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|nan)$"
NO_NUMBER = r"(?i)^(nan?|#?n/a|#[\w/]+[!?]|null|none|-|[-+]?inf(inity)?)$"
# A model's predictions have the same columns as labels, so their files are told by name too.
PREDICTIONS = re.compile(r"pred|result|submi|output|infer", re.I)

_SEPARATORS = "\t;,|"
_BLOCK = 16 << 20  # bytes, and so the longest row
_TITLE_ROWS = 20  # may stand above the header


class Row(NamedTuple):
    """One of a CSV's first rows, and where in the text it lies."""

    separator: str
    cells: list[str]
    start: int
    end: int


class Cells(NamedTuple):
    """A CSV's rows that are not empty. Every cell is text, so that an ID such as 007 is whole."""

    table: pa.Table
    lines: NDArray[np.int64]  # of each row, from 1
    bad_rows: dict[int, str]  # those of another width, by line

    def noting_bad_rows(self, path: Path, notices: list[str]) -> pa.Table:
        """Return the table, and add a sentence on any rows that it lacks to `notices`."""
        if self.bad_rows:
            first = next(iter(self.bad_rows.values()))
            notices.append(
                f"{path.name}: left out {counted(len(self.bad_rows), 'row')} without the header's "
                f"{self.table.num_columns} cells, such as {first[:80]!r}."
            )
        return self.table


def plain_heading(name: str) -> str:
    """Return a heading without its capitals, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def _first_rows(text: str, separator: str) -> Iterator[Row]:
    """Yield those of the first rows that have two cells or more filled in."""
    stream, start = io.StringIO(text[:HEAD], newline=""), 0
    with suppress(csv.Error):
        for cells in islice(csv.reader(stream, delimiter=separator), _TITLE_ROWS):
            if sum(map(bool, cells)) > 1:
                yield Row(separator, cells, start, stream.tell())
            start = stream.tell()


def find_header(text: str, keys: Collection[str]) -> Row | None:
    """Return the first row that has one of these plain headings beside another heading."""
    rows = (row for separator in _SEPARATORS for row in _first_rows(text, separator))
    found = (row for row in rows if any(plain_heading(cell) in keys for cell in row.cells))
    return min(found, key=lambda row: (row.end, -len(row.cells)), default=None)


def first_row(text: str) -> Row | None:
    """Return the first row that is as wide as most, under the separator that most rows have."""
    best: list[Row] = []
    for separator in _SEPARATORS:
        rows = list(_first_rows(text, separator))
        widths = Counter(len(row.cells) for row in rows)
        width = max(widths, key=lambda each: (widths[each], each), default=0)
        best = max(best, [row for row in rows if len(row.cells) == width], key=len)
    return best[0] if best else None


def start_of(file: Path) -> str:
    """Return a file's first lines. A UTF-16 file is recognised by them, and refused when read."""
    head = head_of(file, 4 * HEAD)
    text = head.replace(b"\0", b"").lstrip(b"\xff\xfe").decode("utf-8-sig", "replace")
    text = text if "\n" in text else text.replace("\r", "\n")
    return text.rpartition("\n")[0] or text if len(head) == 4 * HEAD else text


def read_cells(text: str, separator: str, header: list[str], start: int = 0) -> Cells:
    """Read the rows from a place in the text on, and give their columns these headings."""
    content = f"{text[start:]}\n".encode()
    return joined(_blocks(content, separator, header, text.count("\n", 0, start), _BLOCK))


def cells_in(
    file: Path, separator: str, header: list[str], skipped: str, block_size: int = _BLOCK
) -> Iterator[Cells]:
    """Yield a file's rows, some megabytes at a time, after the `skipped` part of its start."""
    content = read_utf8(file)[len(skipped.encode()) :]
    try:
        yield from _blocks(content, separator, header, skipped.count("\n"), block_size)
    except pa.ArrowException as error:
        raise DatasetError(f"{file}: it is no table ({error}). Save it again.") from error


def joined(blocks: Iterable[Cells]) -> Cells:
    """Return the rows of all the blocks, of which there must be one."""
    tables, lines, bad_rows = zip(*blocks, strict=True)
    by_line = {line: row for own in bad_rows for line, row in own.items()}
    return Cells(pa.concat_tables(tables), np.concatenate(lines), by_line)


def _blocks(
    content: bytes | memoryview, separator: str, header: list[str], lines_done: int, size: int
) -> Iterator[Cells]:
    from pyarrow import csv as arrow_csv

    waiting: deque[tuple[int, str]] = deque()  # Arrow may be a block ahead in skipping rows

    def skip(row: Any) -> str:
        waiting.append((row.number, row.text))
        return "skip"

    places, rows_done = [str(place) for place in range(len(header))], 0
    if len(content) < size:  # Arrow refuses a text that has no whole line
        content = bytes(content) + b"\n"
    reader = arrow_csv.open_csv(
        pa.BufferReader(content),
        arrow_csv.ReadOptions(column_names=places, use_threads=False, block_size=size),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=skip,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
    )
    has_quotes = bool(re.search(b'"', content))
    for cells in chain(reader, [pa.RecordBatch.from_pylist([], reader.schema)]):
        skipped: dict[int, str] = {}  # by place in the block
        while waiting and waiting[0][0] - rows_done <= len(cells) + len(skipped) + 1:
            number, row = waiting.popleft()
            skipped[number - rows_done - 1] = row
        heights = np.ones(len(cells) + len(skipped), np.int64)  # in lines
        kept = np.delete(np.arange(len(heights)), [*skipped])
        heights[[*skipped]] = [row.count("\n") + 1 for row in skipped.values()]
        for own in cells.columns if has_quotes else ():
            heights[kept] += pc.count_substring(own, "\n").to_numpy()
        lines = np.cumsum(heights) - heights + lines_done + 1
        rows_done, lines_done = rows_done + len(heights), lines_done + int(heights.sum())
        bad = {int(lines[k]): row for k, row in skipped.items() if row.strip(f"{separator} \t")}
        columns = [pc.utf8_trim_whitespace(own) for own in cells.columns]
        is_filled = np.any([pc.binary_length(own).to_numpy() > 0 for own in columns], axis=0)
        yield Cells(pa.table(columns, names=header).filter(is_filled), lines[kept][is_filled], bad)


def with_decimal_points(texts: pa.Array) -> pa.Array:
    """Read 0,5 as a number. If all commas are as in 1,234, they have two meanings, and stay."""

    def count(pattern: str) -> int:
        return int(pc.sum(pc.match_substring_regex(texts, pattern)).as_py() or 0)

    has_other_texts = count(rf"^(-?\d+([,.]\d+)?([eE][-+]?\d+)?)?$|(?:{NO_NUMBER})") < len(texts)
    if has_other_texts or count(r"^-?[1-9]\d{0,2},\d{3}$") == count(","):
        return texts
    return pc.replace_substring(texts, ",", ".")


@contextmanager
def open_parquet(path: Path) -> Iterator[Any]:
    """Give a `ParquetFile`, and turn a failure in reading it into a `DatasetError`."""
    from pyarrow import parquet  # slow to import

    from ..archives import explaining_damage

    if head_of(path, 32).startswith(b"version https://git-lfs."):
        raise DatasetError(f"{path}: this is Git LFS's pointer to the file. Run git lfs pull.")
    options = {"buffer_size": 1 << 16, "pre_buffer": False, "page_checksum_verification": True}
    # Arrow takes only UTF-8 as a path in text.
    with explaining_damage(path, pa.ArrowException), pa.OSFile(bytes(path)) as source:
        yield parquet.ParquetFile(source, **options)


def read_parquet(path: Path) -> pa.Table:
    """Read a user's own file whole. The caller explains any error."""
    from pyarrow import parquet

    with path.open("rb") as file:
        return parquet.ParquetFile(file).read()


def class_names_in(schema: pa.Schema, file: Path) -> dict[str, list[str]]:
    """Return the names that Hugging Face's metadata gives the classes, by column or inner field."""

    def below(key: str, value: object) -> Iterator[tuple[str, list[str]]]:
        for each in value if isinstance(value, list) else [value]:
            for inner, own in each.items() if isinstance(each, dict) else ():
                if inner == "names" and isinstance(own, list):
                    yield key, list(map(str, own))
                else:
                    yield from below(key if inner == "feature" else inner, own)

    described = (schema.metadata or {}).get(b"huggingface", b"{}")
    try:
        return dict(below("", msgspec.json.decode(described)))
    except (ValueError, RecursionError) as error:
        problem = f'its "huggingface" metadata cannot be read ({error})'
        raise DatasetError(f"{file}: {problem}. Download it again.") from error


def holds_bytes(column: pa.DataType) -> bool:
    """Whether a column is of files' contents, plain or as Hugging Face stores images."""
    if pa.types.is_struct(column) and column.get_field_index("bytes") >= 0:
        column = column.field("bytes").type
    return bool(pa.types.is_binary(column) or pa.types.is_large_binary(column))


def contents_in(cells: pa.Array) -> pa.Array:
    """Return the bytes in a column that `holds_bytes`. A row's `path` is never followed."""
    return pc.struct_field(cells, "bytes") if pa.types.is_struct(cells.type) else cells
