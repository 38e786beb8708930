"""COCO's results files: a model's boxes or masks."""

from .reader import with_results

__all__ = ["with_results"]
