"""The nearest neighbours of images and of objects, by the cosine of their embeddings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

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
EXACT_UP_TO = 15_000  # rows. With more, each is compared with candidates from an HNSW graph
_CANDIDATES = 40
_COMPONENTS = 48  # the graph holds this many principal components
_LONG_SEARCH = 1000  # points that a second search keeps in hand
_ROWS_AT_ONCE = 128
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
    if (count := min(K, len(known) - 1)) < 1:
        return rows, cosines
    own = vectors if len(known) == len(vectors) else vectors[known]
    candidates_of = _graph_search(own, progress) if len(own) > EXACT_UP_TO else lambda _: None

    def compare(asking: Rows) -> None:
        if (candidates := candidates_of(asking)) is not None:
            keep_best(asking, candidates, np.einsum("ijk,ik->ij", own[candidates], own[asking]))
            return
        for part in np.array_split(asking, len(asking) * len(own) // _PAIRS_AT_ONCE + 1):
            block = own[part] @ own.T
            keep_best(part, np.broadcast_to(np.arange(len(own)), block.shape), block)

    def keep_best(asking: Rows, candidates: Rows, block: Vectors) -> None:
        block[candidates == asking[:, None]] = -np.inf
        best = np.argpartition(block, -count)[:, -count:]
        best = np.take_along_axis(best, np.argsort(-np.take_along_axis(block, best, 1)), 1)
        rows[known[asking], :count] = known[np.take_along_axis(candidates, best, 1)]
        cosines[known[asking], :count] = np.take_along_axis(block, best, 1).clip(-1, 1)

    with all_cores() as pool:
        jobs = [pool.submit(compare, asking) for asking in _batches(np.arange(len(own)))]
        for job in tracked(jobs, progress, "finding neighbours"):
            job.result()
    return rows, cosines


def _graph_search(vectors: Vectors, progress: Progress) -> Callable[[Rows], Rows | None]:
    """Return a function that gives `_CANDIDATES` near rows for each row, or None if it cannot."""
    import voyager

    points = np.ascontiguousarray(principal_components(vectors, _COMPONENTS))
    # Copies would link only to each other, so one stands for them all in the graph.
    keys = points.view(f"V{points[0].nbytes}").ravel()
    by_point = np.argsort(keys, kind="stable")
    _, starts, copies = np.unique(keys[by_point], return_index=True, return_counts=True)
    graph = voyager.Index(
        voyager.Space.Euclidean, points.shape[1], M=12, ef_construction=40, max_elements=len(starts)
    )
    for batch in tracked(_batches(by_point[starts]), progress, "indexing the embeddings"):
        graph.add_items(points[batch], num_threads=1)  # more would give another graph each time

    def candidates_of(asking: Rows) -> Rows | None:
        query = partial(graph.query, k=min(_CANDIDATES, len(starts)), num_threads=1)
        try:
            found, distances = query(points[asking])
            # A search that misses its own point has ended in another cluster.
            if (lost := distances[:, 0] > 0).any():
                found[lost] = query(points[asking[lost]], query_ef=_LONG_SEARCH)[0]
        except voyager.RecallError:  # too few points can be reached
            return None
        # Each point that is found gives its copies in turn, until there are enough.
        taken = np.diff(copies[found].cumsum(1).clip(max=_CANDIDATES), prepend=0)
        found = np.repeat(found, taken.ravel())
        places = starts[found] + np.arange(len(found)) % copies[found]
        return np.asarray(by_point[places].reshape(len(asking), _CANDIDATES))

    return candidates_of


def _batches(rows: Rows) -> list[Rows]:
    return np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE))
