"""JSON about a model's predictions."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi import Query as Parameter
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from ...analysis.predictions.recall import SizeRecall
from ...api.joining import joined
from ...dataset.source import Progress
from ...formats.results.classes import ClassTieError
from ...formats.results.files import MAX_BYTES
from ...formats.results.store import Dropped, draft_file, dropped_files, keep
from ...views.evaluation import Evaluation, EvaluationScope, evaluation, recall
from ...views.predictions import PredictionOverlaps, prediction_overlaps
from ..bodies import body_chunks
from ..parameters import (
    TAKES_QUERY,
    Analysis,
    Data,
    JoinedQuery,
    ParsedQuery,
    QueryWithoutAudit,
    Subject,
)
from ..work import long_response

router = APIRouter(prefix="/api/datasets/{name}/predictions", tags=["predictions"])


@router.get("", response_model=Evaluation, openapi_extra=TAKES_QUERY)
async def get_evaluation(request: Request, data: Data, query: ParsedQuery) -> Response:
    """The mAP, COCOeval's figures and the outcomes, on the selected images and categories."""

    def work(progress: Progress) -> Evaluation:
        return evaluation(EvaluationScope.of(joined(query, data, progress)), progress)

    return await long_response(request, work)


@router.get("/recall", response_model=dict[str, SizeRecall], openapi_extra=TAKES_QUERY)
async def get_recall(request: Request, analysis: Analysis, query: QueryWithoutAudit) -> Response:
    """The recall for each size of object. Under a `recipe`, by verdict and best anchor IoU too."""
    own = analysis if {"recipe", "set"} & request.query_params.keys() else None
    return await long_response(
        request, lambda progress: recall(EvaluationScope.of(query), own, progress)
    )


@router.get("/overlaps", openapi_extra=TAKES_QUERY)
def get_overlaps(
    query: JoinedQuery,
    subject: Subject,
    nms: Annotated[float, Parameter(ge=0, le=1, description="Suppress above this IoU.")] = 1,
    nms_across: Annotated[bool, Parameter(description="Whatever the categories.")] = False,
) -> PredictionOverlaps:
    """The IoUs of an image's predictions with its objects, and what NMS would suppress."""
    return prediction_overlaps(query, subject.item, nms, nms_across)


@router.get("/files")
def list_files(data: Data) -> list[Dropped]:
    """The results files that were uploaded for this dataset, the newest first."""
    return dropped_files(data)


@router.post("/files", response_model=Dropped)
async def add_file(
    request: Request,
    data: Data,
    file_name: str = "results.json",
    classes: Annotated[str | None, Parameter(description="As the option --classes.")] = None,
) -> Dropped | Response:
    """The body is a file of results. Give the answer's key to any route as `predictions`.

    If its class numbers can be read in several ways, the status is 409, and `choices` lists them.
    """
    with draft_file(data, file_name) as draft:
        with draft.open("wb") as stream:
            async for chunk in body_chunks(request, MAX_BYTES, draft.name):
                stream.write(chunk)
        try:
            return await run_in_threadpool(keep, data, draft, classes)
        except ClassTieError as tie:
            return JSONResponse(
                {"detail": f"{draft.name}: {tie.cause}", "choices": tie.choices}, 409
            )
