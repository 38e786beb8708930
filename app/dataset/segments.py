"""Panoptic masks: a PNG for each picture, in which a segment's ID is R + 256 G + 65536 B."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from os.path import isfile, realpath
from pathlib import Path

import numpy as np

from ..errors import DatasetError
from ..geometry.masks import MaskReading, read_mask
from .decoding import decode_picture, picture_size
from .picture_files import PictureName
from .splits import Rows


@dataclass(frozen=True)
class SegmentFiles:
    """One split's PNGs. Messages name no local path, since exported pages hold them."""

    folders: Sequence[Path]  # where they may be, the usual place first
    roots: Sequence[Path]  # no file outside these is read

    def find(self, name: str | None) -> Path:
        if not name:
            raise DatasetError('Its picture\'s annotation names no PNG. Add "file_name".')
        given = PictureName(name, None)
        places = [given.path.name] if given.is_stale else [*given.spellings(), given.path.name]
        path = next(filter(isfile, (f / place for f in self.folders for place in places)), None)
        if path is None:
            raise DatasetError(
                f"{given.path.name} is not in the folder {self.folders[0].name}, beside the "
                "annotation file. Put it there."
            )
        target = Path(realpath(path))
        if not any(target.is_relative_to(realpath(root)) for root in self.roots):
            raise DatasetError(
                f"{path.name} is reached by a link that leads out of the dataset's folder, and is "
                "not read. Copy it there."
            )
        return target

    def read_mask(self, name: str | None, segment: str | None, size_wh: Rows) -> MaskReading:
        width, height = size_wh.tolist()
        try:
            path = self.find(name)
            runs = _runs_in(path, (width, height), path.stat().st_ctime_ns)
        except DatasetError as error:
            runs = str(error)
        if isinstance(runs, str):
            return MaskReading(None, (f"The mask is not drawn. {runs}",))
        if not len(edges := runs.edges_of(segment or "")):
            problem = f'No pixel of {path.name} has the ID {segment}. Correct "id" or the PNG.'
            return MaskReading(None, (f"The mask is not drawn. {problem}",))
        counts = np.diff(edges, prepend=0, append=width * height)
        return read_mask({"size": [height, width], "counts": counts}, height, width)


@dataclass(frozen=True)
class _Runs:
    """A PNG's column-major runs of one ID, sorted by that ID."""

    ids: Rows
    edges: Rows  # (N, 2): where each starts and stops

    def edges_of(self, segment: str) -> Rows:
        number = int(segment) if segment.isdecimal() and len(segment) <= 8 else -1
        first, last = np.searchsorted(self.ids, np.array([number, number + 1], np.int32))
        return self.edges[first:last].ravel()


@lru_cache(maxsize=16)
def _runs_in(path: Path, size_wh: tuple[int, int], changed: int) -> _Runs | str:
    """Decode a PNG once for all its segments. A fault is returned, so that it is kept too."""
    try:
        if (actual_wh := picture_size(path)) != size_wh:
            sizes = "{}×{}, but its picture is {}×{}".format(*actual_wh, *size_wh)
            return f"{path.name} is {sizes}. Correct the file or the picture's record."
        image, _ = decode_picture(path, size_wh)
    except DatasetError as error:
        return str(error)
    packed = np.frombuffer(image.tobytes("raw", "RGBX"), "<i4").reshape(size_wh[::-1])
    ids = packed.ravel("F") & 0xFFFFFF
    bounds = np.concatenate([[0], np.flatnonzero(ids[1:] != ids[:-1]) + 1, [len(ids)]])
    order = np.argsort(ids[bounds[:-1]], kind="stable")
    return _Runs(ids[bounds[order]], np.stack([bounds[order], bounds[order + 1]], axis=1))
