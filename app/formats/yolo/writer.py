"""A selection as a YOLO folder, with each line as the source wrote it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from ...core.index import Index
from ...core.selection import Selection
from ...core.source import Subset
from ...core.splits import Rows
from ...progress import Progress
from ..naming import NO_SPLIT, plain_stem, split_in, split_rank
from ..sidecar_labels.folders import Tree
from ..sidecar_labels.listing import UNLISTED
from ..sidecar_labels.writing import SelectedImage, SubsetWriter
from ..text import decode_text
from .config import MAX_CLASSES, Config


def as_folder(config: Config, selection: Selection, progress: Progress) -> Subset:
    writer = SubsetWriter(selection, progress)
    writer.drop_unreadable()
    faulty = writer.having("bad-line")

    def labels(each: SelectedImage) -> Iterator[bytes]:
        return _with_bad_lines(writer, each) if each.row in faulty else _lines(writer, each.objects)

    return lay_out(writer, _classes(config, writer.index), labels)


def lay_out(
    writer: SubsetWriter,
    classes: Mapping[str, object],
    labels: Callable[[SelectedImage], Iterable[bytes]],
) -> Subset:
    """Write `images`, `labels` and a `data.yaml` with no `path`, so that the folder can move."""
    files, used = writer.files, set(chain(*writer.splits_of(writer.selection.items)))
    # No key of the YAML can name these, so they leave the splits to lists, as the source did.
    flat = NO_SPLIT in used or UNLISTED in used
    chosen, members = writer.images(one_folder=flat)

    def name_of(each: SelectedImage) -> str:
        return each.stem if flat else f"{plain_stem(each.split)}/{each.stem}"

    split_paths: dict[str, str] = {}
    for split, own in members.items():
        if not flat and all(each.split == split for each in own):
            split_paths[split] = f"images/{plain_stem(split)}"
        elif split not in (NO_SPLIT, UNLISTED):
            split_paths[split] = name = f"{plain_stem(split)}.txt"
            files[name] = [f"./images/{name_of(e)}{e.suffix}\n".encode() for e in own]
    stand_ins = _stand_ins(split_paths)
    writer.notes += (advice := _advice(split_paths, stand_ins))
    # Our reader passes over these keys, and so finds the splits that the source had.
    for_trainer = split_paths | stand_ins if flat else stand_ins
    # A split of any other name could pass for a setting, such as `download`.
    settings = {key: path for key, path in split_paths.items() if split_in(key) == key}
    others = {**stand_ins, **classes} | ({"stand_ins": for_trainer} if for_trainer else {})
    text = yaml.safe_dump(settings | others, sort_keys=False, allow_unicode=True)
    files["data.yaml"] = [f"# {line}\n".encode() for line in advice] + [text.encode()]
    for each in chosen:
        files[f"labels/{name_of(each)}.txt"] = labels(each)
        if each.image:
            files[f"images/{name_of(each)}{each.suffix}"] = each.image
    return Subset(files, writer.notes)


def _stand_ins(split_paths: dict[str, str]) -> dict[str, str]:
    """Give `train` and `val`, without which Ultralytics refuses a dataset, the subset's images."""

    def first_of(*ranks: int) -> str | None:
        ranked = (own for k in ranks for name, own in split_paths.items() if split_rank(name) == k)
        return next(ranked, None)

    train = split_paths.get("train") or first_of(0, 3, 1, 2) or "images"
    wanted = {"train": train, "val": first_of(1, 2) or train}
    return {split: path for split, path in wanted.items() if split not in split_paths}


def _advice(split_paths: dict[str, str], stand_ins: dict[str, str]) -> list[str]:
    lines = [
        f'The subset has no {split} split, which Ultralytics needs, so "{split}" is {path}.'
        for split, path in stand_ins.items()
    ]
    given = split_paths | stand_ins
    if lines and given["train"] == given["val"]:
        lines.append(
            "A model would be validated on its training images. Export with a val split, "
            'or point "train" or "val" in data.yaml at other images.'
        )
    return lines


def _classes(config: Config, index: Index) -> dict[str, object]:
    numbers = map(int, index.categories["id"].to_pylist())
    names = config.names or {number: str(number) for number in numbers if number >= 0}
    # Ultralytics refuses a gap in the classes' numbers.
    count = min(max(names, default=0) + 1, MAX_CLASSES)
    points = {
        int(key) if key.isdecimal() else key: own for key, own in config.keypoint_names.items()
    }
    settings: dict[str, object] = {
        "names": {number: str(number) for number in range(count)} | dict(names)
    }
    if task := "obb" if index.has_rotated_boxes else config.task:
        settings["task"] = task
    return settings | pose_settings(config) | ({"kpt_names": points} if points else {})


def pose_settings(config: Config) -> dict[str, Any]:
    """Return the YAML's settings that the index does not hold."""
    settings = {"kpt_shape": config.keypoint_shape, "flip_idx": config.flip_idx}
    return {key: list(value) for key, value in settings.items() if value}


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


def _lines(writer: SubsetWriter, objects: Rows) -> Iterator[bytes]:
    return (f"{record['text']}\n".encode() for record in writer.records(objects))
