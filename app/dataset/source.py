"""A recognised dataset on disk, not yet read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .picture_files import FolderHints
from .records import RecordWriter
from .splits import Split

Progress = Callable[[str, float], None]
"""Told what is being done, and how far along it is, from 0 to 1."""


def no_progress(step: str, done: float) -> None:
    """The `Progress` of callers that show none."""


def part_of(progress: Progress, step: str, start: float, share: float) -> Progress:
    """The progress of one step, which takes a share of the whole work."""
    return lambda _, done: progress(step, start + share * done)


@dataclass(frozen=True)
class Source:
    format: str
    name: str
    root: Path  # the dataset's own folder
    files: Sequence[Path]  # all that `read` parses
    read: Callable[[RecordWriter, Progress], list[Split]]
    picture_hints: Mapping[str, Callable[[], FolderHints]] = field(default_factory=dict)  # by split
    alternatives: Sequence[Path] = ()  # annotation files that could be opened instead
    path: Path = Path()  # what the user gave,
    images: Path | None = None  # and their --images
