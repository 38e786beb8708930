"""Whether the remote files that a dataset was read from have changed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from ..cache import digest
from ..urls import Url
from .directory import ALL, Directory, Listing
from .request_pool import RequestPool
from .stores import PAGE, Stamp


@dataclass(frozen=True)
class Watch:
    """What the remote files were like when they were read, to compare with later."""

    folders: Mapping[str, str]  # what each held, as `_summary` puts it
    files: Mapping[str, Stamp]  # those in no such folder
    suffixes: tuple[str, ...]  # of the files that count in the folders
    is_tree: bool  # subfolders count too
    requests: int  # that one look takes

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
        apart = {
            path: stamp
            for path, stamp in files.items()
            if path.rpartition("/")[0] not in listings or not path.lower().endswith(suffixes)
        }
        summaries = {f: _summary(own, suffixes, is_tree) for f, own in listings.items()}
        pages = sum(len(own.files) // PAGE + 1 for own in listings.values())
        return cls(summaries, apart, suffixes, is_tree, pages + len(apart))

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
