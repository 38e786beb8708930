"""Seeded edits of the torchvision presets, the same models built directly, and images."""

from functools import cache

import numpy as np
from torchvision.models import detection
from torchvision.models.detection.anchor_utils import AnchorGenerator, DefaultBoxGenerator
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.ops.feature_pyramid_network import LastLevelP6P7

from anchorscope.anchors.recipes import edit, preset

PRESETS = [f"torchvision-{name}" for name in ("faster-rcnn", "retinanet", "fcos", "ssd300")]
PYRAMIDS = [
    (4, 8, 16, 32, 64),
    (8, 16, 32, 64, 128),
    (4, 8, 16, 32, 64, 128),
    (16, 32, 64),
    (8, 16, 32),
    (32, 64),
]


def edited_recipe(name, seed):
    rng = np.random.default_rng([PRESETS.index(name), seed])

    def numbers(low, high, count):
        """Whole numbers, or numbers with decimals, by turns."""
        values = np.exp(rng.uniform(np.log(low), np.log(high), count))
        return np.sort(values.round(rng.choice([0, 2]) if low >= 1 else 2)).tolist()

    low, high = numbers(0.1, 0.8, 2)
    if name == "torchvision-ssd300":
        steps = np.array([8, 16, 32, 64, 100, 300]) * rng.uniform(0.8, 1.25, 6) ** (seed % 2)
        changes = {
            "resize.short": int(rng.integers(270, 520)),
            "resize.long": int(rng.integers(270, 520)),
            "levels.strides": steps.astype(int).tolist(),
            "shapes.scales": numbers(0.03, 1.2, 7),
            "shapes.ratios": [numbers(1.5, 5, rng.integers(3)) for _ in steps],
            "shapes.clip": bool(rng.integers(2)),
            "matching.low": high,
            "matching.high": high,
            "sampler.positive_fraction": low,
        }
        return edit(preset(name), changes)

    strides = PYRAMIDS[rng.integers(len(PYRAMIDS))]
    short = int(rng.integers(120, 820))
    changes = {
        "resize.short": short,
        "resize.long": int(short * rng.uniform(1, 1.8)),
        "resize.pad_multiple": int(rng.choice([32, 32, 32, 1, 50, 64])),
        "levels.strides": strides,
    }
    if name == "torchvision-fcos":
        changes["shapes.sizes"] = [numbers(stride / 2, stride * 2, 1) for stride in strides]
        changes["matching.radius"] = numbers(0.3, 4, 1)[0]
    else:
        sizes, ratios = rng.integers(1, 4, 2)
        changes |= {
            "shapes.sizes": [numbers(stride * 2, stride * 10, sizes) for stride in strides],
            "shapes.ratios": [numbers(0.2, 5, ratios) for _ in strides[: 1 if seed % 2 else None]],
            "matching.low": low,
            "matching.high": high,
            "matching.fallback": "promote" if seed % 5 else "none",
            "coder.weights": [1, 1, 1, 1] if seed % 3 else numbers(1, 10, 4),
        }
    return edit(preset(name), changes)


@cache
def _backbone(strides):
    if strides is None:
        return detection.ssd300_vgg16(weights_backbone=None).backbone
    stages = strides[: -2 if strides[-1] == 128 else -1]
    return resnet_fpn_backbone(
        backbone_name="resnet18",
        weights=None,
        returned_layers=[stride.bit_length() - 2 for stride in stages],
        extra_blocks=LastLevelP6P7(256, 256) if strides[-1] == 128 else None,
    )


def build_model(recipe):
    """The torchvision model with a recipe's settings. This shares no code with the export."""
    resize, shapes, rule = recipe.resize, recipe.shapes, recipe.matching
    strides, no_head = recipe.levels.strides, object()
    if recipe.preset == "torchvision-ssd300":
        generator = DefaultBoxGenerator(
            shapes.ratios, scales=shapes.scales, steps=strides, clip=shapes.clip
        )
        size = (resize.long, resize.short)
        return detection.ssd.SSD(
            _backbone(None), generator, size, 2, head=no_head, iou_thresh=rule.high
        ).eval()

    generator = AnchorGenerator(shapes.sizes, (shapes.ratios * len(strides))[: len(strides)])
    common = (_backbone(strides), 2, resize.short, resize.long)
    options = {"size_divisible": resize.pad_multiple}
    if recipe.preset == "torchvision-fcos":
        options |= {"anchor_generator": generator, "center_sampling_radius": rule.radius}
        return detection.FCOS(*common, head=no_head, **options).eval()
    if recipe.preset == "torchvision-retinanet":
        options |= {"anchor_generator": generator, "head": no_head}
        model = owner = detection.RetinaNet(
            *common, bg_iou_thresh=rule.low, fg_iou_thresh=rule.high, **options
        )
    else:
        options |= {"rpn_anchor_generator": generator, "box_head": no_head}
        model = detection.FasterRCNN(
            *common, rpn_bg_iou_thresh=rule.low, rpn_fg_iou_thresh=rule.high, **options
        )
        owner = model.rpn
    owner.proposal_matcher.allow_low_quality_matches = rule.fallback == "promote"
    owner.box_coder.weights = recipe.coder.weights
    return model.eval()


def images(seed):
    """Yield (size_wh, boxes_xywh), with every box inside its image."""
    rng = np.random.default_rng(seed)
    for kind in ("empty", "scattered", "tiny", "lattice", "repeated"):
        size = rng.integers(64, 700, 2)
        count = 0 if kind == "empty" else rng.integers(1, 13)
        largest = np.full(2, 6) if kind == "tiny" else size - 1
        sides = np.exp(rng.uniform(np.log(0.3), np.log(largest), (count, 2))).round(2)
        if kind != "tiny":
            sides = np.maximum(sides, rng.uniform(0, 0.4, (count, 1)) * largest).round(2)
        corners = (rng.random((count, 2)) * (size - 1 - sides)).round(2)
        if kind == "lattice":  # centres and edges on the grid's own lines, where ties are
            size = size // 32 * 32
            sides = 8 * rng.integers(1, size // 8, (count, 2))
            corners = 8 * rng.integers(0, (size - sides) // 8 + 1)
        boxes = np.hstack([corners, sides]).astype(float)
        if kind == "repeated":
            boxes = boxes[rng.integers(count, size=2 * count)]
        yield tuple(size.tolist()), boxes
