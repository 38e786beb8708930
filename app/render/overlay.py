"""One image with its masks, boxes, keypoints, anchors and heatmap, drawn on the server."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..anchors.assignment import IGNORED, Assignment
from ..anchors.heatmap import Heatmap, Scope, best_planes, heatmap
from ..anchors.recipe import Recipe
from ..anchors.result import assign_item
from ..core.box_checks import CONVERTED_EDGE_TOLERANCE
from ..core.index import Index
from ..errors import DatasetError, QueryError, suggest
from ..geometry.iou import Floats
from ..geometry.keypoints import HIDDEN, UNLABELLED
from ..geometry.masks import Mask
from ..storage.thumbnails import View, scaled_size
from ..workspace import Workspace
from . import colours
from .labels import draw_labels
from .thumbnails import MAX_SIDE, placeholder, whole_window

_LIGHT = "#ffffff"
_DARK = "#0c0e12"
_LINE = 1.5  # pixels
_OVERSAMPLING = 3  # Pillow smooths nothing, so a pose is drawn this much larger and then reduced
_MAX_FINE_PIXELS = 16_000_000
_MAX_DASHES = 200
# A point is circles on top of each other, each with its share of the radius.
_DOT = ((1, _DARK), (0.8, _LIGHT))
_RING = (*_DOT, (0.55, _DARK))  # for a hidden point


def draw_pose(
    canvas: Image.Image, points: Floats, skeleton: Sequence[Sequence[int]], colour: str, side: float
) -> None:
    """`points` are (K, 3), and `side` is the object's longer side, both in canvas pixels."""
    labelled = points[:, 2] > UNLABELLED
    hidden = points[:, 2] == HIDDEN
    if not labelled.any():
        return
    start = np.maximum(points[labelled, :2].min(axis=0) - 8, 0).astype(int)
    size_wh = np.minimum(points[labelled, :2].max(axis=0) + 8, canvas.size).astype(int) - start
    if size_wh.min() <= 0:
        return
    fine = _OVERSAMPLING if size_wh.prod() * _OVERSAMPLING**2 <= _MAX_FINE_PIXELS else 1
    layer = Image.new("RGBA", tuple((size_wh * fine).tolist()))
    draw = ImageDraw.Draw(layer)
    places = (points[:, :2] - start) * fine
    unit = fine * np.fmax(np.fmin(side / 90, _LINE), _LINE / 2)

    lines = [
        line
        for a, b in skeleton
        if labelled[a] and labelled[b]
        for line in _lines(places[a], places[b], 5.5 * unit if hidden[a] or hidden[b] else None)
    ]
    for ink, width in ((_DARK, 2.4), (colour, 1.4)):
        for line in lines:
            draw.line(line, ink, round(width * unit))
    for place, ring in zip(places[labelled].tolist(), hidden[labelled], strict=True):
        for share, ink in _RING if ring else _DOT:
            draw.circle(place, share * 2.8 * unit, ink)
    layer = layer.reduce(fine)
    canvas.paste(layer, tuple(start.tolist()), layer)


def _lines(start: Floats, end: Floats, period: float | None) -> list[list[float]]:
    """One line as x1, y1, x2, y2, or its dashes."""
    if period is None:
        return [[*start.tolist(), *end.tolist()]]
    count = int(np.clip(np.linalg.norm(end - start) / period, 1, _MAX_DASHES))
    shares = (np.arange(count)[:, None] + (0.225, 0.775)) / count
    return list((start + shares[..., None] * (end - start)).reshape(count, 4).tolist())


Layer = Literal["masks", "boxes", "labels", "keypoints", "positive", "ignored", "heatmap"]
ANCHOR_LAYERS = frozenset({"positive", "ignored", "heatmap"})  # these need an assignment
MAX_SCALE = 32
_MARKER_RADIUS = 8  # pixels of the canvas
_FARTHEST = 1e6  # coordinates are clipped to this, since Pillow draws with C integers


@dataclass(frozen=True)
class RenderOptions:
    """What to draw on an image, and how."""

    layers: Collection[Layer] = ("masks", "boxes", "labels", "keypoints")
    opacity: float = 0.4  # of masks
    scale: float = 1
    chosen: int | None = (
        None  # the place in its image of the object that anchors and heatmap are of
    )
    scope: Scope = field(default_factory=Scope)
    trial_xywh: tuple[float, ...] | None = None
    only: Collection[int] | None = None  # the rows of the objects to draw
    faint_others: bool = True  # outline the other objects' boxes faintly


def parse_layers(text: str) -> tuple[Layer, ...]:
    names: list[Any] = [
        name for name in map(str.strip, text.split(",")) if name not in ("", "none")
    ]
    for name in names:
        if name not in get_args(Layer):
            raise QueryError(f"{name!r} is not a layer. {suggest(name, get_args(Layer))}")
    return tuple(names)


def render_item(
    workspace: Workspace, item: int, recipe: Recipe, options: RenderOptions
) -> Image.Image:
    """Draw a whole image with its overlays, and with a legend if it has a heatmap."""
    size_wh = workspace.index.size_wh(item)
    scale = min(options.scale, MAX_SIDE / max(size_wh))
    view = View(whole_window(workspace.index, item), scaled_size(size_wh, scale))
    canvas = background(workspace, item, view) or missing_image(view)
    canvas = with_overlays(canvas, workspace.index, item, view, recipe, options)
    return with_legend(canvas, recipe.thresholds) if "heatmap" in options.layers else canvas


def with_overlays(
    canvas: Image.Image, index: Index, item: int, view: View, recipe: Recipe, options: RenderOptions
) -> Image.Image:
    """Draw the layers on a canvas that shows `view`. The canvas itself may be changed."""
    layers = options.layers
    rows = index.objects_of(item)
    palette = colours.category_colours(len(index.categories))
    by_size = sorted(rows.tolist(), key=lambda row: -np.nan_to_num(index.areas[row]))
    shown = by_size if options.only is None else [row for row in by_size if row in options.only]

    assignment = None
    if ANCHOR_LAYERS.intersection(layers):
        assignment = assign_item(index, item, recipe, options.trial_xywh).assignment
        options.scope.check(assignment.grid)
    if assignment and "heatmap" in layers:
        heat = heatmap(assignment, best_planes(assignment, options.chosen), options.scope)
        canvas = _with_heatmap(canvas, heat, view)

    colour_of = {row: palette[index.object_categories[row]] for row in by_size}
    # A tint would falsify the heatmap's colours.
    opacity = 0 if "heatmap" in layers else options.opacity
    for row in shown if "masks" in layers else []:
        if mask := index.read_mask(row).mask:
            _draw_mask(canvas, mask, view, colour_of[row], opacity)

    draw = ImageDraw.Draw(canvas, "RGBA")
    if assignment:
        _draw_anchors(draw, assignment, options, view)

    boxed, boxes = _boxes(index, shown, view)
    if "boxes" in layers:
        others = sorted({*by_size} - {*shown}) if options.faint_others else []
        for row, box in zip(*_boxes(index, others, view), strict=True):
            _outline(draw, box, f"{colour_of[row]}50", 1)
        for row, box in zip(boxed, boxes, strict=True):
            _outline(draw, box, colour_of[row], 3 if row - rows[0] == options.chosen else 2)
            _draw_markers(draw, box, view, colour_of[row])
    for row in shown if "keypoints" in layers else []:
        _draw_keypoints(canvas, index, row, view, colour_of[row])
    if options.trial_xywh:
        x, y, w, h = options.trial_xywh
        _outline(draw, view.place(np.array([x, y, x + w, y + h])), "#ffffff", 2)
    if "labels" in layers:
        names = [index.category_names[index.object_categories[row]] for row in boxed]
        draw_labels(canvas, boxes, names, [colour_of[row] for row in boxed])
    return canvas


def background(workspace: Workspace, item: int, view: View) -> Image.Image | None:
    """Return the part of an image that `view` shows, or None if it is missing or damaged."""
    scale = view.size_wh[0] / view.window[2]
    try:
        image = workspace.pixel_source.load(item, min(1, 2 * scale)).image.convert("RGB")
    except DatasetError:
        return None
    # Enlarged by a fraction, square pixels would come out in uneven sizes.
    blocky = scale >= 3 or float(scale).is_integer()
    resampling = Image.Resampling.NEAREST if blocky else Image.Resampling.LANCZOS
    return view.cut(image, workspace.index.size_wh(item), resampling)


def missing_image(view: View) -> Image.Image:
    ground = Image.new("RGBA", view.size_wh, colours.BACKGROUND)
    return Image.alpha_composite(ground, placeholder(view.size_wh)).convert("RGB")


def _boxes(index: Index, rows: list[int], view: View) -> tuple[list[int], Floats]:
    """Those of the objects that have a box, and their boxes as xyxy on the canvas."""
    boxed = [row for row in rows if not np.isnan(index.boxes_xywh[row, 0])]
    start, sides = np.hsplit(index.boxes_xywh[boxed].clip(-_FARTHEST, _FARTHEST), 2)
    corners = np.hstack([np.minimum(start, start + sides), np.maximum(start, start + sides)])
    return boxed, view.place(corners)


def _draw_mask(canvas: Image.Image, mask: Mask, view: View, colour: str, opacity: float) -> None:
    """Fill it, or with no opacity, outline it."""
    whole = Image.fromarray(mask.decode())
    pixels = np.asarray(view.cut(whole, whole.size, Image.Resampling.NEAREST))
    alpha = pixels * np.uint8(round(255 * opacity))
    if not opacity:
        around = np.pad(pixels, 1)
        inner = around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:]
        alpha = (pixels & ~inner) * np.uint8(255)
    canvas.paste(colour, mask=Image.fromarray(alpha))


def _draw_keypoints(canvas: Image.Image, index: Index, row: int, view: View, colour: str) -> None:
    if (points := index.read_keypoints(row).points) is None:
        return
    places = view.place(np.tile(points[:, :2].clip(-_FARTHEST, _FARTHEST), 2))[:, :2].clip(
        -_FARTHEST, _FARTHEST
    )
    side = (
        np.abs(index.boxes_xywh[row, 2:].clip(-_FARTHEST, _FARTHEST)).max()
        * canvas.width
        / view.window[2]
    )
    skeleton = index.skeletons[index.object_categories[row]]
    draw_pose(canvas, np.column_stack([places, points[:, 2]]), skeleton, colour, side)


def _outline(draw: ImageDraw.ImageDraw, box_xyxy: Floats, colour: str, width: int) -> None:
    left, top, right, bottom = map(round, box_xyxy.tolist())
    draw.rectangle((left, top, max(left, right - 1), max(top, bottom - 1)), None, colour, width)


def _draw_markers(draw: ImageDraw.ImageDraw, box_xyxy: Floats, view: View, colour: str) -> None:
    """Ring a box under a pixel wide or high, and put an arrowhead on each edge that it passes."""
    pixel = view.size_wh[0] / view.window[2]  # of the image, on the canvas
    start, end, size = box_xyxy[:2], box_xyxy[2:], np.array(view.size_wh)
    centre, radius = (start + end) / 2, _MARKER_RADIUS
    if (end - start).min() < pixel and (abs(centre) < _FARTHEST).all():
        for grown, shade, width in ((1, colours.BACKGROUND, 4), (0, colour, 2)):
            corners = [*(centre - radius - grown), *(centre + radius + grown)]
            draw.ellipse(corners, None, shade, width)
    for axis in (0, 1):
        for sign, edge, past in ((-1, 0, -start[axis]), (1, size[axis], end[axis] - size[axis])):
            if past > CONVERTED_EDGE_TOLERANCE * pixel:
                out = np.eye(2)[axis] * sign * radius
                margin = np.minimum(4 * radius, size / 2)  # two in a corner stay apart
                tip = centre.clip(margin, size - margin)
                tip[axis] = edge
                points = tip - [out / 3, 2 * out + out[::-1], 2 * out - out[::-1]]
                draw.polygon(points.ravel().tolist(), colour, "#ffffff")


def _draw_anchors(
    draw: ImageDraw.ImageDraw, assignment: Assignment, options: RenderOptions, view: View
) -> None:
    grid = assignment.grid
    ignored = assignment.labels == IGNORED
    positives = assignment.match.anchors
    if options.chosen is not None:
        positives = positives[assignment.owners == options.chosen]
        least_iou = min(assignment.recipe.thresholds, default=1)
        ignored &= grid.flatten(best_planes(assignment, options.chosen)) >= least_iou
    for kind, anchors in (("ignored", np.flatnonzero(ignored)), ("positive", positives)):
        if kind not in options.layers:
            continue
        colour = colours.ANCHORS[kind]
        boxes = view.place(assignment.to_image(grid.boxes(options.scope.narrow(grid, anchors))))
        if len(boxes) > colours.MAX_OUTLINES[kind]:
            draw.point(((boxes[:, :2] + boxes[:, 2:]) / 2).ravel().tolist(), colour)
            continue
        for box in boxes:
            _outline(draw, box, colour if kind == "positive" else f"{colour}60", 1)


def _with_heatmap(canvas: Image.Image, heat: Heatmap, view: View) -> Image.Image:
    left, top, right, bottom = view.place(np.asarray(heat.extent_xyxy))
    step_x, step_y = heat.values.shape[1] / (right - left), heat.values.shape[0] / (bottom - top)
    cells = Image.fromarray(colours.heat_colours(heat.values)).transform(
        canvas.size, Image.Transform.AFFINE, (step_x, 0, -left * step_x, 0, step_y, -top * step_y)
    )
    return Image.blend(canvas.convert("L").convert("RGB"), cells, colours.HEAT_OPACITY)


def with_legend(
    canvas: Image.Image, thresholds: tuple[float, ...], margin: int = 10
) -> Image.Image:
    """Return the canvas with the heatmap's colour scale below it, and the thresholds marked."""
    left = margin + 100  # after the title
    top = canvas.height + 8
    width = 200
    framed = Image.new(
        "RGB", (max(canvas.width, left + width + 16), top + 22 + margin), colours.BACKGROUND
    )
    framed.paste(canvas)
    scale = colours.heat_colours(np.tile(np.linspace(0, 1, width), (10, 1)))
    framed.paste(Image.fromarray(scale), (left, top))
    draw = ImageDraw.Draw(framed)
    font = ImageFont.load_default(12)
    draw.text((margin, top + 5), "Best anchor IoU", colours.TEXT, font, anchor="lm")
    for value in (0, *thresholds, 1):
        x = left + value * (width - 1)
        draw.line((x, top, x, top + 13), colours.TEXT)
        draw.text((x, top + 15), f"{value:g}", colours.TEXT, font, anchor="mt")
    return framed
