"""The nearest neighbours of images and of objects, by the cosine of their embeddings."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..core.splits import Rows
from ..errors import QueryError
from ..progress import Progress, no_progress, tracked
from ..storage.cores import all_cores
from ..workspace import Workspace
from .descriptor import Vectors
from .embeddings import Level, embeddings, principal_components

K = 20  # neighbours that are kept for each row
EXACT_UP_TO = 15_000  # rows. With more, each is compared with those of the nearby cells alone
_EXACT_PARTS = 16
_CELLS_LISTED_IN = 10
_CELL_COMPONENTS = 32  # cells are found among the principal components
_MAX_CANDIDATES = 12_000  # or else many equal vectors would take quadratic time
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
        known = np.flatnonzero(own.known)
        return Neighbours(*own.stored("neighbours", lambda: _search(own.vectors, known, report)))

    return workspace.cache.get(("neighbours", own.place, own.version), load, progress)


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

    def compare(members: Rows, nearby: Rows) -> None:
        candidates = np.concatenate([members, nearby])
        if not len(members) or not (count := min(K, len(candidates) - 1)):
            return
        theirs, size = vectors[candidates], max(1, _PAIRS_AT_ONCE // len(candidates))
        for start in range(0, len(members), size):
            asking = members[start : start + size]
            block = theirs[start : start + len(asking)] @ theirs.T
            np.fill_diagonal(block[:, start:], -np.inf)
            best = np.argpartition(block, -count)[:, -count:]
            best = np.take_along_axis(best, np.argsort(-np.take_along_axis(block, best, 1)), 1)
            rows[asking, :count] = candidates[best]
            cosines[asking, :count] = np.take_along_axis(block, best, 1).clip(-1, 1)

    if len(known) > EXACT_UP_TO:
        cells = list(_cells(vectors, known, progress))
    else:
        cells = [(own, np.setdiff1d(known, own)) for own in np.array_split(known, _EXACT_PARTS)]
    with all_cores() as pool:
        jobs = [pool.submit(compare, *cell) for cell in cells]
        for job in tracked(jobs, progress, "finding neighbours"):
            job.result()
    return rows, cosines


def _cells(vectors: Vectors, known: Rows, progress: Progress) -> Iterator[tuple[Rows, Rows]]:
    """Yield the members of each k-means cell, with the other rows that have it among their nearest.

    This is an inverted file, as in Faiss, in which each row is listed several times.
    """
    points = principal_components(vectors, _CELL_COMPONENTS)[known]
    count, random = int(1.5 * math.sqrt(len(known))), np.random.default_rng(0)
    sample = points[random.choice(len(points), min(len(points), 40 * count), replace=False)]
    centres = sample[:count].copy()
    for _ in tracked(range(6), progress, "grouping the embeddings"):
        codes = _distances(sample, centres).argmin(1)
        sizes = np.bincount(codes, minlength=count)
        sums = np.stack([np.bincount(codes, own, count) for own in sample.T], 1)
        centres[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]

    listed = np.empty((len(points), _CELLS_LISTED_IN), np.int32)
    size = max(1, _PAIRS_AT_ONCE // count)
    for start in tracked(range(0, len(points), size), progress, "grouping the embeddings"):
        distances = _distances(points[start : start + size], centres)
        near = np.argpartition(distances, _CELLS_LISTED_IN)[:, :_CELLS_LISTED_IN]
        order = np.argsort(np.take_along_axis(distances, near, 1))
        listed[start : start + size] = np.take_along_axis(near, order, 1)

    def by_cell(codes: NDArray[np.int32]) -> list[Rows]:
        rows = known[np.argsort(codes.astype(np.uint16), kind="stable") % len(known)]
        return np.split(rows, np.cumsum(np.bincount(codes, minlength=count))[:-1])

    for members, nearby in zip(
        by_cell(listed[:, 0]), by_cell(listed[:, 1:].T.ravel()), strict=True
    ):
        for part in np.array_split(members, len(members) // _MAX_CANDIDATES + 1):
            yield part, nearby[:_MAX_CANDIDATES]


def _distances(points: Vectors, centres: Vectors) -> Vectors:
    """Return for each point numbers that rank the centres as their distances do."""
    products = points @ centres.T
    return np.asarray(np.subtract((centres**2).sum(1) / 2, products, out=products))
