"""Named views. One belongs to all the splits that were open, so each shows it when alone."""

import json
import sqlite3
from collections.abc import Iterable
from urllib.parse import parse_qsl, urlencode

import pyarrow.compute as pc
from msgspec.structs import astuple

from ..anchors.links import RECIPE_KEYS, recipe_pairs, recipes_in
from ..anchors.recipes import parse_recipe, to_toml
from ..errors import NotFoundError
from ..workspace import Workspace
from .database import as_json, new_id, now, reading, writing
from .deletions import Deletion, record_deletion, replace_view_note
from .schema import SavedView, columns, placeholders
from .scope import OWN_VIEW, Scope, adding_to, scope_of

_NOT_KEPT = (*RECIPE_KEYS, "token", "version", "saved")


def save_view(workspace: Workspace, name: str, note: str, view: str) -> SavedView:
    """Save `view`, which is the query of a page's URL."""
    pairs = parse_qsl(view.removeprefix("?"))
    recipe, versus = recipes_in(pairs, workspace.index)
    rest = urlencode([pair for pair in pairs if pair[0] not in _NOT_KEPT])
    saved = SavedView(
        id="",
        dataset=workspace.name,
        name=name.strip(),
        note=note,
        view=rest,
        recipe=to_toml(recipe),
        versus=to_toml(versus) if versus else None,
        created=now(),
    )
    with adding_to(workspace) as (database, splits):
        saved.splits = list(splits.values())
        insert_view(database, saved)
    return saved


def insert_view(database: sqlite3.Connection, saved: SavedView) -> None:
    """Store a view. It gets a new ID if it has none, or if its own is taken."""
    while (
        not saved.id or database.execute("SELECT 1 FROM views WHERE id = ?", [saved.id]).fetchone()
    ):
        saved.id = new_id()
    database.execute(
        f"INSERT INTO views (origin, {columns(SavedView)}) VALUES (?, {placeholders(SavedView)})",
        (None if saved.splits else saved.id, *astuple(saved)[:-1], as_json(saved.splits)),
    )


def views_in(
    database: sqlite3.Connection, scope: Scope | None, view_id: str | None = None
) -> list[SavedView]:
    """Return a scope's views, or all, the newest first. An ID selects one view and its copies."""
    rows = database.execute(
        f"SELECT {columns(SavedView)} FROM views WHERE deletion IS NULL "
        f"AND {OWN_VIEW if scope else 1} AND (:id IS NULL OR :id IN (id, origin)) "
        "ORDER BY created DESC, rowid DESC",
        (scope.parameters if scope else {}) | {"id": view_id},
    )
    views = [SavedView(*row) for row in rows]
    for view in views:
        view.splits = json.loads(str(view.splits))
    return views


def saved_under(view_id: str) -> list[str]:
    """Return the names that a view's dataset had when it was saved."""
    with reading() as database:
        return [view.dataset for view in views_in(database, None, view_id)]


def find_view(view_id: str, datasets: Iterable[Workspace]) -> tuple[Workspace, SavedView]:
    """Return the first of the datasets that has the view, with the view."""
    for workspace in datasets:
        scope = scope_of(workspace)
        with reading() as database:
            for view in views_in(database, scope, view_id):
                return workspace, view
    raise _not_found(view_id)


def _find(database: sqlite3.Connection, scope: Scope, view_id: str) -> SavedView:
    if not (views := views_in(database, scope, view_id)):
        raise _not_found(view_id)
    return views[0]


def _not_found(view_id: str) -> NotFoundError:
    return NotFoundError(
        f"No view of an open dataset is saved as {view_id!r}. Open its dataset, or if the "
        "view was deleted, restore it on the Flags & views page."
    )


def change_view(
    workspace: Workspace, view_id: str, name: str | None, note: str | None, seen_note: str | None
) -> SavedView:
    """Change what is not None, so that two people who change different things keep both.

    If the note is no longer `seen_note`, someone else has changed it, and the new one is added.
    """
    scope = scope_of(workspace)
    with writing() as database:
        view = _find(database, scope, view_id)
        if name is not None:
            database.execute("UPDATE views SET name = ? WHERE id = ?", (name.strip(), view.id))
        if note is not None and note != view.note:
            if seen_note not in (None, view.note):
                note = "\n".join(filter(None, [view.note, note]))
            replace_view_note(database, view.id, note)
        return _find(database, scope, view.id)


def delete_view(workspace: Workspace, view_id: str) -> Deletion:
    scope = scope_of(workspace)
    with writing() as database:
        view = _find(database, scope, view_id)
        deletion = record_deletion(database, f"the view “{view.name}”")
        database.execute("UPDATE views SET deletion = ? WHERE id = ?", (deletion.id, view.id))
    return deletion


def address_of(saved: SavedView, workspace: Workspace) -> str:
    """Return the query of a view's URL, with each recipe as a preset and its differences."""
    versus = parse_recipe(saved.versus) if saved.versus else None
    recipes = recipe_pairs(parse_recipe(saved.recipe), versus, workspace.index)
    return urlencode(_as_opened(saved, workspace) + recipes, safe=",/=[]")


def _as_opened(saved: SavedView, workspace: Workspace) -> list[tuple[str, str]]:
    """Fit a view of one split to the whole dataset, or the reverse.

    An ID that several splits use has the split before it only in the whole.
    """
    index, pairs = workspace.index, parse_qsl(saved.view)
    found = scope_of(workspace).found
    if not (own := [key for key in saved.splits if key in found.numbers]):
        return pairs
    if len(index.split_names) == 1:
        split = found.splits[own[0]].split
    elif len(saved.splits) == 1 and saved.dataset != workspace.name:
        split = index.split_names[found.numbers[own[0]]]
        pairs = [*(pair for pair in pairs if pair[0] != "split"), ("split", split)]
    else:
        return pairs

    def own_id(key: str, given: str) -> str:
        ids = {"item": index.items, "object": index.objects}[key]["id"]
        spellings = (f"{split}/{given}", given, given.removeprefix(f"{split}/"))
        return next((each for each in spellings if pc.index(ids, each).as_py() >= 0), given)

    return [(key, own_id(key, text) if key in ("item", "object") else text) for key, text in pairs]
