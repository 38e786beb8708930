"""The input size, padding and image filter of an MMDetection config."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from ...errors import RecipeError
from ..recipes import Changes, preset
from ..tables import Margin, Pixels
from .settings import USE_A_PRESET, Settings, size_changes, stretch_changes

Pair = tuple[Pixels, Pixels]

MAX_DATASETS = 60
# Where the presets' own configs keep what a snippet may have to change.
STOCK_KEYS = ["train_dataloader.dataset.pipeline.2.scale", "train_dataloader.dataset.filter_cfg"]

_RESIZES = ("Resize", "RandomResize", "RandomChoiceResize")
_BRANCHES = {"RandomChoice": "transforms", "AutoAugment": "policies"}
# These leave the boxes alone, but for the flip, which every preset's conditions leave out.
_HARMLESS_STEPS = """
    LoadImageFromFile LoadAnnotations LoadPanopticAnnotations LoadProposals RandomFlip Normalize
    PhotoMetricDistortion YOLOXHSVRandomAug SegRescale PackDetInputs DefaultFormatBundle Collect
"""
_DATASETS = """
    CocoDataset CocoPanopticDataset LVISDataset LVISV05Dataset LVISV1Dataset CityscapesDataset
    DeepFashionDataset Objects365V1Dataset Objects365V2Dataset V3DetDataset iSAIDDataset
    VOCDataset XMLDataset WIDERFaceDataset
"""


def type_of(table: Settings) -> str:
    """Return the class that a table names, if any, without MMDetection's scope or module."""
    name: str = table.get("type", str, "")
    return name.rpartition(".")[2] if name.startswith(("mmdet.", "mmcv.", "mmengine.")) else name


def require_type(table: Settings, known: Sequence[str], what: str) -> str:
    """Return the class that a table names, and refuse any but the known ones."""
    if (kind := type_of(table)) in known:
        return kind
    if not kind:
        raise RecipeError(f"{table.place('type')} is missing. Give the config used in training.")
    names = " or ".join(filter(None, known))
    raise table.refusal("type", f"the {what} must be {names} to be imported", USE_A_PRESET)


def read_pairs(table: Settings, key: str) -> list[Pair]:
    """Widths and heights, where a lone number stands for both."""
    if isinstance(table.listed(key, Any)[0], list):
        return table.listed(key, Pair)
    return [(side, side) for side in table.listed(key, Pixels)]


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
    preprocessor.expect("batch_augments", [[]], "images keep their size")
    padding = preprocessor.get("pad_size_divisor", Pixels, 1)

    datasets = list(islice(_datasets(config.table(owner), key, []), MAX_DATASETS + 1))
    if len(datasets) > MAX_DATASETS:
        raise RecipeError(f"it trains on over {MAX_DATASETS} datasets. Give a copy with fewer.")
    if not datasets:
        changes = {"resize.pad_multiple": padding} if padding > 1 else {}
        if steps := config.tables("train_pipeline"):
            return _pipeline(steps, padding, legacy)[0]
        if "type" in model:
            config.notes.append("The config has no training data: the stock input size is used.")
        return changes

    keys: list[str] = []
    read = []
    for dataset, steps in datasets:
        changes, places = _pipeline(steps, padding, legacy, dataset.place("pipeline"))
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
    steps: list[Settings], padding: int, legacy: bool, path: str = "train_pipeline"
) -> tuple[Changes, list[str]]:
    """Return the size and the padding, and the places of the settings that give them."""
    size: Changes = {}
    sized_at, padded_at = [], []
    for step in steps:
        kind = type_of(step)
        if resized := _size(step, legacy):
            size = resized
            # Version 2 can change a step's settings, but cannot put another step in its place.
            sized_at = [step.place("scale")] if kind == "Resize" or not legacy else []
        elif kind == "Pad":
            padding = _pad(step, size, padding)
            padded_at.append(step.place("size_divisor"))
        elif re.search("Resize|ShortestSize", kind):
            raise step.refusal("type", "the size that this step gives is unknown", USE_A_PRESET)
        elif kind not in _HARMLESS_STEPS.split():
            step.note("type", "this step is left out")
    if not size:
        raise RecipeError(
            f"{path} gives no size to resize to, and a recipe always resizes. "
            "Add a Resize step with your images' size."
        )
    return size | {"resize.pad_multiple": padding}, sized_at + padded_at


def _size(step: Settings, legacy: bool) -> Changes:
    """Return the size that a step resizes to. In a choice, the first such branch counts."""
    kind = type_of(step)
    if kind in _RESIZES:
        return _resize(step, legacy)
    key = _BRANCHES.get(kind, "")
    for number, branch in enumerate(step.get(key, list, [])):
        branches = Settings({f"{key}[{number}]": branch}, step.path, step.notes)
        inner = branches.tables(f"{key}[{number}]") if isinstance(branch, list) else []
        if resizes := [each for each in inner if type_of(each) in _RESIZES]:
            step.note("type", f"the size is that of {resizes[-1].path}, and the rest is left out")
            return _resize(resizes[-1], legacy)
    return {}


def _resize(step: Settings, legacy: bool) -> Changes:
    key = next((key for key in ("scale", "scales", "img_scale") if key in step), None)
    if key is None:
        raise step.refusal("type", "it has no scale, and a recipe needs one", "Give it one")
    given = step.listed(key, Any)
    is_pair = len(given) > 1 and not isinstance(given[0], list)
    scales = [step.get(key, Pair)] if is_pair else read_pairs(step, key)
    width, height = max(scales, key=lambda scale: scale[0] * scale[1])
    if len(set(scales)) > 1:
        step.note(key, f"training draws a size at random, and ({width}, {height}) is used")
    step.expect("ratio_range", [[1, 1]], f"the scale is always ({width}, {height})")
    step.require("resize_type", ["Resize"], "the size that it gives is unknown")
    for clip in ("clip_object_border", "bbox_clip_border"):
        step.expect(clip, [True], "boxes are clipped to the image")
    keep_ratio = step.get("keep_ratio", bool, legacy)
    step.note_the_rest("backend interpolation multiscale_mode override _scope_")
    if keep_ratio:
        return size_changes(min(width, height), max(width, height))
    return stretch_changes(width, height)


def _pad(step: Settings, size: Changes, padding: int) -> int:
    """Return the multiple to pad to. For a square that holds every image, that is its side."""
    short, long = size.get("resize.short", math.inf), size.get("resize.long", math.inf)
    square = step.get("size", Pair, None)
    if step.get("pad_to_square", bool, False) and size and short == long:
        square = long, long
    else:
        step.expect("pad_to_square", [False], "images are padded only to a multiple")
    padding = math.lcm(padding, step.get("size_divisor", Pixels, 1))
    step.note_the_rest("pad_val padding_mode _scope_")
    if square and square[0] == square[1] >= max(short, long):
        return int(math.ceil(square[0] / padding) * padding)
    step.expect("size", [], "images are padded only to a multiple")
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
