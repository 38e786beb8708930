"""How far a coordinate may differ between two versions only because one of them was rounded."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.index import Index
from ..core.records import decode_any
from ..core.splits import RowMask, Rows

Floats = NDArray[np.floating[Any]]

_LEAST = 0.021  # pixels: both a box's start and its size may have lost their third decimal
_NOISE = 2e-6  # of an image's side: six decimals, or single precision
_VOC = 2  # pixels: one for cutting off decimals, and one for counting from 0 or from 1
_SAMPLE = 256  # objects
_LEAST_EVIDENCE = 10  # objects
_DECIMALS = re.compile(r"\.(\d+)")


@dataclass(frozen=True)
class Rounding:
    """Its arrays have a row for each pair of objects or points, and a column for x and for y."""

    scale: Floats  # new pixels for each old one
    slack: Floats  # in new pixels: what the formats alone can account for
    has_steps: bool  # whether either may have rounded pixels, which two YOLO datasets have not
    is_alike: bool  # false if they are known to round in different ways
    has_voc_slack: bool

    @classmethod
    def between(cls, old: Index, new: Index, partners: Rows) -> "Rounding":
        """Return a row for each old image. `partners` gives their new rows."""
        sizes = np.vstack([new.sizes_wh, [1, 1]])[partners].clip(1)
        scale = sizes / old.sizes_wh.clip(1)
        slack = _LEAST * np.maximum(scale, 1) + _NOISE * sizes
        if (steps := (_yolo_step(old), _yolo_step(new)))[0] != steps[1]:
            slack += 0.75 * sum(steps) * sizes  # half a step of the centre, a quarter of the size
        is_alike = _share_boxes(old, new, partners)
        formats = {old.format, new.format}
        has_voc_slack = "voc" in formats and not (is_alike and len(formats) == 1)
        voc = (old.format == "voc") * scale + (new.format == "voc")
        slack += _VOC * np.where(scale == 1, has_voc_slack, voc)
        return cls(scale, slack, formats != {"yolo"}, is_alike, has_voc_slack)

    def of(self, rows: Rows) -> "Rounding":
        return replace(self, scale=self.scale.take(rows, 0), slack=self.slack.take(rows, 0))

    @property
    def most(self) -> Floats:
        """No larger difference is ever taken for rounding, in a box's start or in its size."""
        return np.asarray(self.slack + 1 + self.scale)

    def explains(self, old: Floats, new: Floats) -> RowMask:
        """Compare rows of x, y, x, y and so on, each in its own image's pixels, value by value.

        A whole number may be what is left of one with decimals, unless both rows are rounded alike.
        """
        scale, slack = (np.tile(each, old.shape[1] // 2) for each in (self.scale, self.slack))
        gaps = abs(old * scale - new)
        close = gaps <= slack
        if not self.has_steps:
            return close
        rows = np.flatnonzero((~close & (gaps <= slack + 1 + scale)).any(axis=1))
        before, after, scale, slack = _step(old[rows]), _step(new[rows]), scale[rows], slack[rows]
        is_unlike = _step(old[rows], 0) != _step(new[rows], 0)
        is_unlike = is_unlike.any(axis=1, keepdims=True) | (not self.is_alike)
        coarser = np.maximum(before, after) * is_unlike
        step = np.where(scale == 1, coarser, before * scale + after)
        step[(scale == 1) & self.has_voc_slack] = 0  # which has room for whole pixels already
        close[rows] |= gaps[rows] <= slack + step
        return close

    def same_boxes(self, old_xywh: Floats, new_xywh: Floats) -> RowMask:
        """A tool rounds either a box's far corner or its size."""
        boxes = (np.hstack([each, each[:, :2] + each[:, 2:]]) for each in (old_xywh, new_xywh))
        x, y, w, h, right, bottom = self.explains(*boxes).T
        neither = np.isnan(old_xywh[:, 0]) & np.isnan(new_xywh[:, 0])
        return np.asarray(x & y & (w | right) & (h | bottom) | neither)

    def same_corners(self, old: Floats, new: Floats) -> RowMask:
        """Compare (N, 4, 2) corners. A tool may begin at any of them, and go either way round."""
        orders = (np.roll(each, k, axis=1) for each in (new, new[:, ::-1]) for k in range(4))
        close = [self.explains(old.reshape(-1, 8), each.reshape(-1, 8)) for each in orders]
        return np.asarray(np.all(close, axis=2).any(axis=0))


def _step(values: Floats, noise: float = 0.002) -> Floats:
    """Return 1 for a whole number, 0.1 for one with one decimal, and otherwise 0."""
    whole, tenths = (abs(values - values.round(digits)) <= noise for digits in (0, 1))
    return np.where(whole, 1, 0.1 * tenths)


def _share_boxes(old: Index, new: Index, partners: Rows) -> bool:
    """Two tools that both write whole pixels, but round differently, leave few boxes equal."""
    rows = np.flatnonzero(partners[old.object_items] >= 0)
    equal = [
        (new.boxes_xywh[new.objects_of(partners[old.object_items[row]])] == old.boxes_xywh[row])
        .all(axis=1)
        .any()
        for row in rows[:: len(rows) // _SAMPLE + 1].tolist()
    ]
    return len(equal) < _LEAST_EVIDENCE or bool(np.mean(equal) > 0.15)


def _yolo_step(index: Index) -> float:
    """The last decimal place of a usual line, as a fraction of the image. 0 for other formats."""
    if index.format != "yolo" or not len(index.objects):
        return 0
    numbers = index.objects["record"].to_numpy()[:: len(index.objects) // _SAMPLE + 1]
    lines = (decode_any(index.record(number)).get("text", "") for number in numbers.tolist())
    decimals = [max(map(len, _DECIMALS.findall(line)), default=0) for line in lines]
    return float(0.1 ** max(int(np.median(decimals)), 2))
