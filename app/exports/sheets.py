"""A selection as a PNG: a contact sheet, or one image with its overlays."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from ..anchors.audit.analysis import Recipes, audit_of
from ..anchors.recipes import differences, preset
from ..anchors.verdicts import VERDICTS
from ..core.predictions import OUTCOMES
from ..core.selection import Selection
from ..core.splits import Rows
from ..errors import OutputError
from ..evaluation.classifiers.view import predicted_class
from ..formats.export_marks import MARK
from ..formats.export_names import without_paths
from ..progress import Progress
from ..render import colours
from ..render.contact_sheet import MARGIN, Cell, Heading, contact_sheet
from ..render.overlay import ANCHOR_LAYERS, MAX_SCALE, Canvas, Layer, RenderOptions, with_legend
from ..render.thumbnails import crop_window, whole_window, window_around
from ..storage.image_files import ImageName
from ..storage.thumbnails import View, Window
from ..words import counted, pixel_size, score
from .options import Export, Options, filter_text

MAX_CELLS = 400
MAX_PACKED_CELLS = 2_000  # CIFAR's and MNIST's are small
_PHOTO_HEIGHT, _CROP_HEIGHT, _SMALL_HEIGHT = 220, 168, 84  # of cells, in pixels
_SHEET_LAYERS: tuple[Layer, ...] = ("masks", "boxes", "keypoints")  # the key has the names
_MASK_OPACITY = 0.3


def png_export(selection: Selection, options: Options, progress: Progress) -> Export:
    if options.keep != "all" and selection.query.only_false_positives:
        none = np.zeros_like(selection.object_mask)  # so the ground truth is drawn faintly
        selection = selection.with_objects(none)
    painter = _Painter(selection, options)
    is_sheet = options.item_id is None and options.object_id is None
    image = painter.sheet(progress) if is_sheet else painter.one_image()
    if painter.missing:
        images = counted(len(painter.missing), "image")
        painter.notes.append(f"{images} could not be read. A hatched area is drawn instead.")
    mark = PngInfo()
    mark.add_text("Software", MARK)
    save = partial(image.save, format="PNG", compress_level=1, pnginfo=mark, icc_profile=None)
    return Export({"": save}, painter.notes)


class _Painter:
    """Draws a selection, and notes what it leaves out and which images are missing."""

    def __init__(self, selection: Selection, options: Options) -> None:
        self._selection, self._index, self._options = selection, selection.index, options
        self._false_noun = "prediction" if self._index.has_no_labels else "false positive"
        self._recipe = Recipes.of(selection.workspace).recipe
        self._layers = _SHEET_LAYERS if options.layers is None else options.layers  # of a sheet
        self._is_audited = options.audited and self._index.has_objects
        asked = selection.query.has_false_positives
        self._false_positives = selection.false_positives if asked else np.empty(0, np.int64)
        self.notes: list[str] = []
        self.missing: set[int] = set()

    def one_image(self) -> Image.Image:
        index, options = self._index, self._options
        scale = 1 if options.scale is None else options.scale
        if not 0 < scale <= MAX_SCALE:
            raise OutputError(f"The scale is {scale:g}. Give one above 0, up to {MAX_SCALE}.")
        item, row = options.subject(index)
        chosen = None if row is None else row - int(index.first_objects[item])
        layers = RenderOptions.layers if options.layers is None else options.layers
        render = self._whole(item, RenderOptions(layers, scale=scale, chosen=chosen))
        is_selected = self._selection.item_mask[item]
        return self._draw(item, render if is_selected else replace(render, only=None))

    def sheet(self, progress: Progress) -> Image.Image:
        selection, index, options = self._selection, self._index, self._options
        most = MAX_CELLS if index.pixels is None else MAX_PACKED_CELLS
        if options.limit is not None and not 1 <= options.limit <= most:
            raise OutputError(f"The limit is {options.limit:,}. Give one from 1 to {most:,}.")
        if options.scale is not None:
            raise OutputError("A scale is for one image. Name that too, or leave the scale out.")
        crops = options.mode == "objects" and index.has_objects
        rows = selection.objects if crops else selection.items
        false_positives = self._false_positives[: None if crops else 0]
        noun = "crop" if len(false_positives) else "object" if crops else "image"
        if not (total := len(rows) + len(false_positives)):
            raise OutputError(
                f"The filter selects no {noun}, so there is nothing to draw. Widen it."
            )
        count, left_out = min(total, options.limit or most), ""
        if count < total:
            left_out = f"Only the first {count:,} of {total:,} {noun}s are shown."
            self.notes.append(f"{left_out} A sheet holds up to {most:,}.")
        if self._is_audited:
            audit_of(selection.workspace, progress)  # here, to report progress

        rows = rows[:count]
        cells = list(map(self._crop if crops else self._image, rows.tolist()))
        cells += map(self._false_positive, false_positives[: count - len(rows)].tolist())
        key = self._key(rows if crops else index.objects_of_all(rows))
        heading = Heading(selection.workspace.name, self._summary(), left_out, key)
        height, is_uniform = (_CROP_HEIGHT, True) if crops else self._cell_height(rows)
        page = contact_sheet(heading, cells, height, is_uniform, progress)
        return with_legend(page, self._recipe, MARGIN) if "heatmap" in self._layers else page

    def _cell_height(self, items: Rows) -> tuple[int, bool]:
        """Return the height of the images' cells, and whether all are squares of just that side."""
        index, sizes_wh = self._index, self._index.sizes_wh[items]
        if index.has_objects or (index.pixels is None and sizes_wh.max() > _SMALL_HEIGHT):
            return _PHOTO_HEIGHT, False
        side = int(sizes_wh[:, 1].max())  # a whole multiple of it keeps pixels even
        return side * round(_SMALL_HEIGHT / side) or _SMALL_HEIGHT, True

    def _summary(self) -> str:
        selection, recipe = self._selection, self._recipe
        parts = [counted(len(selection.items), "image")]
        if self._index.has_objects and not selection.query.only_false_positives:
            parts.append(counted(int(selection.object_mask.sum()), "object"))
        if selection.query.has_false_positives:
            parts.append(counted(len(selection.false_positives), self._false_noun))
        query = selection.query.without(*["outcome"] * self._index.has_no_labels)
        parts += filter_text(query).replace(",", ", ").split("&")
        if self._is_audited or ANCHOR_LAYERS.intersection(self._layers):
            changed = recipe.preset and differences(recipe, preset(recipe.preset))
            parts.append(without_paths(recipe.about.title) + (", changed" if changed else ""))
        return " · ".join(filter(None, parts))

    def _key(self, objects: Rows) -> list[tuple[str, str]]:
        """Name the colours that are drawn. The commonest of the objects' categories comes first."""
        index, red = self._index, colours.OUTCOMES["false-positive"]
        key = [(self._false_noun, red)] if len(self._false_positives) else []
        key += [
            (f"{kind} anchor", own) for kind, own in colours.ANCHORS.items() if kind in self._layers
        ]
        if set(_SHEET_LAYERS).isdisjoint(self._layers):
            return key
        uses = Counter(index.object_categories[objects[self._selection.object_mask[objects]]])
        palette = colours.colours_of(index)
        return key + [(index.category_names[row], palette[row]) for row, _ in uses.most_common()]

    def _whole(self, item: int, render: RenderOptions) -> RenderOptions:
        """Add an image's selected objects and false positives to the options."""
        objects, false = self._index.objects_of(item), self._false_positives
        if own := self._selection.workspace.predictions:
            false = false[own.items[false] == item]
        only = set(objects[self._selection.object_mask[objects]].tolist())
        return replace(render, only=only, false_positives=[*map(self._box_and_tag, false.tolist())])

    def _box_and_tag(self, row: int) -> tuple[NDArray[np.float64], str]:
        own = self._selection.matches.predictions
        name = self._index.category_names[own.categories[row]]
        return own.outlines(np.array([row]))[
            0
        ], f"{name} {own.scores[row]:.2f}" if own.has_scores else name

    def _image(self, item: int) -> Cell:
        index, render = self._index, self._whole(item, RenderOptions())
        cell = partial(self._cell, item, whole_window(index, item), render)
        if not index.has_objects:
            label = index.item_categories[item]
            name = index.category_names[label] if label >= 0 else "no label"
            if own := predicted_class(self._selection.workspace, item):
                name += own.as_caption(label, index.category_names)
            return cell(name, index.item_id(item))
        rows, count = list(render.only or ()), int(index.object_counts[item])
        detail = counted(count, "object")
        if self._is_audited and rows:
            verdicts = Counter(
                sorted(audit_of(self._selection.workspace).per_object.verdicts[rows])
            )
            detail = ", ".join(f"{n:,} {VERDICTS[verdict]}" for verdict, n in verdicts.items())
        elif len(rows) < count:
            detail = f"{len(rows):,} of {detail}"
        if false := len(render.false_positives):
            detail = f"{detail}, " * bool(rows) + counted(false, self._false_noun)
        name = ImageName(index.items["file_name"][item].as_py(), None).path.name
        return cell(name or index.item_id(item), detail)

    def _crop(self, row: int) -> Cell:
        index, item = self._index, int(self._index.object_items[row])
        [(w, h)] = index.sides_wh(np.array([row]))
        detail = "no box" if np.isnan(w) else f"{pixel_size(w, h).replace('×', ' x ')} px"
        if self._is_audited:
            per_object = audit_of(self._selection.workspace).per_object
            detail = str(VERDICTS[per_object.verdicts[row]])
            if not np.isnan(iou := per_object.best_ious[row]):
                detail += f" · IoU {score(iou, self._recipe.thresholds)}"
        caption = f"{index.category_names[index.object_categories[row]]} · {index.object_id(row)}"
        chosen = row - int(index.first_objects[item])
        render = RenderOptions(only={row}, faint_others=False, chosen=chosen)
        return self._cell(item, crop_window(index, row), render, caption, detail)

    def _false_positive(self, row: int) -> Cell:
        matches, (corners, caption) = self._selection.matches, self._box_and_tag(row)
        item = int(matches.predictions.items[row])
        window = window_around(self._index, item, matches.predictions.boxes_xywh[row])
        render = RenderOptions(only=set(), false_positives=[(corners, "")])
        outcome = "" if self._index.has_no_labels else OUTCOMES[matches.outcomes[row]]
        return self._cell(item, window, render, caption, outcome)

    def _cell(self, item: int, window: Window, render: RenderOptions, *captions: str) -> Cell:
        render = replace(render, layers=self._layers, opacity=_MASK_OPACITY)
        aspect = window[2] / window[3]
        return Cell(aspect, lambda size: self._draw(item, render, View(window, size)), *captions)

    def _draw(self, item: int, render: RenderOptions, view: View | None = None) -> Image.Image:
        canvas = Canvas(self._selection.workspace, item, self._recipe, render, view)
        if canvas.is_missing:
            self.missing.add(item)
        return canvas.image
