"""Recognise a VOC dataset by its XML files, and find its lists of splits."""

import os
import re
from functools import partial
from pathlib import Path

from ...core.source import Source
from ...storage.letter_case import on_disk
from ...words import readable
from ..naming import split_named
from ..sidecar_labels.folders import VOC_ROOT, Tree, contents
from ..sidecar_labels.listing import Listing, lists_in, split_by_lists
from ..sidecar_labels.pairing import pair_by_name
from ..sidecar_labels.sources import also_reading, sidecar_source
from .class_lists import class_list_files
from .mask_files import mask_files
from .reader import VocReader
from .writer import as_folder

LOOKS_FOR = "Pascal VOC's XML, in Annotations/ or beside the images"
CODES = "class-lists-differ unjoined-mask wrong-file-name"
_CLASS_FLAG = re.compile(rb"\S+[ \t]+(-1|0|1)\s")


def recognise(path: Path, images: Path | None) -> Source | None:
    """Return the source for a VOC folder. One XML file opens its folder, and a list its split."""
    folder = path if path.is_dir() else path.parent
    sets = next((f for f in (folder, folder.parent) if f.name.lower() == "imagesets"), None)
    if path != folder and path.suffix.lower() != (".txt" if sets else ".xml"):
        return None
    folder = sets.parent if sets else folder
    tree = Tree.around(folder, images)
    is_xml = path.is_file() and not sets
    if not (VOC_ROOT.search(tree.head(path)) if is_xml else tree.has_voc(folder)):
        return None
    split = readable(split_named(path.stem) or path.stem) if sets and path.is_file() else None
    lists = {split: path} if split else _split_lists(tree)

    def list_files() -> Listing:
        return split_by_lists(pair_by_name(tree, ".xml"), lists).keep(folder, split)

    named = split or tree.split_at(f"{folder}{os.sep}")
    files, write = [*lists.values(), *class_list_files(tree)], partial(as_folder, tree)
    masks = mask_files(tree)
    source = sidecar_source("voc", tree, named, files, list_files, partial(VocReader, masks), write)
    return also_reading(source, [file for own in masks.values() for file in own if file])


def _split_lists(tree: Tree) -> dict[str, Path]:
    """The lists of the first folder that has any, without those that mark one class's images."""
    sets = [tree.root / name for name in contents(tree.root)[0] if name.lower() == "imagesets"]
    inner = [on_disk(each, name) for each in sets for name in ("Main", "", "Segmentation")]
    for folder in (*inner, tree.root):
        files = lists_in(tree, folder)
        flags = {name for name in files if _is_of_one_class(name, tree.head(files[name]), files)}
        if lists := {name: file for name, file in files.items() if name not in flags}:
            return lists
    return {}


def _is_of_one_class(name: str, head: bytes, others: dict[str, Path]) -> bool:
    """`cat_train.txt` lists all of train, each with 1 or -1."""
    category, _, split = name.rpartition("_")
    return bool(category) and (split in others or not head or bool(_CLASS_FLAG.match(head + b"\n")))
