"""YOLO labels: boxes, polygons and poses, in a text file for each picture."""

from .layout import LOOKS_FOR, recognise

__all__ = ["LOOKS_FOR", "recognise"]
