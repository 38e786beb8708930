"""Find what a config's paths mean. They are often stale, so only the dataset's folder is tried."""

# ruff: noqa: PTH110, PTH112 (unlike pathlib's, these tests take names that no file can have)

import os
import re
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import chain
from os.path import exists, isdir, normpath
from pathlib import Path, PureWindowsPath

from ...storage.decoding import IMAGE_SUFFIXES
from ...storage.letter_case import folded
from ..image_files import files_below
from ..naming import split_in, split_named
from ..sidecar_labels.folders import ANNOTATION_FOLDER, Tree
from ..sidecar_labels.listing import Entry, Listing, folder_of, stem_of
from ..sidecar_labels.lists import listed_lines, precedence, report_absent
from ..sidecar_labels.pairing import pair_loosely
from .config import NAMES_SUFFIXES, Config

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
    if not lines:
        return False
    if 2 * sum(not _PIXEL_VALUE.search(line) for line in lines) > len(lines):
        return True
    if any(map(ANNOTATION_FOLDER.fullmatch, tree.relative(file).split("/")[:-1])):
        return True
    return stem_of(file) in map(stem_of, tree.files_in(Path(file).parent, IMAGE_SUFFIXES))


def is_label(tree: Tree, file: str, has_image: bool) -> bool:
    """Tell a label file from the notes and the lists of names or images that lie among them."""
    if has_image:
        return stem_of(file).lower() != "classes"
    head = tree.head(file)
    unnamed = not (file.lower().endswith(NAMES_SUFFIXES) or split_named(stem_of(file)))
    return looks_like_labels(head) if head else unnamed and "/" in tree.relative(file)


def label_folder(tree: Tree, folder: str) -> str:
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
        stale = path.anchor or parts[0] == ".." or last_cut == "data"
        if folded(last_cut) == folded(tree.root.name) or (
            tail and (stale or any(map(split_in, tail)))
        ):
            tails.append("/".join(tail))
    own = [Path(start.replace("\\", "/"), path.as_posix()).as_posix(), path.as_posix(), *tails]
    found = [normpath(top / each) for each in own for top in tree.tops]
    inside = [each for each in found if any(map(Path(each).is_relative_to, tree.tops))]
    return list(dict.fromkeys(map(tree.on_disk, inside)))


def find_places(tree: Tree, config: Config) -> tuple[dict[str, list[Path]], list[str]]:
    """Return each split's folders and lists of images, and a sentence for each not found."""
    places: dict[str, list[Path]] = {}
    absent = []
    # A stale `path` may end in the name of a folder beside the YAML.
    starts = [config.path, *(each for each in candidates(tree, config.path)[:8] if isdir(each))]
    for split in sorted(config.places, key=precedence):
        for written in config.places[split]:
            tried = [each for start in starts for each in candidates(tree, written, start)]
            found = [p for p in tried if exists(p)] or [
                p for p in tried if isdir(label_folder(tree, p))
            ]
            if found:
                places.setdefault(split, []).append(Path(found[0]))
            else:
                shown = ", ".join(tree.relative(each)[:200] for each in dict.fromkeys(tried))
                note = f" (tried {shown})" if shown else ""
                absent.append(f'"{split}: {written[:200]}" is not in the dataset\'s folder{note}.')
    return places, absent


def list_places(tree: Tree, places: Mapping[str, list[Path]]) -> Listing:
    """List the images and labels in each split's places. One that several name is listed once."""
    listing, finder = Listing(tree, []), _Finder(tree)
    entries: dict[str, Entry] = {}
    for split, own in places.items():
        for place in dict.fromkeys(own):
            found = list(finder.listed(place, listing) if place.is_file() else finder.below(place))
            for entry in found:
                entries.setdefault(entry.image or entry.file, entry).join(split)
            expected = label_folder(tree, str(place))
            if not found:
                message = f'"{split}" has no images here. Add them, or correct the path.'
                listing.report("empty-split", message, place)
            elif split != "test" and not (exists(expected) or any(e.annotations for e in found)):
                message = f"There is no {tree.relative(expected)}, so no object is read. Add it."
                listing.report("missing-labels", message, place)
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
        for file in files_below(Path(label_folder(tree, str(folder))), (".txt",)):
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
        report_absent(listing, file, absent)

    def _labels_of(self, image: str) -> str | None:
        return self._labels_for(folder_of(image)).get(stem_of(image))

    def _labels_by_stem(self, folder: str) -> dict[str, str]:
        """By their images' stems: those beside the images, unless `labels` has a namesake."""
        tree = self._tree
        labels = {
            stem_of(file): file
            for each in (folder, label_folder(tree, folder))
            for file in tree.files_in(Path(each), (".txt",))
            if is_label(tree, file, True)
        }
        images = {stem_of(file): file for file in tree.files_in(Path(folder), IMAGE_SUFFIXES)}
        if spare := [file for stem, file in images.items() if stem not in labels]:
            alone = [f for s, f in labels.items() if s not in images and is_label(tree, f, False)]
            labels |= {stem_of(image): f for f, image in pair_loosely(tree, alone, spare).items()}
        return labels
