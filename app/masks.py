"""COCO's mask toolkit: pycocotools, behind checks of everything that it takes on trust.

An RLE is `{"size": [height, width], "counts": text}`. Counts may also be given as bytes or as a
list. Boxes are x, y, w, h. Whatever is malformed raises a `GeometryError`.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pycocotools import mask as coco_mask

from .geometry import arguments
from .geometry.arguments import GeometryError
from .geometry.boxes import Places, suppress, to_polygon
from .geometry.masks import Mask, coco_iou

__all__ = [
    "Rle",
    "area",
    "box",
    "box_iou",
    "box_nms",
    "decode",
    "encode",
    "from_box",
    "from_counts",
    "from_polygons",
    "from_segmentation",
    "iou",
    "merge",
    "nms",
]

AnyRle = Mapping[str, Any]


class Rle(TypedDict):
    """A mask in COCO's compressed run-length encoding. `size` is [height, width]."""

    size: list[int]
    counts: str


def encode(mask: ArrayLike) -> Rle:
    """Compress one (H, W) array of booleans, or of 0 and 1, in any memory order."""
    try:
        pixels = np.asarray(mask)
    except ValueError as error:
        raise GeometryError("A mask's rows must all be of one length.") from error
    if pixels.ndim != 2:
        raise GeometryError(f"A mask is (H, W), not {pixels.shape}. Encode one at a time.")
    arguments.as_size(pixels.shape)
    if pixels.dtype.kind not in "biuf" or ((pixels != 0) & (pixels != 1)).any():
        raise GeometryError("A mask holds only 0 and 1. Compare it first, as in mask > 0.5.")
    return _with_text(coco_mask.encode(np.asfortranarray(pixels, np.uint8)))


def decode(rle: AnyRle) -> NDArray[np.bool_]:
    """Return (H, W) booleans."""
    return arguments.as_mask(rle).decode()


def from_segmentation(segmentation: object, height: int, width: int) -> Rle:
    """Read an annotation's `segmentation`, of any kind. One that holds nothing is an empty mask."""
    rle: Rle = arguments.from_segmentation(segmentation, (height, width)).rle
    return rle


def from_polygons(polygons: Iterable[ArrayLike], height: int, width: int) -> Rle:
    """The union of polygons, each a flat list of x, y pairs."""
    return from_segmentation(polygons, height, width)


def from_box(box_xywh: ArrayLike, height: int, width: int) -> Rle:
    """The mask that fills one box."""
    [valid] = arguments.as_boxes([arguments.as_vector(box_xywh, 4, "A box")])
    return from_segmentation([to_polygon(valid)], height, width)


def from_counts(counts: ArrayLike, height: int, width: int) -> Rle:
    """Compress plain run lengths: column by column, background first."""
    return from_segmentation({"size": [height, width], "counts": counts}, height, width)


def merge(rles: Iterable[AnyRle], intersect: bool = False) -> Rle:
    """The union of masks of one size, or their intersection."""
    if not (masks := arguments.as_masks(rles)):
        raise GeometryError(
            "There are no masks to merge, so the size is unknown. Give one or more."
        )
    arguments.require_one_size(masks)
    return _with_text(coco_mask.merge([mask.rle for mask in masks], bool(intersect)))


@overload
def area(rles: AnyRle) -> int: ...
@overload
def area(rles: Sequence[AnyRle]) -> NDArray[np.int64]: ...
def area(rles: AnyRle | Sequence[AnyRle]) -> int | NDArray[np.int64]:
    """The pixels in a mask, or in each of a list."""
    if isinstance(rles, Mapping):
        return arguments.as_mask(rles).area
    return np.array([mask.area for mask in arguments.as_masks(rles)], np.int64)


def box(rles: AnyRle | Sequence[AnyRle]) -> NDArray[np.float64]:
    """The bounding box of a mask, or (N, 4) for a list. An empty mask's is all zeros."""
    if isinstance(rles, Mapping):
        return arguments.as_mask(rles).box_xywh
    return np.array([mask.box_xywh for mask in arguments.as_masks(rles)]).reshape(-1, 4)


def iou(
    rles: Iterable[AnyRle], others: Iterable[AnyRle], crowd: ArrayLike | None = None
) -> NDArray[np.float64]:
    """(N, M). Where `crowd` flags one of `others`, the denominator is the first mask's area."""
    rows, columns = arguments.as_masks(rles), arguments.as_masks(others)
    arguments.require_one_size([*rows, *columns])
    flags = _crowd_flags(crowd, len(columns))
    return coco_iou([mask.rle for mask in rows], [mask.rle for mask in columns], flags)


def box_iou(
    boxes_xywh: ArrayLike, others_xywh: ArrayLike, crowd: ArrayLike | None = None
) -> NDArray[np.float64]:
    """As `iou`, for (N, 4) and (M, 4) boxes."""
    rows, columns = arguments.as_boxes(boxes_xywh), arguments.as_boxes(others_xywh)
    return coco_iou(rows, columns, _crowd_flags(crowd, len(columns)))


def nms(rles: Iterable[AnyRle], threshold: float, scores: ArrayLike | None = None) -> Places:
    """The places of the masks that greedy suppression keeps, best first.

    A mask goes if its IoU with a kept one is above the threshold. Without `scores`, and among
    equal ones, the earlier mask is the better.
    """
    masks = arguments.as_masks(rles)
    arguments.require_one_size(masks)
    boxes = np.array([mask.box_xywh for mask in masks])

    def ious(best: int, rest: Places) -> NDArray[np.float64]:
        row: NDArray[np.float64] = coco_iou(boxes[[best]], boxes[rest])[0]
        near = row > 0  # only masks whose boxes meet need to be parsed and compared
        row[near] = coco_iou([masks[best].rle], [masks[other].rle for other in rest[near]])[0]
        return row

    return suppress(_ranked(scores, len(masks)), ious, _threshold(threshold))


def box_nms(boxes_xywh: ArrayLike, threshold: float, scores: ArrayLike | None = None) -> Places:
    """As `nms`, for (N, 4) boxes."""
    boxes = arguments.as_boxes(boxes_xywh)
    return suppress(
        _ranked(scores, len(boxes)),
        lambda best, rest: coco_iou(boxes[[best]], boxes[rest])[0],
        _threshold(threshold),
    )


def _with_text(coco_rle: Any) -> Rle:
    """Turn pycocotools' bytes into text, so that the RLE can be written as JSON."""
    rle: Rle = Mask.from_coco(coco_rle).rle
    return rle


def _crowd_flags(crowd: ArrayLike | None, count: int) -> NDArray[np.bool_] | None:
    return None if crowd is None else arguments.as_vector(crowd, count, "crowd") != 0


def _ranked(scores: ArrayLike | None, count: int) -> Places:
    if scores is None:
        return np.arange(count)
    return np.argsort(-arguments.as_vector(scores, count, "scores"), kind="stable")


def _threshold(threshold: float) -> float:
    value = arguments.as_numbers(threshold, "The threshold")
    if value.ndim or not 0 <= value <= 1:
        raise GeometryError("The threshold is one number from 0 to 1. The scores come after it.")
    return float(value)
