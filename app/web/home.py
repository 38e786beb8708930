"""The home page: the datasets that are open, and those that can be downloaded."""

import threading
from dataclasses import dataclass, replace
from typing import Literal

from ..errors import AnchorscopeError
from ..formats.downloads.getting import get_dataset
from ..formats.downloads.known import Download
from ..formats.downloads.store import bytes_to_fetch, folder_of, is_downloaded, is_partly_downloaded
from ..words import amount, counted
from ..workspace import Workspace
from .work import AbandonedError

_UNEXPECTED = "The download failed. See the server’s terminal for the cause."
# A card has one row of photos, or two rows of images as small as CIFAR's.
_PHOTOS = 3
_PACKED = 12

_State = Literal["absent", "partial", "running", "failed", "ready"]


def card(workspace: Workspace) -> dict[str, object]:
    """What `home.html` shows of a dataset. Its `ids` are of images spread evenly over it."""
    index = workspace.index
    total, packed = len(index.items), index.pixels is not None
    counts = {"image": total, "object": len(index.objects), "split": len(index.split_members)}
    phrases = [counted(count, noun) for noun, count in counts.items() if count]
    if categories := len(index.categories):
        phrases.insert(-1, f"{categories:,} categor{'y' if categories == 1 else 'ies'}")
    if workspace.runs:
        phrases.append(counted(len(workspace.runs), "run"))
    shown = min(total, _PACKED if packed else _PHOTOS)
    ids = [index.item_id(k * total // shown) for k in range(shown)]
    return {"dataset": workspace, "counts": phrases, "packed": packed, "ids": ids}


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
    missing: _State = "partial" if is_partly_downloaded(download) else "absent"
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
        state="ready" if ready else missing,
        folder=str(folder_of(download)) if ready else None,
    )


@dataclass
class _Job:
    step: str = "starting"
    done: float = 0
    running: bool = True
    failure: str = ""


class Downloads:
    """The server's downloads, with at most one job for each dataset."""

    def __init__(self) -> None:
        self._jobs: dict[str, _Job] = {}
        self._starting = threading.Lock()

    def start(self, download: Download) -> None:
        with self._starting:
            job = self._jobs.get(download.name)
            if job is None or not job.running:
                job = self._jobs[download.name] = _Job()
                # A daemon, so that Ctrl+C need not wait for it. What it has so far is kept.
                threading.Thread(target=self._run, args=[download, job], daemon=True).start()

    def cancel(self, download: Download) -> None:
        """The job stops when it next reports. Until then, a new one waits for its lock."""
        self._jobs.pop(download.name, None)

    def view(self, download: Download) -> DownloadView:
        # The job is read first: one that ends in between is then seen as ready, never as absent.
        job = replace(self._jobs.get(download.name) or _Job(running=False))
        view = download_view(download)
        if view.state == "ready":
            return view
        if job.running:
            return replace(view, state="running", step=job.step, done=job.done)
        return replace(view, state="failed", failure=job.failure) if job.failure else view

    def _run(self, download: Download, job: _Job) -> None:
        def report(step: str, done: float) -> None:
            if self._jobs.get(download.name) is not job:
                raise AbandonedError
            job.step, job.done = step, done

        try:
            get_dataset(download.name, progress=report)
        except AnchorscopeError as error:
            job.failure = str(error)
        except Exception:
            job.failure = _UNEXPECTED
            raise
        finally:
            job.running = False
