"""Read every image once, on threads or on a cluster, to make its fingerprint and thumbnails."""

import hashlib
import os
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from PIL import Image

from ..core.index import Origin
from ..errors import DatasetError
from ..progress import Progress, tracked
from ..storage.cache import digest
from ..storage.decoding import Size, decode_image, miniature
from ..storage.files import ImageFile, read_ahead
from ..storage.thumbnails import (
    Encoded,
    cache_thumbnails,
    cached_thumbnail,
    scale_for,
    shrink,
    sizes_to_prepare,
    thumbnail_key,
)
from ..workspace import Workspace
from .fingerprints import (
    FINGERPRINT,
    SIDE,
    Fingerprints,
    fingerprint_of,
    hash64,
    load_fingerprints,
    save_fingerprints,
)
from .workers import Workers, deadly_note, unseen_error, workers_for

_CHUNK_FILES = 64
_STEP = "looking at images"


@dataclass(frozen=True)
class Scan:
    """What was found of all the images. Each dictionary holds messages, by the item's row."""

    fingerprints: Fingerprints  # one for each item
    missing: dict[int, str]  # splits with no image folder at all are left out
    corrupt: dict[int, str]
    misplaced: dict[int, str]  # found only by their base names

    @classmethod
    def empty(cls, workspace: Workspace) -> "Scan":
        return cls(np.zeros(len(workspace.index.items), FINGERPRINT), {}, {}, {})

    @property
    def nbytes(self) -> int:
        return self.fingerprints.nbytes

    def after_edits(self, origin: Origin) -> "Scan":
        """Return a scan of the source for the edited rows."""
        rows = origin.new_items
        messages = (
            {int(rows[row]): text for row, text in own.items() if rows[row] >= 0}
            for own in (self.missing, self.corrupt, self.misplaced)
        )
        return Scan(self.fingerprints[origin.items], *messages)

    @cached_property
    def files_stamp(self) -> str:
        """A text that changes when an image file does, or when one comes or goes."""
        return digest(hash64(self.fingerprints["stamp"].tobytes()), self.missing, self.misplaced)


@dataclass(frozen=True)
class FileTask:
    """One file for a worker to read."""

    file: ImageFile
    size_wh: tuple[int, int]  # as its record has it
    sizes: tuple[int, ...]  # of the thumbnails to make


@dataclass(frozen=True)
class ChunkScan:
    """What a worker found of one chunk of files, by position in the chunk."""

    fingerprints: Fingerprints
    errors: dict[int, str] = field(default_factory=dict)  # why a file has no fingerprint
    unreadable: dict[int, str] = field(default_factory=dict)  # also if its size differs there
    thumbnails: dict[tuple[int, int], Encoded] = field(default_factory=dict)  # and by size


def scan_images(workspace: Workspace, progress: Progress) -> Scan:
    """Scan all images. If `progress` raises, what is done is cached for the next scan."""
    scan = Scan.empty(workspace)
    with workers_for(workspace.scheduler, progress) as workers:
        if workspace.index.pixels is None:
            _scan_all_files(workspace, scan, workers, progress)
            return scan
    for row, pixels in enumerate(tracked(workspace.index.pixels, progress, _STEP, _CHUNK_FILES)):
        image = Image.fromarray(pixels)
        scan.fingerprints[row] = fingerprint_of(pixels.tobytes(), image, image.size, image.size)
    return scan


def files_stamp(workspace: Workspace, progress: Progress) -> str:
    """Return the `files_stamp` that a scan would have now, without opening any file."""
    scan = Scan.empty(workspace)
    if workspace.index.pixels is None:
        deque(_files(workspace, scan, progress), maxlen=0)
    return scan.files_stamp


def _scan_all_files(workspace: Workspace, scan: Scan, workers: Workers, progress: Progress) -> None:
    files = dict(_files(workspace, scan, progress))
    fingerprints = scan.fingerprints
    load_fingerprints(workspace, fingerprints)
    wanted = _WantedThumbnails(workspace, files, progress)
    rows = [row for row in files if not fingerprints["content"][row] or wanted.sizes(row)]
    chunks = [rows[start : start + _CHUNK_FILES] for start in range(0, len(rows), _CHUNK_FILES)]

    def task(row: int) -> FileTask:
        return FileTask(files[row], workspace.index.size_wh(row), wanted.sizes(row))

    left = len(rows)
    try:
        with closing(workers.map(scan_files, chunks, task)) as results:
            for chunk, found in results:
                if found:
                    if found.unreadable and workspace.scheduler:
                        found = _confirmed(found, list(map(task, chunk)), workspace.scheduler)
                    found.fingerprints["stamp"] = fingerprints["stamp"][chunk]
                    fingerprints[chunk] = found.fingerprints
                    scan.corrupt.update({chunk[place]: why for place, why in found.errors.items()})
                    wanted.keep(chunk, found.thumbnails)
                elif chunk:
                    scan.corrupt[chunk[0]] = deadly_note(files[chunk[0]].name)
                left -= len(chunk)
                progress(_STEP, 1 - left / len(files))
    finally:
        if fingerprints["content"][rows].any():
            save_fingerprints(workspace, fingerprints)


def scan_files(tasks: Sequence[FileTask]) -> ChunkScan:
    """Read one chunk of files. This is the work of one thread, here or on a cluster."""
    found = ChunkScan(np.zeros(len(tasks), FINGERPRINT))
    with closing(read_ahead([task.file for task in tasks])) as fetches:
        for place, (task, fetch) in enumerate(zip(tasks, fetches, strict=True)):
            try:
                file = fetch()
                with file.open() as stream:
                    content = hashlib.file_digest(stream, "sha1").digest()  # type: ignore[call-overload]
                    if file.size not in (None, stream.seek(0, os.SEEK_END)):
                        found.unreadable[place] = "it has another size there"
            except (DatasetError, OSError) as error:
                if cause := getattr(error, "strerror", None):
                    found.unreadable[place] = cause
                    found.errors[place] = f"{task.file.name} cannot be read ({cause}). Replace it."
                else:
                    found.unreadable[place] = found.errors[place] = str(error)
                continue
            try:
                found.fingerprints[place] = fingerprint_of(content, *miniature(file, SIDE))
                made = {(place, size): _thumbnail(file, task.size_wh, size) for size in task.sizes}
                found.thumbnails.update(made)
            except DatasetError as error:
                found.errors[place] = str(error)
    return found


def _confirmed(found: ChunkScan, tasks: Sequence[FileTask], scheduler: str) -> ChunkScan:
    """Read again what a worker could not. A file is corrupt only if it fails here too."""
    here = scan_files(tasks)
    if seen_only_here := found.unreadable.keys() - here.unreadable.keys():
        place = min(seen_only_here)
        raise unseen_error(scheduler, tasks[place].file, found.unreadable[place])
    return here


def _files(workspace: Workspace, scan: Scan, progress: Progress) -> Iterator[tuple[int, ImageFile]]:
    """Yield each item's file. Stamps, and what is missing or misplaced, go into the scan."""
    index, problems = workspace.index, workspace.pixel_source.problems
    stamps = scan.fingerprints["stamp"]
    search_mask = np.array([name not in problems for name in index.split_names])[index.item_splits]
    for row, found in workspace.pixel_source.find_all(np.flatnonzero(search_mask), progress):
        if isinstance(found, str):
            scan.missing[row] = found
            continue
        file, note = found
        stamps[row] = hash64(file.stamp.encode())
        if note:
            scan.misplaced[row] = note
        yield row, file


def _thumbnail(file: ImageFile, size_wh: Size, size: int) -> Encoded:
    """Make the very same thumbnail that the server would make."""
    whole = (0, 0, *size_wh)
    return shrink(decode_image(file, size_wh, scale_for(whole, size))[0], size_wh, whole, size)


class _WantedThumbnails:
    """The thumbnails that the cache lacks and has room for. Images are given by their rows."""

    def __init__(
        self, workspace: Workspace, files: Mapping[int, ImageFile], progress: Progress
    ) -> None:
        self._workspace, self._files = workspace, files
        wanted = workspace.leaves_thumbnails
        if wanted is None:
            wanted = bool(workspace.scheduler) or workspace.pixel_source.is_remote
        self._sizes, count = sizes_to_prepare(len(files) if wanted else 0)
        rows = tracked(list(files)[:count], progress, "finding thumbnails", every=256)
        self._lacking = {k for k in rows if not cached_thumbnail(self._key(k, self._sizes[0]))}

    def sizes(self, row: int) -> tuple[int, ...]:
        """The sizes to make of one image, if any."""
        return self._sizes if row in self._lacking else ()

    def keep(self, rows: list[int], made: Mapping[tuple[int, int], Encoded]) -> None:
        """Put thumbnails, given by their position in `rows` and their size, into the cache."""
        if made:
            cache_thumbnails({self._key(rows[k], size): own for (k, size), own in made.items()})

    def _key(self, row: int, size: int) -> str:
        stamp = self._workspace.pixel_source.stamp_of(row, self._files[row])
        return thumbnail_key(stamp, (0, 0, *self._workspace.index.size_wh(row)), size)
