"""Search below a path that no format claims for one dataset, or explain why there is none."""

import os
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ..core.source import Source
from ..errors import DatasetError
from ..storage.decoding import IMAGE_SUFFIXES
from ..storage.files import mirror_of
from ..words import some_of
from .classification import folders
from .classification.folder_layout import (
    CLASS_LIST,
    is_data_folder,
    is_home,
    is_project,
    is_project_folder,
    may_be_class,
)
from .coco.layout import lies_as_in_a_zip
from .export_marks import is_export_folder
from .mask_images.layout import recognise_loosely
from .naming import ARCHIVE_SUFFIXES, dataset_name, entries, is_tool_folder, subfolders
from .registry import FORMATS, beside_exports, is_exported, readers, recognise_here
from .sidecar_labels.folders import Tree
from .stray_files import is_stray

_ARCHIVES = (*ARCHIVE_SUFFIXES, ".tar.bz2", ".7z", ".rar")
_SEE_FORMATS = "Formats, in the manual, describes what is read."

_WRAPPER_DEPTH = 3
_PROJECT_DEPTH = 6  # a dataset this deep opens only if none lies nearer
_MAX_FOLDERS = 500  # searched for a dataset, on each level below the given path
_MAX_WRAPPED = 12  # a folder of more is searched for no class folders


class SeveralDatasetsError(DatasetError):
    """A folder holds more than one dataset."""


def search(path: Path, images: Path | None, exported: Source | None = None) -> Source:
    """Find the one dataset in or below a path that no format claims, or raise `DatasetError`.

    `exported` is what the exports in that folder make, which opens if there is nothing else.
    """
    if path.is_file():
        whole = recognise_file(path, asked=True)
        found = {path: whole} if whole else {}
    else:
        found = _search_below(path, images)
    if not (found or exported):
        _refuse_other_formats(path)
    own = _without_exports(path, found := _without_tables_of_classes(path, images, found))
    if not own and path.is_dir() and not (exported and lies_as_in_a_zip(exported.files[0])):
        # Class folders are the weakest evidence: many other datasets look like them.
        masks = None if is_home(path) else recognise_loosely(path, images)
        found |= {path: masks} if masks else class_folders_in(path, images)
        own = _without_exports(path, found)
    if exported and not own:
        return exported
    if not found:
        return _plain_images(path, images)
    near = {p: s for p, s in own.items() if len(p.relative_to(path).parts) <= _WRAPPER_DEPTH}
    chosen = near or own or found
    # A table beside another dataset may hold its predictions or attributes.
    chosen = {p: s for p, s in chosen.items() if s.format != "table"} or chosen
    source = beside_exports(_only_one(path, chosen), exported)
    others = [location for location in found if location not in chosen]
    return replace(source, alternatives=[*source.alternatives, *others])


def _plain_images(path: Path, images: Path | None) -> Source:
    """Return a folder's images without labels, or raise the error for a path with no dataset."""
    from . import plain_images
    from .nearest import Contents, contents_of, nearest_formats

    if path.is_file():
        raise _refusal_of_file(path, nearest_formats(path.parent, [str(path)])[0])
    held = Contents([], []) if is_home(path) else contents_of(path, whole=images == path)
    if source := plain_images.recognise(path, images, held):
        return source
    lines = [f"{path}: {_of_folder(path, bool(held.labels))}"]
    if held.labels:
        lines += [f"  - {line}" for line in nearest_formats(path, held.labels)]
        alone = " To see the images without labels, give this path to --images too."
        lines.append(f"{_SEE_FORMATS}{alone if held.images else ''}")
    raise DatasetError("\n".join(lines))


def recognise_file(file: Path, asked: bool) -> Source | None:
    """Recognise a file that is a whole dataset. It makes no claim to the folder that it is in."""
    formats = [each for each in FORMATS if file.name.lower().endswith(each.whole_files)]
    return next(filter(None, (each.recognise_file(file, asked) for each in readers(formats))), None)


def _without_tables_of_classes(
    path: Path, images: Path | None, found: dict[Path, Source]
) -> dict[Path, Source]:
    """Each class's folder may hold a table of its own images, as in GTSRB."""
    leaves = [p for p, source in found.items() if source.format == "table" and not subfolders(p)]
    with suppress(DatasetError):
        tops = class_folders_in(path, images) if leaves else {}
        inside = {leaf for leaf in leaves if any(top in leaf.parents for top in tops)}
        return {place: source for place, source in found.items() if place not in inside}
    return found


def _without_exports(path: Path, found: dict[Path, Source]) -> dict[Path, Source]:
    """An export has its dataset's format, unless it is COCO's JSON."""
    formats = Counter(source.format for source in found.values())

    def is_export(location: Path, source: Source) -> bool:
        around = path if formats[source.format] > 1 else None
        return is_exported(source) or (location != path and is_export_folder(location, around))

    return {place: source for place, source in found.items() if not is_export(place, source)}


def _only_one(path: Path, found: dict[Path, Source]) -> Source:
    if len(found) > 1:
        names = ", ".join(child.relative_to(path).as_posix() for child in list(found)[:12])
        message = f"{path}: it holds several datasets ({names}). Name those to open."
        if all(child.parent == path and s.format == "folders" for child, s in found.items()):
            message += f" If they are the classes of one, list them in {CLASS_LIST} there."
        raise SeveralDatasetsError(message)
    [(location, source)] = found.items()
    if location == path or location.is_file():
        return source
    # One stray label file makes a dataset of one class's folder.
    has_sidecars = source.file_per_image and source.format != "folders"
    beside = subfolders(location.parent) if has_sidecars else []
    beside += [each for each in subfolders(path) if each not in (*beside, *location.parents)]
    passed_over = [each for each in beside if each != location and may_be_class(each)]
    return replace(
        source, name=dataset_name(path), alternatives=[*source.alternatives, *passed_over]
    )


def datasets_below(path: Path, images: Path | None) -> dict[Path, Source]:
    """Return the datasets below a folder, by their places, but for class folders and strays."""
    return {at: own for at, own in _search_below(path, images).items() if not is_stray(own)}


def _search_below(path: Path, images: Path | None) -> dict[Path, Source]:
    level, searched = [path], [path]
    found: dict[Path, Source] = {}
    for depth in range(_PROJECT_DEPTH):
        if depth == _WRAPPER_DEPTH and is_home(path):
            break
        children = (child for folder in level for child in subfolders(folder))
        wanted = (child for child in children if not is_tool_folder(child.name))
        level = list(filter(_holds_more_than_images, islice(wanted, _MAX_FOLDERS)))
        found |= {child: source for child in level if (source := recognise_here(child, images))}
        level = [child for child in level if child not in found or _may_wrap(found[child])]
        searched += level
    suffixes = tuple(suffix for each in FORMATS for suffix in each.whole_files)
    files = (file for folder in searched for file in Tree(folder, None).files_in(folder, suffixes))
    for file in map(Path, files):
        # An archive is often left beside what was unpacked from it.
        if file.is_file() and (source := recognise_file(file, asked=False)):
            unpacked = source.format in (other.format for other in found.values())
            if not unpacked or source.format == "mnist":
                found[file] = source
    return found


def _may_wrap(source: Source) -> bool:
    return is_exported(source) and not lies_as_in_a_zip(source.files[0])


def _holds_more_than_images(folder: Path) -> bool:
    """This test spares each format a look through every class's folder."""
    with suppress(OSError), os.scandir(folder) as listing:
        return not all(entry.name.lower().endswith(IMAGE_SUFFIXES) for entry in listing)
    return False


def class_folders_in(
    folder: Path, images: Path | None, depth: int = _WRAPPER_DEPTH
) -> dict[Path, Source]:
    """Return the datasets of class folders in or below a folder, by their places."""
    if is_home(folder):
        return {}
    if source := folders.recognise(folder, images):
        return {folder: source}
    below = subfolders(folder) if depth else []
    children = [child for child in below if is_data_folder(child) or not is_project_folder(child)]
    found: dict[Path, Source] = {}
    for child in children if len(children) <= _MAX_WRAPPED else []:
        # A link may lead round in a circle.
        is_free = is_data_folder(child) and not child.is_symlink()
        found |= class_folders_in(child, images, depth - (not is_free))
    return found


def _refuse_other_formats(path: Path) -> None:
    """Raise `DatasetError` for a known format that is not read.

    This comes before the search for class folders, which would pass over its labels.
    """
    for boxes in (*path.glob("bounding_boxes.txt"), *path.glob("*/bounding_boxes.txt")):
        raise DatasetError(
            f"{boxes}: CUB-200's boxes and splits are not read. Convert them to COCO or, for the "
            f"classes alone, open {boxes.with_name('images')}."
        )


def _refusal_of_file(file: Path, nearest: str) -> DatasetError:
    cause = _of_file(file) or f"no dataset was recognised.\n  - {nearest}\n{_SEE_FORMATS}"
    return DatasetError(f"{file}: {cause}")


def _of_file(file: Path) -> str | None:
    if file.name.lower().endswith(IMAGE_SUFFIXES):
        return "no dataset was recognised in this single image. Give its folder."
    if not file.stat().st_size:
        return "the file is empty."
    if file.name.lower().endswith(_ARCHIVES):
        if file.name.lower().endswith(ARCHIVE_SUFFIXES):  # a local one would have been opened
            return "an archive is read only on this machine's disk. Download or unpack it."
        return "this kind of archive is not read. Unpack it, and give the folder."
    if file.suffix.lower() == ".npz":
        return "it has no array named x_train or x_test, as Keras names them."
    return None


def _of_folder(folder: Path, has_labels: bool) -> str:
    files = [entry for entry in entries(folder, "*") if entry.is_file()]
    children = subfolders(folder)
    archives = [file.name for file in files if file.name.lower().endswith(_ARCHIVES)]
    if not (files or children):
        return "no dataset was recognised: the folder is empty."
    if archives and not (children and is_home(folder)):
        are_read = all(name.lower().endswith(ARCHIVE_SUFFIXES) for name in archives)
        plural, them = ("s", "them") if len(archives) > 1 else ("", "it")
        remedy = f"Unpack {them} first."
        if are_read and not mirror_of(folder):
            remedy = f"Give {'the path of one' if plural else 'its path'}."
        return (
            f"no dataset was recognised: it holds the archive{plural} {some_of(archives)}. {remedy}"
        )
    if children and (any(map(is_project_folder, children)) or is_project(folder, children)):
        return (
            "no dataset was recognised: it looks like a project's folder. Give the dataset's own "
            f"or, if its folders are classes, list them in {CLASS_LIST} there."
        )
    if has_labels:
        return "no dataset was recognised. These came nearest:"
    if is_home(folder):
        return "no dataset was recognised. Give the dataset's own folder."
    return f"no dataset was recognised: it holds no images or annotations. {_SEE_FORMATS}"
