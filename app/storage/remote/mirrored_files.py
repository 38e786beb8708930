"""The remote side of `Files`: a path in a mirror is answered for by the server."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...progress import Progress, no_progress
from ..files import Files, ImageFile, Namesakes, R, T
from ..letter_case import folded
from .directory import ALL, Listing, joined
from .fetching import RemoteFile
from .request_pool import RequestPool
from .stores import PAGE

if TYPE_CHECKING:
    from .mirror import Mirror

_MOST_ASKED = 4  # folders that are each asked for a name, before they are listed instead
_NAMES_A_REQUEST = 200  # that may be listed to spare one file a request of its own


class MirroredFiles(Files):
    """Access to the files behind one mirror, whose local copies may be empty."""

    def __init__(self, mirror: "Mirror") -> None:
        self._mirror, self._directory = mirror, mirror.directory

    def file(self, path: str) -> ImageFile | None:
        remote = self._mirror.remote(path)
        if not remote or not self._may_be_folder(remote.rpartition("/")[0]):
            return None
        stamp = self._directory.stamp(remote)
        return stamp and RemoteFile(self._mirror.url.at(remote), stamp)

    def listed(self, path: str) -> ImageFile | None:
        """Trust the folder's listing, however old it is by now."""
        if (remote := self._mirror.remote(path)) and (stamp := self._directory.listed(remote)):
            return RemoteFile(self._mirror.url.at(remote), stamp)
        return self.file(path)

    def map(
        self, work: Callable[[T], R], items: Sequence[T], progress: Progress | None = None
    ) -> list[R]:
        return RequestPool(progress or no_progress).map(work, items)

    def may_be_folder(self, path: Path) -> bool:
        remote = self._mirror.remote(path)
        return remote is not None and self._may_be_folder(remote)

    def _may_be_folder(self, folder: str) -> bool:
        """Return True unless a folder above it was listed whole, and lacks that name."""
        mirror = self._mirror
        while folder not in mirror.coverage.listed and len(folder) > len(mirror.coverage.top):
            parent = folder.rpartition("/")[0]
            if parent in mirror.coverage.listed:
                return folder in self._directory.listings or super().may_be_folder(
                    mirror.local(folder)
                )
            folder = parent
        return True

    def relist(self, paths: Iterable[str], progress: Progress) -> None:
        """Learn the present stamps of many files, a page of them with each request."""
        wanted = Counter(p.rpartition("/")[0] for p in map(self._mirror.remote, paths) if p)
        most = {folder: count * _NAMES_A_REQUEST for folder, count in wanted.items()}
        self._directory.list({f: n for f, n in most.items() if self._may_be_folder(f)}, progress)

    def namesakes(self, folder: Path, is_foreign: Callable[[str], bool]) -> Namesakes:
        """Ask a few large folders for each name rather than list them: they may hold millions."""
        top = self._mirror.remote(folder)
        found: dict[str, list[str]] = {}
        unfinished: list[str] = []
        level = [] if top is None else [top]
        while level:
            listings = self._listed(level, PAGE)
            if len(unfinished) + sum(not each.is_complete for each in listings) > _MOST_ASKED:
                listings = self._listed(level, ALL)
            below = []
            for own, listing in zip(level, listings, strict=True):
                unfinished += [] if listing.is_complete else [own]
                for name in listing.files if listing.is_complete else ():
                    found.setdefault(folded(name), []).append(joined(own, name))
                below += [joined(own, name) for name in listing.folders if not is_foreign(name)]
            level = sorted(below)

        def named(name: str) -> list[str]:
            asked = (str(self._mirror.local(joined(own, name))) for own in unfinished)
            listed = (str(self._mirror.local(path)) for path in found.get(folded(name), []))
            return [*listed, *filter(self.file, asked)]

        return named

    def _listed(self, folders: list[str], most: float) -> list[Listing]:
        known = self._directory.listings
        due = (f for f in folders if f not in known or (most == ALL and not known[f].is_complete))
        self._directory.list(dict.fromkeys(due, most))
        return [self._directory.listings[folder] for folder in folders]
