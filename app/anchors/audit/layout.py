"""A recipe's anchors, laid out for the kernel."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..generator import LevelAxis, check_anchor_count, place_along
from ..kernel.structs import AXIS, PLANE, Records
from ..recipe import Recipe

# As a fraction of the farthest edge, twice the rounding error that placing it in float32 can have.
_SLACK = 2.0**-19


@dataclass(frozen=True)
class Layout:
    """A recipe's anchors on inputs of several sizes."""

    edges: NDArray[np.float32]  # every `LevelAxis.edges`, end to end
    axes: Records  # (the distinct widths and then the distinct heights, planes) of AXIS
    planes: Records  # a PLANE for each shape of each level
    rows_xy: NDArray[np.intp]  # for each input, its two rows of `axes`
    most_anchors: int  # on one input

    @classmethod
    def of(cls, recipe: Recipe, inputs_wh: NDArray[np.int64]) -> "Layout":
        most_anchors = check_anchor_count(recipe, inputs_wh)
        widths, width_rows = np.unique(inputs_wh[:, 0], return_inverse=True)
        heights, height_rows = np.unique(inputs_wh[:, 1], return_inverse=True)
        across, down = place_along(recipe, 0, widths), place_along(recipe, 1, heights)
        planes = _planes([len(level.sides) for level in across])

        axes = np.zeros((len(widths) + len(heights), len(planes)), AXIS)
        first_edge = 0
        for levels, rows in ((across, axes[: len(widths)]), (down, axes[len(widths) :])):
            first_plane = 0
            for level in levels:
                shapes = len(level.sides)
                _fill_axes(rows[:, first_plane : first_plane + shapes].T, level, first_edge)
                first_plane += shapes
                first_edge += level.edges.size

        edges = np.concatenate([level.edges.ravel() for level in (*across, *down)])
        rows_xy = np.stack([width_rows, len(widths) + height_rows], axis=1)
        return cls(edges, axes, planes, rows_xy, most_anchors)


def _fill_axes(axes: Records, level: LevelAxis, start: int) -> None:
    """Fill in (shapes, lengths) records for a level whose edges lie at `start` in `edges`."""
    _, shapes, total = level.edges.shape
    firsts = level.cells.cumsum() - level.cells
    near, far = level.edges[:, :, firsts]
    last = level.edges[1][:, firsts + level.cells - 1]
    axes["near"] = start + total * np.arange(shapes)[:, None] + firsts
    axes["far"] = axes["near"] + shapes * total
    axes["cells"] = level.cells
    axes["side"] = level.sides
    axes["stride"] = level.strides
    axes["per_stride"] = 1 / level.strides
    axes["origin"] = near
    axes["length"] = far - axes["origin"]
    axes["slack"] = _SLACK * (1 + np.maximum(-near, last))


def _planes(shape_counts: list[int]) -> Records:
    planes = np.zeros(sum(shape_counts), PLANE)
    planes["level"] = np.repeat(np.arange(len(shape_counts)), shape_counts)
    planes["shape"] = np.concatenate([np.arange(count) for count in shape_counts])
    planes["shapes"] = np.repeat(shape_counts, shape_counts)
    return planes
