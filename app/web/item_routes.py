"""One image: its pixels, its objects, and its place in the filter."""

from functools import partial
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Depends, Request, Response
from fastapi import Query as Parameter

from ..dataset.query import Mode
from ..dataset.thumbnails import encode, thumbnail_key
from ..errors import NotFoundError
from ..render import thumbnails
from ..render.overlay import Layer, Look, parse_layers, render_item
from ..views import browse
from ..views.item import ItemView, item_view
from ..views.records import RecordField, record_fields
from ..views.stops import Stop, windows_of
from .lab_parameters import AnchorScope, Chosen, Trial
from .parameters import TAKES_QUERY, Data, EditedRecipe, Filter, Side, Subject
from .sending import send, send_if_changed
from .work import short_answer

router = APIRouter(prefix="/api/datasets/{name}", tags=["images"])


@router.get("/place", openapi_extra=TAKES_QUERY)
def get_place(data: Data, query: Filter, subject: Subject, mode: Mode = "images") -> browse.Place:
    return browse.place(data.index, query, mode, subject.item, subject.object, subject.prediction)


@router.get("/item", openapi_extra=TAKES_QUERY)
def get_item(data: Data, query: Filter, subject: Subject) -> ItemView:
    return item_view(data, browse.selected(data.index, query), subject.item)


@router.get("/records/{number}")
def get_record(data: Data, number: int) -> list[RecordField]:
    if not 0 <= number < len(data.index.records):
        raise NotFoundError(f"There is no record {number}.")
    return record_fields(data.index, number)


@router.get("/image", response_class=Response)
async def get_image(request: Request, data: Data, subject: Subject) -> Any:
    def work() -> Response:
        draw = partial(thumbnails.full_image, data, subject.item)
        return send_if_changed(request, data.pixel_source.stamp(subject.item), draw)

    return await short_answer(request, data, work)


@router.get("/thumbnail", response_class=Response)
def get_thumbnail(
    request: Request, data: Data, stop: Annotated[Stop, Depends()], size: Side = 256
) -> Response:
    """The whole image, or the crop of one of its objects or predictions."""
    [(item, window)] = windows_of(data, [stop])
    draw = partial(thumbnails.thumbnail, data, item, window, size)
    return send_if_changed(
        request, thumbnail_key(data.pixel_source.stamp(item), window, size), draw
    )


@router.get("/render.png", response_class=Response)
def get_render(
    data: Data,
    subject: Subject,
    recipe: EditedRecipe,
    scope: AnchorScope,
    trial: Trial,
    chosen: Chosen,
    layers: Annotated[str, Parameter(description=", ".join(get_args(Layer)))] = ",".join(
        Look.layers
    ),
    opacity: Annotated[float, Parameter(ge=0, le=1)] = 0.4,
    scale: Annotated[float, Parameter(gt=0, le=32)] = 1,
) -> Response:
    """The image with its overlays. `object` limits anchors and heatmap to one object."""
    look = Look(parse_layers(layers), opacity, scale, chosen, scope, trial)
    return send(encode(render_item(data, subject.item, recipe, look)))
