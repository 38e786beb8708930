"""The tiles of the grid, and each one's place in the filter."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import msgspec
import numpy as np

from ..anchors.attached import only_candidates
from ..anchors.audit.analysis import Recipes, audit_of, sweep_of, versus_audit_of
from ..anchors.simulation.fields import SIMULATED, training_remarks
from ..anchors.simulation.results import Schedule
from ..anchors.verdicts import CAUSES, VERDICTS, result_name
from ..core.fields import field_of
from ..core.query import Mode, Query
from ..core.selection import Selection, select
from ..core.splits import Rows
from ..errors import QueryError
from ..evaluation.classifiers.view import PredictedClass, predicted_class
from ..evaluation.view import Predicted, predicted, prediction_view
from ..render.thumbnails import crop_window, whole_window, window_around
from ..saved.authors import Author
from ..saved.fingerprints import NOWHERE
from ..saved.flags import ANY_FLAG, box_in, flagged, flagged_if_readable
from ..saved.listing import FlagEntry, entries, latest_first
from ..storage.thumbnails import Window
from ..words import score, value_text
from ..workspace import Workspace
from .shapes import Shape, shape_of, whole_and_specks
from .specks import Specks

MAX_TILES = 64
_MAX_CAPTION = 120  # characters


@dataclass(frozen=True)
class TileId:
    item: str
    object: str | None = None
    prediction: str | None = None
    box: str | None = None  # x,y,w,h of any other part of the image


_decoder = msgspec.json.Decoder(Annotated[list[TileId], msgspec.Meta(max_length=MAX_TILES)])


def parse_tile_ids(text: str) -> list[TileId]:
    try:
        return list(_decoder.decode(text))
    except (msgspec.DecodeError, RecursionError) as error:
        raise QueryError(
            f'tiles is not understood: {error}. Give up to {MAX_TILES}, as [{{"item": "ID"}}].'
        ) from error


def windows_of(workspace: Workspace, tiles: Sequence[TileId]) -> list[tuple[int, Window]]:
    """Return each tile's item row, and the part of that image which it shows."""
    items = workspace.index.item_rows([tile.item for tile in tiles])
    return [(item, _window(workspace, item, tile)) for item, tile in zip(items, tiles, strict=True)]


def _window(workspace: Workspace, item: int, tile: TileId) -> Window:
    if tile.box is not None:
        return window_around(workspace.index, item, np.array(box_in(tile.box)))
    if workspace.predictions and tile.prediction is not None:
        number = int(tile.prediction) if re.fullmatch(r"\d{1,18}", tile.prediction) else -1
        box = workspace.predictions.boxes_xywh[workspace.predictions.row(number, item)]
        return window_around(workspace.index, item, box)
    if tile.object is None:
        return whole_window(workspace.index, item)
    return crop_window(workspace.index, workspace.index.object_row(tile.object, item))


@dataclass(frozen=True)
class Tile:
    item: str
    object: str | None  # in the Objects mode
    title: str
    category: int | None  # of the image's label, or of the cropped object
    window: Window
    shapes: list[Shape]
    predicted: Predicted | None = None
    prediction: str | None = None  # in place of `object`
    flagged: bool = False
    predicted_class: PredictedClass | None = None  # of a classifier
    caption: str | None = None  # the value of the field that was asked for
    box: str | None = None  # in place of `object`, on the crop of a flagged box
    flagged_boxes: Sequence[list[float]] = ()  # those that are no objects, as x, y, w, h
    specks: Sequence[Specks] = ()  # the objects that are not among `shapes`


def tiles(
    selection: Selection, mode: Mode, start: int, count: int, caption: str | None = None
) -> list[Tile]:
    """Return a run of the grid's tiles. `caption` names a field, whose value each tile then has."""
    rows = _order(selection, mode)[start : start + count]
    plain = _tiles(selection, mode, rows)
    if not caption:
        return plain
    texts = _captions(selection, mode, rows, caption)
    return [replace(tile, caption=text) for tile, text in zip(plain, texts, strict=True)]


def _captions(selection: Selection, mode: Mode, rows: Rows, name: str) -> Iterator[str]:
    """For a field of objects, an image has the different values of its selected objects."""
    index, workspace, context = selection.index, selection.workspace, selection.context
    field = field_of(context, name)
    key = "column", workspace.key, name, *sorted(context.settings.items())
    column = workspace.cache.get(key, lambda _: field.column(context))
    recipe = Recipes.of(workspace).recipe
    candidates_only = only_candidates(workspace, recipe)
    if name == "training":
        candidates_only = Schedule.of(context.settings).only_candidates(recipe)
    for row in rows.tolist():
        if mode == "images":
            item, objects = row, index.objects_of(row)
            objects = objects[selection.object_mask[objects]]
        elif _crops_predictions(selection.query, mode):
            matches = selection.matches
            item, objects = matches.predictions.items[row], matches.matched_objects[row : row + 1]
        else:
            item, objects = index.object_items[row], np.array([row])
        values = column.take([item] if field.level == "image" else objects[objects >= 0])
        distinct = values.drop_null().unique().sort()[:_MAX_CAPTION]
        texts: Iterator[str] = map(value_text, distinct.to_pylist())
        if name in ("verdict", "training"):
            texts = (result_name(text, candidates_only) for text in texts)
        yield ", ".join(texts)[:_MAX_CAPTION] or "no value"


def _tiles(selection: Selection, mode: Mode, rows: Rows) -> list[Tile]:
    """An image counts as flagged if one of its objects is."""
    index, found = selection.index, flagged_if_readable(selection.workspace)
    if _crops_predictions(selection.query, mode):
        run = selection.matches.predictions
        return [
            replace(
                _prediction_tile(selection, row),
                flagged=found.has_box(int(run.items[row]), run.boxes_xywh[row]),
            )
            for row in rows.tolist()
        ]
    items, objects = found.rows([ANY_FLAG])
    if mode == "objects":
        tile_of, flagged_rows, boxes = _object_tile, objects, {}
    else:
        tile_of, flagged_rows = _image_tile, np.append(items, index.object_items[objects])
        boxes = found.boxes
    return [
        replace(tile_of(selection, row), flagged=is_flagged, flagged_boxes=boxes.get(row, ()))
        for row, is_flagged in zip(rows.tolist(), np.isin(rows, flagged_rows).tolist(), strict=True)
    ]


@dataclass(frozen=True)
class FlagTile:
    flag: FlagEntry
    tile: Tile  # of what is flagged


@dataclass(frozen=True)
class FlagTiles:
    total: int
    flags: list[FlagTile]


def flag_tiles(workspace: Workspace, label: str, count: int, visitor: Author) -> FlagTiles:
    """Return the flags with a label that were set or replied to last, each with its crop."""
    found, selection = flagged(workspace), select(workspace.without_runs())
    firsts = latest_first(found, label)
    listed = []
    for place, flag in zip(firsts[:count], entries(found, firsts[:count], visitor), strict=True):
        item, row = int(found.items[place]), int(found.objects[place])
        tile = _image_tile(selection, item) if row == NOWHERE else _object_tile(selection, row)
        if flag.box:
            window = window_around(workspace.index, item, np.array(flag.box))
            box = found.flags[place].box
            tile = replace(
                tile, window=window, shapes=[], specks=(), box=box, flagged_boxes=[flag.box]
            )
        listed.append(FlagTile(flag, tile))
    return FlagTiles(len(firsts), listed)


def _image_tile(selection: Selection, row: int) -> Tile:
    index = selection.index
    label = int(index.item_categories[row])
    missed = selection.matches.missed if selection.workspace.predictions else None
    whole, specks = whole_and_specks(selection, row, missed)
    return Tile(
        item=index.item_id(row),
        object=None,
        title=index.items["file_name"][row].as_py() or index.item_id(row),
        category=None if label < 0 else label,
        window=whole_window(index, row),
        shapes=[shape_of(selection, each) for each in whole.tolist()],
        specks=specks,
        predicted=predicted(selection, row, tile_objects=whole),
        predicted_class=predicted_class(selection.workspace, row),
    )


def _object_tile(selection: Selection, row: int) -> Tile:
    index = selection.index
    item = int(index.object_items[row])
    shape = shape_of(selection, row)
    sides = shape.rotated or (shape.box and shape.box[2:])
    size = "{:.0f}×{:.0f} px".format(*sides) if sides else "no box"
    return Tile(
        item=index.item_id(item),
        object=shape.id,
        title=" · ".join([size, *_audit_remarks(selection, row)]),
        category=shape.category,
        window=crop_window(index, row),
        shapes=[shape],
        predicted=predicted(selection, item, object_row=row),
    )


def _prediction_tile(selection: Selection, row: int) -> Tile:
    index = selection.index
    matches = selection.matches
    item = int(matches.predictions.items[row])
    object_row = int(matches.matched_objects[row])
    prediction = prediction_view(selection, row)
    title = f"{prediction.score:.2f} · {prediction.outcome.replace('-', ' ')}"
    if object_row >= 0:
        title += f" · on a {index.category_names[index.object_categories[object_row]]}"
    return Tile(
        item=index.item_id(item),
        object=None,
        title=title,
        category=prediction.category,
        window=window_around(index, item, matches.predictions.boxes_xywh[row]),
        shapes=[shape_of(selection, object_row)] if object_row >= 0 else [],
        predicted=Predicted([prediction], missed=[], under_score=0, left_out=0),
        prediction=prediction.id,
    )


def _audit_remarks(selection: Selection, row: int) -> Iterator[str]:
    """Yield what the filter's audit or simulation says of an object, for the title of its tile."""
    workspace, query = selection.workspace, selection.query
    if not query.needs_recipe:
        return
    if any(field.name in SIMULATED for field in query.fields):
        yield from training_remarks(selection.context, row)
        return
    recipes = Recipes.of(workspace)
    audit = audit_of(workspace)
    per_object = audit.per_object
    yield result_name(
        VERDICTS[per_object.verdicts[row]], only_candidates(workspace, recipes.recipe)
    )
    if (cause := per_object.causes[row]) >= 0:
        yield CAUSES[cause].replace("-", " ")
    if not np.isnan(best_iou := per_object.best_ious[row]):
        yield f"IoU {score(best_iou, recipes.recipe.thresholds)}"
    if audit.target_scores is not None and per_object.positives[row]:
        yield f"target score {score(float(audit.target_scores[row]))}"
    if query.values_of("was") or query.values_of("change"):
        yield f"was {VERDICTS[versus_audit_of(workspace).per_object.verdicts[row]]}"
    if "true" in query.values_of("varies"):
        verdicts = sweep_of(workspace).verdicts[:, row]
        turns = np.flatnonzero(np.diff(verdicts, prepend=-1))
        yield ", ".join(f"{VERDICTS[verdicts[turn]]} from {recipes.sizes[turn]}" for turn in turns)


def crops_objects(query: Query, mode: Mode) -> bool:
    return mode == "objects" and not query.only_false_positives


def _crops_predictions(query: Query, mode: Mode) -> bool:
    return mode == "objects" and query.only_false_positives


def _order(selection: Selection, mode: Mode) -> Rows:
    if _crops_predictions(selection.query, mode):
        return selection.false_positives
    return selection.objects if mode == "objects" else selection.items


@dataclass(frozen=True)
class Place:
    """Where an image or an object stands in the filter. If it is outside, `next` is the first."""

    position: int | None
    total: int
    previous: TileId | None
    next: TileId | None


def place(
    selection: Selection, mode: Mode, item: int, object: int | None, prediction: int | None
) -> Place:
    index, query, order = selection.index, selection.query, _order(selection, mode)
    predictions = selection.matches.predictions if _crops_predictions(query, mode) else None
    owners = predictions.items if predictions else index.object_items
    chosen = prediction if predictions else object
    found = np.flatnonzero(order == (chosen if mode == "objects" else item))
    if not len(found) and mode == "objects":  # its image's first matching object stands in
        found = np.flatnonzero(owners[order] == item)

    def tile_at(at: int) -> TileId | None:
        if not 0 <= at < len(order):
            return None
        row = int(order[at])
        if mode == "images":
            return TileId(index.item_id(row), None)
        if predictions:
            object_id = prediction_view(selection, row).object_id
            return TileId(index.item_id(int(owners[row])), object_id, str(predictions.numbers[row]))
        return TileId(index.item_id(int(owners[row])), index.object_id(row))

    if not len(found):
        return Place(None, len(order), None, tile_at(0))
    here = int(found[0])
    return Place(here, len(order), tile_at(here - 1), tile_at(here + 1))
