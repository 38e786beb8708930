"""A stop is what one tile shows: an image, or one of its objects or predictions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import msgspec

from ..dataset.dataset import Dataset
from ..dataset.thumbnails import Window
from ..errors import QueryError
from ..render.thumbnails import crop_window, whole_window, window_around

MAX_STOPS = 64


@dataclass(frozen=True)
class Stop:
    item: str
    object: str | None = None
    prediction: str | None = None


_decoder = msgspec.json.Decoder(Annotated[list[Stop], msgspec.Meta(max_length=MAX_STOPS)])


def parse_stops(text: str) -> list[Stop]:
    try:
        return list(_decoder.decode(text))
    except (msgspec.DecodeError, RecursionError) as error:
        raise QueryError(
            f'stops is not understood: {error}. Give up to {MAX_STOPS}, as [{{"item": "ID"}}].'
        ) from error


def windows_of(data: Dataset, stops: Sequence[Stop]) -> list[tuple[int, Window]]:
    """Each one's item, and the part of that image which it shows."""
    items = data.index.item_rows([stop.item for stop in stops])
    return [(item, _window(data, item, stop)) for item, stop in zip(items, stops, strict=True)]


def _window(data: Dataset, item: int, stop: Stop) -> Window:
    if data.predictions and stop.prediction is not None:
        number = int(stop.prediction) if re.fullmatch(r"\d{1,18}", stop.prediction) else -1
        box = data.predictions.boxes_xywh[data.predictions.row(number, item)]
        return window_around(data.index, item, box)
    if stop.object is None:
        return whole_window(data.index, item)
    return crop_window(data.index, data.index.object_row(stop.object, item))
