"""`anchorscope cache`."""

from typing import Annotated

import typer

from ..storage.cache import REBUILT, SERVED, cache_folder, cache_limit, entries_in, remove
from ..words import amount
from .options import AsJson
from .terminal import say, say_json, say_table

_DOWNLOADS = {"datasets": "Downloaded datasets", "downloads": "Unfinished downloads"}


def cache(
    clear: Annotated[
        bool,
        typer.Option(
            "--clear",
            help="Remove all but the downloads. Saved views and flags are not in the cache.",
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show what the cache holds, or clear it."""
    folder = cache_folder()
    limit = cache_limit()
    titles = REBUILT | SERVED | _DOWNLOADS
    if clear:
        freed = remove(entry for kind in REBUILT | SERVED for entry in entries_in(folder / kind))
        say(f"Freed {amount(freed)}.", err=True)
    sizes = {kind: sum(entry.bytes for entry in entries_in(folder / kind)) for kind in titles}
    if as_json:
        say_json({"folder": str(folder), "limit": limit, "bytes": sizes})
        return
    say(f"{folder}: {amount(sum(sizes.values()))}")
    say_table(["Holds", "Size"], [[titles[kind], amount(n)] for kind, n in sizes.items() if n])
    rebuildable = amount(sum(sizes[kind] for kind in REBUILT))
    say(f"\nFiles that can be rebuilt take {rebuildable} of their limit of {amount(limit)}.")
