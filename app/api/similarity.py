"""The map, and nearest neighbours."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import QueryError
from ..loaders.arguments import whole
from ..similarity.embeddings import Level
from ..similarity.neighbours import similarities_to
from ..similarity.projection import projection
from .datasets import Dataset


def project(data: Dataset, *, objects: bool = False) -> NDArray[np.float32]:
    """Return (N, 2): the place of each of `data.items` on the map, or of each of `data.objects`.

    The map is the whole dataset's, whatever `where` selects. Coordinates run from 0 to 1,000, as
    the filter `lasso` takes them, with y downwards. They are NaN where there is no embedding.
    """
    own = data.selection
    places = projection(own.workspace, "object" if objects else "image")
    return places[own.objects if objects else own.items]


def neighbours(
    data: Dataset,
    item_id: str | int | None = None,
    k: int = 10,
    *,
    object_id: str | int | None = None,
) -> pa.Table:
    """Return the `k` of `data.items` that are most like an image, the nearest first.

    With `object_id` they are of `data.objects`. The example itself need not be among `data`, and
    is left out. The table has their columns, and `similarity`: the cosine of the embeddings.
    """
    if (item_id is None) == (object_id is None):
        raise QueryError("neighbours needs one example. Give item_id or object_id.")
    index, own = data.index, data.selection
    level: Level
    if item_id is not None:
        level, row, table, mask = "image", index.item_row(item_id), index.items, own.item_mask
    else:
        row = index.object_row(str(object_id))
        level, table, mask = "object", index.objects, own.object_mask
    cosines = similarities_to(own.workspace, level, row)
    cosines[row] = np.nan
    rows = np.flatnonzero(mask & ~np.isnan(cosines))
    if (count := whole(k, "k", 1)) < len(rows):
        rows = np.sort(rows[np.argpartition(-cosines[rows], count)[:count]])
    rows = rows[np.argsort(-cosines[rows], kind="stable")]
    return table.take(rows).append_column("similarity", pa.array(cosines[rows]))
