"""Run the loader and the kernel over a dataset's pictures, a share at a time, on all cores."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...dataset.index import Index
from ...dataset.source import Progress, no_progress
from ...dataset.splits import Rows
from ...errors import DatasetError
from ...geometry.iou import side
from ..frame import Frames, frame_picture
from ..recipe import Recipe, Resize, Thresholds
from ..scene import Scenes
from ..steps import CROWD, DROP_REASONS, REJECTED, Batch, run_steps
from ..why.causes import Cause
from .compiling import load_kernel
from .layout import Layout, kernel_settings
from .outcomes import Outcomes
from .records import CAUSES, CLAIM, DROPPED, MATCHED, OBJECT, PICTURE, Records

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_SHARE = 8192  # objects at a time: few enough to stay in the processor's cache
_MOST_USES = 1 << 21  # objects times planes at a time

_DROP_CAUSES = np.array(
    [
        CAUSES.index(
            {None: Cause.SKIPPED_IMAGE, REJECTED: Cause.SKIPPED_IMAGE, CROWD: Cause.CROWD}.get(
                reason, Cause.DISCARDED_BOX
            )
        )
        for reason in DROP_REASONS
    ],
    np.int8,
)
_scratch = threading.local()


@dataclass(frozen=True)
class Framed:
    """Pictures' frames, worked out once for each size of picture."""

    frames: Frames
    rows: Rows  # the frame of each picture

    @classmethod
    def of(cls, resize: Resize, sizes_wh: Rows) -> "Framed":
        sizes, rows = np.unique(
            sizes_wh[:, 0].astype(np.int64) << 32 | sizes_wh[:, 1], return_inverse=True
        )
        frames = [frame_picture(resize, *divmod(size, 1 << 32)) for size in sizes.tolist()]
        return cls(Frames.of(frames), rows)


@dataclass(frozen=True)
class Share:
    """Some pictures after the loader. They can be audited under any anchors and rule."""

    batch: Batch
    frame_rows: Rows

    @classmethod
    def load(cls, scenes: Scenes, frames: Frames, frame_rows: Rows, recipe: Recipe) -> "Share":
        return cls(run_steps(scenes, frames.take(frame_rows), recipe.loader), frame_rows)

    @cached_property
    def trained(self) -> NDArray[np.bool_]:
        return np.asarray(self.batch.kept & (self.batch.skips == 0)[self.batch.scenes.pictures])

    @cached_property
    def _objects(self) -> Records:
        objects = np.zeros(int(self.trained.sum()), OBJECT)
        columns = (*self.batch.boxes.T, *self.batch.centred.T)
        for name, values in zip(OBJECT.names or (), columns, strict=False):
            objects[name] = values[self.trained]
        return objects

    def _pictures(self, layout: Layout, crowds: NDArray[np.bool_]) -> Records:
        scenes, frames = self.batch.scenes, self.batch.frames
        pictures = np.zeros(len(scenes.counts), PICTURE)
        pictures["across"], pictures["down"] = layout.rows_xy[self.frame_rows].T
        pictures["resized_w"], pictures["resized_h"] = frames.resized_wh.T
        pictures["padded_w"], pictures["padded_h"] = frames.padded_wh.T
        for prefix, members in (("", self.trained), ("crowd_", crowds)):
            counts = np.bincount(scenes.pictures[members], minlength=len(pictures))
            pictures[f"{prefix}end"] = ends = counts.cumsum()
            pictures[f"{prefix}start"] = ends - counts
        return pictures

    def _run(self, recipe: Recipe, layout: Layout, only_matched: bool) -> tuple[Records, Rows]:
        rule, boxes = recipe.matching, self.batch.boxes
        crowds = self.batch.drops == DROP_REASONS.index(CROWD)
        crowds &= isinstance(rule, Thresholds) and rule.crowd_overlap > 0
        objects = self._objects.view(np.uint8).copy().view(OBJECT)  # a plain copy is by field
        uses = np.zeros((len(objects), len(layout.planes)), np.int32)
        load_kernel()(
            kernel_settings(recipe, boxes.dtype == np.float64, only_matched),
            layout.edges,
            layout.rulers,
            self._pictures(layout, crowds),
            np.ascontiguousarray(boxes[crowds], np.float32),
            objects,
            uses,
            (layout.planes.copy(), *_tables(int(layout.anchor_counts.max()))),
        )
        return objects, uses

    def count_matched(self, recipe: Recipe, layout: Layout) -> int:
        return int((self._run(recipe, layout, only_matched=True)[0]["verdict"] == MATCHED).sum())

    def audit(self, recipe: Recipe, layout: Layout) -> Outcomes:
        objects, uses = self._run(recipe, layout, only_matched=False)
        used = np.flatnonzero(uses.ravel() != 0)
        owners, planes = np.divmod(used.astype(np.uint32), uses.shape[1])

        def spread(values: Rows, rest: object, dtype: type) -> NDArray[np.generic]:
            column = np.full(len(self.trained), rest, dtype)
            column[self.trained] = values
            return column

        return Outcomes(
            spread(objects["verdict"], DROPPED, np.int8),
            spread(objects["cause"], _DROP_CAUSES[self.batch.drops], np.int8),
            spread(objects["best"], np.nan, np.float64),
            spread(objects["positives"], 0, np.int32),
            spread(side(objects["x1"], objects["x2"], recipe.iou.pixels), np.nan, np.float32),
            spread(side(objects["y1"], objects["y2"], recipe.iou.pixels), np.nan, np.float32),
            spread(np.bincount(owners, minlength=len(objects)), 0, np.int16),
            planes.astype(np.int16),
            uses.ravel()[used],
        )


def _tables(anchors: int) -> tuple[Records, Records, NDArray[np.int32]]:
    """This thread's room for claims. The system commits only the little of it that is used."""
    if len(getattr(_scratch, "slots", ())) <= anchors:
        _scratch.claims = np.empty((2, anchors + 1), CLAIM)
        _scratch.slots = np.zeros(anchors + 1, np.int32)
    return _scratch.claims[0], _scratch.claims[1], _scratch.slots


def shares_of(counts: Rows, size: int) -> list[slice]:
    """Runs of whole pictures with about `size` objects each."""
    ends = np.cumsum(counts)
    cuts = np.unique([0, *np.searchsorted(ends, np.arange(size, ends[-1], size)) + 1, len(counts)])
    return list(map(slice, cuts[:-1].tolist(), cuts[1:].tolist()))


def require_boxes(index: Index) -> None:
    if not index.has_objects:
        raise DatasetError("Anchors need objects with boxes, and this dataset has only labels.")


def run_audit(
    index: Index, recipe: Recipe, items: Rows | None = None, progress: Progress = no_progress
) -> Outcomes:
    """The outcomes of the given pictures' objects, in turn; or of every object.

    An error that `progress` raises stops the work.
    """
    require_boxes(index)
    load_kernel(progress)
    items = np.arange(len(index.items)) if items is None else items
    items = items[index.object_counts[items] > 0]
    if not len(items):
        return Outcomes.none()
    framed = Framed.of(recipe.resize, index.sizes_wh[items])
    layout = Layout.of(recipe, framed.frames.padded_wh)

    def audit(part: slice) -> Outcomes:
        scenes = Scenes.of_items(index, items[part])
        return Share.load(scenes, framed.frames, framed.rows[part], recipe).audit(recipe, layout)

    shares = shares_of(index.object_counts[items], min(_SHARE, _MOST_USES // len(layout.planes)))
    parts: list[Outcomes] = []
    pool = ThreadPoolExecutor(CORES, "audit")
    try:
        for part in pool.map(audit, shares):
            parts.append(part)
            progress("auditing", len(parts) / len(shares))
    finally:
        pool.shutdown(cancel_futures=True)
    return Outcomes.joined(parts)
