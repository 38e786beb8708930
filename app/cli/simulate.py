"""`anchorscope simulate`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ..anchors.audit.analysis import Recipes
from ..anchors.audit.report import whereabouts
from ..anchors.gates import parse_gates
from ..anchors.simulation.decisions import DecisionTable, decision_table
from ..anchors.simulation.fields import simulation_table
from ..anchors.simulation.figures import Estimate, GroupFigures
from ..anchors.simulation.report import SimulationView, simulation_view
from ..anchors.simulation.results import LOSS_MEANINGS, TRAINING_MEANINGS, Schedule
from ..exports.tables import check_table_target, write_results
from ..words import counted, percent
from .opening import DatasetOptions, inputs_of, with_dataset_options
from .options import AsJson, By
from .recipe import recipe_title
from .terminal import progress_bar, say, say_json, say_table

_CATEGORIES_SHOWN = 10


@with_dataset_options
def simulate(
    dataset: DatasetOptions,
    epochs: Annotated[
        int | None, typer.Option(metavar="N", help="How many epochs to simulate. Default: 10.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Decides the random draws. Default: 0.")
    ] = None,
    options: Annotated[
        bool, typer.Option("--options", help="Also weigh a larger input, tiles and other changes.")
    ] = False,
    fit: Annotated[bool, typer.Option("--fit", help="As --options, with fitted anchors.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a row for each object, as .csv or .parquet."),
    ] = None,
    max_never_seen: Annotated[
        str | None,
        typer.Option(metavar="SHARE", help="Exit with 1 if more objects than this are never seen."),
    ] = None,
    min_matched: Annotated[
        str | None,
        typer.Option(
            metavar="SHARE", help="Exit with 1 if fewer objects than this are mostly matched."
        ),
    ] = None,
    by: By = None,
    as_json: AsJson = False,
) -> None:
    """Count how often training sees and matches each object, under augmentation and tiling."""
    gates = parse_gates({"never-seen": max_never_seen}, {"mostly-matched": min_matched})
    settings = {"epochs": epochs, "simulation_seed": seed}
    given = {key: value for key, value in settings.items() if value is not None}
    Schedule.of(given)
    where = "&".join([dataset.where, *(f"{key}={value}" for key, value in given.items())])
    selection = replace(dataset, where=where).open()
    workspace = selection.workspace
    if out:
        out, inputs = out.expanduser(), inputs_of(dataset, workspace)
        check_table_target(out, inputs)
    with progress_bar() as progress:
        view = simulation_view(selection, progress, by)
        fit_seed = view.seed if fit else None
        table = decision_table(selection, progress, fit_seed) if options or fit else None
    results = [gate.check(view.training) for gate in gates]
    if out:
        write_results(selection, simulation_table(selection, whereabouts(selection)), out, inputs)
    if as_json:
        say_json({**vars(view), "options": table, "gates": results})
    else:
        objects, images = counted(view.objects, "object"), counted(view.items, "image")
        say(f"{workspace.name}: {objects} in {images}")
        title = recipe_title(Recipes.of(workspace).recipe)
        say(f"{title}, {counted(view.epochs, 'epoch')}, seed {view.seed}")
        _say_simulation(view)
        if table:
            _say_options(table)
    for result in results:
        say(result.message, err=True)
    if not all(result.passed for result in results):
        raise typer.Exit(1)


def _rate(estimate: Estimate) -> str:
    return f"{estimate.value:.2f}" + (f" ±{estimate.margin:.2f}" if estimate.margin else "")


def _titles(candidates_only: bool) -> list[str]:
    matched = "with candidates" if candidates_only else "matched"
    return ["seen/epoch", f"{matched}/epoch", "never seen", "under half"]


def _cells(own: GroupFigures) -> list[str]:
    counts = (own.training[name] for name in ("never-seen", "seldom-matched"))
    return [_rate(own.seen), _rate(own.matched), *(f"{count:,}" for count in counts)]


def _say_simulation(view: SimulationView) -> None:
    def say_groups(title: str, groups: Mapping[str, GroupFigures]) -> None:
        rows = [[name, f"{own.objects:,}", *_cells(own)] for name, own in groups.items()]
        say_table([title, "objects", *_titles(view.candidates_only)], rows)

    say(f"Augmentation: {', '.join(view.augmentation) or 'none'}\n\n{view.headline}")
    for note in view.notes:
        say(f"Note: {note}")
    if not view.objects:
        return
    for title, counts in (
        ("Training", view.training),
        ("Loss", view.main_losses),
        ("Tiled", view.tiled),
    ):
        rows = [[key, f"{n:,}", percent(n, view.objects)] for key, n in counts.items() if n]
        say_table([title, "objects", "share"], rows, TRAINING_MEANINGS | LOSS_MEANINGS)
    if view.by:
        say_groups(view.by.field, view.by.groups)
        if view.by.unlisted:
            say(f"This leaves out {counted(view.by.unlisted, 'smaller group')}.")
    say_groups("Short side, input px", view.input_sides)
    worst = sorted(view.categories.items(), key=lambda entry: -sum(entry[1].main_losses.values()))
    title = "Category (most lost)" if len(worst) > _CATEGORIES_SHOWN else "Category"
    say_groups(title, dict(worst[:_CATEGORIES_SHOWN]))
    costs = view.costs
    say(
        f"\nAn epoch has {counted(costs.samples, 'sample')}, {costs.pixels:,} pixels and "
        f"{costs.anchors:,} anchors."
    )


def _say_options(table: DecisionTable) -> None:
    present = table.rows[0].costs
    rows = [
        [
            row.title,
            *(f"{share:.1%}" for share in (row.under_4_px, row.under_8_px)),
            *_cells(row),
            f"{row.tiled['cut'] + row.tiled['lost']:,}" if row.tiled else "–",
            f"+{row.gained:,} −{row.lost:,}",
            f"{row.costs.pixels / max(1, present.pixels):.1f}×",
            f"{row.costs.anchors / max(1, present.anchors):.1f}×",
        ]
        for row in table.rows
    ]
    titles = [*_titles(table.candidates_only), "cut by tiles", "change", "pixels", "anchors"]
    say_table(["Option", "<4 px", "<8 px", *titles], rows)
    if table.estimated_from:
        say(f"\nThis table is estimated from {counted(table.estimated_from, 'image')}.")
    say("\n" + "\n".join([*table.notes, table.caveat]))
    say("With --json, each option has its changes and its snippet.")
