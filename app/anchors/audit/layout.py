"""A recipe's anchors and rule, laid out for the kernel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import asdict
from numpy.typing import NDArray

from ..axes import Run, most_anchors, place_along
from ..recipe import Adaptive, Recipe, Thresholds
from ..rules.adaptive import INSIDE_BY
from ..rules.points import REACH, STRICTLY_INSIDE_BY
from .records import BORDERS, FALLBACKS, PLANE, RULER, RULES, SETTINGS, Records

_SLACK = 2.0**-19  # of the farthest edge: twice what the float32 steps that place one can add up to


@dataclass(frozen=True)
class Layout:
    """The anchors on inputs of several sizes."""

    edges: NDArray[np.float32]
    rulers: Records  # (the widths and then the heights, planes)
    planes: Records
    rows_xy: NDArray[np.intp]  # for each input, its two rows of `rulers`
    most_anchors: int  # on one input

    @classmethod
    def of(cls, recipe: Recipe, inputs_wh: NDArray[np.int64]) -> "Layout":
        most = most_anchors(recipe, inputs_wh)
        (widths, across), (heights, down) = (np.unique(v, return_inverse=True) for v in inputs_wh.T)
        axes = place_along(recipe, 0, widths), place_along(recipe, 1, heights)
        planes = _planes([len(run.sides) for run in axes[0]])
        rulers = np.zeros((len(widths) + len(heights), len(planes)), RULER)
        start = 0
        for runs, rows in zip(axes, np.split(rulers, [len(widths)]), strict=True):
            first = 0
            for run in runs:
                _measure(rows[:, first : first + len(run.sides)].T, run, start)
                first, start = first + len(run.sides), start + run.edges.size
        edges = np.concatenate([run.edges.ravel() for runs in axes for run in runs])

        rows_xy = np.stack([across, len(widths) + down], axis=1)
        return cls(edges, rulers, planes, rows_xy, most)


def _measure(rulers: Records, run: Run, start: int) -> None:
    """Fill in (shapes, lengths) rulers for a run whose edges are put at `start`."""
    _, shapes, total = run.edges.shape
    firsts = run.cells.cumsum() - run.cells
    (near, far), last = run.edges[:, :, firsts], run.edges[1][:, firsts + run.cells - 1]
    rulers["near"] = start + total * np.arange(shapes)[:, None] + firsts
    rulers["far"] = rulers["near"] + shapes * total
    rulers["cells"], rulers["side"] = run.cells, run.sides
    rulers["stride"], rulers["per_stride"] = run.strides, 1 / run.strides
    rulers["origin"] = near
    rulers["length"] = far - rulers["origin"]
    rulers["slack"] = _SLACK * (1 + np.maximum(-near, last))


def _planes(shape_counts: list[int]) -> Records:
    planes = np.zeros(sum(shape_counts), PLANE)
    planes["level"] = np.repeat(np.arange(len(shape_counts)), shape_counts)
    planes["shape"] = np.concatenate([np.arange(count) for count in shape_counts])
    planes["shapes"] = np.repeat(shape_counts, shape_counts)
    return planes


def kernel_settings(recipe: Recipe, wide_boxes: bool, only_matched: bool) -> Records:
    rule, pixels = recipe.matching, recipe.iou.pixels
    values: dict[str, Any] = asdict(rule)
    if isinstance(rule, Thresholds):
        rounded = np.dtype(recipe.iou.precision).type
        values |= {name: rounded(values[name]) for name in ("low", "high", "min_iou")}
        values |= {"fallback": FALLBACKS.index(rule.fallback)}
        values |= {"first_tie": values.pop("ties") == "first"}
    values |= {
        "rule": RULES.index(type(rule)),
        "border": BORDERS.index(recipe.border.mode),
        "margin": recipe.border.margin,
        "shape_major": recipe.levels.order == "shape",
        "wide_iou": recipe.iou.precision == "float64",
        "wide_boxes": wide_boxes,
        "only_matched": only_matched,
        "add_to_overlaps": pixels == "inclusive",
        "add_to_sides": pixels != "continuous",
        "enlarges": bool(values.get("enlarge_under")),
        "inside_by": INSIDE_BY if isinstance(rule, Adaptive) else STRICTLY_INSIDE_BY,
        "reach_low": REACH[0],
        "reach_high": REACH[1],
    }
    settings = np.zeros(1, SETTINGS)
    for name, value in values.items():
        settings[name] = value
    return settings
