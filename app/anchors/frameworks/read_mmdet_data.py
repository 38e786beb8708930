"""The input size, augmentation and image filter of an MMDetection config."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from ...errors import RecipeError
from ..recipes import Changes, preset
from ..tables import Margin, Pixels
from .bases import Table
from .mmdet_pipeline import RESIZES, Pair, branches_of, read_scales, read_transforms, type_of
from .settings import USE_A_PRESET, Settings, size_changes, stretch_changes

MAX_DATASETS = 60
# Where the presets' own configs keep what a snippet may have to change.
STOCK_KEYS = ["train_dataloader.dataset.pipeline.2.scale", "train_dataloader.dataset.filter_cfg"]

_SWITCHED_OFF = ["Mosaic", "RandomAffine", "MixUp"]  # by YOLOX, for its last epochs
_DATASETS = """
    CocoDataset CocoPanopticDataset LVISDataset LVISV05Dataset LVISV1Dataset CityscapesDataset
    DeepFashionDataset Objects365V1Dataset Objects365V2Dataset V3DetDataset iSAIDDataset
    VOCDataset XMLDataset WIDERFaceDataset
"""


def require_type(table: Settings, known: Sequence[str], what: str) -> str:
    """Return the class that a table names, and refuse any but the known ones."""
    if (kind := type_of(table)) in known:
        return kind
    if not kind:
        raise RecipeError(f"{table.place('type')} is missing. Give the config used in training.")
    names = " or ".join(filter(None, known))
    raise table.refusal("type", f"the {what} must be {names} to be imported", USE_A_PRESET)


def is_legacy(config: Settings) -> bool:
    """Return whether the config is for MMDetection 2.x."""
    return "data" in config and "train_dataloader" not in config


def read_data(config: Settings, model: Settings, other_keys: list[str]) -> Changes:
    """Read the training datasets' pipeline and filter. Version 2 keeps them under `data`.

    Args:
        other_keys: More for `about.config_keys`, which tells a snippet where these settings are.
    """
    legacy = is_legacy(config)
    owner, key = ("data", "train") if legacy else ("train_dataloader", "dataset")
    preprocessor = model.table("data_preprocessor")
    padding = preprocessor.get("pad_size_divisor", Pixels, 1)

    datasets = list(islice(_datasets(config.table(owner), key, []), MAX_DATASETS + 1))
    if len(datasets) > MAX_DATASETS:
        raise RecipeError(f"it trains on over {MAX_DATASETS} datasets. Give a copy with fewer.")
    if not datasets:
        changes = {"resize.pad_multiple": padding} if padding > 1 else {}
        if steps := config.tables("train_pipeline"):
            return _pipeline(config, steps, padding)[0]
        if "type" in model:
            config.notes.append("The config has no training data: the stock input size is used.")
        return changes

    keys: list[str] = []
    read = []
    for dataset, steps in datasets:
        changes, places = _pipeline(config, steps, padding, dataset.place("pipeline"))
        read.append(changes | _filter(dataset, legacy))
        keys += [*places, dataset.place("filter_empty_gt" if legacy else "filter_cfg")]
        if read[-1] != read[0]:
            config.notes.append(f"{dataset.path} is loaded otherwise: the first dataset is used.")
    config.notes[:] = dict.fromkeys(config.notes)  # a wrapper's steps are read for each dataset
    keys = [re.sub(r"\[(\d+)\]", r".\1", key) for key in dict.fromkeys(keys + other_keys)]
    return read[0] | {"about.config_keys": [] if keys == STOCK_KEYS else keys}


def _datasets(
    owner: Settings, key: str, later: list[Settings]
) -> Iterator[tuple[Settings, list[Settings]]]:
    """Yield each dataset with all its steps. A wrapper runs its own after those inside it."""
    several = isinstance(owner.values.get(key), list)
    for dataset in owner.tables(key) if several else [owner.table(key)]:
        steps = dataset.tables("pipeline") + later
        if inner := next((key for key in ("dataset", "datasets") if key in dataset), None):
            yield from _datasets(dataset, inner, steps)
        elif dataset.values:
            yield dataset, steps


def _pipeline(
    config: Settings, steps: list[Settings], padding: int, path: str = "train_pipeline"
) -> tuple[Changes, list[str]]:
    """Return the changes, and the places of the settings that give the size and the padding."""
    legacy = is_legacy(config)
    size: Changes = {}
    sized_at, padded_at = [], []
    for step in steps:
        kind = type_of(step)
        if resized := _size(step, legacy):
            size = resized
            # Version 2 can change a step's settings, but cannot put another step in its place.
            sized_at = [step.place("scale")] if kind == "Resize" or not legacy else []
        elif kind == "RandomCrop" and step.get("crop_type", str, "absolute") == "absolute":
            # RTMDet resizes a mosaic of twice its input's size, and then crops the input from it.
            side = max(step.get("crop_size", Pair))
            if size and size["resize.short"] == size["resize.long"] == 2 * side:
                size |= size_changes(side, side)
        elif kind == "Pad":
            padding = _pad(step, size, padding)
            padded_at.append(step.place("size_divisor"))
        elif re.search("Resize|ShortestSize", kind):
            raise step.refusal("type", "the size that this step gives is unknown", USE_A_PRESET)
    if not size:
        raise RecipeError(
            f"{path} gives no size to resize to, and a recipe always resizes. "
            "Add a Resize step with your images' size."
        )
    changes = size | {"resize.pad_multiple": padding} | _schedule(config, steps, size, legacy)
    return changes, sized_at + padded_at


def _size(step: Settings, legacy: bool) -> Changes:
    """Return the plain image's size: a step's largest. In a choice, the first branch with one."""
    if type_of(step) not in RESIZES:
        resizes = ([s for s in own if type_of(s) in RESIZES] for own in branches_of(step))
        return next((_size(own[-1], legacy) for own in resizes if own), {})
    width, height = max(read_scales(step), key=lambda scale: scale[0] * scale[1])
    step.require("resize_type", ["Resize"], "the size that it gives is unknown")
    for clip in ("clip_object_border", "bbox_clip_border"):
        step.expect(clip, [True], "boxes are clipped to the image")
    keep_ratio = step.get("keep_ratio", bool, legacy)
    step.note_the_rest("backend interpolation multiscale_mode override ratio_range _scope_")
    if keep_ratio:
        return size_changes(min(width, height), max(width, height))
    return stretch_changes(width, height)


def _transforms(steps: list[Settings], size: Changes, legacy: bool, left_out: list[str]) -> Any:
    """Return the transforms, without a last resize that is the recipe's own."""
    transforms = list(read_transforms(steps, legacy, left_out))
    if not any(step.get("with_mask", bool, False) for step in steps):
        _without_polygons(transforms)
    for each in transforms:  # sides that are left out follow the recipe's
        for side in ("short", "long"):
            if each.get(side) == (size[f"resize.{side}"],):
                del each[side]
    moving = [each for each in transforms if each["type"] != "flip"]
    if moving and _is_own_padding(moving[-1], size):
        transforms.remove(moving.pop())
    plain = {"type": "resize", "keep_ratio": "resize.fit" not in size}
    if moving[-1:] == [plain] and not any(map(_resizes, moving[:-1])):
        transforms.remove(plain)
    return transforms


def _is_own_padding(transform: Table, size: Changes) -> bool:
    """Return whether a transform pads to a square that `resize.pad_multiple` gives already."""
    short, long = size["resize.short"], size["resize.long"]
    width, height = transform.get("size", (long, short))
    return bool(transform["type"] == "pad" and width == height >= max(short, long))


def _without_polygons(transforms: list[Table]) -> None:
    """`recompute_bbox` has no effect unless masks are loaded."""
    for each in transforms:
        each.pop("polygons", None)
        for option in each.get("options", []):
            _without_polygons(option)


def _resizes(transform: Table) -> bool:
    options = transform.get("options", [])
    return transform["type"] == "resize" or any(_resizes(each) for own in options for each in own)


def _schedule(config: Settings, steps: list[Settings], size: Changes, legacy: bool) -> Changes:
    """Read the augmentation, with the batches and the hooks that change it for the last epochs."""
    left_out: list[str] = []
    values = {"transforms": _transforms(steps, size, legacy, left_out)}
    if any(each["type"] not in ("flip", "zoom-out", "iou-crop") for each in values["transforms"]):
        values["for_short"] = size["resize.short"]
    loader = config.table("data" if legacy else "train_dataloader")
    if batch := loader.get("samples_per_gpu" if legacy else "batch_size", Pixels, 0):
        values["batch"] = batch
        grouped = type_of(loader.table("batch_sampler")) == "AspectRatioBatchSampler"
        values["group_by_orientation"] = legacy or grouped
    if epochs := config.table("runner" if legacy else "train_cfg").get("max_epochs", Pixels, 0):
        values["epochs"] = epochs
    for hook in config.tables("custom_hooks"):
        if type_of(hook) == "PipelineSwitchHook":
            count = max(epochs - hook.get("switch_epoch", int), 0)
            closing = hook.tables("switch_pipeline")
        elif type_of(hook) == "YOLOXModeSwitchHook":
            count = hook.get("num_last_epochs", int, 15)
            off = hook.get("skip_type_keys", list[str], _SWITCHED_OFF)
            closing = [step for step in steps if type_of(step) not in off]
        else:
            continue
        values["close_mosaic"] = count
        values["closing_transforms"] = _transforms(closing, size, legacy, left_out)
    for step in config.table("model").table("data_preprocessor").tables("batch_augments"):
        if type_of(step) == "BatchSyncRandomResize":
            values["batch_resize"] = step.get("random_size_range", Pair)
            values["for_short"] = size["resize.short"]
        elif type_of(step) != "BatchFixedSizePad":  # no anchor on that padding is valid
            left_out.append(type_of(step)[:100])
            step.note("type", "this step is not modelled")
    values["not_modelled"] = list(dict.fromkeys(left_out))[:40]
    return {f"augmentation.{key}": value for key, value in values.items()}


def _pad(step: Settings, size: Changes, padding: int) -> int:
    """Return the multiple to pad to. For a square that holds every image, that is its side."""
    short, long = size.get("resize.short", math.inf), size.get("resize.long", math.inf)
    square = step.get("size", Pair, None)
    if step.get("pad_to_square", bool, False) and size and short == long:
        square = long, long
    padding = math.lcm(padding, step.get("size_divisor", Pixels, 1))
    step.note_the_rest("pad_val padding_mode _scope_")
    if square and square[0] == square[1] >= max(short, long):
        return int(math.ceil(square[0] / padding) * padding)
    return padding


def _filter(dataset: Settings, legacy: bool) -> Changes:
    if type_of(dataset) not in ("", *_DATASETS.split()):
        dataset.note("type", "boxes are loaded as by CocoDataset")
    if legacy:
        empty, side = dataset.get("filter_empty_gt", bool, True), 32
        box_side = dataset.get("min_size", Margin, 0)
    else:
        table = dataset.table("filter_cfg")
        empty, side = table.get("filter_empty_gt", bool, False), table.get("min_size", int, 0)
        box_side = table.get("bbox_min_size", Margin, 0)
        table.note_the_rest()
    skip = ["no-annotations"] if empty else []
    if side > 0:
        skip.append("small-image")
    changes = {
        "loader.skip": skip,
        "loader.min_side": max(side, 1),
        "loader.min_box_side": box_side,
    }
    if type_of(dataset) == "WIDERFaceDataset" and not legacy:  # its coordinates start at 0
        steps = preset("mmdet-faster-rcnn").loader.voc_steps
        changes["loader.voc_steps"] = [step for step in steps if step != "minus-one"]
    return changes
