"""`anchorscope check`."""

from dataclasses import replace
from typing import Annotated

import typer

from ..api.naming import check_name, renamed
from ..checks.report import Report, report_on
from ..checks.view import FindingView, finding_views, kinds_in
from ..words import counted
from .opening import as_asked, open_with_progress
from .options import AsJson, Columns, DatasetPath, Edited, Images, Name, Scheduler
from .terminal import progress_bar, say, say_json

_SHOWN = 5
_NOUNS = {"error": "error", "warning": "warning", "info": "note"}  # by severity


def check(
    path: DatasetPath,
    images: Images = None,
    columns: Columns = None,
    annotations_only: Annotated[
        bool, typer.Option("--annotations-only", help="Do not check the image files.")
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="List every image and object that has a finding.")
    ] = False,
    scheduler: Scheduler = None,
    thumbnails: Annotated[
        bool | None,
        typer.Option(
            help="Cache the grid's thumbnails too. Default: only with a scheduler or a URL."
        ),
    ] = None,
    name: Name = None,
    edited: Edited = False,
    as_json: AsJson = False,
) -> None:
    """List what is wrong with a dataset. Exits with status 1 if there is an error."""
    check_name(name)
    data = renamed(open_with_progress(path, images, columns), name)
    data = as_asked(replace(data, scheduler=scheduler, leaves_thumbnails=thumbnails), edited)
    with progress_bar() as progress:
        report = report_on(data, "annotations" if annotations_only else "images", progress)
    if as_json:
        say_json({"counts": report.counts, "findings": finding_views(report.listed(everything))})
    else:
        _say_kinds(report, everything)
        counts = ", ".join(counted(report.counts[key], noun) for key, noun in _NOUNS.items())
        skipped = " Images were not checked." if annotations_only else ""
        say(f"{data.name}: {counts}.{skipped}")
    if report.counts["error"] or (strict and report.counts["warning"]):
        raise typer.Exit(1)


def _say_kinds(report: Report, everything: bool) -> None:
    for code, severity, table in kinds_in(report.listed(everything)):
        say(f"{severity}: {code} ({len(table):,})")
        shown = finding_views(table if everything else table.slice(0, _SHOWN))
        for finding in shown:
            say(f"  {place_of(finding)}: {finding.message}")
            if finding.count > 1:
                say(f"    --all lists all {finding.count:,}.")
        if rest := len(table) - len(shown):
            say(f"  … and {rest:,} more; --all lists them.")
        say()


def place_of(finding: FindingView) -> str:
    parts = [
        f"{finding.file}:{finding.line}" if finding.line else finding.file,
        finding.item and f"image {finding.item}",
        finding.object and f"object {finding.object}",
    ]
    return ", ".join(filter(None, parts))
