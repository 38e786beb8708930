"""COCO and LVIS: instances, keypoints, captions and panoptic segments."""

from .layout import LOOKS_FOR, recognise

__all__ = ["LOOKS_FOR", "recognise"]
