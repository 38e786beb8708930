"""Training samples without pixels: each one's size, its boxes, and where its images lie.

Every array has its rows along the last axis, so that boxes are (4, N) and sizes are (2, N).
Coordinates are float64 pixels of the sample's canvas, with the origin at the top left.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...core.splits import RowMask, Rows

Values = NDArray[Any]

# What has become of a box. An ignore region, such as a crowd, is dropped but still has an effect.
KEPT, CROPPED_OUT, TILED_OUT, SHRUNK, TOO_THIN, DROPPED, IGNORE_REGION = range(7)


class Columns:
    """A dataclass of arrays that have the same rows."""

    def take(self, rows: Rows) -> Self:
        return type(self)(*(column.take(rows, axis=-1) for column in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(column, axis=-1) for column in columns))


@dataclass
class Boxes(Columns):
    """A box that is lost stays here, with its fate."""

    xyxy: Values
    samples: Rows
    layers: Rows
    objects: Rows  # of the index
    fates: NDArray[np.int8]

    @property
    def kept(self) -> RowMask:
        return np.asarray(self.fates == KEPT)

    @property
    def listed(self) -> RowMask:
        """The kept boxes and the ignore regions, which MMDetection's transforms treat alike."""
        return np.asarray((self.fates == KEPT) | (self.fates == IGNORE_REGION))

    @property
    def sides(self) -> Values:
        return np.asarray(self.xyxy[2:] - self.xyxy[:2])

    def lose(self, boxes: RowMask, fate: int) -> None:
        """Give the boxes in a mask a fate. One that is lost already keeps its first."""
        self.fates[boxes & self.kept] = fate
        self.fates[boxes & (self.fates == IGNORE_REGION)] = DROPPED


@dataclass
class Layers(Columns):
    """The images that are drawn in the samples. A later layer lies over an earlier one."""

    samples: Rows
    items: Rows  # of the index
    matrices: Values  # (3, 3, N): from the image's own pixels to the canvas
    windows: Values  # xyxy in the image's own pixels: no more than this is drawn
    clips: Values  # xyxy on the canvas: nothing is drawn outside this
    opacities: Values
    pasted: RowMask  # only what lies within the layer's own objects is drawn


@dataclass
class Samples:
    """Several training samples. Each method changes all of them in place."""

    sizes_wh: Values
    boxes: Boxes
    layers: Layers
    rejected: RowMask  # the trainer discards these, and draws another image

    def __len__(self) -> int:
        return len(self.rejected)

    def of_boxes(self, values: Values) -> Values:
        """Spread a value for each sample to its boxes."""
        return values.take(self.boxes.samples, axis=-1)

    def count(self, boxes: RowMask) -> Rows:
        """Count, for each sample, its boxes in a mask."""
        return np.bincount(self.boxes.samples[boxes], minlength=len(self))

    def move(self, scale_xy: Values | float, shift_xy: Values | float = 0) -> None:
        """Scale and then shift everything, by (2, samples) values. A negative scale mirrors."""
        scale, shift = (np.broadcast_to(each, (2, len(self))) for each in (scale_xy, shift_xy))
        layers = self.layers
        for xyxy, owners in ((self.boxes.xyxy, self.boxes.samples), (layers.clips, layers.samples)):
            for axis in (0, 1):
                edges = xyxy[axis::2]
                edges *= scale[axis].take(owners)
                edges += shift[axis].take(owners)
                if (scale[axis] < 0).any():
                    edges[:] = np.minimum(*edges), np.maximum(*edges)
        layers.matrices[:2] *= scale[:, None, layers.samples]
        layers.matrices[:2] += shift[:, None, layers.samples] * layers.matrices[2]

    def flip(self, axis: int, chosen: RowMask, last_pixel: int = 0) -> None:
        """Mirror the chosen samples along x (0) or y (1). Inclusive corners have a `last_pixel`."""
        if chosen.any():
            mirrored = np.outer(np.arange(2) == axis, chosen)
            self.move(np.where(mirrored, -1, 1), mirrored * (self.sizes_wh - last_pixel))

    def clip_to(self, xyxy: Values) -> None:
        """Cut everything to a (4, samples) rectangle. Boxes with no area left are cropped out."""
        layers = self.layers
        for own, owners in ((self.boxes.xyxy, self.boxes.samples), (layers.clips, layers.samples)):
            for axis in (0, 1):
                edges = own[axis::2]
                np.maximum(edges, xyxy[axis].take(owners), out=edges)
                np.minimum(edges, xyxy[axis + 2].take(owners), out=edges)
        self.boxes.lose(np.minimum(*self.boxes.sides) <= 0, CROPPED_OUT)

    def set_canvas(self, sizes_wh: Values) -> None:
        """Give the samples new sizes, and cut off what lies outside."""
        self.sizes_wh = np.broadcast_to(sizes_wh, (2, len(self))).astype(np.int64)
        self.clip_to(from_origin(self.sizes_wh))

    def crop(self, origins_xy: Values, sizes_wh: Values) -> None:
        self.move(1, -origins_xy)
        self.set_canvas(sizes_wh)

    def project(self, matrices: Values) -> None:
        """Apply (3, 3, samples) matrices. A box becomes the upright box around its four corners."""
        if is_upright(matrices):
            self.move(matrices[[0, 1], [0, 1]], matrices[:2, 2])
            return
        layers = self.layers
        self.boxes.xyxy = box_around(self.of_boxes(matrices), self.boxes.xyxy)
        # A clip cannot turn with the canvas, so it becomes part of the window.
        # The adjugates serve as inverses, since a projection ignores a common factor.
        columns = layers.matrices.transpose(1, 0, 2)
        inverses = np.cross(columns[[1, 2, 0]], columns[[2, 0, 1]], axis=1)
        layers.windows = intersection(layers.windows, box_around(inverses, layers.clips))
        layers.clips[:2], layers.clips[2:] = -np.inf, np.inf
        layers.matrices = np.einsum("ijn,jkn->ikn", matrices[..., layers.samples], layers.matrices)

    def only(self, chosen: RowMask) -> "Samples":
        """Return a copy of the chosen samples."""
        places = np.cumsum(chosen) - 1
        drawn = chosen[self.layers.samples]
        boxes = self.boxes.take(np.flatnonzero(self.of_boxes(chosen)))
        layers = self.layers.take(np.flatnonzero(drawn))
        boxes.samples, layers.samples = places[boxes.samples], places[layers.samples]
        boxes.layers = (np.cumsum(drawn) - 1)[boxes.layers]
        return Samples(self.sizes_wh[:, chosen], boxes, layers, self.rejected[chosen])

    def overlay(self, others: Sequence["Samples"], onto: Rows) -> None:
        """Lay other samples over these. Sample k of each goes onto `onto[k]`, and is used up."""
        first_layer = len(self.layers.samples)
        for other in others:
            other.boxes.samples = onto[other.boxes.samples]
            other.boxes.layers += first_layer
            other.layers.samples = onto[other.layers.samples]
            first_layer += len(other.layers.samples)
        self.boxes = Boxes.joined([self.boxes, *(other.boxes for other in others)])
        self.layers = Layers.joined([self.layers, *(other.layers for other in others)])

    def replace(self, chosen: RowMask, others: "Samples") -> None:
        """Put other samples in the places of the chosen ones."""
        rest = self.only(~chosen)
        self.boxes, self.layers = self.boxes.take(np.arange(0)), self.layers.take(np.arange(0))
        self.overlay([rest], np.flatnonzero(~chosen))
        self.overlay([others], np.flatnonzero(chosen))
        self.sizes_wh[:, chosen], self.rejected[chosen] = others.sizes_wh, others.rejected

    def by_sample(self, boxes: RowMask) -> list[Rows]:
        """Return the rows of each sample's boxes in a mask."""
        rows = np.flatnonzero(boxes)
        in_order = rows[np.argsort(self.boxes.samples[rows], kind="stable")]
        return [*np.split(in_order, self.count(boxes).cumsum())[:-1]]


def from_origin(sizes_wh: Values) -> Values:
    """Return the (4, N) rectangles of the given sizes."""
    return np.vstack([np.zeros_like(sizes_wh), sizes_wh])


def intersection(first: Values, second: Values) -> Values:
    """Return what (4, ...) boxes share. Its sides are negative where they share nothing."""
    return np.concatenate([np.maximum(first[:2], second[:2]), np.minimum(first[2:], second[2:])])


def area_of(xyxy: Values) -> Values:
    return np.asarray(np.maximum(xyxy[2] - xyxy[0], 0) * np.maximum(xyxy[3] - xyxy[1], 0))


def is_upright(matrices: Values) -> bool:
    """Return whether (3, 3, N) matrices only scale and shift."""
    return not matrices[[0, 1, 2, 2], [1, 0, 0, 1]].any()


def projected(matrices: Values, x: Values, y: Values) -> tuple[Values, Values]:
    """Apply a (3, 3, N) matrix to each of N points."""
    across, down, depth = (row[0] * x + row[1] * y + row[2] for row in matrices)
    return across / depth, down / depth


def box_around(matrices: Values, xyxy: Values) -> Values:
    """Return the upright boxes around the projected corners of (4, N) boxes."""
    x, y = projected(matrices, xyxy[[0, 2, 0, 2]], xyxy[[1, 3, 3, 1]])
    return np.stack([x.min(axis=0), y.min(axis=0), x.max(axis=0), y.max(axis=0)])


def runs_of(firsts: Rows, counts: Rows) -> Rows:
    """Return the rows of several runs, end to end."""
    shifts = firsts - (np.cumsum(counts) - counts)
    return np.asarray(np.repeat(shifts, counts) + np.arange(counts.sum()))
