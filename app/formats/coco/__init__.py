"""COCO instances: boxes, polygons and both kinds of RLE."""

from .layout import LOOKS_FOR, recognise

__all__ = ["LOOKS_FOR", "recognise"]
