"""Take plain files from an archive, and nothing that could reach outside their folder."""

import errno
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from ...errors import DatasetError
from ...progress import Progress
from ...words import amount
from ..image_files import MAX_DEPTH
from ..naming import portable
from .known import File

MAX_MEMBERS = 200_000  # COCO train has 118,288
_BLOCK = 1 << 20
# zipfile raises RuntimeError for a password or an unknown compression.
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
_CLASHES = (errno.EEXIST, errno.ENOTDIR)
# Any other number is the disk's fault.
_OF_THE_ARCHIVE = (None, errno.EINVAL, errno.ENAMETOOLONG, *_CLASHES)


class _UnsafeError(Exception):
    """Why an archive is not unpacked."""


@dataclass(frozen=True)
class _Member:
    name: str
    size: int  # both libraries read no more than an archive declares
    is_folder: bool
    is_file: bool
    open: Callable[[], IO[bytes] | None]


def unpack(file: File, archive: Path, folder: Path, progress: Progress) -> dict[str, int]:
    """Write the members that `file` asks for into `folder`; return their sizes by name."""
    sizes, written = {}, 0
    try:
        with closing(_in_zip(archive) if archive.suffix == ".zip" else _in_tar(archive)) as members:
            for name, member in _wanted(file, members):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                source = member.open()
                assert source
                with source, (folder / name).open("xb") as output:
                    while block := source.read(_BLOCK):
                        written += output.write(block)
                        progress(f"unpacking {file.name}", written / file.unpacked)
                    sizes[name] = output.tell()
        if not sizes:
            raise _UnsafeError(f"it has no {file.members}")
    except (_UnsafeError, OSError, *_DAMAGE) as error:
        number = getattr(error, "errno", None)
        if number not in _OF_THE_ARCHIVE:
            raise
        cause = "two of its members have one name" if number in _CLASHES else error
        raise DatasetError(
            f"{archive}: it is not unpacked ({cause}). Delete it and try again. "
            "If this happens again, report it as a fault in Anchorscope's list of downloads."
        ) from error
    return sizes


def _wanted(file: File, members: Iterator[_Member]) -> Iterator[tuple[str, _Member]]:
    total = 0
    for count, member in enumerate(members, 1):
        path = PurePosixPath(member.name)
        if count > MAX_MEMBERS:
            raise _UnsafeError(f"it has more than {MAX_MEMBERS:,} members")
        # `portable` changes a root, a drive, `..` and a backslash.
        plain = all(portable(part) == part for part in path.parts)
        if not plain or len(path.parts) > MAX_DEPTH or (member.is_file and not path.parts):
            raise _UnsafeError(f"{member.name[:200]!r} is no plain path inside its folder")
        if not (member.is_file or member.is_folder):
            raise _UnsafeError(f"{member.name[:200]!r} is a link or a device")
        if member.is_file and fnmatchcase(str(path), file.members):
            total += member.size
            if total > file.unpacked:
                raise _UnsafeError(f"it holds more than the {amount(file.unpacked)} expected")
            yield str(path), member


def _in_zip(archive: Path) -> Generator[_Member, None, None]:
    with zipfile.ZipFile(archive) as opened:
        for each in opened.infolist():
            kind = stat.S_IFMT(each.external_attr >> 16)  # 0 unless it was made on Unix
            is_folder = each.filename.endswith("/")
            is_file = not is_folder and kind in (0, stat.S_IFREG)
            yield _Member(
                each.filename, each.file_size, is_folder, is_file, partial(opened.open, each)
            )


def _in_tar(archive: Path) -> Generator[_Member, None, None]:
    with tarfile.open(archive) as opened:
        for each in opened:
            yield _Member(
                each.name, each.size, each.isdir(), each.isfile(), partial(opened.extractfile, each)
            )
