"""A recipe from a live torchvision detector, known by its attributes: torch is never imported."""

import copy
import math
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from typing import Annotated, Any

import numpy as np
from msgspec.structs import replace

from ...errors import RecipeError
from ..assigners.base import Share
from ..generator import base_anchors, default_box_fractions, place_anchors
from ..input_transform import frame_image
from ..recipe import DefaultBoxes, Pixels, Recipe, Resize
from ..recipes import Changes, edit, preset
from .settings import (
    NON_EMPTY,
    Imported,
    Lengths,
    Ratios,
    Settings,
    Sides,
    Weights,
    size_changes,
    stretch_changes,
    tidy,
)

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


_STOCK_CLASSES = """
    FasterRCNN MaskRCNN KeypointRCNN RetinaNet FCOS SSD RegionProposalNetwork AnchorGenerator
    DefaultBoxGenerator GeneralizedRCNNTransform Matcher SSDMatcher BoxCoder BoxLinearCoder
    BalancedPositiveNegativeSampler
"""


def import_model(model: object) -> Imported:
    """Read a FasterRCNN, MaskRCNN, KeypointRCNN, RetinaNet, FCOS or SSD, leaving it as it is."""
    try:
        return _read(model)
    except RecipeError as error:
        raise RecipeError(f"{type(model).__name__}: {error}") from error


def _read(model: Any) -> Imported:
    for wrapped in ("_orig_mod", "module", "_orig_mod"):  # torch.compile and data parallelism
        model = getattr(model, wrapped, model)
    if not hasattr(getattr(model, "rpn", model), "anchor_generator"):
        raise RecipeError(
            "this is no torchvision detector, as it has no anchor_generator. "
            "Give a FasterRCNN, MaskRCNN, RetinaNet, FCOS or SSD."
        )
    root = _attributes(model, "model", [])
    owner = _part(root, "rpn") if "rpn" in root else root
    generator = _part(owner, "anchor_generator")

    if "center_sampling_radius" in root:
        name = "torchvision-fcos"
        changes: Changes = {"matching.radius": root.get("center_sampling_radius", float)}
    elif "neg_to_pos_ratio" in root:
        name, changes = "torchvision-ssd300", _thresholds(owner, ssd=True)
        negatives = max(0, root.get("neg_to_pos_ratio", float))
        changes["sampler.positive_fraction"] = tidy(1 / (1 + negatives))
    elif "rpn" in root:
        name, changes = "torchvision-faster-rcnn", _thresholds(owner)
        sampler = _part(owner, "fg_bg_sampler")
        changes["sampler.size"] = sampler.get("batch_size_per_image", int)
        changes["sampler.positive_fraction"] = sampler.get("positive_fraction", Share)
    else:
        name, changes = "torchvision-retinanet", _thresholds(owner)

    sizing = _transform(_part(root, "transform"))
    resize = replace(preset(name).resize, **{k.partition(".")[2]: v for k, v in sizing.items()})
    changes |= sizing | _shapes(generator)
    changes |= read_levels(model, resize, generator, preset(name).levels.strides[0])
    imported = root.finish(name, changes)
    _check_built_shapes(generator, imported.recipe)
    return imported


def _attributes(part: object, path: str, notes: list[str]) -> Settings:
    if (kind := type(part).__name__) not in _STOCK_CLASSES.split():
        notes.append(
            f"{path} is of the class {kind}, whose own code is not honoured: "
            "its settings are read as those of torchvision's class."
        )
    # A torch module keeps its submodules apart from its other attributes.
    children = dict(part.named_children()) if hasattr(part, "named_children") else {}
    return Settings(getattr(part, "__dict__", {}) | children, path, notes)


def _part(owner: Settings, name: str) -> Settings:
    return _attributes(owner.get(name), owner.place(name), owner.notes)


def _thresholds(owner: Settings, ssd: bool = False) -> Changes:
    matcher = _part(owner, "proposal_matcher")
    changes = {
        "matching.low": matcher.get("low_threshold", Share),
        "matching.high": matcher.get("high_threshold", Share),
    }
    if not (ssd or matcher.get("allow_low_quality_matches", bool)):
        changes["matching.fallback"] = "none"
    # RetinaNet's own coder only decodes; its loss has another.
    head = getattr(owner.values.get("head"), "regression_head", None)
    if head is not None and hasattr(head, "box_coder"):
        coder = _attributes(head.box_coder, "model.head.regression_head.box_coder", owner.notes)
    else:
        coder = _part(owner, "box_coder")
    return changes | {"coder.weights": coder.get("weights", Weights)}


def _transform(transform: Settings) -> Changes:
    changes: Changes = {"resize.pad_multiple": transform.get("size_divisible", Pixels, 32)}
    transform.expect("_skip_resize", [False], "images are resized as at test time")
    if "fixed_size" in transform:
        return changes | stretch_changes(*transform.get("fixed_size", tuple[Pixels, Pixels]))
    shorts = transform.listed("min_size", Pixels)
    if len(set(shorts)) > 1:
        transform.note("min_size", f"training draws a size at random, and {shorts[-1]} is used")
    return changes | size_changes(shorts[-1], transform.get("max_size", Pixels))


def _shapes(generator: Settings) -> Changes:
    if "scales" in generator:
        ratios = generator.get("aspect_ratios", Annotated[list[list[float]], NON_EMPTY])
        return {
            "shapes.kind": "default-boxes",
            "shapes.scales": generator.get("scales", Ratios)[: len(ratios) + 1],
            "shapes.ratios": ratios,
            "shapes.clip": generator.get("clip", bool),
            "levels.spacing": "normalised" if "steps" in generator else "even",
            "levels.offset": 0.5,
        }
    sizes = generator.get("sizes", Annotated[list[Lengths], NON_EMPTY])
    ratios = generator.get("aspect_ratios", Annotated[list[Ratios], NON_EMPTY])
    sizes, ratios = sizes[: len(ratios)], ratios[: len(sizes)]  # torchvision zips the two
    return {
        "shapes.kind": "ratios",
        "shapes.sizes": sizes,
        "shapes.ratios": ratios[:1] if ratios.count(ratios[0]) == len(ratios) else ratios,
        "shapes.formula": "rounded",
        "levels.spacing": "derived",
        "levels.offset": 0,
    }


def _check_built_shapes(generator: Settings, recipe: Recipe) -> None:
    """A generator builds its shapes once, so setting its sizes afterwards changes nothing."""
    shapes, levels = recipe.shapes, range(len(recipe.levels.strides))
    if isinstance(shapes, DefaultBoxes):
        key = "_wh_pairs"
        ours = [default_box_fractions(shapes, level) for level in levels]
    else:
        key = "cell_anchors"
        ours = [base_anchors(recipe, level, (1, 1)) for level in levels]
    limit = 1 if isinstance(shapes, DefaultBoxes) and shapes.clip else np.inf
    built = [np.minimum(each.tolist(), limit) for each in generator.get(key, list, ours)]
    if not all(map(np.array_equal, built, ours)):
        generator.notes.append(
            f"{generator.place(key)}, which the model really uses, does not follow from that "
            "generator's settings, which the recipe uses: build a new generator to change them."
        )
