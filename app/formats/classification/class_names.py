"""Names for class numbers. The same ten may be digits, clothes or kana, so it takes evidence."""

import csv
import hashlib
import io
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase, digits

from ...core.index import Index
from ...core.splits import Finding
from ...storage.letter_case import on_disk
from ..naming import dataset_name
from ..text import read_text
from .pixel_arrays import Batch, Classes, used_numbers

CLASS_MAP = "classmap.csv"
MAX_LIST_BYTES = 1 << 20
_LISTS = ("classes.txt", "class_names.txt", "labels.txt")
_Entry = Callable[[str], tuple[int, str]]

_DIGITS = dict(enumerate(digits))
_CLOTHES = "T-shirt/top,Trouser,Pullover,Dress,Coat,Sandal,Shirt,Sneaker,Bag,Ankle boot"
_FASHION = dict(enumerate(_CLOTHES.split(",")))
_KANA = dict(enumerate(["o", "ki", "su", "tsu", "na", "ha", "ma", "ya", "re", "wo"]))
_MERGED = dict(enumerate(digits + ascii_uppercase + "abdefghnqrt"))

# By a file's prefix or a folder's name, in small letters alone.
_BY_NAME = {
    "fashionmnist": _FASHION,
    "kmnist": _KANA,
    "emnistletters": dict(enumerate(ascii_uppercase, 1)),
    "emnistbalanced": _MERGED,
    "emnistbymerge": _MERGED,
    "emnistbyclass": dict(enumerate(digits + ascii_uppercase + ascii_lowercase)),
}
# The official splits' lengths and first labels, which outlast unpacking and repacking.
_BY_FIRST_LABELS = {
    (60_000, "504192131435"): _DIGITS,
    (10_000, "721041495906"): _DIGITS,
    (60_000, "900302725509"): _FASHION,
    (10_000, "921161465745"): _FASHION,
}
# Of the official label files.
_BY_SHA256 = {
    "e38f9ebcd0f3ebcdec7fc8eabdcdaef93bb0df8ea12bee65224341c8183d8e17": _KANA,
    "20bb9a0ef54c7db3efc55a92eef5582c109615df22683c380526788f98e42a1c": _KANA,
}


def list_beside(folder: Path, variant: str) -> Path | None:
    """Return the file in a folder that names the classes of a variant like `emnist-letters`."""
    own = (f"{variant}-mapping.txt", f"{variant}_{CLASS_MAP}") if variant else ()
    return next(
        filter(Path.is_file, (on_disk(folder, name) for name in (*own, CLASS_MAP, *_LISTS))), None
    )


def listed_classes(file: Path, batches: Sequence[Batch]) -> Classes:
    """Read a list, table or mapping of class names. A faulty one gives a finding and no names."""
    text = read_text(file, MAX_LIST_BYTES)
    if file.name.lower() in _LISTS:
        return in_order(lines_of(text), file.name, max([9, *used_numbers(batches)]) + 1)
    lines = [(k, line) for k, line in enumerate(text.splitlines(), 1) if line.strip(",; \t")]
    names: dict[int, str] = {}
    entry: _Entry = _mapping_entry
    line, is_table = 1, file.suffix == ".csv"
    try:
        if is_table and lines:
            line, heading = lines.pop(0)
            entry = _table_entries(heading)
        for line, content in lines:  # noqa: B007
            number, name = entry(content)
            if not (0 <= number < 1 << 31 and name and name.isprintable()) or number in names:
                raise ValueError
            names[number] = name
    except (ValueError, LookupError, OverflowError, csv.Error):
        form = "name, under the heading index,name" if is_table else "character's code"
        message = (
            f"Line {line} of {file.name} is not understood, so labels are shown as numbers. "
            f"Give each class one line, with its number and its {form}."
        )
        return Classes(
            findings=[Finding("bad-class-names", "error", message, file=file.name, line=line)]
        )
    return Classes(names)


def _mapping_entry(line: str) -> tuple[int, str]:
    """EMNIST's `1 65 97`: the number, and the character codes of its cases."""
    number, code, *_ = map(int, line.split())
    return number, chr(code)


def _table_entries(heading: str) -> _Entry:
    """KMNIST's heading is `index,codepoint,char`, and a subset's `index,name`."""

    def cells(line: str) -> list[str]:
        row = next(csv.reader([line], delimiter=max(",;\t", key=heading.count)))
        return [cell.strip() for cell in row]

    titles = cells(heading.lower())
    number, name = titles.index("index"), titles.index("char" if "char" in titles else "name")
    return lambda line: (int(cells(line)[number]), cells(line)[name])


def lines_of(text: str) -> list[str]:
    """Return the lines that are not blank, stripped."""
    return [line.strip() for line in text.splitlines() if line.strip()]


def in_order(names: Sequence[str], file: str, expected: int) -> Classes:
    """Number names from 0. Too long a list is not used, since a title would shift every name."""
    if len(names) <= expected:
        return Classes(dict(enumerate(names)))
    message = (
        f"{file} has {len(names)} lines for {expected} classes, so labels are shown as numbers. "
        "Leave one name a line, and nothing else."
    )
    return Classes(findings=[Finding("extra-class-names", "error", message, file=file)])


def known_classes(
    folder: Path, variant: str, label_files: Sequence[Path], batches: Sequence[Batch]
) -> Classes:
    """Name the classes of a well-known dataset, told by its labels or else by its name.

    The names are used only if they cover every label.
    """
    beginnings = [
        (len(batch.labels), "".join(map(str, batch.labels[:12].tolist())))
        for batch in batches
        if batch.labels is not None
    ]
    small = (file for file in label_files if file.stat().st_size < MAX_LIST_BYTES)
    evidence = [
        *map(_BY_FIRST_LABELS.get, beginnings),
        *(_BY_SHA256.get(hashlib.sha256(file.read_bytes()).hexdigest()) for file in small),
        _BY_NAME.get(re.sub("[^a-z]", "", (variant or dataset_name(folder)).lower())),
    ]
    names = next(filter(None, evidence), {})
    return Classes(names if used_numbers(batches).issubset(names) else {})


def class_map(index: Index) -> dict[str, Iterator[bytes]]:
    """Return the file that keeps a subset's class names, unless they are only numbers."""
    listed = index.categories.select(["id", "source_name"]).to_pydict().values()
    rows = list(zip(*listed, strict=True))
    if all(number == name for number, name in rows):
        return {}
    text = io.StringIO()
    csv.writer(text).writerows([("index", "name"), *rows])
    return {CLASS_MAP: iter([text.getvalue().encode()])}
