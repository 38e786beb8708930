"""List the images and label files of a YOLO dataset's splits.

A config's paths are often another machine's, so they are tried only in the dataset's folder.
Splits with labels that the config leaves out, as it often does `test`, are listed too.
"""

# ruff: noqa: PTH110, PTH112 (unlike pathlib's, these tests take names that no file can have)

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from os.path import exists, isdir, normpath
from pathlib import Path, PureWindowsPath

from ...storage.decoding import IMAGE_SUFFIXES
from ...storage.letter_case import folded, on_disk
from ...words import counted
from ..image_files import files_below
from ..naming import split_in, split_named
from ..registry import is_of_another
from ..sidecar_labels.folders import ANNOTATION_FOLDER, Tree, contents, is_usual, split_of
from ..sidecar_labels.listing import (
    UNLISTED,
    Entry,
    Listing,
    folder_of,
    listed_lines,
    precedence,
    stem_of,
)
from ..sidecar_labels.pairing import pair_similar_names
from .config import NAMES_SUFFIXES, YAML_SUFFIXES, Config, usual_split

_MAX_PARTS = 12  # of a stale path, that may still hold
_LABEL_LINE = re.compile(rb"^[ \t]*[-+.\deE]+(?:[ \t,;]+[-+.\deE]+){4}", re.M)
# A value after the first that is 2 or more, and has no negative exponent.
_PIXEL_VALUE = re.compile(rb"\S[ \t,;]+(?:[2-9]|[1-9]\d+)(?:\.\d*)?(?![\d.]|[eE]-)")


def looks_like_labels(head: bytes) -> bool:
    """Return whether the start of a file has a line of five or more numbers."""
    return bool(_LABEL_LINE.search(head))


def shows_yolo(tree: Tree, file: str, head: bytes) -> bool:
    """Return whether a text file is evidence that its dataset is YOLO's.

    Other datasets have tables of five or more numbers too, such as CUB-200's boxes. So values
    that are not fractions count only in a folder of labels, or beside an image of the same name.
    """
    lines = _LABEL_LINE.findall(head)
    if not lines or is_of_another("yolo", file, head):
        return False
    if 2 * sum(not _PIXEL_VALUE.search(line) for line in lines) > len(lines):
        return True
    return tree.is_placed_as_labels(file)


def is_label(tree: Tree, file: str, has_image: bool) -> bool:
    """Tell a label file from the notes and the lists of names or images that lie among them."""
    if has_image:
        return stem_of(file).lower() != "classes"
    head = tree.head(file)
    unnamed = not (file.lower().endswith(NAMES_SUFFIXES) or split_named(stem_of(file)))
    return looks_like_labels(head) if head else unnamed and "/" in tree.relative(file)


def _label_folder(tree: Tree, folder: str) -> str:
    """Return the folder of labels for a folder of images.

    As in Ultralytics, the last `images` becomes `labels`; darknet does the same to `JPEGImages`.
    """
    inner = tree.relative(f"{folder}{os.sep}")
    mapped = re.sub(r"(?i)^(.*/|)(?:JPEG)?images/", r"\1labels/", inner)
    return tree.on_disk(normpath(f"{folder}{os.sep}"[: len(folder) + 1 - len(inner)] + mapped))


def candidates(tree: Tree, written: str, start: str = "") -> list[str]:
    """Return where a path may lead: from `start`, from the top, and without its first parts."""
    path = PureWindowsPath(written)
    parts = path.parts[bool(path.anchor) :][-_MAX_PARTS:]
    tails = []
    for cut in range(1, len(parts) + 1):
        if cut >= len(parts) - 1 and split_in(parts[cut - 1]):
            break  # `valid/images` is not `images`
        last_cut, tail = parts[cut - 1], parts[cut:]
        is_stale = path.anchor or parts[0] == ".." or last_cut == "data"
        may_hold = tail and (is_stale or any(map(split_in, tail)))
        if may_hold or folded(last_cut) == folded(tree.root.name):
            tails.append("/".join(tail))
    own = [Path(start.replace("\\", "/"), path.as_posix()).as_posix(), path.as_posix(), *tails]
    found = [normpath(top / each) for each in own for top in tree.tops]
    inside = [each for each in found if any(map(Path(each).is_relative_to, tree.tops))]
    return list(dict.fromkeys(map(tree.on_disk, inside)))


def find_split_paths(tree: Tree, config: Config) -> tuple[dict[str, list[Path]], list[str]]:
    """Return each split's folders and lists of images, and a sentence for each not found."""
    split_paths: dict[str, list[Path]] = {}
    absent = []
    # A stale `path` may end in the name of a folder beside the YAML.
    starts = [config.path, *(each for each in candidates(tree, config.path)[:8] if isdir(each))]
    for split in sorted(config.split_paths, key=precedence):
        for written in config.split_paths[split]:
            tried = [each for start in starts for each in candidates(tree, written, start)]
            labelled = (each for each in tried if isdir(_label_folder(tree, each)))
            if found := next(chain(filter(exists, tried), labelled), None):
                split_paths.setdefault(split, []).append(Path(found))
            else:
                shown = ", ".join(tree.relative(each)[:200] for each in dict.fromkeys(tried))
                note = f" (tried {shown})" if shown else ""
                absent.append(f'"{split}: {written[:200]}" is not in the dataset\'s folder{note}.')
    return split_paths, absent


def list_split_paths(tree: Tree, split_paths: Mapping[str, list[Path]]) -> Listing:
    """List the images and labels in each split's paths. One that several name is listed once."""
    listing, finder = Listing(tree, []), _Finder(tree)
    entries: dict[str, Entry] = {}
    for split, own in split_paths.items():
        for path in dict.fromkeys(own):
            found = list(finder.listed(path, listing) if path.is_file() else finder.below(path))
            for entry in found:
                entries.setdefault(entry.image or entry.file, entry).join(split)
            expected = _label_folder(tree, str(path))
            if not found:
                message = f'"{split}" has no images here. Add them, or correct the path.'
                listing.report("empty-split", message, path)
            elif split != "test" and not (exists(expected) or any(e.annotations for e in found)):
                message = f"There is no {tree.relative(expected)}, so no object is read. Add it."
                listing.report("missing-labels", message, path)
    listing.entries = list(entries.values())
    return listing


def _as_listed(tree: Tree, image: str, line: str) -> str:
    """Return an image's path in the letter case in which a list's line spells it."""
    inner = tree.relative(image)
    parts, written = inner.split("/"), line.replace("\\", "/").split("/")
    for k in range(1, min(len(parts), len(written)) + 1):
        if folded(parts[-k]) != folded(written[-k]):
            break
        parts[-k] = written[-k]
    return image[: -len(inner)] + os.sep.join(parts)  # noqa: PTH118


class _Finder:
    """Finds the images in a folder or a list, each with its label file."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._labels_for = cache(self._labels_by_stem)

    def below(self, folder: Path) -> Iterator[Entry]:
        tree, used = self._tree, set()
        tops = [folder, *(link for link in tree.links if folder in link.parents)]
        real = os.path.realpath(folder)  # trainers resolve the paths in a YAML, but not in a list
        for image in (image for top in tops for image in files_below(top)):
            labels = self._labels_of(image)
            used.add(labels)
            yield Entry(image, labels, [], real + image.removeprefix(str(folder)))
        for file in files_below(Path(_label_folder(tree, str(folder))), (".txt",)):
            if file not in used and is_label(tree, file, False):
                yield Entry(None, file, [])

    def listed(self, file: Path, listing: Listing) -> Iterator[Entry]:
        tree, absent = self._tree, []

        @cache
        def folders(written: str) -> list[str]:
            usual = [] if written.strip("./") else [str(tree.root / "images")]  # for bare names
            return [*candidates(tree, written, str(file.parent)), *usual]

        for number, line in listed_lines(tree, file):
            folder, slash, name = line.replace("\\", "/").rpartition("/")
            tried = [f"{each}{os.sep}{name}" for each in folders(folder + slash)]
            tried = tried if name.lower().endswith(IMAGE_SUFFIXES) else []
            if image := next(filter(exists, chain(tried, map(tree.on_disk, tried))), None):
                yield Entry(image, self._labels_of(image), [], _as_listed(tree, image, line))
            elif labels := next(filter(None, map(self._labels_of, tried)), None):
                yield Entry(None, labels, [])
            else:
                absent.append((number, line))
        listing.report_absent(file, absent)

    def _labels_of(self, image: str) -> str | None:
        return self._labels_for(folder_of(image)).get(stem_of(image))

    def _labels_by_stem(self, folder: str) -> dict[str, str]:
        """By their images' stems: those beside the images, unless `labels` has one of that name."""
        tree = self._tree
        labels = {
            stem_of(file): file
            for each in (folder, _label_folder(tree, folder))
            for file in tree.files_in(Path(each), (".txt",))
            if is_label(tree, file, True)
        }
        images = {stem_of(file): file for file in tree.files_in(Path(folder), IMAGE_SUFFIXES)}
        if spare := [file for stem, file in images.items() if stem not in labels]:
            alone = [f for s, f in labels.items() if s not in images and is_label(tree, f, False)]
            labels |= {stem_of(to): f for f, to in pair_similar_names(tree, alone, spare).items()}
        return labels


def add_unlisted(
    listing: Listing,
    config: Config,
    split_paths: Mapping[str, list[Path]],
    lists: Mapping[str, Path],
    others: Sequence[Config],
) -> None:
    """Add the splits with labels that lie beside the YAML's own, and report what stays left out.

    A second folder for one split, such as `train_small` beside `train`, is never added to it.

    Args:
        split_paths: The YAML's folders and lists, by split.
        lists: The lists of images at the top of the dataset, by split.
        others: The dataset's other YAML files, which keep their own splits.
    """
    tree, file = listing.tree, config.files[0].name
    named = set(chain(*split_paths.values()))
    claimed = named.union(*chain(*(find_split_paths(tree, each)[0].values() for each in others)))
    known = {entry.image for entry in listing.entries}
    folders = sorted(filter(Path.is_dir, named))
    image_folders = folders or sorted(map(Path, set(map(folder_of, filter(None, known)))))
    like_them = dict(pair for anchor in image_folders for pair in _beside(tree, anchor))
    usual = {
        on_disk(f, "images") if f.parent == tree.root else f: f.name
        for f in tree.folders[1:]
        if split_of(f.name)
    }
    beside = like_them | {path: name for path, name in usual.items() if _is_plain(tree, path)}
    taken = {_split_word(name) for path, name in beside.items() if path in image_folders}
    candidates = {path: name for name, path in lists.items() if name not in split_paths} | beside
    for path, name in candidates.items():
        if any(path.is_relative_to(each) or path in each.parents for each in claimed):
            continue
        if path in image_folders:
            continue  # its lists leave some images out, which is reported below
        found = list_split_paths(tree, {name: [path]}).entries
        own = [entry for entry in found if entry.image and entry.image not in known]
        if not any(entry.annotations for entry in own):
            continue
        where, count = tree.relative(path), counted(len(own), "image")
        if (word := _split_word(name)) in taken:
            message = (
                f"{file} does not name {where}, which has labels, so it is left out ({count}). "
                "To include it, add it to a split there."
            )
            listing.report("unlisted-labels", message, file)
            continue
        split = word if word not in split_paths else UNLISTED
        taken.add(word)
        known.update(entry.image for entry in own)
        listing.entries += [replace(entry, splits=[split]) for entry in own]
        message = (
            f"{file} does not name {where}, so no trainer reads it. It is shown as the split "
            f"{split}, with {count}. Add it there if it should be used."
        )
        listing.report("unlisted-split", message, file, "info")
    if not folders:
        _report_left_out(listing, file, image_folders)


def _split_word(name: str) -> str:
    return usual_split(split_in(name) or name)


def _beside(tree: Tree, folder: Path) -> Iterator[tuple[Path, str]]:
    """Yield the folders like `images/train` or `train/images`, each with its own name."""
    parts = Path(tree.relative(f"{folder}{os.sep}")).parts
    at = max((k for k, part in enumerate(parts) if split_in(part)), default=None)
    if at is None:
        return
    parent = folder.parents[len(parts) - at - 1]
    inner = [part for part in parts[at + 1 :] if is_usual(part)]
    for name in contents(parent)[0]:
        if split_in(name) or inner or is_usual(parent.name):
            path = Path(tree.on_disk(str(parent.joinpath(name, *inner))))
            if _is_plain(tree, path):
                yield path, name


def _is_plain(tree: Tree, path: Path) -> bool:
    """Whether a folder of images is there, and belongs to no dataset with a YAML of its own."""
    own = [each for each in (path, path.parent) if each not in tree.tops]
    if any(ANNOTATION_FOLDER.fullmatch(each.name) for each in own):
        return False
    return path.is_dir() and not any(tree.files_in(each, YAML_SUFFIXES) for each in own)


def _report_left_out(listing: Listing, file: str, folders: list[Path]) -> None:
    """Count the images with labels that lie among the listed ones, but are in no list."""
    tree, known = listing.tree, {entry.image for entry in listing.entries}
    folders = [f for f in folders if not known.issuperset(tree.files_in(f, IMAGE_SUFFIXES))]
    entries = list_split_paths(tree, {UNLISTED: folders}).entries
    if left := [e.image for e in entries if e.image and e.annotations and e.image not in known]:
        message = (
            f"{tree.relative(left[0])} has labels, but is in none of the lists of {file}, "
            f"so it is left out (images like this: {len(left):,}). Add them to a list."
        )
        listing.report("unlisted-labels", message, file)
