"""Results files that were dropped on the page. They are copies, so they live in the cache."""

import hashlib
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from ...dataset.cache import cache_folder, digest
from ...dataset.dataset import Dataset
from ...errors import NotFoundError, OutputError
from ..naming import portable
from .reader import read_results

MOST_KEPT = 16  # for each dataset; the oldest go first
_KEY = re.compile(r"[0-9a-f]{12}")


@dataclass(frozen=True)
class Dropped:
    key: str  # of its name and content, so that a link always means the same predictions
    name: str


def _folder(data: Dataset) -> Path:
    return cache_folder() / "results" / digest(data.source.path)


def dropped_files(data: Dataset) -> list[Dropped]:
    """The newest first."""
    files = [file for file in _folder(data).glob("*/*") if _KEY.fullmatch(file.parent.name)]
    files.sort(key=lambda file: -file.stat().st_mtime_ns)
    return [Dropped(file.parent.name, file.name) for file in files]


@contextmanager
def draft_file(data: Dataset, name: str) -> Iterator[Path]:
    """Where to write a file on its way to `keep`."""
    try:
        _folder(data).mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=_folder(data), prefix="draft-") as folder:
            yield Path(folder, portable(name[-60:]))
    except OSError as error:
        raise OutputError(
            f"{name}: the cache cannot hold it ({error.strerror}). Make room there, or start "
            "anchorscope with --predictions."
        ) from error


def keep(data: Dataset, draft: Path) -> Dropped:
    """Only a file that can be used is kept."""
    read_results(draft, data.index, name=draft.name)
    with draft.open("rb") as stream:
        content = hashlib.file_digest(stream, "sha256").hexdigest()
    kept = Dropped(digest(draft.name, content)[:12], draft.name)
    (_folder(data) / kept.key).mkdir(exist_ok=True)
    draft.replace(_folder(data) / kept.key / kept.name)
    for old in dropped_files(data)[MOST_KEPT:]:
        shutil.rmtree(_folder(data) / old.key, ignore_errors=True)
    return kept


@lru_cache(maxsize=4)
def with_dropped(data: Dataset, key: str) -> Dataset:
    for each in dropped_files(data):
        if each.key == key:
            file = _folder(data) / key / each.name
            read = read_results(file, data.index, name=each.name)
            return replace(data, predictions=replace(read, is_dropped=True))
    raise NotFoundError(
        "The predictions in this link are no longer on the server. Open the dataset, and drop the "
        "same file on its page; the link then works again."
    )
