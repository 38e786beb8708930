"""Files in a dataset's folder that are not read, because they are broken or of another format."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from operator import attrgetter, itemgetter
from pathlib import Path

import msgspec
import pyarrow.compute as pc

from ..core.index import Index
from ..core.source import Source
from ..core.splits import Finding
from ..errors import DatasetError
from ..storage.files import mirrors_of, restore_urls
from .export_marks import is_export
from .naming import first_entries, is_tool_folder
from .registry import FORMATS, beside_exports, readers
from .text import head_of, read_json

# ruff: noqa: PTH112, PTH113, PTH208 (pathlib would be slower, and these raise no errors)

_CODE = "unreadable-file"
_DEPTH = 3
_MAX_FOLDERS = 60
_MAX_OPENED = 3  # files of each suffix in a folder
_SIGNATURES = [(each.name, *signature) for each in FORMATS for signature in each.signatures.items()]


class BrokenFiles:
    """Collects the files that a reader leaves out, as findings that name no local path."""

    def __init__(self, root: Path) -> None:
        self.findings: list[Finding] = []
        self._root = root
        self._errors: list[DatasetError] = []

    @contextmanager
    def skipping(self, *files: Path | None) -> Iterator[None]:
        """Leave the block at an error about one of these files. Any other error is raised."""
        try:
            yield
        except DatasetError as error:
            file = next((each for each in files if str(error).startswith(f"{each}: ")), None)
            if file is None:
                raise
            name = file.relative_to(self._root).as_posix()
            cause = str(error).removeprefix(f"{file}: ").replace(f"{self._root}{os.sep}", "")
            self._errors.append(error)
            self.findings.append(Finding(_CODE, "error", f"{name} is left out: {cause}", file=name))

    def refuse_unless(self, anything_read: bool) -> None:
        """Raise the first file's error if nothing is left to open."""
        if self._errors and not anything_read:
            raise self._errors[0]


def announce_broken_files(source: Source, index: Index) -> Source:
    """Log each file that was left out, and list it among those that are not included.

    A finding alone would go unseen by a command that shows none, such as an audit in CI.
    """
    if len(source.files) < 2 or not len(index.findings):
        return source
    broken = []
    for finding in index.findings.filter(pc.equal(index.findings["code"], _CODE)).to_pylist():
        if (file := source.root / finding["file"]) in source.files:
            logging.getLogger("anchorscope").warning(finding["message"])
            broken.append(file)
    return replace(source, alternatives=[*broken, *source.alternatives])


def with_most_images(source: Source, images: Path | None) -> Source:
    """Return a folder's source, or another format's there if a single JSON file has only a part.

    Scripts often leave a subset as COCO's JSON at the top of a YOLO or VOC dataset.
    """
    if source.format != "coco" or [file.parent for file in source.files] != [source.root]:
        return source
    present = {format for format, _ in _annotation_files(source.root)} - {source.format}
    others = []
    for module in readers([each for each in FORMATS if each.name in present]):
        with suppress(DatasetError):
            if other := module.recognise(source.root, images):
                others.append((len(other.further_files()), other))
    if others:
        count, other = max(others, key=itemgetter(0))
        with suppress(DatasetError, msgspec.ValidationError):
            if len(read_json(source.files[0], _Images).images) < count:
                return beside_exports(other, source)
    return source


class _Images(msgspec.Struct):
    images: list[msgspec.Raw]


def with_other_formats(source: Source, image_count: int) -> Source:
    """Add a file of each other format, or other dataset, in a folder to the alternatives.

    Where that format has files for more images than were read, this is logged too, for the commands
    that show no notice.
    """
    if not source.path.is_dir() or all(source.format != each[0] for each in _SIGNATURES):
        return source
    samples = [each for each in _annotation_files(source.path) if _is_unread(source, *each)]
    found: dict[str, Path] = {}
    for format, file in samples:
        found.setdefault(format, file)
    for format, file in samples:
        # One more file may be the list of classes.
        if format != source.format and _count_like(file) > image_count + 1:
            logging.getLogger("anchorscope").warning(
                restore_urls(
                    f"{source.path} is opened as {source.format.upper()}, but {file.parent.name} "
                    f"has {format.upper()} labels for more images. "
                    f"To open those, give {found[format]}.",
                    mirrors_of(source.path),
                )
            )
            break
    return replace(source, alternatives=[*dict.fromkeys([*source.alternatives, *found.values()])])


def _is_unread(source: Source, format: str, file: Path) -> bool:
    """A file of the dataset's own format is unread if it is of another dataset, further down."""
    if format != source.format:
        return True
    known = [*source.files, *source.alternatives]
    if source.file_per_image and file.suffix.lower() != ".txt":
        if str(file) in map(str, [*known, *source.further_files()]):
            return False
        from .sidecar_labels.folders import is_usual

        top = file.relative_to(source.path).parts[0]
        return source.path == source.root and top != file.name and not is_usual(top)
    return file.suffix.lower() != ".txt" and not any(
        each.parent == file.parent or each in file.parents for each in known
    )


def _annotation_files(root: Path) -> Iterator[tuple[str, Path]]:
    """Yield a sample, the nearest first, each with its format."""
    level, left = [root], _MAX_FOLDERS
    for _ in range(_DEPTH):
        below: list[Path] = []
        for folder in level:
            listed = sorted(first_entries(folder), key=attrgetter("name"))
            below += [Path(e) for e in listed if os.path.isdir(e) and not is_tool_folder(e.name)]
            for format, suffix, pattern in _SIGNATURES:
                own = (e for e in listed if e.name.lower().endswith(suffix) and os.path.isfile(e))
                opened = map(Path, islice(own, _MAX_OPENED))
                matching = (file for file in opened if re.search(pattern, head_of(file)))
                yield from ((format, file) for file in islice(matching, 1) if not is_export(file))
        level = below[:left]
        left -= len(level)


def _count_like(file: Path) -> int:
    return sum(name.endswith(file.suffix) for name in os.listdir(file.parent))
