"""The datasets that a server has open. It holds nothing about any one browser."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from ..dataset.cache import data_folder
from ..dataset.dataset import Dataset
from ..errors import DatasetError, NotFoundError, suggest
from ..formats.downloads.known import KNOWN, Download
from ..formats.downloads.store import folder_of, is_downloaded
from ..formats.opening import is_stale, open_dataset
from ..formats.results import with_results
from ..formats.results.store import with_dropped
from .staleness import Staleness

_VERSIONS_KEPT = 8


class Catalogue:
    """After a reload, earlier versions stay open for the browsers that still show them.

    A download that a writer has once opened is opened again when anyone follows a link to it.
    """

    def __init__(self, datasets: Iterable[Dataset]) -> None:
        self._versions: dict[str, list[Dataset]] = {}
        self._reloading = threading.Lock()
        self._adding = threading.RLock()
        self._staleness = Staleness()
        for data in datasets:
            self._add(data, data.name)
        for download in KNOWN.values():
            if name := self.name_of(download):
                _remember(name, download)

    @property
    def names(self) -> list[str]:
        return list(self._versions)

    @property
    def linkable(self) -> list[str]:
        """The names that `get` answers to."""
        return [*self._versions, *_remembered()]

    def get(self, name: str, version: str | None = None, dropped: str | None = None) -> Dataset:
        """Return that version if it is still open, and otherwise the latest.

        `dropped` is the key of a results file, which takes the place of the dataset's own.
        """
        if name not in self._versions:
            self._reopen(name)
        versions = self._versions[name]
        data = next((data for data in versions if data.version == version), versions[-1])
        return with_dropped(data, dropped) if dropped else data

    def has_changed(self, name: str) -> bool:
        """Whether the latest version's files have changed. If checking is slow, it may be late."""
        return self._staleness.of(self.get(name))

    def reload(self, name: str) -> Dataset:
        with self._reloading:
            old = self.get(name)
            if is_stale(old):
                new = open_dataset(old.source.path, old.source.images)
                new = with_results(new, old.predictions.path if old.predictions else None)
                new = replace(new, name=name, synthetic=old.synthetic, scheduler=old.scheduler)
                versions = [*self._versions[name], new]
                self._versions[name] = versions[-_VERSIONS_KEPT:]
            return self.get(name)

    def name_of(self, download: Download) -> str | None:
        """What a download is called here, if it is open."""
        folder = folder_of(download)
        return next((name for name in self.names if self.get(name).source.path == folder), None)

    def open_download(self, download: Download) -> str:
        """Return its name here, which has a number if another dataset has the plain one."""
        if not is_downloaded(download):
            raise NotFoundError(f"{download.title} is not downloaded. Get it on the Datasets page.")
        with self._adding:
            if not (name := self.name_of(download)):
                name = self._add(open_dataset(folder_of(download)), download.name)
                _remember(name, download)
            return name

    def _reopen(self, name: str) -> None:
        download = _remembered().get(name)
        if download is None:
            raise NotFoundError(f"No dataset named {name!r} is open. {suggest(name, self.names)}")
        try:
            with self._adding:
                if name not in self._versions:
                    self._add(open_dataset(folder_of(download)), name)
        except DatasetError as error:  # it names local paths, and a reader may be asking
            raise DatasetError(
                f"{download.title} cannot be opened. Open it on the Datasets page to see why."
            ) from error

    def _add(self, data: Dataset, wanted: str) -> str:
        name = wanted
        number = 1
        while name in self._versions:
            number += 1
            name = f"{wanted}-{number}"
        self._versions[name] = [replace(data, name=name)]
        return name


def _opened_file() -> Path:
    return data_folder() / "opened.json"


def _remembered() -> dict[str, Download]:
    """The downloads that were opened and are still there, by their names in links."""
    try:
        names = msgspec.json.decode(_opened_file().read_bytes(), type=dict[str, str])
    except (OSError, msgspec.DecodeError):
        return {}
    known = {name: KNOWN[key] for name, key in names.items() if key in KNOWN}
    return {name: download for name, download in known.items() if is_downloaded(download)}


def _remember(name: str, download: Download) -> None:
    names = {link: each.name for link, each in (_remembered() | {name: download}).items()}
    with suppress(OSError):  # the dataset is open all the same
        _opened_file().parent.mkdir(parents=True, exist_ok=True)
        _opened_file().write_bytes(msgspec.json.encode(names))
