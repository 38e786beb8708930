"""Read masks into objects, on every core."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from ...core.records import RecordWriter
from ...core.splits import Category, Finding
from ...errors import DatasetError
from ...progress import Progress, part_of, tracked
from ...storage.cores import CORES, all_cores
from ...storage.decoding import describe
from ...storage.files import files_at
from ...words import counted, pixel_size, some_of
from ..sidecar_labels.builder import SplitBuilder
from ..sidecar_labels.labels import Label, Size
from ..sidecar_labels.listing import Entry, Listing, stem_of
from ..voc.class_lists import PASCAL
from .classes import VOID, MaskClasses, find_classes
from .folders import MaskTree
from .legends import CITYSCAPES, CITYSCAPES_TRAINING, Class, voc_colour
from .pixels import DEEP_WHITE, WHITE, MaskFile, Runs, spelled
from .regions import Region, regions

T = TypeVar("T")
R = TypeVar("R")
_BATCH = 32 * CORES  # masks whose objects are held at a time
_PER_CLASS = 1000  # Cityscapes writes an instance as its class times this, plus its number
_FIRST_THING = 24  # from this class on, Cityscapes' pixels of no instance are crowds
_PASCAL_STEM = re.compile(r"20(0[7-9]|1[0-2])_\d{6}")
PASCAL_LEGEND = [Class(name, k, voc_colour(k)) for k, name in enumerate(("background", *PASCAL))]


def on_all_cores(work: Callable[[T], R], jobs: Sequence[T]) -> Iterator[R]:
    """Yield the results in order, and hold only a few."""
    with all_cores() as pool:
        for start in range(0, len(jobs), _BATCH):
            yield from pool.map(work, jobs[start : start + _BATCH])


@dataclass
class Segments:
    """What one image's masks hold."""

    regions: list[Region] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    size_wh: Size | None = None
    void_pixels: int | None = None  # unless no mask could be read
    is_soft: bool = False


class Masks:
    """A dataset's masks of classes, and how their values are read."""

    def __init__(self, listing: Listing, files: Sequence[str], usual: Sequence[Class] = ()) -> None:
        self._listing, self.tree = listing, listing.tree
        first = stem_of(files[0]).lower() if files else ""
        self._is_cityscapes = bool(re.search(r"_gt(fine|coarse)_(instance|label)", first))
        self._has_crowds = self._is_cityscapes and first.endswith("instanceids")
        if self._is_cityscapes:
            usual = CITYSCAPES_TRAINING if first.endswith("trainids") else CITYSCAPES
            names = {k: each.name for k, each in enumerate(usual)}
            self.classes = MaskClasses(names, "Cityscapes", known=set(names), void={WHITE})
        elif files:
            is_pascal = _PASCAL_STEM.fullmatch(first)
            self.classes = find_classes(listing, files, PASCAL_LEGEND if is_pascal else usual)
        else:
            self.classes = MaskClasses({1: "object"})

    def read(
        self,
        files: tuple[str | None, str | None],
        size_wh: Size | None,
        divide: Callable[[Runs], Runs] | None = None,
        decoded: Mapping[str, MaskFile] = {},
    ) -> Segments:
        """Read an image's masks of classes and of instances, of which one may be missing.

        Without a mask of instances, `divide` may make one from the categories' numbers.
        `decoded` has any files that were read ahead.
        """
        found = Segments(size_wh=size_wh)
        if self.classes.are_instances:
            files = None, files[1] or files[0]
        try:
            masks = [self._decode(own, decoded.get(own), found) if own else None for own in files]
        except DatasetError as error:
            return Segments([], [Finding("unreadable-file", "error", str(error))], size_wh)
        numbers, instances = None, masks[1].runs if masks[1] else None
        if masks[0]:
            values, found.is_soft = self.classes.values(masks[0])
            if self._is_cityscapes and values.values.max() >= _PER_CLASS:
                instances = values.with_values(values.values * (values.values >= _PER_CLASS))
                ids = values.distinct[0]
                values = values.mapped(np.where(ids >= _PER_CLASS, ids // _PER_CLASS, ids))
            numbers = self._numbers(values, found)
        elif masks[1] and instances:
            ids, one = instances.distinct[0], self.classes.number(1)
            void = [DEEP_WHITE, voc_colour(WHITE), *[WHITE] * bool(masks[1].palette)]
            numbers = instances.mapped(np.where(np.isin(ids, void), VOID, np.sign(ids) * one))
        if numbers and found.size_wh:
            width, height = found.size_wh
            numbers = numbers.resized((width, height))
            instances = (
                instances.resized((width, height)) if instances else divide and divide(numbers)
            )
            found.regions = list(regions(numbers, instances))
            found.void_pixels = int(numbers.lengths[numbers.values == VOID].sum())
        return found

    def _decode(self, file: str, mask: MaskFile | None, found: Segments) -> MaskFile:
        mask, name = mask or MaskFile.read(self.tree, file), self.tree.relative(file)
        if mask.is_photo:
            raise DatasetError(f"{name} looks like a photo, and not like a mask. Replace it.")
        found.size_wh = found.size_wh or mask.runs.size_wh
        if tuple(found.size_wh) != mask.runs.size_wh:
            message = (
                f"The mask is {pixel_size(*mask.runs.size_wh)}, but its image is "
                f"{pixel_size(*found.size_wh)}. It is stretched to fit; give both one size."
            )
            found.findings.append(Finding("mask-size-differs", "error", message, file=name))
        return mask

    def _numbers(self, values: Runs, found: Segments) -> Runs:
        classes, distinct = self.classes, values.distinct[0].tolist()
        if unlisted := list(filter(classes.is_unlisted, distinct)):
            is_void = classes.number(unlisted[0]) == VOID
            message = (
                f"The mask has {some_of(list(map(spelled, unlisted)))}, which {classes.legend} "
                f"does not name. Such pixels are {'void' if is_void else 'a class of their own'}. "
                "Correct the mask, or add the class."
            )
            found.findings.append(Finding("unlisted-mask-value", "warning", message))
        return values.mapped(list(map(classes.number, distinct)))

    def label(self, region: Region, category: str) -> Label:
        """Return a region as an object."""
        label = Label(category, {"segmentation": region.mask.rle}, region.box_xywh, region.area)
        is_group = self._has_crowds and region.number >= self.classes.number(_FIRST_THING)
        label.crowd = region.is_specks or (is_group and not region.instance)
        return label

    def explain(self, file: str, soft: Sequence[str]) -> None:
        """Add notes on what was decided without a legend's word, and on the `soft` masks."""
        if self.classes.note:
            self._listing.report("mask-values", self.classes.note, file, "info")
        if soft:
            message = (
                f"JPEG's noise or soft edges give {counted(len(soft), 'mask')} values between the "
                "classes. Each pixel is read as the nearest class, which a loader must do too."
            )
            self._listing.report("soft-masks", message, soft[0])


class MaskReader(SplitBuilder):
    """Adds an image for each entry. `instances` gives a mask of classes its mask of instances."""

    tree: MaskTree

    def __init__(self, listing: Listing, records: RecordWriter, instances: Mapping[str, str]):
        super().__init__(listing, records)
        self._instances = instances

    def read(self, progress: Progress) -> Iterator[Category]:
        entries, tree = self.listing.entries, self.tree
        files = [e.file for e in entries if e.annotations and not tree.holds_instances(e.file)]
        self._masks = masks = Masks(self.listing, files)
        sizes = self.sizes(entries, part_of(progress, "measuring images", 0, 0.1))
        results = on_all_cores(self._segments, list(zip(entries, sizes, strict=True)))
        masked = {entry.splits[0] for entry in entries if entry.annotations}
        stems = Counter((e.splits[0], stem_of(e.image or e.file)) for e in entries)
        used, soft, reading = set[int](), [], part_of(progress, "reading masks", 0.1, 0.9)
        for entry, found in zip(tracked(entries, reading, "", every=16), results, strict=True):
            stem = stem_of(file := entry.image or entry.file)
            folders = tree.place(file)[2]  # they may stand for classes, patients or cities
            record = {"attributes": {"folder": "/".join(folders)}} if folders else {}
            own = "/".join([*folders, stem]) if stems[entry.splits[0], stem] > 1 else stem
            self.add_item(entry, own, found.size_wh, record, f"images/{stem}.jpg")
            add_findings(self, found)
            soft += [entry.file] * found.is_soft
            if not entry.annotations and entry.splits[0] in masked:
                self.report("missing-labels", "warning", "The image has no mask. Add one.")
            for region in found.regions:
                used.add(region.number)
                category = masks.classes.category(region.number)
                label = masks.label(region, category.source_id)
                label.record = {"class": category.name} | label.record
                self.add_object(label, 0)
        if files:
            masks.explain(files[0], soft)
        return iter(masks.classes.categories(used))

    def _segments(self, job: tuple[Entry, Size | None]) -> Segments:
        entry, size_wh = job
        if not (file := entry.annotations):
            return Segments(size_wh=size_wh)
        is_of_instances = self.tree.holds_instances(file)
        files = (None, file) if is_of_instances else (file, self._instances.get(file))
        found = self._masks.read(files, size_wh)
        if found.findings and entry.image and (stored_wh := _turned_size(entry.image)):
            # The mask may have been drawn on the pixels as they are stored.
            other = self._masks.read(files, stored_wh)
            return other if len(other.findings) < len(found.findings) else found
        return found


def _turned_size(image: str) -> Size | None:
    """Return the stored size of an image that its EXIF turns."""
    with suppress(DatasetError):
        if (file := files_at(image).listed(image)) and (own := describe(file)).is_turned:
            return own.stored_wh
    return None


def add_findings(builder: SplitBuilder, found: Segments) -> None:
    """Give a builder's last image the findings of its masks, and its count of void pixels."""
    for each in found.findings:
        builder.draft.findings.append(replace(each, item=builder.item))
    if found.void_pixels is not None:
        builder.draft.void_pixels[builder.item] = found.void_pixels
