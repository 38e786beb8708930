"""Evidence for one reading of a results file over another: the objects that its boxes lie on."""

import math
from typing import NamedTuple

import numpy as np

from ...core.index import Index
from ...core.splits import Rows
from ...geometry.masks import coco_iou
from .parsing import Results

_MOST_IMAGES = 2000  # that are looked at
_MOST_OBJECTS = 300  # of one image


class Fits(NamedTuple):
    """The objects that a result lies on, each with the most confident such result."""

    objects: Rows
    results: Rows
    possible: int  # how many there could have been


def find_fits(index: Index, results: Results, items: Rows, iou: float) -> Fits:
    """Pair objects with results by their boxes alone, on a sample of the images.

    `items` has the dataset's row for each of the results' `image_keys`, or -1.
    """
    keys = np.flatnonzero(items >= 0)
    keys = keys[:: len(keys) // _MOST_IMAGES + 1]
    rows = np.flatnonzero(np.isin(results.images, keys))
    rows = rows[np.lexsort((-results.scores[rows], results.images[rows]))]
    ends = np.searchsorted(results.images[rows], keys, "right")
    fitted: list[Rows] = [np.empty(0, np.int64)]
    fitting = fitted.copy()
    possible = 0
    for item, own in zip(items[keys].tolist(), np.split(rows, ends), strict=False):
        objects = index.objects_of(item)[:_MOST_OBJECTS]
        own = own[: 2 * len(objects) + 5]  # lower scores are mostly noise
        if not (len(own) and len(objects)):
            continue
        boxes = results.boxes_xywh[own]
        if results.in_fractions:
            boxes = boxes * np.tile(index.sizes_wh[item], 2)
        close = coco_iou(np.nan_to_num(boxes), np.nan_to_num(index.boxes_xywh[objects])) >= iou
        fitted.append(objects[close.any(axis=0)])
        fitting.append(own[close.argmax(axis=0)[close.any(axis=0)]])
        possible += min(len(own), len(objects))
    return Fits(np.concatenate(fitted), np.concatenate(fitting), possible)


def is_decisive(votes: int, rival: int, voters: int) -> bool:
    """Whether one reading's votes beat another's by more than chance would give.

    It needs three times as many, and either most of the voters or three standard errors.
    """
    is_significant = votes - rival >= 3 * math.sqrt(votes + rival)
    return votes > 0 and votes >= 3 * rival and (is_significant or votes > voters / 2)
