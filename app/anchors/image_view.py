"""One image's assignment and heatmap, as the viewer draws them."""

from dataclasses import dataclass

import numpy as np

from ..core.packing import Packed, finite, pack
from ..geometry.iou import PixelRule, box_iou
from .assignment import Assignment, Verdict
from .frameworks import export_snippet
from .grid import Level
from .heatmap import Heatmap, Scope, best_planes, heatmap
from .input_transform import InputTransform
from .result import AssignmentResult, Explanation
from .targets import TARGET_NAMES, regression_targets, sample_labels


@dataclass(frozen=True)
class LevelView:
    """Anchor (shape, row, column) is centred on `origin_xy` + (column, row) × `stride_xy`."""

    stride: int
    stride_xy: tuple[float, float]
    origin_xy: tuple[float, float]
    rows: int
    columns: int
    first: int
    shape_major: bool
    shapes_wh: list[list[float]]
    counts: list[list[int]]  # for each shape: positive, ignored, negative


@dataclass(frozen=True)
class Positives:
    """Parallel arrays, with an entry for each (anchor, object) pair."""

    anchors: Packed  # int32
    objects: Packed  # int32: places in `AssignmentView.objects`
    by_fallback: Packed  # uint8
    ious: Packed  # float32
    targets: Packed  # float32, four each; empty if `target_names` is
    target_names: tuple[str, ...]


@dataclass(frozen=True)
class Outcome:
    id: str
    verdict: Verdict
    best_iou: float | None
    positives: int
    box_xyxy: list[float] | None  # as the assigner saw it, in input pixels


@dataclass(frozen=True)
class HeatmapView:
    rows: int
    columns: int
    extent_xyxy: list[float]  # in the image's own pixels
    values: Packed  # uint16: IoU × 10,000, rounded down


@dataclass(frozen=True)
class AssignmentView:
    frame: InputTransform
    pixels: PixelRule
    thresholds: tuple[float, ...]
    uses_iou: bool
    levels: list[LevelView]
    labels: Packed  # int8 for each anchor: 1 positive, 0 negative, -1 ignored
    positives: Positives
    objects: list[Outcome]
    heatmap: HeatmapView
    warnings: list[str]
    recipe_notes: list[str]  # what the framework cannot do of this recipe, or needs for it
    explanation: Explanation | None  # of the chosen object, without fixes


def assignment_view(
    result: AssignmentResult, chosen: int | None, scope: Scope, seed: int | None
) -> AssignmentView:
    """`chosen` and `scope` limit the heatmap. With a `seed`, labels are those after sampling."""
    assignment = result.assignment
    labels = assignment.labels if seed is None else sample_labels(assignment, seed)
    return AssignmentView(
        frame=assignment.frame,
        pixels=assignment.recipe.iou.pixels,
        thresholds=assignment.recipe.thresholds,
        uses_iou=assignment.recipe.matching.uses_iou,
        levels=[_level_view(level, labels) for level in assignment.grid.levels],
        labels=pack(labels, "int8"),
        positives=_positives(assignment),
        objects=[_outcome(assignment, k, name) for k, name in enumerate(result.object_ids)],
        heatmap=heatmap_view(heatmap(assignment, best_planes(assignment, chosen), scope)),
        warnings=result.warnings,
        recipe_notes=export_snippet(assignment.recipe).unhonoured,
        explanation=None if chosen is None else result.explain_number(chosen, fixes=False),
    )


def heatmap_view(heat: Heatmap) -> HeatmapView:
    rows, columns = heat.values.shape
    return HeatmapView(
        rows, columns, heat.extent_xyxy.tolist(), pack(heat.values * 10_000, "uint16")
    )


def _level_view(level: Level, labels: np.ndarray) -> LevelView:
    shapes, rows, columns = level.dims
    own = labels[level.first : level.first + level.count]
    by_shape = own.reshape(shapes, -1) if level.shape_major else own.reshape(-1, shapes).T
    xs, ys = level.centres
    return LevelView(
        stride=level.stride,
        stride_xy=level.stride_xy,
        origin_xy=(float(xs[0, 0]), float(ys[0, 0])),
        rows=rows,
        columns=columns,
        first=level.first,
        shape_major=level.shape_major,
        shapes_wh=level.base_wh.tolist(),
        counts=[[int(np.count_nonzero(row == label)) for label in (1, -1, 0)] for row in by_shape],
    )


def _positives(assignment: Assignment) -> Positives:
    match, recipe = assignment.match, assignment.recipe
    boxes = assignment.contest.boxes_xyxy[match.objects]
    targets = regression_targets(assignment)
    return Positives(
        anchors=pack(match.anchors, "int32"),
        objects=pack(assignment.owners, "int32"),
        by_fallback=pack(match.by_fallback, "uint8"),
        ious=pack(
            box_iou(boxes, assignment.grid.boxes(match.anchors), recipe.iou.pixels), "float32"
        ),
        targets=pack([] if targets is None else targets, "float32"),
        target_names=TARGET_NAMES[recipe.coder.kind],
    )


def _outcome(assignment: Assignment, number: int, object_id: str) -> Outcome:
    dropped = assignment.loaded.reasons[number]
    return Outcome(
        id=object_id,
        verdict=assignment.verdicts[number],
        best_iou=finite(assignment.best_ious[number]),
        positives=int(assignment.positive_counts[number]),
        box_xyxy=None if dropped else assignment.loaded.boxes[number].tolist(),
    )
