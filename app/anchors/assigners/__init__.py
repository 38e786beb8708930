"""The assigners. Each is one module with a subclass of `Assigner`, and is listed here."""

from dataclasses import dataclass
from typing import Any, get_args

import msgspec

from .atss import AtssAssigner
from .base import Assigner, Menu, Slider
from .dynamic_k import SimOtaAssigner, SoftLabelAssigner
from .fcos import FcosAssigner
from .hungarian import HungarianAssigner
from .max_iou import MaxIouAssigner
from .rotated import RotatedTaskAlignedAssigner
from .task_aligned import TaskAlignedAssigner
from .yolov5 import Yolov5Assigner

AnyAssigner = (
    MaxIouAssigner
    | AtssAssigner
    | FcosAssigner
    | Yolov5Assigner
    | TaskAlignedAssigner
    | SimOtaAssigner
    | SoftLabelAssigner
    | HungarianAssigner
    | RotatedTaskAlignedAssigner
)
ASSIGNERS: tuple[type[Assigner], ...] = get_args(AnyAssigner)


@dataclass(frozen=True)
class AssignerView:
    """An assigner as the recipe editor draws it."""

    title: str
    defaults: dict[str, Any]  # its `[matching]` table, with its name as `rule`
    controls: list[Slider | Menu]


def assigner_views() -> list[AssignerView]:
    return [
        AssignerView(each.title, msgspec.to_builtins(each()), list(each.controls))
        for each in ASSIGNERS
    ]
