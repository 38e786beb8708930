"""What the cache holds, and keeping that within its limit."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from ..errors import AnchorscopeError

LOCK = "lock"
DEFAULT_LIMIT = "20GB"  # an index of ten times COCO train has 6 GB
REBUILT = {  # by folder: what is made again when it is needed
    "index": "Indexes",
    "headers": "Headers for COCO exports",
    "prints": "Miniatures for check",
    "thumbnails": "Thumbnails",
    "fetched": "Remote images",
    "stamps": "Remote images' sizes",
}
SERVED = {  # a running server reads these as a dataset's own files, so only a user removes them
    "demo": "The demo",
    "given": "Launched COCO objects",
    "results": "Dropped results files",
    "mirrors": "Remote annotations",  # one also gives way to a newer one that needs the room
}
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}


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
    """Remove what was used longest ago, until the rest is within the limit. `newest` stays."""
    entries = [entry for kind in kinds for entry in entries_in(cache / kind)]
    excess = sum(entry.bytes for entry in entries) - cache_limit()
    for entry in sorted(entries, key=lambda entry: entry.used):
        if excess > 0 and entry.path != newest:
            excess -= remove([entry])
