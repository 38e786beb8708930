"""Audit a dataset's images, a chunk at a time, on all cores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...core.index import Index
from ...core.splits import Rows
from ...progress import Progress, no_progress
from ...storage.cores import all_cores
from ..ground_truth import GroundTruthBatch, require_boxes
from ..input_transform import TransformBatch
from ..recipe import Recipe
from .chunks import Chunk, Layout, PerObject, Targets
from .compiling import is_compiled, prepare_for
from .dense import counts_at_once

_CHUNK_OBJECTS = 8192  # objects at a time: few enough to stay in the processor's cache
_DENSE_CHUNK_OBJECTS = 256  # so that work can stop promptly, or go on with the kernel
_MOST_EFFORT = 1 << 19  # objects times shapes and candidates, so that work can stop promptly


@dataclass(frozen=True, eq=False)
class Audit:
    """A dataset's results under one recipe, with the anchors that gave them.

    A *plane* is one shape of one level. They are numbered level by level.
    """

    per_object: PerObject
    plane_levels: Rows
    plane_shapes: Rows  # counted within the level
    planes_wh: NDArray[np.float64]  # on the commonest input, as the IoU measures them
    transform_rows: Rows  # for each image, its row in the next two
    input_pixels: Rows
    level_anchors: Rows  # (transforms, levels)
    # Only where a model's outputs chose the positives:
    target_scores: NDArray[np.float32] | None = None  # each object's highest; NaN if it is dropped
    checksums: NDArray[np.uint32] | None = None  # of each object's positives
    notes: Sequence[str] = ()

    @property
    def nbytes(self) -> int:
        columns = self.per_object, self.transform_rows, self.target_scores, self.checksums
        return sum(own.nbytes for own in columns if own is not None)


def run_audit(
    index: Index, recipe: Recipe, items: Rows | None = None, progress: Progress = no_progress
) -> Audit:
    """Audit the objects of the given images, in their order, or else of all images.

    An error that `progress` raises stops the work.
    """
    require_boxes(index)
    items = np.arange(len(index.items)) if items is None else items
    counts = index.object_counts[items]
    prepare_for(recipe, int(counts.sum()), progress)
    transforms, rows = TransformBatch.distinct(recipe.resize, index.sizes_wh[items])
    layout = Layout.of(recipe, transforms.padded_wh)

    def audit(part: slice) -> PerObject:
        chunk = Chunk.load(
            GroundTruthBatch.of_items(index, items[part]), transforms, rows[part], recipe
        )
        return chunk.audit(recipe, layout)

    effort = len(layout.planes) + recipe.matching.candidates_per_level * len(recipe.levels.strides)
    is_quick = is_compiled() or recipe.matching.rotated or counts_at_once(recipe)
    size = min(_CHUNK_OBJECTS, _MOST_EFFORT // effort) if is_quick else _DENSE_CHUNK_OBJECTS
    chunks = chunks_of(counts, size)
    parts: list[PerObject] = []
    with all_cores() as pool:
        for part in pool.map(audit, chunks):
            parts.append(part)
            progress("auditing", len(parts) / len(chunks))
    return _audit_of(PerObject.joined(parts), recipe, layout, transforms.padded_wh, rows)


def audit_targets(targets: Targets, recipe: Recipe) -> Audit:
    """Audit boxes that are already in the network's input, such as those of training samples."""
    layout, count = Layout.of(recipe, targets.inputs_wh), len(targets.boxes_xyxy)
    chunk = Chunk(targets, np.ones(count, np.bool_), np.zeros(count, np.uint8))
    return _audit_of(
        chunk.audit(recipe, layout), recipe, layout, targets.inputs_wh, targets.input_rows
    )


def _audit_of(
    per_object: PerObject, recipe: Recipe, layout: Layout, inputs_wh: Rows, rows: Rows
) -> Audit:
    firsts = np.flatnonzero(layout.planes["shape"] == 0)
    cells = layout.axes["cells"][:, firsts][layout.rows_xy].prod(axis=1)
    anchors = cells * layout.planes["shapes"][firsts]
    if queries := recipe.matching.query_count:
        anchors[:] = 0
        anchors[:, 0] = queries
    return Audit(
        per_object=per_object,
        plane_levels=layout.planes["level"],
        plane_shapes=layout.planes["shape"],
        planes_wh=layout.axes["side"][layout.rows_xy[np.bincount(rows).argmax()]].T,
        transform_rows=rows,
        input_pixels=inputs_wh.prod(axis=1),
        level_anchors=anchors,
    )


def chunks_of(counts: Rows, size: int) -> list[slice]:
    """Cut the images, given by their counts of objects, into runs of about `size` objects."""
    ends = np.cumsum(counts)
    inner_cuts = np.searchsorted(ends, np.arange(size, ends[-1], size)) + 1
    cuts = np.unique([0, *inner_cuts, len(counts)])
    return list(map(slice, cuts[:-1].tolist(), cuts[1:].tolist()))
