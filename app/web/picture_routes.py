"""Pictures. They are asked for by ID, so no request can name a file."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, get_args

from fastapi import APIRouter, Request, Response
from fastapi import Query as Parameter

from ..dataset.cache import digest
from ..errors import NotFoundError
from ..render import thumbnails
from ..render.overlay import Layer, Look, parse_layers, render_item
from ..views.browse import selected
from .parameters import (
    TAKES_QUERY,
    AnchorScope,
    Chosen,
    Count,
    Data,
    EditedRecipe,
    Filter,
    Start,
    Subject,
    Trial,
)

router = APIRouter(
    prefix="/api/datasets/{name}", tags=["pictures"], default_response_class=Response
)


def _send(picture: thumbnails.Encoded) -> Response:
    return Response(picture.content, media_type=picture.media_type)


def _send_if_changed(
    request: Request, stamp: str, draw: Callable[[], thumbnails.Encoded]
) -> Response:
    tag = f'"{stamp}"'
    response = (
        Response(status_code=304) if request.headers.get("if-none-match") == tag else _send(draw())
    )
    response.headers["ETag"] = tag
    return response


@router.get("/picture")
def get_picture(request: Request, data: Data, subject: Subject) -> Response:
    draw = partial(thumbnails.full_picture, data, subject.item)
    return _send_if_changed(request, data.pictures.stamp(subject.item), draw)


@router.get("/thumbnail")
def get_thumbnail(
    request: Request,
    data: Data,
    subject: Subject,
    size: Annotated[int, Parameter(ge=16, le=2048)] = 256,
) -> Response:
    """The whole picture, or the crop of one of its objects or predictions."""
    if data.predictions and subject.prediction is not None:
        box = data.predictions.boxes_xywh[subject.prediction]
        window = thumbnails.window_around(data.index, subject.item, box)
    elif subject.object is None:
        window = thumbnails.whole_window(data.index, subject.item)
    else:
        window = thumbnails.crop_window(data.index, subject.object)
    draw = partial(thumbnails.thumbnail, data, subject.item, window, size)
    return _send_if_changed(request, digest(data.pictures.stamp(subject.item), window), draw)


@router.get("/sheet", openapi_extra=TAKES_QUERY)
def get_sheet(data: Data, query: Filter, start: Start = 0, count: Count = 512) -> Response:
    """A run of CIFAR or MNIST pictures in one PNG, 32 to a row."""
    if data.index.pixels is None:
        raise NotFoundError("Only CIFAR and MNIST have sheets. Ask for thumbnails instead.")
    rows = selected(data.index, query).items[start : start + count]
    return _send(thumbnails.sheet(data.index.pixels[rows]))


@router.get("/render.png")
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
    """The picture with its overlays. `object` limits anchors and heatmap to one object."""
    look = Look(parse_layers(layers), opacity, scale, chosen, scope, trial)
    return _send(thumbnails.encode(render_item(data, subject.item, recipe, look)))
