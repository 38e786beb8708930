"""The changes between two versions of a dataset: a list of them, their counts and their table."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.index import Index, whole
from ..core.selection import Selection
from ..core.splits import RowMask, Rows
from ..errors import DatasetError
from ..formats.naming import split_in
from ..progress import Progress, no_progress
from ..words import counted
from ..workspace import Workspace
from .images import pair_images, split_keys
from .objects import ObjectPairing
from .pairs import Keys, Pairs, shared_codes
from .rounding import Rounding
from .shapes import ShapeComparison, ShapeHashes

Kind = Literal[
    "added", "removed", "relabelled", "moved", "image-added", "image-removed", "split-changed"
]
KINDS: tuple[Kind, ...] = get_args(Kind)
PARTS = ("box", "mask", "keypoints")  # of an object, that can move


class Changes(NamedTuple):
    """Changes of one kind, as rows of the two indexes. A side that has no such row is -1."""

    old_items: Rows
    new_items: Rows
    old_objects: Rows
    new_objects: Rows
    parts: Rows  # the first of `PARTS` that has moved, or -1

    @property
    def size(self) -> int:
        return len(self.parts)

    def where(self, chosen: RowMask | Rows) -> "Changes":
        return Changes(*(each[chosen] for each in self))


@dataclass(frozen=True)
class CategoryChange:
    change: Literal["added", "removed", "renamed", "merged"]
    old: str | None
    new: str | None


@dataclass(frozen=True, eq=False)
class Diff:
    """An object that was both relabelled and moved is among the changes of both kinds."""

    old: Workspace
    new: Workspace
    changes: dict[Kind, Changes]
    paired_images: int
    unchanged: int  # objects, or images where each has one label
    notes: list[str] = field(default_factory=list)  # on what could not be compared

    @property
    def nbytes(self) -> int:
        """An edited index counts too, since it may have been made for this diff alone."""
        edited = [each.index.objects for each in (self.old, self.new) if each.is_edited]
        return sum(own.nbytes for each in (edited, *self.changes.values()) for own in each)

    def labels(self, changes: Changes) -> tuple[Rows, Rows]:
        """Return the row of each change's old category and of its new one, or -1."""
        if self.new.index.has_objects:
            old, new = self.old.index.object_categories, self.new.index.object_categories
            return _at(old, changes.old_objects), _at(new, changes.new_objects)
        old, new = self.old.index.item_categories, self.new.index.item_categories
        return _at(old, changes.old_items), _at(new, changes.new_items)

    def splits(self, changes: Changes) -> tuple[Rows, Rows]:
        old, new = self.old.index.item_splits, self.new.index.item_splits
        return _at(old, changes.old_items), _at(new, changes.new_items)

    @cached_property
    def categories(self) -> list[CategoryChange]:
        """A category that is gone was renamed or merged if nearly all its labels went to one other.

        Formats differ in whether they list unused categories, so between two those do not count.
        """
        old, new = self.old.index, self.new.index
        before, after = self.labels(self.changes["relabelled"])
        heirs: dict[str, str | None] = {}
        successors = _successors(old, new)
        for row in _only_in(old, new):
            if successors is not None:
                heirs[old.category_names[row]] = successors[row]
                continue
            went = np.bincount(after[(before == row) & (after >= 0)], minlength=1)
            is_whole = went.max() > 0.9 * went.sum()
            heirs[old.category_names[row]] = new.category_names[went.argmax()] if is_whole else None
        fresh = [new.category_names[row] for row in _only_in(new, old)]
        taken = list(heirs.values())

        def change(name: str, heir: str | None) -> CategoryChange:
            if heir is None:
                return CategoryChange("removed", name, None)
            is_renamed = heir in fresh and taken.count(heir) == 1
            return CategoryChange("renamed" if is_renamed else "merged", name, heir)

        added = [CategoryChange("added", None, name) for name in fresh if name not in taken]
        return [*map(change, heirs, taken), *added]

    def table(self) -> pa.Table:
        """Return a row for each change. `anchorscope.diff` describes the columns."""
        sizes = [each.size for each in self.changes.values()]
        every = Changes(*map(np.concatenate, zip(*self.changes.values(), strict=True)))
        columns = {
            "change": pa.array(list(self.changes)).take(np.repeat(np.arange(len(sizes)), sizes)),
            "part": _taken(pa.array(PARTS), every.parts),
        }
        sides = ("old", "new"), (self.old.index, self.new.index), every[:2], every[2:4]
        for side, index, items, objects, labels in zip(*sides, self.labels(every), strict=True):
            columns |= {
                f"{side}_item_id": _taken(index.items["id"], items),
                f"{side}_file_name": _taken(index.items["file_name"], items),
                f"{side}_split": _taken(index.items["split"], items).cast(pa.string()),
                f"{side}_object_id": _taken(index.objects["id"], objects),
                f"{side}_category": _taken(index.categories["name"], labels),
                f"{side}_crowd": _taken(index.objects["crowd"], objects),
                f"{side}_bbox": _taken(index.objects["bbox"], objects).cast(pa.list_(pa.float64())),
            }
        table = pa.table(columns)
        of_categories = [
            {"change": f"category-{own.change}", "old_category": own.old, "new_category": own.new}
            for own in self.categories
        ]
        return pa.concat_tables([table, pa.Table.from_pylist(of_categories, table.schema)])


def _at(values: Rows, rows: Rows) -> Rows:
    return np.append(values, -1)[rows]


def _taken(values: pa.Array | pa.ChunkedArray, rows: Rows) -> pa.Array:
    return values.take(pa.array(rows, mask=rows < 0))


def _successors(old: Index, new: Index) -> list[str | None] | None:
    """If `new` is `old` with its edits, return what those have made of each category."""
    if not (new.origin and new.origin.index.version == old.version):
        return None
    rows = new.origin.new_categories.tolist()
    return [new.category_names[row] if row >= 0 else None for row in rows]


def _only_in(index: Index, other: Index) -> Iterator[int]:
    labels = index.object_categories if index.has_objects else index.item_categories
    uses = np.bincount(labels + 1, minlength=len(index.categories) + 1)[1:]
    known = set(other.category_names)
    for row, name in enumerate(index.category_names):
        if name not in known and (uses[row] or index.format == other.format):
            yield row


def compare(old: Selection, new: Selection, progress: Progress = no_progress) -> Diff:
    """Compare two versions whose formats, IDs, order and image sizes may all differ."""
    before, after = old.index, new.index
    if old.workspace.unedited.index.version == new.workspace.unedited.index.version:
        return _compare_by_ids(old, new)
    if before.has_objects != after.has_objects:
        boxed, labelled = (old, new) if before.has_objects else (new, old)
        raise DatasetError(
            f"{boxed.workspace.name} has objects, and {labelled.workspace.name} has one label for "
            "each image, so they cannot be compared. Give two versions of one dataset."
        )
    images = pair_images(old, new, progress)
    rounding = Rounding.between(before, after, images.partners)
    labels = _in_new_categories(before, after)[before.object_categories]
    pairing = ObjectPairing(before, after, images.partners, labels, rounding)
    hashes = ShapeHashes.of(before, progress), ShapeHashes.of(after, progress)
    objects = Pairs.among(old.object_mask, new.object_mask)
    pairing.pair(objects, (hashes[0].masks, hashes[1].masks), progress)
    was, now = objects.rows
    parts = np.where(pairing.same_boxes(was, now), -1, PARTS.index("box"))
    shapes = ShapeComparison(*hashes, rounding)
    keeps_label = labels[was] == after.object_categories[now]  # keypoints belong to a category
    for part, differ, applies in (
        ("mask", shapes.masks_differ, True),
        ("keypoints", shapes.keypoints_differ, keeps_label),
    ):
        still = np.flatnonzero((parts < 0) & applies)
        parts[still[differ(was[still], now[still], progress)]] = PARTS.index(part)
    notes = [*_rounding_notes(pairing, was[parts < 0], now[parts < 0])]
    held = {name: [getattr(each, name).any() for each in hashes] for name in ("masks", "keypoints")}
    held["rotated boxes"] = [before.has_rotated_boxes, after.has_rotated_boxes]
    held["splits"] = [_has_splits(before), _has_splits(after)]
    for name, (had, has) in held.items():
        if had != has and len(images.rows[0]):
            side = "old" if had else "new"
            notes.append(f"Only the {side} version has {name}, so they are not compared.")
    splits = split_keys(before, after)
    if not all(held["splits"]):
        splits = np.zeros_like(splits[0]), np.zeros_like(splits[1])
    return _listed(old.workspace, new.workspace, images, objects, parts, splits, notes)


def _rounding_notes(pairing: ObjectPairing, was: Rows, now: Rows) -> Iterator[str]:
    """Say what was overlooked in the pairs of objects that count as unmoved."""
    is_resized = (pairing.rounding.scale != 1).any(axis=1) & (pairing.image_partners >= 0)
    if is_resized.any():
        resized = counted(int(is_resized.sum()), "image")
        yield f"{resized} changed size. Their objects are compared in fractions of the image."
    gaps = abs(pairing.old.boxes_xywh.take(was, 0) - pairing.new.boxes_xywh.take(now, 0))
    rounded = (gaps >= 0.5).any(axis=1) & ~is_resized[pairing.old.object_items[was]]
    if rounded.any():
        yield (
            f"Rounding explains differences of up to {gaps[rounded].max():.1f} px in "
            f"{counted(int(rounded.sum()), 'object')}, so those do not count as moves."
        )


def _compare_by_ids(old: Selection, new: Selection) -> Diff:
    """Compare two states of one source, whose IDs are stable. Nothing is taken for rounding."""

    def paired(before: pa.Table, after: pa.Table, pairs: Pairs) -> Pairs:
        if (ids := whole(before, "id")).equals(whole(after, "id")):
            places = np.arange(len(before))
        else:
            places = pc.index_in(ids, whole(after, "id")).fill_null(-1).to_numpy()
        pairs.add(np.flatnonzero(places >= 0), places[places >= 0])
        return pairs

    before, after = old.index, new.index
    images = paired(before.items, after.items, Pairs.among(old.item_mask, new.item_mask))
    objects = paired(before.objects, after.objects, Pairs.among(old.object_mask, new.object_mask))
    was, now = before.boxes_xywh[objects.rows[0]], after.boxes_xywh[objects.rows[1]]
    if before.has_rotated_boxes:
        was, now = (
            index.outlines(rows).reshape(-1, 8)
            for index, rows in zip((before, after), objects.rows, strict=True)
        )
    same = ((was == now) | np.isnan(was) & np.isnan(now)).all(axis=1)
    codes = shared_codes(pa.array(before.split_names, "str"), pa.array(after.split_names, "str"))
    splits = codes[0][before.item_splits], codes[1][after.item_splits]
    parts = np.where(same, -1, PARTS.index("box"))
    return _listed(old.workspace, new.workspace, images, objects, parts, splits, [])


def _has_splits(index: Index) -> bool:
    """A lone split is named after its file, such as `v2`, unless that says `train` or the like."""
    return len(index.split_names) > 1 or any(map(split_in, index.split_names))


def _in_new_categories(old: Index, new: Index) -> Rows:
    """Return each old category's row among the new ones, or -2. Row -1, for no label, gives -1."""
    rows = {name: row for row, name in enumerate(new.category_names)}
    return np.array([*(rows.get(name, -2) for name in old.category_names), -1])


def _listed(
    old: Workspace,
    new: Workspace,
    images: Pairs,
    objects: Pairs,
    parts: Rows,
    splits: Keys,
    notes: list[str],
) -> Diff:
    """`parts` says what has moved in each pair of objects, and `splits` numbers each image's."""
    before, after = old.index, new.index

    def changes(count: int, **given: Rows) -> Changes:
        none = np.broadcast_to(np.int64(-1), count)
        return Changes(*(given.get(name, none) for name in Changes._fields))

    (gone_items, fresh_items), (gone, fresh) = images.free, objects.free
    (was, now), (was_items, now_items) = objects.rows, images.rows
    origins = np.full(len(after.items), -1)
    origins[now_items] = was_items
    kept_images = changes(len(was_items), old_items=was_items, new_items=now_items)
    kept = Changes(before.object_items[was], after.object_items[now], was, now, parts)
    renumbered = _in_new_categories(before, after)
    if after.has_objects:
        labelled = kept._replace(parts=changes(len(was)).parts)
        relabelled = renumbered[before.object_categories[was]] != after.object_categories[now]
        if {before.format, after.format} == {"coco"} or before.format == after.format:
            relabelled |= before.crowd[was] != after.crowd[now]
        unchanged = ~relabelled & (parts < 0)
    else:
        labelled = kept_images
        relabelled = (
            renumbered[before.item_categories[was_items]] != after.item_categories[now_items]
        )
        unchanged = ~relabelled
    homes, former = after.object_items[fresh], before.object_items[gone]
    found: dict[Kind, Changes] = {
        "added": changes(len(fresh), old_items=origins[homes], new_items=homes, new_objects=fresh),
        "removed": changes(
            len(gone), old_items=former, new_items=images.partners[former], old_objects=gone
        ),
        "relabelled": labelled.where(relabelled),
        "moved": kept.where(parts >= 0),
        "image-added": changes(len(fresh_items), new_items=fresh_items),
        "image-removed": changes(len(gone_items), old_items=gone_items),
        "split-changed": kept_images.where(splits[0][was_items] != splits[1][now_items]),
    }
    return Diff(old, new, found, len(was_items), int(unchanged.sum()), notes)
