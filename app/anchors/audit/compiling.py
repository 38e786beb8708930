"""Getting the kernel, which is compiled once for each install and then loaded from disk.

Until then, small jobs take the dense path, while another process compiles it.
"""

import hashlib
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from ...progress import Progress, no_progress
from ...storage.cache import digest
from ..assigners import ASSIGNERS
from ..kernel.structs import AXIS, BORDERS, CLAIM, IMAGE, OBJECT, PLANE, SHARED_SETTINGS, Records
from ..recipe import Recipe
from ..verdicts import CAUSES, VERDICTS
from .dense import counts_at_once

Entry = Callable[..., None]

_COMPILER_WAIT = 30  # seconds to wait for the background process, before compiling here instead
_HEAD_START = 2  # seconds for a server's first screen, which even a process of low priority slows
_MOST_DENSE = 10_000  # boxes: the dense path takes about as long for them as compiling does
_MOST_COUNTED = 1_000_000  # the same, where it counts all their positives at once
_STAMP = f"kernel.{sys.implementation.cache_tag}.stamp"  # beside numba's files: what they hold

_kernel: Future[Entry] = Future()
_once = threading.Lock()  # taken for good by whoever starts the loading
_compiler_once = threading.Lock()  # and by whoever starts the compiler's process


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


@cache
def _stamp() -> str:
    source = Path(__file__).resolve().with_name("kernel.py")
    return digest(_VERSION, version("numba"), str(source), source.stat().st_mtime)


def is_compiled() -> bool:
    """Return whether the kernel is loaded or on disk. This does not import numba, which is slow."""
    if _kernel.done():
        return True
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    stamps = [*Path(chosen or user_cache_path("numba", appauthor=False)).glob(f"*/{_STAMP}")]
    for file in stamps if chosen else [Path(__file__).with_name("__pycache__") / _STAMP, *stamps]:
        with suppress(OSError):
            if file.read_text() == _stamp():
                return True
    return False


def prepare_for(recipe: Recipe, boxes: int, progress: Progress) -> None:
    """Load the kernel, unless the dense path would assign so many boxes before it is compiled."""
    if recipe.matching.rotated:  # it has no kernel
        return
    if is_compiled() or boxes > (_MOST_COUNTED if counts_at_once(recipe) else _MOST_DENSE):
        load_kernel(progress)
    elif not _once.locked() and _compiler_once.acquire(blocking=False):
        # A command does not wait for it. It ends by itself, and the next command has the kernel.
        with suppress(OSError):
            if not _is_compiler_running():
                threading.Thread(target=_start_compiler().wait, daemon=True).start()


def load_kernel(progress: Progress = no_progress) -> Entry:
    """Return the kernel. A thread loads it, so that a caller's `progress` can stop the wait."""
    if _once.acquire(blocking=False):
        threading.Thread(target=_load, name="load kernel", daemon=True).start()
    while not _kernel.done():
        progress("preparing the audit (slow only once after installing)", 0)
        wait([_kernel], timeout=0.1)
    return _kernel.result()


def _load() -> None:
    try:
        from .kernel import audit_images

        with ExitStack() as held:
            if not is_compiled():
                # On a busy machine, a process that is compiling it gets almost no time.
                with suppress(OSError, NotImplementedError):
                    held.enter_context(_lock(audit_images).acquire(_COMPILER_WAIT))
            _compile(audit_images)
        _kernel.set_result(audit_images)
    except Exception as error:
        _kernel.set_exception(error)


def _lock(entry: Any) -> Any:
    """Return the lock that a process holds while it compiles."""
    from filelock import FileLock

    return FileLock(Path(entry.stats.cache_path, "kernel.lock"))


def _compile(entry: Any) -> None:
    """numba compiles, or reads its cache, on the first call: here one with no images."""

    def empty(dtype: Any, *shape: int) -> Any:
        return np.zeros((0, *shape), dtype)

    layout = empty(np.float32), empty(AXIS, 1), empty(np.intp, 2)
    targets = empty(IMAGE), empty(np.float32, 4), empty(OBJECT), empty(np.int32, 1)
    scratch = empty(PLANE), empty(CLAIM), empty(CLAIM), empty(np.int32)
    entry(empty(_settings_type()), layout, *targets, scratch)
    if not is_compiled():
        with suppress(OSError):
            Path(entry.stats.cache_path, _STAMP).write_text(_stamp())


def _compiler_arguments() -> list[str]:
    """The last only tells it from the compilers of other installs and other caches."""
    return ["-P", "-m", __name__, digest(_stamp(), os.environ.get("NUMBA_CACHE_DIR"))]


def _is_compiler_running() -> bool:
    """Its lock cannot tell: on a busy machine, a loop of commands outruns each one's imports."""
    import psutil

    own = _compiler_arguments()
    return any((each.info["cmdline"] or [])[1:] == own for each in psutil.process_iter(["cmdline"]))


def _start_compiler() -> subprocess.Popen[bytes]:
    """Compile in a process of the lowest priority, since a thread would hold up the others."""
    command, quiet = [sys.executable, *_compiler_arguments()], subprocess.DEVNULL
    compiler = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
    if hasattr(os, "setpriority"):
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, compiler.pid, 19)
    return compiler


@contextmanager
def compiling_in_background() -> Iterator[None]:
    """Compile the kernel while the block runs, unless that is done or under way."""
    if is_compiled() or not _compiler_once.acquire(blocking=False):
        yield
        return
    with ExitStack() as started:

        def start() -> None:
            with suppress(OSError):
                started.callback(started.enter_context(_start_compiler()).terminate)

        timer = threading.Timer(_HEAD_START, start)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            _compiler_once.release()


if __name__ == "__main__":
    from .kernel import audit_images

    with _lock(audit_images).acquire(timeout=0):  # it fails if another process is at it
        _compile(audit_images)
