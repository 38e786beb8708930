"""COCO's kinds of file, and what their names say."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ...core.segments import SegmentFiles
from ...storage.image_files import FolderHints

INSTANCES, PANOPTIC, KEYPOINTS = "instances", "panoptic", "person_keypoints"
CAPTIONS, IMAGE_INFO = "captions", "image_info"
KINDS = (INSTANCES, PANOPTIC, KEYPOINTS, "stuff", CAPTIONS, IMAGE_INFO)  # a folder opens its first
_NAME = re.compile(rf"(?:lvis_v[\d.]+_)?({'|'.join(KINDS)})(?:[_.](.*))?", re.DOTALL | re.I | re.A)


def kind_of(file: Path) -> str:
    """Return one of `KINDS`, by the name alone. A name that gives none is that of instances."""
    named = _NAME.fullmatch(file.stem)
    return named[1].lower() if named else INSTANCES


def subject_of(file: Path) -> str:
    """Return the name without its kind: `val2017` for `captions_val2017.json`."""
    named = _NAME.fullmatch(file.stem)
    if not named:
        return file.stem
    return named[2] or ""


@dataclass(frozen=True)
class AnnotationFile:
    """One split's JSON file, with the files and folders that go with it."""

    split: str
    path: Path
    root: Path
    image_hints: Callable[[], FolderHints]
    segment_files: SegmentFiles
    companions: Mapping[str, Path]  # the keypoints and captions that join onto it, by kind
    optional: bool = False  # the dataset opens even if this file does not

    def relative(self, path: Path | None = None) -> str:
        """Return the path of this file or a companion from the dataset's folder."""
        return (path or self.path).relative_to(self.root).as_posix()
