"""Object keypoint similarity (OKS), as COCOeval computes it."""

import numpy as np
from numpy.typing import NDArray

from ..core.predictions import Predictions
from ..core.splits import Finding, RowMask, Rows
from ..errors import QueryError
from ..progress import Progress, tracked
from ..words import counted

# How far annotators disagree on each of COCO's 17 points, as a share of the person's size.
_COCO_SIGMAS = (
    np.array([26, 25, 25, 35, 35, 79, 79, 72, 72, 62, 62, 107, 107, 87, 87, 89, 89]) / 1e3
)


def _sigmas(count: int) -> NDArray[np.float64]:
    """Other skeletons have no published sigmas. They get 1 / K each, as in Ultralytics."""
    return _COCO_SIGMAS if count == len(_COCO_SIGMAS) else np.full(count, 1 / count)


class Poses:
    """The keypoints of a run's predictions, and of the objects that it is evaluated on."""

    def __init__(self, predictions: Predictions, objects: RowMask, progress: Progress) -> None:
        self._index = index = predictions.index
        if len(predictions) and not predictions.keypoints:
            raise QueryError(f"{predictions.name} holds no keypoints. Compare by box instead.")
        self._counts = np.array(list(map(len, index.keypoint_names)), np.int64)
        most = int(self._counts.max(initial=0))

        rows = np.flatnonzero(objects & (self._counts[index.object_categories] > 0))
        self._truth: dict[int, NDArray[np.float64]] = {}  # (K, 3), where any point is labelled
        for row in tracked(rows.tolist(), progress, "reading the objects' keypoints", 1024):
            points = index.read_keypoints(row).points
            if points is not None and (points[:, 2] > 0).any():
                self._truth[row] = points
        if not self._truth:
            raise QueryError("The dataset's objects have no keypoints. Compare by box instead.")
        self.has_points: RowMask = np.isin(np.arange(len(objects)), list(self._truth))

        self._predicted_counts = self._counts[predictions.categories]
        rows = np.flatnonzero(self._predicted_counts)
        self._places = np.cumsum(self._predicted_counts > 0) - 1  # in `_predicted`
        self._predicted = np.full((len(rows), most, 2), np.nan)
        for row in tracked(rows.tolist(), progress, "reading the predictions' keypoints", 1024):
            points = predictions.read_points(row)
            if points is not None and len(points) == self._predicted_counts[row]:
                self._predicted[self._places[row], : len(points)] = points
        self.nbytes = self._predicted.nbytes + (24 * most + 200) * len(self._truth)

        self.findings: list[Finding] = []
        if count := int(np.isnan(self._predicted[:, 0, 0]).sum()):
            message = (
                f"{counted(count, 'prediction')} without valid keypoints can match nothing. Give "
                "x, y and a confidence for each point that the category names."
            )
            self.findings.append(Finding("keypoints-lacking", "warning", message))

    def oks(self, rows: Rows, objects: Rows) -> NDArray[np.float64]:
        """Return the (predictions, objects) OKS. It is 0 between skeletons of different lengths."""
        index, table = self._index, np.zeros((len(rows), len(objects)))
        for column, row in enumerate(objects.tolist()):
            if not (count := self._counts[index.object_categories[row]]):
                continue
            fitting = self._predicted_counts[rows] == count
            points, sigmas = self._predicted[self._places[rows[fitting]], :count], _sigmas(count)
            if (truth := self._truth.get(row)) is not None:
                labelled = truth[:, 2] > 0
                gaps, sigmas = (points - truth[:, :2])[:, labelled], sigmas[labelled]
            else:  # the distance to the box, grown by its own size on each side
                corner, size = np.split(index.boxes_xywh[row], 2)
                gaps = points - points.clip(corner - size, corner + 2 * size)
            with np.errstate(all="ignore"):
                errors = (gaps**2).sum(axis=2) / (2 * sigmas) ** 2
                errors /= 2 * (index.areas[row] + np.spacing(1))
                table[fitting, column] = np.fmax(np.exp(-errors).mean(axis=1), 0)
        return table
