"""A server's listings and stamps, cached to save requests, and the check for changes in them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from time import monotonic
from typing import Self

import msgspec

from ...errors import DeniedError, RemoteError
from ...progress import Progress, no_progress
from ..blobs import blobs
from ..cache import digest
from ..urls import Url, is_plain
from .stores import PAGE, RequestPool, Stamp, Store, store_of

TRUSTED_SECONDS = 300
_DOWN_SECONDS = 30  # after a failure, cached stamps are used for this long without a request
_MAX_ANSWERS = 100_000
ALL = math.inf


@dataclass
class Listing:
    """The names in one remote folder, as far as it was listed."""

    files: dict[str, Stamp] = field(default_factory=dict)  # by name
    folders: set[str] = field(default_factory=set)
    is_complete: bool = False
    is_unlistable: bool = False  # the server does not list it
    denial: DeniedError | None = None
    odd: int = 0  # the number of names that no local file can have
    listed_at: float = 0  # by `time.monotonic`


class Directory:
    """One server's recent answers about its files. Paths are relative to the host."""

    def __init__(self, url: Url) -> None:
        self.url = url
        self.listings: dict[str, Listing] = {}
        self._answers: dict[str, tuple[float, Stamp | None]] = {}
        self._failed_at = -math.inf

    @property
    def store(self) -> Store:
        return store_of(self.url)

    def list(self, limits: Mapping[str, float], progress: Progress = no_progress) -> None:
        """List folders again, each until it has given its limit of names."""
        requests = RequestPool(progress, f"listing {self.url}")
        listings = requests.map(
            lambda folder: self._list(folder, limits[folder], requests), [*limits]
        )
        for folder, listing in zip(limits, listings, strict=True):
            listing.listed_at = monotonic()
            self.listings[folder] = listing

    def _list(self, folder: str, limit: float, requests: RequestPool) -> Listing:
        listing = Listing(is_unlistable=not self.store.can_list)
        try:
            for page in self.store.pages(folder) if self.store.can_list else ():
                files = {name: own for name, own in page.files.items() if _is_name(folder, name)}
                folders = [name for name in page.folders if _is_name(folder, name)]
                listing.files |= files
                listing.folders.update(folders)
                listing.odd += len(page.files) + len(page.folders) - len(files) - len(folders)
                listing.is_complete = page.is_last
                requests.advance()
                if len(listing.files) + len(listing.folders) + listing.odd >= limit:
                    break
        except FileNotFoundError:
            listing.is_complete = True
        except DeniedError as error:
            listing.is_unlistable, listing.denial = True, error
        return listing

    def note_failure(self) -> None:
        """Note that the server cannot be reached, so that cached stamps are used for a while."""
        self._failed_at = monotonic()

    def ask(self, path: str) -> Stamp | None:
        """Ask the server for a file's stamp now. Return None if there is no such file."""
        try:
            answer = self.store.stamp(path)
        except FileNotFoundError:
            answer = None
        if len(self._answers) >= _MAX_ANSWERS:
            self._answers = {}
        self._answers[path] = monotonic(), answer
        return answer

    def listed(self, path: str) -> Stamp | None:
        """Return a file's stamp from its folder's listing, however old that is."""
        folder, _, name = path.rpartition("/")
        return self.listings[folder].files.get(name) if folder in self.listings else None

    def stamp(self, path: str) -> Stamp | None:
        """Return a recent stamp or, while the server cannot be reached, the last one it gave."""
        store, key = blobs("stamps"), str(self.url.at(path))
        cached = store.get(key)
        try:
            answer = self._recent(path)
        except KeyError:
            if cached and monotonic() - self._failed_at < _DOWN_SECONDS:
                return msgspec.json.decode(cached, type=Stamp | None)
            try:
                answer = self.ask(path)
            except RemoteError as error:
                if not cached or isinstance(error, DeniedError):
                    raise
                self.note_failure()
                return self.stamp(path)
        if (text := msgspec.json.encode(answer)) != cached:
            store.put({key: text})
        return answer

    def _recent(self, path: str) -> Stamp | None:
        """Return the latest answer or listed stamp, or raise `KeyError` if it is too old."""
        folder, _, name = path.rpartition("/")
        asked_at, answer = self._answers.get(path, (-math.inf, None))
        if (listing := self.listings.get(folder)) and listing.listed_at >= asked_at:
            if not (listing.is_complete or name in listing.files):
                raise KeyError(path)
            asked_at, answer = listing.listed_at, listing.files.get(name)
        if monotonic() - asked_at >= TRUSTED_SECONDS:
            raise KeyError(path)
        return answer


def joined(folder: str, name: str) -> str:
    """Join a remote folder, which is empty for the top, and a name."""
    return f"{folder}/{name}" if folder else name


def _is_name(folder: str, name: str) -> bool:
    return "/" not in name and is_plain(joined(folder, name))


@dataclass(frozen=True)
class Watch:
    """The state of the remote files when they were read, to notice later changes."""

    folders: Mapping[str, str]  # the `_summary` of each
    files: Mapping[str, Stamp]  # the files that lie in none of those folders
    suffixes: tuple[str, ...]  # of the files that count in the folders
    is_tree: bool  # subfolders count too
    requests: int  # that `has_changed` makes

    @classmethod
    def over(
        cls,
        directory: Directory,
        folders: Iterable[str],
        files: Mapping[str, Stamp],
        suffixes: tuple[str, ...],
        is_tree: bool = False,
    ) -> Self:
        """Watch those of `folders` that were listed whole, and each other file by itself."""
        listings = {
            f: own for f in folders if (own := directory.listings.get(f)) and own.is_complete
        }
        single = {
            path: stamp
            for path, stamp in files.items()
            if path.rpartition("/")[0] not in listings or not path.lower().endswith(suffixes)
        }
        summaries = {f: _summary(own, suffixes, is_tree) for f, own in listings.items()}
        pages = sum(len(own.files) // PAGE + 1 for own in listings.values())
        return cls(summaries, single, suffixes, is_tree, pages + len(single))

    def has_changed(self, url: Url) -> bool:
        """Ask the server again, and return whether anything differs."""
        now = Directory(url)
        now.list(dict.fromkeys(self.folders, ALL))
        stamps = RequestPool().map(now.ask, list(self.files))
        return stamps != list(self.files.values()) or any(
            own.is_complete and _summary(own, self.suffixes, self.is_tree) != self.folders[folder]
            for folder, own in now.listings.items()
        )


def _summary(listing: Listing, suffixes: tuple[str, ...], is_tree: bool) -> str:
    files = sorted(each for each in listing.files.items() if each[0].lower().endswith(suffixes))
    return digest(files, sorted(listing.folders) if is_tree else None)
