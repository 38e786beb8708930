"""What the grid is drawn from. Images are asked for by ID, so no request can name a file."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi import Query as Parameter

from ...dataset.query import Mode
from ...errors import NotFoundError
from ...render import thumbnails
from ...sharing.saved.flags import flagged_if_readable
from ...views import browse
from ...views.counts import SelectionView, selection_view
from ...views.selections import selected
from ...views.tile_ids import parse_tile_ids, windows_of
from ..image_responses import image_response, multipart_response
from ..parameters import TAKES_QUERY, Count, Data, JoinedQuery, Side, Start
from ..work import run_short, short_response

router = APIRouter(prefix="/api/datasets/{name}", tags=["grid"])


@router.get("/selection", response_model=SelectionView, openapi_extra=TAKES_QUERY)
async def get_selection(request: Request, data: Data, query: JoinedQuery) -> Response:
    """What the query selects, and what each value of each filter would."""
    return await short_response(request, data, partial(selection_view, data.index, query))


@router.get("/tiles", response_model=list[browse.Tile], openapi_extra=TAKES_QUERY)
async def get_tiles(
    request: Request,
    data: Data,
    query: JoinedQuery,
    mode: Mode = "images",
    start: Start = 0,
    count: Count = 32,
) -> Response:
    """A run of the grid's tiles, with the shapes to draw on them."""

    def work() -> list[browse.Tile]:
        return browse.tiles(data.index, query, mode, start, count, flagged_if_readable(data))

    return await short_response(request, data, work)


@router.get("/thumbnails", response_class=Response)
async def get_thumbnails(
    request: Request,
    data: Data,
    tiles: Annotated[str, Parameter(description="JSON: a list of {item, object, prediction}.")],
    size: Side = 256,
) -> Response:
    """Several thumbnails, as the files of a multipart form."""
    [windows] = await run_short(request, data, [partial(windows_of, data, parse_tile_ids(tiles))])
    works = [
        partial(thumbnails.grid_thumbnail, data, item, window, size) for item, window in windows
    ]
    return multipart_response(await run_short(request, data, works))


@router.get("/sheet", response_class=Response, openapi_extra=TAKES_QUERY)
async def get_sheet(
    request: Request, data: Data, query: JoinedQuery, start: Start = 0, count: Count = 512
) -> Response:
    """A run of CIFAR or MNIST images in one PNG, 32 to a row."""
    if (pixels := data.index.pixels) is None:
        raise NotFoundError("Only CIFAR and MNIST have sheets. Ask for thumbnails instead.")

    def work() -> Response:
        rows = selected(data.index, query).items[start : start + count]
        return image_response(thumbnails.sheet(pixels[rows]))

    return await short_response(request, data, work)
