"""From pixels to a network's input, and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import suggest
from .arguments import LoaderError


@dataclass(frozen=True)
class Scaling:
    """`(x / divisor − mean) / std` in float32, for pixels x from 0 to 255.

    `mean` and `std` are each one number, or one for each of red, green and blue. `divisor` is 1
    unless given; torchvision's figures, such as a mean of 0.485, need 255.
    """

    mean: float | Sequence[float] = 0
    std: float | Sequence[float] = 1
    divisor: float | None = None

    def __post_init__(self) -> None:
        mean, std = _figures(self.mean, "mean"), _figures(self.std, "std")
        if std.min() <= 0 or not (self.divisor is None or 0 < self.divisor < np.inf):
            raise LoaderError(f"{self}: std and divisor must be above 0.")
        if self.divisor is None and std.max() < 1 and np.abs(mean).max() <= 1:
            raise LoaderError(
                f"{self}: these figures seem meant for pixels from 0 to 1. "
                "Add divisor=255 if they are, and divisor=1 if not."
            )

    @property
    def needs_colour(self) -> bool:
        return max(np.size(self.mean), np.size(self.std)) == 3

    def apply(self, pixels: NDArray[np.uint8], axis: int) -> NDArray[np.float32]:
        """Scale pixels. `axis` is that of the channels, counted from the end."""
        values = pixels.astype(np.float32)
        if self.divisor:
            values /= np.float32(self.divisor)
        values -= _along(self.mean, axis)
        values /= _along(self.std, axis)
        return values

    def invert(self, values: ArrayLike, axis: int) -> NDArray[np.uint8]:
        """Undo `apply`. Rounding removes float32's error, so the very same pixels come back."""
        pixels = np.asarray(values, np.float64) * _along(self.std, axis) + _along(self.mean, axis)
        return np.asarray(np.rint(pixels * (self.divisor or 1)).clip(0, 255), np.uint8)


def _figures(values: Any, name: str) -> NDArray[np.float32]:
    try:
        figures = np.array(values, np.float32, ndmin=1)
    except (TypeError, ValueError):
        figures = np.empty(0, np.float32)
    if figures.shape not in ((1,), (3,)) or not np.isfinite(figures).all():
        raise LoaderError(f"{name} is {values!r}. Give one number, or three: red, green and blue.")
    return figures


def _along(values: float | Sequence[float], axis: int) -> NDArray[np.float32]:
    """Shape one number, or three, so that they broadcast along the channels' axis."""
    figures = np.array(values, np.float32)
    later_axes = -1 - axis
    return figures.reshape((3,) + (1,) * later_axes if figures.size == 3 else ())


_NAMED = {
    "uint8": None,
    "unit": Scaling(divisor=255),
    "centred": Scaling(0.5, divisor=255),
    "cifar": Scaling((125.306, 122.950, 113.865), (62.993, 62.088, 66.704)),
}
Scale = Literal["uint8", "unit", "centred", "cifar"] | Scaling


def as_scaling(scale: Scale) -> Scaling | None:
    """Look up a scale by its name. None leaves the pixels as uint8."""
    if isinstance(scale, Scaling):
        return scale
    if not isinstance(scale, str) or scale not in _NAMED:
        choices = suggest("", [*_NAMED, "anchorscope.Scaling(mean, std)"])
        raise LoaderError(f"scale={scale!r} is not understood. {choices}")
    return _NAMED[scale]
