"""A recipe as overrides for an MMDetection config that inherits from a base."""

import math
import re
import shlex
from typing import Any

from ..augmentation.pipeline import Pipeline
from ..recipe import DefaultBoxes
from ..recipes import preset, with_integers
from .draft import Draft, Snippet
from .mmdet_pipeline import write_steps
from .ranking import write_mmdet_assigner
from .read_mmdet_data import STOCK_KEYS
from .settings import tidy

Table = dict[str, Any]

_SIZE_FIELDS = ("resize.fit", "resize.short", "resize.long")
_FILTER_FIELDS = ("loader.skip", "loader.min_side", "loader.min_box_side")


def write_mmdet(draft: Draft) -> Snippet:
    keys = list(draft.origin.config_keys or preset(draft.model).about.config_keys) or STOCK_KEYS
    legacy = keys[0].startswith("data.")
    # Only an import makes an SSD, and its grids were recorded then.
    is_ssd = bool(draft.stock["levels.grids_hw"]) and isinstance(draft.recipe.shapes, DefaultBoxes)
    model = write_mmdet_assigner(draft) if draft.model == "rtmdet" else _model(draft, is_ssd)
    tables = {"model": model}
    if "train_cfg" in keys:  # as in early 2.x configs
        tables["train_cfg"] = model.pop("train_cfg")

    data = {} if is_ssd else _size(draft, keys, legacy)
    if not legacy:
        data = _pipeline(draft, keys, data)
    data |= _legacy_filter(draft, keys) if legacy else _filter(draft, keys)
    if not legacy and (preprocessor := _preprocessor(draft)):
        model["data_preprocessor"] = preprocessor
    return draft.snippet(
        "python",
        [
            "# Put this in a new config, below the line _base_ = 'your_config.py'.",
            *(f"{name} = {_source(table)}" for name, table in tables.items()),
            *(_options(draft, data) if legacy else _assignments(draft, data)),
        ],
    )


def _model(draft: Draft, is_ssd: bool) -> Table:
    head = {"anchor_generator": _ssd_generator(draft) if is_ssd else _anchor_generator(draft)}
    if coder := _coder(draft):
        head["bbox_coder"] = coder
    border = draft.take("border.mode", ["before"]) == "before"
    training = {
        "assigner": _assigner(draft),
        **(_hard_negatives(draft) if is_ssd else {"sampler": _sampler(draft)}),
        "allowed_border": with_integers(draft.take("border.margin")) if border else -1,
    }
    model = _neck(draft)
    if draft.model == "mmdet-faster-rcnn":
        model |= {"rpn_head": head, "train_cfg": {"rpn": training}}
    else:
        model |= {"bbox_head": head, "train_cfg": training}
    return model


def _preprocessor(draft: Draft) -> Table:
    table: Table = {}
    if draft.changed("resize.pad_multiple"):
        table["pad_size_divisor"] = draft.given["resize.pad_multiple"]
    sides, own = draft.take("augmentation.batch_resize"), draft.recipe.augmentation
    if sides and isinstance(own, Pipeline):
        sides = [round(side * own.magnification(draft.recipe.resize.short)) for side in sides]
    if sides != draft.stock["augmentation.batch_resize"]:
        step = {"type": "BatchSyncRandomResize", "random_size_range": tuple(sides)}
        table["batch_augments"] = [step] if sides else []
    return table


def _assignments(draft: Draft, data: Table) -> list[str]:
    """A list is not merged with its base's, so its items are changed in the base itself."""
    lines = []
    if data and not draft.origin.config_keys:
        lines.append("# For another layout of datasets and steps, import your config first.")
    for key, value in data.items():
        place = re.sub(r"\.0*(\d+)", r"[\1]", key)
        lines.append(f"_base_.{place} = {_source(value)}")
    return lines


def _options(draft: Draft, data: Table) -> list[str]:
    """Version 2 can change an item of a list only from the command line."""
    if not data:
        return []
    options = shlex.join(f"{key}={value}".replace(" ", "") for key, value in data.items())
    draft.notes.append("MMDetection 2.x takes the data settings from the --cfg-options at the end.")
    return [f"# Train with: --cfg-options {options}"]


def _under(keys: list[str], name: str) -> list[str]:
    """Return the places of the tables that hold the named setting."""
    return [key.removesuffix(f".{name}") for key in keys if key.endswith(f".{name}")]


def _size(draft: Draft, keys: list[str], legacy: bool) -> Table:
    """Return the changes to the steps that resize and pad. The other steps are left alone."""
    resizes, pads = _under(keys, "scale"), _under(keys, "size_divisor")
    data: Table = {}
    if resizes:
        keep_ratio = draft.take("resize.fit", ["within", "stretch"]) != "stretch"
        short, long = (
            draft.sides() if keep_ratio else (draft.take("resize.short"), draft.take("resize.long"))
        )
        for step in resizes if any(map(draft.changed, _SIZE_FIELDS)) else []:
            if legacy:
                data[f"{step}.img_scale"] = (long, short)
                data |= {f"{step}.keep_ratio": keep_ratio, f"{step}.ratio_range": None}
            else:
                data[step] = {"type": "Resize", "scale": (long, short), "keep_ratio": keep_ratio}
    if pads or not legacy:
        multiple = draft.take("resize.pad_multiple")
        for step in pads if data or draft.changed("resize.pad_multiple") else []:
            data |= {f"{step}.size": None, f"{step}.pad_to_square": False}
            data[f"{step}.size_divisor"] = multiple
    return data


def _pipeline(draft: Draft, keys: list[str], resized: Table) -> Table:
    """Write the augmentation. Where only the step that resizes differs, the others are kept."""
    wanted, stock = map(write_steps, draft.transforms())
    places = _under(keys, "scale")
    if wanted is None or not places:
        return resized
    draft.take("augmentation.transforms")
    if wanted == stock:
        return {key: value for key, value in resized.items() if key not in places}
    resizes = [k for k, step in enumerate(wanted) if "Resize" in step["type"]]
    if len(resizes) == 1 and stock and len(stock) == len(wanted):
        at = resizes[0]
        if "Resize" in stock[at]["type"] and [*stock[:at], wanted[at], *stock[at + 1 :]] == wanted:
            return resized | dict.fromkeys(places, wanted[at])
    draft.notes.append(
        "This replaces the whole pipeline. Add back its colour transforms, and with_mask if needed."
    )
    if draft.stock["augmentation.close_mosaic"]:
        draft.notes.append(
            "If custom_hooks has a pipeline for the last epochs, change that one too."
        )
    loading: list[Table] = [
        {"type": "LoadImageFromFile"},
        {"type": "LoadAnnotations", "with_bbox": True},
    ]
    if "'recompute_bbox': True" in repr(wanted):
        loading[1]["with_mask"] = True
    data: Table = {}
    for place in places:
        dataset = place.rpartition(".pipeline.")[0]
        # A wrapper has no filter, and the dataset inside it does the loading.
        first = loading if f"{dataset}.filter_cfg" in keys else []
        data[f"{dataset}.pipeline"] = [*first, *wanted, {"type": "PackDetInputs"}]
    return data


def _filter(draft: Draft, keys: list[str]) -> Table:
    choices = [[], ["no-annotations"], ["small-image"], ["no-annotations", "small-image"]]
    skip, side = draft.take("loader.skip", choices), draft.take("loader.min_side")
    table = {
        "filter_empty_gt": "no-annotations" in skip,
        "min_size": side if "small-image" in skip else 0,
    }
    if box_side := draft.take("loader.min_box_side"):
        table["bbox_min_size"] = with_integers(box_side)
    datasets = _under(keys, "filter_cfg") if any(map(draft.changed, _FILTER_FIELDS)) else []
    return {f"{dataset}.filter_cfg": table for dataset in datasets}


def _legacy_filter(draft: Draft, keys: list[str]) -> Table:
    skip = draft.take("loader.skip", [["small-image"], ["no-annotations", "small-image"]])
    datasets = _under(keys, "filter_empty_gt") if draft.changed("loader.skip") else []
    return {f"{dataset}.filter_empty_gt": "no-annotations" in skip for dataset in datasets}


def _neck(draft: Draft) -> Table:
    """Return the settings that make an FPN on a ResNet give other levels, if it can give them."""
    strides = draft.given["levels.strides"]
    first = strides[0].bit_length() - 3
    possible = (
        draft.origin.stock_network
        and 0 <= first <= 3 < first + len(strides)
        and strides == [4 << level for level in range(first, first + len(strides))]
        # The RoI head pools from the neck's first levels, at strides of its own.
        and (draft.model != "mmdet-faster-rcnn" or strides[0] == draft.stock["levels.strides"][0])
    )
    if possible and draft.changed("levels.strides"):
        return {"neck": {"start_level": first, "num_outs": len(strides)}}
    draft.note_levels("change the neck, and the strides of any RoI extractor")
    return {}


def _ssd_generator(draft: Draft) -> Table:
    """The backbone and the neck fix the levels and the input's size."""
    draft.given = {k: v for k, v in draft.given.items() if not k.startswith("shapes.")}
    draft.given |= {k: v for k, v in draft.wanted.items() if k.startswith("shapes.")}
    draft.settle("shapes.clip", False)
    draft.settle("levels.offset", 0.5)
    strides = draft.take("levels.strides")
    sizes = [_shortest(scale * draft.given["resize.long"]) for scale in draft.take("shapes.scales")]
    return {
        "_delete_": True,
        "type": "SSDAnchorGenerator",
        "scale_major": False,
        "strides": strides,
        "ratios": with_integers(draft.per_level("shapes.ratios")),
        "min_sizes": with_integers(sizes[:-1]),
        "max_sizes": with_integers(sizes[1:]),
    }


def _hard_negatives(draft: Draft) -> Table:
    """SSD takes a whole number of negatives for each positive."""
    draft.settle("sampler.kind", "hardest")
    ratio = max(1, round(1 / draft.wanted["sampler.positive_fraction"] - 1))
    draft.settle("sampler.positive_fraction", tidy(1 / (1 + ratio)))
    return {"neg_pos_ratio": ratio}


def _source(value: object, indent: str = "") -> str:
    """Write nested tables in MMDetection's own style, as calls of `dict`."""
    inner = indent + "    "
    if isinstance(value, list) and "{" in repr(value):
        items = "".join(f"{inner}{_source(each, inner)},\n" for each in value)
        return f"[\n{items}{indent}]"
    if not isinstance(value, dict):
        return repr(value)
    items = "".join(f"{inner}{key}={_source(each, inner)},\n" for key, each in value.items())
    return f"dict(\n{items}{indent})"


def _anchor_generator(draft: Draft) -> Table:
    """Every level has the same ratios, and the same scales times a base size of its own."""
    strides = draft.take("levels.strides")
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
    """Return no settings where the stock ones serve: other coders, such as GFL's, take none."""
    if draft.given["coder.kind"] != "deltas":
        return {}
    means, weights = draft.take("coder.means"), draft.take("coder.weights")
    if not (draft.changed("coder.means") or draft.changed("coder.weights")):
        return {}
    return {
        "target_means": [float(mean) for mean in means],
        "target_stds": [1 / weight for weight in weights],
    }
