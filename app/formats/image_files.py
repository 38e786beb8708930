"""List and measure image files, and find them again for an export."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..core.selection import Selection
from ..core.splits import Rows
from ..errors import DatasetError
from ..progress import Progress, part_of, tracked
from ..storage.decoding import IMAGE_SUFFIXES, image_size
from ..storage.files import ImageFile, change_stamp, files_at, mirror_of
from ..storage.image_files import FolderHints
from .naming import is_shown

MAX_DEPTH = 16  # levels of folders
_SHARE = 256  # images that a thread measures at a time


def files_below(folder: Path, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> Iterator[str]:
    """Yield paths in order of name, without hidden ones. Links to folders are not followed."""
    for parent, folders, names in os.walk(folder):
        deep = parent.count(os.sep) - str(folder).count(os.sep) >= MAX_DEPTH
        folders[:] = [] if deep else sorted(filter(is_shown, folders))
        for name in sorted(filter(is_shown, names)):
            if name.lower().endswith(suffixes):
                yield f"{parent}{os.sep}{name}"


def stamp_of(files: Iterable[str | Path]) -> str:
    """Return a text that changes when one of the files comes, goes or changes."""
    total = hashlib.sha256()
    for file in files:
        with suppress(OSError):
            total.update(repr((str(file), change_stamp(os.stat(file)))).encode())  # noqa: PTH116
    return total.hexdigest()


def measure(files: Sequence[str], progress: Progress) -> Rows:
    """Read (N, 2) upright widths and heights from the headers; 0×0 where that fails."""
    sizes_wh = np.zeros((len(files), 2), np.int32)

    def measure_one(row: int) -> None:
        with suppress(DatasetError):
            if file := files_at(files[row]).listed(files[row]):
                sizes_wh[row] = image_size(file)

    def measure_share(start: int) -> None:
        for row in range(start, min(start + _SHARE, len(files))):
            measure_one(row)

    progress = part_of(progress, "measuring images", 0, 1)
    if mirror := mirror_of(next(filter(None, files), None)):
        mirror.map(measure_one, range(len(files)), progress)
        return sizes_wh
    starts = range(0, len(files), _SHARE)
    with ThreadPoolExecutor(4) as threads:  # these wait for the disk more than they compute
        for start, _ in zip(starts, threads.map(measure_share, starts), strict=True):
            progress("", start / len(files))
    return sizes_wh


def files_of(selection: Selection, rows: Rows, progress: Progress) -> list[ImageFile | None]:
    """Return the file of each image, or None where it is not found."""
    files: list[ImageFile | None] = [None] * len(rows)
    for place, row in enumerate(tracked(rows.tolist(), progress, "finding images")):
        with suppress(DatasetError):
            files[place] = selection.workspace.pixel_source.file(row)
    return files


def hints_at(folder: Path, *roots: Path | None) -> FolderHints:
    """Return the hints for file names that are known to be relative to one folder."""
    return FolderHints([folder, *filter(None, roots)], [folder], [], [], lambda name: False)
