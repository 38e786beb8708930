"""What the kernel gives, from the dense assignment: for small jobs, until it is compiled."""

import numpy as np
from numpy.typing import NDArray

from ...core.splits import Rows
from ...geometry.iou import Floats
from ..assignment import assign_loaded
from ..generator import place_anchors, shape_counts
from ..ground_truth import GroundTruth
from ..input_transform import InputTransform
from ..kernel.structs import Records
from ..loader import CROWD, Loaded
from ..recipe import Recipe
from ..verdicts import CAUSES, MATCHED, VERDICTS
from ..why.causes import diagnose

Uses = NDArray[np.int32]  # (boxes, planes) of positives

_CELLS_AT_ONCE = 1 << 20  # boxes times the pixels along the input's sides


def counts_at_once(recipe: Recipe) -> bool:
    """Return whether `Assigner.count_positives` gives a recipe's positives."""
    return recipe.matching.counts_at_once and recipe.border.mode == "off"


def count_at_once(
    recipe: Recipe, boxes_xyxy: Floats, inputs_wh: Rows, rows: Rows, uses: Uses
) -> None:
    """Fill in `uses`. `rows` gives each box's row of `inputs_wh`."""
    for row in np.unique(rows).tolist():
        size_wh, own = tuple(inputs_wh[row].tolist()), np.flatnonzero(rows == row)
        grid = place_anchors(recipe, InputTransform(size_wh, size_wh, size_wh, size_wh, (1, 1)))
        for boxes in np.array_split(own, 1 + len(own) * sum(size_wh) // _CELLS_AT_ONCE):
            uses[boxes] = recipe.matching.count_positives(grid, boxes_xyxy[boxes])


def as_loaded(
    boxes_xyxy: Floats, centred: Floats, crowds_xyxy: Floats, resized: Rows, padded: Rows
) -> Loaded:
    """Return one input as if it were an image that the loader left as it is. Crowds come last."""
    resized_wh, padded_wh = tuple(resized.tolist()), tuple(padded.tolist())
    boxes = np.vstack([boxes_xyxy, crowds_xyxy])
    xywh = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], dtype=np.float64)
    crowd = np.arange(len(boxes)) >= len(boxes_xyxy)
    areas, categories = xywh[:, 2:].prod(axis=1), np.zeros(len(boxes), np.intp)
    return Loaded(
        gt=GroundTruth(resized_wh, xywh, areas, crowd, crowd, categories),
        transform=InputTransform(resized_wh, resized_wh, padded_wh, resized_wh, (1, 1)),
        boxes=boxes,
        centred=np.pad(centred, ((0, len(crowds_xyxy)), (0, 0))),
        reasons=np.array([CROWD if each else None for each in crowd], np.object_),
        skipped=None,
        fatal=False,
        ignore_regions=crowd,
    )


def assign_input(
    loaded: Loaded, recipe: Recipe, objects: Records, uses: Uses, causes: bool
) -> None:
    """Fill in one input's part of the results of `Targets.assign`."""
    assignment = assign_loaded(loaded, recipe)
    grid = assignment.grid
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
