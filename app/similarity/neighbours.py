"""The nearest neighbours of images and of objects, by the cosine of their embeddings.

They come from BLAS's matrix products, because the libraries cost too much. Faiss adds 69 MB to the
install, and USearch 58 MB. Voyager 2.2.4 is small, but gives the same graph only on one thread,
which takes minutes for a million points. Among 70,000 vectors without clusters it found 67% of the
true neighbours, where the search by k-means cells finds 92%.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..core.index import Origin
from ..core.splits import Rows
from ..errors import QueryError
from ..progress import Progress, no_progress, tracked
from ..storage.cores import all_cores
from ..workspace import Workspace
from .descriptor import Vectors
from .embeddings import Level, embeddings, source_rows

K = 20  # neighbours that are kept for each row
EXACT_UP_TO = 30_000  # rows. With more, each is compared with its own cell and the rows around it
_AROUND = 6000  # rows
_CELL_ROUNDS = 5  # of k-means
_CELLS_AT_ONCE = 16
_PAIRS_AT_ONCE = 1 << 21


@dataclass(frozen=True, eq=False)
class Neighbours:
    """For each row of the index, its `K` nearest others in any split, the nearest first."""

    rows: NDArray[np.int32]  # (N, K); -1 where there are too few, or the row has no pixels
    similarities: Vectors  # (N, K) cosines, at most 1; NaN where `rows` is -1


def neighbours(workspace: Workspace, level: Level, progress: Progress = no_progress) -> Neighbours:
    """Return the neighbours of all images, or of all objects. They are computed once."""
    own = embeddings(workspace, level, progress)

    def load(report: Progress) -> Neighbours:
        if origin := workspace.index.origin:
            return _after_edits(neighbours(workspace.unedited, level, report), origin, level)
        known = np.flatnonzero(own.known)
        return Neighbours(*own.stored("neighbours", lambda: _search(own.vectors, known, report)))

    return workspace.cache.get(("neighbours", own.place, own.version), load, progress)


def _after_edits(near: Neighbours, origin: Origin, level: Level) -> Neighbours:
    """Leave out the neighbours that were removed. None is sought in their place."""
    old = source_rows(origin, level)
    rows, cosines = np.full((len(old), K), -1, np.int32), np.full((len(old), K), np.nan, np.float32)
    new = origin.new_items if level == "image" else origin.new_objects
    rows[old >= 0], cosines[old >= 0] = (
        new[near.rows[old[old >= 0]]],
        near.similarities[old[old >= 0]],
    )
    cosines[rows < 0] = np.nan
    order = np.argsort(rows < 0, axis=1, kind="stable")
    return Neighbours(np.take_along_axis(rows, order, 1), np.take_along_axis(cosines, order, 1))


def similarities_to(
    workspace: Workspace, level: Level, row: int, progress: Progress = no_progress
) -> Vectors:
    """Return the exact cosine of one row with each, which is NaN where there is no embedding."""
    own = embeddings(workspace, level, progress)
    if not own.known[row]:
        name = (workspace.index.item_id if level == "image" else workspace.index.object_id)(row)
        raise QueryError(
            f"The {level} {name} has no embedding, since its pixels or its vector are missing. "
            "Choose another."
        )
    return np.where(own.known, (own.vectors @ own.vectors[row]).clip(-1, 1), np.float32("nan"))


def _search(vectors: Vectors, known: Rows, progress: Progress) -> tuple[NDArray[np.int32], Vectors]:
    rows = np.full((len(vectors), K), -1, np.int32)
    cosines = np.full(rows.shape, np.nan, np.float32)
    if (count := min(K, len(known) - 1)) < 1:
        return rows, cosines
    own = vectors if len(known) == len(vectors) else vectors[known]

    def compare(asking: Rows, candidates: Rows, theirs: Vectors) -> None:
        block = own[asking] @ theirs.T
        block[np.arange(len(asking)), np.searchsorted(candidates, asking)] = -np.inf
        best = np.argpartition(block, -count)[:, -count:]
        best = np.take_along_axis(best, np.argsort(-np.take_along_axis(block, best, 1)), 1)
        rows[known[asking], :count] = known[candidates[best]]
        cosines[known[asking], :count] = np.take_along_axis(block, best, 1).clip(-1, 1)

    def search_cells(first: int) -> None:
        for members, candidates in cells.candidates(first):
            theirs = own[candidates]
            for asking in _batches(members, len(candidates)):
                compare(asking, candidates, theirs)

    with all_cores() as pool:
        if len(own) <= EXACT_UP_TO:
            every = np.arange(len(own))
            jobs = [pool.submit(compare, part, every, own) for part in _batches(every, len(own))]
        else:
            cells = _Cells(own, progress)
            firsts = range(0, len(cells.centres), _CELLS_AT_ONCE)
            jobs = [pool.submit(search_cells, first) for first in firsts]
        for job in tracked(jobs, progress, "finding neighbours"):
            job.result()
    return rows, cosines


class _Cells:
    """An inverted file: each vector belongs to the nearest of some k-means centres."""

    def __init__(self, vectors: Vectors, progress: Progress) -> None:
        progress("grouping the embeddings", 0)
        count = math.isqrt(2 * len(vectors))
        sample = vectors[np.random.default_rng(0).permutation(len(vectors))[: 20 * count]]
        self.vectors, self.centres = vectors, sample[:count]
        for _ in range(_CELL_ROUNDS):
            nearest = (sample @ self.centres.T).argmax(1)
            order = np.argsort(nearest, kind="stable")
            sums = np.add.reduceat(sample[order], np.unique(nearest[order], return_index=True)[1])
            self.centres = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-20)
        batches = _batches(np.arange(len(vectors)), count)
        steps = tracked(batches, progress, "grouping the embeddings")
        self.codes = np.concatenate([(vectors[part] @ self.centres.T).argmax(1) for part in steps])

    def candidates(self, first: int) -> Iterator[tuple[Rows, Rows]]:
        """Yield the members of some cells, each with the sorted rows that they are compared with.

        Those are themselves, and the other rows that are nearest to the cell's centre.
        """
        block = self.centres[first : first + _CELLS_AT_ONCE] @ self.vectors.T
        for code, cosines in enumerate(block, first):
            if not len(members := np.flatnonzero(self.codes == code)):
                continue
            # Many copies of one vector would take quadratic time. This order keeps them together.
            members = members[np.argsort(cosines[members], kind="stable")]
            cosines[members] = -np.inf
            around = np.argpartition(cosines, -_AROUND)[-_AROUND:]
            for part in np.array_split(members, len(members) // (2 * _AROUND) + 1):
                yield part, np.union1d(part, around)


def _batches(rows: Rows, candidates: int) -> list[Rows]:
    return np.array_split(rows, min(len(rows) * candidates // _PAIRS_AT_ONCE + 1, len(rows)))
