"""`anchorscope edit`."""

from dataclasses import replace
from typing import Annotated, Any

import typer

from ..core.query import Mode
from ..edits.history import redo_edit, undo_edit
from ..edits.requests import plan_edit, request_for
from ..edits.view import EditList, EditResult, carry_out, edit_list
from ..errors import EditError
from ..saved.authors import Author
from ..words import counted, some_of
from .opening import DatasetOptions, with_dataset_options
from .options import AsJson
from .terminal import progress_bar, say, say_json


def _text(name: str, metavar: str, meaning: str) -> Any:
    return typer.Option(name, metavar=metavar, help=meaning)


def _switch(name: str, meaning: str) -> Any:
    return typer.Option(name, help=meaning)


@with_dataset_options
def edit(
    dataset: DatasetOptions,
    relabel: Annotated[
        str | None, _text("--relabel", "NAME", "Give what is selected this category.")
    ] = None,
    remove: Annotated[
        bool, _switch("--remove", "Remove the objects, or the images if the filter is about those.")
    ] = False,
    mode: Annotated[Mode | None, typer.Option(help="What --remove removes.")] = None,
    clip: Annotated[bool, _switch("--clip", "Cut the objects off at the images' edges.")] = False,
    move_to: Annotated[
        str | None, _text("--move-to", "SPLIT", "Put the images into this split.")
    ] = None,
    accept: Annotated[
        bool, _switch("--accept", "Make the false positives, or the predicted classes, labels.")
    ] = False,
    rename: Annotated[
        tuple[str, str] | None,
        _text("--rename", "OLD NEW", "Rename a category. If NEW is one already, merge them."),
    ] = None,
    fix: Annotated[
        str | None, _text("--fix", "CODE", "Mend the findings that `check` lists under this code.")
    ] = None,
    listed: Annotated[bool, _switch("--list", "List the edits, with their conflicts.")] = False,
    undo: Annotated[bool, _switch("--undo", "Undo the last edit.")] = False,
    redo: Annotated[bool, _switch("--redo", "Redo the edit that was undone last.")] = False,
    edit_id: Annotated[str | None, _text("--id", "ID", "Another edit to undo or redo.")] = None,
    dry_run: Annotated[bool, _switch("--dry-run", "Only say what the edit would do.")] = False,
    author: Annotated[str | None, _text("--author", "NAME", "Default: your login name.")] = None,
    as_json: AsJson = False,
) -> None:
    """Edit a dataset, on top of its earlier edits. Its files stay as they are."""
    asked = request_for(relabel, remove, clip, move_to, accept, rename, fix, mode)
    if len(asked) + listed + undo + redo != 1:
        raise EditError(
            "Give one of --relabel, --remove, --clip, --move-to, --accept, --rename, --fix, "
            "--list, --undo and --redo."
        )
    if edit_id and not (undo or redo):
        raise EditError("--id goes with --undo or --redo.")
    if not asked and (dry_run or dataset.where):
        raise EditError("--list, --undo and --redo take neither --where nor --dry-run.")
    if not dataset.where and (remove or accept or relabel is not None or move_to is not None):
        raise EditError("Say what to edit with --where, as in --where 'category=dog'.")
    name = Author.named(author).name
    selection = replace(dataset, edited=True).open(predicts=accept)
    workspace = selection.workspace
    if asked:
        with progress_bar() as progress:
            result = carry_out(plan_edit(selection, asked[0], progress), name, dry_run)
        (say_json if as_json else _say_result)(result)
    elif listed:
        (say_json if as_json else _say_list)(edit_list(workspace))
    else:
        own = undo_edit(workspace, edit_id, name) if undo else redo_edit(workspace, edit_id)
        if as_json:
            say_json({"id": own.id, "summary": own.summary})
        else:
            say(f"{'Undid' if undo else 'Redid'} edit {own.id}: {own.summary}.")


def _say_result(result: EditResult) -> None:
    if result.changes_nothing:
        say("There is nothing to change.")
    else:
        say(f"{f'Saved edit {result.id}' if result.id else 'Dry run'}: {result.summary}.")
    for note in result.notes:
        say(f"  {note}")
    if result.id:
        say("  Other commands use it with --edited, and --undo takes it back.")
    elif examples := [own.object or own.item for own in result.examples]:
        say(f"  For example: {', '.join(examples[:5])}.")


def _say_list(found: EditList) -> None:
    for entry in reversed(found.edits):
        undone = f" (undone by {entry.undone_by})" if entry.undone else ""
        say(f"{entry.id}  {entry.created}  {entry.author}  {entry.summary}{undone}")
        if entry.conflicts:
            say(
                f"  Conflict: {entry.conflicts:,} of {counted(entry.targets, 'target')} changed in "
                f"the source, as in {some_of(entry.conflicting, 3)}. Those are not edited."
            )
        if entry.inactive:
            say(f"  {counted(entry.inactive, 'target')} removed by another edit, or by an undo.")
    say(f"{counted(found.status.count, 'edit')} in force, and {found.status.undone:,} undone.")
