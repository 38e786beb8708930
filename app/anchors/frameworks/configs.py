"""Which framework a config belongs to, judged by its content."""

import re
from pathlib import Path

from ...errors import RecipeError
from .documents import parse_python, parse_yaml
from .read_detectron2 import read_detectron2
from .read_mmdet import read_mmdet
from .read_yolov5 import read_yolov5
from .settings import Imported, Settings

_ASSIGNMENT = re.compile(r"^(model|_base_) *=", re.MULTILINE)


def import_config(text: str, file_name: str, folder: Path | None = None) -> Imported:
    """Read a detectron2 YAML, a dumped MMDetection config or a YOLOv5 model YAML.

    Args:
        file_name: Only for messages.
        folder: Where detectron2's `_BASE_` is looked for. Without it, no file is opened.
    """
    try:
        return _read(text, folder)
    except RecipeError as error:
        raise RecipeError(f"{file_name}: {error}") from error


def _read(text: str, folder: Path | None) -> Imported:
    if _ASSIGNMENT.search(text):
        return read_mmdet(*parse_python(text))
    document = parse_yaml(text)
    if isinstance(document, dict):
        if document.keys() & {"MODEL", "INPUT", "_BASE_"}:
            return read_detectron2(document, folder)
        if document.keys() & {"anchors", "anchor_t", "hyp"}:
            return read_yolov5(Settings(document), text)
        if document.keys() >= {"backbone", "head"}:
            raise RecipeError(
                "this YOLO model has no anchors. For YOLOv8 and YOLO11, "
                "use the preset ultralytics-yolo11."
            )
    raise RecipeError(
        "this is no config that can be imported. Give a detectron2 YAML (with MODEL), an "
        "MMDetection config from its work folder (with model = ...), or a YOLOv5 model YAML "
        "(with anchors)."
    )
