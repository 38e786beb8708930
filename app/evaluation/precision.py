"""AP, AR and precision curves under a protocol.

COCOeval keeps a cell for each image and category. Here only the matches are kept, so time and
memory follow the objects and predictions, however many categories there are.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..core.splits import RowMask, Rows
from ..progress import Progress, tracked
from .matching import COCO_IOUS, Overlaps
from .protocols import COCO_RECALLS, Protocol

Floats = NDArray[np.float64]

# A figure's name ends with the size's initial. As in COCOeval, each range holds both its ends.
_AREAS = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}
_LVIS_FREQUENCIES = ("rare", "common", "frequent")  # which the reader makes supercategories


@dataclass(frozen=True, eq=False)
class Precision:
    """A protocol's figures, and the AP and curves of each category that has an object."""

    figures: dict[str, float]  # by name, such as AP50; -1 where there is no object to measure on
    categories: Rows
    aps: Floats  # the protocol's own metric
    curves: NDArray[np.float32]  # precision, by (10 IoUs, categories, 101 recalls)
    size_maps: dict[str, float]  # the protocol's own metric, for each size that has an object
    matched: dict[str, "RankedMatches"]  # for `all` and for each size, which a bootstrap resamples

    @property
    def nbytes(self) -> int:
        return self.curves.nbytes + sum(each.nbytes for each in self.matched.values())


@dataclass(frozen=True)
class TruePositives:
    """The true positives at one IoU, by category and then by falling score."""

    ranks: Rows  # among the predictions of their image and category
    categories: Rows  # indices into `totals`
    precisions: Floats  # of the category's predictions up to this one
    recalls: Floats
    totals: Rows  # the objects of each category that has some

    @classmethod
    def of(cls, ranks: Rows, categories: Rows, false: Rows, totals: Rows) -> "TruePositives":
        """`false` counts, for each, the false positives of its category that score higher."""
        found = np.arange(1, len(categories) + 1) - np.searchsorted(categories, categories)
        return cls(ranks, categories, found / (found + false), found / totals[categories], totals)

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


@dataclass(frozen=True, eq=False)
class RankedMatches:
    """A group of objects, matched at each of COCO's IoUs. A position is a place in the ranking."""

    objects: Rows  # those that count
    items: Rows  # by position
    categories: Rows  # by position
    is_false: RowMask  # by position: the prediction is a false positive unless it is matched
    true: list[Rows]  # for each IoU, the rising positions of the true positives
    ignored: list[Rows]  # and of the predictions on other objects

    @property
    def nbytes(self) -> int:
        rows = self.objects, self.items, self.is_false, *self.true, *self.ignored
        return sum(each.nbytes for each in rows)


class Ranking:
    """Some predictions, by category and then by falling score, as a protocol scores them."""

    def __init__(self, overlaps: Overlaps, protocol: Protocol, chosen: RowMask) -> None:
        self._overlaps, self._protocol = overlaps, protocol
        own = overlaps.predictions
        pairs = overlaps.candidates(protocol)
        self._pairs = pairs[chosen[overlaps.prediction_rows[pairs]]]
        may_count = chosen & protocol.counted & ~protocol.never_false
        may_count[overlaps.prediction_rows[self._pairs]] = True
        self._rows = overlaps.by_category[may_count[overlaps.by_category]]
        self._positions = np.empty(len(own), np.int32)
        self._positions[self._rows] = np.arange(len(self._rows))
        self._items, self._categories = own.items[self._rows], own.categories[self._rows]

    def precision(self, objects: RowMask, progress: Progress) -> Precision:
        """Return all of the protocol's figures for some objects."""
        index, areas = self._overlaps.index, self._overlaps.predictions.areas
        matched = {"all": self.match(objects, True)}
        by_iou = self._true_positives(matched["all"])
        tables = self._by_category(by_iou)
        object_areas = np.nan_to_num(index.areas).clip(0)
        size_maps = {}
        sizes = [size for size in _AREAS if f"AP{size[0]}" in self._protocol.figures]
        for size in tracked(sizes, progress, "evaluating"):
            low, high = _AREAS[size]
            of_size = objects & (low <= object_areas) & (object_areas <= high)
            matched[size] = self.match(of_size, (low <= areas) & (areas <= high))
            own = self._by_category(self._true_positives(matched[size]))
            tables |= {f"AP{size[0]}": own["AP"], f"AR{size[0]}": own["AR"]}
            if len(own["AP"]):
                size_maps[size] = float(own[self._protocol.metric].mean())
        tables = {name: tables[name] for name in self._protocol.figures}
        present = np.unique(index.object_categories[matched["all"].objects])
        if self._protocol.name == "LVIS":
            groups = np.array(index.categories["supercategory"].take(present).to_pylist(), str)
            tables |= {f"AP{name[0]}": tables["AP"][groups == name] for name in _LVIS_FREQUENCIES}
        figures = {name: float(own.mean()) if len(own) else -1.0 for name, own in tables.items()}
        curves = np.array([each.curves(COCO_RECALLS).astype(np.float32) for each in by_iou])
        return Precision(
            figures, present, tables[self._protocol.metric], curves, size_maps, matched
        )

    def group_figures(self, matched: RankedMatches) -> dict[str, float]:
        """Return AP, AP50, AP75 and AR for some objects, or nothing if none of them counts."""
        if not len(matched.objects):
            return {}
        tables = self._by_category(self._true_positives(matched))
        return {name: float(tables[name].mean()) for name in ("AP", "AP50", "AP75", "AR")}

    def match(self, objects: RowMask, may_be_false: RowMask | bool) -> RankedMatches:
        """Match some objects at each of COCO's IoUs. The others are ignored, as for COCO's APs.

        A prediction that matches nothing is ignored too, unless it is in `may_be_false`.
        """
        overlaps, protocol = self._overlaps, self._protocol
        wanted = objects & overlaps.evaluated_objects & ~protocol.ignored_objects
        by_iou = [overlaps.match(protocol, self._pairs, iou, wanted) for iou in COCO_IOUS.tolist()]
        true, ignored = (
            [np.sort(self._positions[overlaps.prediction_rows[pairs]]) for pairs in each]
            for each in zip(*by_iou, strict=True)
        )
        is_false = (may_be_false & ~protocol.never_false)[self._rows]
        return RankedMatches(
            np.flatnonzero(wanted), self._items, self._categories, is_false, true, ignored
        )

    def _true_positives(self, matched: RankedMatches) -> list[TruePositives]:
        own = self._overlaps.predictions
        kinds = own.index.object_categories[matched.objects]
        present, totals = np.unique(kinds, return_counts=True)

        def at(true: Rows, ignored: Rows) -> TruePositives:
            counts = matched.is_false.copy()
            counts[true], counts[ignored] = False, False
            false, kinds = np.flatnonzero(counts), self._categories[true]
            starts = np.searchsorted(self._categories, kinds)
            before = np.searchsorted(false, true) - np.searchsorted(false, starts)
            ranks = own.ranks[self._rows[true]]
            return TruePositives.of(ranks, np.searchsorted(present, kinds), before, totals)

        return list(map(at, matched.true, matched.ignored))

    def _by_category(self, by_iou: list[TruePositives]) -> dict[str, Floats]:
        aps = np.array([each.average_precision(self._protocol.recalls) for each in by_iou])
        tables = {"AP": aps.mean(axis=0), "AP50": aps[0], "AP75": aps[5]}
        tables |= {"AR50": by_iou[0].recall(np.inf), "AR75": by_iou[5].recall(np.inf)}
        return tables | {
            name: np.mean([each.recall(max_dets) for each in by_iou], axis=0)
            for name, max_dets in (("AR1", 1), ("AR10", 10), ("AR", np.inf))
        }
