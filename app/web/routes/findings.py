"""JSON about what is wrong with a dataset."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi import Query as Parameter

from ...checks.report import Depth, look_again, report_on, revalidate
from ...checks.view import FindingsView, FindingView, finding_views, findings_view
from ...core.fields import read_choice
from ...evaluation.label_issues.ranking import label_issues
from ...evaluation.label_issues.suspects import KINDS
from ...evaluation.label_issues.view import SuspectsView, suspects_view
from ...progress import Progress
from ...saved.flags import flagged_if_readable
from ..parameters import Count, OpenWorkspace, Start
from ..work import long_response

router = APIRouter(prefix="/api/datasets/{name}", tags=["findings"])


@router.get("/findings", response_model=list[FindingView])
async def list_findings(
    request: Request,
    workspace: OpenWorkspace,
    depth: Depth = "reading",
    start: Start = 0,
    count: Count = 200,
) -> Response:
    """A slice of the findings to the given `depth`, errors first: one for each subject."""

    def work(progress: Progress) -> list[FindingView]:
        if not start:  # later slices continue the same list
            revalidate(workspace)
        table = report_on(workspace, depth, progress).table
        return finding_views(table.slice(min(start, len(table)), count))

    return await long_response(request, work)


@router.get("/findings/kinds", response_model=FindingsView)
async def get_kinds(
    request: Request,
    workspace: OpenWorkspace,
    depth: Depth = "reading",
    kind: Annotated[str | None, Parameter(description="The code whose findings to list.")] = None,
    start: Start = 0,
    count: Annotated[int, Parameter(ge=1, le=100)] = 24,
    again: Annotated[bool, Parameter(description="Check the image files again.")] = False,
) -> Response:
    """Each kind of finding with a few examples, or with a slice of them for the given `kind`."""

    def work(progress: Progress) -> FindingsView:
        if again:
            look_again(workspace)
        report = report_on(workspace, depth, progress)
        return findings_view(workspace, report, flagged_if_readable(workspace), kind, start, count)

    return await long_response(request, work)


@router.get("/findings/suspects", response_model=SuspectsView)
async def get_suspects(
    request: Request,
    workspace: OpenWorkspace,
    kind: Annotated[str, Parameter(description="A kind of label issue, or `any`.")] = "any",
    start: Start = 0,
    count: Annotated[int, Parameter(ge=1, le=100)] = 24,
) -> Response:
    """A slice of the labels that are probably wrong, the likeliest first."""
    kind = read_choice("kind", kind, ("any", *KINDS))

    def work(progress: Progress) -> SuspectsView:
        return suspects_view(workspace, label_issues(workspace, progress), kind, start, count)

    return await long_response(request, work)
