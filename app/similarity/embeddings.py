"""A vector for each image or object, from whichever embedder the workspace has."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from threadpoolctl import threadpool_limits

from ..core.index import Index, Origin
from ..core.splits import RowMask, Rows
from ..errors import DatasetError
from ..progress import Progress, no_progress
from ..storage.cache import cache_folder, cached, digest
from ..storage.cores import all_cores
from ..workspace import Workspace
from . import descriptor
from .descriptor import Vectors

if TYPE_CHECKING:
    from ..checks.image_pass import Load

VERSION = 3  # raise it when embeddings, neighbours or the map change

Level = Literal["image", "object"]
Pixels = NDArray[np.uint8]
Floats = NDArray[np.float64]
_Crops = tuple[Floats, Floats]  # an image's width and height, and (N, 4) xyxy boxes in it
_Parts = Generator[tuple[Rows, Vectors], None, None]  # images, with their or their objects' vectors

_PIXELS_AT_ONCE = 400_000  # of packed images: what fits a core's cache
_FILES_AT_ONCE = 8
_BATCHES_AT_ONCE = 64
_CROP_MARGIN = 0.05  # of a box's side, on each side
_MAX_NUMBERS = 1 << 27  # a query reads them all. Past this, principal components are kept
_LEAST_COMPONENTS = 32
_LEAST_TO_CENTRE = 10  # rows. Two would only be each other's opposites
_SAMPLED_ROWS = 10_000  # from which principal components are found


@dataclass
class _Partial:
    vectors: Vectors
    done: RowMask  # the images whose rows are filled in


class Embedder:
    """Makes embeddings from pixels. This one is the built-in descriptor."""

    key = "built-in"  # changes with its vectors
    name = "Built-in descriptor"
    sees = (
        "It sees outlines and colours, not meaning. That tells digits and symbols apart and "
        "finds near copies, but does not group photos by what they show."
    )
    origin: Path | str | None = None  # as `--embeddings` takes it
    side = descriptor.SIDE  # of the squares that files and crops are resized to
    pixels_at_once = _PIXELS_AT_ONCE

    def embed(self, pixels: Pixels) -> Vectors:
        """Turn (N, H, W) grey or (N, H, W, 3) RGB images into (N, D)."""
        return descriptor.describe(pixels)

    def vectors(self, workspace: Workspace, level: Level, progress: Progress) -> Vectors:
        """Return a row for each image or object, which is NaN where there are no pixels."""
        index, packed = workspace.index, workspace.index.pixels
        size = _FILES_AT_ONCE
        if packed is not None:
            size = max(1, self.pixels_at_once // max(self.side**2, packed[:1].size))
        width = self.embed(packed[:1] if packed is not None else self._blank(1)).shape[1]
        shape = count_of(index, level), width
        # The work stops when the page is left. It goes on from here when it is asked for again.
        key = "embedded so far", level, self.key
        so_far = workspace.cache.get(
            key, lambda _: _Partial(np.empty(shape, np.float32), np.zeros(len(index.items), bool))
        )
        vectors, left = so_far.vectors, np.flatnonzero(~so_far.done)
        count = len(index.items) - len(left)

        def report(step: str = "", _: float = 0) -> None:
            progress(step or f"embedding the {level}s", count / len(index.items))

        batches: list[Rows] = [left[start : start + size] for start in range(0, len(left), size)]
        parts = self._on_cluster if workspace.scheduler else self._here
        with closing(parts(workspace, level, batches, report)) as results:
            for items, part in results:
                vectors[items if level == "image" else index.objects_of_all(items)] = part
                so_far.done[items], count = True, count + len(items)
                report()
        workspace.cache.discard(key)
        # What all images share says nothing of one. Cosines are taken about the mean.
        if (known := ~np.isnan(vectors[:, 0])).sum() >= _LEAST_TO_CENTRE:
            vectors -= vectors.mean(0, np.float64, where=known[:, None]).astype(np.float32)
        return vectors

    def stamp(self, workspace: Workspace, progress: Progress) -> str:
        """Return a text that changes with whatever the vectors are made from."""
        if workspace.index.pixels is not None:
            return ""
        found = workspace.pixel_source.find_all(np.arange(len(workspace.index.items)), progress)
        return digest([None if isinstance(own, str) else own[0].stamp for _, own in found])

    def portable(self) -> Self:
        """Return it with all that it needs on a machine that does not see this one's files."""
        return self

    def _here(self, workspace: Workspace, level: Level, batches: list[Rows], _: Progress) -> _Parts:
        index = workspace.index

        def load(item: int, scale: float) -> Image.Image:
            return workspace.pixel_source.load(item, scale).image

        def work(items: Rows) -> Vectors:
            if index.pixels is not None:
                return self.embed(index.pixels[items])
            own = [(partial(load, k), _crops(index, level, k)) for k in items.tolist()]
            return self._embed_files(own)

        with all_cores() as pool:
            for start in range(0, len(batches), _BATCHES_AT_ONCE):
                some = batches[start : start + _BATCHES_AT_ONCE]
                yield from zip(some, pool.map(work, some), strict=True)

    def _on_cluster(
        self, workspace: Workspace, level: Level, batches: list[Rows], progress: Progress
    ) -> _Parts:
        from ..checks.image_pass import map_on_cluster, stored_images

        assert workspace.scheduler
        index, own = workspace.index, self.portable()
        images = stored_images(workspace, np.arange(len(index.items)), progress)
        work = own._embed_files if index.pixels is None else own._embed_packed
        chunks, crops = [each.tolist() for each in batches], partial(_crops, index, level)
        results = map_on_cluster(workspace.scheduler, work, chunks, images, progress, crops)
        with closing(results):
            yield from ((np.array(chunk), part) for chunk, part in results)

    def _embed_packed(self, images: list[tuple["Load", object]]) -> Vectors:
        return self.embed(np.stack([np.asarray(load(1)) for load, _ in images]))

    def _blank(self, count: int) -> Pixels:
        return np.zeros((count, self.side, self.side, 3), np.uint8)

    def _embed_files(self, images: Sequence[tuple["Load", _Crops]]) -> Vectors:
        squares = [own for load, crops in images for own in _squares(load, *crops, self.side)]
        known = np.array([each is not None for each in squares], np.bool_)
        pixels = np.stack([each for each in squares if each is not None] or [*self._blank(1)])
        size = max(1, self.pixels_at_once // self.side**2)
        parts = np.split(pixels, range(size, len(pixels), size))
        found = np.concatenate([self.embed(part) for part in parts])
        vectors = np.full((len(squares), found.shape[1]), np.nan, np.float32)
        vectors[known] = found[: known.sum()]
        return vectors


@dataclass(frozen=True)
class Embedders:
    """What `--embeddings` attaches to a workspace. A level without one has the built-in one."""

    image: Embedder | None = None
    object: Embedder | None = None

    @property
    def origins(self) -> list[Path | str]:
        """The values of `--embeddings` that give these."""
        own = (each.origin for each in (self.image, self.object) if each)
        return list(dict.fromkeys(filter(None, own)))

    @property
    def version(self) -> str:
        return digest(*(own and own.key for own in (self.image, self.object)))


@dataclass(frozen=True, eq=False)
class Embeddings:
    """The vectors of all of a dataset's images, or of all its objects, by row of the index."""

    vectors: Vectors  # (N, D), of length 1, so a dot product is a cosine. 0 where not `known`
    known: RowMask  # False for a missing image, and for an object without a box on its image
    embedder: Embedder
    place: str  # names the cache's folders for these, and for what is made from them
    version: str

    @property
    def nbytes(self) -> int:
        return self.known.nbytes + self.vectors.nbytes * self.vectors.flags.owndata  # or mapped

    def stored(self, name: str, compute: Callable[[], Sequence[NDArray[Any]]]) -> list[Any]:
        """Return arrays that are made from these vectors, through the cache on disk."""
        return _stored(f"{self.place}-{name}", self.version, compute)

    def has_stored(self, name: str) -> bool:
        return (cache_folder() / "embeddings" / f"{self.place}-{name}" / self.version).is_dir()


_BUILT_IN = Embedder()


def embedder_of(workspace: Workspace, level: Level) -> Embedder:
    return getattr(workspace.attached(Embedders), level, None) or _BUILT_IN


def count_of(index: Index, level: Level) -> int:
    return len(index.items if level == "image" else index.objects)


def source_rows(origin: Origin, level: Level) -> Rows:
    """Return the source's row for each edited one, or -1 for an added object."""
    return origin.items if level == "image" else origin.objects


def embeddings(workspace: Workspace, level: Level, progress: Progress = no_progress) -> Embeddings:
    """Return the embeddings of the images or of the objects' crops. They are computed once."""
    embedder = embedder_of(workspace, level)

    def load(report: Progress) -> Embeddings:
        if origin := workspace.index.origin:  # a moved box keeps its vector; an added one has none
            own, rows = embeddings(workspace.unedited, level, report), source_rows(origin, level)
            if len(rows) == len(own.known) and rows.min(initial=0) >= 0:
                return own
            known = np.append(own.known, False)[rows]
            vectors = np.zeros((len(rows), own.vectors.shape[1]), np.float32)
            vectors[known] = own.vectors[rows[known]]
            return replace(own, vectors=vectors, known=known)

        def compute() -> tuple[Vectors, RowMask]:
            if not count_of(workspace.index, level):
                return np.zeros((0, 1), np.float32), np.zeros(0, np.bool_)
            return _normalised(embedder.vectors(workspace, level, report))

        place = digest(workspace.source.path, workspace.source.images, level, embedder.name)
        stamp = embedder.stamp(workspace, report)
        version = digest(VERSION, workspace.index.version, embedder.key, stamp)
        vectors, known = _stored(place, version, compute)
        return Embeddings(vectors, known, embedder, place, version)

    return workspace.cache.get(("embeddings", level, embedder.key), load, progress)


def one_blas_thread() -> Any:
    """Our products are small and run on every core. BLAS's own threads would only spin and wait."""
    return threadpool_limits(1, "blas")


def principal_components(vectors: Vectors, count: int) -> Vectors:
    """Return (N, count): the vectors along the axes of a sample's greatest variance."""
    sample = vectors[:: max(1, len(vectors) // _SAMPLED_ROWS)]
    centred = sample - (mean := sample.mean(0))
    if len(sample) < sample.shape[1]:
        axes = np.linalg.svd(centred, full_matrices=False)[2][:count].T
    else:
        axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :count]
    axes = axes * np.where(axes.sum(0) < 0, -1, 1).astype(np.float32)  # LAPACK's sign is arbitrary
    return np.asarray(vectors @ axes - mean @ axes)


def _normalised(vectors: Vectors) -> tuple[Vectors, RowMask]:
    known = np.asarray(np.isfinite(vectors).all(1))
    vectors[~known] = 0
    largest = np.maximum(vectors.max(1), -vectors.min(1))
    vectors /= np.where(largest > 0, largest, 1)[:, None]  # so that no square overflows
    if vectors.size > _MAX_NUMBERS and vectors.shape[1] > _LEAST_COMPONENTS:
        count = max(_LEAST_COMPONENTS, _MAX_NUMBERS // len(vectors))
        vectors = principal_components(_to_length_one(vectors), count)
        vectors[~known] = 0
    return _to_length_one(vectors), known


def _to_length_one(vectors: Vectors) -> Vectors:
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(1e-20)[:, None]
    return vectors


def _stored(place: str, version: str, compute: Callable[[], Sequence[NDArray[Any]]]) -> list[Any]:
    def build(folder: Path) -> None:
        with one_blas_thread():
            for number, array in enumerate(compute()):
                np.save(folder / f"{number}.npy", array)

    def load(folder: Path) -> list[Any]:
        return [np.asarray(np.load(file, "r")) for file in sorted(folder.glob("*.npy"))]

    return cached(cache_folder() / "embeddings" / place, version, build, load)


def _crops(index: Index, level: Level, item: int) -> _Crops:
    size = np.array(index.size_wh(item), np.float64)
    if level == "image":
        boxes = np.array([[0, 0, *size]])
    else:
        corners, sides = np.split(index.boxes_xywh[index.objects_of(item)], 2, axis=1)
        margins = _CROP_MARGIN * sides
        boxes = np.hstack([corners - margins, corners + sides + margins]).clip(0, np.tile(size, 2))
    return size, boxes


def _squares(load: "Load", size: Floats, boxes: Floats, side: int) -> Iterator[Pixels | None]:
    """Yield an image, or each of its objects, stretched to a square; None for what is missing."""
    sides = boxes[:, 2:] - boxes[:, :2]
    usable = np.asarray((sides > 0).all(1))
    try:
        scale = min(1, side / sides[usable].min()) if usable.any() else 0
        image = load(scale) if scale else None
    except DatasetError:
        image = None
    for box, is_usable in zip(boxes, usable, strict=True):
        if image is None or not is_usable:
            yield None
        else:
            window = box / np.tile(size, 2) * np.tile(image.size, 2)
            yield np.asarray(image.resize((side, side), Image.Resampling.BILINEAR, tuple(window)))
