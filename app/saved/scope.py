"""The part of the database that is an open dataset's."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np

from ..core.splits import Rows
from ..errors import DatasetError, SavedError
from ..formats.opening import open_recognised
from ..formats.recognition import recognise
from ..workspace import Workspace
from .claims import (
    Claim,
    NamedWork,
    claim_of,
    may_have_had,
    names_with_work,
    released_name,
    store_claim,
)
from .database import as_json, reading, revision_in, writing
from .fingerprints import NOWHERE, locate
from .identity import Identity, OwnSplits, store_split, stored_splits
from .schema import Flag

_SPLIT_DEPTH = 2  # below its dataset's folder, as in images/train

# Conditions in SQL, which take a scope's `parameters`.
OWN_FLAG = """(flags.split IN (SELECT value FROM json_each(:splits))
    OR flags.split IS NULL AND flags.dataset IN (SELECT value FROM json_each(:names)))"""
OWN_VIEW = """(EXISTS (SELECT 1 FROM json_each(views.splits)
        WHERE value IN (SELECT value FROM json_each(:splits)))
    OR views.splits = '[]' AND views.dataset IN (SELECT value FROM json_each(:names)))"""


@dataclass(frozen=True, eq=False)
class Scope:
    """What an open dataset has at one revision of the database."""

    identity: Identity
    found: OwnSplits
    names: list[str]  # whose unclaimed work it shows
    revision: str

    @property
    def parameters(self) -> dict[str, object]:
        return {"splits": as_json(list(self.found.splits)), "names": as_json(self.names)}

    def locate(self, flags: Sequence[Flag]) -> tuple[Rows, Rows]:
        """Return each flag's item and object. A flag that no split has claimed is an orphan."""
        items, objects = np.full(len(flags), NOWHERE), np.full(len(flags), NOWHERE)
        splits = np.array([flag.split for flag in flags], object)
        for key, number in self.found.numbers.items():
            places = np.flatnonzero(splits == key)
            own = [flags[place] for place in places.tolist()]
            items[places], objects[places] = locate(self.identity.workspace, own, number)
        return items, objects


class _ScopeReader:
    """Keeps a dataset's scope until something is written, and stores what it finds out."""

    def __init__(self, workspace: Workspace) -> None:
        self._identity = Identity(workspace)
        self._lock = threading.Lock()
        self._last: Scope | None = None
        self._has_asked_whole = False
        self._is_own: dict[tuple[str, int], bool] = {}  # by name and count, once it is claimed

    def scope(self) -> Scope:
        with self._lock:
            with reading() as database:
                if self._last and self._last.revision != revision_in(database):
                    self._last = None
            while self._last is None:
                self._last = self._read()
            return self._last

    def _read(self) -> Scope | None:
        """Return None to be asked again. Comparing is slow, so no transaction is open for it."""
        identity = self._identity
        with reading() as database:
            stamp = revision_in(database)
            all_stored, counts = stored_splits(database), names_with_work(database)
        if counts and not self._has_asked_whole:
            self._has_asked_whole = True
            _let_the_whole_claim(identity.workspace)
            return None
        found = identity.recognise(all_stored)
        with reading() as database:
            claimed = _claimed_names(database, found)
            names = claimed | {name for name in counts if may_have_had(identity, name)}
            new = [
                NamedWork.read(database, name, found.splits)
                for name in names
                if (name, counts[name]) not in self._is_own
            ]
            if revision_in(database) != stamp:
                return None
        pending = []
        for work in new:
            claim = claim_of(identity, work, {stored.id: stored.created for stored in all_stored})
            is_own = work.name == released_name(identity) if claim.fits is None else claim.fits
            if is_own and claim:
                pending.append(claim)
            else:
                self._is_own[work.name, counts[work.name]] = is_own
        if pending or found.changed:
            try:
                self._write(stamp, found, pending)
                return None
            except SavedError:  # in a read-only home, what is known already can still be read
                if pending:
                    raise
        # Orphans stay unclaimed, since they may be another dataset's.
        shown = claimed | {name for name in names if self._is_own[name, counts[name]]}
        return Scope(identity, found, sorted(shown), stamp)

    def _write(self, stamp: str, found: OwnSplits, claims: list[Claim]) -> None:
        own = self._identity.ids_for_new_work(found) if claims else {}
        with writing() as database:
            if revision_in(database) != stamp:
                return  # another server may have done the same
            for stored in found.changed:
                store_split(database, stored)
            for claim in claims:
                store_claim(database, claim, own)
        self._identity.already_stored.update(stored.id for stored in found.changed)


def _claimed_names(database: sqlite3.Connection, found: OwnSplits) -> set[str]:
    """Return the names of which a dataset has work."""
    rows = database.execute(
        "SELECT DISTINCT dataset FROM flags WHERE origin IS NOT NULL "
        "AND split IN (SELECT value FROM json_each(?))",
        [as_json(list(found.splits))],
    )
    return {name for [name] in rows}


def _let_the_whole_claim(workspace: Workspace) -> None:
    """If one split is open, its work of version 1 may be stored under the whole dataset's name."""
    source, is_one_split = workspace.source, len(workspace.index.split_names) == 1
    if workspace.given_name or workspace.pixel_source.is_remote or not is_one_split:
        return
    with reading() as database:
        rows = database.execute(
            "SELECT dataset FROM flags WHERE split IS NULL "
            "UNION SELECT dataset FROM views WHERE splits = '[]'"
        )
        names = {name for [name] in rows}
    for folder in (source.root, *source.root.parents[:_SPLIT_DEPTH]):
        if folder.name in names and folder != source.path:
            with suppress(DatasetError, OSError):
                whole = open_recognised(recognise(folder, source.images))
                if len(whole.index.split_names) > 1:
                    scope_of(whole)


def scope_of(workspace: Workspace) -> Scope:
    workspace = workspace.unedited
    key = "saved", workspace.name, workspace.given_name, workspace.numbered_name
    return workspace.cache.get(key, lambda _: _ScopeReader(workspace)).scope()


@contextmanager
def adding_to(workspace: Workspace) -> Iterator[tuple[sqlite3.Connection, dict[int, str]]]:
    """Begin to write, with the ID under which each split's new work goes."""
    scope = scope_of(workspace)
    found = OwnSplits(dict(scope.found.splits), dict(scope.found.numbers))
    own = scope.identity.ids_for_new_work(found)
    with writing() as database:
        # Two first writers may each store a split. Both are then the dataset's.
        for stored in found.changed:
            store_split(database, stored)
        yield database, own
