"""Recognise a YOLO dataset, by its YAML or else by its label files."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...core.source import Source
from ...core.splits import Finding
from ...errors import DatasetError
from ..naming import NO_SPLIT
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
from .reader import read_splits
from .writer import as_folder

LOOKS_FOR = "YOLO's data.yaml, or its .txt labels in labels/ or beside the images"
CODES = """
    bad-line class-count-differs doubtful-score joined-lines label-without-image missing-names
    out-of-range pixel-values undeclared-keypoints unlisted-labels unlisted-split
    wrong-keypoint-count
"""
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
    elif name and not (split or name.endswith((*NAMES_SUFFIXES, ".data")) or _is_label(tree, path)):
        return None
    else:
        configs, wider = _yaml_configs(tree), Tree.around(folder, images)
        if not configs and wider.root != folder:
            tree, configs = wider, _yaml_configs(wider)
    faults: list[Finding] = []
    if not (configs or name.endswith((*NAMES_SUFFIXES, ".data"))) and _has_labels(tree, folder):
        configs, faults = configs_near(tree)
    if not (config := _choose(tree, configs, folder, is_named=bool(name and not split))):
        return None
    if faults and not config.names:
        config = replace(config, findings=(*config.findings, *faults))
    split_paths = [path for own in find_split_paths(tree, config)[0].values() for path in own]
    lists = [*filter(Path.is_file, split_paths), *_split_lists(tree).values()]
    others = [each for each in configs if each is not config]
    return sidecar_source(
        "yolo",
        tree,
        split or usual_split(tree.split_at(f"{folder}{os.sep}") or ""),
        list(dict.fromkeys([*config.files, *lists])),
        partial(_list_files, tree, config, others, folder, split),
        partial(read_splits, config),
        partial(as_folder, config),
        alternatives=[each.files[0] for each in others],
        numbered_classes=True,
    )


def _is_label(tree: Tree, file: Path) -> bool:
    """Return whether it is a label file, which opens its whole folder."""
    return file.suffix.lower() == ".txt" and shows_yolo(tree, str(file), tree.head(file))


def _choose(tree: Tree, configs: list[Config], folder: Path, is_named: bool) -> Config | None:
    """Return the config to use, or None if `folder` is no YOLO dataset, nor a part of one.

    `is_named` says that the user gave a file that only YOLO has.
    """
    has_labels = _has_labels(tree, folder)
    if not configs:
        config = read_darknet(tree, folder) if has_labels else None
        # Labels that were converted from VOC often lie beside the XML, which has the names.
        if config and not (config.names or is_named) and tree.has_voc(folder):
            return None
        return config
    for config in configs:
        if split_paths := find_split_paths(tree, config)[0]:
            own = [path for each in split_paths.values() for path in each]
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


def _has_class_folders(paths: list[Path], config: Config) -> bool:
    """Classification sets come with such a YAML too."""
    names = set((config.names or {}).values())
    return any(names & set(contents(path)[0]) for path in paths if path.parent.name != "images")


def _yaml_configs(tree: Tree) -> list[Config]:
    """The likeliest comes first. A broken file matters only if there is no valid one before it."""
    usual = ("data", "dataset", tree.root.name.lower())
    files = sorted(
        map(Path, tree.files_in(tree.root, YAML_SUFFIXES)),
        key=lambda f: f.stem.lower() not in usual,
    )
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


def _list_files(
    tree: Tree, config: Config, others: list[Config], folder: Path, split: str | None
) -> Listing:
    split_paths, absent = find_split_paths(tree, config)
    listing = list_split_paths(tree, split_paths)
    if split_paths:
        add_unlisted(listing, config, split_paths, _split_lists(tree), others)
    listing.keep_folder(folder)
    if folder != tree.root:
        listing.findings.clear()  # they are about the other splits too
    elif split_paths:
        for sentence in absent:
            message = f"{sentence} Add it, or correct the path."
            listing.report("missing-files", message, config.files[0].name)
    if not listing.entries and not (split_paths and folder == tree.root):
        listing = _list_folders(tree)
        listing.keep_folder(folder)
    listing.keep_split(split)
    return listing


def _list_folders(tree: Tree) -> Listing:
    listing = pair_by_name(tree, ".txt", partial(is_label, tree))
    for entry in listing.entries:
        entry.splits = [usual_split(entry.splits[0])]
    if all(e.splits == [NO_SPLIT] for e in listing.entries) and (lists := _split_lists(tree)):
        split_by_lists(listing, lists)
    return listing
