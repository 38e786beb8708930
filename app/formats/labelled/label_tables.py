"""Tables beside class folders. One may give the classes of a split whose images lie in one folder.

Tiny ImageNet has `val/val_annotations.txt`, ImageNet `LOC_val_solution.csv`, and GTSRB `Test.csv`.
"""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ...dataset.letter_case import folded
from ...errors import DatasetError
from ..export_marks import is_export
from ..naming import entries, split_in
from ..text import read_text

MAX_TABLE_BYTES = 64 << 20
_TABLE = "*.[tTcC][xXsS][tTvV]"  # .txt, .csv and .tsv
_MAX_TABLES = 20
_TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".jsonl", ".xml")
_HEAD_BYTES = 1 << 16
_WORD = re.compile(r"[-\w.]+")
_CLASS_HEADING = re.compile(r"(class|label|category|target)[-_ ]?(id|name)?s?", re.I)

Row = list[str]


def tables_of(root: Path, split: str, folder: Path) -> list[Path]:
    """Return the tables in a split's folders, and those at the top that name no other split."""
    own = dict.fromkeys(each for each in (folder, folder.parent) if each.is_relative_to(root))
    files = [file for each in {**own, root: None} for file in entries(each, _TABLE)]
    files = [f for f in files if f.parent != root or split_in(f.stem) in (split, None)]
    return [file for file in files[:_MAX_TABLES] if file.is_file() and not is_export(file)]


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
        if f.suffix.lower() in _TEXT_SUFFIXES
    )
    return list(islice((f for f in files if f.is_file() and not is_export(f)), _MAX_TABLES))


def files_naming(files: Sequence[Path], labels: Mapping[str, str | None]) -> Iterator[Path]:
    """Yield those of the files that name images, but do not give them these classes."""
    names = {folded(image.rpartition("/")[2]) for image in labels if files}
    names |= {stem for name in names if not (stem := name.rpartition(".")[0]).isdecimal()}
    classes = set(filter(None, labels.values()))
    for file in files:
        words: set[str] = set()
        with suppress(OSError), file.open("rb") as stream:
            words = set(_WORD.findall(folded(stream.read(_HEAD_BYTES).decode(errors="ignore"))))
        if len(words & names - set(map(folded, classes))) > 1:
            _, rows = rows_by_image(file, labels)
            agrees = (
                _comparable(labels[image] or "")
                in {_comparable(cell.partition(" ")[0]) for cell in own[0]}
                or labels[image] in own[0]
                for image, own in rows.items()
            )
            if not (rows and all(agrees)):
                yield file


def _rows(file: Path) -> list[Row]:
    with suppress(DatasetError, OSError, csv.Error):
        lines = [line for line in read_text(file, MAX_TABLE_BYTES).splitlines() if line.strip()]
        if lines and (mark := next((each for each in "\t;," if each in lines[-1]), None)):
            return [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=mark)]
        return [line.split() for line in lines]
    return []


def labels_in(
    heading: Row, rows: Mapping[str, Sequence[Row]], classes: Collection[str]
) -> dict[str, str]:
    """Return each image's class, if exactly one column holds the names of class folders.

    Other columns hold numbers too, so a column of numbers must have nothing but classes.
    """
    known = {_comparable(name): name for name in classes}

    def class_in(cell: str) -> str | None:
        """ImageNet's cell goes on with a box."""
        return known.get(_comparable(cell)) or known.get(_comparable(cell.partition(" ")[0]))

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


def _comparable(name: str) -> str:
    """GTSRB's folder `00012` is the class 12."""
    return name.lstrip("0") or "0" if name.isdecimal() else folded(name)
