"""Which images a dataset has, each with its annotation file and its splits."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from unicodedata import normalize

from ...core.splits import Finding
from ...words import readable
from .folders import Tree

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

    def report(self, code: str, message: str, file: Path | str, line: int | None = None) -> None:
        """Add a warning about a file."""
        name = readable(self.tree.relative(file))
        self.findings.append(Finding(code, "warning", readable(message), file=name, line=line))

    def keep_folder(self, part: Path) -> None:
        """Keep what lies in one of the dataset's folders, with the images that go with it."""
        if part == self.tree.root:
            return
        prefix = f"{part}{os.sep}"
        own = {folder_of(e.image) for e in self.entries if e.image and e.file.startswith(prefix)}
        self.entries = [
            entry
            for entry in self.entries
            if entry.file.startswith(prefix)
            or (entry.image or "").startswith(prefix)
            or (not entry.annotations and folder_of(entry.file) in own)
        ]

    def keep_split(self, split: str | None) -> None:
        """Keep only the entries of one split, if one is given."""
        if split:
            own = (entry for entry in self.entries if split in entry.splits)
            self.entries = [replace(entry, splits=[split]) for entry in own]


def folder_of(file: str) -> str:
    """Return the folder of a path that is held as text."""
    return file.rpartition(os.sep)[0]


def base_name(file: str) -> str:
    """Return a path's last part, with accents composed, since macOS decomposes them."""
    return normalize("NFC", file.replace("\\", "/").rpartition("/")[2])


def stem_of(file: str) -> str:
    """Return `base_name` without its suffix."""
    return base_name(file).rpartition(".")[0]
