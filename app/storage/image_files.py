"""Find an image's file from the name in its record, without ever leaving the dataset."""

import os
import re
import stat
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from unicodedata import normalize

import pyarrow as pa

from ..errors import DatasetError, DeniedError
from .files import LOCAL, BaseNameIndex, Files, ImageFile, LocalFile, files_at
from .letter_case import folded, matches_below, without_hash

_SAMPLES = 24
_NOT_PLAIN = re.compile(r"[\\:]|(^|/)\.{0,2}(/|$)")


@dataclass(frozen=True)
class ImageName:
    """A record's `file_name`, and its URL, whose last two parts may also name the file."""

    file_name: str | None
    url: str | None

    @property
    def path(self) -> PurePosixPath:
        """The name, or else the URL, with forward slashes."""
        return PurePosixPath((self.file_name or self.url or "").replace("\\", "/"))

    @property
    def is_stale(self) -> bool:
        """Whether the name is absolute or climbs out of its folder."""
        path = PureWindowsPath(self.file_name or "")
        return bool(path.anchor) or ".." in path.parts

    def spellings(self) -> list[str]:
        """Return the relative paths under which the file may lie, the likeliest first."""
        names = [str(self.path)] if self.file_name else []
        if self.url:
            tail = self.url.split("?")[0].split("/")
            names += ["/".join(tail[-2:]), tail[-1]]
        # macOS and its archives decompose accents; other systems compose them.
        forms = [normalize(form, name) for name in names for form in ("NFC", "NFD")]
        return list(dict.fromkeys([*names, *forms]))


@dataclass(frozen=True)
class FolderHints:
    """Where one split's images may be."""

    roots: Sequence[Path]  # no file outside these is read
    likely: Sequence[Path]  # of several that hold the images, the first is right
    possible: Sequence[Path]  # of several that hold them, none is known to be right
    trees: Sequence[Path]  # searched at any depth
    is_other_split: Callable[[str], bool]  # whether a folder's name is that of another split
    # By its name, an image that has no file but lies inside an annotation file.
    embedded: Callable[[str], ImageFile | None] = lambda name: None


@dataclass(frozen=True)
class ImageFolder:
    """The folder that holds one split's images."""

    folder: Path
    hints: FolderHints
    # Whether another record has the same name, as a function such as `folded` gives it.
    is_name_shared: Callable[[ImageName, Callable[[str], str]], bool]
    nested: bool = False  # the images lie in subfolders that their names do not give

    def find(self, name: ImageName) -> tuple[ImageFile, str | None]:
        """Return the file, with a note if it is not where its name says."""
        if file := self._find_plain(name.file_name):
            return file, None
        if file := self._exact(name):
            return self._inside(file), None
        if others := self._other_spellings(name):
            places = [Path(each).relative_to(self.folder).as_posix() for each in others]
            if len(others) > 1:
                raise DatasetError(
                    f"{name.path} is not in the folder {self.folder.name}, and both {places[0]} "
                    f'and {places[1]} are spelt like it. Correct "file_name".'
                )
            if file := self._files.file(others[0]):
                note = f"{name.path} is spelt {places[0]} on the disk, so a loader may miss it."
                return self._inside(file), note
        parent = self.folder / name.path.parent
        if self.nested or name.is_stale or not self._is_folder(parent):
            candidates = self._by_base_name(name)
            if len(candidates) == 1 and (file := self._files.file(candidates[0])):
                place = Path(candidates[0]).relative_to(self.folder).as_posix()
                note = f"{name.path} is not in the image folder; {place} is shown in its place."
                is_plain = str(name.path) == Path(place).name
                return self._inside(file), None if is_plain else note
            if candidates[1:]:
                raise DatasetError(
                    f"{name.path} is not in the folder {self.folder.name}, and {len(candidates)} "
                    f'files below it are named {name.path.name}. Correct "file_name".'
                )
        raise DatasetError(
            f"{name.path} is not in the folder {self.folder.name}. "
            "Put it there, or give the right folder with --images."
        )

    def holds(self, name: ImageName) -> bool:
        """Return whether the image seems to be here, without checking where links lead."""
        if self._exact(name) or len(self._other_spellings(name)) == 1:
            return True
        if self.nested:
            return len(self._by_base_name(name)) == 1
        bare = ImageName(name.path.name, None)
        return len(name.path.parts) > 1 and bool(self._exact(bare) or self._other_spellings(bare))

    def places(self, name: ImageName) -> Iterator[str]:
        """Yield the paths inside the dataset that the name may stand for."""
        for spelling in name.spellings():
            path = os.path.normpath(os.path.join(self.folder, spelling))  # noqa: PTH118
            if path.startswith(self._roots):
                yield path

    def _find_plain(self, file_name: str | None) -> ImageFile | None:
        """Find a plain name with no link on its way, in one system call for each part."""
        if not file_name or self._files is not LOCAL or _NOT_PLAIN.search(file_name):
            return None
        path = self._real_folder
        try:
            for part in file_name.split("/"):
                path = f"{path}{os.sep}{part}"
                status = os.lstat(path)
                if stat.S_ISLNK(status.st_mode):
                    return None
        except (OSError, ValueError):
            return None
        return LocalFile.of(path, status) if stat.S_ISREG(status.st_mode) else None

    def _exact(self, name: ImageName) -> ImageFile | None:
        file = first_file(self._files, self.places(name))
        return file or self.hints.embedded(name.file_name or "")

    def _other_spellings(self, name: ImageName) -> list[str]:
        """The paths that differ from a name in letter case, or that lack its hash."""
        for key in (folded, _unhashed):
            found = (matches_below(self.folder, key(spelling)) for spelling in name.spellings())
            if paths := next(filter(None, found), []):
                return [] if self.is_name_shared(name, key) else paths
        return []

    def _by_base_name(self, name: ImageName) -> Sequence[str]:
        """The files at any depth that have its base name, or else have it spelt otherwise."""
        for key in (folded, _unhashed):
            if found := self._base_names(key(name.path.name)):
                exact = [path for path in found if Path(path).name == name.path.name]
                return exact or ([] if self.is_name_shared(name, key) else found)
        return []

    def _is_folder(self, path: Path) -> bool:
        """A remote folder that was listed in part is taken to have only the subfolders seen."""
        return LOCAL.may_be_folder(path) and self._files.may_be_folder(path)

    def _inside(self, file: ImageFile) -> ImageFile:
        if not isinstance(file, LocalFile):
            return file
        if not (target := os.path.realpath(file.path)).startswith(self._real_roots):
            raise DatasetError(
                f"{file.name} is a link that leads out of the dataset's folder, and is not "
                f"followed. To allow it, give --images {Path(target).parent}"
            )
        return LocalFile(target, file.changes)

    @property
    def _files(self) -> Files:
        """It is looked up each time, since each opening of a URL mounts its mirror anew."""
        return files_at(self.folder)

    @cached_property
    def _roots(self) -> tuple[str, ...]:
        return _prefixes([self.folder, *self.hints.roots])

    @cached_property
    def _real_folder(self) -> str:
        return os.path.realpath(self.folder).rstrip(os.sep)

    @cached_property
    def _real_roots(self) -> tuple[str, ...]:
        return _prefixes([root.resolve() for root in (self.folder, *self.hints.roots)])

    @cached_property
    def _base_names(self) -> BaseNameIndex:
        return self._files.index_base_names(self.folder, self.hints.is_other_split)


def _prefixes(folders: Sequence[Path]) -> tuple[str, ...]:
    return tuple(f"{str(folder).rstrip(os.sep)}{os.sep}" for folder in folders)


def first_file(files: Files, paths: Iterable[str]) -> ImageFile | None:
    """Return the file at the first of the paths that has one.

    A server that hides its names denies those that it lacks, so a denial is raised only if no path
    has a file.
    """
    denial = None
    for path in paths:
        try:
            if file := files.file(path):
                return file
        except DeniedError as error:
            denial = denial or error
    if denial:
        raise denial
    return None


def _unhashed(name: str) -> str:
    """Uploads of one name may lie in several of Label Studio's folders, so those do not count."""
    bare = without_hash(name := name.replace("\\", "/"))
    return folded(bare.rpartition("/")[2] if bare != name else name)


def _count_spellings(file_names: pa.Array, key: Callable[[str], str]) -> Counter[str]:
    names = {normalize("NFC", name) for name in file_names.to_pylist() if name}
    return Counter(map(key, names))


class _NameSample:
    """An even sample of a split's image names, by which candidate folders are tested."""

    def __init__(self, hints: FolderHints, file_names: pa.Array, urls: pa.Array) -> None:
        rows = range(0, len(file_names), len(file_names) // _SAMPLES + 1)
        self.names = [ImageName(file_names[row].as_py(), urls[row].as_py()) for row in rows]
        self.denials: list[DeniedError] = []
        self.most = 0  # of the names that a folder holds
        self.chosen: list[ImageFolder] = []
        self._hints = hints
        uses = cache(partial(_count_spellings, file_names))
        self._is_name_shared = lambda name, key: uses(key)[key(name.file_name or "")] > 1

    def compare(self, paths: Sequence[Path], nested: bool = False, ties: bool = False) -> None:
        """Choose the first folder that holds more than any before or, with `ties`, all such."""
        if self.most == len(self.names):
            return
        distinct: dict[Path, Path] = {}
        for path in paths:
            if files_at(path).may_be_folder(path):
                distinct.setdefault(path.resolve(), path)
        before = self.most
        for path in distinct.values():
            folder = ImageFolder(path, self._hints, self._is_name_shared, nested)
            if (hits := self._count_found(folder)) > self.most:
                self.most, self.chosen = hits, [folder]
            elif ties and hits == self.most > before:
                self.chosen.append(folder)
            if self.most == len(self.names) and not ties:
                break

    def is_in(self, folder: ImageFolder, name: ImageName) -> bool:
        """Return whether the folder holds the image. A denial is noted, and counts as no."""
        try:
            return folder.holds(name)
        except DeniedError as error:
            self.denials.append(error)
            return False

    def _count_found(self, folder: ImageFolder) -> int:
        ask = partial(files_at(folder.folder).map, partial(self.is_in, folder))
        is_guess = not LOCAL.may_be_folder(folder.folder)  # on a server that lists nothing
        if is_guess and not any(ask(self.names[:: _SAMPLES // 3])):
            return 0
        return sum(ask(self.names))


def choose_folder(hints: FolderHints, file_names: pa.Array, urls: pa.Array) -> ImageFolder:
    """Return the folder that holds the most of an even sample of the images.

    Raises:
        DatasetError: None holds any, or there is no telling which of several is meant.
    """
    sample = _NameSample(hints, file_names, urls)
    sample.compare(hints.likely)
    sample.compare(hints.possible, ties=True)
    # A few missing images are no reason to search a bucket.
    many_missing = 2 * sample.most <= len(sample.names)
    sample.compare([t for t in hints.trees if many_missing or files_at(t) is LOCAL], nested=True)

    if not (chosen := sample.chosen):
        if sample.denials:
            raise sample.denials[0]
        raise DatasetError("No folder with the images was found. Give it with --images.")
    if len(chosen) > 1:
        raise DatasetError(
            f"Both {chosen[0].folder.name} and {chosen[1].folder.name} hold images of these "
            "names. Open this split's file, and give its folder with --images."
        )
    # A folder is of no use if every image in it is a link that may not be followed.
    errors = []
    for name in filter(partial(sample.is_in, chosen[0]), sample.names):
        try:
            chosen[0].find(name)
        except DatasetError as error:
            errors.append(error)
        else:
            return chosen[0]
    raise errors[0]
