"""The map: a place in the plane for each embedding, close to those of its neighbours.

The layout is our own loop. On 10,000 digits, openTSNE 1.0.4 took twice its time and PaCMAP 0.9.1
six times, with imports and compiling, for no better map. openTSNE adds 51 MB to the install, and
needs a compiler on ARM Linux. PaCMAP adds 108 MB with Faiss, which can crash beside torch on macOS.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..progress import Progress, no_progress, tracked
from ..workspace import Workspace
from .descriptor import Vectors
from .embeddings import (
    Embeddings,
    Level,
    embeddings,
    one_blas_thread,
    principal_components,
    source_rows,
)
from .neighbours import neighbours

EXTENT = 1000  # of the map, along its longer side

_NEIGHBOURS = 10
_REPULSIONS = 3  # random points that push, for each neighbour that pulls
_START_DEVIATION = 5
_LEAST_EPOCHS, _MOST_EPOCHS = 60, 500
_ROW_UPDATES = 5_000_000  # between those limits, epochs × rows is this


def projection(workspace: Workspace, level: Level, progress: Progress = no_progress) -> Vectors:
    """Return (N, 2) from 0 to `EXTENT`; NaN for a row without an embedding. It is computed once."""
    own = embeddings(workspace, level, progress)

    def load(report: Progress) -> Any:
        if origin := workspace.index.origin:
            points = projection(workspace.unedited, level, report)
            return np.append(points, np.full((1, 2), np.nan, "f4"), 0)[source_rows(origin, level)]
        return own.stored("map", lambda: [_lay_out(workspace, level, own, report)])[0]

    return np.asarray(workspace.cache.get(("map", own.place, own.version), load, progress))


def rough_projection(own: Embeddings) -> Vectors:
    """Return the first two principal components, which stand in for the map until it is done."""
    with one_blas_thread():
        return _fitted(_start(own), own)


def _start(own: Embeddings) -> Vectors:
    places = np.zeros((np.count_nonzero(own.known), 2), np.float32)
    if len(places) > 1:
        places[:] = principal_components(own.vectors, 2)[own.known]
        places *= _START_DEVIATION / max(places[:, 0].std(), 1e-6)
    return places


def _lay_out(workspace: Workspace, level: Level, own: Embeddings, progress: Progress) -> Vectors:
    rows = neighbours(workspace, level, progress).rows[own.known, :_NEIGHBOURS]
    graph = np.where(rows < 0, -1, np.cumsum(own.known)[rows] - 1).astype(np.int32)
    places, random = _start(own), np.random.default_rng(0)
    places += random.normal(0, 0.01, places.shape)  # equal vectors must be able to part
    epochs = int(np.clip(_ROW_UPDATES // max(len(places), 1), _LEAST_EPOCHS, _MOST_EPOCHS))
    for epoch in tracked(range(epochs * (len(places) > 2)), progress, "arranging the map"):
        done = epoch / epochs
        # Weak repulsion first lets clusters pass through each other, as t-SNE's exaggeration does.
        push = 0.1 if done < 0.25 else 2.0
        _compiled_epoch()(places, graph, 1 - done, push, random.integers(1 << 31))
    return _fitted(places, own)


def _epoch(places: Vectors, graph: NDArray[np.int32], rate: float, push: float, seed: int) -> None:
    """One pass of UMAP's gradient descent, with t-SNE's kernel 1 / (1 + d²).

    It runs on one thread, so that the same vectors always give the same map.
    """
    count = len(places)
    for row in range(count):
        x, y = np.float64(places[row, 0]), np.float64(places[row, 1])
        for rank in range(graph.shape[1]):
            other = graph[row, rank]
            if other < 0:
                break
            dx, dy = places[other, 0] - x, places[other, 1] - y
            pull = min(rate * 4 / ((4 + rank) * (1 + dx * dx + dy * dy)), 0.5)
            x, y = x + pull * dx, y + pull * dy
            places[other, 0] -= pull * dx
            places[other, 1] -= pull * dy
            away_x = away_y = 0.0
            for _ in range(_REPULSIONS):
                seed = (seed * 1664525 + 1013904223) & 0xFFFFFFFF
                stranger = (seed * count) >> 32
                dx, dy = x - places[stranger, 0], y - places[stranger, 1]
                squared = dx * dx + dy * dy
                force = (stranger != row) * 2 * push / ((0.1 + squared) * (1 + squared))
                away_x, away_y = away_x + force * dx, away_y + force * dy
            x += rate * min(max(away_x, -4), 4)
            y += rate * min(max(away_y, -4), 4)
        places[row, 0], places[row, 1] = x, y


@cache
def _compiled_epoch() -> Any:
    import numba

    return numba.njit(nogil=True, error_model="numpy")(_epoch)


def _fitted(places: Vectors, own: Embeddings) -> Vectors:
    """Centre the places of the known rows on the map, and give the others NaN."""
    fitted = np.full((len(own.known), 2), np.nan, np.float32)
    if len(places):
        low, high = places.min(0), places.max(0)
        unit = (places - (low + high) / 2) / max((high - low).max(), 1e-6)
        fitted[own.known] = (EXTENT * (unit + 0.5)).clip(0, EXTENT)
    return fitted
