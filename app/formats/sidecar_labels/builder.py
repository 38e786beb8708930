"""Collect images and objects one at a time, and hand them over as splits."""

import os
from abc import ABC, abstractmethod
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa

from ...core.records import RecordWriter
from ...core.splits import Category, Finding, Items, Objects, Rejection, Severity, Split
from ...errors import DatasetError
from ...progress import Progress, no_progress
from ...words import readable
from ..image_files import measure
from ..naming import split_rank
from .labels import Label, Size
from .listing import Entry, Listing

PLACEHOLDER_WH = (640, 640)
_CHUNK = 4096
_encode = msgspec.json.Encoder().encode


class _Draft:
    """One split's rows, as `add_item` and `add_object` put them. Numbers lie row after row."""

    def __init__(self) -> None:
        self.names: list[tuple[str, str, str | None]] = []  # ID, image and annotation file
        self.also_in: dict[str, list[int]] = defaultdict(list)
        self.items, self.objects, self.shapes = array("i"), array("i"), array("d")
        self.labels: list[int] = []  # of the images as a whole, if they have any
        self.rotated, self.corners = array("i"), array("d")  # objects' rows, and eight for each
        self.void_pixels: dict[int, int] = {}  # by row, of the images that have a mask file
        self.findings: list[Finding] = []
        self.rejections: list[Rejection] = []

    def split(self, name: str, categories: list[Category], category_rows: list[int]) -> Split:
        ids, images, labels = (pa.array(own, pa.string()) for own in zip(*self.names, strict=True))
        items = np.array(self.items).reshape(-1, 3)
        owners, used, lines, records, ignore, crowd = np.array(self.objects).reshape(-1, 6).T
        shapes = np.array(self.shapes).reshape(-1, 5)
        objects = Objects(
            source_ids=pa.nulls(len(owners), pa.string()),
            items=owners,
            categories=np.array(category_rows, np.int32)[used],
            boxes_xywh=shapes[:, :4],
            areas=shapes[:, 4],
            crowd=crowd.astype(np.bool_),
            ignore=ignore.astype(np.bool_),
            records=records,
            lines=lines if lines.all() else np.ma.masked_equal(lines, 0),
        )
        if self.rotated:
            objects.corners = np.full((len(owners), 4, 2), np.nan)
            objects.corners[self.rotated] = np.reshape(self.corners, (-1, 4, 2))
        details = {"file_name": images, "annotation_file": labels}
        if self.void_pixels:
            void = map(self.void_pixels.get, range(len(ids)))
            details["void_pixels"] = pa.array(void, pa.int64())
        also_in = {split: np.array(rows) for split, rows in self.also_in.items()}
        classes = np.array([*category_rows, -1], np.int32)[self.labels] if self.labels else None
        own = Items(ids, items[:, :2], items[:, 2], classes, details, also_in)
        folder = self.names[0][1].rpartition("/")[0] or "."
        return Split(name, folder, categories, own, objects, self.findings, None, self.rejections)


class SplitBuilder(ABC):
    """Reads a listing row by row. Objects and findings belong to the image that was added last."""

    def __init__(self, listing: Listing, records: RecordWriter) -> None:
        self.listing, self.tree, self._records = listing, listing.tree, records
        self.used_categories: dict[str, int] = {}  # the IDs that the objects have, numbered
        self.draft = _Draft()  # of the last image's split
        self._drafts: dict[str, _Draft] = defaultdict(_Draft)
        self._pending: list[bytes] = []
        self._prefix = f"{listing.image_folder}{os.sep}"

    @abstractmethod
    def read(self, progress: Progress) -> Iterator[Category]:
        """Add every image with its objects, and then yield the categories."""

    @property
    def item(self) -> int:
        """The row of the last image in its split."""
        return len(self.draft.names) - 1

    def sizes(
        self, entries: Sequence[Entry], progress: Progress = no_progress
    ) -> list[Size | None]:
        """Return each image's upright width and height, or None where they cannot be read."""
        files = [e.image if e.image and self.tree.admits(e.image) else "" for e in entries]
        return [size if size[0] else None for size in measure(files, progress).tolist()]

    def add_item(
        self, entry: Entry, item_id: str, size_wh: Size | None, record: object, absent_name: str
    ) -> None:
        """Add an image. `absent_name` serves as its file name if the entry has no image."""
        draft = self.draft = self._drafts[entry.splits[0]]
        for other in entry.splits[1:]:
            draft.also_in[other].append(len(draft.names))
        name = entry.image.removeprefix(self._prefix) if entry.image else absent_name
        own_file = entry.annotations and readable(self.tree.relative(entry.annotations))
        draft.names.append((readable(item_id), readable(name).replace(os.sep, "/"), own_file))
        draft.items.extend((*(size_wh or PLACEHOLDER_WH), self._store(record)))
        if readable(name) != name:
            message = "The image's file name is not UTF-8, so it cannot be shown. Rename it."
            self.report("bad-file-name", "warning", message)

    def add_object(self, label: Label, line: int) -> None:
        """Add an object, with its findings and its line in the annotation file, or 0."""
        self._add_row(label, line, self._store(label.record))

    def add_object_later(self, label: Label) -> Callable[[], None]:
        """Add an object whose record is not complete. Return the function that stores that."""
        self._add_row(label, label.line, 0)
        objects, place = self.draft.objects, len(self.draft.objects) - 3
        return lambda: objects.__setitem__(place, self._store(label.record))

    def label_items(self, categories: Sequence[str | None]) -> None:
        """Give the image of each of the listing's entries a category's ID, or None."""
        used = self.used_categories
        for entry, name in zip(self.listing.entries, categories, strict=True):
            number = -1 if name is None else used.setdefault(name, len(used))
            self._drafts[entry.splits[0]].labels.append(number)

    def _add_row(self, label: Label, line: int, record: int) -> None:
        draft, used = self.draft, self.used_categories
        for finding in label.findings:
            draft.findings.append(replace(finding, object=len(draft.shapes) // 5))
        category = used.setdefault(label.category, len(used))
        draft.objects.extend(
            (len(draft.names) - 1, category, line, record, label.ignore, label.crowd)
        )
        if label.corners:
            draft.rotated.append(len(draft.shapes) // 5)
            draft.corners.extend(label.corners)
        draft.shapes.extend((*label.box_xywh, label.area))

    def report(self, code: str, severity: Severity, message: str, line: int | None = None) -> None:
        """Add a finding about the last image."""
        self.draft.findings.append(Finding(code, severity, message, self.item, line=line))

    def splits(self, progress: Progress) -> list[Split]:
        """Read all, and return the splits. The first also has the listing's findings."""
        categories, findings = list(self.read(progress)), self.listing.findings
        if not self._drafts:
            cause = findings[0].message if findings else "Check that this is the right folder."
            raise DatasetError(f"{self.tree.root}: no image could be listed. {cause}")
        self._records.add(self._pending)
        row_of = {category.source_id: row for row, category in enumerate(categories)}
        rows = [row_of[each] for each in self.used_categories]
        names = sorted(self._drafts, key=lambda name: (split_rank(name), name))
        splits = [self._drafts[name].split(name, categories, rows) for name in names]
        splits[0].findings += findings
        return splits

    def _store(self, record: object) -> int:
        if len(self._pending) == _CHUNK:
            self._records.add(self._pending)
            self._pending = []
        self._pending.append(_encode(record))
        return self._records.next_number + len(self._pending) - 1
