"""Which stored splits an open dataset holds. It must have their images, and one of these:

1. their very folder, wherever that has been moved;
2. no work of its own, and their path;
3. no work of its own, while their path no longer holds them.

Under 2 and 3 it is only a copy, so the work goes back if the earlier folder is opened again.
With `--name`, the name alone decides.
"""

import os
import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from urllib.parse import quote, unquote

import msgspec
import numpy as np
from msgspec.structs import replace

from ..core.index_cache import index_version
from ..errors import DatasetError
from ..formats.naming import archive_at
from ..formats.opening import open_recognised
from ..formats.recognition import recognise
from ..storage.files import mirrors_of, restore_urls
from ..workspace import Workspace
from .database import as_json, new_id
from .samples import Comparison, sample_of
from .schema import Folder, Place, StoredSplit

_MAX_GROWTH = 3  # of a split that is known by its images alone; a subset is another dataset
_DATED_FILES = 16


def stored_splits(database: sqlite3.Connection) -> list[StoredSplit]:
    rows = database.execute("SELECT json FROM splits ORDER BY rowid")
    return [msgspec.json.decode(text, type=StoredSplit) for [text] in rows]


def store_split(database: sqlite3.Connection, split: StoredSplit) -> None:
    database.execute(
        "INSERT INTO splits VALUES (?, ?) ON CONFLICT DO UPDATE SET json = excluded.json",
        (split.id, as_json(split)),
    )


@dataclass
class OwnSplits:
    """The stored splits of an open dataset, by their IDs."""

    splits: dict[str, StoredSplit] = field(default_factory=dict)
    # The open split that each one is. One that has only its `--name` in common is left out.
    numbers: dict[str, int] = field(default_factory=dict)
    changed: list[StoredSplit] = field(default_factory=list)  # and not yet stored

    def add(self, stored: StoredSplit, number: int | None, is_changed: bool = False) -> None:
        self.splits[stored.id] = stored
        if number is not None:
            self.numbers[stored.id] = number
        if is_changed:
            self.changed.append(stored)


class Identity:
    """One opening of a dataset. It keeps what is slow to find out, and reads no database."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        index, source = workspace.index, workspace.source
        # Arrays have no place, and are named after their contents.
        is_arrays = workspace.format == "arrays"
        self.given_name = workspace.given_name or (source.name if is_arrays else None)
        self.name = self.given_name or source.name
        self.names = [*dict.fromkeys([self.name, self.given_name or workspace.name])]
        # A split is stored once, or two servers with two versions of it would take turns for ever.
        self.already_stored: set[str] = set()
        self._image_counts = np.bincount(index.item_splits, minlength=len(index.split_names))
        self._files = [source.root / file for file in index.split_files]
        # A copy renews the ctimes of all files, and a move does not.
        self._ctimes = [_ctimes(file, source.root) for file in self._files]
        self.changed_at = min(map(min, self._ctimes), default=0)
        self._places = list(map(self._place, range(len(self._files))))
        self._comparisons: dict[str, Comparison] = {}
        self._is_gone: dict[tuple[str, str], bool] = {}

    def _place(self, number: int) -> Place:
        source, file = self.workspace.source, self._files[number]
        mirrors, images = mirrors_of(source.path), source.images
        real = Path(os.path.realpath(source.root), self.workspace.index.split_files[number])

        def text(path: Path) -> str:
            shown = restore_urls(str(path), mirrors) if mirrors else str(path)
            return quote(shown, safe="/:", errors="surrogateescape")

        return Place(
            path=text(source.path),
            images=text(images) if images and not mirrors_of(images) else None,
            file=text(file if mirrors else real),
            version=self.workspace.index.version,
            folders=[Folder(None if mirrors else _inode(file), max(self._ctimes[number]))],
        )

    def recognise(self, all_stored: Sequence[StoredSplit]) -> OwnSplits:
        """Apply the module's rules to all that is stored."""
        found = OwnSplits()
        others = []
        for stored in all_stored:
            if (self.given_name or stored.is_named) and self.name not in stored.names:
                continue
            if stored.is_named and self.given_name:
                self._take(found, stored, self.number_of(stored, in_place=True), None)
            elif stored.place is None:  # it was imported, for a dataset of its name
                number = self.number_of(stored, in_place=False)
                if number is not None and set(stored.names) & set(self.names):
                    self._take(found, stored, number, [])
            elif (earlier := self._folders_before(stored.place)) is None:
                others.append((stored, stored.place))
            elif (number := self.number_of(stored, in_place=True)) is not None:
                self._take(found, stored, number, earlier)

        for in_place in (True, False):
            with_work = set(found.numbers.values())
            givers: dict[int, str] = {}
            # Of several copies that are gone, only the one that was stored last gives its work.
            for stored, place in reversed(others):
                if self._is_at(place) != in_place:
                    continue
                number = self.number_of(stored, in_place)
                if number is None or number in with_work:
                    continue
                is_free = in_place or self._has_left(stored, place)
                if is_free and givers.setdefault(number, place.path) == place.path:
                    self._take(found, stored, number, place.folders)
        return found

    def _is_at(self, place: Place) -> bool:
        return any(place.file == own.file or place.path == own.path for own in self._places)

    def _folders_before(self, place: Place) -> list[Folder] | None:
        """If a split was ever in this very folder, return those that it was in before."""
        for own, ctimes in zip(self._places, self._ctimes, strict=True):
            inode = own.folders[0].inode
            if place.file == own.file and inode == place.folders[-1].inode:
                return place.folders[:-1]
            for k, folder in enumerate(place.folders):
                # A new folder may get the inode of a deleted one, but all its files are newer.
                if inode and inode == folder.inode and min(ctimes) <= folder.ctime:
                    return place.folders[:k]
        return None

    def _take(
        self,
        found: OwnSplits,
        stored: StoredSplit,
        number: int | None,
        earlier: list[Folder] | None,
    ) -> None:
        """Add a split, and bring its record up to date. With no `earlier`, only in its place."""
        old = stored.place
        if (
            number is None
            or stored.id in self.already_stored
            or (earlier is None and not (old and self._is_at(old)))
            # This server's folder has been moved since it was opened.
            or self._places[number].folders[0].inode not in (None, _inode(self._files[number]))
        ):
            return found.add(stored, number)
        own = self._places[number]
        names = stored.names if stored.is_named else [*dict.fromkeys(stored.names + self.names)]
        place = replace(own, folders=[*(earlier or []), *own.folders])
        if old and names == stored.names and _whereabouts(old) == _whereabouts(place):
            return found.add(stored, number)
        stored = replace(stored, names=names, place=place)
        # Otherwise it may be a part of the open split, or hold it, as VOC's `trainval` does.
        if self.workspace.index.split_names[number] == stored.split:
            stored.sample = sample_of(self.workspace, number)
            stored.image_count = int(self._image_counts[number])
        return found.add(stored, number, is_changed=True)

    def ids_for_new_work(self, found: OwnSplits) -> dict[int, str]:
        """Return the ID under which each split's new work goes, and add any that is missing.

        New work never joins a split that may go back to an earlier folder.
        """
        ids = {}
        for number, name in enumerate(self.workspace.index.split_names):
            for key, stored in found.splits.items():
                if (
                    found.numbers.get(key) == number
                    and (stored.split, stored.is_named) == (name, bool(self.given_name))
                    and not (stored.place and stored.place.folders[1:])
                ):
                    ids[number] = key
            if number not in ids:
                new = StoredSplit(
                    id=new_id() + new_id(),
                    names=self.names,
                    is_named=bool(self.given_name),
                    split=name,
                    image_count=int(self._image_counts[number]),
                    sample=sample_of(self.workspace, number),
                    place=self._places[number],
                    created=time.time(),
                )
                found.add(new, number, is_changed=True)
                ids[number] = new.id
        return ids

    def number_of(self, stored: StoredSplit, in_place: bool) -> int | None:
        """Return the open split that has a stored one's images. See `Comparison` for `in_place`."""
        place, counts = stored.place, self._image_counts
        votes: dict[int, int] = {}
        if not (place and place.version == self.workspace.index.version):
            growth = np.append(counts, counts.sum()) / max(1, stored.image_count)
            if not (in_place or ((growth <= _MAX_GROWTH) & (growth * _MAX_GROWTH >= 1)).any()):
                return None
            if not (comparison := self._compare(stored)).is_same_dataset(in_place):
                return None
            votes = comparison.splits

        def rank(number: int) -> tuple[bool, bool, bool, int]:
            own = self._places[number]
            inodes = {folder.inode for folder in place.folders} - {None} if place else set()
            return (
                own.folders[0].inode in inodes and votes.get(number, not votes) > 0,
                place is not None and own.file == place.file,
                self.workspace.index.split_names[number] == stored.split,
                votes.get(number, 0),
            )

        return max(range(len(self._places)), key=rank)

    def _compare(self, stored: StoredSplit) -> Comparison:
        known = self._comparisons.get(stored.id)
        if known is None or known.sample != stored.sample:
            known = self._comparisons[stored.id] = Comparison(self.workspace, stored.sample)
        return known

    def _has_left(self, stored: StoredSplit, place: Place) -> bool:
        if (key := (stored.id, place.file)) not in self._is_gone:
            self._is_gone[key] = _is_gone(stored, place)
        return self._is_gone[key]


def _whereabouts(place: Place) -> object:
    return place.file, place.version, [folder.inode for folder in place.folders]


def _inode(file: Path) -> str | None:
    """An editor may save a file as a new one, so its folder and its name stand for it."""
    try:
        folder, name = (file, "") if file.is_dir() else (file.parent, file.name)
        status = folder.stat()
    except OSError:
        return None
    name = quote(name, errors="surrogateescape")
    return f"{status.st_dev}:{status.st_ino}/{name}" if status.st_ino else None


def _ctimes(file: Path, root: Path) -> list[float]:
    """Return when a few files of a split were last written, copied or made."""
    ctimes = []
    for folder in (file, file.parent if file != root else file, root):
        with suppress(OSError), os.scandir(folder) as entries:
            ctimes += [
                e.stat(follow_symlinks=False).st_ctime for e in islice(entries, _DATED_FILES)
            ]
    return ctimes or [0]


def decoded(path: str) -> str:
    """Return one of a `Place`'s paths."""
    return unquote(path, errors="surrogateescape")


def _is_gone(stored: StoredSplit, place: Place) -> bool:
    """Whether a place no longer holds a split. A URL or an archive is taken to hold it."""
    if "://" in place.path or archive_at(Path(decoded(place.path))):
        return False
    try:
        Path(decoded(place.file)).stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    try:
        images = Path(decoded(place.images)) if place.images else None
        source = recognise(Path(decoded(place.path)), images)
        if index_version(source) == place.version:
            return False
        return Identity(open_recognised(source)).number_of(stored, in_place=True) is None
    except (DatasetError, OSError):  # it may be in the middle of an edit
        return False
