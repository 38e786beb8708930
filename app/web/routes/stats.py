"""JSON for the Stats page."""

from fastapi import APIRouter, Request, Response

from ...core.selection import select
from ...errors import QueryError
from ...progress import Progress
from ...stats.view import StatsView, stats_view
from ..parameters import TAKES_QUERY, ParsedQuery, WorkspaceWithRecipes
from ..work import long_response

router = APIRouter(prefix="/api/datasets/{name}", tags=["stats"])


@router.get("/stats", response_model=StatsView, openapi_extra=TAKES_QUERY)
async def get_stats(
    request: Request, workspace: WorkspaceWithRecipes, query: ParsedQuery
) -> Response:
    """The statistics of a selection. Each count comes with the filter that lists it."""
    if query.has_false_positives:
        raise QueryError("Stats count ground truth, not false positives. Remove that filter.")

    def work(progress: Progress) -> StatsView:
        return stats_view(select(workspace, query, progress), progress)

    return await long_response(request, work)
