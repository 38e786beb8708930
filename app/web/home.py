"""The home page: the datasets that are open, and those that can be got."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..formats.downloads.known import Download
from ..formats.downloads.store import bytes_to_fetch, folder_of, is_begun, is_downloaded
from ..words import amount, counted
from ..workspace import Workspace

# A card has one row of photos, or two rows of images as small as CIFAR's.
_PHOTOS = 3
_PACKED = 12

_State = Literal["absent", "partial", "running", "failed", "ready"]


@dataclass(frozen=True)
class Card:
    name: str
    format: str
    synthetic: bool
    counts: list[str]
    packed: bool
    items: list[str]  # IDs, from all through the dataset


def card(workspace: Workspace) -> Card:
    index = workspace.index
    total = len(index.items)
    packed = index.pixels is not None
    counts = {"image": total, "object": len(index.objects), "split": len(index.split_members)}
    told = [counted(count, noun) for noun, count in counts.items() if count]
    if categories := len(index.categories):
        told.insert(-1, f"{categories:,} categor{'y' if categories == 1 else 'ies'}")
    rows = np.linspace(
        0, total, min(total, _PACKED if packed else _PHOTOS), endpoint=False, dtype=int
    )
    items = [index.item_id(row) for row in rows.tolist()]
    return Card(workspace.name, workspace.format, workspace.synthetic, told, packed, items)


@dataclass(frozen=True)
class DownloadView:
    name: str
    title: str
    about: str
    makers: str
    terms: str
    website: str
    bytes: int
    size: str
    to_fetch: str  # less than `size` after a stop, or if a file is shared with another dataset
    state: _State
    folder: str | None  # once it is ready
    step: str = ""  # while it is running,
    done: float = 0  # with how far it is, from 0 to 1
    failure: str = ""
    open_as: str | None = None  # its name on this server


def download_view(download: Download) -> DownloadView:
    """Describe a download as the disk has it. A server adds whether it is running or has failed."""
    ready = is_downloaded(download)
    left = 0 if ready else bytes_to_fetch(download)
    unready: _State = "partial" if is_begun(download) else "absent"
    return DownloadView(
        name=download.name,
        title=download.title,
        about=download.about,
        makers=download.makers,
        terms=download.terms,
        website=download.website,
        bytes=download.size,
        size=amount(download.size),
        to_fetch=amount(left),
        state="ready" if ready else unready,
        folder=str(folder_of(download)) if ready else None,
    )
