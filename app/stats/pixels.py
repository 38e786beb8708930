"""Sums over the pixels of a dataset that holds them in one array, as CIFAR and MNIST do."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..core.splits import Rows
from ..progress import Progress, no_progress

_CHUNK_BYTES = 1 << 20
_MOST_ROWS = 1 << 16  # the squares of this many bytes still add up within 32 bits


@dataclass(frozen=True)
class Channels:
    """Each channel's mean and population standard deviation over all pixels, from 0 to 255."""

    means: list[float]
    deviations: list[float]


def pixel_means(
    pixels: NDArray[np.uint8], items: Rows, labels: Rows, progress: Progress = no_progress
) -> tuple[Channels, dict[int, NDArray[np.uint8]]]:
    """The channels of one or more items, and the rounded mean image for each of their labels.

    All sums are of whole numbers, so nothing is lost before the last division.
    """
    shape = pixels.shape[1:]
    step = min(max(1, _CHUNK_BYTES // math.prod(shape)), _MOST_ROWS)
    order = np.argsort(labels, kind="stable")
    present, starts = np.unique(labels[order], return_index=True)
    sums, squares = np.zeros((2, *shape), np.uint64)
    images = {}
    done = 0
    for label, rows in zip(present.tolist(), np.split(items[order], starts[1:]), strict=True):
        own = np.zeros(shape, np.uint64)
        for start in range(0, len(rows), step):
            progress("adding up the pixels", (done + start) / len(items))
            chunk = pixels[rows[start : start + step]]
            own += chunk.sum(axis=0, dtype=np.uint32)
            squares += np.square(chunk, dtype=np.uint16).sum(axis=0, dtype=np.uint32)
        sums += own
        images[label] = np.rint(own / len(rows)).astype(np.uint8)
        done += len(rows)

    area = shape[0] * shape[1]
    count = len(items) * area
    totals = sums.reshape(area, -1).sum(axis=0).tolist()
    square_totals = squares.reshape(area, -1).sum(axis=0).tolist()
    deviations = [
        math.sqrt(count * square_total - total**2) / count
        for total, square_total in zip(totals, square_totals, strict=True)
    ]
    return Channels([total / count for total in totals], deviations), images
