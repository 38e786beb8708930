"""Joining users' tables to a dataset, by ID, by file name or by order."""

import os
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.index import Index
from ..core.splits import Rows
from ..errors import DatasetError
from ..formats.tables.files import plain_heading
from ..storage.cache import digest
from ..storage.files import change_stamp, local_path
from ..storage.letter_case import folded
from ..words import counted, some_of
from ..workspace import Workspace
from .columns import PREFIX, Column, Joined, Owner, from_values, numbers_in, spread, typed
from .tables import (
    FILE_HEADINGS,
    IMAGE_HEADINGS,
    KEY_HEADINGS,
    OBJECT_HEADINGS,
    SUFFIXES,
    Table,
    as_table,
    key_texts,
    read_file,
)

_UNKNOWN, _AMBIGUOUS = -1, -2  # in place of a row


@dataclass(frozen=True)
class _Key:
    """One way to join a table: its column, and the dataset's row for each row of the table."""

    heading: str | None
    owner: Owner
    rows: Rows

    @property
    def joined(self) -> int:
        return int(np.count_nonzero(self.rows >= 0))


def tables_in(given: object) -> Sequence[object]:
    """Tell a list of tables or paths from a list of values, which is one table."""

    def is_table(own: object) -> bool:
        if isinstance(own, str):
            return own.lower().endswith(SUFFIXES)
        return isinstance(own, os.PathLike | dict | pa.Table) or hasattr(own, "columns")

    return given if isinstance(given, list | tuple) and all(map(is_table, given)) else [given]


def with_attributes(workspace: Workspace, sources: Sequence[object]) -> Workspace:
    """Join tables, each of which is a path or is in memory.

    Columns of one name are put together, so each split may have its own file.

    Raises:
        DatasetError: A table cannot be read, or none of its rows is about this dataset.
    """
    if not sources:
        return workspace
    index = workspace.index
    notices: list[str] = []
    stamps: dict[Path, object] = {}
    parts: dict[tuple[str, Owner], list[tuple[Rows, pa.Array]]] = {}
    is_in_memory = False
    for source in sources:
        if isinstance(source, str | os.PathLike):
            path = local_path(source).absolute()
            name, table = path.name, read_file(path, notices)
            stamps[path] = change_stamp(path.stat())
        else:
            name, table, is_in_memory = "attributes", as_table(source, "attributes"), True
        key = best_key(index, table, name, notices)
        is_joined = key.rows >= 0
        for heading, values in table.items():
            if heading != key.heading and plain_heading(heading) not in KEY_HEADINGS:
                part = key.rows[is_joined], values.filter(is_joined)
                parts.setdefault((heading.removeprefix(PREFIX), key.owner), []).append(part)
    columns = [own for place in parts for own in _column(index, *place, parts[place], notices)]
    version = secrets.token_hex(8) if is_in_memory else digest(stamps)
    return workspace.attach(Joined(columns, notices, stamps, version))


def best_key(index: Index, table: Table, name: str, notices: list[str]) -> _Key:
    """Choose the way that joins the most rows, and say which rows it leaves out."""
    count = len(next(iter(table.values()), ()))
    if not count:
        raise DatasetError(f"{name}: the table has no rows. Check that it is the right one.")
    keys = list(_keys(index, table))
    if not keys:
        return _by_order(index, count, name)
    key = max(keys, key=lambda own: own.joined)
    texts = key_texts(table[key.heading or ""])
    if not key.joined and not (key.rows == _AMBIGUOUS).any():
        known = index.items if key.owner == "image" else index.objects
        example = f", whose IDs look like {known['id'][0].as_py()!r}" if len(known) else ""
        raise DatasetError(
            f"{name}: no {key.heading}, such as {texts[0].as_py()!r}, names an {key.owner} of "
            f"this dataset{example}. Check that the table belongs to it."
        )
    if any(own.owner != key.owner and own.joined == key.joined for own in keys):
        notices.append(
            f"{name}: {key.heading} is read as the images' IDs, though objects have those IDs "
            "too. Name the column image_id or object_id to say which you mean."
        )
    for code, problem in (
        (_UNKNOWN, f"no {key.owner} of this dataset"),
        (_AMBIGUOUS, f"several {key.owner}s. Add a column named split"),
    ):
        if len(rows := np.flatnonzero(key.rows == code)):
            examples = some_of([repr(own or "") for own in texts.take(rows[:3]).to_pylist()])
            notices.append(
                f"{name}: left out {len(rows):,} of {counted(count, 'row')}, such as {examples}, "
                f"whose {key.heading} names {problem}."
            )
    if not key.joined:
        raise DatasetError(notices[-1])
    return key


def _keys(index: Index, table: Table) -> Iterator[_Key]:
    """Yield each way that the headings allow, the likeliest first."""
    headings = {plain_heading(name): name for name in reversed(table)}
    splits = key_texts(table[headings["split"]]) if "split" in headings else None

    def named(*wanted: str) -> list[str]:
        return [headings[own] for own in wanted if own in headings]

    def by_id(heading: str, owner: Owner) -> _Key:
        known = index.items if owner == "image" else index.objects
        return _Key(heading, owner, _rows_by_id(known, key_texts(table[heading]), splits))

    def by_name(heading: str) -> _Key:
        return _Key(heading, "image", _rows_by_name(index, key_texts(table[heading]), splits))

    # As in COCO, `id` is an object's beside an image's ID, or beside file names that repeat.
    repeats = (
        len(key_texts(table[own]).unique()) < len(table[own]) for own in named(*FILE_HEADINGS)
    )
    has_image = named("id") and (named(*IMAGE_HEADINGS) or any(repeats))
    of_objects = named(*OBJECT_HEADINGS) or (named("id") if has_image else [])
    if of_objects and index.has_objects:
        key = by_id(of_objects[0], "object")
        is_unique = len(np.unique(key.rows[key.rows >= 0])) == key.joined
        if named(*OBJECT_HEADINGS) or (key.joined and is_unique):
            yield key
            return
    for heading in named(*IMAGE_HEADINGS, *FILE_HEADINGS, "id", "index"):
        is_file = plain_heading(heading) in FILE_HEADINGS
        if plain_heading(heading) == "index" and pa.types.is_integer(table[heading].type):
            continue  # only an index of texts, as pandas names it, says what a row is about
        key = by_name(heading) if is_file else by_id(heading, "image")
        yield key
        if key.joined < len(key.rows):
            yield by_id(heading, "image") if is_file else by_name(heading)
    if index.has_objects and not named(*IMAGE_HEADINGS, *FILE_HEADINGS):
        yield from (by_id(heading, "object") for heading in named("id"))


def _by_order(index: Index, count: int, name: str) -> _Key:
    if count not in (len(index.items), len(index.objects)):
        raise DatasetError(
            f"{name}: it has {counted(count, 'row')}, but the dataset has "
            f"{counted(len(index.items), 'image')} and {counted(len(index.objects), 'object')}. "
            "Give a value for each, or add a column named file_name, image_id or object_id."
        )
    return _Key(None, "image" if count == len(index.items) else "object", np.arange(count))


def _rows_by_id(known: pa.Table, texts: pa.Array, splits: pa.Array | None) -> Rows:
    """Find IDs with or without their split: `17` finds `test/17`, if no other split has it."""
    ids = known["id"].combine_chunks()

    def find(wanted: pa.Array, among: pa.Array) -> Rows:
        return np.asarray(pc.index_in(wanted, among, skip_nulls=True).fill_null(_UNKNOWN))

    rows = find(texts, ids)
    if splits is not None:
        rows = np.where(rows < 0, find(pc.binary_join_element_wise(splits, texts, "/"), ids), rows)
    if (rows < 0).any():
        short = pc.replace_substring_regex(ids, "^[^/]*/", "", max_replacements=1)
        first, from_end = find(texts, short), find(texts, short[::-1])
        is_single = (first < 0) | (first == len(ids) - 1 - from_end)
        rows = np.where(rows < 0, np.where(is_single, first, _AMBIGUOUS), rows)
    return rows


def _rows_by_name(index: Index, texts: pa.Array, splits: pa.Array | None) -> Rows:
    """Find files by their paths, of which either may have more folders in front than the other."""
    exact: dict[str, int] = {}
    whole: dict[str, int] = {}
    ends: dict[str, int] = {}

    def add(known: dict[str, int], key: str, row: int) -> None:
        known[key] = row if known.get(key, row) == row else _AMBIGUOUS

    names = index.items["file_name"].to_pylist()
    own_splits = [index.split_names[own] for own in index.item_splits.tolist()]
    for row, (name, split) in enumerate(zip(names, own_splits, strict=True)):
        if name:
            add(exact, name, row)
            paths = _ends_of(name)
            for path in (paths[0], f"{folded(split)}/{paths[0]}"):
                add(whole, path, row)
            for path in (*paths, f"{folded(split)}/{paths[-1]}"):
                add(ends, path, row)
                add(ends, path.rpartition(".")[0], row)

    def find(text: str | None, split: str | None) -> int:
        if not text:
            return _UNKNOWN
        paths = _ends_of(text)
        found = [exact.get(text), ends.get(paths[0]), *map(whole.get, paths)]
        row = next((own for own in found if own is not None), _UNKNOWN)
        if row == _AMBIGUOUS and split:
            return ends.get(f"{folded(split)}/{paths[-1]}", row)
        return row

    given_splits = [None] * len(texts) if splits is None else splits.to_pylist()
    return np.fromiter(map(find, texts.to_pylist(), given_splits), np.int64, len(texts))


def _ends_of(path: str) -> list[str]:
    """Return `a/b/c.jpg`, `b/c.jpg` and `c.jpg`."""
    parts = folded(path).replace("\\", "/").removeprefix("./").split("/")[-32:]
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _column(
    index: Index, name: str, owner: Owner, parts: list[tuple[Rows, pa.Array]], notices: list[str]
) -> Iterator[Column]:
    """Put the parts of one column together. A row that is given different values gets none."""
    arrays = [values for _, values in parts]
    if len({own.type for own in arrays}) > 1:
        arrays = [from_values([value for own in arrays for value in own.to_pylist()])]
    if (values := typed(pa.concat_arrays(arrays))) is None:
        if arrays[0].type != pa.string():  # an empty column needs no notice
            notices.append(f"The column {name} is left out, since it has no numbers or texts.")
        return
    notices += _stray_text(name, values)
    has_value = np.asarray(values.is_valid())
    rows, values = np.concatenate([own for own, _ in parts])[has_value], values.filter(has_value)
    count = len(index.items if owner == "image" else index.objects)
    plain = pc.binary_join(values, "\n") if pa.types.is_list(values.type) else values
    differs = np.asarray(pc.not_equal(spread(plain, rows, count).take(rows), plain))
    if len(unclear := np.unique(rows[differs])):
        first = (index.item_id if owner == "image" else index.object_id)(int(unclear[0]))
        notices.append(
            f"{name} is left empty for {counted(len(unclear), owner)}, such as {first}, to which "
            f"several rows give different values. Keep one row for each {owner}."
        )
    is_clear = ~np.isin(rows, unclear)
    yield Column(name, owner, spread(values.filter(is_clear), rows[is_clear], count))


def _stray_text(name: str, values: pa.Array) -> Iterator[str]:
    """Name a value that makes texts of what are mostly numbers. An ID such as 007 is no mistake."""
    if values.type == pa.string():
        texts = values.drop_null()
        is_number = numbers_in(pc.replace_substring(texts, ",", ".")).is_valid()
        strays = texts.filter(
            pc.and_(numbers_in(texts).is_null(), pc.invert(pc.utf8_is_digit(texts)))
        )
        if len(strays) and 2 * pc.sum(is_number).as_py() > len(texts):
            yield (
                f"{name} is read as text, because it has {strays[0].as_py()[:80]!r} among its "
                "numbers. For numbers, write each one as 1234.5, or leave the cell empty."
            )
