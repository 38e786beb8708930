"""Panoptic masks: a PNG for each image, in which a segment's ID is R + 256 G + 65536 B."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from os.path import realpath
from pathlib import Path

import numpy as np

from ..errors import DatasetError
from ..geometry.masks import MaskReading, read_mask
from ..progress import Progress
from ..storage.decoding import decode_image, image_size
from ..storage.files import ImageFile, LocalFile, files_at, mirror_of
from ..storage.image_files import ImageName, first_file
from ..storage.letter_case import on_disk
from ..storage.memory import per_process_cache
from .splits import Rows

_decoded = per_process_cache(64 << 20, min_results=1)


@dataclass(frozen=True)
class SegmentFiles:
    """One split's PNGs. Messages name no local path, since exported pages hold them."""

    folders: Sequence[Path]  # where they may be, the usual place first
    roots: Sequence[Path]  # no file outside these is read

    def find(self, name: str | None) -> ImageFile:
        """Return the PNG that an annotation names, or raise `DatasetError`."""
        if not name:
            raise DatasetError('Its image\'s annotation names no PNG. Add "file_name".')
        given = ImageName(name, None)
        places = [given.path.name] if given.is_stale else [*given.spellings(), given.path.name]
        paths = (str(on_disk(folder, place)) for folder in self.folders for place in places)
        if not (file := first_file(files_at(self.folders[0]), paths)):
            raise DatasetError(
                f"{given.path.name} is not in the folder {self.folders[0].name}, beside the "
                "annotation file. Put it there."
            )
        if not isinstance(file, LocalFile):
            return file
        target = realpath(file.path)
        if not any(Path(target).is_relative_to(realpath(root)) for root in self.roots):
            raise DatasetError(
                f"{file.name} is reached by a link that leads out of the dataset's folder, and is "
                "not read. Copy it there."
            )
        return LocalFile(target, file.changes)

    def fetch(self, names: Sequence[str], progress: Progress) -> None:
        """Bring remote PNGs into the cache many at a time, before they are read one by one."""

        def fetch_one(name: str) -> None:
            with suppress(DatasetError):  # `read_mask` reports it
                self.find(name).fetched()

        if mirror := mirror_of(self.folders[0]):
            paths = (str(folder / name) for folder in self.folders for name in names)
            mirror.relist(paths, progress)
            mirror.map(fetch_one, names, progress)

    def read_mask(self, name: str | None, segment: str | None, size_wh: Rows) -> MaskReading:
        """Read one segment's mask from a PNG, which must be of its image's size."""
        width, height = size_wh.tolist()
        try:
            file = self.find(name)
            runs = _decoded().get((file, width, height), lambda _: _runs_in(file, (width, height)))
        except DatasetError as error:
            runs = str(error)
        if isinstance(runs, str):
            return MaskReading(None, (f"The mask is not drawn. {runs}",))
        if not len(edges := runs.edges_of(segment or "")):
            problem = f'No pixel of {file.name} has the ID {segment}. Correct "id" or the PNG.'
            return MaskReading(None, (f"The mask is not drawn. {problem}",))
        counts = np.diff(edges, prepend=0, append=width * height)
        return read_mask({"size": [height, width], "counts": counts}, height, width)


@dataclass(frozen=True)
class _Runs:
    """A PNG's column-major runs of one ID, sorted by that ID."""

    ids: Rows
    edges: Rows  # (N, 2): where each starts and stops

    @property
    def nbytes(self) -> int:
        return self.ids.nbytes + self.edges.nbytes

    def edges_of(self, segment: str) -> Rows:
        number = int(segment) if segment.isdecimal() and len(segment) <= 8 else -1  # 24 bits
        first, last = np.searchsorted(self.ids, np.array([number, number + 1], np.int32))
        return self.edges[first:last].ravel()


def _runs_in(file: ImageFile, size_wh: tuple[int, int]) -> _Runs | str:
    """Decode a PNG once for all its segments. An error is returned, so that it is cached too."""
    try:
        file = file.fetched()
        if (actual_wh := image_size(file)) != size_wh:
            sizes = "{}×{}, but its image is {}×{}".format(*actual_wh, *size_wh)
            return f"{file.name} is {sizes}. Correct the file or the image's record."
        image, _ = decode_image(file, size_wh)
    except DatasetError as error:
        return str(error)
    packed = np.frombuffer(image.tobytes("raw", "RGBX"), "<i4").reshape(size_wh[::-1])
    ids = packed.ravel("F") & 0xFFFFFF
    bounds = np.concatenate([[0], np.flatnonzero(ids[1:] != ids[:-1]) + 1, [len(ids)]])
    order = np.argsort(ids[bounds[:-1]], kind="stable")
    return _Runs(ids[bounds[order]], np.stack([bounds[order], bounds[order + 1]], axis=1))
