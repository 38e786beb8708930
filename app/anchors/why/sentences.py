"""An object's verdict and cause in plain words, with the numbers."""

from collections.abc import Sequence
from typing import assert_never

import numpy as np

from ...geometry.iou import box_iou
from ...words import counted, pixel_size, score
from ..assigners import adaptive, points, side_ratio
from ..assignment import Assignment, Verdict
from ..recipe import (
    AtssAssigner,
    FcosAssigner,
    MaxIouAssigner,
    RatioShapes,
    TaskAlignedAssigner,
    Yolov5Assigner,
)
from .causes import Cause, Diagnosis, ShapeFit, best_anchor


def describe(
    assignment: Assignment, number: int, diagnosis: Diagnosis, names: Sequence[str]
) -> str:
    """Explain a diagnosis. `names` says what to call each object of the image."""
    loaded = assignment.loaded
    if diagnosis.cause is Cause.SKIPPED_IMAGE:
        return loaded.skip_sentence
    if diagnosis.verdict is Verdict.DROPPED:
        return f"The loader discards this object, because {loaded.reasons[number]}."

    fit = ShapeFit.of(assignment, number)
    x, y = assignment.frame.scale_xy
    scale = f"×{x:.2f}" if np.isclose(x, y, rtol=0.01) else f"×{x:.2f} across and ×{y:.2f} down"
    sentences = [f"{pixel_size(*fit.box_wh)} px after resizing {scale}."]
    # Where the rival is a crowd, the best anchors are barred, and the rest would mislead.
    if diagnosis.rival is None or not loaded.reasons[diagnosis.rival]:
        sentences.append(_test(assignment, number, diagnosis.verdict))
    if diagnosis.cause is Cause.RIVAL:
        sentences.append(_rivalry(assignment, number, diagnosis, names))
    if cause := diagnosis.alone or diagnosis.cause:
        sentences += _shortfall(assignment, fit, cause)
    return " ".join(sentences)


def _test(assignment: Assignment, number: int, verdict: Verdict) -> str:
    """Say how the object fares in the rule's own test."""
    match rule := assignment.recipe.matching:
        case MaxIouAssigner():
            return _threshold_test(assignment, number, rule, verdict)
        case AtssAssigner():
            return _adaptive_test(assignment, number, rule)
        case FcosAssigner():
            return _centre_test(assignment, number, rule)
        case Yolov5Assigner():
            return _side_ratio_test(assignment, number, rule)
        case TaskAlignedAssigner():
            return _inside_box_test(assignment, number)
        case _:
            assert_never(rule)


def _owned(assignment: Assignment, number: int, noun: str) -> str:
    return counted(int(assignment.positive_counts[number]), noun)


def _adaptive_test(assignment: Assignment, number: int, rule: AtssAssigner) -> str:
    found = adaptive.candidates(rule, assignment.contest, assignment.loaded.boxes[number])
    if not np.isfinite(found.threshold):
        return "It has fewer than two candidate anchors, too few to set a threshold."
    over = int((found.ious >= found.threshold).sum())
    return (
        f"Its {len(found.anchors)} nearest anchors set its own threshold at IoU "
        f"{score(found.threshold)}. That is reached by {over}, and {found.passed.sum()} of "
        f"those are centred inside the box. It owns {_owned(assignment, number, 'anchor')}."
    )


def _centre_test(assignment: Assignment, number: int, rule: FcosAssigner) -> str:
    eligible = len(assignment.match_alone(number).anchors)
    return (
        f"A point must lie inside the box, within {rule.radius:g} anchor sizes of its "
        f"centre, and on the level that suits its reach: {eligible or 'none'} "
        f"{'do' if eligible > 1 else 'does'}. It owns {_owned(assignment, number, 'point')}."
    )


def _side_ratio_test(assignment: Assignment, number: int, rule: Yolov5Assigner) -> str:
    centred = assignment.loaded.centred[[number]]
    factor, stride, shape = min(
        (float(ratio), level.stride, tuple(level.base_wh[place]))
        for level in assignment.grid.levels
        for place, ratio in enumerate(side_ratio.side_ratios(level, centred)[0])
    )
    return (
        f"Its nearest shape (stride {stride}, {pixel_size(*shape)}) differs by a factor of "
        f"{score(factor, [rule.limit])} in one side, "
        f"{'under' if factor < rule.limit else 'not under'} the limit of {rule.limit:g}, "
        f"so it has {_owned(assignment, number, 'positive')}."
    )


def _inside_box_test(assignment: Assignment, number: int) -> str:
    box, enlargement = assignment.loaded.boxes[number], assignment.recipe.enlargement
    where = "its box"
    if (box[2:] - box[:2] < enlargement[0]).any():
        [tested] = points.enlarged(enlargement, box[None])
        where += f", enlarged to {pixel_size(*tested[2:] - tested[:2])}"
    return f"It has {_owned(assignment, number, 'candidate')}: the grid points inside {where}."


def _threshold_test(
    assignment: Assignment, number: int, rule: MaxIouAssigner, verdict: Verdict
) -> str:
    anchor, best = best_anchor(assignment, number), float(assignment.best_ious[number])
    owned = _owned(assignment, number, "positive anchor")
    if anchor is None:
        crossing = ": all those near it cross the border" if assignment.outside.any() else ""
        return f"It overlaps no anchor that takes part{crossing}. It has {owned}."
    [level], [shape], _, _ = assignment.grid.locate(np.array([anchor]))
    own = assignment.grid.levels[level]
    reaches = (
        f"Its best anchor (stride {own.stride}, {pixel_size(*own.base_wh[shape])}) reaches IoU "
        f"{score(best, [rule.low, rule.high, rule.min_iou])}"
    )
    if verdict is Verdict.MATCHED:
        return f"{reaches}, where {score(rule.high)} is enough. It has {owned}."
    if best >= rule.high:
        return f"{reaches}, which would be enough."
    short = f"{reaches}, short of {score(rule.high)}"
    if verdict is Verdict.RESCUED:
        return f"{short}, so it trains only through the fallback, with {owned}."
    if verdict is Verdict.OUTBID:
        return f"{short}, so it depends on the fallback."
    if rule.fallback == "none":
        return f"{short}, and there is no fallback."
    if best < rule.min_iou:
        return f"{short}, and even of the {score(rule.min_iou)} that the fallback asks for."
    if rule.negatives_win and best < rule.low:
        return f"{short}. Under {score(rule.low)}, even the fallback's anchor is made negative."
    return f"{short}, and the border test then ignores the fallback's anchor."


def _rivalry(
    assignment: Assignment, number: int, diagnosis: Diagnosis, names: Sequence[str]
) -> str:
    rival, rule = diagnosis.rival, assignment.recipe.matching
    if rival is None:
        return "Other objects take the anchors that it would have alone."
    name, boxes = names[rival], assignment.loaded.boxes
    if assignment.loaded.reasons[rival]:
        region = "crowd" if assignment.loaded.scene.crowd[rival] else "ignored object"
        return (
            f"The anchors that it would have alone are ignored, as they lie on the {region} {name}."
        )
    first = "first" if rival < number else "later"
    if np.array_equal(boxes[rival], boxes[number]):
        reason = f"has the very same box and comes {first} in the file"
    elif isinstance(rule, FcosAssigner):
        both = boxes[[number, rival]]
        ours, theirs = (both[:, 2:] - both[:, :2]).prod(axis=1).tolist()
        reason = "is smaller" if theirs < ours else "is as small, once rounded, and comes first"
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
    if cause is Cause.IMAGE_BORDER:
        return ["The anchors that would fit it cross the image's border, and are ignored."]
    if cause is Cause.BETWEEN_GRID_POINTS:
        return ["It falls between grid points: centred on one, it would be matched."]

    rule = assignment.recipe.matching
    enough = rule.high if isinstance(rule, MaxIouAssigner) else 0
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
