"""A filter and a sort, spelt the same way in URLs, on the command line and in Python."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Protocol
from urllib.parse import parse_qsl, urlencode

import numpy as np
from numpy.typing import NDArray

from ..errors import QueryError, suggest
from .filters import AMONG_KEYS, ANALYSED_SORTS, BOX_RANGES, read_values
from .predictions import FALSE_POSITIVES, Judged
from .ranges import Range, range_text
from .splits import Rows

Mode = Literal["images", "objects"]  # which of the two a selection lists

MAX_CONDITIONS = 5_000
MAX_AMONG = 20  # each is a selection of its own


class Analysis(Protocol):
    """Further columns for a dataset's objects, worked out when they are first asked for."""

    def flags(self, key: str, wanted: Any) -> NDArray[np.bool_]:
        """Flag the objects that pass the filter for one of `ANALYSED_KEYS`."""

    def values(self, key: str) -> NDArray[Any]:
        """Return for each object the value that one of `ANALYSED_SORTS` sorts by."""


class Flagged(Protocol):
    """Labels on items and objects: either users' flags, or the codes of findings."""

    def rows(self, labels: Sequence[str]) -> tuple[Rows, Rows]:
        """Return the rows of the items, and of the objects, that have one of the labels."""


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
    # The next four decide how predictions are matched, and select nothing themselves.
    score: float | None = None
    iou: float | None = None
    overlap: str | None = None
    max_dets: int | None = None  # only so many count, of one category in one image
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
    # Later layers join these on, to answer the filters that the index alone cannot.
    analysis: Analysis | None = None
    flagged: Flagged | None = None  # for `flag`
    found: Flagged | None = None  # for `finding`
    judged: Judged | None = None  # for `outcome` and `truth`
    lifted: tuple[str, ...] = ()  # in a value of `among`: the outer keys that do not apply in it

    @property
    def plain(self) -> "Query":
        """The same query without what later layers joined to it."""
        return replace(self, analysis=None, flagged=None, found=None, judged=None)

    @property
    def outcomes(self) -> set[str]:
        """What `outcome` and `truth` ask for, with `false-positive` as its four kinds."""
        asked = set(self.outcome)
        if "false-positive" in asked or (self.truth and not asked):
            asked.discard("false-positive")
            asked.update(FALSE_POSITIVES)
        return asked

    @property
    def only_false_positives(self) -> bool:
        """Whether it asks for outcomes, and all of them are kinds of false positive."""
        return bool(self.outcomes) and self.outcomes.issubset(FALSE_POSITIVES)

    @property
    def matching(self) -> tuple[object, ...]:
        """What decides the predictions' outcomes."""
        return self.score, self.iou, self.overlap, self.max_dets

    def matching_as(self, earlier: "Query") -> "Query":
        """Take the `MATCHING_KEYS` from an earlier query, where this one gives none."""
        return replace(
            self,
            score=earlier.score if self.score is None else self.score,
            iou=self.iou or earlier.iou,
            overlap=self.overlap or earlier.overlap,
            max_dets=self.max_dets or earlier.max_dets,
        )

    def require_judged(self) -> Judged:
        """Return the judged predictions, or raise `QueryError` if there are none."""
        if self.judged is None:
            raise QueryError(
                "This needs predictions. Give a model's results, as --predictions or predictions=."
            )
        return self.judged

    @property
    def analysed(self) -> dict[str, Any]:
        """The filters that are set, of those that ask the analysis."""
        values = {key: getattr(self, key) for key in ANALYSED_KEYS}
        return {key: value for key, value in values.items() if value not in ((), None)}

    @property
    def needs_analysis(self) -> bool:
        """Whether a filter or the sort is about anchors, and so needs a recipe."""
        return bool(self.analysed) or self.sort.removeprefix("-") in ANALYSED_SORTS

    def require_analysis(self) -> Analysis:
        """Return the analysis, or raise `QueryError` if no recipe was given."""
        if self.analysis is None:
            raise QueryError("This filter or sort is about anchors, so it needs a recipe.")
        return self.analysis

    def pairs(self, keys: Sequence[str] | None = None) -> list[tuple[str, str]]:
        """Return the pairs that `from_pairs` reads as this query, for all keys or for some."""
        values = {key: getattr(self, key) for key in keys or KEYS}
        return [
            (key, _value_text(key, each))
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
        """Read decoded (key, value) pairs, or raise `QueryError`. A key may repeat."""
        values: dict[str, list[str]] = {}
        for count, (key, value) in enumerate(pairs):
            if count == MAX_CONDITIONS:
                raise QueryError(f"A query takes at most {MAX_CONDITIONS:,} conditions.")
            if (key := key.strip()) not in KEYS:
                form = "" if value else "; write key=value"
                raise QueryError(f"{key!r} is not a filter{form}. {suggest(key, KEYS)}")
            if not value.strip():
                raise QueryError(f"The filter {key!r} has no value. Write {key}=VALUE.")
            values.setdefault(key, []).append(value)
        read: dict[str, Any] = {
            key: _read_among(given) if key == "among" else read_values(key, given)
            for key, given in values.items()
        }
        return cls(**read)


_JOINED = ("analysis", "flagged", "found", "judged", "lifted")
KEYS = [field.name for field in fields(Query) if field.name not in _JOINED]
MATCHING_KEYS = ("score", "iou", "overlap", "max_dets")  # alone, they select nothing
ANALYSED_KEYS = KEYS[KEYS.index("verdict") :]
# The keys that tell single objects or predictions apart, other than by their category.
OBJECT_KEYS = (*BOX_RANGES, "crowd", "outcome", "truth", "max_dets", *ANALYSED_KEYS)


def _value_text(key: str, value: object) -> str:
    if isinstance(value, Query):
        return among_text(value)
    if isinstance(value, Range):
        return range_text(key, value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def among_text(query: Query) -> str:
    """Write a query's `AMONG_KEYS` as one value of `among`."""
    pairs = [*query.pairs(AMONG_KEYS), *((key, "*") for key in query.lifted)]
    return urlencode(pairs, safe=",<*") or "match=any"  # no value may be empty


def _read_among(given: list[str]) -> tuple[Query, ...]:
    """Each value of `among` is a query of its own, limited to `AMONG_KEYS`."""
    if len(given) > MAX_AMONG:
        raise QueryError(f"A query takes among at most {MAX_AMONG} times.")
    queries = []
    for text in given:
        pairs = parse_qsl(text.strip(), keep_blank_values=True)
        lifted = tuple(key for key, value in pairs if value == "*" and key in OBJECT_KEYS)
        pairs = [pair for pair in pairs if pair[0] not in lifted]
        for key, _ in pairs:
            if key.strip() not in AMONG_KEYS:
                raise QueryError(f"among cannot hold {key!r}. {suggest(key, AMONG_KEYS)}")
        queries.append(replace(Query.from_pairs(pairs), lifted=lifted))
    return tuple(queries)
