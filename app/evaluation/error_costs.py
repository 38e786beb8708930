"""How much AP each kind of error costs: TIDE (Bolya et al., ECCV 2020).

Each kind is put right alone, and the AP is measured again. So the costs need not add up to the AP
that is missing.
"""

from dataclasses import dataclass

import numpy as np

from ..core.predictions import TRUE_POSITIVE, Matches
from ..core.splits import RowMask, Rows
from .matching import Overlaps
from .precision import TruePositives

# TIDE's Cls, Loc, Both, Dupe, Bkg and Miss.
ERROR_KINDS = ("wrong-class", "poor-fit", "both", "duplicate", "background", "missed")
_WRONG_CLASS, _POOR_FIT, _BOTH, _DUPLICATE, _BACKGROUND, _MISSED = range(len(ERROR_KINDS))


@dataclass(frozen=True)
class ErrorCosts:
    """The mAP at one IoU, and what it would gain without each kind of error. All are 0 to 1."""

    map: float
    costs: dict[str, float]


def error_costs(
    overlaps: Overlaps, matches: Matches, iou: float, images: RowMask, categories: RowMask
) -> ErrorCosts:
    """Return the costs on some images and categories. `matches` counts every score at `iou`."""
    own, index = matches.predictions, overlaps.index
    true = images[own.items] & (matches.outcomes == TRUE_POSITIVE)
    objects = images[index.object_items] & (matches.found | matches.missed)
    kinds, targets = _classify(overlaps, matches, iou, images[own.items] & ~true)

    # An object that was missed is found by the best of the errors on it, once that is put right.
    rows = np.flatnonzero((targets >= 0) & matches.missed[targets])
    rescued, first = np.unique(targets[rows], return_index=True)
    rescuers = rows[first]
    unseen = objects & matches.missed
    unseen[rescued] = False

    false = overlaps.by_category[(matches.false & images[own.items])[overlaps.by_category]]
    false_keys, false_kinds = overlaps.sort_keys(false, own.categories[false]), kinds[false]
    totals = np.bincount(index.object_categories[objects], minlength=len(categories))
    present = categories & (totals > 0)

    def map_without(kind: int | None) -> float:
        gained = rescuers[kinds[rescuers] == kind]
        hits = np.append(np.flatnonzero(true), gained)
        found = np.append(matches.matched_objects[true], targets[gained])
        keys = np.sort(overlaps.sort_keys(hits, index.object_categories[found]))
        left = false_keys[false_kinds != kind]
        of_hits, step = keys // max(len(own), 1), len(own)
        before = np.searchsorted(left, keys) - np.searchsorted(left, of_hits * step)
        remaining, counted = totals, present
        if kind == _MISSED:  # a category with nothing left in it leaves the mean
            remaining = totals - np.bincount(index.object_categories[unseen], minlength=len(totals))
            has_false = np.bincount(own.categories[false], minlength=len(totals)) > 0
            counted = present & ((remaining > 0) | has_false)
        ranking = TruePositives.of(np.zeros_like(keys), of_hits, before, remaining.clip(1))
        aps = ranking.average_precision(overlaps.protocol.recalls)[counted]
        return float(aps.mean()) if len(aps) else 1.0

    plain = map_without(None)
    costs = {name: max(map_without(kind) - plain, 0.0) for kind, name in enumerate(ERROR_KINDS)}
    return ErrorCosts(plain, costs)


def _classify(
    overlaps: Overlaps, matches: Matches, iou: float, chosen: RowMask
) -> tuple[Rows, Rows]:
    """Return each chosen prediction's kind of error, and the object it could find, or -1."""
    rows, objects = overlaps.prediction_rows, overlaps.object_rows
    pairs = chosen[rows] & (matches.found | matches.missed)[objects]
    same, close = overlaps.same_category, overlaps.ious >= iou
    kinds, targets = np.full(len(chosen), _BACKGROUND, np.int8), np.full(len(chosen), -1)
    kinds[rows[pairs]] = _BOTH
    kinds[rows[pairs & same & close]] = _DUPLICATE
    # Each kind takes the place of those before it. Only the best object of its category counts.
    wrong = overlaps.first_of_each(np.flatnonzero(pairs & ~same & close))
    best = overlaps.first_of_each(np.flatnonzero(pairs & same))
    for kind, own in (_WRONG_CLASS, wrong), (_POOR_FIT, best[~close[best]]):
        kinds[rows[own]], targets[rows[own]] = kind, objects[own]
    return kinds, targets
