"""`anchorscope audit`."""

from pathlib import Path
from typing import Annotated

import typer

from ..anchors.audit.gate import parse_gates
from ..anchors.audit.table import detailed_table
from ..sharing.tables import check_table_target, write_table
from ..views.audit import audit_view
from ..views.comparison import comparison, sweep_view
from . import audit_report
from .inputs import inputs_of
from .opening import DatasetOptions, with_dataset_options
from .options import AsJson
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
    as_json: AsJson = False,
) -> None:
    """Give every object its verdict under a recipe, and count them."""
    gates = parse_gates(max_unreachable, min_matched)
    data, analysis = dataset.open()
    if out:
        out, inputs = out.expanduser(), inputs_of(dataset, data)
        check_table_target(out, inputs)
    with progress_bar() as progress:
        view = audit_view(data.selection, analysis.recipe, analysis.audit(progress))
        compared = comparison(data.selection, analysis, progress) if analysis.versus else None
        swept = sweep_view(data.selection, analysis, progress) if analysis.sizes else None
    results = [gate.check(view) for gate in gates]
    if out:
        write_table(detailed_table(data.selection, analysis), out, inputs)

    if as_json:
        say_json({**vars(view), "comparison": compared, "sweep": swept, "gates": results})
    else:
        audit_report.say_audit(data.name, analysis.recipe, view)
        if compared and analysis.versus:
            audit_report.say_comparison(analysis.recipe, analysis.versus, compared)
        if swept:
            audit_report.say_sweep(swept)
    for result in results:
        say(result.message, err=True)
    if not all(result.passed for result in results):
        raise typer.Exit(1)
