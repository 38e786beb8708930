"""A recipe from a YOLOv5 model YAML, with any training options that stand in the same file."""

import math
import re
from statistics import fmean
from typing import Annotated, Any

from ...errors import RecipeError
from ..recipe import Pixels
from ..recipes import Changes, as_tables, preset
from .settings import NON_EMPTY, Imported, Lengths, Settings, brief

Layer = tuple[int | list[int], Any, str, list[Any]]  # from, repeats, module, args
ShapesWh = list[list[list[float]]]

# For each module that can resize: which argument is its factor, the factor without that argument,
# and whether it multiplies the stride (1) or divides it (-1).
_CONVOLUTIONS = "Conv Conv2d DWConv GhostConv GhostBottleneck CrossConv MixConv2d Focus"
_RESIZING = dict.fromkeys(_CONVOLUTIONS.split(), (2, 1, 1)) | {
    "MaxPool2d": (1, 2, 1),
    "Contract": (0, 2, 1),
    "Expand": (0, 2, -1),
    "Upsample": (1, 1, -1),
    "ConvTranspose2d": (2, 1, -1),
    "DWConvTranspose2d": (2, 1, -1),
}
_SAME_SIZE = re.compile(r"C3\w*|Bottleneck\w*|SPPF?|Concat|BatchNorm2d|ZeroPad2d|Detect|Segment")
_LEVEL_COMMENT = re.compile(r"^ *- *\[[^\]\n]*\] *# *P[\d.]+/([1-9]\d{0,4})\b", re.MULTILINE)
_AUGMENTATIONS = "mosaic mixup copy_paste scale degrees translate shear perspective multi_scale"


def read_yolov5(config: Settings, text: str) -> Imported:
    """Read a parsed YAML. `text` is its source, whose comments may give the strides."""
    # A run's opt.yaml holds the hyperparameters as a table of their own.
    hyper = config.table("hyp") if isinstance(config.values.get("hyp"), dict) else config
    listed = isinstance(config.values.get("anchors"), list)
    anchors = config.get("anchors", Annotated[list[Lengths], NON_EMPTY] if listed else float, None)
    if "head" in config:
        strides = _trace_strides(config)
    else:
        strides = _guess_strides(config, text, len(anchors) if listed else 3)

    if listed:
        shapes = _listed_shapes(config, anchors, strides)
    else:
        shapes = [_stock_shapes(stride) for stride in strides]
        config.note(
            "anchors",
            "it lists no shapes, so the stock three a level are used in place of those that "
            "training fits or loads",
        )
    levels = sorted(zip(strides, shapes, strict=True), key=lambda level: level[0])
    changes: Changes = {
        "levels.strides": [stride for stride, _ in levels],
        "shapes.sizes_wh": [own for _, own in levels],
        "matching.limit": hyper.get("anchor_t", float, 4),
    }
    side = training_side(config.get("imgsz", Pixels, 640), max(strides))
    changes |= {"resize.short": side, "resize.long": side}

    for table, key, used in ((hyper, "anchor_t", 4), (config, "imgsz", side)):
        if key not in table:
            config.notes.append(f"{key} is set outside this file: the default, {used}, is used.")
    for key in _AUGMENTATIONS.split():
        (hyper if key in hyper else config).expect(key, [0], "images are not augmented")
    config.expect("rect", [False], "the canvas is square")
    config.expect("noautoanchor", [True], "the anchors are not refitted to the dataset")
    return config.finish("yolov5", changes)


def training_side(imgsz: int, coarsest: int) -> int:
    """Training rounds `imgsz` up to whole cells of the coarsest level, and at least two."""
    cell = max(coarsest, 32)
    return max(math.ceil(imgsz / cell), 2) * cell


def is_reversed(shapes: ShapesWh, strides: list[int]) -> bool:
    """YOLOv5 reverses the levels' anchors if their areas run against the strides."""
    first, last = (fmean(w * h for w, h in shapes[end]) for end in (0, -1))
    return (last - first) * (strides[-1] - strides[0]) < 0


def _listed_shapes(config: Settings, anchors: list[list[float]], strides: list[int]) -> ShapesWh:
    if len(anchors) != len(strides):
        raise config.refusal("anchors", f"the model has {len(strides)} levels", "Give a list each")
    if any(len(flat) % 2 for flat in anchors):
        raise config.refusal("anchors", "a list has an odd length", "Give width, height pairs")
    shapes = [[flat[at : at + 2] for at in range(0, len(flat), 2)] for flat in anchors]
    return shapes[::-1] if is_reversed(shapes, strides) else shapes


def _stock_shapes(stride: int) -> list[list[float]]:
    """Those of the nearest stock level, scaled to the stride."""
    stock = as_tables(preset("yolov5"))
    levels = dict(zip(stock["levels"]["strides"], stock["shapes"]["sizes_wh"], strict=True))
    nearest = min(levels, key=lambda known: abs(known - stride))
    return [[side * stride / nearest for side in shape] for shape in levels[nearest]]


def _guess_strides(config: Settings, text: str, count: int) -> list[int]:
    """Without the layers, go by the customary "# P3/8" after each level's anchors."""
    strides = [int(stride) for stride in _LEVEL_COMMENT.findall(text)]
    if len(strides) != count:
        strides = [8 << level for level in range(count)]
        config.notes.append(f"The file has no layers: the strides are taken as {brief(strides)}.")
    return strides


def _trace_strides(config: Settings) -> list[int]:
    """Follow the stride through the layers, to the inputs of the last one."""
    layers = config.get("backbone", list[Layer]) + config.get("head", list[Layer])
    if not layers:
        raise config.refusal("head", "the model has no layers", "Add them")
    strides: list[float] = []
    for number, (sources, _, module, arguments) in enumerate(layers):
        sources = sources if isinstance(sources, list) else [sources]
        if not sources or (number and not all(-number <= each < number for each in sources)):
            raise RecipeError(
                f"layer {number} takes its input from {brief(sources)}, which is no earlier "
                "layer. Correct its first value."
            )
        inputs = [strides[source] if number else 1 for source in sources]
        strides.append(inputs[0] * _factor(number, module.removeprefix("nn."), arguments))
    modules = dict.fromkeys(layer[2].removeprefix("nn.") for layer in layers)
    if unknown := [m for m in modules if m not in _RESIZING and not _SAME_SIZE.fullmatch(m)]:
        config.notes.append(
            f"The modules {brief(unknown)} are not YOLOv5's: they are taken to change neither "
            "the strides nor the assignment."
        )
    if not all(1 <= stride <= 16_384 and stride % 1 == 0 for stride in inputs):
        raise RecipeError(
            f"the last layer's inputs have the strides {brief(inputs)}, which are not whole "
            "numbers from 1 to 16,384. Check the layers' strides."
        )
    return [int(stride) for stride in inputs]


def _factor(number: int, module: str, arguments: list[Any]) -> float:
    """By how much a layer multiplies the stride."""
    if module not in _RESIZING:
        return 1.0
    place, default, power = _RESIZING[module]
    factor = arguments[place] if place < len(arguments) else default
    if not (isinstance(factor, int | float) and 0.01 <= factor <= 100):
        raise RecipeError(
            f"layer {number} ({module}) has the stride or factor {brief(factor)}. "
            "Give a number from 0.01 to 100."
        )
    return float(factor**power * (2 if module == "Focus" else 1))
