"""Recognise a dataset at a URL, by recognising its mirror while that is filled step by step."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from ...core.source import Source
from ...errors import DatasetError, DeniedError, RemoteError
from ...progress import Progress
from ...storage.cache import LOCK, cache_folder, digest, temporary_folder, trim, unusable_folder
from ...storage.decoding import IMAGE_SUFFIXES
from ...storage.files import mount, unmirrored
from ...storage.remote.mirror import Held, Mirror
from ...storage.remote.watch import Watch
from ...storage.urls import Url
from ..coco.layout import is_named_as_coco, json_files, may_be_coco
from ..naming import split_in
from ..recognition import recognise, recognise_early
from ..searching import SeveralDatasetsError
from ..yolo.config import NAMES_SUFFIXES, YAML_SUFFIXES
from .survey import Survey

T = TypeVar("T")
_Attempt = Callable[[Path, bool], T]
"""Opens a mirror below a cache folder; the flag says whether to ask the server for changes."""

MOST_SEARCHED = 20_000  # names, where a sample shows no dataset
_KIND = "mirrors"
_LOOSE = ("yolo", "voc", "folders")
_LOOSE_SUFFIXES = (*IMAGE_SUFFIXES, *YAML_SUFFIXES, *NAMES_SUFFIXES, ".txt", ".xml", ".csv")
_IDENTIFYING_SUFFIXES = {
    "",
    ".json",
    ".txt",
    ".xml",
    ".data",
    ".npz",
    ".parquet",
    ".csv",
    *YAML_SUFFIXES,
}
_SAMPLES = 100  # of each suffix in a folder, which recognition may look into
_MOST_SAMPLES = 2000
_NEVER_READ = (*IMAGE_SUFFIXES, ".zip", ".7z", ".rar")


def recognise_remote(path: Path | Url, images: Path | Url | None, progress: Progress) -> Source:
    """Recognise a dataset whose path, images or both are at a URL, and mount their mirrors."""

    def recognise_in(cache: Path, updating: bool) -> Source:
        surveys, local = [], []
        for place, key in ((path, (str(path),)), (images, (str(path), str(images)))):
            if isinstance(place, Url):
                mirror = Mirror(place, cache / _KIND / digest(*key))
                surveys.append(Survey(mirror, progress, is_images=len(key) > 1))
                place = mirror.given
            local.append(place)
        assert local[0]
        filling = _Filling(surveys, local[0], local[1], progress)
        with _brought_up_to_date([survey.mirror for survey in surveys], filling.fill, updating):
            return filling.source or recognise(local[0], local[1])

    return _online_or_cached(recognise_in)


def mirrored_file(url: Url, progress: Progress) -> Path:
    """Fetch one whole file into a mirror of its own, and return its local path."""

    def fetch_to(cache: Path, updating: bool) -> Path:
        mirror = Mirror(url, cache / _KIND / digest("file", str(url)))

        def fill() -> None:
            Survey(mirror, progress).locate(alone=True)
            mirror.fetch([mirror.given], Held.WHOLE, progress)
            mirror.coverage.watch = Watch.over(mirror.directory, [], mirror.stamps, ())

        with _brought_up_to_date([mirror], fill, updating):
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
def _brought_up_to_date(
    mirrors: Sequence[Mirror], fill: Callable[[], None], updating: bool
) -> Iterator[None]:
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
            raise DatasetError(unmirrored(str(error), mirrors)) from None
        if any(mirror.has_grown for mirror in mirrors):  # a mirror that is locked stays
            trim(cache_folder(), mirrors[0].home, kinds=[_KIND])


class _Filling:
    """Lists and fetches more and more of a URL, until its mirror is recognised and complete."""

    def __init__(
        self, surveys: list[Survey], path: Path, images: Path | None, progress: Progress
    ) -> None:
        self._surveys = surveys
        self._path = path
        self._images = images
        self._progress = progress
        self.source: Source | None = None

    def fill(self) -> None:
        for survey in self._surveys:
            survey.locate()
            survey.glance()
        if not self._path.name.lower().endswith(_NEVER_READ):
            self._fetch([self._path], Held.WHOLE)
        if self._path.is_dir():
            pickles = [file for name in ("train", "test") if (file := self._path / name).is_file()]
            self._look_into([*json_files(self._path), *pickles])
        source = self._settled(recognise_early) if self._path.exists() else None
        self.source = source or self._search()
        for survey in self._surveys:
            survey.mirror.coverage.watch = _watch_over(survey.mirror, self.source)

    def _search(self) -> Source:
        for survey in self._surveys:
            survey.sample()
        self._look_into_samples()
        try:
            source = self._settled(recognise)
        except SeveralDatasetsError:
            raise
        except DatasetError:
            tops = [(each, each.mirror.local(each.mirror.coverage.top)) for each in self._surveys]
            if not sum(survey.list_below(top, MOST_SEARCHED) for survey, top in tops):
                raise
            self._look_into_samples()
            source = self._settled(recognise)
        assert source
        return source

    def _settled(self, recogniser: Callable[[Path, Path | None], Source | None]) -> Source | None:
        """What is recognised once all that it reads is there. Each fetch may change the answer."""
        while source := recogniser(self._path, self._images):
            if source.format in _LOOSE and self._list_all(source.root):
                self._look_into_samples()
            elif not (
                self._fetch(source.files, Held.WHOLE)
                or self._fetch(source.further_files(), Held.WHOLE)
            ):
                break
        return source

    def _list_all(self, root: Path) -> bool:
        folders = [root, *filter(None, [self._images])]
        news = [each.list_below(folder) for each in self._surveys for folder in folders]
        return any(news)

    def _look_into_samples(self) -> None:
        folders = [files for survey in self._surveys for files in survey.files(_may_identify)]
        named = [file for files in folders for file in files if _is_named(file)]
        samples: list[Path] = []
        for files in folders:
            for suffix in sorted({file.suffix for file in files}):
                samples += [file for file in files if file.suffix == suffix][:_SAMPLES]
        self._look_into([*named, *samples][:_MOST_SAMPLES])

    def _look_into(self, files: Sequence[Path]) -> None:
        files = [file for file in files if not is_named_as_coco(file)]
        self._fetch(files, Held.ENDS)
        unclear = [file for file in files if file.suffix.lower() == ".json" and may_be_coco(file)]
        self._fetch(unclear, Held.WHOLE)

    def _fetch(self, files: Sequence[str | Path], held: Held) -> bool:
        news = [each.mirror.fetch(files, held, self._progress) for each in self._surveys]
        return any(news)


def _may_identify(name: str) -> bool:
    suffix = os.path.splitext(name)[1].lower()  # noqa: PTH122
    return not name.startswith(".") and (
        suffix in _IDENTIFYING_SUFFIXES or name.endswith(NAMES_SUFFIXES)
    )


def _is_named(file: Path) -> bool:
    """A list of classes or of a split's images, which may come after any number of labels."""
    return file.name.endswith((*NAMES_SUFFIXES, *YAML_SUFFIXES)) or split_in(file.stem) == file.stem


def _watch_over(mirror: Mirror, source: Source) -> Watch:
    """A format with a file for each image is watched whole, and any other where its files are."""
    directory, is_loose = mirror.directory, source.format in _LOOSE
    paths = map(mirror.remote, [*source.files, *([] if is_loose else source.further_files())])
    read = {path: mirror.stamps[path] for path in paths if path and path in mirror.stamps}
    if is_loose:
        tops = [source.root, *filter(None, [source.images])]
        folders = [f for f in directory.listings if any(map(mirror.local(f).is_relative_to, tops))]
        return Watch.over(directory, folders, read, _LOOSE_SUFFIXES, is_tree=True)
    suffixes = tuple({Path(path).suffix.lower() or Path(path).name.lower() for path in read})
    return Watch.over(directory, {path.rpartition("/")[0] for path in read}, read, suffixes)
