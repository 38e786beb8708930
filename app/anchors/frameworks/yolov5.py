"""A recipe from YOLOv5's model YAML, its hyperparameters or a run's options; and back."""

import math
import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from statistics import fmean
from typing import Annotated

import msgspec

from ..augmentation.yolo import Factor, UltralyticsAugmentation
from ..generator import base_anchors
from ..recipe import ListedShapes
from ..recipes import Changes
from ..tables import Pixels, Share
from .bases import Folder, yaml_table
from .draft import Draft, Snippet, show, show_float
from .settings import NON_EMPTY, USE_A_PRESET, Imported, Lengths, Settings
from .yolo_layers import head_layers, read_layers, trace_strides, training_side

ShapesWh = list[list[list[float]]]

# The last layer of YOLOv5's backbone at each of the strides 2 to 32.
_STOCK_KEYS = [f"backbone.{number}" for number in (0, 2, 4, 6, 9)]

_LEVEL_COMMENT = re.compile(r"^ *- *\[[^\]\n]*\] *# *P[\d.]+/([1-9]\d{0,4})\b", re.MULTILINE)
# The hyperparameters that move boxes, and that Ultralytics has too.
SHARED_FIELDS = (
    *("mosaic", "mixup", "copy_paste", "degrees", "translate", "scale", "shear", "perspective"),
    *("fliplr", "flipud"),
)
_LIMITS = {field.name: field.type for field in msgspec.structs.fields(UltralyticsAugmentation)}
# Options that only the trainers derived from YOLOv5 have. They choose positives by predictions.
_OTHER_TRAINERS = {
    "v5_metric": "YOLOv7",
    "loss_ota": "YOLOv7",
    "min_items": "YOLOv9",
    "dfl": "YOLOv9",
}
_STOCK_MODEL = re.compile(r"yolov5[nsmlx](6)?(-seg)?\.(pt|yaml)")
_P6_SHAPES = [
    [[19, 27], [44, 40], [38, 94]],
    [[96, 68], [86, 152], [180, 137]],
    [[140, 301], [303, 264], [238, 542]],
    [[436, 615], [739, 380], [925, 792]],
]
_COPY_ANCHORS = "Give a model YAML that lists the anchors from the training log"


def read_yolov5(config: Settings, text: str, folder: Folder) -> Imported:
    """Read a parsed YAML. `text` is its source, whose comments may give the strides."""
    hyper = _hyperparameters(config, folder)
    for table in (config, hyper):
        for key in [key for key in _OTHER_TRAINERS if key in table.values]:
            cause = f"this is an option of {_OTHER_TRAINERS[key]}, which is not imported"
            raise table.refusal(key, cause, USE_A_PRESET)
    if hyper is not config and hyper.values.get("anchors"):
        raise hyper.refusal("anchors", "training fits that many to the dataset", _COPY_ANCHORS)

    changes = _model(config, text) if "anchors" in config else _model_of_run(config, folder)
    # Releases up to 5.0 have a size for training and one for testing.
    size_key = "img_size" if "img_size" in config else "imgsz"
    coarsest = changes.get("levels.strides", [32])[-1]
    side = training_side(config.listed(size_key, Pixels, 640)[0], coarsest)
    changes |= {"resize.short": side, "resize.long": side}
    changes["matching.limit"] = hyper.get("anchor_t", float, 4)

    for table, key, used in ((hyper, "anchor_t", 4), (config, size_key, side)):
        if key not in table:
            config.notes.append(f"{key} is set outside this file: the default, {used}, is used.")
    changes |= read_augmentation(hyper, config, SHARED_FIELDS, "batch_size")
    config.expect("quad", [False], "samples are not joined in fours")
    config.expect("image_weights", [False], "every image is drawn equally often")
    config.expect("noautoanchor", [True], "the anchors are not refitted to the dataset")
    return config.finish_config("yolov5", changes)


def read_augmentation(
    hyper: Settings, options: Settings, fields: Sequence[str], batch_key: str
) -> Changes:
    """Read the given hyperparameters, and the options of the run that shape its batches."""
    values = {
        key: hyper.get(key, _LIMITS[key]) for key in fields if key in hyper and key != "scale"
    }
    if "scale" in hyper:
        scale = hyper.listed("scale", Factor if isinstance(hyper.values["scale"], list) else Share)
        values["scale"] = scale if len(scale) > 1 else scale[0]
    values |= {key: options.get(key, _LIMITS[key]) for key in ("rect", "epochs") if key in options}
    multi_scale = options.get("multi_scale", bool | Share, False)
    values["multi_scale"] = 0.5 if multi_scale is True else float(multi_scale)
    if options.get(batch_key, float, 1) < 1:  # the trainer chooses it for the GPU
        if values["multi_scale"] or values.get("rect"):
            options.note(batch_key, "a batch is taken to have 16 images")
    elif batch_key in options:
        values["batch"] = int(options.get(batch_key, float))
    return {f"augmentation.{key}": value for key, value in values.items()}


def model_file(folder: Folder, *names: str) -> Path | None:
    """Find a run's model YAML. Its path starts where training did, usually three folders up."""
    places = [f"{start}{name}" for name in names for start in ("", "../../../", "../../")]
    beside = [PureWindowsPath(name).name for name in names]
    return next(filter(None, map(folder.find, places + beside)), None)


def _hyperparameters(config: Settings, folder: Folder) -> Settings:
    """A run's opt.yaml holds them as a table. Early releases have only a file beside it."""
    if isinstance(config.values.get("hyp"), dict):
        return config.table("hyp")
    if "hyp" in config and (path := folder.find("hyp.yaml")):
        return Settings(folder.read(path, yaml_table), "hyp", config.notes)
    return config


def _model_of_run(config: Settings, folder: Folder) -> Changes:
    """A run takes its model from the YAML `cfg`, or else from the checkpoint `weights`."""
    key = "cfg" if config.get("cfg", str, "") else "weights"
    name = config.get(key, str, "")
    if key == "cfg" and (path := model_file(folder, name)):
        return folder.read(
            path, lambda text, _: _model(Settings(yaml_table(text), "", config.notes), text)
        )
    stock = _STOCK_MODEL.fullmatch(PureWindowsPath(name).name)
    if name and not stock:
        remedy = "Give the model YAML, and set resize.short and resize.long to the run's size"
        raise config.refusal(key, "the anchors of this model are not in this file", remedy)
    if not name or key == "cfg":
        config.notes.append("The anchors are set outside this file: the stock ones are used.")
    if stock and stock[1]:
        return {
            "levels.strides": [8, 16, 32, 64],
            "shapes.sizes_wh": _P6_SHAPES,
            "about.config_keys": [f"backbone.{number}" for number in (0, 2, 4, 6, 8, 11)],
            "about.stock_network": not stock[2],
        }
    return {"about.stock_network": not (stock and stock[2])}


def _model(config: Settings, text: str) -> Changes:
    """Read a YOLOv5 model's levels and anchors."""
    changes: Changes = {}
    if "head" in config:
        layers = read_layers(config)
        outputs, strides = trace_strides(layers)
        if len(layers[-1][3]) < 2 or layers[-1][3][1] != "anchors":
            cause = "the head does not take them, as in YOLOv9, which is not imported"
            raise config.refusal("anchors", cause, USE_A_PRESET)
        changes = _backbone(outputs[: len(config.get("backbone", list))], layers[-1][2])
    if isinstance(config.values.get("anchors"), int | float):
        raise config.refusal("anchors", "training fits that many to the dataset", _COPY_ANCHORS)
    anchors = config.get("anchors", Annotated[list[Lengths], NON_EMPTY])
    if "head" not in config:
        strides = _commented_strides(config, text, len(anchors))
    shapes = _listed_shapes(config, anchors, strides)
    levels = sorted(zip(strides, shapes, strict=True), key=lambda level: level[0])
    return changes | {
        "levels.strides": [stride for stride, _ in levels],
        "shapes.sizes_wh": [own for _, own in levels],
    }


def _backbone(strides: list[float], head: str) -> Changes:
    """Record the backbone's last layer at each stride, from which a snippet can build a head."""
    lasts = {stride: number for number, stride in enumerate(strides) if stride > 1}
    doubling = list(lasts) == [2 << level for level in range(len(lasts))]
    if not (lasts and doubling and strides[-1] == max(lasts) and head == "Detect"):
        return {"about.stock_network": False}
    keys = [f"backbone.{number}" for number in lasts.values()]
    return {"about.config_keys": [] if keys == _STOCK_KEYS else keys}


def _is_reversed(shapes: ShapesWh, strides: list[int]) -> bool:
    """YOLOv5 reverses the levels' anchors if their areas run against the strides."""
    first, last = (fmean(w * h for w, h in shapes[end]) for end in (0, -1))
    return (last - first) * (strides[-1] - strides[0]) < 0


def _listed_shapes(config: Settings, anchors: list[list[float]], strides: list[int]) -> ShapesWh:
    if len(anchors) != len(strides):
        raise config.refusal("anchors", f"the model has {len(strides)} levels", "Give a list each")
    if any(len(flat) % 2 for flat in anchors):
        raise config.refusal("anchors", "a list has an odd length", "Give width, height pairs")
    shapes = [[flat[at : at + 2] for at in range(0, len(flat), 2)] for flat in anchors]
    return shapes[::-1] if _is_reversed(shapes, strides) else shapes


def _commented_strides(config: Settings, text: str, count: int) -> list[int]:
    """Without the layers, go by the customary "# P3/8" after each level's anchors."""
    strides = [int(stride) for stride in _LEVEL_COMMENT.findall(text)]
    if len(strides) == count:
        return strides
    if count != 3:
        remedy = 'Give the whole model YAML, or end each line with a comment such as "# P3/8"'
        raise config.refusal("anchors", "the strides of these levels are unknown", remedy)
    config.notes.append("The file has no layers: the strides are taken as [8, 16, 32].")
    return [8, 16, 32]


def write_yolov5(draft: Draft) -> Snippet:
    recipe = draft.recipe
    if not isinstance(recipe.shapes, ListedShapes):  # any shapes can be listed
        input_wh = (recipe.resize.long, recipe.resize.long)
        boxes = [base_anchors(recipe, n, input_wh) for n in range(len(recipe.levels.strides))]
        sizes_wh = [(own[:, 2:] - own[:, :2]).astype(float).round(4).tolist() for own in boxes]
        draft.wanted = {k: v for k, v in draft.wanted.items() if not k.startswith("shapes.")}
        draft.wanted |= {"shapes.kind": "listed", "shapes.sizes_wh": sizes_wh}
    strides = draft.take("levels.strides")
    draft.take("shapes.sizes_wh")
    shapes = draft.per_level("shapes.sizes_wh")
    head = _yolov5_head(draft)
    draft.note_shape_counts([len(own) for own in shapes])
    if _is_reversed(shapes, strides):
        draft.notes.append(
            "YOLOv5 will reverse the levels' anchors, as the finest level's are the larger."
        )
    hyper, options = _augmentation(draft)
    return draft.snippet(
        "yaml",
        [
            "# In the model YAML. Train with --noautoanchor, or these may be replaced.",
            "anchors:",
            *(
                f"  - {show([side for shape in own for side in shape])}"
                f"  # P{math.log2(stride):.3g}/{stride}"
                for own, stride in zip(shapes, strides, strict=True)
            ),
            *head,
            "# In the hyperparameter YAML.",
            f"anchor_t: {show_float(draft.take('matching.limit'))}",
            *(f"{key}: {show_float(value)}" for key, value in hyper.items()),
            "# On the command line, as --imgsz and so on.",
            f"imgsz: {written_side(draft)}",
            *(f"{key}: {show(value)}" for key, value in options.items()),
        ],
    )


def _augmentation(draft: Draft) -> tuple[Changes, Changes]:
    """Return the hyperparameters and the options that differ from the config's."""

    def changed(fields: Sequence[str], among: Sequence[object] | None = None) -> Changes:
        taken = {key: draft.take(f"augmentation.{key}", among) for key in fields}
        return {key: own for key, own in taken.items() if draft.changed(f"augmentation.{key}")}

    has_range = isinstance(draft.wanted.get("augmentation.scale"), list)
    hyper = changed([key for key in SHARED_FIELDS if key != "scale" or not has_range])
    options = changed(["rect", "epochs", "batch"])
    options |= {key: bool(value) for key, value in changed(["multi_scale"], [0, 0.5]).items()}
    return hyper, {key.replace("batch", "batch_size"): value for key, value in options.items()}


def _yolov5_head(draft: Draft) -> list[str]:
    """Return a head for the recipe's levels, if the model has others."""
    layers = []
    if draft.origin.stock_network and draft.changed("levels.strides"):
        numbers = [key.rpartition(".")[2] for key in draft.origin.config_keys or _STOCK_KEYS]
        backbone = [int(number) for number in numbers if number.isdigit()]
        layers = head_layers(draft.given["levels.strides"], backbone, "C3", ["nc", "anchors"])
    if not layers:
        draft.note_levels("give Detect an input for each, as the P2 and P6 models in models/hub do")
        return []
    return ["# This replaces the model's head.", "head:", *(f"  - {show(each)}" for each in layers)]


def written_side(draft: Draft) -> int:
    """Take the recipe's size as an imgsz."""
    side = training_side(draft.take("resize.long"), draft.given["levels.strides"][-1])
    draft.settle("resize.short", side)
    draft.settle("resize.long", side)
    return side
