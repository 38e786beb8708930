"""The grid's data. Images are requested by ID, so no request can name a file."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi import Query as Parameter

from ...browse.counts import SelectionView, selection_view
from ...browse.tiles import Tile, parse_tile_ids, tiles, windows_of
from ...core.query import Mode
from ...errors import NotFoundError
from ...render import thumbnails
from ...storage.thumbnails import Encoded, Window
from ..bodies import image_response, multipart_response
from ..parameters import TAKES_QUERY, Count, LazySelection, OpenWorkspace, Side, Start
from ..work import run_short, short_response

router = APIRouter(prefix="/api/datasets/{name}", tags=["grid"])


@router.get("/selection", response_model=SelectionView, openapi_extra=TAKES_QUERY)
async def get_selection(
    request: Request, workspace: OpenWorkspace, selected: LazySelection
) -> Response:
    """The counts of the selection, and of each value of each filter."""
    return await short_response(request, workspace, lambda: selection_view(selected()))


@router.get("/tiles", response_model=list[Tile], openapi_extra=TAKES_QUERY)
async def get_tiles(
    request: Request,
    workspace: OpenWorkspace,
    selected: LazySelection,
    mode: Mode = "images",
    start: Start = 0,
    count: Count = 32,
    caption: Annotated[str | None, Parameter(description="A field to show on each tile.")] = None,
) -> Response:
    """A slice of the grid's tiles, with the shapes to draw on them."""
    return await short_response(
        request, workspace, lambda: tiles(selected(), mode, start, count, caption)
    )


@router.get("/thumbnails", response_class=Response)
async def get_thumbnails(
    request: Request,
    workspace: OpenWorkspace,
    tiles: Annotated[str, Parameter(description="JSON: a list of {item, object, prediction}.")],
    size: Side = 256,
) -> Response:
    """Several thumbnails, as the files of a multipart form."""
    ids = parse_tile_ids(tiles)

    def look_up() -> list[tuple[int, Window, Encoded | None]]:
        """A turn on a thread takes longer than reading a thumbnail from the cache."""
        return [
            (item, window, thumbnails.ready_thumbnail(workspace, item, window, size))
            for item, window in windows_of(workspace, ids)
        ]

    [found] = await run_short(request, workspace, [look_up])
    works = [
        partial(thumbnails.grid_thumbnail, workspace, item, window, size)
        for item, window, ready in found
        if not ready
    ]
    made = iter(await run_short(request, workspace, works))
    return multipart_response([ready or next(made) for *_, ready in found])


@router.get("/sheet", response_class=Response, openapi_extra=TAKES_QUERY)
async def get_sheet(
    request: Request,
    workspace: OpenWorkspace,
    selected: LazySelection,
    start: Start = 0,
    count: Count = 512,
) -> Response:
    """A slice of the CIFAR or MNIST images in one PNG, 32 to a row."""
    if (pixels := workspace.index.pixels) is None:
        raise NotFoundError("Only CIFAR and MNIST have sheets. Ask for thumbnails instead.")

    def work() -> Response:
        rows = selected().items[start : start + count]
        return image_response(thumbnails.sheet(pixels[rows]))

    return await short_response(request, workspace, work)
