"""JSON for the Stats page."""

from fastapi import APIRouter, Request, Response

from ...dataset.predictions import FALSE_POSITIVES
from ...dataset.source import Progress
from ...errors import QueryError
from ...views.selections import analysed_selection
from ...views.stats import StatsView, stats_view
from ..parameters import TAKES_QUERY, Analysis, QueryWithoutAudit
from ..work import long_response

router = APIRouter(prefix="/api/datasets/{name}", tags=["stats"])


@router.get("/stats", response_model=StatsView, openapi_extra=TAKES_QUERY)
async def get_stats(request: Request, analysis: Analysis, query: QueryWithoutAudit) -> Response:
    """The statistics of a selection. Each count comes with the filter that lists it."""
    if query.outcomes.intersection(FALSE_POSITIVES):
        raise QueryError("Stats count objects, and a false positive is none. Remove that filter.")

    def work(progress: Progress) -> StatsView:
        return stats_view(analysed_selection(analysis, query, progress), progress)

    return await long_response(request, work)
