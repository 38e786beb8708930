"""Fetch one file from the first address that gives the right bytes.

This uses `urllib`, since pooch does not resume a download or stop one that is too long.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.request import FTPHandler, Request, build_opener

from ...errors import DatasetError
from ...progress import Progress
from ...words import amount
from .known import File
from .store import size_of, unfinished

TIMEOUT = 30.0  # seconds of silence
_ATTEMPTS = 20  # at one address, as long as each gets further than the one before
_BLOCK = 1 << 20
_NO_RANGES = (400, 416, 501)  # how a server that does not ignore a Range may refuse it
_FETCHING = 0.95  # of the progress; the rest is the checksum


class _AddressError(Exception):
    """Why one address did not give the file."""


class _NoFtp(FTPHandler):
    def ftp_open(self, req: Request) -> Any:
        """Open nothing, so that a redirect to FTP is not followed."""


def fetch(file: File, urls: Sequence[str], target: Path, progress: Progress) -> None:
    """Download a file to `target`, which comes to exist only with the right checksum.

    A target that is there already is only checked.
    """
    if target.exists():
        if not _is_right(file, target, progress):
            raise DatasetError(
                f"{target}: this is not the official file, which has {file.size:,} bytes and the "
                f"SHA-256 {file.sha256}. Delete or replace it, and try again."
            )
        return
    part, failures = unfinished(target), []
    for url in urls:
        try:
            _fetch_checked(file, url, part, progress)
        except _AddressError as error:
            failures.append(f"  {url}: {error}\n")
        else:
            part.replace(target)
            return
    held = size_of(part)
    resumes = f", which resumes after the {amount(held)} so far" if held else ""
    raise DatasetError(
        f"{file.name} could not be downloaded.\n{''.join(failures)}"
        f"Try again{resumes}; or name another host with ANCHORSCOPE_MIRROR or get’s --mirror; "
        f"or fetch the file by other means, put it in {target.parent} and try again."
    )


def _fetch_checked(file: File, url: str, part: Path, progress: Progress) -> None:
    # Bytes from an earlier try may be the wrong ones, which is not this address's fault.
    for _ in range(2 if size_of(part) else 1):
        for attempts_left in reversed(range(_ATTEMPTS)):
            if (before := size_of(part)) >= file.size:
                break
            try:
                _fetch_rest(file, url, part, progress)
            except _AddressError:
                if size_of(part) <= before or not attempts_left:
                    raise
        if _is_right(file, part, progress):
            return
        part.unlink()
    raise _AddressError("its checksum is not the official file's, so it was thrown away")


def _fetch_rest(file: File, url: str, part: Path, progress: Progress) -> None:
    def report(held: int) -> None:
        step = f"downloading {file.name}: {amount(held)} of {amount(file.size)}"
        progress(step, _FETCHING * held / file.size)

    report(held := size_of(part))
    with _request(url, held) as response:
        held = _body_start(response, file, held)
        with part.open("ab" if held else "wb") as output:
            while True:
                with _network():
                    block = response.read1(min(_BLOCK, file.size - held + 1))
                if not block or (held := held + len(block)) > file.size:
                    break
                output.write(block)
                output.flush()
                report(held)
    if held > file.size:
        part.unlink()
        raise _AddressError(f"it sends more than the official file's {file.size:,} bytes")
    if held < file.size:
        raise _AddressError(f"it broke off after {held:,} of {file.size:,} bytes")


def _request(url: str, start: int) -> HTTPResponse:
    # Some hosts refuse urllib's own name.
    headers = {"User-Agent": "anchorscope"} | ({"Range": f"bytes={start}-"} if start else {})
    with _network():
        try:
            request = Request(url, headers=headers)
            reply: HTTPResponse = build_opener(_NoFtp).open(request, timeout=TIMEOUT)
        except HTTPError as error:
            if not (start and error.code in _NO_RANGES):
                raise
            error.close()
            return _request(url, 0)
    return reply


def _body_start(response: HTTPResponse, file: File, asked: int) -> int:
    """Return the body's offset in the file. A reply that is clearly another file is refused."""
    if response.status == 206:
        sent = response.headers.get("Content-Range", "")
        if not (sent.startswith(f"bytes {asked}-") and sent.endswith((f"/{file.size}", "/*"))):
            raise _AddressError(f"it sends {sent!r} for bytes {asked}- of {file.size}")
        return asked
    if response.length != file.size and response.headers.get_content_type() == "text/html":
        raise _AddressError("it sends a web page, such as a firewall's or a sign-in, not the file")
    if response.length not in (None, file.size):
        raise _AddressError(f"it has {response.length:,} bytes, not the official {file.size:,}")
    return 0


@contextmanager
def _network() -> Iterator[None]:
    """Only around the network: a full disk is no reason to try the next address."""
    try:
        yield
    except HTTPError as error:
        error.close()
        raise _AddressError(f"it answers {error.code} {error.reason}".splitlines()[0]) from error
    except (OSError, HTTPException, ValueError) as error:
        cause = error.reason if isinstance(error, URLError) else error
        if isinstance(cause, TimeoutError):
            raise _AddressError(f"it was silent for {TIMEOUT:g} seconds") from error
        told = getattr(cause, "strerror", None) or str(cause).strip()[:200]
        raise _AddressError(f"the connection failed ({told})") from error


def _is_right(file: File, path: Path, progress: Progress) -> bool:
    if size_of(path) != file.size:
        return False
    checksum = hashlib.sha256()
    with path.open("rb") as stream:
        while block := stream.read(_BLOCK):
            checksum.update(block)
            done = _FETCHING + (1 - _FETCHING) * stream.tell() / file.size
            progress(f"checking {file.name}", done)
    return checksum.hexdigest() == file.sha256
