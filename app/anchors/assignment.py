"""One image's assignment: every anchor's label, before sampling."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from ..errors import RecipeError
from ..geometry.iou import Floats, overlap
from .assigners.base import AssignerInput, Match, ObjectMatch
from .generator import place_anchors
from .grid import Grid, Indices, Planes, Scorer
from .ground_truth import GroundTruth
from .input_transform import InputTransform, TransformBatch
from .loader import Loaded, centred_on_canvas, load
from .outputs import ModelOutputs
from .recipe import Recipe
from .verdicts import Verdict

POSITIVE, NEGATIVE, IGNORED = 1, 0, -1


@dataclass(frozen=True, eq=False)
class Assignment:
    """One image's anchors, matched to its objects. Each result is computed when it is first used.

    An object's `number` is its index among the image's objects. `inputs` and `match` know only
    those that the loader keeps, and count those: see `place_among_kept`.
    """

    recipe: Recipe
    loaded: Loaded
    inputs: AssignerInput
    without_crowds: AssignerInput  # the same, with no anchor ignored for lying on a crowd

    @property
    def outside(self) -> NDArray[np.bool_]:
        """A mask of the anchors that fail the border test."""
        return self.inputs.outside

    @property
    def transform(self) -> InputTransform:
        return self.loaded.transform

    @property
    def grid(self) -> Grid:
        return self.inputs.grid

    @property
    def kept(self) -> Indices:
        """The numbers of the objects that the loader keeps, ascending."""
        return self.loaded.kept

    @cached_property
    def without_outputs(self) -> "Assignment":
        """The same, with the candidates in place of the positives that a model's outputs choose."""
        return self if self.inputs.outputs is None else assign_loaded(self.loaded, self.recipe)

    @cached_property
    def match(self) -> Match:
        return self.recipe.matching.match(self.inputs)

    def match_alone(self, number: int, shift_xy: tuple[float, float] = (0, 0)) -> Match:
        """Match a kept object as the only one in the image, after moving it by input pixels."""
        return self.recipe.matching.match(self._alone(number, shift_xy))

    def passes_alone(self, number: int, shift_xy: tuple[float, float] = (0, 0)) -> bool:
        """Return whether `match_alone` passes the main test, which is often quicker to tell."""
        return self.recipe.matching.passes_alone(self._alone(number, shift_xy))

    def _alone(self, number: int, shift_xy: tuple[float, float] = (0, 0)) -> AssignerInput:
        alone = self.without_crowds.alone(self.place_among_kept(number))
        if any(shift_xy):
            boxes = alone.boxes_xyxy + np.array(shift_xy * 2, alone.boxes_xyxy.dtype)
            canvas = np.array(self.transform.padded_wh * 2, boxes.dtype)
            alone = replace(alone, boxes_xyxy=boxes, centred=centred_on_canvas(boxes, canvas))
        return alone

    def match_of(self, number: int) -> ObjectMatch:
        """Return a kept object's part of `match`."""
        return ObjectMatch(self.inputs, self.match, self.place_among_kept(number))

    def place_among_kept(self, number: int) -> int:
        """Convert a kept object's number to its index in `inputs` and `match`."""
        return int(np.searchsorted(self.kept, number))

    @cached_property
    def owners(self) -> Indices:
        """The object of each of `match.anchors`."""
        return self.kept[self.match.objects]

    @cached_property
    def labels(self) -> NDArray[np.int8]:
        """(A,): `POSITIVE`, `NEGATIVE` or `IGNORED`, in the framework's anchor order."""
        labels = np.where(self.outside | self.inputs.excluded, IGNORED, NEGATIVE).astype(np.int8)
        labels[self.match.ignored] = IGNORED
        labels[self.match.anchors] = POSITIVE
        return labels

    @cached_property
    def best_ious(self) -> Floats:
        """Each object's highest IoU with an anchor that takes part.

        NaN for dropped objects, and if the assigner does not use IoU.
        """
        best = np.full(len(self.loaded.boxes), np.nan)
        if self.recipe.matching.uses_iou:
            best[self.kept] = self.inputs.overlaps.object_best
        return best

    @cached_property
    def positive_counts(self) -> Indices:
        """How many distinct anchors each object owns."""
        pairs = np.unique(self.owners * self.grid.count + self.match.anchors)
        return np.bincount(pairs // self.grid.count, minlength=len(self.loaded.boxes))

    @cached_property
    def target_scores(self) -> Floats:
        """Each object's highest target score. NaN for dropped objects, and without outputs."""
        best = np.full(len(self.loaded.boxes), np.nan)
        if self.match.target_scores is not None:
            best[self.kept] = 0
            np.maximum.at(best, self.owners, self.match.target_scores)
        return best

    def to_image(self, boxes_xyxy: Floats) -> Floats:
        """Convert boxes from input pixels to the image's own, with the far edges exclusive."""
        last_pixel = 0 if self.recipe.iou.pixels == "continuous" else 1
        edges = (
            boxes_xyxy
            + np.array([0, 0, last_pixel, last_pixel])
            - np.tile(self.transform.pad_xy, 2)
        )
        return np.asarray(edges / np.tile(self.transform.scale_xy, 2))

    def is_matched(self, number: int) -> bool:
        """Return whether the verdict is `matched`, without the cost of telling the others apart."""
        return not self.loaded.skipped and bool(self._passes_main_test[number])

    @cached_property
    def verdicts(self) -> list[Verdict]:
        return list(map(self.verdict, range(len(self.loaded.boxes))))

    @cached_property
    def _passes_main_test(self) -> NDArray[np.bool_]:
        """For each object, whether it has a positive without the fallback's help."""
        passed = self.owners[~self.match.by_fallback]
        return np.bincount(passed, minlength=len(self.loaded.boxes)) > 0

    def verdict(self, number: int) -> Verdict:
        if self.loaded.reasons[number] or self.loaded.skipped:
            return Verdict.DROPPED
        if self.positive_counts[number]:
            return Verdict.MATCHED if self.is_matched(number) else Verdict.RESCUED
        alone = self._alone(number)
        return Verdict.OUTBID if self.recipe.matching.has_anchor(alone) else Verdict.UNREACHABLE


def assign_image(
    gt: GroundTruth, recipe: Recipe, outputs: ModelOutputs | None = None
) -> Assignment:
    """Set up the assignment. The matching itself runs when a result is first asked for."""
    return assign_loaded(
        load(gt, TransformBatch.of(recipe.resize, [gt.size_wh]), recipe.loader), recipe, outputs
    )


def assign_loaded(
    loaded: Loaded, recipe: Recipe, outputs: ModelOutputs | None = None
) -> Assignment:
    """Do as `assign_image` does, for boxes that are already in the network's input."""
    transform = loaded.transform
    grid = _grid(recipe, transform, outputs)
    boxes, categories = loaded.boxes[loaded.kept], loaded.gt.categories[loaded.kept]
    mode = recipe.border.mode
    no_anchor = np.zeros(grid.count, np.bool_)
    inside = None if mode == "off" else grid.inside(transform.resized_wh, recipe.border.margin)
    outside = ~grid.flatten(inside) if inside else no_anchor
    without_crowds = AssignerInput(
        scorer=Scorer(
            grid, recipe.iou.pixels, recipe.iou.precision, None if mode == "after" else inside
        ),
        boxes_xyxy=boxes,
        centred=loaded.centred[loaded.kept],
        excluded=outside if mode == "before" else no_anchor,
        outside=outside,
        ignores_outside=mode == "after",
        size_wh=transform.resized_wh,
        outputs=outputs,
        classes=outputs.classes_of(categories, boxes) if outputs else None,
        corners=None if loaded.gt.corners is None else loaded.gt.corners[loaded.kept],
    )
    inputs, crowd_limit = without_crowds, recipe.matching.crowd_limit
    if len(loaded.kept) and crowd_limit:
        crowds = loaded.boxes[loaded.ignore_regions]
        inputs = inputs.limited_to(_clear_of_crowds(grid, crowds, crowd_limit))
    return Assignment(recipe, loaded, inputs, without_crowds)


def _grid(recipe: Recipe, transform: InputTransform, outputs: ModelOutputs | None) -> Grid:
    """Return the anchors or the queries, and check that there is an output for each."""
    if outputs and (recipe.matching.rotated or not recipe.matching.candidates_only):
        raise RecipeError(
            f"The assigner {recipe.matching.title} does not use a model's outputs. Leave them out, "
            "or take a recipe such as ultralytics-yolo11, yolox or detr."
        )
    if queries := recipe.matching.query_count:
        whole = np.tile(np.array([0, 0, *transform.resized_wh], np.float32), (queries, 1))
        return Grid.of_queries(outputs.boxes_xyxy if outputs else whole, recipe.levels.strides[0])
    if not outputs:
        return place_anchors(recipe, transform)
    grid = _points_on(recipe, transform.padded_wh)
    if len(outputs.scores) != grid.count:
        raise RecipeError(
            f"The model has {len(outputs.scores):,} outputs, but the recipe has {grid.count:,} "
            "anchor points on this {}×{} input. ".format(*transform.padded_wh)
            + "Set resize.short, resize.long and levels.strides to the model's."
        )
    return grid


@lru_cache(maxsize=8)  # a model's inputs mostly have one size
def _points_on(recipe: Recipe, size_wh: tuple[int, int]) -> Grid:
    return place_anchors(recipe, InputTransform(size_wh, size_wh, size_wh, size_wh, (1, 1)))


def _clear_of_crowds(grid: Grid, crowds_xyxy: Floats, most_overlap: float) -> Planes:
    """Return masks of the anchors with at most `most_overlap` of their area in any one crowd."""
    clear = grid.planes(True, np.bool_)
    for x1, y1, x2, y2 in crowds_xyxy.astype(np.float32):
        for level, plane in zip(grid.levels, clear, strict=True):
            left, right = level.xs[:, :, None, :]
            top, bottom = level.ys[:, :, :, None]
            across = overlap(x1, x2, left, right, "continuous")
            down = overlap(y1, y2, top, bottom, "continuous")
            plane &= ~(across * down / ((right - left) * (bottom - top)) > most_overlap)
    return clear
