"""An open dataset's edits, kept up to date with the database: making, undoing and redoing them."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..errors import NotFoundError, SavedError
from ..saved.database import now, reading, revision_in, writing
from ..saved.scope import adding_to, scope_of
from ..storage.cache import digest
from ..words import counted
from ..workspace import Workspace
from .schema import Edit, Step
from .store import edits_in, has_edits, insert_edit, last_turn, last_undone, mark_undone, steps_of

if TYPE_CHECKING:
    from .replay import Applied


@dataclass(frozen=True)
class EditCount:
    revision: str  # changes with each edit, undo and redo of this dataset
    count: int  # of the edits that are in force
    undone: int


class History:
    """One source's edits. While nothing is written, `refresh` is one small read."""

    def __init__(self, source: Workspace) -> None:
        self.edits: dict[int, Edit] = {}  # by key, in order
        self._source, self._stamp, self._turn = source, "", 0
        self._splits: dict[str, int] = {}
        self._applied: Applied | None = None
        self._lock = threading.RLock()

    def refresh(self) -> "History":
        with self._lock:
            with reading() as database:
                stamp, is_used = revision_in(database), has_edits(database)
            if not is_used:
                self.edits = {}
            elif stamp != self._stamp:
                self._read()
            self._stamp = stamp
        return self

    def _read(self) -> None:
        found = scope_of(self._source).found
        with reading() as database:
            # One edit may have come twice: by an import, and with a copy of the dataset.
            latest = {
                edit.id: (key, edit) for key, edit in edits_in(database, found.splits).items()
            }
            edits = dict(latest.values())
            for key, edit in edits.items():
                known = self.edits.get(key)
                edit.steps = (
                    known.steps if known and known.id == edit.id else steps_of(database, key)
                )
            self._turn = last_turn(database, edits)
        self.edits = _not_in_files(self._source, edits)
        self._splits = {key: found.numbers.get(key, -1) for key in found.splits}

    @property
    def count(self) -> EditCount:
        marks = [(edit.id, bool(edit.undone)) for edit in self.edits.values()]
        undone = sum(is_undone for _, is_undone in marks)
        # A page may have loaded something between an undo and its redo, so those count too.
        return EditCount(digest(marks, self._turn)[:12], len(marks) - undone, undone)

    def applied(self) -> "Applied":
        from .replay import Applied  # a dataset without edits has no need of it

        with self._lock:
            last, active = self._applied, [own for own in self.edits.values() if not own.undone]
            self._applied = Applied.of(self._source, active, self._splits, last)
            if last and last is not self._applied:
                last.cache.clear()
            return self._applied


def _not_in_files(source: Workspace, edits: dict[int, Edit]) -> dict[int, Edit]:
    """Leave out the edits that the source is an export of."""
    if not edits:
        return edits
    from .exported import exported_edits  # a dataset without edits has no need of it

    done = {own["id"] for own in exported_edits(source)}
    steps = (step for edit in edits.values() if edit.id in done for step in edit.steps)
    if any(step.targets and step.targets.version == source.index.version for step in steps):
        return edits  # the list was only copied to the dataset that they were made on
    return {key: edit for key, edit in edits.items() if edit.id not in done}


def history_of(workspace: Workspace) -> History:
    source = workspace.unedited
    key = "edits", source.name, source.given_name, source.numbered_name
    return source.cache.get(key, lambda _: History(source)).refresh()


def with_edits(workspace: Workspace) -> Workspace:
    """Return a dataset with all its edits as they are now, or the source itself if it has none.

    Attach runs, tables, embeddings and models first: they are about the source's rows.
    """
    history, source = history_of(workspace), workspace.unedited
    return history.applied().on(source) if history.count.count else source


def with_readable_edits(workspace: Workspace) -> Workspace:
    """Return the source if the database cannot be read. Flags & views says what is wrong."""
    with suppress(SavedError):
        return with_edits(workspace)
    return workspace


def readable_count(workspace: Workspace) -> EditCount:
    """Count no edits if the database cannot be read, since the source can do without it."""
    with suppress(SavedError):
        return history_of(workspace).count
    return History(workspace).count


def unused_edits_note(workspace: Workspace, option: str) -> str | None:
    """Say that the source is read although there are edits, if there are."""
    if not (count := readable_count(workspace).count):
        return None
    edits, them = counted(count, "edit"), "it" if count == 1 else "them"
    return f"{workspace.name} is read without its {edits}. Give {option} to apply {them}."


def save_edit(
    workspace: Workspace, edit_id: str, summary: str, steps: list[Step], author: str
) -> Edit:
    """Add an edit to the end of the list. It is on disk when this returns."""
    with adding_to(workspace) as (database, splits):
        own = [splits[number] for number in sorted(splits)]
        edit = Edit(edit_id, workspace.name, own, author, now(), summary, steps=steps)
        insert_edit(database, edit)
    return edit


def undo_edit(workspace: Workspace, edit_id: str | None, author: str) -> Edit:
    """Undo an edit, or else the last one. Later edits stay, on all targets that are still there."""
    return _mark(workspace, edit_id, author)


def redo_edit(workspace: Workspace, edit_id: str | None) -> Edit:
    """Put an edit back at its place in the list, or else the one that was undone last."""
    return _mark(workspace, edit_id, None)


def _mark(workspace: Workspace, edit_id: str | None, undone_by: str | None) -> Edit:
    splits, undoes = scope_of(workspace).found.splits, undone_by is not None
    listed = {edit.id for edit in history_of(workspace).edits.values()}
    with writing() as database:
        edits = edits_in(database, splits)
        keys = {edit.id: key for key, edit in edits.items() if edit.id in listed}
        if edit_id is not None:
            if (key := keys.get(edit_id)) is None:
                raise NotFoundError(f"{workspace.name} has no edit {edit_id!r}. List its edits.")
        elif undoes:
            key = max((own for own in keys.values() if not edits[own].undone), default=None)
        else:
            key = last_undone(database, keys.values())
        if key is None:
            raise SavedError(f"{workspace.name} has no edit to {'undo' if undoes else 'redo'}.")
        if bool(edits[key].undone) != undoes:
            mark_undone(database, key, undone_by)
    return edits[key]
