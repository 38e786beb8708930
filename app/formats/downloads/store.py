"""Where downloads are kept, and whether one is complete.

`datasets/NAME` holds the official files. It counts only with its receipt, which lists them and is
written last. `downloads/FAMILY` holds what is on its way there.
"""

from collections.abc import Iterable
from hashlib import sha256
from itertools import islice
from pathlib import Path

from ...storage.cache import cache_folder, drafted
from .known import KNOWN, Download, File

_QUICK_CHECK_FILES = 32  # COCO's photos are too many to look at for every page


def folder_of(download: Download) -> Path:
    """Return the folder in which the complete dataset lies."""
    return cache_folder().absolute() / "datasets" / download.name


def download_folder_of(download: Download) -> Path:
    """Return the folder into which the dataset's files are fetched."""
    return cache_folder().absolute() / "downloads" / download.family


def unfinished(file: Path) -> Path:
    """Return where a file's bytes lie until their checksum is known to be right."""
    return file.with_name(f"{file.name}.part")


def _receipt_of(download: Download) -> Path:
    return folder_of(download).with_name(f".{download.name}.receipt")


def write_receipt(download: Download, sizes: Iterable[tuple[str, int]]) -> None:
    """Mark a download as complete, by listing its files' names and sizes."""
    with drafted(_receipt_of(download)) as draft:
        draft.write_text("".join(f"{size} {name}\n" for name, size in sizes), "utf-8")


def is_downloaded(download: Download, thorough: bool = False) -> bool:
    """Whether the receipt's first files have their sizes.

    `thorough` looks at all of them, and at the checksums of those that came in no archive.
    """
    folder = folder_of(download)
    summed = [file for file in download.files if thorough and not file.unpacked]
    try:
        with _receipt_of(download).open(encoding="utf-8") as receipt:
            lines = list(islice(receipt, None if thorough else _QUICK_CHECK_FILES))
        listed = (line[:-1].split(" ", 1) for line in lines)
        return (
            bool(lines)
            and all((folder / name).stat().st_size == int(size) for size, name in listed)
            and all(sha256((folder / f.name).read_bytes()).hexdigest() == f.sha256 for f in summed)
        )
    except (OSError, ValueError):
        return False


def is_partly_downloaded(download: Download) -> bool:
    """Return whether some bytes are fetched, not counting a file kept from a sibling dataset."""
    family = [each for each in KNOWN.values() if each.family == download.family]
    kept = {file.name for each in family if is_downloaded(each) for file in each.files}
    return any(_bytes_held(download, file) for file in download.files if file.name not in kept)


def bytes_to_fetch(download: Download) -> int:
    """Return how many of the dataset's bytes have yet to be downloaded."""
    return download.size - sum(_bytes_held(download, file) for file in download.files)


def _bytes_held(download: Download, file: File) -> int:
    whole = download_folder_of(download) / file.name
    return min(size_of(whole) or size_of(unfinished(whole)), file.size)


def size_of(file: Path) -> int:
    """Return a file's size, or 0 if there is none."""
    try:
        return file.stat().st_size
    except OSError:
        return 0
