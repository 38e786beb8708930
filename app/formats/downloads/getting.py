"""Get a dataset by name: fetch its files, unpack them, and only then call it complete.

Under a mirror, a file is looked for by its official path (`zips/val2017.zip`), by its name alone,
and in its family's folder (`coco/val2017.zip`).
"""

import filecmp
import logging
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from ...errors import DatasetError
from ...progress import Progress, no_progress
from ...words import amount
from . import store
from .known import KNOWN, Download, File, named

_FETCHING, _UNPACKING = 0.9, 0.1  # shares of the progress
_BASE_URL = re.compile(r"https?://[^/@?#]+(/[^?#]*)?", re.I)


def get_dataset(
    name: str, mirrors: str | Sequence[str] = (), progress: Progress = no_progress
) -> Path:
    """Download a well-known dataset unless it is there already, and return its folder.

    Args:
        mirrors: Base URLs to use instead of the built-in ones. Default: `ANCHORSCOPE_MIRROR`.
        progress: It may raise to stop the download, which a later call resumes.

    Raises:
        NotFoundError: No dataset has that name.
        DatasetError: No address gave the official files, or they cannot be written.
    """
    download, given = named(name), mirrors or os.environ.get("ANCHORSCOPE_MIRROR", "")
    bases = [_base_url(each) for each in (given.split() if isinstance(given, str) else given)]
    inbox = store.download_folder_of(download)
    try:
        if not store.is_downloaded(download, thorough=True):
            inbox.mkdir(parents=True, exist_ok=True)
            with _exclusive(inbox / download.name, progress):
                if not store.is_downloaded(download, thorough=True):
                    _get(download, bases, inbox, progress)
    except OSError as error:
        raise DatasetError(
            f"{error.filename or inbox}: it cannot be written ({error.strerror or error}). "
            "Make room there, or set ANCHORSCOPE_HOME to a folder that you can write to."
        ) from error
    # COCO's annotations stay until both of its splits have been taken from them.
    family = (each for each in KNOWN.values() if each.family == download.family)
    wanted = {file.name for each in family if not store.is_downloaded(each) for file in each.files}
    for used in (inbox / file.name for file in download.files if file.name not in wanted):
        with suppress(OSError):
            used.unlink(missing_ok=True)
            store.unfinished(used).unlink(missing_ok=True)
    return store.folder_of(download)


def _base_url(mirror: str) -> str:
    if not _BASE_URL.fullmatch(mirror):
        raise DatasetError(
            f"The mirror {mirror!r} cannot be used. Give a folder's address that starts with "
            "http:// or https://, with no user name or query."
        )
    return f"{mirror.rstrip('/')}/"


def _exclusive(subject: Path, progress: Progress) -> AbstractContextManager[object]:
    """Wait for any other process or thread that works on the same thing."""
    lock = FileLock(subject.with_name(f".{subject.name}.lock"))
    while True:
        with suppress(Timeout):
            return lock.acquire(timeout=0.2)
        progress(f"waiting for another download of {subject.name}", 0)


def _get(download: Download, mirrors: list[str], inbox: Path, progress: Progress) -> None:
    # Imported here so that `import anchorscope` does not wait for HTTP and the archive formats.
    from .transfer import fetch
    from .unpacking import unpack

    def part(file: File, start: float, share: float) -> Progress:
        """Return the progress of one file, in a stage that takes `share` from `start` on."""
        before = sum(each.size for each in download.files[: download.files.index(file)])
        scale = share / download.size
        return lambda step, done: progress(step, start + scale * (before + done * file.size))

    draft = (folder := store.folder_of(download)).with_name(f".{download.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)  # of a process that was killed
    needed = store.bytes_to_fetch(download) + sum(f.unpacked or f.size for f in download.files)
    if needed > (free := shutil.disk_usage(inbox).free):
        raise DatasetError(
            f"{inbox}: {download.title} needs {amount(needed)} to download and unpack, but only "
            f"{amount(free)} is free. Make room, or set ANCHORSCOPE_HOME to a folder on another "
            "disk."
        )
    for file in download.files:
        # A mirror of several datasets needs a folder for each, since the MNISTs share file names.
        places = dict.fromkeys([file.path, file.name, f"{download.family}/{file.name}"])
        urls = [base + place for base in mirrors for place in places]
        try:
            with _exclusive(inbox / file.name, own := part(file, 0, _FETCHING)):
                fetch(file, urls or [h + file.path for h in download.hosts], inbox / file.name, own)
        except DatasetError as error:
            others = [f.name for f in download.files if f != file and not (inbox / f.name).exists()]
            also = f" {download.title} also needs {', '.join(others)}." if others else ""
            raise DatasetError(f"{error}{also}") from error

    sizes: dict[str, int] = {}
    draft.mkdir(parents=True)
    try:
        for file in download.files:
            if file.unpacked:
                sizes |= unpack(file, inbox / file.name, draft, part(file, _FETCHING, _UNPACKING))
            else:
                shutil.copyfile(inbox / file.name, draft / file.name)
                sizes[file.name] = file.size
        if folder.exists():  # it is being repaired, and keeps whatever its user put there
            shutil.copytree(draft, folder, copy_function=_restore, dirs_exist_ok=True)
        else:
            draft.rename(folder)
        store.write_receipt(download, sizes.items())
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _restore(official: str, place: str) -> None:
    """A file that differs may hold corrected labels, so it is kept under another name."""
    if Path(place).is_file() and not filecmp.cmp(official, place, shallow=False):
        names = (f"{place}.changed{number if number > 1 else ''}" for number in count(1))
        kept = Path(place).rename(next(name for name in names if not os.path.lexists(name)))
        logging.getLogger("anchorscope").warning(
            f"{place} is the official file again. What it held is kept as {kept.name}."
        )
    shutil.move(official, place)
