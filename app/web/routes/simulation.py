"""JSON about training under augmentation. The query gives the objects, epochs and seed."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi import Query as Parameter

from ...anchors.audit.figures import Tally
from ...anchors.simulation.decisions import DecisionTable, decision_table
from ...anchors.simulation.report import SimulationView, simulation_view
from ...anchors.simulation.results import MAX_SEED
from ...browse.counts import facet_counts
from ...core.selection import select
from ...progress import Progress
from ..parameters import TAKES_QUERY, By, ParsedQuery, WorkspaceWithRecipes
from ..work import long_response

router = APIRouter(prefix="/api/datasets/{name}", tags=["simulation"])


@router.get("/simulation", response_model=SimulationView, openapi_extra=TAKES_QUERY)
async def get_simulation(
    request: Request,
    workspace: WorkspaceWithRecipes,
    query: ParsedQuery,
    by: By = None,
    estimate: Annotated[
        int | None, Parameter(ge=1, description="Use only images with about so many objects.")
    ] = None,
) -> Response:
    """How often the selected objects are seen and matched, in all and in each breakdown."""

    def work(progress: Progress) -> SimulationView:
        return simulation_view(select(workspace, query, progress), progress, by, estimate)

    return await long_response(request, work)


@router.get("/simulation/counts", response_model=dict[str, Tally], openapi_extra=TAKES_QUERY)
async def get_simulation_counts(
    request: Request, workspace: WorkspaceWithRecipes, query: ParsedQuery
) -> Response:
    """What choosing each value of `training`, `loss` or `tiled` would give."""

    def work(progress: Progress) -> dict[str, dict[str, int]]:
        selection = select(workspace, query, progress)
        names = ("training", "loss", "tiled")
        return {name: facet_counts(selection, name, progress) for name in names}

    return await long_response(request, work)


@router.get("/simulation/options", response_model=DecisionTable, openapi_extra=TAKES_QUERY)
async def get_options(
    request: Request,
    workspace: WorkspaceWithRecipes,
    query: ParsedQuery,
    fit: Annotated[
        int | None, Parameter(ge=0, le=MAX_SEED, description="Add fitted anchors, by this seed.")
    ] = None,
) -> Response:
    """The decision table: the recipe, and each change to it that is worth weighing."""

    def work(progress: Progress) -> DecisionTable:
        return decision_table(select(workspace, query, progress), progress, fit)

    return await long_response(request, work)
