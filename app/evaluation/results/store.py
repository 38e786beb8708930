"""Results files that were dropped on the page. They are copies, so they live in the cache."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...core.predictions import Run
from ...errors import DatasetError, NotFoundError, OutputError
from ...formats.naming import portable
from ...formats.text import json_of
from ...progress import Progress
from ...storage.cache import cache_folder, digest
from ...workspace import Workspace
from .reader import read_results

NO_BASELINE = "none"  # in a link, in place of a key
_MAX_KEPT = 16  # for each dataset; the oldest go first
_KEY = re.compile(r"[0-9a-f]{12}")


@dataclass(frozen=True)
class Dropped:
    """A kept results file: the hash of its content, and the name that it came with."""

    key: str
    name: str


def _folder(workspace: Workspace) -> Path:
    return cache_folder() / "results" / digest(workspace.source.path)


def kept_files(folder: Path) -> list[Path]:
    """List the dropped files in a folder of the cache, the newest first.

    Each lies in a folder `KEY`, or `KEY.CLASSES` if the user chose how its classes are read.
    """
    files = [file for file in folder.glob("*/*") if _KEY.fullmatch(file.parent.stem)]
    return sorted(files, key=lambda file: -file.stat().st_mtime_ns)


def dropped_files(workspace: Workspace) -> list[Dropped]:
    """List the results files that are kept for a dataset, the newest first."""
    return [Dropped(file.parent.stem, file.name) for file in kept_files(_folder(workspace))]


@contextmanager
def draft_file(workspace: Workspace, name: str) -> Iterator[Path]:
    """Give a temporary path at which to write a file before it is passed to `keep`."""
    try:
        _folder(workspace).mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=_folder(workspace), prefix="draft-") as folder:
            yield Path(folder, portable(name[-60:]))
    except OSError as error:
        raise OutputError(
            f"{name}: the cache cannot hold it ({error.strerror}). Make room there, or start "
            "anchorscope with --predictions."
        ) from error


def keep(workspace: Workspace, draft: Path, classes: str | None = None) -> Dropped:
    """Move a draft into the store, or raise `DatasetError` if it does not fit the dataset."""
    key = read_results(draft, workspace.index, classes, name=draft.name).key
    folder = _folder(workspace) / (f"{key}.{classes}" if classes else key)
    shutil.rmtree(folder, ignore_errors=True)  # the same, under another name
    folder.mkdir(exist_ok=True)
    draft.replace(folder / draft.name)
    for old in kept_files(_folder(workspace))[_MAX_KEPT:]:
        shutil.rmtree(old.parent, ignore_errors=True)
    return Dropped(key, draft.name)


def with_listed(
    workspace: Workspace,
    results: list[dict[str, Any]],
    classes: str | None = None,
    name: str | None = None,
) -> Workspace:
    """Return the dataset with a run from memory, which may hold arrays, tensors and bytes."""
    with draft_file(workspace, "results.json") as draft:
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
        for file in kept_files(_folder(workspace)):
            if file.parent.stem == key:
                classes = file.parent.suffix[1:] or None
                found = read_results(file, workspace.index, classes, name=file.name)
                return replace(found, is_dropped=True)
        raise NotFoundError(
            "The predictions that this link was made with are not on the server. Drop that file on "
            "the page to see them."
        )

    return workspace.cache.get(("dropped", key), read)
