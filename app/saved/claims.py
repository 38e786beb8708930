"""Work that has only a dataset's name, as version 1 stored it, and the dataset that it is from.

A flag with a box or with pixels shows which dataset of that name it was set in, and speaks for
the rest of the name's work. A dataset claims what fits it. Since several may fit, one that was
already there when another claimed the work gets a copy of its own.
"""

import re
import sqlite3
from collections.abc import Collection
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
    is_begun: bool  # the dataset has other work that came with the name
    flags: dict[int, Flag]  # by origin
    flag_owners: dict[int, set[str | None]]
    view_owners: dict[str, set[str | None]]

    @classmethod
    def read(cls, database: sqlite3.Connection, name: str, splits: Collection[str]) -> "NamedWork":
        parameters = {"name": name, "splits": as_json(list(splits))}
        named = "dataset = :name AND origin IS NOT NULL"
        own = "IN (SELECT value FROM json_each(:splits))"
        views = f"FROM views LEFT JOIN json_each(splits) AS owner WHERE {named}"
        own_flags = f"SELECT origin FROM flags WHERE {named} AND +split {own}"
        own_views = f"SELECT origin {views} AND owner.value {own}"
        is_begun = database.execute(f"{own_flags} UNION ALL {own_views}", parameters).fetchone()
        work = cls(name, bool(is_begun), {}, {}, {})
        for origin, *fields in database.execute(
            f"SELECT origin, {columns(Flag)} FROM flags "
            f"WHERE {named} AND origin NOT IN ({own_flags})",
            parameters,
        ):
            flag = Flag(*fields)
            work.flags.setdefault(origin, flag)
            work.flag_owners.setdefault(origin, set()).add(flag.split)
        for origin, split in database.execute(
            f"SELECT origin, owner.value {views} AND origin NOT IN ({own_views})", parameters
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
    fits: bool | None  # whether any flagged box is in the dataset; None if no box was flagged

    def __bool__(self) -> bool:
        return any([self.flags, self.views, self.copied_flags, self.copied_views])


def released_name(identity: Identity) -> str:
    """Return the name under which version 1 would look for this dataset's work."""
    return identity.given_name or identity.workspace.numbered_name or identity.workspace.name


def names_with_work(database: sqlite3.Connection) -> dict[str, int]:
    """Count the records that came with each name."""
    rows = database.execute(
        """SELECT dataset, count(*) FROM (
            SELECT dataset, origin FROM flags WHERE origin IS NOT NULL
            UNION SELECT dataset, origin FROM views WHERE origin IS NOT NULL) GROUP BY dataset"""
    )
    return dict(map(tuple, rows))


def may_have_had(identity: Identity, name: str) -> bool:
    """Whether version 1 may have given this name to the dataset, or to one of its splits."""
    if name == released_name(identity) or identity.given_name:
        return name == released_name(identity)
    workspace, own = identity.workspace, re.escape(identity.name)
    folders = [file.partition("/")[0] for file in workspace.index.split_files]
    splits = "|".join(map(re.escape, [*workspace.index.split_names, *folders]))
    is_another_folder = (workspace.source.root.parent / name).exists() and name != identity.name
    return bool(re.fullmatch(rf"{own}(-\d+)?|({own}-)?({splits})", name)) and not is_another_folder


def claim_of(identity: Identity, work: NamedWork, claimed_at: dict[str, float]) -> Claim:
    """Return what the dataset is yet to get of a name's work, if that is its own.

    Args:
        claimed_at: The time at which each stored split was made.
    """
    index = identity.workspace.index
    names = [f"{identity.name}-{split}" for split in index.split_names]
    split = names.index(work.name) if work.name in names else None
    flags = list(work.flags.values())
    items, _ = locate(identity.workspace, flags, split)
    proof_mask = np.array(
        [f.box != f.own_box or f.image.startswith("pixels ") for f in flags], np.bool_
    )
    fits = bool((items[proof_mask] != NOWHERE).any()) if proof_mask.any() else None

    def is_copied(owners: set[str | None]) -> bool:
        times = (claimed_at.get(str(owner), 0) for owner in owners)
        return None not in owners and identity.changed_at < min(times)

    located = {
        origin: int(index.item_splits[item])
        for origin, item in zip(work.flags, items.tolist(), strict=True)
        if item != NOWHERE
    }
    return Claim(
        flags={key: own for key, own in located.items() if None in work.flag_owners[key]},
        views=[key for key, owners in work.view_owners.items() if None in owners],
        copied_flags={key: own for key, own in located.items() if is_copied(work.flag_owners[key])},
        copied_views=[key for key, owners in work.view_owners.items() if is_copied(owners)],
        split=split,
        fits=work.is_begun or fits,
    )


def store_claim(database: sqlite3.Connection, claim: Claim, own: dict[int, str]) -> None:
    """Give the claimed work to the stored splits. `own` has the ID of each open split."""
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
