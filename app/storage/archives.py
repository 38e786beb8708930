"""An archive's mirror in the cache: its annotation files, and an empty file for each image.

Images are read where they lie in the archive. Only a compressed tar, which cannot be read from its
middle, has its images in the mirror too. `formats/unpacking.py` fills the mirror.
"""

import io
import lzma
import os
import struct
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile, ZipExtFile, ZipInfo

import msgspec

from ..errors import DatasetError
from ..words import amount
from .files import MAX_IMAGE_BYTES, ImageFile, Mount, change_stamp, mirror_of, mount

# All that Python's decompressors raise at damage. zipfile raises RuntimeError for a password.
DAMAGE = (
    *(BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, struct.error),
    *(EOFError, OSError, RuntimeError, ValueError, IndexError),
)
ROOT, STATE, PLACES = "files", ".state.json", ".places.msgpack"
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # its mark, and the lengths of its name and extra field


class Place(NamedTuple):
    """Where a member lies in its archive."""

    offset: int  # of a zip member's header, or of a tar member's content
    size: int
    packed_size: int = 0
    method: int | None = None  # of a zip's compression; None in a tar
    crc: int = 0


class State(NamedTuple):
    """What a complete mirror was made from."""

    changes: tuple[int, int, int]  # see `change_stamp`
    notices: list[str]


@dataclass(frozen=True, slots=True)
class MemberFile(ImageFile):
    """A file in an archive, as that was when it was opened. Reading it needs no directory."""

    is_local = True

    archive: str
    changes: tuple[int, int, int]
    member: str
    place: Place
    copy: str | None = None  # its path in the mirror, if it was unpacked

    @property
    def name(self) -> str:
        return self.member.rpartition("/")[2]

    @property
    def stamp(self) -> str:
        return ascii((self.archive, self.member, *self.changes))

    @property
    def size(self) -> int:
        return self.place.size

    def __str__(self) -> str:
        return f"{self.archive}/{self.member}"

    def open(self) -> IO[bytes]:
        if self.size > MAX_IMAGE_BYTES:
            limit = amount(MAX_IMAGE_BYTES)
            raise DatasetError(f"{self.name} is past the limit of {limit} for an archived image.")
        with self._explaining_damage(), self.stream() as stream:
            return io.BytesIO(stream.read(self.size))

    def measured(self, measure: Callable[[IO[bytes]], tuple[int, int]]) -> tuple[int, int]:
        with self._explaining_damage(), self.stream() as stream:
            return measure(stream)

    @contextmanager
    def stream(self) -> Iterator[Any]:
        """Give the content as a stream, which raises one of `DAMAGE` if it is damaged."""
        offset, size, packed_size, method, crc = self.place
        with open(self.copy or self.archive, "rb") as file:  # noqa: PTH123
            if self.copy:
                yield file
            elif change_stamp(os.fstat(file.fileno()))[:2] != self.changes[:2]:
                name = Path(self.archive).name
                raise DatasetError(f"{name} has changed since it was opened. Open it again.")
            elif method is None:
                entry = tarfile.TarInfo()
                entry.offset_data, entry.size = offset, size
                yield tarfile.TarFile(fileobj=file).extractfile(entry)
            else:
                file.seek(offset)
                mark, *lengths = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
                if mark != b"PK\3\4":
                    raise BadZipFile("it is not where the directory says")
                file.seek(sum(lengths), os.SEEK_CUR)
                info = ZipInfo(self.member)
                info.file_size, info.compress_size = size, packed_size
                info.compress_type, info.CRC = method, crc
                yield ZipExtFile(file, "r", info)

    @contextmanager
    def _explaining_damage(self) -> Iterator[None]:
        try:
            yield
        except DAMAGE as error:
            cause = getattr(error, "strerror", None) or error
            raise DatasetError(
                f"{self.member} cannot be read from {Path(self.archive).name} ({cause}). "
                "Download or copy the archive again."
            ) from error


class Archive(Mount):
    """The local folder that stands for one archive."""

    is_remote = False

    def __init__(self, path: Path, home: Path, stem: str) -> None:
        self.path, self.home, self.root = path, home, home / ROOT
        # Readers name a dataset after its folder, or after the one above `data`.
        self.given = self.root / (path.parent.name or "_") / stem
        self.state = State((0, 0, 0), [])

    def __reduce__(self) -> tuple[Any, ...]:
        return _resumed, (self.path, self.home, self.given.name)

    def resume(self) -> bool:
        """Take over what an earlier opening left, and return whether it is of today's archive."""
        with suppress(OSError, msgspec.DecodeError):
            self.state = msgspec.json.decode((self.root / STATE).read_bytes(), type=State)
        return not self.has_changed()

    @property
    def origin(self) -> Path:
        return self.path

    @property
    def notices(self) -> list[str]:
        return self.state.notices

    @property
    def poll_requests(self) -> int:
        return 0

    def has_changed(self) -> bool:
        with suppress(OSError):
            return change_stamp(self.path.stat()) != self.state.changes or not self.given.is_dir()
        return True

    def with_urls(self, message: str) -> str:
        return message.replace(str(self.given), str(self.path)).replace(
            str(self.given.parent), str(self.path)
        )

    def file(self, path: str) -> MemberFile | None:
        top = f"{self.given}{os.sep}"
        member = path.removeprefix(top).replace(os.sep, "/")
        if not (path.startswith(top) and (place := self._places.get(member))):
            return None
        copy = path if place.offset < 0 else None
        return MemberFile(str(self.path), self.state.changes, member, place, copy)

    @cached_property
    def _places(self) -> dict[str, Place]:
        """Each member's place. One that is unpacked has the offset -1."""
        try:
            content = (self.root / PLACES).read_bytes()
            return msgspec.msgpack.decode(content, type=dict[str, Place])
        except (OSError, msgspec.DecodeError):
            with suppress(OSError):
                (self.root / STATE).unlink()  # so that the next opening fills it anew
            raise DatasetError(f"{self.path.name} has left the cache. Open it again.") from None


def _resumed(path: Path, home: Path, stem: str) -> Mount:
    if mounted := mirror_of(home / ROOT):
        return mounted
    if not (archive := Archive(path, home, stem)).resume():
        raise DatasetError(f"{path}: it has changed, or has left the cache. Open it again.")
    mount(archive)
    return archive
