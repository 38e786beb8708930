"""An image's file, on this machine or at a URL.

Readers know only paths. A URL is given a folder in the cache, its mirror, and a path in there
stands for the remote file: `files_at` says whom to ask about a path.
"""

import os
import stat
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, TypeVar

from .letter_case import folded

if TYPE_CHECKING:
    from ..progress import Progress
    from .remote.mirror import Mirror

T = TypeVar("T")
R = TypeVar("R")

Namesakes = Callable[[str], Sequence[str]]
"""The paths of the files that have a base name, in any letter case."""

TAIL_BYTES = 66 << 10  # of an image, that may be read to measure it: EXIF takes up to 64 KiB
_AHEAD = 12
_mirrors: dict[str, "Mirror"] = {}  # by folder, with its closing separator


def change_stamp(status: os.stat_result) -> tuple[int, int, int]:
    """Return a file's size and both its times of change, by which an edit is noticed."""
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


class ImageFile(ABC):
    """An image file. It can be pickled, and opened by another machine that sees the same files."""

    __slots__ = ()

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def stamp(self) -> str:
        """A text that tells it from other files, and changes when it does."""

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
    """Access to the files on this machine; `MirroredFiles` answers the same for a server.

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
        self, work: Callable[[T], R], items: Sequence[T], progress: "Progress | None" = None
    ) -> list[R]:
        """Apply `work`, which mostly waits for a file, to each item. The caller names the step."""
        results = []
        for done, item in enumerate(items):
            if progress and not done % 256:
                progress("", done / len(items))
            results.append(work(item))
        return results

    def may_be_folder(self, path: Path) -> bool:
        """Return False only if there is surely no such folder."""
        return os.path.isdir(path)  # noqa: PTH112 (pathlib's raises for a name that is too long)

    def namesakes(self, folder: Path, is_foreign: Callable[[str], bool]) -> Namesakes:
        """Return a look-up by base name of the files at any depth, outside foreign folders."""
        found = defaultdict(list)
        for parent, subfolders, names in os.walk(folder):
            subfolders[:] = [name for name in subfolders if not is_foreign(name)]
            for name in names:
                found[folded(name)].append(f"{parent}{os.sep}{name}")
        return lambda name: found.get(folded(name), [])


LOCAL = Files()


def read_ahead(files: Sequence[ImageFile]) -> Generator[Callable[[], ImageFile], None, None]:
    """Yield for each file a call that returns it fetched, or raises its error.

    Remote files are fetched ahead of their turn. They are not kept, since a pass over all images
    would push the browsed ones out of the cache.
    """
    if all(isinstance(file, LocalFile) for file in files):
        yield from (file.fetched for file in files)
        return
    pool = ThreadPoolExecutor(_AHEAD, "remote")
    coming = (pool.submit(file.fetched, keep=False) for file in files)
    try:
        waiting = deque(islice(coming, _AHEAD))
        while waiting:
            yield waiting.popleft().result
            waiting.extend(islice(coming, 1))
    finally:
        pool.shutdown(cancel_futures=True)


def mount(mirror: "Mirror") -> None:
    """Let a mirror answer for the paths in its folder, in place of any earlier one."""
    _mirrors[f"{mirror.root}{os.sep}"] = mirror


def mirror_of(path: str | Path | None) -> "Mirror | None":
    """Return the mounted mirror that a path lies in, or None for an ordinary path."""
    if _mirrors and path:
        text = f"{path}{os.sep}"
        for root in list(_mirrors):
            if text.startswith(root):
                return _mirrors[root]
    return None


def mirrors_of(*paths: Path | None) -> list["Mirror"]:
    """Return the mirrors that these paths lie in."""
    return list(filter(None, map(mirror_of, paths)))


def unmirrored(message: str, mirrors: Sequence["Mirror"]) -> str:
    """Return the message with URLs in place of the paths that stand for them."""
    for mirror in mirrors:
        message = message.replace(str(mirror.local("")), mirror.host_shown)
    return message


def files_at(path: str | Path) -> Files:
    """Return what answers for a path: the disk, or the server behind its mirror."""
    mirror = mirror_of(path)
    return mirror.files if mirror else LOCAL
