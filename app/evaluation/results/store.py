"""Results and models that were dropped on the page. They are copies, so they live in the cache."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...core.predictions import Run
from ...errors import DatasetError, NotFoundError, OutputError
from ...formats.naming import portable
from ...formats.text import json_of
from ...progress import Progress
from ...storage.cache import cache_folder, cache_limit, digest
from ...workspace import Workspace
from .reader import read_results

NO_BASELINE = "none"  # in a link, in place of a key
_KEY = re.compile(r"[0-9a-f]{12}")


@dataclass(frozen=True)
class Dropped:
    """A kept file: the hash of its content, and the name that it came with."""

    key: str
    name: str


@dataclass(frozen=True)
class Store:
    """Each file lies in a folder `KEY`, or `KEY.CLASSES` if the user chose how classes are read."""

    name: str  # of its folder in the cache
    option: str  # that takes such a file at the start
    most: int  # files for each dataset; the oldest go first
    share: float = inf  # of the cache's limit, for each dataset's

    def _folder(self, workspace: Workspace) -> Path:
        return cache_folder() / self.name / digest(workspace.source.path)

    def _files(self, workspace: Workspace) -> list[Path]:
        files = (own for own in self._folder(workspace).glob("*/*") if _KEY.match(own.parent.name))
        return sorted(files, key=lambda file: -file.stat().st_mtime_ns)

    def listed(self, workspace: Workspace) -> list[Dropped]:
        """List the files that are kept for a dataset, the newest first."""
        return [Dropped(file.parent.stem, file.name) for file in self._files(workspace)]

    def find(self, workspace: Workspace, key: str) -> tuple[Path, str | None] | None:
        """Return the file that has a key, and how its classes are read."""
        files = (file for file in self._files(workspace) if file.parent.stem == key)
        return next(((file, file.parent.suffix[1:] or None) for file in files), None)

    @contextmanager
    def draft(self, workspace: Workspace, name: str) -> Iterator[Path]:
        """Give a temporary path at which to write a file before it is passed to `put`."""
        try:
            self._folder(workspace).mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=self._folder(workspace), prefix="draft-") as folder:
                yield Path(folder, portable(name[-60:]))
        except OSError as error:
            raise OutputError(
                f"{name}: the cache cannot hold it ({error.strerror}). Make room there, or start "
                f"anchorscope with {self.option}."
            ) from error

    def put(self, workspace: Workspace, draft: Path, key: str, classes: str | None) -> Path:
        """Move a draft into the store, and return where it is now."""
        if same := self.find(workspace, key):  # under another name
            shutil.rmtree(same[0].parent, ignore_errors=True)
        folder = self._folder(workspace) / (f"{key}.{classes}" if classes else key)
        folder.mkdir(exist_ok=True)
        kept, room = draft.replace(folder / draft.name), self.share * cache_limit()
        for place, file in enumerate(self._files(workspace)):
            room -= file.stat().st_size
            if file != kept and (place >= self.most or room < 0):
                shutil.rmtree(file.parent, ignore_errors=True)
        return kept


RESULTS = Store("results", "--predictions", most=16)


def keep(workspace: Workspace, draft: Path, classes: str | None = None) -> Dropped:
    """Move a draft into the store, or raise `DatasetError` if it does not fit the dataset."""
    key = read_results(draft, workspace.unedited.index, classes, name=draft.name).key
    return Dropped(key, RESULTS.put(workspace, draft, key, classes).name)


def with_listed(
    workspace: Workspace,
    results: list[dict[str, Any]],
    classes: str | None = None,
    name: str | None = None,
) -> Workspace:
    """Return the dataset with a run from memory, which may hold arrays, tensors and bytes."""
    with RESULTS.draft(workspace, "results.json") as draft:
        try:
            draft.write_bytes(json_of(results))
        except (TypeError, ValueError) as error:
            raise DatasetError(f"predictions holds what JSON cannot: {error}.") from error
        run = _dropped_run(workspace, keep(workspace, draft, classes).key)
    return workspace.with_run(replace(run, name=name or run.name))


def with_chosen(workspace: Workspace, key: str | None, baseline_key: str | None) -> Workspace:
    """Show the runs that a link names by their keys: the dataset's own, or dropped ones."""
    baseline = workspace.baseline

    def find(key: str) -> Run:
        nonlocal workspace
        if all(each.key != key for each in workspace.runs):
            workspace = workspace.with_run(_dropped_run(workspace, key))
        return next(each for each in workspace.runs if each.key == key)

    run = workspace.run
    if baseline_key:
        baseline = None if baseline_key == NO_BASELINE else find(baseline_key)
    run = find(key) if key else run
    if run and baseline and not run.is_comparable(baseline):
        baseline = None
    return workspace.showing(run or baseline, baseline)


def _dropped_run(workspace: Workspace, key: str) -> Run:
    def read(_: Progress) -> Run:
        if found := RESULTS.find(workspace, key):
            file, classes = found
            run = read_results(file, workspace.unedited.index, classes, name=file.name)
            return replace(run, is_dropped=True)
        raise NotFoundError(
            "The predictions that this link was made with are not on the server. Drop that file on "
            "the page to see them."
        )

    return workspace.cache.get(("dropped", key), read)
