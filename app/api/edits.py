"""Editing a dataset. The edits are saved with its flags, and its files stay as they are."""

from collections.abc import Sequence
from dataclasses import fields, replace

import pyarrow as pa
import pyarrow.compute as pc

from ..core.query import Mode
from ..core.selection import Selection
from ..edits.history import redo_edit, undo_edit, with_edits
from ..edits.requests import EditRequest, plan_edit, request_for
from ..edits.view import EditEntry, EditResult, carry_out, edit_list
from ..errors import EditError
from ..models.joining import with_predictions
from ..saved.authors import Author
from .datasets import Dataset


def edit(
    data: Dataset,
    *,
    relabel: str | None = None,
    remove: bool | Mode = False,
    clip: bool = False,
    move_to: str | None = None,
    box: Sequence[float] | None = None,
    add: tuple[str, Sequence[float]] | None = None,
    accept: bool = False,
    rename: tuple[str, str] | None = None,
    fix: str | None = None,
    dry_run: bool = False,
    author: str | None = None,
) -> EditResult:
    """Make one edit of all that `data` selects. To see it, open the dataset with `edited=True`.

    Args:
        relabel: The category to give its objects, or its images if each has one label.
        remove: Its objects if the filter is about objects, and otherwise its images. To be sure,
            give "objects" or "images".
        clip: Cut its objects off at their images' edges.
        move_to: The split to put its images in.
        box: The new x, y, w, h of its one object. A mask and keypoints go along.
        add: The category and the x, y, w, h of an object to add to its one image.
        accept: Make its false positives objects, or give its images their predicted classes.
        rename: A category of the whole dataset and its new name, which may be another's to merge.
        fix: The code of the findings to mend, in the whole dataset.
        dry_run: Only say what it would do.
        author: By default, you.

    Raises:
        EditError: The edit does not fit the dataset, or there is not exactly one.
    """
    mode = remove if isinstance(remove, str) else None
    asked = request_for(relabel, bool(remove), clip, move_to, accept, rename, fix, mode)
    try:
        asked += [EditRequest("box", filter=True, box=_box(box))] if box is not None else []
        asked += [EditRequest("add", filter=True, category=add[0], box=_box(add[1]))] if add else []
    except (TypeError, ValueError) as error:
        raise EditError("A box is four numbers: x, y, width and height in pixels.") from error
    if len(asked) != 1 or mode not in (None, "images", "objects"):
        raise EditError('Give one edit, such as relabel="dog", remove=True or fix="empty-box".')
    selection = data.selection
    if accept:
        selection = replace(selection, workspace=with_predictions(selection.workspace))
    plan = plan_edit(_now(selection), asked[0])
    return carry_out(plan, Author.named(author).name, dry_run)


def _box(given: Sequence[float]) -> tuple[float, float, float, float]:
    x, y, w, h = map(float, given)
    return x, y, w, h


def _now(selection: Selection) -> Selection:
    """Return the same images and objects in the dataset as its edits have left it."""
    workspace = with_edits(selection.workspace)
    if workspace.index is selection.index:
        return selection
    items, objects = (
        pc.is_in(new["id"], old["id"].filter(mask).combine_chunks()).to_numpy()
        for new, old, mask in (
            (workspace.index.items, selection.index.items, selection.item_mask),
            (workspace.index.objects, selection.index.objects, selection.object_mask),
        )
    )
    context = replace(selection.context, workspace=workspace)
    return Selection(workspace, selection.query, items, objects, context)


def list_edits(data: Dataset) -> pa.Table:
    """Return a row for each edit, the latest first, with those that are undone."""
    entries = edit_list(data.workspace).edits
    names = [field.name for field in fields(EditEntry) if field.name != "examples"]
    return pa.table({name: [getattr(entry, name) for entry in entries] for name in names})


def undo(data: Dataset, edit_id: str | None = None, author: str | None = None) -> str:
    """Undo an edit, by default the last, and return its ID. Later edits stay."""
    return undo_edit(data.workspace, edit_id, Author.named(author).name).id


def redo(data: Dataset, edit_id: str | None = None) -> str:
    """Put an edit back, by default the one that was undone last, and return its ID."""
    return redo_edit(data.workspace, edit_id).id
