"""Work on a dataset's pixels on its Dask cluster: a model's pass, and embeddings.

The work travels with all that it needs, such as a model's weights. Workers read the image files
themselves, and are sent packed pixels. They cache nothing: results come back to this machine.
"""

import os
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..core.splits import Rows
from ..errors import DatasetError
from ..progress import Progress
from ..storage.decoding import Size, decode_image
from ..storage.files import ImageFile, read_ahead
from ..workspace import Workspace
from .workers import Chunk, deadly_note, unseen_error, workers_for

R = TypeVar("R")

Load = Callable[[float], Image.Image]
"""Decodes one image at a scale, as `PixelSource.load` does, or raises `DatasetError`."""


@dataclass(frozen=True)
class StoredImage:
    """All that another machine needs to decode an item's image."""

    content: ImageFile | NDArray[np.uint8] | str  # text says why there is no file
    size_wh: Size

    def load(self, scale: float) -> Image.Image:
        if isinstance(self.content, str):
            raise DatasetError(self.content)
        if isinstance(self.content, ImageFile):
            return decode_image(self.content, self.size_wh, scale)[0]
        return Image.fromarray(self.content)

    def stamp(self, workspace: Workspace, item: int) -> str:
        """Return what `PixelSource.stamp_of` does, or raise `DatasetError` for a missing file."""
        if isinstance(self.content, str):
            raise DatasetError(self.content)
        file = self.content if isinstance(self.content, ImageFile) else None
        return workspace.pixel_source.stamp_of(item, file)


def stored_images(workspace: Workspace, items: Rows, progress: Progress) -> dict[int, StoredImage]:
    """Find the items' images. Nothing counts as done meanwhile."""
    index = workspace.index
    if index.pixels is not None:
        return {k: StoredImage(index.pixels[k], index.size_wh(k)) for k in items.tolist()}
    found = workspace.pixel_source.find_all(items, lambda step, _: progress(step, 0))
    return {
        item: StoredImage(own if isinstance(own, str) else own[0], index.size_wh(item))
        for item, own in found
    }


def map_on_cluster(
    scheduler: str,
    work: Callable[[list[tuple[Load, Any]]], R],
    chunks: Sequence[Chunk],
    images: Mapping[int, StoredImage],
    progress: Progress,
    details: Callable[[int], object] = lambda _: None,
) -> Generator[tuple[Chunk, R], None, None]:
    """Yield chunks of items, in any order and perhaps in parts, each with the result of `work`.

    Args:
        work: Given each image's `Load` and `details`. An image that ends its worker is unreadable.
        progress: Told while the cluster is busy, always with 0. The caller counts what is done.
    """
    if not chunks:
        return
    with workers_for(scheduler, progress) as workers:
        results = workers.map(partial(_on_worker, work), chunks, lambda k: (images[k], details(k)))
        with closing(results):
            for chunk, answer in results:
                if answer:
                    for place, why in answer[1].items():
                        _confirm(images[chunk[place]], why, scheduler)
                    yield chunk, answer[0]
                elif chunk:
                    own = images[chunk[0]]
                    note = deadly_note(getattr(own.content, "name", "An image"))
                    yield chunk, work([(replace(own, content=note).load, details(chunk[0]))])
                else:
                    progress("", 0)


def _confirm(image: StoredImage, why: str, scheduler: str) -> None:
    """An image is unreadable only if it fails here too."""
    with suppress(DatasetError):
        image.load(1)
        raise unseen_error(scheduler, image.content, why)


def _on_worker(
    work: Callable[[list[tuple[Load, Any]]], R], tasks: list[tuple[StoredImage, object]]
) -> tuple[R, dict[int, str]]:
    """Return the result, and why each image that could not be read was not, by its place."""
    images, failures = [image for image, _ in tasks], {}
    files = {k: own.content for k, own in enumerate(images) if isinstance(own.content, ImageFile)}
    with closing(read_ahead(list(files.values()))) as fetches:
        for place, fetch in zip(files, fetches, strict=True):
            with suppress(DatasetError, OSError):  # loading it will say why
                images[place] = replace(images[place], content=(file := fetch()))
                with file.open() as stream:
                    if file.size not in (None, stream.seek(0, os.SEEK_END)):
                        failures[place] = "it has another size there"

    def load(place: int, scale: float) -> Image.Image:
        try:
            return images[place].load(scale)
        except DatasetError as error:
            failures[place] = str(error).removesuffix(" Replace it.")
            raise

    return work([(partial(load, k), own) for k, (_, own) in enumerate(tasks)]), failures
