"""The anchors of one image, or with `training_sample` those of a sample of the simulation.

`trial` adds a box to the image, which is chosen unless `object` is.
"""

from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request, Response
from fastapi import Query as Parameter

from ...anchors import image_view
from ...anchors.attached import Models, assign_in
from ...anchors.heatmap import Measure
from ...anchors.result import AssignmentResult, Explanation
from ...anchors.simulation.history import History, history_of
from ...anchors.simulation.results import DEFAULT_EPOCHS, Schedule, run_of
from ...anchors.simulation.sample import Sample, SampleName, sample_named
from ...anchors.simulation.sample_view import SampleView, sample_view
from ...errors import QueryError
from ...models.joining import with_outputs
from ...progress import Progress
from ...render.training_sample import shown_sample
from ..bodies import image_response
from ..parameters import AnchorScope, Chosen, EditedRecipe, OpenWorkspace, Subject, Trial
from ..work import long_response, run_long, short_response

router = APIRouter(prefix="/api/datasets/{name}", tags=["anchors"])

_NAME = Parameter(description="An epoch and a place in it, such as 3-120.")


async def _schedule(epochs: int = DEFAULT_EPOCHS, simulation_seed: int = 0) -> Schedule:
    return Schedule(epochs, simulation_seed)


Scheduled = Annotated[Schedule, Depends(_schedule)]


async def _sample(
    request: Request,
    workspace: OpenWorkspace,
    recipe: EditedRecipe,
    schedule: Scheduled,
    training_sample: Annotated[str, _NAME],
) -> Sample:
    name = SampleName.parse(training_sample)
    return await run_long(request, partial(sample_named, workspace, recipe, schedule, name))


Sampled = Annotated[Sample, Depends(_sample)]


async def _any_sample(
    request: Request,
    workspace: OpenWorkspace,
    recipe: EditedRecipe,
    schedule: Scheduled,
    training_sample: Annotated[str | None, _NAME] = None,
) -> tuple[Sample, int] | None:
    """The sample, if one is named, and which of the chosen object's boxes in it is meant."""
    if training_sample is None:
        return None
    sample = await _sample(request, workspace, recipe, schedule, training_sample)
    return sample, SampleName.parse(training_sample).copy


def _assigned(
    workspace: OpenWorkspace,
    subject: Subject,
    recipe: EditedRecipe,
    trial: Trial,
    chosen: Chosen,
    named: Annotated[tuple[Sample, int] | None, Depends(_any_sample)],
) -> tuple[AssignmentResult, int | None]:
    """The assignment, and the chosen object's index in it."""
    models = workspace.attached(Models)
    if named:
        sample, copy = named
        if models:
            sample = workspace.cache.get(
                (models, sample), lambda _: with_outputs(workspace, sample)
            )
        number = None if subject.object is None else sample.number_of(subject.object, copy)
        return sample.result, number
    # Choosing an object, a level or a heatmap asks about the same assignment again.
    key = "assignment", models, subject.item, recipe, trial
    return workspace.cache.get(key, lambda _: assign_in(workspace, *key[2:])), chosen


Assigned = Annotated[tuple[AssignmentResult, int | None], Depends(_assigned)]
Heat = Annotated[Measure, Parameter(description="What a heatmap shows of a model's outputs.")]


@router.get("/assignment")
def get_assignment(
    assigned: Assigned,
    scope: AnchorScope,
    sample: Annotated[int | None, Parameter(ge=0, description="The seed of a sample.")] = None,
    heat: Heat = "value",
) -> image_view.AssignmentView:
    """Every anchor's label. `object`, `level` and `shape` limit the heatmap."""
    return image_view.assignment_view(*assigned, scope, sample, heat)


@router.get("/explanation")
async def get_explanation(request: Request, assigned: Assigned) -> Explanation:
    """The chosen object's verdict and cause, with proven fixes."""
    result, chosen = assigned
    if chosen is None:
        raise QueryError("Say which object to explain, with object=ID or trial=x,y,w,h.")
    return await run_long(request, partial(result.explain_number, chosen, True))


@router.get("/heatmaps/levels")
def get_levels(
    assigned: Assigned, scope: AnchorScope, heat: Heat = "value"
) -> list[image_view.Facet]:
    """A heatmap for each level, or for each shape of the given `level`."""
    result, chosen = assigned
    return image_view.side_by_side(result.assignment, chosen, scope, heat)


@router.get("/heatmaps/shapes")
def get_shapes(assigned: Assigned) -> image_view.ShapeMatrix:
    """Each object's best IoU with each anchor shape."""
    result, chosen = assigned
    return image_view.shape_matrix(result.assignment, chosen)


@router.get("/heatmaps/costs")
def get_costs(assigned: Assigned) -> image_view.CostMatrix:
    """The Hungarian matcher's cost for each object and each query. It needs a model."""
    result, chosen = assigned
    return image_view.cost_matrix(result.assignment, chosen)


@router.get("/heatmaps/overlaps")
def get_overlaps(
    workspace: OpenWorkspace, subject: Subject, by: Literal["box", "mask"] = "box"
) -> image_view.OverlapMatrix:
    """The IoUs of the image's objects with each other, by box or by mask."""
    return image_view.overlap_matrix(workspace.index, subject.item, subject.number, by == "mask")


@router.get("/training-samples", response_model=History)
async def get_training_samples(
    request: Request,
    workspace: OpenWorkspace,
    subject: Subject,
    recipe: EditedRecipe,
    schedule: Scheduled,
) -> Response:
    """Each sample of the simulation that `object` is put into, and what becomes of it there."""
    if (row := subject.object) is None:
        raise QueryError("Say whose training samples to list, with object=ID.")

    def work(progress: Progress) -> History:
        run = run_of(workspace, recipe, schedule, progress=progress)
        return history_of(workspace.index, run, row, progress)

    key = "history", row, recipe, schedule
    return await long_response(request, partial(workspace.cache.get, key, work))


@router.get("/training-sample")
def get_training_sample(sample: Sampled) -> SampleView:
    """A sample's size, its images, and its boxes, with those that were lost."""
    return sample_view(sample)


@router.get("/training-sample.png", response_class=Response)
async def get_training_pixels(
    request: Request, workspace: OpenWorkspace, sample: Sampled
) -> Response:
    """A sample's pixels, without overlays."""
    return await short_response(
        request, workspace, lambda: image_response(shown_sample(workspace, sample))
    )
