"""JSON about one image's anchors. `trial` adds a box, which is chosen unless `object` is."""

from typing import Annotated, Literal

from fastapi import APIRouter
from fastapi import Query as Parameter

from ...anchors import image_view
from ...anchors.result import Explanation
from ...errors import QueryError
from ..parameters import AnchorScope, Assigned, Chosen, OpenWorkspace, Subject

router = APIRouter(prefix="/api/datasets/{name}", tags=["anchors"])


@router.get("/assignment")
def get_assignment(
    result: Assigned,
    chosen: Chosen,
    scope: AnchorScope,
    sample: Annotated[int | None, Parameter(ge=0, description="The seed of a sample.")] = None,
) -> image_view.AssignmentView:
    """Every anchor's label. `object`, `level` and `shape` limit the heatmap."""
    return image_view.assignment_view(result, chosen, scope, sample)


@router.get("/explanation")
def get_explanation(result: Assigned, chosen: Chosen) -> Explanation:
    """The chosen object's verdict and cause, with proven fixes."""
    if chosen is None:
        raise QueryError("Say which object to explain, with object=ID or trial=x,y,w,h.")
    return result.explain_number(chosen, fixes=True)


@router.get("/heatmaps/levels")
def get_levels(result: Assigned, chosen: Chosen, scope: AnchorScope) -> list[image_view.Facet]:
    """A heatmap for each level, or for each shape of the given `level`."""
    return image_view.side_by_side(result.assignment, chosen, scope)


@router.get("/heatmaps/shapes")
def get_shapes(result: Assigned, chosen: Chosen) -> image_view.ShapeMatrix:
    """Each object's best IoU with each anchor shape."""
    return image_view.shape_matrix(result.assignment, chosen)


@router.get("/heatmaps/overlaps")
def get_overlaps(
    workspace: OpenWorkspace, subject: Subject, by: Literal["box", "mask"] = "box"
) -> image_view.OverlapMatrix:
    """The IoUs of the image's objects with each other, by box or by mask."""
    return image_view.overlap_matrix(workspace.index, subject.item, subject.number, by == "mask")
