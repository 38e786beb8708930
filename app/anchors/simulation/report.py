"""The simulation of a selection: what the Anchors page shows, and what `simulate --json` prints.

The keys of each breakdown are values of the filter that lists its objects.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...core.fields import Context
from ...core.groups import Breakdown, groups_by
from ...core.selection import Selection
from ...progress import Progress, no_progress
from ...words import counted, percent
from ..audit.analysis import Recipes
from ..audit.figures import SIDE_EDGES, SIDE_RANGES
from ..recipe import Recipe
from .figures import Costs, GroupFigures, Population, sample_of_images
from .results import ObjectResults, Schedule, is_simulated

_MOST = 0.8  # of the objects that are lost
_CAUSES = {
    "cropped-out": "the crop",
    "tiled-out": "that no tile holds enough of the object",
    "shrunk": "shrinking under the trainer’s limit",
    "too-thin": "a box too thin for the trainer",
    "no-anchor": "that no anchor suits the object",
}


@dataclass(frozen=True)
class SimulationView(GroupFigures):
    """Counts are scaled up from a sample of the images, if `estimated_from` gives their number."""

    headline: str
    epochs: int
    seed: int
    run_epochs: int  # of the whole training run
    estimated_from: int | None
    items: int
    augmentation: list[str]
    queries: int  # that take the place of anchors, or 0
    candidates_only: bool  # `matched` then means that it has candidates
    input_sides: dict[str, GroupFigures]
    categories: dict[str, GroupFigures]
    tiled: dict[str, int]  # empty without tiles
    costs: Costs
    not_modelled: list[str]
    notes: list[str]
    by: Breakdown[GroupFigures] | None


def simulation_view(
    selection: Selection,
    progress: Progress = no_progress,
    by: str | None = None,
    estimate: int | None = None,
) -> SimulationView:
    """Simulate training, and report on the selected objects.

    Args:
        by: A field, to report on each of its values.
        estimate: Use only images with about so many objects, unless the whole result is at hand.
    """
    recipe, index = Recipes.of(selection.workspace).recipe, selection.index
    schedule = Schedule.of(selection.query.settings)
    at_hand = is_simulated(selection.workspace, recipe, schedule)
    items = None if at_hand else sample_of_images(selection, estimate)
    population = Population.of(selection, recipe, items, progress)
    results, overall = population.results, population.overall
    bands = np.where(results.dropped, -1, np.digitize(results.input_sides, SIDE_EDGES))
    categories = index.object_categories[population.objects]
    headline = _headline(overall, schedule, recipe, items is not None)
    return SimulationView(
        **vars(overall),
        headline=headline + _sizes_lost(results),
        epochs=schedule.epochs,
        seed=schedule.seed,
        run_epochs=recipe.augmentation.epochs,
        estimated_from=None if items is None else len(items),
        items=int(selection.item_mask.sum()),
        augmentation=describe(recipe),
        queries=recipe.matching.query_count,
        candidates_only=schedule.only_candidates(recipe),
        input_sides=population.by_name(SIDE_RANGES, bands),
        categories=population.by_name(index.category_names, categories),
        tiled=population.tiled,
        costs=population.costs,
        not_modelled=list(recipe.augmentation.not_modelled),
        notes=list(_notes(recipe, schedule, results.simulation.has_polygons)),
        by=_by_field(population, by, progress) if by else None,
    )


def describe(recipe: Recipe) -> list[str]:
    """List what is done to an image, in a few words each."""
    tiling = recipe.tiling
    tiles = f"tiles of {tiling.size} px with {tiling.overlap:.0%} overlap"
    return [tiles] * bool(tiling.size) + recipe.augmentation.describe()


def _headline(figures: GroupFigures, schedule: Schedule, recipe: Recipe, is_estimate: bool) -> str:
    never, seldom = (figures.training[name] for name in ("never-seen", "seldom-matched"))
    if figures.training["dropped"] == figures.objects:
        return "There is no object that training keeps. Check the filter and the recipe."
    verbs = ("is matched", "are matched")
    if schedule.only_candidates(recipe):
        verbs = ("has candidates", "have candidates")
    if not never + seldom:
        which = "Every object of the sample" if is_estimate else "Every object"
        kept = " that the loader keeps" if figures.training["dropped"] else ""
        return f"{which}{kept} {verbs[0]} at least half the time that it is in view."

    def some(count: int, verbs: tuple[str, str]) -> str:
        share = percent(count, figures.objects)
        if is_estimate:
            roughly = f"about {share}".replace("about <", "under ").replace("about >", "over ")
            return f"{roughly} of objects {verbs[1]}"
        return f"{counted(count, 'object')} ({share}) {verbs[count > 1]}"

    clauses = [
        f"{some(never, ('is', 'are'))} never seen in {counted(schedule.epochs, 'epoch')}"
    ] * (never > 0)
    clauses += [f"{some(seldom, verbs)} under half the time"] * (seldom > 0)
    text = ", and ".join(clauses)
    cause = _CAUSES[max(figures.main_losses, key=figures.main_losses.__getitem__)]
    if recipe.matching.query_count and cause == _CAUSES["no-anchor"]:
        cause = "that a sample has more objects than there are queries"
    return f"{text[0].upper()}{text[1:]}. The main cause is {cause}."


def _sizes_lost(results: ObjectResults) -> str:
    """Name the size under which most lost objects lie, if most of the others do not."""
    lost, sides = results.main_loss >= 0, results.input_sides
    if lost.sum() > 1:
        for edge in SIDE_EDGES:
            small = sides < edge
            if small[lost].mean() >= _MOST and 2 * small[~lost].sum() < (~lost).sum():
                which = "All" if small[lost].all() else "Most"
                return f" {which} of them are under {edge} px in the input."
    return ""


def _notes(recipe: Recipe, schedule: Schedule, has_polygons: bool) -> Iterator[str]:
    augmentation = recipe.augmentation
    if names := augmentation.not_modelled:
        yield f"Not modelled, and so left out of these figures: {', '.join(names)}."
    yield from augmentation.notes(has_polygons)
    if augmentation.closes:
        closed = sum(augmentation.is_closed(k, schedule.epochs) for k in range(schedule.epochs))
        if closed:
            yield f"Mosaic is closed in the last {closed:,} of these {schedule.epochs:,} epochs."
        else:
            yield (
                f"These are the first {schedule.epochs:,} of {augmentation.epochs:,} epochs. "
                f"Mosaic closes for the last {augmentation.close_mosaic:,}."
            )
    if has_polygons:
        yield "Boxes are taken from what is left of their polygons, as the trainer does."
    if recipe.thresholds:
        yield "A low-quality match, which is under the IoU threshold, does not count as matched."
    if queries := recipe.matching.query_count:
        yield f"A sample with more objects than the {queries:,} queries loses the rest."
    elif schedule.only_candidates(recipe):
        yield "An object with candidates can still get no positive: the model’s outputs choose."


def _by_field(population: Population, name: str, progress: Progress) -> Breakdown[GroupFigures]:
    selection, rows = population.selection, population.objects
    context = Context(selection.workspace, selection.query.settings, progress)
    field, labels, unlisted = groups_by(context, name, selection.item_mask, selection.object_mask)
    if field.level == "image":
        rows = selection.index.object_items[rows]
    groups = {
        label: population.only(field.test(context, field.parse([label]))[rows]).overall
        for label in labels
    }
    return Breakdown(name, field.level, groups, labels, unlisted)
