"""Named views. They belong to a dataset's name, so they survive a move or an edit of its files."""

import sqlite3
from collections.abc import Sequence
from urllib.parse import parse_qsl, urlencode

from msgspec.structs import astuple

from ...anchors.recipes import parse_recipe, to_toml
from ...errors import NotFoundError
from ...views.recipe import RECIPE_KEYS, recipe_pairs, recipes_in
from .database import new_id, now, reading, writing
from .deletions import Deletion, record_deletion
from .records import SavedView, columns, placeholders

_NOT_KEPT = (*RECIPE_KEYS, "token", "version", "saved")


def save_view(dataset: str, name: str, note: str, view: str) -> SavedView:
    """`view` is the query of the page's URL."""
    pairs = parse_qsl(view.removeprefix("?"))
    recipe, versus = recipes_in(pairs)
    rest = urlencode([pair for pair in pairs if pair[0] not in _NOT_KEPT])
    saved = SavedView(
        id="",
        dataset=dataset,
        name=name.strip(),
        note=note,
        view=rest,
        recipe=to_toml(recipe),
        versus=to_toml(versus) if versus else None,
        created=now(),
    )
    with writing() as database:
        insert_view(database, saved)
    return saved


def insert_view(database: sqlite3.Connection, saved: SavedView) -> None:
    """It gets a new ID if it has none, or if its own is taken."""
    insert = (
        f"INSERT OR IGNORE INTO views ({columns(SavedView)}) VALUES ({placeholders(SavedView)})"
    )
    while not (saved.id and database.execute(insert, astuple(saved)).rowcount):
        saved.id = new_id()


def views_in(database: sqlite3.Connection, dataset: str | None) -> list[SavedView]:
    """A dataset's views, or all; the newest first."""
    rows = database.execute(
        f"SELECT {columns(SavedView)} FROM views WHERE deletion IS NULL "
        "AND dataset = ifnull(?, dataset) ORDER BY created DESC, rowid DESC",
        [dataset],
    )
    return [SavedView(*row) for row in rows]


def find_view(view_id: str, datasets: Sequence[str]) -> SavedView:
    with reading() as database:
        return _find(database, view_id, datasets)


def _find(database: sqlite3.Connection, view_id: str, datasets: Sequence[str]) -> SavedView:
    query = f"SELECT {columns(SavedView)} FROM views WHERE deletion IS NULL AND id = ?"
    row = database.execute(query, [view_id]).fetchone()
    if row is None or row["dataset"] not in datasets:
        raise NotFoundError(
            f"No view of an open dataset is saved as {view_id!r}. Open its dataset, or if the "
            "view was deleted, restore it on the Views page."
        )
    return SavedView(*row)


def change_view(dataset: str, view_id: str, name: str | None, note: str | None) -> SavedView:
    """What is None stays, so that two people who change different things keep both."""
    with writing() as database:
        database.execute(
            "UPDATE views SET name = ifnull(?, name), note = ifnull(?, note) WHERE id = ?",
            (name and name.strip(), note, view_id),
        )
        return _find(database, view_id, [dataset])


def delete_view(dataset: str, view_id: str) -> Deletion:
    with writing() as database:
        what = f"the view “{_find(database, view_id, [dataset]).name}”"
        deletion = record_deletion(database, dataset, what)
        database.execute("UPDATE views SET deletion = ? WHERE id = ?", (deletion.id, view_id))
    return deletion


def address_of(saved: SavedView) -> str:
    """The query of the URL that shows it, with each recipe as a preset and its differences."""
    versus = parse_recipe(saved.versus) if saved.versus else None
    pairs = parse_qsl(saved.view) + recipe_pairs(parse_recipe(saved.recipe), versus)
    return urlencode(pairs, safe=",/=[]")
