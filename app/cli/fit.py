"""`anchorscope fit`."""

from pathlib import Path
from typing import Annotated

import typer

from ..anchors.fit.fitting import MAX_SEED, fit_anchors
from ..anchors.recipes import DEFAULT_PRESET, to_toml
from ..errors import OutputError
from ..sharing.files import check_target, replacing
from ..views.fit import CandidateView, FitView, fit_view
from ..words import counted, percent
from .analysis import Name, Sweep, Versus, VersusSettings, open_analysed
from .audit_report import FIGURE_TITLES, figure_cells
from .recipe import RecipeOption, Settings, recipe_title
from .terminal import (
    AsJson,
    DatasetPath,
    Predictions,
    Where,
    progress_bar,
    say,
    say_json,
    say_table,
)

_LOSERS_SHOWN = 10


def fit(
    path: DatasetPath,
    source: RecipeOption = DEFAULT_PRESET,
    settings: Settings = None,
    where: Where = "",
    versus: Versus = None,
    versus_settings: VersusSettings = None,
    sweep: Sweep = None,
    name: Name = None,
    predictions: Predictions = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the recipe, as .toml.")
    ] = None,
    seed: Annotated[
        int, typer.Option(metavar="N", min=0, max=MAX_SEED, help="For the split and the search.")
    ] = 0,
    max_shapes: Annotated[
        int | None, typer.Option(metavar="N", help="Allow more shapes a cell, up to this many.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Fit anchor sizes and ratios to a dataset, and judge them on images held out."""
    if out and out.suffix.lower() != ".toml":
        raise OutputError(f"{out}: a recipe is written as .toml. Give such a name.")
    data, analysis = open_analysed(
        path,
        where,
        source,
        settings,
        versus,
        versus_settings,
        sweep,
        name=name,
        predictions=predictions,
    )
    if out:
        check_target(out, data.source)
    with progress_bar() as progress:
        result = fit_anchors(data.selection, analysis.recipe, seed, max_shapes, progress)
    if out:
        with replacing(out, data.source) as draft:
            draft.write_text(to_toml(result.recipe), "utf-8")

    if as_json:
        say_json({**vars(fit_view(result)), "recipe": to_toml(result.recipe)})
    else:
        say(f"{data.name}: {recipe_title(analysis.recipe)}, seed {seed}")
        _print(fit_view(result))
    if out:
        say(f"\nWrote the {'fitted' if result.improved else 'present'} recipe to {out}.", err=True)
    elif result.improved and not as_json:
        say("\nTo save it as a recipe, add --out FILE.toml.", err=True)


def _print(view: FitView) -> None:
    say(f"{view.conclusion}\n{view.caveat}")
    say(
        f"\nFitted on {counted(view.fitted_images, 'image')}. The figures are from "
        f"{view.held_out_images:,} others, with {counted(view.present.objects, 'object')}."
    )

    def row(candidate: CandidateView) -> list[str]:
        pixels = candidate.pixels_per_image / view.present.pixels_per_image
        return [candidate.title, *figure_cells(candidate), f"{pixels:.2f}×"]

    candidates = view.present, view.fitted, view.kmeans, *view.further
    say_table(["Anchors", *FIGURE_TITLES, "pixels"], list(map(row, candidates)))
    say("\nk-means is free to choose any shapes, which the framework may not be able to express.")
    for note in view.notes:
        say(note)
    if not view.improved:
        return

    levels = zip(view.present.shapes, view.fitted.shapes, strict=True)
    say_table(["Level", "present", "fitted"], [[f"stride {s}", a, b] for (s, a), (_, b) in levels])

    losing = f"Classes that lose ({len(view.losers)})"
    for title, groups in (("Size", view.sizes), (losing, view.losers[:_LOSERS_SHOWN])):
        rows = [
            [g.name, f"{g.objects:,}", percent(g.before, g.objects), percent(g.after, g.objects)]
            for g in groups
        ]
        say_table([title, "objects", "matched before", "after"], rows)
    if not view.losers:
        say("\nNo class loses.")
    say(f"\nFor {view.snippet.framework}:\n\n{view.snippet.text.rstrip()}")
    for note in view.snippet.unhonoured:
        say(f"Note: {note}")
