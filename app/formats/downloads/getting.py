"""Get a dataset by name: fetch its files, unpack them, and only then call it complete."""

import filecmp
import logging
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from ...errors import DatasetError
from ...progress import Progress, no_progress
from ...words import amount
from . import store
from .known import KNOWN, Download, File, named

_FETCHING = 0.9  # of the progress; the rest is unpacking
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
    download, bases = named(name), _base_urls(mirrors)
    inbox = store.download_folder_of(download)
    try:
        if not store.is_downloaded(download, thorough=True):
            inbox.mkdir(parents=True, exist_ok=True)
            with _exclusive(inbox / download.name, progress):
                if not store.is_downloaded(download, thorough=True):
                    _get(download, bases, progress)
    except OSError as error:
        raise DatasetError(
            f"{error.filename or inbox}: it cannot be written ({error.strerror or error}). "
            "Make room there, or set ANCHORSCOPE_HOME to a folder that you can write to."
        ) from error
    _remove_used_files(download)
    return store.folder_of(download)


def _base_urls(mirrors: str | Sequence[str]) -> list[str]:
    given = mirrors or os.environ.get("ANCHORSCOPE_MIRROR", "")
    bases = given.split() if isinstance(given, str) else given
    for base in bases:
        if not _BASE_URL.fullmatch(base):
            raise DatasetError(
                f"The mirror {base!r} cannot be used. Give a folder's address that starts with "
                "http:// or https://, with no user name or query."
            )
    return [f"{base.rstrip('/')}/" for base in bases]


def _urls(download: Download, file: File, mirrors: list[str]) -> list[str]:
    """A mirror of several datasets needs a folder for each, since the MNISTs share file names."""
    places = dict.fromkeys([file.path, file.name, f"{download.family}/{file.name}"])
    mirrored = [base + place for base in mirrors for place in places]
    return mirrored or [host + file.path for host in download.hosts]


@contextmanager
def _exclusive(subject: Path, progress: Progress) -> Iterator[None]:
    """Wait for any other process or thread that works on the same thing."""
    lock = FileLock(subject.with_name(f".{subject.name}.lock"))
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.2)
        except Timeout:
            progress(f"waiting for another download of {subject.name}", 0)
    try:
        yield
    finally:
        lock.release()


def _get(download: Download, mirrors: list[str], progress: Progress) -> None:
    # Imported here so that `import anchorscope` does not wait for HTTP and the archive formats.
    from .transfer import fetch
    from .unpacking import unpack

    inbox = store.download_folder_of(download)
    draft = store.folder_of(download).with_name(f".{download.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)  # of a process that was killed
    _check_room(download)
    for file, own in _with_progress(download, progress, 0, _FETCHING):
        try:
            with _exclusive(inbox / file.name, own):
                fetch(file, _urls(download, file, mirrors), inbox / file.name, own)
        except DatasetError as error:
            others = [f.name for f in download.files if f != file and not (inbox / f.name).exists()]
            also = f" {download.title} also needs {', '.join(others)}." if others else ""
            raise DatasetError(f"{error}{also}") from error

    sizes: dict[str, int] = {}
    draft.mkdir(parents=True)
    try:
        for file, own in _with_progress(download, progress, _FETCHING, 1 - _FETCHING):
            if file.unpacked:
                sizes |= unpack(file, inbox / file.name, draft, own)
            else:
                shutil.copyfile(inbox / file.name, draft / file.name)
                sizes[file.name] = file.size
        _move_in(draft, store.folder_of(download))
        store.write_receipt(download, sizes.items())
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _with_progress(
    download: Download, progress: Progress, start: float, share: float
) -> Iterator[tuple[File, Progress]]:
    """Yield each file with the progress for its part of a stage."""

    def part(before: int, size: int) -> Progress:
        return lambda step, done: progress(
            step, start + share * (before + done * size) / download.size
        )

    before = 0
    for file in download.files:
        yield file, part(before, file.size)
        before += file.size


def _check_room(download: Download) -> None:
    inbox = store.download_folder_of(download)
    needed = store.bytes_to_fetch(download) + sum(f.unpacked or f.size for f in download.files)
    if needed > (free := shutil.disk_usage(inbox).free):
        raise DatasetError(
            f"{inbox}: {download.title} needs {amount(needed)} to download and unpack, but only "
            f"{amount(free)} is free. Make room, or set ANCHORSCOPE_HOME to a folder on another "
            "disk."
        )


def _move_in(draft: Path, folder: Path) -> None:
    """A folder that is being repaired keeps whatever its user put there, or changed."""
    if folder.exists():
        shutil.copytree(draft, folder, copy_function=_restore, dirs_exist_ok=True)
    else:
        draft.rename(folder)


def _restore(official: str, place: str) -> None:
    """A file that differs may hold corrected labels, so it is kept under another name."""
    if Path(place).is_file() and not filecmp.cmp(official, place, shallow=False):
        names = (f"{place}.changed{number if number > 1 else ''}" for number in count(1))
        kept = Path(place).rename(next(name for name in names if not os.path.lexists(name)))
        logging.getLogger("anchorscope").warning(
            f"{place} is the official file again. What it held is kept as {kept.name}."
        )
    shutil.move(official, place)


def _remove_used_files(download: Download) -> None:
    """COCO's annotations stay until both of its splits have been taken from them."""
    waiting = [each for each in KNOWN.values() if not store.is_downloaded(each)]
    wanted = {store.download_folder_of(each) / file.name for each in waiting for file in each.files}
    for path in {
        store.download_folder_of(download) / file.name for file in download.files
    } - wanted:
        with suppress(OSError):
            path.unlink(missing_ok=True)
            store.unfinished(path).unlink(missing_ok=True)
