"""YOLO labels: boxes, polygons and poses, in a text file for each image."""

from .layout import LOOKS_FOR, recognise

__all__ = ["LOOKS_FOR", "recognise"]
