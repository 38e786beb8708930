"""The map. Its points are the rows of the index, so a million of them need no IDs."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi import Query as Parameter

from ...browse.tiles import TileId
from ...core.query import Mode
from ...errors import NotFoundError
from ...render import thumbnails
from ...similarity import view
from ...similarity.embeddings import Level, count_of
from ...similarity.projection import projection
from ...workspace import Workspace
from ..bodies import multipart_response
from ..parameters import TAKES_QUERY, LazySelection, OpenWorkspace, Side
from ..work import long_response, run_long, run_short

router = APIRouter(prefix="/api/datasets/{name}", tags=["map"])

_LEVELS: dict[Mode, Level] = {"images": "image", "objects": "object"}


@router.get("/embedding", response_model=view.EmbeddingView)
async def get_embedding(
    request: Request, workspace: OpenWorkspace, mode: Mode = "images"
) -> Response:
    """Which embedding is in use, once it has been computed."""
    return await long_response(request, partial(view.embedding_view, workspace, _LEVELS[mode]))


@router.get("/map", response_model=int)
async def get_map(request: Request, workspace: OpenWorkspace, mode: Mode = "images") -> Response:
    """The number of the map's points, once it has been computed."""
    return await long_response(
        request, lambda progress: len(projection(workspace, _LEVELS[mode], progress))
    )


@router.get("/map/points", response_class=Response)
async def get_points(
    request: Request, workspace: OpenWorkspace, mode: Mode = "images", rough: bool = False
) -> Response:
    """Each point's x and y as little-endian uint16, or 65535 if it has no embedding."""
    content = await run_long(request, partial(view.map_points, workspace, _LEVELS[mode], rough))
    return Response(content, media_type="application/octet-stream")


@router.get("/map/marks", response_model=view.MapMarks, openapi_extra=TAKES_QUERY)
async def get_marks(
    request: Request,
    selected: LazySelection,
    mode: Mode = "images",
    colour: Annotated[str, Parameter(description="A field to group by.")] = "category",
) -> Response:
    """Which points pass the filter, and each one's group."""
    return await long_response(
        request, lambda progress: view.map_marks(selected(), _LEVELS[mode], colour, progress)
    )


@router.get("/map/tile")
def get_tile(workspace: OpenWorkspace, row: int, mode: Mode = "images") -> TileId:
    """The IDs of one point."""
    index, item = workspace.index, _item_of(workspace, mode, row)
    return TileId(index.item_id(item), index.object_id(row) if mode == "objects" else None)


@router.get("/map/thumbnails", response_class=Response)
async def get_thumbnails(
    request: Request,
    workspace: OpenWorkspace,
    row: Annotated[list[int], Parameter(max_length=64)],
    mode: Mode = "images",
    size: Side = 96,
) -> Response:
    """The thumbnails of several points, as the files of a multipart form."""
    window = thumbnails.crop_window if mode == "objects" else thumbnails.whole_window
    items = [_item_of(workspace, mode, each) for each in row]
    works = [
        partial(thumbnails.grid_thumbnail, workspace, item, window(workspace.index, each), size)
        for item, each in zip(items, row, strict=True)
    ]
    return multipart_response(await run_short(request, workspace, works))


def _item_of(workspace: Workspace, mode: Mode, row: int) -> int:
    if not 0 <= row < (count := count_of(workspace.index, _LEVELS[mode])):
        raise NotFoundError(f"The map has no point {row}. It has {count:,}, numbered from 0.")
    return int(workspace.index.object_items[row]) if mode == "objects" else row
