"""CIFAR's archives as they are downloaded. They are read as a stream, and nothing is unpacked."""

import gzip
import re
import tarfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import IO, cast

from ...errors import DatasetError
from ...progress import Progress, no_progress
from .batches import DOWNLOAD_AGAIN
from .cifar_files import KINDS, Kind

MAX_UNPACKED_BYTES = 1 << 30  # the official ones have 0.2 GiB
MAX_MEMBERS = 200  # the official ones have under 10
_MAX_HEADER_BYTES = 1 << 15  # tarfile reads a header whole, whatever length it claims
_NAME = re.compile(r"(?:cifar[-_]?(100|10)(?!\d))?.*\.(?:tar|tgz|tar(?: ?\(\d+\))?\.gz)", re.I)
_DAMAGE = (tarfile.TarError, EOFError, OSError, zlib.error, ValueError, IndexError, RecursionError)


class _Metered:
    """A stream that refuses to be read past `allowed`."""

    def __init__(self, stream: BufferedIOBase) -> None:
        self._stream = stream
        self.allowed = _MAX_HEADER_BYTES

    def read(self, size: int) -> bytes:
        if self._stream.tell() > self.allowed:
            raise tarfile.ReadError("a header or the padding is too long")
        return self._stream.read(size)


def kind_by_name(file: Path) -> Kind | None:
    """Return the dataset that a name like `cifar-10-python.tar.gz` stands for, or None."""
    named = _NAME.fullmatch(file.name)
    return next((kind for kind in KINDS if named and kind.format == f"cifar{named[1]}"), None)


def kind_by_content(file: Path) -> Kind | None:
    """Tell a renamed archive by its members. Those after the first large one are not seen."""
    if not _NAME.fullmatch(file.name):
        return None
    with suppress(DatasetError), closing(_members(file, no_progress)) as members:
        for member, _ in members:
            name = PurePosixPath(member.name).name
            for kind in KINDS:
                if member.isfile() and kind.has_batch(name):
                    return kind
            if member.size > 1 << 20:
                break
    return None


def contents(
    kind: Kind, archive: Path, batches: bool, progress: Progress
) -> Iterator[tuple[Path, bytes]]:
    """Yield the lists of names and, if asked, the batches, as if the archive were a folder."""
    seen = set()
    for member, read in _members(archive, progress):
        name = PurePosixPath(member.name).name
        if member.isfile() and (kind.has_list(name) or (batches and kind.has_batch(name))):
            if name.removesuffix(".bin") in seen:
                raise DatasetError(
                    f"{archive}: it holds {name} twice. Unpack it, and give one of its folders."
                )
            seen.add(name.removesuffix(".bin"))
            yield archive / name, read()


def _members(
    archive: Path, progress: Progress
) -> Generator[tuple[tarfile.TarInfo, Callable[[], bytes]], None, None]:
    def read(member: tarfile.TarInfo) -> bytes:
        with _explained(archive):
            return cast(IO[bytes], tar.extractfile(member)).read()

    with _explained(archive), archive.open("rb") as file:
        # Browsers unpack some downloads but keep the .gz.
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        metered, size, unpacked = _Metered(stream), archive.stat().st_size, 0
        with tarfile.open(fileobj=cast(IO[bytes], metered), mode="r|") as tar:
            for count, member in enumerate(tar, 1):
                unpacked += abs(member.size)
                _check_limits(archive, count, unpacked)
                progress(f"reading {archive.name}", file.tell() / size)
                metered.allowed = member.offset_data + member.size + _MAX_HEADER_BYTES
                yield member, partial(read, member)
        metered.allowed += 1 << 24
        while metered.read(1 << 20):  # gzip's checksum comes last
            pass


def _check_limits(archive: Path, count: int, size: int) -> None:
    for number, limit, unit in (size, MAX_UNPACKED_BYTES, "bytes"), (count, MAX_MEMBERS, "files"):
        if number > limit:
            raise DatasetError(
                f"{archive}: it unpacks to over the limit of {limit:,} {unit}, which CIFAR does "
                "not. If you trust it, unpack it and give the folder."
            )


@contextmanager
def _explained(archive: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise DatasetError(
            f"{archive}: the archive is cut off or damaged ({error}). {DOWNLOAD_AGAIN}"
        ) from error
