"""A recipe from a detectron2 YAML, dumped or with `_BASE_`; and as keys to merge into one."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from ...errors import RecipeError
from ..recipe import Shift
from ..recipes import Changes, as_tables, preset
from ..tables import Pixels, Share
from .bases import Folder, Table, merge, yaml_table
from .documents import parse_literal
from .draft import Draft, Snippet, show, show_float, show_tuple
from .settings import (
    NON_EMPTY,
    USE_A_PRESET,
    Imported,
    Lengths,
    Ratios,
    Settings,
    Weights,
    brief,
    multi_scale,
    size_changes,
)

RPN, RETINANET = "detectron2-faster-rcnn", "detectron2-retinanet"
RESNET = "build_resnet_backbone"
FPN_TO_P6, FPN_TO_P7 = "build_resnet_fpn_backbone", "build_retinanet_resnet_fpn_backbone"

_ARCHITECTURES = ("GeneralizedRCNN", "ProposalNetwork", "PanopticFPN", "RetinaNet")
_MODEL_KEYS = """
    META_ARCHITECTURE ANCHOR_GENERATOR PROPOSAL_GENERATOR RPN RETINANET BACKBONE RESNETS FPN
    ROI_HEADS ROI_BOX_HEAD ROI_BOX_CASCADE_HEAD ROI_MASK_HEAD ROI_KEYPOINT_HEAD SEM_SEG_HEAD
    PANOPTIC_FPN LOAD_PROPOSALS MASK_ON KEYPOINT_ON DEVICE WEIGHTS PIXEL_MEAN PIXEL_STD
"""
# Keys of MODEL by which a refusal can name another framework.
_OTHER_FRAMEWORKS = {
    "CONV_BODY": "Detectron",
    "WEIGHT": "maskrcnn-benchmark",
    "FBNET": "maskrcnn-benchmark",
    "SWIN": "Swin Transformer",
    "SWINV2": "Swin Transformer",
}
_HARMLESS_HEAD = """
    HEAD_NAME CONV_DIMS NUM_CLASSES NUM_CONVS NORM PRIOR_PROB LOSS_WEIGHT BBOX_REG_LOSS_TYPE
    BBOX_REG_LOSS_WEIGHT SMOOTH_L1_BETA SMOOTH_L1_LOSS_BETA FOCAL_LOSS_ALPHA FOCAL_LOSS_GAMMA
    NMS_THRESH NMS_THRESH_TEST SCORE_THRESH_TEST TOPK_CANDIDATES_TEST PRE_NMS_TOPK_TRAIN
    PRE_NMS_TOPK_TEST POST_NMS_TOPK_TRAIN POST_NMS_TOPK_TEST
"""


def read_detectron2(document: Table, folder: Folder) -> Imported:
    """Read a parsed YAML over its `_BASE_`."""
    notes: list[str] = []
    config = Settings(_with_bases(document, folder, notes), notes=notes)
    model = config.table("MODEL")
    cause = "only detectron2's RPN and RetinaNet are imported"
    model.require("META_ARCHITECTURE", _ARCHITECTURES, cause)
    if model.get("META_ARCHITECTURE", str, "") != "RetinaNet":
        model.table("PROPOSAL_GENERATOR").require("NAME", ["RPN"], cause)
    _check_framework(config, model)
    config.require("VERSION", [2], "only version 2 of detectron2's keys is read")
    if model.get("KEYPOINT_ON", bool, False):
        model.note("KEYPOINT_ON", "images without keypoints are not skipped")

    if model.get("META_ARCHITECTURE", str, "") == "RetinaNet":
        name, head = RETINANET, model.table("RETINANET")
        changes = _levels(model, head, ["p3", "p4", "p5", "p6", "p7"])
    else:
        name, head = RPN, model.table("RPN")
        changes = _rpn(head) | _levels(model, head, ["res4"])
    changes |= _matching(head, name) | _anchors(model.table("ANCHOR_GENERATOR"))
    changes |= _input(config.table("INPUT"), model.get("MASK_ON", bool, False))
    loader = config.table("DATALOADER")
    changes["augmentation.group_by_orientation"] = loader.get("ASPECT_RATIO_GROUPING", bool, True)
    loader.expect("SAMPLER_TRAIN", ["TrainingSampler"], "every image is drawn equally often")
    if not loader.get("FILTER_EMPTY_ANNOTATIONS", bool, True):
        changes["loader.skip"] = []
    head.refuse_the_rest(_HARMLESS_HEAD)
    return config.finish_config(name, changes)


def _check_framework(config: Settings, model: Settings) -> None:
    """Many projects' YAML has a MODEL table. Those built on detectron2 add keys to its own."""
    if "ANCHOR_GENERATOR" in model or (
        "META_ARCHITECTURE" in model and config.values.get("VERSION") == 2
    ):
        return
    own = _MODEL_KEYS.split()
    for key in [key for key in model.values if key not in own]:
        names = [name for mark, name in _OTHER_FRAMEWORKS.items() if mark in model.values]
        whose = names[0] if names else "another framework or project"
        cause = f"detectron2 has no such key, so this config is for {whose}, and is not imported"
        raise model.refusal(key, cause, USE_A_PRESET)
    if not model.values.keys() & {"META_ARCHITECTURE", "RPN", "ROI_HEADS"}:
        raise RecipeError(
            "nothing in MODEL shows that this is a detector of detectron2. "
            "If it is, give the config.yaml that training dumped."
        )


def _with_bases(document: Table, folder: Folder, notes: list[str]) -> Table:
    """Merge a document over its chain of `_BASE_` files."""
    own = Settings(document, notes=notes)
    parent: Table | None
    if (base := own.get("_BASE_", str, None)) is None:
        parent = {}
    elif path := folder.find(base):
        parent = folder.read(path, lambda text, at: _with_bases(yaml_table(text), at, notes))
    elif parent := _stock_base(PurePosixPath(base).name):
        own.note("_BASE_", "that file is not read, and detectron2's own of that name stands in")
    else:
        fault = "there is no such file" if folder.path else "that file does not come with this one"
        raise own.refusal("_BASE_", fault, "Give the config.yaml that training dumped")
    # detectron2 reads text such as "(640, 672)" or "1e-1" as a Python literal.
    merged: Table = merge(parent, document, lambda v: parse_literal(v) if isinstance(v, str) else v)
    return merged


def _stock_base(name: str) -> Table | None:
    """Return the settings in which one of detectron2's own files departs from the defaults."""
    stock = re.fullmatch(
        r"(?:Base-RCNN-|(?:faster|mask)_rcnn_[RX]_\d+_(?:32x8d_)?)(FPN|C4|DilatedC5|DC5)"
        r"(?:_\dx)?\.yaml|(?:Base-RetinaNet|retinanet_R_\d+_FPN_\dx)\.yaml",
        name,
    )
    if not stock:
        return None
    model: Table = {"META_ARCHITECTURE": "GeneralizedRCNN"}
    if stock[1] in ("DilatedC5", "DC5"):
        model |= {"RPN": {"IN_FEATURES": ["res5"]}, "RESNETS": {"RES5_DILATION": 2}}
    elif stock[1] != "C4":
        sizes = as_tables(preset(RPN if stock[1] else RETINANET))["shapes"]["sizes"]
        model = {
            "META_ARCHITECTURE": "GeneralizedRCNN" if stock[1] else "RetinaNet",
            "ANCHOR_GENERATOR": {"SIZES": sizes},
            "RPN": {"IN_FEATURES": ["p2", "p3", "p4", "p5", "p6"]},
        }
    return {"MODEL": model, "INPUT": {"MIN_SIZE_TRAIN": [*range(640, 801, 32)]}, "VERSION": 2}


def _levels(model: Settings, head: Settings, default: list[str]) -> Changes:
    features = head.get("IN_FEATURES", Annotated[list[str], NON_EMPTY], default)
    backbone = model.table("BACKBONE")
    name = backbone.get("NAME", str, FPN_TO_P6 if features[0].startswith("p") else RESNET)
    # An FPN pads to the coarsest stage that feeds it; a bare ResNet does not pad.
    if name == RESNET:
        padding = 1
    elif name in (FPN_TO_P6, FPN_TO_P7):
        fpn = model.table("FPN")
        stages = fpn.get("IN_FEATURES", list[str], []) or ["res5"]
        padding = _strides(model, fpn, stages, "res")[-1]
    elif name.endswith("_fpn_backbone"):  # detectron2's FPN names its levels by their strides
        backbone.note("NAME", "it is taken for detectron2's FPN, which pads to a multiple of 32")
        padding = 32
    else:
        raise backbone.refusal("NAME", "the strides of this backbone are unknown", USE_A_PRESET)
    return {
        "levels.strides": _strides(model, head, features, "res" if name == RESNET else "p"),
        "resize.pad_multiple": padding,
        "about.stock_network": name in (FPN_TO_P6, FPN_TO_P7) and padding == 32,
    }


def _strides(model: Settings, table: Settings, features: list[str], prefix: str) -> list[int]:
    dilated = model.table("RESNETS").get("RES5_DILATION", int, 1) == 2
    strides = []
    for name in features:
        if not re.fullmatch(rf"{prefix}[0-9]", name):
            raise table.refusal(
                "IN_FEATURES", f"the stride of {brief(name)} is unknown", f"Name it like {prefix}4"
            )
        strides.append(16 if dilated and name == "res5" else 2 ** int(name[-1]))
    return strides


def _rpn(rpn: Settings) -> Changes:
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
    head.require("IOU_LABELS", ([0, -1, 1], [0, 1]), "a recipe has only [0, -1, 1] and [0, 1]")
    return changes | {"matching.low": thresholds[0], "matching.high": thresholds[-1]}


def _anchors(generator: Settings) -> Changes:
    generator.require("NAME", ["DefaultAnchorGenerator"], "only DefaultAnchorGenerator is imported")
    changes = {
        "shapes.sizes": _per_level(generator, "SIZES", Lengths, [32, 64, 128, 256, 512]),
        "shapes.ratios": _per_level(generator, "ASPECT_RATIOS", Ratios, [0.5, 1, 2]),
        "levels.offset": generator.get("OFFSET", Share, 0),
    }
    generator.refuse_the_rest("ANGLES")
    return changes


def _per_level(generator: Settings, key: str, kind: Any, default: list[float]) -> Any:
    """detectron2 also takes a flat list, for all levels."""
    lists = generator.get(key, Annotated[list[Any], NON_EMPTY], default)
    if isinstance(lists[0], list):
        return generator.get(key, list[kind])
    return [generator.get(key, kind, default)]


def _input(table: Settings, masks: bool) -> Changes:
    if table.get("MIN_SIZE_TRAIN", Any, None) in (0, [0]):
        raise table.refusal("MIN_SIZE_TRAIN", "a recipe always resizes", "Give your images' size")
    shorts = table.listed("MIN_SIZE_TRAIN", Pixels, 800)
    sampling = table.get("MIN_SIZE_TRAIN_SAMPLING", Literal["choice", "range"], "choice")
    transforms = multi_scale(shorts, sampling)
    if (crop := table.table("CROP")).get("ENABLED", bool, False):
        mode = crop.get("TYPE", str, "relative_range").replace("_", "-")
        size = crop.get("SIZE", tuple[float, float], (0.9, 0.9))
        size_wh = size if mode == "absolute-range" else size[::-1]
        transforms.insert(0, {"type": "crop", "size": size_wh, "mode": mode, "polygons": masks})
    if (flip := table.get("RANDOM_FLIP", str, "horizontal")) != "none":
        transforms.append({"type": "flip", "direction": flip})
    long = table.get("MAX_SIZE_TRAIN", Pixels, 1333)
    table.note_the_rest("MIN_SIZE_TEST MAX_SIZE_TEST FORMAT MASK_FORMAT")
    changes = size_changes(max(shorts), long) | {"augmentation.transforms": transforms}
    return changes | {"augmentation.for_short": changes["resize.short"]}


def _input_lines(draft: Draft, short: int) -> list[str]:
    """Write the augmentation, which can be a crop, a resize and a flip, in that order."""
    wanted, stock = draft.transforms()
    by_type = {each["type"]: each for each in wanted}
    crop, resize, flip = (by_type.get(kind, {}) for kind in ("crop", "resize", "flip"))
    order = [each["type"] for each in wanted if each is not flip]
    if (
        order not in (["resize"], ["crop", "resize"])
        or (resize["jitter"], len(resize["long"]), flip.get("p", 0.5)) != ([1, 1], 1, 0.5)
        or crop.get("one_offset")
    ):
        return [f"  MIN_SIZE_TRAIN: {show_tuple([short])}", '  MIN_SIZE_TRAIN_SAMPLING: "choice"']
    draft.take("augmentation.transforms")
    shorts = resize["short"] if len(resize["short"]) > 1 else [short]
    if resize["sampling"] == "range":
        shorts = [min(shorts), max(shorts)]
    lines = [
        f"  MIN_SIZE_TRAIN: {show_tuple(shorts)}",
        f"  MIN_SIZE_TRAIN_SAMPLING: {show(resize['sampling'])}",
    ]
    if flip not in stock:
        lines.append(f"  RANDOM_FLIP: {show(flip.get('direction', 'none'))}")
    if crop or any(each["type"] == "crop" for each in stock):
        lines += ["  CROP:", f"    ENABLED: {bool(crop)}"]
    if crop:
        size = crop["size"] if crop["mode"] == "absolute-range" else crop["size"][::-1]
        lines += [f"    TYPE: {show(crop['mode'].replace('-', '_'))}", f"    SIZE: {show(size)}"]
    return lines


def write_detectron2(draft: Draft) -> Snippet:
    retinanet = draft.model == RETINANET
    # A level's name gives its stride, as a power of two.
    stages = [max(1, min(9, stride.bit_length() - 1)) for stride in draft.take("levels.strides")]
    draft.settle("levels.strides", [2**stage for stage in stages])
    # Only a bare ResNet, whose stages are res2 to res5, leaves its input unpadded.
    bare = set(stages) <= {2, 3, 4, 5} and draft.take("resize.pad_multiple", [1]) == 1
    features = [f"{'res' if bare else 'p'}{stage}" for stage in stages]
    network = [] if bare else _pyramid(draft, stages)
    if not network:
        draft.note_levels(
            "set MODEL.BACKBONE, MODEL.RESNETS.OUT_FEATURES and MODEL.FPN.IN_FEATURES"
        )

    sizes, ratios = draft.take("shapes.sizes"), draft.take("shapes.ratios")
    draft.note_shape_counts(draft.ratio_counts())
    if draft.take("levels.offset") == 1:  # detectron2 takes [0, 1)
        draft.settle("levels.offset", 0)
    thresholds = [draft.take("matching.low"), draft.take("matching.high")]
    if not thresholds[0]:
        draft.notes.append("detectron2 refuses a threshold of 0: raise matching.low a little.")
    short, long = draft.sides()

    lines = [
        "# Put this in a new YAML whose _BASE_ is your config, or give it to merge_from_file.",
        "MODEL:",
        *(['  META_ARCHITECTURE: "RetinaNet"'] if retinanet else []),
        *network,
        "  ANCHOR_GENERATOR:",
        f"    SIZES: {show(sizes)}",
        f"    ASPECT_RATIOS: {show(ratios)}",
        f"    OFFSET: {show_float(draft.given['levels.offset'])}",
        "  RETINANET:" if retinanet else "  RPN:",
        f"    IN_FEATURES: {show(features)}",
        f"    IOU_THRESHOLDS: [{', '.join(map(show_float, thresholds))}]",
        "    IOU_LABELS: [0, -1, 1]",
        f"    BBOX_REG_WEIGHTS: [{', '.join(map(show_float, draft.take('coder.weights')))}]",
        *([] if retinanet else _rpn_lines(draft)),
        "INPUT:",
        *_input_lines(draft, short),
        f"  MAX_SIZE_TRAIN: {long}",
        f"  MIN_SIZE_TEST: {short}",
        f"  MAX_SIZE_TEST: {long}",
    ]
    skip = draft.take("loader.skip", [[], list(preset(draft.model).loader.skip)])
    if not skip or draft.changed("loader.skip"):
        lines += ["DATALOADER:", f"  FILTER_EMPTY_ANNOTATIONS: {bool(skip)}"]
    return draft.snippet("yaml", lines)


def _pyramid(draft: Draft, stages: list[int]) -> list[str]:
    """Return the keys that make a ResNet's FPN give other levels, if it can give them."""
    possible = draft.origin.stock_network and stages[0] >= 2 and stages[-1] <= 7
    if not (possible and draft.changed("levels.strides")):
        return []
    retinanet = draft.model == RETINANET
    # The RoI heads pool from p2 upwards, whichever levels the RPN takes.
    inputs = show([f"res{stage}" for stage in range(min(stages[0], 5) if retinanet else 2, 6)])
    return [
        "  BACKBONE:",
        f"    NAME: {show(FPN_TO_P7 if retinanet or stages[-1] == 7 else FPN_TO_P6)}",
        "  RESNETS:",
        f"    OUT_FEATURES: {inputs}",
        "  FPN:",
        f"    IN_FEATURES: {inputs}",
    ]


def _rpn_lines(draft: Draft) -> list[str]:
    margin = -1
    if draft.take("border.mode", ["after"]) == "after":
        margin = draft.settle("border.margin", round(draft.take("border.margin")))
    return [
        f"    BOUNDARY_THRESH: {margin}",
        f"    BATCH_SIZE_PER_IMAGE: {draft.take('sampler.size')}",
        f"    POSITIVE_FRACTION: {show_float(draft.take('sampler.positive_fraction'))}",
    ]
