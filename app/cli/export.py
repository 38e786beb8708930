"""`anchorscope export`."""

from pathlib import Path
from typing import Annotated, get_args
from urllib.parse import unquote_plus

import typer

from ..anchors.recipes import DEFAULT_PRESET
from ..render.overlay import Layer, parse_layers
from ..sharing.exports import KINDS, export_to, kind_of
from ..sharing.offline.page import offline_size
from ..sharing.options import Options, parse_mode
from .analysis import Name, Sweep, Versus, VersusSettings, open_analysed
from .recipe import Settings
from .terminal import DatasetPath, Images, Predictions, Where, progress_bar, say

_OUT = f"Its ending says what to write: {', '.join(f'.{kind}' for kind in KINDS)}."
_RECIPE = "For filters and layers about anchors. It adds the audit to tables and captions."
_MODE = "A row or a cell for each image, or for each object."
_LAYERS = f"What to draw: none, or any of {','.join(get_args(Layer))}."
_ALL = "Keep every object of the selected images, not only those that match."


def export(
    path: DatasetPath,
    out: Annotated[Path, typer.Option(metavar="FILE", help=_OUT, readable=False)],
    where: Where = "",
    images: Images = None,
    source: Annotated[
        str | None, typer.Option("--recipe", metavar="NAME|FILE", help=_RECIPE)
    ] = None,
    settings: Settings = None,
    versus: Versus = None,
    versus_settings: VersusSettings = None,
    sweep: Sweep = None,
    name: Name = None,
    predictions: Predictions = None,
    all_objects: Annotated[bool, typer.Option("--all-objects", help=_ALL)] = False,
    mode: Annotated[str | None, typer.Option(metavar="images|objects", help=_MODE)] = None,
    layers: Annotated[str | None, typer.Option(metavar="NAMES", help=_LAYERS)] = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", help="The most cells on a contact sheet.")
    ] = None,
    item_id: Annotated[
        str | None, typer.Option("--item", metavar="ID", help="Draw one image, not a sheet.")
    ] = None,
    object_id: Annotated[
        str | None, typer.Option("--object", metavar="ID", help="Draw one object's anchors.")
    ] = None,
    scale: Annotated[
        float | None, typer.Option(metavar="FACTOR", help="Enlarge or shrink the one image.")
    ] = None,
) -> None:
    """Write what a filter selects as a page, a subset, a table or an image."""
    kind = kind_of(out)  # a slip should cost no wait
    chosen_mode, chosen_layers = parse_mode(mode), None if layers is None else parse_layers(layers)
    data, analysis = open_analysed(
        path,
        where,
        source or DEFAULT_PRESET,
        settings,
        versus,
        versus_settings,
        sweep,
        images,
        name,
        predictions=predictions,
    )
    options = Options(
        analysis,
        audited=any([source, settings, versus, versus_settings, sweep]),
        filter_text=unquote_plus(where),
        mode=chosen_mode,
        layers=chosen_layers,
        item=item_id,
        object=object_id,
        scale=scale,
        limit=limit,
        all_objects=all_objects or None,
    )
    with progress_bar() as progress:
        if kind is KINDS["html"]:
            size = offline_size(data, analysis.recipe, progress)
            say(f"The file will take about {size / 1e6:.1f} MB.", err=True)
        written, notes = export_to(data, out.expanduser(), options, progress)
    for note in notes:
        say(f"note: {note}", err=True)
    for file in written:
        say(str(file))
