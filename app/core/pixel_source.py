"""A dataset's pixels, whether they are packed in the index or lie in files."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pyarrow.compute as pc
from PIL import Image

from ..errors import DatasetError
from ..progress import Progress, part_of
from ..storage.cache import digest
from ..storage.decoding import decode_image, image_size
from ..storage.files import ImageFile, LocalFile, files_at, mirror_of
from ..storage.image_files import ImageFolder, ImageName, choose_folder
from ..storage.large_images import Resizable, open_image
from .index import Index
from .source import Source
from .splits import Rows

_SEARCH_AGAIN_SECONDS = 2

Found = tuple[ImageFile, str | None]


@dataclass(frozen=True)
class Decoded:
    """An image's pixels, with notes on where they may not be as its record means them."""

    image: Image.Image  # mode RGB, or L for packed grey pixels
    notes: tuple[str, ...] = ()


class PixelSource:
    """Finds and decodes the images of one dataset.

    Their folders are never stored in the index, so images may arrive after the annotations.
    """

    def __init__(self, index: Index, source: Source) -> None:
        self._index = index
        self._source = source
        self._in_files = index.pixels is None
        self._folders: dict[int, ImageFolder] = {}
        self._failures: dict[int, tuple[float, str]] = {}

    @property
    def is_remote(self) -> bool:
        """Whether the images are files on a server."""
        mirror = mirror_of(self._source.images or self._source.path)
        return self._in_files and bool(mirror and mirror.is_remote)

    @cached_property
    def _splits(self) -> list[int]:
        """The numbers of the splits that have items."""
        return list(np.flatnonzero(np.bincount(self._index.item_splits)).tolist())

    @property
    def problems(self) -> dict[str, str]:
        """Why a split has no images at all, by its name."""
        found = {}
        for split in self._splits if self._in_files else []:
            try:
                self._folder(split)
            except DatasetError as error:
                found[self._index.split_names[split]] = str(error)
        return found

    def load(self, item: int, scale: float = 1) -> Decoded:
        """Decode an item's image, or raise `DatasetError`. See `decode_image` for `scale`."""
        if self._index.pixels is not None:
            return Decoded(Image.fromarray(self._index.pixels[item]))
        file, note = self.find(item)
        image, notes = decode_image(file, self._index.size_wh(item), scale)
        return Decoded(image, (note, *notes) if note else notes)

    def open(self, item: int, scale: float = 1) -> tuple[Resizable, tuple[str, ...]]:
        """Return the image and its notes, as `load` does. A large one stays on disk."""
        if self._index.pixels is not None:
            return self.load(item).image, ()
        file, note = self.find(item)
        image, notes = open_image(file, self._index.size_wh(item), scale)
        return image, (note, *notes) if note else notes

    def stamp_of(self, item: int, file: ImageFile | None) -> str:
        """Return a text that changes when the image does. `file` is None for one that has none.

        A file's stamp outlives an edit of the annotations, unless that changes its declared size.
        """
        origin = file.stamp if file else (self._index.version, item)
        return digest(origin, self._index.size_wh(item))

    def file(self, item: int) -> ImageFile:
        """Return an item's file, or raise `DatasetError`. Packed images have no file."""
        return self.find(item)[0]

    def includes(self, file: Path) -> bool:
        """Return whether an existing file is, or may be, one of the dataset's images."""
        if not self._in_files or self.is_remote:
            return False
        real = file.resolve()
        for item in {row for name in (file.name, real.name) for row in self._named(name)}:
            try:
                if isinstance(own := self.file(item), LocalFile) and real.samefile(own.path):
                    return True
            except DatasetError:
                return True
        try:
            image_size(LocalFile.of(str(real), real.stat()))
        except DatasetError:  # no image, so the long search is spared
            return False
        return any(os.path.realpath(link) == str(real) for link in self._links())

    def _named(self, base_name: str) -> Iterator[int]:
        items = self._index.items
        text = os.fsencode(base_name).decode(errors="replace")
        for form in {normalize("NFC", text), normalize("NFD", text)}:
            for column in ("file_name", "url"):
                found = pc.match_substring(items[column], form, ignore_case=True)
                for row in pc.indices_nonzero(found.combine_chunks()).to_pylist():
                    name = ImageName(items["file_name"][row].as_py(), items["url"][row].as_py())
                    if form.lower() in (Path(each).name.lower() for each in name.spellings()):
                        yield row

    def _links(self) -> Iterator[str]:
        """The symbolic links among the images: their targets may have any name."""
        parents = pc.replace_substring_regex(self._index.items["file_name"], "[^/]*$", "")
        places = {"", *pc.unique(parents).drop_null().to_pylist()}
        for split in self._splits:
            for place in (each for each in places if not ImageName(each, None).is_stale):
                with (
                    suppress(DatasetError, OSError, ValueError),
                    os.scandir(self._folder(split).folder / place) as entries,
                ):
                    yield from (entry.path for entry in entries if entry.is_symlink())

    def find(self, item: int) -> Found:
        """Return what `file` does, with a note if the file is not where its name says."""
        items = self._index.items
        name = ImageName(items["file_name"][item].as_py(), items["url"][item].as_py())
        return self._folder(int(self._index.item_splits[item])).find(name)

    def search_again(self) -> None:
        """Forget what local folders held, since images may have come or gone."""
        if not self.is_remote:
            self._folders = {split: replace(each) for split, each in self._folders.copy().items()}
            self._failures = {}

    def find_all(self, items: Rows, progress: Progress) -> Iterator[tuple[int, Found | str]]:
        """Yield each item with what `find` returns, or with the text of its error.

        A server is asked anew, for a page of files at a time.
        """
        splits, done = self._index.item_splits[items], 0
        for split in np.unique(splits).tolist():
            rows = items[splits == split]
            part = part_of(progress, "finding images", done / len(items), len(rows) / len(items))
            yield from zip(rows.tolist(), self._find_in(split, rows, part), strict=True)
            done += len(rows)

    def _find_in(self, split: int, rows: Rows, progress: Progress) -> list[Found | str]:
        try:
            folder = self._folder(split)
        except DatasetError as error:
            return [str(error)] * len(rows)
        columns = (self._index.items[key].take(rows).to_pylist() for key in ("file_name", "url"))
        names = list(map(ImageName, *columns))
        files = files_at(folder.folder)
        files.relist((path for name in names for path in folder.places(name)), progress)

        def find(name: ImageName) -> Found | str:
            try:
                return folder.find(name)
            except DatasetError as error:
                return str(error)

        return files.map(find, names, progress)

    def _folder(self, split: int) -> ImageFolder:
        if split in self._folders:
            return self._folders[split]
        failed_at, reason = self._failures.get(split, (-np.inf, ""))
        if time.monotonic() - failed_at < _SEARCH_AGAIN_SECONDS:
            raise DatasetError(reason)
        start, stop = np.searchsorted(self._index.item_splits, [split, split + 1])
        items = self._index.items.slice(start, stop - start)
        hints = self._source.image_hints[self._index.split_names[split]]()
        try:
            self._folders[split] = choose_folder(hints, items["file_name"], items["url"])
        except DatasetError as error:
            self._failures[split] = time.monotonic(), str(error)
            raise
        return self._folders[split]


class EditedPixelSource(PixelSource):
    """The images of an edited index, which lie where the source has them."""

    def __init__(self, index: Index, original: PixelSource) -> None:
        assert index.origin
        super().__init__(index, original._source)
        self._original, self._origin = original, index.origin

    @property
    def problems(self) -> dict[str, str]:
        return self._original.problems

    def stamp_of(self, item: int, file: ImageFile | None) -> str:
        return self._original.stamp_of(int(self._origin.items[item]), file)

    def includes(self, file: Path) -> bool:
        return self._original.includes(file)

    def find(self, item: int) -> Found:
        return self._original.find(int(self._origin.items[item]))

    def search_again(self) -> None:
        self._original.search_again()

    def find_all(self, items: Rows, progress: Progress) -> Iterator[tuple[int, Found | str]]:
        for row, found in self._original.find_all(self._origin.items[items], progress):
            yield int(self._origin.new_items[row]), found
