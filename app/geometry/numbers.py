"""Lists of numbers in an annotation, which may hold any JSON in their place."""

import numpy as np
from numpy.typing import NDArray


def flat_numbers(value: object) -> NDArray[np.float64] | None:
    """Return the value as an (N,) array, or None unless it is a flat list of finite numbers."""
    try:
        numbers = np.array(value, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        return None
    return numbers if numbers.ndim == 1 and np.isfinite(numbers).all() else None
