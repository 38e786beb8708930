"""From an image's own pixels to those of the network's input."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .tables import Part, Pixels, Precision

_ROUNDING: dict[str, Callable[[Any], Any]] = {
    "floor": np.floor,
    "half-up": lambda sides: np.floor(sides + 0.5),
    "half-even": np.rint,
    "ceil": np.ceil,
    "ceil-capped": np.ceil,
}


class Resize(Part, frozen=True):
    """How an image is scaled and padded into the network's input.

    - short, long: the short side's target, and the long side's cap. YOLO's `imgsz` sets both. For
      "stretch" they are the height and the width.
    - fit: "within" takes the smaller of the two scales. "short-then-shrink" scales by the short
      side, and then shrinks to the cap. "short-unless-long" goes by the long side if the rounded
      result would pass the cap, and "short-rounded" does so after rounding the short side, as DETR
      does.
    - rounding, precision: those of the resized size. "ceil-capped" never passes `long`.
    - box_scale: "per-axis" follows the rounded size, and "uniform" uses the one scale.
    - pad_multiple: pad the right and the bottom to a multiple of this.
    - letterbox: pad to a square, with the image "centred", centred at "whole-pixels", or at the
      "top-left".
    """

    short: Pixels
    long: Pixels
    fit: Literal["within", "short-then-shrink", "short-unless-long", "short-rounded", "stretch"] = (
        "within"
    )
    rounding: Literal["floor", "half-up", "half-even", "ceil", "ceil-capped"] = "floor"
    precision: Precision = "float64"
    box_scale: Literal["per-axis", "uniform"] = "per-axis"
    pad_multiple: Pixels = 1
    letterbox: Literal["none", "centred", "whole-pixels", "top-left"] = "none"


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
    def of(
        cls,
        resize: Resize,
        sizes_wh: ArrayLike,
        short_long: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> "TransformBatch":
        """Resize and pad images of the given sizes, with the recipe's own rounding.

        Args:
            short_long: Each image's own two sizes, in place of the recipe's.
        """
        image_wh = np.asarray(sizes_wh, np.int64)
        short, long = (
            np.broadcast_to(np.reshape(side, (-1, 1)), (len(image_wh), 1))
            for side in short_long or (resize.short, resize.long)
        )
        scale, exact_wh = _fit(resize, image_wh, short, long)
        cap = long if resize.rounding == "ceil-capped" else None
        rounded = _ROUNDING[resize.rounding](exact_wh.astype(np.float64))
        resized_wh = rounded.clip(1, cap).astype(np.int64)

        if resize.letterbox in ("none", "top-left"):
            canvas_wh = resized_wh if resize.letterbox == "none" else np.maximum(resized_wh, long)
            padded_wh = rounded_up(canvas_wh, resize.pad_multiple)
            uniform = resize.box_scale == "uniform" and resize.fit != "stretch"
            scale_xy = scale.repeat(2, 1).astype(np.float64) if uniform else resized_wh / image_wh
            no_pad = np.zeros(image_wh.shape)
            return cls(image_wh, resized_wh, padded_wh, resized_wh * 1.0, scale_xy, no_pad)

        # Rounding up can overshoot the canvas by a pixel.
        drawn_wh = resized_wh * np.minimum(1, long / resized_wh.max(axis=1, keepdims=True))
        pad_xy = (long - np.rint(drawn_wh)) / 2
        if resize.letterbox == "whole-pixels":
            pad_xy //= 1
        padded_wh = long.repeat(2, 1).astype(np.int64)
        return cls(image_wh, resized_wh, padded_wh, drawn_wh, drawn_wh / image_wh, pad_xy)

    @classmethod
    def distinct(
        cls, resize: Resize, sizes_wh: NDArray[Any]
    ) -> tuple["TransformBatch", NDArray[np.intp]]:
        """Return a transform for each distinct image size, and each image's row among them."""
        sizes, rows = distinct_sizes(sizes_wh)
        return cls.of(resize, sizes), rows

    def take(self, rows: NDArray[Any]) -> "TransformBatch":
        return TransformBatch(*(values.take(rows, axis=0) for values in vars(self).values()))

    @property
    def first(self) -> InputTransform:
        return InputTransform(*(tuple(values[0].tolist()) for values in vars(self).values()))


def transform_for(resize: Resize, width: int, height: int) -> InputTransform:
    """Resize and pad one image."""
    return TransformBatch.of(resize, [(width, height)]).first


def distinct_sizes(sizes_wh: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    """Return the distinct rows of (N, 2) sizes, and where each size is among them."""
    # Both sides go into one integer, since numpy finds distinct rows far more slowly.
    keys = sizes_wh[:, 0].astype(np.int64) << 32 | sizes_wh[:, 1]
    sizes, rows = np.unique(keys, return_inverse=True)
    return np.stack(np.divmod(sizes, 1 << 32), axis=1), rows


def rounded_up(sides: NDArray[Any], multiple: int) -> NDArray[np.int64]:
    """Return the next multiples."""
    return np.asarray(np.ceil(sides / multiple) * multiple, np.int64)


def _fit(resize: Resize, image_wh: Any, short: Any, long: Any) -> tuple[Any, Any]:
    """Return the (N, 1) scales, and the (N, 2) resized widths and heights before rounding."""
    if resize.fit == "stretch":
        return long / image_wh[:, :1], np.hstack([long, short])
    sides, short, long = (each.astype(resize.precision) for each in (image_wh, short, long))
    w, h = sides[:, :1], sides[:, 1:]
    by_short, by_long = short / np.minimum(w, h), long / np.maximum(w, h)
    if resize.fit == "short-then-shrink":
        sides = np.where(np.hstack([w <= h, w > h]), short, by_short * sides)
        shrink = np.minimum(1, long / sides.max(axis=1, keepdims=True))
        return by_short * shrink, sides * shrink
    if resize.fit == "short-rounded":
        least, most = np.minimum(w, h), np.maximum(w, h)
        exact = np.where(most / least * short > long, long * least / most, short)
        # An image whose short side is right already is left as it is.
        other = np.where(np.rint(exact) == least, most, exact * most / least)
        return exact / least, np.where(np.hstack([w < h, w >= h]), np.rint(exact), other)
    if resize.fit == "short-unless-long":
        scale = np.where(np.rint(by_short * np.maximum(w, h)) > long, by_long, by_short)
    else:
        scale = np.minimum(by_short, by_long)
    return scale, sides * scale
