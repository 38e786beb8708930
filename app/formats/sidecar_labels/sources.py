"""The `Source` of a dataset with sidecar labels. Its files are listed once, when it is opened."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from ...core.records import RecordWriter
from ...core.source import Source, Writer
from ...core.splits import Split
from ...progress import Progress
from ...storage.decoding import IMAGE_SUFFIXES
from ...storage.image_files import FolderHints
from ..export_marks import is_exported_picture
from ..image_files import hints_at, stamp_of
from ..naming import dataset_name
from .builder import SplitBuilder
from .folders import Tree, is_usual
from .listing import Listing
from .pairing import use_images


def sidecar_source(
    format: str,
    tree: Tree,
    split: str | None,
    files: Sequence[Path],
    list_files: Callable[[], Listing],
    builder: Callable[[Listing, RecordWriter], SplitBuilder],
    as_folder: Writer | None = None,
) -> Source:
    """Make the source. `files` are its configs and lists, and `split` goes into its name."""

    @cache
    def listing() -> Listing:
        use_images(found := list_files())
        return found

    def read(records: RecordWriter, progress: Progress) -> list[Split]:
        # An exported picture is dropped, unless it has a label file to itself.
        uses = Counter(entry.annotations for entry in listing().entries if entry.annotations)
        own = [
            entry
            for entry in listing().entries
            if uses[entry.annotations or ""] == 1 or not is_exported_picture(entry.image or "")
        ]
        copy = replace(listing(), entries=own, findings=[*listing().findings])
        return builder(copy, records).splits(progress)

    def is_companion(file: Path) -> bool:
        """Count also the files of other splits, VOC's masks and Label Studio's notes."""
        real = Path(os.path.realpath(file))
        own = {entry.file[entry.file.rfind(".") :].lower() for entry in listing().entries}
        suffixes = (*own, ".txt", ".xml", *IMAGE_SUFFIXES)
        with suppress(ValueError):
            top = real.relative_to(tree.root.resolve()).parts[0]
            own_folder = is_usual(top) or top.startswith(("Segmentation", "ImageSets"))
            if top == "notes.json" or (own_folder and real.name.lower().endswith(suffixes)):
                return True
        names = (f"{os.sep}{file.name}", f"{os.sep}{real.name}")
        return any(os.path.realpath(f) == str(real) for f in listing().files if f.endswith(names))

    def hints() -> FolderHints:
        return hints_at(listing().image_folder, *tree.tops, *tree.links)

    return Source(
        format=format,
        name=dataset_name(tree.root, split),
        root=tree.root,
        files=files,
        read=read,
        as_folder=as_folder,
        image_hints=defaultdict(lambda: hints),
        change_key=lambda: (stamp_of(listing().files), listing().findings),
        further_files=lambda: [e.annotations for e in listing().entries if e.annotations],
        file_per_image=True,
        is_companion=is_companion,
    )


def also_reading(source: Source, files: Sequence[str]) -> Source:
    """Add files that a source reads, though they are not among its entries."""
    return replace(
        source,
        change_key=lambda: (source.change_key(), stamp_of(files)),
        further_files=lambda: [*source.further_files(), *files],
    )
