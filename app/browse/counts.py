"""The Browse screen's live counts. Those of slow fields, such as `verdict`, have other routes."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..core.fields import field_names, field_of
from ..core.packing import Packed, pack
from ..core.query import CATEGORY_KEYS
from ..core.selection import Selection, about_predictions, select
from ..core.splits import RowMask, Rows
from ..evaluation.classifiers.view import classifier_counts
from ..evaluation.fields import OUTCOME_FILTERS
from ..evaluation.view import outcome_counts
from ..progress import Progress, no_progress

ASPECT_STEPS = 32  # for each doubling, in `SelectionView.aspects`


@dataclass(frozen=True)
class SelectionView:
    """Each filter's counts leave that filter out, so they say what choosing a value would give."""

    items: int
    objects: int
    false_positives: int  # that the filter asks for
    categories: list[int]
    counts: dict[str, dict[str, int]]  # by filter, then by value
    aspects: Packed  # int8 for each image in order: ASPECT_STEPS × log2(width / height)

    @property
    def nbytes(self) -> int:
        return 2 * self.items + 8 * len(self.categories)


def selection_view(selection: Selection) -> SelectionView:
    return selection.workspace.cache.get(("counts", selection.serial), partial(_view, selection))


def _view(selection: Selection, _: Progress) -> SelectionView:
    workspace, index, query = selection.workspace, selection.index, selection.query
    counts = {"split": selection.without("split").split_counts()} | classifier_counts(selection)
    if index.has_objects:
        quick = field_names(lambda each: bool(each.facet) and not each.is_slow)
        counts |= {name: facet_counts(selection, name) for name in quick}
    if workspace.predictions:
        every = query.without("sort", "seed", "outcome!").replace({"outcome": OUTCOME_FILTERS})
        counts["outcome"] = outcome_counts(select(workspace, every))

    categories = selection.without(*CATEGORY_KEYS)
    if (own := about_predictions(workspace, categories.query)) is not categories.query:
        categories = select(workspace, own)
    objects, false = _listed(categories)
    if query.match == "all" and index.has_objects:  # a further category can only narrow
        objects = objects & np.repeat(selection.item_mask, index.object_counts)
    by_category = np.array(replace(categories, object_mask=objects).category_counts(), np.int64)
    if len(false):
        np.add.at(by_category, categories.matches.predictions.categories[false], 1)

    def aspect_steps(_: Progress) -> Rows:
        steps = ASPECT_STEPS * np.log2(index.sizes_wh[:, 0] / index.sizes_wh[:, 1])
        return np.asarray(np.rint(steps).clip(-64, 64), np.int8)

    steps = workspace.cache.get("aspect steps", aspect_steps)
    return SelectionView(
        items=len(selection.items),
        objects=int(np.count_nonzero(selection.object_mask)),
        false_positives=len(_listed(selection)[1]),
        categories=by_category.tolist(),
        counts=counts,
        aspects=pack(steps.take(selection.items), "int8"),
    )


def facet_counts(
    selection: Selection, name: str, progress: Progress = no_progress
) -> dict[str, int]:
    """Count the objects and false positives that choosing each of a field's values would give."""
    wider = selection.without(name)
    context = replace(wider.context, progress=progress)
    field = field_of(context, name)
    objects, false = _listed(wider)

    def count(text: str) -> int:
        values = field.parse([text])
        total = np.count_nonzero(objects & field.test(context, values))
        if len(false):
            total += np.count_nonzero(field.test_predictions(context, values, wider.matches)[false])
        return int(total)

    return {text: count(text) for text in field.facet}


def _listed(selection: Selection) -> tuple[RowMask, Rows]:
    """Return what the filter lists: a mask of the objects, and the rows of false positives."""
    query, objects = selection.query, selection.object_mask
    has_false = query.has_false_positives and selection.index.has_objects
    return (
        np.zeros_like(objects) if query.only_false_positives else objects,
        selection.false_positives if has_false else np.empty(0, np.int64),
    )
