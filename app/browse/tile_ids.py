"""The IDs that say what a tile shows: an image, or one of its objects or predictions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import msgspec

from ..errors import QueryError
from ..render.thumbnails import crop_window, whole_window, window_around
from ..storage.thumbnails import Window
from ..workspace import Workspace

MAX_TILES = 64


@dataclass(frozen=True)
class TileId:
    item: str
    object: str | None = None
    prediction: str | None = None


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
    if workspace.predictions and tile.prediction is not None:
        number = int(tile.prediction) if re.fullmatch(r"\d{1,18}", tile.prediction) else -1
        box = workspace.predictions.boxes_xywh[workspace.predictions.row(number, item)]
        return window_around(workspace.index, item, box)
    if tile.object is None:
        return whole_window(workspace.index, item)
    return crop_window(workspace.index, workspace.index.object_row(tile.object, item))
