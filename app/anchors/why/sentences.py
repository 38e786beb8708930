"""An object's verdict and cause in plain words, and warnings of what few would expect."""

from collections.abc import Sequence

import numpy as np

from ...geometry.iou import box_iou
from ...words import pixel_size, score
from ..assigners.ranking import RankingAssigner
from ..assignment import NEGATIVE, Assignment
from ..loader import CROWD
from ..recipe import RatioShapes
from ..verdicts import Cause, Verdict
from .causes import Diagnosis, ShapeFit

_NEAR_THRESHOLD = 0.1  # in IoU


def describe(
    assignment: Assignment, number: int, diagnosis: Diagnosis, names: Sequence[str], size: str = ""
) -> str:
    """Explain a diagnosis. `names` says what to call each object of the image.

    Args:
        size: A sentence on how the box got its size, if that was not by the plain resize.
    """
    loaded = assignment.loaded
    if diagnosis.cause is Cause.SKIPPED_IMAGE:
        return loaded.skip_sentence
    if diagnosis.verdict is Verdict.DROPPED:
        return f"The loader discards this object, because {loaded.reasons[number]}."

    fit = ShapeFit.of(assignment, number)
    scale = scale_factor(*assignment.transform.scale_xy)
    sentences = [size or f"{pixel_size(*fit.box_wh)} px after resizing {scale}."]
    # Where the rival is a crowd, the best anchors are barred, and the rest would mislead.
    if diagnosis.rival is None or not loaded.reasons[diagnosis.rival]:
        own = assignment.match_of(number)
        sentences.append(assignment.recipe.matching.describe(own, diagnosis.verdict))
    # Without outputs, no rival can be named for a query.
    is_known = assignment.inputs.outputs or not assignment.recipe.matching.query_count
    if diagnosis.cause is Cause.RIVAL and is_known:
        sentences.append(_rivalry(assignment, number, diagnosis, names))
    if cause := diagnosis.alone or diagnosis.cause:
        sentences += _shortfall(assignment, fit, cause)
    return " ".join(sentences)


def scale_factor(x: float, y: float) -> str:
    return f"×{x:.2f}" if np.isclose(x, y, rtol=0.01) else f"×{x:.2f} across and ×{y:.2f} down"


def _rivalry(
    assignment: Assignment, number: int, diagnosis: Diagnosis, names: Sequence[str]
) -> str:
    rival, assigner = diagnosis.rival, assignment.recipe.matching
    if rival is None:
        return "Other objects take the anchors that it would have alone."
    name, boxes = names[rival], assignment.loaded.boxes
    if assignment.loaded.reasons[rival]:
        region = "crowd" if assignment.loaded.gt.crowd[rival] else "ignored object"
        return (
            f"The anchors that it would have alone are ignored, as they lie on the {region} {name}."
        )
    if isinstance(assigner, RankingAssigner):
        lost = (
            "The query that it would have alone goes"
            if assigner.query_count
            else "The points that it would have alone go"
        )
        return f"{lost} to {name}, which {assigner.why_rival_wins_ranking()}."
    first = "first" if rival < number else "later"
    if np.array_equal(boxes[rival], boxes[number]):
        reason = f"has the very same box and comes {first} in the file"
    elif own_reason := assigner.why_rival_wins(boxes[number], boxes[rival]):
        reason = own_reason
    else:
        wanted = assignment.match_alone(number).anchors
        held = wanted[np.isin(wanted, assignment.match.anchors[assignment.owners == rival])]
        anchors = assignment.grid.boxes(held if len(held) else wanted)
        ious = box_iou(boxes[[number, rival], None], anchors, assignment.recipe.iou.pixels)
        ours, theirs = ious[:, ious[0].argmax()].tolist()
        if theirs > ours:
            reason = (
                f"overlaps them better (IoU {score(theirs, [ours])} against "
                f"{score(ours, [theirs])})"
            )
        elif theirs == ours:
            reason = f"overlaps them as well and comes {first} in the file"
        else:
            reason = (
                f"claims them through its own fallback, with IoU {score(theirs)} "
                f"against {score(ours)}"
            )
    left = " It trains only through the fallback." if diagnosis.verdict is Verdict.RESCUED else ""
    return f"The anchors that it would have alone go to {name}, which {reason}.{left}"


def _shortfall(assignment: Assignment, fit: ShapeFit, cause: Cause) -> list[str]:
    if cause is Cause.RIVAL:
        return []
    if cause is Cause.NO_OVERLAP:
        return [
            "No box predicted at them overlaps it enough for a CIoU above 0, so none is picked."
        ]
    if cause is Cause.IMAGE_BORDER:
        return ["The anchors that would fit it cross the image's border, and are ignored."]
    if cause is Cause.BETWEEN_GRID_POINTS:
        result = "have candidates" if assignment.recipe.matching.candidates_only else "be matched"
        return [f"It falls between grid points: centred on one, it would {result}."]

    enough = max(assignment.recipe.thresholds, default=0)
    size, ratio = _size_fault(fit), _ratio_fault(assignment, fit)
    if cause is Cause.ASPECT_RATIO:
        main, other, other_fit = ratio, size, fit.by_size
    else:
        main, other, other_fit = size, ratio, fit.by_ratio
    sentences = [f"It is {main}."]
    if other_fit < enough:
        sentences.append(f"It is also {other}.")
    return sentences


def _size_fault(fit: ShapeFit) -> str:
    if fit.size_cause is Cause.TOO_SMALL:
        return "too small for the smallest anchor"
    if fit.size_cause is Cause.TOO_LARGE:
        return "too large for the largest anchor"
    # Squares stand for their sizes, where there are any: rounding distorts the other shapes.
    squares = fit.sizes[np.isclose(fit.ratios, 1)]
    spans = len(squares) and squares.min() < fit.size < squares.max()
    sizes = squares if spans else fit.sizes
    below, above = sizes[sizes < fit.size].max(), sizes[sizes >= fit.size].min()
    return (
        f"between the anchor sizes {below:.0f} and {above:.0f}: it has the area of a "
        f"{fit.size:.0f} px square"
    )


def _ratio_fault(assignment: Assignment, fit: ShapeFit) -> str:
    shapes = assignment.recipe.shapes  # the ratios as the user wrote them, before any rounding
    ratios = np.concatenate(shapes.ratios) if isinstance(shapes, RatioShapes) else fit.ratios
    nearest = ratios[np.abs(np.log(ratios / fit.ratio)).argmin()]
    return (
        f"too {'tall' if fit.ratio > nearest else 'wide'} for the nearest anchor ratio: its "
        f"height over width is {fit.ratio:.3g}, against {nearest:.3g}"
    )


def image_warnings(assignment: Assignment, names: Sequence[str]) -> list[str]:
    """Warn of what the framework does to the whole image. `names` has one for each object."""
    recipe, loaded = assignment.recipe, assignment.loaded
    positives = len(np.unique(assignment.match.anchors))
    warnings = []
    if loaded.skipped:
        warnings.append(loaded.skip_sentence)
    if assignment.outside.all():
        warnings.append("Every anchor crosses the image's border, so none takes part.")
    kept_names = [names[number] for number in assignment.kept]
    warnings += recipe.matching.image_warnings(assignment.inputs, assignment.match, kept_names)
    quota = int(recipe.sampler.size * recipe.sampler.positive_fraction)
    if recipe.sampler.kind == "random" and positives > 2 * quota:
        warnings.append(
            f"The sampler keeps {quota} of the {positives:,} positives, so an object with few "
            "may get none in a step."
        )
    return warnings


def object_warnings(assignment: Assignment, number: int) -> list[str]:
    """Warn of what the framework does to one object."""
    recipe, loaded = assignment.recipe, assignment.loaded
    box = loaded.boxes[number]
    warnings = []
    if loaded.reasons[number]:
        if loaded.reasons[number] == CROWD and (negatives := _negatives_on(assignment, number)):
            warnings.append(
                f"Anchors centred on this crowd are trained as background: {negatives:,} of them."
            )
        return warnings

    if loaded.gt.crowd[number]:
        warnings.append("This loader keeps crowds, so the whole region counts as one object.")
    best = float(assignment.best_ious[number])
    high = max(assignment.recipe.thresholds, default=0)
    if recipe.iou.pixels == "inclusive-areas":
        identical = float(box_iou(box[None], box, recipe.iou.pixels)[0])
        if identical < high or best > high - _NEAR_THRESHOLD:
            warnings.append(
                "This IoU adds 1 px to each side in the areas but not in the overlap, so even an "
                f"anchor identical to this box would score {score(identical, [1, high])}."
            )
    return [*warnings, *recipe.matching.object_warnings(assignment.match_of(number))]


def _negatives_on(assignment: Assignment, number: int) -> int:
    """Count the negative anchors whose centres lie inside an object's box."""
    x1, y1, x2, y2 = assignment.loaded.boxes[number]
    inside = [
        ((ys > y1) & (ys < y2))[:, :, None] & ((xs > x1) & (xs < x2))[:, None, :]
        for xs, ys in (level.centres for level in assignment.grid.levels)
    ]
    return int((assignment.grid.flatten(inside) & (assignment.labels == NEGATIVE)).sum())
