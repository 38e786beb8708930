"""A selection image by image, with the names that it gets in an export."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow.compute as pc

from ...core.selection import Selection
from ...core.splits import Rows
from ...errors import DatasetError
from ...progress import Progress
from ...storage.files import ImageFile
from ...words import counted
from ..image_files import files_of
from ..naming import UniqueNames, plain_stem

MISSING = "{} could not be found. The annotations are kept."


class SelectedImage(NamedTuple):
    """An image of a subset, with the name that it gets there and its selected objects."""

    row: int
    split: str  # its own
    stem: str  # no other in its folder has it, on any system
    suffix: str
    image: ImageFile | None
    annotation_file: str | None
    objects: Rows


Images = list[SelectedImage]


class SubsetWriter:
    """A selection on its way into files, with the notes on what is not as the source has it."""

    def __init__(self, selection: Selection, progress: Progress) -> None:
        self.selection, self.index, self.progress = selection, selection.index, progress
        self.files: dict[str, ImageFile | Iterable[bytes]] = {}
        self.notes: list[str] = []

    def note(self, count: int, noun: str, sentence: str) -> None:
        """Add a sentence, with the counted noun in place of `{}`, unless there are none."""
        self.notes += [sentence.replace("{}", counted(count, noun), 1)] if count else []

    def having(self, code: str) -> set[int]:
        """Return the rows of the selected images that have a finding of this kind."""
        rows = self.index.findings.filter(pc.field("code") == code)["item_row"].drop_null()
        return {row for row in rows.to_pylist() if self.selection.item_mask[row]}

    def drop_unreadable(self) -> None:
        """Leave out the images whose labels cannot be read. They would pass for background."""
        if not (broken := [*self.having("unreadable-file")]):
            return
        if len(broken) == len(self.selection.items):
            problem = "no selected image has labels that can be read. See anchorscope check."
            raise DatasetError(f"{self.selection.workspace.name}: {problem}")
        self.drop_images(broken)
        self.note(len(broken), "image", "Left out, since their labels cannot be read: {}.")

    def drop_images(self, rows: Sequence[int]) -> None:
        mask = self.selection.item_mask.copy()
        mask[rows] = False
        objects = self.selection.object_mask & mask[self.index.object_items]
        self.selection = replace(self.selection, item_mask=mask, object_mask=objects)

    def splits_of(self, rows: Rows) -> list[list[str]]:
        """Return the splits that list each image, its own first."""
        own, others = self.index.items.select(["split", "also_in"]).take(rows).to_pydict().values()
        return [[split, *also_in] for split, also_in in zip(own, others, strict=True)]

    def named_files(self, rows: Rows) -> list[tuple[PurePosixPath, ImageFile | None]]:
        """Return each image's name, and its file if that is found."""
        names = map(PurePosixPath, self.index.items["file_name"].take(rows).to_pylist())
        files = files_of(self.selection, rows, self.progress)
        self.note(files.count(None), "image", MISSING)
        return list(zip(names, files, strict=True))

    def images(
        self, one_folder: bool, keep_folders: bool = False
    ) -> tuple[Images, dict[str, Images]]:
        """Return the selected images, and those that each split lists.

        Their stems are unique within each split or, with `one_folder`, among all. With
        `keep_folders` they start with their own folders, and only whole names are unique.
        """
        index, rows = self.index, np.sort(self.selection.items)
        unique, chosen, renamed = UniqueNames(), [], 0
        members: dict[str, Images] = {}
        labels = index.items["annotation_file"].take(rows).to_pylist()
        listed = zip(
            rows.tolist(), self.splits_of(rows), self.named_files(rows), labels, strict=True
        )
        for row, splits, (name, file), label_file in listed:
            given = str(name.with_suffix("")) if keep_folders else name.stem
            wanted = (given, name.suffix) if keep_folders else (plain_stem(given), "")
            stem = unique.stem("" if one_folder else splits[0], *wanted)
            renamed += stem != given
            objects = index.objects_of(row)
            own = objects[self.selection.object_mask[objects]]
            chosen.append(SelectedImage(row, splits[0], stem, name.suffix, file, label_file, own))
            for split in splits:
                members.setdefault(split, []).append(chosen[-1])
        self.note(renamed, "image", "{} got a new name, which is valid on any machine.")
        return chosen, members

    def records(self, objects: Rows) -> Iterator[dict[str, Any]]:
        """Yield the record of each object, decoded."""
        numbers = self.index.objects["record"].take(objects).to_numpy()
        return (msgspec.json.decode(self.index.record(number)) for number in numbers)
