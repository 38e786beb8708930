"""The source's own records, as JSON text: masks, and every field that the tables leave out.

An object's mask is the `segmentation` member of its record, in COCO's notation, and so are
its `keypoints`.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pyarrow as pa

from .splits import Rows

_SCHEMA = pa.schema([("json", pa.large_binary())])
_BATCH_BYTES = 8 << 20


class RecordWriter:
    """Streams records to an Arrow file, so that they are never all held twice in memory."""

    def __init__(self, sink: pa.NativeFile) -> None:
        self._writer = pa.ipc.new_file(sink, _SCHEMA)
        self._thread = ThreadPoolExecutor(1)  # writes one batch while the next is decoded
        self._writing = self._thread.submit(lambda: None)
        self._waiting: list[pa.Array] = []
        self._waiting_bytes = 0
        self.count = 0

    def add(self, records: Sequence[bytes | msgspec.Raw]) -> tuple[Rows, bytes]:
        """Store a chunk; return its records' numbers, and their text with a newline between."""
        text = b"\n".join([*records, b""])
        offsets = np.zeros(len(records) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, records), np.int64, len(records)) + 1, out=offsets[1:])
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
        self._waiting.append(pa.Array.from_buffers(pa.large_binary(), len(records), buffers))
        self._waiting_bytes += len(text)
        if self._waiting_bytes >= _BATCH_BYTES:
            self._writing.result()
            self._writing = self._thread.submit(self._write, self._waiting)
            self._waiting, self._waiting_bytes = [], 0
        self.count += len(records)
        return np.arange(self.count - len(records), self.count, dtype=np.int32), text

    def close(self) -> None:
        with self._thread:
            self._writing.result()
            if self._waiting:
                self._write(self._waiting)
            self._writer.close()

    def _write(self, chunks: list[pa.Array]) -> None:
        self._writer.write_batch(pa.record_batch([pa.concat_arrays(chunks)], schema=_SCHEMA))
