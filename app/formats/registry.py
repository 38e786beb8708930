"""The formats, in the order in which they are tried. Each is imported when its turn comes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

from ..core.source import Source
from .export_marks import is_export

# Modules with LOOKS_FOR and recognise(path, images). The early ones need no image's name.
EARLY_FORMATS = ("classification.idx", "classification.cifar", "coco")
FORMATS = (*EARLY_FORMATS, "yolo", "voc", "classification.npz", "classification.parquet")


def readers(formats: Sequence[str] = FORMATS) -> Iterator[ModuleType]:
    """Import and yield each format's module in turn."""
    return (import_module(f".{name}", __package__) for name in formats)


def recognise_here(
    path: Path, images: Path | None, formats: Sequence[str] = FORMATS
) -> Source | None:
    """Return the source of the first format that claims this very path, or None.

    A folder's exports are its dataset only if no format finds another there.
    """
    exported = None
    for source in filter(None, (module.recognise(path, images) for module in readers(formats))):
        if not (path.is_dir() and is_exported(source)):
            return beside_exports(source, exported)
        exported = exported or source
    return exported


def is_exported(source: Source) -> bool:
    """Return whether a source's files are all exports."""
    return source.format == "coco" and all(map(is_export, source.files))


def beside_exports(source: Source, exported: Source | None) -> Source:
    """List the files of `exported` among a source's alternatives."""
    files = [*exported.files, *exported.alternatives] if exported else []
    return replace(source, alternatives=[*source.alternatives, *files])
