"""Open a dataset: recognise it, and load its index."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..dataset.cache import cache_folder, cached, index_version, load_index
from ..dataset.dataset import Dataset
from ..dataset.predictions import results_version
from ..dataset.source import Progress, no_progress
from ..errors import DatasetError
from .demo import DEMO_NAMES, DEMO_VERSION, write_demo
from .downloads.known import find, meant
from .downloads.store import folder_of, is_downloaded
from .recognition import recognise


def open_dataset(
    path: str | os.PathLike[str],
    images: str | os.PathLike[str] | None = None,
    progress: Progress = no_progress,
) -> Dataset:
    source = recognise(_locate(path), None if images is None else _absolute(images))
    return Dataset.whole(source, load_index(source, progress))


def open_demo(progress: Progress = no_progress) -> list[Dataset]:
    """Draw the demo's files once, into the cache, and open them like any others."""
    draw = partial(write_demo, progress=progress)
    root = cached(cache_folder() / "demo", str(DEMO_VERSION), draw, lambda ready: ready)
    return [
        replace(open_dataset(root / name, None, progress), synthetic=True) for name in DEMO_NAMES
    ]


def is_stale(data: Dataset) -> bool:
    """Whether the dataset's files have changed, come or gone since it was opened."""
    if data.format == "arrays":  # held in memory
        return False
    try:
        if (
            (own := data.predictions)
            and not own.is_dropped
            and results_version(data.index, own.path) != own.version
        ):
            return True
        return index_version(recognise(data.source.path, data.source.images)) != data.index.version
    except (DatasetError, OSError):
        return True


def _locate(path: str | os.PathLike[str]) -> Path:
    """A path that exists wins over a download of that name. Nothing is fetched unasked."""
    name, absolute = os.fspath(path), _absolute(path)
    if os.path.lexists(absolute) or name != absolute.name:
        return absolute
    if not (download := find(name)):
        if guess := meant(name):
            raise DatasetError(f"{absolute}: there is no such file or folder. {guess}")
        return absolute
    if not is_downloaded(download):
        begun = folder_of(download).exists()
        state = (
            "some files of its download are missing or changed" if begun else "it is not downloaded"
        )
        raise DatasetError(
            f"{name}: there is no such file or folder, and {state}. "
            f"Get it with: anchorscope get {download.name}"
        )
    return folder_of(download)


def _absolute(path: str | os.PathLike[str]) -> Path:
    """Links are kept: a linked annotation file belongs with the pictures beside the link."""
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100
