"""YOLO labels."""

from pathlib import Path

from ...dataset.source import Source

LOOKS_FOR = "YOLO's data.yaml, or images/ beside labels/"


def recognise(path: Path, images: Path | None) -> Source | None:
    return None
