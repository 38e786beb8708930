"""Decode a large file's annotations once, piece by piece, on several cores.

The file is cut wherever its text looks like the gap between two annotations. That is only a guess,
so what comes of it is a list of batches: stretches that are valid annotations by themselves.
`document.py` finds out whether they belong to the list, and reads all that they leave out.

msgspec holds the GIL, so further cores need processes. They run this module, and take the pieces'
numbers from one pipe. What they fail to deliver, for any reason, is simply in no batch.
"""

import gc
import mmap
import os
import pickle
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, Popen
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import msgspec
import numpy as np

from ...progress import Progress, no_progress
from ...storage.cores import CORES
from .annotations import CHUNK, Annotation, Rows, columns_of

PIECE_BYTES = 4 << 20
BYTES_FOR_A_PROCESS = 100 << 20  # fewer are read before it would have started
_MOST_PIECES = 1000  # their numbers, of two bytes each, fit in any system's pipe
_FIRST_KEY = re.compile(rb'\s*:\s*\[\s*(\{\s*"\w+")')
_decoder = msgspec.json.Decoder(Annotation, strict=False)


class Batch(NamedTuple):
    """Annotations that follow one another in the file."""

    spans: Rows  # (N, 2): the byte at which each starts, and the one after its end
    columns: tuple[Any, ...]  # as `columns_of` gives them, with records that count from 0


@dataclass(frozen=True)
class Pieces:
    """A file, and where it is cut."""

    file: Path
    gap: bytes  # from the end of one annotation to the first key of the next: `}, {"id"`
    cuts: list[int]  # the byte at which each piece starts, and then the one after the last piece

    @classmethod
    def of(cls, file: Path) -> "Pieces | None":
        """Return None for a small file, and for one whose first annotation is not an object's."""
        if (size := file.stat().st_size) <= PIECE_BYTES:
            return None
        with file.open("rb") as own, mmap.mmap(own.fileno(), 0, access=mmap.ACCESS_READ) as text:
            if not (first := first_key_in(text, b"annotations")):
                return None
            start = first.start(1)
            gap = re.compile(rb"\}\s*,\s*" + re.escape(first[1]))
            second = gap.search(text, start, start + PIECE_BYTES)
            if not (second and _is_object(text[start : second.start() + 1])):
                return None
            step, lead = max(PIECE_BYTES, size // _MOST_PIECES), second[0].index(b"{")
            found = (text.find(second[0], at, at + step) for at in range(start + step, size, step))
            cuts = [start, *(at + lead for at in found if at >= 0), size]
            return cls(file, second[0], cuts)

    def decode(self, copy: Path, offset: int, progress: Progress) -> list[Batch]:
        """Return the batches in order. Each is also written to `copy`, `offset` bytes further on.

        In the copy a newline follows each annotation.
        """
        numbers, feed = os.pipe()
        os.write(feed, np.arange(len(self.cuts) - 1, dtype="<u2").tobytes())
        os.close(feed)
        with ExitStack() as running:
            queue = running.enter_context(open(numbers, "rb", buffering=0))  # noqa: PTH123
            others = []
            for _ in range(min(CORES - 1, self.cuts[-1] // BYTES_FOR_A_PROCESS)):
                with suppress(OSError):
                    shared = running.enter_context(TemporaryFile(buffering=0, dir=copy.parent))
                    pickle.dump((self, copy, offset), shared)
                    shared.seek(0)
                    others.append((running.enter_context(_started(queue, shared)), shared))
                    running.callback(others[-1][0].kill)
            batches = list(self.take_turns(queue, copy, offset, progress))
            for process, shared in others:
                if not process.wait():
                    shared.seek(0)
                    batches += pickle.load(shared)
        return sorted(batches, key=lambda batch: batch.spans[0, 0])

    def take_turns(
        self, queue: IO[bytes], copy: Path, offset: int, progress: Progress = no_progress
    ) -> Iterator[Batch]:
        """Decode the pieces whose numbers come from the queue, until it is empty."""
        buffer = np.empty(np.diff(self.cuts).max() + len(self.gap), np.uint8)
        with self.file.open("rb") as source, copy.open("r+b") as sink:
            while taken := queue.read(2):
                number = int.from_bytes(taken, "little")
                progress("", number / len(self.cuts))
                start, end = self.cuts[number : number + 2]
                source.seek(start)
                wanted = end - start + len(self.gap) - self.gap.index(b"{")
                text = buffer[: source.readinto(buffer[:wanted].data)]
                spans = _spans(text, self.gap)
                for first in range(0, len(spans), CHUNK):
                    own = spans[first : first + CHUNK]
                    lines = text[own[0, 0] : own[-1, 1] + 1].data
                    if columns := _columns(lines, len(own)):
                        sink.seek(offset + start + own[0, 0])
                        sink.write(lines)
                        yield Batch(own + start, columns)


def first_key_in(text: mmap.mmap, name: bytes) -> re.Match[bytes] | None:
    """Find the first list of objects that has a name. Group 1 is its first `{` and key."""
    at, quoted = -1, b'"%s"' % name
    while (at := text.find(quoted, at + 1)) >= 0:  # many times as fast as a pattern's search
        if found := _FIRST_KEY.match(text, at + len(quoted)):
            return found
    return None


def _is_object(record: bytes) -> bool:
    with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
        return _decoder.decode(record).bbox is not None
    return False


def _spans(text: np.ndarray[Any, np.dtype[np.uint8]], gap: bytes) -> Rows:
    """Return the spans of the records that a gap follows, and turn those gaps into newlines."""
    ends = np.flatnonzero(text[: max(0, len(text) - len(gap) + 1)] == gap[0])
    for place, byte in enumerate(gap[1:], 1):
        ends = ends[text[ends + place] == byte]
    lead = gap.index(b"{")
    text[ends[:, None] + np.arange(1, lead)] = ord("\n")
    return np.stack([np.append(0, ends + lead)[:-1], ends + 1], axis=1)


def _columns(lines: memoryview, count: int) -> tuple[Any, ...] | None:
    """A gap that was taken out of a nested list or of a string leaves no valid JSON."""
    with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
        str(lines, "utf-8")  # msgspec does not check the text that it skips
        if len(listed := _decoder.decode_lines(lines)) == count:
            return columns_of(listed, np.arange(count, dtype=np.int32))
    return None


def _started(queue: IO[bytes], shared: IO[bytes]) -> Popen[bytes]:
    """The process finds its task in the file `shared`, and leaves its batches there."""
    program = f"from {__name__} import help_out; help_out()"
    return Popen(
        [sys.executable or "", "-P", "-c", program],
        stdin=queue,
        stdout=shared,
        stderr=DEVNULL,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # idle ones spin as numpy is imported
    )


def help_out() -> None:
    """The whole of a further process's work."""
    gc.disable()
    with open(0, "rb", buffering=0) as queue, open(1, "r+b") as shared:
        pieces, copy, offset = pickle.load(shared)
        batches = list(pieces.take_turns(queue, copy, offset))
        shared.seek(0)
        pickle.dump(batches, shared, pickle.HIGHEST_PROTOCOL)
    os._exit(0)  # which spares the time to free them
