"""A path that is no dataset as it stands: what it wraps, or else why it is refused."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..dataset.decoding import IMAGE_SUFFIXES
from ..dataset.source import Source
from ..errors import DatasetError
from .labelled import cifar, folders, npz
from .labelled.folder_layout import CLASS_LIST, has_images, is_home
from .naming import dataset_name, entries, subfolders
from .registry import readers, recognise_here
from .unrecognised import refusal, refuse_other_formats

_LONE_FILES = "*.[nNtT][pPaAgG]*"  # .npz, .tar, .tar.gz and .tgz, in either case
_WRAPPER_DEPTH = 3
_MAX_FOLDERS = 500  # searched for a dataset, on each level below the given path
_MAX_WRAPPED = 12  # a folder of more is searched for no class folders


class SeveralDatasetsError(DatasetError):
    """A folder wraps more than one."""


def _recognise_lone(file: Path, asked: bool) -> Source | None:
    """A file that is a whole dataset. It makes no claim to the folder that it is in."""
    return npz.recognise_keras(file) or cifar.recognise_archive(file, look_inside=asked)


def search(path: Path, images: Path | None) -> Source:
    """Find the one dataset in or below a path that no format claims, or raise `DatasetError`."""
    if path.is_file():
        lone = _recognise_lone(path, asked=True)
        found = {path: lone} if lone else {}
    else:
        found = _search_below(path, images)
    if not found:
        refuse_other_formats(path)
    if not found and path.is_dir():
        # Class folders are the weakest evidence: many other datasets look like them.
        found = _search_for_classes(path, images, _WRAPPER_DEPTH)
    if not found:
        raise refusal(path, [module.LOOKS_FOR for module in (*readers(), folders)])
    if len(found) > 1:
        names = ", ".join(child.relative_to(path).as_posix() for child in list(found)[:12])
        message = f"{path}: it holds several datasets ({names}). Name those to open."
        if all(child.parent == path and s.format == "folders" for child, s in found.items()):
            message += f" If they are the classes of one, list them in {CLASS_LIST} there."
        raise SeveralDatasetsError(message)
    [(place, source)] = found.items()
    if place == path or place.is_file():
        return source
    # One stray label file makes a dataset of one class's folder.
    beside = subfolders(place.parent) if source.format in ("yolo", "voc") else []
    passed_over = [each for each in beside if each != place and has_images(each)]
    return replace(
        source, name=dataset_name(path), alternatives=[*source.alternatives, *passed_over]
    )


def _search_below(path: Path, images: Path | None) -> dict[Path, Source]:
    level, searched = [path], [path]
    found: dict[Path, Source] = {}
    for _ in range(_WRAPPER_DEPTH):
        children = [child for folder in level for child in subfolders(folder)][:_MAX_FOLDERS]
        children = list(filter(_holds_more_than_images, children))
        found |= {child: source for child in children if (source := recognise_here(child, images))}
        level = [child for child in children if child not in found]
        searched += level
    for file in (file for folder in searched for file in entries(folder, _LONE_FILES)):
        # An archive is often left beside what was unpacked from it.
        if file.is_file() and (source := _recognise_lone(file, asked=False)):
            unpacked = source.format in (other.format for other in found.values())
            if not unpacked or source.format == "mnist":
                found[file] = source
    return found


def _holds_more_than_images(folder: Path) -> bool:
    """It spares each format a look through every class's folder."""
    with suppress(OSError), os.scandir(folder) as listing:
        return not all(entry.name.lower().endswith(IMAGE_SUFFIXES) for entry in listing)
    return False


def _search_for_classes(folder: Path, images: Path | None, depth: int) -> dict[Path, Source]:
    if is_home(folder):
        return {}
    if source := folders.recognise(folder, images):
        return {folder: source}
    children = subfolders(folder) if depth else []
    found: dict[Path, Source] = {}
    for child in children if len(children) <= _MAX_WRAPPED else []:
        found |= _search_for_classes(child, images, depth - 1)
    return found
