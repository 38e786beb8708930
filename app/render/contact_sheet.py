"""Many images on one page, in rows of equal width, with a heading, a key and captions."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from PIL import Image, ImageDraw

from ..progress import Progress, tracked
from .colours import BACKGROUND, TEXT
from .labels import font_for

_MUTED = "#9aa1af"
_WARNING = "#f2b955"
_CELL_BACKGROUND = "#22252d"
# Lengths are in the page's pixels.
MARGIN = 28
_GAP = 10  # between cells
_LINE = 17  # the height of a line of a caption
_LEAST_WIDTH = 720
_PAGE_ASPECT = 1.4
_ASPECTS = (0.6, 2.5)  # a cell's limits; an image beyond them is centred in its cell
_KEY_LINES = 3
_OVERSAMPLING = 4  # text is drawn larger and shrunk, since hinting spoils small type's spacing


@dataclass(frozen=True)
class Cell:
    aspect: float  # width over height
    draw: Callable[[tuple[int, int]], Image.Image]  # at that width and height
    caption: str
    detail: str


@dataclass(frozen=True)
class Heading:
    title: str
    summary: str
    warning: str  # what the sheet leaves out
    key: Sequence[tuple[str, str]]  # names with their colours, the most frequent first


def contact_sheet(
    heading: Heading, cells: Sequence[Cell], height: int, uniform: bool, progress: Progress
) -> Image.Image:
    """Lay the cells out in order.

    Args:
        height: Of a cell. A row departs from it to fill the page's width.
        uniform: All cells are square, and of just that height.
    """
    least, most = (1, 1) if uniform else _ASPECTS
    aspects = [min(max(cell.aspect, least), most) for cell in cells]
    below = 2 * _LINE + 6 + _GAP
    area = sum(height * aspect + _GAP for aspect in aspects) * (height + below)
    width = max(_LEAST_WIDTH, round(math.sqrt(area * _PAGE_ASPECT)))
    if uniform:
        step = height + _GAP
        width = math.ceil(width / step) * step - _GAP
    head = _head(heading, width)

    places = []
    top = head.height
    for row, row_height in _rows(aspects, width, height):
        left = float(MARGIN)
        for aspect in row:
            right = left + aspect * row_height
            places.append((round(left), top, round(right) - round(left), round(row_height)))
            left = right + _GAP
        top += round(row_height) + below

    page = Image.new("RGB", (head.width, top + MARGIN - _GAP), BACKGROUND)
    page.paste(head)
    draw, drawn = ImageDraw.Draw(page), tracked(cells, progress, "drawing")
    for cell, aspect, (x, y, w, h) in zip(drawn, aspects, places, strict=True):
        across, down = min(1, cell.aspect / aspect), min(1, aspect / cell.aspect)
        size = max(1, round(w * across)), max(1, round(h * down))
        draw.rectangle((x, y, x + w - 1, y + h - 1), _CELL_BACKGROUND)
        page.paste(cell.draw(size), (x + (w - size[0]) // 2, y + (h - size[1]) // 2))
        _write(draw, (x, y + h + _LINE), cell.caption, 13, TEXT, w)
        _write(draw, (x, y + h + 2 * _LINE - 1), cell.detail, 12, _MUTED, w)
    return page


def _rows(aspects: list[float], width: int, height: int) -> Iterator[tuple[list[float], float]]:
    """Break each row where its height comes nearest to the one wanted. The last is not filled."""

    def filled(row: list[float]) -> float:
        return (width - _GAP * (len(row) - 1)) / sum(row)

    row: list[float] = []
    for aspect in aspects:
        if row and abs(filled([*row, aspect]) - height) > abs(filled(row) - height):
            yield row, filled(row)
            row = []
        row.append(aspect)
    yield row, filled(row) if filled(row) < 1.08 * height and len(row) > 1 else height


def _head(heading: Heading, width: int) -> Image.Image:
    head = Image.new("RGB", (width + 2 * MARGIN, 400), BACKGROUND)
    draw = ImageDraw.Draw(head)
    y = MARGIN + 18
    _write(draw, (MARGIN, y), heading.title, 24, TEXT, width)
    for text, colour in ((heading.summary, _MUTED), (heading.warning, _WARNING)):
        if text:
            y += 25
            _write(draw, (MARGIN, y), text, 15, colour, width)

    x = float(width)  # so that the first name starts a line
    line = 0
    for place, (name, colour) in enumerate(heading.key):
        name = _fitted(name, 13, 200)
        length = 16 + _length(name, 13)
        if line == _KEY_LINES and x + length > width - 90:
            _write(draw, (MARGIN + x, y), f"+{len(heading.key) - place:,} more", 13, _MUTED, 90)
            break
        if x + length > width:
            x = 0
            y += 21 if line else 30
            line += 1
        draw.rounded_rectangle((MARGIN + x, y - 10, MARGIN + x + 10, y), 2, colour)
        _write(draw, (MARGIN + x + 16, y), name, 13, TEXT, width)
        x += length + 18
    return head.crop((0, 0, head.width, y + 22))


def _write(
    draw: ImageDraw.ImageDraw, at: tuple[float, float], text: str, size: int, colour: str, room: int
) -> None:
    """One line, from the left end of its baseline."""
    text, rise = _fitted(text, size, room), round(1.4 * size)
    width, font = math.ceil(_length(text, size)) + 2, font_for(text, _OVERSAMPLING * size)
    fine = Image.new("L", (_OVERSAMPLING * width, _OVERSAMPLING * 2 * size))
    ImageDraw.Draw(fine).text((0, _OVERSAMPLING * rise), text, 255, font, anchor="ls")
    draw.bitmap((round(at[0]), round(at[1]) - rise), fine.reduce(_OVERSAMPLING), colour)


def _length(text: str, size: int) -> float:
    return font_for(text, _OVERSAMPLING * size).getlength(text) / _OVERSAMPLING


def _fitted(text: str, size: int, room: int) -> str:
    """Shorten it in the middle: file names and IDs differ most at their ends."""
    text = " ".join(text.encode(errors="replace").decode().split())
    shown = text
    kept = min(len(text), room // 2)
    while kept > 1 and (len(shown) > room or _length(shown, size) > room):
        kept -= 1
        shown = f"{text[: kept // 3]}...{text[kept // 3 - kept :]}"
    return shown
