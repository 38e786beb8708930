"""Copying saved work: to and from JSON, and from a stored dataset into the open one."""

import dataclasses
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from typing import TypeVar

import msgspec
import numpy as np
from msgspec.structs import astuple, replace

from ..anchors.recipes import parse_recipe
from ..edits.schema import Edit
from ..edits.store import edits_in, insert_edit, whole_edits
from ..edits.targets import is_sound
from ..errors import NotFoundError, RecipeError, SavedError
from ..words import counted, readable
from ..workspace import Workspace
from .claims import (
    Claim,
    NamedWork,
    claim_of,
    may_have_had,
    names_with_work,
    released_name,
    store_claim,
)
from .database import reading, writing
from .decisions import decisions_in, insert_decisions
from .fingerprints import NOWHERE, locate
from .flags import box_in, flagged, flags_in, insert_flags
from .identity import decoded, store_split, stored_splits
from .schema import Decision, Flag, SavedView, StoredSplit
from .scope import adding_to, scope_of
from .views import insert_view, views_in

FORMAT_VERSION = 3  # version 1 has no splits, and version 2 only views and plain flags
MAX_BYTES = 256 << 20

T = TypeVar("T", SavedView, Flag, Edit, Decision, StoredSplit)


class _File(msgspec.Struct):
    anchorscope: int
    dataset: str | None = None  # its name, if the file is the export of one dataset
    views: list[msgspec.Raw] = []
    flags: list[msgspec.Raw] = []
    edits: list[msgspec.Raw] = []
    decisions: list[msgspec.Raw] = []
    splits: list[msgspec.Raw] = []


@dataclass(frozen=True)
class ImportResult:
    views: int  # that were not here already
    flags: int
    problems: list[str]
    summary: str
    # The dataset of a file that was not imported, since it does not seem to be the open one.
    other_dataset: str | None = None
    edits: int = 0


def export_saved(of: Workspace | str | None) -> bytes:
    """Return as JSON the saved work of a dataset, of all that have had a name, or of all."""
    scope = scope_of(of) if isinstance(of, Workspace) else None
    with reading() as database:
        splits = stored_splits(database)
        views, flags = views_in(database, scope), list(flags_in(database, scope).values())
        edits = whole_edits(database, scope.found.splits if scope else None)
        decisions = decisions_in(database, scope.found.splits if scope else None)
    if isinstance(of, str):
        named = {split.id for split in splits if of in split.names}
        views = [view for view in views if view.dataset == of or named.intersection(view.splits)]
        flags = [flag for flag in flags if flag.dataset == of or flag.split in named]
        edits = [edit for edit in edits if edit.dataset == of or named.intersection(edit.splits)]
        decisions = [own for own in decisions if own.flag.dataset == of or own.flag.split in named]
    used = {flag.split for flag in flags} | {key for view in views for key in view.splits}
    used |= {key for edit in edits for key in edit.splits} | {own.flag.split for own in decisions}
    document = {
        "anchorscope": FORMAT_VERSION,
        "dataset": scope and scope.identity.name,
        "views": views,
        "flags": flags,
        "edits": edits,
        "decisions": decisions,
        "splits": [replace(split, place=None, created=0) for split in splits if split.id in used],
    }
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


@dataclass
class _ImportedFile:
    dataset: str | None = None
    views: list[SavedView] = field(default_factory=list)
    flags: list[Flag] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    splits: dict[str, StoredSplit] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        every: list[SavedView | Flag | Edit] = [*self.views, *self.flags, *self.edits]
        every += [decision.flag for decision in self.decisions]
        return sorted({each.dataset for each in every})

    def result(
        self, views: int, flags: int, edits: int, decisions: int, names: list[str]
    ) -> ImportResult:
        parts = [counted(views, "view"), counted(flags, "flag")]
        parts += [counted(edits, "edit")] * bool(self.edits)
        parts += [counted(decisions, "decision")] * bool(self.decisions)
        summary = f"Added {', '.join(parts[:-1])} and {parts[-1]}"
        summary += f", for {', '.join(names)}." if names else "."
        return ImportResult(views, flags, self.problems, summary, edits=edits)


def import_saved(text: str, file_name: str) -> ImportResult:
    """Add each record for the dataset that it names, which gets it when it is next opened.

    Nothing that is here is changed, so a second import does nothing.
    """
    given = _parse(text, file_name)
    with writing() as database:
        stored = {split.id for split in stored_splits(database)}
        for key in given.splits.keys() - stored:
            store_split(database, replace(given.splits[key], place=None, created=time.time()))

        # A record with a name alone may have been claimed since an earlier import of it.
        def view_keys(view: SavedView) -> list[Hashable]:
            return [(_content(view), owner) for owner in (*view.splits, view.id, view.dataset)]

        seen = {key for view in views_in(database, None) for key in view_keys(view)}
        views = []
        for view in given.views:
            if seen.isdisjoint(own := view_keys(view)[: -1 if view.splits else None]):
                views.append(view)
                seen.update(own)
        present = flags_in(database, None).values()
        seen = {astuple(each) for flag in present for each in (flag, replace(flag, split=None))}
        flags = _unseen(((astuple(flag), flag) for flag in given.flags), seen)
        for view in reversed(views):
            insert_view(database, view)
        insert_flags(database, flags)
        edits = 0
        for edit in given.edits:
            if all(own.id != edit.id for own in edits_in(database, edit.splits).values()):
                insert_edit(database, edit)
                edits += 1
        decisions = insert_decisions(database, given.decisions)
    return given.result(len(views), _count(flags), edits, decisions, given.names)


def import_into(
    workspace: Workspace, text: str, file_name: str, only_own: bool = False
) -> ImportResult:
    """Add a file's records to an open dataset, under whatever name they were saved.

    From a file of several datasets, only this one's are taken. With `only_own`, the file of one
    other dataset is not imported either.
    """
    given, workspace = _parse(text, file_name), workspace.unedited
    scope = scope_of(workspace)
    identity = scope.identity
    is_one_dataset = bool(given.dataset) or (len(given.names) == 1 and not _repeats_a_split(given))
    numbers = {
        key: scope.found.numbers.get(key, identity.number_of(split, in_place=False))
        for key, split in given.splits.items()
    }
    # Where the file has this very dataset, other splits with its images are those of copies.
    if not is_one_dataset and not scope.found.splits.keys().isdisjoint(numbers):
        numbers = {key: scope.found.numbers.get(key) for key in numbers}
    names = {*identity.names, released_name(identity)}

    def is_own(name: str, splits: Iterable[str | None]) -> bool:
        own = [numbers[key] is not None for key in splits if key]
        return any(own) if own else name in names

    views = [view for view in given.views if is_own(view.dataset, view.splits)]
    flags = [flag for flag in given.flags if is_own(flag.dataset, [flag.split])]
    edits = [edit for edit in given.edits if is_own(edit.dataset, edit.splits)]
    has_decisions = any(is_own("", [own.flag.split]) for own in given.decisions)
    if is_one_dataset and not (views or flags or edits or has_decisions):
        if only_own and given.names:
            return ImportResult(0, 0, given.problems, "Nothing was added.", given.names[0])
        views, flags, edits = given.views, given.flags, given.edits
        numbers = {key: _same_split(workspace, split) for key, split in given.splits.items()}
    elif is_one_dataset:  # its splits that are not open here must not land on these images
        views = given.views
        flags = [flag for flag in given.flags if not flag.split or numbers[flag.split] is not None]
    edits = [edit for edit in edits if any(numbers.get(key) is not None for key in edit.splits)]
    decisions = [own for own in given.decisions if numbers.get(own.flag.split or "") is not None]
    left = len(given.views) + _count(given.flags) - len(views) - _count(flags)
    if left := left + len(given.edits) - len(edits) + len(given.decisions) - len(decisions):
        given.problems.append(
            f"{file_name}: {counted(left, 'record')} of another dataset or split "
            f"{'is' if left == 1 else 'are'} left out. Open that one, and import the file there."
        )
    views, placed = _missing(workspace, views, flags, numbers)
    edits = _missing_edits(workspace, edits)
    decisions = _missing_decisions(workspace, decisions)
    flags = _add(workspace, views, placed, edits, decisions, numbers)
    return given.result(len(views), _count(flags), len(edits), len(decisions), [workspace.name])


_Placed = tuple[Flag, int | None]  # with the open split that it goes to, if that is known


def _missing(
    workspace: Workspace,
    views: list[SavedView],
    flags: list[Flag],
    numbers: Mapping[str, int | None],
) -> tuple[list[SavedView], list[_Placed]]:
    """Return the records that a dataset lacks. `numbers` has the open split of each stored one."""

    def flag_key(flag: Flag, item: int, row: int) -> Hashable:
        place = (flag.image, flag.item, flag.object, flag.box) if item == NOWHERE else (item, row)
        return place, flag.own_box, flag.label, flag.statement

    found, scope = flagged(workspace), scope_of(workspace)
    seen = set(map(flag_key, found.flags, found.items.tolist(), found.objects.tolist()))
    placed = []
    for key in dict.fromkeys(flag.split for flag in flags):
        own, number = [flag for flag in flags if flag.split == key], numbers[key] if key else None
        items, objects = locate(workspace, own, number)
        for flag, item, row in zip(own, items.tolist(), objects.tolist(), strict=True):
            split = number if item == NOWHERE else int(workspace.index.item_splits[item])
            placed.append((flag_key(flag, item, row), (flag, split)))
    with reading() as database:
        present = set(map(_content, views_in(database, scope)))
    return _unseen(((_content(view), view) for view in views), present), _unseen(placed, seen)


def _missing_edits(workspace: Workspace, edits: list[Edit]) -> list[Edit]:
    own = scope_of(workspace).found.splits
    with reading() as database:
        present: set[Hashable] = {edit.id for edit in edits_in(database, own).values()}
    return _unseen(((edit.id, edit) for edit in edits), present)


def _missing_decisions(workspace: Workspace, decisions: list[Decision]) -> list[Decision]:
    """One that was withdrawn here stays so."""
    own = scope_of(workspace).found.splits
    with reading() as database:
        present: set[Hashable] = {each.id for each in decisions_in(database, own, withdrawn=True)}
    return _unseen(((decision.id, decision) for decision in decisions), present)


def _add(
    workspace: Workspace,
    views: list[SavedView],
    placed: list[_Placed],
    edits: list[Edit],
    decisions: list[Decision],
    numbers: Mapping[str, int | None],
) -> list[Flag]:
    with adding_to(workspace) as (database, splits):
        here = {key: splits[number] for key, number in numbers.items() if number is not None}
        for edit in edits:
            keys = [here.get(key, "") for key in edit.splits]
            insert_edit(database, replace(edit, dataset=workspace.name, splits=keys))
        for decision in decisions:
            flag = replace(
                decision.flag, dataset=workspace.name, split=here[str(decision.flag.split)]
            )
            insert_decisions(database, [replace(decision, flag=flag)])
        for view in reversed(views):
            insert_view(database, replace(view, dataset=workspace.name, splits=[*splits.values()]))
        flags = [
            replace(flag, dataset=workspace.name, split=splits[own or 0]) for flag, own in placed
        ]
        insert_flags(database, flags)
    return flags


@dataclass(frozen=True)
class Offer:
    """Stored work that may be the open dataset's, but is not shown in it."""

    id: str
    dataset: str  # its path, or its name if no path is known
    has_only_name: bool  # it is from version 1, and no dataset has claimed it
    views: int
    flags: int
    edits: int = 0
    decisions: int = 0


def offers(workspace: Workspace) -> list[Offer]:
    """List the work that was saved on the same images, or by version 1 under another name."""
    return [offer for offer, _ in _offers(workspace)]


def accept(workspace: Workspace, offer_id: str) -> None:
    """Add the work of an offer to the dataset."""
    for offer, add in _offers(workspace):
        if offer.id == offer_id:
            add()
            return
    raise NotFoundError("That work is no longer offered. It may have been added already.")


def _offers(workspace: Workspace) -> Iterator[tuple[Offer, Callable[[], object]]]:
    scope, workspace = scope_of(workspace), workspace.unedited
    with reading() as database:
        by_place = defaultdict(list)
        for stored in stored_splits(database):
            if stored.id not in scope.found.splits:
                place = None if stored.is_named else stored.place
                by_place[decoded(place.path) if place else stored.names[0]].append(stored)
        all_views, all_flags = views_in(database, None), flags_in(database, None)
        names = names_with_work(database).keys() - scope.names
        named = [NamedWork.read(database, name, scope.found.splits) for name in sorted(names)]

    for where, splits in by_place.items():
        numbers = {stored.id: scope.identity.number_of(stored, in_place=True) for stored in splits}
        keys = {key for key, number in numbers.items() if number is not None}
        views = [view for view in all_views if keys.intersection(view.splits)]
        flags = [flag for flag in all_flags.values() if flag.split in keys]
        views, placed = _missing(workspace, views, _on_images_here(workspace, flags), numbers)
        with reading() as database:
            edits, decisions = whole_edits(database, keys), decisions_in(database, keys)
        edits, decisions = (
            _missing_edits(workspace, edits),
            _missing_decisions(workspace, decisions),
        )
        if views or placed or edits or decisions:
            counts = len(views), _count([flag for flag, _ in placed]), len(edits), len(decisions)
            offer = Offer(splits[0].id, readable(str(where)), False, *counts)
            yield offer, partial(_add, workspace, views, placed, edits, decisions, numbers)

    for work in named:
        claim = claim_of(scope.identity, work, {})
        views = [view for view in all_views if view.id in claim.views]
        flags = [flag for key, flag in all_flags.items() if key in work.flags and not flag.split]
        is_likely = claim.fits or (claim.fits is None and bool(claim.flags or not flags))
        if (views or flags) and (is_likely or may_have_had(scope.identity, work.name)):
            offer = Offer(f"name {work.name}", work.name, True, len(views), _count(flags))
            yield offer, partial(_claim, workspace, work, claim)


def _on_images_here(workspace: Workspace, flags: list[Flag]) -> list[Flag]:
    """Leave out the flags of images that a subset lacks, which would only be orphans in it."""
    images = [replace(flag, object=None) for flag in flags]
    found = np.zeros(len(flags), np.bool_)
    for split in range(len(workspace.index.split_names)):
        found |= locate(workspace, images, split)[0] != NOWHERE
    return list(compress(flags, found))


def _claim(workspace: Workspace, work: NamedWork, claim: Claim) -> None:
    """Take the user's word that a name's work is this dataset's, even if all are orphans."""
    orphans = {key: 0 for key, owners in work.flag_owners.items() if None in owners}
    with adding_to(workspace) as (database, splits):
        store_claim(database, dataclasses.replace(claim, flags=claim.flags or orphans), splits)


def _repeats_a_split(given: _ImportedFile) -> bool:
    """Whether it may hold two datasets of one name."""
    return len({split.split for split in given.splits.values()}) < len(given.splits)


def _same_split(workspace: Workspace, stored: StoredSplit) -> int | None:
    names = workspace.index.split_names
    return names.index(stored.split) if stored.split in names else None


R = TypeVar("R")


def _unseen(records: Iterable[tuple[Hashable, R]], seen: set[Hashable]) -> list[R]:
    return list({key: record for key, record in records if key not in seen}.values())


def _count(flags: list[Flag]) -> int:
    """Count flags as they are shown, each with all its notes."""
    return len({(flag.split, flag.item, flag.object, flag.own_box, flag.label) for flag in flags})


def _content(view: SavedView) -> Hashable:
    """Return what a view shows and says. Its ID may have changed in an earlier import."""
    return view.name, view.note, view.view, view.recipe, view.versus, view.created


def _parse(text: str, file_name: str) -> _ImportedFile:
    try:
        document = msgspec.json.decode(text, type=_File)
    except (msgspec.DecodeError, RecursionError) as error:
        raise SavedError(
            f"{file_name}: this is not a file of saved views and flags ({error}). "
            "Give one that Anchorscope exported."
        ) from error
    if document.anchorscope > FORMAT_VERSION:
        raise SavedError(f"{file_name}: a later Anchorscope wrote this file. Upgrade to read it.")
    given = _ImportedFile(document.dataset)
    given.views = _read(document.views, SavedView, f"{file_name}: views", given.problems)
    given.flags = _read(document.flags, Flag, f"{file_name}: flags", given.problems)
    given.edits = _read(document.edits, Edit, f"{file_name}: edits", given.problems)
    for split in _read(document.splits, StoredSplit, f"{file_name}: splits", given.problems):
        given.splits[split.id] = replace(split, place=None)
    # A record whose split is missing still has its dataset's name.
    for view in given.views:
        view.splits = [key for key in view.splits if key in given.splits]
    for edit in given.edits:
        edit.splits = [key if key in given.splits else "" for key in edit.splits]
    for flag in given.flags:
        flag.split = flag.split if flag.split in given.splits else None
    for decision in _read(document.decisions, Decision, f"{file_name}: decisions", given.problems):
        if decision.flag.split in given.splits:
            given.decisions.append(decision)
        else:
            given.problems.append(
                f"{file_name}: the decision {decision.id} is left out: its split is missing."
            )
    return given


def _read(raws: list[msgspec.Raw], kind: type[T], place: str, problems: list[str]) -> list[T]:
    records = []
    for number, raw in enumerate(raws):
        try:
            record = msgspec.json.decode(raw, type=kind)
            if isinstance(record, SavedView):
                for recipe in filter(None, (record.recipe, record.versus)):
                    parse_recipe(recipe)
            elif isinstance(record, Flag) and record.own_box is not None:
                box_in(record.own_box)
            elif isinstance(record, Decision) and record.box:
                box_in(record.box)
            elif isinstance(record, Edit) and not is_sound(record):
                raise SavedError("its steps are damaged")
            records.append(record)
        except (msgspec.DecodeError, RecipeError, SavedError) as error:
            problems.append(f"{place}[{number}] is left out: {str(error).rstrip('.')}.")
    return records
