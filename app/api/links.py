"""A narrowed dataset as the query of a URL."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..dataset import dataset
from ..dataset.query import Query
from ..dataset.selection import select
from ..views.recipe import recipe_pairs
from .datasets import Dataset, analysis_of
from .joining import joined

Pairs = list[tuple[str, str]]

_MOST_ID_CHARACTERS = 8_000  # a longer URL may not be served


def view_of(data: Dataset, served: dataset.Dataset) -> tuple[Pairs, bool]:
    """Return a query for the whole of `served`, and whether it selects just what `data` holds.

    One query cannot always say what several did in turn. It then lists the images, if they are few.
    """
    analysis = analysis_of(data, None)
    wanted = data.selection
    merged = Query()
    for query in data.filters:
        given: dict[str, Any] = {key: getattr(query, key) for key, _ in query.pairs()}
        given |= {"without": merged.without + query.without, "among": merged.among + query.among}
        merged = replace(merged, **given)
    merged = replace(merged, sort=wanted.query.sort, seed=wanted.query.seed)
    if sum(map(len, merged.id)) > _MOST_ID_CHARACTERS:
        merged = replace(merged, id=())

    def is_exact(query: Query) -> bool:
        shown = select(data.index, analysis.joined_to(joined(query, served)))
        same_objects = np.array_equal(shown.object_flags, wanted.object_flags)
        return same_objects and np.array_equal(shown.item_flags, wanted.item_flags)

    exact = is_exact(merged)
    if not exact:
        ids = ",".join(data.items["id"].to_pylist())
        listed = replace(merged, id=(ids,))
        if 0 < len(ids) <= _MOST_ID_CHARACTERS:
            merged = listed
            exact = is_exact(listed)
    pairs = merged.pairs()
    if analysis.sizes:
        pairs.append(("sweep", ",".join(map(str, analysis.sizes))))
    return pairs + recipe_pairs(analysis.recipe, analysis.versus), exact
