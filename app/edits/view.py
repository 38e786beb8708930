"""The list of edits, and what a planned edit will do."""

from dataclasses import dataclass

import numpy as np

from ..browse.tiles import TileId
from ..core.splits import Rows
from ..workspace import Workspace
from .history import EditCount, history_of
from .plans import Plan
from .replay import Applied
from .schema import Edit, Step
from .state import Effect, State
from .targets import image_names

EXAMPLES = 8


@dataclass(frozen=True)
class EditEntry:
    id: str
    summary: str
    author: str
    created: str
    undone: str | None  # the time
    undone_by: str | None
    kinds: list[str]  # of its steps
    targets: int  # images, objects and categories
    conflicts: int  # that have changed in the source, and are not edited
    inactive: int  # that an earlier edit has removed, or that an undone one had added
    conflicting: list[str]  # a few of their images' or categories' names
    examples: list[TileId]  # a few that it has changed. A removed one is only in the original


@dataclass(frozen=True)
class EditList:
    status: EditCount
    conflicts: int  # edits that have any
    edits: list[EditEntry]  # the latest first


def edit_list(workspace: Workspace, start: int = 0, count: int | None = None) -> EditList:
    """List a dataset's edits as they are now, with those that are undone."""
    history = history_of(workspace)
    edits = list(history.edits.values())[::-1][start:][:count]
    if not history.edits:
        return EditList(history.count, 0, [])
    applied = history.applied()
    conflicts = sum(any(len(own.conflicts) for own in each) for each in applied.effects.values())
    return EditList(history.count, conflicts, [_entry(edit, applied) for edit in edits])


def applied_edits(workspace: Workspace) -> list[EditEntry]:
    """List in order the edits that make this very workspace. `msgspec` writes them as JSON."""
    applied = workspace.attached(Applied)
    return [_entry(edit, applied) for edit in applied.edits] if applied else []


def _entry(edit: Edit, applied: Applied) -> EditEntry:
    done = list(zip(edit.steps, applied.effects.get(edit.id, ()), strict=False))
    return EditEntry(
        id=edit.id,
        summary=edit.summary,
        author=edit.author,
        created=edit.created,
        undone=edit.undone,
        undone_by=edit.undone_by,
        kinds=list(dict.fromkeys(step.kind for step in edit.steps)),
        targets=sum(step.targets.count if step.targets else 1 for step in edit.steps),
        conflicts=sum(len(effect.conflicts) for _, effect in done),
        inactive=sum(effect.inactive for _, effect in done),
        conflicting=[name for each in done for name in _conflicting(*each)][:EXAMPLES],
        examples=[own for each in done for own in _examples(applied.state, *each)][:EXAMPLES],
    )


def _conflicting(step: Step, effect: Effect) -> list[str]:
    if not len(effect.conflicts):
        return []
    if step.targets:
        return list(dict.fromkeys(image_names(step.targets, effect.conflicts[:EXAMPLES])))
    return [step.subject.name] if step.subject else []


def _examples(state: State, step: Step, effect: Effect) -> list[TileId]:
    source, rows = state.source, effect.rows[:EXAMPLES]
    if not (step.kind == "add" or (step.targets and step.targets.of_objects)):
        return [TileId(source.item_id(row)) for row in rows.tolist()]
    count = len(source.objects)
    return [
        TileId(
            source.item_id(item),
            source.object_id(row) if row < count else state.added[row - count].id,
        )
        for item, row in np.stack([state.items_of(rows), rows], 1).tolist()
    ]


@dataclass(frozen=True)
class EditResult:
    """What an edit will do, or has done."""

    summary: str
    notes: list[str]
    changes_nothing: bool
    images: int  # that it changes or removes, or adds an object to
    objects: int  # that it changes or removes singly
    examples: list[TileId]  # a few of them, in the dataset as it was before
    id: str | None  # of the edit, once it is made
    added: list[str]  # the IDs of the objects that it has added
    status: EditCount


def carry_out(plan: Plan, author: str, dry_run: bool) -> EditResult:
    """Make a planned edit, unless this is only a dry run."""
    index, items, objects = plan.index, plan.subjects(False), plan.subjects(True)
    examples = [
        TileId(index.item_id(int(index.object_items[row])), index.object_id(row))
        for row in _spread(objects)
    ]
    examples += [TileId(index.item_id(row)) for row in _spread(items)]
    edit = None if dry_run else plan.save(author)
    return EditResult(
        summary=plan.summary,
        notes=plan.notes,
        changes_nothing=not plan,
        images=len(items),
        objects=len(objects),
        examples=examples[:EXAMPLES],
        id=edit.id if edit else None,
        added=plan.added_ids if edit else [],
        status=history_of(plan.workspace).count,
    )


def _spread(rows: Rows) -> list[int]:
    return list(rows[:: max(1, len(rows) // EXAMPLES)][:EXAMPLES].tolist())
