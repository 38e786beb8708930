"""`anchorscope simulate`."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ..anchors.audit.analysis import Recipes
from ..anchors.audit.report import whereabouts
from ..anchors.gates import parse_gates
from ..anchors.recipes import format_changes
from ..anchors.simulation.decisions import DecisionTable, decision_table
from ..anchors.simulation.fields import simulation_table
from ..anchors.simulation.figures import Estimate, GroupFigures
from ..anchors.simulation.report import SimulationView, simulation_view
from ..anchors.simulation.results import LOSS_MEANINGS, TRAINING_MEANINGS, Schedule
from ..anchors.simulation.training_set import TILE_MEANINGS
from ..anchors.verdicts import result_meaning, result_name
from ..exports.tables import check_table_target, write_results
from ..words import counted, percent, range_in_words, times
from .opening import DatasetOptions, inputs_of, with_dataset_options
from .options import AsJson, By
from .recipe import recipe_title
from .terminal import progress_bar, say, say_json, say_table

_CATEGORIES_SHOWN = 10
_LONGEST_CHANGES = 120  # characters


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
    given: dict[str, object] = {key: value for key, value in settings.items() if value is not None}
    Schedule.of(given)
    given |= {"simulation_outputs": "true"} if dataset.model else {}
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
    margin = f" ±{estimate.margin or 0:.2f}"
    return f"{estimate.value:.2f}{margin}".removesuffix(" ±0.00")


def _titles(candidates_only: bool) -> list[str]:
    return ["seen", "with candidates" if candidates_only else "matched", "never seen", "under half"]


def _lost(own: GroupFigures) -> list[str]:
    return [f"{own.training[name]:,}" for name in ("never-seen", "seldom-matched")]


def _say_simulation(view: SimulationView) -> None:
    def say_groups(title: str, groups: Mapping[str, GroupFigures]) -> None:
        rows = [
            [name, f"{own.objects:,}", _rate(own.seen), _rate(own.matched), *_lost(own)]
            for name, own in groups.items()
        ]
        say_table([title, "objects", *_titles(view.candidates_only)], rows)

    def in_words(groups: Mapping[str, GroupFigures]) -> dict[str, GroupFigures]:
        return {range_in_words(name): own for name, own in groups.items()}

    say(f"Augmentation: {', '.join(view.augmentation) or 'none'}\n\n{view.headline}")
    for note in view.notes:
        say(f"Note: {note}")
    if not view.objects:
        return
    for title, counts, meanings in (
        ("Training", view.training, TRAINING_MEANINGS),
        ("Main cause", view.main_losses, LOSS_MEANINGS),
        ("Tiles", view.tiled, TILE_MEANINGS),
    ):
        names = {key: result_name(key, view.candidates_only) for key in counts}
        if view.queries and "no-anchor" in names:
            names["no-anchor"] = "no query"
        rows = [[names[key], f"{n:,}", percent(n, view.objects)] for key, n in counts.items() if n]
        said = {names[key]: result_meaning(meanings[key], view.candidates_only) for key in counts}
        say_table([title, "objects", "share"], rows, said)
    seen, matched, *_ = _titles(view.candidates_only)
    say(f"\n“{seen.title()}” and “{matched}” are times an epoch, with 95% intervals.")
    if view.by:
        say_groups(view.by.field, in_words(view.by.groups))
        if view.by.unlisted:
            say(f"This leaves out {counted(view.by.unlisted, 'smaller group')}.")
    say_groups("Short side, px", in_words(view.input_sides))
    worst = sorted(view.categories.items(), key=lambda entry: -sum(entry[1].main_losses.values()))
    title = "Category (most lost)" if len(worst) > _CATEGORIES_SHOWN else "Category"
    say_groups(title, dict(worst[:_CATEGORIES_SHOWN]))
    costs = view.costs
    say(
        f"\nAn epoch has {counted(costs.samples, 'sample')}, {costs.pixels / 1e6:,.1f} megapixels "
        f"and {costs.anchors:,} {'queries' if view.queries else 'anchors'}."
    )


def _say_options(table: DecisionTable) -> None:
    """Print two tables, since one would not fit in 80 columns."""
    present = table.rows[0].costs
    say(f"\n{table.advice}")
    trades = [
        [
            row.title,
            *(f"{count:,}" for count in (row.gained, row.lost)),
            *(f"{share:.1%}" for share in (row.under_4_px, row.under_8_px)),
            times(row.costs.pixels / max(1, present.pixels)),
            times(row.costs.anchors / max(1, present.anchors)),
        ]
        for row in table.rows
    ]
    say_table(
        [
            "Option",
            "gained",
            "lost",
            "<4 px",
            "<8 px",
            "pixels",
            "queries" if table.queries else "anchors",
        ],
        trades,
    )
    results = [
        [row.title, f"{row.seen.value:.2f}", f"{row.matched.value:.2f}", *_lost(row)]
        for row in table.rows
    ]
    say_table(["Option", *_titles(table.candidates_only)], results)
    say()
    for row in table.rows:
        if row.tiled:
            cut, lost = counted(row.tiled["cut"], "object"), row.tiled["lost"]
            say(f"{row.title}: the tiles cut {cut}, and lose {lost:,}.")
    if table.estimated_from:
        say(f"These tables are estimated from {counted(table.estimated_from, 'image')}.")
    say("\n".join([*table.notes, table.caveat]))
    say("\nTo try an option, add its changes. With --json, each also has its snippet.")
    for row in table.rows[1:]:
        words = shlex.join(w for each in format_changes(row.changes) for w in ("--set", each))
        say(f"  {row.title}\n    {words if len(words) <= _LONGEST_CHANGES else 'See --json.'}")
