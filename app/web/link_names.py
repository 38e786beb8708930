"""The datasets' names in links, which do not depend on the order in which they were given."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import count
from pathlib import PurePath

from ..dataset.cache import digest
from ..dataset.dataset import Dataset
from ..formats.naming import portable
from .tokens import locations_of


def numbered(name: str, taken: Container[str]) -> str:
    """Return the first of `name`, `name-2`, `name-3` and so on that is free."""
    names = (f"{name}-{number}" if number > 1 else name for number in count(1))
    return next(each for each in names if each not in taken)


def with_link_names(datasets: Sequence[Dataset]) -> list[Dataset]:
    """Tell datasets of one name apart by their paths: `a/train` is `a-train` beside `b/train`."""
    uses = Counter(data.name for data in datasets)
    given = Counter(data.given_name for data in datasets)
    named: dict[str, Dataset] = {}
    by_order: set[str] = set()
    for data in datasets:
        by_order.add(numbered_name := numbered(data.name, by_order))
        name = data.name
        if uses[name] > 1 and not (data.given_name and given[name] == 1):
            name = _distinct(data, [other for other in datasets if other.name == name], uses)
            data = replace(data, given_name=None, numbered_name=numbered_name)
        name = numbered(name, named.keys() | (uses.keys() - {data.name}))
        named[name] = replace(data, name=name)
    return list(named.values())


def aliases(datasets: Sequence[Dataset]) -> dict[str, str]:
    """Return each dataset's name by the other names that links may have for it.

    Those are the ones that it has beside other datasets, and `train` and `train-2` by order.
    """
    pairs = [(alias, data.name) for data in datasets for alias in set(_qualified(data))]
    uses = Counter(alias for alias, _ in pairs)
    found = {alias: name for alias, name in pairs if uses[alias] == 1}
    found |= {data.numbered_name: data.name for data in datasets if data.numbered_name}
    own = {data.name for data in datasets}
    return {alias: name for alias, name in found.items() if alias not in own}


def _distinct(data: Dataset, rivals: Sequence[Dataset], taken: Container[str]) -> str:
    """Name it by the last part of its path in which all the rivals differ, or else by a hash."""
    choices = {tuple(_qualified(rival)) for rival in rivals}
    if len(choices) == 1:  # one path was given twice, so either number will do
        return data.name
    for place, names in enumerate(zip(*(each[:-1] for each in choices), strict=False)):
        if len({name for name in names if name not in taken}) == len(choices):
            return _qualified(data)[place]
    return _qualified(data)[-1]


def _qualified(data: Dataset) -> list[str]:
    """Return its name with each part of its path, the last part first, and then with a hash."""
    [location] = locations_of([data])
    name = data.given_name or data.source.name
    parts = reversed(PurePath(location[0]).parts[1:])
    return [*(f"{portable(part)}-{name}" for part in parts), f"{name}-{digest(location)[:6]}"]
