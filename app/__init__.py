"""Explore MNIST, CIFAR and COCO data, and see how anchors are assigned to it."""

from .anchors.assignment import Verdict
from .anchors.fit.report import Fit
from .anchors.frameworks import Snippet
from .anchors.recipe import Recipe
from .anchors.result import AssignmentResult, Explanation
from .anchors.why.causes import Cause
from .anchors.why.fixes import Fix
from .api.anchors import assign, audit, compare, explain, fit, sweep
from .api.datasets import Dataset, open
from .api.exports import export
from .api.recipes import presets, recipe, save_recipe, snippet
from .dataset.query import Query
from .errors import (
    AnchorscopeError,
    DatasetError,
    NotFoundError,
    OutputError,
    QueryError,
    RecipeError,
    SavedError,
    UnhonouredWarning,
)

__all__ = [
    "AnchorscopeError",
    "AssignmentResult",
    "Cause",
    "Dataset",
    "DatasetError",
    "Explanation",
    "Fit",
    "Fix",
    "NotFoundError",
    "OutputError",
    "Query",
    "QueryError",
    "Recipe",
    "RecipeError",
    "SavedError",
    "Snippet",
    "UnhonouredWarning",
    "Verdict",
    "assign",
    "audit",
    "compare",
    "explain",
    "export",
    "fit",
    "open",
    "presets",
    "recipe",
    "save_recipe",
    "snippet",
    "sweep",
]
