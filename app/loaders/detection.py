"""Images with their anchors' labels, targets and weights, in fei-cocoapi's layout."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ..anchors.assignment import Assignment, assign_image
from ..anchors.ground_truth import GroundTruth, GroundTruthBatch, require_boxes
from ..anchors.input_transform import TransformBatch, transform_for
from ..anchors.loader import run_steps
from ..anchors.recipe import Recipe
from ..anchors.recipes import edit
from ..anchors.targets import regression_targets, sample_labels
from ..core.splits import Rows
from ..errors import RecipeError
from .arguments import pair
from .collation import Detection
from .samples import Samples

FeatureShape = tuple[int, int] | Callable[[int, int], tuple[int, int]]
S = TypeVar("S", GroundTruth, GroundTruthBatch)


@dataclass(eq=False, repr=False, kw_only=True)
class DetectionSamples(Samples[Detection]):
    """Each image as a `Detection`, under one recipe.

    The seed, the epoch and the image decide the sample of anchors, whatever the batch.
    """

    recipe: Recipe
    seed: int
    feature_shape: FeatureShape | None  # rows and columns, or a function of the input's size
    keep_empty: bool  # keep the images that the recipe's loader skips

    def __post_init__(self) -> None:
        super().__post_init__()
        require_boxes(self.selection.index)
        recipe, resize = self.recipe, self.recipe.resize
        plain = resize.fit != "stretch" and resize.letterbox == "none" and resize.pad_multiple == 1
        if len(recipe.levels.strides) > 1 or recipe.coder.kind != "deltas" or not plain:
            raise RecipeError(
                "This layout holds one level of anchors with deltas as targets, on an image that "
                "is neither stretched nor padded. Start from fei-cocoapi or py-faster-rcnn, "
                "or use anchorscope.assign."
            )

    @cached_property
    def rows(self) -> Rows:
        """The item at each position, without the images that the recipe's loader skips."""
        index, items = self.selection.index, self.selection.items
        if self.keep_empty or not len(items):
            return items
        gt = self._narrowed(GroundTruthBatch.of_items(index, items), index.objects_of_all(items))
        transforms, positions = TransformBatch.distinct(self.recipe.resize, gt.sizes_wh)
        loaded = run_steps(gt, transforms.take(positions), self.recipe.loader)
        return np.asarray(items[loaded.skips == 0])

    def sample(self, item: int, epoch: int) -> Detection:
        index = self.selection.index
        gt = self._narrowed(GroundTruth.of_item(index, item), index.objects_of(item))
        assignment = assign_image(gt, self._recipe_for(gt))
        transform = assignment.transform
        classes = gt.categories[assignment.kept] + 1

        targets = np.zeros((assignment.grid.count, 4), np.float32)
        weights = np.zeros_like(targets)
        targets[assignment.match.anchors] = regression_targets(assignment)
        weights[assignment.match.anchors] = 1
        labels = sample_labels(assignment, [self.seed, epoch, item]).astype(np.float32)
        return Detection(
            image=self._image(item, transform.resized_wh),
            info=np.array([*transform.resized_wh[::-1], transform.scale_xy[0]], np.float32),
            boxes=np.column_stack([assignment.inputs.boxes_xyxy, classes]).astype(np.float32),
            labels=_as_channels(labels[:, None], assignment).ravel(),
            targets=_as_channels(targets, assignment),
            weights=_as_channels(weights, assignment),
            id=index.item_id(item),
        )

    def _narrowed(self, whole: S, objects: Rows) -> S:
        """Blank the boxes that are not kept, so that every loader drops those objects."""
        wanted = self._kept[objects]
        return replace(whole, boxes_xywh=np.where(wanted[:, None], whole.boxes_xywh, np.nan))

    def _recipe_for(self, gt: GroundTruth) -> Recipe:
        if (shape := self.feature_shape) is None:
            return self.recipe
        if callable(shape):
            shape = shape(*transform_for(self.recipe.resize, *gt.size_wh).resized_wh[::-1])
        return edit(self.recipe, {"levels.grids_hw": [pair(shape, "feature_shape")]})


def _as_channels(values: NDArray[np.float32], assignment: Assignment) -> NDArray[np.float32]:
    """From (anchors, K) in the recipe's order to (shapes·K, rows, columns)."""
    [level] = assignment.grid.levels
    by_shape = values[level.index(*np.indices(level.dims, sparse=True))]
    return np.ascontiguousarray(by_shape.transpose(0, 3, 1, 2)).reshape(-1, *level.dims[1:])
