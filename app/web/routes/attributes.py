"""JSON about a dataset's own fields."""

from fastapi import APIRouter, Request, Response

from ...attributes.facets import AttributesView, attributes_view
from ...core.selection import select
from ...progress import Progress
from ..parameters import TAKES_QUERY, ParsedQuery, WorkspaceWithRecipes
from ..work import long_response

router = APIRouter(prefix="/api/datasets/{name}", tags=["attributes"])


@router.get("/attributes", response_model=AttributesView, openapi_extra=TAKES_QUERY)
async def get_attributes(
    request: Request, workspace: WorkspaceWithRecipes, query: ParsedQuery
) -> Response:
    """Each attribute, and what choosing each of its values would give."""

    def work(progress: Progress) -> AttributesView:
        return attributes_view(select(workspace, query, progress), progress)

    return await long_response(request, work)
