"""The candidates of Ultralytics' task-aligned assigner for rotated boxes (OBB)."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...geometry.iou import Floats
from ...geometry.rotated import Doubles, rectangles_in
from ...words import counted, pixel_size
from ..grid import Indices
from ..kernel import Kernel
from ..tables import Margin
from .base import AssignerInput, Match, ObjectMatch, Proposal, Slider
from .ranking import RankingAssigner, picks
from .task_aligned import Stride, in_pixels

_HINT = "A shorter side is enlarged to this, so that a thin object still contains an anchor point."
_ON_EDGE = 1e-4  # pixels. A point on a side is inside, and the loader's float32 moves a side


class RotatedTaskAlignedAssigner(RankingAssigner, frozen=True, tag="inside-rotated-box"):
    """Every point in the smallest rectangle around a box's corners is its candidate.

    It stops at the candidates, and takes no outputs. The audit counts them by `runs_inside` too.
    """

    enlarge_to: Margin | Stride = "second-stride"

    title = "Task-aligned, rotated (OBB)"
    rotated = True
    controls = (Slider("Enlarge to", "enlarge_to", 0, 64, 1, _HINT),)

    def tested(
        self, boxes_xyxy: Floats, corners: Doubles | None, strides: Sequence[int]
    ) -> Doubles:
        """Return the rectangles as (N, 5) centres, sides and radians, with short sides enlarged."""
        rectangles = rectangles_in(boxes_xyxy, corners)
        rectangles[:, 2:4] = rectangles[:, 2:4].clip(in_pixels(self.enlarge_to, strides))
        return rectangles

    def candidates(self, inputs: AssignerInput) -> Match:
        rectangles = self.tested(inputs.boxes_xyxy, inputs.corners, inputs.grid.strides)
        anchors, objects = [], []
        for level in inputs.grid.levels:
            for shape, centres in enumerate(zip(*level.centres, strict=True)):
                axes = (np.array([[own[0]], [own[-1]], [len(own)]], float) for own in centres)
                owners, rows, starts, stops = runs_inside(rectangles, *axes)
                runs, columns = _spread(starts, stops)
                anchors.append(level.index(np.full(len(runs), shape), rows[runs], columns))
                objects.append(owners[runs])
        return picks(np.concatenate(anchors), np.concatenate(objects))

    def settings(self, strides: Sequence[int]) -> dict[str, Any]:
        return {"enlarge_to": in_pixels(self.enlarge_to, strides)}

    def describe_candidates(self, own: ObjectMatch) -> str:
        alone, where = own.inputs.alone(own.place), "its rotated box"
        sides = self.tested(alone.boxes_xyxy, alone.corners, alone.grid.strides)[0, 2:4]
        if (sides > rectangles_in(alone.boxes_xyxy, alone.corners)[0, 2:4]).any():
            where += f", enlarged to {pixel_size(*sides)}"
        return f"It has {counted(own.positives, 'candidate')}: the grid points inside {where}."

    def proposals(self, own: ObjectMatch) -> Iterator[Proposal]:
        side = in_pixels("second-stride", own.inputs.grid.strides)
        yield Proposal(f"Enlarge box sides to {side} px", {"matching.enlarge_to": "second-stride"})

    @classmethod
    def kernel(cls) -> Kernel:
        return Kernel({})


def runs_inside(rectangles: Doubles, xs: Doubles, ys: Doubles) -> tuple[Indices, ...]:
    """Find the grid points in (N, 5) rectangles, as a run of columns in each row that one meets.

    Args:
        xs: (3, N) or (3, 1): the first and the last point's x, and the number of columns.
        ys: The same for rows.

    Returns:
        For each run: its rectangle, its row, its first column, and the column after its last.
    """
    x, y, w, h, radians = rectangles.T
    cos, sin = np.cos(radians), np.sin(radians)
    xs, ys = (np.broadcast_to(own, (3, len(x))) for own in (xs, ys))
    reach = (w * abs(sin) + h * abs(cos)) / 2 + _ON_EDGE
    owners, rows = _spread(*_cells_between(ys, y - reach, y + reach))
    down = (ys[0] - y)[owners] + rows * _step(ys)[owners]
    left, right = np.full(len(rows), -np.inf), np.full(len(rows), np.inf)
    # Between two opposite sides, |dx × across + dy × along| is at most half their distance.
    for across, along, distance in (cos, sin, w), (-sin, cos, h):
        across = np.where(abs(across) < 1e-12, 1e-12, across)[owners]
        middle = x[owners] - down * along[owners] / across
        half = (distance[owners] / 2 + _ON_EDGE) / abs(across)
        left, right = np.maximum(left, middle - half), np.minimum(right, middle + half)
    return owners, rows, *_cells_between(xs[:, owners], left, right)


def _step(axis: Doubles) -> Doubles:
    first, last, cells = axis
    return np.where(cells > 1, (last - first) / np.maximum(cells - 1, 1), 1)


def _cells_between(axis: Doubles, low: Doubles, high: Doubles) -> tuple[Indices, Indices]:
    (first, _, cells), step = axis, _step(axis)
    starts = np.ceil((low - first) / step).clip(0, cells)
    stops = (np.floor((high - first) / step) + 1).clip(starts, cells)
    return starts.astype(np.intp), stops.astype(np.intp)


def _spread(starts: Indices, stops: Indices) -> tuple[Indices, Indices]:
    """List all the numbers of some ranges: the range of each, and the number."""
    counts = stops - starts
    ranges = np.repeat(np.arange(len(counts)), counts)
    return ranges, np.arange(len(ranges)) + (stops - counts.cumsum())[ranges]
