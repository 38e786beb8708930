"""What changed between two versions of a dataset."""

import pyarrow as pa

from ..changes.comparison import compare
from .datasets import Dataset, open
from .recipes import PathLike


def diff(old: Dataset | PathLike, new: Dataset | PathLike) -> pa.Table:
    """Return a table with a row for each change between two versions of a dataset.

    Their formats, IDs, order and image sizes may all differ, and rounding is not a change.
    Of a dataset from `where`, only what is selected is compared.

    Returns:
        `change` is "added", "removed", "relabelled" or "moved" for an object; "image-added",
        "image-removed" or "split-changed"; or "category-added", "category-removed",
        "category-renamed" or "category-merged". `part` says what has moved: "box", "mask" or
        "keypoints". The other columns are `item_id`, `file_name`, `split`, `object_id`, `category`
        and `bbox`, each with `old_` and with `new_` before it.

    Raises:
        DatasetError: One has objects, and the other has one label for each image.
    """
    before, after = (each if isinstance(each, Dataset) else open(each) for each in (old, new))
    return compare(before.selection, after.selection).table()
