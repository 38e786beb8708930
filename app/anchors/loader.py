"""One image's boxes as the assigner sees them, and the reason for each that is dropped."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..core.splits import RowMask
from ..geometry.iou import Floats
from .ground_truth import GroundTruth, GroundTruthBatch
from .input_transform import FrameBatch, InputTransform
from .recipe import Loader
from .steps import DROP_REASONS, SKIP_REASONS, run_steps


@dataclass(frozen=True)
class Loaded:
    """One image after the loader. Each array has a row for every object, dropped or not."""

    scene: GroundTruth
    frame: InputTransform
    boxes: Floats  # (N, 4) xyxy in input pixels
    centred: Floats  # the same as cx, cy, w, h, in fractions of the input
    reasons: NDArray[np.object_]  # why each object was dropped, or None
    skipped: str | None  # why training would pass over the whole image
    fatal: bool  # for that reason, training would not even start
    ignore_regions: RowMask  # crowds and the like, which can make anchors ignored

    @property
    def skip_sentence(self) -> str:
        """Say what becomes of an image that is `skipped`."""
        outcome = "refuses to start with this image" if self.fatal else "skips this whole image"
        return f"Training {outcome}, because {self.skipped}."

    @cached_property
    def kept(self) -> NDArray[np.intp]:
        return np.flatnonzero(~self.reasons.astype(np.bool_))


def load(scene: GroundTruth, frame: InputTransform, loader: Loader) -> Loaded:
    """Run the loader's steps on one image, and put their reasons into words."""
    batch = run_steps(GroundTruthBatch.of_scene(scene), FrameBatch.of([frame]), loader)
    rejection = batch.rejections.get(0)
    if skipped := SKIP_REASONS[batch.skips[0]]:
        box = ", ".join(f"{value:g}" for value in scene.boxes_xywh[batch.stray][:1].ravel())
        skipped = skipped.format(
            min_side=loader.min_side, box=box, rejection=rejection and rejection.reason
        )
    worded = [each and each.format(min_box_side=loader.min_box_side) for each in DROP_REASONS]
    reasons = np.array(worded, np.object_)[batch.drops]
    fatal = rejection is not None and rejection.kind == "fatal"
    return Loaded(
        scene, frame, batch.boxes, batch.centred, reasons, skipped, fatal, batch.ignore_regions
    )
