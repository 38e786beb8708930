"""Pair annotation files with images by their names, where nothing says which goes with which."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from unicodedata import normalize

from ...dataset.decoding import IMAGE_SUFFIXES
from ..loose import files_below
from ..naming import NO_SPLIT, split_rank
from .folders import ANNOTATION_FOLDER, Tree, contents, is_usual, split_of
from .listing import Entry, Listing, folder_of, stem_of

_MASK_FOLDER = re.compile(r"masks?|segmentation\w*", re.I)
_MAY_HOLD_IMAGES = re.compile(r"image|img|pic|photo|frame|jpe?g|png", re.I)
_UNSPLIT = split_rank(None)


def place_of(name: str) -> tuple[int, tuple[str, ...]]:
    """Return the rank of a file's split, and the folders above it that have no usual name."""
    return _place(name.rpartition("/")[0])


@lru_cache(maxsize=1024)
def _place(folder: str) -> tuple[int, tuple[str, ...]]:
    parts = normalize("NFC", folder).split("/")
    split = next(filter(None, map(split_of, parts)), None)
    return split_rank(split), tuple(part for part in parts if part and not is_usual(part))


def _may_be_mask(name: str) -> bool:
    folders = name.split("/")[:-1]
    return any(ANNOTATION_FOLDER.fullmatch(f) or _MASK_FOLDER.fullmatch(f) for f in folders)


class _Namesakes:
    """The images below a tree's root, by stem and place."""

    def __init__(self, tree: Tree, images: Iterable[str]) -> None:
        self._tree = tree
        self._found: dict[object, list[str]] = defaultdict(list)
        for image in images:
            stem, (rank, parts) = stem_of(image), place_of(tree.relative(image))
            for key in ((stem, rank, parts), (stem, rank), stem):
                self._found[key].append(image)

    def find(self, file: str, name: str) -> str | None:
        """Splits and subfolders reuse names, so one never stands in for another."""
        stem, (rank, parts) = stem_of(name), place_of(name)
        for key in ((stem, rank, parts), (stem, _UNSPLIT, parts), (stem, rank, ())):
            if found := self._found.get(key):
                return self._nearest(found, file)
        if parts:
            return None
        # A file in no subfolder may go with an image in any, if only one has its stem.
        for wider in [stem] if rank == _UNSPLIT else [(stem, rank), (stem, _UNSPLIT)]:
            if len(found := self._found.get(wider, [])) == 1:
                return found[0]
        return None

    def _nearest(self, images: list[str], file: str) -> str:
        def distance(image: str) -> tuple[bool, bool]:
            return _may_be_mask(self._tree.relative(image)), folder_of(image) != folder_of(file)

        return min(images, key=distance) if len(images) > 1 else images[0]


def pair_by_name(
    tree: Tree, suffix: str, is_annotation: Callable[[str, bool], bool] = lambda *_: True
) -> Listing:
    """Pair the files in the usual folders. `is_annotation` is told if a file has an image."""
    annotations, images = _files(tree, suffix)
    namesakes, listing = _Namesakes(tree, images), Listing(tree, [])
    paired: dict[str, str] = {}
    for file in annotations:
        image = namesakes.find(file, tree.relative(file))
        if not is_annotation(file, bool(image)):
            continue
        if image and paired.setdefault(image, file) != file:
            message = (
                f"{tree.relative(paired[image])} annotates the same image, so this file is "
                "left out. Keep one of the two."
            )
            listing.report("repeated-annotation-file", message, file)
        else:
            listing.entries.append(Entry(image, file, []))
    listing.entries += [Entry(each, None, []) for each in _unannotated(tree, images, paired)]
    for entry in listing.entries:
        entry.splits = [tree.split_at(entry.file) or tree.split_at(entry.image or "") or NO_SPLIT]
    listing.entries.sort(
        key=lambda entry: (place_of(tree.relative(entry.file)), stem_of(entry.file))
    )
    return listing


def _files(tree: Tree, suffix: str) -> tuple[list[str], list[str]]:
    suffixes = (suffix, *IMAGE_SUFFIXES)
    files = tree.files_in(tree.root, suffixes)
    for top in tree.folders[1:]:
        if top.parent == tree.root or top in tree.links:
            files += files_below(top, suffixes)
    images = [file for file in files if not file.lower().endswith(suffix)]
    if not images:
        others = filter(_MAY_HOLD_IMAGES.search, contents(tree.root)[0])
        images = [file for name in others for file in files_below(tree.root / name)]
    return [file for file in files if file.lower().endswith(suffix)], images


def _unannotated(tree: Tree, images: list[str], paired: dict[str, str]) -> Iterator[str]:
    """A folder with no annotated image may hold masks, copies, or a README's images."""
    folders = set(map(folder_of, paired))
    unsplit = {stem_of(file) for file in paired.values() if not tree.split_at(file)}
    for image in (each for each in images if each not in paired):
        name = tree.relative(image)
        is_other = "/" not in name or _may_be_mask(name) or stem_of(name) in unsplit
        if folder_of(image) in folders or not is_other:
            yield image


def use_images(listing: Listing) -> None:
    """Take the images from --images, unless that only admits the links among the dataset's."""
    tree, entries = listing.tree, listing.entries
    if not tree.images:
        return
    namesakes = _Namesakes(Tree(tree.images, None), files_below(tree.images))
    found = [
        entry.image
        if (entry.image or "").startswith(f"{tree.images}{os.sep}")
        else namesakes.find(entry.file, tree.relative(entry.file))
        for entry in entries
    ]
    own = sum(tree.admits(entry.image) for entry in entries if entry.image)
    if sum(map(bool, found)) >= max(own, 1):
        listing.elsewhere, taken = tree.images, set()
        for entry, image in zip(entries, found, strict=True):
            entry.image = None if image in taken else image
            taken.add(image)
        listing.entries = [entry for entry in entries if entry.file]
