"""Getting the kernel, which is compiled once for each install and then loaded from disk."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ...progress import Progress, no_progress
from ...storage.cache import cache_folder, digest
from .structs import AXIS, CLAIM, IMAGE, KERNEL_VERSION, OBJECT, PLANE, SETTINGS

Kernel = Callable[..., None]

_COMPILER_WAIT = 30  # seconds to wait for the background process, before compiling here instead

_kernel: Future[Kernel] = Future()
_once = threading.Lock()  # taken for good by whoever starts the loading
_compilers: list[subprocess.Popen[bytes]] = []


def load_kernel(progress: Progress = no_progress) -> Kernel:
    """Return the kernel. A thread loads it, so that a caller's `progress` can stop the wait."""
    if _once.acquire(blocking=False):
        threading.Thread(target=_load, name="load kernel", daemon=True).start()
    step = partial(progress, "preparing the audit (slow only once after installing)", 0)
    while not _kernel.done():
        step()
        wait([_kernel], timeout=0.1)
    return _kernel.result()


def _load() -> None:
    try:
        for compiler in _compilers:
            try:
                compiler.wait(_COMPILER_WAIT)
            except subprocess.TimeoutExpired:  # on a busy machine it gets almost no time
                compiler.terminate()
        from .kernel.entry import audit_images

        # numba compiles, or reads its cache, on the first call: here one with no images.
        def empty(dtype: Any, *shape: int) -> Any:
            return np.zeros((0, *shape), dtype)

        scratch = empty(PLANE), empty(CLAIM), empty(CLAIM), empty(np.int32)
        layout = empty(SETTINGS), empty(np.float32), empty(AXIS, 1), empty(IMAGE)
        audit_images(*layout, empty(np.float32, 4), empty(OBJECT), empty(np.int32, 1), scratch)
        _kernel.set_result(audit_images)
    except Exception as error:
        _kernel.set_exception(error)


@contextmanager
def compiling_in_background() -> Iterator[None]:
    """Compile the kernel while the block runs, unless a marker in the cache says that it is done.

    It runs in a process of the lowest priority, since a thread would hold up a server's others.
    """
    marker = cache_folder() / "compiled" / digest(KERNEL_VERSION, version("numba"), __file__)
    if marker.exists():
        yield
        return
    command = [sys.executable, "-P", "-m", __name__, str(marker)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as compiler:
        if hasattr(os, "setpriority"):
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, compiler.pid, 19)
        _compilers.append(compiler)
        try:
            yield
        finally:
            compiler.terminate()


if __name__ == "__main__":
    load_kernel()
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
