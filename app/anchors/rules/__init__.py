"""Matching rules. A new rule is a struct in `recipe.py`, a function here, and a case in `match`."""

from typing import assert_never

from ..recipe import Adaptive, CentreSampling, InsideBox, Recipe, SideRatio, Thresholds
from .adaptive import match_adaptively
from .contest import Contest, Match
from .points import match_by_centre, match_inside_box
from .side_ratio import match_by_side_ratio
from .thresholds import match_by_thresholds

__all__ = ["Contest", "Match", "match"]


def match(recipe: Recipe, contest: Contest) -> Match:
    """Run a recipe's rule on a contest."""
    match rule := recipe.matching:
        case Thresholds():
            return match_by_thresholds(rule, contest)
        case Adaptive():
            return match_adaptively(rule, contest)
        case CentreSampling():
            return match_by_centre(rule, contest)
        case SideRatio():
            return match_by_side_ratio(rule, contest)
        case InsideBox():
            return match_inside_box(recipe.enlargement, contest)
        case _:
            assert_never(rule)
