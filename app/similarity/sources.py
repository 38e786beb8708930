"""`--embeddings`: a user's own vectors, or the name of a pretrained model."""

import os
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..core.index import Index, whole
from ..core.splits import Rows
from ..errors import DatasetError
from ..progress import Progress
from ..storage.cache import digest
from ..words import counted
from ..workspace import Workspace
from .descriptor import Vectors
from .embeddings import Embedder, Embedders, Level, count_of
from .pretrained import MODELS, WEIGHTS, Pretrained

MAX_WIDTH = 8192

_ID_ARRAYS: dict[str, tuple[Level, str]] = {
    "image_id": ("image", "id"),
    "file_name": ("image", "file_name"),
    "object_id": ("object", "id"),
}


class OwnVectors(Embedder):
    """A file's vectors, which are read again only if the cache lacks them; or an array's."""

    sees = "These are your own vectors, compared by their cosine."

    def __init__(self, source: Path | Mapping[str, Any], index: Index) -> None:
        self.source = source
        self.name = source.name if isinstance(source, Path) else "your array"
        self.level, self._rows, given = self._read(index)
        if isinstance(source, Path):
            self.origin = source
            self.key = digest(source, source.stat().st_size, source.stat().st_mtime_ns)
        else:
            sums = (zlib.crc32(np.ascontiguousarray(each).data) for each in (given, self._rows))
            self.key = digest(given.shape, given.dtype, *sums)

    def stamp(self, workspace: Workspace, progress: Progress) -> str:
        return ""

    def vectors(self, workspace: Workspace, level: Level, progress: Progress) -> Vectors:
        _, rows, given = self._read(workspace.index)
        vectors = np.full((count_of(workspace.index, level), given.shape[1]), np.nan, np.float32)
        with np.errstate(over="ignore"):  # such a row becomes infinite, and is left out
            vectors[rows] = given
        return vectors

    def _read(self, index: Index) -> tuple[Level, Rows, NDArray[Any]]:
        """Return what the vectors describe, the row of the index for each, and the vectors."""
        where = self.source if isinstance(self.source, Path) else "embeddings"
        arrays = _load(self.source) if isinstance(self.source, Path) else self.source
        others = [name for name in arrays if name not in _ID_ARRAYS]
        if len(others) != 1 and "embeddings" not in others:
            raise DatasetError(f'{where}: name the array of vectors "embeddings".')
        given = arrays["embeddings" if "embeddings" in others else others[0]]
        if given.ndim != 2 or given.dtype.kind not in "fiub" or not 1 < given.shape[1] <= MAX_WIDTH:
            raise DatasetError(
                f"{where}: it holds {given.dtype} in the shape {given.shape}. Give a row of 2 to "
                f"{MAX_WIDTH:,} numbers for each image, or for each object."
            )
        if name := next((name for name in _ID_ARRAYS if name in arrays), None):
            if arrays[name].shape != (len(given),):
                raise DatasetError(f"{where}: give one {name} for each of its {len(given):,} rows.")
            return *_rows_by_id(index, name, arrays[name], where), given
        return *_rows_by_count(index, len(given), where), given


def with_embeddings(workspace: Workspace, given: object) -> Workspace:
    """Attach a source or a list of them. The user's own vectors come before a model."""
    if given is None or (isinstance(given, list) and not given):
        return workspace
    is_list = isinstance(given, list | tuple) and not (given and isinstance(given[0], list))
    sources = tuple(given) if is_list else (given,)  # type: ignore[arg-type]
    made = [_embedder(each, workspace.index) for each in sources]
    models = [each for each in made if not isinstance(each, OwnVectors)]
    own = {each.level: each for each in made if isinstance(each, OwnVectors)}
    if len(models) > 1 or len(own) + len(models) < len(made):
        raise DatasetError(
            "embeddings: give at most one model, one array for the images and one for the objects."
        )
    model = models[0] if models else None
    return workspace.attach(Embedders(own.get("image", model), own.get("object", model)))


def with_embeddings_of(old: Workspace, new: Workspace) -> Workspace:
    """Attach to a dataset that was read again the embeddings that it had, where they still fit."""

    def again(own: Embedder | None) -> Embedder | None:
        try:
            return OwnVectors(own.source, new.index) if isinstance(own, OwnVectors) else own
        except DatasetError:
            return None  # the page says which embedding is in use

    if not (had := old.attached(Embedders)):
        return new
    return new.attach(replace(had, image=again(had.image), object=again(had.object)))


def _embedder(source: object, index: Index) -> Embedder:
    if not isinstance(source, str | os.PathLike):
        named = source if isinstance(source, Mapping) else {"embeddings": source}
        try:
            return OwnVectors({name: np.asarray(own) for name, own in named.items()}, index)
        except (ValueError, TypeError, RuntimeError) as error:
            raise DatasetError(f"embeddings: it is not an array of numbers ({error}).") from error
    text = os.fspath(source)
    if os.path.isfile(text):  # noqa: PTH113 (Path's raises on a name that is too long)
        return OwnVectors(Path(text).absolute(), index)
    if (name := text.removeprefix("facebook/")) in MODELS:
        return Pretrained(os.path.abspath(text) if _has_weights(text) else name)  # noqa: PTH100
    if _has_weights(text):
        return Pretrained(text)
    raise DatasetError(
        f"{text}: there are no such embeddings. Give a .npy or .npz file, {' or '.join(MODELS)}, "
        f"or a folder with the {WEIGHTS} of one of those."
    )


def _has_weights(folder: str) -> bool:
    return os.path.isfile(Path(folder, WEIGHTS))  # noqa: PTH113


def _load(file: Path) -> dict[str, Any]:
    try:
        if isinstance(loaded := np.load(file, "r"), np.ndarray):
            return {"embeddings": loaded}
        with loaded:
            return dict(loaded)
    except (OSError, ValueError, EOFError, BadZipFile, zlib.error, MemoryError) as error:
        raise DatasetError(
            f"{file}: it cannot be read as a .npy or .npz file of numbers and texts. Write it "
            "with numpy.save or numpy.savez, without Python objects."
        ) from error


def _rows_by_id(index: Index, name: str, ids: NDArray[Any], where: object) -> tuple[Level, Rows]:
    level, column = _ID_ARRAYS[name]
    known = whole(index.items if level == "image" else index.objects, column).cast(pa.string())
    texts = pa.array(ids.astype(str), pa.string())
    rows = pc.index_in(texts, known)
    if rows.null_count:
        raise DatasetError(
            f"{where}: no {level} has the {name} {texts.filter(rows.is_null())[0].as_py()!r}. "
            f"Use the values of data.{'items' if level == 'image' else 'objects'}[{column!r}]."
        )
    if len(pc.unique(rows)) < len(rows):
        raise DatasetError(f"{where}: a {name} comes twice. Give each {level} one row, by its ID.")
    return level, np.asarray(rows, np.int64)


def _rows_by_count(index: Index, count: int, where: object) -> tuple[Level, Rows]:
    """Rows are in the order of all images, all objects, or the images of one split."""
    if count == len(index.items):
        return "image", np.arange(count)
    if count and count == len(index.objects):
        return "object", np.arange(count)
    fitting = [own for own in index.split_members.values() if np.count_nonzero(own) == count]
    if len(fitting) == 1:
        return "image", np.flatnonzero(fitting[0])
    objects = f" and {counted(len(index.objects), 'object')}" if index.has_objects else ""
    raise DatasetError(
        f"{where}: it has {counted(count, 'row')}, but the dataset has "
        f"{counted(len(index.items), 'image')}{objects}, and no single split has that many. Give a "
        "row for each, or a .npz file with an array image_id, file_name or object_id beside them."
    )
