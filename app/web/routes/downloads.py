"""Downloading well-known datasets. A request gives only a name, never a URL or a path."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Request

from ...formats.downloads.known import KNOWN, Download, named
from ..home import DownloadView
from ..parameters import OpenDatasets
from ..tokens import Role

router = APIRouter(prefix="/api/downloads", tags=["downloads"])

Named = Annotated[Download, Depends(named)]

_FOR_READERS = "The download failed. Whoever runs this server can see why."


def _view(request: Request, download: Download) -> DownloadView:
    state = request.app.state
    view: DownloadView = state.downloads.view(download)
    view = replace(view, open_as=state.catalogue.name_of(download))
    if request.state.role is Role.WRITER:
        return view
    return replace(view, folder=None, failure=view.failure and _FOR_READERS)


@router.get("")
def list_downloads(request: Request) -> list[DownloadView]:
    """The well-known datasets, each with the state of its download."""
    return [_view(request, download) for download in KNOWN.values()]


@router.post("/{name}")
def start_download(request: Request, download: Named) -> DownloadView:
    """Start or resume it, and answer at once. The list has its progress."""
    request.app.state.downloads.start(download)
    return _view(request, download)


@router.delete("/{name}")
def cancel_download(request: Request, download: Named) -> DownloadView:
    """Stop it. What has arrived is kept, and so is a complete dataset."""
    request.app.state.downloads.cancel(download)
    return _view(request, download)


@router.post("/{name}/open")
def open_download(request: Request, catalogue: OpenDatasets, download: Named) -> DownloadView:
    """Add it to this server's datasets."""
    catalogue.open_download(download)
    return _view(request, download)
