"""Progress as lines of text, for where no bar can be drawn."""

from collections.abc import Callable

from ..dataset.source import Progress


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
