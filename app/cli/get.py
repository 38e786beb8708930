"""`anchorscope get`."""

from typing import Annotated

import typer

from ..formats.downloads.getting import get_dataset
from ..formats.downloads.known import KNOWN, named
from ..web.home import download_view
from .options import AsJson
from .terminal import logged_progress, say, say_json, say_table


def get(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="NAME", help=f"{', '.join(KNOWN)}. Without a name, they are listed."
        ),
    ] = None,
    mirrors: Annotated[
        list[str] | None,
        typer.Option(
            "--mirror",
            metavar="URL",
            help="A base URL to use instead of the built-in ones. Default: $ANCHORSCOPE_MIRROR.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Download a well-known dataset, and print its folder. It then opens by its name."""
    if name is None:
        _list(as_json)
        return
    download = named(name)
    say(f"{download.title}, by {download.makers}. {download.terms}.", err=True)
    try:
        with logged_progress() as progress:
            folder = get_dataset(download.name, mirrors or (), progress)
    except KeyboardInterrupt:
        say("Stopped. The same command resumes the download.", err=True)
        raise
    say(f"It is downloaded. Open it with: anchorscope {download.name}", err=True)
    if as_json:
        say_json(download_view(download))
    else:
        typer.echo(folder)


def _list(as_json: bool) -> None:
    views = [download_view(each) for each in KNOWN.values()]
    if as_json:
        say_json(views)
        return
    states = {"absent": "not downloaded", "partial": "{} to go", "ready": "downloaded"}
    rows = [[each.name, each.size, states[each.state].format(each.to_fetch)] for each in views]
    say_table(["Name", "Size", "State"], rows)
    say("\nGet one with: anchorscope get NAME", err=True)
