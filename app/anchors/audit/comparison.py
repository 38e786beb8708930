"""One recipe against another, and against itself at other input sizes."""

from dataclasses import dataclass

import numpy as np

from ...core.selection import Selection
from ...core.splits import RowMask
from ...progress import Progress, no_progress
from ..attached import model_under, only_candidates
from ..frameworks.draft import fields_of
from ..recipe import Recipe
from ..verdicts import MATCHED, VERDICTS
from .analysis import Recipes, at_size, audit_of, audit_under, sweep_of, versus_audit_of
from .figures import Figures, Tally, named, tallies, tally

# The tables that an audit depends on, in the order in which their differences are listed.
_TABLES = ("shapes", "levels", "resize", "matching", "border", "iou", "loader", "sampler", "coder")


@dataclass(frozen=True)
class Change:
    gained: int  # matched now, and not before
    lost: int

    @classmethod
    def of(cls, before: RowMask, now: RowMask) -> "Change":
        return cls(int((now & ~before).sum()), int((before & ~now).sum()))


@dataclass(frozen=True)
class Difference:
    """A field in which two recipes differ, with each one's value as text: empty if it has none."""

    field: str
    versus: str
    recipe: str


@dataclass(frozen=True)
class Comparison(Change):
    """Two recipes' audits of the same objects.

    `gained` counts the objects that only `recipe` matches, and `lost` those that only `versus`
    does.
    """

    recipe: Figures
    versus: Figures
    same_test: bool  # whether `matched` means the same under both
    candidates_only: list[bool]  # whether it means "has candidates": under `versus`, and the recipe
    moves: dict[str, Tally]  # by the verdict under `versus`, and then under the recipe
    categories: dict[str, Change]  # those in which something changes
    differences: list[Difference]
    models: list[str | None]  # whose outputs chose the positives: under `versus`, and the recipe
    reassigned: int | None  # the objects whose positives differ at all, if both have a model


def comparison(selection: Selection, progress: Progress = no_progress) -> Comparison:
    workspace, recipes = selection.workspace, Recipes.of(selection.workspace)
    wanted, names = selection.object_mask, selection.index.category_names
    audits = versus_audit_of(workspace, progress), audit_of(workspace, progress)
    before, now = (audit.per_object.verdicts[wanted] for audit in audits)
    versus, recipe = (Figures.of(audit, wanted, selection.item_mask) for audit in audits)
    was_matched = before == MATCHED
    is_matched = now == MATCHED
    categories = selection.index.object_categories[wanted]
    gained, lost = (
        np.bincount(categories[mask], minlength=len(names)).tolist()
        for mask in (is_matched & ~was_matched, was_matched & ~is_matched)
    )
    changes = zip(names, map(Change, gained, lost), strict=True)
    moves = map(named, tallies(now, before, len(VERDICTS)))
    sides = (recipes.required_versus, True), (recipes.recipe, False)
    old, new = (audit.checksums for audit in audits)
    return Comparison(
        **vars(Change.of(was_matched, is_matched)),
        recipe=recipe,
        versus=versus,
        same_test=_main_test(recipes.recipe) == _main_test(recipes.versus),
        candidates_only=[only_candidates(workspace, *side) for side in sides],
        models=[own.name if (own := model_under(workspace, *side)) else None for side in sides],
        reassigned=None if old is None or new is None else int((old != new)[wanted].sum()),
        moves=dict(zip(map(str, VERDICTS), moves, strict=True)),
        categories={name: change for name, change in changes if change.gained or change.lost},
        differences=_differences(
            recipes.versus or recipes.recipe, recipes.recipe, selection.index.format
        ),
    )


def _differences(versus: Recipe, recipe: Recipe, format: str) -> list[Difference]:
    """Of the loaders' steps, only those count that a dataset of this format goes through."""

    def fields(each: Recipe) -> dict[str, object]:
        unused = ("loader.voc_steps", "loader.yolo_steps")
        own = {key: value for key, value in fields_of(each).items() if key not in unused}
        return own | {"loader.steps": list(each.loader.steps_for(format))}

    old, new = fields(versus), fields(recipe)
    differences = []
    audited = [key for key in old | new if key.partition(".")[0] in _TABLES]
    for key in sorted(audited, key=lambda key: _TABLES.index(key.partition(".")[0])):
        values = old.get(key, ""), new.get(key, "")
        if values[0] != values[1]:
            short, exact = ([_as_text(value, digits) for value in values] for digits in (5, 15))
            differences.append(Difference(key, *(exact if short[0] == short[1] else short)))
    return differences


def _as_text(value: object, digits: int) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_as_text(each, digits) for each in value)}]"
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value).lower()


def _main_test(recipe: Recipe | None) -> object:
    """Return what decides whether an object is `matched` under a recipe."""
    return recipe and (recipe.thresholds[-1:] or recipe.matching)


@dataclass(frozen=True)
class SweepRow(Change):
    """`gained` and `lost` are against the recipe at its own size."""

    size: int
    changes: dict[str, object]  # that give the recipe this size
    verdicts: Tally


@dataclass(frozen=True)
class SweepView:
    """A recipe's audits of the same objects at several input sizes."""

    objects: int
    varies: int  # the objects whose verdict is not the same at every size
    always_matched: int
    sizes: list[SweepRow]
    categories: dict[str, list[int]]  # [objects that vary, all objects], where any vary


def sweep_view(selection: Selection, progress: Progress = no_progress) -> SweepView:
    workspace, recipes = selection.workspace, Recipes.of(selection.workspace)
    wanted, names = selection.object_mask, selection.index.category_names
    sweep = sweep_of(workspace, progress)
    matched = (
        audit_under(workspace, recipes.recipe, progress).per_object.verdicts[wanted] == MATCHED
    )
    varies = sweep.varies[wanted]
    categories = selection.index.object_categories[wanted]
    counts = [np.bincount(c, minlength=len(names)) for c in (categories[varies], categories)]
    rows = [
        SweepRow(
            **vars(Change.of(matched, verdicts[wanted] == MATCHED)),
            size=size,
            changes=at_size(recipes.recipe, size),
            verdicts=tally(verdicts[wanted]),
        )
        for size, verdicts in zip(recipes.sizes, sweep.verdicts, strict=True)
    ]
    pairs = zip(names, np.transpose(counts).tolist(), strict=True)
    return SweepView(
        objects=len(varies),
        varies=int(varies.sum()),
        always_matched=int((~varies & (sweep.verdicts[0, wanted] == MATCHED)).sum()),
        sizes=rows,
        categories={name: pair for name, pair in pairs if pair[0]},
    )
