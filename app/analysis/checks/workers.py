"""Who does the pass over the pixels: this machine's threads, or a `cluster`."""

from collections.abc import Callable, Generator, Sequence
from typing import Protocol, TypeVar

from ...dataset.cores import all_cores

T = TypeVar("T")
R = TypeVar("R")

Share = list[int]
Results = Generator[tuple[Share, R | None], None, None]
"""Closing it drops the work that is left."""


class Workers(Protocol):
    def map(
        self, work: Callable[[list[T]], R], shares: Sequence[Share], item: Callable[[int], T]
    ) -> Results[R]:
        """Do `work` on the items of each share of rows. Every row comes back once.

        Shares may come back in any order, or in parts. A row whose work kills the worker comes
        alone, with no result. An empty share says only that the work goes on.
        """


class Threads:
    def map(
        self, work: Callable[[list[T]], R], shares: Sequence[Share], item: Callable[[int], T]
    ) -> Results[R]:
        with all_cores() as pool:
            results = pool.map(lambda share: work(list(map(item, share))), shares)
            yield from zip(shares, results, strict=True)
