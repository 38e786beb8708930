"""The edit that mends each kind of finding, where there is an honest one."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from ..checks.listings import are_apart, similar_categories, split_roles, unused_categories
from ..checks.report import Report
from ..core.index import Index
from ..core.splits import Rows
from ..core.tables import has_code, rows_in
from ..errors import EditError
from ..words import counted, some_of
from ..workspace import Workspace
from .findings import objects_in_file
from .plans import Plan, check_box_count
from .shapes import clip_box


class OneFinding(Struct, forbid_unknown_fields=True):
    """Tells a finding from the others of its code, also in a later report."""

    item: str | None = None
    object: str | None = None
    message: str | None = None  # of one that is about no image
    with_cause: bool = False  # all that are one finding with it


def check_has_fix(code: str) -> None:
    if code not in FIXES:
        raise EditError(f"{code} has no fix. These have one: {', '.join(sorted(FIXES))}.")


def plan_fix(workspace: Workspace, report: Report, code: str, one: OneFinding | None) -> Plan:
    """Plan the fix of a code's findings, or of one of them."""
    table = report.table.filter(has_code(report.table, (code,)))
    if one:
        own = table
        for key in ("item", "object") if one.item else ("message",):
            value = getattr(one, key)
            own = own.filter(pc.field(key).is_null() if value is None else pc.field(key) == value)
        table = table.filter(pc.field("leader").isin(own["leader"])) if one.with_cause else own
    return _fix(Plan(workspace), report, table)


def _fix(plan: Plan, report: Report, table: pa.Table) -> Plan:
    """Plan the fix of some rows of a report, which have one code."""
    if len(table) and (fix := FIXES.get(table["code"][0].as_py())):
        # A box that is outside because its image's size is wrong must not be clipped.
        own = table.filter(pc.equal(report.table["code"].take(table["leader"]), table["code"]))
        if left := len(table) - len(own):
            plan.notes.append(f"Another finding explains {left:,} of these, which are left alone.")
        if len(own):
            fix(plan, own)
    return plan


def fix_label(workspace: Workspace, report: Report, table: pa.Table) -> str | None:
    """Return the words on a fix's button, if there is a fix."""
    with suppress(EditError):
        if plan := _fix(Plan(workspace, is_sketch=True), report, table):
            return plan.summary
    return None


def _subjects(table: pa.Table, name: str = "object_row") -> Rows:
    return np.asarray(np.unique(table[name].drop_null().to_numpy()))


def _groups(table: pa.Table, name: str) -> Iterator[list[int]]:
    """Yield the rows that pairs of findings join, directly or through others."""
    parents: dict[int, int] = {}

    def root(row: int) -> int:
        while (parent := parents.setdefault(row, row)) != row:
            parents[row] = parents[parent]
            row = parents[row]
        return row

    for row, other in zip(
        rows_in(table, name).tolist(), rows_in(table, f"other_{name}").tolist(), strict=True
    ):
        if other >= 0:
            first, second = root(row), root(other)
            parents[first] = second
    groups = defaultdict(list)
    for row in sorted(parents):
        groups[root(row)].append(row)
    yield from groups.values()


def _sorted(rows: list[int]) -> Rows:
    return np.array(sorted(rows), np.int64)


def _labels_of(index: Index, item: int) -> Counter[int]:
    own = index.object_categories[index.objects_of(item)].tolist()
    return Counter(row for row in [*own, int(index.item_categories[item])] if row >= 0)


def _duplicate_objects(plan: Plan, table: pa.Table) -> None:
    """The first stays, unless only a later one has keypoints or a mask."""
    index, removed = plan.index, []

    def detail(row: int) -> tuple[bool, bool]:
        return index.read_keypoints(row).points is not None, bool(index.read_mask(row).mask)

    for group in _groups(table, "object_row"):
        kept = group[0] if plan.is_sketch else max(group, key=detail)
        removed += [row for row in group if row != kept]
    plan.remove_objects(_sorted(removed))
    plan.label = f"Remove {counted(len(removed), 'duplicate')}"


def _duplicate_images(plan: Plan, table: pa.Table) -> None:
    """The copy with most labels stays, and else the largest. One with other labels stays too."""
    index, removed, left = plan.index, [], 0
    for group in _groups(table, "item_row"):
        labels = {row: _labels_of(index, row) for row in group}
        # Among equals the first stays: "a.jpg" is likelier the original than "a copy.jpg".
        by_name = sorted(group, key=lambda row: len(index.items["file_name"][row].as_py() or ""))
        kept = max(by_name, key=lambda row: (labels[row].total(), index.size_wh(row)))
        own = [row for row in group if row != kept and labels[row] <= labels[kept]]
        removed += own
        left += len(group) - 1 - len(own)
    plan.remove_images(_sorted(removed))
    plan.label = f"Remove {counted(len(removed), 'duplicate')}" * bool(removed)
    if left:
        plan.notes.append(f"Where the labels differ, choose by hand: {counted(left, 'copy')}.")


def _split_rank(split: str) -> int:
    """A leaked image stays in training. A test set is kept whole before a validation set is."""
    roles = split_roles(split)
    return 0 if "train" in roles else 1 if "test" in roles else 3 if "val" in roles else 2


def _leaks(plan: Plan, table: pa.Table) -> None:
    index, removed, differing = plan.index, [], 0
    names, losers = index.split_names, set()
    for group in _groups(table, "item_row"):
        splits = {row: names[index.item_splits[row]] for row in group}
        kept = min(group, key=lambda row: _split_rank(splits[row]))
        for row in (row for row in group if are_apart(splits[row], splits[kept])):
            removed.append(row)
            losers.add(splits[row])
            differing += not _labels_of(index, row) <= _labels_of(index, kept)
    plan.remove_images(_sorted(removed))
    if differing:
        plan.notes.append(
            f"The copy that stays lacks some labels of {counted(differing, 'image')}."
        )

    # One image that two splits list is taken off one of the lists.
    listed = np.setdiff1d(
        _subjects(table.filter(pc.field("other_item").is_null()), "item_row"), removed
    )
    for name in sorted(index.split_members, key=lambda own: (_split_rank(own), own not in names)):
        own = listed[index.split_members[name][listed]]
        listed = np.setdiff1d(listed, own)
        plan.move(own, name)
        others = (each for each, members in index.split_members.items() if members[own].any())
        losers.update(each for each in others if are_apart(each, name))
    count = counted(len(plan.subjects(False)), "image")
    plan.label = f"Remove {count} from {some_of(sorted(losers))}" * bool(plan)


def _remove_objects(adjective: str) -> Callable[[Plan, pa.Table], None]:
    def fix(plan: Plan, table: pa.Table) -> None:
        plan.remove_objects(rows := _subjects(table))
        plan.label = f"Remove {counted(len(rows), adjective)}"

    return fix


def _remove_images(plan: Plan, table: pa.Table) -> None:
    """Where a whole split has no images, they are elsewhere and not lost."""
    of_split = pc.match_substring(table["message"], "No label file of ")
    plan.remove_images(_subjects(table.filter(pc.invert(of_split)), "item_row"))


def _with_boxes(plan: Plan, rows: Rows, boxes: Any, verb: str, rest: str = "") -> None:
    """Set boxes alone. An object is removed if its box then has no part in its image."""
    check_box_count(len(rows))
    sizes = map(plan.index.size_wh, plan.index.object_items[rows].tolist())
    boxes = np.nan_to_num(np.reshape(boxes, (-1, 4)))
    usable = np.array(list(map(bool, map(clip_box, boxes.tolist(), sizes))), np.bool_)
    plan.set_boxes(rows[usable], boxes[usable], only_box=True)
    plan.remove_objects(rows[~usable])
    if usable.any():
        plan.label = f"{verb} {counted(int(usable.sum()), 'box')} {rest}".strip()
        if lost := int((~usable).sum()):
            plan.notes.append(
                f"{counted(lost, 'object')} with no box in the image will be removed."
            )


def _flip(plan: Plan, table: pa.Table) -> None:
    rows = _subjects(table)
    _with_boxes(plan, rows, plan.index.boxes_xywh[rows], "Swap the corners of")


def _fit_to_masks(plan: Plan, table: pa.Table) -> None:
    rows = _subjects(table)
    check_box_count(len(rows))
    masks = (plan.index.read_mask(row).mask for row in rows.tolist())
    boxes = [mask.box_xywh if mask else np.zeros(4) for mask in masks]
    _with_boxes(plan, rows, boxes, "Fit", "to the mask")


def _measure(plan: Plan, table: pa.Table) -> None:
    index = plan.index
    rows = np.concatenate([objects_in_file(index, file) for file in set(table["file"].to_pylist())])
    rows = rows[(index.areas[rows] <= 0) & (index.boxes_xywh[rows, 2:] > 0).all(axis=1)]
    _with_boxes(plan, np.sort(rows), index.boxes_xywh[np.sort(rows)], "Work out the area of")


def _convert(plan: Plan, table: pa.Table) -> None:
    """Read a file's boxes, or single ones, as corners or as fractions."""
    index = plan.index
    files = table.filter(pc.field("object_row").is_null())["file"].to_pylist()
    rows = np.unique(
        np.concatenate([_subjects(table), *(objects_in_file(index, own) for own in files)])
    )
    rows = rows[np.isfinite(index.boxes_xywh[rows, 0])]
    boxes = index.boxes_xywh[rows]
    if table["code"][0].as_py() == "boxes-look-like-corners":
        boxes[:, 2:] -= boxes[:, :2]
        _with_boxes(plan, rows, boxes, "Convert", "from corners")
    else:
        sizes = np.tile(index.sizes_wh[index.object_items[rows]], 2)
        _with_boxes(plan, rows, boxes * sizes, "Convert", "from fractions")


def _is_named(table: pa.Table, words: str) -> bool:
    return any(words in message for message in table["message"].unique().to_pylist())


def _merge(plan: Plan, merges: dict[int, int]) -> None:
    for row, into in merges.items():
        plan.merge(row, into)
    if len(merges) > 1:
        plan.notes += [f"{each}." for each in plan.sentences]
        plan.label = f"Merge {len(merges):,} categories into others"


def _similar_names(plan: Plan, table: pa.Table) -> None:
    names, merges = plan.index.category_names, similar_categories(plan.index).items()
    _merge(plan, {a: b for a, b in merges if _is_named(table, f'merge "{names[a]}" into')})


def _repeated_names(plan: Plan, table: pa.Table) -> None:
    firsts: dict[str, int] = {}
    merges = {}
    for row, name in enumerate(plan.index.categories["source_name"].to_pylist()):
        is_meant = _is_named(table, f" named {name};") or _is_named(table, f" name {name} with")
        if firsts.setdefault(name, row) != row and is_meant:
            merges[row] = firsts[name]
    _merge(plan, merges)


def _unused_categories(plan: Plan, table: pa.Table) -> None:
    rows = unused_categories(plan.index)
    for row in rows:
        plan.remove_category(row)
    plan.label = f"Remove {counted(len(rows), 'unused category')}"
    plan.notes.append("In an export as YOLO, the later classes then get other numbers.")


def _unknown_categories(plan: Plan, table: pa.Table) -> None:
    index, rows = plan.index, _subjects(table)
    plan.remove_objects(rows)
    plan.label = f"Remove {counted(len(rows), 'object')} of no known class"
    plan.notes.append("If the class is real, rename or merge its category instead.")
    used = np.unique(np.delete(index.object_categories, rows))
    for category in np.setdiff1d(index.object_categories[rows], used).tolist():
        plan.remove_category(category)


FIXES: dict[str, Callable[[Plan, pa.Table], None]] = {
    "duplicate-object": _duplicate_objects,
    "duplicate-image": _duplicate_images,
    "near-duplicate-image": _duplicate_images,
    "leaked-image": _leaks,
    "box-outside-image": lambda plan, table: plan.clip(_subjects(table)),
    "out-of-range": lambda plan, table: plan.clip(_subjects(table)),
    "empty-box": _remove_objects("empty box"),
    "whole-image-box": _remove_objects("whole-image box"),
    "empty-mask": _remove_objects("empty object"),
    "invalid-box": _fit_to_masks,
    "box-differs-from-mask": _fit_to_masks,
    "negative-box": _flip,
    "zero-area": _measure,
    "boxes-look-like-corners": _convert,
    "boxes-look-normalised": _convert,
    "missing-image": _remove_images,
    "corrupt-image": _remove_images,
    "label-without-image": _remove_images,
    "similar-category-names": _similar_names,
    "repeated-category-name": _repeated_names,
    "unused-category": _unused_categories,
    "unknown-category": _unknown_categories,
}
