"""A selection cut into tiles. They get an index of their own, in which `row` is the source's."""

import tempfile
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import PurePosixPath
from typing import IO, Any

import msgspec
import numpy as np
import pyarrow as pa
from PIL import Image
from pycocotools import mask as coco_mask

from ..anchors.audit.analysis import Recipes
from ..anchors.recipes import with_integers
from ..anchors.tiling import Tiles, cut
from ..core.index import Index, corners_column
from ..core.pixel_source import PixelSource
from ..core.records import RecordStore, RecordWriter, decode_any, segmentation_of
from ..core.selection import Selection, select
from ..core.splits import Rows
from ..errors import OutputError
from ..formats.export_names import zip_names
from ..formats.sidecar_labels.labels import MAX_VALUE, polygon_area
from ..formats.sidecar_labels.writing import SubsetWriter
from ..geometry.boxes import to_corners
from ..geometry.clipping import clip_polygon
from ..geometry.masks import Mask, polygons_of
from ..geometry.rotated import areas_of, boxes_around, clip_corners
from ..progress import Progress, tracked
from ..storage.decoding import decode_image
from ..storage.files import ImageFile
from ..workspace import Workspace
from .convert.images import encoded

MAX_TILES = 2_000_000  # each takes about 1 kB of memory until the zip is closed
_JPEG = (".jpg", ".jpeg")  # their tiles are JPEGs, and those of other images are PNGs
_DECIMALS = 4  # of a pixel
# These members of a record hold only for the whole image: COCO's, YOLO's line, and VOC's tags.
_UNCUT = {"coco_url", "flickr_url", "segmentation", "text", "bndbox", "polygon", "part", "point"}
_UNCUT |= {"corners", "robndbox"}

Record = dict[str, Any]


def tiled(selection: Selection, progress: Progress) -> tuple[Selection, list[str]]:
    """Return all the tiles of a selection under its recipe, and notes on what they lack."""
    workspace, index, writer = (
        selection.workspace,
        selection.index,
        SubsetWriter(selection, progress),
    )
    if not index.has_objects:
        raise OutputError(f"{workspace.name} has no boxes, so it cannot be exported as tiles.")
    recipe = Recipes.of(workspace).recipe
    tiling = msgspec.structs.replace(recipe.tiling, size=recipe.tiling.size or recipe.resize.short)
    writer.drop_unreadable()
    items = np.sort(writer.selection.items)
    wanted = np.flatnonzero(writer.selection.object_mask)
    boxes = index.boxes_xywh[wanted]
    rows = wanted[((np.abs(boxes) < MAX_VALUE) & (boxes > (-np.inf, -np.inf, 0, 0))).all(axis=1)]
    owners = np.searchsorted(items, index.object_items[rows])
    xyxy = to_corners(index.boxes_xywh[rows]).T
    tiles = cut(tiling, index.sizes_wh[items].T, xyxy, owners, MAX_TILES)
    tiles = replace(tiles, images=items[tiles.images], part_boxes=rows[tiles.part_boxes])

    # Masks make the records large, so they go to a file, which closes with the index.
    text = pa.PythonFile(file := tempfile.TemporaryFile(), "r")  # noqa: SIM115
    weakref.finalize(text, file.close)
    records = RecordWriter(file)
    objects = _objects(index, tiles, records, progress)
    counts = np.bincount(objects["tile"], minlength=len(tiles.images))
    if not len(used := np.flatnonzero(counts + tiling.keep_empty)):
        raise OutputError("No tile holds an object. Widen the filter, or set tiling.keep_empty.")
    pixels = _TilePixels(workspace, tiles.images[used], tiles.windows[:, used])
    columns = {"first_object": (counts.cumsum() - counts)[used], "object_count": counts[used]}
    columns["row"] = tiles.images[used]
    own = replace(
        index,
        items=_changed(_items(index, tiles, used, records), columns),
        objects=_changed(objects, {"item_row": np.searchsorted(used, objects["tile"])}),
        findings=index.findings[:0],
        rejections=index.rejections[:0],
        records=RecordStore([text], records.spans),
        origin=None,
    )
    if not recipe.tiling.size:
        writer.notes.append(f"The tiles are {tiling.size} px, as the recipe's input is.")
    writer.note(len(wanted) - len(np.unique(objects["row"])), "object", "On no tile: {}.")
    empty = int(tiles.labelled.sum()) - len(objects)
    writer.note(empty, "label", "Left out, since the tile holds none of the mask: {}.")
    bad = len(writer.having("bad-line"))
    writer.note(bad, "image", "Label lines that cannot be read are left out of {}.")
    writer.notes += ["Captions are left out."] * index.has_captions
    return select(Workspace(workspace.name, workspace.source, own, pixels)), writer.notes


def _changed(table: pa.Table, columns: Mapping[str, Any]) -> pa.Table:
    """Replace or add columns. None makes one null."""
    empty = {k: pa.nulls(len(table), table[k].type) for k, v in columns.items() if v is None}
    own = {name: table[name] for name in table.column_names} | dict(columns) | empty
    return pa.table(own, metadata=table.schema.metadata)


def _source_record(index: Index, table: pa.Table, row: int, key: str = "record") -> Record:
    record = decode_any(index.record(table[key][row].as_py()))
    return {name: value for name, value in record.items() if name not in _UNCUT}


def _store(records: RecordWriter, record: Record) -> int:
    return int(records.add([msgspec.json.encode(record)])[0][0])


def _items(index: Index, tiles: Tiles, used: Rows, records: RecordWriter) -> pa.Table:
    """The tiles that are used. Each keeps its image's ID in `id`, and has a number of its own."""
    items, windows = index.items.take(tiles.images[used]), tiles.windows[:, used]
    paths = map(PurePosixPath, zip_names(items.select(["file_name", "url"])))
    names, numbers = [], []
    for tile, item, path in zip(used.tolist(), tiles.images[used].tolist(), paths, strict=True):
        x0, y0, x1, y1 = window = tiles.windows[:, tile].tolist()
        keeps_suffix = (x1 - x0, y1 - y0) == index.size_wh(item) or path.suffix.lower() in _JPEG
        suffix = path.suffix if keeps_suffix else ".png"
        names.append(str(path.with_name(f"{path.stem[:200]}_{x0}_{y0}_{x1}_{y1}{suffix}")))
        record = _source_record(index, index.items, item)
        if index.format == "coco":
            record |= {"id": tile + 1, "source_id": record.get("id"), "tile": window}
            record |= {"file_name": names[-1], "width": x1 - x0, "height": y1 - y0}
        numbers.append(_store(records, record))
    width, height = windows[2:] - windows[:2]
    columns = {"source_id": (used + 1).astype(str), "width": width, "height": height}
    columns |= {"file_name": names, "record": numbers, "url": None, "segments_file": None}
    columns |= {"segments_record": None, "captions": None, "caption_records": None}
    return _changed(items, columns)


def _objects(index: Index, tiles: Tiles, records: RecordWriter, progress: Progress) -> pa.Table:
    """The parts that are labels, in the order of the tiles, with their `tile` and source `row`."""
    parts = np.flatnonzero(tiles.labelled)
    rows, part_tiles = tiles.part_boxes[parts], tiles.part_tiles[parts]
    xyxy = tiles.parts_xyxy[:, parts].round(_DECIMALS)
    boxes = np.vstack([xyxy[:2], (xyxy[2:] - xyxy[:2]).round(_DECIMALS)]).T
    areas = index.areas[rows] * (boxes[:, 2:] / index.boxes_xywh[rows, 2:]).prod(axis=1)
    numbers = np.full((2, len(parts)), -1)  # of each part's record, and of its joined keypoints'
    corners = np.full((len(parts) * index.has_rotated_boxes, 4, 2), np.nan)
    by_object = tracked(np.argsort(rows, kind="stable").tolist(), progress, "cutting", every=256)
    for row, own in groupby(by_object, rows.item):
        keys = [key for key in ("record", "pose_record") if index.objects[key][row].is_valid]
        sources = [_source_record(index, index.objects, row, key) for key in keys]
        cut_mask, points = _mask_cutter(index, row), index.read_keypoints(row).points
        for at in own:
            window = tiles.windows[:, part_tiles[at]]
            changes = cut_mask(*window.tolist()) if cut_mask else {"area": areas[at].item()}
            if cut_mask and not changes["area"]:
                continue
            areas[at], tight = changes.pop("area"), changes.pop("bbox", None)
            if tight is not None and not tiles.whole[parts[at]]:
                boxes[at] = np.round(tight, _DECIMALS)  # around what is left of the mask
            if index.rotated[row]:
                uncut, size_wh = (
                    index.outlines(np.array([row]))[0] - window[:2],
                    window[2:] - window[:2],
                )
                if not clip_polygon(uncut.tolist(), *size_wh.tolist()):
                    continue
                corners[at] = clip_corners(uncut, size_wh).round(_DECIMALS)
                boxes[at], areas[at] = boxes_around(corners[at]), areas_of(corners[at])
            if index.format == "coco":
                changes |= {"id": at + 1, "image_id": part_tiles.item(at) + 1}
                changes |= {"area": round(areas.item(at), _DECIMALS)}
                changes |= {"source_id": sources[0].get("id"), "bbox": boxes[at].tolist()}
            elif index.format == "voc":
                changes |= {} if tiles.whole[parts[at]] else {"truncated": "1"}
            for place, source in enumerate(sources):
                posed = points is not None and "keypoints" in source
                pose = _cut_keypoints(points, window) if posed else {}
                numbers[place, at] = _store(records, source | changes | pose)
    columns = {"tile": part_tiles, "row": rows, "area": areas, "record": numbers[0]}
    columns["source_id"] = np.arange(1, len(rows) + 1).astype(str)
    columns["bbox"] = pa.FixedSizeListArray.from_arrays(boxes.ravel(), 4)
    if index.has_rotated_boxes:
        columns["corners"] = corners_column(corners)
    columns["pose_record"] = pa.array(numbers[1], mask=numbers[1] < 0)
    return _changed(index.objects.take(rows), columns).filter(numbers[0] >= 0).combine_chunks()


def _mask_cutter(index: Index, row: int) -> Callable[[int, int, int, int], Record] | None:
    """For an object with a mask, return what gives its mask, `area` and `bbox` on a tile."""

    def cut_polygons(x0: int, y0: int, x1: int, y1: int) -> Record:
        moved = ((each.reshape(-1, 2) - (x0, y0)).tolist() for each in polygons)
        clipped = (np.round(clip_polygon(each, x1 - x0, y1 - y0), _DECIMALS) for each in moved)
        areas = [(each, polygon_area(*each.T.tolist())) for each in clipped if len(each)]
        kept = [each.ravel().tolist() for each, area in areas if area]
        if not kept:
            return {"area": 0}
        points = np.concatenate(kept).reshape(-1, 2)
        box = [*points.min(axis=0), *np.ptp(points, axis=0)]
        return {"segmentation": kept, "area": sum(area for _, area in areas), "bbox": box}

    def cut_pixels(x0: int, y0: int, x1: int, y1: int) -> Record:
        rle = coco_mask.encode(np.asfortranarray(pixels[y0:y1, x0:x1], np.uint8))
        part = Mask.from_coco(rle)
        return {"segmentation": part.rle, "area": part.area, "bbox": coco_mask.toBbox(rle)}

    if polygons := polygons_of(segmentation_of(index.record(index.objects["record"][row].as_py()))):
        return cut_polygons
    if not (mask := index.read_mask(row).mask):
        return None
    pixels = mask.decode()
    return cut_pixels


def _cut_keypoints(points: Any, window: Rows) -> Record:
    """A point that is not on the tile becomes unlabelled."""
    places = points[:, :2]
    on = (points[:, 2] > 0) & ((window[:2] <= places) & (places <= window[2:])).all(axis=1)
    moved = np.where(on[:, None], points - (*window[:2], 0), 0).round(_DECIMALS)
    return {"keypoints": with_integers(moved.ravel().tolist()), "num_keypoints": int(on.sum())}


class _TilePixels(PixelSource):
    """Gives each tile's file. Tiles are written in their order, so one decoded image is enough."""

    def __init__(self, whole: Workspace, items: Rows, windows: Rows) -> None:
        super().__init__(whole.index, whole.source)
        self._whole, self._items, self._windows = whole.pixel_source, items, windows
        self._last: dict[object, Image.Image] = {}

    def file(self, item: int) -> ImageFile:
        row, window = self._items.item(item), tuple(self._windows[:, item].tolist())
        whole, size_wh = self._whole.file(row), self._index.size_wh(row)
        if window == (0, 0, *size_wh):
            return whole
        return _TileFile(whole, window, partial(self._decoded, whole, size_wh))

    def _decoded(self, file: ImageFile, size_wh: tuple[int, int]) -> Image.Image:
        if (key := (file.stamp, size_wh)) not in self._last:
            self._last.clear()
            image, _ = decode_image(file.fetched(keep=False), size_wh)
            # The boxes are in the pixels that the image's record declares.
            self._last[key] = image if image.size == size_wh else image.resize(size_wh)
        return self._last[key]


@dataclass(frozen=True, slots=True)
class _TileFile(ImageFile):
    whole: ImageFile
    window: tuple[int, int, int, int]
    decode: Callable[[], Image.Image]

    @property
    def name(self) -> str:
        return self.whole.name

    @property
    def stamp(self) -> str:
        return f"{self.whole.stamp}{self.window}"

    @property
    def size(self) -> None:
        return None

    def open(self) -> IO[bytes]:
        return encoded(self.decode().crop(self.window), PurePosixPath(self.name).suffix)
