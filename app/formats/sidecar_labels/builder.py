"""Collect images and objects one at a time, and hand them over as splits."""

import os
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np
import pyarrow as pa

from ...core.records import RecordWriter
from ...core.splits import Category, Finding, Items, Objects, Rejection, Severity, Split
from ...errors import DatasetError
from ...progress import Progress
from ...words import readable
from ..image_files import measure
from ..naming import split_rank
from .listing import Entry, Listing

MAX_VALUE = 1e9  # of any number in an annotation file, so that no area overflows
PLACEHOLDER_WH = (640, 640)
_CHUNK = 4096
_encode = msgspec.json.Encoder().encode


@dataclass
class _Draft:
    """One split's columns. Numbers lie row after row, as `add_item` and `add_object` put them."""

    ids: list[str] = field(default_factory=list)
    file_names: list[str] = field(default_factory=list)
    annotation_files: list[str | None] = field(default_factory=list)
    also_in: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    items: "array[int]" = field(default_factory=lambda: array("i"))
    objects: "array[int]" = field(default_factory=lambda: array("i"))
    shapes: "array[float]" = field(default_factory=lambda: array("d"))
    findings: list[Finding] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)


class SplitBuilder:
    """Collects a dataset row by row. Objects and findings belong to the image added last."""

    def __init__(self, listing: Listing, records: RecordWriter) -> None:
        self._listing, self._records = listing, records
        self._pending: list[bytes] = []
        self._drafts: dict[str, _Draft] = defaultdict(_Draft)
        self._draft = _Draft()
        self._categories: dict[str, int] = {}
        self._prefix = f"{listing.image_folder}{os.sep}"

    @property
    def category_ids(self) -> list[str]:
        """The IDs of the categories that the objects use."""
        return list(self._categories)

    @property
    def item(self) -> int:
        """The row of the last image in its split."""
        return len(self._draft.ids) - 1

    def add_item(
        self, entry: Entry, item_id: str, size_wh: Sequence[int], record: object, absent_name: str
    ) -> None:
        """Add an image. `absent_name` serves as its file name if the entry has no image."""
        draft = self._draft = self._drafts[entry.splits[0]]
        for other in entry.splits[1:]:
            draft.also_in[other].append(len(draft.ids))
        name = entry.image.removeprefix(self._prefix) if entry.image else absent_name
        own_file = entry.annotations and readable(self._listing.tree.relative(entry.annotations))
        draft.ids.append(readable(item_id))
        draft.file_names.append(readable(name).replace(os.sep, "/"))
        draft.annotation_files.append(own_file)
        draft.items.extend((*size_wh, self._store(record)))
        if readable(name) != name:
            message = "The image's file name is not UTF-8, so it cannot be shown. Rename it."
            self.report_item("bad-file-name", "warning", message)

    def add_object(
        self,
        category_id: str,
        box_xywh: Sequence[float],
        area: float,
        line: int,
        record: object,
        ignore: bool = False,
    ) -> None:
        """Add an object, with its box in pixels and its line in the annotation file."""
        draft = self._draft
        category = self._categories.setdefault(category_id, len(self._categories))
        draft.objects.extend((len(draft.ids) - 1, category, line, self._store(record), ignore))
        draft.shapes.extend((*box_xywh, area))

    def report_item(
        self, code: str, severity: Severity, message: str, line: int | None = None
    ) -> None:
        """Add a finding about the last image."""
        self._draft.findings.append(Finding(code, severity, message, self.item, line=line))

    def report_object(self, *findings: Finding) -> None:
        """Add findings about the last object."""
        for finding in findings:
            self._draft.findings.append(replace(finding, object=len(self._draft.shapes) // 5 - 1))

    def reject(self, rejections: Iterable[Rejection]) -> None:
        """Record what trainers leave out of the last image."""
        self._draft.rejections += rejections

    def splits(self, categories: list[Category]) -> list[Split]:
        """Finish, and return the splits. The first also has the listing's findings."""
        findings = self._listing.findings
        if not self._drafts:
            cause = findings[0].message if findings else "Check that this is the right folder."
            raise DatasetError(f"{self._listing.tree.root}: no image could be listed. {cause}")
        self._records.add(self._pending)
        row_of = {category.source_id: row for row, category in enumerate(categories)}
        rows = np.array([row_of[each] for each in self._categories], np.int32)
        splits = []
        for name in sorted(self._drafts, key=lambda name: (split_rank(name), name)):
            draft = self._drafts[name]
            numbers = np.array(draft.objects, np.int32).reshape(-1, 5)
            owners, used, lines, records, ignore = numbers.T
            shapes = np.array(draft.shapes).reshape(-1, 5)
            objects = Objects(
                source_ids=pa.nulls(len(owners), pa.string()),
                items=owners,
                categories=rows[used],
                boxes_xywh=shapes[:, :4],
                areas=shapes[:, 4],
                crowd=np.zeros(len(owners), np.bool_),
                ignore=ignore.astype(np.bool_),
                records=records,
                lines=lines,
            )
            folder = draft.file_names[0].rpartition("/")[0] or "."
            splits.append(Split(name, folder, categories, _items(draft), objects, draft.findings))
            splits[-1].rejections = draft.rejections
        splits[0].findings += findings
        return splits

    def _store(self, record: object) -> int:
        if len(self._pending) == _CHUNK:
            self._records.add(self._pending)
            self._pending = []
        self._pending.append(_encode(record))
        return self._records.next_number + len(self._pending) - 1


def _items(draft: _Draft) -> Items:
    numbers = np.array(draft.items, np.int32).reshape(-1, 3)
    return Items(
        source_ids=pa.array(draft.ids, pa.string()),
        sizes_wh=numbers[:, :2],
        records=numbers[:, 2],
        details={
            "file_name": pa.array(draft.file_names, pa.string()),
            "annotation_file": pa.array(draft.annotation_files, pa.string()),
        },
        also_in={name: np.array(rows) for name, rows in draft.also_in.items()},
    )


def image_sizes(
    listing: Listing, entries: Sequence[Entry], progress: Progress
) -> list[list[int] | None]:
    """Return each image's upright width and height, or None where they cannot be read."""
    files = [e.image if e.image and listing.tree.admits(e.image) else "" for e in entries]
    return [size if size[0] else None for size in measure(files, progress).tolist()]


def polygon_area(xs: Sequence[float], ys: Sequence[float]) -> float:
    """Return the area inside a polygon's vertices, by the shoelace formula."""
    return abs(sum(xs[k - 1] * ys[k] - xs[k] * ys[k - 1] for k in range(len(xs)))) / 2
