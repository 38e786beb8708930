"""A recipe from the model of an MMDetection config, 3.x or 2.x."""

import math
from typing import Annotated, Any

from msgspec import Meta

from ...errors import RecipeError
from ..recipe import Share, Shift, Weight
from ..recipes import Changes
from .read_mmdet_data import read_data, read_pairs, type_of
from .settings import (
    NON_EMPTY,
    Imported,
    Lengths,
    Ratios,
    Settings,
    Shifts,
    Weights,
    tidy,
)

Count = Annotated[int, Meta(ge=0, le=32)]

# The heads that take the assigner's result as it is.
_HEADS = ("RPNHead", "AnchorHead", "RetinaHead", "RetinaSepBNHead", "ATSSHead", "GFLHead")


def read_mmdet(names: dict[str, object], skipped_lines: list[int]) -> Imported:
    """Read what `parse_python` has made of a config."""
    config = Settings(names)
    config.expect("_base_", [], "bases are not read, so give the config from the work folder")
    if skipped_lines:
        lines = ", ".join(map(str, skipped_lines[:10]))
        config.notes.append(f"The code on line {lines} is not run: only plain assignments count.")

    model = config.table("model")
    two_stage = "rpn_head" in model
    head = model.table("rpn_head" if two_stage else "bbox_head")
    if "anchor_generator" not in head:
        raise RecipeError(
            f"{head.place('anchor_generator')} is missing. Give the whole config, as dumped in "
            "the work folder, of a model that has anchors."
        )
    if type_of(head) not in ("", *_HEADS):
        head.note("type", "anchors are assigned as in a plain anchor head")
    # Early 2.x configs keep these settings beside the model.
    training = (model if "train_cfg" in model else config).table("train_cfg")
    if two_stage:
        training = training.table("rpn")

    name = "mmdet-faster-rcnn" if two_stage else "mmdet-retinanet"
    if type_of(training.table("assigner")) == "ATSSAssigner":
        name = "mmdet-atss"
    changes = _anchors(head.table("anchor_generator"), model.table("neck"), name)
    changes |= _matching(training.table("assigner"), name) | _sampler(training.table("sampler"))
    changes |= _coder(head.table("bbox_coder")) | read_data(config, model)
    if (margin := training.get("allowed_border", Shift, -1)) >= 0:
        changes |= {"border.mode": "before", "border.margin": margin}
    training.note_the_rest("pos_weight debug")
    return config.finish(name, changes)


def _anchors(generator: Settings, neck: Settings, name: str) -> Changes:
    if type_of(generator) not in ("", "AnchorGenerator"):
        generator.note("type", f"the levels and anchors of {name} are used")
        return {}
    pairs = read_pairs(generator, "strides")
    strides = [min(pair) for pair in pairs]
    if any(across != down for across, down in pairs):
        generator.note("strides", f"both axes have the strides {strides}")
    _check_neck(neck, generator, strides)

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
    generator.note_the_rest("use_box_type _delete_ _scope_")
    return changes


def _powers_of_two(numbers: list[Any]) -> bool:
    return all(math.frexp(number)[0] == 0.5 for number in numbers)


def _check_neck(neck: Settings, generator: Settings, strides: list[int]) -> None:
    """Note a neck that disagrees with the strides: the real grids come from the neck.

    An FPN with four inputs is taken to sit on a ResNet, whose stages have the strides 4 to 32.
    """
    if type_of(neck) == "FPN" and len(neck.get("in_channels", list, [])) == 4:
        first = neck.get("start_level", Count, 0)
        count = neck.get("num_outs", Count, len(strides))
        provided = [4 << level for level in range(first, first + count)]
        if provided != strides:
            neck.note(
                "start_level" if provided[:1] != strides[:1] else "num_outs",
                f"on a ResNet it gives the strides {provided}, but the grids follow "
                f"{generator.place('strides')}, {strides}",
            )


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
        generator.note(key, "it is no one fraction of the stride, so anchors sit on cell corners")
        return 0
    if offset:
        generator.note(
            key, f"the offset is {offset:g} strides, but rounding may break ties otherwise"
        )
    return offset


def _matching(assigner: Settings, name: str) -> Changes:
    kind = type_of(assigner)
    changes: Changes
    if kind == "ATSSAssigner":
        changes = {"matching.topk": assigner.get("topk", int)}
        assigner.expect("alpha", [], "candidates are ranked by IoU, without predictions")
        if assigner.get("ignore_iof_thr", Shift, -1) > 0:
            assigner.note("ignore_iof_thr", "crowds have no effect")
    elif kind == "MaxIoUAssigner":
        changes = _max_iou(assigner)
    else:
        assigner.note("type", f"the assigner of {name} is used")
        return {}
    calculator = assigner.table("iou_calculator")
    if type_of(calculator) not in ("", "BboxOverlaps2D"):
        calculator.note("type", "plain IoU is used")
    calculator.note_the_rest("_scope_")
    assigner.note_the_rest("gpu_assign_thr ignore_wrt_candidates _delete_ _scope_")
    return changes


def _max_iou(assigner: Settings) -> Changes:
    *start, low = assigner.listed("neg_iou_thr", Share)
    if any(start):
        assigner.note("neg_iou_thr", f"every IoU under {low} is negative")
    crowd_overlap = max(0, assigner.get("ignore_iof_thr", Shift, -1))
    if crowd_overlap:
        assigner.expect("ignore_wrt_candidates", [True], "the share is of the anchor's area")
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
    kind = type_of(sampler)
    if kind != "RandomSampler":
        if kind not in ("", "PseudoSampler"):
            sampler.note("type", "no anchors are sampled out")
        return {"sampler.kind": "none"}
    sampler.expect("neg_pos_ub", [-1], "negatives fill the rest of the sample")
    sampler.expect("add_gt_as_proposals", [False], "only anchors are sampled")
    changes = {
        "sampler.kind": "random",
        "sampler.size": sampler.get("num", int),
        "sampler.positive_fraction": sampler.get("pos_fraction", Share),
    }
    sampler.note_the_rest("_delete_ _scope_")
    return changes


def _coder(coder: Settings) -> Changes:
    if type_of(coder) not in ("", "DeltaXYWHBBoxCoder"):
        coder.note("type", "the regression targets are deltas")
        return {}
    changes = {
        "coder.means": coder.get("target_means", Shifts, (0, 0, 0, 0)),
        "coder.weights": [tidy(1 / std) for std in coder.get("target_stds", Weights, (1,) * 4)],
    }
    coder.note_the_rest("clip_border add_ctr_clamp ctr_clamp use_box_type _delete_ _scope_")
    return changes
