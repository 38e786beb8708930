"""The transforms of a pipeline, as torchvision, detectron2 and MMDetection have them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
from msgspec import Meta
from msgspec.structs import fields, force_setattr, replace
from numpy.typing import ArrayLike

from ...core.splits import RowMask, Rows
from ..input_transform import TransformBatch
from ..tables import Margin, Part, Pixels, Share
from .base import Draws, quadrants, range_faults
from .samples import (
    CROPPED_OUT,
    SHRUNK,
    Samples,
    Values,
    area_of,
    from_origin,
    intersection,
)

Factor = Annotated[float, Meta(ge=0.01, le=16)]
Factors = tuple[Factor, Factor]
Sides = Annotated[tuple[Pixels, ...], Meta(max_length=1024)]
Side = Annotated[float, Meta(gt=0, le=16_384)]
Place = Annotated[float, Meta(ge=0, le=2)]
Border = Annotated[int, Meta(ge=-8192, le=8192)]

_MOST_ROUNDS = 50  # of an IoU crop. Upstream it tries for ever; here the image is then left whole
_TRIED_AT_ONCE = 512  # boxes, each against all of its image's crops
_MIXUP_TRIES = 15  # to draw an image that has a box


@dataclass(frozen=True)
class Context:
    """What a transform needs beside its samples."""

    draws: Draws
    magnification: float  # of every size in pixels, where the recipe's input has been changed
    so_far: Callable[[Rows], Samples]  # other images, after the transforms before this one

    def pixels(self, sizes: ArrayLike) -> Values:
        """Return sizes as an (N, 1) column, at the recipe's input size."""
        exact = np.reshape(sizes, (-1, 1)) * self.magnification
        return np.asarray(np.rint(exact).clip(min=1), np.int64)


class Transform(Part, frozen=True, tag_field="type", omit_defaults=True):
    """One step of a pipeline."""

    ranges: ClassVar[tuple[str, ...]] = ()  # its fields that give a least and a most

    def __post_init__(self) -> None:
        # `omit_defaults` goes by identity, and equal transforms must be written alike.
        for field in fields(self):
            if getattr(self, field.name) == field.default:
                force_setattr(self, field.name, field.default)

    def apply(self, samples: Samples, context: Context) -> None:
        raise NotImplementedError

    def faults(self, place: str) -> Iterator[str]:
        return range_faults(self, place, *self.ranges)

    def describe(self) -> str:
        return str(self.__struct_config__.tag)


class Flip(Transform, frozen=True, tag="flip"):
    """Mirror the sample, with the probability `p`."""

    p: Share = 0.5
    direction: Literal["horizontal", "vertical"] = "horizontal"

    def apply(self, samples: Samples, context: Context) -> None:
        chosen = context.draws.chance(self.p, len(samples))
        samples.flip(int(self.direction == "vertical"), chosen, context.draws.last_pixel)

    def describe(self) -> str:
        return f"{self.direction} flip"


class RandomResize(Transform, frozen=True, tag="resize"):
    """Resize as the recipe does, but to sizes that are drawn. With `jitter` it is LSJ's resize."""

    short: Sides = ()  # none means the recipe's own
    long: Sides = ()
    sampling: Literal["choice", "range"] = "choice"
    jitter: Factors = (1, 1)  # a factor for both sides
    whole_target: bool = False  # the jittered sides are cut to whole pixels, as in MMDetection
    keep_ratio: bool = True  # if not, `long` is the width and `short` the height

    ranges = ("jitter",)

    def apply(self, samples: Samples, context: Context) -> None:
        resize, rng, count = context.draws.resize, context.draws.rng, len(samples)
        shorts, longs = (
            context.pixels(own)[:, 0] if own else np.array([default])
            for own, default in ((self.short, resize.short), (self.long, resize.long))
        )
        short: Values
        long: Values
        if self.sampling == "range":
            long, short = (rng.integers(own.min(), own.max() + 1, count) for own in (longs, shorts))
        else:
            pairs = np.stack(np.broadcast_arrays(shorts, longs))
            short, long = pairs[:, rng.integers(0, pairs.shape[1], count)]
        if self.jitter != (1, 1):
            factors = rng.uniform(*self.jitter, count)
            short, long = (
                np.maximum(own * factors // 1, 1) if self.whole_target else own * factors
                for own in (short, long)
            )
        resize = resize if self.keep_ratio else replace(resize, fit="stretch")
        transforms = TransformBatch.of(resize, samples.sizes_wh.T, (short, long))
        samples.move(transforms.scale_xy.T, transforms.pad_xy.T)
        letterboxed = resize.letterbox != "none"
        samples.sizes_wh = (transforms.padded_wh if letterboxed else transforms.resized_wh).T.copy()

    def faults(self, place: str) -> Iterator[str]:
        yield from super().faults(place)
        lengths = {len(self.short), len(self.long)} - {0, 1}
        if self.sampling == "choice" and len(lengths) > 1:
            yield f"{place}.long needs one value, or one for each of {place}.short."

    def describe(self) -> str:
        if self.jitter != (1, 1):
            return "scale jitter {:g} to {:g}".format(*self.jitter)
        return "multi-scale resize" if len({*self.short}) > 1 else "resize"


class RandomCrop(Transform, frozen=True, tag="crop"):
    """`size` is a width and a height, in pixels or as fractions of the image.

    For `absolute-range` it is the least and the most of either side, and for `relative-range` the
    least width and height.
    """

    size: tuple[Side, Side]
    mode: Literal["absolute", "absolute-range", "relative", "relative-range"] = "absolute"
    one_offset: bool = False  # one draw places the crop along both axes, as in LSJ
    allow_empty: bool = True  # if not, a crop without a box is discarded for another image
    polygons: bool = False  # boxes are taken from what is left of the polygons

    def apply(self, samples: Samples, context: Context) -> None:
        draws, count, old_wh = context.draws, len(samples), samples.sizes_wh
        sizes_wh = self._sizes(context, old_wh).clip(1, old_wh)
        if self.one_offset:
            rounding = np.floor if draws.resize.rounding == "floor" else np.rint
            origins = rounding((old_wh - sizes_wh) * draws.rng.random(count))
        else:
            y, x = (draws.rng.integers(0, room + 1) for room in (old_wh - sizes_wh)[::-1])
            origins = np.stack([x, y])
        samples.crop(origins, sizes_wh)
        boxes = samples.boxes
        if not self.allow_empty:
            samples.rejected |= samples.count(boxes.listed) == 0
        if self.polygons and draws.polygons:
            for rows, outlines in draws.polygons.on_canvas(samples, boxes.kept):
                clips = samples.layers.clips[:, boxes.layers[rows]]
                boxes.xyxy[:, rows] = outlines.boxes_within(clips)
            samples.set_canvas(sizes_wh)

    def _sizes(self, context: Context, old_wh: Values) -> Values:
        rng, count = context.draws.rng, old_wh.shape[1]
        if self.mode == "absolute":
            return np.broadcast_to(context.pixels(self.size), old_wh.shape)
        if self.mode == "absolute-range":
            least, most = context.pixels(self.size)
            h, w = (
                rng.integers(np.minimum(side, least), np.minimum(side, most) + 1)
                for side in old_wh[::-1]
            )
            return np.stack([w, h])
        w, h = self.size
        if self.mode == "relative-range":
            h, w = (rng.uniform(least, 1, count) for least in (h, w))
        return np.stack([old_wh[0] * w + 0.5, old_wh[1] * h + 0.5]).astype(np.int64)

    def faults(self, place: str) -> Iterator[str]:
        if self.mode.startswith("relative") and max(self.size) > 1:
            yield f"{place}.size holds fractions of the image in this mode. Give at most 1."
        if self.mode.startswith("absolute") and min(self.size) < 1:
            yield f'{place}.size is in pixels in this mode. For fractions, set mode = "relative".'
        if self.mode == "absolute-range":
            yield from range_faults(self, place, "size")

    def describe(self) -> str:
        return "random crop"


class Pad(Transform, frozen=True, tag="pad"):
    """Pad the right and the bottom to a width and a height, or without them to a square."""

    size: Annotated[tuple[Pixels, ...], Meta(max_length=2)] = ()

    def apply(self, samples: Samples, context: Context) -> None:
        least = context.pixels(self.size) if self.size else samples.sizes_wh.max(axis=0)
        samples.sizes_wh = np.maximum(samples.sizes_wh, least)


class ZoomOut(Transform, frozen=True, tag="zoom-out"):
    """Put the image somewhere on a larger canvas. MMDetection calls it `Expand`."""

    p: Share = 0.5
    sides: tuple[Annotated[float, Meta(ge=1, le=16)], Factor] = (1, 4)  # of the canvas, in images

    ranges = ("sides",)

    def apply(self, samples: Samples, context: Context) -> None:
        draws, old_wh = context.draws, samples.sizes_wh
        chosen, (exact_wh, places) = draws.chance(self.p, len(samples)), np.ones((2, *old_wh.shape))
        exact_wh[:, chosen] = draws.rng.uniform(*self.sides, chosen.sum())
        places[:, chosen] = draws.rng.random((2, chosen.sum()))
        exact_wh *= old_wh
        samples.sizes_wh = exact_wh.astype(np.int64)
        # torchvision places it within the rounded canvas, and MMDetection within the exact one.
        room = (samples.sizes_wh if draws.resize.rounding == "floor" else exact_wh) - old_wh
        samples.move(1, np.floor(room * places))


class IouCrop(Transform, frozen=True, tag="iou-crop"):
    """SSD's crop. It draws a least IoU, and tries crops until one has that IoU with the boxes.

    A box stays if its centre is in the crop. A least IoU of 1 leaves the image whole.
    """

    min_ious: Annotated[tuple[Share, ...], Meta(min_length=1, max_length=32)] = (
        *(0, 0.1, 0.3, 0.5, 0.7, 0.9, 1),
    )
    sides: tuple[Annotated[float, Meta(ge=0.01, le=1)], Share] = (0.3, 1)  # as fractions
    aspects: Factors = (0.5, 2)
    trials: Annotated[int, Meta(ge=1, le=100)] = 40
    boxes: Literal["any", "all"] = "any"  # must have that IoU: torchvision's, or MMDetection's

    ranges = ("sides", "aspects")

    def apply(self, samples: Samples, context: Context) -> None:
        rng, crops = context.draws.rng, from_origin(samples.sizes_wh)
        waiting = np.arange(len(samples))
        for _ in range(_MOST_ROUNDS):
            least = np.take(self.min_ious, rng.integers(0, len(self.min_ious), len(waiting)))
            waiting, least = waiting[least < 1], least[least < 1]
            if not len(waiting):
                break
            tried, good = self._draw_crops(samples.sizes_wh[:, waiting, None], rng)
            good &= self._suit_boxes(samples, waiting, least, tried)
            done = good.any(axis=1)
            crops[:, waiting[done]] = tried[:, done, good[done].argmax(axis=1)]
            waiting = waiting[~done]
        is_cropped = samples.of_boxes((crops != from_origin(samples.sizes_wh)).any(axis=0))
        outside = ~_centred_in(samples.boxes.xyxy, samples.of_boxes(crops))
        samples.boxes.lose(is_cropped & outside, CROPPED_OUT)
        samples.crop(crops[:2], crops[2:] - crops[:2])

    def _draw_crops(self, old_wh: Values, rng: np.random.Generator) -> tuple[Values, RowMask]:
        """Return (4, samples, trials) crops, and which of them have an allowed shape."""
        drawn = rng.random((old_wh.shape[1], self.trials, 4)).transpose(2, 0, 1).copy()
        sides = old_wh * (self.sides[0] + (self.sides[1] - self.sides[0]) * drawn[:2])
        if self.boxes == "any":
            sides = np.floor(sides)
            origins = np.floor((old_wh - sides) * drawn[2:])
        else:  # MMDetection draws from the room down to 1, where it means up from 0
            origins = old_wh - sides + (1 - old_wh + sides) * drawn[2:]
        crops = np.floor(np.concatenate([origins, origins + sides]))
        good = (sides[0] >= self.aspects[0] * sides[1]) & (sides[0] <= self.aspects[1] * sides[1])
        return crops, good & (area_of(crops) > 0)

    def _suit_boxes(self, samples: Samples, waiting: Rows, least: Values, crops: Values) -> RowMask:
        """Return which of the (4, waiting, trials) crops hold a box and have the least IoU."""
        boxes, places = samples.boxes, np.full(len(samples), -1)
        places[waiting] = np.arange(len(waiting))
        counted = boxes.kept if self.boxes == "any" else boxes.listed
        rows = np.flatnonzero(counted & (samples.of_boxes(places) >= 0))
        owners, xyxy = places[boxes.samples[rows]], boxes.xyxy[:, rows]
        # Most boxes are too small for even the smallest crop, and need no trial.
        areas = area_of(crops)
        small = area_of(xyxy) < (least * areas.min(axis=1))[owners]
        suit, fail = np.zeros((2, *areas.shape), np.bool_)
        if self.boxes == "all":
            suit[np.bincount(owners, minlength=len(waiting)) == 0] = True
            small = np.isin(owners, owners[small])
        owners, xyxy = owners[~small], xyxy[:, ~small, None]
        for start in range(0, len(owners), _TRIED_AT_ONCE):
            own, box = owners[start:][:_TRIED_AT_ONCE], xyxy[:, start:][:, :_TRIED_AT_ONCE]
            tried = crops.take(own, axis=1)
            shared = area_of(intersection(box, tried))
            reaches = shared >= least[own, None] * (area_of(box) + areas[own] - shared)
            which, trials = np.nonzero(_centred_in(box, tried) & reaches)
            suit[own[which], trials] = True
            if self.boxes == "all":
                which, trials = np.nonzero(~reaches)
                fail[own[which], trials] = True
        return np.asarray(suit & ~fail)

    def describe(self) -> str:
        return "IoU crop"


def _centred_in(boxes: Values, crops: Values) -> RowMask:
    # Rounded, since the loader's arithmetic can move a centre that is on a border by a hair.
    centres = ((boxes[:2] + boxes[2:]) / 2).round(3)
    return np.asarray(((crops[:2] < centres) & (centres < crops[2:])).all(axis=0))


def _fit_within(samples: Samples, size_wh: Values) -> None:
    factors = (size_wh / samples.sizes_wh).min(axis=0)
    samples.move(factors)
    samples.sizes_wh = (samples.sizes_wh * factors).clip(min=1).astype(np.int64)


class Mosaic(Transform, frozen=True, tag="mosaic"):
    """MMDetection's mosaic: four images, each within `size`, on a canvas of twice that."""

    size: tuple[Pixels, Pixels] = (640, 640)
    centre: tuple[Place, Place] = (0.5, 1.5)
    p: Share = 1

    ranges = ("centre",)

    def apply(self, samples: Samples, context: Context) -> None:
        draws, size_wh = context.draws, context.pixels(self.size)
        chosen = draws.chance(self.p, len(samples))
        count = int(chosen.sum())
        centres = np.stack([draws.rng.uniform(*self.centre, count) * side for side in size_wh]) // 1
        first, *rest = parts = [
            samples.only(chosen),
            *(context.so_far(draws.others(count)) for _ in range(3)),
        ]
        for part in parts:
            _fit_within(part, size_wh)
        quadrants(centres, parts)
        first.overlay(rest, np.arange(count))
        first.set_canvas(2 * size_wh)
        samples.replace(chosen, first)


class RandomAffine(Transform, frozen=True, tag="affine"):
    """MMDetection's affine warp, which turns and scales about the top left corner."""

    degrees: Annotated[float, Meta(ge=0, le=360)] = 10
    translate: Share = 0.1
    scale: Factors = (0.5, 1.5)
    shear: Annotated[float, Meta(ge=0, lt=90)] = 2
    # Added at each side of the canvas. After a mosaic it is usually minus half of its `size`.
    border: tuple[Border, Border] = (0, 0)

    ranges = ("scale",)

    def apply(self, samples: Samples, context: Context) -> None:
        rng, count = context.draws.rng, len(samples)
        border = np.rint(np.reshape(self.border, (2, 1)) * context.magnification)
        sizes_wh = (samples.sizes_wh + 2 * border).clip(min=1)
        turn, shear = np.tile(np.eye(3), (2, count, 1, 1))
        angles = np.radians(rng.uniform(-self.degrees, self.degrees, count))
        factors = rng.uniform(*self.scale, count)
        turn[:, 0, 0] = turn[:, 1, 1] = factors * np.cos(angles)
        turn[:, 1, 0] = factors * np.sin(angles)
        turn[:, 0, 1] = -turn[:, 1, 0]
        for row in (0, 1):
            shear[:, row, 1 - row] = np.tan(np.radians(rng.uniform(-self.shear, self.shear, count)))
        for row in (0, 1):
            shear[:, row, 2] = rng.uniform(-self.translate, self.translate, count) * sizes_wh[row]
        samples.project((shear @ turn).transpose(1, 2, 0))
        samples.set_canvas(sizes_wh)


class MixUp(Transform, frozen=True, tag="mixup"):
    """YOLOX's mixup: another image, jittered and perhaps mirrored, shows through."""

    size: tuple[Pixels, Pixels] = (640, 640)
    jitter: Factors = (0.5, 1.5)
    flip: Share = 0.5
    p: Share = 1
    augmented: bool = False  # the other image has been through the earlier transforms

    ranges = ("jitter",)

    def apply(self, samples: Samples, context: Context) -> None:
        draws, size_wh = context.draws, context.pixels(self.size)
        onto = np.flatnonzero(draws.chance(self.p, len(samples)))
        load = context.so_far if self.augmented else draws.load
        others = load(draws.others(len(onto)))
        for _ in range(_MIXUP_TRIES - 1):
            if not (empty := others.count(others.boxes.listed) == 0).any():
                break
            others.replace(empty, load(draws.others(int(empty.sum()))))
        factors = draws.rng.uniform(*self.jitter, len(onto))
        _fit_within(others, size_wh)
        others.move(factors)
        others.set_canvas((size_wh * factors).clip(min=1) // 1)
        others.flip(0, ~draws.chance(1 - self.flip, len(onto)))
        own_wh = samples.sizes_wh[:, onto]
        y, x = (
            draws.rng.integers(0, room.clip(min=1)) for room in (others.sizes_wh - own_wh)[::-1]
        )
        others.crop(np.stack([x, y]), own_wh)
        others.layers.opacities /= 2
        samples.overlay([others], onto)


class FilterBoxes(Transform, frozen=True, tag="filter"):
    """Drop the boxes that are not wider and higher than `min_size`."""

    min_size: tuple[Margin, Margin] = (1, 1)
    allow_empty: bool = True  # if not, a sample that loses every box is discarded for another image

    def apply(self, samples: Samples, context: Context) -> None:
        boxes, had = samples.boxes, samples.count(samples.boxes.listed) > 0
        small = boxes.sides <= np.reshape(self.min_size, (2, 1))
        limits = samples.of_boxes(samples.sizes_wh)
        at_edge = (boxes.xyxy[:2] <= 0) | (boxes.xyxy[2:] >= limits)
        boxes.lose(np.logical_or(*small & ~at_edge), SHRUNK)
        boxes.lose(np.logical_or(*small), CROPPED_OUT)
        if not self.allow_empty:
            samples.rejected |= had & (samples.count(boxes.listed) == 0)

    def describe(self) -> str:
        return f"boxes over {max(self.min_size):g} px"


SingleImageTransform = (
    Flip | RandomResize | RandomCrop | Pad | ZoomOut | IouCrop | RandomAffine | FilterBoxes
)
