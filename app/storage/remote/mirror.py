"""A URL's folder in the cache: the files that a reader needs, and an empty one for each other.

A file there is complete or absent. Its time of change is made from its remote stamp and from how
much of it is held, so one rename changes both the file and what is known about it.
"""

import os
import secrets
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import msgspec

from ...errors import DatasetError, DeniedError, RemoteError
from ...progress import Progress
from ...words import amount
from ..cache import cache_limit
from ..files import mirror_of, mount
from ..urls import Url, is_plain
from .directory import Directory, joined
from .mirrored_files import MirroredFiles
from .request_pool import RequestPool
from .stores import Stamp
from .watch import Watch

PART_BYTES = 16 << 20  # of a large file, for each request
END_BYTES = 64 << 10
_NOTE = ".complete.json"
_EARLIEST = 315_705_600  # FAT has no time before 1980, and only even seconds


class Held(IntEnum):
    """How much of a remote file its copy in the mirror holds."""

    NAME = 0
    ENDS = 1  # its first and last bytes, which are enough to tell its kind
    WHOLE = 2


@dataclass
class Coverage:
    """Which part of the server a mirror stands for. It is saved when the mirror is complete."""

    top: str  # the dataset's folder. Nothing outside it is asked for
    listed: set[str]  # the folders of which every name is here
    watch: Watch | None = None


class Mirror:
    """The local folder that stands for one URL. Remote paths are relative to the host."""

    def __init__(self, url: Url, home: Path) -> None:
        self.url = url
        self.home = home  # holds the lock, and `root`
        self.root = home / "files"
        self.directory = Directory(url)
        self.coverage = Coverage(url.path, set())
        self.stamps: dict[str, Stamp] = {}  # of the files that were placed here in this opening
        self.is_offline = False  # it is as an earlier opening left it
        self.has_grown = False
        self._has_note = True  # until this opening has removed it
        self._fetched: dict[str, int] = {}  # the size of each whole file that is used
        name = url.host.partition(":")[0]
        self._host = str(self.root / (name if is_plain(name) else "files"))

    @cached_property
    def files(self) -> MirroredFiles:
        return MirroredFiles(self)

    @property
    def given(self) -> Path:
        """The local path that stands for the URL itself."""
        return self.local(self.url.path)

    def local(self, path: str) -> Path:
        """Return the local path that stands for a remote one."""
        return Path(self._host, path)

    def remote(self, local: str | Path) -> str | None:
        """Return the remote path for a local one; None if it is odd or outside the dataset."""
        text, top = f"{local}{os.sep}", self.coverage.top
        if not text.startswith(f"{self._host}{os.sep}"):
            return None
        path = text[len(self._host) + 1 : -1].replace(os.sep, "/")
        inside = not top or path == top or path.startswith(f"{top}/")
        return path if inside and (not path or is_plain(path)) else None

    @property
    def host_shown(self) -> str:
        return str(replace(self.url, path="", end=""))

    def resume(self) -> bool:
        """Take over what an earlier opening left, and return whether that is complete."""
        try:
            self.coverage = msgspec.json.decode((self.root / _NOTE).read_bytes(), type=Coverage)
        except (OSError, msgspec.DecodeError):
            return False
        return self.given.exists()

    def begin(self) -> None:
        """Start an update. The caller must hold the mirror's lock."""
        os.utime(self.home)  # what was used longest ago gives way first
        for draft in self.root.glob(".draft-*"):  # of a process that was killed
            draft.unlink()

    def finish(self) -> None:
        """Mark the mirror as complete, so that a later opening can `resume` it."""
        with self._drafted(self.root / _NOTE) as file:
            file.write(msgspec.json.encode(self.coverage))

    def has_changed(self) -> bool:
        """Return whether a remote file that was read has changed; False if the server is down."""
        try:
            changed = bool(self.coverage.watch and self.coverage.watch.has_changed(self.url))
        except RemoteError:
            return False
        self.is_offline = False
        return changed

    def __reduce__(self) -> tuple[Any, ...]:
        return _resumed, (self.url, self.home)

    def place_folder(self, folder: str) -> None:
        """Make a folder's local names agree with its last listing."""
        listing, local = self.directory.listings[folder], self.local(folder)
        if listing.is_complete:
            self.coverage.listed.add(folder)
            for name in os.listdir(local) if local.is_dir() else ():  # noqa: PTH208
                if name not in listing.folders and name not in listing.files:
                    self.remove(joined(folder, name))
        for path in (folder, *(joined(folder, name) for name in listing.folders)):
            self.make_folder(path)
        for name, stamp in listing.files.items():
            if name not in listing.folders:
                self.place_file(joined(folder, name), stamp)

    def make_folder(self, path: str) -> None:
        if not self.local(path).is_dir():
            self.remove(path)
            self.local(path).mkdir(parents=True, exist_ok=True)

    def place_file(self, path: str, stamp: Stamp) -> None:
        """Put an empty file in place of a remote one, unless a current copy is there."""
        is_untagged = not stamp.tag and path not in self.stamps  # so it may have changed
        self.stamps[path] = stamp
        if is_untagged or self._held(path) is None:
            self.remove(path)
            local = f"{self._host}{os.sep}{path}"
            os.close(os.open(local, os.O_CREAT, 0o666))
            os.utime(local, (_time(stamp, Held.NAME),) * 2)

    def place_if_there(self, path: str) -> None:
        """Ask the server about a file that no listing has named, and place or remove it."""
        stamp = None
        with suppress(DeniedError):  # which is how a server that hides its names says no
            stamp = self.directory.ask(path)
        if stamp:
            self.place_file(path, stamp)
        elif self.local(path).is_file():
            self.remove(path)

    def remove(self, path: str) -> None:
        """Remove a local copy. The mirror then counts as incomplete until `finish`."""
        if self._has_note:
            (self.root / _NOTE).unlink(missing_ok=True)
            self._has_note = False
        if (local := self.local(path)).is_dir():
            shutil.rmtree(local)
        else:
            with suppress(FileNotFoundError, NotADirectoryError):
                local.unlink()

    def fetch(self, files: Iterable[str | Path], held: Held, progress: Progress) -> bool:
        """Fetch as much as `held` says of the files that lie in this mirror.

        Returns whether any had to be asked for.
        """
        paths = [path for path in dict.fromkeys(map(self.remote, files)) if path]
        unlisted = [
            path for path in paths if path not in self.stamps and self.local(path).is_file()
        ]
        RequestPool().map(self.place_if_there, unlisted)  # an earlier opening left them
        sizes = {path: self.stamps[path].size or 0 for path in paths if path in self.stamps}
        if held == Held.WHOLE:
            self._fetched |= sizes
            self._check_room(sum(self._fetched.values()))
        due = [path for path in sizes if (self._held(path) or 0) < held]
        if due:
            self.has_grown = True
            what = due[0].rpartition("/")[2] if len(due) == 1 else f"{len(due):,} files"
            total = sum(sizes[path] for path in due) if held == Held.WHOLE else 0
            requests = RequestPool(progress, f"fetching {what}", total)
            requests.map(lambda path: self._fetch(path, held, requests), due)
        return bool(due or unlisted)

    def _check_room(self, size: int) -> None:
        if size > cache_limit():
            raise DatasetError(
                f"{self.url}: its annotations have {amount(size)}, past the cache's limit of "
                f"{amount(cache_limit())}. Raise ANCHORSCOPE_CACHE_LIMIT, or open one split."
            )

    def _fetch(self, path: str, held: Held, requests: RequestPool) -> None:
        stamp = self.stamps[path]
        if (stamp.size or 0) <= 4 * END_BYTES:
            held = Held.WHOLE
        try:
            with self._drafted(self.local(path), _time(stamp, held)) as file:
                for part in self._parts(path, stamp.size, held):
                    requests.advance(file.write(part))
                changed = held == Held.WHOLE and (
                    stamp.size not in (None, file.tell())
                    or (file.tell() > PART_BYTES and self.directory.ask(path) != stamp)
                )
                if changed:
                    raise FileNotFoundError
        except FileNotFoundError:
            raise RemoteError(
                f"{self.url.at(path)}: it changed while it was being fetched. Try again."
            ) from None

    def _parts(self, path: str, size: int | None, held: Held) -> Iterator[bytes]:
        read = self.directory.store.read
        if size is None or (held == Held.WHOLE and size <= PART_BYTES):
            yield read(path) if size != 0 else b""
            return
        step = PART_BYTES if held == Held.WHOLE else END_BYTES
        for start in range(0, size, step) if held == Held.WHOLE else (0, size - step):
            part = read(path, start, min(start + step, size))
            yield part
            if len(part) == size:  # a web server may send the whole file for a part
                return

    def _held(self, path: str) -> Held | None:
        """Return None if the local file is not a copy of the present remote one."""
        stamp = self.stamps[path]
        try:
            status = os.stat(f"{self._host}{os.sep}{path}")  # noqa: PTH116
        except OSError:
            return None
        held = next((each for each in Held if status.st_mtime == _time(stamp, each)), None)
        return None if held == Held.WHOLE and stamp.size not in (None, status.st_size) else held

    @contextmanager
    def _drafted(self, target: Path, time: int | None = None) -> Iterator[IO[bytes]]:
        draft = self.root / f".draft-{secrets.token_hex(8)}"
        try:
            with draft.open("wb") as file:
                yield file
            os.utime(draft, None if time is None else (time, time))
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _time(stamp: Stamp, held: Held) -> int:
    return _EARLIEST + 2 * ((zlib.crc32(f"{stamp.size} {stamp.tag}".encode()) >> 3) + held)


def _resumed(url: Url, home: Path) -> Mirror:
    """Another process goes by the same folder, and lists nothing."""
    if mounted := mirror_of(home / "files"):
        return mounted
    mirror = Mirror(url, home)
    if not mirror.resume():
        raise DatasetError(f"{url}: it is no longer in this machine's cache. Open it again.")
    mount(mirror)
    return mirror
