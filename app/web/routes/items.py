"""One image: its pixels, its objects, and its place in the filter."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import Annotated, get_args

from fastapi import APIRouter, Depends, Request, Response
from fastapi import Query as Parameter
from fastapi.responses import StreamingResponse

from ...browse.item import ItemView, RecordField, item_view, record_fields
from ...browse.tiles import Place, TileId, place, windows_of
from ...core.query import Mode
from ...errors import NotFoundError
from ...render.overlay import MAX_SCALE, Layer, RenderOptions, parse_layers, write_png
from ...render.thumbnails import SourceImage
from ...storage.thumbnails import thumbnail_key
from ..bodies import image_response_if_changed
from ..parameters import (
    TAKES_QUERY,
    AnchorScope,
    Chosen,
    EditedRecipe,
    LazySelection,
    OpenWorkspace,
    Side,
    Subject,
    Trial,
)
from ..work import short_response

router = APIRouter(prefix="/api/datasets/{name}", tags=["images"])

_DEFAULT_LAYERS = ",".join(RenderOptions.layers)
_CHUNK_BYTES = 4 << 20  # a larger PNG waits on disk until it is sent
_MAX_STEP = 4096


@router.get("/place", openapi_extra=TAKES_QUERY)
def get_place(selected: LazySelection, subject: Subject, mode: Mode = "images") -> Place:
    """Where an image or object stands in the query's order, and its neighbours there."""
    return place(selected(), mode, subject.item, subject.object, subject.prediction)


@router.get("/item", openapi_extra=TAKES_QUERY)
def get_item(workspace: OpenWorkspace, selected: LazySelection, subject: Subject) -> ItemView:
    """An image's details, objects, findings and predictions."""
    return item_view(workspace, selected(), subject.item)


@router.get("/records/{number}")
def get_record(workspace: OpenWorkspace, number: int) -> list[RecordField]:
    """The fields of a record, as the source wrote them."""
    if not 0 <= number < len(workspace.index.records):
        raise NotFoundError(f"There is no record {number}.")
    return record_fields(workspace.index, number)


@router.get("/image", response_class=Response)
async def get_image(
    request: Request,
    workspace: OpenWorkspace,
    subject: Subject,
    overview: Annotated[bool, Parameter(description="Shrink it to 4 megapixels.")] = False,
) -> Response:
    """The whole image, at up to 8,192 px a side, or a placeholder if it cannot be read."""

    def work() -> Response:
        image = SourceImage(workspace, subject.item)
        return image_response_if_changed(request, image.stamp, partial(image.full, overview))

    return await short_response(request, workspace, work)


@router.get("/image/tile", response_class=Response)
async def get_image_tile(
    request: Request,
    workspace: OpenWorkspace,
    subject: Subject,
    column: Annotated[int, Parameter(ge=0)],
    row: Annotated[int, Parameter(ge=0)],
    step: Annotated[int, Parameter(ge=1, le=_MAX_STEP, description="Pixels made into one.")] = 1,
) -> Response:
    """512×512 pixels of the image, lossless at a `step` of 1. Empty if it cannot be read."""

    def work() -> Response:
        image = SourceImage(workspace, subject.item)
        tile = partial(image.tile, column, row, step)
        return image_response_if_changed(request, image.stamp, tile)

    return await short_response(request, workspace, work)


@router.get("/thumbnail", response_class=Response)
def get_thumbnail(
    request: Request, workspace: OpenWorkspace, tile: Annotated[TileId, Depends()], size: Side = 256
) -> Response:
    """The whole image, or the crop of one of its objects or predictions."""
    [(item, window)] = windows_of(workspace, [tile])
    image = SourceImage(workspace, item)
    key = thumbnail_key(image.stamp, window, size)
    return image_response_if_changed(request, key, partial(image.thumbnail, window, size))


@router.get("/render.png", response_class=Response)
def get_render(
    workspace: OpenWorkspace,
    subject: Subject,
    recipe: EditedRecipe,
    scope: AnchorScope,
    trial: Trial,
    chosen: Chosen,
    layers: Annotated[str, Parameter(description=", ".join(get_args(Layer)))] = _DEFAULT_LAYERS,
    opacity: Annotated[
        float, Parameter(ge=0, le=1, description="The masks' opacity.")
    ] = RenderOptions.opacity,
    scale: Annotated[float, Parameter(gt=0, le=MAX_SCALE)] = 1,
) -> Response:
    """The image with its overlays. `object` limits anchors and heatmap to one object."""
    options = RenderOptions(parse_layers(layers), opacity, scale, chosen, scope, trial)

    def chunks() -> Iterator[bytes]:
        with SpooledTemporaryFile(_CHUNK_BYTES) as png:
            write_png(workspace, subject.item, recipe, options, png)
            png.seek(0)
            yield from iter(partial(png.read, _CHUNK_BYTES), b"")

    rest = chunks()  # the first is made here, so that an error can still be the answer
    return StreamingResponse(chain([next(rest)], rest), media_type="image/png")
