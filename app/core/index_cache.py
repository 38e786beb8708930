"""Parse a source once into an index in the cache, and memory-map that from then on."""

import json
from dataclasses import replace
from functools import cache, partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..progress import Progress, no_progress
from ..storage.cache import RECORDS_FILE, cache_folder, cached, cause_of, digest
from ..storage.cores import all_cores
from ..storage.files import change_stamp
from ..storage.snapshots import Snapshot
from .index import Index, whole
from .records import RecordStore, RecordWriter
from .source import Source
from .tables import assemble

INDEX_VERSION = 15  # raise it when the tables, or what a reader puts in them, change

_INCLUDED = "included.json"  # the files whose snapshots hold records
_READING = 0.9  # of the progress; the rest is building the tables


def index_version(source: Source) -> str:
    """Return a text that changes whenever one of the source's files does."""
    changes = [change_stamp(file.stat()) for file in source.files]
    return digest(INDEX_VERSION, source.files, source.images, changes, source.change_key())


def load_index(source: Source, progress: Progress) -> Index:
    """Map the source's index from the cache, first building it if it is absent or stale."""
    version, snapshot_of = index_version(source), cache(partial(Snapshot, index_folder(source)))

    def write(folder: Path) -> None:
        with (folder / RECORDS_FILE).open("w+b") as sink:
            parts = _read(source, records := RecordWriter(sink, snapshot_of), progress)
        included = [(str(each.file), each.stamp) for each in records.snapshots]
        (folder / _INCLUDED).write_text(json.dumps(included))
        with all_cores() as pool:
            list(pool.map(partial(_write_part, folder), parts, parts.values()))

    def load(folder: Path) -> Index:
        parts = {file.stem: map_table(file) for file in folder.glob("*.arrow")}
        parts |= {file.stem: np.load(file, mmap_mode="r") for file in folder.glob("*.npy")}
        included = json.loads((folder / _INCLUDED).read_text())
        snapshots = (snapshot_of(Path(file), tuple(stamp)) for file, stamp in included)
        return _index(source, version, [pa.OSFile(bytes(folder / RECORDS_FILE)), *snapshots], parts)

    def do_without(error: OSError) -> Index:
        return replace(index_in_memory(source, version, progress), uncached=cause_of(error))

    return cached(index_folder(source), version, write, load, do_without)


def index_folder(source: Source) -> Path:
    """It exists once the source has been opened."""
    return cache_folder() / "index" / digest(source.path, source.images)


def _write_part(folder: Path, name: str, part: Any) -> None:
    if isinstance(part, pa.Table):
        write_table(part, folder / f"{name}.arrow")
    else:
        np.save(folder / f"{name}.npy", part)


def index_in_memory(source: Source, version: str, progress: Progress = no_progress) -> Index:
    """Read the source into an index that is not written to disk."""
    sink = BytesIO()
    parts = _read(source, RecordWriter(sink), progress)
    return _index(source, version, [pa.BufferReader(sink.getbuffer())], parts)


def _read(source: Source, records: RecordWriter, progress: Progress) -> dict[str, Any]:
    """Return the index's tables, the records' `spans` and any `pixels`, by name."""
    splits = source.read(records, lambda step, done: progress(step, _READING * done))
    progress("indexing", _READING)
    parts = assemble(splits) | {"spans": records.spans}
    if pixels := [split.pixels for split in splits if split.pixels is not None]:
        parts["pixels"] = np.concatenate(pixels) if len(pixels) > 1 else pixels[0]  # spare a copy
    return parts


def _index(source: Source, version: str, texts: list[Any], parts: dict[str, Any]) -> Index:
    records = RecordStore(texts, np.asarray(parts.pop("spans")))
    return Index(
        version, records=records, format=source.format, segment_files=source.segment_files, **parts
    )


def write_table(table: pa.Table, path: Path) -> None:
    """Write one batch, even of no rows, so that each column maps to one array."""
    columns = [whole(table, name) for name in table.column_names]
    with pa.OSFile(bytes(path), "wb") as file, pa.ipc.new_file(file, table.schema) as writer:
        writer.write_batch(pa.record_batch(columns, schema=table.schema))


def map_table(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(bytes(path))).read_all()
