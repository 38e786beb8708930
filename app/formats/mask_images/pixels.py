"""A mask file's values as runs.

A *value* is a class index or a grey level. A colour that is not grey is `COLOUR` + 0xRRGGBB.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...core.splits import Rows
from ...storage.decoding import decode_as_stored
from ..sidecar_labels.folders import Tree

COLOUR = 1 << 24
WHITE, DEEP_WHITE = 255, 65535
_MAX_BYTES = 256 << 20
FEW_VALUES = 32


def value_of(red: int, green: int, blue: int) -> int:
    """Return the value of a colour."""
    return red if red == green == blue else COLOUR | red << 16 | green << 8 | blue


def spelled(value: int) -> str:
    """Write a value as a number, or as `#ff8000`."""
    return f"#{value - COLOUR:06x}" if value >= COLOUR else str(value)


@dataclass(frozen=True)
class Runs:
    """An image as column-major runs of one value. Each column begins a run."""

    starts: Rows
    values: Rows
    size_wh: tuple[int, int]

    @classmethod
    def of(cls, columns: NDArray[Any]) -> "Runs":
        """Encode a (W, H) array."""
        begins = np.ones(columns.shape, np.bool_)
        np.not_equal(columns[:, 1:], columns[:, :-1], out=begins[:, 1:])
        starts, (width, height) = np.flatnonzero(begins), columns.shape
        return cls(starts, columns.ravel()[starts].astype(np.int64), (width, height))

    @cached_property
    def lengths(self) -> Rows:
        return np.diff(self.starts, append=self.size_wh[0] * self.size_wh[1])

    @cached_property
    def distinct(self) -> tuple[Rows, Rows]:
        """The sorted values, and each run's place among them."""
        return np.unique(self.values, return_inverse=True)

    def columns(self) -> Rows:
        """Return the (W, H) array."""
        return np.repeat(self.values.astype(np.int32), self.lengths).reshape(self.size_wh)

    def with_values(self, values: Rows) -> "Runs":
        """Give each run another value, and merge the neighbours that then have the same."""
        begins = (self.starts % self.size_wh[1] == 0) | np.append(True, values[1:] != values[:-1])
        return Runs(self.starts[begins], values[begins], self.size_wh)

    def mapped(self, values: Sequence[int] | Rows) -> "Runs":
        """Replace each of the `distinct` values."""
        return self.with_values(np.asarray(values, np.int64)[self.distinct[1]])

    def resized(self, size_wh: tuple[int, int]) -> "Runs":
        if size_wh == self.size_wh:
            return self
        turned = Image.fromarray(self.columns()).resize(size_wh[::-1], Image.Resampling.NEAREST)
        return Runs.of(np.asarray(turned))

    def pixel_counts(self) -> dict[int, int]:
        return self._by_value(self.lengths)

    @cached_property
    def flat_counts(self) -> dict[int, int]:
        """For each value, the pixels whose four neighbours have it too."""
        own, flat = self.columns(), np.zeros(self.size_wh, np.bool_)
        inner = own[1:-1, 1:-1]
        flat[1:-1, 1:-1] = (inner == own[:-2, 1:-1]) & (inner == own[2:, 1:-1])
        flat[1:-1, 1:-1] &= (inner == own[1:-1, :-2]) & (inner == own[1:-1, 2:])
        return self._by_value(np.add.reduceat(flat.ravel(), self.starts, dtype=np.int32))

    def _by_value(self, counts: Rows) -> dict[int, int]:
        values, places = self.distinct
        return dict(zip(values.tolist(), map(int, np.bincount(places, counts)), strict=True))


@dataclass(frozen=True)
class MaskFile:
    """A decoded mask."""

    runs: Runs
    palette: dict[int, int]  # the colour of each index in use, if it has a palette
    is_lossy: bool

    @classmethod
    def read(cls, tree: Tree, file: str) -> "MaskFile":
        """Decode a file, or raise `DatasetError`."""
        image = decode_as_stored(tree.read(file, _MAX_BYTES), tree.relative(file))
        runs = _runs_in(image.transpose(Image.Transpose.TRANSPOSE))
        palette = {}
        if image.mode == "P":
            rgb = [*(image.getpalette() or ()), *[0] * 768]
            palette = {k: value_of(*rgb[3 * k : 3 * k + 3]) for k in runs.distinct[0].tolist()}
        return cls(runs, palette, image.format in ("JPEG", "MPO"))

    @property
    def is_photo(self) -> bool:
        """Whether most pixels differ from the one above, and not as noise on black and white."""
        runs, pixels = self.runs, self.runs.lengths.sum()
        if len(runs.distinct[0]) <= FEW_VALUES or 2 * len(runs.starts) <= pixels:
            return False
        is_between = (runs.values > WHITE) | (abs(runs.values - WHITE / 2) < 100)
        return bool(10 * runs.lengths[is_between].sum() > pixels)

    def in_colours(self) -> Runs:
        return self.runs.mapped(list(self.palette.values())) if self.palette else self.runs


def _runs_in(image: Image.Image) -> Runs:
    if image.mode in ("RGBA", "LA"):
        alpha, image = image.getchannel("A"), image.convert("RGB")
        if alpha.getextrema() != (255, 255) and image.getcolors(1):  # it is drawn in alpha alone
            image = alpha
        elif alpha.getbbox():
            image.paste(0, mask=alpha.point(lambda own: 255 * (own < 128)))
    if len(image.getbands()) > 1:
        raw = image.convert("RGB").tobytes("raw", "BGRX")
        runs = Runs.of(np.frombuffer(raw, "<u4").reshape(image.size[::-1]))
        rgb = runs.values & 0xFFFFFF
        return runs.with_values(np.where(rgb == (rgb & 255) * 0x010101, rgb & 255, COLOUR | rgb))
    pixels = np.asarray(image.convert("L") if image.mode == "1" else image)
    if image.mode == "F":
        pixels = np.nan_to_num(pixels, nan=-1).clip(-1, COLOUR)
        pixels = np.rint(pixels * WHITE if pixels.max() <= 1 and (pixels % 1).any() else pixels)
    runs = Runs.of(pixels)
    is_odd = (runs.values < 0) | (runs.values >= COLOUR)  # -1 and -100 stand for void
    return runs.with_values(np.where(is_odd, DEEP_WHITE, runs.values)) if is_odd.any() else runs
