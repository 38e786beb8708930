"""Recognise a format with a label file for each image, by a sample of those files."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from ...core.records import RecordWriter
from ...core.source import Source
from ...storage.letter_case import on_disk
from ..naming import is_tool_folder, split_in, split_rank
from .builder import SplitBuilder
from .folders import ANNOTATION_FOLDER, Tree, is_usual, split_and_subfolders, split_of
from .listing import Entry, Listing, folder_of, lists_in, split_by_lists
from .pairing import pair_by_name
from .sources import sidecar_source

_SAMPLED_FOLDERS = 8
_SAMPLED_FILES = 4  # of each


class LabelFiles:
    """The files of one suffix at a path. One of them opens its whole folder."""

    def __init__(self, path: Path, images: Path | None, suffix: str) -> None:
        self._suffix, self._folder = suffix, path if path.is_dir() else path.parent
        self.tree = tree = Tree.around(self._folder, images)
        self._batches: list[Path] = []
        # By folder, a few files with their heads.
        self._samples: dict[str, list[tuple[str, bytes]]] = {}
        if path != self._folder:
            found = [(str(path), tree.head(path))] if path.suffix.lower() == suffix else []
        elif not (found := [*tree.samples(suffix, path), *self._in_splits_subfolders()]):
            found = self._in_batches()
        for file, head in found:
            self._samples.setdefault(folder_of(file), []).append((file, head))

    def _heads_in(self, folder: Path) -> list[tuple[str, bytes]]:
        """Sample a folder, and the folders of annotations in it."""
        inner = filter(ANNOTATION_FOLDER.fullmatch, self.tree.listed(folder)[0])
        folders = (folder, *(folder / name for name in inner))
        files = chain(*(self.tree.files_in(each, (self._suffix,)) for each in folders))
        return [(file, self.tree.head(file)) for file in islice(files, _SAMPLED_FILES)]

    def _subfolders(self, folder: Path) -> Iterator[Path]:
        names = self.tree.listed(folder)[0]
        return (folder / name for name in names if not (is_usual(name) or is_tool_folder(name)))

    def _in_splits_subfolders(self) -> Iterator[tuple[str, bytes]]:
        """As in `train/Apple/Label`."""
        for folder in self.tree.folders:
            if split_of(folder.name) and folder.is_relative_to(self._folder):
                yield from chain(*map(self._heads_in, islice(self._subfolders(folder), 1)))

    def _in_batches(self) -> list[tuple[str, bytes]]:
        """Folders that were labelled one by one are one dataset, as are `X-train` and `X-val`."""
        if len(self.tree.folders) > 1 or len(folders := [*self._subfolders(self._folder)]) < 2:
            return []
        if all(split_in(folder.name) for folder in folders):
            found = [each for own in folders[:_SAMPLED_FOLDERS] for each in self._heads_in(own)]
        else:
            found = []
            for folder in folders[:_SAMPLED_FOLDERS]:
                if not (files := self.tree.files_in(folder, (self._suffix,))):
                    return []
                found += [(file, self.tree.head(file)) for file in files[:_SAMPLED_FILES]]
        self._batches = folders if found else []
        return found

    def source(
        self,
        format: str,
        fits: Callable[[str, bytes], bool],
        builder: Callable[[Listing, RecordWriter], SplitBuilder],
    ) -> Source | None:
        """Return the source, or None unless a sampled file fits by its path and head."""
        tree, folder = self.tree, self._folder
        fitting = {each: any(fits(*f) for f in files) for each, files in self._samples.items()}
        if not (all if self._batches else any)(fitting.values()):
            return None
        # A folder of other files, such as KITTI's `calib`, may have the images' names too.
        others = {each for each, own in fitting.items() if not own and each != str(tree.root)}
        lists = lists_in(tree, on_disk(tree.root, "ImageSets")) or lists_in(tree, tree.root)
        lists = {name: file for name, file in lists.items() if not fits(str(file), tree.head(file))}

        def is_label(file: str, has_image: bool) -> bool:
            if has_image and folder_of(file) not in others:
                return True
            return fits(file, tree.head(file))

        def list_files() -> Listing:
            listing = pair_by_name(tree, self._suffix, is_label, self._batches)
            for entry in listing.entries if self._batches else ():
                if own := split_in(tree.relative(entry.file).partition("/")[0]):
                    entry.splits = [own]
            return _with_lists(_without_other_views(listing), lists).keep(folder)

        split = tree.split_at(f"{folder}{os.sep}")
        return sidecar_source(format, tree, split, list(lists.values()), list_files, builder)


def _without_other_views(listing: Listing) -> Listing:
    """Where no labelled image lies in a subfolder, those are left out, as KITTI's image_3 is."""

    def is_deeper(entry: Entry) -> bool:
        return bool(split_and_subfolders(listing.tree.relative(entry.image or ""))[1])

    labelled = [each for each in listing.entries if each.annotations]
    if all(each.image for each in labelled) and not any(map(is_deeper, labelled)):
        listing.entries = [e for e in listing.entries if e.annotations or not is_deeper(e)]
    return listing


def _with_lists(listing: Listing, lists: Mapping[str, Path]) -> Listing:
    """Lists divide the one folder that has labels. KITTI's test images reuse that one's names."""
    labelled = {entry.splits[0] for entry in listing.entries if entry.annotations}
    if len(labelled) == 1:
        own = [entry for entry in listing.entries if entry.splits[0] in labelled]
        others = {split_rank(e.splits[0]) for e in listing.entries if e.splits[0] not in labelled}
        lists = {name: file for name, file in lists.items() if split_rank(name) not in others}
        split_by_lists(replace(listing, entries=own), lists)
    return listing
