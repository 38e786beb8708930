"""Recognise a YOLO dataset, by its YAML or else by its label files."""

import os
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from ...core.source import Source
from ...core.splits import Finding
from ...errors import DatasetError
from ..naming import NO_SPLIT
from ..registry import is_of_another
from ..sidecar_labels.folders import Tree, contents
from ..sidecar_labels.listing import Listing, lists_in, split_by_lists
from ..sidecar_labels.pairing import pair_by_name
from ..sidecar_labels.sources import sidecar_source
from .config import NAMES_SUFFIXES, YAML_SUFFIXES, Config, read_darknet, read_yaml, usual_split
from .listing import (
    add_unlisted,
    find_split_paths,
    is_label,
    list_split_paths,
    looks_like_labels,
    shows_yolo,
)
from .nearby import configs_near
from .reader import YoloReader
from .writer import as_folder, pose_settings

LOOKS_FOR = "YOLO's data.yaml, or its .txt labels in labels/ or beside the images"
CODES = """
    bad-line class-count-differs doubtful-score joined-lines label-without-image missing-names
    out-of-range pixel-values undeclared-keypoints unlisted-labels unlisted-split
    wrong-keypoint-count
"""
_DARKNET_SUFFIXES = (*NAMES_SUFFIXES, ".data")
_MAX_FILES = 50  # of one kind, that are looked into


def recognise(path: Path, images: Path | None) -> Source | None:
    """Return the source for a YOLO folder, or for its YAML or one of its lists; or None."""
    folder, name = (path, "") if path.is_dir() else (path.parent, path.name.lower())
    tree = Tree(folder, images)
    split = None
    if name.endswith(".txt"):
        split = next((each for each, file in _split_lists(tree).items() if file == path), None)
    if name.endswith(YAML_SUFFIXES):
        if not (configs := list(filter(None, [read_yaml(tree, path)]))):
            return None
    elif name and not (split or name.endswith(_DARKNET_SUFFIXES) or _is_label(tree, path)):
        return None
    else:
        configs, wider = _yaml_configs(tree), Tree.around(folder, images)
        if not configs and wider.root != folder:
            tree, configs = wider, _yaml_configs(wider)
    faults: list[Finding] = []
    has_labels = _has_labels(tree, folder)
    if configs and not has_labels and _has_other_labels(tree, folder):
        return None
    if has_labels and not (configs or name.endswith(_DARKNET_SUFFIXES)):
        configs, faults = configs_near(tree)
    if configs:
        config = _choose(tree, configs, folder, has_labels)
    else:
        config = read_darknet(tree, folder) if has_labels else None
        # Labels that were converted from VOC often lie beside the XML, which has the names.
        if config and not (config.names or (name and not split)) and tree.has_voc(folder):
            xml, lines = ([*islice(tree.samples(end, folder), 3)] for end in (".xml", ".txt"))
            if len(xml) > 1 or len(lines) < 3:  # a single one among many labels is a stray file
                return None
    if not config:
        return None
    if faults and not config.names:
        config = replace(config, findings=(*config.findings, *faults))
    split_paths, absent = find_split_paths(tree, config)
    lists = _split_lists(tree)
    others = [each for each in configs if each is not config]

    def list_files() -> Listing:
        listing = list_split_paths(tree, split_paths)
        if split_paths:
            add_unlisted(listing, config, split_paths, lists, others)
            for sentence in absent:
                message = f"{sentence} Add it, or correct the path."
                listing.report("missing-files", message, config.files[0].name)
        if folder != tree.root:
            listing.findings.clear()  # they are about the other splits too
        if not listing.keep(folder).entries and not (split_paths and folder == tree.root):
            listing = _list_folders(tree, lists).keep(folder)
        return listing.keep(tree.root, split)

    named = split or usual_split(tree.split_at(f"{folder}{os.sep}") or "")
    listed = filter(Path.is_file, chain(*split_paths.values()))
    files = [*dict.fromkeys([*config.files, *listed, *lists.values()])]
    reader, writer = partial(YoloReader, config), partial(as_folder, config)
    source = sidecar_source("yolo", tree, named, files, list_files, reader, writer)
    unused = [each.files[0] for each in others]
    return replace(source, declared=lambda _: pose_settings(config), alternatives=unused)


def _is_label(tree: Tree, file: Path) -> bool:
    """Return whether it is a label file, which opens its whole folder."""
    return file.suffix.lower() == ".txt" and shows_yolo(tree, str(file), tree.head(file))


def _choose(tree: Tree, configs: list[Config], folder: Path, has_labels: bool) -> Config | None:
    """Return the YAML to use, or None if `folder` is no YOLO dataset, nor a part of one."""
    for config in configs:
        if split_paths := find_split_paths(tree, config)[0]:
            own = list(chain(*split_paths.values()))
            inside = tree.root == folder or any(path.is_relative_to(folder) for path in own)
            fits = has_labels or (inside and not _has_class_folders(own, config))
            return config if fits else None
    # Several that lead nowhere are a framework's collection.
    if configs[0].split_paths and tree.root == folder and (has_labels or len(configs) == 1):
        absent = " ".join(find_split_paths(tree, configs[0])[1][:6])
        raise DatasetError(
            f"{configs[0].files[0]}: {absent} Correct the paths, or give the folder that holds "
            "the images and labels with --images."
        )
    return configs[0] if has_labels else None


def _has_labels(tree: Tree, folder: Path) -> bool:
    """Label files that are all empty count only in `labels`, where there is `images` too."""
    if any(shows_yolo(tree, *sample) for sample in tree.samples(".txt", folder)):
        return True
    own = [each for each in tree.folders if "labels" in tree.relative(each).lower().split("/")]
    files = [file for each in own for file in tree.files_in(each, (".txt",))]
    labels = [file for file in files if not file.lower().endswith(NAMES_SUFFIXES)][:_MAX_FILES]
    has_images = any(each.name.lower() == "images" for each in tree.folders)
    return has_images and bool(labels) and not any(map(tree.head, labels))


def _has_other_labels(tree: Tree, folder: Path) -> bool:
    """YOLOv5-OBB has a YAML too, but DOTA's lines."""
    samples = (each for each in tree.samples(".txt", folder) if tree.is_placed_as_labels(each[0]))
    return any(is_of_another("yolo", *each) for each in samples)


def _has_class_folders(paths: list[Path], config: Config) -> bool:
    """Classification sets come with such a YAML too."""
    names = set((config.names or {}).values())
    return any(names & set(contents(path)[0]) for path in paths if path.parent.name != "images")


def _yaml_configs(tree: Tree) -> list[Config]:
    """The likeliest comes first. A broken file matters only if there is no valid one before it."""
    usual = ("data", "dataset", tree.root.name.lower())
    files = list(map(Path, tree.files_in(tree.root, YAML_SUFFIXES)))
    files.sort(key=lambda file: file.stem.lower() not in usual)
    configs: list[Config] = []
    for file in files[:_MAX_FILES]:
        try:
            configs += filter(None, [read_yaml(tree, file)])
        except DatasetError:
            if not configs:
                raise
    return configs


def _split_lists(tree: Tree) -> dict[str, Path]:
    """Return the lists of images in the top folder, such as `train.txt`, by split."""
    lists = lists_in(tree, tree.root).items()
    return {usual_split(name): f for name, f in lists if not looks_like_labels(tree.head(f))}


def _list_folders(tree: Tree, lists: dict[str, Path]) -> Listing:
    listing = pair_by_name(tree, ".txt", partial(is_label, tree))
    for entry in listing.entries:
        entry.splits = [usual_split(entry.splits[0])]
    is_split = any(entry.splits != [NO_SPLIT] for entry in listing.entries)
    return listing if is_split else split_by_lists(listing, lists)
