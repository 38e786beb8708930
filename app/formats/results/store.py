"""Results files that were dropped on the page. They are copies, so they live in the cache."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...dataset.cache import cache_folder, digest
from ...dataset.dataset import Dataset
from ...errors import DatasetError, NotFoundError, OutputError
from ..naming import portable
from ..text import json_of
from .reader import read_results

MOST_KEPT = 16  # for each dataset; the oldest go first
_KEY = re.compile(r"[0-9a-f]{12}")


@dataclass(frozen=True)
class Dropped:
    """A kept results file: the hash of its content, and the name that it came with."""

    key: str
    name: str


def _folder(data: Dataset) -> Path:
    return cache_folder() / "results" / digest(data.source.path)


def _kept_files(data: Dataset) -> list[Path]:
    """Each lies in a folder `KEY`, or `KEY.CLASSES` if the user chose how its classes are read."""
    files = [file for file in _folder(data).glob("*/*") if _KEY.fullmatch(file.parent.stem)]
    return sorted(files, key=lambda file: -file.stat().st_mtime_ns)


def dropped_files(data: Dataset) -> list[Dropped]:
    """List the results files that are kept for a dataset, the newest first."""
    return [Dropped(file.parent.stem, file.name) for file in _kept_files(data)]


@contextmanager
def draft_file(data: Dataset, name: str) -> Iterator[Path]:
    """Give a temporary path at which to write a file before it is passed to `keep`."""
    try:
        _folder(data).mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=_folder(data), prefix="draft-") as folder:
            yield Path(folder, portable(name[-60:]))
    except OSError as error:
        raise OutputError(
            f"{name}: the cache cannot hold it ({error.strerror}). Make room there, or start "
            "anchorscope with --predictions."
        ) from error


def keep(data: Dataset, draft: Path, classes: str | None = None) -> Dropped:
    """Move a draft into the store, or raise `DatasetError` if it does not fit the dataset."""
    key = read_results(draft, data.index, name=draft.name, classes=classes).key
    folder = _folder(data) / (f"{key}.{classes}" if classes else key)
    shutil.rmtree(folder, ignore_errors=True)  # the same, under another name
    folder.mkdir(exist_ok=True)
    draft.replace(folder / draft.name)
    for old in _kept_files(data)[MOST_KEPT:]:
        shutil.rmtree(old.parent, ignore_errors=True)
    return Dropped(key, draft.name)


def with_listed(
    data: Dataset, results: list[dict[str, Any]], classes: str | None = None
) -> Dataset:
    """Return the dataset with results from memory, which may hold arrays, tensors and bytes."""
    with draft_file(data, "results.json") as draft:
        try:
            draft.write_bytes(json_of(results))
        except (TypeError, ValueError) as error:
            raise DatasetError(f"predictions holds what JSON cannot: {error}.") from error
        return with_dropped(data, keep(data, draft, classes).key)


@lru_cache(maxsize=4)
def with_dropped(data: Dataset, key: str) -> Dataset:
    """Return the dataset with the results that have this key, which may be its own."""
    if data.predictions and data.predictions.key == key:
        return data
    for file in _kept_files(data):
        if file.parent.stem == key:
            classes = file.parent.suffix[1:] or None
            read = read_results(file, data.index, name=file.name, classes=classes)
            return replace(data, predictions=replace(read, is_dropped=True))
    raise NotFoundError(
        "The predictions that this link was made with are not on the server. Drop that file on the "
        "page to see them."
    )
