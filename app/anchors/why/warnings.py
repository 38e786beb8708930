"""Warnings, where a framework does something that few would expect."""

from collections.abc import Sequence

import numpy as np

from ...geometry.iou import box_iou
from ...words import counted, score
from ..assignment import NEGATIVE, Assignment
from ..recipe import MaxIouAssigner, TaskAlignedAssigner
from ..steps import CROWD

_MANY_TIES = 32  # a quarter of an RPN's positives for a whole image
_NEAR_THRESHOLD = 0.1  # in IoU


def image_warnings(assignment: Assignment, names: Sequence[str]) -> list[str]:
    """Warn of what the framework does to the whole image. `names` has one for each object."""
    recipe, loaded, rule = assignment.recipe, assignment.loaded, assignment.recipe.matching
    positives = len(np.unique(assignment.match.anchors))
    warnings = []
    if loaded.skipped:
        warnings.append(loaded.skip_sentence)
    if assignment.outside.all():
        warnings.append("Every anchor crosses the image's border, so none takes part.")
    elif isinstance(rule, MaxIouAssigner) and rule.fallback != "none" and not rule.min_iou:
        untouched = [names[number] for number in np.flatnonzero(assignment.best_ious == 0).tolist()]
        if untouched and positives and not (rule.negatives_win and rule.ties == "all"):
            effect = f"every anchor ties as its best, and {positives:,} turn positive"
            if rule.ties == "first":
                owner = names[assignment.owners[0]]
                effect = f"the first anchor, in the top-left corner, turns positive, for {owner}"
            more = f" (and {len(untouched) - 1} more)" if len(untouched) > 1 else ""
            warnings.append(
                f"No anchor that takes part overlaps {untouched[0]}{more}. So {effect}."
            )
    quota = int(recipe.sampler.size * recipe.sampler.positive_fraction)
    if recipe.sampler.kind == "random" and positives > 2 * quota:
        warnings.append(
            f"The sampler keeps {quota} of the {positives:,} positives, so an object with few "
            "may get none in a step."
        )
    if isinstance(rule, TaskAlignedAssigner):
        warnings.append(
            "Verdicts here are about candidates only. The network's predictions choose up to ten "
            "of each object's, and can still leave it with none."
        )
    return warnings


def object_warnings(assignment: Assignment, number: int) -> list[str]:
    """Warn of what the framework does to one object."""
    recipe, loaded, match = assignment.recipe, assignment.loaded, assignment.match
    box = loaded.boxes[number]
    warnings = []
    if loaded.reasons[number]:
        if loaded.reasons[number] == CROWD and (negatives := _negatives_on(assignment, number)):
            warnings.append(
                f"Anchors centred on this crowd are trained as background: {negatives:,} of them."
            )
        return warnings

    own = assignment.owners == number
    if loaded.scene.crowd[number]:
        warnings.append("This loader keeps crowds, so the whole region counts as one object.")
    rescued = int(match.by_fallback[own].sum())
    best = float(assignment.best_ious[number])
    high = max(assignment.recipe.thresholds, default=0)
    if recipe.iou.pixels == "inclusive-areas":
        identical = float(box_iou(box[None], box, recipe.iou.pixels)[0])
        if identical < high or best > high - _NEAR_THRESHOLD:
            warnings.append(
                "This IoU adds 1 px to each side in the areas but not in the overlap, so even an "
                f"anchor identical to this box would score {score(identical, [1, high])}."
            )
    if rescued >= _MANY_TIES and 0 < best < high:
        warnings.append(
            f"The fallback makes every tie positive, so this object gets {rescued:,} anchors of "
            f"IoU {score(best)} or less: more than a well-matched object has."
        )
    elif rescued >= _MANY_TIES and best >= high:
        warnings.append(
            f"{rescued:,} of its positives are under the threshold. Other objects' fallbacks "
            "claimed them, and they went to the object that overlaps them best."
        )
    if repeats := int(own.sum() - assignment.positive_counts[number]):
        warnings.append(
            "Its centre lies exactly on a cell's edge, so the loss counts "
            f"{counted(repeats, 'positive')} twice."
        )
    return warnings


def _negatives_on(assignment: Assignment, number: int) -> int:
    """Count the negative anchors whose centres lie inside an object's box."""
    x1, y1, x2, y2 = assignment.loaded.boxes[number]
    inside = [
        ((ys > y1) & (ys < y2))[:, :, None] & ((xs > x1) & (xs < x2))[:, None, :]
        for xs, ys in (level.centres for level in assignment.grid.levels)
    ]
    return int((assignment.grid.flatten(inside) & (assignment.labels == NEGATIVE)).sum())
