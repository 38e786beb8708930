"""Objects' polygons, for the trainers that take a box from what is left of its polygon."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import msgspec
import numpy as np

from ...core.index import Index
from ...core.splits import RowMask, Rows
from ...progress import Progress, tracked
from .samples import Samples, Values, is_upright, projected, runs_of

_RECORDS_AT_ONCE = 4096
_POINTS_AT_ONCE = 16_384  # so that their arrays stay in the processor's cache


class _Record(msgspec.Struct, gc=False):
    segmentation: tuple[tuple[float, ...], ...] = ()


_decoder = msgspec.json.Decoder(_Record)


@dataclass(frozen=True)
class Outlines:
    """The polygons of some boxes, where they lie on their canvases."""

    xy: Values  # (2, points)
    opens: RowMask  # the point is the first of a part
    counts: Rows  # of each box's points

    @cached_property
    def _steps(self) -> Values:
        """From each point to the next of its part."""
        following, firsts = np.arange(1, len(self.opens) + 1), np.flatnonzero(self.opens)
        following[firsts - 1] = np.roll(firsts, 1)
        return np.asarray(self.xy.take(following, axis=1) - self.xy)

    def _of_points(self, values: Values) -> Values:
        return values.repeat(self.counts, axis=-1)

    def projected(self, matrices: Values) -> "Outlines":
        """Apply a (3, 3, boxes) matrix to each."""
        if is_upright(matrices):
            scales, shifts = map(self._of_points, (matrices[[0, 1], [0, 1]], matrices[:2, 2]))
            return replace(self, xy=self.xy * scales + shifts)
        return replace(self, xy=np.stack(projected(self._of_points(matrices), *self.xy)))

    def clamped(self, xyxy: Values, whole_edges: bool) -> "Outlines":
        """Move what lies outside (4, boxes) rectangles onto their borders.

        Args:
            whole_edges: Whether every point of an edge is moved, or only its two ends.
        """
        limits = self._of_points(xyxy)
        clamped = np.minimum(np.maximum(self.xy, limits[:2]), limits[2:])
        if not whole_edges:
            return replace(self, xy=clamped)
        # An edge bends where it crosses the line of a border.
        crossings = (limits.reshape(2, 2, -1) - self.xy) / self._steps
        crossings = crossings.reshape(4, -1)
        borders, edges = np.nonzero((crossings > 0) & (crossings < 1))
        along = crossings[borders, edges]
        order = np.lexsort([along, edges])
        edges, along = edges[order], along[order]
        bends = (self.xy[:, edges] + self._steps[:, edges] * along).clip(
            limits[:2, edges], limits[2:, edges]
        )
        owners = np.searchsorted(self.counts.cumsum(), edges, "right")
        return Outlines(
            np.insert(clamped, edges + 1, bends, axis=1),
            np.insert(self.opens, edges + 1, False),
            self.counts + np.bincount(owners, minlength=len(self.counts)),
        )

    def boxes_within(self, xyxy: Values, points: int = 0) -> Values:
        """Return the boxes around what lies in (4, boxes) rectangles; zeros where nothing does.

        Args:
            points: If given, only so many count, which are spread evenly over a polygon's edges.
        """
        starts, steps, limits = self.xy, self._steps, self._of_points(xyxy)
        firsts = self.counts.cumsum() - self.counts
        # Each edge is cut as Liang and Barsky do: from `enters` to `leaves` along it. One that is
        # parallel to a border gives infinities, or NaN if it lies on that border.
        near, far = (limits[:2] - starts) / steps, (limits[2:] - starts) / steps
        enters = np.fmax(np.fmax(*np.minimum(near, far)), 0)
        leaves = np.fmin(np.fmin(*np.maximum(near, far)), 1)
        if points:
            edges = runs_of(np.zeros_like(firsts), self.counts)
            spacing = self._of_points(self.counts / (points - 1))
            enters = np.ceil((edges + enters) / spacing) * spacing - edges
            leaves = np.floor((edges + leaves) / spacing) * spacing - edges
        hidden = ~(enters <= leaves)
        enters[hidden] = leaves[hidden] = np.nan
        ends = starts + steps * enters, starts + steps * leaves
        low = np.fmin.reduceat(np.minimum(*ends), firsts, axis=1)
        high = np.fmax.reduceat(np.maximum(*ends), firsts, axis=1)

        # A corner is inside if a ray from it to the right crosses an odd number of edges.
        for bottom in () if points else (1, 3):
            down = limits[bottom] - starts[1]
            edges = np.flatnonzero((down < 0) != (down < steps[1]))
            x = starts[0, edges] + down[edges] * steps[0, edges] / steps[1, edges]
            owners = np.searchsorted(firsts, edges, "right") - 1
            for side in (0, 2):
                odd = np.bincount(owners[x > limits[side, edges]], minlength=len(firsts)) % 2
                corners = np.where(odd, xyxy[[side, bottom]], np.nan)
                low, high = np.fmin(low, corners), np.fmax(high, corners)
        return np.asarray(np.nan_to_num(np.vstack([low, high])))


@dataclass(frozen=True)
class Polygons:
    """Each object's outline, in its image's pixels. A plain box has no points."""

    xy: Values  # (2, points)
    opens: RowMask  # the point is the first of a part
    firsts: Rows  # by row of the index
    counts: Rows

    @classmethod
    def read(cls, index: Index, objects: Rows, progress: Progress) -> "Polygons":
        """Read the given objects' outlines."""
        numbers = np.asarray(index.objects["record"].take(objects))
        order = np.argsort(numbers)
        counts = np.zeros(len(index.objects), np.int64)
        points, opens = [np.zeros((2, 0), np.float32)], [np.zeros(0, np.bool_)]
        for start in tracked(range(0, len(order), _RECORDS_AT_ONCE), progress, "reading polygons"):
            chosen = order[start : start + _RECORDS_AT_ONCE]
            outlines = list(map(_parts, index.records.many(numbers[chosen])))
            counts[objects[chosen]] = [sum(map(len, own)) // 2 for own in outlines]
            parts = list(chain.from_iterable(outlines))
            lengths = np.fromiter(map(len, parts), np.int64) // 2
            values = np.fromiter(chain.from_iterable(parts), np.float32, 2 * lengths.sum())
            points.append(values.reshape(-1, 2).T)
            opens.append(runs_of(np.zeros_like(lengths), lengths) == 0)
        firsts, in_order = np.zeros_like(counts), counts[objects[order]]
        firsts[objects[order]] = in_order.cumsum() - in_order
        xy = np.ascontiguousarray(np.hstack(points))
        return cls(xy, np.concatenate(opens), firsts, counts)

    def of_object(self, row: int) -> Values:
        return self.xy[:, self.firsts[row] : self.firsts[row] + self.counts[row]]

    def on_canvas(self, samples: Samples, boxes: RowMask) -> Iterator[tuple[Rows, Outlines]]:
        """Yield the kept boxes in a mask that have polygons, a few at a time, with those."""
        rows = np.flatnonzero(boxes & samples.boxes.kept)
        rows = rows[self.counts[samples.boxes.objects[rows]] > 0]
        lots = self.counts[samples.boxes.objects[rows]].cumsum() // _POINTS_AT_ONCE
        for own in np.split(rows, np.flatnonzero(np.diff(lots)) + 1) if len(rows) else ():
            objects, layers = samples.boxes.objects[own], samples.boxes.layers[own]
            counts = self.counts[objects]
            points = runs_of(self.firsts[objects], counts)
            outlines = Outlines(self.xy.take(points, axis=1), self.opens[points], counts)
            yield own, outlines.projected(samples.layers.matrices.take(layers, axis=2))


def _parts(record: bytes) -> list[tuple[float, ...]]:
    try:
        parts = _decoder.decode(record).segmentation
    except msgspec.DecodeError:  # a run-length mask, or a damaged polygon: its box is used
        return []
    return [part[:-1] if len(part) % 2 else part for part in parts if len(part) >= 6]
