"""A recipe from a detectron2 YAML: a dumped config.yaml, or a short one with `_BASE_`."""

import re
from pathlib import Path
from typing import Annotated, Any

from ...errors import AnchorscopeError, RecipeError
from ...formats.text import read_text
from ..recipe import Pixels, Share, Shift
from ..recipes import MAX_RECIPE_BYTES, Changes, as_tables, preset
from .documents import parse_literal, parse_yaml
from .settings import (
    NON_EMPTY,
    Imported,
    Lengths,
    Ratios,
    Settings,
    Weights,
    brief,
    size_changes,
)

MAX_BASES = 10
RPN, RETINANET = "detectron2-faster-rcnn", "detectron2-retinanet"

_ARCHITECTURES = ("GeneralizedRCNN", "ProposalNetwork", "PanopticFPN", "RetinaNet")
_BACKBONES = (
    "build_resnet_backbone",
    "build_resnet_fpn_backbone",
    "build_retinanet_resnet_fpn_backbone",
)
_HARMLESS_HEAD = """
    HEAD_NAME CONV_DIMS NUM_CLASSES NUM_CONVS NORM PRIOR_PROB LOSS_WEIGHT BBOX_REG_LOSS_TYPE
    BBOX_REG_LOSS_WEIGHT SMOOTH_L1_BETA SMOOTH_L1_LOSS_BETA FOCAL_LOSS_ALPHA FOCAL_LOSS_GAMMA
    NMS_THRESH NMS_THRESH_TEST SCORE_THRESH_TEST TOPK_CANDIDATES_TEST PRE_NMS_TOPK_TRAIN
    PRE_NMS_TOPK_TEST POST_NMS_TOPK_TRAIN POST_NMS_TOPK_TEST
"""


def read_detectron2(document: dict[Any, Any], folder: Path | None) -> Imported:
    """Read a parsed YAML. Its `_BASE_` is looked for in `folder`, if there is one."""
    notes: list[str] = []
    config = Settings(_with_bases(document, folder, notes), notes=notes)
    config.expect("VERSION", [2], "the keys are read as those of version 2")
    model = config.table("MODEL")
    model.expect("META_ARCHITECTURE", _ARCHITECTURES, "it is read as GeneralizedRCNN")
    model.table("BACKBONE").expect("NAME", _BACKBONES, "strides and padding are those of a ResNet")
    if model.get("KEYPOINT_ON", bool, False):
        model.note("KEYPOINT_ON", "images without keypoints are not skipped")

    if model.get("META_ARCHITECTURE", str, "") == "RetinaNet":
        name, head = RETINANET, model.table("RETINANET")
        changes = _levels(model, head, ["p3", "p4", "p5", "p6", "p7"])
    else:
        name, head = RPN, model.table("RPN")
        changes = _levels(model, head, ["res4"]) | _rpn(model, head)
    changes |= _matching(head, name) | _anchors(model.table("ANCHOR_GENERATOR"))
    changes |= _input(config.table("INPUT"))
    if not config.table("DATALOADER").get("FILTER_EMPTY_ANNOTATIONS", bool, True):
        changes["loader.skip"] = []
    head.note_the_rest(_HARMLESS_HEAD)
    return config.finish(name, changes)


def _with_bases(
    document: dict[Any, Any], folder: Path | None, notes: list[str], depth: int = 0
) -> dict[Any, Any]:
    """Merge a document over its chain of `_BASE_` files."""
    own = Settings(document, notes=notes)
    if (base := own.get("_BASE_", str, None)) is None:
        return _merge({}, document)
    if folder is None or "://" in base:
        hint = own.table("MODEL").get("META_ARCHITECTURE", str, base)
        name = RETINANET if "retinanet" in hint.lower() else RPN
        own.note("_BASE_", f"that file is not read, and the preset {name} stands in for it")
        return _merge(_stand_in(name), document)
    if depth == MAX_BASES:
        raise own.refusal(
            "_BASE_", f"the bases form a cycle, or a chain of over {MAX_BASES}", "Shorten it"
        )
    try:
        path = folder / Path(base).expanduser()
        if not path.is_file():
            raise RecipeError("there is no such file. Correct it, or give the dumped config.yaml.")
        parent = parse_yaml(read_text(path, MAX_RECIPE_BYTES))
    except AnchorscopeError as error:
        raise RecipeError(f"_BASE_ = {brief(base)}: {error}") from error
    except (OSError, ValueError, RuntimeError) as error:
        raise own.refusal("_BASE_", "it cannot be read", "Check the path") from error
    if not isinstance(parent, dict):
        raise own.refusal("_BASE_", "it holds no table of settings", "Check the path")
    return _merge(_with_bases(parent, path.parent, notes, depth + 1), document)


def _stand_in(name: str) -> dict[str, object]:
    """Where a stock base file departs from detectron2's defaults."""
    return {
        "MODEL": {
            "META_ARCHITECTURE": "RetinaNet" if name == RETINANET else "GeneralizedRCNN",
            "ANCHOR_GENERATOR": {"SIZES": as_tables(preset(name))["shapes"]["sizes"]},
            "RPN": {"IN_FEATURES": ["p2", "p3", "p4", "p5", "p6"]},
        }
    }


def _merge(base: object, own: dict[Any, Any]) -> dict[Any, Any]:
    merged = dict(base) if isinstance(base, dict) else {}
    for key, value in own.items():
        if isinstance(value, dict):
            merged[key] = _merge(merged.get(key), value)
        else:  # detectron2 reads text such as "(640, 672)" or "1e-1" as a Python literal
            merged[key] = parse_literal(value) if isinstance(value, str) else value
    return merged


def _levels(model: Settings, head: Settings, default: list[str]) -> Changes:
    features = head.get("IN_FEATURES", Annotated[list[str], NON_EMPTY], default)
    strides = _strides(model, head, features)
    # An FPN pads to the coarsest stage that feeds it; a bare ResNet does not pad.
    padding = 1
    if features[0].startswith("p"):
        fpn = model.table("FPN")
        padding = _strides(model, fpn, fpn.get("IN_FEATURES", list[str], []) or ["res5"])[-1]
    return {"levels.strides": strides, "resize.pad_multiple": padding}


def _strides(model: Settings, table: Settings, features: list[str]) -> list[int]:
    dilated = model.table("RESNETS").get("RES5_DILATION", int, 1) == 2
    strides = []
    for name in features:
        if not (found := re.search(r"\D(\d)$", name)):
            raise table.refusal(
                "IN_FEATURES", f"the stride of {brief(name)} is unknown", "Name it like p3 or res4"
            )
        strides.append(16 if dilated and name == "res5" else 2 ** int(found[1]))
    return strides


def _rpn(model: Settings, rpn: Settings) -> Changes:
    model.table("PROPOSAL_GENERATOR").expect("NAME", ["RPN"], "the standard RPN is used")
    margin = rpn.get("BOUNDARY_THRESH", Shift, -1)
    changes: Changes = {
        "sampler.size": rpn.get("BATCH_SIZE_PER_IMAGE", int, 256),
        "sampler.positive_fraction": rpn.get("POSITIVE_FRACTION", Share, 0.5),
    }
    if 0 <= margin <= 65_536:  # a huge margin is the other documented way to turn the test off
        changes |= {"border.mode": "after", "border.margin": margin}
    return changes


def _matching(head: Settings, name: str) -> Changes:
    changes: Changes = {"coder.weights": head.get("BBOX_REG_WEIGHTS", Weights, (1, 1, 1, 1))}
    stock = as_tables(preset(name))["matching"]
    thresholds = head.get("IOU_THRESHOLDS", list[Share], [stock["low"], stock["high"]])
    labels = head.get("IOU_LABELS", list[int], [0, -1, 1])
    if len(labels) != len(thresholds) + 1:
        raise head.refusal(
            "IOU_THRESHOLDS",
            f"IOU_LABELS has {len(labels)} values",
            "Give one label more than there are thresholds",
        )
    if labels not in ([0, -1, 1], [0, 1]):
        head.note("IOU_LABELS", f"the thresholds are {stock['low']} and {stock['high']}")
        return changes
    return changes | {"matching.low": thresholds[0], "matching.high": thresholds[-1]}


def _anchors(generator: Settings) -> Changes:
    generator.expect("NAME", ["DefaultAnchorGenerator"], "DefaultAnchorGenerator is used")
    changes = {
        "shapes.sizes": _per_level(generator, "SIZES", Lengths, [32, 64, 128, 256, 512]),
        "shapes.ratios": _per_level(generator, "ASPECT_RATIOS", Ratios, [0.5, 1, 2]),
        "levels.offset": generator.get("OFFSET", Share, 0),
    }
    generator.note_the_rest("ANGLES")
    return changes


def _per_level(generator: Settings, key: str, kind: Any, default: list[float]) -> Any:
    """detectron2 also takes a flat list, for all levels."""
    lists = generator.get(key, Annotated[list[Any], NON_EMPTY], default)
    if isinstance(lists[0], list):
        return generator.get(key, list[kind])
    return [generator.get(key, kind, default)]


def _input(table: Settings) -> Changes:
    if table.get("MIN_SIZE_TRAIN", Any, None) in (0, [0]):
        table.note("MIN_SIZE_TRAIN", "images are resized to a short side of 800")
        shorts = [800]
    else:
        shorts = table.listed("MIN_SIZE_TRAIN", Pixels, 800)
    if len(set(shorts)) > 1:
        table.note("MIN_SIZE_TRAIN", f"training draws a size at random, and {max(shorts)} is used")
    table.table("CROP").expect("ENABLED", [False], "images are not cropped")
    long = table.get("MAX_SIZE_TRAIN", Pixels, 1333)
    table.note_the_rest(
        "MIN_SIZE_TEST MAX_SIZE_TEST MIN_SIZE_TRAIN_SAMPLING RANDOM_FLIP FORMAT MASK_FORMAT"
    )
    return size_changes(max(shorts), long)
