"""`anchorscope export`."""

from pathlib import Path
from typing import Annotated, get_args

import typer

from ..core.kept_objects import objects_to_keep
from ..exports.kinds import KINDS, SUBSETS, export_to, kind_of
from ..exports.options import FORMATS, TASKS, Options
from ..render.overlay import Layer, parse_layers
from .opening import DatasetOptions, inputs_of, with_dataset_options
from .terminal import progress_bar, say

_OUT = f"A new folder, or a file that ends with one of {', '.join(f'.{kind}' for kind in KINDS)}."
_FORMAT = "Convert a folder or a .zip for a trainer. By default it has the dataset's own format."
_TASK = "What YOLO's labels hold. By default, what most of the objects have."
_VAL = "Split train and val anew, with this share in val: stratified, and with copies together."
_SEED = "The seed of that split. The default is 0."
_LINK = "Link a folder's images instead of copying them."
_DRY_RUN = "List what would be left out or changed, and write nothing."
_MODE = "A row or a cell for each image, or for each object."
_LAYERS = f"What to draw: none, or any of {', '.join(get_args(Layer))}, joined by commas."
_ALL = "Keep every object of the selected images. By default a subset keeps the chosen categories'."
_MATCHING = "Keep only the objects that match. A model then learns the others as background."
_TILED = "Cut a subset into the tiles of the recipe's tiling, as SAHI slices images."
_LIMIT = "The most cells on a contact sheet."
_ITEM = "Draw this image, not a contact sheet; or open an .html file at it."
_OBJECT = "Draw this object's image, with its anchors alone."
_SCALE = "Enlarge or shrink the image of --item or --object."


@with_dataset_options
def export(
    dataset: DatasetOptions,
    out: Annotated[Path, typer.Option(metavar="FOLDER|FILE", help=_OUT, readable=False)],
    format: Annotated[str | None, typer.Option(metavar="|".join(FORMATS), help=_FORMAT)] = None,
    task: Annotated[str | None, typer.Option(metavar="|".join(TASKS), help=_TASK)] = None,
    val: Annotated[float | None, typer.Option(metavar="SHARE", help=_VAL)] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help=_SEED)] = None,
    link: Annotated[bool, typer.Option("--link", help=_LINK)] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help=_DRY_RUN)] = False,
    all_objects: Annotated[bool, typer.Option("--all-objects", help=_ALL)] = False,
    only_matching: Annotated[bool, typer.Option("--only-matching", help=_MATCHING)] = False,
    tiled: Annotated[bool, typer.Option("--tiled", help=_TILED)] = False,
    mode: Annotated[str | None, typer.Option(metavar="images|objects", help=_MODE)] = None,
    layers: Annotated[str | None, typer.Option(metavar="NAMES", help=_LAYERS)] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", help=_LIMIT)] = None,
    item_id: Annotated[str | None, typer.Option("--item", metavar="ID", help=_ITEM)] = None,
    object_id: Annotated[str | None, typer.Option("--object", metavar="ID", help=_OBJECT)] = None,
    scale: Annotated[float | None, typer.Option(metavar="FACTOR", help=_SCALE)] = None,
) -> None:
    """Write what a filter selects as a dataset to train on, a page, a table or an image.

    With --recipe, or any other option about anchors, tables and captions include the audit.
    """
    # The options are read before the dataset, so that a mistake in one is reported at once.
    is_subset = kind_of(out) in SUBSETS
    options = Options(
        audited=dataset.asks_for_audit,
        keep=objects_to_keep(all_objects, only_matching),
        tiled=tiled or None,
        format=format,
        task=task,
        val=val,
        seed=seed,
        link=link or None,
        dry_run=dry_run,
        mode=mode,
        layers=None if layers is None else parse_layers(layers),
        limit=limit,
        item_id=item_id,
        object_id=object_id,
        scale=scale,
        report_size=lambda size: say(f"The file will take about {size / 1e6:.1f} MB.", err=True),
        report_note=lambda note: say(f"note: {note}", err=True),
    )
    selection = dataset.open(predicts=not is_subset)
    inputs = inputs_of(dataset, selection.workspace)
    with progress_bar() as progress:
        written = export_to(selection, out.expanduser(), options, inputs, progress)
    for file in written:
        say(f"Would write {file}" if dry_run else str(file))
