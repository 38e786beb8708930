"""`anchorscope diff`."""

import time
import webbrowser
from contextlib import suppress
from typing import Annotated
from urllib.parse import quote, urlencode

import typer

from ..changes.comparison import Diff, compare
from ..changes.report import Report, as_json, report_of
from ..core.selection import select
from ..edits.history import readable_count
from ..words import counted, some_of
from .opening import as_asked, open_with_progress
from .options import AsJson, Columns, Edited
from .terminal import progress_bar, say, say_json


def diff(
    old: Annotated[
        str, typer.Argument(metavar="OLD_PATH", help="The earlier version, in any format.")
    ],
    new: Annotated[str, typer.Argument(metavar="NEW_PATH", help="The later version.")],
    show: Annotated[
        bool, typer.Option("--show", help="Open the changes in a browser, as crops.")
    ] = False,
    columns: Columns = None,
    edited: Edited = False,
    as_json_: AsJson = False,
) -> None:
    """Say what changed between two versions of a dataset, even across formats and IDs."""
    before, after = (
        as_asked(open_with_progress(path, None, columns), edited) for path in (old, new)
    )
    with progress_bar() as progress:
        found = compare(select(before), select(after), progress)
    if as_json_:
        say_json(as_json(found))
    else:
        _say_report(report_of(found))
    if show:
        _show(found, edited)


def _show(found: Diff, edited: bool) -> None:
    """Serve both versions to this user alone, until Ctrl+C."""
    from ..web.application import create_app
    from ..web.server import serving_in_background

    app = create_app([found.new, found.old])
    new, old = app.state.catalogue.names
    view = {"page": "changes", "against": old}
    if not edited and any(readable_count(each).count for each in (found.old, found.new)):
        view["original"] = "true"
    with serving_in_background(app, None) as root, suppress(KeyboardInterrupt):
        url = f"{root}d/{quote(new, safe='')}?{urlencode(view)}"
        say(f"\nThe changes are at {url} (Ctrl+C stops the server)", err=True)
        webbrowser.open(f"{url}&token={app.state.tickets.issue()}")
        while True:
            time.sleep(1)


def _say_report(report: Report) -> None:
    say(f"{report.answer}.\n{report.context}")
    lines = [
        f"{counted(own.count, own.noun)} {own.verb}: "
        + some_of([f"{group.name} ({group.count:,})" for group in own.groups])
        for own in report.kinds
    ]
    for change in ("added", "removed", "renamed", "merged"):
        listed = [each for each in report.categories if each.change == change]
        if names := [" → ".join(filter(None, (each.old, each.new))) for each in listed]:
            lines.append(f"{counted(len(names), 'category')} {change}: {some_of(names)}")
    if lines := [*lines, *(f"note: {note}" for note in report.notes)]:
        say("\n" + "\n".join(lines))
