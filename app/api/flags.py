"""Flags, from Python."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..core.query import Mode
from ..errors import QueryError
from ..saved import flags as stored
from ..saved.authors import Author
from ..saved.listing import flag_table
from .datasets import Dataset


def flags(data: Dataset, label: str | None = None) -> pa.Table:
    """Return the flags on `data`, the oldest first, with a row for each note and each reply.

    The columns are `key` (of the flag), `item_id`, `file_name`, `object_id`, `bbox` (x, y, w, h of
    the object or the flagged box), `label`, `note`, `author`, `time`, `is_reply` and `is_orphan`.
    Orphans are listed only if `data` has no filter.
    """
    return flag_table(data.selection, label)


def add_flag(
    data: Dataset,
    label: str,
    note: str = "",
    *,
    item_id: str | int | None = None,
    object_id: str | int | None = None,
    box: Sequence[float] | None = None,
    mode: Mode = "images",
    author: str | None = None,
) -> int:
    """Flag one image, object or box, or else all of `data`. Return how many were flagged.

    Args:
        box: x, y, w, h in the pixels of the image `item_id`, such as a missing label's.
        mode: Whether all of `data` means its "images" or its "objects".
        author: By default `$ANCHORSCOPE_AUTHOR`, or else your login name.
    """
    new, index = (label, note, Author.named(author)), data.index
    if mode not in ("images", "objects"):
        raise QueryError(f"mode is {mode!r}. Give images or objects.")
    if box is not None and (item_id is None or object_id is not None):
        raise QueryError("A box needs the ID of its image, and no object’s.")
    item = None if item_id is None else index.item_row(item_id)
    if object_id is not None:
        rows = np.array([index.object_row(str(object_id), item)])
        return stored.add_flags(data.workspace, rows, True, *new).flagged
    if item is not None:
        boxes = None if box is None else [box]
        return stored.add_flags(data.workspace, np.array([item]), False, *new, boxes).flagged
    return stored.flag_selection(data.selection, mode, *new).flagged
