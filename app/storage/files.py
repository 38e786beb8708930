"""An image's file, on the disk, in an archive or at a URL.

Readers know only paths. So a URL or an archive gets a folder in the cache, its mirror, where each
path stands for one of its files. `files_at` tells whether the disk or a mirror answers for a path.
"""

import os
import stat
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, TypeVar

from ..errors import AnchorscopeError, DatasetError
from ..progress import Progress, no_progress, tracked
from .letter_case import folded
from .urls import Url

T = TypeVar("T")
R = TypeVar("R")

BaseNameIndex = Callable[[str], Sequence[str]]
"""Gives the paths of the files that have a base name, in any letter case."""

MAX_IMAGE_BYTES = 10**9  # of one that is read into memory, from an archive or a URL
TAIL_BYTES = 66 << 10  # the end of an image, which may hold up to 64 KiB of EXIF
_READ_AHEAD = 12  # files
_mirrors: dict[str, "Mount"] = {}  # by folder, with a separator at the end


def change_stamp(status: os.stat_result) -> tuple[int, int, int]:
    """Return a file's size and both its times of change, by which an edit is noticed."""
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


class ImageFile(ABC):
    """An image file. It can be pickled, and opened by another machine that sees the same files."""

    __slots__ = ()
    is_local = False  # whether it is read from this machine's disk

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def stamp(self) -> str:
        """A text that identifies the file, and changes when the file does."""

    @property
    @abstractmethod
    def size(self) -> int | None:
        """Its size in bytes when the stamp was taken, if that is known."""

    @abstractmethod
    def open(self) -> IO[bytes]: ...

    def fetched(self, keep: bool = True) -> "ImageFile":
        """Return the same file in a form that can be opened several times at no further cost.

        Unless `keep` is set, no copy of it goes into the cache.
        """
        return self

    def measured(self, measure: Callable[[IO[bytes]], tuple[int, int]]) -> tuple[int, int]:
        """Return the width and height that `measure` reads from the file's header."""
        with self.open() as stream:
            return measure(stream)


@dataclass(frozen=True, slots=True)
class LocalFile(ImageFile):
    """A file on this machine, as it was when it was found."""

    is_local = True

    path: str
    changes: tuple[int, int, int]  # see `change_stamp`

    @classmethod
    def of(cls, path: str, status: os.stat_result) -> "LocalFile":
        return cls(path, change_stamp(status))

    @property
    def name(self) -> str:
        return self.path.rpartition(os.sep)[2]

    @property
    def stamp(self) -> str:
        return ascii((self.path, *self.changes))

    @property
    def size(self) -> int:
        return self.changes[0]

    def __str__(self) -> str:
        return self.path

    def open(self) -> IO[bytes]:
        return open(self.path, "rb")  # noqa: PTH123


class Files:
    """Access to the files on this machine; a `Mount` gives the same for a server.

    Paths are text, since pathlib would take longer than the disk.
    """

    def file(self, path: str) -> ImageFile | None:
        """Return the plain file that is at a path, or that a link there leads to."""
        try:
            status = os.stat(path)  # noqa: PTH116
        except (OSError, ValueError):
            return None
        return LocalFile.of(path, status) if stat.S_ISREG(status.st_mode) else None

    def listed(self, path: str) -> ImageFile | None:
        """Do as `file` does, for a path that comes from a listing and so needs no new request."""
        return self.file(path)

    def map(
        self, work: Callable[[T], R], items: Sequence[T], progress: Progress = no_progress
    ) -> list[R]:
        """Apply `work`, which mostly waits for a file, to each item. The caller names the step."""
        return list(map(work, tracked(items, progress, "", every=256)))

    def relist(self, paths: Iterable[str], progress: Progress) -> None:
        """Prepare for calls of `file` with many paths. The disk needs no preparation."""

    def may_be_folder(self, path: Path) -> bool:
        """Return False only if there is surely no such folder."""
        return os.path.isdir(path)  # noqa: PTH112 (pathlib's raises for a name that is too long)

    def index_base_names(
        self, folder: Path, is_other_split: Callable[[str], bool]
    ) -> BaseNameIndex:
        """Index the files at any depth by base name, except in other splits' folders."""
        found = defaultdict(list)
        for parent, subfolders, names in os.walk(folder):
            subfolders[:] = [name for name in subfolders if not is_other_split(name)]
            for name in names:
                found[folded(name)].append(f"{parent}{os.sep}{name}")
        return lambda name: found.get(folded(name), [])


LOCAL = Files()


class Mount(Files, ABC):
    """What the rest of the program needs of a mirror: a URL's `Mirror`, or an `Archive`."""

    is_remote = True
    root: Path  # the mirror's folder
    given: Path  # the local path that stands for `origin`

    @property
    @abstractmethod
    def origin(self) -> Url | Path:
        """The URL, or the archive."""

    @property
    @abstractmethod
    def notices(self) -> list[str]:
        """What the user should know about how it was opened."""

    @property
    @abstractmethod
    def poll_requests(self) -> int:
        """The number of requests that `has_changed` makes."""

    @abstractmethod
    def has_changed(self) -> bool:
        """Return whether a remote file that was read has changed; False if the server is down."""

    @abstractmethod
    def with_urls(self, message: str) -> str:
        """Return the message with its origin in place of this mirror's paths."""


def read_ahead(files: Sequence[ImageFile]) -> Generator[Callable[[], ImageFile], None, None]:
    """Yield for each file a call that returns it fetched, or raises its error.

    Remote files are fetched ahead of their turn. They are not kept, since a pass over all images
    would push the browsed ones out of the cache.
    """
    if all(file.is_local for file in files):
        yield from (file.fetched for file in files)
        return
    pool = ThreadPoolExecutor(_READ_AHEAD, "remote")
    coming = (pool.submit(file.fetched, keep=False) for file in files)
    try:
        waiting = deque(islice(coming, _READ_AHEAD))
        while waiting:
            yield waiting.popleft().result
            waiting.extend(islice(coming, 1))
    finally:
        pool.shutdown(cancel_futures=True)


def mount(mirror: Mount) -> None:
    """Let a mirror answer for the paths in its folder, in place of any earlier one."""
    _mirrors[f"{mirror.root}{os.sep}"] = mirror


def mirror_of(path: str | Path | None) -> Mount | None:
    """Return the mounted mirror that a path lies in, or None for an ordinary path."""
    if _mirrors and path:
        text = f"{path}{os.sep}"
        for root in list(_mirrors):
            if text.startswith(root):
                return _mirrors[root]
    return None


def mirrors_of(*paths: Path | None) -> list[Mount]:
    """Return the mirrors that these paths lie in."""
    return list(filter(None, map(mirror_of, paths)))


def restore_urls(message: str, mirrors: Sequence[Mount]) -> str:
    """Return the message with URLs in place of the paths that stand for them."""
    for mirror in mirrors:
        message = mirror.with_urls(message)
    return message


def files_at(path: str | Path) -> Files:
    """Return what answers for a path: the disk, or the server behind its mirror."""
    return mirror_of(path) or LOCAL


def local_path(given: str | os.PathLike[str], error: type[AnchorscopeError] = DatasetError) -> Path:
    """Read a path that a user gave. As in a shell, ~backup is a plain name if no user has it."""
    if "\0" in (text := os.fspath(given)):
        raise error(f"{text!r}: a path cannot hold a null character. Remove it.")
    return Path(os.path.expanduser(text))  # noqa: PTH111
