"""The boxes or masks that predictions and objects are compared by."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.predictions import Predictions
from ..core.splits import Finding, Rows
from ..errors import QueryError
from ..geometry.boxes import to_polygon
from ..geometry.masks import Mask, MaskReading, coco_iou, read_mask
from ..progress import Progress
from ..words import counted

_EMPTY = {"size": [1, 1], "counts": "1"}  # an empty mask, which overlaps nothing


@dataclass(frozen=True, eq=False)
class Shapes:
    """Predictions and objects in the form that pycocotools takes: RLEs, or else xywh boxes."""

    predictions: Predictions
    taking_part: NDArray[np.bool_]  # the objects that are in a covered image, and with a box
    masks: tuple[dict[int, Mask], dict[int, Mask]] | None = None  # by prediction, and by object
    findings: tuple[Finding, ...] = ()

    @property
    def nbytes(self) -> int:
        return sum(len(mask.counts) + 200 for own in self.masks or () for mask in own.values())

    def objects_of(self, item: int) -> Rows:
        """The rows of an image's objects that take part."""
        rows = self.predictions.index.objects_of(item)
        return np.asarray(rows[self.taking_part[rows]])

    def of_predictions(self, rows: Rows) -> Any:
        return _rles(self.masks[0], rows) if self.masks else self.predictions.boxes_xywh[rows]

    def of_objects(self, rows: Rows) -> Any:
        index = self.predictions.index
        return _rles(self.masks[1], rows) if self.masks else index.boxes_xywh[rows]

    def against_truth(self, rows: Rows, objects: Rows) -> NDArray[np.float64]:
        """Return (predictions, objects) IoUs. With a crowd, it is the prediction's share in it."""
        crowd = self.predictions.index.crowd[objects]
        return coco_iou(self.of_predictions(rows), self.of_objects(objects), crowd)

    def among(self, rows: Rows) -> NDArray[np.float64]:
        """Return the (N, N) IoUs of some predictions with each other."""
        own = self.of_predictions(rows)
        return coco_iou(own, own)


def _rles(masks: dict[int, Mask], rows: Rows) -> list[Any]:
    return [masks[row].rle if row in masks else _EMPTY for row in rows.tolist()]


def read_shapes(predictions: Predictions, by_mask: bool, progress: Progress) -> Shapes:
    """Return the boxes, or else read the masks."""
    index = predictions.index
    taking_part = predictions.covered[index.object_items] & ~np.isnan(index.boxes_xywh[:, 0])
    if not by_mask:
        return Shapes(predictions, taking_part)
    if len(predictions) and not predictions.has_masks:
        raise QueryError(f"{predictions.name} holds no masks. Compare by box instead.")
    objects = np.flatnonzero(taking_part)
    truth = dict(_masks(objects, index.read_mask, "the dataset's", progress))
    if not truth:
        raise QueryError("The dataset's objects have no masks. Compare by box instead.")
    rows = np.arange(len(predictions))
    own = dict(_masks(rows, partial(_mask_or_box, predictions), "the model's", progress))

    lacking = {"object": len(objects) - len(truth), "prediction": len(rows) - len(own)}
    findings = tuple(
        Finding(
            "masks-lacking",
            "warning",
            f"{counted(count, noun)} without a valid mask can match nothing. Correct the masks.",
        )
        for noun, count in lacking.items()
        if count
    )
    # For mask AP, a prediction's size is its mask's area, as in detectron2 and MMDetection.
    areas = predictions.areas.copy()
    areas[list(own)] = [mask.area for mask in own.values()]
    return Shapes(replace(predictions, areas=areas), taking_part, (own, truth), findings)


def _masks(
    rows: Rows, read: Callable[[int], MaskReading], whose: str, progress: Progress
) -> Iterator[tuple[int, Mask]]:
    for done, row in enumerate(rows.tolist()):
        if not done % 1024:
            progress(f"reading {whose} masks", done / len(rows))
        if mask := read(row).mask:
            yield row, mask


def _mask_or_box(predictions: Predictions, row: int) -> MaskReading:
    """COCOeval fills the box of a prediction that has no mask."""
    reading = predictions.read_mask(row)
    if reading.mask or reading.problems:
        return reading
    width, height = predictions.index.size_wh(int(predictions.items[row]))
    return read_mask([to_polygon(predictions.boxes_xywh[row])], height, width)
