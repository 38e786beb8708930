"""The open datasets: their descriptions, and reloading them."""

from dataclasses import dataclass

from fastapi import APIRouter

from ...browse.overview import DatasetView, describe
from ...edits.history import with_readable_edits
from ..parameters import OpenDatasets, OpenWorkspace

router = APIRouter(prefix="/api/datasets", tags=["data"])


@dataclass(frozen=True)
class Status:
    changed: bool


@router.get("")
def list_datasets(catalogue: OpenDatasets) -> list[str]:
    """The names of the open datasets."""
    return catalogue.names


@router.get("/{name}")
def get_dataset(workspace: OpenWorkspace) -> DatasetView:
    """A dataset's counts, splits and categories."""
    return describe(workspace)


@router.get("/{name}/status")
def get_status(catalogue: OpenDatasets, name: str, version: str | None = None) -> Status:
    """Whether the source has changed since the given version was read."""
    latest = catalogue.get(name)
    is_reloaded = version not in (None, latest.version, latest.without_runs().version)
    return Status(changed=is_reloaded or catalogue.has_changed(name))


@router.post("/{name}/reload")
def reload_dataset(catalogue: OpenDatasets, name: str) -> DatasetView:
    """Read the dataset again if its files have changed."""
    return describe(with_readable_edits(catalogue.reload(name)))
