"""Datasets like MNIST keep each split as a file of images and a file of labels."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ...core.index import Index
from ...core.source import Source
from ...core.splits import Finding, Rows
from ...errors import DatasetError
from ...progress import Progress
from ..naming import NO_SPLIT, dataset_name, portable, split_in, split_rank
from .class_names import class_map, known_classes, list_beside, listed_classes
from .pixel_arrays import ArrayDataset, Batch, Classes, Pixels, Written, check_sides, raw_values

_PREFERRED = ("", "emnist-balanced", "kmnist", "qmnist")


class Pair(NamedTuple):
    """One split's file of images, and its file of labels if it has one."""

    prefix: str  # of the files' names, such as `emnist-letters-train-`
    images: Path
    labels: Path | None
    keys: tuple[str | None, ...] = None, None  # the two arrays' names, in a file of several

    @property
    def split(self) -> str:
        return split_in(self.prefix) or self.prefix.strip("-._") or NO_SPLIT

    @property
    def variant(self) -> str:
        """The prefix without its split, such as `emnist-letters`."""
        rest = self.prefix.lower().replace("t10k", "test").replace(split_in(self.prefix) or "", "")
        return rest.strip("-._ ")

    def preference(self) -> tuple[object, ...]:
        usual = _PREFERRED.index(self.variant) if self.variant in _PREFERRED else len(_PREFERRED)
        return not split_in(self.prefix), usual, self.variant, self.labels is None


@dataclass
class PairedFiles(ArrayDataset):
    """One variant's pairs. A subclass says how an array is read and written."""

    pairs: list[Pair]
    class_list: Path | None
    findings: list[Finding]  # about files that are not read

    @abstractmethod
    def read_images(self, pair: Pair) -> Pixels: ...

    @abstractmethod
    def read_labels(self, pair: Pair, file: Path, count: int) -> tuple[Rows, Rows]:
        """Return `count` class numbers, and the labels as the file has them."""

    @abstractmethod
    def write_images(self, prefix: str, pixels: Pixels, rows: Rows) -> Written: ...

    @abstractmethod
    def write_labels(self, prefix: str, labels: Rows) -> Written: ...

    @classmethod
    def among(cls, folder: Path, found: Mapping[str, Mapping[str, Path]], whole: bool) -> Source:
        """Make the source for one variant, from each prefix's `images` and `labels`."""
        halves = [(prefix, own.get("images"), own.get("labels")) for prefix, own in found.items()]
        pairs = [Pair(prefix, images, labels) for prefix, images, labels in halves if images]
        orphans = [own["labels"] for own in found.values() if "images" not in own]
        remedy = "Put their images' file beside them."
        if not pairs:
            raise DatasetError(f"{orphans[0]}: these labels have no images. {remedy}")
        best, *others = sorted(pairs, key=Pair.preference)
        by_split = {best.split: best}
        # A pair of no split may hold them all, so it is never added to others.
        for pair in (p for p in others if p.variant == best.variant and split_in(p.prefix)):
            by_split.setdefault(pair.split, pair)
        chosen = sorted(by_split.values(), key=lambda pair: split_rank(pair.split))
        message = f"These labels have no images, and are left out. {remedy}"
        findings = [Finding("missing-files", "warning", message, file=f.name) for f in orphans]
        name, variant = dataset_name(folder), best.variant
        if not whole:  # variants share a folder, and must not share their saved views and flags
            if variant not in name.lower():
                name = variant if variant.startswith(name.lower()) else f"{name}-{variant}"
            name = dataset_name(Path(name), chosen[0].split)
        unread = [pair.images for pair in pairs if pair not in chosen]
        return replace(cls.of(folder, name, chosen, findings), alternatives=unread)

    @classmethod
    def of(cls, folder: Path, name: str, pairs: list[Pair], findings: list[Finding]) -> Source:
        """Make the source for these pairs."""
        images = [*dict.fromkeys(pair.images for pair in pairs)]
        names = list_beside(folder, pairs[0].variant)
        others = [*filter(None, [*(pair.labels for pair in pairs), names])]
        source = cls(folder, images, others, pairs, names, findings).source("mnist", name)
        return replace(source, change_key=lambda: findings)

    def read(self, file: Path, progress: Progress) -> Iterator[Batch]:
        for pair in (pair for pair in self.pairs if pair.images == file):
            pixels = self.read_images(pair)
            check_sides(file, (pixels.shape[2], pixels.shape[1]))
            if pair.labels:
                labels, written = self.read_labels(pair, pair.labels, len(pixels))
                yield Batch(pair.split, file.name, pixels, labels, {"label": written})
            else:
                message = "The images have no labels. Add their labels' file or array."
                finding = Finding("missing-labels", "warning", message)
                yield Batch(pair.split, file.name, pixels, None, {}, findings=[finding])

    def collect(self, batches: Iterator[Batch]) -> tuple[list[Batch], Classes]:
        read = list(batches)
        if self.class_list:
            classes = listed_classes(self.class_list, read)
        else:
            classes = known_classes(self.folder, self.pairs[0].variant, self.other_files, read)
        classes.findings += self.findings
        return read, classes

    def write(self, index: Index, rows: Rows) -> Iterator[Written]:
        assert index.pixels is not None
        for pair in self.pairs:
            members = index.split_members.get(pair.split)  # a broken pair has no split
            if members is not None and len(own := rows[members[rows]]):
                prefix = portable(pair.prefix or f"{pair.split}-")
                yield self.write_images(prefix, index.pixels, own)
                if pair.labels:
                    yield self.write_labels(prefix, raw_values(index, own, "label"))
        yield from class_map(index)
