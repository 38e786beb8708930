"""Work on every core."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def all_cores() -> Iterator[Executor]:
    """Give a pool with a thread for each core, whose waiting tasks are dropped on an error."""
    pool = ThreadPoolExecutor(CORES, "core")
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
