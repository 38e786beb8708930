"""Work that has only a dataset's name, as version 1 stored it, and the dataset that it is from.

A flag with a box or with pixels shows which dataset of that name it was set in, and speaks for
the rest of the name's work. A dataset claims what fits it. Since several may fit, one that was
already there when another claimed the work gets a copy of its own.
"""

import re
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .database import as_json, new_id
from .fingerprints import NOWHERE, locate
from .identity import Identity
from .schema import Flag, columns

# What another dataset of the name has deleted meanwhile is not deleted for this one.
_FIRST_DELETION = "(SELECT id FROM deletions WHERE id = deletion AND deletions.dataset != '')"


@dataclass(frozen=True)
class NamedWork:
    """What came with one name and a dataset lacks, with the stored splits that have it."""

    name: str
    is_begun: bool  # the dataset has other flags that came with the name
    flags: dict[int, Flag]  # by origin
    flag_owners: dict[int, set[str | None]]
    view_owners: dict[str, set[str | None]]

    @classmethod
    def read(cls, database: sqlite3.Connection, name: str, splits: list[str]) -> "NamedWork":
        parameters = {"name": name, "splits": as_json(splits)}
        named = "dataset = :name AND origin IS NOT NULL"
        own = "IN (SELECT value FROM json_each(:splits))"
        held = f"SELECT origin FROM flags WHERE {named} AND +split {own}"
        work = cls(name, bool(database.execute(held, parameters).fetchone()), {}, {}, {})
        for origin, *fields in database.execute(
            f"SELECT origin, {columns(Flag)} FROM flags WHERE {named} AND origin NOT IN ({held})",
            parameters,
        ):
            flag = Flag(*fields)
            work.flags.setdefault(origin, flag)
            work.flag_owners.setdefault(origin, set()).add(flag.split)
        views = f"FROM views LEFT JOIN json_each(splits) AS owner WHERE {named}"
        for origin, split in database.execute(
            f"SELECT origin, owner.value {views} "
            f"AND origin NOT IN (SELECT origin {views} AND owner.value {own})",
            parameters,
        ):
            work.view_owners.setdefault(origin, set()).add(split)
        return work


@dataclass(frozen=True)
class Claim:
    """The flags and views that a dataset takes, and those that it copies, by their origins."""

    flags: dict[int, int]  # with the open split of each
    views: list[str]
    copied_flags: dict[int, int]
    copied_views: list[str]
    split: int | None  # the open split that the views are of, unless they are of all

    def __bool__(self) -> bool:
        return any([self.flags, self.views, self.copied_flags, self.copied_views])


def first_name(identity: Identity) -> str:
    """Return the name under which version 1 would look for this dataset's work."""
    return identity.given_name or identity.workspace.numbered_name or identity.workspace.name


def is_of_whole(identity: Identity, name: str) -> bool:
    """Whether the name is that of the dataset of which one split is open."""
    splits = identity.workspace.index.split_names
    return not identity.given_name and identity.name == f"{name}-{splits[0]}" and len(splits) == 1


def possible_names(database: sqlite3.Connection, identity: Identity) -> Iterator[tuple[str, int]]:
    """Yield each name whose work may be this dataset's, and how many records came with it."""
    workspace = identity.workspace
    splits = "|".join(map(re.escape, workspace.index.split_names))
    pattern = re.compile(rf"{re.escape(identity.name)}(-\d+|-(?:{splits}))?")
    for name, count in database.execute(
        """SELECT dataset, sum(count) FROM (
            SELECT dataset, count(DISTINCT origin) AS count FROM flags
                WHERE origin IS NOT NULL GROUP BY dataset
            UNION ALL SELECT dataset, count(DISTINCT origin) FROM views
                WHERE origin IS NOT NULL GROUP BY dataset) GROUP BY dataset"""
    ).fetchall():
        is_related = not identity.given_name and (
            name == identity.name
            or is_of_whole(identity, name)
            or (pattern.fullmatch(name) and not (workspace.source.root.parent / name).exists())
        )
        if name == first_name(identity) or is_related:
            yield name, count


def claim_of(identity: Identity, claimed_at: dict[str, float], work: NamedWork) -> Claim | None:
    """Return what the dataset is yet to get of a name's work, or None if that is another's.

    `claimed_at` has the time at which each stored split was made.
    """
    workspace, index = identity.workspace, identity.workspace.index
    names = [f"{identity.name}-{split}" for split in index.split_names]
    split = names.index(work.name) if work.name in names else None
    flags = list(work.flags.values())
    items, _ = locate(workspace, flags, split, "" if split is None else index.split_names[split])
    is_telling = np.array(
        [bool(flag.box) or flag.image.startswith("pixels ") for flag in flags], np.bool_
    )
    if is_part := is_of_whole(identity, work.name):
        items = _in_own_split(identity, flags, items)
    is_own_name = work.name == first_name(identity)
    is_proven = work.is_begun or (items[is_telling] != NOWHERE).any()
    if not (is_proven or (is_own_name and not is_telling.any())):
        return None

    changed_at = identity.changed_at

    def is_copied(owners: set[str | None]) -> bool:
        return None not in owners and changed_at < min(
            claimed_at.get(str(owner), 0) for owner in owners
        )

    located = {
        origin: int(index.item_splits[item])
        for origin, item in zip(work.flags, items.tolist(), strict=True)
        if item != NOWHERE
    }
    views = {} if is_part else work.view_owners
    return Claim(
        flags={key: own for key, own in located.items() if None in work.flag_owners[key]},
        views=[key for key, owners in views.items() if None in owners],
        copied_flags={key: own for key, own in located.items() if is_copied(work.flag_owners[key])},
        copied_views=[key for key, owners in views.items() if is_copied(owners)],
        split=split,
    )


def _in_own_split(identity: Identity, flags: list[Flag], items: np.ndarray) -> np.ndarray:
    """Another split may have an image of the same file name, so the ID must agree too."""
    index = identity.workspace.index
    ids = index.items["id"].take(items.clip(0)).to_pylist()
    own = [
        flag.item in (item, f"{index.split_names[0]}/{item}")
        for flag, item in zip(flags, ids, strict=True)
    ]
    return np.where(own, items, NOWHERE)


def store_claim(database: sqlite3.Connection, claim: Claim, own: dict[int, str]) -> None:
    """`own` has the ID of each open split."""
    splits = as_json(list(own.values()) if claim.split is None else [own[claim.split]])
    database.executemany(
        f"UPDATE flags SET split = ?, deletion = {_FIRST_DELETION} WHERE key = ?",
        ((own[number], origin) for origin, number in claim.flags.items()),
    )
    fields = columns(Flag).removesuffix(", split")
    database.executemany(
        f"INSERT INTO flags ({fields}, split, origin, deletion) "
        f"SELECT {fields}, ?, origin, {_FIRST_DELETION} FROM flags WHERE key = ?",
        ((own[number], origin) for origin, number in claim.copied_flags.items()),
    )
    database.executemany(
        f"UPDATE views SET splits = ?, deletion = {_FIRST_DELETION} WHERE id = ?",
        ((splits, origin) for origin in claim.views),
    )
    fields = "dataset, name, note, view, recipe, versus, created, origin"
    database.executemany(
        f"INSERT INTO views (id, splits, {fields}, deletion) "
        f"SELECT ?, ?, {fields}, {_FIRST_DELETION} FROM views WHERE id = ?",
        ((new_id(), splits, origin) for origin in claim.copied_views),
    )
