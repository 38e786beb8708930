"""Which stored splits an open dataset holds.

Neither a name, a path nor the contents are enough alone. A stored split is the open one:

- at the same place, unless its sample shows that another dataset has been put there;
- at another place, if the sample agrees and the earlier place no longer holds it;
- under the same `--name`, wherever it is.
"""

import os
import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote

import msgspec
import numpy as np
from msgspec.structs import replace

from ..core.index_cache import index_version
from ..errors import DatasetError
from ..formats.opening import open_recognised
from ..formats.recognition import recognise
from ..storage.files import mirrors_of, unmirrored
from ..workspace import Workspace
from .database import as_json, new_id
from .samples import Likeness, likeness, sample_of
from .schema import Place, StoredSplit, columns, placeholders

_MOST_GROWTH = 3  # of a split that is known by its contents alone; a subset is another dataset


def stored_splits(database: sqlite3.Connection) -> list[StoredSplit]:
    rows = database.execute(
        """SELECT json_object(
            'id', id, 'names', json(names), 'is_named', is_named, 'split', split,
            'image_count', image_count, 'sample', json(sample), 'place', json(place),
            'created', created) FROM splits ORDER BY rowid"""
    )
    return [msgspec.json.decode(text, type=StoredSplit, strict=False) for [text] in rows]


def store_split(database: sqlite3.Connection, split: StoredSplit) -> None:
    values = [
        as_json(value) if isinstance(value, list | Place) else value
        for value in msgspec.structs.astuple(split)
    ]
    database.execute(
        f"INSERT INTO splits ({columns(StoredSplit)}) VALUES ({placeholders(StoredSplit)}) "
        f"ON CONFLICT DO UPDATE SET ({columns(StoredSplit)}) = ({placeholders(StoredSplit)})",
        values * 2,
    )


def folder_name(stored: StoredSplit) -> str:
    return PurePosixPath(_decoded(stored.place.file)).name if stored.place else stored.split


@dataclass
class Recognised:
    """The stored splits of an open dataset."""

    splits: dict[str, StoredSplit] = field(default_factory=dict)  # by ID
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
        self.given_name = workspace.given_name or (
            source.name if workspace.format == "arrays" else None
        )
        self.name = self.given_name or source.name
        self.names = (
            [self.name] if self.given_name else list(dict.fromkeys([self.name, workspace.name]))
        )
        self.image_counts = np.bincount(index.item_splits, minlength=len(index.split_names))
        self._files = [source.root / file for file in index.split_files]
        self._inodes = list(map(_inode, self._files))  # now, since it may be moved while it is open
        self._likenesses: dict[tuple[str, bool], Likeness] = {}
        self._is_gone: dict[tuple[str, str], bool] = {}
        self._refreshed: set[str] = set()

    @cached_property
    def _places(self) -> dict[int, Place]:
        source, images = self.workspace.source, self.workspace.source.images
        root = Path(os.path.realpath(source.root))
        mirrors = mirrors_of(source.path)

        def text(path: Path) -> str:
            shown = unmirrored(str(path), mirrors) if mirrors else str(path)
            return quote(shown, safe="/:", errors="surrogateescape")

        return {
            number: Place(
                path=text(source.path),
                images=text(images) if images and not mirrors_of(images) else None,
                file=text(self._files[number] if mirrors else root / file),
                inode=None if mirrors else self._inodes[number],
                version=self.workspace.index.version,
            )
            for number, file in enumerate(self.workspace.index.split_files)
        }

    @property
    def changed_at(self) -> float:
        """When the first of its splits was last written, copied or made."""
        with suppress(OSError):
            return min(file.stat().st_ctime for file in self._files)
        return 0

    def recognise(self, all_stored: Sequence[StoredSplit]) -> Recognised:
        found = Recognised()
        elsewhere = []
        for stored in all_stored:
            if (self.given_name or stored.is_named) and self.name not in stored.names:
                continue
            if stored.is_named and self.given_name:
                self._keep(found, stored)
            elif stored.place and self._is_at(stored.place):
                if self.number_of(stored, is_likely=True) is not None:
                    self._keep(found, stored)
            else:
                elsewhere.append(stored)

        known = set(found.numbers.values())
        is_copy = False
        for stored in elsewhere:
            place = stored.place
            has_inode = bool(place and place.inode and place.inode in self._inodes)
            is_original = place is not None and self._was_taken_from_here(place)
            if (number := self.number_of(stored, has_inode or is_original)) is None:
                continue
            own = self._places[number]
            if place is None:  # it was imported, for a dataset of its name
                if set(stored.names) & set(self.names):
                    self._move(found, stored, number, own)
            elif has_inode and not self._files[number].exists():  # moved since it was opened here
                found.add(stored, number)
            elif is_original:
                self._move(found, stored, number, own)
            elif (has_inode or number not in known) and self._has_left(stored, place):
                guess = place.guess if has_inode else (place.inode, time.time())
                self._move(found, stored, number, replace(own, guess=guess))
            else:
                is_copy = is_copy or number not in known
        if is_copy:  # so that it is not taken for the original when that is moved
            self.own_splits(found)
        return found

    def own_splits(self, found: Recognised) -> dict[int, str]:
        """Return the ID under which each split's new work goes, and add any that is missing."""
        own = {}
        for number, place in self._places.items():
            name = self.workspace.index.split_names[number]
            for key, stored in found.splits.items():
                if (
                    found.numbers.get(key) == number
                    and (stored.split, stored.is_named) == (name, bool(self.given_name))
                    and not (stored.place and stored.place.guess)
                ):
                    own[number] = key
            if number not in own:
                new = StoredSplit(
                    id=new_id() + new_id(),
                    names=self.names,
                    is_named=bool(self.given_name),
                    split=name,
                    image_count=int(self.image_counts[number]),
                    sample=sample_of(self.workspace, number),
                    place=place,
                    created=time.time(),
                )
                found.add(new, number, is_changed=True)
                own[number] = new.id
        return own

    def number_of(self, stored: StoredSplit, is_likely: bool) -> int | None:
        """Return the open split that has a stored one's contents. If likely, an edit will do."""
        place, counts = stored.place, self.image_counts
        is_unchanged = place is not None and place.version == self.workspace.index.version
        votes: dict[int, int] = {}
        if not is_unchanged:
            sizes = np.append(counts, counts.sum()) / max(1, stored.image_count)
            has_size = ((sizes <= _MOST_GROWTH) & (sizes * _MOST_GROWTH >= 1)).any()
            if not (is_likely or has_size):
                return None
            like = self._likeness(stored, is_likely)
            has_images = like.has_images and self.name in stored.names
            if not (like.may_be_edit if is_likely else like.has_annotations or has_images):
                return None
            votes = like.splits

        def rank(number: int) -> tuple[bool, bool, bool, int]:
            own = self._places[number]
            return (
                place is not None and own.file == place.file,
                place is not None and place.inode is not None and own.inode == place.inode,
                self.workspace.index.split_names[number] == stored.split,
                votes.get(number, 0),
            )

        return max(self._places, key=rank)

    def _likeness(self, stored: StoredSplit, thorough: bool) -> Likeness:
        known = self._likenesses.get(key := (stored.id, thorough))
        if known is None or known.sample != stored.sample:
            known = likeness(self.workspace, stored.sample, folder_name(stored), thorough)
            self._likenesses[key] = known
        return known

    def _is_at(self, place: Place) -> bool:
        return any(
            place.file == own.file or place.path == own.path for own in self._places.values()
        )

    def _was_taken_from_here(self, place: Place) -> bool:
        """Whether a copy was taken for this one. A folder made since may reuse the inode."""
        inode, guessed_at = place.guess or (None, 0)
        return inode is not None and inode in self._inodes and self.changed_at < guessed_at

    def _has_left(self, stored: StoredSplit, place: Place) -> bool:
        if (key := (stored.id, place.file)) not in self._is_gone:
            self._is_gone[key] = _is_gone(stored, place)
        return self._is_gone[key]

    def _keep(self, found: Recognised, stored: StoredSplit) -> None:
        """Follow its edits, once: two servers with two versions would take turns for ever."""
        number, place = self.number_of(stored, is_likely=True), stored.place
        if number is None or not place or not self._is_at(place) or stored.id in self._refreshed:
            return found.add(stored, number)
        own = replace(self._places[number], guess=place.guess)
        if (own.file, own.inode) == (place.file, place.inode) and not self._is_new(stored, place):
            self._refreshed.add(stored.id)
            return found.add(stored, number)
        return self._move(found, stored, number, own)

    def _is_new(self, stored: StoredSplit, place: Place) -> bool:
        has_names = stored.is_named or set(self.names) <= set(stored.names)
        return place.version != self.workspace.index.version or not has_names

    def _move(self, found: Recognised, stored: StoredSplit, number: int, place: Place) -> None:
        names = stored.names if stored.is_named else [*dict.fromkeys(stored.names + self.names)]
        stored = replace(stored, names=names, place=place)
        # Otherwise it may be a part of the open split, or hold it, as VOC's `trainval` does.
        if self.workspace.index.split_names[number] == stored.split:
            stored.sample = sample_of(self.workspace, number)
            stored.image_count = int(self.image_counts[number])
        found.add(stored, number, is_changed=True)

    def note_stored(self, splits: Sequence[StoredSplit]) -> None:
        """Note that these are now in the database as this opening sees them."""
        self._refreshed.update(split.id for split in splits)


def _inode(file: Path) -> str | None:
    """An editor may save a file as a new one, so its folder and its name stand for it."""
    try:
        folder, name = (file, "") if file.is_dir() else (file.parent, file.name)
        status = folder.stat()
    except OSError:
        return None
    name = quote(name, errors="surrogateescape")
    return f"{status.st_dev}:{status.st_ino}/{name}" if status.st_ino else None


def _decoded(path: str) -> str:
    return unquote(path, errors="surrogateescape")


def _is_gone(stored: StoredSplit, place: Place) -> bool:
    """Whether a place no longer holds a split. A URL is not asked, and is taken to hold it."""
    if "://" in place.path:
        return False
    try:
        Path(_decoded(place.file)).stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    try:
        images = Path(_decoded(place.images)) if place.images else None
        source = recognise(Path(_decoded(place.path)), images)
        if index_version(source) == place.version:
            return False
        return Identity(open_recognised(source)).number_of(stored, is_likely=True) is None
    except (DatasetError, OSError):  # it may be in the middle of an edit
        return False
