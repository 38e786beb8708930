"""Recognise a dataset at a URL, by recognising its mirror while that is filled step by step."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from ...core.source import Source
from ...errors import DatasetError, DeniedError, RemoteError
from ...progress import Progress
from ...storage.cache import LOCK, cache_folder, digest, temporary_folder, trim, unusable_folder
from ...storage.decoding import IMAGE_SUFFIXES
from ...storage.files import mount, restore_urls
from ...storage.remote.directory import Watch
from ...storage.remote.mirror import Extent, Mirror
from ...storage.urls import Url
from ..coco.layout import is_named_as_coco, json_files, may_be_coco
from ..naming import split_in
from ..recognition import recognise, recognise_early
from ..registry import SUFFIXES
from ..searching import SeveralDatasetsError
from ..yolo.config import NAMES_SUFFIXES, YAML_SUFFIXES
from .listing import Lister

T = TypeVar("T")
_Attempt = Callable[[Path, bool], T]
"""Opens a mirror in a cache folder. The second argument says whether to update it first."""

_MAX_SEARCHED = 20_000  # names to list if no dataset is recognised in a sample
_KIND = "mirrors"
_SAMPLES = 100  # files of each suffix in a folder, which recognition may read
_MAX_SAMPLES = 2000
_NEVER_READ = (*IMAGE_SUFFIXES, ".zip", ".7z", ".rar")


def recognise_remote(path: Path | Url, images: Path | Url | None, progress: Progress) -> Source:
    """Recognise a dataset whose path, images or both are at a URL, and mount their mirrors."""

    def recognise_in(cache: Path, updating: bool) -> Source:
        listers, local = [], []
        for place, key in ((path, (str(path),)), (images, (str(path), str(images)))):
            if isinstance(place, Url):
                mirror = Mirror(place, cache / _KIND / digest(*key))
                listers.append(Lister(mirror, progress, is_images=len(key) > 1))
                place = mirror.given
            local.append(place)
        assert local[0]
        filler = _MirrorFiller(listers, local[0], local[1], progress)
        with _updated([lister.mirror for lister in listers], filler.fill, updating):
            return filler.source or recognise(local[0], local[1])

    return _online_or_cached(recognise_in)


def mirrored_file(url: Url, progress: Progress) -> Path:
    """Fetch one whole file into a mirror of its own, and return its local path."""

    def fetch_to(cache: Path, updating: bool) -> Path:
        mirror = Mirror(url, cache / _KIND / digest("file", str(url)))

        def fill() -> None:
            Lister(mirror, progress).locate(alone=True)
            mirror.fetch([mirror.given], Extent.WHOLE, progress)
            mirror.coverage.watch = Watch.over(mirror.directory, [], mirror.stamps, ())

        with _updated([mirror], fill, updating):
            return mirror.given

    return _online_or_cached(fetch_to)


def _online_or_cached(attempt: _Attempt[T]) -> T:
    """Bring the mirror up to date or, if the server cannot be reached, use it as it is."""
    try:
        return _online(attempt)
    except RemoteError as error:
        if not isinstance(error, DeniedError):
            with suppress(_NotCachedError, OSError):
                return attempt(cache_folder(), False)
        raise DatasetError(str(error)) from None


def _online(attempt: _Attempt[T]) -> T:
    with suppress(OSError):
        return attempt(cache_folder(), True)
    try:
        return attempt(temporary_folder(), True)
    except OSError as error:
        raise unusable_folder(cache_folder(), error) from error


class _NotCachedError(Exception):
    """No earlier opening has left all that is needed."""


@contextmanager
def _updated(mirrors: Sequence[Mirror], fill: Callable[[], None], updating: bool) -> Iterator[None]:
    with ExitStack() as locks:
        try:
            if updating:
                for mirror in mirrors:
                    mirror.root.mkdir(parents=True, exist_ok=True)
                    locks.enter_context(FileLock(mirror.home / LOCK))
                    mirror.begin()
                fill()
            for mirror in mirrors:
                if updating:
                    mirror.finish()
                elif mirror.resume():
                    mirror.is_offline = True
                    mirror.directory.note_failure()
                else:
                    raise _NotCachedError
                mount(mirror)
            yield
        except DatasetError as error:
            raise DatasetError(restore_urls(str(error), mirrors)) from None
        if any(mirror.has_grown for mirror in mirrors):  # a mirror that is locked stays
            trim(cache_folder(), mirrors[0].home, kinds=[_KIND])


@dataclass
class _MirrorFiller:
    """Lists and fetches more and more of a URL, until its mirror is recognised and complete."""

    listers: list[Lister]
    path: Path
    images: Path | None
    progress: Progress
    source: Source | None = None

    def fill(self) -> None:
        for lister in self.listers:
            lister.locate()
            lister.list_annotations()
        if not self.path.name.lower().endswith(_NEVER_READ):
            self._fetch([self.path], Extent.WHOLE)
        if self.path.is_dir():
            pickles = [file for name in ("train", "test") if (file := self.path / name).is_file()]
            self._fetch_ends([*json_files(self.path), *pickles])
        source = self._recognise_fully(recognise_early) if self.path.exists() else None
        self.source = source or self._search()
        for lister in self.listers:
            lister.mirror.coverage.watch = _watch_over(lister.mirror, self.source)

    def _search(self) -> Source:
        for lister in self.listers:
            lister.list_sample()
        self._fetch_samples()
        try:
            source = self._recognise_fully(recognise)
        except SeveralDatasetsError:
            raise
        except DatasetError:
            tops = [(each, each.mirror.local(each.mirror.coverage.top)) for each in self.listers]
            if not sum(lister.list_below(top, _MAX_SEARCHED) for lister, top in tops):
                raise
            self._fetch_samples()
            source = self._recognise_fully(recognise)
        assert source
        return source

    def _recognise_fully(
        self, recogniser: Callable[[Path, Path | None], Source | None]
    ) -> Source | None:
        """Recognise and fetch in turn until nothing is missing. A fetch may change the format."""
        while source := recogniser(self.path, self.images):
            if self._list_more(source):
                self._fetch_samples()
            elif not (
                self._fetch(source.files, Extent.WHOLE)
                or self._fetch(source.further_files(), Extent.WHOLE)
            ):
                break
        return source

    def _list_more(self, source: Source) -> bool:
        """List the folders that may hold more of the dataset. Return whether that took requests."""
        if not source.file_per_image:
            return self.listers[0].list_unannotated(source.files)
        folders = [source.root, *filter(None, [self.images])]
        changes = [each.list_below(folder) for each in self.listers for folder in folders]
        return any(changes)

    def _fetch_samples(self) -> None:
        folders = [files for lister in self.listers for files in lister.files(_may_identify)]
        named = [file for files in folders for file in files if _is_named(file)]
        samples: list[Path] = []
        for files in folders:
            for suffix in sorted({file.suffix for file in files}):
                samples += [file for file in files if file.suffix == suffix][:_SAMPLES]
        self._fetch_ends([*named, *samples][:_MAX_SAMPLES])

    def _fetch_ends(self, files: Sequence[Path]) -> None:
        files = [file for file in files if not is_named_as_coco(file)]
        self._fetch(files, Extent.ENDS)
        unclear = [file for file in files if file.suffix.lower() == ".json" and may_be_coco(file)]
        self._fetch(unclear, Extent.WHOLE)

    def _fetch(self, files: Sequence[str | Path], extent: Extent) -> bool:
        changes = [each.mirror.fetch(files, extent, self.progress) for each in self.listers]
        return any(changes)


def _may_identify(name: str) -> bool:
    suffix = os.path.splitext(name)[1].lower()  # noqa: PTH122
    return not name.startswith(".") and suffix in ("", *SUFFIXES)


def _is_named(file: Path) -> bool:
    """Whether a file lists the classes or a split's images. Any number of labels may precede it."""
    return file.name.endswith((*NAMES_SUFFIXES, *YAML_SUFFIXES)) or split_in(file.stem) == file.stem


def _watch_over(mirror: Mirror, source: Source) -> Watch:
    """A format with a file for each image is watched whole, and any other where its files are."""
    directory, per_image = mirror.directory, source.file_per_image
    paths = map(mirror.remote, [*source.files, *([] if per_image else source.further_files())])
    read = {path: mirror.stamps[path] for path in paths if path and path in mirror.stamps}
    if per_image:
        tops = [source.root, *filter(None, [source.images])]
        folders = [f for f in directory.listings if any(map(mirror.local(f).is_relative_to, tops))]
        return Watch.over(directory, folders, read, (*IMAGE_SUFFIXES, *SUFFIXES), is_tree=True)
    suffixes = tuple({Path(path).suffix.lower() or Path(path).name.lower() for path in read})
    return Watch.over(directory, {path.rpartition("/")[0] for path in read}, read, suffixes)
