"""The rules by which a dataset's own benchmark scores predictions: COCO's, LVIS's or VOC's."""

from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..core.index import column
from ..core.predictions import Predictions
from ..core.splits import RowMask

COCO_RECALLS = np.linspace(0, 1, 101)
# In the order of COCOeval's `stats`. AR is its AR100, or its AR20 for keypoints.
COCO_FIGURES = ("AP", "AP50", "AP75", "APs", "APm", "APl", "AR1", "AR10", "AR", "ARs", "ARm", "ARl")
_KEYPOINT_FIGURES = ("AP", "AP50", "AP75", "APm", "APl", "AR", "AR50", "AR75", "ARm", "ARl")
_VOC_2007_RECALLS = np.arange(0, 1.1, 0.1)
_COCO_MAX_DETS = 100  # of one category in one image
_KEYPOINT_MAX_DETS = 20
_LVIS_MAX_DETS = 300  # of all categories in one image


@dataclass(frozen=True, eq=False)
class Protocol:
    """How predictions are matched and averaged. The defaults are COCO's."""

    ignored_objects: RowMask  # neither found nor missed; any number of predictions may fall on one
    counted: RowMask  # the predictions that take part
    never_false: RowMask  # the predictions that are ignored if they match nothing
    recalls: NDArray[np.float64] | None  # where precision is read; None is everywhere
    name: str = "COCO"
    summary: str = "mAP is averaged over categories and over IoUs from 0.5 to 0.95."
    metric: str = "AP"  # the figure that is the protocol's mAP
    best_object_only: bool = False  # a prediction does not fall back on its second best object
    official: "Protocol | None" = None  # the COCO or LVIS API's, where that scores otherwise
    cap: str = f"{_COCO_MAX_DETS} of a category in an image"  # of the official one
    figures: tuple[str, ...] = COCO_FIGURES
    shared_objects: RowMask | None = None  # if only these ignored objects take several predictions

    @property
    def nbytes(self) -> int:
        return self.ignored_objects.nbytes + 3 * self.counted.nbytes


def protocol_of(predictions: Predictions) -> Protocol:
    """Return the protocol of the predictions' dataset. Under it, every prediction counts."""
    index, every = predictions.index, np.ones(len(predictions), np.bool_)
    coco = Protocol(index.crowd | index.ignore, every, ~every, COCO_RECALLS)
    capped = replace(coco, counted=predictions.ranks < _COCO_MAX_DETS)
    # The first image that has objects stands for the others.
    first = int(np.argmax(predictions.covered & (index.object_counts > 0)))
    record = index.record(index.items["record"][first].as_py())
    if index.format == "voc":
        is_2007 = b'"VOC2007"' in record  # as its <folder>
        points = "11 recalls" if is_2007 else "every recall"
        return replace(
            coco,
            name="Pascal VOC 2007" if is_2007 else "Pascal VOC",
            summary=f"mAP is taken at an IoU of 0.5, over {points}. "
            "A difficult object is neither found nor missed.",
            metric="AP50",
            best_object_only=True,
            recalls=_VOC_2007_RECALLS if is_2007 else None,
            official=capped,
        )
    if b'"neg_category_ids"' in record:
        return _lvis(coco, predictions)
    if capped.counted.all() and (coco.ignored_objects == index.crowd).all():
        return coco
    # COCOeval overwrites `ignore` with `iscrowd`.
    return replace(coco, official=replace(capped, ignored_objects=index.crowd))


def keypoint_protocol(predictions: Predictions, has_points: RowMask) -> Protocol:
    """Return COCO's for keypoints. `has_points` marks the objects that have a labelled one."""
    index = predictions.index
    counted = np.array(list(map(bool, index.keypoint_names)))[predictions.categories]
    coco = Protocol(
        index.crowd | ~has_points,
        counted,
        ~counted,
        COCO_RECALLS,
        summary="mAP is averaged over categories and over OKS from 0.5 to 0.95. An object with no "
        "labelled keypoint is neither found nor missed.",
        cap=f"{_KEYPOINT_MAX_DETS} of a category in an image",
        figures=_KEYPOINT_FIGURES,
        shared_objects=index.crowd,
    )
    capped = replace(coco, counted=counted & (predictions.ranks < _KEYPOINT_MAX_DETS))
    return coco if (capped.counted == counted).all() else replace(coco, official=capped)


class _LvisImage(msgspec.Struct):
    neg_category_ids: list[int | str] = []
    not_exhaustive_category_ids: list[int | str] = []


def _lvis(coco: Protocol, predictions: Predictions) -> Protocol:
    """An image is labelled for only a few categories, so only those can be false positives."""
    index, records = predictions.index, column(predictions.index.items, "record")
    rows = {own: row for row, own in enumerate(index.categories["id"].to_pylist())}
    has_area = index.areas > 0  # the LVIS API passes over whatever has none
    is_exhaustive = np.zeros(len(predictions), np.bool_)
    for item in np.unique(predictions.items).tolist():
        image, objects, own = _LvisImage(), index.objects_of(item), predictions.of_item(item)
        with suppress(msgspec.DecodeError):
            image = msgspec.json.decode(index.record(records[item]), type=_LvisImage)
        labelled = np.zeros(len(index.categories) + 1, np.bool_)  # the last is for unknown IDs
        labelled[index.object_categories[objects[has_area[objects]]]] = True
        labelled[[rows.get(str(key), -1) for key in image.neg_category_ids]] = True
        labelled[[rows.get(str(key), -1) for key in image.not_exhaustive_category_ids]] = False
        is_exhaustive[own] = labelled[predictions.categories[own]]
    lvis = replace(
        coco,
        name="LVIS",
        cap=f"{_LVIS_MAX_DETS} of an image",
        summary=f"{coco.summary} A prediction can be false only where its image was labelled "
        "exhaustively for its category.",
        ignored_objects=coco.ignored_objects | ~has_area,
        never_false=~is_exhaustive | (predictions.areas <= 0),
    )
    ranks = np.arange(len(predictions)) - np.searchsorted(predictions.items, predictions.items)
    capped = replace(lvis, counted=ranks < _LVIS_MAX_DETS)
    return lvis if capped.counted.all() else replace(lvis, official=capped)
