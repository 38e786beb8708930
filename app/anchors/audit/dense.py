"""What the kernel gives, from the dense assignment: for small jobs, until it is compiled."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...core.splits import Rows
from ..assignment import Assignment, assign_loaded
from ..generator import place_anchors, shape_counts
from ..ground_truth import GroundTruth
from ..input_transform import InputTransform
from ..kernel.structs import Records
from ..loader import CROWD, Loaded
from ..recipe import Recipe
from ..verdicts import CAUSES, MATCHED, NO_CAUSE, UNREACHABLE, VERDICTS
from ..why.causes import diagnose

if TYPE_CHECKING:
    from .chunks import Targets

Uses = NDArray[np.int32]  # (boxes, planes) of positives

_CELLS_AT_ONCE = 1 << 20  # boxes times the pixels along the input's sides


def counts_at_once(recipe: Recipe) -> bool:
    """Return whether `Assigner.count_positives` gives a recipe's positives."""
    return recipe.matching.counts_at_once and recipe.border.mode == "off"


def assign_densely(
    targets: "Targets", recipe: Recipe, objects: Records, uses: Uses, causes: bool
) -> None:
    """Fill in the results of `Targets.assign`."""
    objects["verdict"], objects["cause"], objects["best"] = UNREACHABLE, NO_CAUSE, np.nan
    inputs = np.arange(len(targets.counts)).repeat(targets.counts)
    if counts_at_once(recipe):
        _count(targets, recipe, targets.input_rows[inputs], uses)
        objects["verdict"][uses.any(axis=1)] = MATCHED
        inputs = inputs[(objects["verdict"] != MATCHED) & causes]
    for number in np.unique(inputs).tolist():
        one, boxes = targets.part(slice(number, number + 1))
        _fill(assign_loaded(_loaded(one), recipe), objects[boxes], uses[boxes], causes)
    objects["positives"] = uses.sum(axis=1)


def _count(targets: "Targets", recipe: Recipe, rows: Rows, uses: Uses) -> None:
    """`rows` gives each box's row of `targets.inputs_wh`."""
    for row in np.unique(rows).tolist():
        size_wh, own = tuple(targets.inputs_wh[row].tolist()), np.flatnonzero(rows == row)
        grid = place_anchors(recipe, InputTransform(size_wh, size_wh, size_wh, size_wh, (1, 1)))
        for boxes in np.array_split(own, 1 + len(own) * sum(size_wh) // _CELLS_AT_ONCE):
            uses[boxes] = recipe.matching.count_positives(grid, targets.boxes_xyxy[boxes])


def _loaded(one: "Targets") -> Loaded:
    """Return one input as if it were an image that the loader left as it is. Crowds come last."""
    resized_wh = tuple(one.resized_wh[0].tolist())
    padded_wh = tuple(one.inputs_wh[one.input_rows[0]].tolist())
    boxes = np.vstack([one.boxes_xyxy, one.crowds_xyxy])
    xywh = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], dtype=np.float64)
    crowd = np.arange(len(boxes)) >= len(one.boxes_xyxy)
    areas, categories = xywh[:, 2:].prod(axis=1), np.zeros(len(boxes), np.intp)
    return Loaded(
        gt=GroundTruth(resized_wh, xywh, areas, crowd, crowd, categories),
        transform=InputTransform(resized_wh, resized_wh, padded_wh, resized_wh, (1, 1)),
        boxes=boxes,
        centred=np.pad(one.centred, ((0, len(one.crowds_xyxy)), (0, 0))),
        reasons=np.array([CROWD if each else None for each in crowd], np.object_),
        skipped=None,
        fatal=False,
        ignore_regions=crowd,
    )


def _fill(assignment: Assignment, objects: Records, uses: Uses, causes: bool) -> None:
    grid, recipe = assignment.grid, assignment.recipe
    pairs = np.unique(assignment.owners * grid.count + assignment.match.anchors)
    owners, anchors = np.divmod(pairs, grid.count)
    levels, shapes, _, _ = grid.locate(anchors)
    shapes *= not recipe.matching.query_count  # all queries count as one plane
    uses[:] = 0
    np.add.at(uses, (owners, np.cumsum([0, *shape_counts(recipe)])[levels] + shapes), 1)
    objects["best"] = assignment.best_ious[: len(objects)]
    for number, own in enumerate(objects):
        if assignment.is_matched(number):
            own["verdict"] = MATCHED
        elif causes:
            found = diagnose(assignment, number)
            assert found.cause
            own["verdict"], own["cause"] = VERDICTS.index(found.verdict), CAUSES.index(found.cause)
