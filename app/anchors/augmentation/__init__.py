"""Augmentation, for boxes alone: a recipe's `[augmentation]`, and the samples that it makes.

`make conformance` runs each framework's own loader beside this. With the random draws fixed, the
same boxes survive, and their corners agree within 0.01 px, or 0.1 px for YOLOv5's polygons. With
the draws free, the share that survives agrees within 0.02. These differences are known:

- A box that sticks out of its image is first cut, as in the plain input. YOLOv5, detectron2 and
  MMDetection cut it later, so in a mosaic or on padding their box is larger by that part.
- Where MMDetection takes a cropped box from a bitmap mask, it has whole pixels. Ours comes from the
  polygon. If a crop holds a box but none of any polygon, MMDetection draws another image, and we
  keep the empty sample.
- SAHI rounds areas down to whole pixels before it compares them. Of 15,870 parts of COCO's boxes on
  tiles of 256 px, that changes 2.
- Among objects that are equally fit to be pasted, Ultralytics' choice depends on the processor. We
  take the first.

The batches of detectron2 and MMDetection, MMDetection 2, torchvision's reference scripts and
py-faster-rcnn's flip follow their source, and were not compared by a run.
"""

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
