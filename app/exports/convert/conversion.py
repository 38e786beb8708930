"""What the converters share: the images and objects that go out, and the notes on what is lost."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...attributes.columns import Column
from ...core.selection import Selection
from ...core.splits import RowMask, Rows
from ...errors import OutputError
from ...formats.export_names import without_paths, zip_names
from ...formats.image_files import files_of
from ...formats.sidecar_labels.writing import MISSING, SubsetWriter
from ...geometry.boxes import to_corners
from ...progress import Progress
from ...storage.cache import digest
from ...storage.files import ImageFile
from ...words import counted, some_of
from .images import PackedImage, Redrawn, examine
from .shapes import Shapes, survey

_SLACK = 0.01  # pixels, by which a format's rounding may put a box outside its image


@dataclass(frozen=True, kw_only=True)
class Request:
    """What a converter is asked for."""

    for_trainer: bool  # a format was named. Otherwise every image stays, and stays as it is
    task: str | None = None
    splits: Mapping[int, str]  # the rows of the images that get another split, with that split
    attributes: Sequence[Column] = ()  # apart from those in the records that the converter keeps
    declared: Mapping[str, Any]  # see `Source.declared`; empty unless the format is the source's
    closes_gaps: bool = False  # edits have merged or removed categories


class Conversion(SubsetWriter):
    """A selection on its way into a format. Each step narrows it, and notes what that loses."""

    def __init__(self, selection: Selection, request: Request, progress: Progress) -> None:
        super().__init__(selection, progress)
        self.request, self.task = request, request.task
        self.split_aliases: Mapping[str, str] = {}  # the format's own names for some splits
        self._found: dict[int, ImageFile] = {}
        self.drop_unreadable()
        self.drop_objects(
            self.index.region_categories[self.index.object_categories],
            "ignored region",
            "Left out, since a trainer would take them for a class: {}. What lies in them is now "
            "background.",
        )

    @property
    def objects(self) -> Rows:
        """The rows of the objects that are still to be written."""
        return np.flatnonzero(self.selection.object_mask)

    @property
    def split_counts(self) -> dict[str, int]:
        """The number of images in each split that is written."""
        return Counter(name for own in self.splits_of(self.selection.items) for name in own)

    @cached_property
    def shapes(self) -> Shapes:
        """What the selected objects have besides a box. This reads their records."""
        rows = self.objects
        key = (
            "shapes to export",
            self.index.version,
            digest(np.packbits(self.selection.object_mask).tobytes()),
        )
        cache = self.selection.workspace.cache
        return cache.get(key, lambda report: survey(self.index, rows, report), self.progress)

    def count(self, which: RowMask, noun: str, sentence: str) -> None:
        """Note how many of the objects that are still to be written are among these."""
        self.note(int((which & self.selection.object_mask).sum()), noun, sentence)

    def drop_objects(self, which: RowMask, noun: str, sentence: str) -> None:
        self.count(which, noun, sentence)
        self.selection = self.selection.with_objects(self.selection.object_mask & ~which)

    def leave_out(self, rows: Sequence[int], reason: str) -> None:
        """Leave out some images, and name the first few. `reason` follows "since"."""
        if len(rows) == len(self.selection.items):
            raise OutputError(f"No selected image can be exported, since {reason}.")
        if rows:
            names = some_of([self.index.item_id(row) for row in rows[:4]], 4)
            more = ", …" * (len(rows) > 4)
            count = counted(len(rows), "image")
            self.notes.append(f"Left out, since {reason}: {count} ({names}{more}).")
            self.drop_images(rows)

    def find_images(self, types: Mapping[str, Sequence[str]]) -> None:
        """Find each image's file, and redraw those that the trainer would not read as shown here.

        Args:
            types: The image formats that the trainer reads, each with its files' endings.
        """
        rows, workspace = np.sort(self.selection.items), self.selection.workspace
        if (pixels := self.index.pixels) is not None:
            self._found = {row: PackedImage(pixels, row) for row in rows.tolist()}
            return
        listed = zip(rows.tolist(), files_of(self.selection, rows, self.progress), strict=True)
        self._found = found = {row: file for row, file in listed if file}
        if not self.request.for_trainer:
            self.note(len(rows) - len(found), "image", MISSING)
            return
        if not found and self.index.has_objects:
            self.notes.append("No image was found, so the export has only the annotations.")
            return
        self.leave_out([row for row in rows.tolist() if row not in found], "the file is missing")
        headers = examine(workspace, found, self.progress)
        self.leave_out([row for row in headers if not headers[row]], "the file is damaged")
        changes = Counter[str]()
        for row in self.selection.items.tolist():
            header, size_wh = headers.get(row), self.index.size_wh(row)
            found[row], change = Redrawn.if_needed(found[row], header, size_wh, types)
            changes[change] += 1
            changes["size"] += bool(header and size_wh not in (header.upright_wh, header.stored_wh))
        turned = "Saved anew without an EXIF rotation, which only some trainers apply: {}."
        self.note(changes["turned"], "image", turned)
        kinds = " or ".join(list(types)[:2])
        self.note(
            changes["type"], "image", f"Saved anew as {kinds}, for the trainer to read: {{}}."
        )
        wrong = "The file has another size than the annotations say, so check the boxes of {}."
        self.note(changes["size"], "image", wrong)

    def splits_of(self, rows: Rows) -> list[list[str]]:
        moved, aliases = self.request.splits, self.split_aliases
        listed = zip(rows.tolist(), super().splits_of(rows), strict=True)
        return [
            [moved[row]] if row in moved else [*dict.fromkeys(aliases.get(s, s) for s in own)]
            for row, own in listed
        ]

    def one_split_each(self) -> None:
        """Keep each image in its own split alone, for a format that has no lists of splits."""
        rows = self.selection.items
        listed = dict(zip(rows.tolist(), self.splits_of(rows), strict=True))
        for name, count in Counter(name for own in listed.values() for name in own[1:]).items():
            self.note(count, "image", f"An image can have one split only, so {name} loses {{}}.")
        self.request = replace(self.request, splits={row: own[0] for row, own in listed.items()})

    def named_files(self, rows: Rows) -> list[tuple[PurePosixPath, ImageFile | None]]:
        items = self.index.items.select(["file_name", "url", "id"]).take(rows)
        names = pc.coalesce(items["file_name"], items["url"], items["id"]).to_pylist()
        if self.index.pixels is None and not self.selection.workspace.source.file_per_image:
            names = zip_names(items.select(["file_name", "url"]))
        files = [self._found.get(row) for row in rows.tolist()]
        return [
            (
                path.with_name(path.stem + file.suffix)
                if isinstance(file, Redrawn | PackedImage)
                else path,
                file,
            )
            for path, file in zip(map(PurePosixPath, names), files, strict=True)
        ]

    def drop_boxless(self) -> None:
        bad = len(self.having("bad-line"))
        self.note(bad, "image", "Label lines that cannot be read are left out of {}.")
        boxless = ~np.isfinite(self.index.boxes_xywh.sum(axis=1))
        self.drop_objects(boxless, "object", "Left out because they have no box: {}.")

    def clipped_boxes(self) -> NDArray[np.float64]:
        """Return all boxes as xyxy inside their images, and drop the objects that have none."""
        self.drop_boxless()
        with np.errstate(all="ignore"):
            given = to_corners(self.index.boxes_xywh)
            boxes = given.clip(0, np.tile(self.index.sizes_wh[self.index.object_items], 2))
            empty = (boxes[:, 2:] - boxes[:, :2] < _SLACK).any(axis=1)
            clipped = (abs(boxes - given) > _SLACK).any(axis=1)
        self.drop_objects(empty, "object", "Left out, since the box has no area in the image: {}.")
        self.count(clipped, "object", "Clipped to the edge of the image: {}.")
        return boxes

    def numbered_classes(self, used: RowMask | None = None) -> tuple[list[str], Rows]:
        """Return the names of the classes from 0 on, and each category's index among them.

        They keep the source's order. Its own class indices stay too, with their numbers as the
        names of any gaps, unless some categories are gone or not `used`.
        """
        table, is_yolo = self.index.categories, self.index.format == "yolo"
        ids = [whole_number(each) for each in table["id"].to_pylist()]
        given: list[Any] = ids if is_yolo else table["class_index"].to_pylist()
        keys: list[Any] = given if any(key is not None for key in given) else ids
        classes = ~self.index.region_categories
        rows = np.flatnonzero(classes if used is None else classes & used).tolist()
        rows.sort(key=lambda row: np.inf if keys[row] is None else keys[row])
        numbers, own = np.full(len(table), -1), [given[row] for row in rows]
        is_listed = (
            None not in own and len(set(own)) == classes.sum() and not self.request.closes_gaps
        )
        numbers[rows] = own if is_listed and max(own, default=0) < 100_000 else range(len(rows))
        names = list(map(str, range(numbers.max(initial=-1) + 1)))
        for row in rows:
            names[numbers[row]] = self.index.category_names[row]
        if self.index.origin:  # a category that an edit has made had no index in the source
            rows = [row for row in rows if self.index.origin.categories[row] >= 0]
        moved = [names[numbers[row]] for row in rows if given[row] not in (None, numbers[row])]
        renumbered = f"Another class index than in the source goes to {{}} ({some_of(moved)})."
        self.note(len(moved), "category", renumbered)
        return names, numbers

    def attributes_of(self, owner: str, rows: Rows) -> list[dict[str, Any]]:
        """Return the user's own values for each of some images or objects."""
        own = {c.name: c.values.take(rows) for c in self.request.attributes if c.owner == owner}
        listed = pa.table(own).to_pylist() if own else [{}] * len(rows)
        return [without_paths({k: v for k, v in each.items() if v is not None}) for each in listed]

    def note_lost(self, format: str, *kinds: str) -> None:
        """Note what only COCO holds, and any "masks", "keypoints", "scores" and "attributes"."""
        index, rows = self.index, {"image": self.selection.items, "object": self.objects}
        lost = f"{format} has no place for"

        def having(values: pa.Array, owner: str) -> int:
            return len(own := values.take(rows[owner])) - int(own.null_count)

        for kind, field in ("masks", "parts"), ("keypoints", "posed"), ("scores", "scored"):
            if kind in kinds:
                which = getattr(self.shapes, field) > 0
                self.count(which, "object", f"{lost} the {kind} of {{}}.")
        if "attributes" in kinds:
            names = [own.name for own in self.request.attributes if having(own.values, own.owner)]
            self.note(len(names), "attribute", f"{lost} {{}}: {some_of(names)}.")
        others = {
            "caption": len(pc.list_flatten(index.items["captions"].take(rows["image"]))),
            "image licence": having(index.items["licence"], "image"),
            "supercategory": len(set(index.categories["supercategory"].to_pylist()) - {"", None}),
        }
        if listed := [counted(count, noun) for noun, count in others.items() if count]:
            self.notes.append(
                f"{lost} {' or '.join(listed).replace(' or ', ', ', max(len(listed) - 2, 0))}."
            )


def whole_number(text: str | None) -> int | None:
    """Return the number that an ID is, or None."""
    is_number = text and text.isascii() and text.isdecimal() and len(text) < 19
    return int(str(text)) if is_number else None


def lines(texts: Iterable[str]) -> list[bytes]:
    """Return a file with one text on each line."""
    return [f"{' '.join(text.split())}\n".encode() for text in texts]
