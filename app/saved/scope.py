"""The part of the database that is an open dataset's."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from ..core.splits import Rows
from ..errors import SavedError
from ..workspace import Workspace
from .claims import (
    Claim,
    NamedWork,
    claim_of,
    first_name,
    is_of_whole,
    possible_names,
    store_claim,
)
from .database import as_json, reading, revision_in, writing
from .fingerprints import NOWHERE, locate
from .identity import Identity, Recognised, folder_name, store_split, stored_splits
from .schema import Flag

# Conditions in SQL, which take a scope's `parameters`.
OWN_FLAG = """(flags.split IN (SELECT value FROM json_each(:splits))
    OR flags.split IS NULL AND flags.dataset IN (SELECT value FROM json_each(:names)))"""
OWN_VIEW = """(EXISTS (SELECT 1 FROM json_each(views.splits)
        WHERE value IN (SELECT value FROM json_each(:splits)))
    OR views.splits = '[]' AND views.dataset IN (SELECT value FROM json_each(:view_names)))"""


@dataclass(frozen=True)
class Scope:
    """Some stored splits, and the names whose unclaimed work goes with them."""

    splits: Sequence[str]
    names: Sequence[str]
    view_names: Sequence[str]

    @property
    def parameters(self) -> dict[str, object]:
        return {key: as_json(list(value)) for key, value in vars(self).items()}


@dataclass(frozen=True, eq=False)
class DatasetScope:
    """What an open dataset has at one revision of the database."""

    identity: Identity
    found: Recognised
    scope: Scope
    revision: str

    @property
    def parameters(self) -> dict[str, object]:
        return self.scope.parameters

    def locate(self, flags: Sequence[Flag]) -> tuple[Rows, Rows]:
        """Each flag's item and object. A flag that no split has claimed is an orphan."""
        items, objects = np.full(len(flags), NOWHERE), np.full(len(flags), NOWHERE)
        splits = np.array([flag.split for flag in flags], object)
        for key, number in self.found.numbers.items():
            places = np.flatnonzero(splits == key)
            own = [flags[place] for place in places.tolist()]
            folder = folder_name(self.found.splits[key])
            items[places], objects[places] = locate(self.identity.workspace, own, number, folder)
        return items, objects


class _Opening:
    """Keeps a dataset's scope until something is written, and the database up with the dataset."""

    def __init__(self, workspace: Workspace) -> None:
        self._identity = Identity(workspace)
        self._lock = threading.Lock()
        self._last: DatasetScope | None = None
        self._fitting: dict[tuple[str, int], bool] = {}  # by name and count, once it is claimed

    def scope(self) -> DatasetScope:
        with self._lock:
            with reading() as database:
                if self._last and self._last.revision != revision_in(database):
                    self._last = None
            while self._last is None:
                self._last = self._read()
            return self._last

    def _read(self) -> DatasetScope | None:
        """Return None to be asked again. Comparing is slow, so no transaction is open for it."""
        identity = self._identity
        with reading() as database:
            stamp = revision_in(database)
            all_stored = stored_splits(database)
            possible = list(possible_names(database, identity))
        found = identity.recognise(all_stored)
        with reading() as database:
            new = {
                key: NamedWork.read(database, key[0], list(found.splits))
                for key in possible
                if key not in self._fitting
            }
            claimed = database.execute(
                "SELECT DISTINCT dataset FROM flags WHERE origin IS NOT NULL "
                "AND split IN (SELECT value FROM json_each(?))",
                [as_json(list(found.splits))],
            ).fetchall()
            if new and revision_in(database) != stamp:
                return None
        claimed_at = {stored.id: stored.created for stored in all_stored}
        claims = {key: claim_of(identity, claimed_at, work) for key, work in new.items()}
        self._fitting |= {key: claim is not None for key, claim in claims.items() if not claim}
        if (pending := list(filter(None, claims.values()))) or found.changed:
            try:
                self._write(stamp, found, pending)
                return None
            except SavedError:  # in a read-only home, what is known already can still be read
                if pending:
                    raise

        # Orphans stay unclaimed, since they may be another dataset's.
        fitting = [key[0] for key in possible if self._fitting[key]]
        view_names = {*fitting, *(name for [name] in claimed)} or {first_name(identity)}
        names = [name for name in view_names if not is_of_whole(identity, name)]
        return DatasetScope(identity, found, Scope([*found.splits], names, [*view_names]), stamp)

    def _write(self, stamp: str, found: Recognised, claims: list[Claim]) -> None:
        own = self._identity.own_splits(found) if claims else {}
        with writing() as database:
            if revision_in(database) != stamp:
                return  # another server may have done the same
            for stored in found.changed:
                store_split(database, stored)
            for claim in claims:
                store_claim(database, claim, own)
        self._identity.note_stored(found.changed)


def scope_of(workspace: Workspace) -> DatasetScope:
    key = "saved", workspace.name, workspace.given_name, workspace.numbered_name
    return workspace.cache.get(key, lambda _: _Opening(workspace)).scope()


@contextmanager
def adding_to(workspace: Workspace) -> Iterator[tuple[sqlite3.Connection, dict[int, str]]]:
    """Begin to write, with the ID under which each split's new work goes."""
    known = scope_of(workspace)
    found = Recognised(dict(known.found.splits), dict(known.found.numbers))
    own = known.identity.own_splits(found)
    with writing() as database:
        # Two first writers may each store a split. Both are then the dataset's.
        for stored in found.changed:
            store_split(database, stored)
        yield database, own
