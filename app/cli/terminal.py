"""Output, progress and the options that commands share."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import cache
from typing import Annotated, Any

import typer
from rich.cells import cell_len, set_cell_size

from ..dataset.dataset import Dataset
from ..dataset.source import Progress, no_progress
from ..formats.opening import open_dataset

DatasetPath = Annotated[
    str,  # a Path would turn a URL's // into /
    typer.Argument(help="A dataset's folder, one of its files, a URL, or a name from `get`."),
]
Images = Annotated[
    str | None,
    typer.Option(
        metavar="DIR", help="The images' folder or URL, if it is not beside the annotations."
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A Dask scheduler, whose workers look at the images."),
]
Where = Annotated[str, typer.Option(metavar="QUERY", help="A filter: category=dog&size=small.")]
Predictions = Annotated[
    str | None, typer.Option(metavar="FILE", help="A model's results, in COCO's format.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_WIDEST_NAME = 60
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Names come from files, and a control character in one could drive the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str = "", err: bool = False) -> None:
    typer.echo(printable(text), err=err)


def say_table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The first column is aligned left and the others right. With no rows, nothing is printed."""
    if not rows:
        return
    lines = [[printable(cell).replace("\n", "\\n") for cell in line] for line in (titles, *rows)]
    first, *widths = (max(map(cell_len, column)) for column in zip(*lines, strict=True))
    say()
    for name, *cells in lines:
        say(
            "  ".join(
                [set_cell_size(name, min(first, _WIDEST_NAME)), *map(str.rjust, cells, widths)]
            )
        )


def say_json(result: Any) -> None:
    typer.echo(json.dumps(result, indent=2, default=asdict))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """On a terminal, from the first report on."""
    with ExitStack() as shown:
        bar = cache(lambda: shown.enter_context(_bar()))
        yield (lambda step, done: bar()(step, done)) if sys.stderr.isatty() else no_progress


@contextmanager
def _bar() -> Iterator[Progress]:
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.TextColumn("{task.description}", markup=False),
        *(rich.BarColumn(), rich.TaskProgressColumn(), rich.TimeElapsedColumn()),
    )
    with rich.Progress(*columns, console=Console(stderr=True), transient=True) as bars:
        task = bars.add_task("", total=1)

        def report(step: str, done: float) -> None:
            bars.update(task, description=printable(step), completed=done, refresh=done == 0)

        yield report


@contextmanager
def logged_progress() -> Iterator[Progress]:
    """For long work: a bar on a terminal, and in a log a line for each step and each tenth.

    What follows a colon in a step is its detail, which makes no new step.
    """
    last = None

    def log(step: str, done: float) -> None:
        nonlocal last
        if (now := (step.partition(":")[0], int(done * 10))) != last:
            last = now
            say(f"{done:4.0%} {step}", err=True)

    with progress_bar() as bar:
        yield bar if sys.stderr.isatty() else log


def open_with_progress(path: str, images: str | None) -> Dataset:
    with progress_bar() as progress:
        return open_dataset(path, images, progress)
