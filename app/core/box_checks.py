"""Findings about a split's boxes. Boxes are reported as they are, never repaired."""

import numpy as np
from numpy.typing import NDArray

from .splits import Finding, Rows, Severity, Split

EDGE_TOLERANCE = 0.5  # pixels. Tools round x and w separately, or as fractions of the image's side
_OVERHANG = 1.1  # of the image's side that a corner may reach; detectors do not clip their boxes
_MANY = 0.1  # of the boxes must lie outside their images before another notation is tried
_NEARLY_ALL = 0.99  # of the boxes must fit another notation before it is suspected
# A reader that converts boxes reports these itself, in the terms of its own format.
_READERS_CODES = ("negative-box", "out-of-range", "pixel-values", "boxes-look-normalised")


def check_boxes(split: Split) -> list[Finding]:
    """Report boxes that are negative, empty, outside their image or in another notation."""
    objects = split.objects
    _, _, w, h = objects.boxes_xywh.T
    sizes_wh = split.items.sizes_wh.take(objects.items, axis=0)
    converted = objects.lines is not None  # from YOLO's or VOC's notation, which has no `area`
    findings = []
    reported = {finding.object for finding in split.findings if finding.code in _READERS_CODES}

    def report(where: NDArray[np.bool_], code: str, severity: Severity, fault: str) -> None:
        for row in np.flatnonzero(where).tolist():
            if row in reported:
                continue
            box = ", ".join(f"{value:g}" for value in objects.boxes_xywh[row])
            message = f"The box [{box}] {fault.format(*sizes_wh[row])}"
            findings.append(Finding(code, severity, message, object=row))

    negative = (w < 0) | (h < 0)
    report(negative, "negative-box", "error", "has a negative side. Write it as x, y, w, h.")
    report(
        ~negative & ((w == 0) | (h == 0)),
        "empty-box",
        "warning",
        "has no area, so most loaders drop it. Correct or remove it.",
    )
    outside = _outside(objects.boxes_xywh, sizes_wh)
    report(
        outside,
        "box-outside-image",
        "warning",
        "runs past the edge of its {}×{} image. Clip it, or correct the image's size.",
    )
    if converted:
        return findings

    if len(unmeasured := np.flatnonzero((objects.areas <= 0) & (w > 0) & (h > 0))):
        message = (
            '"area" is not above 0, though the box has one (objects like this: '
            f"{len(unmeasured):,}). They count as small, and some loaders drop them. Correct or "
            "remove the field."
        )
        findings.append(Finding("zero-area", "warning", message, object=unmeasured[0]))

    suspicion = suspected_convention(objects.boxes_xywh, sizes_wh, objects.areas, outside)
    return [*findings, suspicion] if suspicion else findings


def suspected_convention(
    boxes_xywh: NDArray[np.float64],
    sizes_wh: Rows,
    areas: NDArray[np.float64] | None = None,
    outside: NDArray[np.bool_] | None = None,
) -> Finding | None:
    """Return a finding if the boxes seem to be fractions or corners rather than xywh.

    `boxes_xywh` is (N, 4), and `sizes_wh` is (N, 2): the size of each box's image. `outside` spares
    a computation where the caller knows which boxes leave their image.
    """
    x, y, w, h = boxes_xywh.T
    usable = np.isfinite(x)
    remedy = "They are drawn as written; convert them to x, y, width, height in pixels."
    if usable.any() and np.nanmax(boxes_xywh) <= 1 < sizes_wh.min():
        message = f"No box has a value above 1, as if in fractions. {remedy}"
        return Finding("boxes-look-normalised", "warning", message)
    outside = _outside(boxes_xywh, sizes_wh) if outside is None else outside
    if outside.sum() > _MANY * usable.sum():
        right, bottom = sizes_wh.T * _OVERHANG
        valid_as_corners = (x <= w) & (w <= right) & (y <= h) & (h <= bottom)
        if valid_as_corners[usable].mean() >= _NEARLY_ALL:
            message = f"The boxes only fit if read as x1, y1, x2, y2. {remedy}"
            return Finding("boxes-look-like-corners", "warning", message)
    # Corners always have w > x. Unless about half the boxes do, the slower test is spared.
    if areas is not None and np.count_nonzero(w > x) > 0.49 * usable.sum():
        with np.errstate(all="ignore"):
            not_of_box = ~np.isclose(areas, w * h, rtol=1e-3) & usable
            as_corners = np.isclose(areas, (w - x) * (h - y), rtol=1e-3) & (w > x)
        if not_of_box.sum() > usable.sum() / 2 and as_corners[not_of_box].mean() >= _NEARLY_ALL:
            message = f'"area" only fits the boxes if they are read as x1, y1, x2, y2. {remedy}'
            return Finding("boxes-look-like-corners", "warning", message)
    return None


def _outside(boxes_xywh: NDArray[np.float64], sizes_wh: Rows) -> NDArray[np.bool_]:
    x, y, w, h = boxes_xywh.T
    right, bottom = sizes_wh.T + EDGE_TOLERANCE
    with np.errstate(over="ignore"):
        return np.asarray((np.minimum(x, y) < -EDGE_TOLERANCE) | (x + w > right) | (y + h > bottom))
