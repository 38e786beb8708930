"""Decode a large file's images and annotations once, piece by piece, on several cores.

A list is cut wherever its text looks like the gap between two of its records. That is only a guess,
so what comes of it is batches: stretches that are valid records by themselves. `document.py` finds
out whether they belong to the list, and reads all that they leave out.

msgspec holds the GIL, so further cores need processes. They run this module, and take the pieces'
numbers from one pipe. What they fail to deliver, for any reason, is simply in no batch.
"""

import gc
import mmap
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, Popen
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from ...progress import Progress, no_progress
from ...storage.cores import CORES
from .annotations import CHUNK, Annotation, Rows, columns_of

PIECE_BYTES = 1 << 20  # which stay in the processor's cache
BYTES_FOR_A_PROCESS = 100 << 20  # fewer are read before it would have started
_MOST_PIECES = 1000  # their numbers, of two bytes each, fit in any system's pipe
_FIRST_KEY = re.compile(rb'\s*:\s*\[\s*(\{\s*"\w+")')


class Kind(NamedTuple):
    """One of a file's lists, and how its records are read."""

    key: str
    struct: type[msgspec.Struct]
    required: str  # the list is cut only if its first record has this field
    columns_of: Callable[[list[Any], Rows], tuple[Any, ...]]


OBJECTS = Kind("annotations", Annotation, "bbox", columns_of)


class Batch(NamedTuple):
    """Records that follow one another in the file."""

    key: str  # of the list that they seem to be in
    spans: Rows  # (N, 2): the byte at which each starts, and the one after its end
    columns: tuple[Any, ...]  # as `columns_of` gives them, with records that count from 0


@dataclass(frozen=True)
class Pieces:
    """A file, and where one of its lists is cut."""

    file: Path
    kind: Kind
    gap: bytes  # from the end of one record to the first key of the next: `}, {"id"`
    cuts: list[int]  # the byte at which each piece starts, and then the one after the last piece

    @classmethod
    def of(cls, file: Path, kinds: Sequence[Kind]) -> list["Pieces"]:
        """Cut each list that allows it, up to the start of the next. A small file is not cut."""
        if (size := file.stat().st_size) <= PIECE_BYTES:
            return []
        with file.open("rb") as own, mmap.mmap(own.fileno(), 0, access=mmap.ACCESS_READ) as text:
            firsts = {kind: first for kind in kinds if (first := first_key_in(text, kind.key))}
            starts = [*(first.start(1) for first in firsts.values()), size]
            lists = []
            for (kind, first), start in zip(firsts.items(), starts, strict=False):
                end = min(each for each in starts if each > start)
                gap = re.compile(rb"\}\s*,\s*" + re.escape(first[1]))
                second = gap.search(text, start, min(end, start + PIECE_BYTES))
                if second and _is_of(kind, text[start : second.start() + 1]):
                    cuts = _cuts(text, second[0], start, end)
                    lists.append(cls(file, kind, second[0], cuts))
            return lists

    @contextmanager
    def shared(self) -> Iterator[Callable[[Progress], list[Batch]]]:
        """Start further processes on the pieces. Give a function that joins in and collects all."""

        def finish(progress: Progress) -> list[Batch]:
            batches = list(self.decode(_taken_from(queue), progress))
            for process, results in others:
                if not process.wait():
                    results.seek(0)
                    batches += iter(partial(pickle.load, results), None)
            return batches

        numbers, feed = os.pipe()
        os.write(feed, np.arange(len(self.cuts) - 1, dtype="<u2").tobytes())
        os.close(feed)
        with ExitStack() as running:
            queue = running.enter_context(open(numbers, "rb", buffering=0))  # noqa: PTH123
            others = []
            for _ in range(min(CORES - 1, (self.cuts[-1] - self.cuts[0]) // BYTES_FOR_A_PROCESS)):
                with suppress(OSError):
                    task = running.enter_context(TemporaryFile(buffering=0))
                    pickle.dump(self, task)
                    task.seek(0)
                    others.append((running.enter_context(_started(queue, task)), task))
                    running.callback(others[-1][0].kill)
            yield finish

    def decode(self, numbers: Iterable[int], progress: Progress = no_progress) -> Iterator[Batch]:
        """Decode some of the pieces."""
        buffer = np.empty(np.diff(self.cuts).max() + len(self.gap), np.uint8)
        with self.file.open("rb") as source:
            for number in numbers:
                progress("", number / len(self.cuts))
                start, end = self.cuts[number : number + 2]
                source.seek(start)
                wanted = end - start + len(self.gap) - self.gap.index(b"{")
                text = buffer[: source.readinto(buffer[:wanted].data)]
                spans = _spans(text, self.gap)
                for first in range(0, len(spans), CHUNK):
                    own = spans[first : first + CHUNK]
                    lines = text[own[0, 0] : own[-1, 1] + 1]
                    if columns := _columns(self.kind, lines, len(own)):
                        yield Batch(self.kind.key, own + start, columns)


def first_key_in(text: mmap.mmap, name: str) -> re.Match[bytes] | None:
    """Find the first list of objects that has a name. Group 1 is its first `{` and key."""
    at, quoted = -1, f'"{name}"'.encode()
    while (at := text.find(quoted, at + 1)) >= 0:  # many times as fast as a pattern's search
        if found := _FIRST_KEY.match(text, at + len(quoted)):
            return found
    return None


def _is_of(kind: Kind, record: bytes) -> bool:
    with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
        decoded = msgspec.json.decode(record, type=kind.struct, strict=False)
        return getattr(decoded, kind.required) is not None
    return False


def _cuts(text: mmap.mmap, gap: bytes, start: int, end: int) -> list[int]:
    step = max(PIECE_BYTES, (end - start) // _MOST_PIECES)
    found = (text.find(gap, at, min(at + step, end)) for at in range(start + step, end, step))
    return [start, *(at + gap.index(b"{") for at in found if at >= 0), end]


def _taken_from(queue: IO[bytes]) -> Iterator[int]:
    while taken := queue.read(2):
        yield int.from_bytes(taken, "little")


def _spans(text: NDArray[np.uint8], gap: bytes) -> Rows:
    """Return the spans of the records that a gap follows, and turn those gaps into newlines."""
    places = max(0, len(text) - len(gap) + 1)
    ends = np.flatnonzero(text[:places] == gap[0])
    ends = ends[np.ndarray(places, f"S{len(gap)}", text, strides=1)[ends] == gap]
    lead = gap.index(b"{")
    text[ends[:, None] + np.arange(1, lead)] = ord("\n")
    return np.stack([np.append(0, ends + lead)[:-1], ends + 1], axis=1)


def _columns(kind: Kind, lines: NDArray[np.uint8], count: int) -> tuple[Any, ...] | None:
    """A gap that was taken out of a nested list or of a string leaves no valid JSON."""
    with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
        if lines.max() > 127:
            str(lines.data, "utf-8")  # msgspec does not check the text that it skips
        listed = msgspec.json.Decoder(kind.struct, strict=False).decode_lines(lines.data)
        if len(listed) == count:
            return kind.columns_of(listed, np.arange(count, dtype=np.int32))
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
        pieces = pickle.load(shared)
        shared.seek(0)
        for batch in pieces.decode(_taken_from(queue)):
            pickle.dump(batch, shared, pickle.HIGHEST_PROTOCOL)
        pickle.dump(None, shared)
    os._exit(0)  # which spares the time to tidy up
