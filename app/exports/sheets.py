"""A selection as a PNG: a contact sheet, or one image with its overlays."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from PIL.PngImagePlugin import PngInfo

from ..anchors.audit.analysis import Recipes, audit_of
from ..anchors.audit.runs import Audit
from ..anchors.recipe import Recipe
from ..anchors.recipes import differences, preset
from ..anchors.verdicts import VERDICTS
from ..core.index import Index
from ..core.predictions import OUTCOMES as OUTCOME_NAMES
from ..core.selection import Selection
from ..core.splits import Rows
from ..errors import OutputError
from ..formats.export_marks import MARK
from ..formats.export_names import without_paths
from ..geometry.boxes import to_corners
from ..progress import Progress
from ..render import overlay
from ..render.colours import ANCHORS, OUTCOMES, category_colours
from ..render.contact_sheet import MARGIN, Cell, Heading, contact_sheet
from ..render.labels import draw_labels
from ..render.overlay import MAX_SCALE, RenderOptions
from ..render.thumbnails import MAX_SIDE, crop_window, whole_window, window_around
from ..storage.image_files import ImageName
from ..storage.thumbnails import View, Window, scaled_size
from ..words import counted, pixel_size, score
from ..workspace import Workspace
from .options import Export, Options, filter_text

MAX_CELLS = 400
MAX_PACKED_CELLS = 2_000  # CIFAR's and MNIST's are small
# The heights of cells, in pixels.
_PHOTO_HEIGHT = 220
_CROP_HEIGHT = 168
_SMALL_HEIGHT = 84
_SHEET_LAYERS: tuple[overlay.Layer, ...] = ("masks", "boxes", "keypoints")  # the key has names
_MASK_OPACITY = 0.3

_Tagged = list[tuple[NDArray[np.float64], str]]  # boxes as xywh, each with its tag


def png_export(selection: Selection, options: Options, progress: Progress) -> Export:
    if options.keep != "all" and selection.query.only_false_positives:
        none = np.zeros_like(selection.object_mask)  # so the ground truth is drawn faintly
        selection = selection.with_objects(none)
    single = options.item_id is not None or options.object_id is not None
    image, notes = (
        _one_image(selection, options) if single else _sheet(selection, options, progress)
    )
    mark = PngInfo()
    mark.add_text("Software", MARK)
    save = partial(image.save, format="PNG", compress_level=1, pnginfo=mark, icc_profile=None)
    return Export({"": save}, notes)


def _false_positives(selection: Selection) -> Rows:
    """Return the rows of the false positives that the filter asks for."""
    asked = selection.query.has_false_positives
    return selection.false_positives if asked else np.empty(0, np.int64)


def _tagged(workspace: Workspace, false_positives: Rows, item: int) -> _Tagged:
    """Return the boxes of an image's false positives, each with its category and score."""
    if not (own := workspace.predictions):
        return []
    names, tag = workspace.index.category_names, "{} {:.2f}" if own.has_scores else "{}"
    return [
        (own.boxes_xywh[row], tag.format(names[own.categories[row]], own.scores[row]))
        for row in false_positives[own.items[false_positives] == item].tolist()
    ]


def _one_image(selection: Selection, options: Options) -> tuple[Image.Image, list[str]]:
    index = selection.index
    scale = 1 if options.scale is None else options.scale
    if not 0 < scale <= MAX_SCALE:
        raise OutputError(f"The scale is {scale:g}. Give one above 0, up to {MAX_SCALE}.")
    item = None if options.item_id is None else index.item_row(options.item_id)
    render = RenderOptions(
        RenderOptions.layers if options.layers is None else options.layers, scale=scale
    )
    if options.object_id is not None:
        row = index.object_row(options.object_id, item)
        item = int(index.object_items[row])
        render = replace(render, chosen=row - int(index.first_objects[item]))
    assert item is not None
    if selection.item_mask[item]:
        render = replace(render, only=_selected(selection, item))
    found = overlay.background(selection.workspace, item, View(whole_window(index, item), (1, 1)))
    image = overlay.render_item(
        selection.workspace, item, Recipes.of(selection.workspace).recipe, render
    )
    size_wh = index.size_wh(item)
    view = View(
        whole_window(index, item), scaled_size(size_wh, min(scale, MAX_SIDE / max(size_wh)))
    )
    _draw_false_positives(
        image, view, _tagged(selection.workspace, _false_positives(selection), item)
    )
    return image, [] if found else [_missing(1)]


def _sheet(
    selection: Selection, options: Options, progress: Progress
) -> tuple[Image.Image, list[str]]:
    index = selection.index
    most = MAX_CELLS if index.pixels is None else MAX_PACKED_CELLS
    if options.limit is not None and not 1 <= options.limit <= most:
        raise OutputError(f"The limit is {options.limit:,}. Give one from 1 to {most:,}.")
    if options.scale is not None:
        raise OutputError("A scale is for one image. Name that too, or leave the scale out.")
    crops = options.mode == "objects" and index.has_objects
    every = selection.objects if crops else selection.items
    false_positives = _false_positives(selection)
    noun = ("crop" if len(false_positives) else "object") if crops else "image"
    total = len(every) + (len(false_positives) if crops else 0)
    if not total:
        raise OutputError(f"The filter selects no {noun}, so there is nothing to draw. Widen it.")
    count = min(total, options.limit or most)
    rows = every[:count]

    notes = []
    left_out = ""
    if count < total:
        left_out = f"Only the first {count:,} of {total:,} {noun}s are shown."
        notes.append(f"{left_out} A sheet holds up to {most:,}.")

    layers = _SHEET_LAYERS if options.layers is None else options.layers
    audit = (
        audit_of(selection.workspace, progress) if options.audited and index.has_objects else None
    )
    render = RenderOptions(layers, opacity=_MASK_OPACITY)
    painter = _Painter(
        selection,
        Recipes.of(selection.workspace).recipe,
        render,
        audit,
        false_positives,
        progress,
        count,
    )
    cells = [painter.crop(row) if crops else painter.image(row) for row in rows.tolist()]
    cells += map(painter.false_positive, false_positives[: count - len(rows)].tolist())
    names_recipe = bool(audit or overlay.ANCHOR_LAYERS.intersection(layers))
    summary = _summary(selection, options, names_recipe)
    key = [("false positive", OUTCOMES["false-positive"])] if len(false_positives) else []
    heading = Heading(
        selection.workspace.name, summary, left_out, key + _key(selection, rows, crops, layers)
    )
    page = contact_sheet(heading, cells, *_cell_layout(index, rows, crops))
    if "heatmap" in layers:
        page = overlay.with_legend(page, Recipes.of(selection.workspace).recipe.thresholds, MARGIN)
    if painter.missing:
        notes.append(_missing(len(painter.missing)))
    return page, notes


def _summary(selection: Selection, options: Options, names_recipe: bool) -> str:
    parts = [counted(len(selection.items), "image")]
    if selection.index.has_objects and not selection.query.only_false_positives:
        parts.append(counted(int(selection.object_mask.sum()), "object"))
    if selection.query.has_false_positives:
        parts.append(counted(len(selection.false_positives), "false positive"))
    parts += filter_text(selection.query).replace(",", ", ").split("&")
    if names_recipe:
        recipe = Recipes.of(selection.workspace).recipe
        changed = recipe.preset and differences(recipe, preset(recipe.preset))
        title = without_paths(recipe.about.title)
        parts.append(f"{title}, changed" if changed else title)
    return " · ".join(filter(None, parts))


def _cell_layout(index: Index, rows: Rows, crops: bool) -> tuple[int, bool]:
    """Return the cells' height, and whether all of them are squares of just that side."""
    if crops:
        return _CROP_HEIGHT, True
    are_small = index.pixels is not None or index.sizes_wh[rows].max() <= _SMALL_HEIGHT
    if index.has_objects or not are_small:
        return _PHOTO_HEIGHT, False
    side = int(index.sizes_wh[rows, 1].max())  # a whole multiple of it keeps pixels even
    return side * round(_SMALL_HEIGHT / side) or _SMALL_HEIGHT, True


@dataclass
class _Painter:
    """Makes the cells, and counts them as they are drawn."""

    selection: Selection
    recipe: Recipe
    render: RenderOptions
    audit: Audit | None
    false_positives: Rows  # those to draw
    progress: Progress
    total: int
    done: int = 0
    missing: set[int] = field(default_factory=set)

    def image(self, item: int) -> Cell:
        index = self.selection.index
        rows = _selected(self.selection, item)
        window = whole_window(index, item)
        aspect = window[2] / window[3]
        false_positives = _tagged(self.selection.workspace, self.false_positives, item)
        draw = partial(self._draw, item, window, replace(self.render, only=rows), false_positives)
        if not index.has_objects:
            label = index.item_categories[item]
            name = index.category_names[label] if label >= 0 else "no label"
            return Cell(aspect, draw, name, index.item_id(item))
        count = int(index.object_counts[item])
        detail = counted(count, "object")
        if self.audit and rows:
            verdicts = Counter(sorted(self.audit.outcomes.verdicts[list(rows)].tolist()))
            detail = ", ".join(f"{n:,} {VERDICTS[verdict]}" for verdict, n in verdicts.items())
        elif len(rows) < count:
            detail = f"{len(rows):,} of {detail}"
        if false_positives:
            detail = f"{detail}, " * bool(rows) + counted(len(false_positives), "false positive")
        name = ImageName(index.items["file_name"][item].as_py(), None).path.name
        return Cell(aspect, draw, name or index.item_id(item), detail)

    def crop(self, row: int) -> Cell:
        index = self.selection.index
        item = int(index.object_items[row])
        window = crop_window(index, row)
        number = row - int(index.first_objects[item])
        render = replace(self.render, only={row}, faint_others=False, chosen=number)
        w, h = index.boxes_xywh[row, 2:]
        detail = ["no box" if np.isnan(w) else f"{pixel_size(w, h).replace('×', ' x ')} px"]
        if self.audit:
            detail = [str(VERDICTS[self.audit.outcomes.verdicts[row]])]
            if not np.isnan(iou := self.audit.outcomes.best_ious[row]):
                detail.append(f"IoU {score(iou, self.recipe.thresholds)}")
        caption = f"{index.category_names[index.object_categories[row]]} · {index.object_id(row)}"
        draw = partial(self._draw, item, window, render, [])
        return Cell(window[2] / window[3], draw, caption, " · ".join(detail))

    def false_positive(self, row: int) -> Cell:
        matches = self.selection.matches
        item = int(matches.predictions.items[row])
        [(box, caption)] = _tagged(self.selection.workspace, np.array([row]), item)
        window = window_around(self.selection.index, item, box)
        draw = partial(self._draw, item, window, replace(self.render, only=set()), [(box, "")])
        return Cell(window[2] / window[3], draw, caption, OUTCOME_NAMES[matches.outcomes[row]])

    def _draw(
        self,
        item: int,
        window: Window,
        render: RenderOptions,
        false_positives: _Tagged,
        size_wh: tuple[int, int],
    ) -> Image.Image:
        self.progress("drawing", self.done / self.total)
        self.done += 1
        view = View(window, size_wh)
        if not (canvas := overlay.background(self.selection.workspace, item, view)):
            self.missing.add(item)
            canvas = overlay.missing_image(view)
        canvas = overlay.with_overlays(
            canvas, self.selection.index, item, view, self.recipe, render
        )
        _draw_false_positives(canvas, view, false_positives)
        return canvas


def _draw_false_positives(canvas: Image.Image, view: View, false_positives: _Tagged) -> None:
    if not false_positives:
        return
    boxes_xywh, tags = zip(*false_positives, strict=True)
    boxes = view.place(to_corners(np.array(boxes_xywh))).clip(-MAX_SIDE, 2 * MAX_SIDE)
    boxes = np.sort(boxes.reshape(-1, 2, 2), axis=1).reshape(-1, 4)  # a side may be negative
    colour, draw = OUTCOMES["false-positive"], ImageDraw.Draw(canvas)
    for box in boxes.round().tolist():
        draw.rectangle(box, None, colour, 2)
    if any(tags):
        draw_labels(canvas, boxes, tags, [colour] * len(tags))


def _selected(selection: Selection, item: int) -> set[int]:
    rows = selection.index.objects_of(item)
    return set(rows[selection.object_mask[rows]].tolist())


def _key(
    selection: Selection, rows: Rows, crops: bool, layers: Collection[overlay.Layer]
) -> list[tuple[str, str]]:
    """Name the colours of the anchors that are drawn, and of the categories, commonest first."""
    key = [(f"{kind} anchor", colour) for kind, colour in ANCHORS.items() if kind in layers]
    if set(_SHEET_LAYERS).isdisjoint(layers):
        return key
    index = selection.index
    objects = rows if crops else index.objects_of_all(rows)
    uses = Counter(index.object_categories[objects[selection.object_mask[objects]]].tolist())
    palette = category_colours(len(index.categories))
    return key + [(index.category_names[row], palette[row]) for row, _ in uses.most_common()]


def _missing(count: int) -> str:
    return f"{counted(count, 'image')} could not be read. A hatched area is drawn instead."
