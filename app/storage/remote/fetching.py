"""A remote image: fetched when it is first read, and kept in the cache."""

import io
import os
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import IO, Any

import msgspec

from ...errors import DatasetError
from ...words import amount
from ..blobs import blobs
from ..cache import cache_limit
from ..files import TAIL_BYTES, ImageFile
from ..urls import Url
from .stores import Stamp, store_of

MAX_IMAGE_BYTES = 10**9
HEADER_BYTES = 16 << 10
_LOCK_COUNT = 251  # URLs share these, so that few fetches wait for an unrelated one
_LARGEST_KEPT = 1 / 16  # of the cache's limit: a larger image would push out all the others
_THIS_RUN = secrets.token_hex(8)  # the tag of a file that has none: no later run can trust its copy


@dataclass(frozen=True, slots=True)
class RemoteFile(ImageFile):
    """An image on a server, with the stamp that it had when it was found."""

    url: Url
    version: Stamp

    @property
    def name(self) -> str:
        return self.url.path.rpartition("/")[2]

    @property
    def stamp(self) -> str:
        return ascii((str(self.url), self.version.size, self.version.tag or _THIS_RUN))

    @property
    def size(self) -> int | None:
        return self.version.size

    def __str__(self) -> str:
        return str(self.url)

    def open(self) -> IO[bytes]:
        """The crops of one image are asked for together, and share one fetch."""
        with _fetch_locks(os.getpid())[hash(self.url) % _LOCK_COUNT]:
            content = blobs("fetched").get(self.stamp)
            if content is None:
                content = self.fetch()
                self._keep(content)
        return io.BytesIO(content)

    def fetched(self, keep: bool = True) -> ImageFile:
        if keep:
            return _Fetched(self, self.open().read())
        return _Fetched(self, blobs("fetched").get(self.stamp) or self.fetch())

    def fetch(self, end: int | None = None, start: int = 0) -> bytes:
        """Request the whole file, or its bytes from `start` to `end`, without using the cache."""
        if (self.size or 0) > MAX_IMAGE_BYTES:
            raise DatasetError(
                f"{self.name} is past the limit of {amount(MAX_IMAGE_BYTES)} for a remote image."
            )
        if self.size == 0:
            return b""
        try:
            return store_of(self.url).read(self.url.path, None if end is None else start, end)
        except FileNotFoundError:
            raise DatasetError(f"{self.name} is no longer there. Put it back.") from None

    def measured(self, measure: Callable[[IO[bytes]], tuple[int, int]]) -> tuple[int, int]:
        key = f"upright size of {self.stamp}"
        if kept := blobs("stamps").get(key):
            return msgspec.json.decode(kept, type=tuple[int, int])
        start = _LazyPrefix(self, blobs("fetched").get(self.stamp) or b"")
        size_wh = measure(io.BufferedReader(start))
        self._keep(start.content)
        blobs("stamps").put({key: msgspec.json.encode(size_wh)})
        return size_wh

    def _keep(self, content: bytes) -> None:
        """Cache the content if it is the whole file, and of the size that its stamp gives."""
        size, tag = self.version
        whole = bool(tag) if size is None else len(content) == size
        if whole and len(content) <= _LARGEST_KEPT * cache_limit():
            blobs("fetched").put({self.stamp: content})


@dataclass(frozen=True, slots=True)
class _Fetched(ImageFile):
    origin: RemoteFile
    content: bytes

    @property
    def name(self) -> str:
        return self.origin.name

    @property
    def stamp(self) -> str:
        return self.origin.stamp

    @property
    def size(self) -> int | None:
        return self.origin.size

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.content)


class _LazyPrefix(io.RawIOBase):
    """A file of which only as much is fetched as is read, from its start or in its tail."""

    def __init__(self, file: RemoteFile, content: bytes) -> None:
        self.content = content
        self._file = file
        self._position = 0
        self._is_whole = bool(content)
        self._tail = b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END and not self._file.size:
            self._reach(MAX_IMAGE_BYTES)
        size = len(self.content) if self._is_whole else self._file.size or 0
        self._position = max(0, offset + (0, self._position, size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        size = self._file.size or 0
        if not self._is_whole and len(self.content) < size - TAIL_BYTES <= self._position:
            # A web server may send the whole file, so the place is counted from the end.
            self._tail = self._tail or self._file.fetch(size, size - TAIL_BYTES)
            held, start = self._tail, len(self._tail) - (size - self._position)
        else:
            self._reach(self._position + 1)
            held, start = self.content, self._position
        part = held[start : start + len(buffer)]
        buffer[: len(part)] = part
        self._position += len(part)
        return len(part)

    def _reach(self, end: int) -> None:
        if end > len(self.content) and not self._is_whole:
            end = max(end, HEADER_BYTES, 8 * len(self.content))
            is_part = end < (self._file.size or 0)
            self.content = self._file.fetch(end if is_part else None)
            self._is_whole = not is_part or len(self.content) != end


@cache
def _fetch_locks(process: int) -> list[threading.Lock]:
    """A lock that is held must not be carried into a forked process."""
    return [threading.Lock() for _ in range(_LOCK_COUNT)]
