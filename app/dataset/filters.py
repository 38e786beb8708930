"""The values that each key of a query takes, and how they are read from text."""

from collections.abc import Sequence
from contextlib import suppress

from ..errors import QueryError, suggest
from .predictions import FALSE_POSITIVES
from .ranges import parse_range

ANY_FLAG = "*"
LEAST_IOU = 0.1
USUAL_IOU = 0.5
OUTCOME_FILTERS = ("true-positive", "missed", "false-positive", *FALSE_POSITIVES)
ANALYSED_SORTS = ("verdict", "cause", "best_iou", "positives")
SORTS = (
    "order",
    "name",
    "category",
    "objects",
    "area",
    "aspect",
    "pixels",
    "random",
    *ANALYSED_SORTS,
)

BOX_RANGES = ("size", "aspect", "centre_x", "centre_y")
IMAGE_RANGES = ("objects", "image_width", "image_height")
AMONG_KEYS = ("category", "supercategory", "match", "split", *BOX_RANGES)

_NAME_KEYS = ("category", "supercategory", "without", "truth", "split", "id")
_RANGE_KEYS = (*BOX_RANGES, *IMAGE_RANGES, "best_iou", "positives", "input_width", "input_height")
_WORD_KEYS = ("finding", "outcome", "verdict", "cause", "uses", "was", "change")
_CHOICES = {"match": ("any", "all", "none"), "sort": SORTS, "overlap": ("box", "mask")}
_LIMITS = {"iou": (LEAST_IOU, 1), "score": (-1e9, 1e9)}
_LEAST_WHOLE = {"seed": 0, "max_dets": 1}
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def read_values(key: str, given: Sequence[str]) -> object:
    """Turn all the texts that were given for one key into the value of its field in `Query`."""
    if key == "flag":
        return tuple(label.strip() for label in given)
    if key in _NAME_KEYS:
        return tuple(given)  # a name may hold a comma, so these are split against the dataset
    parts = [part.strip() for value in given for part in value.split(",")]
    if key in _RANGE_KEYS:
        return tuple(parse_range(key, part) for part in parts)
    if key in _WORD_KEYS:
        return tuple(_read_word(key, part) for part in parts)
    if len(set(given)) > 1:
        raise QueryError(f"{key} takes one value, but was given {' and '.join(given[:2])}.")
    return _read_single(key, given[0].strip())


def _read_word(key: str, text: str) -> str:
    word = text.lower().replace(" ", "-").replace("_", "-")
    if key == "outcome":  # the other keys' words are checked by the layer that answers them
        _require_choice(key, word, OUTCOME_FILTERS)
    return word


def _read_single(key: str, text: str) -> object:
    if key == "search":
        return text
    if key in _LEAST_WHOLE:
        if not (text.isdecimal() and len(text) <= 18 and int(text) >= _LEAST_WHOLE[key]):
            raise QueryError(
                f"{key}={text} is not a whole number from {_LEAST_WHOLE[key]}, of up to 18 digits."
            )
        return int(text)
    if key in _LIMITS:
        return _read_threshold(key, text)
    word = text.lower()
    if key in _CHOICES:
        _require_choice(key, word, _CHOICES[key])
        return word
    _require_choice(key, word, list(_BOOLEANS))
    return _BOOLEANS[word]


def _read_threshold(key: str, text: str) -> float:
    low, high = _LIMITS[key]
    with suppress(ValueError):
        if low <= float(text) <= high:
            return float(text)
    raise QueryError(f"{key}={text} is not understood. Give one number, from {low:g} to {high:g}.")


def _require_choice(key: str, word: str, choices: Sequence[str]) -> None:
    if (word.removeprefix("-") if key == "sort" else word) not in choices:
        raise QueryError(f"{key}={word} is not understood. {suggest(word, choices)}")
