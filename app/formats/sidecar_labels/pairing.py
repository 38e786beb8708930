"""Pair annotation files with images by their names, where nothing says which goes with which."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from ...storage.decoding import IMAGE_SUFFIXES
from ...storage.letter_case import folded, without_hash
from ..image_files import files_below
from ..naming import NO_SPLIT, split_rank
from .folders import ANNOTATION_FOLDER, Tree, contents, split_and_subfolders
from .listing import Entry, Listing, folder_of, stem_of

_MASK_FOLDER = re.compile(r"masks?|segmentation\w*", re.I)
_MAY_HOLD_IMAGES = re.compile(r"image|img|pic|photo|frame|jpe?g|png", re.I)
_UNSPLIT = split_rank(None)
_IMAGE_SUFFIX = re.compile(f"(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})$")

_Key = Callable[[str], str]
_Test = Callable[[str, bool], bool]  # if a file is an annotation, given if it has an image


def may_be_mask(name: str) -> bool:
    """Return whether an image lies in a folder that is named as those of masks are."""
    folders = name.split("/")[:-1]
    return any(ANNOTATION_FOLDER.fullmatch(f) or _MASK_FOLDER.fullmatch(f) for f in folders)


def cleaned_stem(stem: str) -> str:
    """Return a stem as a web tool stores it: with no folder or ending, and no odd characters."""
    name = re.split(r"[/\\]", folded(unquote(stem)))[-1]
    return re.sub(r"[^-\w.]", "", _IMAGE_SUFFIX.sub("", name).replace(" ", "_")) or stem


def _unhashed(stem: str) -> str:
    return cleaned_stem(without_hash(stem))


# How an annotation file's stem and an image's are compared where they differ, the closest first.
# Only one side loses its hash, since 20240101-a and 20240102-a are different photos.
_KEYS = (
    (folded, folded),
    (cleaned_stem, cleaned_stem),
    (_unhashed, cleaned_stem),
    (cleaned_stem, _unhashed),
)


def pair_similar_names(tree: Tree, files: Sequence[str], images: Sequence[str]) -> dict[str, str]:
    """Pair annotation files that have no image of their stem with images that have no such file.

    Return the image of each file for which that is unambiguous, in both directions.
    """
    pairs: dict[str, str] = {}
    for file_key, image_key in _KEYS if files else ():
        by_name = _ImagesByName(tree, images, image_key, folded)
        found = {file: by_name.all(tree.relative(file), file_key) for file in files}
        claims = Counter(image for own in found.values() for image in own)
        for file, own in found.items():
            if len(set(map(stem_of, own))) == 1 and claims[own[0]] == 1:
                pairs[file] = by_name.nearest(own, file)
        files = [file for file, own in found.items() if not own]
        images = [image for image in images if image not in claims]
    return pairs


class _ImagesByName:
    """A tree's images by stem, split and subfolder. The keys normalise those names."""

    def __init__(
        self, tree: Tree, images: Iterable[str], stem_key: _Key = str, folder_key: _Key = str
    ) -> None:
        self._tree, self._folder_key = tree, folder_key
        self._found: dict[object, list[str]] = defaultdict(list)
        for image in images:
            stem = stem_key(stem_of(image))
            rank, parts = split_and_subfolders(folder_key(tree.relative(image)))
            for key in ((stem, rank, parts), (stem, rank), stem):
                self._found[key].append(image)

    def all(self, name: str, stem_key: _Key = str) -> list[str]:
        """Splits and subfolders reuse names, so a file never takes another one's image."""
        stem, (rank, parts) = stem_key(stem_of(name)), split_and_subfolders(self._folder_key(name))
        for key in ((stem, rank, parts), (stem, _UNSPLIT, parts), (stem, rank, ())):
            if found := self._found.get(key):
                return found
        if parts:
            return []
        # A file in no subfolder may go with an image in any, if only one has its stem.
        for wider in [stem] if rank == _UNSPLIT else [(stem, rank), (stem, _UNSPLIT)]:
            if len(found := self._found.get(wider, [])) == 1:
                return found
        return []

    def nearest(self, images: list[str], file: str) -> str:
        def distance(image: str) -> tuple[bool, bool]:
            return may_be_mask(self._tree.relative(image)), folder_of(image) != folder_of(file)

        return min(images, key=distance) if len(images) > 1 else images[0]


def _pair(
    tree: Tree, files: Iterable[str], top: Tree, images: list[str], wanted: _Test
) -> dict[str, str | None]:
    """Give each wanted file the image of its stem in the tree `top`, or else of a similar one."""
    by_name = _ImagesByName(top, images)
    found = ((file, by_name.all(tree.relative(file))) for file in files)
    exact = {
        f: by_name.nearest(own, f) if own else None for f, own in found if wanted(f, bool(own))
    }
    taken = set(exact.values())
    spare = [each for each in images if each not in taken and not may_be_mask(tree.relative(each))]
    return exact | pair_similar_names(tree, [file for file in exact if not exact[file]], spare)


def pair_by_name(
    tree: Tree, suffix: str, is_annotation: _Test = lambda *_: True, others: Sequence[Path] = ()
) -> Listing:
    """Pair the files that end in `suffix` with the images, in the usual folders and `others`."""
    files = tree.files_in(tree.root, suffixes := (suffix, *IMAGE_SUFFIXES))
    for top in (*tree.top_folders, *others):
        files += files_below(top, suffixes)
    annotations = [file for file in files if file.lower().endswith(suffix)]
    if not (images := [file for file in files if not file.lower().endswith(suffix)]):
        likely = filter(_MAY_HOLD_IMAGES.search, contents(tree.root)[0])
        images = [file for name in likely for file in files_below(tree.root / name)]
    listing, pairs = Listing(tree, []), dict[str, str]()
    for file, image in _pair(tree, annotations, tree, images, is_annotation).items():
        if image and pairs.setdefault(image, file) != file:
            fault = f"{tree.relative(pairs[image])} annotates the same image"
            message = f"{fault}, so this file is left out. Keep one of the two."
            listing.report("repeated-annotation-file", message, file)
        else:
            listing.entries.append(Entry(image, file, []))
    listing.entries += [Entry(each, None, []) for each in _unannotated(tree, images, pairs)]
    for entry in listing.entries:
        entry.splits = [tree.split_at(entry.file) or tree.split_at(entry.image or "") or NO_SPLIT]
    listing.entries.sort(
        key=lambda e: (split_and_subfolders(tree.relative(e.file)), stem_of(e.file))
    )
    return listing


def _unannotated(tree: Tree, images: list[str], pairs: dict[str, str]) -> Iterator[str]:
    """A folder with no annotated image may hold masks, copies, or a README's images."""
    folders = set(map(folder_of, pairs))
    unsplit = {stem_of(file) for file in pairs.values() if not tree.split_at(file)}
    for image in (each for each in images if each not in pairs):
        name = tree.relative(image)
        is_other = "/" not in name or may_be_mask(name) or stem_of(name) in unsplit
        if folder_of(image) in folders or not is_other:
            yield image


def use_images(listing: Listing) -> None:
    """Take the images from --images, unless that only admits the links among the dataset's."""
    tree, entries = listing.tree, listing.entries
    if not tree.images:
        return
    images, top = list(files_below(tree.images)), Tree(tree.images, None)
    by_file = _pair(tree, (entry.file for entry in entries), top, images, lambda *_: True)
    prefix = f"{tree.images}{os.sep}"
    found = [e.image if (e.image or "").startswith(prefix) else by_file[e.file] for e in entries]
    own = sum(tree.admits(entry.image) for entry in entries if entry.image)
    if sum(map(bool, found)) >= max(own, 1):
        listing.elsewhere, taken = tree.images, set()
        for entry, image in zip(entries, found, strict=True):
            entry.trainer_image = entry.trainer_image or entry.image
            entry.image = None if image in taken else image
            taken.add(image)
        listing.entries = [entry for entry in entries if entry.file]
