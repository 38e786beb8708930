"""The formats, in the order in which they are tried. Each is imported when its turn comes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

from ..dataset.source import Source

# Modules with LOOKS_FOR and recognise(path, images). The early ones need no image's name.
EARLY_FORMATS = ("labelled.idx", "labelled.cifar", "coco")
FORMATS = (*EARLY_FORMATS, "yolo", "voc", "labelled.npz", "labelled.parquet")


def readers(formats: Sequence[str] = FORMATS) -> Iterator[ModuleType]:
    """Import and yield each format's module in turn."""
    return (import_module(f".{name}", __package__) for name in formats)


def recognise_here(
    path: Path, images: Path | None, formats: Sequence[str] = FORMATS
) -> Source | None:
    """Return the source of the first format that claims this very path, or None."""
    sources: Iterator[Source | None] = (
        module.recognise(path, images) for module in readers(formats)
    )
    source = next(filter(None, sources), None)
    if source and source.format == "coco" and (config := path / "data.yaml").is_file():
        return replace(source, alternatives=[*source.alternatives, config])
    return source
