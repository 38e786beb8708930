"""What changed from another open dataset to this one, or from its source through its edits."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi import Query as Parameter

from ...changes.comparison import Diff, Kind, compare, compare_by_ids
from ...changes.view import ChangesView, changes_view
from ...core.selection import select
from ...errors import QueryError
from ...progress import Progress
from ...render.thumbnails import SourceImage
from ...storage.thumbnails import thumbnail_key
from ..bodies import image_response_if_changed
from ..parameters import OpenDatasets, OpenWorkspace, Side, Start
from ..work import long_response, short_response

router = APIRouter(prefix="/api/datasets/{name}", tags=["changes"])

Against = Annotated[str | None, Parameter(description="The open dataset that is the old version.")]


@router.get("/changes", response_model=ChangesView)
async def get_changes(
    request: Request,
    catalogue: OpenDatasets,
    workspace: OpenWorkspace,
    against: Against = None,
    kind: Kind | None = None,
    group: Annotated[str | None, Parameter(description="The name of a group of that kind.")] = None,
    start: Start = 0,
    count: Annotated[int, Parameter(ge=1, le=100)] = 24,
) -> Response:
    """The counts of the changes, and a slice of those of one `kind`, or else of each kind."""

    def work(progress: Progress) -> ChangesView:
        old = catalogue.get(against) if against else workspace.unedited

        def compared(report: Progress) -> Diff:
            if against:
                return compare(select(old), select(workspace), report)
            return compare_by_ids(old, workspace)

        key = "changes", against, old.index.version, workspace.index.version
        return changes_view(workspace.cache.get(key, compared, progress), kind, group, start, count)

    return await long_response(request, work)


@router.get("/changes/crop", response_class=Response)
async def get_crop(
    request: Request,
    catalogue: OpenDatasets,
    workspace: OpenWorkspace,
    item: str,
    window: Annotated[str, Parameter(pattern=r"^\d{1,7}(,\d{1,7}){3}$", description="x,y,w,h")],
    against: Against = None,
    size: Side = 256,
) -> Response:
    """A part of one of the source's images, or of one of the other dataset's."""

    def work() -> Response:
        owner = (catalogue.get(against) if against else workspace).unedited
        image = SourceImage(owner, owner.index.item_row(item))
        x, y, w, h = map(int, window.split(","))
        if not (w and h and x + w <= image.size_wh[0] and y + h <= image.size_wh[1]):
            raise QueryError(f"The window {window} is not inside image {item}. Give x,y,w,h.")
        key = thumbnail_key(image.stamp, (x, y, w, h), size)
        return image_response_if_changed(request, key, partial(image.thumbnail, (x, y, w, h), size))

    return await short_response(request, workspace, work)
