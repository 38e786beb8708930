"""A chunk of the images, from the loader through the kernel."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.splits import RowMask, Rows
from ...geometry.iou import side
from ..ground_truth import GroundTruthBatch
from ..input_transform import FrameBatch
from ..kernel.structs import CLAIM, IMAGE, OBJECT, Records
from ..recipe import Recipe
from ..steps import DROP_REASONS, LoadedBatch, run_steps
from ..why.causes import cause_of_dropping
from .compiling import kernel_settings, load_kernel
from .layout import Layout
from .structs import CAUSES, DROPPED, MATCHED


@dataclass(frozen=True, eq=False)
class Outcomes:
    """A value for each object. Dropped objects have no best IoU, size or positives."""

    verdicts: NDArray[np.int8]  # places in VERDICTS
    causes: NDArray[np.int8]  # places in CAUSES, or NO_CAUSE
    best_ious: NDArray[np.float64]  # NaN under a rule that does not go by IoU
    positives: NDArray[np.int32]  # distinct anchors
    widths: NDArray[np.float32]  # in input pixels, as the IoU measures them
    heights: NDArray[np.float32]
    # An object's positives by plane: one shape of one level. Each object has `use_counts` entries.
    use_counts: NDArray[np.int16]
    use_planes: NDArray[np.int16]
    use_positives: NDArray[np.int32]

    @classmethod
    def joined(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    @property
    def nbytes(self) -> int:
        # The list is a copy, since another thread may cache a property meanwhile.
        return sum(column.nbytes for column in list(vars(self).values()))

    @cached_property
    def use_ends(self) -> NDArray[np.int64]:
        return np.cumsum(self.use_counts, dtype=np.int64)

    def on_planes(self, wanted: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Flag the objects that have a positive on one of the flagged planes."""
        so_far = np.concatenate([[0], np.cumsum(wanted[self.use_planes])])
        ends = self.use_ends
        return np.asarray(so_far[ends] > so_far[ends - self.use_counts])


_DROP_CAUSES = np.array([CAUSES.index(cause_of_dropping(each)) for each in DROP_REASONS], np.int8)
_BOX_FIELDS = "x1", "y1", "x2", "y2", "cx", "cy", "w", "h"
_scratch = threading.local()


@dataclass(frozen=True)
class Chunk:
    """Some images after the loader. They can be audited under any anchors and rule."""

    batch: LoadedBatch
    frame_rows: Rows

    @classmethod
    def load(
        cls, scenes: GroundTruthBatch, frames: FrameBatch, frame_rows: Rows, recipe: Recipe
    ) -> "Chunk":
        """Run the loader. `frame_rows` gives each image's row in `frames`, and in a `Layout`."""
        return cls(run_steps(scenes, frames.take(frame_rows), recipe.loader), frame_rows)

    @cached_property
    def trained(self) -> RowMask:
        """The objects that are not dropped."""
        return np.asarray(
            self.batch.kept & (self.batch.skips == 0)[self.batch.scenes.object_images]
        )

    @cached_property
    def _objects(self) -> Records:
        objects = np.zeros(int(self.trained.sum()), OBJECT)
        columns = (*self.batch.boxes.T, *self.batch.centred.T)
        for name, values in zip(_BOX_FIELDS, columns, strict=True):
            objects[name] = values[self.trained]
        return objects

    def _images(self, layout: Layout, crowds: RowMask) -> Records:
        scenes, frames = self.batch.scenes, self.batch.frames
        images = np.zeros(len(scenes.counts), IMAGE)
        images["across"], images["down"] = layout.rows_xy[self.frame_rows].T
        images["resized_w"], images["resized_h"] = frames.resized_wh.T
        images["padded_w"], images["padded_h"] = frames.padded_wh.T
        for prefix, members in (("", self.trained), ("crowd_", crowds)):
            counts = np.bincount(scenes.object_images[members], minlength=len(images))
            images[f"{prefix}end"] = ends = counts.cumsum()
            images[f"{prefix}start"] = ends - counts
        return images

    def _run(
        self, recipe: Recipe, layout: Layout, only_matched: bool
    ) -> tuple[Records, NDArray[np.int32]]:
        boxes = self.batch.boxes
        crowds = self.batch.ignore_regions & (recipe.matching.crowd_limit > 0)
        # It is copied as bytes, since numpy copies records field by field, which is slower.
        objects = self._objects.view(np.uint8).copy().view(OBJECT)
        uses = np.zeros((len(objects), len(layout.planes)), np.int32)
        load_kernel()(
            kernel_settings(recipe, boxes.dtype == np.float64, only_matched),
            layout.edges,
            layout.axes,
            self._images(layout, crowds),
            np.ascontiguousarray(boxes[crowds], np.float32),
            objects,
            uses,
            (layout.planes.copy(), *_tables(layout.most_anchors)),
        )
        return objects, uses

    def matched(self, recipe: Recipe, layout: Layout) -> RowMask:
        """Flag the `trained` objects that are `matched`, several times as fast as `audit`."""
        return np.asarray(self._run(recipe, layout, only_matched=True)[0]["verdict"] == MATCHED)

    def audit(self, recipe: Recipe, layout: Layout) -> Outcomes:
        """Return the outcomes of all the chunk's objects, dropped ones too."""
        objects, uses = self._run(recipe, layout, only_matched=False)
        used = np.flatnonzero(uses.ravel() != 0)
        owners, planes = np.divmod(used.astype(np.uint32), uses.shape[1])

        def spread(values: Rows, if_dropped: object, dtype: type) -> NDArray[Any]:
            column: NDArray[Any] = np.full(len(self.trained), if_dropped, dtype)
            column[self.trained] = values
            return column

        pixels = recipe.iou.pixels
        return Outcomes(
            verdicts=spread(objects["verdict"], DROPPED, np.int8),
            causes=spread(objects["cause"], _DROP_CAUSES[self.batch.drops], np.int8),
            best_ious=spread(objects["best"], np.nan, np.float64),
            positives=spread(objects["positives"], 0, np.int32),
            widths=spread(side(objects["x1"], objects["x2"], pixels), np.nan, np.float32),
            heights=spread(side(objects["y1"], objects["y2"], pixels), np.nan, np.float32),
            use_counts=spread(np.bincount(owners, minlength=len(objects)), 0, np.int16),
            use_planes=planes.astype(np.int16),
            use_positives=uses.ravel()[used],
        )


def _tables(anchors: int) -> tuple[Records, Records, NDArray[np.int32]]:
    """Return this thread's `found`, `table` and `slots`, with room for every anchor.

    The system commits memory only for the little of them that is used.
    """
    if len(getattr(_scratch, "slots", ())) <= anchors:
        _scratch.claims = np.empty((2, anchors + 1), CLAIM)
        _scratch.slots = np.zeros(anchors + 1, np.int32)
    return _scratch.claims[0], _scratch.claims[1], _scratch.slots
