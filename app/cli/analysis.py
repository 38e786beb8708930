"""Opening a dataset with a filter that may be about anchors."""

from dataclasses import replace
from typing import Annotated

import typer

from ..anchors.audit.analysis import AnchorAnalysis
from ..anchors.audit.sweep import parse_sizes
from ..api.joining import joined
from ..dataset.dataset import Dataset
from ..dataset.query import Query
from ..dataset.urls import shown
from ..formats.results import with_results
from .recipe import chosen_recipe
from .terminal import open_with_progress, progress_bar, say

Versus = Annotated[
    str | None, typer.Option(metavar="NAME|FILE", help="Another recipe to compare with.")
]
VersusSettings = Annotated[
    list[str] | None,
    typer.Option("--versus-set", metavar="FIELD=VALUE", help="Change the other recipe."),
]
Name = Annotated[
    str | None,
    typer.Option("--name", metavar="NAME", help="The name that its flags are saved under."),
]
Sweep = Annotated[
    str | None, typer.Option(metavar="SIZES", help="Short sides of the input to try: 640..800.")
]


def open_analysed(
    path: str,
    where: str,
    source: str,
    settings: list[str] | None,
    versus: str | None = None,
    versus_settings: list[str] | None = None,
    sweep: str | None = None,
    images: str | None = None,
    name: str | None = None,
    predictions: str | None = None,
) -> tuple[Dataset, AnchorAnalysis]:
    """The options are read first, so that a slip in one costs no wait."""
    query, recipe = Query.parse(where), chosen_recipe(source, settings)
    other = chosen_recipe(versus or source, versus_settings) if versus or versus_settings else None
    sizes = () if sweep is None else parse_sizes(sweep)
    data = open_with_progress(path, images)
    data = replace(data, name=name or data.name)
    analysis = AnchorAnalysis(data.index, recipe, other, sizes)
    with progress_bar() as progress:
        data = with_results(data, predictions, progress)
        data = data.where(analysis.joined_to(joined(query, data, progress), progress))
    for finding in data.predictions.findings if data.predictions else ():
        say(f"{finding.severity}: {shown(predictions or '')}: {finding.message}", err=True)
    return data, analysis
