"""A filter and a sort, spelt the same way in URLs, on the command line and in Python."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Protocol
from urllib.parse import parse_qsl, urlencode

import numpy as np
from numpy.typing import NDArray

from ..errors import QueryError, suggest
from .predictions import FALSE_POSITIVES, Judged
from .splits import Rows

Mode = Literal["images", "objects"]  # which of the two a selection lists

MAX_CONDITIONS = 5_000
MAX_AMONG = 20  # each is a selection of its own
ANY_FLAG = "*"
LEAST_IOU, USUAL_IOU = 0.1, 0.5
OUTCOME_FILTERS = ("true-positive", "missed", "false-positive", *FALSE_POSITIVES)
MATCHES = ("any", "all", "none")
ANALYSED_SORTS = ("verdict", "cause", "best_iou", "positives")
SORTS = (
    "order",
    "name",
    "category",
    "objects",
    "area",
    "aspect",
    "pixels",
    "random",
    *ANALYSED_SORTS,
)


@dataclass(frozen=True)
class Range:
    """From `low` to `high`, both included."""

    low: float = -math.inf
    high: float = math.inf


def just_under(limit: float) -> float:
    return math.nextafter(limit, -math.inf)


SIZES = {  # by `area`, with COCO's limits
    "small": Range(high=just_under(32**2)),
    "medium": Range(32**2, just_under(96**2)),
    "large": Range(low=96**2),
}
ASPECTS = {  # height over width, as for anchors
    "very-wide": Range(high=just_under(1 / 3)),
    "wide": Range(1 / 3, just_under(2 / 3)),
    "square": Range(2 / 3, 3 / 2),
    "tall": Range(math.nextafter(3 / 2, 2), 3),
    "very-tall": Range(low=math.nextafter(3, 4)),
}
BOX_RANGES = ("size", "aspect", "centre_x", "centre_y")
IMAGE_RANGES = ("objects", "image_width", "image_height")
AMONG_KEYS = ("category", "supercategory", "match", "split", *BOX_RANGES)
_RANGES = (*BOX_RANGES, *IMAGE_RANGES, "best_iou", "positives", "input_width", "input_height")
RANGE_NAMES = {"size": SIZES, "aspect": ASPECTS}
_WORDS = ("finding", "outcome", "verdict", "cause", "uses", "was", "change")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class Analysis(Protocol):
    """Further columns for a dataset's objects, worked out when they are first asked for."""

    def flags(self, key: str, wanted: Any) -> NDArray[np.bool_]:
        """The objects that pass one of `ANALYSED_KEYS`."""

    def values(self, key: str) -> NDArray[Any]:
        """What one of `ANALYSED_SORTS` sorts by."""


class Flagged(Protocol):
    """Where users' flags lie, or where findings do."""

    def rows(self, labels: Sequence[str]) -> tuple[Rows, Rows]:
        """The items, and the objects, that have a flag with one of the labels."""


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
    centre_x: tuple[Range, ...] = ()  # from 0 at the image's left to 1 at its right
    centre_y: tuple[Range, ...] = ()
    crowd: bool | None = None
    split: tuple[str, ...] = ()
    objects: tuple[Range, ...] = ()
    image_width: tuple[Range, ...] = ()
    image_height: tuple[Range, ...] = ()
    among: tuple["Query", ...] = ()  # other values for AMONG_KEYS, which images must pass too
    id: tuple[str, ...] = ()
    search: str = ""
    flag: tuple[str, ...] = ()  # labels, or ANY_FLAG
    finding: tuple[str, ...] = ()  # codes or severities
    outcome: tuple[str, ...] = ()  # of OUTCOME_FILTERS
    truth: tuple[str, ...] = ()  # categories of the object that a false positive lies on
    # These select nothing themselves.
    score: float | None = None
    iou: float | None = None
    overlap: str | None = None
    sort: str = "order"  # one of SORTS, after a minus sign for descending
    seed: int = 0
    # From here on, the filters ask `analysis`.
    verdict: tuple[str, ...] = ()
    cause: tuple[str, ...] = ()
    best_iou: tuple[Range, ...] = ()
    positives: tuple[Range, ...] = ()
    uses: tuple[str, ...] = ()
    input_width: tuple[Range, ...] = ()
    input_height: tuple[Range, ...] = ()
    was: tuple[str, ...] = ()
    change: tuple[str, ...] = ()
    varies: bool | None = None
    analysis: Analysis | None = None
    flagged: Flagged | None = None
    found: Flagged | None = None
    judged: Judged | None = None

    @property
    def plain(self) -> "Query":
        """Without what was joined to it."""
        return replace(self, analysis=None, flagged=None, found=None, judged=None)

    @property
    def outcomes(self) -> set[str]:
        """What `outcome` and `truth` ask for, with `false-positive` as its four kinds."""
        asked = set(self.outcome or ["false-positive"] * bool(self.truth))
        return asked - {"false-positive"} | set(FALSE_POSITIVES * ("false-positive" in asked))

    @property
    def only_false_positives(self) -> bool:
        return bool(self.outcomes) and self.outcomes.issubset(FALSE_POSITIVES)

    @property
    def matching(self) -> tuple[object, ...]:
        """What decides the predictions' outcomes."""
        return self.score, self.iou, self.overlap

    def matching_as(self, earlier: "Query") -> "Query":
        """With the other's `score`, `iou` and `overlap`, where this one gives none."""
        return replace(
            self,
            score=earlier.score if self.score is None else self.score,
            iou=self.iou or earlier.iou,
            overlap=self.overlap or earlier.overlap,
        )

    def ask_judged(self) -> Judged:
        if self.judged is None:
            raise QueryError(
                "This needs predictions. "
                "Give a COCO results file, as --predictions or predictions=."
            )
        return self.judged

    @property
    def analysed(self) -> dict[str, Any]:
        """The filters that are set, of those that ask the analysis."""
        values = {key: getattr(self, key) for key in ANALYSED_KEYS}
        return {key: value for key, value in values.items() if value not in ((), None)}

    @property
    def needs_analysis(self) -> bool:
        return bool(self.analysed) or self.sort.removeprefix("-") in ANALYSED_SORTS

    def ask(self) -> Analysis:
        if self.analysis is None:
            raise QueryError("This filter or sort is about anchors, so it needs a recipe.")
        return self.analysis

    def pairs(self, keys: Sequence[str] | None = None) -> list[tuple[str, str]]:
        """The inverse of `from_pairs`, for all keys or for some."""
        values = {key: getattr(self, key) for key in keys or KEYS}
        return [
            (key, _spelt(key, each))
            for key, value in values.items()
            if value != getattr(Query, key)
            for each in (value if isinstance(value, tuple | list) else [value])
        ]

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


_JOINED = ("analysis", "flagged", "found", "judged")
KEYS = [field.name for field in fields(Query) if field.name not in _JOINED]
ANALYSED_KEYS = KEYS[KEYS.index("verdict") :]
OBJECT_KEYS = (*BOX_RANGES, "crowd", "outcome", "truth", *ANALYSED_KEYS)  # apart from the category


def _read(key: str, given: list[str]) -> Any:
    if key == "flag":
        return tuple(label.strip() for label in given)
    if key == "among":
        if len(given) > MAX_AMONG:
            raise QueryError(f"A query takes among at most {MAX_AMONG} times.")
        return tuple(map(_read_among, given))
    if key in ("category", "supercategory", "without", "truth", "split", "id"):
        return tuple(given)  # a name may hold a comma, so these are split against the dataset
    parts = [part.strip() for value in given for part in value.split(",")]
    if key in _RANGES:
        return tuple(parse_range(key, part) for part in parts)
    if key in _WORDS:
        words = tuple(part.lower().replace(" ", "-").replace("_", "-") for part in parts)
        for word in set(words).difference(OUTCOME_FILTERS) if key == "outcome" else ():
            raise QueryError(f"outcome={word} is not understood. {suggest(word, OUTCOME_FILTERS)}")
        return words
    if len(set(given)) > 1:
        raise QueryError(f"{key} takes one value, but was given {' and '.join(given[:2])}.")
    value = given[0].strip()
    if key == "search":
        return value
    if key == "seed":
        if not (value.isdecimal() and len(value) <= 18):
            raise QueryError(f"seed={value} is not a whole number of up to 18 digits.")
        return int(value)
    if key in ("score", "iou"):
        return _read_threshold(key, value)
    value = value.lower()
    choices = {"match": MATCHES, "sort": SORTS, "overlap": ("box", "mask")}.get(key, list(_TRUTH))
    if (value.removeprefix("-") if key == "sort" else value) not in choices:
        raise QueryError(f"{key}={value} is not understood. {suggest(value, choices)}")
    return _TRUTH.get(value, value)


def _spelt(key: str, value: object) -> str:
    if isinstance(value, Query):
        return among_text(value)
    if isinstance(value, Range):
        return range_text(key, value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def among_text(query: Query) -> str:
    return urlencode(query.pairs(AMONG_KEYS), safe=",<") or "match=any"  # no value may be empty


def _read_threshold(key: str, text: str) -> float:
    low, high = (LEAST_IOU, 1) if key == "iou" else (-1e9, 1e9)
    with suppress(ValueError):
        if low <= float(text) <= high:
            return float(text)
    raise QueryError(f"{key}={text} is not understood. Give one number, from {low:g} to {high:g}.")


def _read_among(text: str) -> Query:
    pairs = parse_qsl(text.strip(), keep_blank_values=True)
    for key, _ in pairs:
        if key.strip() not in AMONG_KEYS:
            raise QueryError(f"among cannot hold {key!r}. {suggest(key, AMONG_KEYS)}")
    return Query.from_pairs(pairs)


def parse_range(key: str, text: str) -> Range:
    names = RANGE_NAMES.get(key, {})
    if text.lower() in names:
        return names[text.lower()]
    low, dots, high = text.partition("..")
    try:
        top = (
            just_under(float(high[1:]))
            if high[:1] == "<"
            else float((high if dots else low) or "inf")
        )
        span = Range(float(low or "-inf"), top)
    except ValueError:
        span = Range(math.nan)
    if not (low or high) or not span.low <= span.high:
        choices = ", ".join([*names, "a number"])
        raise QueryError(
            f"{key}={text} is not understood. "
            f"Give {choices}, or a range such as 2..5, 10.. or ..<3."
        )
    return span


def range_text(key: str, span: Range) -> str:
    """The short text that `parse_range` reads as exactly this range."""
    for name, named in RANGE_NAMES.get(key, {}).items():
        if span == named:
            return name
    low, high, past = (
        repr(end + 0.0).removesuffix(".0")
        for end in (span.low, span.high, math.nextafter(span.high, math.inf))
    )
    if low == high:
        return low
    top = "" if high == "inf" else min(high, f"<{past}", key=len)
    return f"{'' if low == '-inf' and top else low}..{top}"
