"""The decisions of reviews, and what each is about in an open dataset."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import msgspec
import numpy as np

from ..errors import SavedError
from ..geometry.boxes import to_corners
from ..geometry.iou import box_iou
from ..workspace import Workspace
from .database import as_json, database_path, reading
from .fingerprints import NOWHERE, after_edits
from .schema import Decision, Kind
from .scope import Scope, scope_of

Listed = Literal["proposed", "rejected"]
_SAME_BOX = 0.7  # the IoU from which two runs mean one missing label


@dataclass(frozen=True)
class Case:
    """What a review asks about: an image, an object, or a box that has no label."""

    item: int
    object: int = NOWHERE
    kind: Kind = "plain"
    suggested: str | None = None
    box: Sequence[float] | None = None  # the model's


@dataclass(frozen=True, eq=False)
class Decided:
    """Decisions that stand, oldest first. Only one whose edit is in force has its `edit`."""

    decisions: list[Decision]
    cases: list[Case]  # the item is `NOWHERE` if the target is removed, or has changed

    @property
    def nbytes(self) -> int:
        return 1000 * len(self.decisions)

    @cached_property
    def items(self) -> list[int]:
        return [case.item for case in self.cases]

    @cached_property
    def version(self) -> int:
        return hash(tuple(decision.id for decision in self.decisions))

    @cached_property
    def _by_item(self) -> dict[int, list[tuple[Decision, int]]]:
        found = defaultdict(list)
        for decision, case in zip(self.decisions, self.cases, strict=True):
            found[case.item].append((decision, case.object))
        return found

    def where(self, test: Callable[[Decision], object]) -> "Decided":
        places = [place for place, own in enumerate(self.decisions) if test(own)]
        return Decided([self.decisions[k] for k in places], [self.cases[k] for k in places])

    def about(self, case: Case) -> Decision | None:
        """Return the first decision that answers a case."""
        found = self._by_item.get(case.item, [])
        return next((own for own, row in found if _answers(own, row, case)), None)

    def listed(self, which: Listed) -> list[tuple[Decision, Case]]:
        """Return the proposals that wait, or the suggestions that were rejected, latest first."""

        def is_listed(own: Decision) -> bool:
            if which == "proposed":
                return own.is_proposal and not own.edit
            return own.choice == "reject" and own.kind != "plain"

        pairs = zip(self.decisions, self.cases, strict=True)
        return [(own, case) for own, case in pairs if case.item != NOWHERE and is_listed(own)][::-1]


def _answers(decision: Decision, row: int, case: Case) -> bool:
    """Whether a decision about the object in `row` answers a case of the same image."""
    # A class that someone chose over the model's is not asked about again.
    is_chosen = decision.choice == "relabel" and case.kind == "wrong-class"
    if not (is_chosen or decision.kind == case.kind):
        return False
    if decision.kind != "missing-label":
        return row == case.object
    if decision.choice in ("reject", "skip") and decision.category != case.suggested:
        return False  # to reject a box as a cat says nothing of it as a dog
    if not (decision.box and case.box):
        return False
    one, other = np.split(to_corners(np.array([decision.box, case.box])), 2)
    return decision.box == tuple(case.box) or bool(box_iou(one, other).item() >= _SAME_BOX)


def decided_in(workspace: Workspace) -> Decided:
    """Return none if they cannot be read. Flags & views says what is wrong."""
    with suppress(SavedError):
        if database_path().exists():
            scope = scope_of(workspace)
            return workspace.cache.get(("decisions", scope), lambda _: _decided(workspace, scope))
    return Decided([], [])


def settled_in(workspace: Workspace) -> Decided:
    """Return the rejections, and the decisions whose edits this workspace has."""
    return decided_in(workspace).where(
        lambda own: own.choice == "reject" or (own.edit and workspace.is_edited)
    )


def _decided(workspace: Workspace, scope: Scope) -> Decided:
    with reading() as database:
        stored = decisions_in(database, scope.found.splits)
        in_force = {key for [key] in database.execute("SELECT id FROM edits WHERE undone IS NULL")}
    decisions = []
    for own in stored:
        # To undo an edit takes back its decision, or makes that a proposal again.
        if own.edit in in_force or own.is_proposal or not own.edit:
            own.edit = own.edit if own.edit in in_force else None
            decisions.append(own)
    flags = [own.flag for own in decisions]
    items, objects = scope.locate(flags)
    if flags and workspace.is_edited:
        items, objects, kept = after_edits(workspace.index, flags, items, objects)
        items = np.where(kept, items, NOWHERE)
    located = zip(decisions, items.tolist(), objects.tolist(), strict=True)
    cases = [Case(item, row, own.kind, own.category, own.box) for own, item, row in located]
    return Decided(decisions, cases)


def decisions_in(
    database: sqlite3.Connection, splits: Collection[str] | None, withdrawn: bool = False
) -> list[Decision]:
    """Return the decisions of some stored splits, or all, in order."""
    rows = database.execute(
        """SELECT json, edit FROM decisions WHERE (?2 OR withdrawn IS NULL)
            AND (?1 IS NULL OR split IN (SELECT value FROM json_each(?1))) ORDER BY key""",
        [None if splits is None else as_json(list(splits)), withdrawn],
    )
    decode = msgspec.json.Decoder(Decision).decode
    return [msgspec.structs.replace(decode(text), edit=edit) for text, edit in rows]


def insert_decisions(database: sqlite3.Connection, decisions: Iterable[Decision]) -> int:
    """Add those that are not there yet, and count them."""
    added = database.executemany(
        "INSERT OR IGNORE INTO decisions (split, id, json, edit) VALUES (?, ?, ?, ?)",
        ((own.flag.split, own.id, as_json(own), own.edit) for own in decisions),
    )
    return max(0, added.rowcount)


def mark_decisions(
    database: sqlite3.Connection,
    decisions: Iterable[Decision],
    column: Literal["edit", "withdrawn"],
    value: str,
) -> None:
    """Give decisions the ID of their edit, or the time at which they were taken back."""
    database.executemany(
        f"UPDATE decisions SET {column} = ? WHERE split = ? AND id = ?",
        ((value, own.flag.split, own.id) for own in decisions),
    )
