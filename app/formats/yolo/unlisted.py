"""Labelled images that a dataset's YAML leaves out, as it often does `test`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...core.splits import Finding
from ...storage.decoding import IMAGE_SUFFIXES
from ...storage.letter_case import on_disk
from ...words import counted
from ..naming import split_in
from ..sidecar_labels.folders import ANNOTATION_FOLDER, contents, is_usual, split_of
from ..sidecar_labels.listing import UNLISTED, Entry, Listing, folder_of
from .config import YAML_SUFFIXES, Config, usual_split
from .places import find_places, list_places


def add_unlisted(
    listing: Listing,
    config: Config,
    places: Mapping[str, list[Path]],
    lists: Mapping[str, Path],
    others: Sequence[Config],
) -> None:
    """Add the labelled splits that lie beside the YAML's own, and report what stays left out.

    A second folder for one split, such as `train_small` beside `train`, is never added to it.

    Args:
        places: The YAML's folders and lists, by split.
        lists: The lists of images at the top of the dataset, by split.
        others: The dataset's other YAML files, which keep their own splits.
    """
    tree, file = listing.tree, config.files[0].name
    named = {place for own in places.values() for place in own}
    claimed = named.union(*(own for each in others for own in find_places(tree, each)[0].values()))
    known = {entry.image for entry in listing.entries}
    folders = sorted(filter(Path.is_dir, named))
    anchors = folders or sorted(map(Path, set(map(folder_of, filter(None, known)))))
    like_them = dict(pair for anchor in anchors for pair in _beside(listing, anchor))
    usual = {
        on_disk(f, "images") if f.parent == tree.root else f: f.name
        for f in tree.folders[1:]
        if split_of(f.name)
    }
    beside = like_them | {place: name for place, name in usual.items() if _is_plain(listing, place)}
    taken = {_split_word(name) for place, name in beside.items() if place in anchors}
    candidates = {path: name for name, path in lists.items() if name not in places} | beside
    for place, name in candidates.items():
        if any(place.is_relative_to(each) or place in each.parents for each in claimed):
            continue
        if place in anchors:
            continue  # its lists leave some images out, which is reported below
        own = _labelled(listing, name, place, known)
        if not own:
            continue
        where, count = tree.relative(place), counted(len(own), "image")
        if (word := _split_word(name)) in taken:
            message = (
                f"{file} does not name {where}, which has labels, so it is left out ({count}). "
                "To include it, add it to a split there."
            )
            listing.report("unlisted-labels", message, file)
            continue
        split = word if word not in places else UNLISTED
        taken.add(word)
        known.update(entry.image for entry in own)
        listing.entries += [replace(entry, splits=[split]) for entry in own]
        message = (
            f"{file} does not name {where}, so no trainer reads it. It is shown as the split "
            f"{split}, with {count}. Add it there if it should be used."
        )
        listing.findings.append(Finding("unlisted-split", "info", message, file=file))
    if not folders:
        _report_left_out(listing, file, anchors, known)


def _split_word(name: str) -> str:
    return usual_split(split_in(name) or name)


def _labelled(listing: Listing, name: str, place: Path, known: set[str | None]) -> list[Entry]:
    """Return the images at a place that are not listed yet, if any of them has labels."""
    found = list_places(listing.tree, {name: [place]}).entries
    own = [entry for entry in found if entry.image and entry.image not in known]
    return own if any(entry.annotations for entry in own) else []


def _beside(listing: Listing, folder: Path) -> Iterator[tuple[Path, str]]:
    """Yield the folders like `images/train` or `train/images`, each with its own name."""
    tree = listing.tree
    parts = Path(tree.relative(f"{folder}{os.sep}")).parts
    at = max((k for k, part in enumerate(parts) if split_in(part)), default=None)
    if at is None:
        return
    parent = folder.parents[len(parts) - at - 1]
    inner = [part for part in parts[at + 1 :] if is_usual(part)]
    for name in contents(parent)[0]:
        own = parent / name
        if not (split_in(name) or inner or is_usual(parent.name)):
            continue
        place = Path(tree.on_disk(str(own.joinpath(*inner))))
        if _is_plain(listing, place):
            yield place, name


def _is_plain(listing: Listing, place: Path) -> bool:
    """Whether a folder of images is there, and belongs to no dataset with a YAML of its own."""
    own = [each for each in (place, place.parent) if each not in listing.tree.tops]
    if any(ANNOTATION_FOLDER.fullmatch(each.name) for each in own):
        return False
    return place.is_dir() and not any(listing.tree.files_in(each, YAML_SUFFIXES) for each in own)


def _report_left_out(
    listing: Listing, file: str, folders: list[Path], known: set[str | None]
) -> None:
    """Count the labelled images that lie among the listed ones, but are in no list."""
    tree = listing.tree
    folders = [f for f in folders if not known.issuperset(tree.files_in(f, IMAGE_SUFFIXES))]
    entries = list_places(tree, {UNLISTED: folders}).entries
    if left := [e.image for e in entries if e.image and e.annotations and e.image not in known]:
        message = (
            f"{tree.relative(left[0])} has labels, but is in none of the lists of {file}, "
            f"so it is left out (images like this: {len(left):,}). Add them to a list."
        )
        listing.report("unlisted-labels", message, file)
