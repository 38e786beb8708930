"""One image with its masks, boxes, keypoints, anchors and heatmap, drawn on the server."""

import math
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any, Literal, get_args

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..anchors.assignment import IGNORED, Assignment
from ..anchors.attached import assign_in
from ..anchors.heatmap import Scope, best_planes, heatmap
from ..anchors.recipe import Recipe
from ..core.box_checks import EDGE_TOLERANCE
from ..core.index import Index
from ..errors import DatasetError, QueryError, suggest
from ..geometry.boxes import to_corners
from ..geometry.iou import Floats
from ..geometry.keypoints import HIDDEN, UNLABELLED
from ..geometry.masks import cropped
from ..storage.high_depth import STRIP_PIXELS
from ..storage.large_images import WHOLE_PIXELS
from ..storage.memory import reserved
from ..storage.thumbnails import View, save, scaled_size
from ..workspace import Workspace
from . import colours
from .labels import draw_labels
from .thumbnails import MAX_SIDE, placeholder, whole_window

Layer = Literal["masks", "boxes", "labels", "keypoints", "positive", "ignored", "heatmap"]
ANCHOR_LAYERS = frozenset({"positive", "ignored", "heatmap"})  # these need an assignment
MAX_SCALE = 32
_LIGHT, _DARK = "#ffffff", "#0c0e12"
_MARKER_RADIUS = 8  # pixels of the canvas
_FARTHEST = 1e6  # coordinates are clipped to this, since Pillow draws with C integers
_BONE_WIDTH = 1.5  # pixels
_OVERSAMPLING = 3  # Pillow smooths nothing, so a pose is drawn this much larger and then reduced
_MAX_FINE_PIXELS = 16_000_000
_MAX_DASHES = 200
# A keypoint is circles on top of each other, each with its share of the radius.
_DOT = ((1, _DARK), (0.8, _LIGHT))
_RING = (*_DOT, (0.55, _DARK))  # for a hidden point


@dataclass(frozen=True)
class RenderOptions:
    """What to draw on an image, and how."""

    layers: Collection[Layer] = ("masks", "boxes", "labels", "keypoints")
    opacity: float = 0.4  # of masks
    scale: float = 1  # of a whole image
    chosen: int | None = None  # the index in its image of the object whose anchors are drawn
    scope: Scope = field(default_factory=Scope)
    trial_xywh: tuple[float, ...] | None = None
    only: Collection[int] | None = None  # the rows of the objects to draw
    faint_others: bool = True  # outline the other objects' boxes faintly
    false_positives: Sequence[tuple[Floats, str]] = ()  # (4, 2) corners, each with its tag


def parse_layers(given: str | Iterable[str]) -> tuple[Layer, ...]:
    text = given if isinstance(given, str) else ",".join(given)
    names: list[Any] = [own for own in map(str.strip, text.split(",")) if own not in ("", "none")]
    for name in names:
        if name not in get_args(Layer):
            raise QueryError(f"{name!r} is not a layer. {suggest(name, get_args(Layer))}")
    return tuple(names)


def _whole_view(index: Index, item: int, scale: float) -> View:
    """Enlarging stops at `MAX_SIDE`, and an image's own size at as many pixels as that square."""
    size_wh = index.size_wh(item)
    most = max(MAX_SIDE / max(size_wh), min(1, MAX_SIDE / math.sqrt(math.prod(size_wh))))
    return View(whole_window(index, item), scaled_size(size_wh, min(scale, most)))


def write_png(
    workspace: Workspace, item: int, recipe: Recipe, options: RenderOptions, stream: IO[bytes]
) -> None:
    """Draw a whole image with its overlays, once there is memory for it."""
    pixels = math.prod(_whole_view(workspace.index, item, options.scale).size_wh)
    if pixels > WHOLE_PIXELS:
        with suppress(DatasetError):  # decoding needs memory of its own, so it goes first
            workspace.pixel_source.open(item)
    with reserved(4 * pixels):
        save(Canvas(workspace, item, recipe, options).image, stream)


class Canvas:
    """An image, or the part of it that a `view` shows, with its overlays drawn in `image`.

    Without a view it is whole, at the options' scale, and has a legend below any heatmap.
    """

    def __init__(
        self,
        workspace: Workspace,
        item: int,
        recipe: Recipe,
        options: RenderOptions,
        view: View | None = None,
    ) -> None:
        index, size_wh = workspace.index, workspace.index.size_wh(item)
        is_whole = view is None
        self._view = view = view or _whole_view(index, item, options.scale)
        self._zoom = zoom = view.size_wh[0] / view.window[2]
        self._index, self._item, self._recipe, self._options = index, item, recipe, options
        self._workspace = workspace
        self.is_missing = False  # or damaged. A hatched area then takes its place
        try:
            photo, _ = workspace.pixel_source.open(item, min(1, 2 * zoom))
            # Enlarged by a fraction, square pixels would come out in uneven sizes.
            is_blocky = zoom >= 3 or float(zoom).is_integer()
            resampling = Image.Resampling.NEAREST if is_blocky else Image.Resampling.LANCZOS
            cut = view.cut(photo, size_wh, resampling)
            self.image = cut if cut.mode == "RGB" else cut.convert("RGB")
        except DatasetError:
            self.image = Image.new("RGB", view.size_wh, colours.BACKGROUND)
            self.image.paste(hatching := placeholder(view.size_wh), mask=hatching)
            self.is_missing = True
        self._pen = ImageDraw.Draw(self.image, "RGBA")
        self._draw_layers()
        self._draw_false_positives()
        if is_whole and "heatmap" in options.layers:
            self.image = with_legend(self.image, recipe)

    def _draw_layers(self) -> None:
        index, options, layers = self._index, self._options, self._options.layers
        rows = index.objects_of(self._item).tolist()
        palette = colours.colours_of(index)
        colour_of = {row: palette[index.object_categories[row]] for row in rows}
        by_size = [rows[k] for k in np.argsort(-np.nan_to_num(index.areas[rows]), kind="stable")]
        shown = [row for row in by_size if options.only is None or row in options.only]

        assignment = None
        if ANCHOR_LAYERS.intersection(layers):
            assignment = assign_in(
                self._workspace, self._item, self._recipe, options.trial_xywh
            ).assignment
            options.scope.check(assignment.grid)
        if assignment and "heatmap" in layers:
            self._draw_heatmap(assignment)
        if "masks" in layers:  # a tint would falsify the heatmap's colours
            self._draw_masks(shown, colour_of, 0 if "heatmap" in layers else options.opacity)
        if assignment:
            self._draw_anchors(assignment)

        has_box = {row for row in rows if not np.isnan(index.boxes_xywh[row, 0])}
        boxed, others = [row for row in shown if row in has_box], sorted(has_box - {*shown})
        boxes, outlines = (
            self._placed(index.boxes_xywh[boxed]),
            index.outlines(np.array(boxed, int)),
        )
        if "boxes" in layers and options.faint_others:
            for row, corners in zip(others, index.outlines(np.array(others, int)), strict=True):
                self._draw_box(corners, f"{colour_of[row]}50", 1)
        if "boxes" in layers:
            for row, box, corners in zip(boxed, boxes, outlines, strict=True):
                self._draw_box(corners, colour_of[row], 3 if row - rows[0] == options.chosen else 2)
                self._draw_markers(box, colour_of[row])
        for row in shown if "keypoints" in layers else []:
            self._draw_pose(row, colour_of[row])
        if options.trial_xywh:
            self._outline(self._placed(np.array([options.trial_xywh]))[0], _LIGHT, 2)
        if "labels" in layers:
            names = [index.category_names[index.object_categories[row]] for row in boxed]
            draw_labels(self.image, self._tagged(outlines), names, [colour_of[r] for r in boxed])

    def _placed(self, boxes_xywh: Floats) -> Floats:
        """Return (N, 4) boxes of the image as xyxy on the canvas. A side may be negative."""
        corners = to_corners(boxes_xywh.clip(-_FARTHEST, _FARTHEST)).reshape(-1, 2, 2)
        return self._view.place(np.sort(corners, axis=1).reshape(-1, 4))

    def _tagged(self, corners: Floats) -> Floats:
        """Return the boxes at whose top left tags belong. They begin at the highest corners."""
        xs, ys = np.moveaxis(corners, 2, 0)
        left = np.where(ys == ys.min(axis=1, keepdims=True), xs, np.inf).min(axis=1)
        return self._placed(np.stack([left, ys.min(1), xs.max(1) - left, np.ptp(ys, axis=1)], 1))

    def _outline(self, box_xyxy: Floats, colour: str, width: int) -> None:
        left, top, right, bottom = map(round, box_xyxy.tolist())
        corners = left, top, max(left, right - 1), max(top, bottom - 1)
        self._pen.rectangle(corners, None, colour, width)

    def _draw_box(self, corners: Floats, colour: str, width: int, past: int = 0) -> None:
        """Outline a box, rotated or upright, from its (4, 2) corners in the image.

        An upright one ends `past` pixels of the canvas beyond its right and bottom edges.
        """
        points = self._view.place(np.tile(corners.clip(-_FARTHEST, _FARTHEST), 2))[:, :2]
        if (points == np.roll(points, 1, axis=0)).any(axis=1).all():
            self._outline(np.append(points.min(axis=0), points.max(axis=0) + past), colour, width)
        else:
            closed = points[[0, 1, 2, 3, 0, 1]].clip(-_FARTHEST, _FARTHEST) - 0.5
            # Pillow draws a slanted line of an even width unevenly.
            self._pen.line(closed.round().ravel().tolist(), colour, width | 1, "curve")

    def _draw_false_positives(self) -> None:
        if self._options.false_positives:
            outlines, tags = zip(*self._options.false_positives, strict=True)
            colour = colours.OUTCOMES["false-positive"]
            for corners in outlines:
                self._draw_box(corners, colour, 2, past=1)
            if any(tags):
                boxes = self._tagged(np.array(outlines))
                draw_labels(self.image, boxes, tags, [colour] * len(tags))

    def _draw_masks(self, rows: list[int], colour_of: dict[int, str], opacity: float) -> None:
        """Fill each object's mask, or with no opacity, outline it. Only its box is worked on."""
        masks = {row: mask for row in rows if (mask := self._index.read_mask(row).mask)}
        window, size_wh = self._view.window, self._view.size_wh
        xs, ys = (  # the image's column for each of the canvas's, and likewise its rows
            np.floor(start + (np.arange(count) + 0.5) * side / count).astype(np.int64)
            for start, side, count in zip(window[:2], window[2:], size_wh, strict=True)
        )
        is_scaled = window != (0, 0, *size_wh)
        levels = bytes.maketrans(b"\1", bytes([round(255 * (opacity or 1))]))
        for row, (left, top, pixels) in zip(masks, cropped([*masks.values()]), strict=True):
            if is_scaled:
                x1, x2 = xs.searchsorted((left, left + pixels.shape[1])).tolist()
                y1, y2 = ys.searchsorted((top, top + pixels.shape[0])).tolist()
                left, top, pixels = (
                    x1,
                    y1,
                    pixels.take(ys[y1:y2] - top, 0).take(xs[x1:x2] - left, 1),
                )
            if not pixels.size:
                continue
            if not opacity:
                around = np.pad(pixels, 1)
                inner = around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:]
                pixels = pixels & ~inner
            alpha = pixels.tobytes().translate(levels)
            bitmap = Image.frombuffer("L", pixels.shape[::-1], alpha, "raw", "L", 0, 1)
            self._pen.bitmap((left, top), bitmap, colour_of[row])

    def _draw_pose(self, row: int, colour: str) -> None:
        index, points = self._index, self._index.read_keypoints(row).points
        if points is None or not (labelled := points[:, 2] > UNLABELLED).any():
            return
        hidden, xy = points[:, 2] == HIDDEN, points[:, :2].clip(-_FARTHEST, _FARTHEST)
        xy = self._view.place(np.tile(xy, 2))[:, :2].clip(-_FARTHEST, _FARTHEST)
        start = np.maximum(xy[labelled].min(axis=0) - 8, 0).astype(int)
        size_wh = np.minimum(xy[labelled].max(axis=0) + 8, self.image.size).astype(int) - start
        if size_wh.min() <= 0:
            return
        fine = _OVERSAMPLING if size_wh.prod() * _OVERSAMPLING**2 <= _MAX_FINE_PIXELS else 1
        layer, xy = Image.new("RGBA", tuple((size_wh * fine).tolist())), (xy - start) * fine
        side = np.abs(index.boxes_xywh[row, 2:]).clip(0, _FARTHEST).max() * self._zoom
        unit = fine * np.fmax(np.fmin(side / 90, _BONE_WIDTH), _BONE_WIDTH / 2)
        lines = [
            line
            for a, b in index.skeletons[index.object_categories[row]]
            if labelled[a] and labelled[b]
            for line in _dashes(xy[a], xy[b], 5.5 * unit if hidden[a] or hidden[b] else None)
        ]
        pen = ImageDraw.Draw(layer)
        for ink, width in ((_DARK, 2.4), (colour, 1.4)):
            for line in lines:
                pen.line(line, ink, round(width * unit))
        for centre, is_hidden in zip(xy[labelled].tolist(), hidden[labelled], strict=True):
            for share, ink in _RING if is_hidden else _DOT:
                pen.circle(centre, share * 2.8 * unit, ink)
        layer = layer.reduce(fine)
        self.image.paste(layer, tuple(start.tolist()), layer)

    def _draw_markers(self, box_xyxy: Floats, colour: str) -> None:
        """Ring a box under a pixel wide or high, and put an arrowhead on each edge it passes."""
        start, end, size = box_xyxy[:2], box_xyxy[2:], np.array(self.image.size)
        centre, radius = (start + end) / 2, _MARKER_RADIUS
        if (end - start).min() < self._zoom and (abs(centre) < _FARTHEST).all():
            for reach, shade, width in ((radius + 1, colours.BACKGROUND, 4), (radius, colour, 2)):
                self._pen.circle(centre.tolist(), reach, None, shade, width)
        for axis in (0, 1):
            for sign, edge, past in (-1, 0, -start[axis]), (1, size[axis], end[axis] - size[axis]):
                if past > EDGE_TOLERANCE * self._zoom:
                    out = np.eye(2)[axis] * sign * radius
                    margin = np.minimum(4 * radius, size / 2)  # two in a corner stay apart
                    tip = centre.clip(margin, size - margin)
                    tip[axis] = edge
                    points = tip - [out / 3, 2 * out + out[::-1], 2 * out - out[::-1]]
                    self._pen.polygon(points.ravel().tolist(), colour, _LIGHT)

    def _draw_anchors(self, assignment: Assignment) -> None:
        grid, options = assignment.grid, self._options
        ignored, positives = assignment.labels == IGNORED, assignment.match.anchors
        if options.chosen is not None:
            positives = positives[assignment.owners == options.chosen]
            least_iou = min(assignment.recipe.thresholds, default=1)
            ignored &= grid.flatten(best_planes(assignment, options.chosen)) >= least_iou
        for kind, anchors in (("ignored", np.flatnonzero(ignored)), ("positive", positives)):
            if kind not in options.layers:
                continue
            colour, in_scope = colours.ANCHORS[kind], options.scope.narrow(grid, anchors)
            boxes = self._view.place(assignment.to_image(grid.boxes(in_scope)))
            if len(boxes) > colours.MAX_OUTLINES[kind]:
                self._pen.point(((boxes[:, :2] + boxes[:, 2:]) / 2).ravel().tolist(), colour)
                continue
            for box in boxes:
                self._outline(box, colour if kind == "positive" else f"{colour}60", 1)

    def _draw_heatmap(self, assignment: Assignment) -> None:
        planes = best_planes(assignment, self._options.chosen)
        heat = heatmap(assignment, planes, self._options.scope)
        left, top, right, bottom = self._view.place(np.asarray(heat.extent_xyxy))
        step_y, step_x = np.divide(heat.values.shape, (bottom - top, right - left))
        cells, (width, height) = Image.fromarray(colours.heat_colours(heat.values)), self.image.size
        for y in range(0, height, rows := math.ceil(STRIP_PIXELS / width)):
            grey = self.image.crop((0, y, width, min(y + rows, height))).convert("L").convert("RGB")
            matrix = step_x, 0, -left * step_x, 0, step_y, (y - top) * step_y
            own = cells.transform(grey.size, Image.Transform.AFFINE, matrix)
            self.image.paste(Image.blend(grey, own, colours.HEAT_OPACITY), (0, y))


def _dashes(start: Floats, end: Floats, period: float | None) -> list[list[float]]:
    """Return the dashes of a line as x1, y1, x2, y2. With no period, it is one whole dash."""
    if period is None:
        return [[*start.tolist(), *end.tolist()]]
    count = int(np.clip(np.linalg.norm(end - start) / period, 1, _MAX_DASHES))
    shares = (np.arange(count)[:, None] + (0.225, 0.775)) / count
    return list((start + shares[..., None] * (end - start)).reshape(count, 4).tolist())


def with_legend(image: Image.Image, recipe: Recipe, margin: int = 10) -> Image.Image:
    """Return an image with the heatmap's colour scale below it, and the thresholds marked."""
    left, top, width = margin + 100, image.height + 8, 200  # of the scale, after the title
    size_wh = max(image.width, left + width + 16), top + 22 + margin
    framed = Image.new("RGB", size_wh, colours.BACKGROUND)
    framed.paste(image)
    scale = colours.heat_colours(np.tile(np.linspace(0, 1, width), (10, 1)))
    framed.paste(Image.fromarray(scale), (left, top))
    pen, font = ImageDraw.Draw(framed), ImageFont.load_default(12)
    pen.text((margin, top + 5), "Best anchor IoU", colours.TEXT, font, anchor="lm")
    for value in (0, *recipe.thresholds, 1):
        x = left + value * (width - 1)
        pen.line((x, top, x, top + 13), colours.TEXT)
        pen.text((x, top + 15), f"{value:g}", colours.TEXT, font, anchor="mt")
    return framed
