"""An edit as the page, a command or a program asks for it, and the plan that it comes to."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct

from ..checks.report import Depth, report_on
from ..core.fields import TagField, field_of
from ..core.index import corners_at
from ..core.predictions import DUPLICATE, POOR_FIT, WRONG_CLASS, Predictions
from ..core.query import CATEGORY_KEYS, Mode
from ..core.records import decode_any
from ..core.selection import Selection
from ..core.splits import Rows
from ..errors import EditError
from ..evaluation.classifiers.runs import classifier_run
from ..progress import Progress, no_progress
from ..words import counted
from .fixes import OneFinding, check_has_fix, plan_fix
from .plans import Plan
from .schema import Box
from .shapes import clip_box

_SURE = 0.5  # a score

Action = Literal[
    "relabel", "remove", "clip", "move", "box", "add", "accept", "rename", "merge", "fix"
]


class EditRequest(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """Its targets are `items`, `objects` or `predictions`, or else a whole selection."""

    action: Action
    items: list[str] = []
    objects: list[str] = []
    predictions: list[int] = []  # their numbers in the run that is shown
    filter: bool = False
    mode: Mode | None = None  # whether `remove` takes a filter's images or its objects
    category: str | None = None  # the new label; or the one to rename or merge
    to: str | None = None  # a split; or a category's new name, or the one to merge into
    box: Box | None = None
    corners: Annotated[list[float], Meta(min_length=8, max_length=8)] | None = None  # if rotated
    only_box: bool = False
    code: str | None = None
    finding: OneFinding | None = None
    depth: Depth = "images"  # of the report in which a fix looks for its findings


def request_for(
    relabel: str | None,
    remove: bool,
    clip: bool,
    move_to: str | None,
    accept: bool,
    rename: tuple[str, str] | None,
    fix: str | None,
    mode: Mode | None,
) -> list[EditRequest]:
    """Return a request for each option that a command or a program has given."""
    old, new = rename or (None, None)
    options = (
        (relabel is not None, EditRequest("relabel", filter=True, category=relabel)),
        (remove, EditRequest("remove", filter=True, mode=mode)),
        (clip, EditRequest("clip", filter=True)),
        (move_to is not None, EditRequest("move", filter=True, to=move_to)),
        (accept, EditRequest("accept", filter=True)),
        (rename is not None, EditRequest("rename", filter=True, category=old, to=new)),
        (fix is not None, EditRequest("fix", filter=True, code=fix)),
    )
    return [request for is_given, request in options if is_given]


def plan_edit(selection: Selection, asked: EditRequest, progress: Progress = no_progress) -> Plan:
    """Work out an edit of the selection's workspace, which must have its earlier edits."""
    plan, action = Plan(selection.workspace), asked.action

    def given(name: str) -> Any:
        if (value := getattr(asked, name)) is None:
            raise EditError(f"The edit {action!r} needs {name!r}. Give it.")
        return value

    if action in ("fix", "rename", "merge") and selection.query.field_names and asked.filter:
        raise EditError(f"The edit {action!r} is for the whole dataset. Leave out the filter.")
    if action == "fix":
        check_has_fix(given("code"))
        report = report_on(plan.workspace, asked.depth, progress)
        return plan_fix(plan.workspace, report, given("code"), asked.finding)
    if action in ("rename", "merge"):
        row = plan.category_row(given("category"))
        if action == "merge":
            plan.merge(row, plan.category_row(given("to")))
        else:
            plan.rename(row, given("to"))
        return plan
    if action in ("clip", "box", "add") and not plan.index.has_objects:
        raise EditError(f"{plan.workspace.name} has one label per image, and no boxes.")

    targets = _Targets(selection, asked)
    if action == "relabel":
        plan.relabel(
            targets.objects if plan.index.has_objects else targets.items, given("category")
        )
    elif action == "remove" and targets.are_objects:
        plan.remove_objects(targets.objects)
    elif action == "remove":
        plan.remove_images(targets.items)
    elif action == "clip":
        plan.clip(targets.objects)
    elif action == "move":
        plan.move(targets.items, given("to"))
    elif action == "box":
        members = [{"corners": asked.corners}] if asked.corners else []
        plan.set_boxes(_one(targets.objects, "object"), [given("box")], asked.only_box, members)
    elif action == "add":
        plan.add(_one(targets.items, "image"), [given("box")], given("category"))
    elif plan.index.has_objects:
        _accept_boxes(plan, targets, asked)
    else:
        _accept_classes(plan, targets.items)
    return plan


def _one(rows: Rows, noun: str) -> Rows:
    if len(rows) != 1:
        raise EditError(f"This edit is for one {noun}, and was given {len(rows):,}.")
    return rows


class _Targets:
    """A request's rows. Images stand for all their objects, and objects for their images."""

    def __init__(self, selection: Selection, asked: EditRequest) -> None:
        if asked.filter == bool(asked.items or asked.objects or asked.predictions):
            raise EditError("Say what to edit: either the IDs of images or objects, or a filter.")
        self._selection, self._asked, self._index = selection, asked, selection.index

    @property
    def items(self) -> Rows:
        if self._asked.filter:
            return np.flatnonzero(self._selection.item_mask)
        if self._asked.objects:
            return np.unique(self._index.object_items[self.objects])
        return np.unique(np.array(self._index.item_rows(self._asked.items), np.int64))

    @property
    def objects(self) -> Rows:
        index, ids = self._index, self._asked.objects
        if self._asked.filter:
            if self._selection.query.only_false_positives:
                raise EditError("This filter lists false positives, which are no objects to edit.")
            return np.flatnonzero(self._selection.object_mask)
        if not ids:
            return index.objects_of_all(self.items)
        return np.array([index.object_row(ids[0])]) if len(ids) == 1 else index.object_rows(ids)

    def predictions(self, run: Predictions) -> Rows:
        if self._asked.filter:
            return self._selection.false_positives
        rows = np.flatnonzero(np.isin(run.numbers, self._asked.predictions))
        if not len(rows) or len(rows) < len(set(self._asked.predictions)):
            raise EditError(f"Give the numbers of predictions that the run {run.name} has.")
        return rows

    def doubts(self, rows: Rows) -> Iterator[str]:
        """Say what speaks against making labels of some false positives."""
        matches = self._selection.matches
        run, labelled = matches.predictions, (DUPLICATE, POOR_FIT, WRONG_CLASS)
        if run.has_scores and len(rows) and (lowest := run.scores[rows].min()) < _SURE:
            yield f"The lowest score is {lowest:.2f}. To be safer, filter by score={_SURE}."
        if twice := int(np.isin(matches.outcomes[rows], labelled).sum()):
            yield (
                f"A labelled object lies under {counted(twice, 'prediction')}, and would be "
                "labelled twice. The filter outcome=background leaves those out."
            )

    @property
    def are_objects(self) -> bool:
        """Without a `mode`, a filter stands for objects if it has a condition on them."""
        asked, context = self._asked, self._selection.context
        if not (asked.filter and self._index.has_objects):
            return bool(asked.objects)
        if asked.mode:
            return asked.mode == "objects"
        query, is_doubtful, of_objects = self._selection.query, False, False
        for name, values, negated in query.conditions():
            if isinstance(own := field_of(context, name), TagField):
                items, objects = own.tagged(context, values)
                is_doubtful |= negated or bool(len(items) and len(objects))
                of_objects |= bool(len(objects))
            elif own.level != "image" and (name not in CATEGORY_KEYS or query.match != "none"):
                return True
        if is_doubtful:
            raise EditError(
                "This filter may mean images or objects. Say which to remove: the mode is either "
                "images or objects."
            )
        return of_objects


def mask_and_keypoints(run: Predictions, row: int) -> dict[str, Any]:
    """Return those that a prediction has, as the members of an object's record."""
    number = int(run.numbers[row])
    own = {"segmentation": run.segmentations.get(number), "keypoints": run.keypoints.get(number)}
    members = {key: decode_any(raw) for key, raw in own.items() if raw}
    corners = run.index.has_rotated_boxes and corners_at(run.corners, row)
    return members | ({"corners": corners} if corners else {})


def _accept_boxes(plan: Plan, targets: _Targets, asked: EditRequest) -> None:
    """Add predictions as objects, or put one in the place of an object, which keeps its ID."""
    if not (run := plan.workspace.predictions):
        raise EditError("There are no predictions to accept. Give a model's results.")
    rows, names = targets.predictions(run), plan.index.category_names
    sizes = map(plan.index.size_wh, run.items[rows].tolist())
    rows = rows[
        np.array(list(map(bool, map(clip_box, run.boxes_xywh[rows].tolist(), sizes))), bool)
    ]

    members = partial(mask_and_keypoints, run)
    if asked.objects:
        [row], replaced = _one(rows, "prediction"), _one(targets.objects, "object")
        if run.items[row] != plan.index.object_items[replaced[0]]:
            raise EditError("The prediction and the object are in different images.")
        plan.relabel(replaced, asked.category or names[run.categories[row]])
        plan.set_boxes(replaced, run.boxes_xywh[rows], False, [members(row)])
    else:
        categories = np.zeros(len(rows), int) if asked.category else run.categories[rows]
        for category in np.unique(categories).tolist():
            own, name = rows[categories == category], asked.category or names[category]
            plan.add(run.items[own], run.boxes_xywh[own], name, list(map(members, own)))
        if asked.filter:
            plan.notes += targets.doubts(rows)
    if len(plan.sentences) > 1 or len(rows) > 1:
        plan.label = f"Accept {counted(len(plan.added_ids) or 1, 'prediction')}" * bool(plan)


def _accept_classes(plan: Plan, items: Rows) -> None:
    if not (run := classifier_run(plan.workspace)):
        raise EditError("There are no predictions to accept. Give a classifier's results.")
    items = items[run.predicted[items] >= 0]
    for category in np.unique(run.predicted[items]).tolist():
        plan.relabel(items[run.predicted[items] == category], plan.index.category_names[category])
    if len(plan.sentences) > 1:
        plan.label = f"Accept {counted(len(plan.subjects(False)), 'prediction')}"
