"""An audit, a comparison and a sweep as tables in the terminal."""

from collections.abc import Iterable

from ..anchors.audit.comparison import Comparison, SweepView
from ..anchors.audit.figures import Figures, Tally
from ..anchors.audit.report import AuditView
from ..anchors.recipe import Recipe
from ..anchors.verdicts import (
    CANDIDATES_MEANING,
    CAUSE_MEANINGS,
    HAS_CANDIDATES,
    VERDICT_MEANINGS,
    Verdict,
    result_name,
)
from ..words import counted, percent, pixel_size, range_in_words
from .recipe import introduce, recipe_title
from .terminal import say, say_table

_CATEGORIES_SHOWN = 10
FIGURE_TITLES = [*Verdict, "positives/object", "anchors/image"]


def figure_cells(figures: Figures, shown: Iterable[Verdict] = Verdict) -> list[str]:
    positives = "–" if figures.mean_positives is None else f"{figures.mean_positives:.1f}"
    return [*_shares(figures.verdicts, shown), positives, f"{figures.anchors_per_image:,}"]


def _occurring(*tallies: Tally) -> list[Verdict]:
    """The verdicts that get a column. Many rules never give `rescued` or `unreachable`."""
    return [own for own in Verdict if own == Verdict.MATCHED or any(each[own] for each in tallies)]


def _shares(tally: Tally, shown: Iterable[Verdict]) -> list[str]:
    return [percent(tally[verdict], sum(tally.values())) for verdict in shown]


def _titles(shown: Iterable[Verdict], candidates_only: bool) -> list[str]:
    return [result_name(verdict, candidates_only) for verdict in shown]


def say_audit(name: str, recipe: Recipe, view: AuditView) -> None:
    shown = _occurring(view.verdicts)

    def say_breakdown(title: str, tallies: dict[str, Tally]) -> None:
        rows = [
            [name, f"{sum(own.values()):,}", *_shares(own, shown)] for name, own in tallies.items()
        ]
        say_table([title, "objects", *_titles(shown, view.candidates_only)], rows)

    say(f"{name}: {counted(view.objects, 'object')} in {counted(view.items, 'image')}")
    introduce(recipe)
    if view.model:
        weak = " To list them, add --where weak_target=true and --out." if view.weak_targets else ""
        say(f"\nWith the outputs of {view.model}: {view.headline}{weak}")
    elif view.headline:
        say(f"\n{view.headline}\nTo see how often training sees them, run: anchorscope simulate")
    for note in view.notes:
        say(f"Note: {note}")
    say_breakdown("Short side, px", {range_in_words(k): v for k, v in view.input_sides.items()})
    meanings = VERDICT_MEANINGS | CAUSE_MEANINGS | {HAS_CANDIDATES: CANDIDATES_MEANING}
    listed = shown if view.queries else Verdict  # the meanings of the others are about anchors
    named = {result_name(own, view.candidates_only): view.verdicts[own] for own in listed}
    for title, counts in (("Verdict", named), ("Cause", view.causes)):
        rows = [[key, f"{n:,}", percent(n, view.objects)] for key, n in counts.items()]
        say_table([title, "objects", "share"], rows, meanings)
    if not view.objects:
        return

    if view.by:
        say_breakdown(view.by.field, view.by.groups)
        if view.by.unlisted:
            say(f"This leaves out {counted(view.by.unlisted, 'smaller group')}.")
    say_breakdown("Size", view.sizes)
    targets = view.target_scores.items()
    say_breakdown("Target score", {range_in_words(k): v for k, v in targets if any(v.values())})
    worst = sorted(view.categories.items(), key=lambda entry: -_not_matched(entry[1]))
    title = "Category (most not matched)" if len(worst) > _CATEGORIES_SHOWN else "Category"
    positives = "candidates" if view.candidates_only else "positives"
    say_breakdown(title, dict(worst[:_CATEGORIES_SHOWN]))
    levels = [
        [
            f"stride {level.stride}",
            *(f"{n:,}" for n in (level.anchors_per_image, level.objects, level.positives)),
            ", ".join(pixel_size(*s.size_wh) for s in level.shapes if not s.positives) or "–",
        ]
        for level in view.levels
    ]
    say_table(["Level", "anchors/image", "objects", positives, "shapes with no positive"], levels)
    if view.mean_positives is not None and not view.queries:
        iou = "" if view.mean_best_iou is None else f", and a best IoU of {view.mean_best_iou:.2f}"
        say(f"\nOn average an object has {view.mean_positives:.1f} {positives}{iou}.")


def _not_matched(tally: Tally) -> int:
    return sum(tally.values()) - tally[Verdict.MATCHED] - tally[Verdict.DROPPED]


def say_comparison(recipe: Recipe, versus: Recipe, compared: Comparison) -> None:
    old, new = (f", with {name}" if name else "" for name in compared.models)
    say(f"\nversus: {recipe_title(versus)}{old}\nrecipe: {recipe_title(recipe)}{new}")
    if not compared.differences:
        say("The two have the same settings, but for any augmentation and tiling.")
    else:
        say("\nWhat differs, from versus to recipe:")
    for each in compared.differences:
        say(f"  {each.field}: {each.versus or '–'} → {each.recipe or '–'}")
    sides = {"versus": compared.versus, "recipe": compared.recipe}
    shown = _occurring(*(own.verdicts for own in sides.values()))
    rows = [[side, *figure_cells(own, shown)] for side, own in sides.items()]
    both = all(compared.candidates_only)
    means = FIGURE_TITLES[len(Verdict) :]
    if recipe.matching.query_count or versus.matching.query_count:
        means[-1] = "anchors or queries/image"
    say_table(["Compared", *_titles(shown, both), *means], rows)
    if any(compared.candidates_only) and not both:
        which = "versus" if compared.candidates_only[0] else "the recipe"
        say(f"Under {which}, matched means only that an object has candidates.")
    gained = counted(compared.gained, "object" if both else "matched object")
    say(
        f"\nThe recipe gains {gained} and loses "
        f"{compared.lost:,}. To list them, add --where change=gained or change=lost, and --out."
    )
    if compared.reassigned is not None:
        before, now = (each.mean_target_score or 0 for each in (compared.versus, compared.recipe))
        say(
            f"The positives differ for {counted(compared.reassigned, 'object')} (reassigned=true). "
            f"The mean target score goes from {before:.2f} to {now:.2f} (sort=target_change)."
        )
    if not compared.same_test:
        say("The two have different tests for matched, so a looser one gains for free.")


def say_sweep(recipe: Recipe, swept: SweepView) -> None:
    shown = _occurring(*(row.verdicts for row in swept.sizes))
    rows = [
        [f"{row.size} px", *_shares(row.verdicts, shown), f"{row.gained:,}", f"{row.lost:,}"]
        for row in swept.sizes
    ]
    titles = _titles(shown, recipe.matching.candidates_only)
    say_table(["Short side", *titles, "gained", "lost"], rows)
    say(
        f"\nThe verdict changes with the size for {counted(swept.varies, 'object')} "
        f"({percent(swept.varies, swept.objects)}). "
        "To list them, add --where varies=true and --out."
    )
