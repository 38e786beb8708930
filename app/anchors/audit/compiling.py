"""Getting the kernel, which is compiled once for each install and then loaded from disk."""

import hashlib
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ...progress import Progress, no_progress
from ...storage.cache import cache_folder, digest
from ..assigners import ASSIGNERS
from ..kernel.structs import AXIS, BORDERS, CLAIM, IMAGE, OBJECT, PLANE, SHARED_SETTINGS, Records
from ..recipe import Recipe
from ..verdicts import CAUSES, VERDICTS

Entry = Callable[..., None]

_COMPILER_WAIT = 30  # seconds to wait for the background process, before compiling here instead

_kernel: Future[Entry] = Future()
_once = threading.Lock()  # taken for good by whoever starts the loading
_compilers: list[subprocess.Popen[bytes]] = []


def _kernel_version() -> str:
    """Hash all that goes into the compiled kernel, so that any change compiles it again."""
    anchors = Path(__file__).parents[1]
    patterns = "kernel/*.py", "assigners/*.py", "audit/kernel.py"
    texts = sorted(file.read_bytes() for pattern in patterns for file in anchors.glob(pattern))
    return hashlib.sha256(repr([texts, VERDICTS, CAUSES]).encode()).hexdigest()[:16]


_VERSION = _kernel_version()  # read now, since the files may change while the process runs


@cache
def _settings_type() -> np.dtype[Any]:
    """Return the type of `Work.settings`. Two assigners may share a field of the same type."""
    own = [field for assigner in ASSIGNERS for field in assigner.kernel().settings.items()]
    # numba's cache notices a change only to the entry's own file, or to its arguments' types.
    stamp = f"version_{_VERSION}", "?"
    return np.dtype([*SHARED_SETTINGS.items(), *dict.fromkeys(own), stamp], align=True)


def kernel_settings(recipe: Recipe, float64_boxes: bool, only_matched: bool) -> Records:
    """Return an array of one `Work.settings`. The fields of the other assigners stay 0."""
    assigner, pixels = recipe.matching, recipe.iou.pixels
    values = assigner.kernel_settings(recipe.levels.strides, recipe.iou.precision) | {
        "rule": ASSIGNERS.index(type(assigner)),
        "uses_iou": assigner.uses_iou,
        "crowd_limit": assigner.crowd_limit,
        "border": BORDERS.index(recipe.border.mode),
        "margin": recipe.border.margin,
        "shape_major": recipe.levels.order == "shape",
        "float64_iou": recipe.iou.precision == "float64",
        "float64_boxes": float64_boxes,
        "only_matched": only_matched,
        "add_to_overlaps": pixels == "inclusive",
        "add_to_sides": pixels != "continuous",
    }
    settings = np.zeros(1, _settings_type())
    for name, value in values.items():
        settings[name] = value
    return settings


def load_kernel(progress: Progress = no_progress) -> Entry:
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
        from .kernel import audit_images

        # numba compiles, or reads its cache, on the first call: here one with no images.
        def empty(dtype: Any, *shape: int) -> Any:
            return np.zeros((0, *shape), dtype)

        scratch = empty(PLANE), empty(CLAIM), empty(CLAIM), empty(np.int32)
        layout = empty(_settings_type()), empty(np.float32), empty(AXIS, 1), empty(IMAGE)
        audit_images(*layout, empty(np.float32, 4), empty(OBJECT), empty(np.int32, 1), scratch)
        _kernel.set_result(audit_images)
    except Exception as error:
        _kernel.set_exception(error)


@contextmanager
def compiling_in_background() -> Iterator[None]:
    """Compile the kernel while the block runs, unless a marker in the cache says that it is done.

    It runs in a process of the lowest priority, since a thread would hold up a server's others.
    """
    marker = cache_folder() / "compiled" / digest(_VERSION, version("numba"), __file__)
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
