"""The twin of `rules/thresholds.py`."""

from ..structs import (
    AFTER,
    BEFORE,
    NO_FALLBACK,
    OFF,
    REASSIGN,
    ZERO_IOU,
    Record,
    Records,
    Workspace,
)
from .basics import anchor_at, challenge, compiled, corners, enter_claim, fill_claim, i64, score_of
from .search import gather_overlapping, lies_on_crowd, likely_best


@compiled
def settle_by_thresholds(work: Workspace, objects: Records, crowds: int) -> int:
    """Fill the table with every anchor that could be positive, and return their number."""
    settings = work.settings
    size = i64(0)  # of the table
    bordered = settings.border == BEFORE or settings.border == ZERO_IOU
    for number in range(len(objects)):
        box = corners(objects[number])
        floor = min(settings.high, likely_best(work, box, bordered, crowds))
        count, best = gather_overlapping(work, box, bordered, crowds, floor, settings.high)
        falls_back = settings.fallback != NO_FALLBACK and best >= settings.min_iou
        if falls_back and best == 0:
            count = _every_anchor(work, crowds)
        only = _first_with(work, count, best) if settings.first_tie else -1
        for place in range(count):
            claim = work.found[place]
            taken = falls_back and claim.score == best and (only < 0 or only == claim.anchor)
            if taken or claim.score >= settings.high:
                slot = enter_claim(work, size, claim, number if best > 0 else 0)
                size = max(size, slot + 1)
                if taken:
                    work.table[slot].taker = number
        objects[number].best, objects[number].claims_end = best, size

    start = i64(0)
    for number in range(len(objects)):
        end = i64(objects[number].claims_end)
        if start < end and objects[number].best < settings.high:
            _challenge_with_rivals(work, objects, number, start, end, bordered)
        start = end
    return int(size)


@compiled
def _first_with(work: Workspace, count: int, score: float) -> int:
    """Return the lowest index among the found anchors that have the score."""
    first = len(work.slots)
    for place in range(count):
        if work.found[place].score == score:
            first = min(first, work.found[place].anchor)
    return first


@compiled
def _every_anchor(work: Workspace, crowds: int) -> int:
    """An object whose best IoU is 0 ties with every anchor that is not excluded."""
    count = i64(0)
    for number in range(len(work.planes)):
        count = _whole_plane(work, crowds, number, count)
    return int(count)


@compiled
def _whole_plane(work: Workspace, crowds: int, number: int, count: int) -> int:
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
def _challenge_with_rivals(
    work: Workspace, objects: Records, number: int, start: int, end: int, bordered: bool
) -> None:
    """A fallback's anchor belongs to whoever overlaps it best, even if they made no claim to it."""
    left, top, right, bottom = corners(work.table[start])
    for slot in range(start + 1, end):
        entry = work.table[slot]
        left, top = min(left, entry.x1), min(top, entry.y1)
        right, bottom = max(right, entry.x2), max(bottom, entry.y2)
    for other in range(len(objects)):
        x1, y1, x2, y2 = box = corners(objects[other])
        # The 2 px allow for inclusive pixels and for rounding.
        apart = x1 > right + 2 or x2 < left - 2 or y1 > bottom + 2 or y2 < top - 2
        if apart or other == number or objects[other].best < objects[number].best:
            continue
        for slot in range(start, end):
            entry = work.table[slot]
            if entry.inside or not bordered:
                challenge(entry, other, score_of(work.settings, box, corners(entry)))


@compiled
def holder_of(settings: Record, entry: Record) -> int:
    """The object for which an entry of the settled table is positive, or -1."""
    takes_part = entry.inside or settings.border != ZERO_IOU
    if settings.negatives_win and takes_part and entry.score < settings.low:
        return -1
    if settings.border == AFTER and not entry.inside:
        return -1
    return int(entry.taker if settings.fallback == REASSIGN and entry.taker >= 0 else entry.owner)


@compiled
def owns_by_main_test(work: Workspace, objects: Records, number: int) -> bool:
    """Tell quickly whether an object is `matched`. The fallback must be one that takes nothing."""
    box = corners(objects[number])
    high = work.settings.high
    crowds = len(work.crowds)
    bordered = work.settings.border != OFF
    if likely_best(work, box, bordered, crowds) >= high and _wins(work, objects, number, 0):
        return True
    for place in range(gather_overlapping(work, box, bordered, crowds, high, high)[0]):
        if _wins(work, objects, number, place):
            return True
    return False


@compiled
def _wins(work: Workspace, objects: Records, number: int, place: int) -> bool:
    """Whether no other object takes the anchor at a place in `found`."""
    claim = work.found[place]
    for other in range(len(objects)):
        score = score_of(work.settings, corners(objects[other]), corners(claim))
        if score > claim.score or (score == claim.score and other < number):
            return False
    return True
