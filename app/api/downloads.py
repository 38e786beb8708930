"""Well-known datasets by name."""

import sys
from collections.abc import Sequence
from functools import partial

from ..formats.downloads.getting import get_dataset
from ..progress import Progress, progress_log
from .datasets import Dataset, open


def get(name: str, mirrors: str | Sequence[str] = (), progress: Progress | None = None) -> Dataset:
    """Open a well-known dataset, such as "mnist", first downloading it if it is not there yet.

    Args:
        name: "mnist", "cifar10", "coco-val" or "coco-train".
        mirrors: Base URLs to use instead of the built-in ones. Default: `ANCHORSCOPE_MIRROR`.
        progress: A function that is called with the step and the share that is done, from 0 to 1.
            By default, each step and each tenth is printed to stderr.

    Raises:
        NotFoundError: No dataset has that name.
        DatasetError: No address gave the official files, or they cannot be written.
    """
    progress = progress or progress_log(partial(print, file=sys.stderr))
    return open(get_dataset(name, mirrors, progress))
