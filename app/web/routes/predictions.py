"""JSON about a model's predictions."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi import Query as Parameter
from fastapi.concurrency import run_in_threadpool

from ...analysis.predictions.recall import SizeRecall
from ...api.joining import joined
from ...dataset.source import Progress
from ...formats.results.reader import MAX_BYTES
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
    """COCOeval's figures and the outcomes, on the selected images and categories."""

    def work(progress: Progress) -> Evaluation:
        return evaluation(EvaluationScope.of(joined(query, data, progress)), progress)

    return await long_response(request, work)


@router.get("/recall", response_model=dict[str, SizeRecall], openapi_extra=TAKES_QUERY)
async def get_recall(request: Request, analysis: Analysis, query: QueryWithoutAudit) -> Response:
    """The recall for each size of object, by anchor verdict and by best anchor IoU."""
    return await long_response(
        request, lambda progress: recall(EvaluationScope.of(query), analysis, progress)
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


@router.post("/files")
async def add_file(request: Request, data: Data, file_name: str = "results.json") -> Dropped:
    """The body is a COCO results file. Give the answer's key to any route as `predictions`."""
    with draft_file(data, file_name) as draft:
        with draft.open("wb") as stream:
            async for chunk in body_chunks(request, MAX_BYTES, draft.name):
                stream.write(chunk)
        return await run_in_threadpool(keep, data, draft)
