"""From an image's own pixels to those of the network's input."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .recipe import Resize

_ROUNDING: dict[str, Callable[[float], int]] = {
    "floor": math.floor,
    "half-up": lambda size: int(size + 0.5),
    "half-even": round,
    "ceil": math.ceil,
    "ceil-capped": math.ceil,
}


@dataclass(frozen=True)
class InputTransform:
    """How one image is resized and padded into the network's input.

    Input pixels are image pixels times `scale_xy`, plus `pad_xy`.
    """

    image_wh: tuple[int, int]
    resized_wh: tuple[int, int]
    padded_wh: tuple[int, int]
    drawn_wh: tuple[float, float]  # the resized size, unless a letterbox had to shrink it again
    scale_xy: tuple[float, float]
    pad_xy: tuple[float, float] = (0, 0)


@dataclass(frozen=True)
class TransformBatch:
    """The `InputTransform`s of several images, as columns. Each field is (images, 2)."""

    image_wh: NDArray[np.int64]
    resized_wh: NDArray[np.int64]
    padded_wh: NDArray[np.int64]
    drawn_wh: NDArray[np.float64]
    scale_xy: NDArray[np.float64]
    pad_xy: NDArray[np.float64]

    @classmethod
    def of(cls, transforms: Sequence[InputTransform]) -> "TransformBatch":
        columns = zip(*(vars(transform).values() for transform in transforms), strict=True)
        return cls(*map(np.array, columns))

    @classmethod
    def distinct(
        cls, resize: Resize, sizes_wh: NDArray[Any]
    ) -> tuple["TransformBatch", NDArray[np.intp]]:
        """Return a transform for each distinct image size, and each image's row among them."""
        # Both sides go into one integer, since numpy finds distinct rows far more slowly.
        keys = sizes_wh[:, 0].astype(np.int64) << 32 | sizes_wh[:, 1]
        sizes, rows = np.unique(keys, return_inverse=True)
        return cls.of(
            [transform_for(resize, *divmod(key, 1 << 32)) for key in sizes.tolist()]
        ), rows

    def take(self, rows: NDArray[Any]) -> "TransformBatch":
        return TransformBatch(*(values.take(rows, axis=0) for values in vars(self).values()))


def transform_for(resize: Resize, width: int, height: int) -> InputTransform:
    """Resize and pad an image of the given size, with the recipe's own rounding."""
    scale, exact_wh = _fit(resize, width, height)
    w, h = (max(1, _ROUNDING[resize.rounding](side)) for side in exact_wh)
    if resize.rounding == "ceil-capped":
        w, h = min(w, resize.long), min(h, resize.long)

    if resize.letterbox == "none":
        step = resize.pad_multiple
        padded_wh = (math.ceil(w / step) * step, math.ceil(h / step) * step)
        uniform = resize.box_scale == "uniform" and resize.fit != "stretch"
        scale_xy = (scale, scale) if uniform else (w / width, h / height)
        return InputTransform((width, height), (w, h), padded_wh, (w, h), scale_xy)

    side = resize.long
    shrink = min(1, side / max(w, h))  # rounding up can overshoot the canvas by a pixel
    drawn_w, drawn_h = w * shrink, h * shrink
    pad_x, pad_y = (side - round(drawn_w)) / 2, (side - round(drawn_h)) / 2
    if resize.letterbox == "whole-pixels":
        pad_x, pad_y = pad_x // 1, pad_y // 1
    scale_xy = (drawn_w / width, drawn_h / height)
    return InputTransform(
        (width, height), (w, h), (side, side), (drawn_w, drawn_h), scale_xy, (pad_x, pad_y)
    )


def _fit(resize: Resize, width: int, height: int) -> tuple[float, tuple[float, float]]:
    """Return the scale, and the resized width and height before rounding."""
    if resize.fit == "stretch":
        return resize.long / width, (resize.long, resize.short)
    number: Any = np.dtype(resize.precision).type
    w, h = number(width), number(height)
    by_short, by_long = number(resize.short) / min(w, h), number(resize.long) / max(w, h)
    if resize.fit == "short-then-shrink":
        sides = (resize.short, by_short * h) if w <= h else (by_short * w, resize.short)
        shrink = min(1, resize.long / max(sides))
        return float(by_short * shrink), (float(sides[0] * shrink), float(sides[1] * shrink))
    if resize.fit == "short-unless-long":
        scale = by_long if np.rint(by_short * max(w, h)) > resize.long else by_short
    else:
        scale = min(by_short, by_long)
    return float(scale), (float(w * scale), float(h * scale))
