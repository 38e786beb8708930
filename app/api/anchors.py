"""Anchors for one image, and for a whole dataset."""

import operator
import warnings
from typing import Any

import pyarrow as pa

from ..anchors.attached import assign_in
from ..anchors.audit.analysis import Recipes
from ..anchors.audit.comparison import Comparison, SweepView, comparison, sweep_view
from ..anchors.audit.report import audit_table
from ..anchors.fit.fitting import fit_anchors
from ..anchors.fit.report import Fit
from ..anchors.outputs import ModelOutputs
from ..anchors.result import AssignmentResult, Explanation, assign_item
from ..anchors.simulation.fields import simulation_table
from ..anchors.simulation.results import Schedule
from ..errors import DatasetError, QueryError
from .datasets import Dataset, Sizes, recipe_of, under


def opened(data: object) -> Dataset:
    """Refuse what is not a dataset, such as its path."""
    if not isinstance(data, Dataset):
        raise DatasetError(
            f"data is of type {type(data).__name__}. Give the result of anchorscope.open(path)."
        )
    return data


def integer(value: Any, name: str) -> int:
    """Refuse what is not a whole number. `name` names the argument."""
    if not hasattr(value, "__index__"):
        raise QueryError(f"{name} is {value!r}. Give a whole number.")
    return operator.index(value)


def assign(
    data: Dataset, item_id: str | int, recipe: object = None, outputs: object = None
) -> AssignmentResult:
    """Assign anchors to one image's objects, as the recipe's framework would.

    All of the image's objects take part, whatever filter narrowed `data`.

    Args:
        item_id: The image's ID, from `data.items`.
        recipe: Anything that `anchorscope.recipe` takes. By default it is the one that `where` was
            given, or else the default preset.
        outputs: A model's decoded `(boxes, scores)` before NMS, with a row for each anchor point or
            query. Boxes are xyxy in network-input pixels, and scores are probabilities in the order
            of `data.categories`. By default they are those of any model that `open` was given.

    Returns:
        Every anchor's box and label before sampling, and the (anchor, object) pairs.
    """
    index, item = opened(data).index, data.index.item_row(item_id)
    if outputs is None:
        return assign_in(data.workspace, item, recipe_of(data, recipe))
    checked = ModelOutputs.checked(outputs, len(index.category_names))
    return assign_item(index, item, recipe_of(data, recipe), outputs=checked)


def explain(data: Dataset, object_id: str | int, recipe: object = None) -> Explanation:
    """Say why an object has its verdict, and which changes to the recipe make it `matched`.

    Args:
        object_id: The object's ID, from `data.objects`.
        recipe: Anything that `anchorscope.recipe` takes. By default it is the one that `where` was
            given, or else the default preset.

    Returns:
        The verdict and its cause, in fields and as `text`. Each of its `fixes` was tried.
    """
    item = int(opened(data).index.object_items[data.index.object_row(object_id)])
    return assign_in(data.workspace, item, recipe_of(data, recipe)).explain(object_id)


def audit(data: Dataset, recipe: object = None, *, by: str | None = None) -> pa.Table:
    """Give every object its verdict under a recipe.

    Objects that a filter left out still compete for anchors in their images.

    Args:
        recipe: Anything that `anchorscope.recipe` takes. By default it is the one that `where` was
            given, or else the default preset.
        by: A field, such as "attr.weather". It becomes a further column, to group the rows by.

    Returns:
        A row for each of `data.objects`: `id`, `verdict`, `cause`, `best_iou` and `positives`,
        which counts its anchors. `cause` is null for a matched object. `best_iou` is null for a
        dropped one, and under a rule that does not go by IoU. With a model there is
        `target_score` too.
    """
    return audit_table(under(opened(data), recipe), [by] if by else [])


def simulate(
    data: Dataset,
    recipe: object = None,
    epochs: int = 10,
    seed: int = 0,
    *,
    by: str | None = None,
    outputs: bool = False,
) -> pa.Table:
    """Count how often training sees and matches each object, under augmentation and tiling.

    Training is on the whole dataset, whatever filter narrowed `data`. No pixel is decoded.

    Args:
        recipe: Anything that `anchorscope.recipe` takes. By default it is the one that `where` was
            given, or else the default preset.
        epochs: How many epochs to simulate, from the start of the recipe's run.
        seed: Decides the random draws. It gives the same table on any number of cores.
        by: A field, such as "attr.weather". It becomes a further column, to group the rows by.
        outputs: Draw every sample and run the dataset's model on it, to count the real positives
            and not the candidates. That takes as long as the model needs for so many epochs.

    Returns:
        A row for each of `data.objects`, with its `id`. `offered` counts the times that its image
        was put into a training sample, `seen` those that it came out as a target, and `matched`
        those that it was then matched. `positives` is its mean number of them when seen, or null.
        The other columns are the fields that say why it was lost.
    """
    selection = under(opened(data), recipe)
    settings = Schedule(integer(epochs, "epochs"), integer(seed, "seed"), bool(outputs)).settings
    if names := Recipes.of(selection.workspace).recipe.augmentation.not_modelled:
        warnings.warn(f"These transforms are not modelled: {', '.join(names)}.", stacklevel=2)
    selection = selection.with_settings(settings)
    return simulation_table(selection, selection.columns([by] if by else []))


def compare(data: Dataset, recipe: object, versus: object) -> Comparison:
    """Audit the dataset under two recipes, and count the objects whose verdicts differ.

    Args:
        recipe: Anything that `anchorscope.recipe` takes.
        versus: The recipe to compare it with, given in the same way.

    Returns:
        `gained`, the objects that only `recipe` matches; `lost`, those that only `versus` does;
        the figures of both; the `moves` between verdicts; and the changes in `categories`.
    """
    return comparison(under(opened(data), recipe, versus))


def sweep(data: Dataset, recipe: object, sizes: Sizes) -> SweepView:
    """Audit the dataset at several input sizes, as multi-scale training draws them.

    Args:
        recipe: Anything that `anchorscope.recipe` takes.
        sizes: The input's short sides in pixels, as numbers or as text: "640..800" goes in steps
            of 32, and "640..800:16" in steps of 16.

    Returns:
        The verdicts at each of `sizes`; `varies`, the objects whose verdict depends on the size;
        and `always_matched`.
    """
    return sweep_view(under(opened(data), recipe, sweep=sizes))


def fit(
    data: Dataset,
    recipe: object = None,
    *,
    seed: int = 0,
    max_shapes: int | None = None,
    augmented: bool = False,
) -> Fit:
    """Fit anchor sizes and ratios to the dataset, and judge them on images held out.

    Args:
        recipe: Anything that `anchorscope.recipe` takes. By default it is the one that `where` was
            given, or else the default preset.
        seed: Decides which images are held out, and the search.
        max_shapes: Allow up to this many shapes in a cell. By default their number stays.
        augmented: Fit to training samples, with the recipe's augmentation and tiles.

    Returns:
        A report. Its `recipe` is the fitted one if that is better, and otherwise the given one.
    """
    most = None if max_shapes is None else integer(max_shapes, "max_shapes")
    selection, seed = opened(data).selection, integer(seed, "seed")
    return fit_anchors(selection, recipe_of(data, recipe), seed, most, augmented=augmented)
