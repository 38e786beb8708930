"""Splits that are given as text files, with one image a line."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from unicodedata import normalize

from ...storage.letter_case import folded
from ...words import readable
from ..naming import NO_SPLIT, split_named, split_rank
from ..text import decode_text
from .folders import Tree
from .listing import UNLISTED, Entry, Listing, stem_of
from .pairing import place_of

MAX_LIST_BYTES = 256 << 20


def precedence(split: str) -> tuple[bool, int, str]:
    """Return a sort key for splits.

    An image's own is the first to list it: `val`, not `trainval`.
    """
    return split not in ("train", "val", "test"), split_rank(split), split


def listed_lines(tree: Tree, file: Path) -> list[tuple[int, str]]:
    """Return the lines that are not blank, each with its number from 1."""
    lines = decode_text(tree.read(file, MAX_LIST_BYTES), file).splitlines()
    return [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]


def lists_in(tree: Tree, folder: Path) -> dict[str, Path]:
    """Return a folder's text files by stem. At the top, only those named as a split count."""
    files = {readable(stem_of(file)): file for file in tree.files_in(folder, (".txt",))}
    return {
        split_named(name) or name: Path(file)
        for name, file in files.items()
        if (folder != tree.root or split_named(name)) and tree.admits(file)
    }


def report_absent(listing: Listing, file: Path, lines: list[tuple[int, str]]) -> None:
    """Add one warning for all the numbered lines of a list that name no file."""
    if lines:
        message = (
            f'"{lines[0][1][:200]}" is listed, but has neither an image nor annotations '
            f"(lines like this: {len(lines):,}). Add the files, or correct the list."
        )
        listing.report("missing-files", message, file, lines[0][0])


def split_by_lists(listing: Listing, lists: Mapping[str, Path]) -> None:
    """Set each entry's splits from the lists, in which a line is a stem, a name or a path."""
    named: dict[str, list[Entry]] = defaultdict(list)
    by_folder = [entry.splits for entry in listing.entries]
    for entry in listing.entries:
        entry.splits, place = [], place_of(listing.tree.relative(entry.file))[1]
        stems = {stem_of(entry.file), stem_of(entry.image or entry.file)}
        for name in {*stems, *("/".join([*place, stem]) for stem in stems)}:
            named[name].append(entry)
    spellings: dict[str, list[str]] = defaultdict(list)
    for name in named:
        spellings[folded(name)].append(name)
    in_any_case = {key: named[own[0]] for key, own in spellings.items() if len(own) == 1}
    for split in sorted(lists, key=precedence):
        absent, lines = [], listed_lines(listing.tree, lists[split])
        if not lines:
            message = f"This list is empty, so {split} has no images. Fill or remove it."
            listing.report("empty-split", message, lists[split])
        for number, line in lines:
            whole = normalize("NFC", line).replace("\\", "/")
            first = whole.split()[0]  # some lists have a second column
            nested = "/".join([*place_of(whole)[1][-1:], stem_of(whole)])
            names = (whole, nested, stem_of(whole), first, stem_of(first))
            matches = chain(map(named.get, names), map(in_any_case.get, map(folded, names)))
            found = next(filter(None, matches), [])
            for entry in found:
                entry.join(split)
            if not found:
                absent.append((number, line))
        report_absent(listing, lists[split], absent)
    for entry, splits in zip(listing.entries, by_folder, strict=True):
        entry.splits = entry.splits or ([UNLISTED] if splits == [NO_SPLIT] else splits)
