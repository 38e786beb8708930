"""JSON about a whole dataset's anchors. The query chooses the objects that are reported."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi import Query as Parameter

from ...anchors.audit.figures import Tally
from ...anchors.fit.fitting import MAX_SEED
from ...dataset.source import Progress
from ...views.audit import AuditView, audit_view
from ...views.comparison import Comparison, SweepView, comparison, sweep_view
from ...views.counts import verdict_counts
from ...views.fit import FitView, fit_view, remembered_fit
from ...views.selections import analysed_selection
from ..parameters import TAKES_QUERY, Analysis, QueryWithoutAudit
from ..work import long_response

router = APIRouter(prefix="/api/datasets/{name}", tags=["audit"])


@router.get("/audit", response_model=AuditView, openapi_extra=TAKES_QUERY)
async def get_audit(request: Request, analysis: Analysis, query: QueryWithoutAudit) -> Response:
    """The verdicts of the selected objects, in all and in each breakdown."""

    def work(progress: Progress) -> AuditView:
        selection = analysed_selection(analysis, query, progress)
        return audit_view(selection, analysis.recipe, analysis.audit(progress))

    return await long_response(request, work)


@router.get("/audit/counts", response_model=dict[str, Tally], openapi_extra=TAKES_QUERY)
async def get_counts(request: Request, analysis: Analysis, query: QueryWithoutAudit) -> Response:
    """What choosing each verdict, or each cause, would give."""
    return await long_response(request, partial(verdict_counts, analysis, query))


@router.get("/audit/comparison", response_model=Comparison, openapi_extra=TAKES_QUERY)
async def get_comparison(
    request: Request, analysis: Analysis, query: QueryWithoutAudit
) -> Response:
    """What the recipe gains and loses against `versus`."""

    def work(progress: Progress) -> Comparison:
        return comparison(analysed_selection(analysis, query, progress), analysis, progress)

    return await long_response(request, work)


@router.get("/audit/sweep", response_model=SweepView, openapi_extra=TAKES_QUERY)
async def get_sweep(request: Request, analysis: Analysis, query: QueryWithoutAudit) -> Response:
    """The verdicts at each input size of `sweep`."""

    def work(progress: Progress) -> SweepView:
        return sweep_view(analysed_selection(analysis, query, progress), analysis, progress)

    return await long_response(request, work)


@router.get("/fit", response_model=FitView, openapi_extra=TAKES_QUERY)
async def get_fit(
    request: Request,
    analysis: Analysis,
    query: QueryWithoutAudit,
    fit: Annotated[int, Parameter(ge=0, le=MAX_SEED, description="The seed.")] = 0,
    max_shapes: Annotated[int | None, Parameter(description="Shapes a cell.")] = None,
) -> Response:
    """Anchors fitted to the selected objects, and their figures on images held out."""

    def work(progress: Progress) -> FitView:
        selection = analysed_selection(analysis, query, progress)
        return fit_view(remembered_fit(selection, analysis.recipe, fit, max_shapes, progress))

    return await long_response(request, work)
