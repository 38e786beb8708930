"""A folder of images for each class, as torchvision's ImageFolder reads them."""

import os
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath

import msgspec
import numpy as np
import pyarrow as pa

from ...core.records import RecordWriter
from ...core.selection import Selection
from ...core.source import Source, Subset
from ...core.splits import Category, Finding, Items, Rows, Split
from ...errors import DatasetError
from ...progress import Progress, part_of
from ...storage.decoding import IMAGE_SUFFIXES
from ...storage.files import ImageFile
from ...storage.letter_case import folded
from ...words import counted, some_of
from ..export_marks import is_export_folder, is_exported_picture
from ..export_names import zip_names
from ..image_files import files_below, files_of, hints_at, measure, stamp_of
from ..naming import (
    NO_SPLIT,
    dataset_name,
    is_split_folder,
    is_tool_folder,
    portable,
    split_in,
    subfolders,
)
from ..text import read_text
from .folder_layout import CLASS_LIST, SplitFolder, has_images, split_folders
from .label_tables import (
    MAX_TABLE_BYTES,
    files_naming,
    labels_in,
    rows_by_image,
    tables_of,
    text_files,
)

LOOKS_FOR = "a folder of images for each class: cat/1.jpg, or train/cat/1.jpg"
CODES = "classes-differ linked-images stray-images unread-boxes unread-labels"
_UNREAD_SUFFIXES = (".jxl", ".exr", ".dcm")
_WORDS = "words.txt"
_UNKNOWN_WH = (256, 256)

_Labels = dict[str, str | None]  # each image's class, by its path from the root


def recognise(path: Path, images: Path | None) -> Source | None:
    """Return the source for a folder of class folders, or of splits with them; or None."""
    root, splits = path, split_folders(path) if path.is_dir() else []
    wanted = splits
    if not splits and path.is_dir() and is_split_folder(path):
        # A table beside its images may name the classes of the other splits' folders.
        root, splits = path.parent, split_folders(path.parent)
        wanted = [s for s in splits if s.folder.is_relative_to(path) and not s.classes]
        wanted = [s for s in wanted if any(split_in(f.stem) for f in _tables(root, [s]))]
    if not any(next(files_below(split.folder), None) for split in wanted):
        return None
    own = wanted[0].name if wanted[0].folder == path or root != path else NO_SPLIT
    files, tables = partial(_files, path, wanted), _tables(root, wanted)
    return Source(
        format="folders",
        name=dataset_name(path) if own == NO_SPLIT else dataset_name(path.parent, own),
        root=root,
        files=[],
        read=partial(_read, root, files, splits, images),
        as_folder=partial(_as_folder, splits),
        image_hints={split.name: partial(hints_at, root, images) for split in splits},
        change_key=lambda: (splits, stamp_of([*files(), *tables, *_texts(root, splits)])),
        further_files=lambda: tables,
        file_per_image=True,
        alternatives=[each for each in subfolders(path) if _is_unpacked(each, splits)],
    )


def _tables(root: Path, splits: list[SplitFolder]) -> list[Path]:
    """The tables that may give classes to the splits without class folders, and Tiny ImageNet's."""
    flat = [split for split in splits if not split.classes]
    found = [file for split in flat for file in tables_of(root, split.name, split.folder)]
    return list(dict.fromkeys([*found, *filter(Path.is_file, [root / _WORDS])]))


def _texts(root: Path, splits: list[SplitFolder]) -> list[Path]:
    """The text files beside the class folders, and in the folders there that hold no image."""
    top = root.parent if root.name.lower() == "images" else root
    others = [f for f in subfolders(top) if not (is_tool_folder(f.name) or has_images(f))]
    others = [each for each in others if not next(files_below(each), None)]
    return text_files(dict.fromkeys([top, root, *(s.folder for s in splits if s.classes), *others]))


def _is_unpacked(folder: Path, splits: list[SplitFolder]) -> bool:
    is_read = any(folder in (*s.classes, s.folder, *s.folder.parents) for s in splits)
    return not is_read and is_export_folder(folder, around=folder.parent)


def _files(root: Path, splits: list[SplitFolder]) -> Iterator[str]:
    """Yield all images, even those left out. Only a split's or a class's folder may be a link."""
    folders = [root, *(each for split in splits for each in (split.folder, *split.classes))]
    classes = set(folders)
    others = [f for f in subfolders(root) if f not in classes]
    skipped = tuple(
        f"{f}{os.sep}" for f in others if is_tool_folder(f.name) or _is_unpacked(f, splits)
    )
    for folder in (root, *(each for each in dict.fromkeys(folders[1:]) if each.is_symlink())):
        found = files_below(folder, IMAGE_SUFFIXES + _UNREAD_SUFFIXES)
        yield from (file for file in found if not file.startswith(skipped))


def _class_names(splits: list[SplitFolder]) -> dict[str, str]:
    """Map folders' names to classes. `val/Cat` is `train/cat`, unless one split has both."""
    twice = {
        key
        for split in splits
        for key, uses in Counter(folded(each.name) for each in split.classes).items()
        if uses > 1
    }
    first: dict[str, str] = {}
    names = [each.name for split in splits for each in split.classes]
    return {n: n if folded(n) in twice else first.setdefault(folded(n), n) for n in names}


def _sort_out(
    root: Path, files: Iterable[str], splits: list[SplitFolder]
) -> tuple[dict[str, _Labels], list[str]]:
    """Each split's images, and those that belong to none."""
    classes = _class_names(splits)
    homes = {  # the split and the class of each folder
        each.relative_to(root).as_posix(): (s.name, classes[each.name] if s.classes else None)
        for s in splits
        for each in s.classes or [s.folder]
    }
    listed: dict[str, _Labels] = {split.name: {} for split in splits}
    strays = []
    start = len(f"{str(root).rstrip(os.sep)}{os.sep}")
    found = list(dict.fromkeys(files))
    for file in [each for each in found if not is_exported_picture(each)] or found:
        parts = file[start:].split(os.sep)  # noqa: PTH206
        name = "/".join(parts)
        home = next(filter(None, (homes.get("/".join(parts[:k])) for k in (1, 2, 3))), None)
        text = name.encode(errors="replace").decode()
        if home and name == text and not name.lower().endswith(_UNREAD_SUFFIXES):
            listed[home[0]][name] = home[1]
        else:
            strays.append(text)
    return listed, strays


def _read(
    root: Path,
    files: Callable[[], Iterable[str]],
    folders: list[SplitFolder],
    images: Path | None,
    records: RecordWriter,
    progress: Progress,
) -> list[Split]:
    progress("listing images", 0)
    listed, strays = _sort_out(root, files(), folders)
    names = {*_class_names(folders).values()}
    of_tables = {
        folder.name: _label_by_table(root, folder, listed[folder.name], names)
        for folder in folders
        if not folder.classes
    }
    labels = {image: label for own in listed.values() for image, label in own.items()}
    if not (total := len(labels)):
        raise DatasetError(
            f"{root}: none of its class folders holds an image that can be read. "
            "Put JPEG or PNG files in them."
        )
    classes = sorted(set(filter(None, labels.values())))
    numbers = {name: number for number, name in enumerate(classes)}
    descriptions, splits, done = _descriptions(root / _WORDS, numbers), [], 0
    for folder in (each for each in folders if listed[each.name]):
        own, place = listed[folder.name], folder.folder.relative_to(root).as_posix()
        part = part_of(progress, "measuring images", done / total, len(own) / total)
        sizes_wh, findings = image_sizes(root, list(own), images, part)
        findings += _renumbered(folder.name, own, classes) if folder.classes else []
        findings += [*of_tables.get(folder.name, []), *_unread_boxes(root, folder)]
        raw = ({"file": k, "class": c} | descriptions.get(c or "", {}) for k, c in own.items())
        rows = np.array([numbers[label] if label else -1 for label in own.values()])
        items = Items(
            image_ids(folder.name, place, own),
            sizes_wh,
            records.add(list(map(msgspec.json.encode, raw)))[0],
            labels=rows if rows.max() >= 0 else None,
            details={"file_name": pa.array(list(own), pa.string())},
        )
        categories = [Category(str(number), name) for name, number in numbers.items()]
        splits.append(Split(folder.name, place, categories, items, findings=findings))
        done += len(own)
    splits[0].findings += _unread_files(root, folders, labels)
    splits[0].findings += [strays_finding(strays)] if strays else []
    return splits


def strays_finding(strays: list[str]) -> Finding:
    """Report the images that are left out."""
    message = (
        f"{counted(len(strays), 'image')} left out ({some_of(strays)}): in no class's folder "
        "of a split such as train, val or test; of a kind that is not read; or with a name "
        "that is not UTF-8. Move or convert them."
    )
    return Finding("stray-images", "warning", message, file=strays[0])


def _label_by_table(
    root: Path, folder: SplitFolder, own: _Labels, classes: set[str]
) -> list[Finding]:
    """Give the images in `own` the classes that a table has for them. Report one that is no use."""
    labels: dict[str, dict[str, str]] = {}
    findings = []
    for file in tables_of(root, folder.name, folder.folder) if own else []:
        name = file.relative_to(root).as_posix()
        try:
            heading, rows = rows_by_image(file, own)
        except (DatasetError, OSError) as error:
            message = str(error).replace(str(file), name)
            findings.append(Finding("unread-labels", "warning", message, file=name))
        else:
            if len(heading) > 1 and rows:
                labels[name] = labels_in(heading, rows, classes)
    found = [each for each in labels.values() if each]
    if found and all(each == found[0] for each in found):
        own.update(found[0])
        if unknown := sorted({*found[0].values()} - classes):
            message = (
                f"The table of {folder.name} has classes that no folder has ({some_of(unknown)}). "
                "Correct their names, or add their folders."
            )
            findings.append(Finding("classes-differ", "warning", message))
        return findings
    for name, own_labels in labels.items():
        cause = "another table differs" if own_labels else "no single column names class folders"
        message = (
            f"{name} lists the images of {folder.name}, but {cause}, so they are shown without "
            "labels. Keep one table, with each image's name and its class folder's."
        )
        findings.append(Finding("unread-labels", "warning", message, file=name))
    return findings


def _unread_files(root: Path, splits: list[SplitFolder], labels: _Labels) -> list[Finding]:
    """Report files that say more of the images, since the folders may then be no classes at all."""
    tried = _tables(root, splits)
    files = files_naming([file for file in _texts(root, splits) if file not in tried], labels)
    names = [Path(os.path.relpath(file, root)).as_posix() for file in files]
    message = (
        "Each image's class is its folder's name. Whatever else {} says of the images is not read. "
        "If the labels are there, convert them to COCO or YOLO, or sort the images by them."
    )
    return [Finding("unread-labels", "warning", message.format(name), file=name) for name in names]


def _descriptions(file: Path, classes: Container[str]) -> dict[str, dict[str, str]]:
    """What Tiny ImageNet's classes mean: `n01443537`, a tab, and `goldfish`."""
    with suppress(DatasetError, OSError):
        if file.is_file():
            lines = read_text(file, MAX_TABLE_BYTES).splitlines()
            pairs = (line.split("\t", 1) for line in lines if "\t" in line)
            return {name: {"description": words} for name, words in pairs if name in classes}
    return {}


def _unread_boxes(root: Path, folder: SplitFolder) -> list[Finding]:
    files = [each / f"{each.name}_boxes.txt" for each in folder.classes[:1]]
    names = [file.relative_to(root).as_posix() for file in files if file.is_file()]
    message = "This is read as one label per image. To see its boxes, convert them to COCO or YOLO."
    return [Finding("unread-boxes", "info", message, file=name) for name in names]


def image_ids(split: str, folder: str, files: Iterable[str]) -> pa.Array:
    """IDs are `train/cat/001`. The ending stays only where it tells two files apart."""
    prefix = "" if split == NO_SPLIT else f"{split}/"
    names = [prefix + name.removeprefix(f"{folder}/") for name in files]
    stems = [name.rpartition(".")[0] for name in names]
    uses = Counter(stems)
    return pa.array([s if uses[s] == 1 else n for s, n in zip(stems, names, strict=True)])


def image_sizes(
    root: Path, names: list[str], images: Path | None, progress: Progress
) -> tuple[Rows, list[Finding]]:
    """An image that cannot be measured is given its neighbours' usual size."""
    roots = [each.resolve() for each in (root, images) if each]
    paths = [root / name for name in names]
    real = {folder: folder.resolve() for folder in {path.parent for path in paths}}
    inside = {f: any(map(target.is_relative_to, roots)) for f, target in real.items()}
    outside = np.array(
        [
            not any(map(Path(os.path.realpath(path)).is_relative_to, roots))
            if path.is_symlink()
            else not inside[path.parent]
            for path in paths
        ]
    )
    readable = ~outside & np.array([os.path.isfile(path) for path in paths])  # noqa: PTH113
    sizes_wh = np.zeros((len(paths), 2), np.int32)
    sizes_wh[readable] = measure([str(paths[row]) for row in np.flatnonzero(readable)], progress)

    known = sizes_wh.all(axis=1)
    sizes_wh[~known] = np.median(sizes_wh[known], axis=0) if known.any() else _UNKNOWN_WH
    message = "A loader would stop at {}, which cannot be read. Replace or remove it."
    findings = [
        Finding("corrupt-image", "error", message.format(names[row]), row, file=names[row])
        for row in np.flatnonzero(~known & ~outside).tolist()
    ]
    if linked := np.flatnonzero(outside).tolist():
        store = os.path.commonpath([Path(os.path.realpath(paths[row])).parent for row in linked])
        message = (
            f"Links that lead out of the dataset's folder are not followed, which leaves "
            f"{counted(len(linked), 'image')} unread. To allow it, give --images {store}"
        )
        first = linked[0]
        findings.append(Finding("linked-images", "warning", message, first, file=names[first]))
    return sizes_wh, findings


def _renumbered(split: str, own: _Labels, classes: list[str]) -> list[Finding]:
    present = sorted(set(filter(None, own.values())))
    if present == classes[: len(present)]:
        return []
    message = (
        f"The split {split} has no images of {some_of(sorted({*classes} - {*present}))}, so "
        "ImageFolder would number its classes otherwise. Give every split the same classes."
    )
    return [Finding("classes-differ", "warning", message)]


def _as_folder(folders: list[SplitFolder], selection: Selection, progress: Progress) -> Subset:
    """The list of classes lets a subset be recognised, even one of a single class."""
    workspace, rows, root = selection.workspace, selection.items, selection.workspace.source.root
    items = workspace.index.items.select(["file_name", "url", "split", "category"]).take(rows)
    # A split that was opened by its own folder gets that folder back.
    above = {f.name: f"{f.name}/" for f in folders if f.folder == root and f.name != NO_SPLIT}
    depths = {f.name: len(f.folder.relative_to(root).parts) for f in folders}
    flat = {folder.name for folder in folders if not folder.classes}
    images: dict[str, ImageFile] = {}
    classes, missing = set(), []
    names, files = zip_names(items.select([0, 1])), files_of(selection, rows, progress)
    for name, file, item in zip(names, files, items.to_pylist(), strict=True):
        parts = PurePosixPath(name).parts
        if item["category"] is not None:
            depth = depths[item["split"]]
            if item["split"] in flat:  # its class is in a table, which the subset does not have
                depth, parts = 1, (parts[0], portable(item["category"]), *parts[depth:])
                name = "/".join(parts)
            classes.add(parts[depth])
        if file:
            images[above.get(item["split"], "") + name] = file
        else:
            missing.append(name)
    if not images:
        raise DatasetError(
            f"{workspace.name}: none of the selected images was found. Put them back."
        )
    notes = [f"{counted(len(missing), 'image')} could not be found ({some_of(missing)})."]
    class_list = [f"{name}\n".encode() for name in sorted(classes)]
    return Subset({**images, CLASS_LIST: class_list}, notes if missing else [])
