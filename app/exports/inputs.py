"""What a command reads, and the dataset around that. No output may replace any of it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..attributes.columns import Joined
from ..core.predictions import Run
from ..core.source import Source
from ..errors import DatasetError
from ..formats.export_marks import is_export, is_untouched_json
from ..formats.naming import split_in, subfolders
from ..formats.recognition import recognise
from ..formats.sidecar_labels.folders import is_usual
from ..storage.cache import cache_folder, digest
from ..storage.decoding import IMAGE_SUFFIXES, image_size
from ..storage.files import LocalFile, mirrors_of
from ..workspace import Workspace

_OWN = "this is one of the dataset's own files. Give another name."
_AROUND = (
    "this may be one of the dataset's own files: it lies in the dataset's folder, and is no "
    "earlier export or has been edited. Give another name, or delete it first."
)
_AMONG_IMAGES = "in this folder it would become one of the dataset's images. Give another folder."
_LINK_DEPTH = 3  # as in images/train/a.jpg


@dataclass(frozen=True)
class Inputs:
    """A dataset with its predictions, and the files that recipes were read from.

    Files are compared by their identity on the disk, so links and capitals change nothing.
    """

    workspace: Workspace | None = None
    recipe_files: Sequence[Path] = ()

    def harm_from(self, path: Path) -> str | None:
        """Return why a file may not be written at this path, or None if it may."""
        if _is_among(path, self.recipe_files):
            return "the recipe is read from this file. Give another name."
        if self.workspace is None:
            return None
        if any(_is_of_run(path, run) for run in self.workspace.runs):
            return "the predictions are read from here. Give another name."
        if (joined := self.workspace.attached(Joined)) and _is_among(path, joined.paths):
            return "attributes are read from this file. Give another name."
        if self.workspace.format == "arrays":  # held in memory
            return None
        if path.exists() and (harm := _harm_of_replacing(path, self.workspace)):
            return harm
        return _AMONG_IMAGES if _would_be_an_image(path, self.workspace) else None

    def harm_from_folder(self, path: Path) -> str | None:
        """Return why a new folder may not be made at this path, or None if it may."""
        if (workspace := self.workspace) is None or workspace.format == "arrays":
            return None
        if any(run.path.is_dir() and _lies_in(path, run.path) for run in workspace.runs):
            return "the predictions are read from here. Give another folder."
        if _is_in_dataset(path, workspace.source) and not _is_only_beside(path, workspace):
            return f"this lies in the dataset's folder. Give one outside {workspace.source.root}."
        return None


def _is_only_beside(path: Path, workspace: Workspace) -> bool:
    """A file such as `mnist.npz` may lie in any folder, which does not become the dataset's."""
    source = workspace.source
    if not (source.path.is_file() and source.path.parent == source.root) or source.file_per_image:
        return False
    if workspace.index.pixels is not None:
        return True
    with suppress(DatasetError):
        return not _lies_in(path, Path(str(workspace.pixel_source.file(0))).parent)
    return True


def is_untouched_export(file: Path) -> bool:
    """Return whether a file is an export that nobody has changed, so that it holds nobody's work.

    JSON has its own checksum. A table has no place for one, so the cache notes the other kinds.
    """
    with suppress(OSError):
        if file.suffix.lower() == ".json":
            return is_export(file) and is_untouched_json(file)
        return _note_of(file).read_text() == _stamp(file) and is_export(file)
    return False


def remember_export(file: Path) -> None:
    """Note a file that was just written. Without the note, it is only better protected."""
    with suppress(OSError):
        _note_of(file).parent.mkdir(parents=True, exist_ok=True)
        _note_of(file).write_text(_stamp(file))


def _note_of(file: Path) -> Path:
    return cache_folder() / "exports" / digest(file.resolve())


def _stamp(file: Path) -> str:
    status = file.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def _is_of_run(path: Path, run: Run) -> bool:
    given = run.path
    if _is_among(path, [given, *run.sources]):
        return True
    if not given.is_dir():
        return False
    if not path.exists() or is_untouched_export(path):
        # In a run's folder, JSON would be read as its results.
        return path.suffix.lower() == ".json" and _lies_in(path, given)
    return _lies_in(path, given) or _is_linked_from(path, given)


def _harm_of_replacing(path: Path, workspace: Workspace) -> str | None:
    source, real = workspace.source, path.resolve()
    further = (Path(file) for file in source.further_files() if str(file).endswith(real.suffix))
    origins = (mirror.origin for mirror in mirrors_of(source.path, source.images))
    own = [*source.files, *further, *(each for each in origins if isinstance(each, Path))]
    if _is_among(path, own) or workspace.pixel_source.includes(path):
        return _OWN
    if is_untouched_export(real):
        return _OWN if _is_another_split(path, source) else None
    if source.is_companion(path) or _is_among(path, source.alternatives):
        return _OWN
    around = _holds_data(real) and _is_in_dataset(path, source)
    return _AROUND if around else None


def _is_in_dataset(path: Path, source: Source) -> bool:
    """Whether it lies in a folder of the whole dataset, of which one split may have been opened."""
    given = [source.root, source.images, source.path if source.path.is_dir() else None]
    starts = {each for folder in filter(None, given) for each in (folder, folder.resolve())}
    tops = set(map(_top, starts))
    # A split's folder may have any name, but its annotations are named as the others' are.
    for file in (each for each in source.files[:1] if each.is_relative_to(source.root)):
        name = file.relative_to(source.root)
        tops |= {each for each in subfolders(source.root.parent) if os.path.lexists(each / name)}
    return any(_lies_in(path, top) or _is_linked_from(path, top) for top in tops)


def _top(folder: Path) -> Path:
    while is_usual(folder.name) or folder.name in ("ImageSets", "Main"):
        folder = folder.parent
    splits = [each for each in subfolders(folder.parent) if split_in(each.name)]
    return folder.parent if folder in splits and len(splits) > 1 else folder


def _is_another_split(path: Path, source: Source) -> bool:
    """A dataset may consist of exports, as `dogs_train.json` and `dogs_val.json` do."""
    if not any(map(is_export, source.files)):
        return False
    with suppress(DatasetError):
        files = recognise(source.root, source.images).files
        return set(source.files) <= set(files) and _is_among(path, files)
    return False


def _holds_data(file: Path) -> bool:
    """No dataset has recipes or pages, so those may be kept in its folder and be replaced."""
    suffix = file.suffix.lower()
    if suffix == ".png":
        with suppress(DatasetError):
            return bool(image_size(LocalFile.of(str(file), file.stat())))
        return False
    with file.open("rb") as stream:
        start = stream.read(4096)
    if suffix == ".json":
        return b"{" in start or b"[" in start
    return bool(start) and suffix not in (".toml", ".html")


def _would_be_an_image(path: Path, workspace: Workspace) -> bool:
    """YOLO, VOC and class folders take every image in their folders, and so do their trainers."""
    if path.suffix.lower() != ".png" or not workspace.source.file_per_image:
        return False
    source, folder = workspace.source, path.parent.resolve()
    if workspace.format == "folders" and _lies_in(folder, source.root):
        return True
    with os.scandir(folder) as entries:
        images = (Path(each) for each in entries if each.name.lower().endswith(IMAGE_SUFFIXES))
        if all(map(is_export, images)):
            return False
    # A project's own folder of plots may lie beside `images`.
    own = _is_among(folder, filter(None, [source.root, source.images]))
    named = any(is_usual(each.name) for each in (folder, folder.parent, path.absolute().parent))
    return own or (named and _is_in_dataset(path, source))


def _identity(path: Path) -> tuple[int, int] | None:
    """Return a file's inode and device, or None if there is no such file."""
    with suppress(OSError):
        return (status := path.stat()).st_ino, status.st_dev
    return None


def _is_among(path: Path, others: Iterable[Path]) -> bool:
    return (own := _identity(path)) is not None and own in map(_identity, others)


def _lies_in(path: Path, folder: Path) -> bool:
    """Whether a path is below a folder, either as it is written or once links are followed."""
    written = Path(os.path.abspath(path))  # noqa: PTH100
    return _is_among(folder, {*written.parents, *path.resolve().parents})


def _is_linked_from(path: Path, folder: Path) -> bool:
    """Whether a symbolic or a hard link in a folder leads to a path, or to a folder above it."""
    real = path.resolve()
    ends = set(filter(None, map(_identity, (real, *real.parents))))
    inodes = {inode for inode, _ in ends}
    entries = _entries(str(folder), _LINK_DEPTH)
    links = (Path(entry) for entry in entries if entry.is_symlink() or entry.inode() in inodes)
    return any(_identity(link) in ends for link in links)


def _entries(folder: str, depth: int) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            yield entry
            if depth > 1 and not entry.name.startswith(".") and entry.is_dir():
                yield from _entries(entry.path, depth - 1)
