"""Objects' polygons, for the trainers that take a box from what is left of its polygon."""

from dataclasses import dataclass

import msgspec
import numpy as np

from ...core.index import Index
from ...core.splits import Rows
from ...progress import Progress, tracked
from .samples import Samples, Values, projected, runs_of

_RECORDS_AT_ONCE = 4096


class _Record(msgspec.Struct):
    segmentation: list[list[float]] = []


_decoder = msgspec.json.Decoder(_Record)


@dataclass(frozen=True)
class Polygons:
    """One outline for each object, in its image's pixels. A plain box has no points."""

    xy: Values  # (2, points)
    firsts: Rows  # by row of the index
    counts: Rows

    @classmethod
    def read(cls, index: Index, objects: Rows, progress: Progress) -> "Polygons":
        """Read the given objects' outlines. The parts of one object are joined end to end."""
        numbers = np.asarray(index.objects["record"].take(objects))
        order = np.argsort(numbers)
        counts, points = np.zeros(len(index.objects), np.int64), [np.zeros(0, np.float32)]
        for start in tracked(range(0, len(order), _RECORDS_AT_ONCE), progress, "reading polygons"):
            part = order[start : start + _RECORDS_AT_ONCE]
            outlines = list(map(_outline, index.records.many(numbers[part])))
            counts[objects[part]] = [len(outline) // 2 for outline in outlines]
            points.append(np.array([value for own in outlines for value in own], np.float32))
        firsts, in_order = np.zeros_like(counts), counts[objects[order]]
        firsts[objects[order]] = in_order.cumsum() - in_order
        return cls(np.concatenate(points).reshape(-1, 2).T, firsts, counts)

    def of_object(self, row: int) -> Values:
        return self.xy[:, self.firsts[row] : self.firsts[row] + self.counts[row]]

    def on_canvas(self, samples: Samples, boxes: Rows) -> tuple[Values, Values, Rows]:
        """Return the x and y of some boxes' points where they lie now, and how many each has."""
        objects = samples.boxes.objects[boxes]
        counts = self.counts[objects]
        layers = np.repeat(samples.boxes.layers[boxes], counts)
        points = self.xy[:, runs_of(self.firsts[objects], counts)]
        x, y = projected(samples.layers.matrices[..., layers], *points)
        clips = samples.layers.clips[:, layers]
        return x.clip(clips[0], clips[2]), y.clip(clips[1], clips[3]), counts


def _outline(record: bytes) -> list[float]:
    try:
        parts = _decoder.decode(record).segmentation
    except msgspec.DecodeError:  # a run-length mask, or a damaged polygon: its box is used
        return []
    return [value for part in parts if len(part) >= 6 for value in part[: len(part) // 2 * 2]]


def visible_boxes(x: Values, y: Values, counts: Rows, sizes_wh: Values, corners: bool) -> Values:
    """Return the (4, N) boxes around the parts of N polygons that lie on their canvases.

    Args:
        x, y: The points of each polygon in turn, and `counts` says how many it has.
        corners: Whether a canvas's corner that lies inside the polygon counts, or only the outline.

    Returns:
        A box of zeros for a polygon that is wholly outside.
    """
    firsts = counts.cumsum() - counts
    following = np.arange(1, len(x) + 1)
    following[firsts + counts - 1] = firsts
    starts = np.stack([x, y])
    steps = starts[:, following] - starts
    limits = np.repeat(sizes_wh, counts, axis=1)

    # Each edge is cut to the canvas, as Liang and Barsky do: from `enters` to `leaves` along it.
    with np.errstate(all="ignore"):
        near, far = -starts / steps, (limits - starts) / steps
    level = steps == 0
    beside = np.where((starts >= 0) & (starts <= limits), 0, np.inf)
    enters = np.where(level, beside, np.minimum(near, far)).max(axis=0).clip(min=0)
    leaves = np.where(level, 1, np.maximum(near, far)).min(axis=0).clip(max=1)
    shown = enters <= leaves
    ends = [np.where(shown, starts + steps * t.clip(0, 1), np.nan) for t in (enters, leaves)]
    low = np.fmin.reduceat(np.fmin(*ends), firsts, axis=1)
    high = np.fmax.reduceat(np.fmax(*ends), firsts, axis=1)

    for corner in np.array([[0, 0], [1, 0], [0, 1], [1, 1]])[: 4 * corners, :, None]:
        across, down = corner * limits - starts
        with np.errstate(all="ignore"):  # a ray to the right crosses an odd number of edges
            crosses = ((down < 0) != (down < steps[1])) & (across < down * steps[0] / steps[1])
        point = np.where(np.logical_xor.reduceat(crosses, firsts), corner * sizes_wh, np.nan)
        low, high = np.fmin(low, point), np.fmax(high, point)
    return np.asarray(np.nan_to_num(np.vstack([low, high])))
