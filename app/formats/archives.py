"""Read compressed files and the members of archives, and explain their damage."""

import gzip
import lzma
import os
import stat
import struct
import tarfile
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from ..errors import DatasetError
from ..storage.archives import DAMAGE as DAMAGE
from ..storage.archives import Place

MAX_RATIO = 200  # of what is unpacked to the archive's size. JSON and XML reach about 50
_ANY_RATIO_BYTES = 250_000_000
_MAX_HEADER_BYTES = 1 << 15  # tarfile reads a header whole, whatever length it claims


class Member(NamedTuple):
    """An entry of an archive. One that is neither a file nor a folder is a link or a device."""

    name: str
    size: int  # both libraries read no more than an archive declares
    is_file: bool
    is_folder: bool
    open: Callable[[], Any]
    place: Place | None  # None if it can be read only in its turn
    done: float  # the share of the archive that comes before it
    is_name_guessed: bool
    obstacle: str = ""  # why it cannot be read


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


def unpacking_limit(archive: Path) -> int:
    """Return the most bytes that a compressed file of this size is unpacked to."""
    return max(_ANY_RATIO_BYTES, MAX_RATIO * archive.stat().st_size)


def declared_count(archive: Path) -> int:
    """Return the number of members that a large zip declares at its end, or else 0."""
    with archive.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - (1 << 16) - 100))
        end = file.read() if archive.suffix.lower() == ".zip" else b""
    start = end.rfind(b"PK\6\6")
    is_zip64 = start >= 0 and end[start + 56 : start + 60] == b"PK\6\7"
    return int.from_bytes(end[start + 32 : start + 40], "little") if is_zip64 else 0


def members(archive: Path) -> Generator[Member, None, None]:
    """Yield each member of a zip or a tar, which can be opened until the next is asked for."""
    if archive.suffix.lower() == ".zip":
        with ZipFile(archive) as zipped:
            for number, info in enumerate(listed := zipped.infolist()):
                yield _zip_member(zipped, info, number / len(listed))
        return
    with archive.open("rb") as file:
        stream, total = _Metered(plain := decompressed(file)), archive.stat().st_size
        mode: Any = "r:" if plain is file else "r|"
        with tarfile.open(fileobj=cast(IO[bytes], stream), mode=mode, encoding="utf-8") as tar:
            for each in tar:
                stream.allowed = each.offset_data + each.size + _MAX_HEADER_BYTES
                in_place = plain is file and not each.issparse()
                name, is_guessed = _decoded(each.name.encode(errors="surrogateescape"))
                yield Member(
                    *(name, each.size, each.isfile(), each.isdir(), partial(tar.extractfile, each)),
                    place=Place(each.offset_data, each.size) if in_place else None,
                    done=file.tell() / total,
                    is_name_guessed=is_guessed,
                )
            if plain is file:  # tarfile takes a header that is cut off or damaged for the end
                file.seek(tar.offset)
                if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                    raise tarfile.ReadError("its end is missing")
                return
        stream.allowed += 1 << 24
        while stream.read(1 << 20):  # gzip's checksum comes last
            pass


def _zip_member(zipped: ZipFile, info: ZipInfo, done: float) -> Member:
    kind = stat.S_IFMT(info.external_attr >> 16)  # 0 unless it was made on Unix
    is_folder, name, is_guessed = info.filename.endswith("/"), info.filename, False
    if not (name.isascii() or info.flag_bits & 0x800):  # macOS writes UTF-8 without this flag
        name, is_guessed = _decoded(_unicode_path(info.extra) or info.orig_filename.encode("cp437"))
    obstacle = "is protected by a password" if info.flag_bits & 1 else ""
    if not obstacle and info.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        obstacle = "is compressed by another method than Deflate, which is not read"
    place = Place(
        info.header_offset, info.file_size, info.compress_size, info.compress_type, info.CRC
    )
    is_file, read = not is_folder and kind in (0, stat.S_IFREG), partial(zipped.open, info)
    return Member(name, info.file_size, is_file, is_folder, read, place, done, is_guessed, obstacle)


def _unicode_path(extra: bytes) -> bytes:
    """Return the name in UTF-8 that WinRAR and 7-Zip add to one in a local code page, if any."""
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        if kind == 0x7075:
            return extra[9 : 4 + size]
        extra = extra[4 + size :]
    return b""


def _decoded(name: bytes) -> tuple[str, bool]:
    """Return a name, and whether it is no UTF-8 and so was read in zip's own code page."""
    try:
        return name.decode(), False
    except UnicodeDecodeError:
        return name.decode("cp437"), True


class _Metered:
    """A stream that refuses to be read past `allowed`."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.allowed = stream, _MAX_HEADER_BYTES
        self.seek, self.tell, self.seekable = stream.seek, stream.tell, stream.seekable

    def read(self, size: int) -> bytes:
        if self._stream.tell() + size > self.allowed + tarfile.RECORDSIZE:
            raise tarfile.ReadError("a header or the padding is too long")
        return self._stream.read(size)
