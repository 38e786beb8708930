"""The same object, labelled twice."""

from collections.abc import Iterable, Iterator

import numpy as np

from ..core.index import Index
from ..core.splits import Finding, Rows
from ..geometry.boxes import MAX_BOX_VALUE
from ..geometry.iou import box_iou
from ..geometry.masks import mask_iou
from ..words import score

BOX_IOU, MASK_IOU = 0.9, 0.8
BOX_IOU_ALONE = 0.95  # for two categories and no masks: a person may well fill a chair's box
_SLANT = 1.618  # boxes are ordered along x + 1.618 y, so that no row or column of them ties


def check_duplicate_objects(index: Index, objects: Rows) -> Iterator[Finding]:
    """Report the objects whose box, and mask if both have one, lies on an earlier object's."""
    for first, second, iou in sorted(_overlapping(index, objects), key=lambda pair: pair[1]):
        names = [index.category_names[row] for row in index.object_categories[[first, second]]]
        masks = [index.read_mask(row).mask for row in (first, second)]
        if all(masks):
            if mask_iou(masks)[0, 1] < MASK_IOU:
                continue
        elif names[0] != names[1] and iou < BOX_IOU_ALONE:
            continue
        yield _finding(index, second, first, iou)


def about_earlier_objects(index: Index, findings: Iterable[Finding]) -> Iterator[Finding]:
    """Turn each finding of a pair around, so that it is about the earlier object."""
    for finding in findings:
        if finding.object is not None and finding.other is not None:
            start, sides = np.hsplit(index.boxes_xywh[[finding.object, finding.other]], 2)
            iou = float(box_iou(*np.hstack([start, start + sides])))
            yield _finding(index, finding.other, finding.object, iou)


def _finding(index: Index, row: int, other: int, iou: float) -> Finding:
    name, other_name = (index.category_names[k] for k in index.object_categories[[row, other]])
    said = (
        f"This {name} lies on object {index.object_id(other)} ({other_name}), at an IoU of "
        f"{score(iou, [1])}."
    )
    if name == other_name:
        message = f"{said} If they are one object, remove one of them."
        return Finding("duplicate-object", "warning", message, object=row, other=other)
    message = f"{said} If they are one object, keep the label that is right."
    return Finding("object-with-two-labels", "info", message, object=row, other=other)


def _overlapping(index: Index, objects: Rows) -> Iterator[tuple[int, int, float]]:
    """Yield (earlier row, later row, IoU) for boxes of one image at `BOX_IOU` or more.

    Boxes are sorted along a line. Each looks ahead, a step in each round, until it meets one or has
    passed the farthest position at which it could.
    """
    boxes = index.boxes_xywh[objects]
    usable = (boxes[:, 2:] > 0).all(axis=1) & (abs(boxes) < MAX_BOX_VALUE).all(axis=1)
    rows = objects[usable & ~index.crowd[objects]]
    x, y, w, h = index.boxes_xywh[rows].T
    order = np.lexsort((x + _SLANT * y, index.object_items[rows]))
    rows, x, y, w, h = (values[order] for values in (rows, x, y, w, h))
    items = index.object_items[rows]
    corners = np.stack([x, y, x + w, y + h], axis=1)
    positions = x + _SLANT * y
    reach = (1 / BOX_IOU - 1) * (w + _SLANT * h)

    looking = np.arange(len(rows))
    step = 0
    while len(looking):
        step += 1
        looking = looking[looking + step < len(rows)]
        ahead = looking + step
        near = (items[ahead] == items[looking]) & (
            positions[ahead] - positions[looking] <= reach[looking]
        )
        looking, ahead = looking[near], ahead[near]
        ious = box_iou(corners[looking], corners[ahead])
        met = ious >= BOX_IOU
        firsts, seconds = np.sort([rows[looking[met]], rows[ahead[met]]], axis=0).tolist()
        yield from zip(firsts, seconds, ious[met].tolist(), strict=True)
        looking = looking[~met]
