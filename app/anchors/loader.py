"""The framework's data loader: from a dataset's boxes to those that the assigner sees.

A recipe lists the steps. Each works in the precision that the boxes have at that point, one
operation at a time, on any number of images at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.splits import Rejection, RowMask, Trainer
from ..geometry.boxes import MAX_BOX_VALUE, to_corners
from ..geometry.iou import Floats
from ..geometry.rotated import rectangles_in
from .ground_truth import GroundTruth, GroundTruthBatch
from .input_transform import InputTransform, TransformBatch
from .recipe import Loader, Skip, Step

CROWD = "it is a crowd"
_DIFFICULT = "it is marked as difficult"
_SMALL_BOX = "a side is under {min_box_side:g} px"
_REPEATED = "it repeats an earlier box of its category"
_LOST_IN_SCAN = {
    "repeated": _REPEATED,
    "misread": "its line is taken for a polygon, so that training gets a wrong box in its place",
    "unfound": "its label file is not where the trainer looks for it, so the image trains as "
    "background",
}
_SCANNED = "{rejection}"
REJECTED = "its image is rejected"
_NO_BOX = "it has no valid box"
_TOO_FAR = "its coordinates are far too large"
_NO_AREA = "its box has no area inside the image"
_STRAY = "the box [{box}] is centred outside the image, is larger than it, or has a negative side"
_SMALL = "a side of the image is under {min_side} px"


class LoadedBatch:
    """Some images on their way through the loader.

    After the last step, `boxes` is (N, 4) xyxy in input pixels.
    """

    def __init__(self, gt: GroundTruthBatch, transforms: TransformBatch, loader: Loader) -> None:
        self.gt, self.transforms, self.loader = gt, transforms, loader
        self.source: Floats = np.asfortranarray(gt.boxes_xywh)  # steps work on whole columns
        self.boxes = self.source
        self.drops = np.zeros(len(self.boxes), np.uint8)  # indices in DROP_REASONS
        self.skips = np.zeros(len(gt.counts), np.uint8)  # indices in SKIP_REASONS
        self.stray = np.zeros(len(self.boxes), np.bool_)  # boxes for which an image is rejected
        self.rejections: dict[int, Rejection] = {}  # by image, where a scan skips it

    @property
    def kept(self) -> RowMask:
        return np.asarray(self.drops == 0)

    @property
    def ignore_regions(self) -> RowMask:
        """The dropped objects on which `matching.crowd_overlap` ignores anchors."""
        reasons = CROWD, _DIFFICULT, _SMALL_BOX
        return np.array([reason in reasons for reason in DROP_REASONS]).take(self.drops)

    @cached_property
    def centred(self) -> Floats:
        """cx, cy, w, h as fractions of the input. A step may set them, rounded its own way."""
        return centred_on_canvas(self.boxes, self.for_corners(self.transforms.padded_wh))

    def drop(self, objects: RowMask, reason: str) -> None:
        """Drop the objects in a mask. One that is dropped already keeps its first reason."""
        self.drops[objects & self.kept] = DROP_REASONS.index(reason)

    def skip(self, images: RowMask, reason: str) -> None:
        """Skip the images in a mask. One that is skipped already keeps its first reason."""
        self.skips[images & (self.skips == 0)] = SKIP_REASONS.index(reason)

    def for_corners(self, images_xy: NDArray[Any]) -> Floats:
        """Spread (images, 2) values to (N, 4) x, y, x, y, in the boxes' precision."""
        columns = images_xy.T[[0, 1, 0, 1]].astype(self.boxes.dtype)
        return np.repeat(columns, self.gt.counts, axis=1).T


def run_steps(gt: GroundTruthBatch, transforms: TransformBatch, loader: Loader) -> LoadedBatch:
    """Run a loader on some images. `transforms` has a row for each image."""
    batch = LoadedBatch(gt, transforms, loader)
    batch.drop(_any_in_row(np.isnan(batch.boxes)), _NO_BOX)
    with np.errstate(all="ignore"):
        for step in loader.steps_for(gt.format):
            if step in _DROPS:
                test, reason = _DROPS[step]
                batch.drop(test(batch), reason)
            else:
                batch.boxes = _CHANGES[step](batch)
        batch.drop(_any_in_row(~(np.abs(batch.boxes) < MAX_BOX_VALUE)), _TOO_FAR)
    for test, reason in (_SKIPS[name] for name in loader.skip):
        batch.skip(test(batch), reason)
    return batch


def centred_on_canvas(boxes_xyxy: Floats, canvas_whwh: Floats) -> Floats:
    """Convert (N, 4) corners to cx, cy, w, h in fractions of the input."""
    start, end = boxes_xyxy[:, :2], boxes_xyxy[:, 2:]
    with np.errstate(all="ignore"):  # dropped boxes hold anything
        return np.hstack([(start + end) / 2, end - start]) / canvas_whwh


def _any_in_row(mask: RowMask) -> RowMask:
    """Return `mask.any(axis=1)`, which numpy computes slowly when the rows are short."""
    return np.asarray(reduce(np.logical_or, mask.T))


def _sides(batch: LoadedBatch) -> Floats:
    return batch.boxes[:, 2:] - batch.boxes[:, :2]


def _outside(batch: LoadedBatch) -> RowMask:
    start, sides = batch.source[:, :2], batch.source[:, 2:]
    size_wh = batch.transforms.image_wh[batch.gt.object_images]
    return _any_in_row(np.minimum(start + sides, size_wh) - np.maximum(start, 0) <= 0)


def _repeats(batch: LoadedBatch) -> RowMask:
    """Return a mask of the kept boxes that equal an earlier one of their image and category."""
    gt, kept = batch.gt, np.flatnonzero(batch.kept)
    # Comparing whole rows is slow, so it is left to the few that agree in a cheap hash.
    hashes = (gt.object_images + batch.boxes[:, 0] + np.pi * batch.boxes[:, 3])[kept]
    _, groups, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    suspects = kept[sizes[groups] > 1]
    columns = gt.object_images[suspects], gt.categories[suspects], batch.boxes[suspects]
    turns = [] if gt.corners is None else [np.nan_to_num(gt.corners[suspects]).reshape(-1, 8)]
    firsts = np.unique(np.column_stack([*columns, *turns]), axis=0, return_index=True)[1]
    repeats = np.zeros(len(batch.boxes), np.bool_)
    repeats[np.delete(suspects, firsts)] = True
    return repeats


def _surplus(batch: LoadedBatch) -> RowMask:
    """Return a mask of the boxes that come after their image's first `max_objects` kept ones."""
    before = np.concatenate([[0], np.cumsum(batch.kept)])
    firsts = batch.gt.counts.cumsum() - batch.gt.counts
    places = before[:-1] - before[firsts][batch.gt.object_images]
    return np.asarray(places >= (batch.loader.max_objects or np.inf))


_DROPS: dict[Step, tuple[Callable[[LoadedBatch], RowMask], str]] = {
    "drop-crowds": (lambda b: b.gt.crowd, CROWD),
    "drop-ignored": (lambda b: b.gt.ignore, 'its record says "ignore"'),
    "drop-zero-area": (lambda b: ~(b.gt.areas > 0), 'its record\'s "area" is not above 0'),
    "drop-sides-to-zero": (lambda b: _any_in_row(b.source[:, 2:] <= 0), "its box has no area"),
    "drop-sides-under-one": (lambda b: _any_in_row(b.source[:, 2:] < 1), "a side is under 1 px"),
    "drop-outside": (_outside, _NO_AREA),
    "drop-repeats": (_repeats, _REPEATED),
    "drop-empty": (lambda b: _any_in_row(_sides(b) <= 0), _NO_AREA),
    "drop-inverted": (lambda b: _any_in_row(_sides(b) < 0), _NO_AREA),
    "drop-slivers": (lambda b: _any_in_row(_sides(b) <= 1e-5), _NO_AREA),
    "drop-difficult": (lambda b: b.gt.ignore, _DIFFICULT),
    "drop-small": (
        lambda b: _any_in_row(_sides(b) < (b.loader.min_box_side or -np.inf)),
        _SMALL_BOX,
    ),
    "drop-small-rotated": (
        lambda b: _any_in_row(rectangles_in(b.boxes, b.gt.corners)[:, 2:4] < b.loader.min_box_side),
        _SMALL_BOX,
    ),
    "drop-pixel-wide": (
        lambda b: _any_in_row(_sides(b) <= 1),
        "a side is 1 px or less, once resized",
    ),
    "drop-surplus": (_surplus, "the loader takes only an image's first {max_objects} objects"),
    "drop-negative": (
        lambda b: _any_in_row(b.boxes < 0),
        "a corner is under 1, and wraps around to about 65,535 when 1 is subtracted. That can "
        "also stop the training",
    ),
}
DROP_REASONS = [
    *(None, _NO_BOX, _TOO_FAR, REJECTED, *_LOST_IN_SCAN.values()),
    *(reason for _, reason in _DROPS.values()),
]


def _scan(trainer: Trainer, batch: LoadedBatch) -> Floats:
    """Leave out what the trainer does when it reads the label files. No box changes."""
    gt = batch.gt
    firsts = gt.counts.cumsum() - gt.counts
    for image, each in gt.rejections:
        if each.trainer == trainer and each.place is None:
            batch.rejections[image] = each
        elif each.trainer == trainer:
            reason = _LOST_IN_SCAN[each.kind]
            batch.drops[firsts[image] + each.place] = DROP_REASONS.index(reason)
    skipped = np.isin(np.arange(len(firsts)), list(batch.rejections))
    batch.skip(skipped, _SCANNED)
    batch.drop(skipped[gt.object_images], REJECTED)
    return batch.boxes


def _voc_corners(batch: LoadedBatch) -> Floats:
    """Return xmin, ymin, xmax and ymax as the XML has them."""
    start, sides = batch.boxes[:, :2], batch.boxes[:, 2:]
    assert batch.gt.voc_offsets is not None  # only `voc_steps` may hold this step
    # Rounding undoes the sums' own error, for which a whole number could be truncated by 1.
    return np.hstack([start + batch.gt.voc_offsets, start + sides]).round(9)


def _inclusive_corners(batch: LoadedBatch) -> Floats:
    """Convert to inclusive corners. A box that starts outside the image slides in, uncut."""
    start = np.maximum(batch.boxes[:, :2], 0)
    end = start + np.maximum(batch.boxes[:, 2:] - 1, 0)
    last = batch.for_corners(batch.transforms.image_wh)[:, :2] - 1
    return np.hstack([start, np.minimum(end, last)])


def _sliding_corners(batch: LoadedBatch) -> Floats:
    """Convert to corners. A box that starts outside the image slides in, uncut."""
    start = np.maximum(batch.boxes[:, :2], 0)
    end = start + np.maximum(batch.boxes[:, 2:], 0)
    return np.hstack([start, np.minimum(end, batch.for_corners(batch.transforms.image_wh)[:, :2])])


def _normalise(batch: LoadedBatch) -> Floats:
    start, sides = batch.boxes[:, :2], batch.boxes[:, 2:]
    return np.hstack([start + sides / 2, sides]) / batch.for_corners(batch.transforms.image_wh)


_TENS = np.array([10**power for power in range(16)], np.float64)


def six_digits(values: Floats) -> Floats:
    """Return the values as they are after being written with `%g` and read again.

    This is what YOLO's label files do to a box. Most values are rounded by arithmetic, for speed.
    """
    values = values.astype(np.float64)
    powers = np.fmax(np.fmin(5 - np.floor(np.log10(np.abs(values))), len(_TENS) - 1), 0)
    scales = _TENS[powers.astype(np.intp)]
    scaled = values * scales
    digits = np.rint(scaled)
    rounded: Floats = digits / scales
    # Near a half, the product's own rounding could decide, so those few really go through text.
    plain = (np.abs(scaled - digits) < 0.499999) & (np.abs(scaled) >= 1e5) & (np.abs(scaled) < 1e6)
    rounded[~plain] = [float(f"{value:g}") for value in values[~plain].tolist()]
    return rounded


def _too_small(batch: LoadedBatch) -> RowMask:
    return _any_in_row(batch.transforms.image_wh < batch.loader.min_side)


def _reject_image(batch: LoadedBatch) -> Floats:
    """Skip the images that YOLO takes for corrupt, and drop their objects. No box changes."""
    values, tolerance = batch.boxes, batch.loader.tolerance
    least = np.array([-tolerance, -tolerance, 0, 0], values.dtype)
    batch.stray |= batch.kept & _any_in_row((values < least) | (values > 1 + tolerance))
    batch.skip(batch.gt.images_with(batch.stray), _STRAY)
    batch.skip(_too_small(batch), _SMALL)
    batch.drop(batch.skips[batch.gt.object_images] > 0, REJECTED)
    return values


def _around_centres(centred: Floats) -> Floats:
    centres, halves = centred[:, :2], centred[:, 2:] / 2
    return np.hstack([centres - halves, centres + halves])


def _letterbox(batch: LoadedBatch) -> Floats:
    drawn = _around_centres(batch.boxes) * batch.for_corners(batch.transforms.drawn_wh)
    return drawn + batch.for_corners(batch.transforms.pad_xy)


def _normalise_to_canvas(batch: LoadedBatch) -> Floats:
    batch.centred = centred_on_canvas(batch.boxes, batch.for_corners(batch.transforms.padded_wh))
    return batch.centred


_CHANGES: dict[Step, Callable[[LoadedBatch], Any]] = {
    "float32": lambda b: b.boxes.astype(np.float32),
    "float64": lambda b: b.boxes.astype(np.float64),
    "six-digits": lambda b: six_digits(b.boxes),
    "truncate": lambda b: np.trunc(b.boxes),
    "corners": lambda b: to_corners(b.boxes),
    "inclusive-corners": _inclusive_corners,
    "sliding-corners": _sliding_corners,
    "voc-corners": _voc_corners,
    "minus-one": lambda b: b.boxes - 1,
    "sides": lambda b: np.hstack([b.boxes[:, :2], _sides(b)]),
    "scan-as-ultralytics": partial(_scan, "ultralytics"),
    "scan-as-yolov5": partial(_scan, "yolov5"),
    "clip-to-image": lambda b: b.boxes.clip(0, b.for_corners(b.transforms.image_wh)),
    "clip-to-resized": lambda b: b.boxes.clip(0, b.for_corners(b.transforms.resized_wh)),
    "clip-to-canvas": lambda b: b.boxes.clip(0, b.for_corners(b.transforms.padded_wh - 1e-3)),
    "scale": lambda b: b.boxes * b.for_corners(b.transforms.scale_xy),
    "normalise": _normalise,
    "reject-image": _reject_image,
    "letterbox": _letterbox,
    "normalise-to-canvas": _normalise_to_canvas,
    "corners-on-canvas": lambda b: _around_centres(b.boxes * b.for_corners(b.transforms.padded_wh)),
}

_SKIPS: dict[Skip, tuple[Callable[[LoadedBatch], RowMask], str]] = {
    "no-annotations": (lambda b: b.gt.counts == 0, "it has no annotations"),
    "only-slivers": (
        lambda b: ~b.gt.images_with(~_any_in_row(b.source[:, 2:] <= 1)),
        "every box has a side of 1 px or less",
    ),
    "only-crowds": (
        lambda b: ~b.gt.images_with(~b.gt.crowd),
        "it has no object but crowds",
    ),
    "only-crowds-kept": (
        lambda b: ~b.gt.images_with(b.kept & ~b.gt.crowd),
        "no box but a crowd's is kept",
    ),
    "none-kept": (lambda b: ~b.gt.images_with(b.kept), "no box is kept"),
    "small-image": (_too_small, _SMALL),
}
SKIP_REASONS = [None, _SCANNED, _STRAY, *(reason for _, reason in _SKIPS.values())]


@dataclass(frozen=True)
class Loaded:
    """One image after the loader. Each array has a row for every object, dropped or not."""

    gt: GroundTruth
    transform: InputTransform
    boxes: Floats  # (N, 4) xyxy in input pixels
    centred: Floats  # the same as cx, cy, w, h, in fractions of the input
    reasons: NDArray[np.object_]  # why each object was dropped, or None
    skipped: str | None  # why training would pass over the whole image
    fatal: bool  # for that reason, training would not even start
    ignore_regions: RowMask  # crowds and the like, which can make anchors ignored

    @property
    def skip_sentence(self) -> str:
        """Say what becomes of an image that is `skipped`."""
        outcome = "refuses to start with this image" if self.fatal else "skips this whole image"
        return f"Training {outcome}, because {self.skipped}."

    @cached_property
    def kept(self) -> NDArray[np.intp]:
        return np.flatnonzero(~self.reasons.astype(np.bool_))


def load(gt: GroundTruth, transforms: TransformBatch, loader: Loader) -> Loaded:
    """Run the loader's steps on one image, and put their reasons into words."""
    batch, transform = (
        run_steps(GroundTruthBatch.of_image(gt), transforms, loader),
        transforms.first,
    )
    rejection = batch.rejections.get(0)
    if skipped := SKIP_REASONS[batch.skips[0]]:
        box = ", ".join(f"{value:g}" for value in gt.boxes_xywh[batch.stray][:1].ravel())
        skipped = skipped.format(
            min_side=loader.min_side, box=box, rejection=rejection and rejection.reason
        )
    limits = {"min_box_side": loader.min_box_side, "max_objects": loader.max_objects}
    worded = [each and each.format_map(limits) for each in DROP_REASONS]
    reasons = np.array(worded, np.object_)[batch.drops]
    fatal = rejection is not None and rejection.kind == "fatal"
    return Loaded(
        gt, transform, batch.boxes, batch.centred, reasons, skipped, fatal, batch.ignore_regions
    )
