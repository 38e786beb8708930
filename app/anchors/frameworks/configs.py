"""Which framework a config belongs to, judged by its content."""

import re
from dataclasses import replace
from pathlib import Path

from ...errors import RecipeError
from .bases import Folder, python_with_bases
from .detectron2 import read_detectron2
from .documents import parse_yaml
from .ranking import read_transformers
from .read_mmdet import read_mmdet
from .settings import USE_A_PRESET, Imported, Settings
from .ultralytics import is_arguments, read_ultralytics
from .yolov5 import read_yolov5

_PYTHON = re.compile(
    r"^((model|_base_) *=|\w+ *= *dict\(|(from [\w.]+ )?import [\w(*])", re.MULTILINE
)
# What cannot be imported, known by a line that only such files have.
_OTHERS = {
    r"(from|import) detectron2\b| *_target_:|model *= *L\(|from \.": (
        "this is a LazyConfig of detectron2, which is not imported. "
        "Start from the preset detectron2-faster-rcnn or detectron2-retinanet"
    ),
    r"architecture:|_BASE_: *\[|TrainReader:": (
        f"this is a config of PaddleDetection, which is not imported. {USE_A_PRESET}"
    ),
    r"from yolox\b": "this is an Exp of YOLOX, which is code. Start from the preset yolox",
    r"\[net\]": f"this is a config of Darknet, which is not imported. {USE_A_PRESET}",
    r"model *\{": (
        "this is a config of TensorFlow's Object Detection API, which is not imported. "
        f"{USE_A_PRESET}"
    ),
}


def is_config(text: str) -> bool:
    """Return whether a line marks the text as a config, though it may look like TOML."""
    return bool(_PYTHON.search(text) or _refusal(text))


def _refusal(text: str) -> str:
    found = (line for line in _OTHERS if re.search(f"^({line})", text, re.MULTILINE))
    return _OTHERS.get(next(found, ""), "")


def import_config(text: str, file_name: str, folder: Path | None = None) -> Imported:
    """Read a config of detectron2, MMDetection, YOLOv5, Ultralytics or transformers.

    Args:
        file_name: Only for messages.
        folder: Where the files that it refers to are looked for. Without it, none is opened.
    """
    around = Folder(folder)
    try:
        return replace(_read(text, around), files=around.opened)
    except RecipeError as error:
        raise RecipeError(f"{file_name}: {error}") from error


def _read(text: str, folder: Folder) -> Imported:
    if refusal := _refusal(text):
        raise RecipeError(f"{refusal}.")
    if _PYTHON.search(text):
        return read_mmdet(Settings(python_with_bases(text, folder)))
    document = parse_yaml(text)
    if isinstance(document, dict):
        if document.keys() & {"MODEL", "INPUT", "_BASE_"}:
            return read_detectron2(document, folder)
        if document.keys() & {"anchors", "anchor_t", "hyp"}:
            return read_yolov5(Settings(document), text, folder)
        if {"backbone", "head"} <= document.keys() or is_arguments(document):
            return read_ultralytics(Settings(document), folder)
        if "model_type" in document:
            return read_transformers(Settings(document), folder)
        model = document.get("model")
        if isinstance(model, dict) and "type" in model:  # MMEngine dumps YAML and JSON too
            return read_mmdet(Settings(document))
        if document.keys() & {"names", "annotations"}:
            raise RecipeError("this describes a dataset, not a model. Open it as a dataset.")
    raise RecipeError(
        "this is no recipe, and no config that can be imported. Give a recipe's TOML, a "
        "detectron2 YAML (with MODEL), an MMDetection config (with model = ...), or a run's "
        "folder, args.yaml, opt.yaml or model YAML from Ultralytics or YOLOv5."
    )
