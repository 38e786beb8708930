"""An image's fingerprint: a hash and a miniature, which are all that the checks need of it.

Fingerprints are cached, so that a later scan decodes only the files that have changed.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..storage.cache import cache_folder, digest, drafted, trim
from ..workspace import Workspace

# Raise it when a fingerprint changes, or anything else that passes to or from a cluster's worker.
VERSION = 9
SIDE = 32  # of the grey miniature, in pixels
_CHROMA_SIDE = 8

FINGERPRINT = np.dtype(
    [
        ("stamp", np.uint64),  # a hash of the file's path, size and time of change
        ("content", np.uint64),  # a hash of the file, or of packed pixels; 0 if it was not read
        ("stored_wh", np.int32, 2),
        ("upright_wh", np.int32, 2),  # after the turn that its EXIF asks for
        ("grey", np.uint8, (SIDE, SIDE)),
        ("chroma", np.uint8, (_CHROMA_SIDE, _CHROMA_SIDE, 2)),
    ]
)
Fingerprints = NDArray[np.void]


def hash64(content: bytes) -> int:
    """Return a 64-bit hash that is never 0."""
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest()) or 1


def fingerprint_of(
    content: bytes, image: Image.Image, stored_wh: tuple[int, int], upright_wh: tuple[int, int]
) -> tuple[object, ...]:
    """Return a FINGERPRINT's fields, with a stamp of 0. `content` tells exact copies apart."""
    small = image.resize((SIDE, SIDE), Image.Resampling.BILINEAR).convert("YCbCr")
    grey = np.asarray(small)[..., 0]
    chroma = np.asarray(small.reduce(SIDE // _CHROMA_SIDE))[..., 1:]
    return 0, hash64(content), stored_wh, upright_wh, grey, chroma


def load_fingerprints(workspace: Workspace, fingerprints: Fingerprints) -> None:
    """Fill in each fingerprint whose stamp the cache knows."""
    file = _cache_file(workspace)
    with suppress(OSError, ValueError, EOFError):
        cached = np.load(file, mmap_mode="r")
        if cached.dtype == FINGERPRINT and len(cached):
            stamps = np.array(cached["stamp"])
            order = np.argsort(stamps)
            rows = order[np.searchsorted(stamps, fingerprints["stamp"], sorter=order) % len(cached)]
            for row in np.flatnonzero(stamps[rows] == fingerprints["stamp"]).tolist():
                fingerprints[row] = cached[rows[row]]
            file.touch()


def save_fingerprints(workspace: Workspace, fingerprints: Fingerprints) -> None:
    """Write them to the cache. Where that fails, the next scan only takes longer."""
    file = _cache_file(workspace)
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        with drafted(file) as draft, draft.open("wb") as stream:
            np.save(stream, fingerprints)
        trim(cache_folder(), newest=file)


def _cache_file(workspace: Workspace) -> Path:
    return cache_folder() / "prints" / f"{digest(VERSION, workspace.source.path)}.npy"
