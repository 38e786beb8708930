"""Where downloads are kept, and whether one is complete.

`datasets/NAME` holds the official files. It counts only with its receipt, which lists them and is
written last. `downloads/FAMILY` holds what is on its way there.
"""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from ...dataset.cache import cache_folder
from .known import Download, File

_GLANCE = 32  # files: all but COCO's photos, which are too many to look at for every page


def folder_of(download: Download) -> Path:
    return cache_folder().absolute() / "datasets" / download.name


def inbox_of(download: Download) -> Path:
    return cache_folder().absolute() / "downloads" / download.family


def unfinished(file: Path) -> Path:
    """Where a file's bytes are until their checksum is known to be right."""
    return file.with_name(f"{file.name}.part")


def receipt_of(download: Download) -> Path:
    return folder_of(download).with_name(f".{download.name}.receipt")


def write_receipt(download: Download, sizes: Iterable[tuple[str, int]]) -> None:
    draft = unfinished(receipt_of(download))
    draft.write_text("".join(f"{size} {name}\n" for name, size in sizes), "utf-8")
    draft.replace(receipt_of(download))


def is_downloaded(download: Download, thorough: bool = False) -> bool:
    """Whether the receipt's first files, or all of them, are there and have their sizes."""
    folder = folder_of(download)
    try:
        with receipt_of(download).open(encoding="utf-8") as lines:
            listed = [
                line[:-1].split(" ", 1) for line in islice(lines, None if thorough else _GLANCE)
            ]
        return bool(listed) and all(
            (folder / name).stat().st_size == int(size) for size, name in listed
        )
    except (OSError, ValueError):
        return False


def bytes_held(download: Download, file: File) -> int:
    """How much of a file need not be fetched again."""
    whole = inbox_of(download) / file.name
    return min(size_of(whole) or size_of(unfinished(whole)), file.size)


def bytes_to_fetch(download: Download) -> int:
    return download.size - sum(bytes_held(download, file) for file in download.files)


def size_of(file: Path) -> int:
    try:
        return file.stat().st_size
    except OSError:
        return 0
