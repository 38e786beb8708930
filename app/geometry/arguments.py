"""The arguments of `anchorscope.masks`: each is made safe for pycocotools, or refused."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import AnchorscopeError
from .boxes import MAX_BOX_VALUE
from .masks import MAX_PIXELS, Mask, read_mask


class GeometryError(AnchorscopeError, ValueError):
    """A mask or a box is malformed or past a limit."""


def as_numbers(values: object, what: str) -> NDArray[np.float64]:
    """Return finite numbers of any shape. `what` names them in an error."""
    try:
        numbers = np.asarray(values, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise GeometryError(f"{what} must be an array of numbers ({error}).") from error
    if not np.isfinite(numbers).all():
        raise GeometryError(f"{what} must be finite numbers, with no NaN, infinity or None.")
    return numbers


def as_vector(values: object, count: int, what: str) -> NDArray[np.float64]:
    """Return exactly `count` finite numbers."""
    numbers = as_numbers(values, what)
    if numbers.shape != (count,):
        raise GeometryError(f"{what} must have the shape ({count},), not {numbers.shape}.")
    return numbers


def as_size(size_hw: object) -> tuple[int, int]:
    """Return a mask's height and width, within the limit on pixels."""
    sides = as_vector(size_hw, 2, "A mask's height and width")
    height, width = sides.tolist()
    if (sides % 1).any() or sides.min() < 1 or height * width > MAX_PIXELS:
        raise GeometryError(
            f"A mask cannot be {height:g} high and {width:g} wide. "
            f"Give whole numbers from 1, for up to {MAX_PIXELS:,} pixels."
        )
    return int(height), int(width)


def as_boxes(boxes_xywh: object) -> NDArray[np.float64]:
    """Return (N, 4) x, y, w, h. N may be 0."""
    boxes = as_numbers(boxes_xywh, "Boxes")
    if boxes.shape == (0,):
        return boxes.reshape(0, 4)
    if boxes.ndim != 2 or boxes.shape[1] != 4:
        raise GeometryError(f"Boxes must be (N, 4) of x, y, w, h, not {boxes.shape}.")
    faulty = (boxes[:, 2:] < 0).any(axis=1) | (np.abs(boxes) > MAX_BOX_VALUE).any(axis=1)
    if faulty.any():
        raise GeometryError(
            f"Box {faulty.argmax()} is {boxes[faulty.argmax()].tolist()}. Give x, y, w, h, with "
            f"no negative side and no value past {MAX_BOX_VALUE:,.0f}."
        )
    return boxes


def from_segmentation(segmentation: object, size_hw: object) -> Mask:
    """Read a segmentation. Unlike a dataset's, it is refused whole if one part is faulty."""
    height, width = as_size(size_hw)
    reading = read_mask(_as_json(segmentation), height, width)
    if reading.problems:
        raise GeometryError(" ".join(reading.problems).replace("is not drawn", "is refused"))
    return reading.mask or as_mask({"size": size_hw, "counts": [height * width]})


def as_mask(rle: object) -> Mask:
    """Validate one RLE, compressed or not."""
    if not (isinstance(rle, Mapping) and {"size", "counts"} <= rle.keys()):
        raise GeometryError(
            f'An RLE is a dictionary with "size" and "counts", and this {type(rle).__name__} is '
            "none. Make one with encode, from_polygons or from_box."
        )
    return from_segmentation(rle, rle["size"])


def as_masks(rles: object) -> list[Mask]:
    """Validate a list of RLEs."""
    if isinstance(rles, Mapping) or not isinstance(rles, Iterable):
        raise GeometryError(f"Give a list of RLEs, not one {type(rles).__name__}.")
    return list(map(as_mask, rles))


def require_one_size(masks: Iterable[Mask]) -> None:
    sizes = list(dict.fromkeys((mask.height, mask.width) for mask in masks))
    if len(sizes) > 1:
        raise GeometryError(
            f"The masks differ in height and width: {sizes[0]} and {sizes[1]}. "
            "Give masks of one image."
        )


def _as_json(value: Any, depth: int = 2) -> object:
    """Arrays and tuples become lists, and pycocotools' bytes become text."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, bytes):
        return value.decode("latin-1")
    if isinstance(value, Mapping) and depth:
        return {key: _as_json(member, depth - 1) for key, member in value.items()}
    if isinstance(value, list | tuple | Iterator):
        return [_as_json(member, depth - 1) for member in value] if depth > 1 else list(value)
    return value
