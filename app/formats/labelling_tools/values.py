"""Take values from a tool's JSON, in which any of them may have the wrong type."""

import base64
from io import BytesIO
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ...errors import DatasetError
from ..text import explaining_os_errors, read_json

T = TypeVar("T")


def read_document(file: Path, shape: type[T], what: str) -> T:
    """Decode a file, or raise `DatasetError`. `what` names the format that it should have."""
    try:
        with explaining_os_errors(file):
            return read_json(file, shape)
    except msgspec.ValidationError as error:
        raise DatasetError(f"{file}: this is not {what} ({error}). Export it again.") from error


def decoded(record: msgspec.Raw) -> dict[str, Any]:
    """Return a record's members, or none if it is no JSON object."""
    try:
        return as_dict(msgspec.json.decode(record))
    except (msgspec.DecodeError, RecursionError):  # as for the number 1e999
        return {}


def as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def flat(points: object) -> list[Any]:
    """Return x and y of each `[x, y]`, in one list. Anything else gives None for both."""
    pairs = (each if len(as_list(each)) == 2 else (None, None) for each in as_list(points))
    return [value for pair in pairs for value in pair]


def from_base64(text: object) -> BytesIO:
    """Return the bytes that a text holds, or none if it is not base64."""
    try:
        return BytesIO(base64.b64decode(text) if isinstance(text, str) else b"")
    except ValueError:
        return BytesIO()
