"""Name tags on a rendered image, placed where they hide neither a small object nor each other."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..geometry.iou import Floats, box_iou

_HEIGHT = 16
_SMALL_AREA = 72 * 72
_MAX_TAGS = 150
_WIDE_FONTS = ("NotoSansCJK-Regular.ttc", "Arial Unicode.ttf", "msyh.ttc", "DejaVuSans.ttf")

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


def font_for(text: str, size: int) -> Font:
    """Pillow's own font has little beyond ASCII, so other text borrows one from the system."""
    return _font(size, wide=not text.replace("·", "").isascii())


@cache
def _font(size: int, wide: bool) -> Font:
    for name in _WIDE_FONTS if wide else ():
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)


def draw_labels(
    canvas: Image.Image, boxes_xyxy: Floats, names: Sequence[str], colours: Sequence[str]
) -> None:
    """Tag boxes in the order given, in canvas pixels. One with no free place goes without."""
    draw = ImageDraw.Draw(canvas)
    taken = boxes_xyxy[np.prod(boxes_xyxy[:, 2:] - boxes_xyxy[:, :2], axis=1) < _SMALL_AREA]
    for (x1, y1, x2, y2), name, colour in zip(boxes_xyxy[:_MAX_TAGS], names, colours, strict=False):
        text = " ".join(name[:40].split())
        font = font_for(text, 12)
        width = font.getlength(text) + 7
        left = max(x1, 0)
        # In order of preference: above the box, inside it, below it, and to its right.
        corners = np.array([(left, y1 - _HEIGHT), (left, max(y1, 0)), (left, y2), (x2, y1)])
        places = np.hstack([corners, np.add(corners, (width, _HEIGHT))])
        on_canvas = (corners >= 0).all(axis=1) & (places[:, 2:] <= canvas.size).all(axis=1)
        free = places[on_canvas & ~(box_iou(places[:, None], taken) > 1e-6).any(axis=1)]
        if len(free):
            taken = np.vstack([taken, free[0]])
            draw.rectangle((free[0] - (0, 0, 1, 1)).tolist(), colour)
            draw.text((free[0, 0] + 3, free[0, 1]), text, "#0c0e12", font)
