"""An object's box, with the mask and the keypoints that go with it when it is moved or clipped."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from ..core.index import Index, corners_at
from ..core.records import keypoints_of, segmentation_of
from ..geometry.clipping import clip_polygon
from ..geometry.masks import Mask, flat_numbers, polygons_of, read_mask, segmentation_area
from ..geometry.rotated import areas_of, clip_corners, resized
from .schema import Box

Size = tuple[int, int]  # an image's width and height
_DECIMALS = 4  # of a pixel
_SAME_EDGE = 0.01  # pixels


@dataclass(frozen=True)
class Shape:
    """Mask and keypoints are plain values in COCO's notation, or None."""

    box: Box
    segmentation: Any = None
    keypoints: Any = None
    area: float = 0
    corners: list[float] | None = None  # x and y of each, if the box is rotated

    @classmethod
    def of(cls, index: Index, row: int) -> "Shape":
        record = index.objects["record"][row].as_py()
        pose = index.objects["pose_record"][row].as_py()
        segmentation = segmentation_of(index.record(record))
        is_panoptic = index.items["segments_record"][int(index.object_items[row])].is_valid
        if is_panoptic and not segmentation and (mask := index.read_mask(row).mask):
            segmentation = mask.rle
        keypoints = keypoints_of(index.record(record if pose is None else pose))
        box = tuple(index.boxes_xywh[row].tolist())
        return cls(box, segmentation, keypoints, corners=corners_at(index.corners, row))


def measured(shape: Shape, size_wh: Size) -> Shape:
    """Give a shape the area of its mask, or else of its box."""
    area = shape.segmentation and segmentation_area(shape.segmentation, *size_wh[::-1])
    if shape.corners and not area:
        area = float(areas_of(np.reshape(shape.corners, (4, 2))))
    return replace(shape, area=area or shape.box[2] * shape.box[3])


def with_box(shape: Shape, box: Box) -> Shape:
    """Change only the box. A rotated one is fitted into this one, and keeps its angle."""
    if not shape.corners:
        return replace(shape, box=box)
    corners = resized(np.reshape(shape.corners, (4, 2)), np.array(box)).round(2 * _DECIMALS)
    return replace(shape, box=_box_around([corners]), corners=corners.ravel().tolist())


def with_corners(shape: Shape, corners: list[float], size_wh: Size) -> Shape:
    """Give a shape a rotated box, clipped to its image, and the upright box around that."""
    inside = clip_corners(np.reshape(corners, (4, 2)), size_wh)
    return replace(shape, box=_box_around([inside]), corners=inside.ravel().tolist())


def clip_box(box: Box, size_wh: Size) -> Box | None:
    """Return the part of a box that is in its image, if there is any."""
    x, y, w, h = box
    left, right = max(min(x, x + w), 0.0), min(max(x, x + w), float(size_wh[0]))
    top, bottom = max(min(y, y + h), 0.0), min(max(y, y + h), float(size_wh[1]))
    if not (left < right and top < bottom):
        return None
    # A side that is not cut keeps all its digits.
    return (
        left,
        top,
        w if (left, right) == (x, x + w) else right - left,
        h if (top, bottom) == (y, y + h) else bottom - top,
    )


def clipped(shape: Shape, size_wh: Size) -> Shape | None:
    """Return the part of an object that is in its image. Keypoints outside become unlabelled."""
    if not (box := clip_box(shape.box, size_wh)):
        return None
    segmentation, keypoints = shape.segmentation, shape.keypoints
    if parts := [part.reshape(-1, 2) for part in polygons_of(segmentation)]:
        cut = [clip_polygon([(x, y) for x, y in part.tolist()], *size_wh) for part in parts]
        kept = [np.array(part, np.float64).round(_DECIMALS) for part in cut if part]
        if not kept:
            return None
        if np.allclose(_box_around(parts), shape.box, 0, _SAME_EDGE):
            box = _box_around(kept)
        segmentation = [part.ravel().tolist() for part in kept]
    if (points := _points(keypoints)) is not None:
        points[((points[:, :2] < 0) | (points[:, :2] > size_wh)).any(axis=1)] = 0
        keypoints = _listed(points)
    inside = Shape(box, segmentation, keypoints)
    if not shape.corners:
        return inside
    if not clip_polygon(np.reshape(shape.corners, (4, 2)).tolist(), *size_wh):
        return None
    return with_corners(inside, shape.corners, size_wh)


def moved(shape: Shape, box: Box, size_wh: Size) -> Shape:
    """Shift and stretch a mask and keypoints as their box is."""
    old, new = np.array(shape.box), np.array(box)
    segmentation, keypoints = shape.segmentation, shape.keypoints
    if not (old[2:] > 0).all():
        return with_box(shape, box)
    scale = new[2:] / old[2:]
    shift = new[:2] - old[:2] * scale
    if parts := polygons_of(segmentation):
        placed = (part.reshape(-1, 2) * scale + shift for part in parts)
        segmentation = [part.round(_DECIMALS).ravel().tolist() for part in placed]
    elif mask := read_mask(segmentation, *size_wh[::-1]).mask:
        pixels = np.pad(mask.decode(), 1)  # what comes from outside the image is background
        xs, ys = (
            np.floor((np.arange(side) + 0.5 - shift[axis]) / scale[axis]).clip(-1, side) + 1
            for axis, side in enumerate(size_wh)
        )
        pixels = pixels[np.ix_(ys.astype(int), xs.astype(int))]
        segmentation = Mask.from_coco(coco_mask.encode(np.asfortranarray(pixels, np.uint8))).rle
    if (points := _points(keypoints)) is not None:
        is_labelled = points[:, 2] > 0
        points[is_labelled, :2] = points[is_labelled, :2] * scale + shift
        keypoints = _listed(points)
    return replace(with_box(shape, box), segmentation=segmentation, keypoints=keypoints)


def _box_around(parts: list[Any]) -> Box:
    points = np.concatenate(parts)
    (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    return left, top, right - left, bottom - top


def _points(keypoints: object) -> Any:
    numbers = flat_numbers(keypoints) if keypoints else None
    return None if numbers is None or len(numbers) % 3 else numbers.reshape(-1, 3).copy()


def _listed(points: Any) -> list[float]:
    return [own for x, y, v in points.round(_DECIMALS).tolist() for own in (x, y, int(v))]
