"""Find files whose names differ from their records' only in letter case or Unicode form.

Windows and macOS open `a.jpg` when the disk says `A.JPG`, so such records are common.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from unicodedata import normalize

from .memory import per_process_cache

# One look-up needs the listing of each folder on its path, or every look-up would list them again.
_listings = per_process_cache(128 << 20, min_results=4)
_BYTES_PER_NAME = 220  # for two strings, a list and a place in a dictionary
_HASH = re.compile(
    r"(?<![^/])[0-9a-f]{8}(?:(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{24})?(?:-|__)(?=[^/]+$)"
)


def folded(name: str) -> str:
    """Return a text that is the same for names which differ only in case or Unicode form."""
    return name.lower() if name.isascii() else normalize("NFC", normalize("NFD", name).casefold())


def without_hash(path: str) -> str:
    """Return a path without the hex digits that Label Studio puts before a file's name."""
    return _HASH.sub("", path, count=1)


def matches_below(folder: Path | str, relative: str) -> list[str]:
    """Return the paths on the disk that a relative path, with forward slashes, may stand for."""
    found = [str(folder)]
    for part in filter(None, relative.split("/")):
        found = [f"{each}{os.sep}{name}" for each in found for name in _names_like(each, part)]
    return found


def on_disk(folder: Path, relative: str) -> Path:
    """Return `folder / relative`, as the disk spells it if that differs and is unambiguous."""
    if os.path.lexists(path := folder / relative):
        return path
    found = matches_below(folder, relative)
    return Path(found[0]) if len(found) == 1 else path


class _Listing(dict[str, list[str]]):
    """The names in one folder, by their `folded` form."""

    def __init__(self, folder: str) -> None:
        names = sorted(os.listdir(folder))  # noqa: PTH208
        for name in names:
            self.setdefault(folded(name), []).append(name)
        self.nbytes = _BYTES_PER_NAME * len(names) + 2 * sum(map(len, names))


def _names_like(folder: str, name: str) -> list[str]:
    with suppress(OSError, ValueError):
        status = os.stat(folder)  # noqa: PTH116
        key = folder, status.st_ctime_ns, status.st_size  # so a changed folder is listed again
        return _listings().get(key, lambda _: _Listing(folder)).get(folded(name), [])
    return []
