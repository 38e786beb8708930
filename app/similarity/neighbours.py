"""The nearest neighbours of images and of objects, by the cosine of their embeddings."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..progress import Progress, no_progress, tracked
from ..workspace import Workspace
from .descriptor import Vectors
from .embeddings import Level, embeddings

K = 20  # neighbours that are kept for each row
_PAIRS_AT_ONCE = 1 << 22


@dataclass(frozen=True, eq=False)
class Neighbours:
    """For each row of the index, its `K` nearest others in any split, the nearest first."""

    rows: NDArray[np.int32]  # (N, K); -1 where there are too few, or the row has no pixels
    similarities: Vectors  # (N, K) cosines, at most 1; NaN where `rows` is -1


def neighbours(workspace: Workspace, level: Level, progress: Progress = no_progress) -> Neighbours:
    """Return the neighbours of all images, or of all objects. They are computed once."""
    own = embeddings(workspace, level, progress)

    def compute(report: Progress) -> tuple[NDArray[np.int32], Vectors]:
        known = np.flatnonzero(own.known)
        rows = np.full((len(own.known), K), -1, np.int32)
        similarities = np.full(rows.shape, np.nan, np.float32)
        if (count := min(K, len(known) - 1)) > 0:
            found, cosines = nearest(own.vectors[known], count, report)
            rows[known, :count], similarities[known, :count] = known[found], cosines
        return rows, similarities

    def load(report: Progress) -> Neighbours:
        return Neighbours(*own.stored("neighbours", lambda: compute(report)))

    return workspace.cache.get(("neighbours", own.place, own.version), load, progress)


def nearest(vectors: Vectors, count: int, progress: Progress) -> tuple[NDArray[np.int64], Vectors]:
    """Return each vector's `count` nearest others, and their cosines."""
    rows, cosines = [], []
    size = max(1, _PAIRS_AT_ONCE // len(vectors))
    for start in tracked(range(0, len(vectors), size), progress, "finding neighbours"):
        block = vectors[start : start + size] @ vectors.T
        np.fill_diagonal(block[:, start:], -np.inf)
        best = np.argpartition(block, -count)[:, -count:]
        best = np.take_along_axis(best, np.argsort(-np.take_along_axis(block, best, 1)), 1)
        rows.append(best)
        cosines.append(np.take_along_axis(block, best, 1))
    return np.concatenate(rows), np.concatenate(cosines)
