"""Decode most of a large file's annotations in a second process, since msgspec holds the GIL.

That process reads them from the index's file of records, as they are written there. Whatever it
does not deliver, for any reason, is decoded here.
"""

import gc
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

import msgspec
import numpy as np

from ...core.records import RecordWriter
from ...progress import Progress
from ...storage.cores import CORES
from .reading import Raws, Reading
from .structs import CHUNK, Annotation, Annotations, Chunk, columns_of

LEAST_BYTES = 100 << 20  # a smaller file is read before the process would have started
_SHARE = 0.6  # of the annotations go to the second process, since this one also stores them all

Process = Popen[bytes]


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
                process = Popen(command, bufsize=0, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
                running.enter_context(process)
                running.callback(process.kill)
        yield process


def read_annotations(
    reading: Reading, raws: Raws, key: str, progress: Progress, process: Process | None
) -> Annotations:
    """Store and decode the list named `key`, giving `process` its share if there is one."""
    given = int(_SHARE * len(raws) / CHUNK) if process else 0  # chunks
    records, findings, numbers = reading.records, reading.split.findings, []
    for start in range(0, given * CHUNK, CHUNK):
        offset = records.next_offset
        own, text = records.add(raws[start : start + CHUNK])
        numbers.append(own)
        _send(process, f"{offset} {len(text)} {own[0]}\n")
    _send(process, "\n")

    before, done = len(findings), {}
    rest = list(map(columns_of, reading.chunks(raws, Annotation, key, given * CHUNK, progress)))
    if process and process.stdout:
        with suppress(EOFError, pickle.UnpicklingError):
            done = pickle.loads(process.stdout.read())
    columns = [
        done.get(own[0]) or columns_of(reading.one_by_one(raws, Annotation, key, k * CHUNK, own))
        for k, own in enumerate(numbers)
    ]
    findings[before:] = sorted(findings[before:], key=lambda finding: finding.record or 0)
    return Annotations.join([*columns, *rest])


def _send(process: Process | None, line: str) -> None:
    if process and process.stdin:
        with suppress(OSError):
            process.stdin.write(line.encode())


if __name__ == "__main__":
    gc.disable()
    decoder, chunks = msgspec.json.Decoder(Annotation, strict=False), {}
    with Path(sys.argv[1]).open("rb", buffering=0) as file:
        while request := sys.stdin.readline().split():
            offset, length, first = map(int, request)
            file.seek(offset)
            with suppress(msgspec.DecodeError):
                numbers = np.arange(first, first + CHUNK, dtype=np.int32)
                chunks[first] = columns_of(Chunk(decoder.decode_lines(file.read(length)), numbers))
    pickle.dump(chunks, sys.stdout.buffer)
    sys.stdout.flush()
    os._exit(0)  # the other side waits for the pipe's end
