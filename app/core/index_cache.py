"""Parse a source once into an index in the cache, and memory-map that from then on."""

from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..progress import Progress, no_progress
from ..storage.cache import cache_folder, cached, cause_of, digest
from ..storage.files import change_stamp
from ..words import readable
from .index import Index
from .records import RECORDS_FILE, RecordStore, RecordWriter
from .source import Source
from .splits import Split
from .tables import Tables, assemble

INDEX_VERSION = 10  # raise it when the tables, or what a reader puts in them, change

_OFFSETS = "offsets.npy"
_PIXELS = "pixels.npy"
_READING = 0.9  # of the progress; the rest is building the tables


def index_version(source: Source) -> str:
    """Return a text that changes whenever one of the source's files does."""
    changes = [change_stamp(file.stat()) for file in source.files]
    return digest(INDEX_VERSION, source.files, source.images, changes, source.change_key())


def load_index(source: Source, progress: Progress) -> Index:
    """Map the source's index from the cache, first building it if it is absent or stale."""
    version = index_version(source)
    return cached(
        cache_folder() / "index" / digest(source.path, source.images),
        version,
        lambda draft: _write_index(source, draft, progress),
        lambda ready: _map_index(ready, version, source),
        lambda error: replace(index_in_memory(source, version, progress), uncached=cause_of(error)),
    )


def index_in_memory(source: Source, version: str, progress: Progress = no_progress) -> Index:
    """Read the source into an index that is not written to disk."""
    sink = pa.BufferOutputStream()
    writer = RecordWriter(sink)
    splits = _read(source, writer, progress)
    records = RecordStore(pa.BufferReader(sink.getvalue()), writer.offsets)
    tables = vars(assemble(splits))
    return Index(
        version,
        records=records,
        pixels=_pixels(splits),
        segment_files=source.segment_files,
        format=source.format,
        **tables,
    )


def _read(source: Source, records: RecordWriter, progress: Progress) -> list[Split]:
    splits = source.read(records, lambda step, done: progress(step, _READING * done))
    progress("indexing", _READING)
    for split in splits:  # a file's name may hold any bytes, and the tables only Unicode
        split.name, split.file = readable(split.name), readable(split.file)
        split.findings = [
            replace(each, message=readable(each.message), file=each.file and readable(each.file))
            for each in split.findings
        ]
    return splits


def _pixels(splits: list[Split]) -> NDArray[np.uint8] | None:
    packed = [split.pixels for split in splits if split.pixels is not None]
    if not packed:
        return None
    return packed[0] if len(packed) == 1 else np.concatenate(packed)  # which would copy even one


def _write_index(source: Source, folder: Path, progress: Progress) -> None:
    with pa.OSFile(bytes(folder / RECORDS_FILE), "wb") as sink:
        records = RecordWriter(sink, folder / RECORDS_FILE)
        splits = _read(source, records, progress)
    np.save(folder / _OFFSETS, records.offsets)
    for name, table in vars(assemble(splits)).items():
        write_table(table, folder / f"{name}.arrow")
    if (pixels := _pixels(splits)) is not None:
        np.save(folder / _PIXELS, pixels)


def _map_index(folder: Path, version: str, source: Source) -> Index:
    offsets = np.load(folder / _OFFSETS, mmap_mode="r")
    return Index(
        version=version,
        records=RecordStore(pa.OSFile(bytes(folder / RECORDS_FILE)), np.asarray(offsets)),
        pixels=np.load(folder / _PIXELS, mmap_mode="r") if (folder / _PIXELS).exists() else None,
        segment_files=source.segment_files,
        format=source.format,
        **{field.name: map_table(folder / f"{field.name}.arrow") for field in fields(Tables)},
    )


def write_table(table: pa.Table, path: Path) -> None:
    """Write one batch, even of no rows, so that each column maps to one array."""
    columns = [chunks.chunk(0) if len(chunks) else chunks.combine_chunks() for chunks in table]
    with pa.OSFile(bytes(path), "wb") as file, pa.ipc.new_file(file, table.schema) as writer:
        writer.write_batch(pa.record_batch(columns, schema=table.schema))


def map_table(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(bytes(path))).read_all()
