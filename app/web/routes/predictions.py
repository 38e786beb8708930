"""JSON about a model's predictions."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi import Query as Parameter
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from ...evaluation.comparison import RunComparison, compare_runs
from ...evaluation.recall import SizeRecall, recall_by_size
from ...evaluation.report import Evaluation, evaluation
from ...evaluation.results.classes import ClassTieError
from ...evaluation.results.files import MAX_BYTES
from ...evaluation.results.store import RESULTS, Dropped, keep
from ...evaluation.view import PredictionOverlaps, prediction_overlaps
from ..bodies import body_chunks
from ..parameters import (
    TAKES_QUERY,
    By,
    LazySelection,
    OpenWorkspace,
    ParsedQuery,
    Subject,
    WorkspaceWithRecipes,
)
from ..work import long_response

router = APIRouter(prefix="/api/datasets/{name}/predictions", tags=["predictions"])


@router.get("", response_model=Evaluation, openapi_extra=TAKES_QUERY)
async def get_evaluation(
    request: Request, workspace: WorkspaceWithRecipes, query: ParsedQuery, by: By = None
) -> Response:
    """The mAP, COCOeval's figures and the outcomes, on the selected images and categories."""
    return await long_response(request, partial(evaluation, workspace, query, by=by))


@router.get("/comparison", response_model=RunComparison, openapi_extra=TAKES_QUERY)
async def get_comparison(
    request: Request, workspace: WorkspaceWithRecipes, query: ParsedQuery, by: By = None
) -> Response:
    """The change in mAP from the `baseline`, with its interval, and what was fixed and broken."""
    return await long_response(request, partial(compare_runs, workspace, query, by=by))


@router.get("/recall", response_model=dict[str, SizeRecall], openapi_extra=TAKES_QUERY)
async def get_recall(
    request: Request, workspace: WorkspaceWithRecipes, query: ParsedQuery
) -> Response:
    """The recall for each size of object. Under a `recipe`, by verdict and best anchor IoU too."""
    return await long_response(request, partial(recall_by_size, workspace, query))


@router.get("/overlaps", openapi_extra=TAKES_QUERY)
def get_overlaps(
    selected: LazySelection,
    subject: Subject,
    nms: Annotated[float, Parameter(ge=0, le=1, description="Suppress above this IoU.")] = 1,
    nms_across: Annotated[bool, Parameter(description="Whatever the categories.")] = False,
) -> PredictionOverlaps:
    """The IoUs of an image's predictions with its objects, and what NMS would suppress."""
    return prediction_overlaps(selected(), subject.item, nms, nms_across)


@router.get("/files")
def list_files(workspace: OpenWorkspace) -> list[Dropped]:
    """The results files that were uploaded for this dataset, the newest first."""
    return RESULTS.listed(workspace)


@router.post("/files", response_model=Dropped)
async def add_file(
    request: Request,
    workspace: OpenWorkspace,
    file_name: str = "results.json",
    classes: Annotated[str | None, Parameter(description="As the option --classes.")] = None,
) -> Dropped | Response:
    """The body is a file of results. Give the answer's key to any route as `predictions`.

    If its class numbers can be read in several ways, the status is 409, and `choices` lists them.
    """
    with RESULTS.draft(workspace, file_name) as draft:
        with draft.open("wb") as stream:
            async for chunk in body_chunks(request, MAX_BYTES, draft.name):
                stream.write(chunk)
        try:
            return await run_in_threadpool(keep, workspace, draft, classes)
        except ClassTieError as tie:
            return JSONResponse(
                {"detail": f"{draft.name}: {tie.cause}", "choices": tie.choices}, 409
            )
