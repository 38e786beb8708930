"""Matching rules. A new rule is a struct in `recipe.py`, a function here, and a case in `match`."""

from typing import assert_never

from ..recipe import (
    AtssAssigner,
    FcosAssigner,
    MaxIouAssigner,
    Recipe,
    TaskAlignedAssigner,
    Yolov5Assigner,
)
from .adaptive import match_adaptively
from .contest import AssignerInput, Match
from .points import match_by_centre, match_inside_box
from .side_ratio import match_by_side_ratio
from .thresholds import match_by_thresholds

__all__ = ["AssignerInput", "Match", "match"]


def match(recipe: Recipe, contest: AssignerInput) -> Match:
    """Run a recipe's rule on a contest."""
    match rule := recipe.matching:
        case MaxIouAssigner():
            return match_by_thresholds(rule, contest)
        case AtssAssigner():
            return match_adaptively(rule, contest)
        case FcosAssigner():
            return match_by_centre(rule, contest)
        case Yolov5Assigner():
            return match_by_side_ratio(rule, contest)
        case TaskAlignedAssigner():
            return match_inside_box(recipe.enlargement, contest)
        case _:
            assert_never(rule)
