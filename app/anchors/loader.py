"""One image's boxes as the assigner sees them, and the reason for each that is dropped."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..geometry.iou import Floats
from .frame import Frame, FrameBatch
from .recipe import Loader
from .scene import Scene, SceneBatch
from .steps import DROP_REASONS, SKIP_REASONS, run_steps


@dataclass(frozen=True)
class Loaded:
    """One image after the loader. Each array has a row for every object, dropped or not."""

    scene: Scene
    frame: Frame
    boxes: Floats  # (N, 4) xyxy in input pixels
    centred: Floats  # the same as cx, cy, w, h, in fractions of the input
    reasons: NDArray[np.object_]  # why each object was dropped, or None
    skipped: str | None  # why training would pass over the whole image

    @cached_property
    def kept(self) -> NDArray[np.intp]:
        return np.flatnonzero(~self.reasons.astype(np.bool_))


def load(scene: Scene, frame: Frame, loader: Loader) -> Loaded:
    """Run the loader's steps on one image, and put their reasons into words."""
    batch = run_steps(SceneBatch.of_scene(scene), FrameBatch.of([frame]), loader)
    if skipped := SKIP_REASONS[batch.skips[0]]:
        box = ", ".join(f"{value:g}" for value in scene.boxes_xywh[batch.stray][:1].ravel())
        skipped = skipped.format(min_side=loader.min_side, box=box)
    reasons = np.array(DROP_REASONS, np.object_)[batch.drops]
    return Loaded(scene, frame, batch.boxes, batch.centred, reasons, skipped)
