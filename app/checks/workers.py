"""The workers that scan the images: this machine's threads, or those of a `cluster`."""

from collections.abc import Callable, Generator, Sequence
from typing import Protocol, TypeVar

from ..storage.cores import all_cores

T = TypeVar("T")
R = TypeVar("R")

Chunk = list[int]
Results = Generator[tuple[Chunk, R | None], None, None]
"""Chunks of rows, each with its result. Closing it drops the work that is left."""


class Workers(Protocol):
    def map(
        self, work: Callable[[list[T]], R], chunks: Sequence[Chunk], item: Callable[[int], T]
    ) -> Results[R]:
        """Do `work` on the items of each chunk of rows. Every row comes back once.

        Chunks may come back in any order, or in parts. A row whose work kills the worker comes
        alone, with no result. An empty chunk says only that the work goes on.
        """


class Threads:
    """`Workers` on all of this machine's cores."""

    def map(
        self, work: Callable[[list[T]], R], chunks: Sequence[Chunk], item: Callable[[int], T]
    ) -> Results[R]:
        with all_cores() as pool:
            results = pool.map(lambda chunk: work(list(map(item, chunk))), chunks)
            yield from zip(chunks, results, strict=True)
