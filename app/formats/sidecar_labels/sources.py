"""The `Source` of a paired dataset. Its many files are listed once, and only when it is opened."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from ...core.records import RecordWriter
from ...core.source import Source, Subset
from ...core.splits import Split
from ...progress import Progress
from ...storage.decoding import IMAGE_SUFFIXES
from ...storage.image_files import FolderHints
from ...workspace import Workspace
from ..image_files import hints_at, stamp_of
from ..naming import dataset_name
from ..unpacked_exports import is_exported_picture
from .folders import Tree, is_usual
from .listing import Listing
from .pairing import use_images
from .writing import as_coco_json

_OWN_SUFFIXES = (".txt", ".xml", *IMAGE_SUFFIXES)


def paired_source(
    format: str,
    tree: Tree,
    split: str | None,
    files: Sequence[Path],
    list_files: Callable[[], Listing],
    read: Callable[[Listing, RecordWriter, Progress], list[Split]],
    as_folder: Callable[[Workspace, Progress], Subset],
    alternatives: Sequence[Path] = (),
) -> Source:
    """Make the source for a YOLO or VOC dataset. `split` is set if only one was asked for."""

    @cache
    def listing() -> Listing:
        found = list_files()
        use_images(found)
        return found

    def hints() -> FolderHints:
        return hints_at(listing().image_folder, *tree.tops, *tree.links)

    return Source(
        format=format,
        name=dataset_name(tree.root, split),
        root=tree.root,
        files=files,
        read=lambda records, progress: read(_for_reading(listing()), records, progress),
        as_folder=as_folder,
        as_json=as_coco_json,
        image_hints=defaultdict(lambda: hints),
        loose_files=lambda: (stamp_of(listing().files), listing().findings),
        further_files=lambda: [e.annotations for e in listing().entries if e.annotations],
        alternatives=alternatives,
        is_companion=partial(_is_companion, tree, listing),
    )


def _for_reading(listing: Listing) -> Listing:
    """Drop exported pictures, unless one has a label file to itself."""
    uses = Counter(entry.annotations for entry in listing.entries)
    own = [
        entry
        for entry in listing.entries
        if (entry.annotations and uses[entry.annotations] == 1)
        or not is_exported_picture(entry.image or "")
    ]
    return replace(listing, entries=own)


def _is_companion(tree: Tree, listing: Callable[[], Listing], file: Path) -> bool:
    """Count also the files of splits that are not open, VOC's masks and Label Studio's notes."""
    real = Path(os.path.realpath(file))
    with suppress(ValueError):
        top = real.relative_to(tree.root.resolve()).parts[0]
        own_folder = is_usual(top) or top.startswith(("Segmentation", "ImageSets"))
        if top == "notes.json" or (own_folder and real.name.lower().endswith(_OWN_SUFFIXES)):
            return True
    names = (f"{os.sep}{file.name}", f"{os.sep}{real.name}")
    return any(os.path.realpath(own) == str(real) for own in listing().files if own.endswith(names))
