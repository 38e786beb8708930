"""Well-known datasets by name."""

import sys
from collections.abc import Sequence

from ..dataset.source import Progress
from ..formats.downloads.getting import get_dataset
from .datasets import Dataset, open


def get(name: str, mirrors: str | Sequence[str] = (), progress: Progress | None = None) -> Dataset:
    """Open a well-known dataset, such as "mnist", first downloading it if it is not there yet.

    Args:
        mirrors: Base URLs to use instead of the built-in ones. Default: `ANCHORSCOPE_MIRROR`.
        progress: Told each step, and the share that is done. By default, each tenth is printed.

    Raises:
        NotFoundError: No dataset has that name.
        DatasetError: No address gave the official files, or they cannot be written.
    """
    told: set[int] = set()

    def tell(step: str, done: float) -> None:
        if (tenths := int(10 * done)) not in told:
            told.add(tenths)
            print(f"{done:4.0%} {step}", file=sys.stderr)

    return open(get_dataset(name, mirrors, progress or tell))
