"""The cache on disk: where it is, how its folders are built, and how it stays within its limit.

A folder in the cache is complete or absent: it is built under another name, behind a lock that
the system releases if its holder dies, and then renamed. It is disposable, so anything
unexpected in it means a rebuild.
"""

import atexit
import hashlib
import os
import re
import secrets
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import TypeVar

import msgspec
import platformdirs
from filelock import FileLock

from ..errors import AnchorscopeError, DatasetError

LOCK = "lock"
RECORDS_FILE = "records.txt"
DEFAULT_LIMIT = "20GB"  # an index of ten times COCO train has 6 GB
REBUILT = {  # the folders whose content is built again when it is needed, with their titles
    "index": "Indexes",
    "headers": "Headers for COCO exports",
    "attributes": "Attributes of records",
    "prints": "Miniatures for check",
    "thumbnails": "Thumbnails",
    "fetched": "Remote images",
    "outputs": "Models' results",
    "embeddings": "Embeddings and maps",
    "stamps": "Remote images' sizes",
}
SERVED = {  # a running server reads these as a dataset's own files, so only a user removes them
    "demo": "The demo",
    "given": "Launched COCO objects",
    "results": "Dropped results files",
    "models": "Dropped models",
    "mirrors": "Remote annotations",  # these are also evicted when newer ones need the room
    "archives": "Archives' annotations",  # and so are these
}
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_MANIFEST = "manifest.json"
_BLOCK_BYTES = 4 << 20
_SUMMED_RECORD_BYTES = 16 << 20

T = TypeVar("T")


def cache_folder() -> Path:
    """Return the folder for all that can be rebuilt or downloaded again."""
    return _private(_home("cache") or platformdirs.user_cache_path("anchorscope"))


def data_folder() -> Path:
    """Return the folder for what cannot be rebuilt: saved views, flags and tokens."""
    return _private(_home("data") or platformdirs.user_data_path("anchorscope"))


def _home(name: str) -> Path | None:
    home = os.environ.get("ANCHORSCOPE_HOME")
    return Path(os.path.expanduser(home), name) if home else None  # noqa: PTH111


def _private(folder: Path) -> Path:
    """Make the folder if it is absent, and set its mode so that no other user can enter it."""
    with suppress(OSError):  # whatever then uses the folder reports it, or does without
        if not folder.is_dir():
            folder.mkdir(0o700, parents=True, exist_ok=True)
        if (mode := folder.stat().st_mode) & 0o077:
            folder.chmod(mode & 0o7700)
    return folder


def digest(*parts: object) -> str:
    """Return a short hash of the parts' `repr`, to serve as a key or a folder's name."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def cached(
    folder: Path,
    version: str,
    build: Callable[[Path], object],
    load: Callable[[Path], T],
    otherwise: Callable[[OSError], T] | None = None,
) -> T:
    """Load `folder/version`, first building it if it is absent or damaged.

    Other versions in `folder` are removed; a process that has one mapped keeps its view. Where the
    cache cannot be written, `otherwise` is asked, or else a temporary folder is used.
    """
    ready = folder / version
    cache_limit()  # a misspelt limit is refused before the long build, not after it
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / LOCK):
            if not _is_intact(ready):
                _build(ready, build)
                trim(cache_folder(), newest=folder)
            os.utime(folder)
            return load(ready)
    except OSError as error:
        failure = error
    try:
        if _is_intact(ready):
            return load(ready)
        if otherwise:
            return otherwise(failure)
        build(temporary := temporary_folder())
        return load(temporary)
    except OSError as error:
        raise unusable_folder(folder, error) from error


@contextmanager
def drafted(target: Path, folder: Path | None = None) -> Iterator[Path]:
    """Give a path to write to, in `folder` or beside the target, which then replaces the target."""
    draft = (folder or target.parent) / f".draft-{secrets.token_hex(8)}"
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def temporary_folder() -> Path:
    """Make a folder that stands in for a cache that cannot be written, until this process ends."""
    folder = Path(mkdtemp(prefix="anchorscope-"))
    atexit.register(_remove_own, folder, os.getpid())
    return folder


def _remove_own(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked process inherits the handler, and may end first
        shutil.rmtree(folder, ignore_errors=True)


def unusable_folder(folder: Path, error: OSError) -> DatasetError:
    """Make the error for when neither the cache nor a temporary folder can be used."""
    return DatasetError(
        f"{error.filename or folder}: it cannot be used ({cause_of(error)}). "
        "Check its permissions, make room there, or set ANCHORSCOPE_HOME to another folder."
    )


def cause_of(error: OSError) -> str:
    """Return the system's own words for an error, which Arrow wraps in a long text."""
    return os.strerror(error.errno) if error.errno else str(error)


def _build(ready: Path, build: Callable[[Path], object]) -> None:
    for stale in ready.parent.glob("*/"):
        shutil.rmtree(stale, ignore_errors=True)
    draft = ready.with_name(f"draft-{os.getpid()}")
    draft.mkdir()
    try:
        build(draft)
        (draft / _MANIFEST).write_bytes(_manifest(draft))
        draft.rename(ready)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _is_intact(folder: Path) -> bool:
    try:
        return (folder / _MANIFEST).read_bytes() == _manifest(folder)
    except OSError:
        return False


def _manifest(folder: Path) -> bytes:
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path.name != _MANIFEST)
    return msgspec.json.encode(
        {path.relative_to(folder).as_posix(): _fingerprint(path) for path in files}
    )


def _fingerprint(path: Path) -> tuple[int, int, int]:
    """Return a file's size, time of change and checksum.

    The records are most of the index and are read a few at a time, so the checksum covers only
    their end. Reading them all would take longer than the rest of opening.
    """
    stat, checksum = path.stat(), 0
    block = memoryview(bytearray(min(stat.st_size, _BLOCK_BYTES)))
    with path.open("rb") as file:
        if path.name == RECORDS_FILE:
            file.seek(max(0, stat.st_size - _SUMMED_RECORD_BYTES))
        while length := file.readinto(block):
            checksum = zlib.crc32(block[:length], checksum)
    return stat.st_size, stat.st_mtime_ns, checksum


@dataclass(frozen=True)
class Entry:
    """A file or folder of the cache that is removed as a whole."""

    path: Path
    bytes: int
    used: float  # the time of its last use, in seconds since the epoch


def cache_limit() -> int:
    """Return the cache's limit in bytes, from `ANCHORSCOPE_CACHE_LIMIT` or the default."""
    text = os.environ.get("ANCHORSCOPE_CACHE_LIMIT") or DEFAULT_LIMIT
    if not (found := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmgt]?)b?", text.strip().lower())):
        raise AnchorscopeError(f"ANCHORSCOPE_CACHE_LIMIT is {text!r}. Give a size, such as 5GB.")
    return int(float(found[1]) * _UNITS[found[2]])


def entries_in(folder: Path) -> Iterator[Entry]:
    """Measure each entry in the folder of one kind, such as `index`."""
    for path in folder.glob("*"):
        with suppress(OSError):  # another process may be removing it
            files = (
                [each for each in path.rglob("*") if each.is_file()] if path.is_dir() else [path]
            )
            yield Entry(path, sum(file.stat().st_size for file in files), path.stat().st_mtime)


def remove(entries: Iterable[Entry]) -> int:
    """Remove entries, and return the bytes freed.

    An entry that is being built stays, and an index that is mapped stays readable.
    """
    freed = 0
    for entry in entries:
        with suppress(OSError):  # filelock's Timeout, for a lock that is held, is one too
            if entry.path.is_dir() and not entry.path.is_symlink():
                # The lock's file stays, or two processes could each hold one of that name.
                with FileLock(entry.path / LOCK, blocking=False):
                    for folder in entry.path.glob("*/"):
                        shutil.rmtree(folder)
            else:
                entry.path.unlink()
            freed += entry.bytes
    return freed


def trim(cache: Path, newest: Path, kinds: Iterable[str] = REBUILT) -> None:
    """Evict the least recently used entries, except `newest`, until the rest fit the limit."""
    entries = [entry for kind in kinds for entry in entries_in(cache / kind)]
    excess = sum(entry.bytes for entry in entries) - cache_limit()
    for entry in sorted(entries, key=lambda entry: entry.used):
        if excess > 0 and not newest.is_relative_to(entry.path):
            excess -= remove([entry])
