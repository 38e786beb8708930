"""Arrays inside JSON."""

import base64
import math
import zlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Packed = str
"""Little-endian values, row by row, deflated and then in base64."""


def pack(values: ArrayLike, dtype: str) -> Packed:
    return deflated(np.ascontiguousarray(values, np.dtype(dtype).newbyteorder("<")).tobytes())


def deflated(raw: bytes, level: int = 1) -> Packed:
    return base64.b64encode(zlib.compress(raw, level)).decode()


def finite(value: Any) -> float | None:
    """Return a number as JSON can hold it: None for NaN or an infinity."""
    return float(value) if math.isfinite(value) else None
