"""JSON about datasets, selections and pictures."""

from dataclasses import dataclass

from fastapi import APIRouter

from ..dataset.query import Mode
from ..errors import NotFoundError
from ..sharing.saved.flags import flagged_if_readable
from ..views import browse
from ..views.item import ItemView, item_view
from ..views.overview import DatasetView, describe
from ..views.records import RecordField, record_fields
from .parameters import TAKES_QUERY, Count, Data, Filter, Open, Start, Subject

router = APIRouter(prefix="/api/datasets", tags=["data"])


@dataclass(frozen=True)
class Status:
    changed: bool


@router.get("")
def list_datasets(catalogue: Open) -> list[str]:
    return catalogue.names


@router.get("/{name}")
def get_dataset(data: Data) -> DatasetView:
    return describe(data)


@router.get("/{name}/status")
def get_status(catalogue: Open, name: str, version: str | None = None) -> Status:
    """Whether the source has changed since the given version was read."""
    latest = catalogue.get(name)
    return Status(
        version not in (None, latest.version, latest.index.version) or catalogue.has_changed(name)
    )


@router.post("/{name}/reload")
def reload_dataset(catalogue: Open, name: str) -> DatasetView:
    return describe(catalogue.reload(name))


@router.get("/{name}/selection", openapi_extra=TAKES_QUERY)
def get_selection(data: Data, query: Filter) -> browse.SelectionView:
    return browse.selection_view(data.index, query)


@router.get("/{name}/tiles", openapi_extra=TAKES_QUERY)
def get_tiles(
    data: Data, query: Filter, mode: Mode = "images", start: Start = 0, count: Count = 32
) -> list[browse.Tile]:
    return browse.tiles(data.index, query, mode, start, count, flagged_if_readable(data))


@router.get("/{name}/place", openapi_extra=TAKES_QUERY)
def get_place(data: Data, query: Filter, subject: Subject, mode: Mode = "images") -> browse.Place:
    return browse.place(data.index, query, mode, subject.item, subject.object, subject.prediction)


@router.get("/{name}/item", openapi_extra=TAKES_QUERY)
def get_item(data: Data, query: Filter, subject: Subject) -> ItemView:
    return item_view(data, browse.selected(data.index, query), subject.item)


@router.get("/{name}/records/{number}")
def get_record(data: Data, number: int) -> list[RecordField]:
    if not 0 <= number < len(data.index.records):
        raise NotFoundError(f"There is no record {number}.")
    return record_fields(data.index, number)
