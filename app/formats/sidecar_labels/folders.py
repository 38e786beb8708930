"""The folders in which people keep images and annotation files, and what may be read there."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from unicodedata import normalize

from ...errors import DatasetError
from ...storage.decoding import IMAGE_SUFFIXES
from ...storage.letter_case import on_disk
from ..export_marks import is_export_folder
from ..naming import is_shown, is_split_folder, shared_listings, split_in, split_rank
from ..text import check_size, plain_head

MAX_FILE_BYTES = 16 << 20
ANNOTATION_FOLDER = re.compile(
    r"(voc|xml|yolo)?[-_]?(annotations?|labels?)([-_](voc|xml|yolo))?|annots?|annos?|anns?|xmls?"
    r"|jsons?|labelme|label_2|labeltxt(-v[\d.]+)?|annfiles",
    re.I,
)
_IMAGE_FOLDER = re.compile(r"(jpeg|png)?images?|imgs?|pictures|photos|obj|image_2", re.I)
VOC_ROOT = re.compile(rb"<annotation[\s>]")
_ONLY_AT_THE_TOP = ("ImageSets", "data.yaml", "dataset.yaml", "obj.data")
_DEPTH = 3
_SAMPLES = 32  # of each folder's files
_MAX_TRIES = 1024  # to find that many which are not empty


@lru_cache(maxsize=1024)
def split_of(name: str) -> str | None:
    """Return the split that a folder is named after, or None. CVAT writes `obj_train_data`."""
    bare = re.sub(r"^obj_|[-_](labels|annotations|xmls?|imgs?)$", "", name.lower())
    return split_in(bare) if is_split_folder(Path(bare)) else None


@lru_cache(maxsize=4096)
def is_usual(name: str) -> bool:
    """Whether a folder's name says only what kind of file it holds, or of which split."""
    return bool(
        ANNOTATION_FOLDER.fullmatch(name) or _IMAGE_FOLDER.fullmatch(name) or split_of(name)
    )


def split_and_subfolders(name: str) -> tuple[int, tuple[str, ...]]:
    """Return the rank of a file's split, and the folders above it that have no usual name."""
    return _split_and_subfolders(name.rpartition("/")[0])


@lru_cache(maxsize=1024)
def _split_and_subfolders(folder: str) -> tuple[int, tuple[str, ...]]:
    parts = normalize("NFC", folder).split("/")
    split = next(filter(None, map(split_of, parts)), None)
    return split_rank(split), tuple(part for part in parts if part and not is_usual(part))


def contents(folder: Path | str) -> tuple[list[str], list[str]]:
    """Return the names of a folder's subfolders, and of its files; none if it cannot be read."""
    folders: list[str] = []
    files: list[str] = []
    with suppress(OSError, ValueError), os.scandir(folder) as found:
        for entry in found:
            with suppress(OSError):
                (folders if entry.is_dir() else files).append(entry.name)
    return sorted(filter(is_shown, folders)), files


class Tree:
    """A dataset's folder, with the usual ones in it. No file outside these and `images` is read."""

    def __init__(self, root: Path, images: Path | None) -> None:
        self.root, self.images = root, images
        self.tops = [root, *filter(None, [images])]
        self._listings = shared_listings.get({})
        self._stems: dict[Path, set[str]] = {}
        self._admitted: dict[str, bool] = {}  # by folder
        self._prefixes = [f"{top}{os.sep}".replace(os.sep * 2, os.sep) for top in self.tops]

    @classmethod
    def around(cls, folder: Path, images: Path | None) -> "Tree":
        """Return the tree that a folder like `labels` or `images/val` is part of, or its own."""
        own = cls(folder, images)
        if not is_usual(folder.name):
            return own
        root, splits = folder, any(split_of(each.name) for each in own.folders[1:])
        for _ in range(_DEPTH):
            is_top = any(os.path.lexists(root / name) for name in _ONLY_AT_THE_TOP)
            if is_top or not is_usual(root.name) or (splits and split_of(root.name)):
                break
            root, splits = root.parent, splits or bool(split_of(root.name))
        wider = own if root == folder else cls(root, images)
        return own if wider._is_export_in(root, folder.name) and folder.parent == root else wider

    def listed(self, folder: Path) -> tuple[list[str], list[str]]:
        """Do as `contents` does, once for each folder."""
        if folder not in self._listings:
            self._listings[folder] = contents(folder)
        return self._listings[folder]

    @cached_property
    def folders(self) -> list[Path]:
        """The root, and then those with usual names. Any of them may be a link."""
        found, level = [self.root], [self.root]
        for _ in range(_DEPTH):
            level = [
                folder / name
                for folder in level
                for name in self.listed(folder)[0]
                if self._enters(folder, name)
                and not folder.resolve().is_relative_to((folder / name).resolve())
            ]
            found += level
        return found

    def _enters(self, folder: Path, name: str) -> bool:
        return is_usual(name) and not self._is_export_in(folder, name)

    def _is_export_in(self, folder: Path, name: str) -> bool:
        """Whether a folder that is named as a split is an export.

        Where each split is a whole dataset, one that copies another's images has leaked instead.
        """
        around = folder if any(map(ANNOTATION_FOLDER.fullmatch, self.listed(folder)[0])) else None
        return bool(split_of(name)) and is_export_folder(folder / name, around)

    @cached_property
    def links(self) -> list[Path]:
        """Those of `folders` that are symbolic links."""
        return [folder for folder in self.folders[1:] if folder.is_symlink()]

    @property
    def top_folders(self) -> list[Path]:
        """Those of `folders` from which a walk that follows no link reaches all but the root."""
        return [top for top in self.folders[1:] if top.parent == self.root or top in self.links]

    def files_in(self, folder: Path, suffixes: tuple[str, ...]) -> list[str]:
        """Return the paths of the files directly in a folder that have one of the suffixes."""
        names = [name for name in self.listed(folder)[1] if name.lower().endswith(suffixes)]
        return [f"{folder}{os.sep}{name}" for name in sorted(filter(is_shown, names))]

    def _has_image_beside(self, file: str) -> bool:
        """Return whether an image of a file's stem lies in its folder."""
        if (folder := Path(file).parent) not in self._stems:
            images = self.files_in(folder, IMAGE_SUFFIXES)
            self._stems[folder] = {normalize("NFC", each).rpartition(".")[0] for each in images}
        return normalize("NFC", file).rpartition(".")[0] in self._stems[folder]

    def is_placed_as_labels(self, file: str) -> bool:
        """Return whether a file lies in a folder of labels, or beside an image of its stem."""
        folders = self.relative(file).split("/")[:-1]
        return any(map(ANNOTATION_FOLDER.fullmatch, folders)) or self._has_image_beside(file)

    def samples(self, suffix: str, part: Path) -> Iterator[tuple[str, bytes]]:
        """Yield a few files of each folder that are not empty, each with its `head`.

        Where `part` is a split's folder, the files of other splits are left out.
        """
        wanted = self.split_at(f"{part}{os.sep}")
        for folder in self.folders:
            if wanted and self.split_at(f"{folder}{os.sep}") != wanted:
                continue
            inner = [] if folder == self.root else self.listed(folder)[0][:3]
            for each in (folder, *(folder / name for name in inner if not is_usual(name))):
                files = self.files_in(each, (suffix,))[:_MAX_TRIES]
                heads = ((file, head) for file in files if (head := self.head(file)))
                yield from islice(heads, _SAMPLES)

    def has_voc(self, part: Path) -> bool:
        """Return whether any of the `samples` of XML is a VOC annotation."""
        return any(VOC_ROOT.search(head) for _, head in self.samples(".xml", part))

    def relative(self, file: Path | str) -> str:
        """Return a file's path from the root, or else from `images`, with forward slashes."""
        text = str(file)
        for prefix in self._prefixes:
            if text.startswith(prefix):
                return text[len(prefix) :].replace(os.sep, "/")
        return text.replace(os.sep, "/")

    def on_disk(self, path: str) -> str:
        """Return a path in the tree as the disk spells it, if only its letter case differs."""
        top = next((top for top in self.tops if top in Path(path).parents), None)
        return str(on_disk(top, Path(path).relative_to(top).as_posix())) if top else path

    def split_at(self, file: str) -> str | None:
        """Return the split that one of the folders above a file is named after, or None."""
        return next(filter(None, map(split_of, self.relative(file).split("/")[:-1])), None)

    def admits(self, file: str) -> bool:
        """Whether this is a plain file, and no link leads out of the dataset on the way to it."""
        try:
            mode = os.lstat(file).st_mode
            if stat.S_ISLNK(mode):
                file = os.path.realpath(file)
                mode = os.lstat(file).st_mode
        except (OSError, ValueError):
            return False
        folder = file.rpartition(os.sep)[0]
        if folder not in self._admitted:
            real = Path(os.path.realpath(folder))
            self._admitted[folder] = any(map(real.is_relative_to, self._real_roots))
        return stat.S_ISREG(mode) and self._admitted[folder]

    def read(self, file: Path | str, limit: int = MAX_FILE_BYTES) -> bytes:
        """Return a file's bytes, or raise `DatasetError` if it is not admitted or too large."""
        name = self.relative(file)
        if not self.admits(str(file)):
            raise DatasetError(
                f"{name}: this is not a plain file inside the dataset's folder. "
                "Put one there or, for a link, give the folder that it leads to with --images."
            )
        try:
            with open(file, "rb", buffering=0) as stream:  # noqa: PTH123
                check_size(name, os.fstat(stream.fileno()).st_size, limit)
                return stream.readall()
        except OSError as error:
            raise DatasetError(
                f"{name}: it cannot be read ({error.strerror}). Check its permissions."
            ) from error

    def head(self, file: Path | str, size: int = 4096) -> bytes:
        """Return the `plain_head` of a file, or nothing if it is not admitted."""
        return plain_head(file, size) if self.admits(str(file)) else b""

    @cached_property
    def _real_roots(self) -> list[Path]:
        return [folder.resolve() for folder in (*self.tops, *self.links)]
