"""Which objects of the selected images go into a subset or a training sample.

A trainer takes an object without a label for background. So a filter such as `size=small` chooses
images, and by default only a filter on categories removes objects from them.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np

from ..errors import QueryError
from .names import chosen_categories
from .query import Query
from .selection import Selection
from .splits import Flags

Keep = Literal["categories", "all", "matching"]


def objects_to_keep(all_objects: bool, only_matching: bool) -> Keep:
    """Return the choice that the two options make."""
    if all_objects and only_matching:
        raise QueryError("Ask for all objects or for only those that match, not for both.")
    return "all" if all_objects else "matching" if only_matching else "categories"


def keeping(selection: Selection, keep: Keep, filters: Iterable[Query] = ()) -> Selection:
    """Return the same images in the same order, with the objects that `keep` asks for.

    Args:
        filters: Any earlier queries that the selection was narrowed by.
    """
    index = selection.index
    if keep == "matching" or not index.has_objects:
        return selection
    flags = np.repeat(selection.item_flags, index.object_counts)
    if keep == "categories":
        chosen = [chosen_categories(index, query) for query in (*filters, selection.query)]
        categories = np.logical_and.reduce(chosen)
        # Under a filter on false positives, `category` is theirs, and every object matches.
        categories[index.object_categories[selection.object_flags]] = True
        flags &= categories[index.object_categories]
    return with_objects(selection, flags)


def with_objects(selection: Selection, flags: Flags) -> Selection:
    """Return the same images in the same order, with other objects."""
    changed = replace(selection, object_flags=flags)
    vars(changed)["items"] = selection.items  # a sort of images may depend on what matches
    return changed
