"""Read YOLO's label files into splits."""

import codecs
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...core.records import RecordWriter
from ...core.splits import Category, Finding, Split
from ...errors import DatasetError
from ...progress import Progress, part_of
from ...words import readable
from ..sidecar_labels.builder import PLACEHOLDER_WH, SplitBuilder, image_sizes
from ..sidecar_labels.folders import split_and_subfolders
from ..sidecar_labels.listing import Entry, Listing, base_name, folder_of, stem_of
from ..text import decode_text
from .config import Config
from .lines import BadLineError, read_line, suspected_keypoint_shape
from .trainers import LabelFile, ObjectLine, missed_label_path, rejections_of, unreadable_labels

MAX_BAD_LINES = 100  # that one file reports singly
_SAMPLED_POLYGONS = 200  # that are tested for being poses
_SIDED = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
_COCO_POINTS = ("nose", *(f"{side}_{part}" for part in _SIDED for side in ("left", "right")))
_COCO_SKELETON = (
    *((15, 13), (13, 11), (16, 14), (14, 12), (11, 12), (5, 11), (6, 12), (5, 6), (5, 7), (6, 8)),
    *((7, 9), (8, 10), (1, 2), (0, 1), (0, 2), (1, 3), (2, 4), (3, 5), (4, 6)),
)


def read_splits(
    config: Config, listing: Listing, records: RecordWriter, progress: Progress
) -> list[Split]:
    """Measure every image of a listing, and read its labels into pixels."""
    entries = listing.entries
    sizes_wh = image_sizes(listing, entries, part_of(progress, "measuring images", 0, 0.5))
    reader = _Reader(config, listing, SplitBuilder(listing, records))
    for done, (entry, size_wh) in enumerate(zip(entries, sizes_wh, strict=True)):
        if not done % 256:
            progress("reading labels", 0.5 + done / len(entries) / 2)
        reader.read(entry, size_wh)
    listing.findings += config.findings
    reader.report_files()
    return reader.builder.splits(list(_categories(config, reader.builder.category_ids)))


class _Reader:
    def __init__(self, config: Config, listing: Listing, builder: SplitBuilder) -> None:
        self._config, self._listing, self.builder = config, listing, builder
        self._stems = Counter((e.splits[0], stem_of(e.image or e.file)) for e in listing.entries)
        self._splits_with_images = {entry.splits[0] for entry in listing.entries if entry.image}
        self._class_count = max(config.names) + 1 if config.names else None
        self._polygons: list[tuple[str, int, str]] = []  # the first few: file, line and text
        # By the folders in which labels are, and in which trainers look for them.
        self._missed: dict[tuple[str, str], list[tuple[Entry, str]]] = defaultdict(list)

    def read(self, entry: Entry, size_wh: Sequence[int] | None) -> None:
        """Add an image, its objects, and what trainers make of them."""
        builder, name = self.builder, self._listing.tree.relative(entry.file)
        split, stem = entry.splits[0], stem_of(entry.image or entry.file)
        if self._stems[split, stem] > 1:  # as with the frames of several videos
            stem = "/".join([*split_and_subfolders(name)[1], stem])
        record = {
            "image": entry.image and readable(base_name(entry.image)),
            "labels": entry.annotations and readable(name),
        }
        absent_name = "" if entry.image else _image_name(name)
        builder.add_item(entry, f"{split}/{stem}", size_wh or PLACEHOLDER_WH, record, absent_name)
        has_images, labels = split in self._splits_with_images, None
        if entry.annotations:
            if not size_wh:
                self._report_placeholder(entry, has_images)
            try:
                labels = self._read_file(entry, name, size_wh or PLACEHOLDER_WH)
            except DatasetError as error:
                builder.report_item("unreadable-file", "error", str(error))
                builder.reject(unreadable_labels(builder.item))
                return
        builder.reject(rejections_of(builder.item, entry if has_images else None, size_wh, labels))

    def _report_placeholder(self, entry: Entry, has_images: bool) -> None:
        shown = "so its objects are shown on {}×{} pixels".format(*PLACEHOLDER_WH)
        if entry.image:
            message = f"The image's size cannot be read, {shown}. Replace the image."
            self.builder.report_item("corrupt-image", "error", message)
        elif has_images:
            message = f"This label file has no image, {shown}. Add the image, or remove the file."
            self.builder.report_item("label-without-image", "warning", message)
        elif not self.builder.item:  # once for the whole split
            remedy = "Give the images' folder with --images."
            message = f"No label file of {entry.splits[0]} has an image, {shown}. {remedy}"
            self.builder.report_item("label-without-image", "warning", message)

    def _read_file(self, entry: Entry, name: str, size_wh: Sequence[int]) -> LabelFile:
        content, config = self._listing.tree.read(entry.file), self._config
        text, has_bom = decode_text(content, name), content.startswith(codecs.BOM_UTF8)
        objects = _read_labels(text, size_wh, config, self.builder)
        if len(self._polygons) < _SAMPLED_POLYGONS:
            self._polygons += [(name, k, own.text) for k, own in objects.items() if own.is_polygon]
        # With --images, the folders are not laid out as they will be for training.
        path = None if self._listing.elsewhere else missed_label_path(entry)
        if path and objects:
            self._missed[folder_of(entry.file), folder_of(path)].append((entry, path))
        return LabelFile(text, has_bom, not path, objects, self._class_count, config.keypoint_shape)

    def report_files(self) -> None:
        """Add the findings that sum up many files."""
        report, root = self._listing.report, self._listing.tree.root
        for name, uses in Counter((self._config.names or {}).values()).items():
            if uses > 1:
                fault = f"{uses} classes are named {name}; they are kept apart."
                file = self._config.files[-1].name
                report("repeated-category-name", f"{fault} Rename or merge them.", file)
        if shape := suspected_keypoint_shape([text for _, _, text in self._polygons]):
            message = (
                f"The lines are read as polygons, but each seems to be a box and {shape[0]} "
                f'keypoints. If so, the boxes shown are wrong: add "kpt_shape: {list(shape)}" '
                "to the YAML."
            )
            report("undeclared-keypoints", message, *self._polygons[0][:2])
        for (entry, path), *others in self._missed.values():
            start = root.resolve() if Path(path).is_relative_to(root.resolve()) else root
            message = (
                f"Ultralytics and YOLOv5 look for the labels of {base_name(entry.image or '')} "
                f"only in {os.path.relpath(path, start)}, so they train the image as background "
                f"(files like this in the folder: {len(others) + 1:,}). Move or rename the labels."
            )
            report("misnamed-labels", message, entry.file)


def _image_name(label_name: str) -> str:
    """Where a label file's image would be."""
    return re.sub(r"^(.*/|)labels/", r"\1images/", label_name).rpartition(".")[0] + ".jpg"


def _read_labels(
    text: str, size_wh: Sequence[int], config: Config, builder: SplitBuilder
) -> dict[int, ObjectLine]:
    """Add a file's objects to the last image, and return them by line."""
    names, pose = config.names, config.keypoint_shape
    width, height = size_wh
    objects: dict[int, ObjectLine] = {}
    bad_lines = 0
    for line, written in enumerate(text.splitlines(), 1):
        if not (written := written.strip()):
            continue
        try:
            number, box, area, record, findings = read_line(written, width, height, pose)
        except BadLineError as error:
            bad_lines += 1
            if bad_lines <= MAX_BAD_LINES:
                builder.report_item("bad-line", "error", str(error), line)
            continue
        builder.add_object(str(number), box, area, line, record)
        objects[line] = ObjectLine(len(objects), "segmentation" in record, written)
        builder.report_object(*findings)
        if number < 0 or (names and number not in names):
            message = (
                f"Class {number} has no name. Correct the line, or add the class to the names."
            )
            builder.report_object(Finding("unknown-category", "error", message))
    if bad_lines > MAX_BAD_LINES:
        message = f"In all, {bad_lines:,} lines are left out. Check that this is a label file."
        builder.report_item("bad-line", "error", message)
    return objects


def _categories(config: Config, used: list[str]) -> Iterator[Category]:
    names = config.names or {}
    count, values = config.keypoint_shape or (0, 0)
    is_coco = (count, values) == (len(_COCO_POINTS), 3)
    usual = _COCO_POINTS if is_coco else tuple(map(str, range(count)))
    for number in sorted({*names, *map(int, used)}):
        name = names.get(number, f"unknown category {number}" if names else str(number))
        points = config.keypoint_names.get(str(number)) or config.keypoint_names.get(name, [])
        yield Category(
            str(number),
            name,
            keypoints=tuple(points) if len(points) == count else usual,
            skeleton=_COCO_SKELETON if is_coco else (),
        )
