"""Read YOLO's label files into splits."""

import codecs
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ...core.records import RecordWriter
from ...core.splits import Category
from ...errors import DatasetError
from ...progress import Progress, part_of, tracked
from ...words import readable
from ..sidecar_labels.builder import PLACEHOLDER_WH, SplitBuilder
from ..sidecar_labels.folders import split_and_subfolders
from ..sidecar_labels.labels import Size
from ..sidecar_labels.listing import Entry, Listing, base_name, folder_of, stem_of
from ..text import decode_text
from .config import Config
from .lines import BadLineError, are_rotated_boxes, read_line, suspected_keypoint_shape
from .trainers import LabelFile, ObjectLines, missed_label_path, rejections_of, unreadable_labels

MAX_BAD_LINES = 100  # that one file reports singly
_SAMPLED_POLYGONS = 200  # that are tested for being poses
_SAMPLED_FILES, _SAMPLED_BYTES = 100, 2048  # that are tested for holding rotated boxes
_SIDED = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
_COCO_POINTS = ("nose", *(f"{side}_{part}" for part in _SIDED for side in ("left", "right")))
_COCO_SKELETON = (
    *((15, 13), (13, 11), (16, 14), (14, 12), (11, 12), (5, 11), (6, 12), (5, 6), (5, 7), (6, 8)),
    *((7, 9), (8, 10), (1, 2), (0, 1), (0, 2), (1, 3), (2, 4), (3, 5), (4, 6)),
)


class YoloReader(SplitBuilder):
    """Measures every image, reads its labels into pixels, and notes what trainers make of them."""

    def __init__(self, config: Config, listing: Listing, records: RecordWriter) -> None:
        super().__init__(listing, records)
        self._config, self._named = config, set(map(str, config.names or ()))
        self._class_count = max(config.names) + 1 if config.names else None
        self._stems = Counter((e.splits[0], stem_of(e.image or e.file)) for e in listing.entries)
        self._splits_with_images = {entry.splits[0] for entry in listing.entries if entry.image}
        self._polygons: list[tuple[str, int, str]] = []  # the first few: file, line and text
        self._is_obb = not config.keypoint_shape and (
            config.task == "obb" if config.task else are_rotated_boxes(self._sampled_lines())
        )
        # By the folders in which labels are, and in which trainers look for them.
        self._missed: dict[tuple[str, str], list[tuple[Entry, str]]] = defaultdict(list)

    def read(self, progress: Progress) -> Iterator[Category]:
        sizes_wh = self.sizes(self.listing.entries, part_of(progress, "measuring images", 0, 0.5))
        entries = tracked(
            self.listing.entries, part_of(progress, "reading labels", 0.5, 0.5), "", 256
        )
        for entry, size_wh in zip(entries, sizes_wh, strict=True):
            self._add(entry, size_wh)
        self.listing.findings += self._config.findings
        self._report_files()
        return _categories(self._config, self.used_categories)

    def _sampled_lines(self) -> Iterator[str]:
        """Yield the first lines of label files from all over the dataset. Many may be empty."""
        files = [entry.file for entry in self.listing.entries if entry.annotations]
        step, found = len(files) // _SAMPLED_FILES + 1, 0
        for start in range(step):
            for file in files[start::step]:
                with suppress(DatasetError):
                    head = self.tree.head(Path(file), _SAMPLED_BYTES)
                    lines = head.decode("utf-8-sig", "replace").splitlines()
                    found += bool(lines)
                    yield from lines[: -1 if len(head) == _SAMPLED_BYTES else None]
            if found >= _SAMPLED_FILES / 4:
                return

    def _add(self, entry: Entry, size_wh: Size | None) -> None:
        name = self.tree.relative(entry.file)
        split, stem = entry.splits[0], stem_of(entry.image or entry.file)
        if self._stems[split, stem] > 1:  # as with the frames of several videos
            stem = "/".join([*split_and_subfolders(name)[1], stem])
        record = {
            "image": entry.image and readable(base_name(entry.image)),
            "labels": entry.annotations and readable(name),
        }
        absent = "" if entry.image else re.sub(r"^(.*/|)labels/", r"\1images/", name)
        self.add_item(entry, f"{split}/{stem}", size_wh, record, f"{absent.rpartition('.')[0]}.jpg")
        has_images, labels = split in self._splits_with_images, None
        if entry.annotations:
            if not size_wh:
                self._report_placeholder(entry, has_images)
            try:
                labels = self._read_file(entry, name, size_wh or PLACEHOLDER_WH)
            except DatasetError as error:
                self.report("unreadable-file", "error", str(error))
                self.draft.rejections += unreadable_labels(self.item)
                return
        judged = entry if has_images else None
        self.draft.rejections += rejections_of(self.item, judged, size_wh, labels)

    def _report_placeholder(self, entry: Entry, has_images: bool) -> None:
        shown = "so its objects are shown on {}×{} pixels".format(*PLACEHOLDER_WH)
        if entry.image:
            message = f"The image's size cannot be read, {shown}. Replace the image."
            self.report("corrupt-image", "error", message)
        elif has_images:
            message = f"This label file has no image, {shown}. Add the image, or remove the file."
            self.report("label-without-image", "warning", message)
        elif not self.item:  # once for the whole split
            remedy = "Give the images' folder with --images."
            message = f"No label file of {entry.splits[0]} has an image, {shown}. {remedy}"
            self.report("label-without-image", "warning", message)

    def _read_file(self, entry: Entry, name: str, size_wh: Size) -> LabelFile:
        content, pose = self.tree.read(entry.file), self._config.keypoint_shape
        text, has_bom = decode_text(content, name), content.startswith(codecs.BOM_UTF8)
        objects = self._read_lines(text, name, *size_wh)
        # With --images, the folders are not laid out as they will be for training.
        path = None if self.listing.elsewhere else missed_label_path(entry)
        if path and objects:
            self._missed[folder_of(entry.file), folder_of(path)].append((entry, path))
        return LabelFile(text, has_bom, not path, objects, self._class_count, pose)

    def _read_lines(self, text: str, name: str, width: int, height: int) -> ObjectLines:
        objects: ObjectLines = {}
        bad_lines, is_sampled = 0, len(self._polygons) < _SAMPLED_POLYGONS
        for line, written in enumerate(text.splitlines(), 1):
            if not (written := written.strip()):
                continue
            try:
                label = read_line(written, width, height, self._config.keypoint_shape, self._is_obb)
            except BadLineError as error:
                if (bad_lines := bad_lines + 1) <= MAX_BAD_LINES:
                    self.report("bad-line", "error", str(error), line)
                continue
            if label.category not in self._named and (self._named or int(label.category) < 0):
                remedy = "Correct the line, or add the class to the names."
                message = f"Class {label.category} has no name. {remedy}"
                label.report("unknown-category", "error", message)
            self.add_object(label, line)
            objects[line] = len(objects), bool(label.corners) or "segmentation" in label.record
            if is_sampled and "segmentation" in label.record:
                self._polygons.append((name, line, written))
        if bad_lines > MAX_BAD_LINES:
            message = f"In all, {bad_lines:,} lines are left out. Check that this is a label file."
            self.report("bad-line", "error", message)
        return objects

    def _report_files(self) -> None:
        """Add the findings that sum up many files."""
        report, root = self.listing.report, self.tree.root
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
            report("undeclared-keypoints", message, self._polygons[0][0], line=self._polygons[0][1])
        for (entry, path), *others in self._missed.values():
            start = root.resolve() if Path(path).is_relative_to(root.resolve()) else root
            message = (
                f"Ultralytics and YOLOv5 look for the labels of {base_name(entry.image or '')} "
                f"only in {os.path.relpath(path, start)}, so they train the image as background "
                f"(files like this in the folder: {len(others) + 1:,}). Move or rename the labels."
            )
            report("misnamed-labels", message, entry.file)


def _categories(config: Config, used: Iterable[str]) -> Iterator[Category]:
    names = config.names or {}
    count, values = config.keypoint_shape or (0, 0)
    is_coco = (count, values) == (len(_COCO_POINTS), 3)
    usual = _COCO_POINTS if is_coco else tuple(map(str, range(count)))
    for number in sorted({*names, *map(int, used)}):
        name = names.get(number, f"unknown category {number}" if names else str(number))
        points = config.keypoint_names.get(str(number)) or config.keypoint_names.get(name, [])
        points = points if len(points) == count else list(usual)
        yield Category(str(number), name, "", tuple(points), _COCO_SKELETON if is_coco else ())
