"""A selection as a YOLO folder, with each line as the source wrote it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ...core.index import Index
from ...core.selection import Selection
from ...core.source import Subset
from ...core.splits import Rows
from ...progress import Progress
from ..naming import NO_SPLIT
from ..sidecar_labels.folders import Tree
from ..sidecar_labels.listing import UNLISTED
from ..sidecar_labels.writing import SelectedImage, SubsetWriter
from ..text import decode_text
from .config import MAX_CLASSES, Config
from .lines import KeypointShape


def as_folder(config: Config, selection: Selection, progress: Progress) -> Subset:
    """Write a selection as `images`, `labels` and `data.yaml`."""
    writer = SubsetWriter(selection, progress)
    writer.drop_unreadable()
    index, files = writer.index, writer.files
    used = [name for name, own in index.split_members.items() if own[writer.selection.items].any()]
    # No key of the YAML can name these, so they leave the splits to lists, as the source did.
    flat = NO_SPLIT in used or UNLISTED in used
    chosen, members = writer.images(one_folder=flat)

    def name_of(each: SelectedImage) -> str:
        return each.stem if flat else f"{each.split}/{each.stem}"

    split_paths: dict[str, str] = {}
    for split, own in members.items():
        if not flat and all(each.split == split for each in own):
            split_paths[split] = f"images/{split}"
        elif split not in (NO_SPLIT, UNLISTED):
            files[f"{split}.txt"] = [f"./images/{name_of(e)}{e.suffix}\n".encode() for e in own]
            split_paths[split] = f"{split}.txt"
    stand_ins = _stand_ins(split_paths)
    advice = _advice(split_paths, stand_ins)
    # Our reader passes over these keys, and so finds the splits that the source had.
    for_trainer = split_paths | stand_ins if flat else stand_ins
    settings = split_paths | stand_ins | _classes(config, index)
    settings |= {"stand_ins": for_trainer} if for_trainer else {}
    text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
    files["data.yaml"] = [f"# {line}\n".encode() for line in advice] + [text.encode()]
    faulty = writer.having("bad-line")
    for each in chosen:
        lines = (
            _with_bad_lines(writer, each)
            if each.row in faulty
            else _lines(writer, each.objects, config.keypoint_shape)
        )
        files[f"labels/{name_of(each)}.txt"] = lines
        if each.image:
            files[f"images/{name_of(each)}{each.suffix}"] = each.image
    return Subset(files, [*writer.notes, *advice])


def _stand_ins(split_paths: dict[str, str]) -> dict[str, str]:
    """Give `train` and `val`, without which Ultralytics refuses a dataset, the subset's images."""
    others = [path for split, path in split_paths.items() if split != "test"]
    train = split_paths.get("train") or [*others, split_paths.get("test", "images")][0]
    wanted = {"train": train, "val": split_paths.get("test", train)}
    return {split: path for split, path in wanted.items() if split not in split_paths}


def _advice(split_paths: dict[str, str], stand_ins: dict[str, str]) -> list[str]:
    lines = [
        f'The subset has no {split} split, which Ultralytics needs, so "{split}" is {path}.'
        for split, path in stand_ins.items()
    ]
    given = split_paths | stand_ins
    if lines and given["train"] == given["val"]:
        lines.append(
            "A model would be validated on its training images. Before you train, "
            'point "train" or "val" in data.yaml at other images.'
        )
    return lines


def _classes(config: Config, index: Index) -> dict[str, object]:
    numbers = map(int, index.categories["id"].to_pylist())
    names = config.names or {number: str(number) for number in numbers if number >= 0}
    # Ultralytics refuses a gap in the classes' numbers.
    count = min(max(names, default=0) + 1, MAX_CLASSES)
    settings = {
        "names": {number: str(number) for number in range(count)} | dict(names),
        "kpt_shape": list(config.keypoint_shape or ()),
        "flip_idx": list(config.flip_idx),
        "kpt_names": {
            int(key) if key.isdecimal() else key: points
            for key, points in config.keypoint_names.items()
        },
    }
    return {key: value for key, value in settings.items() if value}


def _with_bad_lines(writer: SubsetWriter, image: SelectedImage) -> Iterator[bytes]:
    """Keep the lines that are no object too. Each may be a label, which a typing mistake hides."""
    source, name = writer.selection.workspace.source, str(image.annotation_file)
    tree = Tree(source.root, source.images)
    file = next(filter(Path.exists, (top / name for top in tree.tops)), tree.root / name)
    every, wanted = writer.index.objects_of(image.row), image.objects
    others = set(_lines(writer, every)) - set(_lines(writer, wanted))
    for line in decode_text(tree.read(file), name).splitlines():
        if line.strip() and (written := f"{line.strip()}\n".encode()) not in others:
            yield written


def _lines(
    writer: SubsetWriter, objects: Rows, pose: KeypointShape | None = None
) -> Iterator[bytes]:
    for row, record in zip(objects.tolist(), writer.records(objects), strict=True):
        yield f"{record.get('text') or _line(writer.index, row, record, pose)}\n".encode()


def _line(index: Index, row: int, record: dict[str, Any], pose: KeypointShape | None) -> str:
    """Write the label of an object that has no line in the source."""
    size_wh, (x, y, w, h) = index.sizes_wh[index.object_items[row]], index.boxes_xywh[row]
    pixels = record["segmentation"][0] if "segmentation" in record else (x + w / 2, y + h / 2, w, h)
    values = (np.reshape(pixels, (-1, 2)) / size_wh).ravel().tolist()
    if pose and "keypoints" in record:
        points = np.reshape(record["keypoints"], (-1, 3)) / (*size_wh, 1)
        values += points[:, : pose[1]].ravel().tolist()
    values += [record["score"]] if "score" in record else []
    number = index.categories["id"][index.object_categories[row]].as_py()
    return " ".join([number, *(f"{value:.7f}".rstrip("0").rstrip(".") for value in values)])
