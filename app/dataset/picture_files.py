"""Find a picture's file from the name in its record, without ever leaving the dataset."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

# os.path's tests, unlike pathlib's, answer False for names that no file can have.
from os.path import isdir, isfile
from pathlib import Path, PurePosixPath, PureWindowsPath
from unicodedata import normalize

import pyarrow as pa

from ..errors import DatasetError

_SAMPLES = 24


@dataclass(frozen=True)
class PictureName:
    """A record's `file_name`, and its URL, whose last two parts may also name the file."""

    file_name: str | None
    url: str | None

    @property
    def path(self) -> PurePosixPath:
        return PurePosixPath((self.file_name or self.url or "").replace("\\", "/"))

    @property
    def is_stale(self) -> bool:
        """Whether the name is absolute or climbs out of its folder."""
        path = PureWindowsPath(self.file_name or "")
        return bool(path.anchor) or ".." in path.parts

    def spellings(self) -> list[str]:
        names = [str(self.path)] if self.file_name else []
        if self.url:
            tail = self.url.split("?")[0].split("/")
            names += ["/".join(tail[-2:]), tail[-1]]
        # macOS and its archives decompose accents; other systems compose them.
        forms = [normalize(form, name) for name in names for form in ("NFC", "NFD")]
        return list(dict.fromkeys([*names, *forms]))


@dataclass(frozen=True)
class FolderHints:
    """Where one split's pictures may be."""

    roots: Sequence[Path]  # no file outside these is read
    likely: Sequence[Path]  # of several that hold the pictures, the first is right
    possible: Sequence[Path]  # of several that hold them, none is known to be right
    trees: Sequence[Path]  # searched at any depth
    is_foreign: Callable[[str], bool]  # whether a folder's name is that of another split


@dataclass(frozen=True)
class PictureFolder:
    """The folder that holds one split's pictures."""

    folder: Path
    hints: FolderHints
    nested: bool = False  # the pictures lie in subfolders that their names do not give

    def find(self, name: PictureName) -> tuple[Path, str | None]:
        """Return the file, with a note if it is not where its name says."""
        if path := self._exact(name):
            return self._inside(path), None
        if self.nested or name.is_stale or not isdir(self.folder / name.path.parent):
            namesakes = self._by_base_name.get(name.path.name, [])
            if len(namesakes) == 1:
                place = namesakes[0].relative_to(self.folder).as_posix()
                note = f"{name.path} is not in the image folder; {place} is shown in its place."
                return self._inside(namesakes[0]), note if len(name.path.parts) > 1 else None
            if namesakes:
                raise DatasetError(
                    f"{name.path} is not in the folder {self.folder.name}, and {len(namesakes)} "
                    f'files below it are named {name.path.name}. Correct "file_name".'
                )
        raise DatasetError(
            f"{name.path} is not in the folder {self.folder.name}. "
            "Put it there, or give the right folder with --images."
        )

    def holds(self, name: PictureName) -> bool:
        if self._exact(name):
            return True
        if self.nested:
            return len(self._by_base_name.get(name.path.name, [])) == 1
        return len(name.path.parts) > 1 and isfile(self.folder / name.path.name)

    def _exact(self, name: PictureName) -> Path | None:
        for spelling in name.spellings():
            path = Path(os.path.normpath(self.folder / spelling))
            if _within(path, [self.folder, *self.hints.roots]) and isfile(path):
                return path
        return None

    def _inside(self, path: Path) -> Path:
        if not _within(target := path.resolve(), self._real_roots):
            raise DatasetError(
                f"{path.name} is a link that leads out of the dataset's folder, and is not "
                f"followed. To allow it, give --images {target.parent}"
            )
        return target

    @cached_property
    def _real_roots(self) -> list[Path]:
        return [root.resolve() for root in (self.folder, *self.hints.roots)]

    @cached_property
    def _by_base_name(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for folder, subfolders, names in os.walk(self.folder):
            subfolders[:] = [name for name in subfolders if not self.hints.is_foreign(name)]
            for name in names:
                found[name].append(Path(folder, name))
        return found


def _within(path: Path, roots: Sequence[Path]) -> bool:
    return any(path.is_relative_to(root) for root in roots)


def choose_folder(hints: FolderHints, file_names: pa.Array, urls: pa.Array) -> PictureFolder:
    """Return the folder that holds the most of an even sample of the pictures.

    Raises:
        DatasetError: None holds any, or there is no telling which of several is meant.
    """
    rows = range(0, len(file_names), len(file_names) // _SAMPLES + 1)
    names = [PictureName(file_names[row].as_py(), urls[row].as_py()) for row in rows]

    def best(paths: Sequence[Path], nested: bool = False) -> tuple[int, list[PictureFolder]]:
        existing = {path.resolve(): path for path in reversed(paths) if isdir(path)}.values()
        folders = [PictureFolder(path, hints, nested) for path in paths if path in existing]
        hits = [sum(map(folder.holds, names)) for folder in folders]
        most = max(hits, default=0)
        return most, [folder for folder, own in zip(folders, hits, strict=True) if own == most]

    most, chosen = best(hints.likely)
    chosen = chosen[:1]
    if most < len(names) and (other := best(hints.possible))[0] > most:
        most, chosen = other
    if most < len(names) and (deeper := best(hints.trees, nested=True))[0] > most:
        most, chosen = deeper[0], deeper[1][:1]
    if not most:
        raise DatasetError("No folder with the pictures was found. Give it with --images.")
    if len(chosen) > 1:
        raise DatasetError(
            f"Both {chosen[0].folder.name} and {chosen[1].folder.name} hold pictures of these "
            "names. Open this split's file, and give its folder with --images."
        )
    refusals = []
    for name in filter(chosen[0].holds, names):
        try:
            chosen[0].find(name)
        except DatasetError as error:
            refusals.append(error)
        else:
            return chosen[0]
    raise refusals[0]
