"""Which images a dataset has, each with its label file, and the lists that give their splits."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any
from unicodedata import normalize

from ...core.splits import Finding, Severity
from ...storage.letter_case import folded
from ...words import readable
from ..naming import NO_SPLIT, split_named, split_rank
from ..text import decode_text
from .folders import Tree, split_and_subfolders

MAX_LIST_BYTES = 256 << 20
UNLISTED = "unlisted"  # the split of the images that no list names


@dataclass(slots=True)
class Entry:
    """An image and its annotation file, of which one may be missing.

    Paths are text, since pathlib would take longer than all the rest.
    """

    image: str | None
    annotations: str | None
    splits: list[str]  # its own comes first
    trainer_image: str | None = None  # the path by which a trainer knows the image, if not `image`

    @property
    def file(self) -> str:
        return self.annotations or self.image or ""

    def join(self, split: str) -> None:
        """Add the entry to a split."""
        if split not in self.splits:
            self.splits.append(split)


@dataclass
class Listing:
    """A dataset's entries, and what was found wrong in listing them."""

    tree: Tree
    entries: list[Entry]
    findings: list[Finding] = field(default_factory=list)  # each names its file
    elsewhere: Path | None = None  # --images, if that is where the images are

    @property
    def image_folder(self) -> Path:
        return self.elsewhere or self.tree.root

    @property
    def files(self) -> list[str]:
        return [file for e in self.entries for file in (e.image, e.annotations) if file]

    def report(
        self, code: str, message: str, file: Path | str, severity: Severity = "warning", **at: Any
    ) -> None:
        """Add a finding about a whole file, or `at` a line of it."""
        self.findings.append(Finding(code, severity, message, file=self.tree.relative(file), **at))

    def report_absent(self, file: Path, lines: list[tuple[int, str]]) -> None:
        """Add one warning for all the numbered lines of a list that name no file."""
        if lines:
            message = (
                f'"{lines[0][1][:200]}" is listed, but has neither an image nor annotations '
                f"(lines like this: {len(lines):,}). Add the files, or correct the list."
            )
            self.report("missing-files", message, file, line=lines[0][0])

    def keep(self, part: Path, split: str | None = None) -> "Listing":
        """Keep what lies in one of the dataset's folders, with its images, and in `split`."""
        if part != self.tree.root:
            top = f"{part}{os.sep}"
            own = {folder_of(e.image) for e in self.entries if e.image and e.file.startswith(top)}
            self.entries = [
                entry
                for entry in self.entries
                if entry.file.startswith(top)
                or (entry.image or "").startswith(top)
                or (not entry.annotations and folder_of(entry.file) in own)
            ]
        if split:
            self.entries = [replace(e, splits=[split]) for e in self.entries if split in e.splits]
        return self


def folder_of(file: str) -> str:
    """Return the folder of a path that is held as text."""
    return file.rpartition(os.sep)[0]


def base_name(file: str) -> str:
    """Return a path's last part, with accents composed, since macOS decomposes them."""
    return normalize("NFC", file.replace("\\", "/").rpartition("/")[2])


def stem_of(file: str) -> str:
    """Return `base_name` without its suffix."""
    return base_name(file).rpartition(".")[0]


def precedence(split: str) -> tuple[bool, int, str]:
    """Return a sort key. An image's own split is the first to list it: `val`, not `trainval`."""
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


def split_by_lists(listing: Listing, lists: Mapping[str, Path]) -> Listing:
    """Set each entry's splits from the lists, in which a line is a stem, a name or a path."""
    if not lists:
        return listing
    named: dict[str, list[Entry]] = defaultdict(list)
    by_folder = [entry.splits for entry in listing.entries]
    for entry in listing.entries:
        entry.splits, subfolders = [], split_and_subfolders(listing.tree.relative(entry.file))[1]
        stems = {stem_of(entry.file), stem_of(entry.image or entry.file)}
        for name in {*stems, *("/".join([*subfolders, stem]) for stem in stems)}:
            named[name].append(entry)
    uses = Counter(map(folded, named))
    in_any_case = {folded(name): own for name, own in named.items() if uses[folded(name)] == 1}
    for split in sorted(lists, key=precedence):
        absent, lines = [], listed_lines(listing.tree, lists[split])
        if not lines:
            message = f"This list is empty, so {split} has no images. Fill or remove it."
            listing.report("empty-split", message, lists[split])
        for number, line in lines:
            whole = normalize("NFC", line).replace("\\", "/")
            first = whole.split()[0]  # some lists have a second column
            nested = "/".join([*split_and_subfolders(whole)[1][-1:], stem_of(whole)])
            names = (whole, nested, stem_of(whole), first, stem_of(first))
            matches = chain(map(named.get, names), map(in_any_case.get, map(folded, names)))
            found = next(filter(None, matches), [])
            for entry in found:
                entry.join(split)
            if not found:
                absent.append((number, line))
        listing.report_absent(lists[split], absent)
    for entry, splits in zip(listing.entries, by_folder, strict=True):
        entry.splits = entry.splits or ([UNLISTED] if splits == [NO_SPLIT] else splits)
    return listing
