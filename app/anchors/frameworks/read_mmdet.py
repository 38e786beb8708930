"""A recipe from the model of an MMDetection config, 3.x or 2.x."""

import math
from typing import Annotated, Any

from msgspec import Meta

from ...errors import RecipeError
from ..recipe import Shift, Weight
from ..recipes import Changes, preset
from ..tables import Pixels, Share
from .documents import DUMPED_PYTHON
from .mmdet_pipeline import read_pairs, type_of
from .ranking import MMDET_HEADS, read_mmdet_assigner
from .read_mmdet_data import is_legacy, read_data, require_type
from .settings import (
    NON_EMPTY,
    USE_A_PRESET,
    Imported,
    Lengths,
    Ratios,
    Settings,
    Shifts,
    Weights,
    stretch_changes,
    tidy,
)

Count = Annotated[int, Meta(ge=0, le=32)]

# The heads that take their assigner's result as it is, with that assigner.
_SSD_HEADS = ("SSDHead", "PISASSDHead")
_GFL_HEADS = ("GFLHead", "LDHead")
_HEADS = dict.fromkeys(
    ("RPNHead", "AnchorHead", "RetinaHead", "RetinaSepBNHead", "PISARetinaHead", *_SSD_HEADS),
    "MaxIoUAssigner",
) | dict.fromkeys(("ATSSHead", *_GFL_HEADS), "ATSSAssigner")
# The necks whose every level has the input's size over its stride, rounded up.
_NECKS = "FPN PAFPN FPN_DropBlock FPN_CARAFE RFP NASFCOS_FPN BFP DyHead ChannelMapper SSDNeck"
_UNSAMPLED_LOSSES = ("FocalLoss", "GHMC", "QualityFocalLoss")  # 2.x ignores the sampler for these
_RESNETS = ("", "ResNet", "ResNetV1d", "ResNeXt", "Res2Net", "ResNeSt")
# SSDAnchorGenerator's first size in percent, by its input size and basesize_ratio_range[0].
_SSD_FIRST = {(300, 15): 7, (300, 20): 10, (512, 10): 4, (512, 15): 7}


def read_mmdet(config: Settings) -> Imported:
    """Read a config that is already merged over its bases."""
    model = config.table("model")
    two_stage = "rpn_head" in model
    if (
        not two_stage
        and isinstance(model.values.get("bbox_head"), dict)
        and type_of(model.table("bbox_head")) in MMDET_HEADS
    ):
        return _with_ranking_assigner(config, model, model.table("bbox_head"))
    head = _head(config, model, "rpn_head" if two_stage else "bbox_head")
    kind = type_of(head)
    # Early 2.x configs keep these settings beside the model.
    beside = "train_cfg" not in model and "train_dataloader" not in config
    training = (config if beside else model).table("train_cfg")
    if two_stage:
        training = training.table("rpn")
    assigner, generator = training.table("assigner"), head.table("anchor_generator")
    assigners = [_HEADS[kind]] if kind else sorted(set(_HEADS.values()))
    require_type(assigner, assigners, "assigner")
    is_ssd = kind in _SSD_HEADS or (not kind and type_of(generator) == "SSDAnchorGenerator")
    require_type(
        generator, ["", "SSDAnchorGenerator" if is_ssd else "AnchorGenerator"], "generator"
    )

    name = "mmdet-faster-rcnn" if two_stage else "mmdet-retinanet"
    if type_of(assigner) == "ATSSAssigner":
        name = "mmdet-atss"
    changes = read_data(config, model, ["train_cfg"] if beside else []) | _matching(assigner)
    if is_ssd:
        changes |= _ssd(generator, training, changes)
    else:
        changes |= _anchors(generator) | _sampler(training.table("sampler"))
    if is_legacy(config) and type_of(head.table("loss_cls")) in _UNSAMPLED_LOSSES:
        changes["sampler.kind"] = "none"
    changes |= _coder(head)
    if (margin := training.get("allowed_border", Shift, -1)) >= 0:
        changes |= {"border.mode": "before", "border.margin": margin}
    training.note_the_rest("pos_weight debug smoothl1_beta isr carl")
    padding = changes.get("resize.pad_multiple", preset(name).resize.pad_multiple)
    has_fpn = _check_network(model, changes["levels.strides"], padding)
    changes["about.stock_network"] = has_fpn and kind != "RetinaSepBNHead"
    return config.finish_config(name, changes)


def _with_ranking_assigner(config: Settings, model: Settings, head: Settings) -> Imported:
    assigner = model.table("train_cfg").table("assigner")
    require_type(assigner, [MMDET_HEADS[type_of(head)]], "assigner")
    changes = read_mmdet_assigner(model, head, assigner)
    data = read_data(config, model, [])
    if "resize.short" in data:  # the preset's own schedule is not this config's
        changes |= {f"augmentation.{key}": 0 for key in ("close_mosaic", "for_short")}
        changes["augmentation.closing_transforms"] = []
    changes |= data
    side = changes.get("resize.long", 640)
    if changes.get("resize.pad_multiple", side) == changes.get("resize.short", 640) == side:
        changes |= {"resize.letterbox": "top-left", "resize.pad_multiple": 1}
    imported = config.finish_config("rtmdet", changes)
    recorded = [*imported.recipe.about.config_values, f"matching.rule={changes['matching.rule']}"]
    return config.finish("rtmdet", changes | {"about.config_values": recorded})


def _head(config: Settings, model: Settings, key: str) -> Settings:
    """Return the head that assigns anchors, if it is one whose way of doing so is known."""
    if not isinstance(model.values.get(key), dict):
        if "type" in model:
            cause = "this model has no single head with anchors"
            raise model.refusal("type", cause, USE_A_PRESET)
        raise RecipeError(
            f"there is no model with a head, as an MMDetection config has. {DUMPED_PYTHON}."
        )
    head = model.table(key)
    if type_of(head) not in ("", *_HEADS):
        scope = config.values.get("default_scope")
        whose = "MMYOLO" if scope == "mmyolo" else "MMDetection"
        raise head.refusal("type", f"this head of an {whose} config is not imported", USE_A_PRESET)
    if "anchor_generator" not in head:
        raise RecipeError(f"{head.place('anchor_generator')} is missing. {DUMPED_PYTHON}.")
    return head


def _strides(generator: Settings) -> list[int]:
    pairs = read_pairs(generator, "strides")
    if any(across != down for across, down in pairs):
        raise generator.refusal("strides", "a recipe has one stride for both axes", USE_A_PRESET)
    return [across for across, _ in pairs]


def _anchors(generator: Settings) -> Changes:
    strides = _strides(generator)
    bases = generator.get("base_sizes", Lengths, strides)
    scales = generator.get("scales", Annotated[list[Weight], NON_EMPTY], None)
    if scales is None:
        first = generator.get("octave_base_scale", Weight)
        count = generator.get("scales_per_octave", Count)
        scales = [2 ** (step / count) * first for step in range(count)]
    if len(bases) != len(strides):
        raise generator.refusal("base_sizes", f"there are {len(strides)} strides", "Give one each")
    # A base matters only to rounding, and multiplying by a power of two does not round.
    exact = _powers_of_two(strides) and (_powers_of_two(bases) or _powers_of_two(scales))
    changes: Changes = {
        "levels.strides": strides,
        "levels.offset": _offset(generator, strides, bases),
        "shapes.sizes": [[base * scale for scale in scales] for base in bases],
        "shapes.ratios": [generator.get("ratios", Ratios)],
        "shapes.order": "ratio" if generator.get("scale_major", bool, True) else "size",
        "shapes.bases": [] if exact or bases == strides else bases,
    }
    generator.refuse_the_rest("use_box_type _scope_")
    return changes


def _powers_of_two(numbers: list[Any]) -> bool:
    return all(math.frexp(number)[0] == 0.5 for number in numbers)


def _ssd(generator: Settings, training: Settings, data: Changes) -> Changes:
    """SSD's last level is one cell, so its stride is the input's side."""
    strides = _strides(generator)
    side = strides[-1]
    size = stretch_changes(side, side)
    if "resize.long" in data and any(data.get(field) != size[field] for field in size):
        cause = f"SSD's grids are known only for an input that is stretched to {side} by {side}"
        raise generator.refusal("strides", cause, USE_A_PRESET)
    if generator.get("scale_major", bool, True):
        raise generator.refusal("scale_major", "SSD's shapes need it to be False", "Set it so")
    sizes = _ssd_sizes(generator, len(strides))
    ratios = generator.get("ratios", Annotated[list[list[Weight]], NON_EMPTY])
    generator.refuse_the_rest("basesize_ratio_range input_size use_box_type _scope_")
    _sampler(training.table("sampler"))
    return size | {
        "about.title": "MMDetection SSD",
        "about.upstream": "mmdet 3.3.0: SSDHead",
        "resize.pad_multiple": 1,
        "levels.strides": strides,
        "levels.grids_hw": [[math.ceil(side / stride)] * 2 for stride in strides],
        "levels.offset": 0.5,
        "shapes.kind": "default-boxes",
        "shapes.scales": [each / side for each in sizes],
        "shapes.ratios": ratios,
        "shapes.clip": False,
        "sampler.kind": "hardest",
        "sampler.positive_fraction": tidy(1 / (1 + training.get("neg_pos_ratio", Weight, 3))),
    }


def _ssd_sizes(generator: Settings, levels: int) -> list[float]:
    """Return each level's smaller size in pixels, and then the last level's larger one."""
    if "min_sizes" in generator:
        smaller, larger = generator.get("min_sizes", Lengths), generator.get("max_sizes", Lengths)
        if smaller[1:] != larger[:-1]:
            cause = "in a recipe, each of these is the next level's min_sizes"
            raise generator.refusal("max_sizes", cause, USE_A_PRESET)
        return [smaller[0], *larger]
    side = generator.get("input_size", Pixels, 300)
    shares = generator.get("basesize_ratio_range", tuple[Share, Share], (0.15, 0.9))
    low, high = (int(share * 100) for share in shares)
    step = (high - low) // max(1, levels - 2)
    if (side, low) not in _SSD_FIRST or step < 1:
        cause = f"MMDetection makes no sizes from it at the input_size {side}"
        raise generator.refusal("basesize_ratio_range", cause, "Give min_sizes and max_sizes")
    percents = [_SSD_FIRST[side, low], *range(low, high + step + 1, step)]
    return [side * percent // 100 for percent in percents]


def _check_network(model: Settings, strides: list[int], padding: int) -> bool:
    """Refuse a network whose grids may not follow the strides. Say if it is one FPN on a ResNet."""
    several = isinstance(model.values.get("neck"), list)
    necks = model.tables("neck") if several else [model.table("neck")]
    for neck in necks:
        if neck.values and type_of(neck) not in ("", *_NECKS.split()) and padding % strides[-1]:
            raise neck.refusal(
                "type",
                f"this neck's grids are known only on an input padded to {strides[-1]}",
                f"Pad to a multiple of {strides[-1]}, or start from a preset",
            )
    if not necks or type_of(necks[0]) not in ("FPN", "PAFPN"):
        return "type" not in model and not any(neck.values for neck in necks)  # as in a snippet
    neck, backbone = necks[0], model.table("backbone")
    if neck.get("num_outs", Count, len(strides)) != len(strides):
        raise neck.refusal("num_outs", f"the anchors have {len(strides)} levels", "Make them agree")
    # A ResNet's four stages have the strides 4 to 32.
    first = neck.get("start_level", Count, 0)
    provided = [4 << level for level in range(first, first + len(strides))]
    if len(neck.get("in_channels", list, [])) != 4:
        return False
    if provided != strides and type_of(backbone) in _RESNETS and "strides" not in backbone:
        cause = f"on a ResNet it gives the strides {provided}, but the anchors have {strides}"
        raise neck.refusal("start_level", cause, "Make them agree")
    return provided == strides and not several and neck.get("end_level", int, -1) == -1


def _offset(generator: Settings, strides: list[int], bases: list[float]) -> float:
    """Return the first anchor's centre in strides, which must be the same on every level."""
    share = generator.get("center_offset", Share, 0)
    key = "centers" if "centers" in generator else "center_offset"
    centres = generator.get(
        "centers", Annotated[list[tuple[Shift, Shift]], NON_EMPTY], [[share * b] for b in bases]
    )
    offsets: set[float] = {
        tidy(at / stride) for centre, stride in zip(centres, strides, strict=False) for at in centre
    }
    offset = offsets.pop()
    if offsets or not 0 <= offset <= 1:
        raise generator.refusal(key, "it is no one fraction of every stride", USE_A_PRESET)
    if offset:
        generator.note(
            key, f"the offset is {offset:g} strides, but rounding may break ties otherwise"
        )
    return offset


def _matching(assigner: Settings) -> Changes:
    changes: Changes
    if type_of(assigner) == "ATSSAssigner":
        changes = {"matching.topk": assigner.get("topk", int)}
        assigner.require("alpha", [], "with it, the assignment depends on the model's predictions")
        if assigner.get("ignore_iof_thr", Shift, -1) > 0:
            assigner.require("ignore_iof_thr", [], "a recipe's ATSS ignores no anchor in a crowd")
    else:
        changes = _max_iou(assigner)
    calculator = assigner.table("iou_calculator")
    require_type(calculator, ["", "BboxOverlaps2D"], "IoU")
    calculator.note_the_rest("_scope_")
    assigner.refuse_the_rest("gpu_assign_thr ignore_wrt_candidates _scope_")
    return changes


def _max_iou(assigner: Settings) -> Changes:
    *start, low = assigner.listed("neg_iou_thr", Share)
    if any(start):
        raise assigner.refusal("neg_iou_thr", "a recipe's negatives begin at 0", USE_A_PRESET)
    crowd_overlap = max(0, assigner.get("ignore_iof_thr", Shift, -1))
    if crowd_overlap:
        assigner.require("ignore_wrt_candidates", [True], "a recipe's share is of the anchor")
    has_fallback = assigner.get("match_low_quality", bool, True)
    return {
        "matching.low": low,
        "matching.high": assigner.get("pos_iou_thr", Share),
        "matching.min_iou": assigner.get("min_pos_iou", Share, 0),
        "matching.fallback": "reassign" if has_fallback else "none",
        "matching.ties": "all" if assigner.get("gt_max_assign_all", bool, True) else "first",
        "matching.crowd_overlap": crowd_overlap,
    }


def _sampler(sampler: Settings) -> Changes:
    if require_type(sampler, ["", "PseudoSampler", "RandomSampler"], "sampler") != "RandomSampler":
        return {"sampler.kind": "none"}
    sampler.expect("neg_pos_ub", [-1], "negatives fill the rest of the sample")
    sampler.expect("add_gt_as_proposals", [False], "only anchors are sampled")
    changes = {
        "sampler.kind": "random",
        "sampler.size": sampler.get("num", int),
        "sampler.positive_fraction": sampler.get("pos_fraction", Share),
    }
    sampler.note_the_rest("_scope_")
    return changes


def _coder(head: Settings) -> Changes:
    coder = head.table("bbox_coder")
    if type_of(head) in _GFL_HEADS:  # they learn a distribution for each edge
        return {"coder.kind": "none"}
    if "type" not in head and not coder.values:  # a snippet leaves the stock coder alone
        return {}
    if type_of(coder) not in ("", "DeltaXYWHBBoxCoder"):
        coder.note("type", "no regression targets are shown")
        return {"coder.kind": "none"}
    changes = {
        "coder.means": coder.get("target_means", Shifts, (0, 0, 0, 0)),
        "coder.weights": [tidy(1 / std) for std in coder.get("target_stds", Weights, (1,) * 4)],
    }
    coder.note_the_rest("clip_border add_ctr_clamp ctr_clamp use_box_type _scope_")
    return changes
