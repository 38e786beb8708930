"""A model's outputs on one image, from which a `RankingAssigner` chooses its positives."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import QueryError
from ..geometry.iou import Floats, box_iou
from .grid import Indices

_ROUNDING = 1e-4  # by which a probability may pass 0 or 1
_MOST_NORMALISED = 1.5  # the right edge of a box as wide as the image, centred on its edge


@dataclass(frozen=True, eq=False)
class ModelOutputs:
    """The decoded outputs before NMS, with a row for each anchor point or query."""

    boxes_xyxy: NDArray[np.float32]  # (A, 4) in input pixels
    scores: NDArray[np.float32]  # (A, K) probabilities, for the model's own classes
    columns: Indices  # for each of the dataset's categories, its column of `scores`, or -1

    @classmethod
    def checked(cls, outputs: Any, categories: int) -> "ModelOutputs":
        """Read a user's `(boxes, scores)`: arrays or tensors, perhaps as a batch of one."""
        try:
            boxes, scores = map(_array, outputs)
        except (TypeError, ValueError) as error:
            raise QueryError("outputs must be a pair of arrays: (boxes, scores).") from error
        if boxes.shape[1:] != (4,) or scores.shape != (len(boxes), categories) or not len(boxes):
            raise QueryError(
                f"outputs holds boxes of shape {boxes.shape} and scores of shape {scores.shape}. "
                f"Give (A, 4) and (A, {categories}): a row for each anchor point or query, and a "
                "column for each of the dataset's categories."
            )
        if not np.isfinite(boxes).all():
            raise QueryError("The boxes in outputs hold NaN or infinity. Has training diverged?")
        if not (scores.min() >= -_ROUNDING and scores.max() <= 1 + _ROUNDING):
            raise QueryError(
                "The scores in outputs are not all from 0 to 1. Apply the model's sigmoid or "
                "softmax to its logits first."
            )
        if doubt := _doubt_about(boxes):  # an untrained model may give any box, so none is refused
            warnings.warn(f"The boxes in outputs {doubt}. Give xyxy in input pixels.", stacklevel=3)
        return cls(boxes, scores.clip(0, 1), np.arange(categories))

    def classes_of(self, categories: NDArray[np.integer], boxes_xyxy: Floats) -> Indices:
        """Return objects' columns. One that has none gets the class that is predicted there."""
        classes: Indices = np.where(categories < 0, -1, self.columns[categories])
        for number in np.flatnonzero(classes < 0):
            ious = np.nan_to_num(box_iou(boxes_xyxy[number, None], self.boxes_xyxy))
            classes[number] = self.scores[(ious * self.scores.max(axis=1)).argmax()].argmax()
        return classes


def _doubt_about(boxes: NDArray[np.float32]) -> str | None:
    """Say what suggests that boxes are in a model's own format, and not decoded."""
    if 0 < boxes.max() <= _MOST_NORMALISED:
        return "are all near 0 to 1, as if they were normalised"
    if ((boxes[:, 2] < boxes[:, 0]) | (boxes[:, 3] < boxes[:, 1])).mean() > 0.5:
        return "mostly end before they start, as if they were cx, cy, w, h"
    return None


def _array(values: Any) -> NDArray[np.float32]:
    if hasattr(values, "detach"):  # a tensor of PyTorch, on any device
        values = values.detach().float().cpu().numpy()
    array = np.asarray(values, np.float32)
    return array[0] if array.ndim == 3 and len(array) == 1 else array
