"""The source's own records, as JSON text: masks, and every field that the tables leave out.

An object's mask is the `segmentation` member of its record, in COCO's notation, and so are
its `keypoints`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from .splits import Rows

RECORDS_FILE = "records.txt"
_MAX_READ = 4 << 20  # bytes


def _reader_of(key: str) -> Callable[[bytes | msgspec.Raw], object]:
    """Return a function that gives one member of a record as plain values, or None if absent."""
    decoder = msgspec.json.Decoder(msgspec.defstruct(key, [(key, Any, None)]), float_hook=float)
    return lambda record: getattr(decoder.decode(record), key)


# Python's `float` reads 1e999 as infinity, where msgspec would reject the record.
decode_any = msgspec.json.Decoder(float_hook=float).decode
segmentation_of = _reader_of("segmentation")
keypoints_of = _reader_of("keypoints")


@dataclass(frozen=True)
class RecordStore:
    """The text of each record, by its number.

    The file is read, not mapped: an image's records lie far apart, and each would map megabytes.
    """

    text: pa.NativeFile
    offsets: Rows  # of each record's start, and of the end

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, number: int) -> bytes:
        start, end = self.offsets[number : number + 2].tolist()
        return bytes(self.text.read_at(end - start - 1, start))

    def many(self, numbers: Rows) -> list[bytes]:
        """Return records by their rising numbers, in few reads. Each ends with a newline."""
        starts, ends = self.offsets[numbers], self.offsets[numbers + 1]
        first = int(starts[0])
        if len(numbers) > 1 and ends[-1] - first > _MAX_READ:  # others may lie between them
            return [own for half in np.array_split(numbers, 2) for own in self.many(half)]
        text = self.text.read_at(int(ends[-1]) - first, first)
        spans = zip((starts - first).tolist(), (ends - first).tolist(), strict=True)
        return [text[start:end] for start, end in spans]


class RecordWriter:
    """Streams records to a file, so that they are never all held twice in memory."""

    def __init__(self, sink: pa.NativeFile, path: Path | None = None) -> None:
        self.path = path  # of the sink, unless that is in memory
        self.next_number = 0
        self._sink = sink
        self._lengths: list[Rows] = [np.zeros(1, np.int64)]

    @property
    def next_offset(self) -> int:
        """The byte at which the next record will start."""
        return int(self._sink.tell())

    @property
    def offsets(self) -> Rows:
        """The byte at which each record starts, and then the end of the last."""
        return np.concatenate(self._lengths).cumsum()

    def add(self, records: Sequence[bytes | msgspec.Raw]) -> tuple[Rows, bytes]:
        """Store a chunk; return its records' numbers, and their text with a newline after each."""
        text = b"\n".join([*records, b""])
        self._lengths.append(np.fromiter(map(len, records), np.int64, len(records)) + 1)
        self._sink.write(text)
        first = self.next_number
        self.next_number += len(records)
        return np.arange(first, self.next_number, dtype=np.int32), text
