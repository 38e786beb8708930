"""Find the tables that are a dataset's labels, among those that only lie beside a dataset."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from ...core.records import RecordWriter
from ...core.source import Source
from ...core.splits import Finding, Split
from ...errors import DatasetError
from ...progress import Progress
from ...storage.image_files import FolderHints
from ...storage.letter_case import folded
from ..classification.parquet import Shard, choose_shards, missing_shards
from ..export_marks import is_export
from ..naming import NO_SPLIT, split_in
from ..registry import is_of_another
from ..sidecar_labels.folders import Tree
from ..sidecar_labels.labels import number, text_of
from ..sidecar_labels.listing import folder_of
from ..sidecar_labels.named_images import images_in, named_images_source, one_for_each_split
from ..text import head_of
from .class_names import class_lists
from .columns import Layout, layout_of
from .files import PREDICTIONS
from .mapping import CODE, choice_key, given_columns, remembered
from .reader import TableReader, embedded_image, header_keys, unknown_columns
from .rows import SUFFIXES, Rows, no_rows, read_rows

LOOKS_FOR = "a CSV, TSV, JSON Lines or Parquet table, with each image's name and a class or a box"
CODES = f"{CODE} unread-column"
_MAX_OPENED = 24  # text files of each folder
_TABLES_FOLDER = re.compile(r"data|csvs?|meta(data)?|splits?", re.I)
_LABELS = re.compile(r"label|annot|truth|class|box|meta", re.I)


class _Found(NamedTuple):
    """A table, by its first rows."""

    file: Path
    rows: Rows
    layout: Layout

    @property
    def rank(self) -> int:
        """Of a folder's tables, those with objects are read before those with classes."""
        own = self.layout
        return 2 if own.has_objects else int(bool(own.category or own.one_hot))


def recognise(path: Path, images: Path | None) -> Source | None:
    """Return the source for a table or a folder of them, or None."""
    whole = path.is_dir()
    if not (whole or path.name.lower().endswith(SUFFIXES)):
        return None
    reader = TableReader(_tree_around(path if whole else path.parent, images), given_columns())
    tree = reader.tree
    tables = _datasets_own(reader, path) if whole else _named(reader, path)
    if not tables:
        return None
    splits, findings = _splits(tree, tables, whole)
    lead = max((each for each in tables if each.file in splits), key=lambda each: each.rank)
    key = choice_key(tree.root, lead.rows.headings)
    lists = class_lists(tree, {*_files(tree, tree.root)} - {each.file for each in tables})
    chosen = remembered(key)
    reader = replace(reader, chosen=chosen, class_lists=lists)
    source = named_images_source(
        "table",
        path,
        tree,
        [each.file for each in tables],
        lambda file: reader.parse(file, splits[file]),
        unnamed=whole or not split_in(path.stem),
        splits=splits,
    )
    assert source

    def read(records: RecordWriter, progress: Progress, inner: Source = source) -> list[Split]:
        read = inner.read(records, progress)
        read[0].findings += findings
        for question in reader.questions.values():
            question.key, file = key, tree.relative(lead.file)
            [record], _ = records.add([msgspec.json.encode(question)])
            finding = Finding(CODE, "info", question.message, record=int(record), file=file)
            is_open = question.state == "open"
            read[0].findings.append(replace(finding, severity="error") if is_open else finding)
        return read

    def hints(inner: Source = source) -> FolderHints:
        by_name = {tree.relative(file).rpartition(".")[0]: file for file in splits}
        inside = partial(embedded_image, by_name if lead.rows.embedded else {}, lead.rows.embedded)
        return replace(inner.image_hints[""](), embedded=inside)

    stamp = source.change_key
    return replace(
        source,
        files=[*source.files, *lists],
        read=read,
        image_hints=defaultdict(lambda: hints),
        change_key=lambda: (stamp(), reader.given, chosen),
        columns=reader.given,
    )


def _tree_around(folder: Path, images: Path | None) -> Tree:
    """TensorFlow's tutorials keep the tables in `data`, beside `images`."""
    tree = Tree.around(folder, images)
    if _TABLES_FOLDER.fullmatch(folder.name) and not next(images_in(tree), None):
        wider = Tree(folder.parent, images)
        return wider if wider.folders[1:] else tree
    return tree


def _files(tree: Tree, path: Path) -> Iterator[Path]:
    """Yield the tables in a folder, and in those below it that have usual names."""
    inner = filter(_TABLES_FOLDER.fullmatch, tree.listed(tree.root)[0] if tree.folders[1:] else [])
    for folder in (*tree.folders, *(tree.root / name for name in inner)):
        if folder.is_relative_to(path):
            own = [*map(Path, tree.files_in(folder, SUFFIXES))]
            texts = [each for each in own if each.suffix.lower() != ".parquet"]
            # In Hugging Face's cache, each shard is a link.
            yield from filter(Path.is_file, sorted({*own} - {*texts}))
            yield from (each for each in texts[:_MAX_OPENED] if tree.admits(str(each)))


def _look_at(reader: TableReader, file: Path) -> _Found:
    rows = read_rows(file, header_keys(reader.given), whole=False)
    return _Found(file, rows, layout_of(file, rows, reader.given))


def _is_anothers(file: Path) -> bool:
    return is_export(file) or is_of_another("table", file, head_of(file))


def _named(reader: TableReader, file: Path) -> list[_Found]:
    """A table that the user names is read, or is refused for its columns."""
    if _is_anothers(file) or not (table := _look_at(reader, file)).rows.headings:
        return []
    if table.rows.embedded or (table.layout.image and (table.rank or _images_of(reader, table))):
        return [table]
    raise unknown_columns(file, table.rows)


def _datasets_own(reader: TableReader, folder: Path) -> list[_Found]:
    """Return a folder's tables of labels, unless they only say more about another dataset."""
    tables, errors = [], []
    for file in _files(reader.tree, folder):
        try:
            if not (PREDICTIONS.search(file.stem) or _is_anothers(file)):
                tables.append(_look_at(reader, file))
        except DatasetError as error:
            errors.append(error)
            if file.suffix.lower() == ".parquet" and Shard.of(file).split != NO_SPLIT:
                tables.append(_Found(file, no_rows(), Layout(image="?")))  # reading reports it
    tables = [each for each in tables if _is_of_labels(reader, each)]
    best = max((each.rank for each in tables), default=0)
    if not best and not any(each.file.stem == "metadata" or each.rows.embedded for each in tables):
        if errors and reader.given:
            raise errors[0]
        return []
    # A split that has no table of the best kind may have one that only lists its images.
    labelled = {_split_of(reader.tree, each.file) for each in tables if each.rank == best}
    tables = [
        each
        for each in tables
        if each.rank == best
        or not each.rows.headings
        or (None not in labelled and _split_of(reader.tree, each.file) not in (None, *labelled))
    ]
    lead = max(tables, key=lambda each: each.rank)
    return [] if not reader.given and _gives_way(reader, folder, lead) else tables


def _is_of_labels(reader: TableReader, table: _Found) -> bool:
    layout, stem = table.layout, table.file.stem
    if table.rows.embedded or not table.rows.headings:
        return bool(table.rows.embedded or layout.image)
    if not layout.image:
        return False
    is_named = bool(_LABELS.search(stem) or _split_of(reader.tree, table.file) or reader.given)
    if layout.score and not re.search("annot|label|truth", stem, re.I):
        objects = (own for row in table.rows.sample() for own in layout.objects_of(row) or [row])
        if any(0 < number(own.get(layout.score)) < 1 for own in objects):
            return False
    if layout.has_objects and is_named:
        return True
    return (is_named or not layout.questions) and bool(_images_of(reader, table))


def _images_of(reader: TableReader, table: _Found) -> list[tuple[str, str]]:
    """Return the images that are found for a sample of the rows, each with its class."""
    layout, split = table.layout, _split_of(reader.tree, table.file)
    rows = table.rows.sample()
    found = ((reader.find(table.file, row.get(layout.image), split), row) for row in rows)
    return [(image, text_of(row.get(layout.category))) for image, row in found if image]


def _gives_way(reader: TableReader, folder: Path, table: _Found) -> bool:
    """A table gives way to any other dataset, and to class folders that it does not contradict."""
    from ..searching import class_folders_in, datasets_below

    if table.rows.embedded:
        return False
    if any(each.format != "table" for each in datasets_below(folder, reader.tree.images).values()):
        return True
    with suppress(DatasetError):
        if not class_folders_in(reader.tree.root, reader.tree.images):
            return False
    found = _images_of(reader, table)
    folders = {folded(Path(own).name).lstrip("0") for own in set(map(folder_of, reader.images))}
    names_folders = any(name and folded(name).lstrip("0") in folders for _, name in found)
    if table.layout.has_objects:  # GTSRB has one box an image, and ImageNet a string of them
        is_single = not table.layout.is_nested and len(found) == len(dict(found))
        is_imagenet = table.file.name.startswith("LOC_")
        return not found or is_imagenet or (is_single and names_folders)
    pairs = {(folder_of(image), name) for image, name in found}
    is_sure = bool(table.layout.category) and not table.layout.questions
    return names_folders or not is_sure or len(dict(pairs)) in (1, len(pairs))


def _split_of(tree: Tree, file: Path) -> str | None:
    return tree.split_at(str(file)) or split_in(file.stem)


def _splits(
    tree: Tree, tables: Sequence[_Found], whole: bool
) -> tuple[dict[Path, str | None], list[Finding]]:
    """Choose one table for each split, or all its shards. Report those that are missing."""
    files = [each.file for each in tables]
    if any(each.suffix.lower() != ".parquet" or each.stem == "metadata" for each in files):
        return one_for_each_split(tree, files), []
    shards = choose_shards(files)
    splits = {own.path: None if own.split == NO_SPLIT else own.split for own in shards}
    return splits, missing_shards(shards) if whole else []
