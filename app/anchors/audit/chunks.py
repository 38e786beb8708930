"""A chunk of the images, from the loader through the kernel, and the anchors laid out for it."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.splits import RowMask, Rows
from ...geometry.iou import Floats, side
from ...geometry.rotated import rectangles_in
from ..assigners.rotated import RotatedTaskAlignedAssigner, runs_inside
from ..generator import LevelAxis, check_anchor_count, place_along
from ..ground_truth import GroundTruthBatch
from ..input_transform import TransformBatch
from ..kernel.structs import AXIS, CLAIM, IMAGE, OBJECT, PLANE, Records
from ..loader import DROP_REASONS, run_steps
from ..recipe import Recipe
from ..verdicts import CAUSES, DROPPED, MATCHED, NO_CAUSE, UNREACHABLE, Cause
from ..why.causes import cause_of_dropping
from .compiling import is_compiled, kernel_settings, load_kernel
from .dense import as_loaded, assign_input, count_at_once, counts_at_once

# As a fraction of the farthest edge, twice the rounding error that placing it in float32 can have.
_SLACK = 2.0**-19


@dataclass(frozen=True)
class Layout:
    """A recipe's anchors on inputs of several sizes."""

    edges: NDArray[np.float32]  # every `LevelAxis.edges`, end to end
    axes: Records  # (the distinct widths and then the distinct heights, planes) of AXIS
    planes: Records  # a PLANE for each shape of each level
    rows_xy: NDArray[np.intp]  # for each input, its two rows of `axes`
    most_anchors: int  # on one input

    @classmethod
    def of(cls, recipe: Recipe, inputs_wh: NDArray[np.int64]) -> "Layout":
        return cls.of_each([recipe], inputs_wh)[0]

    @classmethod
    def of_each(cls, recipes: Sequence[Recipe], inputs_wh: NDArray[np.int64]) -> list["Layout"]:
        """Lay out recipes that differ only in their sizes and ratios, for little more than one."""
        most_anchors = check_anchor_count(recipes[0], inputs_wh)
        widths, width_rows = np.unique(inputs_wh[:, 0], return_inverse=True)
        heights, height_rows = np.unique(inputs_wh[:, 1], return_inverse=True)
        across, down = place_along(recipes, 0, widths), place_along(recipes, 1, heights)
        planes = _planes([len(level.sides) // len(recipes) for level in across])

        axes = np.zeros((len(recipes), len(widths) + len(heights), len(planes)), AXIS)
        first_edge = 0
        for levels, rows in ((across, axes[:, : len(widths)]), (down, axes[:, len(widths) :])):
            first_plane = 0
            for level in levels:
                shapes = len(level.sides) // len(recipes)
                _fill_axes(rows[:, :, first_plane : first_plane + shapes].mT, level, first_edge)
                first_plane += shapes
                first_edge += level.edges.size

        edges = np.concatenate([level.edges.ravel() for level in (*across, *down)])
        rows_xy = np.stack([width_rows, len(widths) + height_rows], axis=1)
        return [cls(edges, own, planes, rows_xy, most_anchors) for own in axes]


def _fill_axes(axes: Records, level: LevelAxis, start: int) -> None:
    """Fill in (recipes, shapes, lengths) records of a level that lies at `start` in `edges`."""
    _, shapes, total = level.edges.shape
    firsts = level.cells.cumsum() - level.cells
    near, far = level.edges[:, :, firsts].reshape(2, *axes.shape)
    last = level.edges[1][:, firsts + level.cells - 1].reshape(axes.shape)
    axes["near"] = start + total * np.arange(shapes).reshape(len(axes), -1, 1) + firsts
    axes["far"] = axes["near"] + shapes * total
    axes["cells"] = level.cells
    axes["side"] = level.sides.reshape(axes.shape)
    axes["stride"] = level.strides
    axes["per_stride"] = 1 / level.strides
    axes["origin"] = near
    axes["length"] = far - axes["origin"]
    axes["slack"] = _SLACK * (1 + np.maximum(-near, last))


def _planes(shape_counts: list[int]) -> Records:
    planes = np.zeros(sum(shape_counts), PLANE)
    planes["level"] = np.repeat(np.arange(len(shape_counts)), shape_counts)
    planes["shape"] = np.concatenate([np.arange(count) for count in shape_counts])
    planes["shapes"] = np.repeat(shape_counts, shape_counts)
    return planes


@dataclass(frozen=True, eq=False)
class PerObject:
    """A value for each object. Dropped objects have no best IoU, size or positives."""

    verdicts: NDArray[np.int8]  # indices in VERDICTS
    causes: NDArray[np.int8]  # indices in CAUSES, or NO_CAUSE
    best_ious: NDArray[np.float64]  # NaN if the assigner does not use IoU
    positives: NDArray[np.int32]  # distinct anchors
    widths: NDArray[np.float32]  # in input pixels, as the IoU measures them
    heights: NDArray[np.float32]
    # An object's positives by plane: one shape of one level. Each object has `use_counts` entries.
    use_counts: NDArray[np.int16]
    use_planes: NDArray[np.int16]
    use_positives: NDArray[np.int32]

    @classmethod
    def joined(cls, parts: Sequence["PerObject"]) -> "PerObject":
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
        """Return a mask of the objects that have a positive on one of the wanted planes."""
        so_far = np.concatenate([[0], np.cumsum(wanted[self.use_planes])])
        ends = self.use_ends
        return np.asarray(so_far[ends] > so_far[ends - self.use_counts])


_DROP_CAUSES = np.array([CAUSES.index(cause_of_dropping(each)) for each in DROP_REASONS], np.int8)
_BOX_FIELDS = "x1", "y1", "x2", "y2", "cx", "cy", "w", "h"
_scratch = threading.local()


@dataclass(frozen=True)
class Targets:
    """What an assigner is given for some inputs: their boxes, each input's in turn, and sizes."""

    boxes_xyxy: Floats  # (N, 4) in input pixels
    centred: Floats  # the same as cx, cy, w, h, in fractions of the input
    counts: Rows  # for each input
    crowds_xyxy: Floats  # the regions on which anchors may be ignored
    crowd_counts: Rows
    resized_wh: Rows  # (inputs, 2) without padding
    inputs_wh: NDArray[np.int64]  # the padded sizes that a `Layout` is made for
    input_rows: Rows  # for each input, its row of those
    corners: NDArray[np.float64] | None = None  # see `AssignerInput`

    def part(self, inputs: slice) -> tuple["Targets", slice]:
        """Return a run of the inputs, which the same `Layout` serves, and its run of the boxes."""
        boxes, crowds = (
            slice(counts[: inputs.start].sum(), counts[: inputs.stop].sum())
            for counts in (self.counts, self.crowd_counts)
        )
        return Targets(
            self.boxes_xyxy[boxes],
            self.centred[boxes],
            self.counts[inputs],
            self.crowds_xyxy[crowds],
            self.crowd_counts[inputs],
            self.resized_wh[inputs],
            self.inputs_wh,
            self.input_rows[inputs],
            None if self.corners is None else self.corners[boxes],
        ), boxes

    def _records(self) -> Records:
        objects = np.zeros(len(self.boxes_xyxy), OBJECT)
        for name, values in zip(_BOX_FIELDS, (*self.boxes_xyxy.T, *self.centred.T), strict=True):
            objects[name] = values
        return objects

    def assign(
        self, recipe: Recipe, layout: Layout, causes: bool = True
    ) -> tuple[Records, NDArray[np.int32]]:
        """Return an OBJECT for each box, and its positives on each plane.

        Without `causes`, rely only on the positives, and on whether the verdict is `matched`.
        """
        objects = self._records()
        uses = np.zeros((len(objects), len(layout.planes)), np.int32)
        if isinstance(recipe.matching, RotatedTaskAlignedAssigner):
            self._assign_rotated(recipe.matching, recipe, layout, objects, uses)
        elif is_compiled():
            self._run_kernel(recipe, layout, objects, uses, only_matched=False)
        else:
            self._assign_densely(recipe, objects, uses, causes)
        return objects, uses

    def matched(self, recipe: Recipe, layout: Layout) -> RowMask:
        """Return which boxes are `matched`, several times as fast as `assign` does."""
        if recipe.matching.rotated:
            return np.asarray(self.assign(recipe, layout)[0]["verdict"] == MATCHED)
        # It is copied as bytes, since numpy copies records field by field, which is slower.
        objects = self._unassigned.view(np.uint8).copy().view(OBJECT)
        uses = np.empty((len(objects), len(layout.planes)), np.int32)  # never read
        self._run_kernel(recipe, layout, objects, uses, only_matched=True)
        self._unassigned["hint"] = objects["hint"]  # a search's next recipe will be much the same
        return np.asarray(objects["verdict"] == MATCHED)

    @cached_property
    def _unassigned(self) -> Records:
        return self._records()

    @cached_property
    def _images(self) -> Records:
        images = np.zeros(len(self.counts), IMAGE)
        images["resized_w"], images["resized_h"] = self.resized_wh.T
        images["padded_w"], images["padded_h"] = self.inputs_wh.take(self.input_rows, axis=0).T
        for prefix, counts in (("", self.counts), ("crowd_", self.crowd_counts)):
            images[f"{prefix}end"] = ends = counts.cumsum()
            images[f"{prefix}start"] = ends - counts
        images["input"] = self.input_rows
        # In order of size, so that the kernel seldom has to set its planes up again.
        return images.take(np.lexsort((images["padded_w"], images["padded_h"])))

    def _run_kernel(
        self, recipe: Recipe, layout: Layout, objects: Records, uses: Any, only_matched: bool
    ) -> None:
        load_kernel()(
            kernel_settings(recipe, self.boxes_xyxy.dtype == np.float64, only_matched),
            (layout.edges, layout.axes, layout.rows_xy),
            self._images,
            np.ascontiguousarray(self.crowds_xyxy, np.float32),
            objects,
            uses,
            (layout.planes.view(np.uint8).copy().view(PLANE), *_tables(layout.most_anchors)),
        )

    def _assign_densely(self, recipe: Recipe, objects: Records, uses: Any, causes: bool) -> None:
        objects["verdict"], objects["cause"], objects["best"] = UNREACHABLE, NO_CAUSE, np.nan
        inputs = np.arange(len(self.counts)).repeat(self.counts)
        if counts_at_once(recipe):
            count_at_once(recipe, self.boxes_xyxy, self.inputs_wh, self.input_rows[inputs], uses)
            objects["verdict"][uses.any(axis=1)] = MATCHED
            inputs = inputs[(objects["verdict"] != MATCHED) & causes]
        for number in np.unique(inputs).tolist():
            one, boxes = self.part(slice(number, number + 1))
            sizes_wh = self.resized_wh[number], self.inputs_wh[self.input_rows[number]]
            loaded = as_loaded(one.boxes_xyxy, one.centred, one.crowds_xyxy, *sizes_wh)
            assign_input(loaded, recipe, objects[boxes], uses[boxes], causes)
        objects["positives"] = uses.sum(axis=1)

    def _assign_rotated(
        self,
        assigner: RotatedTaskAlignedAssigner,
        recipe: Recipe,
        layout: Layout,
        objects: Records,
        uses: NDArray[np.int32],
    ) -> None:
        """Objects share their points, so this needs no kernel: each plane's are counted at once."""
        axes = layout.axes
        rows_xy = layout.rows_xy[self.input_rows].repeat(self.counts, axis=0).T
        first, last = (
            (layout.edges[axes["near"] + cell] + layout.edges[axes["far"] + cell]) / np.float32(2)
            for cell in (0, axes["cells"] - 1)
        )
        points = np.stack([first, last, axes["cells"]])
        rectangles = assigner.tested(self.boxes_xyxy, self.corners, recipe.levels.strides)
        for plane in range(len(layout.planes)):
            owners, _, starts, stops = runs_inside(
                rectangles, *points[:, rows_xy, plane].swapaxes(0, 1)
            )
            uses[:, plane] = np.bincount(owners, stops - starts, len(objects))
        objects["positives"], objects["best"] = uses.sum(axis=1), np.nan
        has_some = objects["positives"] > 0
        objects["verdict"] = np.where(has_some, MATCHED, UNREACHABLE)
        objects["cause"] = np.where(has_some, NO_CAUSE, CAUSES.index(Cause.BETWEEN_GRID_POINTS))


@dataclass(frozen=True)
class Chunk:
    """Some plain images after the loader. They can be audited under any anchors and assigner."""

    targets: Targets
    trained: RowMask  # the objects that are not dropped
    drops: NDArray[np.uint8]  # indices in DROP_REASONS

    @classmethod
    def load(
        cls, gt: GroundTruthBatch, transforms: TransformBatch, rows: Rows, recipe: Recipe
    ) -> "Chunk":
        """Run the loader. `rows` gives each image's row in `transforms`, and in a `Layout`."""
        batch = run_steps(gt, transforms.take(rows), recipe.loader)
        trained = batch.kept & (batch.skips == 0).repeat(gt.counts)
        crowds = np.flatnonzero(batch.ignore_regions)
        targets = Targets(
            batch.boxes.T.compress(trained, axis=1).T,
            batch.centred.T.compress(trained, axis=1).T,
            gt.counts - np.bincount(gt.object_images[~trained], minlength=len(rows)),
            batch.boxes[crowds],
            np.bincount(gt.object_images[crowds], minlength=len(rows)),
            batch.transforms.resized_wh,
            transforms.padded_wh,
            rows,
            None if gt.corners is None else gt.corners[trained],
        )
        return cls(targets, trained, batch.drops)

    def audit(self, recipe: Recipe, layout: Layout) -> PerObject:
        """Return the results of all the chunk's objects, dropped ones too."""
        objects, uses = self.targets.assign(recipe, layout)
        used = np.flatnonzero(uses.ravel() != 0)
        owners = used // uses.shape[1]

        def spread(values: Rows, if_dropped: object, dtype: type) -> NDArray[Any]:
            column: NDArray[Any] = np.full(len(self.trained), if_dropped, dtype)
            column[self.trained] = values
            return column

        sides = [side(objects[f"{axis}1"], objects[f"{axis}2"], recipe.iou.pixels) for axis in "xy"]
        if recipe.matching.rotated and self.targets.corners is not None:
            sides = [*rectangles_in(self.targets.boxes_xyxy, self.targets.corners).T[2:4]]
        return PerObject(
            verdicts=spread(objects["verdict"], DROPPED, np.int8),
            causes=spread(objects["cause"], _DROP_CAUSES.take(self.drops), np.int8),
            best_ious=spread(objects["best"], np.nan, np.float64),
            positives=spread(objects["positives"], 0, np.int32),
            widths=spread(sides[0], np.nan, np.float32),
            heights=spread(sides[1], np.nan, np.float32),
            use_counts=spread(np.bincount(owners, minlength=len(objects)), 0, np.int16),
            use_planes=(used - owners * uses.shape[1]).astype(np.int16),
            use_positives=uses.take(used),
        )


def _tables(anchors: int) -> tuple[Records, Records, NDArray[np.int32]]:
    """Return this thread's `found`, `table` and `slots`, with room for every anchor.

    The system commits memory only for the little of them that is used.
    """
    if len(getattr(_scratch, "slots", ())) <= anchors:
        _scratch.claims = np.empty((2, anchors + 1), CLAIM)
        _scratch.slots = np.zeros(anchors + 1, np.int32)
    return _scratch.claims[0], _scratch.claims[1], _scratch.slots
