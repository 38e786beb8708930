"""Names for class numbers. The same ten may be digits, clothes or kana, so it takes evidence."""

import csv
import hashlib
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase, digits

from ...core.index import Index
from ...core.splits import Finding
from ...storage.letter_case import on_disk
from ..naming import dataset_name
from ..text import read_text
from .pixel_arrays import Batch, Classes, Written, used_numbers

CLASS_MAP = "classmap.csv"
MAX_LIST_BYTES = 1 << 20
_LISTS = ("classes.txt", "class_names.txt", "labels.txt")

_DIGITS = dict(enumerate(digits))
_CLOTHES = "T-shirt/top,Trouser,Pullover,Dress,Coat,Sandal,Shirt,Sneaker,Bag,Ankle boot"
_FASHION = dict(enumerate(_CLOTHES.split(",")))
_KANA = dict(enumerate(["o", "ki", "su", "tsu", "na", "ha", "ma", "ya", "re", "wo"]))
_MERGED = dict(enumerate(digits + ascii_uppercase + "abdefghnqrt"))

# By a file's prefix or a folder's name, in small letters alone.
_BY_NAME = {
    "fashionmnist": _FASHION,
    "kmnist": _KANA,
    "signmnist": dict(enumerate(ascii_uppercase)),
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
    files = (on_disk(folder, name) for name in (*own, CLASS_MAP, *_LISTS))
    return next(filter(Path.is_file, files), None)


def listed_classes(file: Path, batches: Sequence[Batch]) -> Classes:
    """Read a list, table or mapping of class names. A faulty one gives a finding and no names."""
    text = read_text(file, MAX_LIST_BYTES)
    if file.name.lower() in _LISTS:
        return in_order(lines_of(text), file.name, max([9, *used_numbers(batches)]) + 1)
    lines = [(k, line) for k, line in enumerate(text.splitlines(), 1) if line.strip(",; \t")]
    names: dict[int, str] = {}
    heading, is_table = "", file.suffix == ".csv"
    for line, content in lines:
        try:
            if is_table and not heading:
                _table_entry(heading := content.lower(), heading)
                continue
            if is_table:
                key, name = _table_entry(heading, content)
            else:  # EMNIST's `1 65 97`: the number, and the character codes of its cases
                key, name = content.split()[0], chr(list(map(int, content.split()))[1])
            if not (0 <= int(key) < 1 << 31 and name and name.isprintable()) or int(key) in names:
                raise ValueError
            names[int(key)] = name
        except (ValueError, LookupError, OverflowError, csv.Error):
            form = "name, under the heading index,name" if is_table else "character's code"
            message = (
                f"Line {line} of {file.name} is not understood, so labels are shown as numbers. "
                f"Give each class one line, with its number and its {form}."
            )
            finding = Finding("bad-class-names", "error", message, file=file.name, line=line)
            return Classes(findings=[finding])
    return Classes(names)


def _table_entry(heading: str, line: str) -> tuple[str, str]:
    """KMNIST's heading is `index,codepoint,char`, and a subset's `index,name`."""
    rows = (
        next(csv.reader([k], delimiter=max(",;\t", key=heading.count))) for k in (heading, line)
    )
    titles, cells = ([cell.strip() for cell in row] for row in rows)
    return cells[titles.index("index")], cells[titles.index("char" if "char" in titles else "name")]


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


def class_map(index: Index) -> Iterator[Written]:
    """Yield the file that keeps a subset's class names, unless they are only numbers."""
    rows = [(each["id"], each["source_name"]) for each in index.categories.to_pylist()]
    if any(number != name for number, name in rows):
        csv.writer(text := io.StringIO()).writerows([("index", "name"), *rows])
        yield CLASS_MAP, [text.getvalue().encode()], []
