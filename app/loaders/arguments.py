"""Checks of what a caller asks a loader for."""

import operator
from typing import Any

from ..errors import AnchorscopeError


class LoaderError(AnchorscopeError, ValueError):
    """Samples or batches cannot be made as asked."""


def whole(value: Any, name: str, least: int = 1) -> int:
    """Return an integer of at least `least`. `name` names the argument in an error."""
    if not hasattr(value, "__index__") or operator.index(value) < least:
        raise LoaderError(f"{name} is {value!r}. Give a whole number from {least}.")
    return operator.index(value)


def pair(value: Any, name: str) -> tuple[int, int]:
    """Return a height and a width, each a whole number from 1."""
    try:
        height, width = value
    except (TypeError, ValueError) as error:
        raise LoaderError(f"{name} is {value!r}. Give a height and a width.") from error
    return whole(height, f"The height in {name}"), whole(width, f"The width in {name}")
