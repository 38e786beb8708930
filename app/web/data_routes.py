"""JSON about datasets as wholes."""

from dataclasses import dataclass

from fastapi import APIRouter

from ..views.overview import DatasetView, describe
from .parameters import Data, Open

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
