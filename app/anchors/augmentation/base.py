"""What every kind of augmentation has, and what it draws its samples from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from ...core.splits import RowMask, Rows
from ..input_transform import Resize, rounded_up
from ..tables import Part
from .polygons import Polygons
from .samples import Samples, Values

MAX_EPOCHS = 10_000
BatchSize = Annotated[int, Meta(ge=1, le=4096)]


@dataclass(frozen=True)
class Draws:
    """The images of some batches of one epoch, and the random numbers for them."""

    images: Rows  # one for each sample
    load: Callable[[Rows], Samples]  # a sample for each image, in its own pixels
    rng: np.random.Generator
    resize: Resize
    stride: int  # the network's coarsest
    last_pixel: int = 0  # 1 where a box's far corner is inclusive
    polygons: Polygons | None = None  # if the trainer has them

    def others(self, count: int) -> Rows:
        """Draw the images that are mixed into `count` samples.

        Trainers draw each by itself. Here none is drawn twice, so that every image is offered
        equally often and few epochs give steady figures.
        """
        return self.rng.permutation(self.images)[:count]

    def of(self, images: Rows) -> "Draws":
        return replace(self, images=images)

    def chance(self, probability: float, count: int) -> RowMask:
        return self.rng.random(count) < probability


class Option(NamedTuple):
    """A gentler augmentation that is worth weighing, as changes to the recipe."""

    title: str
    changes: dict[str, Any]


class Augmentation(Part, frozen=True, tag_field="kind"):
    """The recipe's `[augmentation]`. Each kind is a subclass."""

    batch: BatchSize = 1
    epochs: Annotated[int, Meta(ge=1, le=MAX_EPOCHS)] = 1  # of the whole run
    close_mosaic: Annotated[int, Meta(ge=0, le=MAX_EPOCHS)] = 0  # the last epochs, without mosaic
    # The transforms of an imported config that move boxes, and that are left out here.
    not_modelled: Annotated[
        tuple[Annotated[str, Meta(max_length=100)], ...], Meta(max_length=40)
    ] = ()

    def samples(self, draws: Draws, closed: bool) -> Samples:
        """Make a sample of each of `draws.images`, at the size of the network's input."""
        raise NotImplementedError

    def batch_sizes(self, samples: Samples, draws: Draws) -> tuple[Values, Values]:
        """Put the samples into batches, which may resize them.

        Returns:
            Two (2, samples) sizes: the input over which anchors are placed, and that of the batch.
        """
        raise NotImplementedError

    def order(self, sizes_wh: Values, rng: np.random.Generator) -> Rows:
        """Return the order in which one epoch takes images of the given (2, N) sizes."""
        return rng.permutation(sizes_wh.shape[1])

    def wants_polygons(self, format: str) -> bool:
        """Return whether the trainer takes boxes from polygons, on a dataset of this format."""
        return False

    def faults(self) -> Iterator[str]:
        """Say what makes no sense, in sentences that name the field."""
        return iter(())

    def notes(self, has_polygons: bool) -> Iterator[str]:
        """Say which settings have no effect."""
        return iter(())

    def options(self) -> Iterator[Option]:
        return iter(())

    def describe(self) -> list[str]:
        """List what is done to an image, in a few words each."""
        raise NotImplementedError

    @property
    def closes(self) -> bool:
        """Whether the last epochs differ from the others."""
        return bool(self.close_mosaic)

    def is_closed(self, epoch: int, simulated: int) -> bool:
        """Return whether mosaic is off in an epoch. A longer simulation makes the run longer."""
        return epoch >= max(self.epochs, simulated) - self.close_mosaic


def range_faults(table: Part, prefix: str, *fields: str) -> Iterator[str]:
    for field in fields:
        if isinstance(values := getattr(table, field), tuple) and list(values) != sorted(values):
            yield f"{prefix}.{field} must run from the least to the most. Swap its values."


def quadrants(centres_xy: Values, parts: Sequence[Samples]) -> None:
    """Move four lots of samples to the top left, top right, bottom left and bottom right."""
    for part, before in zip(parts, ((1, 1), (0, 1), (1, 0), (0, 0)), strict=True):
        part.move(1, centres_xy - np.array(before)[:, None] * part.sizes_wh)


def resize_batches(
    samples: Samples, draws: Draws, batches: Rows, sides: tuple[int, int], stride: int
) -> None:
    """Stretch each batch so that its long side is a multiple of `stride`, drawn from `sides`."""
    drawn = draws.rng.integers(sides[0], sides[1] + stride, batches.max() + 1) // stride * stride
    factors = np.maximum(drawn[batches], stride) / samples.sizes_wh.max(axis=0)
    sizes_wh = np.where(
        factors == 1, samples.sizes_wh, rounded_up(samples.sizes_wh * factors, stride)
    )
    samples.move(sizes_wh / samples.sizes_wh)
    samples.sizes_wh = sizes_wh


def largest_in_batch(values: Values, batches: Rows) -> Values:
    """Return for each sample its batch's largest value, of (rows, samples) values."""
    largest = np.full((len(values), batches.max() + 1), values.min())
    for own, row in zip(largest, values, strict=True):
        np.maximum.at(own, batches, row)
    return largest[:, batches]
