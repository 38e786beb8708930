"""The datasets that a server has open. It holds nothing about any one browser."""

import threading
from collections.abc import Iterable
from dataclasses import replace

from ..dataset.dataset import Dataset
from ..errors import NotFoundError, suggest
from ..formats.opening import is_stale, open_dataset

_VERSIONS_KEPT = 8


class Catalogue:
    """After a reload, earlier versions stay open for the browsers that still show them."""

    def __init__(self, datasets: Iterable[Dataset]) -> None:
        self._versions: dict[str, list[Dataset]] = {}
        self._reloading = threading.Lock()
        for data in datasets:
            name, uses = data.name, 1
            while name in self._versions:
                uses += 1
                name = f"{data.name}-{uses}"
            self._versions[name] = [replace(data, name=name)]

    @property
    def names(self) -> list[str]:
        return list(self._versions)

    def get(self, name: str, version: str | None = None) -> Dataset:
        """Return that version if it is still open, and otherwise the latest."""
        if name not in self._versions:
            raise NotFoundError(f"No dataset named {name!r} is open. {suggest(name, self.names)}")
        versions = self._versions[name]
        return next((data for data in versions if data.index.version == version), versions[-1])

    def reload(self, name: str) -> Dataset:
        with self._reloading:
            old = self.get(name)
            if is_stale(old):
                new = open_dataset(old.source.path, old.source.images)
                versions = [*self._versions[name], replace(new, name=name, synthetic=old.synthetic)]
                self._versions[name] = versions[-_VERSIONS_KEPT:]
            return self.get(name)
