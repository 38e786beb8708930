"""Augmentation, for boxes alone: a recipe's `[augmentation]`, and the samples that it makes."""

from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin

import msgspec

from .pipeline import Pipeline
from .transforms import MixUp, Mosaic, SingleImageTransform
from .yolo import UltralyticsAugmentation, Yolov5Augmentation

AnyAugmentation = Pipeline | UltralyticsAugmentation | Yolov5Augmentation


@dataclass(frozen=True)
class PartView:
    """A kind of augmentation, or a type of transform, as the recipe editor draws it."""

    name: str
    defaults: dict[str, Any]  # None where a field has no default
    choices: dict[str, list[str]]  # for each field that is one of a few words


def augmentation_views() -> list[PartView]:
    return list(map(_view, get_args(AnyAugmentation)))


def transform_views() -> list[PartView]:
    return list(map(_view, (*get_args(SingleImageTransform), Mosaic, MixUp)))


def _view(part: type[msgspec.Struct]) -> PartView:
    fields = msgspec.structs.fields(part)
    return PartView(
        str(part.__struct_config__.tag),
        {own.name: None if own.required else own.default for own in fields},
        {own.name: list(get_args(own.type)) for own in fields if get_origin(own.type) is Literal},
    )
