"""Simulate epochs of training: augment, assign, and count what becomes of each object.

An epoch is cut into chunks of whole batches. Each has random numbers of its own, and mixes only its
own images, as Ultralytics mixes those that it has loaded lately. So a chunk gives the same samples
on any core, and the viewer can make one again without the rest.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ...core.index import Index
from ...core.splits import RowMask, Rows
from ...progress import Progress, part_of, tracked
from ...storage.cores import CORES, all_cores
from ..audit.chunks import Layout, Targets
from ..audit.compiling import prepare_for
from ..augmentation.base import Draws
from ..augmentation.samples import IGNORE_REGION, Samples, Values
from ..generator import anchor_counts
from ..input_transform import distinct_sizes
from ..loader import centred_on_canvas
from ..recipe import Recipe
from ..verdicts import MATCHED, UNREACHABLE
from .training_set import TrainingSet

_CHUNK_OBJECTS = 8192  # before any mosaic
_CHUNK_IMAGES = 4096


@dataclass(frozen=True)
class Batches:
    """The samples of one chunk, as the network gets them."""

    images: Rows  # of the training set: the one that each sample was started from
    samples: Samples
    inputs_wh: Values  # (2, samples): what anchors are placed over
    batches_wh: Values  # the size of each one's batch, which may be larger

    def targets(self) -> tuple[Targets, Rows]:
        """Return what the assigner is given, and the index's row of each of its objects."""
        boxes, samples = self.samples.boxes, self.samples

        def in_order(mask: RowMask) -> tuple[Rows, Values, Rows]:
            rows = np.flatnonzero(mask)
            rows = rows[np.argsort(boxes.samples[rows], kind="stable")]
            return rows, boxes.xyxy.take(rows, axis=1).astype(np.float32).T, samples.count(mask)

        rows, xyxy, counts = in_order(boxes.kept)
        _, crowds, crowd_counts = in_order(boxes.fates == IGNORE_REGION)
        canvases = np.tile(self.inputs_wh, (2, 1)).astype(np.float32).repeat(counts, axis=1).T
        centred = centred_on_canvas(xyxy, canvases)
        inputs = distinct_sizes(self.inputs_wh.T)
        targets = Targets(xyxy, centred, counts, crowds, crowd_counts, samples.sizes_wh.T, *inputs)
        return targets, boxes.objects[rows]


@dataclass(frozen=True, eq=False)
class SimulatedRun:
    """The first `epochs` epochs of a training run."""

    training_set: TrainingSet
    recipe: Recipe
    epochs: int
    seed: int

    @cached_property
    def bounds(self) -> list[int]:
        """Where in an epoch each chunk starts, and then where the last ends."""
        images, batch = len(self.training_set), self.recipe.augmentation.batch
        batches, objects = -(-images // batch), len(self.training_set.objects.rows)
        chunks = min(batches, 1 + max(objects // _CHUNK_OBJECTS, images // _CHUNK_IMAGES))
        return [min(images, batch * (batches * k // max(1, chunks))) for k in range(chunks + 1)]

    def order(self, epoch: int) -> Rows:
        """Return the images in the order in which an epoch takes them."""
        rng = np.random.default_rng([self.seed, epoch, 0])
        return self.recipe.augmentation.order(self.training_set.sizes_wh, rng)

    def chunks(self) -> Iterator[tuple[int, int, Rows]]:
        """Yield the arguments of `batches` for the whole run."""
        for epoch in range(self.epochs if len(self.training_set) else 0):
            for chunk, images in enumerate(np.split(self.order(epoch), self.bounds[1:-1])):
                yield epoch, chunk, images

    def batches(self, epoch: int, chunk: int, images: Rows) -> Batches:
        """Augment one chunk, whose images are those of `order` within its `bounds`."""
        recipe, augmentation = self.recipe, self.recipe.augmentation
        draws = Draws(
            images,
            self.training_set.load,
            np.random.default_rng([self.seed, epoch, 1 + chunk]),
            recipe.resize,
            stride=recipe.levels.strides[-1],
            last_pixel=int(recipe.iou.pixels != "continuous"),
            polygons=self.training_set.polygons,
        )
        with np.errstate(all="ignore"):  # a strong perspective sends some corners to infinity
            samples = augmentation.samples(draws, augmentation.is_closed(epoch, self.epochs))
            return Batches(images, samples, *augmentation.batch_sizes(samples, draws))


@dataclass(frozen=True, eq=False)
class Simulation:
    """Totals over all epochs. An array's last axis has a value for each object of the index."""

    epochs: int
    fates: NDArray[np.int32]  # (fates, objects): how often it had each
    matched: NDArray[np.int32]
    positives: NDArray[np.float64]
    # (2, objects): the times seen and matched in even epochs less those in odd ones, in pairs.
    # That is all chance, so it tells how much of the totals is.
    swings: NDArray[np.int32]
    costs: NDArray[np.float64]  # (3, items): the samples, pixels and anchors started from each
    input_sides: NDArray[np.float32]  # as the training set has these two
    tile_results: NDArray[np.int8]
    has_polygons: bool

    @property
    def nbytes(self) -> int:
        return sum(getattr(each, "nbytes", 0) for each in vars(self).values())


def run_simulation(
    index: Index,
    run: SimulatedRun,
    progress: Progress,
    positives_in: Callable[[Batches], Iterator[Rows]] | None = None,
) -> Simulation:
    """Count on all cores. An error that `progress` raises stops the work.

    Args:
        positives_in: Yields each sample's real counts of positives, to replace the candidates'.
    """
    prepare_for(run.recipe, run.epochs * len(run.training_set.objects.rows), progress)
    recipe, training_set, count = run.recipe, run.training_set, len(index.objects)
    totals = Simulation(
        epochs=run.epochs,
        fates=np.zeros((IGNORE_REGION + 1, count), np.int32),
        matched=np.zeros(count, np.int32),
        positives=np.zeros(count),
        swings=np.zeros((2, count), np.int32),
        costs=np.zeros((3, len(index.items))),
        input_sides=training_set.input_sides,
        tile_results=training_set.tile_results,
        has_polygons=training_set.polygons is not None,
    )

    def assign(chunk: tuple[int, int, Rows]) -> tuple[Batches, Rows, Values]:
        batches = run.batches(*chunk)
        targets, seen = batches.targets()
        layout = Layout.of(recipe, targets.inputs_wh)
        return batches, seen, targets.assign(recipe, layout, causes=False)[0]

    chunks, done, total = run.chunks(), 0, run.epochs * (len(run.bounds) - 1)
    with all_cores() as pool:
        # A few at a time, so that memory does not grow with the epochs.
        while group := list(islice(chunks, 8 * CORES)):
            for (epoch, *_), result in zip(group, pool.map(assign, group), strict=True):
                step = f"simulating: epoch {epoch + 1} of {run.epochs}"
                progress(step, done / total)
                if positives_in:
                    batches, _, assigned = result
                    report = part_of(progress, step, done / total, 1 / total)
                    samples = tracked(batches.images, report, step)
                    counts = [own for _, own in zip(samples, positives_in(batches), strict=True)]
                    assigned["positives"] = np.concatenate(counts)
                    assigned["verdict"] = np.where(assigned["positives"], MATCHED, UNREACHABLE)
                _add(totals, run, epoch, *result)
                done += 1
    return totals


def _add(
    totals: Simulation,
    run: SimulatedRun,
    epoch: int,
    batches: Batches,
    seen: Rows,
    assigned: Values,
) -> None:
    boxes, one = batches.samples.boxes, np.int32(1)
    matched = seen[assigned["verdict"] == MATCHED]
    cells = boxes.fates * np.int64(len(totals.matched)) + boxes.objects
    np.add.at(totals.fates.ravel(), cells, one)
    np.add.at(totals.matched, matched, one)
    np.add.at(totals.positives, seen, assigned["positives"].astype(np.float64))
    if epoch < run.epochs // 2 * 2:
        for swing, objects in zip(totals.swings, (seen, matched), strict=True):
            np.add.at(swing, objects, -one if epoch % 2 else one)
    items, sizes_wh = run.training_set.images.items[batches.images], batches.batches_wh
    queries = run.recipe.matching.query_count
    anchors = np.full(len(items), queries) if queries else anchor_counts(run.recipe, sizes_wh.T)
    costs = np.ones(len(items)), sizes_wh.prod(axis=0), anchors
    for total, cost in zip(totals.costs, costs, strict=True):
        np.add.at(total, items, cost.astype(np.float64))
