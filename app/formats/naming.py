"""What file and folder names say about splits and datasets."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from itertools import islice
from pathlib import Path
from unicodedata import normalize

NO_SPLIT = "all"  # the one split of a dataset that names none
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz")

_SPLIT = re.compile(
    r"(?<![a-z])(trainval|valminusminival|minival|minitrain|train(?:ing)?|e?val(?:idation|id)?"
    r"|test(?:-dev|ing)?|dev|t10k)(?:set|data)?(?![a-z])"
)
_TOOL_FOLDER = re.compile(
    r"runs|wandb|mlruns|lightning_logs|work_dirs|v?env|site-packages|node_modules|__pycache__"
)
_MAX_STEM_BYTES = 240
_RANKED = ("train", "val", "test")

Listings = dict[Path, tuple[list[str], list[str]]]  # the names of each folder's folders and files
shared_listings: ContextVar[Listings] = ContextVar("listings")


@contextmanager
def sharing_listings() -> Iterator[None]:
    """Let all the formats that are tried in the block list each folder only once."""
    token = shared_listings.set({})
    try:
        yield
    finally:
        shared_listings.reset(token)


def split_in(name: str) -> str | None:
    """Return the split in a name, or None: `instances_val2017` is `val`, and `t10k` is `test`."""
    found = _SPLIT.findall(name.lower())
    return found[-1].replace("t10k", "test") if found else None


def split_named(name: str) -> str | None:
    """Return the split whose very name this is, in any letter case, or None."""
    return name.lower() if split_in(name) == name.lower() else None


def is_split_folder(folder: Path) -> bool:
    """Return whether the name is a split's and little else, as `val2017` and `train_set` are."""
    if not (split := split_in(folder.name)):
        return False
    return bool(re.fullmatch(r"[-_\d]*(set|data|images)?", folder.name.lower().replace(split, "")))


@lru_cache(maxsize=256)
def split_rank(split: str | None) -> int:
    """Return 0 for a split of training, 1 for validation, 2 for test, and 3 for any other."""
    name = "val" if split == "dev" else split or ""
    return next((k for k, word in enumerate(_RANKED) if word in name), len(_RANKED))


def dataset_name(root: Path, split: str | None = None) -> str:
    """Name a dataset after its folder, and its split if only one was asked for."""
    folder = root.parent if root.name.lower() in ("raw", "data", "dataset") else root
    name = folder.name or "dataset"
    return f"{name}-{split}" if split and split != NO_SPLIT and split not in name else name


def plain_name(name: str) -> str:
    """Return a category's name as a user would type it: stripped, with accents composed."""
    return normalize("NFC", name.strip())


def is_shown(name: str) -> bool:
    """Return False for hidden files, and for what macOS adds to an archive."""
    return not name.startswith(".") and name != "__MACOSX"


def is_archive(path: Path) -> bool:
    """Return whether a path is a file, and is named as an archive of a kind that is read."""
    return path.name.lower().endswith(ARCHIVE_SUFFIXES) and os.path.isfile(path)  # noqa: PTH113


def archive_at(path: Path) -> Path | None:
    """Return the archive that a path names, or leads into, as `pets.zip/labels` does."""
    return next(filter(is_archive, [path] if os.path.lexists(path) else path.parents), None)


def without_gz(file: Path) -> Path:
    """Return the name by which compressed JSON is judged: `a.json` for `a.json.gz`."""
    return file.with_suffix("") if file.name.lower().endswith(".json.gz") else file


def suffix_of(file: Path | str) -> str:
    """Return a file's suffix in small letters. That of `a.json.gz` is `.json`."""
    name = str(file).lower()
    return ".json" if name.endswith(".json.gz") else os.path.splitext(name)[1]  # noqa: PTH122


def is_tool_folder(name: str) -> bool:
    """Return whether a folder is named as those that trainers and package managers make."""
    return bool(_TOOL_FOLDER.fullmatch(name))


def entries(folder: Path, pattern: str) -> list[Path]:
    """Return a folder's matches for a glob pattern, sorted, if they pass `is_shown`."""
    return sorted(path for path in folder.glob(pattern) if is_shown(path.name))


def subfolders(folder: Path) -> list[Path]:
    """Return the folders directly in a folder, as `entries` does."""
    return entries(folder, "*/")


def first_entries(folder: Path, count: int = 200) -> list[os.DirEntry[str]]:
    """Return a folder's first entries without the hidden ones, since it may hold a million."""
    with suppress(OSError), os.scandir(folder) as listing:
        return [entry for entry in islice(listing, count) if is_shown(entry.name)]
    return []


def portable(name: str) -> str:
    """Return the name as one that any system takes for a file, and none reads as a path."""
    return re.sub(r'[\x00-\x1f\x7f\ud800-\udfff/\\:*?"<>|]|[. ]$|^$', "_", name)


def plain_stem(name: str) -> str:
    """Return a portable name that is not hidden, and is short enough to take an ending."""
    short = portable(name).encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
    return short.strip().lstrip(".") or "_"


class UniqueNames:
    """Hands out `a`, `a~2`, `a~3`. Capitals do not count, as on some file systems."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def stem(self, folder: str, wanted: str, suffix: str = "") -> str:
        """Return `wanted`, numbered if the folder already has it with that suffix."""
        stem, first = wanted, f"{folder}/{wanted}{suffix}".lower()
        while self._uses[path := f"{folder}/{stem}{suffix}".lower()]:
            self._uses[first] += 1
            stem = f"{wanted}~{self._uses[first]}"
        self._uses[path] += 1
        return stem
