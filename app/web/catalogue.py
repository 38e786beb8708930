"""The datasets that a server has open. It holds nothing about any one browser."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from ..errors import DatasetError, NotFoundError, suggest
from ..evaluation.results import with_results
from ..evaluation.results.store import with_dropped
from ..formats.downloads.known import KNOWN, Download
from ..formats.downloads.store import folder_of, is_downloaded
from ..formats.opening import is_stale, open_dataset
from ..storage.cache import data_folder, digest
from ..workspace import Workspace
from .link_names import aliases, numbered, with_link_names
from .staleness import Staleness
from .tokens import locations_of

_VERSIONS_KEPT = 8
_KEPT_ON_RELOAD = ("name", "given_name", "numbered_name", "synthetic", "scheduler")


class Catalogue:
    """After a reload, earlier versions stay open for the browsers that still show them.

    A download that a writer has opened is opened again, on a server of the same datasets, when
    anyone follows a link to it.
    """

    def __init__(self, datasets: Iterable[Workspace]) -> None:
        self._versions: dict[str, list[Workspace]] = {}
        self._reloading = threading.Lock()
        self._adding = threading.RLock()
        self._staleness = Staleness()
        datasets = list(datasets)
        self._opened_file = data_folder() / "opened" / f"{digest(locations_of(datasets))}.json"
        self._aliases = aliases(named := with_link_names(datasets))
        self._versions |= {workspace.name: [workspace] for workspace in named}

    @property
    def names(self) -> list[str]:
        return list(self._versions)

    def answers_to(self, name: str) -> bool:
        """Whether an open dataset has this name, or has had it in links."""
        return name in self._versions or name in self._aliases

    def starting_with(self, names: Sequence[str]) -> Iterator[Workspace]:
        """Yield the datasets with these names, which may open a download, and then the others."""
        for name in dict.fromkeys([*names, *self.names]):
            if name in self._versions or name in _remembered(self._opened_file):
                yield self.get(name)

    def get(self, name: str, version: str | None = None, dropped: str | None = None) -> Workspace:
        """Return that version if it is still open, and otherwise the latest.

        `dropped` is the key of a results file, which takes the place of the dataset's own.
        """
        name = self._aliases.get(name, name)
        if name not in self._versions:
            self._reopen(name)
        versions = self._versions[name]
        workspace = next(
            (workspace for workspace in versions if workspace.version == version), versions[-1]
        )
        return with_dropped(workspace, dropped) if dropped else workspace

    def has_changed(self, name: str) -> bool:
        """Whether the latest version's files have changed. If checking is slow, it may be late."""
        return self._staleness.of(self.get(name))

    def reload(self, name: str) -> Workspace:
        with self._reloading:
            old = self.get(name)
            if is_stale(old):
                new = open_dataset(old.source.path, old.source.images)
                if results := old.predictions:
                    new = with_results(new, results.path, classes=results.classes)
                new = replace(new, **{key: getattr(old, key) for key in _KEPT_ON_RELOAD})
                versions = [*self._versions[old.name], new]
                self._versions[old.name] = versions[-_VERSIONS_KEPT:]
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
                _remember(self._opened_file, name, download)
            return name

    def _reopen(self, name: str) -> None:
        download = _remembered(self._opened_file).get(name)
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

    def _add(self, workspace: Workspace, wanted: str) -> str:
        name = numbered(wanted, {*self._versions, *self._aliases})
        self._versions[name] = [replace(workspace, name=name)]
        return name


def _remembered(file: Path) -> dict[str, Download]:
    """The downloads that were opened and are still there, by their names in links."""
    try:
        names = msgspec.json.decode(file.read_bytes(), type=dict[str, str])
    except (OSError, msgspec.DecodeError):
        return {}
    known = {name: KNOWN[key] for name, key in names.items() if key in KNOWN}
    return {name: download for name, download in known.items() if is_downloaded(download)}


def _remember(file: Path, name: str, download: Download) -> None:
    names = {link: each.name for link, each in (_remembered(file) | {name: download}).items()}
    with suppress(OSError):  # the dataset is open all the same
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(msgspec.json.encode(names))
