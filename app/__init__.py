"""Explore MNIST, CIFAR and COCO data, and see how anchors are assigned to it."""

from .anchors.assignment import Verdict
from .anchors.recipe import Recipe
from .anchors.result import AssignmentResult
from .api import assign, open, presets, recipe
from .dataset.dataset import Dataset
from .dataset.query import Query
from .errors import AnchorscopeError, DatasetError, NotFoundError, QueryError, RecipeError

__all__ = [
    "AnchorscopeError",
    "AssignmentResult",
    "Dataset",
    "DatasetError",
    "NotFoundError",
    "Query",
    "QueryError",
    "Recipe",
    "RecipeError",
    "Verdict",
    "assign",
    "open",
    "presets",
    "recipe",
]
