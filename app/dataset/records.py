"""The source's own records, as JSON text: masks, and every field that the tables leave out.

An object's mask is the `segmentation` member of its record, in COCO's notation, and so are
its `keypoints`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from .splits import Rows


@dataclass(frozen=True)
class RecordStore:
    """It is read, not mapped: an image's records lie far apart, and each would map megabytes."""

    text: pa.NativeFile
    offsets: Rows  # of each record's start, and of the end

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, number: int) -> bytes:
        start, end = self.offsets[number : number + 2].tolist()
        return bytes(self.text.read_at(end - start - 1, start))


class RecordWriter:
    """Streams records to a file, so that they are never all held twice in memory."""

    def __init__(self, sink: pa.NativeFile, path: Path | None = None) -> None:
        self._sink, self.path = sink, path
        self._lengths: list[Rows] = [np.zeros(1, np.int64)]
        self.count = self.size = 0

    @property
    def offsets(self) -> Rows:
        return np.concatenate(self._lengths).cumsum()

    def add(self, records: Sequence[bytes | msgspec.Raw]) -> tuple[Rows, bytes]:
        """Store a chunk; return its records' numbers, and their text with a newline after each."""
        text = b"\n".join([*records, b""])
        self._lengths.append(np.fromiter(map(len, records), np.int64, len(records)) + 1)
        self._sink.write(text)
        self.count += len(records)
        self.size += len(text)
        return np.arange(self.count - len(records), self.count, dtype=np.int32), text
