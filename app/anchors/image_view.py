"""One image's assignment, heatmaps and IoU tables, as the viewer draws them."""

from dataclasses import dataclass

import numpy as np

from ..core.index import Index
from ..core.packing import Packed, finite, pack
from ..errors import QueryError
from ..geometry.boxes import MAX_BOX_VALUE, to_corners
from ..geometry.iou import Floats, PixelRule, box_iou
from ..geometry.masks import mask_iou
from .assigners.ranking import RankingAssigner
from .assignment import Assignment
from .frameworks import export_snippet
from .grid import Indices, Level
from .heatmap import Heatmap, HeatScale, Measure, Scope, heatmap, measure_titles, measured_planes
from .input_transform import InputTransform
from .result import AssignmentResult, Explanation
from .targets import TARGET_NAMES, regression_targets, sample_labels
from .verdicts import Verdict

# A table of more objects than these cannot be read; the chosen object is always among them.
MAX_SHAPE_ROWS = 200
MAX_OVERLAP_ROWS = 80
MAX_COSTS = 1_000_000  # cells of a cost matrix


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
    objects: Packed  # int32: indices in `AssignmentView.objects`
    by_fallback: Packed  # uint8
    ious: Packed  # float32
    targets: Packed  # float32, four each; empty if `target_names` is
    target_names: tuple[str, ...]


@dataclass(frozen=True)
class ObjectVerdict:
    id: str
    verdict: Verdict
    best_iou: float | None
    positives: int
    target_score: float | None  # only with a model's outputs
    box_xyxy: list[float] | None  # as the assigner saw it, in input pixels


@dataclass(frozen=True)
class HeatmapView:
    rows: int
    columns: int
    extent_xyxy: list[float]  # in the image's own pixels
    values: Packed  # uint16: the IoU, or the place on a `HeatScale`, × 10,000, rounded down


@dataclass(frozen=True)
class AssignmentView:
    frame: InputTransform  # the name by which HTTP clients know it
    pixels: PixelRule
    thresholds: tuple[float, ...]
    uses_iou: bool
    candidates_only: bool  # no model's outputs chose the positives, though the assigner needs them
    levels: list[LevelView]
    labels: Packed  # int8 for each anchor: 1 positive, 0 negative, -1 ignored
    positives: Positives
    objects: list[ObjectVerdict]
    queries: list[list[float]] | None  # their predicted boxes, if any; None if there are anchors
    heatmap: HeatmapView
    heat_scale: HeatScale | None  # None if the heatmap is of the anchors' IoU
    measures: dict[str, str]  # the titles of what else it can show, by the value of `heat`
    warnings: list[str]
    recipe_notes: list[str]  # what the framework cannot do of this recipe, or needs for it
    explanation: Explanation | None  # of the chosen object, without fixes


def assignment_view(
    result: AssignmentResult,
    chosen: int | None,
    scope: Scope,
    seed: int | None,
    measure: Measure | None = None,
) -> AssignmentView:
    """`chosen` and `scope` limit the heatmap. With a `seed`, labels are those after sampling."""
    assignment = result.assignment
    labels = assignment.labels if seed is None else sample_labels(assignment, seed)
    planes, scale = measured_planes(assignment, chosen, measure)
    return AssignmentView(
        frame=assignment.transform,
        pixels=assignment.recipe.iou.pixels,
        thresholds=assignment.recipe.thresholds,
        uses_iou=assignment.recipe.matching.uses_iou,
        candidates_only=result.candidates_only,
        levels=[_level_view(level, labels) for level in assignment.grid.levels],
        labels=pack(labels, "int8"),
        positives=_positives(assignment),
        objects=[_verdict_of(assignment, k, name) for k, name in enumerate(result.object_ids)],
        queries=_query_boxes(assignment),
        heatmap=heatmap_view(heatmap(assignment, planes, scope)),
        heat_scale=scale,
        measures={str(key): title for key, title in measure_titles(assignment).items() if scale},
        warnings=result.warnings,
        recipe_notes=export_snippet(assignment.recipe).unhonoured,
        explanation=None if chosen is None else result.explain_number(chosen, fixes=False),
    )


def _query_boxes(assignment: Assignment) -> list[list[float]] | None:
    if not assignment.recipe.matching.query_count:
        return None
    outputs = assignment.inputs.outputs
    return outputs.boxes_xyxy.astype(np.float64).round(2).tolist() if outputs else []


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
    boxes = assignment.inputs.boxes_xyxy[match.objects]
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


def _verdict_of(assignment: Assignment, number: int, object_id: str) -> ObjectVerdict:
    dropped = assignment.loaded.reasons[number]
    return ObjectVerdict(
        id=object_id,
        verdict=assignment.verdicts[number],
        best_iou=finite(assignment.best_ious[number]),
        positives=int(assignment.positive_counts[number]),
        target_score=finite(assignment.target_scores[number]),
        box_xyxy=None if dropped else assignment.loaded.boxes[number].tolist(),
    )


@dataclass(frozen=True)
class Facet:
    level: int
    shape: int | None
    heatmap: HeatmapView


def side_by_side(
    assignment: Assignment, chosen: int | None, scope: Scope, measure: Measure | None = None
) -> list[Facet]:
    """A heatmap for each level, or for each shape of the level in scope."""
    grid, planes = assignment.grid, measured_planes(assignment, chosen, measure)[0]
    scope.check(grid)
    if scope.level is None:
        scopes = [(level, scope.shape) for level in range(len(grid.levels))]
    else:
        scopes = [(scope.level, shape) for shape in range(grid.levels[scope.level].dims[0])]
    return [
        Facet(*each, heatmap_view(heatmap(assignment, planes, Scope(*each)))) for each in scopes
    ]


@dataclass(frozen=True)
class ShapeMatrix:
    """A row for each of `objects`, and a column for each shape of each level."""

    objects: list[int]  # indices among the image's objects
    left_out: int
    ious: list[list[float]]
    anchors: list[list[int]]  # the best anchor of each cell, or -1
    positives: list[list[int]]


def shape_matrix(assignment: Assignment, chosen: int | None) -> ShapeMatrix:
    """Return how each kept object does with each anchor shape."""
    grid, kept = assignment.grid, assignment.kept
    numbers = _most_important(kept, kept == chosen, MAX_SHAPE_ROWS)
    firsts = np.cumsum([0, *(level.dims[0] for level in grid.levels)])
    size = (len(numbers), firsts[-1])
    ious, anchors, positives = np.zeros(size), np.full(size, -1), np.zeros(size, np.intp)
    for row, number in enumerate(numbers):
        for window in assignment.inputs.scorer.windows(assignment.loaded.boxes[number]):
            shapes, _, width = window.iou.shape
            flat = window.iou.reshape(shapes, -1)
            own = slice(firsts[window.level], firsts[window.level + 1])
            rows, columns = np.divmod(flat.argmax(axis=1), width)
            ious[row, own] = flat.max(axis=1)
            anchors[row, own] = grid.levels[window.level].index(
                np.arange(shapes), rows + window.rows.start, columns + window.columns.start
            )
        owned = np.unique(assignment.match.anchors[assignment.owners == number])
        levels, shape, _, _ = grid.locate(owned)
        positives[row] = np.bincount(firsts[levels] + shape, minlength=size[1])
    anchors[ious == 0] = -1
    left_out = len(kept) - len(numbers)
    return ShapeMatrix(
        numbers.tolist(), left_out, ious.round(6).tolist(), anchors.tolist(), positives.tolist()
    )


@dataclass(frozen=True)
class CostMatrix:
    """A row for each of `objects`, and a column for each of `queries`."""

    objects: list[int]
    left_out: int
    queries: list[int]  # those that are matched, in the order of the rows; then the cheapest first
    costs: Packed  # float32, row by row
    scale: HeatScale


def cost_matrix(assignment: Assignment, chosen: int | None) -> CostMatrix:
    """Return the cost of matching each kept object with each query."""
    assigner, kept, count = assignment.recipe.matching, assignment.kept, assignment.grid.count
    if not (assigner.query_count and assignment.inputs.outputs):
        raise QueryError("A cost matrix needs a model with queries, under a recipe such as detr.")
    assert isinstance(assigner, RankingAssigner)
    places = _most_important(np.arange(len(kept)), kept == chosen, MAX_COSTS // count)
    with np.errstate(all="ignore"):
        costs = assigner.terms(assignment.inputs, places[:, None], np.arange(count)).values
    owners = np.full(count, len(kept))
    owners[assignment.match.anchors] = assignment.match.objects
    queries = np.lexsort((costs.min(axis=0, initial=np.inf), owners))
    return CostMatrix(
        objects=kept[places].tolist(),
        left_out=len(kept) - len(places),
        queries=queries.tolist(),
        costs=pack(costs[:, queries], "float32"),
        scale=HeatScale.of(assigner, "value", costs),
    )


@dataclass(frozen=True)
class OverlapMatrix:
    objects: list[int]
    left_out: int
    ious: list[list[float | None]]  # null where an object lacks its box or mask


def overlap_matrix(index: Index, item: int, chosen: int | None, by_mask: bool) -> OverlapMatrix:
    """Return the IoUs of an image's objects. Of too many, those nearest the chosen one stay."""
    rows = index.objects_of(item)
    numbers = np.arange(len(rows))
    if len(rows) > MAX_OVERLAP_ROWS:
        start, sides = np.hsplit(np.nan_to_num(index.boxes_xywh[rows]).clip(-1e9, 1e9), 2)
        centres = start + sides / 2
        distances = np.hypot(*(centres - centres[chosen or 0]).T)
        distances[chosen or 0] = -1
        numbers = _most_important(numbers, -distances, MAX_OVERLAP_ROWS)
    ious: Floats
    if by_mask:
        ious = mask_iou([index.read_mask(row).mask for row in rows[numbers].tolist()])
    else:
        boxes = to_corners(index.boxes_xywh[rows[numbers]].clip(-MAX_BOX_VALUE, MAX_BOX_VALUE))
        ious = box_iou(boxes[:, None], boxes)
        absent = np.isnan(boxes[:, 0])
        ious[absent], ious[:, absent] = np.nan, np.nan
    cells = [list(map(finite, row)) for row in ious.round(6).tolist()]
    return OverlapMatrix(numbers.tolist(), len(rows) - len(numbers), cells)


def _most_important(numbers: Indices, priority: np.ndarray, count: int) -> Indices:
    """Return the `count` numbers of highest priority, in file order."""
    return np.sort(numbers[np.argsort(-priority.astype(np.float64), kind="stable")[:count]])
