"""A dataset's table as rows, whichever of CSV, JSON Lines and Parquet it is stored in."""

import io
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...errors import DatasetError
from ...storage.decoding import IMAGE_SUFFIXES
from ...storage.files import ImageFile, LocalFile
from ..classification.pixel_arrays import check_array_size
from ..text import decode_json, read_text
from . import files

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet")
SAMPLE = 500  # rows, from which the columns' roles are told
_TOTAL = re.compile(r"(grand )?(totals?|sum|average|mean):?", re.I)
_IMAGE_CELL = re.compile(
    rf"(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})[\"' ]*(?:[\t;,|]|\r?$)", re.I | re.M
)

Record = dict[str, Any]


@dataclass
class Rows:
    """A table's rows. They stay in Arrow's form until they are asked for, to save memory."""

    content: pa.Table | list[Record]
    headings: list[str]
    lines: NDArray[np.int64]  # of each row in a text file, and otherwise 0
    faults: dict[int, str] = field(default_factory=dict)  # why a line is left out
    has_header: bool = True  # or else the headings are the columns' numbers, from 1
    embedded: str = ""  # the heading of a column of images, which `content` is without
    other_files: Sequence[str] = ()  # the headings of more such columns, such as of masks
    class_names: dict[str, list[str]] = field(default_factory=dict)  # by heading

    def __len__(self) -> int:
        return len(self.content)

    def distinct(self, heading: str) -> tuple[list[Any], NDArray[np.intp]]:
        """Return a column's values, and each row's place among them. Some may be repeated."""
        if isinstance(self.content, list):
            return [row.get(heading) for row in self.content], np.arange(len(self))
        if not pa.types.is_string((column := self.content[heading]).type):
            return column.to_pylist(), np.arange(len(self))
        values = column.unique()
        return values.to_pylist(), np.asarray(pc.index_in(column, values), np.intp)

    def take(self, places: Sequence[int]) -> list[Record]:
        if isinstance(self.content, list):
            return [self.content[place] for place in places]
        if not self.headings:  # a Parquet file may have only images
            return [{} for _ in places]
        if isinstance(places, range) and places.step == 1:
            return list(self.content.slice(places.start, len(places)).to_pylist())
        return list(self.content.take(pa.array(places, pa.int64())).to_pylist())

    def columns(self, places: slice) -> dict[str, list[Any]]:
        """Return some rows by column, which is much faster than `take`."""
        part = self.content[places]
        if isinstance(part, list):
            return {key: [row.get(key) for row in part] for key in self.headings}
        return {
            key: (own.to_numpy().tolist() if pa.types.is_string(own.type) else own.to_pylist())
            for key, own in zip(self.headings, part.columns, strict=True)
        }

    def reordered(self, order: NDArray[np.intp]) -> "Rows":
        if np.array_equal(order, np.arange(len(self))):
            return self
        is_list = isinstance(self.content, list)
        content = (self if is_list else self.content).take(order)  # type: ignore[arg-type,union-attr]
        return replace(self, content=content, lines=self.lines[order])

    def sample(self) -> list[Record]:
        """Return rows from all through the table."""
        return self.take(range(0, len(self), len(self) // SAMPLE + 1))


def read_rows(file: Path, keys: Collection[str], whole: bool = True) -> Rows:
    """Read a table, or only its start. A CSV's header is known by one of the plain `keys`."""
    if file.suffix.lower() == ".parquet":
        return _parquet_rows(file, whole)
    if file.suffix.lower() in (".jsonl", ".ndjson"):
        text = read_text(file, files.MAX_CSV_BYTES) if whole else files.start_of(file)
        return _json_rows(text if "\n" in text else text.replace("\r", "\n"))
    try:
        return _csv_rows(file, keys, whole)
    except pa.ArrowException as error:
        raise DatasetError(f"{file}: it is no table ({error}). Save it again.") from error


def no_rows() -> Rows:
    return Rows([], [], np.empty(0, np.int64))


def _csv_rows(file: Path, keys: Collection[str], whole: bool) -> Rows:
    text = files.start_of(file)
    image, first = _IMAGE_CELL.search(text, 0, files.HEAD), files.find_header(text, keys)
    if image and first and first.end > image.start():  # a class may be named like a heading
        first = None
    if not (first := first or files.first_row(text)):
        return no_rows()
    has_header = not image or first.end <= image.start()
    start = text.rfind("\n", 0, image.start()) + 1 if image and not has_header else first.end
    names: dict[str, None] = {}
    for place, cell in enumerate(map(str.strip, first.cells), 1):
        names[cell if has_header and cell and cell not in names else str(place)] = None
    while len(names) < len(first.cells):
        names[f"column {len(names) + 1}"] = None
    table, lines, bad_rows = (
        files.joined(files.cells_in(file, first.separator, [*names], text[:start]))
        if whole
        else files.read_cells(text, first.separator, [*names], start)
    )
    # A column without a heading is pandas's index, or comes of a separator at each line's end.
    titled = [
        n for n, cell in zip(names, first.cells, strict=True) if cell.strip() or not has_header
    ]
    table = table.select([name for name in titled if name != "Unnamed: 0"])
    while _ends_with_total(table):
        table, lines = table[:-1], lines[:-1]
    if first.separator != ",":
        table = pa.table([*map(files.with_decimal_points, table.columns)], table.column_names)
    fault = f"The row does not have the table's {len(names)} cells"
    faults = {line: f"{fault}: {row[:80]!r}" for line, row in bad_rows.items()}
    return Rows(table, table.column_names, lines, faults, has_header)


def _ends_with_total(table: pa.Table) -> bool:
    """A spreadsheet's last row may be "Total" and sums. A class of that name has an image."""
    cells = [own for row in table[-1:].to_pylist() for own in row.values() if own]
    is_number = [bool(re.fullmatch(r"[-\d.,% ]+|#\S+", own)) for own in cells[1:]]
    if not (cells and _TOTAL.fullmatch(cells[0]) and all(is_number)):
        return False
    return sum(pc.sum(pc.equal(own, cells[0])).as_py() for own in table.columns) == 1


def _json_rows(text: str) -> Rows:
    records, lines, faults = [], [], {}
    for line, content in enumerate(text.split("\n"), 1):
        try:
            if content.strip():
                records.append(decode_json(content.encode(), "", dict[str, Any]))
                lines.append(line)
        except (DatasetError, msgspec.ValidationError):
            faults[line] = f"The line is not a JSON object: {content[:80]!r}"
    headings = [*{key: 0 for record in records for key in record}]
    return Rows(records, headings, np.array(lines, np.int64), faults)


def _parquet_rows(file: Path, whole: bool) -> Rows:
    with files.open_parquet(file) as parquet:
        schema = parquet.schema_arrow
        binary = [each.name for each in schema if files.holds_bytes(each.type)]
        names = [name for name in schema.names if name not in (*binary, "__index_level_0__")]
        check_array_size(file, 0, parquet.metadata.num_rows if binary else 0)
        if whole or not parquet.metadata.num_rows:
            table = parquet.read(names, use_threads=False)
        else:
            table = pa.table(next(parquet.iter_batches(SAMPLE, columns=names, use_threads=False)))
    embedded = min(binary, key=lambda name: name not in ("image", "img"), default="")
    class_names = files.class_names_in(schema, file)
    lines, unread = np.zeros(len(table), np.int64), [own for own in binary if own != embedded]
    return Rows(table.combine_chunks(), names, lines, {}, True, embedded, unread, class_names)


@dataclass(frozen=True, slots=True)
class EmbeddedImage(ImageFile):
    """The image in one row of a Parquet file."""

    file: LocalFile
    heading: str
    row: int
    file_name: str

    @classmethod
    def of(cls, file: Path, heading: str, row: int, name: str) -> "EmbeddedImage":
        return cls(LocalFile.of(str(file), os.stat(file)), heading, row, name)  # noqa: PTH116

    @property
    def name(self) -> str:
        return self.file_name.rpartition("/")[2]

    @property
    def stamp(self) -> str:
        return f"{self.file.stamp}{self.row}"

    @property
    def size(self) -> None:
        return None

    def open(self) -> IO[bytes]:
        row = self.row
        for group, count in enumerate(_group_lengths(self.file)):
            if row < count:
                return io.BytesIO(_contents(self.file, self.heading, group)[row].as_py() or b"")
            row -= count
        raise DatasetError(f"{self.file.name} has no row {self.row:,} now. Open it again.")


@lru_cache(256)
def _group_lengths(file: LocalFile) -> list[int]:
    with files.open_parquet(Path(file.path)) as parquet:
        return [parquet.metadata.row_group(k).num_rows for k in range(parquet.num_row_groups)]


@lru_cache(4)
def _contents(file: LocalFile, heading: str, group: int) -> pa.Array:
    """Parquet gives no single row, so the last few groups of rows are kept."""
    with files.open_parquet(Path(file.path)) as parquet:
        check_array_size(file.name, parquet.metadata.row_group(group).total_byte_size)
        return files.contents_in(parquet.read_row_group(group, [heading], use_threads=False)[0])
