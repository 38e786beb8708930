"""A fit from start to end: hold images out, search on the rest, and judge on those held out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...core.selection import Selection
from ...core.splits import Rows
from ...errors import DatasetError, QueryError, RecipeError
from ...progress import Progress, no_progress, part_of
from ...words import counted
from ..audit.analysis import audit_under
from ..audit.compiling import load_kernel
from ..generator import shape_counts
from ..recipe import DefaultBoxes, Recipe
from ..recipes import (
    INPUT_MULTIPLE,
    Changes,
    edit,
    half_the_stride,
    resized_input,
    scaled_sizes,
    sizes_field,
)
from ..verdicts import DROPPED
from .report import Fit, HeldOut, Overall
from .search import Effort, Sample, search, with_varied_copies
from .spaces import Freedom, freedom_of, with_ratios_by_level
from .starts import by_kmeans, like_the_boxes

_LARGER = 1.25  # the input, in one of the two further changes
MAX_SHAPES = 32
MAX_SEED = 2**32 - 1
FEWEST_IMAGES = 8
_HELD_OUT = 0.25  # of the images
_SEARCHED = 20_000  # objects: a larger dataset is sampled, and a smaller one gets varied copies
_MOST_COPIES = 7
_BROAD = Effort(30, 0.25)  # from each start
_FINE = Effort(70, 0.12)  # from the best of those
_AGAIN = Effort(15, 0.2, part=5000)  # after each of the two further changes, which are only hints


def fit_anchors(
    selection: Selection,
    recipe: Recipe,
    seed: int = 0,
    max_shapes: int | None = None,
    progress: Progress = no_progress,
    augmented: bool = False,
) -> Fit:
    """Fit anchor shapes to the selected objects. The others in their images still compete.

    Args:
        max_shapes: Allow up to this many shapes a cell. By default the count stays.
        augmented: Fit to training samples, with the recipe's augmentation and tiles.
    """
    _check(recipe, seed, max_shapes)
    load_kernel(lambda step, _: progress(step, 0))
    index = selection.index
    rng = np.random.default_rng(seed)
    images = rng.permutation(_usable_images(selection, recipe, progress))
    held, rest = np.split(images, [round(len(images) * _HELD_OUT)])
    held = np.sort(held)
    rest = rest[: 1 + np.searchsorted(index.object_counts[rest].cumsum(), _SEARCHED)]

    copies = min(_MOST_COPIES, max(0, _SEARCHED // index.object_counts[rest].sum() - 1))
    load: Callable[[Recipe], Sample] = partial(
        Sample.augmented, selection, rest, epochs=1 + copies, seed=seed
    )
    boxes_wh = (load(recipe) if augmented else Sample.plain(selection, rest, recipe)).boxes_wh(
        recipe
    )
    if not len(boxes_wh):
        raise DatasetError("No selected object comes out of the augmentation. Select others.")
    more = None if max_shapes == max(shape_counts(recipe)) else max_shapes
    starts = [recipe, *like_the_boxes(recipe, boxes_wh, more, rng)]
    if not augmented:
        gt = with_varied_copies(index, rest, copies, rng)
        load = partial(Sample.plain, selection, rest, gt=gt)
    steps = len(starts) * _BROAD.generations + _FINE.generations + 2 * _AGAIN.generations
    searcher = _Searcher(freedom_of(recipe), rng, progress, steps)

    sample = load(recipe)
    fitted = searcher.best_from(sample, starts)
    further_starts, notes = further_changes(fitted)
    if more and shape_counts(fitted) == shape_counts(recipe):
        notes.append(
            f"No more shapes are used: sizes times ratios gave nothing better within {more}."
        )
    further = [
        (title, searcher.run(load(start), start, _AGAIN, f"trying: {title}"))
        for title, start in further_starts
    ]

    progress("judging on held-out images", 1)
    clustered = by_kmeans(fitted, boxes_wh, sample.limit, rng)
    held_out = HeldOut.of(selection, held, recipe, seed if augmented else None)
    present, before = held_out.judge("Present", recipe)
    best, after = held_out.judge("Fitted", fitted)
    gain, margin = held_out.gain(before, after)
    overall = Overall.simulated if augmented else Overall.audited
    return Fit(
        overall=overall(selection, recipe, fitted, lambda step, _: progress(step, 1)),
        augmented=augmented,
        seed=seed,
        fitted_images=len(rest),
        held_out=index.items["id"].take(held).to_pylist(),
        present=present,
        kmeans=held_out.judge("k-means", clustered)[0],
        fitted=best,
        searched_gain=sample.matched_share(fitted) - sample.matched_share(recipe),
        gain=gain,
        margin=margin,
        others=held_out.others(before, after),
        notes=notes,
        sizes=held_out.by_size(before, after),
        losers=held_out.losers(before, after),
        further=[held_out.judge(*each)[0] for each in further],
    )


def _check(recipe: Recipe, seed: int, max_shapes: int | None) -> None:
    if not 0 <= seed <= MAX_SEED:
        raise QueryError(f"The seed is {seed}. Give a whole number from 0 to {MAX_SEED:,}.")
    if not recipe.matching.uses_shapes:
        raise RecipeError(
            "This assigner looks only at grid points, so there are no anchor shapes to fit. "
            "Sweep the input size instead, or choose a recipe with anchors."
        )
    present = max(shape_counts(recipe))
    if max_shapes is not None and not present <= max_shapes <= max(present, MAX_SHAPES):
        raise RecipeError(
            f"This recipe has {counted(present, 'shape')} a cell, so allow from {present} to "
            f"{max(present, MAX_SHAPES)}, not {max_shapes}."
        )


def _usable_images(selection: Selection, recipe: Recipe, progress: Progress) -> Rows:
    """Return the images with a selected object that is not dropped."""
    index = selection.index
    audit = audit_under(selection.workspace, recipe, lambda step, _: progress(step, 0))
    trained = audit.per_object.verdicts != DROPPED
    images = np.unique(index.object_items[selection.object_mask & trained])
    if len(images) < FEWEST_IMAGES:
        raise DatasetError(
            f"A fit needs at least {FEWEST_IMAGES} images with objects that training keeps, "
            f"to hold some out, and has {len(images)}. Give it more."
        )
    return images


@dataclass
class _Searcher:
    """Runs a fit's searches one after another, and reports their progress as one."""

    freedom: Freedom
    rng: np.random.Generator
    progress: Progress
    generations: int  # of all its searches together
    done: int = 0

    def run(self, sample: Sample, start: Recipe, effort: Effort, step: str) -> Recipe:
        share = effort.generations / self.generations
        progress = part_of(self.progress, step.lower(), self.done / self.generations, share)
        self.done += effort.generations
        seed = int(self.rng.integers(1 << 31))
        space = self.freedom.space(start, sample.limit)
        return search(sample, start, space, effort, seed, progress)

    def best_from(self, sample: Sample, starts: list[Recipe]) -> Recipe:
        """Search broadly from each start; then finely from the best, with ratios by level."""
        found = [self.run(sample, start, _BROAD, "fitting shapes") for start in starts]
        best = max(found, key=sample.matched_share)
        refined = self.run(sample, with_ratios_by_level(best), _FINE, "refining")
        return max([best, refined], key=sample.matched_share)


def further_changes(recipe: Recipe) -> tuple[list[tuple[str, Recipe]], list[str]]:
    """Return each change's title and a recipe to fit again from; and why any is left out."""
    starts, notes = [], []
    for name, propose in (("A larger input", _larger_input), ("A finer level", half_the_stride)):
        try:
            title, changes = propose(recipe)
            starts.append((title, edit(recipe, changes)))
        except RecipeError as error:
            first_sentence = str(error).partition(". ")[0].rstrip(".")
            notes.append(f"{name} was not tried. {first_sentence}.")
    return starts, notes


def _larger_input(recipe: Recipe) -> tuple[str, Changes]:
    present = recipe.resize.short
    rounded = INPUT_MULTIPLE * round(present * _LARGER / INPUT_MULTIPLE)
    short = max(rounded, present + INPUT_MULTIPLE)
    changes = resized_input(recipe, short)
    if not isinstance(recipe.shapes, DefaultBoxes):  # those grow with the input
        field = sizes_field(recipe)
        sizes = getattr(recipe.shapes, field)
        changes[f"shapes.{field}"] = [scaled_sizes(own, short / present) for own in sizes]
    return f"Input of {short} px", changes
