"""YAML as text, lists and maps. Nothing is converted, so a class named `no` or `007` stays so."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from ...errors import DatasetError

MAX_VALUES = 200_000  # ImageNet-21k's names are 44,000
MAX_DEPTH = 20

_LOADER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader


def parse_plain(text: str, file: Path) -> Any:
    """Parse one YAML document within the limits, or raise `DatasetError`."""
    try:
        events = yaml.parse(text, _LOADER)
        builder = _Builder(events, file)
        documents = [builder.value(e, 0) for e in events if isinstance(e, yaml.NodeEvent)]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = str(getattr(error, "problem", error)).partition("\n")[0][:200]
        place = f"line {mark.line + 1}: " if mark else ""
        raise DatasetError(
            f"{file}: {place}this is not valid YAML ({problem}). Correct it."
        ) from error
    documents = list(filter(None, documents))
    if len(documents) > 1:
        raise DatasetError(f"{file}: it holds several YAML documents. Keep the dataset's alone.")
    return documents[0] if documents else None


class _Builder:
    """Works from the parser's events, so that it stops as soon as a limit is passed."""

    def __init__(self, events: Iterator[Any], file: Path) -> None:
        self._events, self._file = events, file
        self._anchors: dict[str, tuple[Any, int]] = {}  # each with its number of values
        self._count = 0

    def value(self, event: Any, depth: int) -> Any:
        before = self._count
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._fault(event, "this alias has no finished anchor before it. Correct it")
            value, size = self._anchors[event.anchor]
            self._add(size, event)
            return value
        self._add(1, event)
        if depth > MAX_DEPTH:
            raise self._fault(event, f"values are nested over {MAX_DEPTH} deep. Flatten them")
        if isinstance(event, yaml.ScalarEvent):
            value = event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(each, depth + 1) for each in self._members()]
        else:
            value = self._map(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._count - before
        return value

    def _map(self, depth: int) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for event in self._members():
            key, value = self.value(event, depth), self.value(next(self._events), depth)
            if not isinstance(key, str):
                raise self._fault(event, "a list or a map is used as a key. Correct it")
            if found.setdefault(key, value) != value:
                raise self._fault(event, f'"{key[:40]}" is given twice. Keep one')
        merged = found.pop("<<", None)
        return merged | found if isinstance(merged, dict) else found

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _add(self, size: int, event: Any) -> None:
        self._count += size
        if self._count > MAX_VALUES:
            problem = f"there are over {MAX_VALUES:,} values, counting each alias in full"
            raise self._fault(event, f"{problem}. Keep only the dataset's settings")

    def _fault(self, event: Any, problem: str) -> DatasetError:
        return DatasetError(f"{self._file}: line {event.start_mark.line + 1}: {problem}.")
