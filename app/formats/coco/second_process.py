"""Decode most of a large file's annotations in a second process, since msgspec holds the GIL.

That process reads them from the index's file of records, as they are written there. Whatever it
does not deliver, for any reason, is decoded here.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

import msgspec
import numpy as np

from ...core.records import RecordWriter
from ...core.splits import Finding, Rows
from ...storage.cores import CORES
from .annotations import Annotations, columns_of
from .structs import CHUNK, Annotation, Chunk, decode_chunk, decode_chunks

LEAST_BYTES = 100 << 20  # a smaller file is read before the process would have started
_SHARE = 0.6  # of the annotations go to the second process, since this one also stores them all

Process = subprocess.Popen[bytes]


@contextmanager
def second_process(file: Path, records: RecordWriter) -> Iterator[Process | None]:
    """Start the second process, or give None if it would not pay.

    Enter this before the file is read, so that the process's imports take no time of their own.
    """
    with ExitStack() as running:
        process = None
        if CORES > 1 and records.path and sys.executable and file.stat().st_size >= LEAST_BYTES:
            command = [sys.executable, "-P", "-m", __name__, str(records.path)]
            with suppress(OSError):
                process = subprocess.Popen(
                    command, bufsize=0, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
                )
                running.enter_context(process)
                running.callback(process.kill)
        yield process


def read_annotations(
    raws: Sequence[msgspec.Raw],
    key: str,
    records: RecordWriter,
    findings: list[Finding],
    progress: Callable[[float], None],
    process: Process | None,
) -> Annotations:
    """Store and decode the list named `key`, giving `process` its share if there is one."""
    given = int(_SHARE * len(raws) / CHUNK) * CHUNK if process else 0
    starts = range(0, given, CHUNK)
    numbers: list[Rows] = []
    for start in starts:
        offset = records.next_offset
        own, text = records.add(raws[start : start + CHUNK])
        numbers.append(own)
        _send(process, f"{offset} {len(text)} {own[0]}\n")
    _send(process, "\n")

    later: list[Finding] = []
    rest = list(
        map(columns_of, decode_chunks(raws, Annotation, key, records, later, progress, given))
    )
    columns = []
    for start, own, delivered in zip(starts, numbers, _delivered(process), strict=False):
        if delivered:
            columns.append(delivered)
        else:
            part = raws[start : start + CHUNK]
            chunk = decode_chunk(part, b"\n".join(part), own, Annotation, key, start, findings)
            columns.append(columns_of(chunk))
    findings += later
    return Annotations.join([*columns, *rest])


def _send(process: Process | None, line: str) -> None:
    if process and process.stdin:
        with suppress(OSError):
            process.stdin.write(line.encode())


def _delivered(process: Process | None) -> Iterator[tuple[Any, ...] | None]:
    """Yield the columns of each chunk that was sent, or None for one that failed, without end."""
    if process and process.stdout:
        with suppress(EOFError, pickle.UnpicklingError):
            yield from pickle.loads(process.stdout.read())
    while True:
        yield None


def _decode_on_request(records: Path) -> None:
    decoder = msgspec.json.Decoder(Annotation, strict=False)
    chunks: list[object] = []
    with records.open("rb", buffering=0) as file:
        while request := sys.stdin.readline().split():
            offset, length, first = map(int, request)
            file.seek(offset)
            try:
                structs = decoder.decode_lines(file.read(length))
            except msgspec.DecodeError:
                chunks.append(None)
            else:
                numbers = np.arange(first, first + CHUNK, dtype=np.int32)
                chunks.append(columns_of(Chunk(structs, numbers)))
    pickle.dump(chunks, sys.stdout.buffer)
    sys.stdout.flush()
    os._exit(0)  # the other side waits for the pipe's end


if __name__ == "__main__":
    gc.disable()
    _decode_on_request(Path(sys.argv[1]))
