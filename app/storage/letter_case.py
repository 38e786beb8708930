"""Find files by names that were written where letter case, or the form of accents, does not count.

Windows and macOS open `a.jpg` when the disk says `A.JPG`, so records from there often differ so.
"""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from unicodedata import normalize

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


def _names_like(folder: str, name: str) -> list[str]:
    with suppress(OSError, ValueError):
        status = os.stat(folder)  # noqa: PTH116
        return _listing(folder, (status.st_ctime_ns, status.st_size)).get(folded(name), [])
    return []


@lru_cache(maxsize=32)
def _listing(folder: str, stamp: object) -> Mapping[str, list[str]]:
    """`stamp` changes with the folder, so that it is then listed again."""
    names = defaultdict(list)
    for name in sorted(os.listdir(folder)):  # noqa: PTH208
        names[folded(name)].append(name)
    return names
