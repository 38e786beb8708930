"""Are the misses the anchors' fault? Recall by verdict and by best IoU, within each size."""

import math
from dataclasses import dataclass

import numpy as np

from ..anchors.attached import Models, only_candidates
from ..anchors.audit.analysis import Recipes, audit_of
from ..anchors.verdicts import DROPPED, MATCHED, VERDICTS
from ..core.query import Query
from ..core.ranges import SIZES, in_ranges, parse_range
from ..core.splits import RowMask
from ..progress import Progress, no_progress
from ..words import counted, percent
from ..workspace import Workspace
from .report import EvaluationScope, Recall

IOU_BANDS = ("..<0.3", "0.3..<0.4", "0.4..<0.5", "0.5..<0.6", "0.6..<0.7", "0.7..")
_NO_RECIPE = "Give the recipe that the model was trained with, to see recall by verdict."


@dataclass(frozen=True)
class SizeRecall:
    """The recall within one of COCO's sizes. `answer` says whether the anchors explain it."""

    overall: Recall
    by_verdict: dict[str, Recall]  # empty until the model's recipe is known
    by_best_iou: dict[str, Recall]  # by range; empty too under a rule that has no IoU
    answer: str


def recall_by_size(
    workspace: Workspace, query: Query, progress: Progress = no_progress
) -> dict[str, SizeRecall]:
    """Return the recall for each of COCO's sizes, and by verdict if the model's recipe is attached.

    Sizes are kept apart, since small objects have both the worst anchors and the most misses.
    """
    scope = EvaluationScope(workspace, query, progress)
    matches, areas = scope.matches, workspace.index.areas
    counted_objects = scope.objects & (matches.found | matches.missed)
    sizes = {size: counted_objects & in_ranges(areas, [span]) for size, span in SIZES.items()}

    def among(objects: RowMask) -> Recall:
        return Recall.of(int((objects & matches.found).sum()), int(objects.sum()))

    if not (workspace.attached(Recipes) or workspace.attached(Models)):
        return {size: SizeRecall(among(own), {}, {}, _NO_RECIPE) for size, own in sizes.items()}
    per_object = audit_of(workspace, progress).per_object
    verdicts, best_ious = per_object.verdicts, per_object.best_ious
    bands = {
        band: in_ranges(best_ious, [parse_range("best_iou", band)])
        for band in (() if np.isnan(best_ious).all() else IOU_BANDS)
    }
    candidates = only_candidates(workspace, Recipes.of(workspace).recipe)
    unmatched = (verdicts != MATCHED) & (verdicts != DROPPED)
    return {
        size: SizeRecall(
            among(own),
            {str(name): among(own & (verdicts == code)) for code, name in enumerate(VERDICTS)},
            {band: among(own & mask) for band, mask in bands.items()},
            _answer(among(own & (verdicts == MATCHED)), among(own & unmatched), candidates),
        )
        for size, own in sizes.items()
    }


def _answer(matched: Recall, unmatched: Recall, candidates_only: bool = False) -> str:
    all_are, none_is, those = (
        ("All have candidates", "None has candidates", "objects with candidates")
        if candidates_only
        else ("All are matched", "None is matched", "matched objects")
    )
    if not unmatched.objects:
        if not matched.objects:
            return "None."
        return f"{all_are} under this recipe, so its verdicts say nothing about the misses."
    if not matched.objects:
        return f"{none_is}, so there is nothing to compare with. Try anchors that suit them."
    both = (
        f"The model finds {percent(matched.found, matched.objects)} of the {those}, and "
        f"{percent(unmatched.found, unmatched.objects)} of the others."
    )
    # Newcombe's interval for the difference of two shares.
    gap = matched.share - unmatched.share
    if gap > math.hypot(matched.share - matched.low, unmatched.high - unmatched.share):
        misses = matched.objects + unmatched.objects - matched.found - unmatched.found
        return (
            f"{both} Poor anchors may explain up to about {round(gap * unmatched.objects):,} of "
            f"{misses:,} misses, but even a model without anchors can show such a gap."
        )
    if gap <= 0:
        return f"{both} The misses do not follow the anchors."
    return (
        f"{both} With {counted(min(matched.objects, unmatched.objects), 'object')} on one side, "
        "that may be chance."
    )
