"""Search a space of shapes for the most `matched` objects, under the real assignment."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec.structs import replace

from ...core.index import Index
from ...core.selection import Selection
from ...core.splits import RowMask, Rows
from ...errors import RecipeError
from ...geometry.iou import Floats, side
from ...progress import Progress
from ...storage.cores import all_cores
from ..audit.chunks import Chunk, Layout, Targets
from ..generator import shape_counts
from ..ground_truth import GroundTruthBatch
from ..input_transform import TransformBatch
from ..recipe import Recipe
from ..simulation.results import Schedule, run_of
from .spaces import InputLimit, Space, Vector

_POPULATION = 16
_MOST_EDGES = 1 << 22  # of the anchors that are laid out at once
_JITTER = 0.07  # of a copy's sides, in logarithms
# The cost of a shape that doubles, as a share of the objects. It only keeps shapes that hardly any
# object needs from wandering.
_DRIFT = 1e-4


@dataclass(frozen=True)
class Sample:
    """The inputs that a search sees, after one recipe's loader, resize and any augmentation."""

    targets: Targets
    objects: Rows  # for each of their boxes, its row in the index
    wanted: RowMask  # among those boxes
    limit: InputLimit

    @classmethod
    def plain(
        cls, selection: Selection, items: Rows, recipe: Recipe, gt: GroundTruthBatch | None = None
    ) -> "Sample":
        """Load some images, or else `gt`, which holds any number of copies of them."""
        objects = selection.index.objects_of_all(items)
        gt = gt or GroundTruthBatch.of_items(selection.index, items)
        transforms, rows = TransformBatch.distinct(recipe.resize, gt.sizes_wh)
        chunk = Chunk.load(gt, transforms, rows, recipe)
        objects = np.resize(objects, len(chunk.trained))[chunk.trained]
        return cls._of(selection, chunk.targets, objects, transforms.drawn_wh)

    @classmethod
    def augmented(
        cls, selection: Selection, items: Rows, recipe: Recipe, epochs: int, seed: int
    ) -> "Sample":
        """Take the training samples of some epochs on some images."""
        run = run_of(selection.workspace, recipe, Schedule(epochs, seed), items)
        images = np.concatenate([run.order(epoch) for epoch in range(epochs)])
        targets, objects = run.batches(0, 0, images).targets()
        return cls._of(selection, targets, objects, targets.resized_wh)

    @classmethod
    def _of(cls, selection: Selection, targets: Targets, objects: Rows, sizes_wh: Any) -> "Sample":
        limit = InputLimit(float(sizes_wh.max()), float(sizes_wh.prod(axis=1).max()))
        return cls(targets, objects, selection.object_mask[objects], limit)

    def boxes_wh(self, recipe: Recipe) -> Floats:
        """Return (N, 2): the wanted objects' sides in input pixels, all above 0."""
        boxes = self.targets.boxes_xyxy[self.wanted].astype(np.float64)
        return np.asarray(np.maximum(side(boxes[:, :2], boxes[:, 2:], recipe.iou.pixels), 1e-3))

    def parts(self, size: int) -> list["Sample"]:
        """Cut it into runs of inputs, each with about `size` wanted objects or more."""
        inputs = len(self.targets.counts)
        count = np.clip(self.wanted.sum() // size, 1, inputs)
        cuts = pairwise(inputs * k // count for k in range(count + 1))
        parts = (self.targets.part(slice(*cut)) for cut in cuts)
        return [Sample(own, self.objects[at], self.wanted[at], self.limit) for own, at in parts]

    def matched_share(self, recipe: Recipe) -> float:
        """Return the wanted objects' matched share, or −1 for a recipe that would be refused."""
        return next(self.matched_shares([recipe]))

    def matched_shares(
        self, recipes: Sequence[Recipe], mapped: Callable[..., Iterator[float]] = map
    ) -> Iterator[float]:
        """Yield `matched_share` for recipes that differ only in their sizes and ratios."""
        inputs_wh = self.targets.inputs_wh
        sides = sum(np.unique(own).sum() for own in inputs_wh.T)
        edges = 2 * sides * (shape_counts(recipes[0]) / np.array(recipes[0].levels.strides)).sum()
        at_once = max(1, int(_MOST_EDGES / edges))
        for start in range(0, len(recipes), at_once):
            some = recipes[start : start + at_once]
            try:
                yield from mapped(self._matched_share, some, Layout.of_each(some, inputs_wh))
            except RecipeError:
                yield from [-1] * len(some)

    def _matched_share(self, recipe: Recipe, layout: Layout) -> float:
        if layout.axes["side"].min() <= 0:
            return -1
        matched = self.targets.matched(recipe, layout) & self.wanted
        return int(np.count_nonzero(matched)) / max(1, int(np.count_nonzero(self.wanted)))


def with_varied_copies(
    index: Index, items: Rows, copies: int, rng: np.random.Generator
) -> GroundTruthBatch:
    """Return the images, and then copies that are mirrored at random, with jittered boxes.

    On a few thousand boxes alone, a search learns where they happen to fall on the grid.
    """
    gt = GroundTruthBatch.of_items(index, np.tile(items, 1 + copies))
    originals = len(gt.areas) // (1 + copies)
    boxes, size_wh = (
        gt.boxes_xywh[originals:],
        gt.sizes_wh[gt.object_images[originals:]],
    )
    mirrored = (rng.random((len(gt.counts), 2)) < 0.5)[gt.object_images[originals:]]
    with np.errstate(all="ignore"):  # broken boxes hold anything
        centres = boxes[:, :2] + boxes[:, 2:] / 2
        centres = np.where(mirrored, size_wh - centres, centres)
        halves = boxes[:, 2:] / 2 * np.exp(rng.normal(0, _JITTER, centres.shape))
        start, end = (centres - halves).clip(0, size_wh), (centres + halves).clip(0, size_wh)
    boxes[:] = np.hstack([start, end - start])
    return gt


@dataclass(frozen=True)
class Effort:
    """How long a search runs, and how far it looks at first."""

    generations: int
    first_step: float  # in logarithms
    # Rank each generation on a part with about so many objects. That is quicker than on all of
    # them, but the shapes match a few in a thousand fewer.
    part: int | None = None


def search(
    sample: Sample, recipe: Recipe, space: Space, effort: Effort, seed: int, progress: Progress
) -> Recipe:
    """Return the best recipe that CMA-ES meets. A count of objects has no gradient to follow."""
    from cmaes import CMA

    def candidate(vector: Vector) -> Recipe:
        return replace(recipe, shapes=space.shapes(vector[: len(space.start)]))

    def ranked(on: Sample, vectors: list[Vector]) -> list[tuple[Vector, float]]:
        """Return the vectors with their losses, the best first."""
        shares = list(on.matched_shares(list(map(candidate, vectors)), pool.map))
        drifts = np.abs(np.array(vectors)[:, : len(space.start)] - space.start).sum(axis=1)
        losses = (_DRIFT * drifts / np.log(2) - shares).tolist()
        return sorted(zip(vectors, losses, strict=True), key=lambda each: each[1])

    start = np.pad(space.start, (0, max(0, 2 - len(space.start))))  # CMA-ES needs two dimensions
    optimiser = CMA(start.copy(), effort.first_step, seed=seed, population_size=_POPULATION)
    parts = sample.parts(effort.part) if effort.part else [sample]
    best: dict[int, tuple[Vector, float]] = {}  # on each part
    with all_cores() as pool:
        for generation in range(effort.generations):
            progress("fitting", generation / effort.generations)
            part = generation % len(parts)
            scored = ranked(parts[part], [optimiser.ask() for _ in range(_POPULATION)])
            optimiser.tell(scored)
            best[part] = min(best.get(part, scored[0]), scored[0], key=lambda each: each[1])
        finalists = [start, *(vector for vector, _ in best.values())]
        return candidate(ranked(sample, finalists)[0][0])
