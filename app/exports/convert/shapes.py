"""Which objects have masks or keypoints, and any mask as the one polygon that YOLO allows."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from ...core.index import Index, column
from ...core.splits import RowMask, Rows
from ...geometry.clipping import clip_polygon
from ...geometry.masks import MAX_COORDINATE, polygons_of
from ...progress import Progress, tracked

Points = NDArray[np.float64]  # (N, 2): x and y in pixels
_CHUNK = 2048
_SAMPLED = 64  # vertices of a part, among which the nearest to the next part is sought


class Shapes(NamedTuple):
    """A value for each of the index's objects. Only the surveyed ones have any."""

    parts: Rows  # of its mask. One that is stored as pixels counts as one
    in_pixels: RowMask  # its mask is an RLE or a panoptic segment
    loose: RowMask  # its box is over a pixel away from the box around its polygons
    posed: RowMask
    scored: RowMask

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in self)


class _Plain(msgspec.Struct, gc=False):
    segmentation: list[list[float]] | None = None
    keypoints: Any = None
    score: Any = None


class _Any(_Plain):
    segmentation: Any = None


_decode_plain = msgspec.json.Decoder(_Plain).decode
_decode_any = msgspec.json.Decoder(_Any, float_hook=float).decode


def _read(record: bytes) -> _Any | _Plain:
    """Decode a record, with only the valid polygons. Most need no more than a quick look."""
    with suppress(msgspec.ValidationError):
        own = _decode_plain(record)
        if all(
            len(part) >= 6 and not len(part) % 2 and max(map(abs, part)) <= MAX_COORDINATE
            for part in own.segmentation or ()
        ):
            return own
    other = _decode_any(record)
    if not isinstance(other.segmentation, dict):
        other.segmentation = [part.tolist() for part in polygons_of(other.segmentation)]
    return other


def survey(index: Index, rows: Rows, progress: Progress) -> Shapes:
    """Read the records of some objects, in the order in which they are stored."""
    count, numbers = len(index.objects), column(index.objects, "record")
    shapes = Shapes(np.zeros(count, np.int32), *np.zeros((4, count), np.bool_))
    rows = rows[np.argsort(numbers[rows], kind="stable")]
    for start in tracked(range(0, len(rows), _CHUNK), progress, "reading the annotations"):
        own = rows[start : start + _CHUNK]
        records = list(map(_read, index.records.many(numbers[own])))
        masks = [each.segmentation or () for each in records]
        shapes.in_pixels[own] = [isinstance(mask, dict) for mask in masks]
        shapes.parts[own] = list(map(len, masks))
        shapes.posed[own] = [isinstance(e.keypoints, list) and any(e.keypoints) for e in records]
        shapes.scored[own] = [each.score is not None for each in records]
        if drawn := [at for at, mask in enumerate(masks) if isinstance(mask, list)]:
            extents = np.array([_extent(masks[at]) for at in drawn])
            shapes.loose[own[drawn]] = (abs(extents - index.boxes_xywh[own[drawn]]) > 1).any(axis=1)
    panoptic = index.items["segments_record"].is_valid().to_numpy()[index.object_items[rows]]
    shapes.in_pixels[rows[panoptic & (shapes.parts[rows] == 0)]] = True
    shapes.parts[shapes.in_pixels] = 1
    for row in rows[index.objects["pose_record"].take(rows).is_valid().to_numpy()].tolist():
        points = index.read_keypoints(row).points
        shapes.posed[row] = points is not None and points.any()
    return shapes


def _extent(parts: Any) -> tuple[float, ...]:
    values = parts[0] if len(parts) == 1 else [value for part in parts for value in part]
    xs, ys = values[::2], values[1::2]
    left, top = min(xs), min(ys)
    return left, top, max(xs) - left, max(ys) - top


def outline(index: Index, row: int, record: bytes, size_wh: Rows) -> Points | None:
    """Return an object's mask as one polygon inside its image, or None if it has no such mask."""
    if isinstance(given := _read(record).segmentation, list) and given:
        parts = [np.array(part).reshape(-1, 2) for part in given]
        if any(part.min() < 0 or (part > size_wh).any() for part in parts):
            clipped = (clip_polygon(part.tolist(), *size_wh.tolist()) for part in parts)
            parts = [np.array(part) for part in clipped if part]
        if len(parts) > 1:  # their areas add up only if all run the same way
            parts = [part if _is_clockwise(part) else part[::-1] for part in parts]
    else:
        mask = index.read_mask(row).mask
        if not mask or not mask.area:
            return None
        x, y, pixels = mask.cropped()
        parts = [part + np.array([x, y]) for part in trace(pixels)]
    return join(parts) if parts else None


def _is_clockwise(points: Points) -> bool:
    x, y = points.T
    return bool(x @ np.roll(y, -1) >= y @ np.roll(x, -1))


def trace(pixels: NDArray[np.bool_]) -> Iterator[Points]:
    """Yield the outlines of (H, W) pixels along their edges: clockwise, and holes the other way.

    In the order of rows, an outline's corners pair up as its horizontal edges, and in the order of
    columns as its vertical ones. Where two pixels touch only at a point, there are two corners.
    """
    padded = np.pad(pixels, 1)
    a, b, c, d = padded[:-1, :-1], padded[:-1, 1:], padded[1:, :-1], padded[1:, 1:]
    touching = (a == d) & (b == c) & (a != b)
    ys, xs = np.nonzero((a ^ b ^ c ^ d) | touching)
    corners = np.repeat(np.stack([xs, ys], axis=1), 1 + touching[ys, xs], axis=0)
    by_column = np.argsort(corners[:, 0], kind="stable")
    vertical = np.empty_like(by_column)
    vertical[by_column] = by_column.reshape(-1, 2)[:, ::-1].ravel()
    partners, seen = vertical.tolist(), set[int]()
    for first in range(0, len(corners), 2):
        loop, at = [], first
        while at not in seen:
            loop += [at, at ^ 1]
            seen.update(loop[-2:])
            at = partners[at ^ 1]
        if loop:
            x, y = corners[first]
            yield corners[loop if d[y, x] else loop[::-1]].astype(np.float64)


def join(parts: Sequence[Points]) -> Points:
    """Make one polygon of several: go from each to the next, and back along the same lines."""
    if len(parts) == 1:
        return parts[0]
    parts = sorted(parts, key=lambda part: part[:, 0].min())
    bridges = [_nearest(one, other) for one, other in pairwise(parts)]
    entries = [bridges[0][0], *(entry for _, entry in bridges)]
    exits = [*(leaving for leaving, _ in bridges), entries[-1]]
    out, back = [], []
    for part, entry, leaving in zip(parts, entries, exits, strict=True):
        ring, turn = np.roll(part, -entry, axis=0), (leaving - entry) % len(part)
        out.append(ring[: turn + 1])
        back.append(np.vstack([ring[turn:], ring[:1]]))
    points = np.vstack([*out, *back[::-1]])
    return np.asarray(points[np.append(True, np.diff(points, axis=0).any(axis=1))])


def _nearest(one: Points, other: Points) -> tuple[int, int]:
    step, other_step = (len(each) // _SAMPLED + 1 for each in (one, other))
    distances = ((one[::step, None] - other[::other_step]) ** 2).sum(axis=2)
    at, other_at = divmod(int(distances.argmin()), distances.shape[1])
    return at * step, other_at * other_step
