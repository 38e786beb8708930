"""Requests to a server, for a file's stamp, its bytes or a folder's listing, and many at once."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from typing import Any, NamedTuple
from urllib.parse import quote

from ...errors import DatasetError, DeniedError, RemoteError, needs_extra
from ...progress import Progress, no_progress
from ..files import R, T
from ..urls import Url

PAGE = 1000  # names in one page of a listing
PAUSES = (0.2, 0.8)  # seconds before each retry
CONNECT_SECONDS, SILENCE_SECONDS = 5, 15
_REQUEST_SECONDS = 120  # for the protocols that have no setting for those two
_CONNECTIONS = 32
_THREADS = 16
_REPORT_SECONDS = 0.1
# What the protocols call a checksum, or else a time of change.
_TAGS = ("ETag", "etag", "md5Hash", "Content-MD5", "Digest", "blob_id", "sha", "CRC", "mtime")
_TIMES = ("Last-Modified", "LastModified", "last_modified", "modify", "updated", "created")


class Stamp(NamedTuple):
    """A remote file's size, and its checksum or time of change."""

    size: int | None  # a web server need not say
    tag: str


class Page(NamedTuple):
    """The part of a folder's listing that one request returns."""

    files: dict[str, Stamp]  # by name
    folders: list[str]
    is_last: bool


class Store:
    """Any of fsspec's file systems. Paths are from the host, as `Url.path` is.

    A file that is not there is a `FileNotFoundError`, and any other failure a `RemoteError`.
    """

    can_list = True
    has_pages = False  # without pages, a folder can only be listed whole
    _remedy = "Check the URL, and the credentials in fsspec's or the provider's configuration."

    def __init__(self, host: Url) -> None:
        self._host = host
        try:
            import fsspec

            given = fsspec.config.conf.get(host.protocol, {})
            self._fs, self._base = fsspec.url_to_fs(
                f"{host.start}{host.login}{host.host or '/'}{host.end}",
                skip_instance_cache=True,
                **self._options(given),
            )
        except ImportError as error:
            raise DatasetError(_missing_package(host, error)) from None
        except FileNotFoundError:
            raise DatasetError(f"{host}: there is no such file. Check the URL.") from None
        except Exception as error:
            if "Protocol not known" in str(error):
                raise DatasetError(f"{host}: fsspec knows no such protocol. Check it.") from None
            raise self._failure("", error) from None
        # The file systems that are not asynchronous have one connection, or one open archive.
        self._lock: AbstractContextManager[object] = (
            nullcontext() if self._fs.async_impl else threading.Lock()
        )

    def _options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the options for fsspec. `given` is the user's configuration, which wins."""
        return {"use_listings_cache": False}

    def stamp(self, path: str) -> Stamp:
        """Ask for a file's size and tag."""
        info = self._retry(path, partial(self._call, "info", path))
        if info["type"] == "directory":
            raise FileNotFoundError
        return _stamp_in(info)

    def read(self, path: str, start: int | None = None, end: int | None = None) -> bytes:
        """Return a file's bytes from `start` to `end`. A web server may send all of them."""
        return bytes(self._retry(path, partial(self._call, "cat_file", path, start=start, end=end)))

    def pages(self, folder: str) -> Iterator[Page]:
        """List a folder, making each request only when its page is wanted."""
        page = Page({}, [], is_last=True)
        for info in self._retry(folder, partial(self._call, "ls", folder, detail=True)):
            if (path := info["name"].strip("/")) != self._address(folder).strip("/"):
                if info["type"] == "directory":
                    page.folders.append(path.rpartition("/")[2])
                else:
                    page.files[path.rpartition("/")[2]] = _stamp_in(info)
        yield page

    def _address(self, path: str) -> str:
        if self._base and path:
            return f"{self._base.rstrip('/')}/{path}"
        return str(self._base or path)

    def _call(self, method: str, path: str, **arguments: object) -> Any:
        if type(self) is Store and self._fs.async_impl:
            arguments["timeout"] = _REQUEST_SECONDS
        with self._lock:
            return getattr(self._fs, method)(self._address(path), **arguments)

    def _retry(self, path: str, request: Callable[[], T]) -> T:
        pauses = iter(PAUSES)
        while True:
            try:
                return request()
            except Exception as error:  # each protocol's library has errors of its own
                failure = self._failure(path, error)
            if type(failure) is not RemoteError or (pause := next(pauses, None)) is None:
                raise failure  # outside the handler, since the library's error may hold a secret
            time.sleep(pause)

    def _failure(self, path: str, error: BaseException) -> Exception:
        if isinstance(error, FileNotFoundError | NotADirectoryError | IsADirectoryError | KeyError):
            return FileNotFoundError()
        if isinstance(error, PermissionError) or "Credential" in type(error).__name__:
            return self._denial(path, error)
        return RemoteError(
            f"{self._host.at(path)}: it cannot be reached ({self._cause(error)}). "
            "Check the address and the network, and try again."
        )

    def _denial(self, path: str, error: BaseException | str) -> DeniedError:
        return DeniedError(
            f"{self._host.at(path)}: access is denied ({self._cause(error)}). {self._remedy}"
        )

    def _cause(self, error: BaseException | str) -> str:
        text = str(getattr(error, "strerror", None) or error) or type(error).__name__
        return " ".join(self._host.redacted(text).split())[:200].rstrip(".")


class S3Store(Store):
    """s3fs lists a folder whole and starts again after a failure, so S3 is asked for each page."""

    has_pages = True
    _remedy = "Check AWS's credentials or, for a public bucket, set FSSPEC_S3='{\"anon\": true}'."

    def __init__(self, host: Url) -> None:
        if host.login or host.end or not host.host:
            raise DatasetError(
                f"{host}: give it as s3://bucket/path alone. Credentials go in AWS's "
                "configuration, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            )
        super().__init__(host)
        self._fs.retries = 1  # retries in all three layers would take minutes

    def _options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        config = {
            "connect_timeout": CONNECT_SECONDS,
            "read_timeout": SILENCE_SECONDS,
            "max_pool_connections": _CONNECTIONS,
            "retries": {"total_max_attempts": 1},
        }
        # With more concurrency, s3fs asks for a file's size before it reads it.
        own = {"config_kwargs": config | given.get("config_kwargs", {}), "max_concurrency": 1}
        return super()._options(given) | own

    def stamp(self, path: str) -> Stamp:
        if not path:
            raise FileNotFoundError
        head = self._s3(path, "head_object", Key=path)
        return _stamp_in(head | {"size": head["ContentLength"]})

    def pages(self, folder: str) -> Iterator[Page]:
        prefix = f"{folder}/" if folder else ""
        asked: dict[str, object] = {"Prefix": prefix, "Delimiter": "/", "MaxKeys": PAGE}
        while True:
            reply = self._s3(folder, "list_objects_v2", **asked)
            files = {
                each["Key"][len(prefix) :]: _stamp_in(each | {"size": each["Size"]})
                for each in reply.get("Contents", [])
                if each["Key"] != prefix  # which marks the folder itself
            }
            folders = [each["Prefix"][len(prefix) : -1] for each in reply.get("CommonPrefixes", [])]
            yield Page(files, folders, is_last=not reply.get("IsTruncated"))
            if not reply.get("IsTruncated"):
                return
            asked["ContinuationToken"] = reply["NextContinuationToken"]

    def _s3(self, path: str, method: str, **asked: object) -> Any:
        return self._retry(path, partial(self._fs.call_s3, method, Bucket=self._host.host, **asked))


class WebStore(Store):
    """A page of links is not taken for a listing. The URL's query is sent with every request."""

    can_list = False
    _remedy = "Check the URL and its password or signature."

    def _options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        from aiohttp import ClientTimeout

        timeout = ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=SILENCE_SECONDS)
        client = {"timeout": timeout, "trust_env": True} | given.get("client_kwargs", {})
        return {"encoded": True, "client_kwargs": client}

    def stamp(self, path: str) -> Stamp:
        from fsspec.asyn import sync

        info = self._retry(path, partial(sync, self._fs.loop, self._head, path))
        if info.get("mimetype") == "text/html":  # a folder's index, or a page that says "not found"
            raise FileNotFoundError
        return _stamp_in(info)

    async def _head(self, path: str) -> Mapping[str, Any]:
        """fsspec's `info` calls every failure a missing file, and follows each with a GET."""
        session, address = await self._fs.set_session(), self._fs.encode_url(self._address(path))
        asked = {"allow_redirects": True} | self._fs.kwargs
        asked["headers"] = asked.get("headers", {}) | {"Accept-Encoding": "identity"}
        reply = await session.head(address, **asked)
        if reply.status in (400, 403, 405, 501):  # a signature may hold for GET alone
            reply.release()
            reply = await session.get(address, **asked)
        async with reply:
            reply.raise_for_status()
            is_compressed = reply.headers.get("Content-Encoding", "identity") != "identity"
            size = None if is_compressed else reply.content_length
            tags = {key: reply.headers.get(key) for key in (*_TAGS, *_TIMES)}
            return tags | {"size": size, "mimetype": reply.content_type}

    def _address(self, path: str) -> str:
        host = self._host
        return f"{host.protocol}://{host.login}{host.host}/{quote(path)}{host.end}"

    def _failure(self, path: str, error: BaseException) -> Exception:
        if (status := getattr(error, "status", None)) in (404, 410):
            return FileNotFoundError()
        if status in (401, 403):
            return self._denial(path, f"HTTP {status}")
        return super()._failure(path, OSError(f"HTTP {status}") if status else error)


def store_of(url: Url) -> Store:
    """Return this process's connection to a URL's host."""
    return _store(url.at(""), os.getpid())


@cache
def _store(host: Url, process: int) -> Store:
    """Connections must not be carried into a forked process."""
    if host.is_web:
        return WebStore(host)
    return S3Store(host) if host.start in ("s3://", "s3a://") else Store(host)


def _stamp_in(info: Mapping[str, Any]) -> Stamp:
    tag = next((info[key] for key in (*_TAGS, *_TIMES) if info.get(key)), "")
    return Stamp(info.get("size"), str(tag).strip('"'))


def _missing_package(url: Url, error: ImportError) -> str:
    """fsspec's own error is caused by the import of the protocol's package."""
    package = (getattr(error.__cause__, "name", None) or error.name or "fsspec").partition(".")[0]
    if package in ("fsspec", "s3fs", "aiohttp", "requests", "aiobotocore"):
        return needs_extra(f"{url}: a URL", "remote")
    return f"{url}: {url.protocol}:// needs a further package. Run: pip install {package}"


class RequestPool:
    """Threads for many requests. A failure, or a `progress` that raises, stops the rest."""

    def __init__(self, progress: Progress = no_progress, step: str = "", total: int = 0) -> None:
        """With a `total`, progress is what `advance` is told; otherwise it counts items."""
        self._progress, self._step, self._total = progress, step, total
        self._advanced = 0
        self._stopped = False
        self._lock = threading.Lock()

    def advance(self, amount: int = 0) -> None:
        """Add to the progress, or raise if the pool has stopped. Call it between requests."""
        if self._stopped:
            raise CancelledError
        with self._lock:
            self._advanced += amount

    def map(self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Apply `work` to many items at once, and return the results in order."""
        results: dict[int, R] = {}
        waiting = iter(range(len(items)))

        def work_through() -> None:
            while not self._stopped:
                with self._lock:
                    position = next(waiting, None)
                if position is None:
                    return
                results[position] = work(items[position])

        with ThreadPoolExecutor(_THREADS, "remote") as pool:
            try:
                busy = {pool.submit(work_through) for _ in range(min(_THREADS, len(items)))}
                while busy:
                    done = self._advanced if self._total else len(results)
                    self._progress(self._step, min(1, done / (self._total or len(items))))
                    ended, busy = wait(busy, _REPORT_SECONDS, FIRST_EXCEPTION)
                    for each in ended:
                        each.result()
            except BaseException:
                self._stopped = True
                raise
        return [results[position] for position in range(len(items))]
