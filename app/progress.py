"""How long work tells how far it has come."""

from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

T = TypeVar("T")

Progress = Callable[[str, float], None]
"""Told what is being done, and how far along it is, from 0 to 1."""


def no_progress(step: str, done: float) -> None:
    """Ignore progress, for callers that show none."""


def tracked(items: Collection[T], progress: Progress, step: str, every: int = 1) -> Iterator[T]:
    """Yield the items, and report progress before the first and then after `every` so many."""
    for done, item in enumerate(items):
        if not done % every:
            progress(step, done / len(items))
        yield item


def part_of(progress: Progress, step: str, start: float, share: float) -> Progress:
    """Return the progress of one step, which takes `share` of the whole work from `start` on."""
    return lambda _, done: progress(step, start + share * done)


def progress_log(write_line: Callable[[str], object]) -> Progress:
    """Return a `Progress` that writes a line for each new step and for each tenth of the work.

    What follows a colon in a step is its detail, and a change in that makes no new step.
    """
    last = None

    def log(step: str, done: float) -> None:
        nonlocal last
        state = (step.partition(":")[0], int(done * 10))
        if state != last:
            last = state
            write_line(f"{done:4.0%} {step}")

    return log
