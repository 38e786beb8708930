"""A fit's report, with each recipe as a link."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...core.selection import Selection
from ...progress import Progress
from ...words import pixel_size
from ..audit.analysis import Recipes
from ..audit.figures import Figures
from ..frameworks import Snippet
from ..generator import for_level
from ..links import RecipeLink, recipe_link
from ..recipe import ListedShapes, RatioShapes, Recipe
from ..recipes import differences
from ..simulation.results import Schedule
from .fitting import fit_anchors
from .report import CAVEAT, Candidate, Fit, GroupChange, Overall

_AUGMENTED = "The fit was on training samples, and counts an object each time that it is seen."


@dataclass(frozen=True)
class CandidateView(Figures):
    title: str
    changes: dict[str, object]  # from the present recipe
    link: RecipeLink
    shapes: list[tuple[int, str]]  # each level's stride, and its shapes in words


@dataclass(frozen=True)
class FitView:
    improved: bool
    clear: bool  # the gain is more than its margin
    conclusion: str
    notes: list[str]
    caveat: str
    seed: int
    augmented: bool
    fitted_images: int
    held_out_images: int
    gain: float
    margin: float
    overall: Overall
    present: CandidateView
    kmeans: CandidateView
    fitted: CandidateView
    further: list[CandidateView]
    sizes: list[GroupChange]
    losers: list[GroupChange]
    snippet: Snippet


def cached_fit(
    selection: Selection,
    seed: int,
    max_shapes: int | None,
    progress: Progress,
    augmented: bool = False,
) -> Fit:
    """Fit once, so that a reload or a colleague's click on a link costs no second search."""
    recipe = Recipes.of(selection.workspace).recipe
    objects = hashlib.sha256(np.packbits(selection.object_mask).tobytes()).digest()
    key = (
        "fit",
        objects,
        recipe,
        seed,
        max_shapes,
        augmented and Schedule.of(selection.query.settings),
    )
    return selection.workspace.cache.get(
        key,
        partial(fit_anchors, selection, recipe, seed, max_shapes, augmented=augmented),
        progress,
    )


def fit_view(fit: Fit) -> FitView:
    def view(candidate: Candidate) -> CandidateView:
        return CandidateView(
            **vars(candidate.figures),
            title=candidate.title,
            changes=differences(candidate.recipe, fit.present.recipe),
            shapes=_shapes_in_words(candidate.recipe),
            link=recipe_link(candidate.recipe),
        )

    return FitView(
        improved=fit.improved,
        clear=fit.gain > fit.margin,
        notes=fit.notes,
        conclusion=fit.conclusion,
        caveat=f"{_AUGMENTED} {CAVEAT}" if fit.augmented else CAVEAT,
        seed=fit.seed,
        augmented=fit.augmented,
        fitted_images=fit.fitted_images,
        held_out_images=len(fit.held_out),
        gain=fit.gain,
        margin=fit.margin,
        overall=fit.overall,
        present=view(fit.present),
        kmeans=view(fit.kmeans),
        fitted=view(fit.fitted),
        further=list(map(view, fit.further)),
        sizes=fit.sizes,
        losers=fit.losers,
        snippet=fit.snippet,
    )


def _shapes_in_words(recipe: Recipe) -> list[tuple[int, str]]:
    shapes = recipe.shapes

    def listed(numbers: Sequence[float]) -> str:
        return ", ".join(f"{number:.4g}" for number in numbers)

    def words(level: int) -> str:
        if isinstance(shapes, ListedShapes):
            return ", ".join(pixel_size(*each) for each in for_level(shapes.sizes_wh, level))
        ratios = f"ratios {listed(for_level(shapes.ratios, level)) or 1}"
        if isinstance(shapes, RatioShapes):
            return f"{listed(for_level(shapes.sizes, level))} px · {ratios}"
        return f"scale {shapes.scales[level]:g} · {ratios}"

    return [(stride, words(level)) for level, stride in enumerate(recipe.levels.strides)]
