"""The augmentation of Ultralytics and of YOLOv5. The fields have those trainers' own names."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal

import numpy as np
from msgspec import Meta

from ...core.splits import RowMask, Rows
from ..input_transform import TransformBatch, rounded_up
from ..tables import Margin, Share
from .base import (
    MAX_EPOCHS,
    Augmentation,
    BatchSize,
    Draws,
    Option,
    largest_in_batch,
    quadrants,
    range_faults,
    resize_batches,
)
from .polygons import Polygons
from .samples import (
    CROPPED_OUT,
    KEPT,
    SHRUNK,
    TOO_THIN,
    Samples,
    Values,
    area_of,
    box_around,
    from_origin,
    intersection,
    is_upright,
)

Factor = Annotated[float, Meta(ge=0.01, le=16)]
# Not `tuple[Factor, Factor]`: msgspec 0.23 crashes on a union of that and a constrained number.
Factors = Annotated[tuple[Factor, ...], Meta(min_length=2, max_length=2)]

_LEAST_SHARE_OF_POLYGON = 0.01  # takes the place of `min_area` where there are polygons
_MOST_COVERED = 0.3  # of an object, by one that is pasted
_CUTMIX_TRIES = 3
_CUTMIX_LEAST_SHARE = 0.1  # of a box, that must lie in the patch
_PASTED_AT_ONCE = 1024
_PAIRS_AT_ONCE = _PASTED_AT_ONCE**2
_LESS_SCALE = 0.2


class YoloAugmentation(Augmentation, frozen=True):
    """What the two trainers share."""

    batch: BatchSize = 16
    epochs: Annotated[int, Meta(ge=1, le=MAX_EPOCHS)] = 100
    mosaic: Share = 1
    mixup: Share = 0
    copy_paste: Share = 0
    degrees: Annotated[float, Meta(ge=0, le=360)] = 0
    translate: Share = 0.1
    # The factor is from 1 − scale to 1 + scale, unless a least and a most are given.
    scale: Share | Factors = 0.5
    shear: Annotated[float, Meta(ge=0, lt=90)] = 0
    perspective: Annotated[float, Meta(ge=0, le=0.01)] = 0
    fliplr: Share = 0.5
    flipud: Share = 0
    multi_scale: Share = 0
    rect: bool = False
    polygons: Literal["yolo-labels", "always", "never"] = "yolo-labels"
    # After the warp, a box stays if it passes these three limits.
    min_side: Margin = 2
    max_aspect: Annotated[float, Meta(gt=1, le=1e6)] = 100
    min_area: Share = 0.1  # the share of it that is left

    # The points to which a polygon is resampled in the warp, or 0 if all of its area counts.
    outline_points: ClassVar[int]

    @property
    def scale_range(self) -> tuple[float, float]:
        if isinstance(self.scale, tuple):
            return self.scale[0], self.scale[1]
        return 1 - self.scale, 1 + self.scale

    @property
    def closes(self) -> bool:
        return bool(self.close_mosaic and self.mosaic and not self.rect)

    def wants_polygons(self, format: str) -> bool:
        return self.polygons == "always" or (self.polygons, format) == ("yolo-labels", "yolo")

    def order(self, sizes_wh: Values, rng: np.random.Generator) -> Rows:
        if self.rect:
            return np.argsort(sizes_wh[1] / sizes_wh[0], kind="stable")
        return super().order(sizes_wh, rng)

    def faults(self) -> Iterator[str]:
        return range_faults(self, "augmentation", "scale")

    def notes(self, has_polygons: bool) -> Iterator[str]:
        if self.rect and self.mosaic:
            yield "With rect, the trainer turns mosaic, mixup and cutmix off."
        if self.copy_paste and not has_polygons:
            yield "copy_paste has no effect, because the trainer is given no polygons."

    def options(self) -> Iterator[Option]:
        if self.scale_range[0] < 1 - _LESS_SCALE:
            yield Option(f"Less scaling: scale {_LESS_SCALE}", {"augmentation.scale": _LESS_SCALE})
        if self.mosaic and not self.rect:
            yield Option("No mosaic", {"augmentation.mosaic": 0})

    def describe(self) -> list[str]:
        mixes = () if self.rect else ("mosaic", "mixup", "cutmix")
        shown = (*mixes, "copy_paste", "scale", "translate", "degrees", "shear", "perspective")
        values = {name: getattr(self, name, 0) for name in (*shown, "fliplr", "flipud")}
        values |= {"multi_scale": self.multi_scale}
        words = [
            f"{name} {' to '.join(f'{each:g}' for each in np.ravel(value))}"
            for name, value in values.items()
            if value
        ]
        return words + ["rect"] * self.rect

    def batch_sizes(self, samples: Samples, draws: Draws) -> tuple[Values, Values]:
        if self.multi_scale:
            side, stride = draws.resize.long, max(32, draws.stride)
            sides = (
                max(stride, int(side * (1 - self.multi_scale))),
                int(side * (1 + self.multi_scale)),
            )
            resize_batches(samples, draws, np.arange(len(samples)) // self.batch, sides, stride)
        return samples.sizes_wh, samples.sizes_wh

    def _load(self, draws: Draws, images: Rows) -> Samples:
        """Load images with their long side at imgsz, and no padding."""
        samples = draws.load(images)
        resized_wh = TransformBatch.of(draws.resize, samples.sizes_wh.T).resized_wh.T
        samples.move(resized_wh / samples.sizes_wh)
        samples.sizes_wh = resized_wh
        return samples

    def _input_sizes(self, draws: Draws, images: Rows) -> Values:
        """Return the (2, N) sizes of the samples: square, or else the least that holds a batch."""
        side = draws.resize.long
        if not self.rect:
            return np.full((2, len(images)), side)
        sizes_wh = draws.load(images).sizes_wh
        batches = np.arange(len(images)) // self.batch
        shares = largest_in_batch(sizes_wh / sizes_wh.max(axis=0), batches)
        return rounded_up(shares * side, max(32, draws.stride))

    def _mosaic(self, draws: Draws, images: list[Rows]) -> Samples:
        """Lay four lots of images around random centres, on canvases of twice imgsz."""
        side, count = draws.resize.long, len(images[0])
        margin = (side + 1) // 2
        y, x = (draws.rng.uniform(margin, 2 * side - margin, count) // 1 for _ in "yx")
        first, *rest = parts = [self._load(draws, own) for own in images]
        quadrants(np.stack([x, y]), parts)
        first.overlay(rest, np.arange(count))
        first.set_canvas(np.array([[2 * side], [2 * side]]))
        return first

    def _warp(self, samples: Samples, draws: Draws, sizes_wh: Values, polygons: bool) -> None:
        """Apply the random affine and perspective warp, and then the trainer's filter of boxes."""
        matrices, factors = self._draw_matrices(draws, samples.sizes_wh, sizes_wh)
        boxes, outlines = samples.boxes, draws.polygons if polygons else None
        whole_areas = area_of(boxes.xyxy) * samples.of_boxes(factors**2)
        # A box at the edge of a mosaic has been cut already.
        canvases, is_mosaic = (
            samples.of_boxes(samples.sizes_wh),
            samples.sizes_wh[0] > draws.resize.long,
        )
        at_edge = ((boxes.xyxy[:2] <= 0) | (boxes.xyxy[2:] >= canvases)).any(axis=0)
        is_whole = (whole_areas > 0) & ~(at_edge & samples.of_boxes(is_mosaic))
        remains = [*self._remains(samples, outlines, matrices, sizes_wh)] if outlines else []
        samples.project(matrices)
        whole_sides = boxes.sides
        for rows, xyxy in remains:
            boxes.xyxy[:, rows] = xyxy
        samples.set_canvas(sizes_wh)

        least_share = min(self.min_area, _LEAST_SHARE_OF_POLYGON) if outlines else self.min_area
        sides = boxes.sides
        shrunk, thin = self._too_small(sides)
        lost = shrunk | thin | ~(sides[0] * sides[1] > least_share * whole_areas)
        # A box that would have passed if it were whole is lost to the crop.
        for fate, even_whole in zip((SHRUNK, TOO_THIN), self._too_small(whole_sides), strict=True):
            boxes.lose(lost & even_whole & is_whole, fate)
        boxes.lose(lost, CROPPED_OUT)

    def _remains(
        self, samples: Samples, polygons: Polygons, matrices: Values, sizes_wh: Values
    ) -> Iterator[tuple[Rows, Values]]:
        """Yield some boxes' rows, and the boxes around what a warp leaves of their polygons."""
        boxes, canvases = samples.boxes, samples.of_boxes(from_origin(sizes_wh))
        around = box_around(samples.of_boxes(matrices), boxes.xyxy)
        in_view = intersection(around, canvases)
        doubtful = area_of(in_view) > 0
        if not (points := self.outline_points) and is_upright(matrices):
            doubtful &= (in_view != around).any(axis=0)
        clips = samples.layers.clips.take(boxes.layers, axis=1)
        clipped = (np.abs(boxes.xyxy - clips) < 0.01).any(axis=0)
        for clamps in (False, True):
            for rows, outlines in polygons.on_canvas(samples, doubtful & (clipped == clamps)):
                # Ultralytics resamples a polygon before the mosaic clips it, and YOLOv5 afterwards.
                own = outlines.clamped(clips[:, rows], not points) if clamps else outlines
                own = own.projected(matrices.take(boxes.samples[rows], axis=2))
                yield rows, own.boxes_within(canvases[:, rows], points)

    def _too_small(self, sides: Values) -> tuple[RowMask, RowMask]:
        """Return which boxes fail the limit on their sides, and which that on their aspect."""
        short, long = np.minimum(*sides), np.maximum(*sides)
        return ~(short > self.min_side), ~(long < self.max_aspect * short)

    def _draw_matrices(self, draws: Draws, old_wh: Values, new_wh: Values) -> tuple[Values, Values]:
        """Return (3, 3, N) matrices from the old canvases to the new, and their scale factors."""
        count = old_wh.shape[1]

        def within(limit: float) -> Values:
            return np.asarray(draws.rng.uniform(-limit, limit, count))

        centre, tilt, turn, shear, place = np.tile(np.eye(3), (5, count, 1, 1))
        centre[:, :2, 2] = -old_wh.T / 2
        tilt[:, 2, 0], tilt[:, 2, 1] = within(self.perspective), within(self.perspective)
        angles = np.radians(within(self.degrees))
        factors = np.asarray(draws.rng.uniform(*self.scale_range, count))
        turn[:, 0, 0] = turn[:, 1, 1] = factors * np.cos(angles)
        turn[:, 0, 1] = factors * np.sin(angles)
        turn[:, 1, 0] = -turn[:, 0, 1]
        shear[:, 0, 1], shear[:, 1, 0] = (np.tan(np.radians(within(self.shear))) for _ in "xy")
        place[:, 0, 2], place[:, 1, 2] = ((0.5 + within(self.translate)) * own for own in new_wh)
        return (place @ shear @ turn @ tilt @ centre).transpose(1, 2, 0), factors

    def _paste(self, samples: Samples, draws: Draws, sources: Samples, onto: Rows) -> None:
        """Copy some of the objects of each of `sources` onto a sample, where they cover little."""
        present = samples.by_sample(samples.boxes.kept)
        chosen = [
            own[
                self._to_paste(draws, sources.boxes.xyxy[:, own], samples.boxes.xyxy[:, present[k]])
            ]
            for own, k in zip(sources.by_sample(sources.boxes.kept), onto.tolist(), strict=True)
            if len(own) and len(present[k])
        ]
        sources.boxes = sources.boxes.take(np.concatenate([np.arange(0), *chosen]))
        sources.layers.pasted[:] = True
        samples.overlay([sources], onto)

    def _to_paste(self, draws: Draws, offered: Values, present: Values) -> Rows:
        """Choose among the (4, N) boxes that are offered for one sample."""
        raise NotImplementedError

    def _paste_mirrored(self, samples: Samples, draws: Draws) -> None:
        everything = np.ones(len(samples), np.bool_)
        mirrored = samples.only(everything)
        mirrored.flip(0, everything)
        self._paste(samples, draws, mirrored, np.arange(len(samples)))

    def _flip(self, samples: Samples, draws: Draws) -> None:
        samples.flip(1, draws.chance(self.flipud, len(samples)))
        samples.flip(0, draws.chance(self.fliplr, len(samples)))


class UltralyticsAugmentation(YoloAugmentation, frozen=True, tag="ultralytics"):
    """As ultralytics 8.4.190 trains YOLOv8 and its successors."""

    close_mosaic: Annotated[int, Meta(ge=0, le=MAX_EPOCHS)] = 10
    cutmix: Share = 0
    copy_paste_mode: Literal["flip", "mixup"] = "flip"

    outline_points = 0

    def samples(self, draws: Draws, closed: bool) -> Samples:
        count, mixes = len(draws.images), not (closed or self.rect)
        sizes_wh = self._input_sizes(draws, draws.images)

        def others(probability: float, pastes: bool = True) -> tuple[Samples, Rows]:
            onto = np.flatnonzero(draws.chance(probability, count))
            return warped(draws.others(len(onto)), sizes_wh[:, onto], pastes and not closed), onto

        def warped(images: Rows, sizes_wh: Values, pastes: bool) -> Samples:
            chosen = draws.chance(self.mosaic * mixes, len(images))
            samples = self._mosaic_of(draws, images, chosen)
            pastes = pastes and bool(self.copy_paste and draws.polygons)
            if pastes and self.copy_paste_mode == "flip":
                self._paste_mirrored(samples, draws)
            self._warp(samples, draws, sizes_wh, polygons=True)
            if pastes and self.copy_paste_mode == "mixup":
                hosts = np.flatnonzero(samples.count(samples.boxes.kept))
                onto = hosts[draws.chance(self.copy_paste, len(hosts))]
                sources = warped(draws.others(len(onto)), sizes_wh[:, onto], pastes=False)
                self._paste(samples, draws, sources, onto)
            return samples

        samples = warped(draws.images, sizes_wh, pastes=not closed)
        if mixes and self.mixup:
            _blend(samples, *others(self.mixup))
        if mixes and self.cutmix:
            _cut_in(samples, draws, *others(self.cutmix))
        self._flip(samples, draws)
        return samples

    def _mosaic_of(self, draws: Draws, images: Rows, chosen: RowMask) -> Samples:
        """Make a mosaic of each chosen image, which lies at its top left, and load the rest."""
        if not chosen.any():
            return self._load(draws, images)
        count = int(chosen.sum())
        mosaics = self._mosaic(draws, [images[chosen], *(draws.others(count) for _ in range(3))])
        if chosen.all():
            return mosaics
        samples = self._load(draws, images)
        samples.replace(chosen, mosaics)
        return samples

    def _to_paste(self, draws: Draws, offered: Values, present: Values) -> Rows:
        covered = _most_covered(offered, present)
        fitting = np.argsort(covered, kind="stable")[: np.count_nonzero(covered < _MOST_COVERED)]
        return fitting[: round(self.copy_paste * len(fitting))]


class Yolov5Augmentation(YoloAugmentation, frozen=True, tag="yolov5"):
    """As YOLOv5 trains. Only a mosaic has polygons, mixup and copy-paste."""

    outline_points = 1000

    def samples(self, draws: Draws, closed: bool) -> Samples:
        count = len(draws.images)
        chosen = draws.chance(self.mosaic * (not (closed or self.rect)), count)
        if chosen.all():
            samples = self._mixed_mosaics(draws, draws.images)
        else:
            samples = self._letterboxed(draws)
            if chosen.any():
                samples.replace(chosen, self._mixed_mosaics(draws, draws.images[chosen]))
        self._flip(samples, draws)
        return samples

    def _letterboxed(self, draws: Draws) -> Samples:
        samples, sizes_wh = self._load(draws, draws.images), self._input_sizes(draws, draws.images)
        factors = (sizes_wh / samples.sizes_wh).min(axis=0)
        samples.move(factors, (sizes_wh - np.rint(samples.sizes_wh * factors)) / 2)
        samples.sizes_wh = sizes_wh
        self._warp(samples, draws, sizes_wh, polygons=False)
        return samples

    def _mixed_mosaics(self, draws: Draws, images: Rows) -> Samples:
        samples = self._warped_mosaics(draws, images)
        if self.mixup:
            onto = np.flatnonzero(draws.chance(self.mixup, len(images)))
            _blend(samples, self._warped_mosaics(draws, draws.others(len(onto))), onto)
        return samples

    def _warped_mosaics(self, draws: Draws, images: Rows) -> Samples:
        four = np.stack([images, *(draws.others(len(images)) for _ in range(3))])
        samples = self._mosaic(draws, list(draws.rng.permuted(four, axis=0)))
        # A box that is outside stays as a line on the border, which a rotation makes a box again.
        samples.boxes.fates[samples.boxes.fates == CROPPED_OUT] = KEPT
        if self.copy_paste and draws.polygons:
            self._paste_mirrored(samples, draws)
        self._warp(samples, draws, np.full((2, len(images)), draws.resize.long), polygons=True)
        return samples

    def _to_paste(self, draws: Draws, offered: Values, present: Values) -> Rows:
        """Try some at random. Each must also leave those that were pasted before it in view."""
        count = offered.shape[1]
        tried = draws.rng.permutation(count)[: round(self.copy_paste * count)]
        pasted = tried[:0]
        for start in range(0, len(tried), _PASTED_AT_ONCE):
            lot = tried[start : start + _PASTED_AT_ONCE]
            boxes = offered[:, lot]
            fits = _most_covered(boxes, np.hstack([present, offered[:, pasted]])) < _MOST_COVERED
            hides = np.tril(_share_inside(boxes[:, None], boxes[..., None]) >= _MOST_COVERED, -1)
            for box in np.flatnonzero(hides.any(axis=1) & fits):
                fits[box] = not (hides[box] & fits).any()
            pasted = np.concatenate([pasted, lot[fits]])
        return pasted


def _share_inside(boxes: Values, patches: Values) -> Values:
    return np.asarray(area_of(intersection(boxes, patches)) / (area_of(boxes) + 1e-7))


def _most_covered(covers: Values, boxes: Values) -> Values:
    """Return for each of (4, N) covers the largest share of any of the boxes that it hides."""
    parts = np.array_split(covers, 1 + covers.shape[1] * boxes.shape[1] // _PAIRS_AT_ONCE, axis=1)
    shares = (_share_inside(boxes[:, None, :], part[:, :, None]).max(axis=1) for part in parts)
    return np.concatenate(list(shares))


def _blend(samples: Samples, others: Samples, onto: Rows) -> None:
    """Mixup: both samples show at half strength, and keep all their boxes."""
    others.layers.opacities /= 2
    samples.overlay([others], onto)


def _cut_in(samples: Samples, draws: Draws, others: Samples, onto: Rows) -> None:
    """Cutmix: a patch of another sample goes where it hides no object, if it brings one along."""
    count, rng, sizes_wh = len(onto), draws.rng, others.sizes_wh
    hosts = samples.only(np.isin(np.arange(len(samples)), onto))
    patches, free = np.zeros((_CUTMIX_TRIES, 4, count)), np.zeros((_CUTMIX_TRIES, count), np.bool_)
    for patch, is_free in zip(patches, free, strict=True):
        halves = sizes_wh * np.sqrt(1 - rng.random(count)) // 2
        centres = np.stack([rng.integers(0, side) for side in sizes_wh])
        patch[:] = intersection(
            np.vstack([centres - halves, centres + halves]), from_origin(sizes_wh)
        )
        hidden = area_of(intersection(hosts.boxes.xyxy, hosts.of_boxes(patch))) > 0
        is_free[:] = hosts.count(hidden & hosts.boxes.kept) == 0
    drawn = (free.cumsum(axis=0) > rng.integers(0, free.sum(axis=0).clip(min=1))).argmax(axis=0)
    patch = patches[drawn, :, np.arange(count)].T

    has_polygons = (hosts.count(hosts.boxes.kept) > 0) & bool(draws.polygons)
    least = others.of_boxes(np.where(has_polygons, _LEAST_SHARE_OF_POLYGON, _CUTMIX_LEAST_SHARE))
    others.boxes.lose(_share_inside(others.boxes.xyxy, others.of_boxes(patch)) < least, CROPPED_OUT)
    others.clip_to(patch)
    used = free.any(axis=0) & (others.count(others.boxes.kept) > 0)
    samples.overlay([others.only(used)], onto[used])
