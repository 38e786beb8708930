"""Pascal VOC."""

from pathlib import Path

from ...dataset.source import Source

LOOKS_FOR = "Pascal VOC's Annotations/*.xml"


def recognise(path: Path, images: Path | None) -> Source | None:
    return None
