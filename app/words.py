"""Numbers and lists in sentences."""

from collections.abc import Sequence
from typing import SupportsFloat


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some_of(names: Sequence[str], most: int = 5) -> str:
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most:,} more" if len(names) > most else listed


def percent(part: int, whole: int) -> str:
    """Only none is 0%, and only all is 100%."""
    if part in (0, whole):
        return "100%" if part else "0%"
    text = f"{part / whole:.1%}"
    return {"0.0%": "<0.1%", "100.0%": ">99.9%"}.get(text, text)


def pixel_size(width: SupportsFloat, height: SupportsFloat) -> str:
    sides = (float(width), float(height))
    return "×".join(
        f"{side:.1f}".removesuffix(".0") if side < 1.5 else f"{side:.0f}" for side in sides
    )


def score(value: float, limits: Sequence[float] = ()) -> str:
    """Two decimals, or as many more as it takes to tell the value from 0 and each limit."""
    for digits in range(2, 8):
        if all(
            round(value, digits) != round(limit, digits) for limit in (0, *limits) if limit != value
        ):
            return f"{value:.{digits}f}"
    return f"{value:.2f}"


def amount(size: int) -> str:
    """Bytes, as people say them."""
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= scale:
            decimals = 1 if size < 100 * scale else 0
            return f"{size / scale:.{decimals}f} {unit}"
    return f"{size} bytes"
