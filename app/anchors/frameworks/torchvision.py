"""A recipe from a live torchvision detector; and as Python that builds one.

A detector is known by its attributes, so torch is never imported.
"""

import copy
import math
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from typing import Annotated, Any

import numpy as np
from msgspec.structs import replace

from ...errors import RecipeError
from ..generator import base_anchors, default_box_fractions, place_anchors
from ..input_transform import Resize, transform_for
from ..recipe import DefaultBoxes, Recipe
from ..recipes import Changes, edit, preset
from ..tables import Pixels, Share
from .draft import Draft, Snippet, show, show_tuple
from .settings import (
    NON_EMPTY,
    Imported,
    Lengths,
    Ratios,
    Settings,
    Sides,
    Weights,
    multi_scale,
    size_changes,
    stretch_changes,
    tidy,
)

GridsHw = list[tuple[int, int]]

_LARGE = 15_360  # a multiple of every usual stride
_IMAGES_WH = ((640, 480), (333, 500), (1000, 270))
_STOCK_CLASSES = """
    FasterRCNN MaskRCNN KeypointRCNN RetinaNet FCOS SSD RegionProposalNetwork AnchorGenerator
    DefaultBoxGenerator GeneralizedRCNNTransform Matcher SSDMatcher BoxCoder BoxLinearCoder
    BalancedPositiveNegativeSampler
"""
_PACKAGE = "torchvision.models.detection"
_NO_WEIGHTS = '# Pass "DEFAULT" as the backbone\'s weights to start from ImageNet.'
_RESNET_STRIDES = [4, 8, 16, 32]
Arguments = dict[str, object]


def _levels(model: Any, resize: Resize, generator: Settings, usual_finest: int) -> Changes:
    """Measure the backbone's strides and grids, at a few sizes of image.

    If it cannot be run, the strides are taken to double from `usual_finest`, with a note.
    """
    count = len(generator.get("aspect_ratios", list))
    count = min(count, len(generator.get("sizes", list, range(count))))
    steps = generator.get("steps", Sides, None)
    inputs_wh = list(dict.fromkeys(transform_for(resize, *size).padded_wh for size in _IMAGES_WH))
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
    """Return whether the input has one fixed size, at which the grids are those of SSD's VGG-16."""
    with suppress(RecipeError):
        (width, height), *others = inputs_wh
        ssd = edit(preset("torchvision-ssd300"), {"resize.short": height, "resize.long": width})
        levels = place_anchors(ssd, transform_for(ssd.resize, width, height)).levels
        return not others and [level.dims[1:] for level in levels] == grids[0]
    return False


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
    sizes = {key.partition(".")[2]: own for key, own in sizing.items() if key.startswith("resize")}
    resize = replace(preset(name).resize, **sizes)
    changes |= sizing | _shapes(generator)
    changes |= _levels(model, resize, generator, preset(name).levels.strides[0])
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
    if drawn := multi_scale(shorts):
        changes["augmentation.transforms"] = [*drawn, {"type": "flip"}]
        changes["augmentation.for_short"] = shorts[-1]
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


def write_torchvision(draft: Draft) -> Snippet:
    lines = _ssd(draft) if draft.model == "torchvision-ssd300" else _pyramid_model(draft)
    return draft.snippet("python", lines + _transforms(draft))


def _transforms(draft: Draft) -> list[str]:
    """Write the dataset's transforms, if they are changed. The model does the resizing itself."""
    wanted, stock = (
        [each for each in own if each["type"] != "resize"] for own in draft.transforms()
    )
    calls = [_call_of(each) for each in wanted]
    if not all(calls) or _short_sides(draft) is None:
        return []
    draft.take("augmentation.transforms")
    if wanted == stock:
        return []
    if any(
        each["type"] == "iou-crop" for each in wanted
    ):  # it only empties the boxes that it loses
        calls.append("SanitizeBoundingBoxes()")
    listed = (f"    v2.{call}," for call in calls)
    return [
        "",
        "from torchvision.transforms import v2",
        "",
        "transforms = v2.Compose([",
        *listed,
        "])",
    ]


def _call_of(transform: dict[str, Any]) -> str:
    match transform:
        case {"type": "flip", "direction": direction, "p": p}:
            return f"Random{direction.title()}Flip(p={p})"
        case {"type": "zoom-out", "sides": sides, "p": p}:
            return f"RandomZoomOut(side_range={show_tuple(sides)}, p={p})"
        case {"type": "iou-crop", "boxes": "any", "sides": sides, "aspects": aspects}:
            numbers = [*sides, *aspects, transform["min_ious"], transform["trials"]]
            return f"RandomIoUCrop({', '.join(map(show, numbers))})"
    return ""


def _short_sides(draft: Draft) -> list[int] | None:
    """Return the sides that the model is to draw from, or None if it cannot resize as wanted."""
    *before, last = (each for each in draft.transforms()[0] if each["type"] != "flip")
    if last["type"] != "resize" or any(each["type"] == "resize" for each in before):
        return None
    is_plain = (last["jitter"], last["sampling"], len(last["long"])) == ([1, 1], "choice", 1)
    return last["short"] if is_plain else None


def _call(target: str, name: str, arguments: Arguments) -> list[str]:
    return [f"{target} = {name}(", *(f"    {k}={v}," for k, v in arguments.items()), ")"]


def _pyramid_model(draft: Draft) -> list[str]:
    imports, backbone = _pyramid(draft)
    draft.take("shapes.sizes")
    draft.take("shapes.ratios")
    generator: Arguments = {
        "sizes": show_tuple(draft.per_level("shapes.sizes")),
        "aspect_ratios": show_tuple(draft.per_level("shapes.ratios")),
    }
    arguments: Arguments = {
        "backbone": "backbone",
        "num_classes": 91,
        **_transform_arguments(draft),
    }
    counts = draft.ratio_counts()
    if draft.model == "torchvision-fcos":
        name, extras = "FCOS", []
        arguments["anchor_generator"] = "anchor_generator"
        arguments["center_sampling_radius"] = draft.take("matching.radius")
        if max(counts) > 1:
            draft.notes.append("FCOS will not run with more than one size and one ratio a level.")
    else:
        two_stage = draft.model == "torchvision-faster-rcnn"
        name, prefix = ("FasterRCNN", "rpn_") if two_stage else ("RetinaNet", "")
        arguments[f"{prefix}anchor_generator"] = "anchor_generator"
        arguments[f"{prefix}bg_iou_thresh"] = draft.take("matching.low")
        arguments[f"{prefix}fg_iou_thresh"] = draft.take("matching.high")
        if two_stage:
            arguments["rpn_batch_size_per_image"] = draft.take("sampler.size")
            arguments["rpn_positive_fraction"] = draft.take("sampler.positive_fraction")
        owner = "model.rpn" if two_stage else "model"
        extras = _coders(draft, [owner] if two_stage else [owner, "model.head.regression_head"])
        if draft.take("matching.fallback", ["none"]) == "none":
            extras.append(f"{owner}.proposal_matcher.allow_low_quality_matches = False")
        draft.note_shape_counts(counts)
    return [
        f"from {_PACKAGE} import {name}",
        f"from {_PACKAGE}.anchor_utils import AnchorGenerator",
        *imports,
        "",
        *backbone,
        *_call("anchor_generator", "AnchorGenerator", generator),
        *_call("model", name, arguments),
        *extras,
    ]


def _pyramid(draft: Draft) -> tuple[list[str], list[str]]:
    """Return the imports and the lines for an FPN: ResNet stages, then one or two levels more."""
    strides = draft.take("levels.strides")
    stages = strides[: -2 if strides[-1] == 128 else -1]
    doubling = strides == [strides[0] << level for level in range(len(strides))]
    if not (doubling and stages and set(stages) <= set(_RESNET_STRIDES)):
        return [], _own_backbone(draft)
    draft.note_levels("the snippet's FPN does, but a stock checkpoint's will not fit it")
    arguments: Arguments = {
        "backbone_name": '"resnet50"',
        "weights": None,
        "returned_layers": [_RESNET_STRIDES.index(stride) + 1 for stride in stages],
    }
    imports = [f"from {_PACKAGE}.backbone_utils import resnet_fpn_backbone"]
    if strides[-1] == 128:
        arguments["extra_blocks"] = "LastLevelP6P7(256, 256)"
        imports.append("from torchvision.ops.feature_pyramid_network import LastLevelP6P7")
    return imports, [_NO_WEIGHTS, *_call("backbone", "resnet_fpn_backbone", arguments)]


def _own_backbone(draft: Draft) -> list[str]:
    strides = show(draft.given["levels.strides"])
    draft.notes.append(f"Supply a backbone that returns one feature map for each of {strides}.")
    return [f"backbone = ...  # yours, with feature maps for the strides {strides}"]


def _transform_arguments(draft: Draft) -> Arguments:
    arguments: Arguments
    if draft.take("resize.fit", ["stretch"]) == "stretch":
        arguments = {"fixed_size": (draft.take("resize.long"), draft.take("resize.short"))}
    else:
        arguments = dict(zip(("min_size", "max_size"), draft.sides(), strict=True))
        if len(shorts := _short_sides(draft) or []) > 1:
            arguments["min_size"] = tuple(shorts)
    if (multiple := draft.take("resize.pad_multiple")) != 32:
        arguments["size_divisible"] = multiple
    return arguments


def _coders(draft: Draft, owners: list[str]) -> list[str]:
    weights = show_tuple(draft.take("coder.weights"))
    changed = draft.changed("coder.weights")
    return [f"{owner}.box_coder.weights = {weights}" for owner in owners if changed]


def _ssd(draft: Draft) -> list[str]:
    steps = draft.take("levels.strides")
    draft.take("shapes.ratios")
    ratios = draft.per_level("shapes.ratios")
    draft.note_shape_counts([2 + 2 * len(own) for own in ratios], shared_head=False)
    generator: Arguments = {
        "aspect_ratios": show(ratios),
        "scales": show(draft.take("shapes.scales")),
        "steps": None if draft.take("levels.spacing", ["even"]) == "even" else show(steps),
        "clip": draft.take("shapes.clip"),
    }
    arguments: Arguments = {
        "backbone": "backbone",
        "anchor_generator": "anchor_generator",
        "size": (draft.take("resize.long"), draft.take("resize.short")),
        "num_classes": 91,
        "iou_thresh": draft.settle("matching.low", draft.take("matching.high")),
        "positive_fraction": draft.take("sampler.positive_fraction"),
    }
    # The grids come from the backbone, whatever the steps are.
    vgg = draft.take("levels.grid") == "ssd-vgg16"
    if draft.take("levels.grids_hw") or not vgg:
        names, backbone = "SSD", _own_backbone(draft)
    else:
        names = "SSD, ssd300_vgg16"
        backbone = [_NO_WEIGHTS, "backbone = ssd300_vgg16(weights_backbone=None).backbone"]
    return [
        f"from {_PACKAGE}.anchor_utils import DefaultBoxGenerator",
        f"from {_PACKAGE}.ssd import {names}",
        "",
        *backbone,
        *_call("anchor_generator", "DefaultBoxGenerator", generator),
        *_call("model", "SSD", arguments),
        *_coders(draft, ["model"]),
    ]
