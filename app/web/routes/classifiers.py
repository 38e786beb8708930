"""JSON about a classifier's run."""

from fastapi import APIRouter, Request, Response

from ...core.selection import select
from ...evaluation.classifiers.report import ClassifierEvaluation, classifier_evaluation
from ..parameters import TAKES_QUERY, By, OpenWorkspace, ParsedQuery
from ..work import long_response

router = APIRouter(prefix="/api/datasets/{name}/classifier", tags=["predictions"])


@router.get("", response_model=ClassifierEvaluation, openapi_extra=TAKES_QUERY)
async def get_classifier_evaluation(
    request: Request, workspace: OpenWorkspace, query: ParsedQuery, by: By = None
) -> Response:
    """The accuracy, the calibration and the confusions, on the selected images."""
    return await long_response(
        request, lambda progress: classifier_evaluation(select(workspace, query, progress), by)
    )
