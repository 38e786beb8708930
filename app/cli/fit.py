"""`anchorscope fit`."""

from pathlib import Path
from typing import Annotated

import typer

from ..anchors.audit.analysis import Recipes
from ..anchors.fit.fitting import MAX_SEED, fit_anchors
from ..anchors.fit.report import GroupChange
from ..anchors.fit.view import CandidateView, FitView, fit_view
from ..anchors.recipes import to_toml
from ..errors import OutputError
from ..exports.files import check_target, write_text
from ..words import counted, percent
from .audit_report import FIGURE_TITLES, figure_cells
from .opening import DatasetOptions, inputs_of, with_dataset_options
from .options import AsJson
from .recipe import recipe_title
from .terminal import progress_bar, say, say_json, say_table

_LOSERS_SHOWN = 10


@with_dataset_options
def fit(
    dataset: DatasetOptions,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the resulting recipe, as .toml.")
    ] = None,
    seed: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=0,
            max=MAX_SEED,
            help="Decides which images are held out, and the search.",
        ),
    ] = 0,
    max_shapes: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="The most shapes at a grid point. Default: as many as now.",
        ),
    ] = None,
    augmented: Annotated[
        bool, typer.Option("--augmented", help="Fit to training samples, not to plain images.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Fit anchor sizes and ratios to a dataset, and judge them on images held out."""
    if out and out.suffix.lower() != ".toml":
        raise OutputError(
            f"{out}: a recipe is written as .toml. Give such a name; "
            "`anchorscope recipe FILE.toml --snippet` then prints the framework's own settings."
        )
    selection = dataset.open()
    workspace, recipes = selection.workspace, Recipes.of(selection.workspace)
    if out:
        out, inputs = out.expanduser(), inputs_of(dataset, workspace)
        check_target(out, inputs)
    with progress_bar() as progress:
        result = fit_anchors(selection, recipes.recipe, seed, max_shapes, progress, augmented)
    if out:
        write_text(to_toml(result.recipe), out, inputs)

    if as_json:
        say_json({**vars(fit_view(result)), "recipe": to_toml(result.recipe)})
    else:
        say(f"{workspace.name}: {recipe_title(recipes.recipe)}, seed {seed}")
        _say_fit(fit_view(result))
    if out:
        say(f"\nWrote the {'fitted' if result.improved else 'present'} recipe to {out}.", err=True)
    elif result.improved and not as_json:
        say("\nTo save it as a recipe, add --out FILE.toml.", err=True)


def _group_row(group: GroupChange) -> list[str]:
    total = group.objects
    return [group.name, f"{total:,}", percent(group.before, total), percent(group.after, total)]


def _say_fit(view: FitView) -> None:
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
    say("\nOnly the fitted row is what --out writes.")
    if view.further:
        say("Those below k-means have their shapes fitted too.")
    for note in view.notes:
        say(note)
    if not view.improved:
        return

    levels = zip(view.present.shapes, view.fitted.shapes, strict=True)
    rows = [[f"stride {stride}", present, fitted] for (stride, present), (_, fitted) in levels]
    say_table(["Level", "present", "fitted"], rows)

    losing = f"Categories that lose ({len(view.losers)})"
    for title, groups in (("Size", view.sizes), (losing, view.losers[:_LOSERS_SHOWN])):
        say_table([title, "objects", "matched before", "after"], list(map(_group_row, groups)))
    if not view.losers:
        say("\nNo category loses.")
    say(f"\nSnippet for {view.snippet.framework}:\n\n{view.snippet.text.rstrip()}")
    for note in view.snippet.unhonoured:
        say(f"Note: {note}")
