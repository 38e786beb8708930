"""AP, AR and precision curves under a protocol.

COCOeval keeps a cell for each image and category. Here only the matches are kept, so time and
memory follow the objects and predictions, however many categories there are.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..core.index import Index
from ..core.splits import RowMask, Rows
from ..progress import Progress, tracked
from .matching import COCO_IOUS, Overlaps
from .protocols import COCO_RECALLS, Protocol

Floats = NDArray[np.float64]

# In the order of COCOeval's `stats`. AR is its AR100.
COCO_FIGURES = ("AP", "AP50", "AP75", "APs", "APm", "APl", "AR1", "AR10", "AR", "ARs", "ARm", "ARl")
# By the suffix of a figure's name. As in COCOeval, each range holds both its ends.
_AREAS = {"s": (0, 32**2), "m": (32**2, 96**2), "l": (96**2, np.inf)}
_LVIS_FREQUENCIES = ("rare", "common", "frequent")  # which the reader makes supercategories


@dataclass(frozen=True, eq=False)
class Precision:
    """A protocol's figures, and the AP and curves of each category that has an object."""

    figures: dict[str, float]  # by name, such as AP50; -1 where there is no object to measure on
    categories: Rows
    aps: Floats  # the protocol's own metric
    curves: NDArray[np.float32]  # precision, by (10 IoUs, categories, 101 recalls)

    @property
    def nbytes(self) -> int:
        return self.curves.nbytes


@dataclass(frozen=True)
class _TruePositives:
    """The true positives at one IoU, by category and then by falling score."""

    ranks: Rows  # among the predictions of their image and category
    categories: Rows  # indices into `totals`
    precisions: Floats  # of the category's predictions up to this one
    recalls: Floats
    totals: Rows  # the objects of each category that has some

    def curves(self, recalls: Floats) -> Floats:
        """Return (categories, recalls): the highest precision at that recall or beyond."""
        table = np.zeros((len(self.totals), len(recalls)))
        reached = np.searchsorted(recalls, self.recalls, "right") - 1
        np.maximum.at(table, (self.categories, reached), self.precisions)
        return np.maximum.accumulate(table[:, ::-1], axis=1)[:, ::-1]

    def average_precision(self, recalls: Floats | None) -> Floats:
        """Return each category's AP: the mean at some recalls, or else the area under the curve."""
        if recalls is not None:
            return np.asarray(self.curves(recalls).mean(axis=1))
        steps = 2.0 * self.categories  # so that one category's maximum does not reach the next
        highest = np.maximum.accumulate((self.precisions - steps)[::-1])[::-1] + steps
        return np.bincount(self.categories, highest, len(self.totals)) / self.totals

    def recall(self, max_dets: float) -> Floats:
        return np.bincount(self.categories, self.ranks < max_dets, len(self.totals)) / self.totals


class Ranking:
    """Some predictions, by category and then by falling score, as a protocol scores them."""

    def __init__(self, overlaps: Overlaps, protocol: Protocol, chosen: RowMask) -> None:
        self._overlaps, self._protocol = overlaps, protocol
        own = overlaps.predictions
        pairs = overlaps.candidates(protocol)
        self._pairs = pairs[chosen[overlaps.prediction_rows[pairs]]]
        may_count = chosen & protocol.counted & ~protocol.never_false
        may_count[overlaps.prediction_rows[self._pairs]] = True
        rows = np.flatnonzero(may_count)
        images = _image_order(own.index)[own.items[rows]]
        self._rows = rows[np.lexsort((images, -own.scores[rows], own.categories[rows]))]
        self._positions = np.empty(len(own), np.int32)
        self._positions[self._rows] = np.arange(len(rows))
        self._categories = own.categories[self._rows]

    def precision(self, objects: RowMask, progress: Progress) -> Precision:
        """Return all of the protocol's figures for some objects."""
        index, areas = self._overlaps.index, self._overlaps.predictions.areas
        by_iou = self._match(objects, True)
        tables = self._by_category(by_iou)
        object_areas = np.nan_to_num(index.areas).clip(0)
        for size, (low, high) in tracked(_AREAS.items(), progress, "evaluating"):
            of_size = objects & (low <= object_areas) & (object_areas <= high)
            own = self._by_category(self._match(of_size, (low <= areas) & (areas <= high)))
            tables |= {f"AP{size}": own["AP"], f"AR{size}": own["AR"]}
        tables = {name: tables[name] for name in COCO_FIGURES}
        present = np.unique(index.object_categories[self._counted(objects)])
        if self._protocol.name == "LVIS":
            groups = np.array(index.categories["supercategory"].take(present).to_pylist(), str)
            tables |= {f"AP{name[0]}": tables["AP"][groups == name] for name in _LVIS_FREQUENCIES}
        figures = {name: float(own.mean()) if len(own) else -1.0 for name, own in tables.items()}
        curves = np.array([each.curves(COCO_RECALLS).astype(np.float32) for each in by_iou])
        return Precision(figures, present, tables[self._protocol.metric], curves)

    def group_figures(self, objects: RowMask, may_be_false: RowMask | bool) -> dict[str, float]:
        """Return AP, AP50, AP75 and AR for some objects, or nothing if none of them counts."""
        if not self._counted(objects).any():
            return {}
        tables = self._by_category(self._match(objects, may_be_false))
        return {name: float(tables[name].mean()) for name in ("AP", "AP50", "AP75", "AR")}

    def _counted(self, objects: RowMask) -> RowMask:
        return objects & self._overlaps.evaluated_objects & ~self._protocol.ignored_objects

    def _match(self, objects: RowMask, may_be_false: RowMask | bool) -> list[_TruePositives]:
        """Match some objects at each of COCO's IoUs. The others are ignored, as for COCO's APs.

        A prediction that matches nothing is ignored too, unless it is in `may_be_false`.
        """
        overlaps, wanted = self._overlaps, self._counted(objects)
        present, totals = np.unique(overlaps.index.object_categories[wanted], return_counts=True)
        is_false = (may_be_false & ~self._protocol.never_false)[self._rows]

        def at(iou: float) -> _TruePositives:
            true, ignored = (
                np.sort(self._positions[overlaps.prediction_rows[pairs]])
                for pairs in overlaps.match(self._protocol, self._pairs, iou, wanted)
            )
            counts = is_false.copy()
            counts[true], counts[ignored] = True, False
            before, own = np.append(0, counts.cumsum()), self._categories[true]
            found = np.arange(1, len(true) + 1) - np.searchsorted(own, own)
            predicted = before[true + 1] - before[np.searchsorted(self._categories, own)]
            ranks, own = overlaps.predictions.ranks[self._rows[true]], np.searchsorted(present, own)
            return _TruePositives(ranks, own, found / predicted, found / totals[own], totals)

        return list(map(at, COCO_IOUS.tolist()))

    def _by_category(self, by_iou: list[_TruePositives]) -> dict[str, Floats]:
        aps = np.array([each.average_precision(self._protocol.recalls) for each in by_iou])
        return {"AP": aps.mean(axis=0), "AP50": aps[0], "AP75": aps[5]} | {
            name: np.mean([each.recall(max_dets) for each in by_iou], axis=0)
            for name, max_dets in (("AR1", 1), ("AR10", 10), ("AR", np.inf))
        }


def _image_order(index: Index) -> Rows:
    """Number the images in the order of their IDs, by which COCOeval breaks ties of score."""
    ids = [own or "" for own in index.items["source_id"].to_pylist()]
    if all(own.isdecimal() for own in ids):
        width = max(map(len, ids))
        ids = [own.zfill(width) for own in ids]
    return np.argsort(sorted(range(len(ids)), key=ids.__getitem__))
