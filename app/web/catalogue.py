"""The datasets that a server has open: their names in links, their versions, and reloading."""

import threading
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from math import inf
from pathlib import Path, PurePath
from time import monotonic
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import msgspec

from ..anchors.attached import Models, has_model
from ..attributes.columns import Joined
from ..attributes.joining import with_attributes
from ..core.predictions import Run
from ..errors import DatasetError, NotFoundError, suggest
from ..evaluation.results import with_results
from ..formats.downloads.known import KNOWN, Download
from ..formats.downloads.store import folder_of, is_downloaded
from ..formats.naming import portable
from ..formats.opening import is_stale, mirrors_behind, open_dataset
from ..similarity.sources import with_embeddings_of
from ..storage.cache import data_folder, digest
from ..workspace import Workspace
from .tokens import locations_of

if TYPE_CHECKING:
    from ..models.background import Job


def _numbered(name: str, taken: Container[str]) -> str:
    """Return the first of `name`, `name-2`, `name-3` and so on that is free."""
    names = (f"{name}-{number}" if number > 1 else name for number in count(1))
    return next(each for each in names if each not in taken)


def _with_link_names(datasets: Sequence[Workspace]) -> list[Workspace]:
    """Tell datasets of one name apart by their paths: `a/train` is `a-train` beside `b/train`."""
    uses = Counter(workspace.name for workspace in datasets)
    given = Counter(workspace.given_name for workspace in datasets)
    named: dict[str, Workspace] = {}
    by_order: set[str] = set()
    for workspace in datasets:
        by_order.add(numbered_name := _numbered(workspace.name, by_order))
        name = workspace.name
        if uses[name] > 1 and not (workspace.given_name and given[name] == 1):
            name = _distinct(workspace, [other for other in datasets if other.name == name], uses)
            workspace = replace(workspace, given_name=None, numbered_name=numbered_name)
        name = _numbered(name, named.keys() | (uses.keys() - {workspace.name}))
        named[name] = replace(workspace, name=name)
    return list(named.values())


def _aliases(datasets: Sequence[Workspace]) -> dict[str, str]:
    """Return each dataset's name by the other names that links may have for it.

    Those are the ones that it has beside other datasets, and `train` and `train-2` by order.
    """
    pairs = [(alias, each.name) for each in datasets for alias in set(_qualified(each))]
    uses, own = Counter(alias for alias, _ in pairs), {each.name for each in datasets}
    found = {alias: name for alias, name in pairs if uses[alias] == 1}
    found |= {each.numbered_name: each.name for each in datasets if each.numbered_name}
    return {alias: name for alias, name in found.items() if alias not in own}


def _distinct(workspace: Workspace, same_name: Sequence[Workspace], taken: Container[str]) -> str:
    """Name it by the last part of its path that differs among `same_name`, or else by a hash."""
    choices = {tuple(_qualified(other)) for other in same_name}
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


_TIME_SHARE = 0.02  # of the server's time that checks may take, for all datasets together
_GRACE_SECONDS = 10.0  # a check may come this early, so that a quick one is always made afresh
# Requests to a remote store may cost money, so checks of one are this far apart,
_REMOTE_SECONDS = 20.0
_SECONDS_PER_REQUEST = 2.0  # and this much further for each request that a check takes


@dataclass
class _Open:
    """A dataset's versions, and the checks of the latest one's files. Times are `monotonic`.

    Checks are rationed, since each page asks every few seconds, about up to 200,000 files.
    """

    versions: list[Workspace]
    is_stale: bool = False  # the last answer stands until the next check is done
    checked: float = field(default_factory=monotonic)  # or else opened
    next_check: float = -inf
    checking: threading.Lock = field(default_factory=threading.Lock)

    def check_if_due(self, time_share: float) -> None:
        start, latest = monotonic(), self.versions[-1]
        requests = sum(mirror.poll_requests for mirror in mirrors_behind(latest))
        if requests and start - self.checked < _REMOTE_SECONDS + requests * _SECONDS_PER_REQUEST:
            return
        if start >= self.next_check - _GRACE_SECONDS and self.checking.acquire(blocking=False):
            self.checked = start
            try:
                self.is_stale = is_stale(latest)
                self.next_check = max(self.next_check, start) + (monotonic() - start) / time_share
            finally:
                self.checking.release()


_VERSIONS_KEPT = 8
_KEPT_ON_RELOAD = ("name", "given_name", "numbered_name", "synthetic", "scheduler")


class Catalogue:
    """After a reload, earlier versions stay open for the browsers that still show them.

    A download that a writer has opened is opened again, on a server of the same datasets, when
    anyone follows a link to it.
    """

    def __init__(self, datasets: Iterable[Workspace]) -> None:
        self._reloading = threading.Lock()
        self._adding = threading.RLock()
        self._watched: set[str] = set()  # the datasets that share the time for checks
        datasets = [workspace.unedited for workspace in datasets]
        self._opened_file = data_folder() / "opened" / f"{digest(locations_of(datasets))}.json"
        self._aliases = _aliases(named := _with_link_names(datasets))
        self._jobs: WeakKeyDictionary[Job, str] = WeakKeyDictionary()  # with its dataset's name
        self._open = {workspace.name: _Open([_for_server(workspace)]) for workspace in named}
        for name in self._open:
            self.with_models(self.get(name))

    @property
    def names(self) -> list[str]:
        return list(self._open)

    def answers_to(self, name: str) -> bool:
        """Whether an open dataset has this name, or has had it in links."""
        return name in self._open or name in self._aliases

    def starting_with(self, names: Sequence[str]) -> Iterator[Workspace]:
        """Yield the datasets with these names, which may open a download, and then the others."""
        for name in dict.fromkeys([*names, *self.names]):
            if name in self._open or name in _opened_downloads(self._opened_file):
                yield self.get(name)

    def get(self, name: str, version: str | None = None) -> Workspace:
        """Return that version if it is still open, and otherwise the latest."""
        name = self._aliases.get(name, name)
        if name not in self._open:
            self._reopen(name)
        versions = self._open[name].versions
        return next((each for each in versions if each.version == version), versions[-1])

    def with_models(
        self, workspace: Workspace, key: str | None = None, versus: str | None = None
    ) -> Workspace:
        """Attach uploaded models by their keys, or keep its own, and see that their passes run.

        It has the model's predictions once its pass is done.
        """
        if not (key or versus or has_model(workspace)):
            return workspace
        from ..models.joining import all_models_of, with_finished_predictions
        from ..models.store import with_dropped_models

        if key or versus:
            workspace = with_dropped_models(workspace, key, versus)
        for model in all_models_of(workspace):
            with self._adding:
                self._jobs[model.job] = workspace.name
            model.start(workspace)
        return with_finished_predictions(workspace)

    def stop_models(self) -> None:
        """Stop every pass in the background. What it has done stays in the cache."""
        with self._adding:
            jobs = list(self._jobs)
        for job in jobs:
            job.stop()

    def stop_other_models(self, workspace: Workspace) -> None:
        """Stop the passes of the dataset's uploaded models that this workspace does not have.

        One that another page still shows goes on when that page asks for its progress.
        """
        with self._adding:
            jobs = {job for job, name in self._jobs.items() if name == workspace.name}
        if jobs:
            from ..models.joining import all_models_of

            kept = [*all_models_of(workspace), *all_models_of(self.get(workspace.name))]
            for job in jobs - {model.job for model in kept}:
                job.stop()

    def has_changed(self, name: str) -> bool:
        """Whether the latest version's files have changed. If checking is slow, it may be late."""
        self._watched.add(name := self.get(name).name)
        self._open[name].check_if_due(_TIME_SHARE / len(self._watched))
        return self._open[name].is_stale

    def reload(self, name: str) -> Workspace:
        with self._reloading:
            old = self.get(name)
            if is_stale(old):
                source = old.source
                new = open_dataset(source.path, source.images, columns=source.columns, can_ask=True)
                for run in old.runs:
                    new = _with_run_again(new, run)
                if joined := old.attached(Joined):
                    new = with_attributes(new, joined.paths)
                new = with_embeddings_of(old, new)
                if has_model(old):
                    from ..models.joining import with_models_of

                    new = with_models_of(old, new)
                    self.stop_models()
                new = replace(new, **{key: getattr(old, key) for key in _KEPT_ON_RELOAD})
                versions = [*self._open[old.name].versions, new]
                self._open[old.name] = _Open(versions[-_VERSIONS_KEPT:])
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
                _record_opened(self._opened_file, name, download)
            return name

    def _reopen(self, name: str) -> None:
        download = _opened_downloads(self._opened_file).get(name)
        if download is None:
            raise NotFoundError(f"No dataset named {name!r} is open. {suggest(name, self.names)}")
        try:
            with self._adding:
                if name not in self._open:
                    self._add(open_dataset(folder_of(download)), name)
        except DatasetError as error:  # it names local paths, and a reader may be asking
            raise DatasetError(
                f"{download.title} cannot be opened. Open it on the Datasets page to see why."
            ) from error

    def _add(self, workspace: Workspace, wanted: str) -> str:
        name = _numbered(wanted, {*self._open, *self._aliases})
        self._open[name] = _Open([replace(workspace, name=name)])
        return name


def _for_server(workspace: Workspace) -> Workspace:
    if not workspace.attached(Models):
        return workspace
    from ..models.joining import afresh

    return afresh(workspace)


def _opened_downloads(file: Path) -> dict[str, Download]:
    """The downloads that were opened and are still there, by their names in links."""
    try:
        names = msgspec.json.decode(file.read_bytes(), type=dict[str, str])
    except (OSError, msgspec.DecodeError):
        return {}
    known = {name: KNOWN[key] for name, key in names.items() if key in KNOWN}
    return {name: download for name, download in known.items() if is_downloaded(download)}


def _record_opened(file: Path, name: str, download: Download) -> None:
    names = {link: each.name for link, each in (_opened_downloads(file) | {name: download}).items()}
    with suppress(OSError):  # the dataset is open all the same
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(msgspec.json.encode(names))


def _with_run_again(workspace: Workspace, run: Run) -> Workspace:
    """Read a run for a later version of its dataset. One that has no file cannot follow."""
    if not run.sources or (run.from_model and workspace.index.has_objects):
        return workspace  # a detector runs again in the background
    if not run.from_model:
        return with_results(workspace, run.path, classes=run.classes, name=run.name)
    from ..models.classifiers.running import with_classifiers

    return with_classifiers(workspace, [run.path], run.classes)
