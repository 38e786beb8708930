"""A model, and how far its pass has come, as the page shows them."""

from dataclasses import dataclass
from typing import Literal

from ..anchors.links import RecipeLink, recipe_link
from ..anchors.recipe import Recipe
from ..errors import NotFoundError
from ..words import readable
from ..workspace import Workspace
from .joining import AnyModel, JoinedModel, all_models_of, models_of


@dataclass(frozen=True)
class ModelView:
    name: str
    key: str  # for `model` and `versus_model` in a link
    summary: str  # its kind, its input's size, its device, and how its classes are read
    notes: list[str]
    recipe: RecipeLink | None  # its own. A classifier has none
    predictions_only: bool
    unused: str | None  # why its outputs do not choose the positives under the request's recipe
    # These are of the pass over the dataset under its own recipe.
    state: Literal["running", "done", "failed"]
    images_done: int
    images: int
    seconds_left: float | None
    error: str | None


@dataclass(frozen=True)
class ModelsView:
    model: ModelView | None
    versus: ModelView | None


def models_view(workspace: Workspace, recipe: Recipe | None = None) -> ModelsView:
    """Describe the attached models, under a recipe or else each under its own."""
    views = [_view(workspace, each, recipe) for each in all_models_of(workspace)]
    return ModelsView(*[*views[::-1], None, None][:2])


def _view(workspace: Workspace, model: AnyModel, recipe: Recipe | None) -> ModelView:
    job, images = model.job, len(workspace.index.items)
    boxes = model if isinstance(model, JoinedModel) else None
    return ModelView(
        name=readable(model.name),
        key=model.key,
        summary=model.summary,
        notes=model.notes,
        recipe=recipe_link(boxes.recipe) if boxes else None,
        predictions_only=not boxes or bool(boxes.detector.layout.limitation),
        unused=boxes.refusal(recipe or boxes.recipe) if boxes else None,
        state="failed" if job.error else "done" if job.result else "running",
        images_done=round(job.done * images),
        images=images,
        seconds_left=job.seconds_left,
        error=job.error and readable(job.error),
    )


@dataclass(frozen=True)
class Detection:
    category: str
    score: float
    bbox: list[float]  # x, y, w, h in the image's pixels


def detections_view(workspace: Workspace, item: int) -> list[Detection]:
    """Return the model's predictions on one image, by falling score."""
    if not (models := models_of(workspace)):
        raise NotFoundError("There is no detector. Start anchorscope with --model, or drop one.")
    found, names = models[-1].detections(workspace, item), workspace.index.category_names
    categories = models[-1].classes.of(workspace.index).categories_of(found["column"]).tolist()
    rows = zip(categories, found["score"].tolist(), found["box_xyxy"].tolist(), strict=True)
    return [
        Detection(names[category], score, [x1, y1, x2 - x1, y2 - y1])
        for category, score, (x1, y1, x2, y2) in rows
        if category >= 0
    ]
