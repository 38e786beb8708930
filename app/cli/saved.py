"""`anchorscope saved`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ..api.naming import check_name, renamed
from ..errors import AnchorscopeError
from ..formats.text import read_text
from ..saved.transfer import MAX_BYTES, export_saved, import_into, import_saved
from ..workspace import Workspace
from . import options
from .opening import open_with_progress
from .terminal import say


def saved(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="NAME",
            help="The name, or the path with a /, of the dataset to print. Default: all.",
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
    into: Annotated[
        str | None,
        typer.Option(
            metavar="PATH", help="The dataset to import into, whatever name the file has for it."
        ),
    ] = None,
    given_name: options.Name = None,
) -> None:
    """Print saved views and flags as JSON, or add those of such a file."""
    check_name(given_name)

    def opened(path: str) -> Workspace:
        return renamed(open_with_progress(path, None, None, can_ask=True), given_name)

    if source is None:
        if into:
            raise AnchorscopeError("--into goes with --import. Give the file to import.")
        is_path = name and (os.sep in name or "/" in name or not name.strip("."))
        typer.echo(export_saved(opened(name) if name and is_path else name or given_name), nl=False)
        return
    text = read_text(source, MAX_BYTES)
    if into:
        imported = import_into(opened(into), text, str(source))
    elif given_name:
        raise AnchorscopeError("With --import, --name goes with --into. Give the dataset's path.")
    else:
        imported = import_saved(text, str(source))
    for problem in imported.problems:
        say(f"warning: {problem}", err=True)
    say(imported.summary)
