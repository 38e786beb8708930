"""The pass over the pixels. Each image leaves a small print, which later passes reuse."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...dataset.cache import cache_folder, digest
from ...dataset.cache_space import trim
from ...dataset.dataset import Dataset
from ...dataset.decoding import miniature
from ...dataset.files import ImageFile, read_ahead
from ...dataset.source import Progress
from ...dataset.thumbnails import Encoded
from ...errors import DatasetError, RemoteError
from .cluster import cluster_at
from .thumbnails import WantedThumbnails, thumbnails_of
from .workers import Threads, Workers

SIDE = 32
_CHROMA_SIDE = 8
_CHUNK_FILES = 64
VERSION = 5  # raise it when a print changes, or what passes between this machine and a worker
_STEP = "looking at images"
_DEADLY = "{} ended every worker that tried to decode it. Replace it, or give them more memory."
PRINT = np.dtype(
    [
        ("stamp", np.uint64),  # of the file's path, size and time of change
        ("content", np.uint64),  # a hash of the file, or of packed pixels; 0 if it was not read
        ("stored_wh", np.int32, 2),
        ("upright_wh", np.int32, 2),
        ("grey", np.uint8, (SIDE, SIDE)),
        ("chroma", np.uint8, (_CHROMA_SIDE, _CHROMA_SIDE, 2)),
    ]
)
Prints = NDArray[np.void]


@dataclass(frozen=True)
class Pass:
    prints: Prints  # one for each item
    missing: dict[int, str]  # why, by item. Splits with no image folder at all are left out
    corrupt: dict[int, str]
    misplaced: dict[int, str]  # found only by its base name


@dataclass(frozen=True)
class Subject:
    file: ImageFile
    size_wh: tuple[int, int]  # as its record has it
    sizes: tuple[int, ...]  # of the thumbnails to make


@dataclass(frozen=True)
class RenderOptions:
    """At a chunk of the files. All is by place in the chunk."""

    prints: Prints
    faults: dict[int, str] = field(default_factory=dict)  # what is wrong with the others
    unseen: dict[int, str] = field(default_factory=dict)  # those that are not the files described
    thumbnails: dict[int, dict[int, Encoded]] = field(default_factory=dict)  # then by size


def workers_for(scheduler: str | None, progress: Progress) -> AbstractContextManager[Workers]:
    """Raises `RemoteError` for a cluster that cannot do the pass."""
    if not scheduler:
        return nullcontext(Threads())
    return cluster_at(scheduler, f"{__name__}:VERSION", progress)


def look_at_images(data: Dataset, progress: Progress) -> Pass:
    """What was seen is kept even if `progress` raises, so the next pass goes on from there."""
    seen = Pass(np.zeros(len(data.index.items), PRINT), {}, {}, {})
    with workers_for(data.scheduler, progress) as team:
        if data.index.pixels is None:
            _look_into_files(data, seen, team, progress)
            return seen
    for row, pixels in enumerate(data.index.pixels):
        if not row % _CHUNK_FILES:
            progress(_STEP, row / len(seen.prints))
        image = Image.fromarray(pixels)
        seen.prints[row] = _print(_hash(pixels.tobytes()), image, image.size, image.size)
    return seen


def _look_into_files(data: Dataset, seen: Pass, team: Workers, progress: Progress) -> None:
    store = cache_folder() / "prints" / f"{digest(VERSION, data.source.path)}.npy"
    files = dict(_files(data, seen, progress))
    _recall(store, seen.prints)
    wanted = WantedThumbnails(data, files, progress)
    rows = [row for row in files if not seen.prints["content"][row] or wanted.sizes(row)]
    chunks = [rows[start : start + _CHUNK_FILES] for start in range(0, len(rows), _CHUNK_FILES)]

    def subject(row: int) -> Subject:
        return Subject(files[row], data.index.size_wh(row), wanted.sizes(row))

    left = len(rows)
    try:
        with closing(team.map(look_at_files, chunks, subject)) as results:
            for chunk, look in results:
                if chunk and look is None:
                    seen.corrupt[chunk[0]] = _DEADLY.format(files[chunk[0]].name)
                elif look:
                    if look.unseen and data.scheduler:
                        look = _confirmed(look, list(map(subject, chunk)), data.scheduler)
                    look.prints["stamp"] = seen.prints["stamp"][chunk]
                    seen.prints[chunk] = look.prints
                    seen.corrupt.update({chunk[place]: why for place, why in look.faults.items()})
                    wanted.keep({chunk[place]: own for place, own in look.thumbnails.items()})
                left -= len(chunk)
                progress(_STEP, 1 - left / len(files))
    finally:
        if seen.prints["content"][rows].any():
            _keep(store, seen.prints)


def look_at_files(subjects: Sequence[Subject]) -> RenderOptions:
    """The work of one thread, here or on a cluster."""
    look = RenderOptions(np.zeros(len(subjects), PRINT))
    with closing(read_ahead([each.file for each in subjects])) as coming:
        for place, (subject, at_hand) in enumerate(zip(subjects, coming, strict=True)):
            try:
                with (file := at_hand()).open() as stream:
                    content = hashlib.file_digest(stream, "sha1").digest()  # type: ignore[call-overload]
                    if file.size not in (None, stream.seek(0, os.SEEK_END)):
                        look.unseen[place] = "it has another size there"
            except (DatasetError, OSError) as error:
                cause = getattr(error, "strerror", None)
                look.unseen[place] = cause or str(error)
                look.faults[place] = (
                    f"{subject.file.name} cannot be read ({cause}). Replace it."
                    if cause
                    else str(error)
                )
                continue
            try:
                look.prints[place] = _print(_hash(content), *miniature(file, SIDE))
                if subject.sizes:
                    look.thumbnails[place] = thumbnails_of(file, subject.size_wh, subject.sizes)
            except DatasetError as error:
                look.faults[place] = str(error)
    return look


def _confirmed(look: RenderOptions, subjects: Sequence[Subject], scheduler: str) -> RenderOptions:
    """What a worker could not read is the dataset's fault only if this machine cannot either."""
    own = look_at_files(subjects)
    for place in sorted(look.unseen.keys() - own.unseen.keys()):
        raise RemoteError(
            f"{scheduler}: a worker cannot see {subjects[place].file} as this machine does "
            f"({look.unseen[place].rstrip('.')}). Give every worker the same paths and "
            "credentials, or leave out --scheduler."
        )
    return own


def _hash(content: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest()) or 1


def _print(
    content: int, image: Image.Image, stored_wh: tuple[int, int], upright_wh: tuple[int, int]
) -> tuple[object, ...]:
    small = image.resize((SIDE, SIDE), Image.Resampling.BILINEAR).convert("YCbCr")
    chroma = np.asarray(small.reduce(SIDE // _CHROMA_SIDE))[..., 1:]
    return 0, content, stored_wh, upright_wh, np.asarray(small)[..., 0], chroma


def _files(data: Dataset, seen: Pass, progress: Progress) -> Iterator[tuple[int, ImageFile]]:
    index, lacking, stamps = data.index, data.pixel_source.problems, seen.prints["stamp"]
    sought = np.array([name not in lacking for name in index.split_names])[index.item_splits]
    for row, found in data.pixel_source.find_all(np.flatnonzero(sought), progress):
        if isinstance(found, str):
            seen.missing[row] = found
            continue
        file, note = found
        stamps[row] = _hash(file.stamp.encode())
        if note:
            seen.misplaced[row] = note
        yield row, file


def _recall(store: Path, prints: Prints) -> None:
    with suppress(OSError, ValueError, EOFError):
        kept = np.load(store, mmap_mode="r")
        if kept.dtype == PRINT and len(kept):
            stamps = np.array(kept["stamp"])
            order = np.argsort(stamps)
            rows = order[np.searchsorted(stamps, prints["stamp"], sorter=order) % len(kept)]
            for row in np.flatnonzero(stamps[rows] == prints["stamp"]).tolist():
                prints[row] = kept[rows[row]]
            store.touch()


def _keep(store: Path, prints: Prints) -> None:
    """Where it cannot be written, the next pass only takes longer."""
    draft = store.with_suffix(f".{os.getpid()}-{id(prints)}.npy")
    with suppress(OSError):
        store.parent.mkdir(parents=True, exist_ok=True)
        try:
            np.save(draft, prints)
            draft.replace(store)
            trim(cache_folder(), newest=store)
        finally:
            draft.unlink(missing_ok=True)
