"""A recipe's anchors and rule, laid out for the kernel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import asdict
from numpy.typing import NDArray

from ..grid import Run, check_anchor_count, place_along
from ..recipe import Adaptive, Recipe, Thresholds
from ..rules.adaptive import INSIDE_BY
from ..rules.points import REACH, STRICTLY_INSIDE_BY
from .records import BORDERS, FALLBACKS, PLANE, RULER, RULES, SETTINGS, Records

_SLACK = 2.0**-19  # of the farthest edge: twice what the float32 steps that place one can add up to


@dataclass(frozen=True)
class Layout:
    """The anchors on every size of input. An axis depends only on the input's length along it."""

    edges: NDArray[np.float32]
    rulers: Records  # (lengths of both axes, planes)
    planes: Records
    rows_xy: NDArray[np.intp]  # for each input, its two rows of `rulers`
    anchor_counts: NDArray[np.int64]  # for each input

    @classmethod
    def of(cls, recipe: Recipe, inputs_wh: NDArray[np.int64]) -> "Layout":
        axes: list[list[Run]] = []
        rows_xy = np.empty_like(inputs_wh, np.intp)
        for axis in (0, 1):
            lengths, rows = np.unique(inputs_wh[:, axis], return_inverse=True)
            rows_xy[:, axis] = len(axes) + rows
            axes += [place_along(recipe, axis, length) for length in lengths.tolist()]
        edges, rulers = _rulers([run for runs in axes for run in runs])
        rulers = rulers.reshape(len(axes), -1)
        counts = rulers["cells"][rows_xy].prod(axis=1).sum(axis=1)
        check_anchor_count(int(counts.max()), inputs_wh[counts.argmax()].tolist())
        return cls(edges, rulers, _planes([len(run.sides) for run in axes[0]]), rows_xy, counts)


def _rulers(runs: list[Run]) -> tuple[NDArray[np.float32], Records]:
    edges = np.concatenate([run.edges.swapaxes(0, 1).ravel() for run in runs])
    shapes = [len(run.sides) for run in runs]
    rulers = np.zeros(sum(shapes), RULER)
    cells = rulers["cells"] = np.repeat([run.edges.shape[2] for run in runs], shapes)
    start = rulers["start"] = 2 * (cells.cumsum() - cells)
    rulers["origin"] = edges[start]
    rulers["length"] = edges[start + cells] - rulers["origin"]
    rulers["stride"] = np.repeat([run.stride for run in runs], shapes)
    rulers["per_stride"] = 1 / rulers["stride"]
    rulers["side"] = np.concatenate([run.sides for run in runs])
    rulers["slack"] = _SLACK * (1 + np.maximum.reduceat(np.abs(edges), start))
    return edges, rulers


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
        "inside_by": INSIDE_BY if isinstance(rule, Adaptive) else STRICTLY_INSIDE_BY,
        "reach_low": REACH[0],
        "reach_high": REACH[1],
    }
    settings = np.zeros(1, SETTINGS)
    for name, value in values.items():
        settings[name] = value
    return settings
