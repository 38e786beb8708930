"""A dataset's pixels, whether they are packed in the index or lie in files."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from ..errors import DatasetError
from .decoding import decode_picture
from .index import Index
from .picture_files import PictureFolder, PictureName, choose_folder
from .source import Source


@dataclass(frozen=True)
class Picture:
    image: Image.Image  # mode RGB, or L for packed grey pixels
    notes: tuple[str, ...] = ()


class Pictures:
    def __init__(self, index: Index, source: Source) -> None:
        self._index = index
        self._source = source

    @cached_property
    def _folders(self) -> list[PictureFolder | None]:
        """By split. Never stored in the index, so pictures may arrive after the annotations."""
        index, source = self._index, self._source
        starts = np.searchsorted(index.item_splits, np.arange(len(index.split_names) + 1))
        folders = []
        for split, start, stop in zip(index.split_names, starts, starts[1:], strict=False):
            items = index.items.slice(start, stop - start)
            candidates = source.picture_folders[split]
            folders.append(choose_folder(candidates, source.root, items["file_name"], items["url"]))
        return folders

    @property
    def splits_without_pictures(self) -> list[str]:
        if self._index.pixels is not None:
            return []
        used = np.unique(self._index.item_splits)
        return [self._index.split_names[split] for split in used if self._folders[split] is None]

    def load(self, item: int, scale: float = 1) -> Picture:
        """Decode an item's picture, or raise `DatasetError`. See `decode_picture` for `scale`."""
        index = self._index
        if index.pixels is not None:
            return Picture(Image.fromarray(index.pixels[item]))
        name = PictureName(index.items["file_name"][item].as_py(), index.items["url"][item].as_py())
        folder = self._folders[index.item_splits[item]]
        if folder is None:
            raise DatasetError(f"No folder with {name.path} was found. Give it with --images.")
        path, found_note = folder.find(name)
        image, size_note = decode_picture(path, index.size_wh(item), scale)
        return Picture(image, tuple(note for note in (found_note, size_note) if note))
