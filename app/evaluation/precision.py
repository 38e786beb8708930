"""AP, AR and precision curves under a protocol.

COCOeval keeps a cell for each image and category. Here only the matches are kept, so time and
memory follow the objects and predictions, however many categories there are.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..core.index import Index
from ..core.splits import RowMask, Rows
from ..progress import Progress
from .matching import COCO_IOUS, Overlaps, candidates, match
from .protocols import COCO_RECALLS, Protocol

Floats = NDArray[np.float64]

# By the suffix of a figure's name. As in COCOeval, each range holds both its ends.
_AREAS = {"": (0, np.inf), "s": (0, 32**2), "m": (32**2, 96**2), "l": (96**2, np.inf)}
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
class _Hits:
    """The true positives at one IoU, by category and then by falling score."""

    rows: Rows  # of the predictions
    categories: Rows  # places in `totals`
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

    def recall(self, counted: RowMask | None = None) -> Floats:
        """Return each category's recall, by all hits or by those in `counted`."""
        return np.bincount(self.categories, counted, len(self.totals)) / self.totals


class _Ranking:
    """The predictions that are evaluated, by category and then by falling score."""

    def __init__(self, overlaps: Overlaps, protocol: Protocol, chosen: RowMask) -> None:
        self._overlaps, self._protocol = overlaps, protocol
        own = overlaps.shapes.predictions
        pairs = candidates(overlaps, protocol)
        self._pairs = pairs[chosen[overlaps.predictions[pairs]]]
        may_count = chosen & protocol.counted & ~protocol.excused
        may_count[overlaps.predictions[self._pairs]] = True
        rows = np.flatnonzero(may_count)
        images = _image_order(own.index)[own.items[rows]]
        self._rows = rows[np.lexsort((images, -own.scores[rows], own.categories[rows]))]
        self._places = np.empty(len(own), np.int32)
        self._places[self._rows] = np.arange(len(rows))
        self._categories = own.categories[self._rows]

    def hits(self, wanted: RowMask, may_be_false: RowMask | bool) -> list[_Hits]:
        """Match the `wanted` objects at each of COCO's IoUs, and ignore the other objects.

        A prediction that matches nothing is ignored too, unless it is in `may_be_false`.
        """
        index = self._overlaps.shapes.predictions.index
        totals = np.bincount(index.object_categories[wanted], minlength=len(index.categories))
        counts = (may_be_false & ~self._protocol.excused)[self._rows]
        return [self._hits_at(iou, wanted, counts.copy(), totals) for iou in COCO_IOUS.tolist()]

    def _hits_at(self, iou: float, wanted: RowMask, counts: RowMask, totals: Rows) -> _Hits:
        overlaps = self._overlaps
        true, ignored = (
            self._places[overlaps.predictions[pairs]]
            for pairs in match(overlaps, self._protocol, self._pairs, iou, wanted)
        )
        counts[true], counts[ignored] = True, False
        before = np.append(0, counts.cumsum())
        true.sort()
        own = self._categories[true]
        found = np.arange(1, len(true) + 1) - np.searchsorted(own, own)
        predicted = before[true + 1] - before[np.searchsorted(self._categories, own)]
        present = np.flatnonzero(totals)
        places = np.searchsorted(present, own)
        return _Hits(
            self._rows[true], places, found / predicted, found / totals[own], totals[present]
        )


def precision_of(
    overlaps: Overlaps, protocol: Protocol, images: RowMask, categories: RowMask, progress: Progress
) -> Precision:
    """Evaluate some images and categories."""
    predictions = overlaps.shapes.predictions
    index = predictions.index
    ranking, objects = _ranked(overlaps, protocol, images, categories)
    areas = np.nan_to_num(index.areas).clip(0)

    hits: dict[str, list[_Hits]] = {}
    for done, (size, span) in enumerate(_AREAS.items()):
        progress("evaluating", done / len(_AREAS))
        hits[size] = ranking.hits(objects & _within(areas, span), _within(predictions.areas, span))

    present = np.unique(index.object_categories[objects])
    tables = _tables(hits, protocol, predictions.ranks)
    if protocol.name == "LVIS":
        groups = np.array(index.categories["supercategory"].take(present).to_pylist(), str)
        tables |= {f"AP{name[0]}": tables["AP"][groups == name] for name in _LVIS_FREQUENCIES}
    figures = {name: float(own.mean()) if len(own) else -1.0 for name, own in tables.items()}
    curves = np.array([each.curves(COCO_RECALLS).astype(np.float32) for each in hits[""]])
    return Precision(figures, present, tables[protocol.metric], curves)


def group_figures(
    overlaps: Overlaps,
    images: RowMask,
    categories: RowMask,
    objects: RowMask | bool,
    may_be_false: RowMask | bool,
) -> dict[str, float]:
    """Return AP, AP50, AP75 and AR for some objects. The others are ignored, as for COCO's APs."""
    protocol = overlaps.protocol
    ranking, counted = _ranked(overlaps, protocol, images, categories)
    if not (wanted := counted & objects).any():
        return {}
    hits = {"": ranking.hits(wanted, may_be_false)}
    tables = _tables(hits, protocol, overlaps.shapes.predictions.ranks)
    return {name: float(tables[name].mean()) for name in ("AP", "AP50", "AP75", "AR")}


def _ranked(
    overlaps: Overlaps, protocol: Protocol, images: RowMask, categories: RowMask
) -> tuple[_Ranking, RowMask]:
    """Return the predictions, and the objects, that count in some images and categories."""
    predictions = overlaps.shapes.predictions
    index = predictions.index
    chosen = images[predictions.items] & categories[predictions.categories]
    objects = overlaps.shapes.taking_part & ~protocol.ignored_objects
    objects &= images[index.object_items] & categories[index.object_categories]
    return _Ranking(overlaps, protocol, chosen), objects


def _tables(hits: dict[str, list[_Hits]], protocol: Protocol, ranks: Rows) -> dict[str, Floats]:
    """Return each figure for each category, in the order of COCOeval's `stats`."""
    aps = {
        size: np.array([each.average_precision(protocol.recalls) for each in own])
        for size, own in hits.items()
    }

    def top(most: int) -> Floats:
        return np.asarray(np.mean([own.recall(ranks[own.rows] < most) for own in hits[""]], axis=0))

    return {
        "AP": aps[""].mean(axis=0),
        "AP50": aps[""][0],
        "AP75": aps[""][5],
        **{f"AP{size}": own.mean(axis=0) for size, own in aps.items()},
        "AR1": top(1),
        "AR10": top(10),
        **{f"AR{size}": np.mean([e.recall() for e in own], axis=0) for size, own in hits.items()},
    }


def _within(areas: Floats, span: tuple[float, float]) -> RowMask:
    return (span[0] <= areas) & (areas <= span[1])


def _image_order(index: Index) -> Rows:
    """Number the images in the order of their IDs, by which COCOeval breaks ties of score."""
    ids = [own or "" for own in index.items["source_id"].to_pylist()]
    if all(own.isdecimal() for own in ids):
        width = max(map(len, ids))
        ids = [own.zfill(width) for own in ids]
    return np.argsort(sorted(range(len(ids)), key=ids.__getitem__))
