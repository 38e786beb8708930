"""A recipe as overrides for an MMDetection 3.x config that inherits from a base."""

import math
from typing import Any

from ..recipes import with_integers
from .draft import Draft, Snippet
from .settings import tidy

Table = dict[str, Any]


def write_mmdet(draft: Draft) -> Snippet:
    head = {"anchor_generator": _anchor_generator(draft), "bbox_coder": _coder(draft)}
    border = draft.take("border.mode", ["before"]) == "before"
    training = {
        "assigner": _assigner(draft),
        "sampler": _sampler(draft),
        "allowed_border": with_integers(draft.take("border.margin")) if border else -1,
    }
    model: Table = {"data_preprocessor": {"pad_size_divisor": draft.take("resize.pad_multiple")}}
    if draft.model == "mmdet-faster-rcnn":
        model |= {"rpn_head": head, "train_cfg": {"rpn": training}}
    else:
        model |= {"bbox_head": head, "train_cfg": training}

    keep_ratio = draft.take("resize.fit", ["stretch"]) != "stretch"
    short, long = (
        draft.sides() if keep_ratio else (draft.take("resize.short"), draft.take("resize.long"))
    )
    return draft.snippet(
        "python",
        [
            f"model = {_source(model)}",
            "# This replaces the whole pipeline: keep your own other steps, such as with_mask.",
            "train_pipeline = [",
            "    dict(type='LoadImageFromFile'),",
            "    dict(type='LoadAnnotations', with_bbox=True),",
            f"    dict(type='Resize', scale=({long}, {short}), keep_ratio={keep_ratio}),",
            "    dict(type='RandomFlip', prob=0.5),",
            "    dict(type='PackDetInputs'),",
            "]",
            f"train_dataloader = dict(dataset=dict(pipeline=train_pipeline{_filter(draft)}))",
        ],
    )


def _source(value: object, indent: str = "") -> str:
    """Write nested tables in MMDetection's own style, as calls of `dict`."""
    if not isinstance(value, dict):
        return repr(value)
    inner = indent + "    "
    items = "".join(f"{inner}{key}={_source(each, inner)},\n" for key, each in value.items())
    return f"dict(\n{items}{indent})"


def _anchor_generator(draft: Draft) -> Table:
    """Every level has the same ratios, and the same scales times a base size of its own."""
    strides = draft.take("levels.strides")
    draft.note_levels("set the neck's start_level and num_outs")
    ratios = draft.take("shapes.ratios")
    if ratios.count(ratios[0]) != len(ratios):
        draft.settle("shapes.ratios", ratios[:1])
    bases, scales = _bases_and_scales(draft, strides)
    draft.note_shape_counts(draft.ratio_counts())

    table: Table = {
        "_delete_": True,
        "type": "AnchorGenerator",
        "strides": strides,
        "ratios": with_integers(ratios[0]),
        "scales": with_integers(scales),
    }
    offset = draft.take("levels.offset")
    if bases != strides:
        table["base_sizes"] = with_integers(bases)
    if offset and bases != strides:  # center_offset is a fraction of the base size
        table["centers"] = [(offset * stride,) * 2 for stride in strides]
    elif offset:
        table["center_offset"] = offset
    if draft.take("shapes.order") == "size":
        table["scale_major"] = False
    return table


def _bases_and_scales(draft: Draft, strides: list[int]) -> tuple[list[float], list[float]]:
    """The bases are the recipe's or the strides if those fit, else each level's first size."""
    draft.take("shapes.sizes")
    sizes = draft.per_level("shapes.sizes")
    usual = draft.per_level("shapes.bases") if draft.take("shapes.bases") else strides
    for bases in (usual, [own[0] for own in sizes]):
        scales = [_shortest(size / bases[0]) for size in sizes[0]]
        products = [[base * scale for scale in scales] for base in bases]
        if all(map(_close, products, sizes)):
            break
    else:
        draft.settle("shapes.sizes", [[tidy(size) for size in own] for own in products])
    return list(bases), scales


def _shortest(scale: float) -> float:
    """Round away a division's error: 1.7299999999999998 becomes 1.73."""
    return round(scale, 6) if tidy(scale) == round(scale, 6) else scale


def _close(ours: list[float], theirs: list[float]) -> bool:
    return len(ours) == len(theirs) and all(map(math.isclose, ours, theirs))


def _assigner(draft: Draft) -> Table:
    if draft.given["matching.rule"] == "adaptive":
        return {"_delete_": True, "type": "ATSSAssigner", "topk": draft.take("matching.topk")}
    return {
        "_delete_": True,
        "type": "MaxIoUAssigner",
        "pos_iou_thr": float(draft.take("matching.high")),
        "neg_iou_thr": float(draft.take("matching.low")),  # upstream passes over an integer
        "min_pos_iou": float(draft.take("matching.min_iou")),
        "match_low_quality": draft.take("matching.fallback", ["none"]) != "none",
        "gt_max_assign_all": draft.take("matching.ties") == "all",
        "ignore_iof_thr": draft.take("matching.crowd_overlap") or -1,
    }


def _sampler(draft: Draft) -> Table:
    if draft.take("sampler.kind", ["none", "random"]) == "none":
        return {"_delete_": True, "type": "PseudoSampler"}
    return {
        "_delete_": True,
        "type": "RandomSampler",
        "num": draft.take("sampler.size"),
        "pos_fraction": draft.take("sampler.positive_fraction"),
        "add_gt_as_proposals": False,
    }


def _coder(draft: Draft) -> Table:
    return {
        "target_means": [float(mean) for mean in draft.take("coder.means")],
        "target_stds": [1 / weight for weight in draft.take("coder.weights")],
    }


def _filter(draft: Draft) -> str:
    """Return the dataset's `filter_cfg` as a further argument, or "" if the stock one serves."""
    skip = draft.take(
        "loader.skip", [[], ["no-annotations"], ["small-image"], draft.stock["loader.skip"]]
    )
    side = draft.take("loader.min_side")
    if not (draft.changed("loader.skip") or draft.changed("loader.min_side")):
        return ""
    empty = "no-annotations" in skip
    min_size = side if "small-image" in skip else 0
    return f", filter_cfg=dict(filter_empty_gt={empty}, min_size={min_size})"
