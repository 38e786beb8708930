"""Pair the objects of paired images by their boxes, whatever their IDs and their order.

An object has moved if its new box has an IoU of 0.3 with the old one (0.5 if it was also
relabelled), has the same size and lies close by, or has the same ID in files that keep their IDs.
Otherwise one was removed and another added.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..core.index import Index, whole
from ..core.splits import RowMask, Rows
from ..geometry.iou import box_iou
from ..geometry.rotated import outlines
from ..progress import Progress, tracked
from .pairs import Keys, Pairs, hashed, joined, shared_codes
from .rounding import Floats, Rounding

_MOVED_IOU = 0.3  # from which a box of the same category is the same object
_RELABELLED_IOU = 0.5  # and one of another category
_NUDGE = 16  # pixels that even the smallest box may go, if it keeps its size
_REACH = 1.2  # of a box's longer side: no box whose centre is farther off passes those tests
_TURNED = 0.1  # of a rotated box's side and area, by which its centre and area change in a turn
_STABLE_IDS = 0.98  # of the pairs must have one ID, for IDs to count as evidence
_CHUNK = 1 << 15  # candidates
_MOST_RIVALS = 1 << 21  # candidates that are kept at once, since a pile of boxes has very many


@dataclass(frozen=True)
class ObjectPairing:
    old: Index
    new: Index
    image_partners: Rows
    old_labels: Rows  # each old object's category as a row of the new ones, or -1
    rounding: Rounding  # for each old image

    def pair(self, pairs: Pairs, masks: Keys, progress: Progress) -> None:
        """Pair equal boxes, then those that rounding explains, and then those that have moved.

        Where several objects have one box, their categories and the hashes of their `masks` decide.
        """
        progress("pairing objects", 0)
        old, new = self.old, self.new
        before, after = (
            outlines(each.boxes_xywh, each.corners).reshape(-1, 8)
            if self._has_corners
            else each.boxes_xywh
            for each in (old, new)
        )
        boxes = (
            np.where(self._is_unscaled, hashed(self._homes, *before.T), -1),
            hashed(new.object_items.astype(np.int64), *after.T),
        )
        labels = self.old_labels.astype(np.int64), new.object_categories.astype(np.int64)
        for keys in [joined(boxes, masks)] * all(map(np.any, masks)) + [boxes]:
            pairs.add_equal(*joined(keys, labels))
            pairs.add_equal(*keys)
        near = 2 * self.rounding.most[:, 0][old.object_items]
        self._pair_within(pairs, near, self._rounding_cost, progress)
        self._pair_by_ids(pairs)
        sides = abs(self._scaled[:, 2:]).max(axis=1, initial=_NUDGE)
        self._pair_within(pairs, _REACH * sides, self._moving_cost, progress)

    def same_boxes(self, old: Rows, new: Rows) -> RowMask:
        before, after = self.old.boxes_xywh.take(old, 0), self.new.boxes_xywh.take(new, 0)
        same = (before == after).all(axis=1) & self._is_unscaled[old]
        rest = np.flatnonzero(~same)
        for rows in np.array_split(rest, len(rest) // _CHUNK + 1):
            rounding = self.rounding.of(self.old.object_items[old[rows]])
            same[rows] = rounding.same_boxes(before.take(rows, 0), after.take(rows, 0))
        if self._has_corners:
            rows = np.flatnonzero(same & (self.old.rotated[old] | self.new.rotated[new]))
            rounding = self.rounding.of(self.old.object_items[old[rows]])
            corners = self.old.outlines(old[rows]), self.new.outlines(new[rows])
            same[rows] = rounding.same_corners(*corners)
        return np.asarray(same)

    @property
    def _has_corners(self) -> bool:
        """A version without any rotated box may be in a format that holds none."""
        return self.old.has_rotated_boxes and self.new.has_rotated_boxes

    @cached_property
    def _is_unscaled(self) -> RowMask:
        """Whether each old object's image has kept its size."""
        return np.asarray((self.rounding.scale == 1).all(axis=1)[self.old.object_items])

    @cached_property
    def _homes(self) -> Rows:
        """The new image of each old object, or -1."""
        return np.asarray(self.image_partners[self.old.object_items], np.int64)

    @cached_property
    def _scaled(self) -> Floats:
        """The old boxes in the new images' pixels."""
        scales = np.tile(self.rounding.scale, 2).take(self.old.object_items, 0)
        return np.asarray(self.old.boxes_xywh * scales)

    def _pair_within(
        self, pairs: Pairs, reach: Floats, cost: Callable[[Rows, Rows], Floats], progress: Progress
    ) -> None:
        """Try each old box with the new ones whose centres are within its `reach` along x."""

        def places(items: Rows, boxes: Floats, shift: Floats | float = 0) -> Floats:
            """Put all images on one line, side by side."""
            centres = (boxes[:, 0] + boxes[:, 2] / 2 + shift) / self.new.sizes_wh[items, 0].clip(1)
            return np.asarray(4.0 * items + np.nan_to_num(centres).clip(-1, 2))

        old, new = pairs.free
        old = old[self._homes[old] >= 0]
        line = places(self.new.object_items[new], self.new.boxes_xywh[new])
        order = np.argsort(line)
        new, line, homes, boxes = new[order], line[order], self._homes[old], self._scaled[old]
        firsts = np.searchsorted(line, places(homes, boxes, -reach[old]))
        counts = np.searchsorted(line, places(homes, boxes, reach[old]), "right") - firsts
        cuts = np.searchsorted(counts.cumsum(), np.arange(_CHUNK, counts.sum(), _CHUNK))
        found: list[list[NDArray[Any]]] = []
        for part in tracked(np.split(np.arange(len(old)), cuts), progress, "pairing objects"):
            own = counts[part]
            before = np.repeat(old[part], own)
            after = new[np.repeat(firsts[part] - own.cumsum() + own, own) + np.arange(own.sum())]
            if sum(len(costs) for *_, costs in found) > _MOST_RIVALS:
                pairs.add_best(*map(np.concatenate, zip(*found, strict=True)))
                found = []
            before, after = before[pairs.new_free[after]], after[pairs.new_free[after]]
            costs = cost(before, after)
            found.append([each[np.isfinite(costs)] for each in (before, after, costs)])
        pairs.add_best(*map(np.concatenate, zip(*found, strict=True)))

    def _rounding_cost(self, old: Rows, new: Rows) -> Floats:
        gaps = np.nansum(abs(self._scaled.take(old, 0) - self.new.boxes_xywh.take(new, 0)), axis=1)
        costs = gaps / (1 + gaps) + (self.old_labels[old] != self.new.object_categories[new])
        return np.where(self.same_boxes(old, new), costs, np.inf)

    def _moving_cost(self, old: Rows, new: Rows) -> Floats:
        before, after = self._scaled.take(old, 0), self.new.boxes_xywh.take(new, 0)
        ious = box_iou(_corners(before), _corners(after))
        is_same_kind = self.old_labels[old] == self.new.object_categories[new]
        rounding = self.rounding.of(self.old.object_items[old])
        kept_size = rounding.explains(self.old.boxes_xywh[old, 2:], after[:, 2:]).all(axis=1)
        shift = abs(before[:, :2] - after[:, :2]).max(axis=1, initial=0)
        nudged = kept_size & (shift <= abs(before[:, 2:]).max(axis=1, initial=_NUDGE))
        if (rotated := self.old.rotated[old] | self.new.rotated[new]).any():
            drift = abs(before[:, :2] - after[:, :2] + (before[:, 2:] - after[:, 2:]) / 2)
            areas = self.old.areas[old] * rounding.scale.prod(axis=1), self.new.areas[new]
            stays = drift.max(axis=1) <= _TURNED * before[:, 2:].max(axis=1)
            nudged |= rotated & stays & np.isclose(*areas, rtol=_TURNED)
        fits = np.where(is_same_kind, nudged | (ious >= _MOVED_IOU), ious >= _RELABELLED_IOU)
        costs = 2 * ~is_same_kind + ~nudged - ious + 1e-6 * shift
        return np.where(fits, costs, np.inf)

    def _pair_by_ids(self, pairs: Pairs) -> None:
        """Where the files keep their IDs, an object is the same however far it has gone."""
        if pairs.is_done:
            return
        before, after = (whole(index.objects, "source_id") for index in (self.old, self.new))
        old, new = pairs.rows
        kept = pc.equal(before.take(old), after.take(new)).true_count
        if not kept or kept < _STABLE_IDS * len(old):
            return
        old, new = pairs.free
        ids = shared_codes(before.take(old), after.take(new))
        own = Pairs.among(ids[0] >= 0, ids[1] >= 0)
        homes = self.new.object_items[new].astype(np.int64)
        own.add_equal(hashed(self._homes[old], ids[0]), hashed(homes, ids[1]))
        old, new = old[own.rows[0]], new[own.rows[1]]
        # A tool may give a new object the ID of one that was removed.
        is_same_kind = self.old_labels[old] == self.new.object_categories[new]
        pairs.add(old[is_same_kind], new[is_same_kind])


def _corners(boxes_xywh: Floats) -> Floats:
    starts, ends = boxes_xywh[:, :2], boxes_xywh[:, :2] + boxes_xywh[:, 2:]
    return np.hstack([np.minimum(starts, ends), np.maximum(starts, ends)])
