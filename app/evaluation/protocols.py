"""The rules by which a dataset's own benchmark scores predictions: COCO's, LVIS's or VOC's."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..core.index import Index, column
from ..core.predictions import Predictions
from ..core.splits import RowMask, Rows

COCO_RECALLS = np.linspace(0, 1, 101)
_VOC_2007_RECALLS = np.arange(0, 1.1, 0.1)
_COCO_MAX_DETS = 100  # of one category in one image
_LVIS_MAX_DETS = 300  # of all categories in one image


@dataclass(frozen=True, eq=False)
class Protocol:
    """How predictions are matched and averaged. The defaults are COCO's."""

    name: str
    summary: str  # a sentence for the page
    ignored_objects: RowMask  # neither found nor missed; any number of predictions may fall on one
    counted: RowMask  # the predictions that take part
    excused: RowMask  # the predictions that are ignored, not false, if they match nothing
    metric: str = "AP"  # the figure that is the protocol's mAP
    best_object_only: bool = False  # a prediction does not fall back on its second best object
    recalls: NDArray[np.float64] | None = None  # where precision is read; None is everywhere
    official: "Protocol | None" = None  # the COCO or LVIS API's, where that scores otherwise

    @property
    def nbytes(self) -> int:
        return self.ignored_objects.nbytes + 3 * self.counted.nbytes


def protocol_of(predictions: Predictions) -> Protocol:
    """Return the protocol of the predictions' dataset. Under it, every prediction counts."""
    index = predictions.index
    every = np.ones(len(predictions), np.bool_)
    coco = Protocol(
        "COCO",
        "mAP is averaged over categories and over IoUs from 0.5 to 0.95.",
        ignored_objects=index.crowd | index.ignore,
        counted=every,
        excused=~every,
        recalls=COCO_RECALLS,
    )
    within_cap = predictions.ranks < _COCO_MAX_DETS
    first = _first_record(index, predictions.covered)
    if index.format == "voc":
        return _voc(replace(coco, official=replace(coco, counted=within_cap)), first)
    if b'"neg_category_ids"' in first:
        return _lvis(coco, predictions)
    # COCOeval overwrites `ignore` with `iscrowd`.
    if within_cap.all() and (coco.ignored_objects == index.crowd).all():
        return coco
    return replace(coco, official=replace(coco, counted=within_cap, ignored_objects=index.crowd))


def _first_record(index: Index, covered: RowMask) -> bytes:
    """The record of the first image that has objects, which stands for the others."""
    item = int(np.argmax(covered & (index.object_counts > 0)))
    return index.record(index.items["record"][item].as_py())


def _voc(coco: Protocol, first_record: bytes) -> Protocol:
    is_2007 = b'"VOC2007"' in first_record  # as its <folder>
    points = "11 recalls" if is_2007 else "every recall"
    return replace(
        coco,
        name="Pascal VOC 2007" if is_2007 else "Pascal VOC",
        summary=(
            f"mAP is taken at an IoU of 0.5, over {points}. "
            "A difficult object is neither found nor missed."
        ),
        metric="AP50",
        best_object_only=True,
        recalls=_VOC_2007_RECALLS if is_2007 else None,
    )


class _LvisImage(msgspec.Struct):
    neg_category_ids: list[int | str] = []
    not_exhaustive_category_ids: list[int | str] = []


def _lvis(coco: Protocol, predictions: Predictions) -> Protocol:
    """An image is labelled for only a few categories, so only those can be false positives."""
    index = predictions.index
    rows = {own: row for row, own in enumerate(index.categories["id"].to_pylist())}
    absent: list[int] = []
    incomplete: list[int] = []

    def pairs(items: Rows, categories: Rows) -> Rows:
        return items.astype(np.int64) * len(index.categories) + categories

    records = column(index.items, "record")
    for item in np.unique(predictions.items).tolist():
        try:
            image = msgspec.json.decode(index.record(records[item]), type=_LvisImage)
        except msgspec.DecodeError:
            continue
        first = item * len(index.categories)
        for listed, ids in (
            (absent, image.neg_category_ids),
            (incomplete, image.not_exhaustive_category_ids),
        ):
            listed += (first + rows[own] for own in map(str, ids) if own in rows)

    has_area = index.areas > 0  # the LVIS API passes over whatever has none
    present = pairs(index.object_items[has_area], index.object_categories[has_area])
    exhaustive = np.setdiff1d(np.append(present, np.array(absent, np.int64)), incomplete)
    is_judged = np.isin(pairs(predictions.items, predictions.categories), exhaustive, kind="sort")
    lvis = replace(
        coco,
        name="LVIS",
        summary=(
            f"{coco.summary} A prediction can be false only where its image was labelled "
            "exhaustively for its category."
        ),
        ignored_objects=coco.ignored_objects | ~has_area,
        excused=~is_judged | (predictions.areas <= 0),
    )
    counts = np.bincount(predictions.items, minlength=len(index.items))
    if counts.max() <= _LVIS_MAX_DETS:
        return lvis
    ranks = np.arange(len(predictions)) - np.repeat(counts.cumsum() - counts, counts)
    return replace(lvis, official=replace(lvis, counted=ranks < _LVIS_MAX_DETS))
