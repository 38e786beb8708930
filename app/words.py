"""Numbers and lists in sentences."""

import math
import re
from collections.abc import Sequence
from typing import SupportsFloat

_SURROGATE = re.compile("[\ud800-\udfff]")  # what Python makes of a byte that is not UTF-8


def readable(text: str) -> str:
    """Return text as valid Unicode, which tables and JSON need and a file's name need not be."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, as in `1 image` or `1,200 images`."""
    plural = re.sub(r"(?<=[^aeiou])y$", "ie", noun) + ("es" if noun.endswith("x") else "s")
    return f"{number:,} {noun if number == 1 else plural}"


def some_of(names: Sequence[str], most: int = 5) -> str:
    """List the first few names, and count the rest, as in `a, b and 7 more`."""
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most:,} more" if len(names) > most else listed


def percent(part: int, whole: int) -> str:
    """Write a share to one decimal. Only none is 0%, and only all is 100%."""
    if part in (0, whole):
        return "100%" if part else "0%"
    text = f"{part / whole:.1%}"
    return {"0.0%": "<0.1%", "100.0%": ">99.9%"}.get(text, text)


def times(ratio: float) -> str:
    """Write a ratio as `2.3×`. A half rounds up, as it does on the page."""
    return f"{math.nextafter(ratio, math.inf) if ratio % 0.5 == 0.25 else ratio:.1f}×"


def range_in_words(text: str) -> str:
    """Write a filter's range for people: `..<2` is `under 2`. Any other value stays as it is."""
    if not (found := re.fullmatch(r"([-+\de.]*?)\.\.(<?)([-+\de.]*)", text)):
        return text
    low, under, high = found.groups()
    if not low:
        return f"{'under' if under else 'up to'} {high}" if high else text
    return f"{low} to {high}" if high else f"{low} or more"


def pixel_size(width: SupportsFloat, height: SupportsFloat) -> str:
    """Write a size as `640×480`. A side under 1.5 px keeps a decimal, so that it is not 0."""
    sides = (float(width), float(height))
    return "×".join(
        f"{side:.1f}".removesuffix(".0") if side < 1.5 else f"{side:.0f}" for side in sides
    )


def score(value: float, limits: Sequence[float] = ()) -> str:
    """Write two decimals, or as many as it takes to tell the value from 0 and each limit."""
    for digits in range(2, 8):
        if all(
            round(value, digits) != round(limit, digits) for limit in (0, *limits) if limit != value
        ):
            return f"{value:.{digits}f}"
    return f"{value:.2f}"


def amount(size: int) -> str:
    """Write a number of bytes in decimal units, as in `2.5 MB` or `816 MB`."""
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= scale:
            decimals = 1 if size < 100 * scale else 0
            return f"{size / scale:.{decimals}f} {unit}"
    return f"{size} bytes"


def value_text(value: object) -> str:
    """Return a field's value in short, for the screen."""
    if isinstance(value, list):
        return "; ".join(map(value_text, value))
    if isinstance(value, float):
        return f"{value:.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    return str(value).lower() if isinstance(value, bool) else str(value)
