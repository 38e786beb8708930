"""What is wrong with a dataset."""

from dataclasses import replace

import pyarrow as pa

from ..analysis.checks.report import look_again, report_on
from .datasets import Dataset


def check(
    data: Dataset,
    *,
    annotations_only: bool = False,
    scheduler: str | None = None,
    thumbnails: bool | None = None,
) -> pa.Table:
    """A row for each finding of the whole dataset, errors first.

    Args:
        annotations_only: Skip the pass over the images.
        scheduler: The address of a Dask cluster, whose workers then look at the images.
        thumbnails: Leave the grid's in the cache. By default, with a scheduler or remote images.
    """
    data = replace(data, scheduler=scheduler, leaves_thumbnails=thumbnails)
    look_again(data)
    table = report_on(data, "annotations" if annotations_only else "images").table
    return table.select([name for name in table.column_names if not name.endswith("_row")])
