"""The recipes that are attached to a workspace, and their audits, which run when first needed."""

from dataclasses import dataclass
from functools import partial

from msgspec import structs

from ...errors import QueryError
from ...progress import Progress, no_progress
from ...workspace import Workspace
from ..recipe import About, Coder, Recipe, Sampler
from ..recipes import DEFAULT_PRESET, preset
from .runs import Audit, run_audit
from .sweep import Sweep, run_sweep


@dataclass(frozen=True)
class Recipes:
    """What the fields and reports about anchors go by."""

    recipe: Recipe
    versus: Recipe | None = None  # for `was` and `change`
    sizes: tuple[int, ...] = ()  # for `varies`

    @classmethod
    def of(cls, workspace: Workspace) -> "Recipes":
        """Return those that are attached, or else the default preset."""
        return workspace.attached(cls) or cls(preset(DEFAULT_PRESET))


def audit_of(workspace: Workspace, progress: Progress = no_progress) -> Audit:
    """Return the audit of the whole dataset under its recipe."""
    return audit_under(workspace, Recipes.of(workspace).recipe, progress)


def versus_audit_of(workspace: Workspace, progress: Progress = no_progress) -> Audit:
    """Return the audit under the recipe to compare with."""
    if (versus := Recipes.of(workspace).versus) is None:
        raise QueryError("A comparison needs a second recipe. Give one as versus.")
    return audit_under(workspace, versus, progress)


def sweep_of(workspace: Workspace, progress: Progress = no_progress) -> Sweep:
    """Return the verdicts at each input size."""
    own = Recipes.of(workspace)
    if not own.sizes:
        raise QueryError("varies is about a range of input sizes. Give one as sweep: 640..800.")
    run = partial(run_sweep, workspace.index, own.recipe, own.sizes)
    return workspace.cache.get(("sweep", _cache_key(own.recipe), own.sizes), run, progress)


def audit_under(workspace: Workspace, recipe: Recipe, progress: Progress) -> Audit:
    """Return the audit of the whole dataset under any recipe."""
    run = partial(run_audit, workspace.index, recipe, None)
    return workspace.cache.get(("audit", _cache_key(recipe)), run, progress)


def _cache_key(recipe: Recipe) -> Recipe:
    """Return the recipe without the tables that have no effect on who gets an anchor."""
    return structs.replace(recipe, sampler=Sampler(), coder=Coder(), about=About(), preset="")
