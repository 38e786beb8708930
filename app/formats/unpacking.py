"""Fill an archive's mirror, within stated limits. Only plain files and folders are ever made."""

import errno
import os
import re
import shutil
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

import msgspec
from filelock import FileLock

from ..errors import DatasetError
from ..progress import Progress
from ..storage.archives import DAMAGE, PLACES, STATE, Archive, Place, State
from ..storage.cache import (
    LOCK,
    cache_folder,
    cache_limit,
    digest,
    drafted,
    temporary_folder,
    trim,
    unusable_folder,
)
from ..storage.decoding import IMAGE_SUFFIXES
from ..storage.files import Mount, change_stamp, mount
from ..storage.urls import is_plain
from ..words import amount, counted, some_of
from .archives import Member, declared_count, members, unpacking_limit
from .naming import ARCHIVE_SUFFIXES, plain_stem
from .searching import recognise_file
from .text import explaining_os_errors

MAX_MEMBERS = 5_000_000  # ImageNet with its boxes has 2,000,000
_MAX_LEVELS = 32
_KIND = "archives"
_VERSION = 1  # raise it when a mirror's content changes
_LEFT_PACKED = (  # no reader opens these by their paths
    *IMAGE_SUFFIXES,
    *(".zip", ".7z", ".rar", ".tar", ".mp4", ".avi", ".mov", ".mkv", ".dcm", ".exr", ".pdf"),
    *(".pt", ".pth", ".ckpt", ".onnx", ".safetensors", ".weights", ".h5", ".tfrecord"),
)
_BAD_NAME = (errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.EINVAL)
_CLUTTER = re.compile(r"(^|/)(__MACOSX|\.git)(/|$)|(^|/)\._")


def unpacked(path: Path, progress: Progress) -> Path:
    """Mount an archive's mirror, and return its folder. CIFAR's archive has a reader of its own."""
    stem = next(path.name[: -len(e)] for e in ARCHIVE_SUFFIXES if path.name.lower().endswith(e))

    def archive_in(cache: Path) -> Archive:
        return Archive(path, cache / _KIND / digest(_VERSION, path), plain_stem(stem))

    with explaining_os_errors(path):
        path.open("rb").close()
    if not (archive := archive_in(cache_folder())).resume():
        if recognise_file(path, asked=True):
            return path
        try:
            _fill(archive, progress)
        except OSError:
            try:
                _fill(archive := archive_in(temporary_folder()), progress)
            except OSError as error:
                raise unusable_folder(cache_folder(), error) from error
    with suppress(OSError):
        os.utime(archive.home)  # the least recently used is evicted first
    mount(archive)
    return archive.given


def unpack_too(archive: Mount, paths: Iterable[str | Path]) -> None:
    """Put the content of files that were left packed into the mirror, for a reader that asks."""
    for path in (str(each) for each in paths if str(each).lower().endswith(_LEFT_PACKED)):
        file = archive.file(path)
        if file and file.size and not os.stat(path).st_size:  # noqa: PTH116
            with drafted(Path(path), archive.root) as draft:
                draft.write_bytes(file.open().read())


def _fill(archive: Archive, progress: Progress) -> None:
    archive.home.mkdir(parents=True, exist_ok=True)
    with FileLock(archive.home / LOCK):
        if archive.resume():  # another process was first
            return
        draft = archive.home / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        try:
            changes = change_stamp(archive.path.stat())
            writer = _Writer(archive.path, draft / archive.given.relative_to(archive.root))
            writer.write_all(progress)
            archive.state = State(changes, writer.notices())
            (draft / PLACES).write_bytes(msgspec.msgpack.encode(writer.places))
            (draft / STATE).write_bytes(msgspec.json.encode(archive.state))
            (archive.root / STATE).unlink(missing_ok=True)
            shutil.rmtree(archive.root, ignore_errors=True)
            draft.rename(archive.root)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        if next((each for each in archive.home.parent.iterdir() if each != archive.home), None):
            trim(cache_folder(), archive.home, kinds=[_KIND])


class _DiskError(Exception):
    """Carries a failure to write past the handler of a failure to read."""


class _Writer:
    """Writes the members of one archive into a new folder."""

    def __init__(self, archive: Path, folder: Path) -> None:
        self._archive, self._folder = archive, folder
        self.places: dict[str, Place] = {}
        self._parents = {""}
        self._bytes = self._written = 0
        self._limit, self._room = unpacking_limit(archive), cache_limit()
        self._left_out: list[str] = []
        self._repeated: list[str] = []
        self._guessed: list[str] = []
        folder.mkdir(parents=True)

    def write_all(self, progress: Progress) -> None:
        archive, where = self._archive, ""
        try:
            self._check_count(declared_count(archive))
            with closing(members(archive)) as listed:
                for count, member in enumerate(listed, 1):
                    self._check_count(count)
                    if count % 256 == 1:
                        progress(f"reading {archive.name}", member.done)
                    where = f" at {member.name[:200]!r}"
                    self._add(member)
        except _DiskError as error:
            raise error.args[0] from None
        except DAMAGE as error:
            raise DatasetError(
                f"{archive}: the archive is cut off or damaged{where} ({str(error)[:200]}). "
                "Download or copy it again."
            ) from error

    def notices(self) -> list[str]:
        kinds = {
            "left out, as links, devices or paths that no file in it can have": self._left_out,
            "there more than once, and the last copy is read": self._repeated,
            "not named in UTF-8, so the names may be misspelt. Pack it again": self._guessed,
        }
        return [
            f"In {self._archive.name}, {counted(len(names), 'file')} "
            f"({some_of([name[:80] for name in names])}) {'are' if names[1:] else 'is'} {what}."
            for what, names in kinds.items()
            if names
        ]

    def _check_count(self, count: int) -> None:
        if count > MAX_MEMBERS:
            raise DatasetError(
                f"{self._archive}: it has more than the limit of {MAX_MEMBERS:,} members. "
                "Unpack it, and give the folder."
            )

    def _add(self, member: Member) -> None:
        slashed = member.name.replace("\\", "/")
        parts = [part for part in slashed.split("/") if part not in ("", ".")]
        name, is_folder = "/".join(parts), member.is_folder or slashed.endswith("/")
        if not name or _CLUTTER.search(name):
            return
        if not (is_plain(name) and len(parts) <= _MAX_LEVELS and (member.is_file or is_folder)):
            self._left_out.append(member.name)
            return
        if member.obstacle and not is_folder:
            raise DatasetError(
                f"{self._archive}: {name} {member.obstacle}. Unpack it, and give the folder."
            )
        place = member.place if name.lower().endswith(_LEFT_PACKED) else None
        self._count_bytes(name, member.size, is_written=not place)
        try:
            if (parent := name if is_folder else name.rpartition("/")[0]) not in self._parents:
                (self._folder / parent).mkdir(parents=True, exist_ok=True)
                self._parents.add(parent)
            if is_folder:
                return
            with open(f"{self._folder}{os.sep}{name}", "wb", buffering=0) as output:  # noqa: PTH123
                if not place:
                    with member.open() as source:
                        shutil.copyfileobj(source, output, 1 << 20)
        except OSError as error:
            if error.errno in _BAD_NAME and error.filename:
                self._left_out.append(member.name)
                return
            # A decompressor's own errors have no number.
            raise (_DiskError(error) if error.errno else error) from None
        self._repeated += [name] if name in self.places else []
        self._guessed += [name] if member.is_name_guessed else []
        self.places[name] = place or Place(-1, member.size)

    def _count_bytes(self, name: str, size: int, is_written: bool) -> None:
        """No library reads more of a member than it declares, so this refuses before the work."""
        self._bytes += size
        self._written += size * is_written
        if self._bytes > self._limit:
            limit = f"the limit of {amount(self._limit)} for an archive of its size"
        elif self._written > self._room:
            limit = f"the cache's limit of {amount(self._room)} (ANCHORSCOPE_CACHE_LIMIT)"
        else:
            return
        raise DatasetError(
            f"{self._archive}: with {name}, it unpacks to more than {limit}. "
            "If you trust it, unpack it, and give the folder."
        )
