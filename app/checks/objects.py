"""Faulty masks and corners, boxes that fit no mask or fill their image, and duplicate objects."""

from collections.abc import Iterable, Iterator
from itertools import chain

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..core.index import Index
from ..core.splits import Finding, Rows
from ..geometry.boxes import MAX_BOX_VALUE, to_corners
from ..geometry.iou import box_iou
from ..geometry.masks import MAX_COORDINATE, MAX_OUTLINE, MAX_PARTS, MAX_PIXELS, mask_iou
from ..geometry.rotated import rotated_iou, turns_at
from ..progress import Progress
from ..words import score

# An edge disagrees when it is off by more than both. Rasterising alone trims a polygon's spikes.
GAP_PIXELS, GAP_SHARE = 3, 0.1
MASK_FAULTS = ("invalid-mask", "faulty-mask")
_CHUNK = 4096
_SURE_WIDTH = 1  # a polygon whose area is this many times its outline must cover some pixel
BOX_IOU, MASK_IOU = 0.9, 0.8
BOX_IOU_ALONE = 0.95  # for two categories and no masks: a person may well fill a chair's box
_WHOLE_MARGIN = 0.002  # of the image's side, or a pixel: how near each edge a whole-image box is
_FILLED = 0.99  # of the image, from which a mask says no more than such a box
_ROTATED_REACH = 6  # times as far: the upright boxes around two rotated ones differ more than they
_SLANT = 1.618  # boxes are ordered along x + 1.618 y, so that no row or column of them ties


class _Polygons(msgspec.Struct, gc=False):
    segmentation: list[list[float]]


_polygons = msgspec.json.Decoder(_Polygons)


def check_masks(index: Index, objects: Rows, progress: Progress) -> Iterator[Finding]:
    """Report faulty masks. Most are plain polygons that fill their boxes, and are only measured."""
    for start in range(0, len(objects), _CHUNK):
        progress("checking masks", start / len(objects))
        rows = objects[start : start + _CHUNK]
        extents, solid = _measure_polygons(index, rows)
        fits = _agree(index, rows, extents)
        for k in np.flatnonzero(~(fits & solid)).tolist():
            yield from _check_closely(index, int(rows[k]), bool(fits[k]))


def _check_closely(index: Index, row: int, polygons_fit: bool) -> Iterator[Finding]:
    """Rasterise one mask. `polygons_fit` says that its vertices already agree with its box."""
    reading = index.read_mask(row)
    if reading.problems:
        said = " ".join(reading.problems)
        if reading.mask:
            yield Finding("faulty-mask", "warning", f"{said} Correct the mask.", object=row)
        else:
            yield Finding("invalid-mask", "error", f"{said} Correct or remove it.", object=row)
    elif reading.mask and not reading.mask.area:
        message = "The mask covers no pixel of the image. Draw it again, or remove the object."
        yield Finding("empty-mask", "warning", message, object=row)
    elif reading.mask and not polygons_fit:
        box = reading.mask.box_xywh
        if not _agree(index, np.array([row]), _corners(box[None]))[0]:
            given, found = (", ".join(f"{v:g}" for v in b) for b in (index.boxes_xywh[row], box))
            remedy = "Correct either."
            if np.allclose(index.boxes_xywh[row], _corners(box[None]), atol=GAP_PIXELS):
                remedy = "It seems to be x1, y1, x2, y2; write it as x, y, width, height."
            message = f"The box is [{given}], but its mask spans [{found}]. {remedy}"
            yield Finding("box-differs-from-mask", "warning", message, object=row)


def _corners(boxes_xywh: NDArray[np.float64]) -> NDArray[np.float64]:
    with np.errstate(over="ignore"):
        return to_corners(boxes_xywh)


def _agree(index: Index, rows: Rows, extents_xyxy: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return a mask of the boxes that agree with their masks' extents, within the image.

    A box that is itself faulty has a finding of its own, and passes.
    """
    limits = np.tile(index.sizes_wh[index.object_items[rows]], 2)
    boxes, extents = _corners(index.boxes_xywh[rows]).clip(0, limits), extents_xyxy.clip(0, limits)
    sides = np.maximum(boxes[:, 2:] - boxes[:, :2], extents[:, 2:] - extents[:, :2])
    near = abs(boxes - extents) <= np.tile(np.maximum(GAP_SHARE * sides, GAP_PIXELS), 2)
    return np.asarray(near.all(axis=1) | ~(index.boxes_xywh[rows, 2:] > 0).all(axis=1))


def _plain_parts(record: bytes) -> list[list[float]]:
    """Return a record's polygons, or none unless all of them are well formed."""
    try:
        parts = _polygons.decode(record).segmentation
    except msgspec.DecodeError:
        return []
    plain = len(parts) <= MAX_PARTS and all(len(p) >= 6 and not len(p) % 2 for p in parts)
    return parts if plain else []


def _measure_polygons(index: Index, rows: Rows) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The extent of each object's vertices, and whether its mask is surely valid and not empty.

    The extent is NaN where the mask is anything but a list of whole polygons.
    """
    extents = np.full((len(rows), 4), np.nan)
    solid = np.zeros(len(rows), np.bool_)
    numbers = index.objects["record"].take(rows).to_pylist()
    shapes = [_plain_parts(index.record(number)) for number in numbers]
    if not (parts := list(chain.from_iterable(shapes))):
        return extents, solid
    counts = np.fromiter(map(len, shapes), np.int64)
    lengths = np.fromiter(map(len, parts), np.int64) // 2
    points = np.fromiter(chain.from_iterable(parts), np.float64).reshape(-1, 2)
    points = points.clip(-2 * MAX_COORDINATE, 2 * MAX_COORDINATE)
    part_starts = np.cumsum(lengths) - lengths
    plain = counts > 0
    first_parts = (np.cumsum(counts) - counts)[plain]
    starts = part_starts[first_parts]
    lows, highs = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
    extents[plain] = np.hstack([lows, highs])

    # The shoelace formula, for all parts at once. `after` is each vertex's next in its own part.
    after = np.roll(points, -1, axis=0)
    after[part_starts + lengths - 1] = points[part_starts]
    crossed = points[:, 0] * after[:, 1] - points[:, 1] * after[:, 0]
    areas = np.add.reduceat(abs(np.add.reduceat(crossed, part_starts)) / 2, first_parts)
    outlines = np.add.reduceat(abs(after - points).sum(axis=1), starts)
    sizes_wh = index.sizes_wh[index.object_items[rows[plain]]].astype(np.int64)
    inside = (lows >= -1) & (highs <= np.minimum(sizes_wh + 1, MAX_COORDINATE))
    solid[plain] = (
        inside.all(axis=1)
        & (areas > _SURE_WIDTH * outlines)
        & (outlines <= MAX_OUTLINE)
        & (sizes_wh.prod(axis=1) <= MAX_PIXELS)
    )
    return extents, solid


def check_corners(index: Index, objects: Rows) -> Iterator[Finding]:
    """Report the rotated boxes that are not convex. One without width or height is `empty-box`."""
    rows = objects[index.rotated[objects]]
    rows = rows[(index.boxes_xywh[rows, 2:] > 0).all(axis=1)]
    turns = turns_at(index.outlines(rows))
    least = 1e-5 * index.boxes_xywh[rows, 2:].prod(axis=1, keepdims=True)
    left, right = (turns < -least).sum(axis=1), (turns > least).sum(axis=1)
    for k in np.flatnonzero(np.maximum(left, right) < 4).tolist():
        if left[k] == right[k] == 2:
            message = "The sides of this rotated box cross. List its corners in order around it."
            yield Finding("crossed-corners", "error", message, object=int(rows[k]))
        else:
            fault = "has a corner on or inside the line between two others"
            fault = fault if left[k] + right[k] else "has no area, since its corners are in a line"
            message = f"This rotated box {fault}. Draw it again."
            yield Finding("degenerate-corners", "warning", message, object=int(rows[k]))


def check_whole_image_boxes(index: Index, objects: Rows) -> Iterator[Finding]:
    """Report the boxes that are their whole image, unless a mask shows what fills it."""
    widths = index.sizes_wh[index.object_items[objects], 0]
    rows = objects[index.boxes_xywh[objects, 2] > widths / 2]
    sizes_wh = index.sizes_wh[index.object_items[rows]]
    gaps = abs(_corners(index.boxes_xywh[rows]) - np.hstack([0 * sizes_wh, sizes_wh]))
    is_whole = (gaps <= np.tile(np.maximum(1, _WHOLE_MARGIN * sizes_wh), 2)).all(axis=1)
    is_whole &= ~index.rotated[rows] | (index.areas[rows] >= _FILLED * sizes_wh.prod(1, float))
    for row in rows[is_whole & ~index.crowd[rows]].tolist():
        width, height = index.size_wh(int(index.object_items[row]))
        mask = index.read_mask(row).mask
        if not mask or mask.area >= _FILLED * width * height:
            name = index.category_names[index.object_categories[row]]
            message = (
                f"The box of this {name} is the whole {width}×{height} image. Unless the object "
                "fills the image, draw the box around it, or remove it."
            )
            yield Finding("whole-image-box", "info", message, object=row)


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
            [iou] = _ious(index, np.array([finding.object]), np.array([finding.other])).tolist()
            yield _finding(index, finding.other, finding.object, iou)


def _ious(index: Index, rows: Rows, others: Rows) -> NDArray[np.floating]:
    if index.has_rotated_boxes:
        return rotated_iou(index.outlines(rows), index.outlines(others))
    return box_iou(to_corners(index.boxes_xywh[rows]), to_corners(index.boxes_xywh[others]))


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
    positions = x + _SLANT * y
    reach = (
        (1 / BOX_IOU - 1) * (w + _SLANT * h) * (_ROTATED_REACH if index.has_rotated_boxes else 1)
    )

    looking = np.arange(len(rows))
    step = 0
    while len(looking):
        step += 1
        looking = looking[looking + step < len(rows)]
        ahead = looking + step
        in_reach = positions[ahead] - positions[looking] <= reach[looking]
        near = in_reach & (items[ahead] == items[looking])
        looking, ahead = looking[near], ahead[near]
        ious = _ious(index, rows[looking], rows[ahead])
        met = ious >= BOX_IOU
        firsts, seconds = np.sort([rows[looking[met]], rows[ahead[met]]], axis=0).tolist()
        yield from zip(firsts, seconds, ious[met].tolist(), strict=True)
        looking = looking[~met]
