"""`anchorscope label-issues`."""

from collections import Counter
from typing import Annotated

import typer

from ..evaluation.label_issues import ranking
from ..evaluation.label_issues.suspects import KINDS
from ..words import counted
from . import options
from .opening import DatasetOptions
from .terminal import progress_bar, say, say_json

_SHOWN = 20


def label_issues(
    path: options.DatasetPath,
    predictions: options.Predictions = None,
    model: options.Model = None,
    embeddings: options.Embeddings = None,
    classes: options.Classes = None,
    attributes: options.Attributes = None,
    images: options.Images = None,
    columns: options.Columns = None,
    name: options.Name = None,
    where: options.Where = "",
    everything: Annotated[
        bool, typer.Option("--all", help=f"List every suspect, not only the first {_SHOWN}.")
    ] = False,
    scheduler: options.Scheduler = None,
    as_json: options.AsJson = False,
) -> None:
    """Rank the labels that are probably wrong, by a run or else by their nearest neighbours."""
    selection = DatasetOptions(
        path,
        images,
        name,
        predictions,
        where,
        scheduler=scheduler,
        classes=classes,
        attributes=attributes,
        model=model,
        embeddings=embeddings,
        columns=columns,
    ).open(predicts=True)
    with progress_bar() as progress:
        issues = ranking.label_issues(selection.workspace, progress)
    suspects = ranking.selected(issues, selection)
    counts = Counter(KINDS[kind] for kind in suspects["kind"])
    listed = suspects if everything or as_json else suspects[:_SHOWN]
    rows = ranking.issue_table(selection.index, issues, listed).to_pylist()
    if as_json:
        say_json({"method": issues.method, "counts": dict(counts), "suspects": rows})
        return
    for row in rows:
        place = f"image {row['item_id']}"
        if row["object_id"] is not None:
            place += f", object {row['object_id']}"
        elif row["bbox"]:
            place += f", box {[round(each) for each in row['bbox']]}"
        say(f"{row['score']:.2f}  {row['kind']:14}  {place}: {row['evidence']}")
    if rest := len(suspects) - len(rows):
        say(f"… and {rest:,} more; --all lists them.")
    if issues.judged:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common())
        found = counted(len(suspects), "suspect") + (f" ({kinds})" if len(counts) > 1 else "")
        say(f"{selection.workspace.name}: {found}.")
    say(issues.method)
