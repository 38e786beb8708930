"""Batches, epoch after epoch, in an order that a seed decides."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Generic, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..core.splits import Rows
from .arguments import LoaderError, whole
from .samples import Samples

B = TypeVar("B")


@dataclass(eq=False, repr=False)
class Batches(Generic[B]):
    """Batches of a dataset's samples, as `Dataset.batches` and `detection_batches` return them.

    A `for` loop runs to the end of the epoch, and the next loop takes the next epoch. `next` gives
    one batch, and never runs out. `epoch` and `position` say where that batch will start, both from
    0; set them to resume.
    """

    samples: Samples[Any]
    size: int
    shuffle: bool
    seed: int
    draw: bool  # each image is drawn at random, with replacement
    limit: int | None  # only this many of the first images are used
    endless: bool  # a loop never ends, and batches stay full across epochs
    epoch: int = 0
    position: int = 0  # in images

    def __post_init__(self) -> None:
        self.size = whole(self.size, "The batch size")
        self.seed = whole(self.seed, "seed", 0)
        self.limit = None if self.limit is None else whole(self.limit, "limit", 0)

    @property
    def count(self) -> int:
        """The images in an epoch."""
        return len(self.samples.rows[: self.limit])

    def __len__(self) -> int:
        """The batches in an epoch."""
        return (self.count + self.size - 1) // self.size

    def __repr__(self) -> str:
        position = f"epoch {self.epoch:,}, position {self.position:,} of {self.count:,}"
        name = self.samples.selection.workspace.name
        return f"<Batches of {self.size:,} from {name!r}: {position}>"

    def __iter__(self) -> Iterator[B]:
        first = self.epoch
        while self.endless or (self.count and self.epoch == first):
            yield next(self)

    def __next__(self) -> B:
        if not (count := self.count):
            raise LoaderError("There is no image to make a batch of. Widen the filter or limit.")
        start = whole(self.epoch, "epoch", 0) * count + whole(self.position, "position", 0)
        size = self.size if self.endless else min(self.size, count - start % count)
        epochs, positions = np.divmod(np.arange(start, start + size), count)
        if self.shuffle or self.draw:
            for epoch in range(epochs[0], epochs[-1] + 1):
                own = epochs == epoch
                positions[own] = _order(count, self.seed, epoch, self.draw)[positions[own]]
        # The position moves first, so that a caller can go on past a batch with a damaged image.
        self.epoch, self.position = divmod(start + size, count)
        return cast(B, self.samples.batch(self.samples.rows[positions], epochs))

    def rewind(self) -> None:
        """Go back to the start of this epoch, which comes again in the same order."""
        self.position = 0

    def reset(self) -> None:
        """Go back to the start of the first epoch."""
        self.epoch = self.position = 0

    def restore(self, images: ArrayLike) -> NDArray[np.uint8]:
        """Undo the scaling of an image or a batch. The axes stay as they are."""
        return self.samples.restore(images)


@lru_cache(maxsize=8)
def _order(count: int, seed: int, epoch: int, draw: bool) -> Rows:
    """Return the positions of one epoch's images, in the order in which they come."""
    generator = np.random.default_rng([seed, epoch])
    return generator.integers(count, size=count) if draw else generator.permutation(count)
