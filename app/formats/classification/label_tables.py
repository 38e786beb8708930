"""Tables beside class folders. One may give the classes of a split whose images lie in one folder.

Tiny ImageNet has `val/val_annotations.txt`, ImageNet `LOC_val_solution.csv`, and GTSRB `Test.csv`.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pyarrow as pa

from ...errors import DatasetError
from ...storage.letter_case import folded
from ..export_marks import is_export
from ..naming import entries, plain_name, split_in, split_rank
from ..tables.files import PREDICTIONS, first_row, read_cells
from ..text import head_of, read_text

MAX_TABLE_BYTES = 64 << 20
_TABLE = "*.[tTcC][xXsS][tTvV]"  # .txt, .csv and .tsv
_MAX_TABLES = 20
_TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".jsonl", ".xml")
_HEAD_BYTES = 1 << 16
_WORD = re.compile(r"[-\w.]+")
_LABELS = re.compile(r"label|annot|truth|solution|metadata|\bgt\b", re.I)
_CLASS_HEADING = re.compile(r"(class|label|category|target)[-_ ]?(id|name)?s?", re.I)

Row = list[str]


def tables_of(root: Path, split: str, folder: Path) -> list[Path]:
    """Return the tables that are a split's by their place or name, or are named as labels.

    A model's predictions have the same columns, so those are told by their names too.
    """
    own = dict.fromkeys(each for each in (folder, folder.parent) if each.is_relative_to(root))
    files = [
        file
        for each in {**own, root: None}
        for file in entries(each, _TABLE)
        if not PREDICTIONS.search(file.stem) and (each != root or _is_named_for(split, file))
    ]
    return [file for file in files[:_MAX_TABLES] if file.is_file() and not is_export(file)]


def _is_named_for(split: str, file: Path) -> bool:
    named = split_in(file.stem)
    return split_rank(named) == split_rank(split) if named else bool(_LABELS.search(file.stem))


def rows_by_image(file: Path, images: Iterable[str]) -> tuple[Row, dict[str, list[Row]]]:
    """Return a table's first row, and the rows that name each image by its name or its stem."""
    by_name: dict[str, list[str]] = {}
    for image in images:
        name = folded(image.rpartition("/")[2])
        for key in (name, name.rpartition(".")[0]):
            by_name.setdefault(key, []).append(image)
    rows = _rows(file)

    def named_by(cell: str) -> list[str]:
        found = by_name.get(folded(re.split(r"[/\\]", cell)[-1]), [])
        return found if len(found) == 1 else []

    def images_in(column: int) -> int:
        return len({image for row in rows if row[column:] for image in named_by(row[column])})

    found: dict[str, list[Row]] = {}
    if rows:
        column = max(range(len(rows[0])), key=images_in)
        for row in (row for row in rows if row[column:]):
            for image in named_by(row[column]):
                found.setdefault(image, []).append([*row[:column], "", *row[column + 1 :]])
    return rows[0] if rows else [], found


def text_files(folders: Iterable[Path]) -> list[Path]:
    """Return the first few files in some folders that may hold labels."""
    files = (
        f
        for folder in folders
        for f in entries(folder, "*.*")
        if f.suffix.lower() in _TEXT_SUFFIXES and not PREDICTIONS.search(f.stem)
    )
    return list(islice((f for f in files if f.is_file() and not is_export(f)), _MAX_TABLES))


def files_naming(files: Sequence[Path], labels: Mapping[str, str | None]) -> Iterator[Path]:
    """Yield those of the files that name images, but do not give them these classes."""
    names = {folded(image.rpartition("/")[2]) for image in labels if files}
    names |= {stem for name in names if not (stem := name.rpartition(".")[0]).isdecimal()}
    classes = set(filter(None, labels.values()))
    for file in files:
        words = set(_WORD.findall(folded(head_of(file, _HEAD_BYTES).decode(errors="ignore"))))
        if len(words & names - set(map(folded, classes))) > 1:
            with suppress(DatasetError, OSError):
                rows = rows_by_image(file, labels)[1]
                if rows and all(_has(own[0], labels[image]) for image, own in rows.items()):
                    continue
            yield file


def _has(row: Row, label: str | None) -> bool:
    if label is None:
        return len(row) == 1
    return _comparable(label) in (_comparable(_without_boxes(cell)) for cell in row)


def _rows(file: Path) -> list[Row]:
    """Return the rows from the first that is as wide as most, which may follow a title."""
    text = read_text(file, MAX_TABLE_BYTES)
    first, lines = first_row(text), text[:_HEAD_BYTES].split("\n")
    if not first or 2 * sum(first.separator in line for line in lines) <= sum(map(bool, lines)):
        text = re.sub(r"[ \t]+", "\t", re.sub(r"(?m)^[ \t]+|[ \t]+(?=\r?$)", "", text))
        if not (first := first_row(text)):
            return [[plain_name(line)] for line in text.splitlines() if line]
    try:
        table = read_cells(text, first.separator, first.cells, first.start).table
    except pa.ArrowException as error:
        raise DatasetError(f"{file}: it is no table ({error}). Correct it.") from error
    columns = (map(plain_name, own.to_pylist()) for own in table.columns)
    return list(map(list, zip(*columns, strict=True)))


def labels_in(
    heading: Row, rows: Mapping[str, Sequence[Row]], classes: Collection[str]
) -> dict[str, str]:
    """Return each image's class, if exactly one column holds the names of class folders.

    Other columns hold numbers too, so a column of numbers must have nothing but classes.
    """
    known = {_comparable(name): name for name in classes}

    def class_in(cell: str) -> str | None:
        return known.get(_comparable(cell)) or known.get(_comparable(_without_boxes(cell)))

    columns = {}
    for column in range(len(heading)):
        cells = {image: own[0][column] for image, own in rows.items() if own[0][column:]}
        found = [class_in(cell) for cell in cells.values()]
        is_numeric = any(cell.isdecimal() for cell in cells.values())
        if any(found) and (all(found) or not is_numeric):
            columns[column] = {image: class_in(cell) or cell for image, cell in cells.items()}
    titled = [column for column in columns if _CLASS_HEADING.fullmatch(heading[column])]
    chosen = titled or list(columns)
    if len(chosen) != 1:
        return {}
    return {
        image: label
        for image, label in columns[chosen[0]].items()
        if label and len({tuple(row[chosen[0] :][:1]) for row in rows[image]}) == 1
    }


def _without_boxes(cell: str) -> str:
    """ImageNet's cell is a class and its box, once for each object."""
    return re.sub(r"( \d+){4}( .*)?$", "", cell)


def _comparable(name: str) -> str:
    """GTSRB's folder `00012` is the class 12."""
    return name.lstrip("0") or "0" if name.isdecimal() else folded(name)
