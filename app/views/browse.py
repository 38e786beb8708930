"""The tiles of the grid, and each one's place in the filter."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ..anchors.audit.analysis import AnchorAnalysis
from ..anchors.audit.records import CAUSES, VERDICTS
from ..dataset.filters import ANY_FLAG
from ..dataset.index import Index
from ..dataset.query import Flagged, Mode, Query
from ..dataset.selection import Selection, select
from ..dataset.source import Progress
from ..dataset.splits import Rows
from ..dataset.thumbnails import Window
from ..render.thumbnails import crop_window, whole_window, window_around
from ..words import score
from .objects import Shape, shape_of
from .predictions import Predicted, predicted, prediction_view
from .tile_ids import TileId

selected = lru_cache(maxsize=48)(select)
"""A screen asks for its selection again with every batch of tiles."""


def analysed_selection(analysis: AnchorAnalysis, query: Query, progress: Progress) -> Selection:
    joined = analysis.joined_to(query, progress) if query.needs_analysis else query
    return selected(analysis.index, joined)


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


def tiles(
    index: Index, query: Query, mode: Mode, start: int, count: int, flags: Flagged
) -> list[Tile]:
    """An image counts as flagged if one of its objects is."""
    selection = selected(index, query)
    rows = _order(selection, mode)[start : start + count]
    if _crops_predictions(query, mode):
        return [_prediction_tile(selection, row) for row in rows.tolist()]
    items, objects = flags.rows([ANY_FLAG])
    marked = objects if mode == "objects" else np.append(items, index.object_items[objects])
    listed = zip(_plain_tiles(selection, mode, rows), np.isin(rows, marked).tolist(), strict=True)
    return [replace(tile, flagged=flagged) for tile, flagged in listed]


def _plain_tiles(selection: Selection, mode: Mode, rows: Rows) -> list[Tile]:
    index = selection.index
    if mode == "objects":
        return [_object_tile(selection, row) for row in rows.tolist()]
    return [
        Tile(
            item=index.item_id(row),
            object=None,
            title=index.items["file_name"][row].as_py() or index.item_id(row),
            category=None if index.item_categories[row] < 0 else int(index.item_categories[row]),
            window=whole_window(index, row),
            shapes=[shape_of(selection, each) for each in index.objects_of(row).tolist()],
            predicted=predicted(selection, row),
        )
        for row in rows.tolist()
    ]


def _object_tile(selection: Selection, row: int) -> Tile:
    index, shape = selection.index, shape_of(selection, row)
    size = "{:.0f}×{:.0f} px".format(*shape.box[2:]) if shape.box else "no box"
    item, window = int(index.object_items[row]), crop_window(index, row)
    title = " · ".join([size, *_outcome(selection.query, row)])
    tries = predicted(selection, item, partner=row)
    return Tile(index.item_id(item), shape.id, title, shape.category, window, [shape], tries)


def _prediction_tile(selection: Selection, row: int) -> Tile:
    index, judged = selection.index, selection.query.require_judged()
    item, partner = int(judged.predictions.items[row]), int(judged.partners[row])
    own = prediction_view(selection, row)
    on = f" · on a {index.category_names[index.object_categories[partner]]}" if partner >= 0 else ""
    return Tile(
        item=index.item_id(item),
        object=None,
        title=f"{own.score:.2f} · {own.outcome.replace('-', ' ')}{on}",
        category=own.category,
        window=window_around(index, item, judged.predictions.boxes_xywh[row]),
        shapes=[shape_of(selection, partner)] if partner >= 0 else [],
        predicted=Predicted([own], [], 0, 0),
        prediction=own.id,
    )


def _outcome(query: Query, row: int) -> Iterator[str]:
    """What the filter's audit says of an object."""
    if not isinstance(analysis := query.analysis, AnchorAnalysis):
        return
    outcomes = analysis.audit().outcomes
    yield VERDICTS[outcomes.verdicts[row]]
    if (cause := outcomes.causes[row]) >= 0:
        yield CAUSES[cause].replace("-", " ")
    if not np.isnan(best_iou := outcomes.best_ious[row]):
        yield f"IoU {score(best_iou, analysis.recipe.thresholds)}"
    if query.was or query.change:
        yield f"was {VERDICTS[analysis.other_audit().outcomes.verdicts[row]]}"
    if query.varies:
        verdicts = analysis.sweep().verdicts[:, row]
        turns = np.flatnonzero(np.diff(verdicts, prepend=-1))
        yield ", ".join(f"{VERDICTS[verdicts[turn]]} from {analysis.sizes[turn]}" for turn in turns)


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
    index: Index, query: Query, mode: Mode, item: int, object: int | None, prediction: int | None
) -> Place:
    order = _order(selected(index, query), mode)
    guesses = query.require_judged().predictions if _crops_predictions(query, mode) else None
    owners = guesses.items if guesses else index.object_items
    chosen = prediction if guesses else object
    found = np.flatnonzero(order == (chosen if mode == "objects" else item))
    if not len(found) and mode == "objects":  # its image's first matching object stands in
        found = np.flatnonzero(owners[order] == item)

    def stop(at: int) -> TileId | None:
        if not 0 <= at < len(order):
            return None
        row = int(order[at])
        if mode == "images":
            return TileId(index.item_id(row), None)
        if guesses:
            partner = prediction_view(selected(index, query), row).partner
            return TileId(index.item_id(int(owners[row])), partner, str(guesses.numbers[row]))
        return TileId(index.item_id(int(owners[row])), index.object_id(row))

    if not len(found):
        return Place(None, len(order), None, stop(0))
    here = int(found[0])
    return Place(here, len(order), stop(here - 1), stop(here + 1))
