"""A torchvision model's levels, measured: only its backbone knows their strides."""

import copy
import math
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from typing import Any

from ...errors import RecipeError
from ..frame import frame_image
from ..grid import place_anchors
from ..recipe import Resize
from ..recipes import Changes, edit, preset
from .settings import Settings, Sides

GridsHw = list[tuple[int, int]]

_LARGE = 15_360  # a multiple of every usual stride
_IMAGES_WH = ((640, 480), (333, 500), (1000, 270))


def read_levels(model: Any, resize: Resize, generator: Settings, usual_finest: int) -> Changes:
    """Measure the backbone's strides and grids, at a few sizes of image.

    If it cannot be run, the strides are taken to double from `usual_finest`, with a note.
    """
    count = len(generator.get("aspect_ratios", list))
    count = min(count, len(generator.get("sizes", list, range(count))))
    steps = generator.get("steps", Sides, None)
    inputs_wh = list(dict.fromkeys(frame_image(resize, *size).padded_wh for size in _IMAGES_WH))
    try:
        measure = _measurer(model)
        grids = [measure(*size) for size in inputs_wh]
        # A fixed input, as in SSD, may be the only one that the backbone takes.
        width, height = inputs_wh[0] if "scales" in generator else (_LARGE, _LARGE)
        strides = steps or [round(width / columns) for _, columns in measure(width, height)]
    except Exception as error:  # the user's own code, which may fail in any way
        strides = steps or [usual_finest << level for level in range(count)]
        generator.notes.append(
            f"model.backbone could not be measured ({type(error).__name__}): "
            f"its strides are taken as {strides}."
        )
        return {"levels.strides": strides, "levels.grid": "ceil"}
    if len(grids[0]) != count:
        raise RecipeError(
            f"{generator.path} has anchors for {count} levels, but the backbone returns "
            f"{len(grids[0])}. Give it one entry for each."
        )

    changes: Changes = {"levels.strides": strides, "levels.grid": "ceil"}
    if _is_vgg(inputs_wh, grids):
        return changes | {"levels.grid": "ssd-vgg16"}
    if grids == [_ceil_grids(size, strides) for size in inputs_wh]:
        return changes
    if len(inputs_wh) == 1:
        return changes | {"levels.grids_hw": grids[0]}
    generator.notes.append(
        f"model.backbone's grids are not honoured: they are taken as the input's size divided by "
        f"{strides}, rounded up."
    )
    return changes


def _measurer(model: Any) -> Callable[[int, int], GridsHw]:
    """Run a copy on torch's meta device, which works out shapes but holds and computes nothing."""
    tensors = chain(model.backbone.parameters(), model.backbone.buffers())
    on_meta = {id(tensor): tensor.detach().to("meta") for tensor in tensors}
    sample = next(iter(on_meta.values()))
    # As deepcopy's memo, `on_meta` stands in for every tensor, so no weight is copied.
    backbone = copy.deepcopy(model.backbone, on_meta).eval()

    def measure(width: int, height: int) -> GridsHw:
        maps = backbone(sample.new_zeros((1, len(model.transform.image_mean), height, width)))
        levels = maps.values() if isinstance(maps, dict) else [maps]
        return [(int(level.shape[-2]), int(level.shape[-1])) for level in levels]

    return measure


def _ceil_grids(input_wh: tuple[int, int], strides: list[int]) -> GridsHw:
    width, height = input_wh
    return [(math.ceil(height / stride), math.ceil(width / stride)) for stride in strides]


def _is_vgg(inputs_wh: list[tuple[int, int]], grids: list[GridsHw]) -> bool:
    """Whether the input has one fixed size, at which the grids are those of SSD's VGG-16."""
    with suppress(RecipeError):
        (width, height), *others = inputs_wh
        ssd = edit(preset("torchvision-ssd300"), {"resize.short": height, "resize.long": width})
        levels = place_anchors(ssd, frame_image(ssd.resize, width, height)).levels
        return not others and [level.dims[1:] for level in levels] == grids[0]
    return False
