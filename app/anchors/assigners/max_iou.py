"""IoU thresholds with a best-anchor fallback, as in Faster R-CNN, RetinaNet and SSD."""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from ...words import counted, pixel_size, score
from ..kernel import Kernel
from ..kernel.basics import (
    anchor_at,
    award,
    challenge,
    compiled,
    corners,
    enter_claim,
    fill_claim,
    i64,
    score_of,
    scores_only_inside,
)
from ..kernel.search import (
    fit_needed,
    gather_on,
    gather_overlapping,
    lies_on_crowd,
    likely_best,
    may_reach,
    nearest_score,
    shape_bounds,
    shape_fit,
)
from ..kernel.structs import AFTER, BEFORE, OFF, ZERO_IOU, Box, BoxForms, Record, Records, Work
from ..tables import Share
from ..verdicts import MATCHED, Verdict
from .base import Assigner, AssignerInput, Match, Menu, ObjectMatch, Proposal, Slider

_MANY_TIES = 32  # a quarter of an RPN's positives for a whole image
_MOST_LOWERING = 0.1  # of the positive threshold, by a fix
_FALLBACK_HINT = "The fallback allows low-quality matches: each object also claims its best anchor."
_CROWD_HINT = "An anchor with more than this share inside a crowd is ignored. 0 turns this off."


class MaxIouAssigner(Assigner, frozen=True, tag="thresholds"):
    """An anchor is negative under the IoU `low`, and positive from `high`."""

    low: Share = 0.3
    high: Annotated[float, Meta(ge=0.001, le=1)] = 0.7
    fallback: Literal["promote", "reassign", "none"] = "promote"
    ties: Literal["all", "first"] = "all"
    min_iou: Share = 0
    negatives_win: bool = False
    crowd_overlap: Share = 0

    title = "Max IoU"
    uses_iou = True
    controls = (
        Slider("Positive ≥", "high", 0.05, 0.95, 0.01, at_least="low"),
        Slider("Negative <", "low", 0.05, 0.95, 0.01, at_most="high"),
        Menu(
            "Fallback",
            {
                "Anchor’s best object": {"fallback": "promote"},
                "Last object to claim it": {"fallback": "reassign"},
                "None": {"fallback": "none"},
            },
        ),
        Slider("Fallback ≥", "min_iou", 0, 0.95, 0.01, _FALLBACK_HINT),
        Slider("In a crowd >", "crowd_overlap", 0, 0.95, 0.01, _CROWD_HINT),
    )

    def assign(self, inputs: AssignerInput) -> Match:
        """Label each anchor by its best IoU, and then let each object claim its best anchors."""
        if not len(inputs.boxes_xyxy):
            return Match.of([])
        overlaps = inputs.overlaps
        best, best_owners = inputs.grid.flatten(overlaps.best), inputs.grid.flatten(overlaps.owners)
        # numpy compares in the array's precision, which rounds the thresholds as the frameworks do.
        passed, negative = best >= self.high, best < self.low
        positive, owners = passed.copy(), best_owners.copy()

        for number, claimed in enumerate(overlaps.best_anchors):
            if self.fallback == "none" or overlaps.object_best[number] < self.min_iou:
                continue
            if not len(claimed):  # its best IoU is 0, with which every anchor ties
                claimed = np.flatnonzero(~inputs.excluded)
            if self.ties == "first":
                claimed = claimed[:1]
            positive[claimed] = True
            if self.fallback == "reassign":
                owners[claimed] = number

        if self.negatives_win:
            taking_part = inputs.scorer.taking_part
            undone = negative & inputs.grid.flatten(taking_part) if taking_part else negative
            positive &= ~undone
        anchors = np.flatnonzero(positive)
        by_fallback = ~passed[anchors] | (owners[anchors] != best_owners[anchors])
        ignored = np.flatnonzero(~positive & ~negative)
        return Match(anchors, owners[anchors].astype(np.intp), by_fallback, ignored)

    def kernel_settings(self, strides: Sequence[int], precision: str) -> dict[str, Any]:
        rounded = np.dtype(precision).type  # as the comparisons in `assign` round them
        return {
            "low": rounded(self.low),
            "high": rounded(self.high),
            "min_iou": rounded(self.min_iou),
            "falls_back": self.fallback != "none",
            "reassigns": self.fallback == "reassign",
            "first_tie": self.ties == "first",
            "negatives_win": self.negatives_win,
        }

    def faults(self, strides: Sequence[int]) -> Iterator[str]:
        if self.low > self.high:
            yield f"matching.low ({self.low}) is above matching.high ({self.high}). Lower it."

    @property
    def thresholds(self) -> tuple[float, ...]:
        return tuple(sorted({self.low, self.high}))

    @property
    def crowd_limit(self) -> float:
        return self.crowd_overlap

    def describe(self, own: ObjectMatch, verdict: Verdict) -> str:
        inputs, best = own.inputs, own.best_iou
        anchors = inputs.overlaps.best_anchors[own.place]
        owned = counted(own.positives, "positive anchor")
        if not len(anchors):
            crossing = ": all those near it cross the border" if inputs.outside.any() else ""
            return f"It overlaps no anchor that takes part{crossing}. It has {owned}."
        [number], [shape], _, _ = inputs.grid.locate(anchors[:1])
        level = inputs.grid.levels[number]
        reaches = (
            f"Its best anchor (stride {level.stride}, {pixel_size(*level.base_wh[shape])}) "
            f"reaches IoU {score(best, [self.low, self.high, self.min_iou])}"
        )
        if verdict is Verdict.MATCHED:
            return f"{reaches}, where {score(self.high)} is enough. It has {owned}."
        if best >= self.high:
            return f"{reaches}, which would be enough."
        short = f"{reaches}, short of {score(self.high)}"
        if verdict is Verdict.RESCUED:
            return f"{short}, so it trains only through the fallback, with {owned}."
        if verdict is Verdict.OUTBID:
            return f"{short}, so it depends on the fallback."
        if self.fallback == "none":
            return f"{short}, and there is no fallback."
        if best < self.min_iou:
            return f"{short}, and even of the {score(self.min_iou)} that the fallback asks for."
        if self.negatives_win and best < self.low:
            return f"{short}. Under {score(self.low)}, even the fallback's anchor is made negative."
        return f"{short}, and the border test then ignores the fallback's anchor."

    def image_warnings(
        self, inputs: AssignerInput, match: Match, names: Sequence[str]
    ) -> Iterator[str]:
        if self.fallback == "none" or self.min_iou or (self.negatives_win and self.ties == "all"):
            return
        untouched = np.flatnonzero(inputs.overlaps.object_best == 0).tolist()
        if untouched and len(match.anchors) and not inputs.outside.all():
            effect = f"every anchor ties as its best, and {len(match.anchors):,} turn positive"
            if self.ties == "first":
                owner = names[match.objects[0]]
                effect = f"the first anchor, in the top-left corner, turns positive, for {owner}"
            more = f" (and {len(untouched) - 1} more)" if len(untouched) > 1 else ""
            yield f"No anchor that takes part overlaps {names[untouched[0]]}{more}. So {effect}."

    def object_warnings(self, own: ObjectMatch) -> Iterator[str]:
        rescued = int(own.match.by_fallback[own.pairs].sum())
        if rescued >= _MANY_TIES and 0 < own.best_iou < self.high:
            yield (
                f"The fallback makes every tie positive, so this object gets {rescued:,} anchors "
                f"of IoU {score(own.best_iou)} or less: more than a well-matched object has."
            )
        elif rescued >= _MANY_TIES and own.best_iou >= self.high:
            yield (
                f"{rescued:,} of its positives are under the threshold. Other objects' fallbacks "
                "claimed them, and they went to the object that overlaps them best."
            )

    def proposals(self, own: ObjectMatch) -> Iterator[Proposal]:
        if self.crowd_overlap:
            yield Proposal("Stop ignoring anchors on crowds", {"matching.crowd_overlap": 0})
        high = math.floor(100 * own.best_iou) / 100
        if max(self.low, self.high - _MOST_LOWERING) <= high < self.high:
            title = f"Lower the positive threshold from {self.high:g} to {high:g}"
            yield Proposal(title, {"matching.high": high})

    def passes_alone(self, alone: AssignerInput) -> bool:
        scorer, box = alone.scorer, alone.boxes_xyxy[0]
        levels = scorer.levels_reaching(box, self.high)
        if not any(window.iou.max() >= self.high for window in scorer.windows(box, levels)):
            return False
        return not alone.ignores_outside or super().passes_alone(alone)

    def has_anchor(self, alone: AssignerInput) -> bool:
        least = self.high
        if self.fallback != "none":
            least = min(least, max(self.min_iou, self.low * self.negatives_win))
        peaks = (window.iou.max() for window in alone.scorer.windows(alone.boxes_xyxy[0]))
        if not alone.ignores_outside and any(peak >= least and peak > 0 for peak in peaks):
            return True
        return super().has_anchor(alone)

    @classmethod
    def kernel(cls) -> Kernel:
        settings = dict.fromkeys(("low", "high", "min_iou"), "f8")
        settings |= dict.fromkeys(("falls_back", "reassigns", "first_tie", "negatives_win"), "?")
        return Kernel(
            settings, assign=_assign, passes_alone=_passes_alone, has_anchor_alone=_has_anchor_alone
        )


@compiled
def _assign(work: Work, objects: Records, uses: Any) -> None:
    settings = work.settings
    if settings.only_matched and not settings.reassigns:
        for number in range(len(objects)):
            if _owns_by_main_test(work, objects, number):
                objects[number].verdict = MATCHED
        return
    for slot in range(_settle(work, objects, uses)):
        entry = work.table[slot]
        if _stays_positive(settings, entry):
            holder = entry.taker if settings.reassigns and entry.taker >= 0 else entry.owner
            main = entry.score >= settings.high and holder == entry.owner
            award(objects, uses, i64(holder), entry.plane, 1, main)


@compiled
def _passes_alone(work: Work, box: BoxForms, border: int) -> bool:
    high = work.settings.high
    return gather_overlapping(work, box[0], border != OFF, i64(0), high, high)[0] > 0


@compiled
def _has_anchor_alone(work: Work, objects: Records, number: int) -> bool:
    _set_floor(work, objects[number], i64(0))
    count, _, fallback = _gather(work, objects[number], i64(0))
    for place in range(count):
        claim = work.found[place]
        wanted = claim.score >= work.settings.high or _takes(fallback, claim)
        if wanted and _stays_positive(work.settings, claim):
            return True
    return False


@compiled
def _settle(work: Work, objects: Records, uses: Any) -> int:
    """Fill the table with the anchors that objects may compete for, and return their number.

    Most objects have no rival, and are awarded their anchors at once.
    """
    settings, crowds = work.settings, len(work.crowds)
    for number in range(len(objects)):
        _set_floor(work, objects[number], crowds)
    size = i64(0)  # of the table
    for number in range(len(objects)):
        count, best, fallback = _gather(work, objects[number], crowds)
        contested = best == 0 or _has_rival(objects, number, _around(work.found[:count]))
        for place in range(count):
            claim = work.found[place]
            main, taken = claim.score >= settings.high, _takes(fallback, claim)
            if not main | taken:
                continue
            if contested:
                slot = enter_claim(work, size, claim, number if best > 0 else 0)
                size = max(size, slot + 1)
                if taken:
                    work.table[slot].taker = number
            elif _stays_positive(settings, claim):
                award(objects, uses, number, claim.plane, 1, main)
        objects[number].best, objects[number].claims_end = best, size

    start = i64(0)
    for number in range(len(objects)):
        end = i64(objects[number].claims_end)
        if start < end and objects[number].best < settings.high:
            _challenge_with_rivals(work, objects, number, work.table[start:end])
        start = end
    return int(size)


@compiled
def _set_floor(work: Work, own: Record, crowds: int) -> None:
    """Find how low an object's claims could be, and on which planes."""
    high = work.settings.high
    likely, fit = likely_best(work, corners(own), scores_only_inside(work.settings), crowds)
    own.floor, own.misfit = min(high, likely), fit < fit_needed(high)
    needed, first, stop = fit_needed(own.floor), len(work.planes), 0
    for number in range(len(work.planes)):
        fits = work.planes[number].fit >= needed
        first, stop = min(first, number if fits else first), number + 1 if fits else stop
    own.first_plane, own.stop_plane = first, stop


@compiled
def _gather(work: Work, own: Record, crowds: int) -> tuple[int, float, tuple[float, int]]:
    """Fill `found` with all that an object could claim.

    Returns:
        Their number; its best IoU; and what its fallback takes, for `_takes`.
    """
    settings, planes = work.settings, (i64(own.first_plane), i64(own.stop_plane))
    bordered = scores_only_inside(settings)
    count, best = gather_on(work, planes, corners(own), bordered, crowds, own.floor, settings.high)
    if not (settings.falls_back and best >= settings.min_iou):
        return count, best, (-1.0, -1)
    if best == 0:
        count = _every_anchor(work, crowds)
    return count, best, (best, _first_with(work, count, best) if settings.first_tie else -1)


@compiled
def _takes(fallback: tuple[float, int], claim: Record) -> bool:
    """A fallback takes the anchors of one score: all of them, or only that of one index."""
    score, only = fallback
    return bool((claim.score == score) & ((only < 0) | (only == claim.anchor)))


@compiled
def _around(claims: Records) -> Box:
    """Return the box around the anchors of one or more claims."""
    left, top, right, bottom = corners(claims[0])
    for place in range(1, len(claims)):
        claim = claims[place]
        left, top = min(left, claim.x1), min(top, claim.y1)
        right, bottom = max(right, claim.x2), max(bottom, claim.y2)
    return left, top, right, bottom


@compiled
def _has_rival(objects: Records, number: int, region: Box) -> bool:
    """Return False if no other object could claim or win an object's anchors in a region."""
    found = False
    for other in range(len(objects)):
        floor = min(objects[other].floor, objects[number].floor)
        found |= may_reach(corners(objects[other]), region, floor) & (other != number)
    return found


@compiled
def _first_with(work: Work, count: int, score: float) -> int:
    """Return the lowest index among the found anchors that have the score."""
    first = len(work.slots)
    for place in range(count):
        if work.found[place].score == score:
            first = min(first, work.found[place].anchor)
    return first


@compiled
def _every_anchor(work: Work, crowds: int) -> int:
    """An object whose best IoU is 0 ties with every anchor that is not excluded."""
    count = i64(0)
    for number in range(len(work.planes)):
        count = _whole_plane(work, crowds, number, count)
    return int(count)


@compiled
def _whole_plane(work: Work, crowds: int, number: int, count: int) -> int:
    x, y, plane = work.xs[number], work.ys[number], work.planes[number]
    bordered = work.settings.border == BEFORE
    for row in range(plane.top if bordered else 0, plane.bottom if bordered else y.cells):
        for column in range(plane.left if bordered else 0, plane.right if bordered else x.cells):
            anchor = anchor_at(work.edges, x, y, row, column)
            if not (crowds and lies_on_crowd(work, crowds, anchor)):
                fill_claim(work.found[count], plane, number, row, column, anchor, 0.0)
                count += 1
                if work.settings.first_tie:
                    return count
    return count


@compiled
def _challenge_with_rivals(work: Work, objects: Records, number: int, entries: Records) -> None:
    """A fallback's anchor belongs to whoever overlaps it best, even if they made no claim to it."""
    region, best = _around(entries), objects[number].best
    for other in range(len(objects)):
        box = corners(objects[other])
        if may_reach(box, region, best) & (other != number) & (objects[other].best >= best):
            for place in range(len(entries)):
                entry = entries[place]
                if entry.inside or not scores_only_inside(work.settings):
                    challenge(entry, other, score_of(work.settings, box, corners(entry)))


@compiled
def _stays_positive(settings: Record, claim: Record) -> bool:
    """Return whether a claimed anchor is positive, given its highest IoU."""
    takes_part = claim.inside or settings.border != ZERO_IOU
    if settings.negatives_win and takes_part and claim.score < settings.low:
        return False
    return bool(settings.border != AFTER or claim.inside)


@compiled
def _owns_by_main_test(work: Work, objects: Records, number: int) -> bool:
    """Tell quickly whether an object is `matched`. The fallback must be one that takes nothing."""
    box = corners(objects[number])
    high = work.settings.high
    crowds = len(work.crowds)
    bordered = work.settings.border != OFF
    bounds, needed = shape_bounds(work, box), fit_needed(high)
    hint = min(i64(objects[number].hint), len(work.planes) - 1)
    fits = shape_fit(work.planes[hint], bounds) >= needed
    if fits and _wins_nearest(work, objects, number, hint):
        return True
    for plane in range(len(work.planes)):
        if shape_fit(work.planes[plane], bounds) >= needed and plane != hint:
            fits, objects[number].hint = True, plane
            if _wins_nearest(work, objects, number, plane):
                return True
    if not fits:
        return False
    for place in range(gather_overlapping(work, box, bordered, crowds, high, high)[0]):
        if _wins(work, objects, number, place):
            return True
    return False


@compiled
def _wins_nearest(work: Work, objects: Records, number: int, plane: int) -> bool:
    box, bordered = corners(objects[number]), work.settings.border != OFF
    score = nearest_score(work, box, plane, bordered, len(work.crowds))
    return score >= work.settings.high and _wins(work, objects, number, i64(0))


@compiled
def _wins(work: Work, objects: Records, number: int, place: int) -> bool:
    """Return whether no other object takes the anchor at a place in `found`."""
    claim = work.found[place]
    for other in range(len(objects)):
        box = corners(objects[other])
        if may_reach(box, corners(claim), claim.score) & (other != number):
            score = score_of(work.settings, box, corners(claim))
            if score > claim.score or (score == claim.score and other < number):
                return False
    return True
