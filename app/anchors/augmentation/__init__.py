"""Augmentation, for boxes alone: a recipe's `[augmentation]`, and the samples that it makes."""

from .pipeline import Pipeline
from .yolo import UltralyticsAugmentation, Yolov5Augmentation

AnyAugmentation = Pipeline | UltralyticsAugmentation | Yolov5Augmentation
