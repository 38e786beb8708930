"""Datasets like MNIST keep each split as a file of images and a file of labels."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...core.records import RecordWriter
from ...core.selection import Selection
from ...core.source import Source, Subset
from ...core.splits import Finding, Rows, Split
from ...errors import DatasetError
from ...progress import Progress
from ..naming import NO_SPLIT, dataset_name, portable, split_in, split_rank
from ..unread_files import BrokenFiles
from .class_names import class_map, known_classes, list_beside, listed_classes
from .pixel_arrays import ORIGINS, Batch, item_records, origins, splits_of_batches

NO_LABELS = Finding(
    "missing-labels", "warning", "The images have no labels. Add their labels' file or array."
)
_PREFERRED = ("", "emnist-balanced", "kmnist", "qmnist")


@dataclass(frozen=True)
class Pair:
    """One split's file of images, and its file of labels if it has one."""

    prefix: str  # of the files' names, such as `emnist-letters-train-`
    images: Path
    labels: Path | None

    @property
    def split(self) -> str:
        return split_in(self.prefix) or self.prefix.strip("-._") or NO_SPLIT

    @property
    def variant(self) -> str:
        """The prefix without its split, such as `emnist-letters`."""
        rest = self.prefix.lower().replace("t10k", "test").replace(split_in(self.prefix) or "", "")
        return rest.strip("-._ ")


Files = dict[str, Iterable[bytes]]
Reader = Callable[[Pair], Batch]
Writer = Callable[[str, NDArray[np.uint8], Rows, Rows | None], Files]
"""Takes a prefix, all pixels, the rows to write, and their labels. The images' file comes first."""


def pair_up(
    found: Mapping[str, Mapping[str, Path]],
) -> tuple[list[Pair], list[Path], list[Finding]]:
    """Choose one variant's pairs, from each prefix's `images` and `labels`.

    Returns those pairs, the image files of the other variants, and a finding for each file of
    labels that has no images.
    """
    pairs = [
        Pair(k, own["images"], own.get("labels")) for k, own in found.items() if "images" in own
    ]
    orphans = [own["labels"] for own in found.values() if "images" not in own]
    if not pairs:
        raise DatasetError(
            f"{orphans[0]}: these labels have no images. Put their images' file beside them."
        )
    best = min(pairs, key=_preference)
    chosen = {best.split: best}
    for pair in sorted(pairs, key=_preference):
        # A pair of no split may hold them all, so it is never added to others.
        if pair.variant == best.variant and split_in(pair.prefix):
            chosen.setdefault(pair.split, pair)
    others = [pair.images for pair in pairs if pair not in chosen.values()]
    message = "These labels have no images, and are left out. Put their images' file beside them."
    findings = [Finding("missing-files", "warning", message, file=file.name) for file in orphans]
    return sorted(chosen.values(), key=lambda pair: split_rank(pair.split)), others, findings


def _preference(pair: Pair) -> tuple[object, ...]:
    usual = _PREFERRED.index(pair.variant) if pair.variant in _PREFERRED else len(_PREFERRED)
    return not split_in(pair.prefix), usual, pair.variant, pair.labels is None


def source_of(
    folder: Path,
    pairs: list[Pair],
    read: Reader,
    write: Writer,
    others: Sequence[Path] = (),
    findings: Sequence[Finding] = (),
    whole: bool = True,
) -> Source:
    """Make the source for one variant's pairs.

    `others` are offered as alternatives, and `findings` are added to the first split. `whole` says
    that the folder was asked for, rather than one file in it.
    """
    names = list_beside(folder, pairs[0].variant)
    files = [*(file for pair in pairs for file in (pair.images, pair.labels)), names]
    return Source(
        format="mnist",
        name=dataset_name(folder) if whole else _own_name(folder, pairs[0]),
        root=folder,
        files=list(dict.fromkeys(filter(None, files))),
        read=partial(_read, folder, pairs, names, findings, read),
        as_folder=partial(_as_folder, pairs, write),
        change_key=lambda: findings,  # which may be about files that are not read
        alternatives=others,
    )


def _own_name(folder: Path, pair: Pair) -> str:
    """Variants share a folder, and must not share their saved views and flags."""
    name = dataset_name(folder)
    if pair.variant not in name.lower():
        name = pair.variant if pair.variant.startswith(name.lower()) else f"{name}-{pair.variant}"
    return dataset_name(Path(name), pair.split)


def _read(
    folder: Path,
    pairs: list[Pair],
    names: Path | None,
    findings: Sequence[Finding],
    read: Reader,
    records: RecordWriter,
    progress: Progress,
) -> list[Split]:
    batches, broken = [], BrokenFiles(folder)
    in_one_file = len({pair.images for pair in pairs}) == 1
    for done, pair in enumerate(pairs):
        progress(f"reading {pair.images.name}", done / len(pairs))
        with broken.skipping(*([] if in_one_file else [pair.images, pair.labels])):
            batches.append(read(pair))
    broken.refuse_unless(bool(batches))
    if names:
        classes = listed_classes(names, batches)
    else:
        label_files = [pair.labels for pair in pairs if pair.labels]
        classes = known_classes(folder, pairs[0].variant, label_files, batches)
    splits = splits_of_batches(folder, batches, classes, records)
    splits[0].findings += [*broken.findings, *findings]
    return splits


def _as_folder(
    pairs: list[Pair], write: Writer, selection: Selection, progress: Progress
) -> Subset:
    index, selected = selection.index, selection.items
    assert index.pixels is not None
    files: Files = {}
    homes: dict[str, Rows] = {}
    for pair in pairs:
        members = index.split_members.get(pair.split)  # a broken pair has no split
        if members is not None and len(rows := selected[members[selected]]):
            labels = [own["label"] for own in item_records(index, rows)] if pair.labels else []
            prefix = portable(pair.prefix or f"{pair.split}-")
            own = write(prefix, index.pixels, rows, np.array(labels) if labels else None)
            files |= own
            homes[next(iter(own))] = rows
    return Subset({**files, **class_map(index), ORIGINS: origins(index, homes)})
