"""A recipe as Python that builds a torchvision detector."""

from .draft import Draft, Snippet, show, show_tuple

_PACKAGE = "torchvision.models.detection"
_NO_WEIGHTS = '# Pass "DEFAULT" as the backbone\'s weights to start from ImageNet.'
_RESNET_STRIDES = [4, 8, 16, 32]

Arguments = dict[str, object]


def write_torchvision(draft: Draft) -> Snippet:
    lines = _ssd(draft) if draft.model == "torchvision-ssd300" else _pyramid_model(draft)
    return draft.snippet("python", lines)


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
    arguments: Arguments = {"backbone": "backbone", "num_classes": 91, **_transform(draft)}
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


def _transform(draft: Draft) -> Arguments:
    arguments: Arguments
    if draft.take("resize.fit", ["stretch"]) == "stretch":
        arguments = {"fixed_size": (draft.take("resize.long"), draft.take("resize.short"))}
    else:
        arguments = dict(zip(("min_size", "max_size"), draft.sides(), strict=True))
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
