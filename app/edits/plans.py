"""An edit that is not made yet: its steps, the rows that it is about, and its sentence."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..checks.listings import are_apart
from ..core.splits import Rows
from ..core.tables import has_code, rows_in
from ..errors import EditError, suggest
from ..saved.database import new_id
from ..words import counted, some_of
from ..workspace import Workspace
from .history import save_edit
from .replay import Applied
from .schema import CategoryKey, Edit, Step
from .shapes import clip_box
from .state import source_key
from .targets import pack_targets

_MAX_NAME = 200
_ROUNDING = 0.01  # pixels past an edge, which are not worth clipping
_MAX_BOXES = 100_000  # in one step. Each is worked out again whenever the dataset is opened
_SAID = 3  # steps, in a summary

Members = Sequence[dict[str, Any]]


@dataclass
class Plan:
    """Each method adds a step, unless that would change nothing. Rows are the workspace's."""

    workspace: Workspace
    id: str = field(default_factory=new_id)
    sentences: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what to know before it is made
    label: str = ""  # of a fix's button, which then also sums it up
    is_sketch: bool = False  # only its summary is wanted, so it need not choose among equals
    item_parts: list[Rows] = field(default_factory=list)
    object_parts: list[Rows] = field(default_factory=list)
    _steps: list[tuple[Step, Rows | None, bool]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.index = self.workspace.index

    def __bool__(self) -> bool:
        return bool(self._steps)

    @property
    def summary(self) -> str:
        first, *others = self.sentences or ["Change nothing"]
        return self.label or some_of([first, *(own[0].lower() + own[1:] for own in others)], _SAID)

    @property
    def added_ids(self) -> list[str]:
        return [each for step, _, _ in self._steps for each in step.ids]

    def subjects(self, of_objects: bool) -> Rows:
        """Return the objects that it changes, or the images that it changes or adds to."""
        mask = np.zeros(len(self.index.objects if of_objects else self.index.items), np.bool_)
        for rows in self.object_parts if of_objects else self.item_parts:
            mask[rows] = True
        return np.flatnonzero(mask)

    def save(self, author: str) -> Edit | None:
        """Make the edit, if there is anything to do."""
        for step, rows, of_objects in self._steps:
            step.targets = None if rows is None else pack_targets(self.workspace, rows, of_objects)
        steps = [step for step, _, _ in self._steps]
        return save_edit(self.workspace, self.id, self.summary, steps, author) if steps else None

    def _step(self, step: Step, rows: Rows, of_objects: bool, verb: str, rest: str = "") -> None:
        if len(rows):
            noun = "object" if of_objects else "image"
            noun = "box" if step.kind in ("clip", "box", "add") else noun
            self.sentences.append(f"{verb} {counted(len(rows), noun)} {rest}".strip())
            (self.object_parts if of_objects else self.item_parts).append(rows)
            self._steps.append((step, rows, of_objects))

    def relabel(self, rows: Rows, name: str) -> None:
        """Relabel objects, or the images of a dataset that has one label for each."""
        row, name = self._find_category(name), _checked_name(name, "category")
        rows = rows if row is None else rows[self._labels[rows] != row]
        if len(rows):
            key = self._key(row) if row is not None else self._new_key(name, self._labels[rows[0]])
            step = Step("relabel", category=key)
            self._step(step, rows, self.index.has_objects, "Relabel", f"as {name}")
            self._note_lost_keypoints(self._labels[rows], row)

    def remove_objects(self, rows: Rows) -> None:
        self._step(Step("remove"), rows, True, "Remove")

    def remove_images(self, rows: Rows) -> None:
        if len(rows) == len(self.index.items):
            raise EditError(f"That would remove every image of {self.workspace.name}. Keep one.")
        objects = int(self.index.object_counts[rows].sum())
        self._step(
            Step("remove"),
            rows,
            False,
            "Remove",
            f"with {counted(objects, 'object')}" * bool(objects),
        )

    def move(self, rows: Rows, split: str) -> None:
        """Put images into a split, and take them out of any other that lists them."""
        index, split = self.index, _checked_name(split, "split")
        if "/" in split or "\\" in split or not split.strip("."):
            raise EditError(f"The split {split!r} could not be a folder. Give a name such as val.")
        if split in index.split_names:
            others = [own for name, own in index.split_members.items() if are_apart(name, split)]
            is_elsewhere = index.item_splits != index.split_names.index(split)
            rows = rows[np.logical_or.reduce([is_elsewhere, *others])[rows]]
        elif split not in index.split_members and len(rows):
            self.notes.append(f"{split} is a new split.")
        self._step(Step("move", name=split), rows, False, "Move", f"to {split}")

    def clip(self, rows: Rows) -> None:
        """Clip those of the objects that reach out of their image."""
        index = self.index
        x, y, w, h = index.boxes_xywh[rows].T
        width, height = index.sizes_wh[index.object_items[rows]].T
        reported = index.findings.filter(has_code(index.findings, ("out-of-range",)))
        with np.errstate(all="ignore"):
            is_out = np.maximum.reduce([-x, -y, x + w - width, y + h - height]) > _ROUNDING
            is_lost = ~((x < width) & (y < height) & (x + w > 0) & (y + h > 0) & (w > 0) & (h > 0))
        is_out = (is_out | np.isin(rows, rows_in(reported, "object_row"))) & (w >= 0) & (h >= 0)
        if len(others := np.flatnonzero(is_out)[_MAX_BOXES:]):
            is_out[others] = False
            again = f"Clip again for the other {len(others):,}."
            self.notes.append(f"One edit clips up to {_MAX_BOXES:,} boxes. {again}")
        self._step(Step("clip"), rows[is_out], True, "Clip")
        if lost := int(np.count_nonzero(is_out & is_lost)):
            self.notes.append(f"{counted(lost, 'box')} with no part in the image will be removed.")

    def set_boxes(self, rows: Rows, boxes: Any, only_box: bool, members: Members = ()) -> None:
        """Give objects new boxes, which are cut off at their images' edges."""
        boxes = self._inside(self.index.object_items[rows], boxes)
        step = Step("box", boxes=boxes, only_box=only_box, members=list(members))
        self._step(step, rows, True, "Change")

    def add(self, items: Rows, boxes: Any, name: str, members: Members = ()) -> None:
        """Add an object to each of some images. One that is there already is not added twice."""
        index, boxes = self.index, self._inside(items, boxes)
        row, name = self._find_category(name), _checked_name(name, "category")

        def is_new(item: int, box: Any) -> bool:
            own = index.objects_of(item)
            return not (index.boxes_xywh[own[self._labels[own] == row]] == box).all(axis=1).any()

        new = [k for k, item in enumerate(items.tolist()) if is_new(item, boxes[k])]
        first = len(self.added_ids) + 1
        step = Step(
            "add",
            category=self._new_key(name, -1) if row is None else self._key(row),
            boxes=[boxes[k] for k in new],
            members=[members[k] for k in new] if any(members) else [],
            ids=[f"added-{self.id}-{first + k}" for k in range(len(new))],
        )
        self._step(step, items[new], False, "Add", f"of {name}")

    def rename(self, row: int, name: str) -> None:
        """Rename a category. Under the name of another, it is merged into that one."""
        other, name = self._find_category(name), _checked_name(name, "category")
        if other is not None:
            self.merge(row, other)
        else:
            step = Step("rename", subject=self._key(row), name=name)
            self._category_step(step, row, "Rename", f"to {name}")

    def merge(self, row: int, into: int) -> None:
        if row != into:
            step = Step("merge", subject=self._key(row), category=self._key(into))
            self._category_step(step, row, "Merge", f"into {self.index.category_names[into]}")
            self._note_lost_keypoints(np.array([row]), into)

    def remove_category(self, row: int) -> None:
        """Remove a category, once nothing is labelled with it."""
        step = Step("remove-category", subject=self._key(row))
        self._category_step(step, row, "Remove the category")

    def category_row(self, name: str) -> int:
        if (row := self._find_category(name)) is None:
            hint = suggest(name, self.index.category_names)
            raise EditError(f"{self.workspace.name} has no category {name!r}. {hint}")
        return row

    def _category_step(self, step: Step, row: int, verb: str, rest: str = "") -> None:
        self.sentences.append(f"{verb} {self.index.category_names[row]} {rest}".strip())
        parts = self.object_parts if self.index.has_objects else self.item_parts
        parts.append(np.flatnonzero(self._labels == row))
        self._steps.append((step, None, False))

    @property
    def _labels(self) -> Rows:
        return (
            self.index.object_categories if self.index.has_objects else self.index.item_categories
        )

    def _find_category(self, name: str) -> int | None:
        names = self.index.category_names
        return next((names.index(own) for own in (name, name.strip()) if own in names), None)

    def _key(self, row: int) -> CategoryKey:
        if applied := self.workspace.attached(Applied):
            return applied.state.keys[applied.state.live_categories[row]]
        return source_key(self.index, self.index.category_names[row])

    def _new_key(self, name: str, like: int) -> CategoryKey:
        """A new category has the keypoints of the one it comes from, or those that all have."""
        self.notes.append(f"{name} is a new category.")
        poses = self.index.keypoint_names
        like = 0 if like < 0 and poses and all(own == poses[0] for own in poses) else like
        if like < 0 or not poses[like]:
            return CategoryKey(name, self.id)
        other = self._key(like)
        return CategoryKey(name, self.id, other.posed_as if other.made_by else other.name)

    def _note_lost_keypoints(self, old: Rows, new: int | None) -> None:
        poses = self.index.keypoint_names
        if self.index.has_keypoints:
            kept = poses[old[0] if new is None else new]
            if any(poses[row] and poses[row] != kept for row in np.unique(old).tolist()):
                self.notes.append("Keypoints are removed where the new category has other ones.")

    def _inside(self, items: Rows, boxes: Any) -> list[Any]:
        check_box_count(len(items))
        kept = []
        for item, box in zip(items.tolist(), np.asarray(boxes, float).tolist(), strict=True):
            if not (own := np.isfinite(box).all() and clip_box(box, self.index.size_wh(item))):
                size = "{}×{}".format(*self.index.size_wh(item))
                raise EditError(
                    f"The box {box} has no area in the {size} image {self.index.item_id(item)}. "
                    "Give x, y, width and height in its pixels."
                )
            kept.append(own)
        return kept


def check_box_count(count: int) -> None:
    if count > _MAX_BOXES:
        raise EditError(
            f"That would change {count:,} boxes, and the limit is {_MAX_BOXES:,} in one edit. "
            "Narrow the filter, or correct the source."
        )


def _checked_name(name: str, kind: str) -> str:
    name = name.strip()
    has_control = any(unicodedata.category(each) in ("Cc", "Cs") for each in name)
    if has_control or not 0 < len(name) <= _MAX_NAME:
        raise EditError(f"The name of a {kind} takes 1 to {_MAX_NAME} printable characters.")
    return name
