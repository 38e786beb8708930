"""The recipes that are attached to a workspace, and their audits, which run when first needed."""

import re
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from ...core.index import Index
from ...core.splits import RowMask
from ...errors import QueryError, RecipeError
from ...progress import Progress, no_progress, part_of
from ...workspace import Workspace
from ..attached import Models, model_under
from ..augmentation.pipeline import Pipeline
from ..recipe import About, Coder, Recipe, Sampler
from ..recipes import Changes, default_preset, edit, preset, resized_input
from ..tiling import Tiling
from .runs import Audit, run_audit

MAX_SIZES = 64
_STEP = 32


def parse_sizes(text: str) -> tuple[int, ...]:
    """Read `640..800`, which goes in steps of 32, or `640..800:16`, or `640,704,800`."""
    sizes: set[int] = set()
    for part in text.split(","):
        found = re.fullmatch(r"([0-9]{1,5})(?:\.\.([0-9]{1,5})(?::([0-9]{1,5}))?)?", part.strip())
        if found:
            first, last, step = int(found[1]), int(found[2] or found[1]), int(found[3] or _STEP)
        if not found or first > last or not (first and step):
            raise QueryError(
                f"The sweep {text!r} is not understood. Give short sides in pixels, such as "
                f"640..800 (in steps of {_STEP}), 640..800:16 or 640,704,800."
            )
        sizes |= {*range(first, last, step), last}
        if len(sizes) > MAX_SIZES:
            raise QueryError(f"A sweep takes at most {MAX_SIZES} sizes. Give a larger step.")
    return tuple(sorted(sizes))


def at_size(recipe: Recipe, short: int) -> Changes:
    """Change the short side. The long side's cap stays, unless the input is fixed."""
    resize = recipe.resize
    if resize.short == resize.long or resize.fit == "stretch":
        return resized_input(recipe, short)
    return resized_input(recipe, min(short, resize.long), resize.long)


def _recipe_at(recipe: Recipe, short: int) -> Recipe:
    try:
        return edit(recipe, at_size(recipe, short))
    except RecipeError as error:
        raise RecipeError(f"The sweep cannot include {short} px. {error}") from error


@dataclass(frozen=True, eq=False)
class Sweep:
    """Every object's verdict at each size, as indices in `VERDICTS`."""

    verdicts: NDArray[np.int8]  # (sizes, objects)

    @property
    def nbytes(self) -> int:
        return self.verdicts.nbytes

    @property
    def varies(self) -> RowMask:
        return np.asarray(self.verdicts.min(axis=0) != self.verdicts.max(axis=0))


def run_sweep(index: Index, recipe: Recipe, sizes: tuple[int, ...], progress: Progress) -> Sweep:
    """Audit at each short side. A size that the recipe cannot take is refused before any work."""
    recipes = [_recipe_at(recipe, size) for size in sizes]
    verdicts = np.empty((len(sizes), len(index.objects)), np.int8)
    for row, size in enumerate(sizes):
        report = part_of(progress, f"auditing at {size} px", row / len(sizes), 1 / len(sizes))
        verdicts[row] = run_audit(index, recipes[row], progress=report).per_object.verdicts
    return Sweep(verdicts)


@dataclass(frozen=True)
class Recipes:
    """What the fields and reports about anchors go by."""

    recipe: Recipe
    versus: Recipe | None = None  # for `was` and `change`
    sizes: tuple[int, ...] = ()  # for `varies`

    @classmethod
    def of(cls, workspace: Workspace) -> "Recipes":
        """Return those that are attached, or else the model's own, or the dataset's default.

        A second model is compared under the same recipe, if it can take that and none is given.
        """
        models = workspace.attached(Models)
        default = models.model.recipe if models else preset(default_preset(workspace.index))
        own = workspace.attached(cls) or cls(default)
        if own.versus or not (other := models and models.versus):
            return own
        return replace(own, versus=other.recipe if other.refusal(own.recipe) else own.recipe)

    @property
    def required_versus(self) -> Recipe:
        if self.versus is None:
            raise QueryError("A comparison needs a second recipe. Give one as versus.")
        return self.versus


def audit_of(workspace: Workspace, progress: Progress = no_progress) -> Audit:
    """Return the audit of the whole dataset under its recipe, with its model if it has one."""
    return _audit(workspace, Recipes.of(workspace).recipe, False, progress)


def versus_audit_of(workspace: Workspace, progress: Progress = no_progress) -> Audit:
    """Return the audit under the recipe, and with the model, to compare with."""
    return _audit(workspace, Recipes.of(workspace).required_versus, True, progress)


def _audit(workspace: Workspace, recipe: Recipe, of_versus: bool, progress: Progress) -> Audit:
    if model := model_under(workspace, recipe, of_versus):
        return model.audit(workspace, recipe, progress)
    return audit_under(workspace, recipe, progress)


def has_two_models(workspace: Workspace) -> bool:
    """Whether a model's outputs choose the positives on both sides of the comparison."""
    own = Recipes.of(workspace)
    other = own.versus and model_under(workspace, own.versus, of_versus=True)
    return bool(other and model_under(workspace, own.recipe))


def sweep_of(workspace: Workspace, progress: Progress = no_progress) -> Sweep:
    """Return the verdicts at each input size. They never use a model's outputs."""
    own = Recipes.of(workspace)
    if not own.sizes:
        raise QueryError("varies is about a range of input sizes. Give one as sweep: 640..800.")
    run = partial(run_sweep, workspace.index, own.recipe, own.sizes)
    return workspace.cache.get(("sweep", for_audit(own.recipe), own.sizes), run, progress)


def audit_under(workspace: Workspace, recipe: Recipe, progress: Progress) -> Audit:
    """Return the audit of the whole dataset under any recipe, without a model."""
    run = partial(run_audit, workspace.index, recipe, None)
    return workspace.cache.get(("audit", for_audit(recipe)), run, progress)


def for_audit(recipe: Recipe) -> Recipe:
    """Return the recipe without the tables that have no effect on who gets an anchor."""
    return structs.replace(for_simulation(recipe), augmentation=Pipeline(), tiling=Tiling())


def for_simulation(recipe: Recipe) -> Recipe:
    """Do as `for_audit` does, but keep the augmentation and the tiles."""
    return structs.replace(recipe, sampler=Sampler(), coder=Coder(), about=About(), preset="")
