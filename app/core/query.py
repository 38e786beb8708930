"""A filter and a sort, spelt the same way in URLs, on the command line and in Python."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qsl, quote, urlencode

from ..errors import QueryError, suggest
from .fields import Field, Key, Setting, Values, all_keys, field_names, find_key, suggest_field
from .predictions import CHANGES, FALSE_POSITIVES

Mode = Literal["images", "objects"]  # which of the two a selection lists

MAX_CONDITIONS = 5_000
MAX_NESTED = 20  # values of `among` or of `and`; each of the first is a selection of its own

NOT = "!"  # after a key: `category!=dog`
CATEGORY_KEYS = ("category", "supercategory", "match")  # these three make one condition
AMONG_KEYS = (*CATEGORY_KEYS, "split", "size", "aspect", "centre_x", "centre_y")
_NESTED = ("among", "and")
_ALL_OUTCOMES = frozenset({"true-positive", "missed", *FALSE_POSITIVES})


class Condition(NamedTuple):
    """A field has one of some values, or none of them."""

    name: str
    values: Values
    negated: bool


@dataclass(frozen=True, repr=False)
class Query:
    """Plain data: each key with its values. `Query.parse` makes one, and `str` writes it.

    Several values of one key are alternatives, and different keys must all hold. Conditions on
    objects hold on the same object: `category=dog&size=small` is a small dog.
    """

    entries: tuple[tuple[str, Values], ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Query":
        """Read `key=value&key=value`, percent-encoded or not, or raise `QueryError`."""
        return cls.from_pairs(_pairs_in(text.strip().removeprefix("?")))

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[str, str]]) -> "Query":
        """Read decoded (key, value) pairs. A key may repeat."""
        texts: dict[str, list[str]] = {}
        for count, (key, value) in enumerate(pairs):
            if count == MAX_CONDITIONS:
                raise QueryError(f"A query takes at most {MAX_CONDITIONS:,} conditions.")
            name = key.strip().removesuffix(NOT).strip()
            if not is_query_key(key := name + NOT * key.strip().endswith(NOT)):
                form = "" if value else "; write key=value"
                raise QueryError(
                    f"{key!r} is not a filter{form}. {suggest_field(key, query_keys())}"
                )
            if not value.strip():
                raise QueryError(f"The filter {key!r} has no value. Write {key}=VALUE.")
            texts.setdefault(key, []).append(value)
        return cls().replace({key: _parse(key, given) for key, given in texts.items()})

    @classmethod
    def in_url(cls, pairs: Iterable[tuple[str, str]]) -> "Query":
        """Read the query among a URL's pairs, and pass over the page's own keys."""
        return cls.from_pairs(pair for pair in pairs if is_query_key(pair[0]))

    def pairs(self) -> list[tuple[str, str]]:
        """Return the pairs that `from_pairs` reads as this query."""
        return [
            (key, _nested_text(value) if key in _NESTED else key_of(key).text(value))
            for key, values in self.entries
            for value in values
        ]

    def __str__(self) -> str:
        return "&".join(f"{escaped(key, '=')}={escaped(value)}" for key, value in self.pairs())

    def __repr__(self) -> str:
        return f"Query.parse({str(self)!r})"

    @cached_property
    def _values(self) -> dict[str, Values]:
        return dict(self.entries)

    def __getitem__(self, key: str) -> Values:
        """Return a key's values, which are none if the query does not have it."""
        return self._values.get(key, ())

    def replace(self, changes: Mapping[str, Sequence[Any]]) -> "Query":
        """Return the query with other values for some keys. No values remove a key."""
        merged = self._values | {key: tuple(values) for key, values in changes.items()}
        kept = [(key, own) for key, own in merged.items() if own and (key, own) not in _DEFAULTS]
        return Query(tuple(sorted(kept, key=_place)))

    def without(self, *keys: str) -> "Query":
        return Query(tuple(entry for entry in self.entries if entry[0] not in keys))

    def without_fields(self, test: Callable[[Field], bool]) -> "Query":
        """Return the query without its conditions on the fields that pass a test."""
        names = [own.name + mark for own in self.fields if test(own) for mark in ("", NOT)]
        others = [clause.without(*names) for clause in self["and"]]
        return self.without(*names).replace({"and": [own for own in others if own.entries]})

    def __and__(self, other: "Query") -> "Query":
        """Return the query that asks for both. The other's settings, such as `sort`, win."""
        changes: dict[str, Values] = {}
        clashing: dict[str, Values] = {}
        names_categories = all(own["category"] or own["supercategory"] for own in (self, other))
        for key, values in other.entries:
            if key in CATEGORY_KEYS:
                (clashing if names_categories else changes)[key] = values
            elif key in (*_NESTED, "without") or key.endswith(NOT):  # each value must hold
                changes[key] = tuple(dict.fromkeys(self[key] + values))
            elif self[key] in ((), values) or isinstance(key_of(key), Setting):
                changes[key] = values
            else:
                clashing[key] = values
        if other["sort"]:
            changes["seed"] = other["seed"]
        both = self.replace(changes)
        if not clashing or all(
            both[key] == clashing.get(key, ()) for key in (*clashing, *CATEGORY_KEYS)
        ):
            return both
        return both.replace({"and": [*dict.fromkeys([*both["and"], Query().replace(clashing)])]})

    @property
    def clauses(self) -> tuple["Query", ...]:
        """The query itself, and then the values of its `and`."""
        return self, *self["and"]

    def conditions(self) -> Iterator[Condition]:
        """Yield the conditions on fields, of all clauses."""
        for clause in self.clauses:
            for key, values in clause.entries:
                if key not in _NESTED and isinstance(key_of(key), Field):
                    yield Condition(key.removesuffix(NOT), values, key.endswith(NOT))

    @cached_property
    def field_names(self) -> list[str]:
        """The fields that it filters or sorts by."""
        sort = [self.sort.removeprefix("-")] if self["sort"] else []
        return list(dict.fromkeys([*(each.name for each in self.conditions()), *sort]))

    def values_of(self, name: str) -> Values:
        """Return the values that any clause asks a field to have."""
        asked = (each for each in self.conditions() if each.name == name and not each.negated)
        return tuple(value for each in asked for value in each.values)

    @property
    def fields(self) -> list[Field]:
        return [key for key in map(find_key, self.field_names) if isinstance(key, Field)]

    @property
    def needs_recipe(self) -> bool:
        """Whether a filter or the sort is about anchors."""
        return any(each.needs_recipe for each in self.fields)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The value of each setting that is given."""
        return {
            key: values[0]
            for key, values in self.entries
            if key not in _NESTED and isinstance(key_of(key), Setting)
        }

    @property
    def sort(self) -> str:
        """A field's name, after a minus sign if it descends."""
        return str(self.settings.get("sort", "order"))

    @property
    def match(self) -> str:
        return str(self.settings.get("match", "any"))

    @cached_property
    def outcomes(self) -> frozenset[str] | None:
        """What `outcome` and `truth` leave, with `false-positive` as its four kinds.

        It is None if the query has neither.
        """
        left = None
        for name, values, negated in self.conditions():
            if name == "outcome":
                # To leave out a part of an outcome, such as `fixed`, keeps the rest of it.
                values = tuple(each if negated else CHANGES.get(each, each) for each in values)
                named = frozenset(values).union(
                    FALSE_POSITIVES if "false-positive" in values else ()
                )
                left = _ALL_OUTCOMES if left is None else left
                left = left - named if negated else left & named
        if left is None and "truth" in self.field_names:
            return frozenset(FALSE_POSITIVES)
        return left

    @property
    def has_false_positives(self) -> bool:
        """Whether it asks for a kind of false positive."""
        return not (self.outcomes or frozenset()).isdisjoint(FALSE_POSITIVES)

    @property
    def only_false_positives(self) -> bool:
        """Whether it asks for false positives, and for no other outcome."""
        return self.has_false_positives and frozenset(FALSE_POSITIVES).issuperset(
            self.outcomes or ()
        )


@dataclass(frozen=True)
class Among:
    """One value of `among`: other values for `AMONG_KEYS`, under which an image must pass too."""

    query: Query
    lifted: tuple[str, ...] = ()  # further keys of the outer query that do not apply, as `key=*`

    @classmethod
    def of(cls, query: Query) -> "Among":
        return cls(Query(tuple(entry for entry in query.entries if entry[0] in AMONG_KEYS)))

    def within(self, outer: Query) -> Query:
        rest = outer.without("among", "sort", "seed", *AMONG_KEYS, *self.lifted)
        return rest.replace(dict(self.query.entries))

    def __str__(self) -> str:
        pairs = [*self.query.pairs(), *((key, "*") for key in self.lifted)]
        return urlencode(pairs, safe=",<*") or "match=any"  # no value may be empty


_DEFAULTS = (("match", ("any",)), ("sort", ("order",)), ("seed", (0,)))


def query_keys() -> list[str]:
    """List the keys that a query takes, but for negations and a dataset's own fields."""
    settings = [name for name, key in all_keys().items() if isinstance(key, Setting)]
    return [*field_names(lambda each: each.filters), *_NESTED, *settings]


def is_query_key(key: str) -> bool:
    """Whether a key of a URL belongs to the query."""
    found = find_key(key.removesuffix(NOT))
    if isinstance(found, Field):
        return found.filters
    return key in _NESTED or (found is not None and not key.endswith(NOT))


def escaped(text: str, also: str = "") -> str:
    """Percent-encode only what the query's own syntax would misread."""
    special = f"&%+{also}"
    return "".join(quote(c) if c in special or not c.isprintable() else c for c in text)


def key_of(key: str) -> Key:
    return find_key(key.removesuffix(NOT)) or Key(key)


def _place(entry: tuple[str, Values]) -> tuple[int, str]:
    names = list(all_keys())
    name = entry[0].removesuffix(NOT)
    return names.index(name) if name in names else len(names), entry[0]


def _pairs_in(text: str) -> list[tuple[str, str]]:
    return parse_qsl(text, keep_blank_values=True)


def _parse(key: str, texts: list[str]) -> Values:
    if key not in _NESTED:
        return key_of(key).parse(texts)
    if len(texts) > MAX_NESTED:
        raise QueryError(f"A query takes {key} at most {MAX_NESTED} times.")
    return tuple(map(_parse_among if key == "among" else _parse_clause, texts))


def _nested_text(value: Query | Among) -> str:
    return str(value) or "match=any"


def _parse_among(text: str) -> Among:
    pairs = _pairs_in(text.strip())
    lifted = tuple(key for key, value in pairs if value == "*" and is_query_key(key))
    pairs = [pair for pair in pairs if pair[0] not in lifted]
    for key, _ in pairs:
        if key.strip() not in AMONG_KEYS:
            raise QueryError(f"among cannot hold {key!r}. {suggest(key, AMONG_KEYS)}")
    return Among(Query.from_pairs(pairs), lifted)


def _parse_clause(text: str) -> Query:
    pairs = _pairs_in(text.strip())
    for key, _ in pairs:
        if (key := key.strip()) in _NESTED or (key != "match" and isinstance(key_of(key), Setting)):
            raise QueryError(f"and cannot hold {key!r}. Give it outside.")
    return Query.from_pairs(pairs)
