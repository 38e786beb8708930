"""Checks of what a caller asks a loader for."""

import operator
from typing import Any

from ..errors import AnchorscopeError


class LoaderError(AnchorscopeError, ValueError):
    """Samples or batches cannot be made as asked."""


def whole(value: Any, name: str, least: int = 1) -> int:
    if not hasattr(value, "__index__") or operator.index(value) < least:
        raise LoaderError(f"{name} is {value!r}. Give a whole number from {least}.")
    return operator.index(value)


def pair(value: Any, name: str) -> tuple[int, int]:
    try:
        height, width = value
    except (TypeError, ValueError) as error:
        raise LoaderError(f"{name} is {value!r}. Give a height and a width.") from error
    return whole(height, f"The height in {name}"), whole(width, f"The width in {name}")
