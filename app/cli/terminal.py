"""What commands print: text, tables, JSON and progress."""

import json
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import cache, partial
from typing import Any

import typer
from rich.cells import cell_len, set_cell_size

from ..progress import Progress, no_progress, progress_log

_WIDEST_NAME = 60
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Escape control characters: names come from files, and one could drive the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str = "", err: bool = False) -> None:
    typer.echo(printable(text), err=err)


def say_table(
    titles: Sequence[str], rows: Sequence[Sequence[str]], meanings: Mapping[str, str] | None = None
) -> None:
    """Print the first column aligned left and the others right; or nothing, if there is no row.

    A row whose first cell is in `meanings` ends with that text.
    """
    if not rows:
        return
    lines = [[printable(cell).replace("\n", "\\n") for cell in line] for line in (titles, *rows)]
    first, *widths = (max(map(cell_len, column)) for column in zip(*lines, strict=True))
    say()
    for name, *cells in lines:
        left = set_cell_size(name, min(first, _WIDEST_NAME))
        meaning = [meanings[name]] if meanings and name in meanings else []
        say("  ".join([left, *map(str.rjust, cells, widths), *meaning]))


def say_json(result: Any) -> None:
    typer.echo(json.dumps(result, indent=2, default=asdict))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Draw a bar on a terminal, from the first report on. Elsewhere, show nothing."""
    if not sys.stderr.isatty():
        yield no_progress
        return
    with ExitStack() as shown:
        bar = cache(lambda: shown.enter_context(_bar()))
        yield lambda step, done: bar()(step, done)


@contextmanager
def _bar() -> Iterator[Progress]:
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeElapsedColumn(),
    )
    with rich.Progress(*columns, console=Console(stderr=True), transient=True) as bars:
        task = bars.add_task("", total=1)

        def report(step: str, done: float) -> None:
            bars.update(task, description=printable(step), completed=done, refresh=done == 0)

        yield report


@contextmanager
def logged_progress() -> Iterator[Progress]:
    """Draw a bar on a terminal. Elsewhere write lines, so that a log shows that work goes on."""
    with progress_bar() as bar:
        yield bar if sys.stderr.isatty() else progress_log(partial(say, err=True))
