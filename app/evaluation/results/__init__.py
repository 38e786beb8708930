"""A model's boxes or masks, as trainers write them: COCO's JSON, or YOLO's text files."""

from .reader import with_results

__all__ = ["with_results"]
