"""`anchorscope cache`."""

from typing import Annotated

import typer

from ..dataset.cache import cache_folder
from ..dataset.cache_space import REBUILT, SERVED, cache_limit, entries_in, remove
from ..words import amount
from .terminal import AsJson, say, say_json, say_table

_DOWNLOADS = {"datasets": "Downloaded datasets", "downloads": "Unfinished downloads"}


def cache(
    clear: Annotated[
        bool, typer.Option("--clear", help="Remove all but the downloads. Nothing saved is lost.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show what the cache holds, or clear it."""
    folder, limit, titles = cache_folder(), cache_limit(), REBUILT | SERVED | _DOWNLOADS
    if clear:
        freed = remove(entry for kind in REBUILT | SERVED for entry in entries_in(folder / kind))
        say(f"Freed {amount(freed)}.", err=True)
    sizes = {kind: sum(entry.bytes for entry in entries_in(folder / kind)) for kind in titles}
    if as_json:
        say_json({"folder": str(folder), "limit": limit, "bytes": sizes})
        return
    say(f"{folder}: {amount(sum(sizes.values()))}")
    say_table(["Holds", "Size"], [[titles[kind], amount(n)] for kind, n in sizes.items() if n])
    counted = amount(sum(sizes[kind] for kind in REBUILT))
    say(f"\nWhat can be made again takes {counted} of its limit of {amount(limit)}.")
