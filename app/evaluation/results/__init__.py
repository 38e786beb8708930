"""A model's boxes or masks, as trainers write them: COCO's JSON, or YOLO's text files."""

from .reader import named_locations, with_results

__all__ = ["named_locations", "with_results"]
