"""Turn a table's rows into images and their labels."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import inf, isnan
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.splits import Category, Finding
from ...errors import DatasetError
from ...progress import no_progress
from ...storage.decoding import IMAGE_SUFFIXES, image_size
from ...words import some_of
from ..image_files import measure
from ..naming import split_named
from ..sidecar_labels.folders import Tree
from ..sidecar_labels.labels import MAX_VALUE, Label, Size, number, text_of
from ..sidecar_labels.named_images import ImageFinder, images_in
from ..sidecar_labels.reader import MAX_FINDINGS, LabelledImage, left_out
from . import files
from .boxes import (
    are_fractions,
    as_corners,
    in_pixels,
    is_blank,
    lists_beside,
    parsed,
    weigh_formats,
)
from .class_names import names_for
from .columns import IMAGES, Layout, layout_of
from .mapping import Question, given_columns
from .rows import SUFFIXES, EmbeddedImage, Record, Rows, read_rows

DEFAULT_CLASS = "object"
_BLOCK = 4096  # rows that are turned into Python's values together
_EMBEDDED_NAME = re.compile(r"(.*)_(\d{1,9})\.jpg")


def header_keys(mapping: Mapping[str, str]) -> list[str]:
    """Return the plain headings by which a CSV's header is known."""
    return [*IMAGES, *map(files.plain_heading, filter(str.isidentifier, mapping.values()))]


@dataclass
class TableReader:
    """Reads a dataset's tables. The first with boxes decides the format for those like it."""

    tree: Tree
    given: Mapping[str, str]
    chosen: Mapping[str, str] = field(default_factory=dict)  # on the page
    class_lists: Sequence[Path] = ()
    questions: dict[str, Question] = field(default_factory=dict)  # by role
    _formats: dict[tuple[str, ...], str] = field(default_factory=dict)  # by the box's headings
    _names: dict[str, str] = field(default_factory=dict)  # from the lists, for all the splits

    @cached_property
    def images(self) -> list[str]:
        return list(images_in(self.tree))

    @cached_property
    def finder(self) -> ImageFinder:
        return ImageFinder(self.tree, self.images)

    def find(self, file: Path, cell: object, split: str | None) -> str | None:
        """Return the image that a cell names, or None."""
        return self.finder.find(_file_name(cell), str(file), split)

    def parse(self, file: Path, split: str | None) -> Iterator[LabelledImage | Category | Finding]:
        rows = read_rows(file, header_keys(self.given))
        layout = layout_of(file, rows, self.given)
        if not (layout.image or rows.embedded):
            raise unknown_columns(file, rows)
        for question in layout.questions:
            layout.category = self._answer(question, layout.category)
        names = self._class_names(rows, layout)
        table = _Table(file, self.tree.relative(file), rows, layout, names)
        if layout.box:
            self._settle_format(table, split)
        if all(map(str.isdecimal, names)):
            yield from (Category(own, own, class_index=int(key)) for key, own in names.items())
        yield from (Category(own, own) for own in layout.one_hot)
        for heading in [*rows.other_files, *layout.unread]:
            message = f'The column "{heading}" may hold masks or other shapes, which are not read.'
            yield Finding("unread-column", "warning", f"{message} To see them, convert to COCO.")
        yield from table.images()

    def _answer(self, question: Question, likeliest: str) -> str:
        question = self.questions.setdefault(question.role, question)
        if (answer := self.chosen.get(question.role)) not in question.options:
            return likeliest
        options = {answer: "", **question.options}
        self.questions[question.role] = Question(question.role, options, "chosen")
        return answer

    def _settle_format(self, table: "_Table", split: str | None) -> None:
        layout, rows = table.layout, table.rows
        places = range(0, len(rows), len(rows) // 300 + 1)
        boxes, owners = [], []
        for place, row in zip(places, rows.take(places), strict=True):
            for box in map(layout.box_of, layout.objects_of(row)):
                if len(box) == 4 and not isnan(sum(box)):
                    boxes.append(box)
                    owners.append((place, row))
        written = np.array(boxes).reshape(-1, 4)
        table.fractions, key = are_fractions(written), (layout.objects, *layout.box)
        if known := self.given.get("format") or self._formats.get(key):
            table.format = known
            return
        formats, sizes = [*layout.formats], dict[int, Sequence[float]]()
        for place, row in dict(owners).items() if formats[1:] and not table.fractions else ():
            sizes[place] = self._size(table, place, row, split)
        if table.fractions and {"xywh", "xyxy"} <= {*formats}:
            formats.append("yxyx")  # TensorFlow's, which only a photo tells from xyxy
        # Centres are customary as fractions, and rare in pixels.
        customary = [own for own in formats if table.fractions or own != "cxcywh"]
        customary = customary if table.fractions else [*layout.customary] or customary
        customary = [] if layout.is_box_guessed else customary
        sizes_wh = np.array([sizes.get(place, (inf, inf)) for place, _ in owners], np.float64)
        best, question = weigh_formats(written, sizes_wh.reshape(-1, 2), formats, customary)
        table.format = self._answer(question, best) if question else best
        if boxes:
            self._formats[key] = table.format

    def _size(self, table: "_Table", place: int, row: Record, split: str | None) -> Sequence[float]:
        size = [number(own) for own in table.size_of(place, row)]
        if not (size and all(side > 0 for side in size)) and table.layout.image:
            image = self.find(table.file, row.get(table.layout.image), split) or ""
            size = measure([image], no_progress)[0].tolist() if self.tree.admits(image) else []
        return size if size and all(size) else (inf, inf)

    def _class_names(self, rows: Rows, layout: Layout) -> dict[str, str]:
        """Return the classes' names by what stands for them in the table."""
        if own := rows.class_names.get(layout.category):
            return {str(place): name for place, name in enumerate(own)}
        if self.class_lists and layout.category and not self._names:
            cells = (
                [own.get(layout.category) for row in every for own in layout.objects_of(row)]
                if layout.is_nested and (every := rows.take(range(len(rows))))
                else rows.distinct(layout.category)[0]
                if layout.category in rows.headings
                else []
            )
            used = {_id(own) for cell in cells for own in _listed(cell)}
            self._names = names_for(self.tree, self.class_lists, used)
        return self._names if layout.category else {}


def holds_objects(file: Path) -> bool:
    """Return whether a file is a table of boxes or masks, by its first rows."""
    if file.suffix.lower() not in SUFFIXES:
        return False
    given = given_columns()
    return layout_of(file, read_rows(file, header_keys(given), whole=False), given).has_objects


def unknown_columns(file: Path, rows: Rows) -> DatasetError:
    """Make the error for a table whose columns' names do not say what they hold."""
    return DatasetError(
        f"{file}: its columns ({some_of([own[:40] for own in rows.headings], 12) or 'none'}) do "
        "not say which has the image, and which the class or the box. Name them, as in "
        '--columns "image=photo,class=kind,box=a+b+c+d".'
    )


def _id(cell: object) -> str:
    """A spreadsheet or pandas may have made 7.0 of 7."""
    text = text_of(str(cell) if type(cell) is bool else cell)
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text


def _listed(cell: object) -> list[Any]:
    return own if isinstance(own := parsed(cell), list) else [own]


def _file_name(cell: object) -> str:
    """An ID stands for an image of any suffix, which the finder tries after this one."""
    name = _id(cell.get("path") if isinstance(cell, dict) else cell)
    is_whole = name.lower().endswith(IMAGE_SUFFIXES) or "://" in name
    return name if is_whole or not name else f"{name}.jpg"


def embedded_image(tables: Mapping[str, Path], heading: str, name: str) -> EmbeddedImage | None:
    """Return the image that `_Table` has named so. `tables` go by their paths without a suffix."""
    if (found := _EMBEDDED_NAME.fullmatch(name)) and found[1] in tables:
        with suppress(OSError):
            return EmbeddedImage.of(tables[found[1]], heading, int(found[2]), name)
    return None


@dataclass
class _Table:
    file: Path
    name: str  # from the dataset's folder
    rows: Rows
    layout: Layout
    class_names: Mapping[str, str]
    format: str = ""
    fractions: bool = False
    _block: tuple[range, list[list[Any]]] = (range(0), [])  # some rows, from `_single_boxes`

    def images(self) -> Iterator[LabelledImage | Finding]:
        keys, owners = self._owners()
        faults = dict(self.rows.faults)
        for place in np.flatnonzero(owners < 0).tolist():
            faults[self._line(place) or -place] = f'A row has no image in "{self.layout.image}"'
        for line in sorted(faults)[:MAX_FINDINGS]:
            yield left_out(faults[line], line if line > 0 else None)
        if len(faults) > MAX_FINDINGS:
            message = f"In all, {len(faults):,} rows are left out. Is this the right file?"
            yield Finding("bad-record", "error", message)
        order = np.argsort(owners, kind="stable")
        self.rows = self.rows.reordered(order)  # so that each image's rows lie together
        starts = np.searchsorted(owners[order], np.arange(len(keys) + 1))
        ranges = list(map(range, starts[:-1].tolist(), starts[1:].tolist()))
        for k in range(0, len(keys), _BLOCK):
            own = ranges[k : k + _BLOCK]
            firsts = self.rows.take([places.start for places in own])
            for key, places, row in zip(keys[k : k + _BLOCK], own, firsts, strict=True):
                image = self._image(places, row)
                image.name, image.split = key
                yield image

    def _owners(self) -> tuple[list[tuple[str, str | None]], NDArray[np.intp]]:
        """Return the images' names and splits, and each row's place among them, or -1."""
        rows, layout = self.rows, self.layout
        if rows.embedded:
            names = [f"{self.name.rpartition('.')[0]}_{place}.jpg" for place in range(len(rows))]
            places = np.arange(len(rows))
        else:
            cells, places = rows.distinct(layout.image)
            names = list(map(_file_name, cells))
        splits: list[str | None] = [None]
        if layout.split:
            cells, own = rows.distinct(layout.split)
            splits = [split_named(text_of(cell)) for cell in cells]
            places = places * len(splits) + own
        pairs, places = np.unique(places, return_inverse=True)
        keys = [(names[own // len(splits)], splits[own % len(splits)]) for own in pairs.tolist()]
        numbers: dict[tuple[str, str | None], int] = {}
        owners = [numbers.setdefault(key, len(numbers)) if key[0] else -1 for key in keys]
        return [*numbers], np.array(owners, np.intp)[places]

    def size_of(self, place: int, row: Record) -> Sequence[object]:
        if self.rows.embedded:
            with suppress(DatasetError, OSError):
                return image_size(EmbeddedImage.of(self.file, self.rows.embedded, place, self.name))
        return [row.get(key) for key in self.layout.size]

    def _line(self, place: int) -> int:
        return int(self.rows.lines[place])

    def _image(self, places: range, first: Record) -> LabelledImage:
        layout = self.layout
        image = LabelledImage(size_wh=self.size_of(places.start, first))
        if layout.has_objects:
            is_flat = len(layout.box) == 4 and not layout.objects
            image.labels = partial(self._flat_labels if is_flat else self._labels, places)
        else:
            rows = self.rows.take(places) if places[1:] else [first]
            image.tags = [*dict.fromkeys(tag for row in rows for tag in self._tags(row))]
        own = first if layout.is_nested or not layout.has_objects else {}
        if layout.is_nested:
            theirs = lists_beside(own, layout.objects, len(layout.objects_of(own)))
            own = {key: value for key, value in own.items() if key not in theirs}
        if attributes := self._attributes(own):
            image.record["attributes"] = attributes
        return image

    def _tags(self, row: Record) -> list[str]:
        if self.layout.one_hot:
            return [key for key in self.layout.one_hot if number(row.get(key)) == 1]
        if number(row.get(self.layout.score)) == 0:  # Open Images: it is known to be absent
            return []
        names = map(self._class, _listed(row.get(self.layout.category)))
        return [name for name in names if name not in ("", "-1")]

    def _class(self, cell: object) -> str:
        name = _id(cell)
        return name if name in self._named else self.class_names.get(name, name)

    @cached_property
    def _named(self) -> set[str]:
        """keras-retinanet's rows have the names, which may be digits. Parquet's never do."""
        return set() if self.rows.class_names else set(self.class_names.values())

    @cached_property
    def _used(self) -> set[str]:
        own = self.layout
        several = (*own.box, *own.size, *own.one_hot)
        return {own.image, own.category, own.objects, own.runs, own.split, own.crowd, *several}

    def _attributes(self, own: Record) -> Record:
        return {k: _plain(v) for k, v in own.items() if k not in self._used and not is_blank(v)}

    def _flat_labels(self, places: range, size_wh: Size) -> Iterator[Label]:
        """Do as `_labels` does for four columns of a box, but several times as fast."""
        if places.start not in self._block[0] or places[-1] not in self._block[0]:
            ahead = range(places.start, min(places.stop + _BLOCK, len(self.rows)))
            self._block = ahead, self._single_boxes(ahead)
        (held, columns), (across, down) = self._block, size_wh if self.fractions else (1, 1)
        part = slice(places.start - held.start, places.stop - held.start)
        rows = zip(places, *[own[part] for own in columns], strict=True)
        for place, is_sound, name, attributes, crowd, line, a, b, c, d, x, y, right, bottom in rows:
            if not is_sound:
                yield from self._labels(range(place, place + 1), size_wh)
                continue
            record: Record = {"box": [a, b, c, d]}
            if attributes:
                record["attributes"] = attributes
            if self.fractions:
                record["normalised"] = True
            x, y = x * across, y * down
            w, h = right * across - x, bottom * down - y
            yield Label(name, record, (x, y, w, h), w * h, False, crowd, line)

    def _single_boxes(self, places: range) -> list[list[Any]]:
        """Work out rows as columns. One is sound if it has a class and a proper box.

        A list for each row would live long enough to set off full collections of garbage.
        """
        layout, part, count = self.layout, slice(places.start, places.stop), len(places)
        columns = self.rows.columns(part)
        boxes = np.array([_numbers(columns[key]) for key in layout.box])
        corners = np.array(as_corners(list(boxes), self.format))
        names = _for_each(self._class, columns.get(layout.category)) or [DEFAULT_CLASS] * count
        is_sound = (corners[2:] >= corners[:2]).all(axis=0) & np.array(names, object).astype(bool)
        attributes: list[Record | None] = [None] * count
        if free := [key for key in columns if key not in self._used]:
            values = (_for_each(_unless_blank, columns[key]) for key in free)
            attributes = [
                {key: value for key, value in zip(free, own, strict=True) if value is not None}
                for own in zip(*values, strict=True)
            ]
        crowds = _for_each(_is_true, columns.get(layout.crowd)) or [False] * count
        lines, numbers = self.rows.lines[part].tolist(), [*boxes.tolist(), *corners.tolist()]
        return [is_sound.tolist(), names, attributes, crowds, lines, *numbers]

    def _labels(self, places: range, size_wh: Size) -> Iterator[Label]:
        layout = self.layout
        for place, row in zip(places, self.rows.take(places), strict=True):
            for own in layout.objects_of(row):
                cell = own.get(layout.category, row.get(layout.category))
                name = self._class(cell) if layout.category else DEFAULT_CLASS
                label = Label.named(name, {}, self._attributes(own))
                label.line = self._line(place)
                label.crowd = _is_true(own.get(layout.crowd))
                (self._set_box if layout.box else self._set_runs)(label, own, size_wh)
                yield label

    def _set_box(self, label: Label, own: Record, size_wh: Size) -> None:
        box = label.record["box"] = self.layout.box_of(own)
        if self.fractions:
            label.record["normalised"] = True
        label.set_box(
            in_pixels(box, self.format, self.fractions, size_wh) if len(box) == 4 else box
        )

    def _set_runs(self, label: Label, own: Record, size_wh: Size) -> None:
        """Kaggle gives each run's start and length. Pixels count from 1, down each column."""
        values = np.array([number(word) for word in str(own[self.layout.runs]).split()])
        if len(values) % 2 == 0 and (values == values.round()).all():
            edges = np.cumsum(values.reshape(-1, 2), axis=1).ravel() - 1
            counts = np.diff(edges, prepend=0, append=size_wh[0] * size_wh[1])
            if counts.min() >= 0:
                label.set_runs(counts.astype(np.int64), size_wh)
                return
        label.refuse("The mask is not pairs of a start and a length, in order and inside the image")


def _for_each(function: Callable[[Any], Any], cells: list[Any] | None) -> list[Any]:
    """Map a column's cells. Texts are often repeated, so each is worked out once."""
    if cells and set(map(type, cells)) == {str}:
        return list(map({own: function(own) for own in set(cells)}.get, cells))
    return list(map(function, cells or ()))


def _numbers(cells: list[Any]) -> NDArray[np.float64]:
    try:
        values = np.array(list(map(float, cells)))
    except (TypeError, ValueError, OverflowError):
        values = np.array(list(map(number, cells)))
    return np.where(abs(values) < MAX_VALUE, values, np.nan)


def _is_true(cell: object) -> bool:
    return str(cell).lower() in ("1", "1.0", "true")


def _unless_blank(cell: object) -> object:
    return None if is_blank(cell) else _plain(cell)


def _plain(value: Any) -> object:
    """A Parquet cell may be a date or a decimal."""
    return value if isinstance(value, str | int | float | list | dict) else str(value)
