"""Which objects of the selected images go into a subset or a training sample.

A trainer takes an object without a label for background. So a filter such as `size=small` chooses
images, and by default only a filter on categories removes objects from them.
"""

from typing import Literal

import numpy as np

from ..errors import QueryError
from .selection import Selection, chosen_categories

Keep = Literal["categories", "all", "matching"]


def objects_to_keep(all_objects: bool, only_matching: bool) -> Keep:
    """Return the choice that the two options make."""
    if all_objects and only_matching:
        raise QueryError("Ask for all objects or for only those that match, not for both.")
    return "all" if all_objects else "matching" if only_matching else "categories"


def keeping(selection: Selection, keep: Keep) -> Selection:
    """Return the same images in the same order, with the objects that `keep` asks for."""
    index = selection.index
    if keep == "matching" or not index.has_objects:
        return selection
    mask = np.repeat(selection.item_mask, index.object_counts)
    if keep == "categories":
        categories = chosen_categories(index, selection.query)
        # Under a filter on false positives, `category` is theirs, and every object matches.
        categories[index.object_categories[selection.object_mask]] = True
        mask &= categories[index.object_categories]
    return selection.with_objects(mask)
