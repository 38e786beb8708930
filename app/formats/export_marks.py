"""How a file is known to be an export of ours."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import IO

MARK = "Anchorscope"  # a zip's comment, and a PNG's "Software"
_MAX_HEADER = 16 << 20  # LVIS's categories take 0.3 MB
_JSON_START = re.compile(
    rb'\{"info": \{\}, "licenses": \[\],\n"categories": \[\n|\{(?:"[^\n]+,\n)?"images": \[\n\{'
)
_JSON_ENDS = (b"\n]}\n", b"\n]}}}\n")
_FIRST_COLUMNS = [
    ["id", "source_id", "item", "item_source_id"],
    ["id", "source_id", "split", "file_name"],
    ["id", "split", "file_name", "label"],
    ["id", "split", "label", "category"],
    ["id", "verdict", "cause", "best_iou"],
    ["id", "outcome", "score", "item"],
]


def is_export(file: Path) -> bool:
    """Return whether Anchorscope wrote this `.json`, `.csv`, `.parquet`, `.png` or `.zip`."""
    test = _TESTS.get(file.suffix.lower())
    try:
        if not (test and file.is_file()):
            return False
        with file.open("rb") as stream:
            return test(stream)
    except (OSError, ValueError):
        return False


def _is_json(stream: IO[bytes]) -> bool:
    """It is known by its line breaks, so one that a script has edited is the user's own."""
    return _last(stream, 8).endswith(_JSON_ENDS) and bool(
        _JSON_START.match(stream.readline(_MAX_HEADER) + stream.read(32))
    )


def _is_csv(stream: IO[bytes]) -> bool:
    names = stream.readline(200).decode().split(",")
    return any(names[:4] == [f'"{name}"' for name in own] for own in _FIRST_COLUMNS)


def _is_parquet(stream: IO[bytes]) -> bool:
    from pyarrow import parquet

    schema = parquet.read_schema(stream)
    return schema.names[:4] in _FIRST_COLUMNS and "image" not in schema.names


def _is_png(stream: IO[bytes]) -> bool:
    return f"tEXtSoftware\0{MARK}".encode() in stream.read(100)


def _is_zip(stream: IO[bytes]) -> bool:
    return _last(stream, len(MARK)) == MARK.encode()


def _last(stream: IO[bytes], count: int) -> bytes:
    stream.seek(-count, 2)
    end = stream.read()
    stream.seek(0)
    return end


_TESTS: dict[str, Callable[[IO[bytes]], bool]] = {
    ".json": _is_json,
    ".csv": _is_csv,
    ".parquet": _is_parquet,
    ".png": _is_png,
    ".zip": _is_zip,
}
