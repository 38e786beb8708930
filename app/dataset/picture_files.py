"""Find a picture's file from the name in its record, without ever leaving the dataset."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath, PureWindowsPath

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
        return names


class PictureFolder:
    """The folder that holds one split's pictures."""

    def __init__(self, folder: Path, dataset_root: Path) -> None:
        self.folder = folder.resolve()
        self._bounds = (self.folder, dataset_root.resolve())

    def find(self, name: PictureName) -> tuple[Path, str | None]:
        """Return the file, with a note if it was found by its base name alone."""
        if path := self._exact(name):
            return self._inside(path), None
        if name.is_stale or not os.path.isdir(self.folder / name.path.parent):  # noqa: PTH112
            namesakes = self._by_base_name.get(name.path.name, [])
            if len(namesakes) == 1:
                place = namesakes[0].relative_to(self.folder).as_posix()
                note = f"{name.path} is not in the image folder; {place} is shown in its place."
                return self._inside(namesakes[0]), note
            if namesakes:
                raise DatasetError(
                    f"{name.path} is missing, and {len(namesakes)} other files are named "
                    f'{name.path.name}. Correct "file_name".'
                )
        raise DatasetError(
            f"{name.path} is not in the folder {self.folder.name}. "
            "Put it there, or give the right folder with --images."
        )

    def holds(self, name: PictureName) -> bool:
        return self._exact(name) is not None

    def holds_by_base_name(self, name: PictureName) -> bool:
        return len(name.path.parts) > 1 and os.path.isfile(self.folder / name.path.name)  # noqa: PTH113

    def _exact(self, name: PictureName) -> Path | None:
        for spelling in name.spellings():
            path = Path(os.path.normpath(self.folder / spelling))
            # os.path's tests, unlike pathlib's, answer False for names that no file can have.
            if self._within(path) and os.path.isfile(path):  # noqa: PTH113
                return path
        return None

    def _within(self, path: Path) -> bool:
        return any(path.is_relative_to(bound) for bound in self._bounds)

    def _inside(self, path: Path) -> Path:
        if not self._within(target := path.resolve()):
            raise DatasetError(
                f"{path.name} is a link that leads out of the dataset's folder, and is not "
                "followed. Give the folder that it leads to with --images."
            )
        return target

    @cached_property
    def _by_base_name(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for folder, _, names in os.walk(self.folder):
            for name in names:
                found[name].append(Path(folder, name))
        return found


def choose_folder(
    candidates: Sequence[Path], dataset_root: Path, file_names: pa.Array, urls: pa.Array
) -> PictureFolder | None:
    """Return the first candidate that holds the most of an even sample of the pictures."""
    rows = range(0, len(file_names), len(file_names) // _SAMPLES + 1)
    names = [PictureName(file_names[row].as_py(), urls[row].as_py()) for row in rows]
    folders = [PictureFolder(path, dataset_root) for path in candidates if path.is_dir()]
    for holds in (PictureFolder.holds, PictureFolder.holds_by_base_name):
        hits = [sum(holds(folder, name) for name in names) for folder in folders]
        if any(hits):
            return folders[hits.index(max(hits))]
    return None
