"""The decision table: the changes that a practitioner weighs, each simulated like the recipe."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...core.selection import Selection
from ...errors import DatasetError, RecipeError
from ...progress import Progress, no_progress, part_of
from ...words import counted, times
from ..audit.analysis import Recipes, for_simulation
from ..fit.view import cached_fit
from ..frameworks import Snippet, export_snippet
from ..links import RecipeLink, recipe_link
from ..recipe import Recipe
from ..recipes import (
    INPUT_MULTIPLE,
    Changes,
    differences,
    edit,
    half_the_stride,
    preset,
    resized_input,
)
from ..tiling import MIN_TILE
from .figures import Costs, GroupFigures, Population, sample_of_images
from .results import Schedule

SAMPLE_OBJECTS = 25_000  # a dataset of twice as many has its table estimated from a sample
CAVEAT = (
    "These figures measure what training is given: how large objects are, and how often they are "
    "targets with an anchor or a query. They do not predict mAP."
)
_LARGER = (1.5, 2)  # inputs, as multiples of the present one
_NEARLY = 0.9  # a cheaper option that gains this share of the most is named in its place
_FEW = 0.01  # of the objects: a gain that is not worth naming
_FREE = 1.05  # times the present cost

Proposal = Callable[[], tuple[str, Changes]]
"""Gives an option's title and changes, or raises an error that says why it is none."""


@dataclass(frozen=True)
class Decision(GroupFigures):
    """One row. `gained` and `lost` count the values of `training_change`, against the first row."""

    title: str
    changes: dict[str, object]
    link: RecipeLink
    snippet: Snippet
    under_4_px: float  # the share of the objects whose short side in the plain input is that small
    under_8_px: float
    tiled: dict[str, int]  # empty without tiles
    costs: Costs
    gained: int
    lost: int


@dataclass(frozen=True)
class DecisionTable:
    rows: list[Decision]  # the present recipe is first
    advice: str
    epochs: int
    estimated_from: int | None  # images, if they are a sample
    candidates_only: bool
    queries: int  # that take the place of anchors, or 0
    can_fit: bool  # whether a row of fitted anchors can be asked for
    notes: list[str]  # such as on the rows that are left out
    caveat: str


def decision_table(
    selection: Selection, progress: Progress = no_progress, fit_seed: int | None = None
) -> DecisionTable:
    """Simulate the recipe and each option. With `fit_seed`, fitted anchors are one of them."""
    # A model was trained for one of the options only, so all go by their candidates.
    selection = selection.with_settings({"simulation_outputs": []})
    own = Recipes.of(selection.workspace)
    present = own.recipe
    options, notes = [("Present recipe", present)], []
    for name, propose in _proposals(selection, present, fit_seed, progress):
        try:
            title, changes = propose()
            options.append((title, edit(present, changes)))
            if not changes:
                notes.append(f"{name} finds nothing better than the present recipe.")
        except (RecipeError, DatasetError) as error:
            notes.append(f"{name} is left out. {str(error).partition('. ')[0].rstrip('.')}.")
    queries = present.matching.query_count
    if present.matching.candidates_only and not queries:
        notes.append("A finer level gives small objects more candidates, which is not counted.")
    if own.versus:
        options.append(("The other recipe", own.versus))
    if present.preset:
        options.append(("The preset, without your edits", preset(present.preset)))
    distinct: dict[Recipe, tuple[str, Recipe]] = {}
    for title, recipe in options:
        distinct.setdefault(for_simulation(recipe), (title, recipe))

    items = sample_of_images(selection, SAMPLE_OBJECTS)
    first, rows = Population.of(selection, present, items, progress), []
    for number, (title, recipe) in enumerate(distinct.values()):
        step = part_of(progress, f"simulating: {title}", number / len(distinct), 1 / len(distinct))
        try:
            rows.append(_row(title, recipe, Population.of(selection, recipe, items, step), first))
        except RecipeError as error:
            notes.append(f"{title} is left out. {error}")
    return DecisionTable(
        rows=rows,
        advice=_advice(rows, items is not None, "queries" if queries else "anchors"),
        epochs=Schedule.of(selection.query.settings).epochs,
        estimated_from=None if items is None else len(items),
        candidates_only=present.matching.candidates_only,
        queries=queries,
        can_fit=present.matching.uses_shapes,
        notes=notes,
        caveat=CAVEAT,
    )


def _row(title: str, recipe: Recipe, own: Population, first: Population) -> Decision:
    sides, change = own.results.input_sides, own.results.change_from(first.results)
    return Decision(
        **vars(own.overall),
        title=title,
        changes=differences(recipe, Recipes.of(own.selection.workspace).recipe),
        link=recipe_link(recipe),
        snippet=export_snippet(recipe),
        under_4_px=int(np.count_nonzero(sides < 4)) / max(1, len(sides)),
        under_8_px=int(np.count_nonzero(sides < 8)) / max(1, len(sides)),
        tiled=own.tiled,
        costs=own.costs,
        gained=own.count(change == 0),
        lost=own.count(change == 1),
    )


def _advice(rows: list[Decision], is_estimate: bool, anchor_noun: str = "anchors") -> str:
    """Name the cheapest option that gains nearly the most, and the best that costs nothing."""
    present, about = rows[0], "about " * is_estimate
    gains = [row for row in rows[1:] if row.gained > row.lost]
    if not gains:
        return "None of the changes that were tried gains more objects than it loses."

    def rounded(count: int) -> int:
        return int(float(f"{count:.2g}")) if is_estimate else count

    def net(row: Decision) -> int:
        return row.gained - row.lost

    def cost(row: Decision) -> tuple[float, str]:
        pixels = row.costs.pixels / max(1, present.costs.pixels)
        anchors = row.costs.anchors / max(1, present.costs.anchors)
        return (anchors, anchor_noun) if anchors > _FREE * pixels else (pixels, "pixels")

    def sentence(row: Decision) -> str:
        ratio, what = cost(row)
        text = f"“{row.title}” gains {about}{counted(rounded(row.gained), 'object')}"
        text += f" and loses {rounded(row.lost):,}" if row.lost else ""
        text += f" for {times(ratio)} the {what}" if ratio > _FREE else " at no extra cost"
        before, after = (own.training["never-seen"] for own in (present, row))
        if after - before > 2 * math.sqrt(before + after):  # more than chance would give
            text += f", but {about}{rounded(after - before):,} more are never seen"
        return f"{text}."

    most = max(map(net, gains))
    if most < _FEW * present.objects:
        return f"None of the changes that were tried gains as much as {_FEW:.0%} of the objects."
    best = min((row for row in gains if net(row) >= _NEARLY * most), key=cost)
    free = [row for row in gains if cost(row)[0] <= _FREE < cost(best)[0]]
    return " ".join(map(sentence, [best, *sorted(free, key=net)[-1:]]))


def _proposals(
    selection: Selection, recipe: Recipe, fit_seed: int | None, progress: Progress
) -> Iterator[tuple[str, Proposal]]:
    for factor in _LARGER:
        yield f"An input {factor:g} times as large", partial(_larger_input, recipe, factor)
    if queries := recipe.matching.query_count:
        yield (
            "More queries",
            lambda: (f"{2 * queries:,} queries", {"matching.queries": 2 * queries}),
        )
    else:
        yield "A finer level", partial(half_the_stride, recipe)
    yield "Tiling", partial(_tiles, selection, recipe)
    for option in recipe.augmentation.options():
        yield option.title, partial(tuple, option)  # type: ignore[misc]
    if fit_seed is not None:
        fit = partial(cached_fit, selection, fit_seed, None, progress, augmented=True)
        yield "The fit", lambda: ("Fitted anchors", differences(fit().fitted.recipe, recipe))


def _larger_input(recipe: Recipe, factor: float) -> tuple[str, Changes]:
    short = INPUT_MULTIPLE * round(recipe.resize.short * factor / INPUT_MULTIPLE)
    name = "Short side" if recipe.resize.short != recipe.resize.long else "imgsz"
    return f"{name} {short}", resized_input(recipe, short)


def _tiles(selection: Selection, recipe: Recipe) -> tuple[str, Changes]:
    """Tiles of the input's size show objects at their own size. Small images are cut in two."""
    if recipe.tiling.size:
        return "No tiles", {"tiling.size": 0}
    sides = selection.index.sizes_wh[selection.item_mask].max(axis=1)
    usual, size = int(np.median(sides)) if len(sides) else 0, recipe.resize.short
    if usual < 1.5 * size:
        size = max(MIN_TILE, INPUT_MULTIPLE * round(0.6 * usual / INPUT_MULTIPLE))
    return f"Tiles of {size} px", {"tiling.size": size}
