"""The layers of a YOLO model YAML: the strides that they give, and a head for given strides."""

import math
from collections.abc import Sequence
from typing import Any

from ...errors import RecipeError
from .settings import USE_A_PRESET, Settings, brief

Layer = tuple[int | list[int], float, str, list[Any]]  # from, repeats, module, args

HEADS = ("Detect", "Segment", "Pose", "Segment26", "Pose26", "v10Detect")
# For each module that can resize: which argument is its factor, the factor without that argument,
# and whether it multiplies the stride (1) or divides it (-1).
_CONVOLUTIONS = "Conv Conv2d DWConv GhostConv GhostBottleneck CrossConv MixConv2d Focus SCDown"
_RESIZING = dict.fromkeys(_CONVOLUTIONS.split(), (2, 1, 1)) | {
    "MaxPool2d": (1, 2, 1),
    "Contract": (0, 2, 1),
    "Expand": (0, 2, -1),
    "Upsample": (1, 1, -1),
    "ConvTranspose2d": (2, 1, -1),
    "DWConvTranspose2d": (2, 1, -1),
}
_HALVING = ("Focus", "ADown", "AConv")
_SAME_SIZE = """
    Bottleneck BottleneckCSP C1 C2 C2f C2fCIB C2fPSA C2PSA C3 C3Ghost C3k2 C3SPP C3TR C3x A2C2f PSA
    RepC3 RepNCSPELAN4 ELAN1 SPP SPPF SPPELAN CBLinear CBFuse Concat BatchNorm2d ZeroPad2d Identity
"""
_KNOWN = {*_RESIZING, *_HALVING, *_SAME_SIZE.split(), *HEADS}
# Modules by which a refusal can name a model.
_MODELS = {
    "YOLOv9 or GELAN": "DDetect DualDDetect TripleDDetect DSegment DualDSegment Panoptic",
    "YOLOv7": "IDetect IAuxDetect IBin IKeypoint MP SP SPPCSPC ReOrg DownC",
    "RT-DETR": "RTDETRDecoder",
}


def read_layers(config: Settings) -> list[Layer]:
    layers: list[Layer] = config.get("backbone", list[Layer]) + config.get("head", list[Layer])
    if not layers:
        raise config.refusal("head", "the model has no layers", "Add them")
    return layers


def training_side(imgsz: int, coarsest: int) -> int:
    """Training rounds `imgsz` up to whole cells of the coarsest level, and at least two."""
    cell = max(coarsest, 32)
    return max(math.ceil(imgsz / cell), 2) * cell


def trace_strides(layers: list[Layer]) -> tuple[list[float], list[int]]:
    """Return the stride of each layer's output, and the strides of the last layer's inputs."""
    _check_modules(layers)
    strides: list[float] = []
    for number, (sources, repeats, module, arguments) in enumerate(layers):
        sources = sources if isinstance(sources, list) else [sources]
        if not sources or (number and not all(-number <= each < number for each in sources)):
            raise RecipeError(
                f"layer {number} takes its input from {brief(sources)}, which is no earlier "
                "layer. Correct its first value."
            )
        inputs = [strides[source] if number else 1 for source in sources]
        factor = _factor(number, module.removeprefix("nn."), arguments)
        if module == "Concat" and len(set(inputs)) > 1:
            raise RecipeError(
                f"layer {number} (Concat) joins the strides {brief(inputs)}. Correct its inputs."
            )
        if factor != 1 and repeats > 1:
            raise RecipeError(
                f"layer {number} ({module}) changes the stride, and is repeated. "
                "Give each repeat a layer of its own."
            )
        strides.append(inputs[-1] * factor)  # CBFuse resizes all its inputs to the last
    if not all(1 <= stride <= 16_384 and stride % 1 == 0 for stride in inputs):
        raise RecipeError(
            f"the last layer's inputs have the strides {brief(inputs)}, which are not whole "
            "numbers from 1 to 16,384. Check the layers' strides."
        )
    return strides, [int(stride) for stride in inputs]


def _check_modules(layers: list[Layer]) -> None:
    modules = [layer[2].removeprefix("nn.") for layer in layers]
    names = [name for name, own in _MODELS.items() if set(own.split()) & set(modules)]
    cause = f"this model is of the kind of {names[0]}, which is not imported" if names else ""
    if modules[-1] not in HEADS:
        cause = cause or f"only the heads {', '.join(HEADS)} are imported"
        raise RecipeError(f"the head is {brief(modules[-1])}: {cause}. {USE_A_PRESET}.")
    for number, module in enumerate(modules):
        if module not in _KNOWN:
            cause = cause or "what this module does to the stride is unknown"
            raise RecipeError(f"layer {number} is {brief(module)}: {cause}. {USE_A_PRESET}.")


def _factor(number: int, module: str, arguments: list[Any]) -> float:
    """Return by how much a layer multiplies the stride."""
    fixed = 2.0 if module in _HALVING else 1.0
    if module not in _RESIZING:
        return fixed
    place, default, power = _RESIZING[module]
    if module == "MaxPool2d" and arguments:  # its stride is its kernel's size, unless given
        default = arguments[0]
    factor = arguments[place] if place < len(arguments) else default
    if not (isinstance(factor, int | float) and 0.01 <= factor <= 100):
        raise RecipeError(
            f"layer {number} ({module}) has the stride or factor {brief(factor)}. "
            "Give a number from 0.01 to 100."
        )
    return float(factor**power * fixed)


def head_layers(
    strides: Sequence[int], backbone: Sequence[int], block: str, arguments: list[str]
) -> list[list[Any]]:
    """Return a PAN head whose Detect has the given strides, or no layers if there can be none.

    Args:
        backbone: Its last layer at each of the strides 2, 4, 8 and so on.
        block: The module that follows each Concat.
        arguments: Those of Detect.
    """
    if not backbone or len({*strides} & {2, 4, 8, 16, 32, 64, 128}) < len(strides):
        return []
    layers: list[list[Any]] = []
    outputs = dict(enumerate(backbone, 1))  # by the level's number, as in P3
    levels = [stride.bit_length() - 1 for stride in strides]

    def width(level: int) -> int:
        return min(32 << level, 1024)

    def join(level: int, resizing: list[Any]) -> None:
        layers.extend([resizing, [[-1, outputs[level]], 1, "Concat", [1]]])
        layers.append([-1, 2, block, [width(level), False]])
        outputs[level] = backbone[-1] + len(layers)

    for level in range(len(backbone) + 1, levels[-1] + 1):
        layers.append([-1, 1, "Conv", [width(level), 3, 2]])
        outputs[level] = backbone[-1] + len(layers)
    for level in reversed(range(levels[0], len(outputs))):
        join(level, [-1, 1, "nn.Upsample", ["None", 2, "nearest"]])
    for level in range(levels[0] + 1, levels[-1] + 1):
        join(level, [-1, 1, "Conv", [width(level - 1), 3, 2]])
    return [*layers, [[outputs[level] for level in levels], 1, "Detect", arguments]]
