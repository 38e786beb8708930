"""The pass over the pixels. Each picture leaves a small print, which later passes reuse."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...dataset.cache import cache_folder, digest
from ...dataset.cache_space import trim
from ...dataset.cores import all_cores
from ...dataset.dataset import Dataset
from ...dataset.decoding import miniature
from ...dataset.source import Progress
from ...errors import DatasetError

SIDE = 32
_CHROMA_SIDE = 8
_SHARE = 64
_VERSION = 1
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
    missing: dict[int, str]  # why, by item. Splits with no picture folder at all are left out
    corrupt: dict[int, str]
    misplaced: dict[int, str]  # found only by its base name


def look_at_pictures(data: Dataset, progress: Progress) -> Pass:
    """What was seen is kept even if `progress` raises, so the next pass goes on from there."""
    seen = Pass(np.zeros(len(data.index.items), PRINT), {}, {}, {})
    if data.index.pixels is not None:
        for row, pixels in enumerate(data.index.pixels):
            if not row % _SHARE:
                progress("looking at pictures", row / len(seen.prints))
            image = Image.fromarray(pixels)
            seen.prints[row] = _print(_hash(pixels.tobytes()), image, image.size, image.size)
        return seen

    store = cache_folder() / "prints" / f"{digest(_VERSION, data.source.path)}.npy"
    files = dict(_files(data, seen, progress))
    _recall(store, seen.prints)
    rows = [row for row in files if not seen.prints["content"][row]]
    shares = [rows[start : start + _SHARE] for start in range(0, len(rows), _SHARE)]
    try:
        with all_cores() as pool:
            results = pool.map(look_at_files, ([files[row] for row in own] for own in shares))
            for done, (share, (prints, faults)) in enumerate(zip(shares, results, strict=True)):
                prints["stamp"] = seen.prints["stamp"][share]
                seen.prints[share] = prints
                seen.corrupt.update({share[place]: fault for place, fault in faults.items()})
                progress("looking at pictures", 1 - (len(rows) - done * _SHARE) / len(files))
    finally:
        if seen.prints["content"][rows].any():
            _keep(store, seen.prints)
    return seen


def look_at_files(files: Sequence[str]) -> tuple[Prints, dict[int, str]]:
    """Their prints, and by place what is wrong with those that cannot be decoded."""
    prints, faults = np.zeros(len(files), PRINT), {}
    for place, file in enumerate(map(Path, files)):
        try:
            small = miniature(file, SIDE)
            with file.open("rb") as stream:
                content = hashlib.file_digest(stream, "sha1").digest()
            prints[place] = _print(_hash(content), *small)
        except (DatasetError, OSError) as error:
            faults[place] = str(error)
    return prints, faults


def _hash(content: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest()) or 1


def _print(
    content: int, image: Image.Image, stored_wh: tuple[int, int], upright_wh: tuple[int, int]
) -> tuple[object, ...]:
    small = image.resize((SIDE, SIDE), Image.Resampling.BILINEAR).convert("YCbCr")
    chroma = np.asarray(small.reduce(SIDE // _CHROMA_SIDE))[..., 1:]
    return 0, content, stored_wh, upright_wh, np.asarray(small)[..., 0], chroma


def _files(data: Dataset, seen: Pass, progress: Progress) -> Iterator[tuple[int, str]]:
    index, lacking = data.index, data.pictures.problems
    sought = np.array([name not in lacking for name in index.split_names])[index.item_splits]
    for row in np.flatnonzero(sought).tolist():
        if not row % _SHARE:
            progress("finding pictures", row / len(sought))
        try:
            file, note = data.pictures.find(row)
            stat = file.stat()
        except (DatasetError, OSError) as error:
            seen.missing[row] = str(error)
        else:
            stamp = (str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
            seen.prints["stamp"][row] = _hash(ascii(stamp).encode())
            if note:
                seen.misplaced[row] = note
            yield row, str(file)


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
