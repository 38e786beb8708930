"""A recipe from an Ultralytics run's `args.yaml` or a model YAML; and back, as a command."""

import re
import shlex
from pathlib import PureWindowsPath
from typing import Any

from ...errors import RecipeError
from ..recipes import OBB_PRESET, Changes, format_changes, parse_changes
from ..tables import Pixels
from .bases import Folder, yaml_table
from .draft import Draft, Snippet, show
from .ranking import take_points
from .settings import Imported, Settings
from .yolo_layers import head_layers, read_layers, trace_strides, training_side
from .yolov5 import SHARED_FIELDS, model_file, read_augmentation, written_side

_ONE_TO_MANY, _ONE_TO_ONE = "ultralytics-yolo11", "ultralytics-yolo26"
_FIELDS = (*SHARED_FIELDS, "cutmix", "copy_paste_mode", "close_mosaic")
_ARGUMENTS = (*_FIELDS, "multi_scale", "rect", "batch", "epochs")
_STOCK_MODEL = re.compile(
    r"(?P<family>yolo(?:v[3589]|v10|11|12|26))(?P<size>[tnsmblxce]?)(?P<p6>6)?u?"
    r"(?P<variant>(?:-(?:ghost|seg|pose|tiny|spp|p2|p6|oiv7))*)u?\.(?:pt|ya?ml)"
)
_STOCK_STRIDES = {"-p2": [4, 8, 16, 32], "-p6": [8, 16, 32, 64], "-tiny": [16, 32], "": [8, 16, 32]}
_OTHER_MODEL = re.compile(r"rtdetr|yolo_nas")
# The last layer of the backbone at each of the strides 2 to 32.
_BACKBONES = {"yolo11": (0, 2, 4, 6, 10), "yolov8": (0, 2, 4, 6, 9), "yolo26": (0, 2, 4, 6, 10)}
_BLOCKS = {"yolo11": "C3k2", "yolov8": "C2f", "yolo26": "C3k2"}


def is_arguments(document: dict[Any, Any]) -> bool:
    """Return whether a YAML holds training arguments: a run's, or a few that a user overrides."""
    return "names" not in document and bool(document.keys() & {"imgsz", *_FIELDS})


def read_ultralytics(config: Settings, folder: Folder) -> Imported:
    """Ultralytics' models have points in place of anchors, whatever their version."""
    config.require("task", ["detect", "segment", "pose", "obb"], "only boxes are assigned")
    is_model = "head" in config
    name, strides = _traced(config) if is_model else _model_of_run(config, folder)
    name = OBB_PRESET if config.get("task", str, "") == "obb" else name
    side = training_side(max(config.listed("imgsz", Pixels, 640)), max(strides))
    if "imgsz" not in config:
        config.notes.append(f"imgsz is set outside this file: the default, {side}, is used.")
    changes: Changes = {
        "levels.strides": strides,
        "shapes.sizes": [[stride] for stride in strides],
        "resize.short": side,
        "resize.long": side,
    }
    if not is_model:
        changes |= _training(config)
        # Only the names are kept, because a recipe is shared in links.
        names = {key: PureWindowsPath(config.get(key, str, "")).name for key in ("model", "data")}
        if known := {key: own for key, own in names.items() if own}:
            changes["about.config_values"] = format_changes(known | {"levels.strides": strides})
    return config.finish(name, changes)


def _training(config: Settings) -> Changes:
    changes = read_augmentation(config, config, _FIELDS, "batch")
    if custom := config.get("augmentations", list[Any], []):
        changes["augmentation.not_modelled"] = [f"{len(custom)} of Albumentations' transforms"]
    config.expect("fraction", [1], "every image is used")
    config.expect("classes", [], "every category is used; filter by category to leave some out")
    # A run saves every argument, and `rle` came with 8.4.0.
    if "overlap_mask" in config and "rle" not in config:
        is_obb = config.get("task", str, "") == "obb"
        changes["matching.enlarge_to" if is_obb else "matching.enlarge_under"] = 0
    return changes


def _traced(model: Settings) -> tuple[str, list[int]]:
    """Return a model's preset and its strides."""
    layers = read_layers(model)
    strides = trace_strides(layers)[1]
    if "anchors" in layers[-1][3]:
        raise RecipeError("anchors is missing, though the head needs it. Add it.")
    is_one_to_one = model.get("end2end", bool, False) or layers[-1][2] == "v10Detect"
    return _ONE_TO_ONE if is_one_to_one else _ONE_TO_MANY, strides


def _model_of_run(config: Settings, folder: Folder) -> tuple[str, list[int]]:
    """Trace the run's model YAML if it is found, and otherwise go by the model's name."""
    given = config.get("model", str, "")
    name = PureWindowsPath(given).name.lower()
    # Ultralytics opens yolo11-mine.yaml when it is asked for yolo11s-mine.yaml.
    unsized = re.sub(r"(\d)[nsmlx]([^/\\]*)$", r"\1\2", given)
    if name.endswith((".yaml", ".yml")) and (path := model_file(folder, given, unsized)):
        [traced] = folder.read(
            path, lambda text, _: dict([_traced(Settings(yaml_table(text)))])
        ).items()
        return traced
    if _OTHER_MODEL.match(name):
        raise config.refusal(
            "model", "this model is not imported", "For RT-DETR, take the preset rt-detr"
        )
    stock = _STOCK_MODEL.fullmatch(name)
    variant = "-p6" if stock and stock["p6"] else name
    strides = next(own for mark, own in _STOCK_STRIDES.items() if mark in variant)
    if not stock:
        config.notes.append(
            f"The model's layers are not in this file, so its strides are taken as {show(strides)}."
            " If they are others, set levels.strides."
        )
    return _ONE_TO_ONE if name.startswith(("yolo26", "yolov10")) else _ONE_TO_MANY, strides


def write_ultralytics(draft: Draft) -> Snippet:
    strides = take_points(draft)
    finest = strides[0]
    second = strides[1] if len(strides) > 1 else finest
    draft.settle("matching.enlarge_to", second)
    under, weights = second, draft.model.replace("ultralytics-", "") + "n.pt"
    if draft.model == OBB_PRESET:
        weights = "yolo11n-obb.pt"
    else:
        draft.settle("matching.enlarge_under", second)
        under = draft.take("matching.enlarge_under", [0, finest])
    if under == 0:
        draft.take("matching.enlarge_to")
    if under != second:
        releases = "8.4.0 to 8.4.127" if under else "8.3.253 or earlier"
        draft.notes.append(f"matching.enlarge_under = {show(under)} needs ultralytics {releases}.")

    run = parse_changes(draft.origin.config_values)
    lines, arguments = _model(draft, str(run.get("model", weights)))
    arguments |= {"data": run.get("data", "data.yaml"), "imgsz": written_side(draft)}
    for field in _ARGUMENTS:
        value = draft.take(f"augmentation.{field}")
        if draft.changed(f"augmentation.{field}"):
            arguments[field] = value
    if under == 0 and "multi_scale" in arguments:  # a switch, in those releases
        arguments["multi_scale"] = bool(draft.settle("augmentation.multi_scale", 0.5))
    words = (
        f"{key}={value if isinstance(value, str | bool) else show(value).replace(' ', '')}"
        for key, value in arguments.items()
    )
    return draft.snippet("sh", [*lines, f"yolo train {shlex.join(words)}"])


def _model(draft: Draft, name: str) -> tuple[list[str], dict[str, object]]:
    """Return the lines that write a model YAML, if one is needed, and the arguments to use it."""
    if not draft.changed("levels.strides"):
        return [], {"model": name}
    strides, stock = draft.given["levels.strides"], _STOCK_MODEL.fullmatch(name)
    family, size = (stock["family"], stock["size"] or "n") if stock else ("", "")
    backbone = _BACKBONES.get(family, ()) if stock and stock["variant"] in _STOCK_STRIDES else ()
    backbone = () if draft.model == OBB_PRESET else backbone  # its head is no Detect
    if not (layers := head_layers(strides, backbone, _BLOCKS.get(family, ""), ["nc"])):
        draft.note_levels("write a model YAML whose Detect has an input for each")
        return [], {"model": "your-model.yaml"}
    weights = {"pretrained": name} if name.endswith(".pt") else {}
    marks = [mark for mark in ("-p2", "-p6", "") if _STOCK_STRIDES[mark] == strides]
    if marks and (family != "yolo11" or marks == [""]):
        return [], {"model": f"{family}{size}{marks[0]}.yaml", **weights}
    written = f"{family}{size}-strides-{'-'.join(map(str, strides))}.yaml"
    return [
        f"# Write a model with the stock backbone, and a head for the strides {show(strides)}.",
        "python - <<'END'",
        "import yaml",
        "from ultralytics.nn.tasks import yaml_model_load",
        "",
        f'config = yaml_model_load("{family}{size}.yaml")',
        'config["head"] = [',
        *(f"    {layer!r},".replace("'", '"') for layer in layers),
        "]",
        f'with open("{written}", "w") as file:',
        "    yaml.safe_dump(config, file)",
        "END",
    ], {"model": written, **weights}
