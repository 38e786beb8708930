"""The training samples that one object is put into."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..anchors.result import AssignmentResult
from ..anchors.simulation.history import samples_with
from ..anchors.simulation.results import Schedule, run_of
from ..anchors.simulation.sample import Sample
from ..models.joining import with_outputs
from ..render.training_sample import render_sample
from ..workspace import Workspace
from .anchors import integer, opened
from .datasets import Dataset, recipe_of


@dataclass(frozen=True, eq=False, repr=False)
class TrainingSample:
    """One input of the network, after tiling and augmentation."""

    _workspace: Workspace
    _sample: Sample

    def __repr__(self) -> str:
        kept = self._sample.boxes.kept
        return f"<TrainingSample {self.name}: {kept.sum():,} of {len(kept):,} boxes kept>"

    @property
    def name(self) -> str:
        """Its epoch and its place there, such as `3-120`: the explorer's `training_sample`."""
        return str(self._sample.name)

    @cached_property
    def image(self) -> NDArray[np.uint8]:
        """(H, W, 3) RGB, with the padding of its batch. The files are read when this is used."""
        load = self._workspace.pixel_source.load
        return np.array(render_sample(self._sample, lambda item, scale: load(item, scale).image))

    @cached_property
    def assignment(self) -> AssignmentResult:
        """As `assign` gives it. An object's second box in the sample has an ID such as `17 (2)`."""
        return with_outputs(self._workspace, self._sample).result

    @cached_property
    def objects(self) -> pa.Table:
        """A row for each box: `id`, `item_id`, `category`, `bbox`, `result` and `positives`.

        `result` is `matched`, `dropped` or a `loss`. `bbox` is x, y, w, h in the pixels of
        `image`. A box that is no target is given uncut, and may lie outside.
        """
        sample, index, assignment = self._sample, self._sample.index, self.assignment.assignment
        rows, xyxy = sample.boxes.objects, sample.boxes_xyxy
        columns = {
            "id": sample.object_ids,
            "item_id": [index.item_id(item) for item in index.object_items[rows].tolist()],
            "category": [index.category_names[k] for k in index.object_categories[rows]],
            "bbox": np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]]).tolist(),
            "result": [
                loss or ("matched" if assignment.is_matched(number) else "no-anchor")
                for number, loss in enumerate(sample.losses)
            ],
            "positives": assignment.positive_counts,
        }
        return pa.table(columns)


def training_samples(
    data: Dataset, object_id: str | int, recipe: object = None, epochs: int = 10, seed: int = 0
) -> Iterator[TrainingSample]:
    """Yield the samples that `simulate` counts for one object, in the order of training.

    Only a small part of each epoch is simulated for it, and only as far as you iterate.

    Args:
        object_id: The object's ID, from `data.objects`.
        recipe: Anything that `anchorscope.recipe` takes. By default it is the one that `where` was
            given, or else the default preset.
        epochs: How many epochs to simulate, from the start of the recipe's run.
        seed: Decides the random draws, as it does for `simulate`.
    """
    workspace, row = opened(data).workspace, data.index.object_row(object_id)
    schedule = Schedule(integer(epochs, "epochs"), integer(seed, "seed"))
    run = run_of(workspace, recipe_of(data, recipe), schedule)
    return (TrainingSample(workspace, each) for each in samples_with(data.index, run, row))
