"""The fields that come from embeddings: `typicality`, `similarity` and `lasso`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.fields import Context, Field, NumberField, Setting, Values
from ..core.splits import RowMask
from ..errors import QueryError
from .descriptor import Vectors
from .embeddings import Level
from .neighbours import neighbours, similarities_to
from .projection import projection

MAX_CORNERS = 200
MAX_LASSOS = 20
_TYPICAL_AMONG = 10  # neighbours
_RANKED = 2000
_STEPS = 30_000  # in a cosine of 1


def _typicality(level: Level, context: Context) -> Vectors:
    cosines = neighbours(context.workspace, level, context.progress).similarities
    nearest = cosines[:, :_TYPICAL_AMONG]
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(nearest, 1) / np.isfinite(nearest).sum(1), np.float32)


def _example(context: Context) -> tuple[Level, int]:
    """Return the image or the object that the query asks for more of."""
    image, thing = context.settings.get("like"), context.settings.get("like_object")
    if (image is None) == (thing is None):
        raise QueryError("similarity needs one example. Give like=IMAGE_ID or like_object=ID.")
    if image is not None:
        return "image", context.index.item_row(image)
    return "object", context.index.object_row(str(thing))


def _similarity(context: Context) -> Vectors:
    return similarities_to(context.workspace, *_example(context), context.progress)


@dataclass(frozen=True)
class _Similarity(NumberField):
    def bind(self, context: Context) -> Field:
        return replace(self, level="object") if "like_object" in context.settings else self

    def sort_values(self, context: Context) -> NDArray[Any]:
        workspace, (level, row) = context.workspace, _example(context)
        return workspace.cache.get(
            ("similarity", workspace.key, level, row),
            lambda report: _ranks(similarities_to(workspace, level, row, report), row),
            context.progress,
        )


def _ranks(cosines: Vectors, example: int) -> NDArray[np.int16]:
    """Numpy sorts 16 bits ten times as fast. The nearest keep their exact order in them."""
    cosines = np.fmax(cosines, np.float32(-1.05))
    ranks = (cosines * _STEPS).astype(np.int16)
    ranks[example], cosines[example] = _STEPS, 2  # before its copies
    count = min(_RANKED, len(ranks))
    best = np.flatnonzero(ranks >= np.partition(ranks, -count)[-count])
    best = best[np.argsort(-cosines[best], kind="stable")[:count]]
    ranks[best] = _STEPS + _RANKED - np.arange(count)
    return ranks


@dataclass(frozen=True)
class _Lasso(Field):
    """Polygons on the map, each written as `x y x y x y`."""

    def parse(self, texts: Sequence[str]) -> Values:
        if len(texts) > MAX_LASSOS:
            raise QueryError(f"A query takes {self.name} at most {MAX_LASSOS} times.")
        return tuple(map(self._corners, texts))

    def _corners(self, text: str) -> tuple[float, ...]:
        try:
            numbers = tuple(map(float, text.replace(",", " ").split()))
        except ValueError:
            numbers = ()
        are_usable = all(math.isfinite(each) and abs(each) < 1e6 for each in numbers)
        if len(numbers) % 2 or not 6 <= len(numbers) <= 2 * MAX_CORNERS or not are_usable:
            raise QueryError(
                f"{self.name}={text[:40]} is not understood. Give x and y of 3 to {MAX_CORNERS} "
                f"corners on the map, as in {self.name}=0 0 500 0 0 500."
            )
        return numbers

    def text(self, value: tuple[float, ...]) -> str:
        return " ".join(np.format_float_positional(each, trim="-") for each in value)

    def test(self, context: Context, values: Values) -> RowMask:
        level: Level = "image" if self.level == "image" else "object"
        places = projection(context.workspace, level, context.progress)
        return np.asarray(np.logical_or.reduce([inside(places, each) for each in values]))


def inside(places: Vectors, polygon: Sequence[float]) -> RowMask:
    """Return which places lie in a polygon, by the even-odd rule."""
    corners = np.reshape(polygon, (-1, 2))
    rows = np.flatnonzero(((places >= corners.min(0)) & (places <= corners.max(0))).all(1))
    x, y = np.ascontiguousarray(places[rows].T)
    odd = np.zeros(len(rows), np.bool_)
    for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, 1, 0), strict=True):
        level = np.flatnonzero((y < y0) != (y < y1))
        odd[level] ^= (x[level] - x0) * abs(y1 - y0) < (y[level] - y0) * (x1 - x0) * np.sign(
            y1 - y0
        )
    mask = np.zeros(len(places), np.bool_)
    mask[rows] = odd
    return mask


_slow = partial(NumberField, sorts=True, is_slow=True)

FIELDS = (
    _slow("typicality", "image", partial(_typicality, "image")),
    _slow("object_typicality", "object", partial(_typicality, "object")),
    _Similarity("similarity", "image", _similarity, sorts=True, is_slow=True),
    Setting("like", lambda _, text: text),
    Setting("like_object", lambda _, text: text),
    _Lasso("lasso", "image", is_slow=True),
    _Lasso("object_lasso", "object", is_slow=True),
)
FIELD_NAMES = frozenset(each.name for each in FIELDS)
