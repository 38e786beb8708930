"""Augmentation as a list of transforms, and the batches that their samples go into."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta

from ...core.splits import Rows
from ..input_transform import Resize, rounded_up
from ..tables import Pixels, PixelsOrZero
from .base import Augmentation, Draws, Option, largest_in_batch, range_faults, resize_batches
from .samples import Samples, Values
from .transforms import (
    Context,
    Flip,
    MixUp,
    Mosaic,
    RandomAffine,
    RandomCrop,
    RandomResize,
    SingleImageTransform,
    Transform,
    ZoomOut,
)

_TRANSFORMS = Meta(max_length=24)
_MOST_REDRAWS = 100  # of a sample that the trainer discards
_BATCH_RESIZE_STEP = 32  # in MMDetection, whatever the network's strides
_MOST_ZOOMS = 4  # in one list, which keeps sizes far from overflowing


class Choice(Transform, frozen=True, tag="choice"):
    """Each sample goes through one of several lists of transforms."""

    options: Annotated[
        tuple[Annotated[tuple[SingleImageTransform, ...], _TRANSFORMS], ...],
        Meta(min_length=1, max_length=24),
    ]
    weights: tuple[Annotated[float, Meta(gt=0, le=1e6)], ...] = ()  # none means equal ones

    def apply(self, samples: Samples, context: Context) -> None:
        limits = np.cumsum(self.weights or [1] * len(self.options))
        drawn = np.searchsorted(
            limits / limits[-1], context.draws.rng.random(len(samples)), "right"
        )
        for number, transforms in enumerate(self.options):
            if (chosen := drawn == number).any():
                part = samples.only(chosen)
                for transform in transforms:
                    transform.apply(part, context)
                samples.replace(chosen, part)

    def faults(self, place: str) -> Iterator[str]:
        if self.weights and len(self.weights) != len(self.options):
            yield f"{place}.weights needs one value for each of its {len(self.options)} options."
        for number, transforms in enumerate(self.options):
            yield from _faults(transforms, f"{place}.options[{number}]")

    def describe(self) -> str:
        lists = (" and ".join(dict.fromkeys(t.describe() for t in own)) for own in self.options)
        return "either " + ", or ".join(dict.fromkeys(each or "nothing" for each in lists))


Transforms = Annotated[tuple[SingleImageTransform | Mosaic | MixUp | Choice, ...], _TRANSFORMS]


class Pipeline(Augmentation, frozen=True, tag="pipeline"):
    """A list of transforms, as in torchvision, detectron2 and MMDetection.

    The recipe's own resize comes last, unless one of the transforms resizes.
    """

    transforms: Transforms = ()
    closing_transforms: Transforms = ()  # take their place in the last `close_mosaic` epochs
    # The `resize.short` for which the sizes above are written. They follow it when it is changed.
    for_short: PixelsOrZero = 0
    group_by_orientation: bool = False  # a batch holds only wide images, or only tall ones
    # Whether anchors are also placed on the padding that an image gets from its batch.
    batch_padding: Literal["anchors", "no-anchors"] = "anchors"
    batch_resize: Annotated[tuple[Pixels, ...], Meta(max_length=2)] = ()  # a range of long sides

    def magnification(self, short: int, so_far: Sequence[Transform] = ()) -> float:
        """Return the factor for sizes in pixels, under a recipe with this `resize.short`.

        Args:
            so_far: The transforms up to the one that is meant. A crop of an image that is not yet
                resized keeps its size.
        """
        if so_far and all(isinstance(each, RandomCrop | Flip) for each in so_far):
            return 1
        return short / self.for_short if self.for_short else 1

    def spelled_out(self, resize: Resize) -> list[dict[str, Any]]:
        """Return the transforms as tables with every field, and with sizes for this input size."""
        transforms: Sequence[Transform] = self.transforms
        if not any(isinstance(each, RandomResize) for each in _flat(transforms)):
            moving = [k + 1 for k, each in enumerate(transforms) if not isinstance(each, Flip)]
            at = max(moving, default=0)
            transforms = (*transforms[:at], RandomResize(), *transforms[at:])
        return [
            _spelled_out(each, resize, self.magnification(resize.short, transforms[: number + 1]))
            for number, each in enumerate(transforms)
        ]

    def samples(self, draws: Draws, closed: bool) -> Samples:
        transforms: Sequence[Transform] = self.closing_transforms if closed else self.transforms
        if not any(isinstance(each, RandomResize) for each in _flat(transforms)):
            transforms = (*transforms, RandomResize())
        samples = self._through(transforms, draws, draws.images)
        for _ in range(_MOST_REDRAWS):
            if not (count := int(samples.rejected.sum())):
                break
            others = self._through(transforms, draws, draws.others(count))
            samples.replace(samples.rejected.copy(), others)
        return samples

    def _through(self, transforms: Sequence[Transform], draws: Draws, images: Rows) -> Samples:
        samples = draws.load(images)
        for number, transform in enumerate(transforms if len(images) else ()):
            so_far = partial(self._through, transforms[:number], draws)
            magnification = self.magnification(draws.resize.short, transforms[: number + 1])
            transform.apply(samples, Context(draws, magnification, so_far))
        return samples

    def batch_sizes(self, samples: Samples, draws: Draws) -> tuple[Values, Values]:
        count, multiple = len(samples), draws.resize.pad_multiple
        is_wide = (samples.sizes_wh[0] > samples.sizes_wh[1]) & self.group_by_orientation
        places = np.where(is_wide, np.cumsum(is_wide), np.cumsum(~is_wide)) - 1
        batches = 2 * (places // self.batch) + is_wide
        if self.batch_resize and count:
            samples.sizes_wh = largest_in_batch(rounded_up(samples.sizes_wh, multiple), batches)
            multiple = _BATCH_RESIZE_STEP
            factor = self.magnification(draws.resize.short)
            least, most = (round(self.batch_resize[end] * factor) for end in (0, -1))
            resize_batches(samples, draws, batches, (least, most), multiple)
        own_wh = rounded_up(samples.sizes_wh, multiple)
        batch_wh = largest_in_batch(own_wh, batches)
        return batch_wh if self.batch_padding == "anchors" else own_wh, batch_wh

    def wants_polygons(self, format: str) -> bool:
        transforms = _flat((*self.transforms, *self.closing_transforms))
        return any(isinstance(each, RandomCrop) and each.polygons for each in transforms)

    def faults(self) -> Iterator[str]:
        yield from range_faults(self, "augmentation", "batch_resize")
        yield from _faults(self.transforms, "augmentation.transforms")
        yield from _faults(self.closing_transforms, "augmentation.closing_transforms")

    def options(self) -> Iterator[Option]:
        def changes(transforms: Sequence[Transform]) -> dict[str, Any]:
            return {"augmentation.transforms": msgspec.to_builtins(transforms)}

        gentler = tuple(map(_with_less_scaling, self.transforms))
        if gentler != self.transforms:
            yield Option("Less scaling: half as far down", changes(gentler))
        if self.close_mosaic and any(isinstance(each, Mosaic) for each in self.transforms):
            yield Option("No mosaic", changes(self.closing_transforms))

    def describe(self) -> list[str]:
        words = [each.describe() for each in self.transforms]
        return [each for each in words if each != "resize"] + ["multi-scale batches"] * bool(
            self.batch_resize
        )


def _flat(transforms: Sequence[Transform]) -> Iterator[Transform]:
    for each in transforms:
        yield each
        for option in each.options if isinstance(each, Choice) else ():
            yield from option


def _spelled_out(transform: Transform, resize: Resize, magnification: float) -> dict[str, Any]:
    table: dict[str, Any] = {"type": transform.__struct_config__.tag}
    for field, value in msgspec.structs.asdict(transform).items():
        table[field] = list(value) if isinstance(value, tuple) else value
    if not table.get("mode", "").startswith("relative"):
        for field in {"short", "long", "size", "border"} & table.keys():
            table[field] = [round(side * magnification) for side in table[field]]
    if isinstance(transform, RandomResize):
        table |= {"short": table["short"] or [resize.short], "long": table["long"] or [resize.long]}
        table["keep_ratio"] &= resize.fit != "stretch"
    if isinstance(transform, Choice):
        table["options"] = [
            [_spelled_out(each, resize, magnification) for each in own] for own in transform.options
        ]
    return table


def _faults(transforms: Sequence[Transform], place: str) -> Iterator[str]:
    for kind, most in ((Mosaic, 1), (MixUp, 1), (ZoomOut, _MOST_ZOOMS)):
        if sum(isinstance(each, kind) for each in _flat(transforms)) > most:
            name = kind.__struct_config__.tag
            yield f'{place} can have at most {most} of the type "{name}". Remove the others.'
    for number, each in enumerate(transforms):
        yield from each.faults(f"{place}[{number}]")


def _with_less_scaling(transform: Transform) -> Transform:
    """Move the least size that a transform can give halfway to the whole size."""
    replace = msgspec.structs.replace
    match transform:
        case RandomResize(jitter=(least, most)) if least < 1:
            return replace(transform, jitter=((least + min(1, most)) / 2, most))
        case RandomResize(short=shorts, long=longs) if len(shorts) > 1 >= len(longs):
            middle = (min(shorts) + max(shorts)) // 2
            larger = [each for each in shorts if each >= middle]
            return replace(
                transform, short=(middle, max(shorts)) if len(shorts) == 2 else (*larger,)
            )
        case RandomAffine(scale=(least, most)) if least < 1:
            return replace(transform, scale=((least + min(1, most)) / 2, most))
        case ZoomOut(sides=(least, most)):
            return replace(transform, sides=(least, (least + most) / 2))
        case Choice(options=options):
            return replace(
                transform, options=tuple((*map(_with_less_scaling, o),) for o in options)
            )
    return transform
