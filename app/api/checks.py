"""What is wrong with a dataset."""

from dataclasses import replace

import pyarrow as pa

from ..checks.report import look_again, report_on
from .datasets import Dataset


def check(
    data: Dataset,
    *,
    annotations_only: bool = False,
    scheduler: str | None = None,
    thumbnails: bool | None = None,
) -> pa.Table:
    """Look for what is wrong with the whole dataset, whatever filter narrowed `data`.

    Args:
        annotations_only: Do not check the image files.
        scheduler: The address of a Dask scheduler, whose workers then check the images.
        thumbnails: Cache the grid's thumbnails while the images are read. By default that is done
            only with a scheduler or remote images.

    Returns:
        A row for each finding, errors first: `code`, `severity`, `item`, `object`, `message`,
        `file` and `line`; and for one about a pair, `other_item` and `other_object`.
    """
    workspace = replace(data.workspace, scheduler=scheduler, leaves_thumbnails=thumbnails)
    look_again(workspace)
    table = report_on(workspace, "annotations" if annotations_only else "images").table
    return table.select([name for name in table.column_names if not name.endswith("_row")])
