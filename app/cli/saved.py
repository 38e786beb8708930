"""`anchorscope saved`."""

from pathlib import Path
from typing import Annotated

import typer

from ..formats.text import read_text
from ..sharing.saved.transfer import MAX_BYTES, export_saved, import_saved
from .terminal import say


def saved(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="NAME", help="The dataset whose views and flags to print. Default: all."
        ),
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option(
            "--import",
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="Add the views and flags of a file that this command wrote.",
        ),
    ] = None,
) -> None:
    """Print saved views and flags as JSON, or add those of such a file."""
    if source is None:
        typer.echo(export_saved(name), nl=False)
        return
    imported = import_saved(read_text(source, MAX_BYTES), str(source))
    for problem in imported.problems:
        say(f"warning: {problem}", err=True)
    say(imported.summary)
