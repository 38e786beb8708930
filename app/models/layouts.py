"""The usual exports, recognised by their metadata and by their outputs on a blank image."""

import ast
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..anchors.recipes import Changes
from ..anchors.tables import Pixels
from ..errors import ModelError
from .onnx_files import MAX_BATCH, Arrays, OnnxFile, Port
from .processing import (
    DEFAULT_PRESET,
    IMAGENET,
    VALIDATORS,
    Colour,
    Float32,
    Outputs,
    Postprocessing,
    Preprocessing,
)

MAX_SIDE = 4096
_MAX_JSON_BYTES = 4 << 20
# onnxruntime's sigmoid rounds such a score to 0, but training still picks its point.
_LEAST_SCORE = np.float32(1e-8)
_SIZE_INPUT = "orig_target_sizes"
_STRIDES = [[4, 8, 16, 32, 64, 128][first:end] for first, end in combinations(range(7), 2)]
_SOFTMAX_MODELS = ("detr", "table-transformer", "yolos")
_STRETCHED_MODELS = ("rt_detr", "rt_detr_v2", "d_fine")
_ONLY_BEST = "so it gives predictions only: the assignment needs the outputs at every {}. {}"

Size = tuple[int, int]


@dataclass(frozen=True)
class Layout:
    """What an export takes and gives."""

    title: str
    preset: str
    # It is given one image's outputs and the input's size. A function decodes its own.
    decode: Callable[[Arrays, Size], Outputs] | None
    before: Preprocessing
    after: Postprocessing
    changes: Changes  # to the preset: its size, strides or queries
    fixed_wh: Size | None = None  # None if it takes any size
    classes: int | None = None  # None if the outputs do not tell
    names: Sequence[str] | None = None
    limitation: str | None = None  # why it gives predictions only
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class _Trial:
    """An export, and what it gives for a blank image of `size_wh`."""

    file: OnnxFile
    size_wh: Size
    fixed_wh: Size | None
    outputs: Arrays

    @property
    def first(self) -> NDArray[Any]:
        return next(iter(self.outputs.values()))

    def layout(self, title: str, preset: str, decode: Any, **more: Any) -> Layout:
        """Make a layout that is its preset's, at this size, but for `more`."""
        short, long = self.size_wh[::-1] if "detr" in preset else [max(self.size_wh)] * 2
        changes = {"resize.short": short, "resize.long": long} | more.pop("changes", {})
        return replace(
            Layout(title, preset, decode, *VALIDATORS[preset], changes, self.fixed_wh), **more
        )

    def strides(self, count: int, per_cell: int = 1) -> list[int] | None:
        """Find the levels that have so many outputs in all."""
        fitting = (own for own in _STRIDES if per_cell * _points(own, self.size_wh) == count)
        return next(fitting, None)


def recognise(file: OnnxFile) -> Layout:
    """Run the model once, and tell which export it is."""
    image = _image_input(file)
    size_wh = _trial_size(file, image)
    blank = np.full((1, 3, *size_wh[::-1]), 0.5, np.float32)
    outputs = run(file, blank, is_trial=True)
    trial = _Trial(file, size_wh, size_wh if all(image.shape[2:]) else None, outputs)
    for kind in (_transformers, _rf_detr, _rt_detr, _ultralytics, _with_objectness):
        if layout := kind(trial):
            return layout
    raise _unknown(file, outputs)


def run(file: OnnxFile, images: Float32, is_trial: bool = False) -> Arrays:
    """Run an export on a batch of one. Return its outputs without the batch's axis."""
    image, (height, width) = _image_input(file), images.shape[2:]
    batch = image.shape[0] or 1
    inputs: Arrays = {image.name: np.broadcast_to(images, (batch, 3, height, width))}
    for port in file.inputs:
        if port.name == _SIZE_INPUT:  # the boxes then stay in input pixels
            inputs[port.name] = np.tile([width, height], (batch, 1))
        elif port is not image:
            inputs[port.name] = np.ones((batch, port.shape[1] or height, port.shape[2] or width))
        inputs[port.name] = np.ascontiguousarray(inputs[port.name], port.dtype)
    outputs = file.run(inputs, is_trial)
    if not all(getattr(own, "shape", ())[:1] == (batch,) for own in outputs.values()):
        raise _unknown(file, outputs)
    return {name: own[0].astype(np.float32, copy=False) for name, own in outputs.items()}


def _image_input(file: OnnxFile) -> Port:
    others = {_SIZE_INPUT: 2, "pixel_mask": 3}
    images = [each for each in file.inputs if others.get(each.name) != len(each.shape)]
    if (
        len(images) != 1
        or len(shape := images[0].shape) != 4
        or shape[1] not in (3, None)
        or images[0].dtype not in (np.float32, np.float16)
    ):
        listed = "; ".join(f"{each.name} {list(each.shape)}" for each in file.inputs[:5])
        raise ModelError(
            f"{file.name}: its inputs are {listed or 'none'}, and a detector's is one image of "
            "floats, [N, 3, H, W]. In Python, model= also takes a function that runs any model."
        )
    sides = [side or 1 for each in file.inputs for side in each.shape]
    if (shape[0] or 1) > MAX_BATCH or max(sides) > MAX_SIDE:
        raise ModelError(
            f"{file.name}: its input is past the limit of {MAX_BATCH} images of {MAX_SIDE:,} px. "
            "Export it with a batch of 1, at a smaller size."
        )
    return images[0]


def _trial_size(file: OnnxFile, image: Port) -> Size:
    usual_hw = metadata(file, "imgsz", tuple[Pixels, Pixels]) or (640, 640)
    height, width = (
        own or min(max(usual_hw), MAX_SIDE)
        for own in image.shape[2:]  # training is square
    )
    return width, height


def _unknown(file: OnnxFile, outputs: Arrays) -> ModelError:
    listed = "; ".join(f"{key} {list(getattr(own, 'shape', ()))}" for key, own in outputs.items())
    return ModelError(
        f"{file.name}: the layout of its outputs is not known ({listed[:300]}). Those of "
        "Ultralytics, YOLOv5, YOLOX, DETR, RT-DETR, D-FINE and RF-DETR are. For any other, give "
        "its results as --predictions, or in Python give model= a function that runs it."
    )


def metadata(file: OnnxFile, key: str, kind: Any) -> Any:
    """Read a Python literal, as Ultralytics writes them, if there is one of that kind."""
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        text = file.metadata.get(key, "")[:_MAX_JSON_BYTES]
        return msgspec.convert(ast.literal_eval(text), kind)
    return None


def _listed_names(file: OnnxFile) -> list[str] | None:
    names = metadata(file, "names", dict[int, str] | list[str])
    return [name for _, name in sorted(names.items())] if isinstance(names, dict) else names


def _points(strides: Sequence[int], size_wh: Size) -> int:
    return sum(-(-size_wh[0] // stride) * -(-size_wh[1] // stride) for stride in strides)


def _on_levels(strides: list[int]) -> Changes:
    return {"levels.strides": strides, "shapes.sizes": [[stride] for stride in strides]}


def _corners(centred: Float32, scale_wh: Size = (1, 1)) -> Float32:
    """Convert (A, 4) cx, cy, w, h to corners. Whole columns at a time are much the quickest."""
    corners = np.empty((len(centred), 4), np.float32)
    for axis, scale in enumerate(scale_wh):
        centre, half = centred[:, axis], centred[:, axis + 2] / 2
        corners[:, axis], corners[:, axis + 2] = (centre - half) * scale, (centre + half) * scale
    return corners


# Ultralytics


def _ultralytics(trial: _Trial) -> Layout | None:
    file, output = trial.file, trial.first
    task, names = file.metadata.get("task"), _listed_names(file)
    if task not in (None, "detect", "segment", "pose"):
        raise ModelError(
            f"{file.name}: its task is {task[:40]}. Give a model whose task is detect, segment or "
            "pose."
        )
    if output.ndim != 2:
        return None
    description = file.metadata.get("description", "").lower()
    has_queries = "detr" in description + file.metadata.get("head", "").lower()
    is_chosen = metadata(file, "end2end", bool)
    has_nms = (metadata(file, "args", dict[str, Any]) or {}).get("nms") is True
    classes = len(names) if names else len(output) - 4
    strides = trial.strides(output.shape[1])
    if strides and 0 < classes <= len(output) - 4 and not (is_chosen or has_nms or has_queries):
        notes = ["Only its boxes are used."] * (task in ("segment", "pose"))
        if "yolo26" in description:
            notes.append(
                "This export has YOLO26's one-to-many head, which is assigned as YOLO11's."
            )
        return trial.layout(
            "Ultralytics YOLO",
            DEFAULT_PRESET,
            partial(_decode_ultralytics, classes),
            changes=_on_levels(strides),
            classes=classes,
            names=names,
            notes=notes,
        )
    if not (task and names):
        return None
    # With two classes, RT-DETR's six columns are either its raw outputs or its best boxes.
    is_best = bool(
        output.shape[1] >= 6
        and (output[:, 5] % 1 == 0).all()
        and (np.diff(output[:, 4]) <= 0).all()
    )
    common = {"classes": classes, "names": names}
    if has_queries:
        common |= {"before": Preprocessing(), "changes": {"matching.queries": len(output)}}
        if is_best:
            remedy = "In Python, model= takes a function that can return them."
            common["limitation"] = (
                f"It was exported with top-k, {_ONLY_BEST.format('query', remedy)}"
            )
        elif output.shape[1] != 4 + classes:
            return None
        return trial.layout(
            "Ultralytics RT-DETR", "rt-detr", partial(_decode_rows, is_best, True), **common
        )
    if not is_best:
        return None
    step, remedy = "NMS", "Export it again without nms=True."
    if not has_nms:
        step = "top-k, as the NMS-free head is"
        remedy = (
            "Export it with end2end=False for the one-to-many head. For the one-to-one head, give "
            "model= a function in Python."
        )
    return trial.layout(
        "Ultralytics YOLO",
        DEFAULT_PRESET if has_nms else "ultralytics-yolo26",
        partial(_decode_rows, True, False),
        limitation=f"It was exported with {step}, {_ONLY_BEST.format('anchor point', remedy)}",
        **common,
    )


def _decode_ultralytics(classes: int, outputs: Arrays, size_wh: Size) -> Outputs:
    rows = next(iter(outputs.values())).T  # masks' coefficients or keypoints follow the classes
    scores = rows[:, 4 : 4 + classes]
    return Outputs(_corners(rows), np.maximum(scores, _LEAST_SCORE, out=scores))


def _decode_rows(is_best: bool, in_fractions: bool, outputs: Arrays, size_wh: Size) -> Outputs:
    rows = next(iter(outputs.values()))
    boxes = _corners(rows, size_wh) if in_fractions else rows[:, :4]
    if is_best:
        return Outputs(boxes, rows[:, 4], rows[:, 5].astype(np.intp))
    return Outputs(boxes, rows[:, 4:])


# YOLOv5 and YOLOX


def _with_objectness(trial: _Trial) -> Layout | None:
    output, names = trial.first, _listed_names(trial.file)
    if output.ndim != 2 or (classes := len(names) if names else output.shape[1] - 5) < 1:
        return None
    scores = output[:, 4 : 5 + classes]
    if scores.shape[1] != 1 + classes or (abs(scores - 0.5) > 0.5).any():
        return None
    common: dict[str, Any] = {"classes": classes, "names": names}
    if strides := trial.strides(len(output)):
        # Before decoding, a centre is a small offset from its cell.
        is_decoded = np.median(output[:, 0]) > trial.size_wh[0] / 4
        return trial.layout(
            "YOLOX",
            "yolox",
            partial(_decode_objectness, classes, None if is_decoded else strides),
            before=Preprocessing(divisor=1, bgr=True),
            changes=_on_levels(strides),
            **common,
        )
    if trial.strides(len(output), per_cell=3):
        limitation = (
            "YOLOv5's assigner does not use the model's outputs, so it gives predictions only."
        )
        decode = partial(_decode_objectness, classes, None)
        return trial.layout("YOLOv5", "yolov5", decode, limitation=limitation, **common)
    return None


def _decode_objectness(
    classes: int, strides: list[int] | None, outputs: Arrays, size_wh: Size
) -> Outputs:
    rows = next(iter(outputs.values()))
    centred = rows[:, :4].copy()
    start = 0
    for stride in strides or ():
        across, end = -(-size_wh[0] // stride), start + _points([stride], size_wh)
        level = centred[start:end]
        level[:, :2] += np.stack(np.divmod(np.arange(len(level)), across)[::-1], axis=1)
        level[:, 2:] = np.exp(level[:, 2:])
        level *= stride
        start = end
    return Outputs(_corners(centred), rows[:, 5 : 5 + classes] * rows[:, 4:5])


# The DETR family


_Read = TypeVar("_Read")


class _Config(msgspec.Struct):
    """What matters of transformers' `config.json` and `preprocessor_config.json`."""

    model_type: str | None = None
    id2label: dict[int, str] | None = None
    size: dict[str, Pixels | None] | Pixels | None = None
    max_size: Pixels | None = None
    do_rescale: bool = True
    do_normalize: bool | None = None
    image_mean: Colour = IMAGENET[0]
    image_std: Colour = IMAGENET[1]


def config_beside(file: OnnxFile, name: str, kind: type[_Read]) -> _Read:
    """Read a JSON file beside the model. If there is none, `kind` has its defaults."""
    folder = file.path.parent
    path = folder / name
    if not path.is_file() and folder.name == "onnx":  # as on the Hugging Face Hub
        path = folder.parent / name
    try:
        if not path.is_file():
            return kind()
        with path.open("rb") as stream:
            return msgspec.json.decode(stream.read(_MAX_JSON_BYTES), type=kind)
    except (OSError, msgspec.DecodeError, RecursionError) as error:
        raise ModelError(f"{path}: it cannot be read ({error}). Correct or remove it.") from error


def _has_queries(trial: _Trial, boxes: str, logits: str) -> bool:
    shapes = [np.shape(trial.outputs.get(name, ())) for name in (boxes, logits)]
    return len(shapes[1]) == 2 and min(shapes[1]) > 0 and shapes[0] == (shapes[1][0], 4)


def _transformers(trial: _Trial) -> Layout | None:
    if not _has_queries(trial, "pred_boxes", "logits"):
        return None
    logits, notes = trial.outputs["logits"], []
    config, images = (
        config_beside(trial.file, f"{own}config.json", _Config) for own in ("", "preprocessor_")
    )
    kind = config.model_type
    if not kind:  # on a blank image, a softmax chooses its last class, which is "no object"
        has_background = np.median(logits.argmax(axis=1)) == logits.shape[1] - 1 > 0
        kind = "detr" if has_background and np.median(logits[:, -1]) > 0 else "rt_detr"
        notes.append(
            f"No config.json lies beside it, so it is taken for {kind.upper().replace('_', '-')}, "
            "with the usual preprocessing."
        )
    has_softmax, is_stretched = kind in _SOFTMAX_MODELS, kind in _STRETCHED_MODELS
    classes = logits.shape[1] - has_softmax
    changes: Changes = {"matching.queries": len(logits)}
    if not has_softmax:
        changes |= {"matching.class_cost": "focal", "matching.class_weight": 2}
    size = images.size if isinstance(images.size, dict) else {"shortest_edge": images.size}
    short, long = (640, 640) if is_stretched else (800, 1333)
    if trial.fixed_wh or (size.get("height") and size.get("width")):
        long, short = trial.fixed_wh or (size["width"] or 0, size["height"] or 0)
        changes["resize.fit"] = "stretch"
    elif not is_stretched:
        short = size.get("shortest_edge") or short
        long = max(short, size.get("longest_edge") or images.max_size or long)
    before = Preprocessing(255 if images.do_rescale else 1, antialias=True)
    if not is_stretched if images.do_normalize is None else images.do_normalize:
        before = replace(before, mean=images.image_mean, std=images.image_std)
    labels = config.id2label
    return trial.layout(
        "RT-DETR or D-FINE" if is_stretched else "DETR",
        "rt-detr" if is_stretched else "detr",
        partial(_decode_queries, "pred_boxes", "logits", has_softmax),
        before=before,
        after=VALIDATORS["detr" if has_softmax else "rt-detr"][1],
        changes=changes | {"resize.short": short, "resize.long": long},
        classes=classes,
        names=[labels.get(column, "") for column in range(classes)] if labels else None,
        notes=notes,
    )


def _rf_detr(trial: _Trial) -> Layout | None:
    if not _has_queries(trial, "dets", "labels"):
        return None
    queries, classes = trial.outputs["labels"].shape
    return trial.layout(
        "RF-DETR",
        "rt-detr",
        partial(_decode_queries, "dets", "labels", False),
        before=Preprocessing(255, *IMAGENET, antialias=True),
        changes={"matching.queries": queries},
        classes=classes,
    )


def _decode_queries(
    boxes: str, logits: str, has_softmax: bool, outputs: Arrays, size_wh: Size
) -> Outputs:
    values = outputs[logits]
    if has_softmax:
        powers = np.exp(values - values.max(axis=1, keepdims=True))
        scores = powers[:, :-1] / powers.sum(axis=1, keepdims=True)
    else:
        scores = 1 / (1 + np.exp(-values))
    return Outputs(_corners(outputs[boxes], size_wh), scores)


def _rt_detr(trial: _Trial) -> Layout | None:
    """The exporters of RT-DETR's and D-FINE's own repositories include their postprocessor."""
    labels, boxes, scores = (
        np.shape(trial.outputs.get(key, ())) for key in ("labels", "boxes", "scores")
    )
    takes_size = any(each.name == _SIZE_INPUT for each in trial.file.inputs)
    if not (takes_size and labels == scores and len(scores) == 1 and boxes == (*scores, 4)):
        return None
    remedy = (
        "In export_onnx.py, return the model's pred_logits and pred_boxes without the "
        "postprocessor, and name them logits and pred_boxes."
    )
    limitation = f"It was exported with top-k, {_ONLY_BEST.format('query', remedy)}"
    return trial.layout("RT-DETR or D-FINE", "rt-detr", _decode_rt_detr, limitation=limitation)


def _decode_rt_detr(outputs: Arrays, size_wh: Size) -> Outputs:
    return Outputs(outputs["boxes"], outputs["scores"], outputs["labels"].astype(np.intp))
