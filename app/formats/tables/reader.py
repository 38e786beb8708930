"""Turn a table's rows into images and their labels."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from math import inf, isnan
from pathlib import Path
from typing import Any

import numpy as np

from ...core.splits import Category, Finding
from ...errors import DatasetError
from ...progress import no_progress
from ...storage.decoding import IMAGE_SUFFIXES, image_size
from ...words import some_of
from ..image_files import measure
from ..naming import split_named
from ..sidecar_labels.folders import Tree
from ..sidecar_labels.labels import Label, Size, number, text_of
from ..sidecar_labels.named_images import ImageFinder, images_in
from ..sidecar_labels.reader import MAX_FINDINGS, LabelledImage, left_out
from ..text import read_text
from . import files
from .boxes import are_fractions, in_pixels, is_blank, lists_beside, parsed, weigh_formats
from .columns import IMAGES, Layout, layout_of
from .mapping import Question
from .rows import EmbeddedImage, Record, Rows, read_rows

DEFAULT_CLASS = "object"
_MAX_LIST_BYTES = 16 << 20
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
    class_list: Path | None = None
    questions: dict[str, Question] = field(default_factory=dict)  # by role
    _formats: dict[tuple[str, ...], str] = field(default_factory=dict)  # by the box's headings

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
        if not (self.class_list and layout.category):
            return {}
        text = read_text(self.class_list, _MAX_LIST_BYTES)
        if not (first := files.first_row(text)):
            return {}
        cells = files.read_cells(text, first.separator, first.cells, first.start).table
        keys, names = (cells.column(k).to_pylist() for k in (0, 1))
        if names[-1].isdecimal():  # keras-retinanet has the name first, and Open Images last
            keys, names = names, keys
        pairs = [(key, text_of(name)) for key, name in zip(keys, names, strict=True) if name]
        numbered = sorted((own for own in pairs if own[0].isdecimal()), key=lambda own: int(own[0]))
        return dict(numbered or pairs)


def unknown_columns(file: Path, rows: Rows) -> DatasetError:
    """Make the error for a table whose columns' names do not say what they hold."""
    return DatasetError(
        f"{file}: its columns ({some_of([own[:40] for own in rows.headings], 12) or 'none'}) do "
        "not say which has the image, and which the class or the box. Name them, as in "
        '--columns "image=photo,class=kind,box=a+b+c+d".'
    )


def _file_name(cell: object) -> str:
    """An ID stands for an image of any suffix, which the finder tries after this one."""
    name = re.sub(r"^(\d+)\.0$", r"\1", text_of(cell))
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

    def images(self) -> Iterator[LabelledImage | Finding]:
        rows, layout, faults = self.rows, self.layout, dict(self.rows.faults)
        if rows.embedded:
            names = [f"{self.name.rpartition('.')[0]}_{place}.jpg" for place in range(len(rows))]
        else:
            cells = rows.column(layout.image)
            names = [_file_name(own.get("path") if isinstance(own, dict) else own) for own in cells]
        splits = rows.column(layout.split) if layout.split else [None] * len(rows)
        by_image: dict[tuple[str, str | None], list[int]] = defaultdict(list)
        for place, (name, split) in enumerate(zip(names, splits, strict=True)):
            if name:
                by_image[name, split_named(text_of(split))].append(place)
            else:
                faults[self._line(place) or -place] = f'A row has no image in "{layout.image}"'
        for line in sorted(faults)[:MAX_FINDINGS]:
            yield left_out(faults[line], line if line > 0 else None)
        if len(faults) > MAX_FINDINGS:
            message = f"In all, {len(faults):,} rows are left out. Is this the right file?"
            yield Finding("bad-record", "error", message)
        for (name, split), places in by_image.items():
            yield replace(self._image(places), name=name, split=split)

    def size_of(self, place: int, row: Record) -> Sequence[object]:
        if self.rows.embedded:
            with suppress(DatasetError, OSError):
                return image_size(EmbeddedImage.of(self.file, self.rows.embedded, place, self.name))
        return [row.get(key) for key in self.layout.size]

    def _line(self, place: int) -> int:
        return self.rows.lines[place] if self.rows.lines else 0

    def _image(self, places: list[int]) -> LabelledImage:
        layout = self.layout
        rows = self.rows.take(places[:1] if layout.has_objects else places)
        image = LabelledImage(size_wh=self.size_of(places[0], rows[0]))
        if layout.has_objects:
            image.labels = partial(self._labels, places)
        else:
            image.tags = [*dict.fromkeys(tag for row in rows for tag in self._tags(row))]
        own = rows[0] if layout.is_nested or not layout.has_objects else {}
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
        cell = parsed(row.get(self.layout.category))
        names = map(self._class, cell if isinstance(cell, list) else [cell])
        return [name for name in names if name not in ("", "-1")]

    def _class(self, cell: object) -> str:
        name = re.sub(r"^(\d+)\.0$", r"\1", text_of(str(cell) if type(cell) is bool else cell))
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

    def _labels(self, places: list[int], size_wh: Size) -> Iterator[Label]:
        layout = self.layout
        for place, row in zip(places, self.rows.take(places), strict=True):
            for own in layout.objects_of(row):
                cell = own.get(layout.category, row.get(layout.category))
                name = self._class(cell) if layout.category else DEFAULT_CLASS
                label = Label.named(name, {}, self._attributes(own))
                label.line = self._line(place)
                label.crowd = str(own.get(layout.crowd)).lower() in ("1", "1.0", "true")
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


def _plain(value: Any) -> object:
    """A Parquet cell may be a date or a decimal."""
    return value if isinstance(value, str | int | float | list | dict) else str(value)
