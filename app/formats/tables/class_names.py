"""The files beside a table that name its classes, where it has only their numbers or IDs."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from ...errors import DatasetError
from ...storage.decoding import IMAGE_SUFFIXES
from ..sidecar_labels.folders import Tree
from ..sidecar_labels.labels import text_of
from ..text import read_text
from ..voc.class_lists import class_list_files, read_class_list
from . import files
from .rows import read_rows

_MAX_BYTES = 16 << 20
_TABLE = re.compile(r"(.*[-_])?(class(es|[-_]?(descr|name|map|list|id).*)|label[-_]?map)", re.I)
_JSON = re.compile(r"id2label|label2id|(label|class|cat)\w*_to_\w+", re.I)


def class_lists(tree: Tree, tables: Iterable[Path]) -> list[Path]:
    """Return the files that are named as lists of classes, with any of these tables first."""
    named = [own for own in sorted(tables) if _TABLE.fullmatch(own.stem) and _has_pairs(own)]
    maps = (Path(own) for own in tree.files_in(tree.root, (".json",)))
    maps = (own for own in maps if _JSON.fullmatch(own.stem) and tree.admits(str(own)))
    return [*named, *class_list_files(tree), *maps]


def names_for(tree: Tree, lists: Iterable[Path], used: Collection[str]) -> dict[str, str]:
    """Return the names by ID, from the first list that has most of the classes in use."""
    found = []
    for file in lists:
        with suppress(DatasetError):
            is_table = file.suffix.lower() in (".csv", ".tsv")
            found.append(_pairs(file) if is_table else _numbered(tree, file, used))

    def known(names: dict[str, str]) -> int:
        return len({*names, *names.values()}.intersection(used))

    return max(filter(known, found), key=known, default={})


def _has_pairs(file: Path) -> bool:
    with suppress(DatasetError):
        is_text = file.suffix.lower() in (".csv", ".tsv")
        return is_text and len(read_rows(file, (), False).headings) == 2
    return False


def _pairs(file: Path) -> dict[str, str]:
    text = read_text(file, _MAX_BYTES)
    if not (first := files.first_row(text)):
        return {}
    cells = files.read_cells(text, first.separator, first.cells, first.start).table
    keys, names = (cells.column(k).to_pylist() for k in (0, 1))
    if names[-1].isdecimal():  # keras-retinanet has the name first, and Open Images last
        keys, names = names, keys
    pairs = [(key, text_of(name)) for key, name in zip(keys, names, strict=True) if name]
    numbered = sorted((own for own in pairs if own[0].isdecimal()), key=lambda own: int(own[0]))
    return dict(numbered or pairs)


def _numbered(tree: Tree, file: Path, used: Collection[str]) -> dict[str, str]:
    """A list counts from 0, or from 1 if the table has no class 0 and one past the list's end."""
    listed = read_class_list(tree, file, [own for own in used if not own.isdecimal()])
    if any(own in name.lower() for _, name in listed for own in IMAGE_SUFFIXES):
        return {}  # it gives each image's class
    names = {number: text_of(name) for number, name in listed}
    start = 0 in names and "0" not in used and str(len(names)) in used and len(names) not in names
    return {str(number + start): name for number, name in names.items()}
