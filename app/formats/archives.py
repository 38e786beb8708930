"""Read compressed files and the members of archives, and explain their damage."""

import gzip
import lzma
import stat
import struct
import tarfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple, cast
from zipfile import BadZipFile, ZipFile

from ..errors import DatasetError

# All that Python's decompressors raise at damage. zipfile raises RuntimeError for a password.
DAMAGE = (
    *(BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, struct.error),
    *(EOFError, OSError, RuntimeError, ValueError, IndexError),
)
_MAX_HEADER_BYTES = 1 << 15  # tarfile reads a header whole, whatever length it claims


class Member(NamedTuple):
    """An entry of an archive. One that is neither a file nor a folder is a link or a device."""

    name: str
    size: int  # both libraries read no more than an archive declares
    is_file: bool
    is_folder: bool
    open: Callable[[], Any]


def damaged(file: object, problem: str) -> DatasetError:
    """Make the error for a published file that is not as it should be."""
    return DatasetError(f"{file}: {problem}. Download it again.")


@contextmanager
def explaining_damage(file: Path, *errors: type[Exception]) -> Iterator[None]:
    """Turn `DAMAGE`, and any further `errors`, into a `DatasetError` about the file."""
    expected: tuple[type[Exception], ...] = (*DAMAGE, *errors)
    try:
        yield
    except expected as error:
        cause = str(error).strip()[:200]
        raise damaged(file, f"the file is cut off or damaged ({cause})") from error


def decompressed(file: IO[bytes]) -> IO[bytes]:
    """Decompress by content, not by name: browsers unpack some downloads but keep the .gz."""
    start = file.read(2)
    file.seek(0)
    opener: Any = {b"\x1f\x8b": gzip.open, b"\xfd7": lzma.open}.get(start)
    return opener(file) if opener else file


def members(archive: Path) -> Generator[Member, None, None]:
    """Yield each member of a zip or a tar, which can be opened until the next is asked for."""
    if archive.suffix.lower() == ".zip":
        with ZipFile(archive) as zipped:
            for info in zipped.infolist():
                kind = stat.S_IFMT(info.external_attr >> 16)  # 0 unless it was made on Unix
                is_folder, read = info.filename.endswith("/"), partial(zipped.open, info)
                is_file = not is_folder and kind in (0, stat.S_IFREG)
                yield Member(info.filename, info.file_size, is_file, is_folder, read)
        return
    with archive.open("rb") as file:
        stream = _Metered(decompressed(file))
        with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r|") as tar:
            for each in tar:
                stream.allowed = each.offset_data + each.size + _MAX_HEADER_BYTES
                extract = partial(tar.extractfile, each)
                yield Member(each.name, each.size, each.isfile(), each.isdir(), extract)
        stream.allowed += 1 << 24
        while stream.read(1 << 20):  # gzip's checksum comes last
            pass


class _Metered:
    """A stream that refuses to be read past `allowed`."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.allowed = stream, _MAX_HEADER_BYTES

    def read(self, size: int) -> bytes:
        if self._stream.tell() > self.allowed:
            raise tarfile.ReadError("a header or the padding is too long")
        return self._stream.read(size)
