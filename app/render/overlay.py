"""One picture with its masks, boxes, anchors and heatmap, drawn on the server."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..anchors.assignment import IGNORED, Assignment
from ..anchors.heatmap import Heatmap, Scope, best_planes, heatmap
from ..anchors.recipe import Recipe
from ..anchors.result import assign_item
from ..dataset.dataset import Dataset
from ..errors import DatasetError
from ..geometry.iou import Floats
from ..geometry.masks import Mask
from . import colours
from .labels import draw_labels
from .thumbnails import MAX_SIDE, placeholder, scaled_size

Layer = Literal["masks", "boxes", "labels", "positive", "ignored", "heatmap"]
# More outlines than these would hide the picture, so each anchor becomes a dot at its centre.
MAX_OUTLINES = {"positive": 2000, "ignored": 300, "negative": 300}
_INK, _PAPER = "#14161b", "#e8eaee"


@dataclass(frozen=True)
class Look:
    layers: Collection[Layer] = ("masks", "boxes", "labels")
    opacity: float = 0.4  # of masks
    scale: float = 1
    chosen: int | None = None  # limits anchors and heatmap; counted as in an assignment
    scope: Scope = field(default_factory=Scope)
    trial_xywh: tuple[float, ...] | None = None


def render_item(data: Dataset, item: int, recipe: Recipe, look: Look) -> Image.Image:
    index, layers = data.index, look.layers
    size_wh = index.size_wh(item)
    canvas = _background(data, item, scaled_size(size_wh, min(look.scale, MAX_SIDE / max(size_wh))))
    zoom = np.tile(np.divide(canvas.size, size_wh), 2)
    rows = index.objects_of(item)
    palette = colours.category_colours(len(index.categories))
    by_size = sorted(rows.tolist(), key=lambda row: -np.nan_to_num(index.areas[row]))

    assignment = None
    if {"positive", "ignored", "heatmap"}.intersection(layers):
        assignment = assign_item(index, item, recipe, look.trial_xywh).assignment
        look.scope.check(assignment.grid)
    if assignment and "heatmap" in layers:
        heat = heatmap(assignment, best_planes(assignment, look.chosen), look.scope)
        canvas = _with_heatmap(canvas, heat, zoom)

    colour_of = {row: palette[index.object_categories[row]] for row in by_size}
    # A tint would falsify the heatmap's colours.
    opacity = 0 if "heatmap" in layers else look.opacity
    for row in by_size if "masks" in layers else []:
        if mask := index.read_mask(row).mask:
            _draw_mask(canvas, mask, colour_of[row], opacity)

    draw = ImageDraw.Draw(canvas, "RGBA")
    if assignment:
        _draw_anchors(draw, assignment, look, zoom)

    boxed = [row for row in by_size if not np.isnan(index.boxes_xywh[row, 0])]
    start, sides = np.hsplit(index.boxes_xywh[boxed].clip(-1e6, 1e6), 2)
    boxes = np.hstack([np.minimum(start, start + sides), np.maximum(start, start + sides)]) * zoom
    if "boxes" in layers:
        for row, box in zip(boxed, boxes, strict=True):
            _outline(draw, box, colour_of[row], 3 if row - rows[0] == look.chosen else 2)
    if look.trial_xywh:
        x, y, w, h = look.trial_xywh
        _outline(draw, np.array([x, y, x + w, y + h]) * zoom, "#ffffff", 2)
    if "labels" in layers:
        names = [index.category_names[index.object_categories[row]] for row in boxed]
        draw_labels(canvas, boxes, names, [colour_of[row] for row in boxed])
    if assignment and "heatmap" in layers:
        return _with_legend(canvas, assignment.recipe.thresholds)
    return canvas


def _background(data: Dataset, item: int, size_wh: tuple[int, int]) -> Image.Image:
    try:
        image = data.pictures.load(item).image
    except DatasetError:
        return Image.alpha_composite(
            Image.new("RGBA", size_wh, _INK), placeholder(size_wh)
        ).convert("RGB")
    shrinking = size_wh[0] < image.width
    resampling = Image.Resampling.LANCZOS if shrinking else Image.Resampling.NEAREST
    return image.convert("RGB").resize(size_wh, resampling)


def _draw_mask(canvas: Image.Image, mask: Mask, colour: str, opacity: float) -> None:
    """Fill it, or with no opacity, outline it."""
    pixels = np.asarray(Image.fromarray(mask.decode()).resize(canvas.size))
    alpha = pixels * np.uint8(round(255 * opacity))
    if not opacity:
        around = np.pad(pixels, 1)
        inner = around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:]
        alpha = (pixels & ~inner) * np.uint8(255)
    canvas.paste(colour, mask=Image.fromarray(alpha))


def _outline(draw: ImageDraw.ImageDraw, box_xyxy: Floats, colour: str, width: int) -> None:
    left, top, right, bottom = map(round, box_xyxy.tolist())
    draw.rectangle((left, top, max(left, right - 1), max(top, bottom - 1)), None, colour, width)


def _draw_anchors(
    draw: ImageDraw.ImageDraw, assignment: Assignment, look: Look, zoom: Floats
) -> None:
    grid, ignored = assignment.grid, assignment.labels == IGNORED
    positives, number = assignment.match.anchors, look.chosen
    if number is not None:
        positives = positives[assignment.owners == number]
        ignored &= grid.flatten(best_planes(assignment, number)) >= min(
            assignment.recipe.thresholds or [1]
        )
    for kind, anchors in (("ignored", np.flatnonzero(ignored)), ("positive", positives)):
        if kind not in look.layers:
            continue
        colour = colours.ANCHORS[kind]
        boxes = assignment.to_picture(grid.boxes(look.scope.narrow(grid, anchors))) * zoom
        if len(boxes) > MAX_OUTLINES[kind]:
            draw.point(((boxes[:, :2] + boxes[:, 2:]) / 2).ravel().tolist(), colour)
            continue
        for box in boxes:
            _outline(draw, box, colour if kind == "positive" else f"{colour}60", 1)


def _with_heatmap(canvas: Image.Image, heat: Heatmap, zoom: Floats) -> Image.Image:
    left, top, right, bottom = heat.extent_xyxy * zoom
    step_x, step_y = heat.values.shape[1] / (right - left), heat.values.shape[0] / (bottom - top)
    cells = Image.fromarray(colours.heat_colours(heat.values)).transform(
        canvas.size, Image.Transform.AFFINE, (step_x, 0, -left * step_x, 0, step_y, -top * step_y)
    )
    return Image.blend(canvas.convert("L").convert("RGB"), cells, colours.HEAT_OPACITY)


def _with_legend(canvas: Image.Image, thresholds: tuple[float, ...]) -> Image.Image:
    left, width, top = 110, 200, canvas.height + 8
    framed = Image.new("RGB", (max(canvas.width, left + width + 16), canvas.height + 40), _INK)
    framed.paste(canvas)
    scale = colours.heat_colours(np.tile(np.linspace(0, 1, width), (10, 1)))
    framed.paste(Image.fromarray(scale), (left, top))
    draw, font = ImageDraw.Draw(framed), ImageFont.load_default(12)
    draw.text((10, top + 5), "Best anchor IoU", _PAPER, font, anchor="lm")
    for value in (0, *thresholds, 1):
        x = left + value * (width - 1)
        draw.line((x, top, x, top + 13), _PAPER)
        draw.text((x, top + 15), f"{value:g}", _PAPER, font, anchor="mt")
    return framed
