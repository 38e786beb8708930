"""The steps of an MMDetection pipeline as a recipe's transforms, and back."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..recipes import with_integers
from ..tables import Pixels, Share
from .bases import Table
from .settings import Settings, tidy

Pair = tuple[Pixels, Pixels]

RESIZES = ("Resize", "RandomResize", "RandomChoiceResize")
BRANCHES = {"RandomChoice": "transforms", "AutoAugment": "policies"}
# These leave the boxes alone.
_HARMLESS = """
    LoadImageFromFile LoadAnnotations LoadPanopticAnnotations LoadProposals Normalize SegRescale
    PackDetInputs DefaultFormatBundle Collect PhotoMetricDistortion YOLOXHSVRandomAug CutOut Corrupt
    Color Brightness Contrast Sharpness Solarize SolarizeAdd Posterize Equalize AutoContrast Invert
    RandomGrayscale
"""
_REQUIRED = object()
# For each step: its transform, and for each of that one's fields the step's key and default.
_STEPS: dict[str, tuple[str, dict[str, tuple[str, object]]]] = {
    "RandomCrop": (
        "crop",
        {
            "size": ("crop_size", _REQUIRED),
            "mode": ("crop_type", "absolute"),
            "allow_empty": ("allow_negative_crop", False),
            "polygons": ("recompute_bbox", False),
        },
    ),
    "Expand": ("zoom-out", {"p": ("prob", 0.5), "sides": ("ratio_range", [1, 4])}),
    "MinIoURandomCrop": (
        "iou-crop",
        {"min_ious": ("min_ious", [0.1, 0.3, 0.5, 0.7, 0.9]), "sides": ("min_crop_size", 0.3)},
    ),
    "CachedMosaic": (
        "mosaic",
        {
            "size": ("img_scale", [640, 640]),
            "centre": ("center_ratio_range", [0.5, 1.5]),
            "p": ("prob", 1),
        },
    ),
    "CachedMixUp": (
        "mixup",
        {
            "size": ("img_scale", [640, 640]),
            "jitter": ("ratio_range", [0.5, 1.5]),
            "flip": ("flip_ratio", 0.5),
            "p": ("prob", 1),
        },
    ),
    "RandomAffine": (
        "affine",
        {
            "degrees": ("max_rotate_degree", 10),
            "translate": ("max_translate_ratio", 0.1),
            "scale": ("scaling_ratio_range", [0.5, 1.5]),
            "shear": ("max_shear_degree", 2),
            "border": ("border", [0, 0]),
        },
    ),
    "FilterAnnotations": (
        "filter",
        {"min_size": ("min_gt_bbox_wh", [1, 1]), "allow_empty": ("keep_empty", True)},
    ),
}
_IOU_CROP = {"trials": 50, "boxes": "all", "aspects": [0.5, 2]}


def type_of(table: Settings) -> str:
    """Return the class that a table names, if any, without MMDetection's scope or module."""
    name: str = table.get("type", str, "")
    return name.rpartition(".")[2] if name.startswith(("mmdet.", "mmcv.", "mmengine.")) else name


def read_pairs(table: Settings, key: str) -> list[Pair]:
    """Widths and heights, where a lone number stands for both."""
    if isinstance(table.listed(key, Any)[0], list):
        return table.listed(key, Pair)
    return [(side, side) for side in table.listed(key, Pixels)]


def read_scales(step: Settings) -> list[Pair]:
    """Return the widths and heights among which a step that resizes chooses."""
    key = next((key for key in ("scale", "scales", "img_scale") if key in step), None)
    if key is None:
        raise step.refusal("type", "it has no scale, and a recipe needs one", "Give it one")
    given = step.listed(key, Any)
    is_pair = len(given) > 1 and not isinstance(given[0], list)
    return [step.get(key, Pair)] if is_pair else read_pairs(step, key)


def branches_of(step: Settings) -> list[list[Settings]]:
    """Return the lists of steps among which a step chooses."""
    key, lists = BRANCHES.get(type_of(step), ""), []
    for number, branch in enumerate(step.get(key, list, [])):
        name = f"{key}[{number}]"
        own = Settings(
            {name: branch if isinstance(branch, list) else [branch]}, step.path, step.notes
        )
        lists.append(own.tables(name))
    return lists


def read_transforms(
    steps: Sequence[Settings], legacy: bool, left_out: list[str], nested: bool = False
) -> Iterator[Table]:
    """Yield the transforms. Those that move boxes and are not modelled go into `left_out`."""
    for step in steps:
        kind = type_of(step)
        if kind in _HARMLESS.split():
            continue
        transform = _transform(step, legacy, left_out)
        if not transform or (nested and transform["type"] in ("choice", "mosaic", "mixup")):
            left_out.append(kind[:100])
            step.note("type", "this step is not modelled")
        elif transform != {"type": "pad", "size": None}:
            yield transform


def _transform(step: Settings, legacy: bool, left_out: list[str]) -> Table:
    kind = type_of(step)
    if kind in RESIZES:
        return _resize(step, legacy)
    if kind == "RandomFlip":
        return _flip(step)
    if kind == "Pad":
        square = step.get("pad_to_square", bool, False)
        return {"type": "pad"} | ({} if square else {"size": step.get("size", Pair, None)})
    if kind == "RandomApply" or branches_of(step):
        weights = step.get("prob", list[float], []) if kind in BRANCHES else []
        branches = branches_of(step)
        if kind == "RandomApply":
            probability = step.get("prob", Share, 0.5)
            branches, weights = [step.tables("transforms"), []], [probability, 1 - probability]
        return _choice([[*read_transforms(b, legacy, left_out, True)] for b in branches], weights)
    if not (known := _STEPS.get(kind) or _STEPS.get(f"Cached{kind}")):
        return {}
    step.expect("bbox_clip_border", [True], "boxes are clipped to the image")
    transform: Table = {"type": known[0]}
    for field, (key, default) in known[1].items():
        transform[field] = step.get(key) if default is _REQUIRED else step.get(key, Any, default)
    match known[0]:
        case "crop":
            size = step.get("crop_size", tuple[float, float])
            mode = step.get("crop_type", str, "absolute").replace("_", "-")
            # A relative range has the height first, as has every size in version 2.
            swapped = mode == "relative-range" or (legacy and mode != "absolute-range")
            transform |= {"mode": mode, "size": size[::-1] if swapped else size}
        case "iou-crop":
            ious = [1, *step.get("min_ious", list[Share], transform["min_ious"]), 0]
            transform |= _IOU_CROP | {"min_ious": ious, "sides": [transform["sides"], 1]}
        case "filter":  # with keep_empty, the step returns nothing for a sample without boxes
            transform["allow_empty"] = not transform["allow_empty"]
        case "mosaic" | "mixup" | "affine":
            key = "border" if known[0] == "affine" else "size"
            if legacy and isinstance(transform[key], list):
                transform[key] = transform[key][::-1]
            if known[0] == "mixup":  # it flips where a draw is above flip_ratio
                transform["flip"] = tidy(1 - step.get("flip_ratio", Share, 0.5))
            if kind == "CachedMixUp":
                transform["augmented"] = True
    return transform


def _choice(options: list[list[Table]], weights: Sequence[float]) -> Table:
    if not weights:
        return {"type": "choice", "options": options}
    drawn = [(own, weight) for own, weight in zip(options, weights, strict=False) if weight > 1e-9]
    return {"type": "choice", "options": [o for o, _ in drawn], "weights": [w for _, w in drawn]}


def _flip(step: Settings) -> Table:
    directions = step.listed("direction", str, "horizontal")
    shares = step.listed("flip_ratio" if "flip_ratio" in step else "prob", Share, 0)
    if len(shares) == 1:
        shares = [shares[0] / len(directions)] * len(directions)
    if directions in (["horizontal"], ["vertical"]):
        return {"type": "flip", "p": shares[0], "direction": directions[0]}
    options = [
        [
            {"type": "flip", "p": 1, "direction": axis}
            for axis in ("horizontal", "vertical")
            if direction in (axis, "diagonal")
        ]
        for direction in directions
    ]
    return _choice([*options, []], [*shares, 1 - sum(shares)])


def _resize(step: Settings, legacy: bool) -> Table:
    keep_ratio = step.get("keep_ratio", bool, legacy)
    pairs = [sorted(own) if keep_ratio else own[::-1] for own in read_scales(step)]
    shorts, longs = zip(*pairs, strict=True)
    transform: Table = {"type": "resize", "short": shorts, "long": longs, "keep_ratio": keep_ratio}
    is_range = type_of(step) == "RandomResize" or (
        legacy and step.get("multiscale_mode", str, "range") == "range"
    )
    if len(pairs) > 1 and is_range:
        transform["sampling"] = "range"
    if len(set(longs)) == 1:
        transform["long"] = longs[:1]
    if (jitter := step.get("ratio_range", tuple[float, float], (1, 1))) != (1, 1):
        transform |= {"jitter": jitter, "whole_target": True}
    return transform


def write_steps(transforms: Sequence[Table]) -> list[Table] | None:
    """Return the steps for transforms that have every field, or None if there can be none."""
    steps = [_step(each) for each in transforms]
    return steps if all(steps) else None


def _step(transform: Table) -> Table:
    values = dict(transform)
    match values["type"]:
        case "resize":
            return _resize_step(values)
        case "flip":
            return {"type": "RandomFlip", "prob": values["p"], "direction": values["direction"]}
        case "pad":
            size = {"size": tuple(values["size"])} if values["size"] else {"pad_to_square": True}
            return {"type": "Pad", **size}
        case "choice":
            options, weights = [write_steps(own) for own in values["options"]], values["weights"]
            shares = {"prob": [each / sum(weights) for each in weights]} if weights else {}
            return (
                {} if None in options else {"type": "RandomChoice", "transforms": options, **shares}
            )
        case "crop":
            if values["one_offset"]:
                return {}
            if values["mode"] == "relative-range":
                values["size"] = values["size"][::-1]
            values["mode"] = values["mode"].replace("-", "_")
        case "iou-crop":
            ious, (least, most) = values["min_ious"], values["sides"]
            if values | _IOU_CROP != values or (ious[0], ious[-1], most) != (1, 0, 1):
                return {}
            values |= {"min_ious": ious[1:-1], "sides": least}
        case "mixup":
            values["flip"] = tidy(1 - values["flip"])
        case "filter":
            values["allow_empty"] = not values["allow_empty"]
    name, fields = next((k, own) for k, (kind, own) in _STEPS.items() if kind == values["type"])
    if values.get("augmented") is False:
        name = "MixUp"
        del values["p"]
    step = {
        key: with_integers(values[field]) for field, (key, _) in fields.items() if field in values
    }
    return {"type": name} | {k: tuple(v) if isinstance(v, list) else v for k, v in step.items()}


def _resize_step(values: Table) -> Table:
    shorts, longs, keep_ratio = values["short"], values["long"], values["keep_ratio"]
    if values["sampling"] == "range":
        shorts, longs = [min(shorts), max(shorts)], [min(longs), max(longs)]
    count = max(len(shorts), len(longs))
    scales = [(longs[k % len(longs)], shorts[k % len(shorts)]) for k in range(count)]
    step: Table
    if values["jitter"] != [1, 1]:
        if len(set(scales)) > 1:
            return {}
        step = {"type": "RandomResize", "scale": scales[0], "ratio_range": tuple(values["jitter"])}
    elif len(set(scales)) == 1:
        step = {"type": "Resize", "scale": scales[0]}
    elif values["sampling"] == "range":
        step = {"type": "RandomResize", "scale": scales}
    else:
        step = {"type": "RandomChoiceResize", "scales": scales}
    return step | {"keep_ratio": keep_ratio}
