"""Read YOLO's label files into splits."""

import codecs
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ...core.records import RecordWriter
from ...core.splits import Category, Finding, Rejection, Split
from ...errors import DatasetError
from ...progress import Progress, part_of
from ...words import readable
from ..sidecar_labels.builder import PLACEHOLDER_WH, SplitBuilder, image_sizes
from ..sidecar_labels.folders import Tree, split_and_subfolders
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
_PLACEHOLDER = "its objects are shown on {}×{} pixels".format(*PLACEHOLDER_WH)


def read_splits(
    config: Config, listing: Listing, records: RecordWriter, progress: Progress
) -> list[Split]:
    """Measure every image of a listing, and read its labels into pixels."""
    entries, tree = listing.entries, listing.tree
    sizes_wh = image_sizes(listing, entries, part_of(progress, "measuring images", 0, 0.5))
    builder = SplitBuilder(listing, records)
    stems = Counter((entry.splits[0], stem_of(entry.image or entry.file)) for entry in entries)
    with_images = {entry.splits[0] for entry in entries if entry.image}
    told: set[str] = set()
    polygons: list[tuple[str, int, str]] = []  # the first few: each one's file, line and text
    class_count = max(config.names) + 1 if config.names else None
    item_counts: Counter[str] = Counter()  # so far, by split
    rejections: dict[str, list[Rejection]] = defaultdict(list)
    missed: dict[tuple[str, str], list[tuple[Entry, str]]] = defaultdict(list)  # by folders
    for done, (entry, size_wh) in enumerate(zip(entries, sizes_wh, strict=True)):
        if not done % 256:
            progress("reading labels", 0.5 + done / len(entries) / 2)
        split, stem = entry.splits[0], stem_of(entry.image or entry.file)
        name = tree.relative(entry.file)
        if stems[split, stem] > 1:  # as with the frames of several videos
            stem = "/".join([*split_and_subfolders(name)[1], stem])
        record = {
            "image": entry.image and readable(base_name(entry.image)),
            "labels": entry.annotations and readable(name),
        }
        absent_name = "" if entry.image else _image_name(name)
        builder.add_item(entry, f"{split}/{stem}", size_wh or PLACEHOLDER_WH, record, absent_name)
        item = item_counts[split]
        item_counts[split] += 1
        with_image = entry if split in with_images else None
        if not entry.annotations:
            rejections[split] += rejections_of(item, with_image, size_wh, None)
            continue
        if not entry.image and split not in told:
            message = (
                f"This label file has no image, so {_PLACEHOLDER}. "
                "Add the image, or remove the file."
            )
            if split not in with_images:
                told.add(split)
                message = (
                    f"No label file of {split} has an image, so {_PLACEHOLDER}. "
                    "Give the images' folder with --images."
                )
            builder.report_item("label-without-image", "warning", message)
        elif entry.image and not size_wh:
            message = f"The image's size cannot be read, so {_PLACEHOLDER}. Replace the image."
            builder.report_item("corrupt-image", "error", message)
        try:
            content = tree.read(entry.annotations)
            text = decode_text(content, name)
        except DatasetError as error:
            builder.report_item("unreadable-file", "error", str(error))
            rejections[split] += unreadable_labels(item)
            continue
        objects = _read_labels(text, size_wh or PLACEHOLDER_WH, config, builder)
        if len(polygons) < _SAMPLED_POLYGONS:
            polygons += [
                (name, line, each.text) for line, each in objects.items() if each.is_polygon
            ]
        has_bom = content.startswith(codecs.BOM_UTF8)
        if (path := missed_label_path(entry)) and objects:
            missed[folder_of(entry.file), folder_of(path)].append((entry, path))
        labels = LabelFile(text, has_bom, not path, objects, class_count, config.keypoint_shape)
        rejections[split] += rejections_of(item, with_image, size_wh, labels)

    categories = list(_categories(config, builder.category_ids))
    findings = [*config.findings, *_repeated_names(config), *_undeclared_poses(polygons)]
    findings += (_missed_labels(tree, *own[0], len(own)) for own in missed.values())
    splits = builder.splits(categories, findings)
    return [replace(each, rejections=rejections[each.name]) for each in splits]


def _missed_labels(tree: Tree, entry: Entry, path: str, count: int) -> Finding:
    name = tree.relative(entry.file)
    wanted = Path(os.path.relpath(path, tree.root)).as_posix()
    if Path(path).is_relative_to(real := tree.root.resolve()):
        wanted = Path(path).relative_to(real).as_posix()
    message = (
        f"Ultralytics and YOLOv5 look for the labels of {base_name(entry.image or '')} only in "
        f"{wanted}, so they train the image as background (files like this in the folder: "
        f"{count:,}). Move or rename the label files."
    )
    return Finding("misnamed-labels", "warning", message, file=name)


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


def _undeclared_poses(polygons: Sequence[tuple[str, int, str]]) -> Iterator[Finding]:
    if shape := suspected_keypoint_shape([text for _, _, text in polygons]):
        file, line, _ = polygons[0]
        message = (
            f"The lines are read as polygons, but each seems to be a box and {shape[0]} keypoints. "
            f'If so, the boxes shown are wrong: add "kpt_shape: {list(shape)}" to the YAML.'
        )
        yield Finding("undeclared-keypoints", "warning", message, file=readable(file), line=line)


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


def _repeated_names(config: Config) -> Iterator[Finding]:
    for name, uses in Counter((config.names or {}).values()).items():
        if uses > 1:
            message = f"{uses} classes are named {name}; they are kept apart. Rename or merge them."
            file = readable(config.files[-1].name)
            yield Finding("repeated-category-name", "warning", message, file=file)
