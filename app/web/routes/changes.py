"""What changed from another open dataset to this one, or from its source through its edits."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi import Query as Parameter

from ...changes.comparison import Diff, Kind, compare
from ...changes.edits import around_edit
from ...changes.view import ChangesView, changes_view
from ...core.selection import select
from ...edits.history import with_readable_edits
from ...errors import QueryError
from ...progress import Progress
from ...render.thumbnails import SourceImage
from ...storage.thumbnails import thumbnail_key
from ..bodies import image_response_if_changed
from ..parameters import OpenDatasets, OpenSource, Original, Side, Start
from ..work import long_response, short_response

router = APIRouter(prefix="/api/datasets/{name}", tags=["changes"])

Against = Annotated[str | None, Parameter(description="The open dataset that is the old version.")]


@router.get("/changes", response_model=ChangesView)
async def get_changes(
    request: Request,
    catalogue: OpenDatasets,
    source: OpenSource,
    against: Against = None,
    original: Original = False,
    edit: Annotated[
        str | None, Parameter(description="An edit's ID, for only its changes.")
    ] = None,
    kind: Kind | None = None,
    group: Annotated[str | None, Parameter(description="The name of a group of that kind.")] = None,
    start: Start = 0,
    count: Annotated[int, Parameter(ge=1, le=100)] = 24,
) -> Response:
    """The counts of the changes, and a slice of those of one `kind`, or else of each kind."""

    def work(progress: Progress) -> ChangesView:
        old, new = catalogue.get(against) if against else source, source
        if not (against and original):
            old, new = with_readable_edits(old) if against else old, with_readable_edits(new)

        def compared(report: Progress) -> Diff:
            before, after = around_edit(source, edit) if edit and not against else (old, new)
            return compare(select(before), select(after), report)

        key = "changes", against, edit, old.index.version, new.index.version
        diff = new.cache.get(key, compared, progress)
        return changes_view(diff, (old.index, new.index), kind, group, start, count)

    return await long_response(request, work)


@router.get("/changes/crop", response_class=Response)
async def get_crop(
    request: Request,
    catalogue: OpenDatasets,
    source: OpenSource,
    item: str,
    window: Annotated[str, Parameter(pattern=r"^\d{1,7}(,\d{1,7}){3}$", description="x,y,w,h")],
    against: Against = None,
    size: Side = 256,
) -> Response:
    """A part of one of the source's images, or of one of the other dataset's."""

    def work() -> Response:
        owner = catalogue.get(against) if against else source
        image = SourceImage(owner, owner.index.item_row(item))
        x, y, w, h = map(int, window.split(","))
        if not (w and h and x + w <= image.size_wh[0] and y + h <= image.size_wh[1]):
            raise QueryError(f"The window {window} is not inside image {item}. Give x,y,w,h.")
        key = thumbnail_key(image.stamp, (x, y, w, h), size)
        return image_response_if_changed(request, key, partial(image.thumbnail, (x, y, w, h), size))

    return await short_response(request, source, work)
