"""A large annotation file as it was when it was indexed.

The index points into the file's text, so it needs a copy that outlives the user's next export.
Copying takes a good part of a first opening, so another thread does it, and the file itself is
read until then.
"""

import shutil
import threading
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from ..errors import DatasetError
from .cache import RECORDS_FILE, cached, digest
from .files import change_stamp


class Snapshot:
    """It is kept beside its index. `stamp` is the file's `change_stamp` from before it was read."""

    def __init__(self, index_folder: Path, file: Path, stamp: tuple[int, ...]) -> None:
        self.file, self.stamp = file, stamp
        self._folder = index_folder / f"snapshot-{digest(file)}"
        self._copy: pa.NativeFile | None = None
        # It is no daemon, so a process that ends early still leaves the copy for the next.
        self._copying = threading.Thread(target=self._keep, daemon=False)
        self._copying.start()

    def read_at(self, length: int, start: int) -> bytes:
        if self._copy is None:
            with suppress(OSError), self.file.open("rb") as stream:
                stream.seek(start)
                text = stream.read(length)
                if self._is_unchanged():
                    return text
            self.wait()
        if self._copy is None:
            raise DatasetError(f"{self.file.name} has changed since it was opened. Open it again.")
        return bytes(self._copy.read_at(length, start))

    def wait(self) -> None:
        """Return once the copy is there, or has failed."""
        self._copying.join()

    def _is_unchanged(self) -> bool:
        return change_stamp(self.file.stat()) == self.stamp

    def _keep(self) -> None:
        def copy(folder: Path) -> None:
            shutil.copyfile(self.file, folder / RECORDS_FILE)
            if not self._is_unchanged():
                raise OSError("The file has changed.")

        def load(folder: Path) -> pa.NativeFile:
            return pa.OSFile(bytes(folder / RECORDS_FILE))

        self._copy = cached(self._folder, digest(self.stamp), copy, load, lambda error: None)
