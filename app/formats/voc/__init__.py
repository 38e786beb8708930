"""Pascal VOC: boxes, in an XML file for each image."""

from .layout import LOOKS_FOR, recognise

__all__ = ["LOOKS_FOR", "recognise"]
