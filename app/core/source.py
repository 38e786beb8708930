"""A recognised dataset on disk, not yet read."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..progress import Progress
from ..storage.files import ImageFile
from ..storage.image_files import FolderHints, ImageName
from .records import RecordWriter
from .segments import SegmentFiles
from .splits import Split


@dataclass(frozen=True)
class Subset:
    """A selection in its source's format, not yet written.

    Each file is one to copy, a table, or bytes that are made as they are asked for.
    """

    files: Mapping[str, ImageFile | pa.Table | Iterable[bytes]]
    # What is not as the source has it. They name no local path, and writing may add to them.
    notes: list[str] = field(default_factory=list)


Writer = Callable[[Any, Progress], Subset]
"""Takes a `Selection`, which cannot be named here, since it holds a source."""


@dataclass(frozen=True)
class Source:
    """A recognised dataset: its files, and its format's functions to read and export it."""

    format: str
    name: str
    root: Path  # the dataset's own folder
    files: Sequence[Path]  # that `read` cannot do without
    read: Callable[[RecordWriter, Progress], list[Split]]
    # These two copy from the source's own files. Without them, `exports/convert` writes the index.
    as_folder: Writer | None = None  # with its images, by relative path
    as_json: Writer | None = None  # by split, or one named ""
    # For a `Workspace`, what its files declare beyond the index, which the same format can keep.
    declared: Callable[[Any], Mapping[str, Any]] = lambda workspace: {}
    image_hints: Mapping[str, Callable[[], FolderHints]] = field(default_factory=dict)  # by split
    # The first images, before `read` has run, if those are not the first files in their folder.
    first_names: Callable[[], list[ImageName]] | None = None
    segment_files: Mapping[str, SegmentFiles] = field(default_factory=dict)  # by split
    # Its value changes when a file that is read, but is not in `files`, comes, goes or changes.
    change_key: Callable[[], object] = tuple
    further_files: Callable[[], Sequence[str | Path]] = tuple  # also read, apart from images
    alternatives: Sequence[Path] = ()  # annotation files that could be opened instead
    is_companion: Callable[[Path], bool] = lambda file: False  # the dataset's, though not read
    file_per_image: bool = False  # every image in its folders is its own, so all must be listed
    path: Path = Path()  # what the user gave, or its place in a mirror
    images: Path | None = None  # the folder that the user gave with --images
    columns: Mapping[str, str] = field(default_factory=dict)  # what the user gave with --columns
