"""JSON about the attached model, and models that are dropped on the page."""

from typing import Annotated

from fastapi import APIRouter, Request
from fastapi import Query as Parameter
from fastapi.concurrency import run_in_threadpool

from ...evaluation.results.store import Dropped
from ...models.onnx_files import MAX_BYTES
from ...models.store import MODELS, draft_file, keep
from ...models.view import Detection, ModelsView, detections_view, models_view
from ..bodies import body_chunks
from ..parameters import EditedRecipe, OpenDatasets, OpenWorkspace, Subject

router = APIRouter(prefix="/api/datasets/{name}/model", tags=["models"])


@router.get("")
def get_models(workspace: OpenWorkspace, recipe: EditedRecipe) -> ModelsView:
    """The model and the one that it is compared with, and how far their passes have come."""
    return models_view(workspace, recipe)


@router.get("/predictions")
def get_detections(workspace: OpenWorkspace, subject: Subject) -> list[Detection]:
    """The model's predictions on one image. It does not wait for the pass."""
    return detections_view(workspace, subject.item)


@router.get("/files")
def list_models(workspace: OpenWorkspace) -> list[Dropped]:
    """The models that were uploaded for this dataset, the newest first."""
    return MODELS.listed(workspace)


@router.post("/files")
async def add_model(
    request: Request,
    catalogue: OpenDatasets,
    workspace: OpenWorkspace,
    file_name: str = "model.onnx",
    classes: Annotated[str | None, Parameter(description="As the option --classes.")] = None,
) -> ModelsView:
    """The body is an ONNX file. Give its key to any route as `model` or `versus_model`."""
    with draft_file(workspace, file_name) as draft:
        with draft.open("wb") as stream:
            async for chunk in body_chunks(request, MAX_BYTES, draft.name):
                stream.write(chunk)
        key = await run_in_threadpool(keep, workspace, draft, classes)

    def start() -> ModelsView:
        catalogue.stop_models()  # each goes on when a page asks for it again
        return models_view(catalogue.with_models(workspace, key))

    return await run_in_threadpool(start)
