"""Open a dataset: recognise it, and load its index."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from ..core.index_cache import index_version, load_index
from ..core.source import Source
from ..errors import DatasetError, RemoteError
from ..progress import Progress, no_progress
from ..storage.cache import cache_folder, cached
from ..storage.files import Mount, local_path, mirror_of, mirrors_of, restore_urls
from ..storage.urls import Location, Url, as_url
from ..workspace import Workspace
from .downloads.known import find, meant
from .downloads.store import folder_of, is_downloaded
from .naming import archive_at
from .recognition import recognise
from .tables.mapping import Columns, parse_columns, questions_in, using_columns
from .unread_files import announce_broken_files, with_other_formats


def open_dataset(
    path: Location,
    images: Location | None = None,
    progress: Progress = no_progress,
    columns: Columns | None = None,
    can_ask: bool = False,
    recognised: Callable[[Source], object] = lambda source: None,
    waits: bool = True,
) -> Workspace:
    """Open a path, an archive, a URL, or a download's or a demo's name. `images` is no name.

    A path in a mirror stands for its URL or archive, which is then opened again. A table that
    can be read in several ways is refused, unless `columns` says how, or a page `can_ask` the user.
    `recognised` is told the source before that is read. `waits` is as for `open_recognised`.
    """
    if _names_a_demo(path):
        demo = _demo_folders(progress)[str(path)]
        return replace(open_dataset(demo, images, progress, columns), synthetic=True)
    mapping = parse_columns(columns)
    place = url_or_path(path, _locate)
    folder = None if images is None else url_or_path(images, _absolute)
    place, folder = _mounted(place, progress), folder and _mounted(folder, progress)
    local = (each for each in (place, folder) if isinstance(each, Path))
    with _naming_origins(*local), using_columns(mapping):
        if isinstance(place, Path) and not isinstance(folder, Url):
            source = recognise(place, folder)
        else:
            from .remote.mirroring import recognise_remote

            source = recognise_remote(place, folder, progress)
        for mirror in (each for each in mirrors_of(source.path) if not each.is_remote):
            from .unpacking import unpack_too

            unpack_too(mirror, [*source.files, *source.further_files()])
    recognised(source)
    workspace, log = open_recognised(source, progress, waits), logging.getLogger("anchorscope")
    if mapping and source.format != "table":
        log.warning(f"--columns is not used for {source.name}, which is opened as {source.format}.")
    for question in questions_in(workspace.index):
        if question.state == "open" and not can_ask:
            with _naming_origins(source.path):
                raise DatasetError(f"{source.files[0]}: {question.message}")
        if question.state != "chosen":
            log.warning(f"{source.files[0].name}: {question.message}")
    return workspace


def _mounted(place: Path | Url, progress: Progress) -> Path | Url:
    """Return the path in a mirror that stands for an archive, or for a path inside one."""
    if isinstance(place, Url) or not (archive := archive_at(place)):
        return place
    from .unpacking import unpacked

    return unpacked(archive, progress) / place.relative_to(archive)


def open_recognised(
    source: Source, progress: Progress = no_progress, waits: bool = True
) -> Workspace:
    """Load a source's index. An error names URLs and archives, not their mirrors.

    It `waits` until the cache has its copies of the files, since a program may overwrite them next.
    """
    with _naming_origins(source.path, source.images):
        index = load_index(source, progress)
        if waits:
            index.records.wait()
        source = with_other_formats(announce_broken_files(source, index), len(index.items))
        return Workspace.of(source, index)


@contextmanager
def _naming_origins(*paths: Path | None) -> Iterator[None]:
    try:
        yield
    except (DatasetError, RemoteError) as error:
        if not (mirrors := mirrors_of(*paths)):
            raise
        raise DatasetError(restore_urls(str(error), mirrors)) from None


def url_or_path(location: Location, local: Callable[[str], Path]) -> Path | Url:
    """Return a location as a URL if it is remote, and otherwise what `local` makes of it."""
    if isinstance(location, Url):
        return location
    if str(location).startswith(("file://", "local://")):
        return local(unquote(str(location).partition("://")[2]))
    if (mirror := mirror_of(str(location))) and not mirror.is_remote:
        return Path(mirror.with_urls(str(location)))
    if mirror and mirror.given == location:
        return mirror.origin
    return as_url(location) or local(os.fspath(location))


def open_demo(progress: Progress = no_progress) -> list[Workspace]:
    """Open the demo's files like any others."""
    folders = _demo_folders(progress).values()
    return [replace(open_dataset(own, None, progress), synthetic=True) for own in folders]


def _demo_folders(progress: Progress = no_progress) -> dict[str, Path]:
    """Draw the demo's files once, into the cache, and return each dataset's folder by its name."""
    from .demo import DEMO_NAMES, DEMO_VERSION, write_demo

    draw = partial(write_demo, progress=progress)
    root = cached(cache_folder() / "demo", str(DEMO_VERSION), draw, lambda ready: ready)
    return {name: root / name for name in DEMO_NAMES}


def _names_a_demo(location: Location) -> bool:
    """Whether this is the name of one of the demo's datasets, and no file or folder has it."""
    if not str(location).startswith("demo") or os.path.lexists(str(location)):
        return False
    from .demo import DEMO_NAMES

    return str(location) in DEMO_NAMES


def is_stale(workspace: Workspace) -> bool:
    """Whether the dataset's files have changed, come or gone since it was opened."""
    if workspace.format == "arrays":  # held in memory
        return False
    workspace = workspace.unedited
    try:
        if any(mirror.has_changed() for mirror in mirrors_behind(workspace)):
            return True
        if any(run.has_changed for run in workspace.runs):
            return True
        if any(getattr(each, "has_changed", False) for each in workspace.attachments):
            return True  # a joined table of attributes
        with using_columns(workspace.source.columns):
            source = recognise(workspace.source.path, workspace.source.images)
        return index_version(source) != workspace.index.version
    except (DatasetError, OSError):
        return True


def mirrors_behind(workspace: Workspace) -> list[Mount]:
    """Return a mirror for each URL that the dataset, its images or its results came from."""
    results = (run.path for run in workspace.runs)
    return mirrors_of(workspace.source.path, workspace.source.images, *results)


def _locate(path: str | os.PathLike[str]) -> Path:
    """A path that exists wins over a download of that name. This never starts a download."""
    name, absolute = os.fspath(path), _absolute(path)
    if os.path.lexists(absolute) or name != absolute.name:
        return absolute
    if not (download := find(name)):
        if guess := meant(name):
            raise DatasetError(f"{absolute}: there is no such file or folder. {guess}")
        return absolute
    if not is_downloaded(download):
        state = "it is not downloaded"
        if folder_of(download).exists():
            state = "some files of its download are missing or changed"
        raise DatasetError(
            f"{name}: there is no such file or folder, and {state}. "
            f"Get it with: anchorscope get {download.name}"
        )
    return folder_of(download)


def _absolute(path: str | os.PathLike[str]) -> Path:
    """Links are kept: a linked annotation file belongs with the images beside the link."""
    return Path(os.path.abspath(local_path(path)))  # noqa: PTH100
