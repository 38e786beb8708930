"""The input size, padding and image filter of an MMDetection config."""

from typing import Any

from ..recipe import Pixels
from ..recipes import Changes
from .settings import Settings, size_changes, stretch_changes

Pair = tuple[Pixels, Pixels]

_RESIZES = ("Resize", "RandomResize", "RandomChoiceResize")
# These leave the boxes alone, but for the flip, which every preset's conditions leave out.
_HARMLESS_STEPS = """
    LoadImageFromFile LoadAnnotations LoadPanopticAnnotations LoadProposals RandomFlip Normalize
    PhotoMetricDistortion YOLOXHSVRandomAug SegRescale PackDetInputs DefaultFormatBundle Collect
"""


def type_of(table: Settings) -> str:
    """The class that a table names, without its scope or module; "" if it names none."""
    name: str = table.get("type", str, "")
    return name.rpartition(".")[2]


def read_pairs(table: Settings, key: str) -> list[Pair]:
    """Widths and heights, where a lone number stands for both."""
    if isinstance(table.listed(key, Any)[0], list):
        return table.listed(key, Pair)
    return [(side, side) for side in table.listed(key, Pixels)]


def read_data(config: Settings, model: Settings) -> Changes:
    """Read the training dataset's pipeline and filter. Version 2 keeps them under `data`."""
    legacy = "data" in config
    if legacy:
        dataset = _first(config.table("data"), "train")
    else:
        dataset = _first(config.table("train_dataloader"), "dataset")
    steps = dataset.tables("pipeline")
    # A wrapper, such as RepeatDataset, runs its own steps after those of the dataset inside it.
    while key := next((key for key in ("dataset", "datasets") if key in dataset), None):
        dataset = _first(dataset, key)
        steps = dataset.tables("pipeline") + steps

    preprocessor = model.table("data_preprocessor")
    preprocessor.expect("batch_augments", [[]], "images keep their size")
    padding = preprocessor.get("pad_size_divisor", Pixels, 1)
    size: Changes = {}
    for step in steps:
        kind = type_of(step)
        if kind in _RESIZES and not size:
            size = _resize(step, legacy)
        elif kind == "Pad":
            padding = max(padding, step.get("size_divisor", Pixels, 1))
            step.expect("size", [], "images are padded only to a multiple")
            step.expect("pad_to_square", [False], "images are padded only to a multiple")
            step.note_the_rest("pad_val padding_mode _scope_")
        elif kind not in _HARMLESS_STEPS.split():
            step.note("type", "this step is left out")
    if not size:
        config.notes.append(
            f"{dataset.place('pipeline')} gives no size to resize to: 800 by at most 1333 is used."
        )
    # What a config inherits from its bases is taken to be the preset's.
    whole = "_base_" not in config
    if whole or padding > 1:
        size["resize.pad_multiple"] = padding
    if "type" in dataset or "filter_cfg" in dataset:
        return size | _filter(dataset, legacy)
    return size


def _first(table: Settings, key: str) -> Settings:
    """A dataset, or the first of several."""
    if not isinstance(table.get(key, Any, None), list):
        return table.table(key)
    datasets = table.tables(key) or [Settings({}, table.place(key), table.notes)]
    pipelines = [dataset.values.get("pipeline") for dataset in datasets]
    for dataset, pipeline in zip(datasets, pipelines, strict=True):
        if pipeline != pipelines[0]:
            dataset.note("pipeline", "the first dataset's pipeline is used")
    return datasets[0]


def _resize(step: Settings, legacy: bool) -> Changes:
    key = next((key for key in ("scale", "scales", "img_scale") if key in step), None)
    if key is None:
        step.note("type", "it has no scale, and is left out")
        return {}
    given = step.listed(key, Any)
    is_pair = len(given) > 1 and not isinstance(given[0], list)
    scales = [step.get(key, Pair)] if is_pair else read_pairs(step, key)
    width, height = max(scales, key=lambda scale: scale[0] * scale[1])
    if len(set(scales)) > 1:
        step.note(key, f"training draws a size at random, and ({width}, {height}) is used")
    step.expect("ratio_range", [[1, 1]], f"the scale is always ({width}, {height})")
    step.expect("resize_type", ["Resize"], "the plain Resize is used")
    for clip in ("clip_object_border", "bbox_clip_border"):
        step.expect(clip, [True], "boxes are clipped to the image")
    keep_ratio = step.get("keep_ratio", bool, legacy)
    step.note_the_rest("backend interpolation multiscale_mode override _scope_")
    if keep_ratio:
        return size_changes(min(width, height), max(width, height))
    return stretch_changes(width, height)


def _filter(dataset: Settings, legacy: bool) -> Changes:
    if legacy:
        empty, side = dataset.get("filter_empty_gt", bool, True), 32
    else:
        table = dataset.table("filter_cfg")
        empty, side = table.get("filter_empty_gt", bool, False), table.get("min_size", int, 0)
        table.note_the_rest()
    skip = ["no-annotations"] if empty else []
    if side > 0:
        skip.append("small-image")
    return {"loader.skip": skip, "loader.min_side": max(side, 1)}
