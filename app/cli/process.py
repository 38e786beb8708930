"""Settings for the whole process, which a command may change and a library may not."""

import gc
import os
import signal
import sys
from importlib import import_module
from importlib.abc import MetaPathFinder


def tune_process(serves: bool) -> None:
    if serves:
        gc.disable()  # until `settle`
        # On a virtual machine, fresh huge pages can take a third of a first opening's time.
        os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
        if sys.platform == "linux":  # where Arrow's own allocator asks for them too
            os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Typer and FastAPI use pydantic, which would search every installed package for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    gc.set_threshold(100_000)  # imports and readers make many objects, and almost no cycles
    sys.setswitchinterval(0.001)  # a thread that has read from a file need not wait 5 ms to go on
    _tidy_up_at_signals()
    _spare_pandas()


def _tidy_up_at_signals() -> None:
    """Exit in good order when the process is ended, or its terminal is closed."""
    endings = [signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # by nohup
        endings.append(signal.SIGHUP)
    for ending in endings:
        signal.signal(ending, lambda number, _: sys.exit(128 + number))


def settle() -> None:
    """End a server's imports. What they have made stays, so no collection need go through it."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()


class _NoPandas(MetaPathFinder):
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def _spare_pandas() -> None:
    """pyarrow imports pandas at its first array, if it can. That is a fifth of a launch.

    It tries only once, unless a conversion to pandas is asked for.
    """
    import pyarrow as pa

    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(finder)


def import_fastapi() -> None:
    """Import it without building its models of OpenAPI, which only one route needs."""
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True
    try:
        import_module("fastapi")
    finally:
        del BaseModel.model_config["defer_build"]
    # It would import pydantic's earlier version, only to refuse that version's models.
    sys.modules.setdefault("pydantic.v1", None)  # type: ignore[arg-type]
