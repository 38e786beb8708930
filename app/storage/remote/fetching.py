"""A remote image: fetched when it is first read, and kept in the cache."""

import io
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

import msgspec

from ...errors import DatasetError
from ...words import amount
from ..blobs import blobs
from ..cache import cache_limit
from ..files import MAX_IMAGE_BYTES, ImageFile
from ..memory import per_process
from ..urls import Url
from .stores import Stamp, store_of

_HEADER_BYTES = 16 << 10
_LOCK_COUNT = 251  # URLs share these, so that few fetches wait for an unrelated one
_LARGEST_CACHED = 1 / 16  # of the cache's limit: a larger image would evict all the others
_THIS_PROCESS = secrets.token_hex(8)  # the tag of a file that has none, so it is never reused later
_fetch_locks = per_process(lambda: [threading.Lock() for _ in range(_LOCK_COUNT)])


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
        return ascii((str(self.url), self.version.size, self.version.tag or _THIS_PROCESS))

    @property
    def size(self) -> int | None:
        return self.version.size

    def __str__(self) -> str:
        return str(self.url)

    def open(self) -> IO[bytes]:
        """The crops of one image are asked for together, and share one request."""
        with _fetch_locks()[hash(self.url) % _LOCK_COUNT]:
            return io.BytesIO(self._cached() or self._cache(self._fetch()))

    def fetched(self, keep: bool = True) -> ImageFile:
        content = self.open().read() if keep else self._cached() or self._fetch()
        return _Fetched(self.url, self.version, content)

    def measured(self, measure: Callable[[IO[bytes]], tuple[int, int]]) -> tuple[int, int]:
        """Fetch only the parts that `measure` reads, and cache its result."""
        from fsspec.spec import AbstractBufferedFile

        key = f"upright size of {self.stamp}"
        if cached := blobs("stamps").get(key):
            return msgspec.json.decode(cached, type=tuple[int, int])
        if (self.size or 0) <= _HEADER_BYTES:
            size_wh = measure(self.open())
        else:
            options = {"block_size": _HEADER_BYTES, "cache_options": {"trim": False}}
            size_wh = measure(
                AbstractBufferedFile(self, self.name, size=self.size, cache_type="bytes", **options)
            )
        blobs("stamps").put({key: msgspec.json.encode(size_wh)})
        return size_wh

    def cat_file(self, name: str, start: int, end: int) -> bytes:
        """Return a range of bytes for fsspec's file. A web server may send all of them instead."""
        content = self._cached() or self._cache(self._fetch(start, end))
        return content[start:end] if len(content) == self.size else content

    def _fetch(self, start: int | None = None, end: int | None = None) -> bytes:
        if (self.size or 0) > MAX_IMAGE_BYTES:
            raise DatasetError(
                f"{self.name} is past the limit of {amount(MAX_IMAGE_BYTES)} for a remote image."
            )
        try:
            return b"" if self.size == 0 else store_of(self.url).read(self.url.path, start, end)
        except FileNotFoundError:
            raise DatasetError(f"{self.name} is no longer there. Put it back.") from None

    def _cached(self) -> bytes | None:
        return blobs("fetched").get(self.stamp)

    def _cache(self, content: bytes) -> bytes:
        """Return the content, and cache it if it is the whole file, of the size in its stamp."""
        size, tag = self.version
        is_whole = bool(tag) if size is None else len(content) == size
        if is_whole and len(content) <= _LARGEST_CACHED * cache_limit():
            blobs("fetched").put({self.stamp: content})
        return content


@dataclass(frozen=True, slots=True)
class _Fetched(RemoteFile):
    """A remote image whose content is in memory."""

    content: bytes

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.content)

    def fetched(self, keep: bool = True) -> ImageFile:
        return self

    def measured(self, measure: Callable[[IO[bytes]], tuple[int, int]]) -> tuple[int, int]:
        return measure(self.open())
