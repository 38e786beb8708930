"""Anchors for one image, and for a whole dataset.

Without a recipe, each function takes the one that `where` was given, or else the default preset.
"""

import operator

import pyarrow as pa

from ..anchors.audit.table import audit_table
from ..anchors.fit.fitting import fit_anchors
from ..anchors.fit.report import Fit
from ..anchors.result import AssignmentResult, Explanation, assign_item
from ..dataset.source import no_progress
from ..views.comparison import Comparison, SweepView, comparison, sweep_view
from .datasets import Dataset, Sizes, analysis_of


def assign(data: Dataset, item_id: str | int, recipe: object = None) -> AssignmentResult:
    """Assign anchors to all of one image's objects, whatever filter narrowed `data`."""
    return assign_item(data.index, data.index.item_row(item_id), analysis_of(data, recipe).recipe)


def explain(data: Dataset, object_id: str | int, recipe: object = None) -> Explanation:
    """Say why an object has its verdict, with proven changes that would make it `matched`."""
    item = int(data.index.object_items[data.index.object_row(object_id)])
    return assign_item(data.index, item, analysis_of(data, recipe).recipe).explain(object_id)


def audit(data: Dataset, recipe: object = None) -> pa.Table:
    """A row for each of `data.objects`: id, verdict, cause, best_iou and positives.

    Objects that a filter left out still compete in their images.
    """
    return audit_table(data.selection, analysis_of(data, recipe).audit())


def compare(data: Dataset, recipe: object, versus: object) -> Comparison:
    """Both recipes' figures, and how many objects `recipe` gains and loses against `versus`."""
    return comparison(data.selection, analysis_of(data, recipe, versus), no_progress)


def sweep(data: Dataset, recipe: object, sizes: Sizes) -> SweepView:
    """The verdicts at each short side of the input, given as numbers or as in `"640..800"`."""
    return sweep_view(data.selection, analysis_of(data, recipe, sweep=sizes), no_progress)


def fit(data: Dataset, recipe: object = None, seed: int = 0, max_shapes: int | None = None) -> Fit:
    """Fit anchor sizes and ratios to the dataset, and judge them on images held out.

    Args:
        max_shapes: Allow up to this many shapes a cell. By default the count stays.
    """
    most = None if max_shapes is None else operator.index(max_shapes)
    return fit_anchors(data.selection, analysis_of(data, recipe).recipe, operator.index(seed), most)
