"""`anchorscope info`."""

from ..browse.overview import notices, summarise
from ..checks.view import finding_views
from ..words import counted
from .check import place_of
from .opening import DatasetOptions, with_dataset_options
from .options import AsJson
from .terminal import say, say_json

_FINDINGS_SHOWN = 10


@with_dataset_options
def info(
    dataset: DatasetOptions,
    as_json: AsJson = False,
) -> None:
    """Count a dataset's images, objects, splits and categories."""
    selection = dataset.open()
    workspace = selection.workspace
    summary = summarise(selection)
    for notice in notices(workspace):
        say(f"note: {notice}", err=True)
    if as_json:
        say_json(summary)
        return

    objects = f", {counted(summary.objects, 'object')}" if workspace.index.has_objects else ""
    say(f"{workspace.name} ({summary.format}): {counted(summary.items, 'image')}{objects}")
    by_count = dict(sorted(summary.categories.items(), key=lambda entry: -entry[1]))
    for title, counts in (("Splits", summary.splits), ("Categories", by_count)):
        if counts:
            say(f"\n{title}")
            width = max(map(len, counts))
            for name, count in counts.items():
                say(f"  {name:<{width}} {count:>10,}")
    if total := len(workspace.index.findings):
        more = f" (the first {_FINDINGS_SHOWN} of {total:,})" if total > _FINDINGS_SHOWN else ""
        say(f"\nFindings{more}")
        for finding in finding_views(workspace.index.findings.slice(0, _FINDINGS_SHOWN)):
            say(f"  {finding.severity}: {place_of(finding)}: {finding.message}")
        say("  These were met in reading. For masks and images too, run anchorscope check.")
