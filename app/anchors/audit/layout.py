"""A recipe's anchors and rule, laid out for the kernel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import asdict
from numpy.typing import NDArray

from ..assigners.adaptive import INSIDE_BY
from ..assigners.points import REACH, STRICTLY_INSIDE_BY
from ..grid import LevelAxis, check_anchor_count, place_along
from ..recipe import AtssAssigner, MaxIouAssigner, Recipe
from .structs import AXIS, BORDERS, FALLBACKS, PLANE, RULES, SETTINGS, Records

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


def kernel_settings(recipe: Recipe, float64_boxes: bool, only_matched: bool) -> Records:
    """Return one SETTINGS record. The fields of other rules than the recipe's stay 0."""
    rule, pixels = recipe.matching, recipe.iou.pixels
    values: dict[str, Any] = asdict(rule)
    if isinstance(rule, MaxIouAssigner):
        rounded = np.dtype(recipe.iou.precision).type
        values |= {name: rounded(values[name]) for name in ("low", "high", "min_iou")}
        values |= {"fallback": FALLBACKS.index(rule.fallback)}
        values |= {"first_tie": values.pop("ties") == "first"}
    values["enlarge_under"], values["enlarge_to"] = recipe.enlargement
    values |= {
        "rule": RULES.index(type(rule)),
        "border": BORDERS.index(recipe.border.mode),
        "margin": recipe.border.margin,
        "shape_major": recipe.levels.order == "shape",
        "float64_iou": recipe.iou.precision == "float64",
        "float64_boxes": float64_boxes,
        "only_matched": only_matched,
        "add_to_overlaps": pixels == "inclusive",
        "add_to_sides": pixels != "continuous",
        "enlarges": bool(values["enlarge_under"]),
        "inside_by": INSIDE_BY if isinstance(rule, AtssAssigner) else STRICTLY_INSIDE_BY,
        "reach_low": REACH[0],
        "reach_high": REACH[1],
    }
    settings = np.zeros(1, SETTINGS)
    for name, value in values.items():
        settings[name] = value
    return settings
