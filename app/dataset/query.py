"""A filter and a sort, spelt the same way in URLs, on the command line and in Python."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any
from urllib.parse import parse_qsl

from ..errors import QueryError, suggest

MAX_CONDITIONS = 5_000
MATCHES = ("any", "all", "none")
SORTS = ("order", "name", "category", "objects", "area", "aspect", "pixels", "random")


@dataclass(frozen=True)
class Range:
    """From `low` to `high`, both included."""

    low: float = -math.inf
    high: float = math.inf


def _under(limit: float) -> float:
    return math.nextafter(limit, 0)


SIZES = {  # by `area`, with COCO's limits
    "small": Range(high=_under(32**2)),
    "medium": Range(32**2, _under(96**2)),
    "large": Range(low=96**2),
}
ASPECTS = {  # height over width, as for anchors
    "very-wide": Range(high=_under(1 / 3)),
    "wide": Range(1 / 3, _under(2 / 3)),
    "square": Range(2 / 3, 3 / 2),
    "tall": Range(math.nextafter(3 / 2, 2), 3),
    "very-tall": Range(low=math.nextafter(3, 4)),
}
_RANGE_NAMES = {"size": SIZES, "aspect": ASPECTS, "objects": {}}
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Query:
    """Several values of one key are alternatives; different keys must all hold.

    Conditions on objects hold on the same object: `category=dog&size=small` is a small dog.
    """

    category: tuple[str, ...] = ()
    supercategory: tuple[str, ...] = ()
    match: str = "any"
    without: tuple[str, ...] = ()
    size: tuple[Range, ...] = ()
    aspect: tuple[Range, ...] = ()
    crowd: bool | None = None
    split: tuple[str, ...] = ()
    objects: tuple[Range, ...] = ()
    id: tuple[str, ...] = ()
    search: str = ""
    sort: str = "order"  # one of SORTS, after a minus sign for descending
    seed: int = 0

    @classmethod
    def parse(cls, text: str) -> "Query":
        """Read `key=value&key=value`, percent-encoded or not."""
        return cls.from_pairs(parse_qsl(text.strip().removeprefix("?"), keep_blank_values=True))

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[str, str]]) -> "Query":
        values: dict[str, list[str]] = {}
        for count, (key, value) in enumerate(pairs):
            if count == MAX_CONDITIONS:
                raise QueryError(f"A query takes at most {MAX_CONDITIONS:,} conditions.")
            if (key := key.strip()) not in KEYS:
                raise QueryError(f"{key!r} is not a filter; write key=value. {suggest(key, KEYS)}")
            if not value.strip():
                raise QueryError(f"The filter {key!r} has no value. Write {key}=VALUE.")
            values.setdefault(key, []).append(value)
        return cls(**{key: _read(key, given) for key, given in values.items()})


KEYS = [field.name for field in fields(Query)]


def _read(key: str, given: list[str]) -> Any:
    if key in ("category", "supercategory", "without", "split", "id"):
        return tuple(given)  # a name may hold a comma, so these are split against the dataset
    if key in _RANGE_NAMES:
        return tuple(_range(key, part.strip()) for value in given for part in value.split(","))
    if len(set(given)) > 1:
        raise QueryError(f"{key} takes one value, but was given {' and '.join(given[:2])}.")
    value = given[0].strip()
    if key == "search":
        return value
    if key == "seed":
        if not (value.isdecimal() and len(value) <= 18):
            raise QueryError(f"seed={value} is not a whole number of up to 18 digits.")
        return int(value)
    value = value.lower()
    choices = {"match": MATCHES, "crowd": list(_TRUTH), "sort": SORTS}[key]
    if (value.removeprefix("-") if key == "sort" else value) not in choices:
        raise QueryError(f"{key}={value} is not understood. {suggest(value, choices)}")
    return _TRUTH[value] if key == "crowd" else value


def _range(key: str, text: str) -> Range:
    names = _RANGE_NAMES[key]
    if text.lower() in names:
        return names[text.lower()]
    low, dots, high = text.partition("..")
    try:
        span = Range(float(low or "-inf"), float((high if dots else low) or "inf"))
    except ValueError:
        span = Range(math.nan)
    if not (low or high) or not span.low <= span.high:
        choices = ", ".join([*names, "a number"])
        raise QueryError(
            f"{key}={text} is not understood. Give {choices}, or a range such as 2..5, 10.. or ..3."
        )
    return span
