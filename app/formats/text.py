"""Text and JSON files, with errors that name the place."""

import codecs
import json
import mmap
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from ..errors import DatasetError
from ..words import amount
from .archives import DAMAGE, decompressed, explaining_damage, unpacking_limit

MAX_TEXT_BYTES = 8 << 30  # COCO's train annotations have 0.4 GiB
_PIECE = 1 << 16

# Skips strings and all else up to the next bare NaN or Infinity, without backtracking.
_NEXT_NON_FINITE = re.compile(
    rb'(?:[^"NI-]++|"(?:[^"\\]++|\\.)*+"|-(?!I))*+(NaN|-?Infinity)', re.DOTALL
)
_QUOTED_NON_FINITE = re.compile(
    rb'("(?:name|supercategory|file_name)"\s*:\s*"[^"]*")|([:,\[]\s*)"(NaN|-?Infinity)"(?!\s*:)'
)

T = TypeVar("T")


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """Read a UTF-8 file of at most `limit` bytes, or raise `DatasetError`."""
    check_size(path, path.stat().st_size, limit)
    return decode_text(path.read_bytes(), path)


def decode_text(content: bytes, file: Path | str) -> str:
    """Decode UTF-8, with or without a byte order mark. `file` is what an error calls it."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise _not_text(file, len(content), error) from error


def is_compressed(file: Path | str) -> bool:
    """Return whether a file is named as compressed JSON, which is read as any JSON is."""
    return str(file)[-8:].lower() == ".json.gz"


def head_of(file: Path | str, size: int = 4096) -> bytes:
    """Return the first bytes of a file, or none if it cannot be read."""
    with suppress(*DAMAGE), open(file, "rb") as stream:  # noqa: PTH123
        return (decompressed(stream) if is_compressed(file) else stream).read(size)
    return b""


def plain_head(file: Path | str, size: int = 4096) -> bytes:
    """Return a file's first bytes without byte order marks, NULs and the white space around them.

    So a UTF-16 file is recognised, and then refused by name.
    """
    return head_of(file, size).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff").strip()


@contextmanager
def explaining_os_errors(path: Path) -> Iterator[None]:
    """Turn a failure to read a path, or a file below it, into a `DatasetError`."""
    try:
        yield
    except OSError as error:
        raise DatasetError(
            f"{error.filename or path}: it cannot be read ({error.strerror}). "
            "Check the path and its permissions."
        ) from error


def check_size(file: Path | str, size: int, limit: int) -> None:
    """Refuse a file of more than `limit` bytes."""
    if size > limit:
        raise DatasetError(
            f"{file}: its {size:,} bytes are past the limit of {limit:,}. Is it the right file?"
        )


def _not_text(file: Path | str, bytes_read: int, error: UnicodeDecodeError) -> DatasetError:
    offset = bytes_read - len(error.object) + error.start
    return DatasetError(
        f"{file}: byte {offset:,} is not UTF-8 text. If it is the right file, save it as UTF-8."
    )


def read_utf8(path: Path) -> memoryview:
    """Return a file's bytes, checked to be UTF-8.

    They stay bytes, since a string would double the memory. msgspec checks the text that it
    decodes, but not the text that it skips.
    """
    check_size(path, path.stat().st_size, MAX_TEXT_BYTES)
    content = _unpacked(path) if is_compressed(path) else np.fromfile(path, np.uint8).data
    return _checked(content, path)


def _checked(content: memoryview, path: Path | str) -> memoryview:
    decoder = codecs.getincrementaldecoder("utf-8")()
    for start in range(0, len(content), _PIECE):
        end = min(start + _PIECE, len(content))
        try:
            decoder.decode(content[start:end], final=end == len(content))
        except UnicodeDecodeError as error:
            raise _not_text(path, end, error) from error
    return without_bom(content)


def _unpacked(path: Path) -> memoryview:
    content, limit = bytearray(), min(MAX_TEXT_BYTES, unpacking_limit(path))
    with path.open("rb") as file, explaining_damage(path):
        stream = decompressed(file)
        while len(content) <= limit and (block := stream.read(1 << 20)):
            content += block
    if len(content) > limit:
        raise DatasetError(
            f"{path}: it unpacks to more than the limit of {amount(limit)} for a file of its size. "
            "If you trust it, unpack it."
        )
    return memoryview(content)


def mapped_json(path: Path) -> memoryview:
    """Return a file's text, which takes no memory unless it has to be unpacked."""
    if is_compressed(path):
        return read_utf8(path)
    with path.open("rb") as stream:
        return without_bom(memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)))


def without_bom(content: memoryview) -> memoryview:
    """Return a view of the text after any UTF-8 byte order mark, which msgspec refuses."""
    start = len(codecs.BOM_UTF8)
    return content[start:] if bytes(content[:start]) == codecs.BOM_UTF8 else content[:]


def read_json(path: Path, shape: type[T]) -> T:
    """Decode a file. The bare `NaN` and `Infinity` that Python writes become strings.

    Raises:
        msgspec.ValidationError: The file is JSON, but not of that shape.
    """
    return _from_text(read_utf8(path), shape, path)


def decode_json(content: bytes | bytearray, name: str, shape: type[T]) -> T:
    """Do as `read_json` does, with the bytes of a file that errors call `name`."""
    return _from_text(_checked(memoryview(content), name), shape, name)


def _from_text(text: memoryview, shape: type[T], path: Path | str) -> T:
    if not re.search(rb"\S", text):
        raise DatasetError(f"{path}: the file is empty. Export or download it again.")
    try:
        return _decode(text, shape, path)
    except _MalformedError:
        text = _quote_non_finite(text)
    return _decode(text, shape, path)


class _MalformedError(DatasetError):
    """The text is not JSON."""


def _decode(text: memoryview, shape: type[T], path: Path | str) -> T:
    try:
        return msgspec.json.decode(text, type=shape, strict=False)
    except msgspec.ValidationError:  # which is a kind of DecodeError
        raise
    except msgspec.DecodeError as error:
        raise _MalformedError(f"{path}: {_describe(error, text, path)}") from error
    except RecursionError as error:
        raise DatasetError(
            f"{path}: its JSON is nested hundreds of levels deep, which no dataset is. "
            "Check that this is the right file."
        ) from error


def _quote_non_finite(text: memoryview) -> memoryview:
    pieces: list[bytes | memoryview] = []
    position = 0
    while found := _NEXT_NON_FINITE.match(text, position):
        pieces += [text[position : found.start(1)], b'"%s"' % found[1]]
        position = found.end()
    return memoryview(b"".join([*pieces, text[position:]]))


def unquote_non_finite(text: bytes) -> bytes:
    """Undo what `read_json` does to `NaN` and `Infinity`. A name that reads so stays text."""
    if b'NaN"' not in text and b'Infinity"' not in text:
        return text
    return _QUOTED_NON_FINITE.sub(rb"\1\2\3", text)


def _describe(error: msgspec.DecodeError, text: memoryview, path: Path | str) -> str:
    found = re.fullmatch(r"JSON is malformed: (.*) \(byte (\d+)\)", str(error))
    if not found:
        size = path.stat().st_size if isinstance(path, Path) else len(text)
        return f"the JSON is cut off at byte {size:,}. Export or download the file again."
    before = text[: int(found[2])].tobytes()
    line, column = before.count(b"\n") + 1, len(before) - before.rfind(b"\n")
    return (
        f"this is not valid JSON: {found[1]} at byte {len(before):,} (line {line:,}, column "
        f"{column:,}). Correct that place, or export the file again."
    )


def json_of(value: object) -> bytes:
    """Encode a value that may hold arrays, bytes and paths.

    It raises `TypeError` or `ValueError` for what JSON cannot hold.
    """
    return json.dumps(value, default=_plain).encode()


def _plain(value: Any) -> object:
    """pycocotools leaves bytes in an RLE, and numpy's types in boxes and areas."""
    if isinstance(value, bytes):
        return value.decode("latin-1")
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"a {type(value).__name__}. Use numbers, text, lists and dictionaries")
