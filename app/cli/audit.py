"""`anchorscope audit`."""

from pathlib import Path
from typing import Annotated

import typer

from ..anchors.audit.analysis import Recipes
from ..anchors.audit.comparison import comparison, sweep_view
from ..anchors.audit.report import audit_view, detailed_table
from ..anchors.gates import parse_gates
from ..exports.tables import check_table_target, write_results
from . import audit_report
from .opening import DatasetOptions, inputs_of, with_dataset_options
from .options import AsJson, By
from .terminal import progress_bar, say, say_json


@with_dataset_options
def audit(
    dataset: DatasetOptions,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a row for each object, as .csv or .parquet."),
    ] = None,
    max_unreachable: Annotated[
        str | None,
        typer.Option(
            metavar="SHARE",
            help="Exit with 1 if more objects than this are unreachable: 0.02 or 2%.",
        ),
    ] = None,
    min_matched: Annotated[
        str | None,
        typer.Option(metavar="SHARE", help="Exit with 1 if fewer objects than this are matched."),
    ] = None,
    by: By = None,
    as_json: AsJson = False,
) -> None:
    """Give every object its verdict under a recipe, and count them."""
    gates = parse_gates({"unreachable": max_unreachable}, {"matched": min_matched})
    selection = dataset.open()
    workspace, recipes = selection.workspace, Recipes.of(selection.workspace)
    if out:
        out, inputs = out.expanduser(), inputs_of(dataset, workspace)
        check_table_target(out, inputs)
    with progress_bar() as progress:
        view = audit_view(selection, progress, by)
        compared = comparison(selection, progress) if recipes.versus else None
        swept = sweep_view(selection, progress) if recipes.sizes else None
    results = [gate.check(view.verdicts) for gate in gates]
    if out:
        write_results(selection, detailed_table(selection), out, inputs)

    if as_json:
        say_json({**vars(view), "comparison": compared, "sweep": swept, "gates": results})
    else:
        audit_report.say_audit(workspace.name, recipes.recipe, view)
        if compared and recipes.versus:
            audit_report.say_comparison(recipes.recipe, recipes.versus, compared)
        if swept:
            audit_report.say_sweep(recipes.recipe, swept)
    for result in results:
        say(result.message, err=True)
    if not all(result.passed for result in results):
        raise typer.Exit(1)
