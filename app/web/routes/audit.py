"""JSON about a whole dataset's anchors. The query chooses the objects that are reported."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi import Query as Parameter

from ...anchors.attached import model_under
from ...anchors.audit.analysis import Recipes, has_two_models
from ...anchors.audit.comparison import Comparison, SweepView, comparison, sweep_view
from ...anchors.audit.figures import Tally
from ...anchors.audit.report import AuditView, audit_view
from ...anchors.fit.fitting import MAX_SEED
from ...anchors.fit.view import FitView, cached_fit, fit_view
from ...browse.counts import facet_counts
from ...core.selection import select
from ...progress import Progress
from ..parameters import TAKES_QUERY, By, ParsedQuery, WorkspaceWithRecipes
from ..work import long_response

router = APIRouter(prefix="/api/datasets/{name}", tags=["audit"])


@router.get("/audit", response_model=AuditView, openapi_extra=TAKES_QUERY)
async def get_audit(
    request: Request, workspace: WorkspaceWithRecipes, query: ParsedQuery, by: By = None
) -> Response:
    """The verdicts of the selected objects, in all and in each breakdown."""

    def work(progress: Progress) -> AuditView:
        return audit_view(select(workspace, query, progress), progress, by)

    return await long_response(request, work)


@router.get("/audit/counts", response_model=dict[str, Tally], openapi_extra=TAKES_QUERY)
async def get_counts(
    request: Request, workspace: WorkspaceWithRecipes, query: ParsedQuery
) -> Response:
    """What choosing each verdict, each cause or a model's filters would give."""

    def work(progress: Progress) -> dict[str, dict[str, int]]:
        selection = select(workspace, query, progress)
        names = ["verdict", "cause"]
        if model_under(workspace, Recipes.of(workspace).recipe):
            names += ["weak_target", *["reassigned"] * has_two_models(workspace)]
        return {name: facet_counts(selection, name, progress) for name in names}

    return await long_response(request, work)


@router.get("/audit/comparison", response_model=Comparison, openapi_extra=TAKES_QUERY)
async def get_comparison(
    request: Request, workspace: WorkspaceWithRecipes, query: ParsedQuery
) -> Response:
    """What the recipe gains and loses against `versus`."""

    def work(progress: Progress) -> Comparison:
        return comparison(select(workspace, query, progress), progress)

    return await long_response(request, work)


@router.get("/audit/sweep", response_model=SweepView, openapi_extra=TAKES_QUERY)
async def get_sweep(
    request: Request, workspace: WorkspaceWithRecipes, query: ParsedQuery
) -> Response:
    """The verdicts at each input size of `sweep`."""

    def work(progress: Progress) -> SweepView:
        return sweep_view(select(workspace, query, progress), progress)

    return await long_response(request, work)


@router.get("/fit", response_model=FitView, openapi_extra=TAKES_QUERY)
async def get_fit(
    request: Request,
    workspace: WorkspaceWithRecipes,
    query: ParsedQuery,
    fit: Annotated[int, Parameter(ge=0, le=MAX_SEED, description="The seed.")] = 0,
    max_shapes: Annotated[int | None, Parameter(description="Shapes a cell.")] = None,
    augmented: Annotated[bool, Parameter(description="Fit to training samples.")] = False,
) -> Response:
    """Anchors fitted to the selected objects, and their figures on images held out."""

    def work(progress: Progress) -> FitView:
        selection = select(workspace, query, progress)
        return fit_view(cached_fit(selection, fit, max_shapes, progress, augmented))

    return await long_response(request, work)
