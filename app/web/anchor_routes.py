"""JSON about anchors."""

from typing import Annotated

from fastapi import APIRouter
from fastapi import Query as Parameter

from ..anchors.result import assign_item
from ..views.anchors import AssignmentView, assignment_view
from .parameters import AnchorScope, Data, EditedRecipe, Subject

router = APIRouter(prefix="/api", tags=["anchors"])


@router.get("/datasets/{name}/assignment")
def get_assignment(
    data: Data,
    subject: Subject,
    recipe: EditedRecipe,
    scope: AnchorScope,
    sample: Annotated[int | None, Parameter(ge=0, description="The seed of a sample.")] = None,
) -> AssignmentView:
    """Every anchor's label. `object`, `level` and `shape` limit the heatmap."""
    result = assign_item(data.index, subject.item, recipe)
    chosen = subject.object and subject.object - int(data.index.objects_of(subject.item)[0])
    return assignment_view(result, chosen, scope, sample)
