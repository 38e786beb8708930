"""Where people keep the images that an annotation file names."""

from collections.abc import Sequence
from pathlib import Path

from ..storage.image_files import FolderHints
from ..storage.letter_case import on_disk
from .naming import split_in, split_rank, subfolders

_IMAGE_FOLDERS = ("images", "JPEGImages", "imgs", "img", "data")
_INNER = ("", "images", "Images")  # of a split's folder, which is too large to list


def image_hints(
    near: Sequence[Path], own_names: Sequence[str], split: str, images: Path | None
) -> FolderHints:
    """List the folders that may hold one split's images.

    Args:
        near: The dataset's folders around the annotation file, nearest first.
        own_names: What a folder of this split alone may be called.
        images: The user's own choice. The usual places then serve only for links that lead there.
    """

    def is_foreign(name: str) -> bool:
        """Splits often reuse file names, so another split's folder must never stand in."""
        stages = {split_rank(split_in(name)), split_rank(split)}
        return len(stages) == 2 and split_rank(None) not in stages

    usual = [on_disk(folder, name) for folder in near for name in _IMAGE_FOLDERS]
    usual = list(filter(Path.is_dir, [*usual, *(each / "images" for each in usual)]))

    def under(bases: Sequence[Path]) -> list[Path]:
        own = [
            on_disk(base, name) / inner for base in bases for name in own_names for inner in _INNER
        ]
        return [*own, *bases]

    bases = [images, on_disk(images, "images")] if images else [*near, *usual]
    linked = list(filter(_has_links, under([*near, *usual]))) if images else []
    children = [c for base in bases for c in subfolders(base) if not is_foreign(c.name)]
    return FolderHints(
        roots=[*near, *usual, *([images] if images else [])],
        likely=list(dict.fromkeys([*under(bases), *linked])),
        possible=list(dict.fromkeys(c / inner for c in children for inner in _INNER)),
        trees=[images] if images else [folder for folder in usual if folder.name != "data"],
        is_foreign=is_foreign,
    )


def _has_links(folder: Path) -> bool:
    return any(entry.is_symlink() for entry in folder.glob("*"))
