"""Cut a mask into objects. All of it works on runs, so its time goes with the masks' outlines.

Specks are the regions under both 16 pixels and 1% of their class's largest in the image, and any
past `MAX_REGIONS`. The specks of a class are one crowd.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from pycocotools import mask as coco_mask

from ...core.components import connected_components
from ...core.splits import Rows
from ...geometry.masks import Mask
from .classes import VOID
from .pixels import Runs

SPECK_PIXELS, SPECK_SHARE = 16, 0.01  # a speck is under both: the share is of its class's largest
MAX_REGIONS = 5000  # of an image; the smaller ones are specks


class Region(NamedTuple):
    """An object's pixels."""

    number: int  # of its category
    instance: int  # or 0, if it is a connected region
    is_specks: bool
    mask: Mask
    box_xywh: tuple[float, ...]
    area: int


def regions(numbers: Runs, instances: Runs | None = None) -> Iterator[Region]:
    """Yield each instance, each other connected region, and each category's specks."""
    runs, height = numbers, numbers.size_wh[1]
    if instances:
        starts = np.union1d(numbers.starts, instances.starts)
        own, ids = (r.values[r.starts.searchsorted(starts, "right") - 1] for r in (runs, instances))
        runs = Runs(starts, own | ids << 32, numbers.size_wh)
    if not (kept := (runs.values & 0xFFFFFFFF) > VOID).any():
        return
    starts, values = runs.starts[kept], runs.values[kept]
    ends = starts + runs.lengths[kept]
    parts = _connected(starts, ends, values, height)
    parts[(values >> 32 > 0)] = 0
    parts[_are_specks(parts, ends - starts, values)] = -1

    order = np.lexsort((parts, values))  # it is stable, so an object's runs stay in order
    starts, ends, values, parts = starts[order], ends[order], values[order], parts[order]
    firsts = np.flatnonzero(np.append(True, (np.diff(values) != 0) | (np.diff(parts) != 0)))
    xs, ys = np.divmod(starts, height)
    lows = np.minimum.reduceat(np.stack([xs, ys], axis=1), firsts)
    highs = np.maximum.reduceat(np.stack([xs + 1, ys + ends - starts], axis=1), firsts)
    boxes = np.hstack([lows, highs - lows]).tolist()
    areas = np.add.reduceat(ends - starts, firsts).tolist()
    masks = _encoded(starts, ends, firsts, runs.size_wh)
    rows = zip(values[firsts].tolist(), parts[firsts].tolist(), masks, boxes, areas, strict=True)
    for value, part, mask, box, area in rows:
        yield Region(value & 0xFFFFFFFF, value >> 32, part < 0, mask, tuple(box), area)


def _connected(starts: Rows, ends: Rows, values: Rows, height: int) -> Rows:
    """Number the regions from 1. Runs of one value that touch, even at a corner, are one region."""
    top = (starts // height + 1) * height  # of the next column
    first = ends.searchsorted(np.maximum(starts + height - 1, top), "right")
    last = starts.searchsorted(np.minimum(ends + height + 1, top + height))
    counts = last - first
    lefts = np.repeat(np.arange(len(starts)), counts)
    rights = np.arange(len(lefts)) + np.repeat(first - counts.cumsum() + counts, counts)
    same = values[lefts] == values[rights]
    return connected_components(len(starts), lefts[same], rights[same]) + 1


def _are_specks(parts: Rows, lengths: Rows, values: Rows) -> Any:
    areas = np.bincount(parts, lengths)
    distinct, classes = np.unique(values, return_inverse=True)
    largest = np.zeros(len(distinct))
    np.maximum.at(largest, classes, areas[parts])
    is_small = areas[parts] < np.minimum(SPECK_PIXELS, SPECK_SHARE * largest[classes])
    if len(areas) > MAX_REGIONS:
        is_small |= np.isin(parts, np.argsort(-areas, kind="stable")[MAX_REGIONS:])
    return is_small & (parts > 0)


def _encoded(starts: Rows, ends: Rows, firsts: Rows, size_wh: tuple[int, int]) -> list[Mask]:
    """Return the mask of each object, whose runs begin at one of `firsts`."""
    width, height = size_wh
    # A run that goes on in the next column must be one run.
    is_new = np.append(True, starts[1:] != ends[:-1])
    is_new[firsts] = True
    edges = np.stack([starts[is_new], ends[np.append(is_new[1:], True)]], axis=1).ravel()
    bounds = [*(2 * (is_new.cumsum()[firsts] - 1)).tolist(), len(edges)]
    steps = np.diff(edges, prepend=0)
    steps[bounds[:-1]] = edges[bounds[:-1]]
    counts, plain = steps.tolist(), list[Any]()
    for first, last in pairwise(bounds):
        rest = width * height - int(edges[last - 1])
        plain.append({"size": [height, width], "counts": counts[first:last] + [rest] * (rest > 0)})
    return list(map(Mask.from_coco, coco_mask.frPyObjects(plain, height, width)))
