"""Writing a dataset, or the part of one that `where` selected, to files."""

import operator
import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..anchors.attached import Models
from ..anchors.sources import load_recipe
from ..core.kept_objects import objects_to_keep
from ..errors import OutputError
from ..exports.inputs import Inputs
from ..exports.kinds import SUBSETS, export_to, kind_of
from ..exports.options import Options
from ..models.joining import with_predictions
from ..progress import no_progress
from ..render.overlay import parse_layers
from ..storage.files import local_path
from .datasets import Dataset, under
from .recipes import PathLike


def export(
    data: Dataset,
    path: PathLike,
    recipe: object = None,
    *,
    format: str | None = None,
    task: str | None = None,
    val: float | None = None,
    seed: int | None = None,
    link: bool = False,
    dry_run: bool = False,
    all_objects: bool = False,
    only_matching: bool = False,
    tiled: bool = False,
    mode: str | None = None,
    layers: str | Iterable[str] | None = None,
    limit: int | None = None,
    item_id: str | int | None = None,
    object_id: str | int | None = None,
    scale: float | None = None,
) -> list[Path]:
    """Write a dataset as a folder, or as .html, .json, .zip, .csv, .parquet or .png.

    Args:
        data: All that it selects is exported.
        path: .html is a page that needs no server; .json holds COCO annotations; .zip or a new
            folder holds the dataset with its images; .png is a contact sheet, or one image.
        recipe: Adds the audit to tables and captions, and decides the layers about anchors.
        format: "coco", "yolo", "voc" or "folders", in place of the dataset's own.
        task: What YOLO's labels hold: "detect", "segment", "pose" or "obb". By default, what
            most objects have.
        val: Split train and val anew, with this share of the images in val. The split is
            stratified, and keeps near-duplicates together.
        seed: Of that split. The default is 0.
        link: Link a folder's images instead of copying them.
        dry_run: Give the warnings and return the paths, but write nothing.
        all_objects: Keep every object of the selected images, of any category. By default a
            .json or .zip keeps every object of the categories that the filter names.
        only_matching: Keep only the objects that match, as tables and images do by default.
        tiled: Cut a .json or .zip into the tiles of the recipe's `[tiling]`.
        mode: "images" or "objects": what a table's rows or a contact sheet's cells are.
        layers: What to draw on a .png, as in "boxes,heatmap".
        limit: The most cells on a contact sheet.
        item_id: Draw this image instead of a contact sheet; or open an .html file at it.
        object_id: Draw this object's image, with its anchors alone.
        scale: Enlarge or shrink that image.

    Returns:
        The paths written: `path`, or one for each split where a JSON file's IDs would clash.

    Raises:
        OutputError: The path is an input or a file of the dataset, or cannot be written.

    Warns:
        UserWarning: For whatever is left out or changed, before it is written.
    """
    options = Options(
        audited=recipe is not None or bool(data.workspace.attached(Models)),
        keep=objects_to_keep(all_objects, only_matching),
        tiled=True if tiled else None,
        format=format,
        task=task,
        val=val,
        seed=None if seed is None else operator.index(seed),
        link=True if link else None,
        dry_run=dry_run,
        report_note=partial(warnings.warn, stacklevel=3),
        mode=mode,
        layers=None if layers is None else parse_layers(layers),
        limit=None if limit is None else operator.index(limit),
        item_id=None if item_id is None else str(item_id),
        object_id=None if object_id is None else str(object_id),
        scale=scale,
    )
    files = load_recipe(recipe).files if isinstance(recipe, str | Path) else ()
    inputs, target = Inputs(data.workspace, files), local_path(path, OutputError)
    selection = under(data, recipe)
    if kind_of(target) not in SUBSETS:
        selection = replace(selection, workspace=with_predictions(selection.workspace))
    return export_to(selection, target, options, inputs, no_progress)
