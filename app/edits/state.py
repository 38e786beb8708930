"""What a list of edits has made of each of the source's rows.

Nothing is taken out here, and added objects follow the source's. So a row means one thing for good.
"""

from copy import copy
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from ..core.index import Edited, Index
from ..core.splits import RowMask, Rows
from .schema import CategoryKey, Step
from .shapes import Shape, clipped, measured, moved, with_box, with_corners
from .targets import ADDED, CONFLICT

GONE = -1  # in place of the category that another is merged into


class Effect(NamedTuple):
    """What came of a step's targets. A step about a category has that as its one target."""

    rows: Rows  # that it changed, or added
    conflicts: Rows  # the places of those that have changed in the source
    inactive: int  # that are removed by an earlier edit, or were added by one that is undone


class Added(NamedTuple):
    id: str
    item: int
    category: int  # its first


def source_key(source: Index, name: str) -> CategoryKey:
    """Plain images have a model's classes only while it is attached, so an edit makes its own."""
    return CategoryKey(name, "model") if source.format == "images" else CategoryKey(name)


class State:
    def __init__(self, source: Index) -> None:
        self.source = source
        self.keys = [source_key(source, name) for name in source.category_names]
        self.names = list(source.category_names)
        self.merged_into = list(range(len(self.names)))  # itself, another, or `GONE`
        self.split_names = list(source.split_names)
        self.item_splits = source.item_splits.astype(np.int32)
        self.item_categories = source.item_categories.astype(np.int32)
        self.item_edits = np.zeros(len(source.items), np.uint8)
        self.object_categories = source.object_categories.astype(np.int32)
        self.object_edits = np.zeros(len(source.objects), np.uint8)
        self.added: list[Added] = []
        self.added_rows: dict[str, int] = {}
        self.shapes: dict[int, Shape] = {}

    def copy(self) -> Self:
        own = copy(self)
        vars(own).update(
            {key: copy(value) for key, value in vars(self).items()}, source=self.source
        )
        return own

    @property
    def live_categories(self) -> list[int]:
        return [row for row, into in enumerate(self.merged_into) if into == row]

    def category_now(self, row: int) -> int:
        """Follow a category through its merges."""
        while row != GONE and self.merged_into[row] != row:
            row = self.merged_into[row]
        return row

    def items_of(self, objects: Rows) -> Rows:
        count = len(self.source.objects)
        items = np.empty(len(objects), np.int32)
        is_own = objects < count
        items[is_own] = self.source.object_items[objects[is_own]]
        items[~is_own] = [self.added[row - count].item for row in objects[~is_own].tolist()]
        return items

    def is_present(self, rows: Rows, of_objects: bool) -> RowMask:
        if not of_objects:
            return np.asarray(self.item_edits[rows] < Edited.REMOVED)
        in_image = self.is_present(self.items_of(rows), False)
        return np.asarray(in_image & (self.object_edits[rows] < Edited.REMOVED))

    def apply(self, step: Step, found: Rows | None) -> Effect:
        """Carry out a step. `found` has its targets' rows, as `find_targets` gives them."""
        if found is None or step.targets is None:
            nothing = np.empty(0, np.int32)
            return Effect(nothing, nothing if self._change_category(step) else np.zeros(1, int), 0)
        of_objects, rows = step.targets.of_objects, found.copy()
        rows[found == ADDED] = [self.added_rows.get(each, ADDED) for each in step.targets.added]
        places = np.flatnonzero(rows >= 0)
        places = places[self.is_present(rows[places], of_objects)]
        inactive = int(np.count_nonzero((rows >= 0) | (rows == ADDED))) - len(places)
        category = self._category(step.category) if step.category and len(places) else GONE
        if step.category and category == GONE:
            rows[places], places = CONFLICT, places[:0]
        conflicts, rows = np.flatnonzero(rows == CONFLICT), rows[places]
        edits = self.object_edits if of_objects else self.item_edits
        if step.kind == "relabel":
            (self.object_categories if of_objects else self.item_categories)[rows] = category
            edits[rows] |= np.uint8(Edited.RELABELLED)
        elif step.kind == "remove":
            edits[rows] |= np.uint8(Edited.REMOVED)
        elif step.kind == "move" and step.name and len(rows):
            if step.name not in self.split_names:
                self.split_names.append(step.name)
            self.item_splits[rows] = self.split_names.index(step.name)
            edits[rows] |= np.uint8(Edited.CHANGED_SPLIT)
        elif step.kind == "add":
            rows = self._add(step, places, rows, category)
        elif step.kind in ("box", "clip"):
            for place, row, item in np.stack([places, rows, self.items_of(rows)], 1).tolist():
                self._reshape(step, place, row, self.source.size_wh(item))
        return Effect(rows, conflicts, inactive)

    def _category(self, key: CategoryKey) -> int:
        """Return a category to label with. Whichever edit first uses a new one makes it."""
        if key not in self.keys:
            if not key.made_by:
                return GONE
            row = len(self.keys)
            self.merged_into.append(self._named(key.name, row))
            self.keys.append(key)
            self.names.append(key.name)
        row = self.keys.index(key)
        while self.merged_into[row] not in (row, GONE):
            row = self.merged_into[row]
        if self.merged_into[row] == GONE:  # it was removed while this edit was undone
            self.merged_into[row] = self._named(self.names[row], row)
        return self.merged_into[row]

    def _named(self, name: str | None, default: int) -> int:
        return next((row for row in self.live_categories if self.names[row] == name), default)

    def _change_category(self, step: Step) -> bool:
        """Return False for a conflict."""
        if not step.subject or not (step.subject in self.keys or step.subject.made_by):
            return False
        if step.subject not in self.keys:  # the edits that made it are undone
            return True
        row = self.keys.index(step.subject)
        if self.merged_into[row] != row:  # an earlier edit has merged or removed it
            return True
        labels = (
            (self.item_categories, self.item_edits),
            (self.object_categories, self.object_edits),
        )
        if step.kind == "rename" and step.name and self._named(step.name, row) == row:
            self.names[row] = step.name
        elif (
            step.kind == "merge" and step.category and (into := self._category(step.category)) >= 0
        ):
            self.merged_into[row] = into
            for categories, edits in labels:
                rows = np.flatnonzero(categories == row)
                categories[rows] = into
                edits[rows] |= np.uint8(Edited.RELABELLED)
        elif step.kind == "remove-category" and not any(
            self.is_present(np.flatnonzero(categories == row), bool(of_objects)).any()
            for of_objects, (categories, _) in enumerate(labels)
        ):
            self.merged_into[row] = GONE
        else:
            return False
        return True

    def _add(self, step: Step, places: Rows, items: Rows, category: int) -> Rows:
        rows = np.arange(len(items)) + len(self.object_edits)
        for place, item, row in np.stack([places, items, rows], 1).tolist():
            self.added.append(Added(step.ids[place], item, category))
            self.added_rows[step.ids[place]] = row
            size_wh = self.source.size_wh(item)
            shape = _with_members(Shape(step.boxes[place]), step, place, size_wh)
            self.shapes[row] = measured(shape, size_wh)
        self.object_categories = np.append(
            self.object_categories, np.full(len(rows), category, "i4")
        )
        self.object_edits = np.append(self.object_edits, np.full(len(rows), Edited.ADDED, np.uint8))
        return rows

    def _reshape(self, step: Step, place: int, row: int, size_wh: tuple[int, int]) -> None:
        old = self.shapes.get(row) or Shape.of(self.source, row)
        if step.kind == "clip":
            new, mark = clipped(old, size_wh), Edited.CLIPPED
        else:
            box, mark = step.boxes[place], Edited.MOVED
            new = with_box(old, box) if step.only_box else moved(old, box, size_wh)
            new = _with_members(new, step, place, size_wh)
        self.object_edits[row] |= np.uint8(mark if new else Edited.REMOVED)
        if new:
            self.shapes[row] = measured(new, size_wh)


def _with_members(shape: Shape, step: Step, place: int, size_wh: tuple[int, int]) -> Shape:
    members = step.members[place] if step.members else {}
    if corners := members.get("corners"):
        shape = with_corners(shape, corners, size_wh)
    return replace(
        shape,
        segmentation=members.get("segmentation", shape.segmentation),
        keypoints=members.get("keypoints", shape.keypoints),
    )
