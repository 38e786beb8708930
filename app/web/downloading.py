"""Downloads that the server runs. They belong to no request, so they outlive the page."""

import threading
from dataclasses import dataclass, replace

from ..errors import AnchorscopeError
from ..formats.downloads.getting import get_dataset
from ..formats.downloads.known import Download
from .home import DownloadView, download_view
from .work import AbandonedError

_UNFORESEEN = "The download failed. The server’s terminal says why."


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
            job.failure = _UNFORESEEN
            raise
        finally:
            job.running = False
