"""Files that misbehave on a worker, which imports this module to unpickle them."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from anchorscope.storage.files import LocalFile


@dataclass(frozen=True)
class Deadly(LocalFile):
    """It kills the process that opens it: always, or only the one that removes `fuse`."""

    fuse: Path | None = None

    def open(self):
        try:
            if self.fuse:
                self.fuse.unlink()
            time.sleep(
                0.3
            )  # for speed alone: Dask tries for 30 s to collect a dead worker's result
            os._exit(1)
        except FileNotFoundError:
            return super().open()


@dataclass(frozen=True)
class OnlyHere(LocalFile):
    process: int = 0

    def open(self):
        return (super() if os.getpid() == self.process else LocalFile("absent", ())).open()
