"""The source's own records, as JSON text: masks, and every field that the tables leave out.

An object's mask is the `segmentation` member of its record, in COCO's notation, and so are
its `keypoints`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np
import pyarrow as pa

from ..storage.snapshots import Snapshot
from .splits import Rows

_MAX_READ = 4 << 20  # bytes
_FILE_STEP = 1 << 40  # bytes, by which the spans of one file's records differ from the next one's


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

    The files are read, not mapped: an image's records lie far apart, and each would map megabytes.
    """

    texts: Sequence[pa.NativeFile | Snapshot]  # what a `RecordWriter` wrote, then what it included
    spans: Rows  # (N, 2): the byte at which each record starts, and the one after its end

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, number: int) -> bytes:
        start, end = self.spans[number].tolist()
        return self._text(start, end)

    def many(self, numbers: Rows) -> list[bytes]:
        """Return records by their rising numbers, in few reads. Each ends with a newline."""
        spans = self.spans[numbers]
        first, last = int(spans.min()), int(spans.max())
        if len(numbers) > 1 and last - first > _MAX_READ:  # others may lie between them
            return [own for half in np.array_split(numbers, 2) for own in self.many(half)]
        text = self._text(first, last)
        starts, ends = (spans - first).T.tolist()
        return [text[start:end] + b"\n" for start, end in zip(starts, ends, strict=True)]

    def wait(self) -> None:
        """Return once the records no longer depend on the source's own files."""
        for snapshot in self.texts[1:]:
            snapshot.wait()

    def _text(self, start: int, end: int) -> bytes:
        return bytes(self.texts[start // _FILE_STEP].read_at(end - start, start % _FILE_STEP))


class RecordWriter:
    """Streams records to a file, so that they are never all held twice in memory."""

    def __init__(
        self,
        sink: IO[bytes],
        snapshot_of: Callable[[Path, tuple[int, ...]], Snapshot] | None = None,
    ) -> None:
        self.snapshot_of = snapshot_of  # without which no file can be included
        self.snapshots: list[Snapshot] = []
        self.next_number = 0
        self._sink = sink
        self._end = 0
        self._spans: list[Rows] = [np.empty((0, 2), np.int64)]

    @property
    def spans(self) -> Rows:
        """As `RecordStore` takes them."""
        if len(self._spans) > 1:
            self._spans = [np.concatenate(self._spans)]
        return self._spans[0]

    def add(self, records: Sequence[bytes | msgspec.Raw]) -> tuple[Rows, bytes]:
        """Store a chunk; return its records' numbers, and their text with a newline after each."""
        text = b"\n".join([*records, b""])
        self._sink.seek(offset := self._end)
        self._end += self._sink.write(text)
        lengths = np.fromiter(map(len, records), np.int64, len(records))
        ends = (lengths + 1).cumsum() + (offset - 1)
        first = self.adopt(np.column_stack([ends - lengths, ends]))
        return np.arange(first, self.next_number, dtype=np.int32), text

    def include(self, file: Path, stamp: tuple[int, ...]) -> int:
        """Take a whole file's text for records to lie in. Return what to add to their spans."""
        assert self.snapshot_of
        self.snapshots.append(self.snapshot_of(file, stamp))
        return len(self.snapshots) * _FILE_STEP

    def adopt(self, spans: Rows) -> int:
        """Number records that are in an included file, and return the first number."""
        self._spans.append(spans)
        self.next_number += len(spans)
        return self.next_number - len(spans)

    def read(self, numbers: Rows) -> Iterator[bytes]:
        """Yield records that have been stored."""
        for start, end in self.spans[numbers].tolist() if len(numbers) else ():
            if file := start // _FILE_STEP:
                yield self.snapshots[file - 1].read_at(end - start, start % _FILE_STEP)
            else:
                self._sink.seek(start)
                yield self._sink.read(end - start)
