"""A URL's folder in the cache: the files that a reader needs, and an empty one for each other.

A file there is never half written. Its modification time encodes its remote stamp and how much of
it was fetched, so one rename changes both the file and what is known about it.

universal_pathlib 0.3.11 and the caches of fsspec 2026.9 cannot do this job. Against moto's S3
server, with minimal readers:

- For a YOLO dataset of 500 images, `filecache` fetches 78 MB where the mirror fetches 8.4 MB, and
  `blockcache` raises `KeyError` on threads.
- They notice a changed file, or they open from the cache when the server is down, but never both.
- They take HTTP status 503 for a missing file.
- They put a URL's password into error messages, and into the cache's index.
"""

import os
import shutil
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import Any

import msgspec

from ...errors import DatasetError, DeniedError, RemoteError
from ...progress import Progress, no_progress
from ...words import amount, counted
from ..cache import cache_limit, drafted
from ..files import BaseNameIndex, ImageFile, Mount, R, T, mirror_of, mount
from ..letter_case import folded
from ..urls import Url, is_plain
from .directory import ALL, Directory, Listing, Watch, joined
from .fetching import RemoteFile
from .stores import PAGE, RequestPool, Stamp

PART_BYTES = 16 << 20  # of a large file, for each request
END_BYTES = 64 << 10
_COVERAGE_FILE = ".complete.json"
_EARLIEST = 315_705_600  # FAT has no time before 1980, and only even seconds
_MAX_UNLISTED = 4  # large folders that are asked for each name. If there are more, all are listed
_NAMES_PER_FILE = 200  # listing this many names costs about as much as asking for one file


class Extent(IntEnum):
    """How much of a remote file is in the mirror."""

    NAME = 0  # an empty file
    ENDS = 1  # its first and last bytes, which are enough to tell its kind
    WHOLE = 2


@dataclass
class Coverage:
    """Which part of the server a mirror stands for. It is saved when the mirror is complete."""

    top: str  # the dataset's folder. Nothing outside it is asked for
    listed: set[str]  # the folders of which every name is here
    watch: Watch | None = None


class Mirror(Mount):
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
        self._may_look_complete = True  # until this opening removes the coverage file
        self._fetched: dict[str, int] = {}  # the size of each whole file that is used
        name = url.host.partition(":")[0]
        self._host = str(self.root / (name if is_plain(name) else "files"))
        self.given = self.local(url.path)

    def __reduce__(self) -> tuple[Any, ...]:
        return _resumed, (self.url, self.home)

    def local(self, path: str) -> Path:
        """Return the local path that stands for a remote one."""
        return Path(self._host, path)

    def remote(self, local: str | Path) -> str | None:
        """Return the remote path for a local one; None if it is invalid or outside the dataset."""
        text, top = f"{local}{os.sep}", self.coverage.top
        if not text.startswith(f"{self._host}{os.sep}"):
            return None
        path = text[len(self._host) + 1 : -1].replace(os.sep, "/")
        inside = not top or path == top or path.startswith(f"{top}/")
        return path if inside and (not path or is_plain(path)) else None

    def with_urls(self, message: str) -> str:
        return message.replace(self._host, str(replace(self.url, path="", end="")))

    @property
    def origin(self) -> Url:
        return self.url

    @property
    def notices(self) -> list[str]:
        notices = []
        if self.is_offline:
            notices.append(f"{self.url} could not be reached, so it is shown as the cache has it.")
        if skipped := sum(each.odd for each in list(self.directory.listings.values())):
            notices.append(
                f"Left out of {self.url}: {counted(skipped, 'name')} that no file can have."
            )
        return notices

    @property
    def poll_requests(self) -> int:
        return self.coverage.watch.requests if self.coverage.watch else 0

    def has_changed(self) -> bool:
        try:
            changed = bool(self.coverage.watch and self.coverage.watch.has_changed(self.url))
        except RemoteError:
            return False
        self.is_offline = False
        return changed

    # Finding files. The server answers, since the local copies may be empty.

    def file(self, path: str) -> ImageFile | None:
        remote = self.remote(path)
        if not remote or not self._may_be_folder(remote.rpartition("/")[0]):
            return None
        stamp = self.directory.stamp(remote)
        return stamp and RemoteFile(self.url.at(remote), stamp)

    def listed(self, path: str) -> ImageFile | None:
        """Trust the folder's listing, however old it is by now."""
        if (remote := self.remote(path)) and (stamp := self.directory.listed(remote)):
            return RemoteFile(self.url.at(remote), stamp)
        return self.file(path)

    def map(
        self, work: Callable[[T], R], items: Sequence[T], progress: Progress = no_progress
    ) -> list[R]:
        return RequestPool(progress).map(work, items)

    def may_be_folder(self, path: Path) -> bool:
        remote = self.remote(path)
        return remote is not None and self._may_be_folder(remote)

    def _may_be_folder(self, folder: str) -> bool:
        """Return True unless a folder above it was listed whole, and lacks that name."""
        while folder not in self.coverage.listed and len(folder) > len(self.coverage.top):
            parent = folder.rpartition("/")[0]
            if parent in self.coverage.listed:
                is_listed = folder in self.directory.listings
                return is_listed or super().may_be_folder(self.local(folder))
            folder = parent
        return True

    def relist(self, paths: Iterable[str], progress: Progress) -> None:
        """Get the current stamps of many files, a page of them with each request."""
        wanted = Counter(p.rpartition("/")[0] for p in map(self.remote, paths) if p)
        limits = {folder: count * _NAMES_PER_FILE for folder, count in wanted.items()}
        self.directory.list({f: n for f, n in limits.items() if self._may_be_folder(f)}, progress)

    def index_base_names(
        self, folder: Path, is_other_split: Callable[[str], bool]
    ) -> BaseNameIndex:
        """Ask a few large folders for each name rather than list them: they may hold millions."""
        top = self.remote(folder)
        found: dict[str, list[str]] = {}
        unfinished: list[str] = []
        level = [] if top is None else [top]
        while level:
            listings = self._listings(level, PAGE)
            if len(unfinished) + sum(not each.is_complete for each in listings) > _MAX_UNLISTED:
                listings = self._listings(level, ALL)
            below = []
            for own, listing in zip(level, listings, strict=True):
                unfinished += [] if listing.is_complete else [own]
                for name in listing.files if listing.is_complete else ():
                    found.setdefault(folded(name), []).append(joined(own, name))
                below += [joined(own, name) for name in listing.folders if not is_other_split(name)]
            level = sorted(below)

        def named(name: str) -> list[str]:
            asked = (str(self.local(joined(own, name))) for own in unfinished)
            listed = (str(self.local(path)) for path in found.get(folded(name), []))
            return [*listed, *filter(self.file, asked)]

        return named

    def _listings(self, folders: list[str], limit: float) -> list[Listing]:
        known = self.directory.listings
        due = (f for f in folders if f not in known or (limit == ALL and not known[f].is_complete))
        self.directory.list(dict.fromkeys(due, limit))
        return [known[folder] for folder in folders]

    # Filling the folder.

    def resume(self) -> bool:
        """Take over what an earlier opening left, and return whether that is complete."""
        try:
            saved = (self.root / _COVERAGE_FILE).read_bytes()
            self.coverage = msgspec.json.decode(saved, type=Coverage)
        except (OSError, msgspec.DecodeError):
            return False
        return self.given.exists()

    def begin(self) -> None:
        """Start an update. The caller must hold the mirror's lock."""
        os.utime(self.home)  # the least recently used mirror is evicted first
        for draft in self.root.glob(".draft-*"):  # of a process that was killed
            draft.unlink()

    def finish(self) -> None:
        """Mark the mirror as complete, so that a later opening can `resume` it."""
        with drafted(self.root / _COVERAGE_FILE) as draft:
            draft.write_bytes(msgspec.json.encode(self.coverage))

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
        if is_untagged or self._extent(path) is None:
            self.remove(path)
            local = f"{self._host}{os.sep}{path}"
            os.close(os.open(local, os.O_CREAT, 0o666))
            os.utime(local, (_time(stamp, Extent.NAME),) * 2)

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
        if self._may_look_complete:
            (self.root / _COVERAGE_FILE).unlink(missing_ok=True)
            self._may_look_complete = False
        if (local := self.local(path)).is_dir():
            shutil.rmtree(local)
        else:
            with suppress(FileNotFoundError, NotADirectoryError):
                local.unlink()

    def fetch(self, files: Iterable[str | Path], extent: Extent, progress: Progress) -> bool:
        """Fetch that extent of each of the files that lies in this mirror.

        Returns whether any request was needed.
        """
        paths = [path for path in dict.fromkeys(map(self.remote, files)) if path]
        unlisted = [
            path for path in paths if path not in self.stamps and self.local(path).is_file()
        ]
        RequestPool().map(self.place_if_there, unlisted)  # an earlier opening left them
        sizes = {path: self.stamps[path].size or 0 for path in paths if path in self.stamps}
        if extent == Extent.WHOLE:
            self._fetched |= sizes
            self._check_room(sum(self._fetched.values()))
        due = [path for path in sizes if (self._extent(path) or 0) < extent]
        if due:
            self.has_grown = True
            what = due[0].rpartition("/")[2] if len(due) == 1 else f"{len(due):,} files"
            total = sum(sizes[path] for path in due) if extent == Extent.WHOLE else 0
            requests = RequestPool(progress, f"fetching {what}", total)
            requests.map(lambda path: self._fetch(path, extent, requests), due)
        return bool(due or unlisted)

    def _check_room(self, size: int) -> None:
        if size > cache_limit():
            raise DatasetError(
                f"{self.url}: its annotations have {amount(size)}, past the cache's limit of "
                f"{amount(cache_limit())}. Raise ANCHORSCOPE_CACHE_LIMIT, or open one split."
            )

    def _fetch(self, path: str, extent: Extent, requests: RequestPool) -> None:
        stamp = self.stamps[path]
        if (stamp.size or 0) <= 4 * END_BYTES:
            extent = Extent.WHOLE
        try:
            with drafted(self.local(path), self.root) as draft:
                with draft.open("wb") as file:
                    for part in self._parts(path, stamp.size, extent):
                        requests.advance(file.write(part))
                    size = file.tell()
                if extent == Extent.WHOLE and (
                    stamp.size not in (None, size)
                    or (size > PART_BYTES and self.directory.ask(path) != stamp)
                ):
                    raise FileNotFoundError
                os.utime(draft, (_time(stamp, extent),) * 2)
        except FileNotFoundError:
            raise RemoteError(
                f"{self.url.at(path)}: it changed while it was being fetched. Try again."
            ) from None

    def _parts(self, path: str, size: int | None, extent: Extent) -> Iterator[bytes]:
        read = self.directory.store.read
        if size is None or (extent == Extent.WHOLE and size <= PART_BYTES):
            yield read(path) if size != 0 else b""
            return
        step = PART_BYTES if extent == Extent.WHOLE else END_BYTES
        for start in range(0, size, step) if extent == Extent.WHOLE else (0, size - step):
            part = read(path, start, min(start + step, size))
            yield part
            if len(part) == size:  # a web server may send the whole file for a part
                return

    def _extent(self, path: str) -> Extent | None:
        """Return None if the local file is not a copy of the present remote one."""
        stamp = self.stamps[path]
        try:
            status = os.stat(f"{self._host}{os.sep}{path}")  # noqa: PTH116
        except OSError:
            return None
        extent = next((each for each in Extent if status.st_mtime == _time(stamp, each)), None)
        is_cut = extent == Extent.WHOLE and stamp.size not in (None, status.st_size)
        return None if is_cut else extent


def _time(stamp: Stamp, extent: Extent) -> int:
    return _EARLIEST + 2 * ((zlib.crc32(f"{stamp.size} {stamp.tag}".encode()) >> 3) + extent)


def _resumed(url: Url, home: Path) -> Mount:
    """Unpickle a mirror. It uses the folder as it is, and lists nothing."""
    if mounted := mirror_of(home / "files"):
        return mounted
    mirror = Mirror(url, home)
    if not mirror.resume():
        raise DatasetError(f"{url}: it is no longer in this machine's cache. Open it again.")
    mount(mirror)
    return mirror
