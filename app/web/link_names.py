"""The datasets' names in links, which do not depend on the order in which they were given."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import count
from pathlib import PurePath

from ..formats.naming import portable
from ..storage.cache import digest
from ..workspace import Workspace
from .tokens import locations_of


def numbered(name: str, taken: Container[str]) -> str:
    """Return the first of `name`, `name-2`, `name-3` and so on that is free."""
    names = (f"{name}-{number}" if number > 1 else name for number in count(1))
    return next(each for each in names if each not in taken)


def with_link_names(datasets: Sequence[Workspace]) -> list[Workspace]:
    """Tell datasets of one name apart by their paths: `a/train` is `a-train` beside `b/train`."""
    uses = Counter(workspace.name for workspace in datasets)
    given = Counter(workspace.given_name for workspace in datasets)
    named: dict[str, Workspace] = {}
    by_order: set[str] = set()
    for workspace in datasets:
        by_order.add(numbered_name := numbered(workspace.name, by_order))
        name = workspace.name
        if uses[name] > 1 and not (workspace.given_name and given[name] == 1):
            name = _distinct(workspace, [other for other in datasets if other.name == name], uses)
            workspace = replace(workspace, given_name=None, numbered_name=numbered_name)
        name = numbered(name, named.keys() | (uses.keys() - {workspace.name}))
        named[name] = replace(workspace, name=name)
    return list(named.values())


def aliases(datasets: Sequence[Workspace]) -> dict[str, str]:
    """Return each dataset's name by the other names that links may have for it.

    Those are the ones that it has beside other datasets, and `train` and `train-2` by order.
    """
    pairs = [
        (alias, workspace.name) for workspace in datasets for alias in set(_qualified(workspace))
    ]
    uses = Counter(alias for alias, _ in pairs)
    found = {alias: name for alias, name in pairs if uses[alias] == 1}
    found |= {
        workspace.numbered_name: workspace.name for workspace in datasets if workspace.numbered_name
    }
    own = {workspace.name for workspace in datasets}
    return {alias: name for alias, name in found.items() if alias not in own}


def _distinct(workspace: Workspace, rivals: Sequence[Workspace], taken: Container[str]) -> str:
    """Name it by the last part of its path in which all the rivals differ, or else by a hash."""
    choices = {tuple(_qualified(rival)) for rival in rivals}
    if len(choices) == 1:  # one path was given twice, so either number will do
        return workspace.name
    for place, names in enumerate(zip(*(each[:-1] for each in choices), strict=False)):
        if len({name for name in names if name not in taken}) == len(choices):
            return _qualified(workspace)[place]
    return _qualified(workspace)[-1]


def _qualified(workspace: Workspace) -> list[str]:
    """Return its name with each part of its path, the last part first, and then with a hash."""
    [location] = locations_of([workspace])
    name = workspace.given_name or workspace.source.name
    parts = reversed(PurePath(location[0]).parts[1:])
    return [*(f"{portable(part)}-{name}" for part in parts), f"{name}-{digest(location)[:6]}"]
