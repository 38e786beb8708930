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

if TYPE_CHECKING:
    from .remote.mirror import Mirror
    from .source import Progress

T = TypeVar("T")
R = TypeVar("R")

Namesakes = Callable[[str], Sequence[str]]
"""The paths of the files that have a base name."""

_AHEAD = 12
_mirrors: dict[str, "Mirror"] = {}  # by folder, with its closing separator


def change_stamp(status: os.stat_result) -> tuple[int, int, int]:
    """Return a file's size and both its times of change, by which an edit is noticed."""
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


class ImageFile(ABC):
    """It can be pickled, and opened by another machine that sees the same files."""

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
        """In bytes, when the stamp was taken."""

    @abstractmethod
    def open(self) -> IO[bytes]: ...

    def fetched(self, keep: bool = True) -> "ImageFile":
        """The same file, to be opened several times. Unless `keep`, no cache gets a copy of it."""
        return self

    def measured(self, measure: Callable[[IO[bytes]], tuple[int, int]]) -> tuple[int, int]:
        """What a function that reads only the header makes of it."""
        with self.open() as stream:
            return measure(stream)


@dataclass(frozen=True, slots=True)
class LocalFile(ImageFile):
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
    """Those on this machine. Paths are text, since pathlib would take longer than the disk."""

    def file(self, path: str) -> ImageFile | None:
        """The plain file that is there, or that a link there leads to."""
        try:
            status = os.stat(path)  # noqa: PTH116
        except (OSError, ValueError):
            return None
        return LocalFile.of(path, status) if stat.S_ISREG(status.st_mode) else None

    def listed(self, path: str) -> ImageFile | None:
        """As `file`, for a reader that has its path from a listing."""
        return self.file(path)

    def map(
        self, work: Callable[[T], R], items: Sequence[T], progress: "Progress | None" = None
    ) -> list[R]:
        """Do work that waits for a file in each item. The caller names the step."""
        results = []
        for done, item in enumerate(items):
            if progress and not done % 256:
                progress("", done / len(items))
            results.append(work(item))
        return results

    def may_be_folder(self, path: Path) -> bool:
        return os.path.isdir(path)  # noqa: PTH112 (pathlib's raises for a name that is too long)

    def namesakes(self, folder: Path, is_foreign: Callable[[str], bool]) -> Namesakes:
        """At any depth, but not in a folder that `is_foreign`."""
        found = defaultdict(list)
        for parent, subfolders, names in os.walk(folder):
            subfolders[:] = [name for name in subfolders if not is_foreign(name)]
            for name in names:
                found[name].append(f"{parent}{os.sep}{name}")
        return lambda name: found.get(name, [])


LOCAL = Files()


def read_ahead(files: Sequence[ImageFile]) -> Generator[Callable[[], ImageFile], None, None]:
    """For each file, a call that has it at hand, or raises. Remote ones are fetched early.

    They are not kept, since a pass over all images would push the browsed ones out of the cache.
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
    """It takes the place of an earlier one of the same folder."""
    _mirrors[f"{mirror.root}{os.sep}"] = mirror


def mirror_of(path: str | Path | None) -> "Mirror | None":
    if _mirrors and path:
        text = f"{path}{os.sep}"
        for root in list(_mirrors):
            if text.startswith(root):
                return _mirrors[root]
    return None


def mirrors_of(*paths: Path | None) -> list["Mirror"]:
    return list(filter(None, map(mirror_of, paths)))


def unmirrored(message: str, mirrors: Sequence["Mirror"]) -> str:
    """With URLs in place of the paths that stand for them."""
    for mirror in mirrors:
        message = message.replace(str(mirror.local("")), mirror.host_shown)
    return message


def files_at(path: str | Path) -> Files:
    mirror = mirror_of(path)
    return mirror.files if mirror else LOCAL
