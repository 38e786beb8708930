"""A selection as a PNG: a contact sheet, or one image with its overlays."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from PIL import Image

from ..anchors.audit.records import VERDICTS
from ..anchors.audit.runs import Audit
from ..anchors.recipes import differences, preset
from ..dataset.dataset import Dataset
from ..dataset.image_files import ImageName
from ..dataset.source import Progress
from ..dataset.splits import Rows
from ..dataset.thumbnails import View, Window, encode
from ..errors import OutputError
from ..render import overlay
from ..render.colours import ANCHORS, category_colours
from ..render.contact_sheet import MARGIN, Cell, Heading, contact_sheet
from ..render.overlay import Look
from ..render.thumbnails import crop_window, whole_window
from ..words import counted, pixel_size, score
from .options import Export, Options

MAX_CELLS = 400
MAX_PACKED_CELLS = 2_000  # CIFAR's and MNIST's are small
MAX_SCALE = 32
_HEIGHT, _CROP_HEIGHT, _PACKED_HEIGHT = 220, 168, 84
_SHEET_LAYERS: tuple[overlay.Layer, ...] = ("masks", "boxes", "keypoints")  # the key has names
_ANCHOR_LAYERS = {"positive", "ignored", "heatmap"}


def png_export(data: Dataset, options: Options, progress: Progress) -> Export:
    single = options.item_id is not None or options.object_id is not None
    image, notes = _one_image(data, options) if single else _sheet(data, options, progress)
    return Export({"": lambda file: file.write(encode(image).content)}, notes)


def _one_image(data: Dataset, options: Options) -> tuple[Image.Image, list[str]]:
    index, scale = data.index, 1 if options.scale is None else options.scale
    if not 0 < scale <= MAX_SCALE:
        raise OutputError(f"The scale is {scale:g}. Give one above 0, up to {MAX_SCALE}.")
    item = None if options.item_id is None else index.item_row(options.item_id)
    look = Look(Look.layers if options.layers is None else options.layers, scale=scale)
    if options.object_id is not None:
        row = index.object_row(options.object_id, item)
        item = int(index.object_items[row])
        look = replace(look, chosen=row - int(index.first_objects[item]))
    assert item is not None
    if data.selection.item_flags[item]:
        look = replace(look, only=_selected(data, item))
    found = overlay.background(data, item, View(whole_window(index, item), (1, 1)))
    image = overlay.render_item(data, item, options.analysis.recipe, look)
    return image, [] if found else [_missing(1)]


def _sheet(data: Dataset, options: Options, progress: Progress) -> tuple[Image.Image, list[str]]:
    index, recipe = data.index, options.analysis.recipe
    packed = index.pixels is not None
    most = MAX_PACKED_CELLS if packed else MAX_CELLS
    if options.limit is not None and not 1 <= options.limit <= most:
        raise OutputError(f"The limit is {options.limit:,}. Give one from 1 to {most:,}.")
    if options.scale is not None:
        raise OutputError("A scale is for one image. Name that too, or leave the scale out.")
    crops = options.mode == "objects" and index.has_objects
    every, noun = (data.selection.objects, "object") if crops else (data.selection.items, "image")
    if not len(every):
        raise OutputError(f"The filter selects no {noun}, so there is nothing to draw. Widen it.")
    rows = every[: options.limit or most]

    layers = _SHEET_LAYERS if options.layers is None else options.layers
    audit = options.analysis.audit(progress) if options.audited and index.has_objects else None
    painter = _Painter(data, options, Look(layers, opacity=0.3), audit, progress, len(rows))
    cells = [painter.crop(row) if crops else painter.image(row) for row in rows.tolist()]

    summary = [counted(len(data), "image")]
    if index.has_objects:
        summary.append(counted(int(data.selection.object_flags.sum()), "object"))
    summary += options.filter_text.replace(",", ", ").split("&")
    if audit or _ANCHOR_LAYERS.intersection(layers):
        changed = recipe.preset and differences(recipe, preset(recipe.preset))
        summary.append(recipe.about.title + ", changed" * bool(changed))
    left_out = f"Only the first {len(rows):,} of {len(every):,} {noun}s are shown."
    notes = [f"{left_out} A sheet holds up to {most:,}."] if len(rows) < len(every) else []
    heading = Heading(
        data.name,
        " · ".join(filter(None, summary)),
        left_out if notes else "",
        [(f"{kind} anchor", colour) for kind, colour in ANCHORS.items() if kind in layers]
        + (_key(data, rows, crops) if set(_SHEET_LAYERS).intersection(layers) else []),
    )
    height, uniform = _CROP_HEIGHT if crops else _HEIGHT, crops
    if not index.has_objects and (packed or index.sizes_wh[rows].max() <= _PACKED_HEIGHT):
        side = int(index.sizes_wh[rows, 1].max())
        height, uniform = side * round(_PACKED_HEIGHT / side) or _PACKED_HEIGHT, True
    page = contact_sheet(heading, cells, height, uniform)
    if "heatmap" in layers:
        page = overlay.with_legend(page, recipe.thresholds, MARGIN)
    return page, notes + [_missing(len(painter.missing))] * bool(painter.missing)


@dataclass
class _Painter:
    """Makes the cells, and counts them as they are drawn."""

    data: Dataset
    options: Options
    look: Look
    audit: Audit | None
    progress: Progress
    total: int
    done: int = 0
    missing: set[int] = field(default_factory=set)

    def image(self, item: int) -> Cell:
        index, rows = self.data.index, _selected(self.data, item)
        window, look = whole_window(index, item), replace(self.look, only=rows)
        draw, aspect = partial(self._draw, item, window, look), window[2] / window[3]
        if not index.has_objects:
            label = index.item_categories[item]
            name = index.category_names[label] if label >= 0 else "no label"
            return Cell(aspect, draw, name, index.item_id(item))
        detail = counted(count := int(index.object_counts[item]), "object")
        if self.audit and rows:
            verdicts = Counter(sorted(self.audit.outcomes.verdicts[list(rows)].tolist()))
            detail = ", ".join(f"{n:,} {VERDICTS[verdict]}" for verdict, n in verdicts.items())
        elif len(rows) < count:
            detail = f"{len(rows):,} of {detail}"
        name = ImageName(index.items["file_name"][item].as_py(), None).path.name
        return Cell(aspect, draw, name or index.item_id(item), detail)

    def crop(self, row: int) -> Cell:
        index = self.data.index
        item, window = int(index.object_items[row]), crop_window(index, row)
        number = row - int(index.first_objects[item])
        look = replace(self.look, only={row}, faint_others=False, chosen=number)
        w, h = index.boxes_xywh[row, 2:]
        detail = ["no box" if np.isnan(w) else f"{pixel_size(w, h).replace('×', ' x ')} px"]
        if self.audit:
            detail = [str(VERDICTS[self.audit.outcomes.verdicts[row]])]
            if not np.isnan(iou := self.audit.outcomes.best_ious[row]):
                detail.append(f"IoU {score(iou, self.options.analysis.recipe.thresholds)}")
        caption = f"{index.category_names[index.object_categories[row]]} · {index.object_id(row)}"
        draw = partial(self._draw, item, window, look)
        return Cell(window[2] / window[3], draw, caption, " · ".join(detail))

    def _draw(self, item: int, window: Window, look: Look, size_wh: tuple[int, int]) -> Image.Image:
        self.progress("drawing", self.done / self.total)
        self.done += 1
        view = View(window, size_wh)
        if not (canvas := overlay.background(self.data, item, view)):
            self.missing.add(item)
            canvas = overlay.missing_image(view)
        recipe = self.options.analysis.recipe
        return overlay.with_overlays(canvas, self.data.index, item, view, recipe, look)


def _selected(data: Dataset, item: int) -> set[int]:
    rows = data.index.objects_of(item)
    return set(rows[data.selection.object_flags[rows]].tolist())


def _key(data: Dataset, rows: Rows, crops: bool) -> list[tuple[str, str]]:
    index = data.index
    objects = rows if crops else index.objects_of_all(rows)
    uses = Counter(index.object_categories[objects[data.selection.object_flags[objects]]].tolist())
    palette = category_colours(len(index.categories))
    return [(index.category_names[row], palette[row]) for row, _ in uses.most_common()]


def _missing(count: int) -> str:
    return f"{counted(count, 'image')} could not be read. Hatching stands in."
