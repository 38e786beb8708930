"""How a file is known to be an export of ours."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO

MARK = "Anchorscope"  # a zip's comment, and a PNG's "Software"
_JSON_MARK = re.compile(rb'"anchorscope"\s*:\s*"export [0-9a-f]{8}"')
_JSON_END = b',\n"anchorscope": "export %08x"}\n'  # with the checksum of all that comes before
_SEARCHED_BYTES = 4096
# Version 0.1.0 wrote no mark, so its JSON is known by its line breaks.
_OLD_JSON_START = re.compile(
    rb'\{"info": \{\}, "licenses": \[\],\n"categories": \[\n|\{(?:"[^\n]+,\n)?"images": \[\n\{'
)
_OLD_JSON_ENDS = (b"\n]}\n", b"\n]}}}\n")
_MAX_HEADER = 16 << 20  # LVIS's categories take 0.3 MB
_FIRST_COLUMNS = [
    ["id", "source_id", "item", "item_source_id"],
    ["id", "source_id", "split", "file_name"],
    ["id", "split", "file_name", "label"],
    ["id", "split", "label", "category"],
    ["id", "verdict", "cause", "best_iou"],
    ["id", "outcome", "score", "item"],
]


def is_export(file: Path) -> bool:
    """Return whether Anchorscope wrote this `.json`, `.csv`, `.parquet`, `.png` or `.zip`.

    It may have been reformatted or edited since.
    """
    test = _TESTS.get(file.suffix.lower())
    try:
        if not (test and file.is_file()):
            return False
        with file.open("rb") as stream:
            return test(stream)
    except (OSError, ValueError):
        return False


def with_json_mark(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Add the mark to a JSON object, whose last chunk ends with its closing brace."""
    checksum, last = 0, b""
    for chunk in chunks:
        yield last
        checksum, last = zlib.crc32(last, checksum), chunk
    yield (last := last.rstrip().removesuffix(b"}"))
    yield _JSON_END % zlib.crc32(last, checksum)


def is_untouched_json(file: Path) -> bool:
    """Return whether a file is a JSON export, byte for byte as it was written."""
    checksum, left = 0, file.stat().st_size - len(_JSON_END % 0)
    with file.open("rb") as stream:
        while left > 0 and (chunk := stream.read(min(left, 1 << 20))):
            checksum, left = zlib.crc32(chunk, checksum), left - len(chunk)
        return stream.read() == _JSON_END % checksum


def _is_json(stream: IO[bytes]) -> bool:
    """The mark is the last member, or the first once the keys are sorted."""
    end = _last(stream, _SEARCHED_BYTES)
    start = stream.readline(_MAX_HEADER if end.endswith(_OLD_JSON_ENDS) else _SEARCHED_BYTES)
    start += stream.read(_SEARCHED_BYTES)
    if end.endswith(_OLD_JSON_ENDS) and _OLD_JSON_START.match(start):
        return True
    return bool(_JSON_MARK.search((start + end).replace(b"\0", b"")))  # PowerShell writes UTF-16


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
    stream.seek(max(0, stream.seek(0, 2) - count))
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
