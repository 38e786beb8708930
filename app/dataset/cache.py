"""The index cache: parse a source once, then memory-map the result.

A folder in the cache is complete or absent: it is built under another name, behind a lock that
the system releases if its holder dies, and then renamed. It is disposable, so anything
unexpected in it means a rebuild.
"""

import atexit
import hashlib
import os
import shutil
import zlib
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import TypeVar

import msgspec
import numpy as np
import platformdirs
import pyarrow as pa
from filelock import FileLock
from numpy.typing import NDArray

from ..errors import DatasetError
from .cache_space import LOCK, cache_limit, trim
from .index import Index
from .records import RecordStore, RecordWriter
from .source import Progress, Source, no_progress
from .splits import Split
from .tables import Tables, assemble

INDEX_VERSION = 7  # raise it when the tables, or what a reader puts in them, change
_MANIFEST = "manifest.json"
_RECORDS, _OFFSETS = "records.txt", "offsets.npy"
_PIXELS = "pixels.npy"

T = TypeVar("T")


def cache_folder() -> Path:
    return _home("cache") or platformdirs.user_cache_path("anchorscope")


def data_folder() -> Path:
    """For what cannot be rebuilt."""
    return _home("data") or platformdirs.user_data_path("anchorscope")


def _home(name: str) -> Path | None:
    home = os.environ.get("ANCHORSCOPE_HOME")
    return Path(home).expanduser() / name if home else None


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def cached(
    folder: Path,
    version: str,
    build: Callable[[Path], object],
    load: Callable[[Path], T],
    otherwise: Callable[[OSError], T] | None = None,
) -> T:
    """Load `folder/version`, first building it if it is absent or damaged.

    Other versions in `folder` are removed; a process that has one mapped keeps its view. Where the
    cache cannot be written, `otherwise` is asked, or else a temporary folder is used.
    """
    ready = folder / version
    cache_limit()  # a slip in it should cost no wait
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / LOCK):
            if not _is_intact(ready):
                _build(ready, build)
                trim(cache_folder(), newest=folder)
            os.utime(folder)
            return load(ready)
    except OSError as error:
        failure = error
    try:
        if _is_intact(ready):
            return load(ready)
        if otherwise:
            return otherwise(failure)
        atexit.register(shutil.rmtree, spare := mkdtemp(prefix="anchorscope-"), ignore_errors=True)
        build(Path(spare))
        return load(Path(spare))
    except OSError as error:
        raise DatasetError(
            f"{error.filename or folder}: it cannot be used ({_cause(error)}). "
            "Check its permissions, make room there, or set ANCHORSCOPE_HOME to another folder."
        ) from error


def _cause(error: OSError) -> str:
    return os.strerror(error.errno) if error.errno else str(error)  # Arrow's own text is long


def _build(ready: Path, build: Callable[[Path], object]) -> None:
    for stale in ready.parent.glob("*/"):
        shutil.rmtree(stale, ignore_errors=True)
    draft = ready.with_name(f"draft-{os.getpid()}")
    draft.mkdir()
    try:
        build(draft)
        (draft / _MANIFEST).write_bytes(_manifest(draft))
        draft.rename(ready)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def index_version(source: Source) -> str:
    """A text that changes whenever one of the source's files does."""
    stats = [file.stat() for file in source.files]
    changes = [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]
    return digest(INDEX_VERSION, source.files, source.images, changes, source.loose_files())


def load_index(source: Source, progress: Progress) -> Index:
    version = index_version(source)
    return cached(
        cache_folder() / "index" / digest(source.path, source.images),
        version,
        lambda draft: _write_index(source, draft, progress),
        lambda ready: _map_index(ready, version, source),
        lambda error: replace(index_in_memory(source, version, progress), uncached=_cause(error)),
    )


def index_in_memory(source: Source, version: str, progress: Progress = no_progress) -> Index:
    sink = pa.BufferOutputStream()
    splits = _read(source, writer := RecordWriter(sink), progress)
    records = RecordStore(pa.BufferReader(sink.getvalue()), writer.offsets)
    tables = vars(assemble(splits))
    return Index(
        version,
        records=records,
        pixels=_pixels(splits),
        segment_files=source.segment_files,
        **tables,
    )


def _read(source: Source, records: RecordWriter, progress: Progress) -> list[Split]:
    splits = source.read(records, lambda step, done: progress(step, 0.9 * done))
    progress("indexing", 0.9)
    return splits


def _pixels(splits: list[Split]) -> NDArray[np.uint8] | None:
    packed = [split.pixels for split in splits if split.pixels is not None]
    return np.concatenate(packed) if packed[1:] else next(iter(packed), None)


def _write_index(source: Source, folder: Path, progress: Progress) -> None:
    with pa.OSFile(str(folder / _RECORDS), "wb") as sink:
        splits = _read(source, writer := RecordWriter(sink, folder / _RECORDS), progress)
    np.save(folder / _OFFSETS, writer.offsets)
    for name, table in vars(assemble(splits)).items():
        with (
            pa.OSFile(str(folder / f"{name}.arrow"), "wb") as file,
            pa.ipc.new_file(file, table.schema) as writer,
        ):
            # One batch, even when empty, so that each column maps to one array.
            columns = [
                chunks.chunk(0) if len(chunks) else chunks.combine_chunks() for chunks in table
            ]
            writer.write_batch(pa.record_batch(columns, schema=table.schema))
    if (pixels := _pixels(splits)) is not None:
        np.save(folder / _PIXELS, pixels)


def _map_index(folder: Path, version: str, source: Source) -> Index:
    def table(name: str) -> pa.Table:
        return pa.ipc.open_file(pa.memory_map(str(folder / name))).read_all()

    offsets = np.load(folder / _OFFSETS, mmap_mode="r")
    return Index(
        version=version,
        records=RecordStore(pa.OSFile(str(folder / _RECORDS)), np.asarray(offsets)),
        pixels=np.load(folder / _PIXELS, mmap_mode="r") if (folder / _PIXELS).exists() else None,
        segment_files=source.segment_files,
        **{field.name: table(f"{field.name}.arrow") for field in fields(Tables)},
    )


def _is_intact(folder: Path) -> bool:
    try:
        return (folder / _MANIFEST).read_bytes() == _manifest(folder)
    except OSError:
        return False


def _manifest(folder: Path) -> bytes:
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path.name != _MANIFEST)
    return msgspec.json.encode({path.relative_to(folder).as_posix(): _seal(path) for path in files})


def _seal(path: Path) -> tuple[int, int, int]:
    """Size, time of change and checksum.

    The records are most of the index and are read a few at a time, so only their end is summed:
    reading them all would cost more than the rest of opening.
    """
    stat, checksum = path.stat(), 0
    block = memoryview(bytearray(min(stat.st_size, 1 << 22)))
    with path.open("rb") as file:
        if path.name == _RECORDS:
            file.seek(max(0, stat.st_size - (1 << 24)))
        while length := file.readinto(block):
            checksum = zlib.crc32(block[:length], checksum)
    return stat.st_size, stat.st_mtime_ns, checksum
