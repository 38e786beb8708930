"""Whether a folder has a folder of images for each class. It only ever looks at a sample."""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...errors import DatasetError
from ...storage.decoding import IMAGE_SUFFIXES
from ...storage.letter_case import folded, on_disk
from ..export_marks import is_export_folder
from ..naming import (
    NO_SPLIT,
    first_entries,
    is_split_folder,
    is_tool_folder,
    split_in,
    split_rank,
    subfolders,
)
from ..text import read_text
from .class_names import MAX_LIST_BYTES, lines_of

CLASS_LIST = "classes.txt"
_SAMPLED_FOLDERS = 24
_SAMPLED_ENTRIES = 200  # in and below each
_PARTS = re.compile(  # folders that belong to a dataset of another kind
    r"(jpeg)?images?|imgs?|labels?|annotations?|masks|gt|ground[-_]?truth|segmentation\w*"
    r"|rgb|depth|thumbnails",
    re.I,
)
_DATA = re.compile(r"data(sets?)?|raw|processed|interim|external|inputs?", re.I)
_PROJECT = re.compile(  # of a project's code and results
    r"docs?|src|app|scripts|notebooks|configs?|tests|examples|demos?|assets|static|figures|figs"
    r"|plots|reports?|screenshots|outputs?|results?|logs|checkpoints|weights|models|experiments"
    r"|predictions|visuali[sz]ations?|samples|exports?|build|dist|utils",
    re.I,
)
_PACKAGE_FILES = ("pyproject.toml", "setup.py", "package.json")
_LABEL_FOLDER = re.compile(r"gt|labels|annotations?|masks", re.I)
_PERSONAL = {"Desktop", "Documents", "Downloads", "Library", "Movies", "Music", "Pictures"}
_CLUTTER = ("thumbs.db", "desktop.ini")
_ANNOTATIONS = (".xml", ".json", ".txt")


@dataclass(frozen=True)
class SplitFolder:
    """A split's folder, and the class folders in it."""

    name: str
    folder: Path
    classes: list[Path]  # none, if its images have no labels


def is_home(folder: Path) -> bool:
    """Return whether a folder is a user's home or lies above it, and so holds no classes."""
    personal = sum(os.path.isdir(folder / name) for name in _PERSONAL)  # noqa: PTH112
    return personal > 1 or Path.home().is_relative_to(folder)


def is_data_folder(folder: Path) -> bool:
    """Return whether a folder is named as those in which a project keeps its datasets."""
    return bool(_DATA.fullmatch(folder.name))


def is_project_folder(folder: Path) -> bool:
    """Return whether a folder is named as a part of a project, such as `docs`, `data` or `runs`."""
    name = folder.name
    return is_tool_folder(name) or is_data_folder(folder) or bool(_PROJECT.fullmatch(name))


def may_be_class(folder: Path) -> bool:
    """Return whether a folder holds images, and nothing says that it is no class's."""
    return has_images(folder) and not (is_project_folder(folder) or is_export_folder(folder))


def _class_candidates(parent: Path, root: Path, listed: set[str] | None) -> list[Path]:
    """Return a folder's subfolders, without exports and the parts of a project around them.

    `raw` or `logs` may be a class too, if it holds images and few others are named so.
    """
    folders = [each for each in subfolders(parent) if not is_export_folder(each, around=root)]
    doubtful = [f for f in folders if is_project_folder(f) and not _is_listed([f], listed)]
    if not doubtful or (len(doubtful) == 1 and all(map(has_images, folders[:_SAMPLED_FOLDERS]))):
        return folders
    if parent != root or is_split_folder(root):
        return [each for each in folders if not is_tool_folder(each.name) or has_images(each)]
    are_parts = 2 * len(doubtful) >= len(folders) or _has_code(parent)
    return [
        each for each in folders if each not in doubtful or (has_images(each) and not are_parts)
    ]


def _has_code(folder: Path) -> bool:
    files = (entry.name for entry in first_entries(folder))
    return any(name in _PACKAGE_FILES or name.endswith((".py", ".ipynb")) for name in files)


def split_folders(root: Path) -> list[SplitFolder]:
    """Return the splits of a dataset of class folders, or none unless the evidence is good.

    A list of the classes in `classes.txt` is always good evidence.
    """
    listed = _listed(root)
    children = _class_candidates(root, root, listed)
    named = [c for c in children if split_in(c.name) and not _is_listed_class(c, listed)]
    splits = [_split_folder(child, listed) for child in named]
    splits = [s for s in splits if s.classes or is_split_folder(root / _top(root, s.folder))]
    rest = [c for c in children if c.name not in {_top(root, s.folder) for s in splits}]
    if any(split.classes for split in splits):
        classes = [each for split in splits for each in split.classes]
        found = _is_listed(classes, listed) or _are_classes(classes, least=1)
        # A project's `test` holds tests, whose folders of sample images are no classes.
        is_code = _has_code(root) and all(split_rank(split.name) > 1 for split in splits)
        return _with_distinct_names(root, splits) if found and not is_code else []

    # Alone among other folders, `train` is a class of railway trains.
    if len(rest) > 1 and [split.folder.name for split in splits] == ["train"]:
        splits, rest = [], children
    own = split_in(root.name) if is_split_folder(root) else None
    if rest:
        found = _is_listed(rest, listed) or (
            _are_classes(rest, least=2)
            and not any(split_rank(split.name) == 0 for split in splits)
            and (own is not None or not (_are_datasets(rest) or is_project(root, rest)))
        )
    else:
        found = listed == set()  # an empty list says that no image has a label
    if not found:
        return []
    at_the_top = [SplitFolder(own or NO_SPLIT, root, rest)] if rest else []
    return at_the_top + _with_distinct_names(root, splits)


def is_project(root: Path, classes: list[Path]) -> bool:
    """Whether it is a package, has code among its would-be classes, or as many other parts."""
    if any((root / name).exists() for name in _PACKAGE_FILES):
        return True
    if any(_has_code(each) and not has_images(each) for each in classes[:_SAMPLED_FOLDERS]):
        return True
    others = (each for each in subfolders(root) if each not in classes)
    return sum(is_project_folder(f) and not is_tool_folder(f.name) for f in others) >= len(classes)


def is_in_project(root: Path) -> bool:
    """Return whether a folder's images are likelier to be a project's figures than a dataset."""
    children = subfolders(root)
    parts = [each for each in children if _PROJECT.fullmatch(each.name)]
    if has_images(root) and not parts:
        return False
    return is_project(root, children or [root]) or bool(parts and (children[1:] or _has_code(root)))


def _top(root: Path, folder: Path) -> str:
    return folder.relative_to(root).parts[0]


def _listed(root: Path) -> set[str] | None:
    with suppress(DatasetError, OSError):
        if (file := on_disk(root, CLASS_LIST)).is_file():
            return set(map(folded, lines_of(read_text(file, MAX_LIST_BYTES))))
    return None


def _is_listed(folders: list[Path], listed: set[str] | None) -> bool:
    return listed is not None and all(folded(folder.name.strip()) in listed for folder in folders)


def _is_listed_class(folder: Path, listed: set[str] | None) -> bool:
    """`train` may name a split, and also a class within it."""
    return _is_listed([folder], listed) and has_images(folder)


def _split_folder(folder: Path, listed: set[str] | None) -> SplitFolder:
    """Archives often unpack to `train/train/`, and unlabelled images may be in `test/images/`."""
    name, inner = split_in(folder.name) or "", _class_candidates(folder, folder.parent, listed)
    if len(inner) == 1 and not _is_listed(inner, listed):
        only = inner[0].name
        if only == folder.name or split_in(only) == name or only.lower() == "images":
            folder, inner = inner[0], subfolders(inner[0])
    # Sorting Tiny ImageNet's val into classes leaves its `images` behind, empty.
    inner = [each for each in inner if each.name.lower() != "images" or first_entries(each)]
    return SplitFolder(name, folder, inner)


def _with_distinct_names(root: Path, splits: list[SplitFolder]) -> list[SplitFolder]:
    names = [split.name for split in splits]
    return [
        split
        if names.count(split.name) == 1
        else SplitFolder(_top(root, split.folder), split.folder, split.classes)
        for split in sorted(splits, key=lambda split: split_rank(split.name))
    ]


def _are_classes(folders: list[Path], least: int) -> bool:
    """Most of those that hold anything hold images, with no annotations beside them."""
    if any(_PARTS.fullmatch(folder.name) for folder in folders):
        return False
    inner = (entry for folder in folders[:_SAMPLED_FOLDERS] for entry in first_entries(folder))
    if any(_LABEL_FOLDER.fullmatch(entry.name) for entry in inner):  # as MOT's sequences have
        return False
    samples = [own for folder in folders[:_SAMPLED_FOLDERS] if (own := list(_sample(folder)))]
    count = sum(map(_is_of_images, samples))
    return count >= least and 2 * count > len(samples)


def _are_datasets(folders: list[Path]) -> bool:
    """Whether one has splits, or none has images of its own and several have classes."""
    inner = [subfolders(folder) for folder in folders[:_SAMPLED_FOLDERS]]
    if any(is_split_folder(each) or _PARTS.fullmatch(each.name) for own in inner for each in own):
        return not all(len(own) == 1 and own[0].name == "images" for own in inner)
    direct = any(has_images(folder) for folder in folders[:_SAMPLED_FOLDERS])
    return not direct and sum(len(own) > 1 for own in inner) > 1


def _is_of_images(names: list[str]) -> bool:
    stems = [name.rpartition(".")[0] for name in names if name.endswith(IMAGE_SUFFIXES)]
    described = {name.rpartition(".")[0] for name in names if name.endswith(_ANNOTATIONS)}
    return 3 * len(stems) >= len(names) and 2 * len(described.intersection(stems)) <= len(stems)


def has_images(folder: Path) -> bool:
    """Return whether an image lies directly in a folder, among its first entries."""
    return any(entry.name.lower().endswith(IMAGE_SUFFIXES) for entry in first_entries(folder))


def _sample(folder: Path) -> Iterator[str]:
    """The names of some files in and below it, the nearest first, in small letters."""
    waiting, seen = deque([folder]), 0
    while waiting and seen < _SAMPLED_ENTRIES:
        for entry in first_entries(waiting.popleft()):
            seen += 1
            if entry.is_dir(follow_symlinks=False):
                waiting.append(Path(entry))
            elif entry.name.lower() not in _CLUTTER:
                yield entry.name.lower()
