"""What a server has said of its files, so that it is not asked twice."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from time import monotonic

import msgspec

from ...errors import DeniedError, RemoteError
from ...progress import Progress, no_progress
from ..blobs import blobs
from ..urls import Url, is_plain
from .request_pool import RequestPool
from .stores import Stamp, Store, store_of

TRUSTED_SECONDS = 300
_DOWN_SECONDS = 30  # after a failure, in which earlier answers are given without a try
_MOST_ANSWERS = 100_000
ALL = math.inf


@dataclass
class Listing:
    """The names in one remote folder, as far as it was listed."""

    files: dict[str, Stamp] = field(default_factory=dict)  # by name
    folders: set[str] = field(default_factory=set)
    is_complete: bool = False
    is_unlistable: bool = False  # the server does not list it
    denial: DeniedError | None = None
    odd: int = 0  # names that no file here can have, which are left out
    made: float = 0  # by `time.monotonic`


class Directory:
    """One server's recent answers about its files. Paths are relative to the host."""

    def __init__(self, url: Url) -> None:
        self.url = url
        self.listings: dict[str, Listing] = {}
        self._answers: dict[str, tuple[float, Stamp | None]] = {}
        self._failed = -math.inf

    @property
    def store(self) -> Store:
        return store_of(self.url)

    def list(self, most: Mapping[str, float], progress: Progress = no_progress) -> None:
        """List folders anew, each until it has given that many names."""
        requests = RequestPool(progress, f"listing {self.url}")
        listings = requests.map(lambda folder: self._list(folder, most[folder], requests), [*most])
        for folder, listing in zip(most, listings, strict=True):
            listing.made = monotonic()
            self.listings[folder] = listing

    def _list(self, folder: str, most: float, requests: RequestPool) -> Listing:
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
                if len(listing.files) + len(listing.folders) + listing.odd >= most:
                    break
        except FileNotFoundError:
            listing.is_complete = True
        except DeniedError as error:
            listing.is_unlistable, listing.denial = True, error
        return listing

    def note_failure(self) -> None:
        """Note that the server cannot be reached, so that kept answers are used for a while."""
        self._failed = monotonic()

    def ask(self, path: str) -> Stamp | None:
        """Ask the server for a file's stamp now. Return None if there is no such file."""
        try:
            answer = self.store.stamp(path)
        except FileNotFoundError:
            answer = None
        if len(self._answers) >= _MOST_ANSWERS:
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
        kept = store.get(key)
        try:
            answer = self._recent(path)
        except KeyError:
            if kept and monotonic() - self._failed < _DOWN_SECONDS:
                return msgspec.json.decode(kept, type=Stamp | None)
            try:
                answer = self.ask(path)
            except RemoteError as error:
                if not kept or isinstance(error, DeniedError):
                    raise
                self.note_failure()
                return self.stamp(path)
        if (text := msgspec.json.encode(answer)) != kept:
            store.put({key: text})
        return answer

    def _recent(self, path: str) -> Stamp | None:
        """Raises `KeyError` if there is none. Listing a folder voids earlier answers about it."""
        folder, _, name = path.rpartition("/")
        made, answer = self._answers.get(path, (-math.inf, None))
        if (listing := self.listings.get(folder)) and listing.made >= made:
            if not (listing.is_complete or name in listing.files):
                raise KeyError(path)
            made, answer = listing.made, listing.files.get(name)
        if monotonic() - made >= TRUSTED_SECONDS:
            raise KeyError(path)
        return answer


def joined(folder: str, name: str) -> str:
    """Join a remote folder, which is empty for the top, and a name."""
    return f"{folder}/{name}" if folder else name


def _is_name(folder: str, name: str) -> bool:
    return "/" not in name and is_plain(joined(folder, name))
