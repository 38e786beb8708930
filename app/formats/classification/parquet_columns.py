"""Read the images and labels of one Parquet file."""

import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from PIL import Image

from ...core.splits import Finding
from ...errors import DatasetError
from ...storage.decoding import DAMAGE, decode_content
from ..text import head_of
from .pixel_arrays import (
    DOWNLOAD_AGAIN,
    NO_LABEL,
    Batch,
    check_array_size,
    check_sides,
    class_numbers,
)

# The signature, IHDR, and the start of the next chunk.
_PNG_START = struct.Struct(">16xII5s4xI4s")
_MODES = {b"\x08\x00\0\0\0": "L", b"\x08\x02\0\0\0": "RGB"}  # of 8 bits, and not interlaced
_HEADER_BYTES, _END_BYTES = 33, 16
_STACKED_SIDE = 64
_IMAGES = ("image", "img")
_LABELS = ("fine_label", "label", "labels")
_ROWS = 256  # read at a time, at most
_BYTES = 512 << 20  # read at a time, at most


class _Feature(msgspec.Struct):
    names: list[str] = []


class _Info(msgspec.Struct):
    features: dict[str, _Feature | list[Any]] = {}


class _Metadata(msgspec.Struct):
    info: _Info = msgspec.field(default_factory=_Info)


@dataclass(frozen=True)
class Columns:
    """Which columns of a table hold the images and the labels, and the classes' names."""

    image: str
    label: str | None
    names: dict[str, list[str]]  # by column


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Give a `ParquetFile`, and turn a failure in reading it into a `DatasetError`."""
    from pyarrow import parquet

    try:
        with (
            pa.OSFile(bytes(path)) as source,  # Arrow takes only UTF-8 as text
            parquet.ParquetFile(
                source, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True
            ) as file,
        ):
            yield file
    except (pa.ArrowException, OSError, ValueError) as error:
        if head_of(path).startswith(b"version https://git-lfs."):
            problem = "this is Git LFS's pointer to the file. Run git lfs pull."
        else:
            cause = str(error).strip()[:200]
            problem = f"the file is cut off or damaged ({cause}). {DOWNLOAD_AGAIN}"
        raise DatasetError(f"{path}: {problem}") from error


def columns_of(path: Path) -> Columns | None:
    """Read a file's schema. Return None for a table without images."""
    with opened(path) as file:
        schema = file.schema_arrow
        types = dict(zip(schema.names, schema.types, strict=True))
        images = [name for name in _IMAGES if name in types and _holds_bytes(types[name])]
        if not images:
            return None
        described = (schema.metadata or {}).get(b"huggingface", b"{}")
        try:
            features = msgspec.json.decode(described, type=_Metadata).info.features
        except (ValueError, RecursionError) as error:
            raise DatasetError(
                f'{path}: its "huggingface" metadata cannot be read ({error}). {DOWNLOAD_AGAIN}'
            ) from error
    names = {key: own.names for key, own in features.items() if isinstance(own, _Feature)}
    return Columns(images[0], next((name for name in _LABELS if name in types), None), names)


def _holds_bytes(column: pa.DataType) -> bool:
    if pa.types.is_struct(column) and column.get_field_index("bytes") >= 0:
        column = column.field("bytes").type
    return bool(pa.types.is_binary(column) or pa.types.is_large_binary(column))


def images_in(path: Path, columns: Columns) -> Iterator[NDArray[np.uint8] | str]:
    """Yield each row's pixels, or why it has none. A row's `path` is never followed."""
    with opened(path) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        sizes = [group.total_byte_size for group in groups]
        check_array_size(path, sum(sizes), file.metadata.num_rows)
        # A repeated value is stored once, so each row may be as large as its whole group.
        step = min(_ROWS, _BYTES // max([1, *sizes]) + 1)
        for rows in file.iter_batches(step, columns=[columns.image], use_threads=False):
            cells = rows.column(0)
            cells = pc.struct_field(cells, "bytes") if pa.types.is_struct(cells.type) else cells
            yield from _decode_all(path, cells.to_pylist())


def read_shard(path: Path, name: str, split: str, columns: Columns) -> Batch:
    """Decode one file's images and labels. `name` is its path from the dataset's folder."""
    with opened(path) as file:
        keys = [key for key in file.schema_arrow.names if key in (columns.label, "coarse_label")]
        count = file.metadata.num_rows
        check_array_size(path, 0, count)
        table = file.read(keys, use_threads=False)
        fields = {key: _labels(path, table[key], count, key) for key in keys}
    pixels, findings = _pixels(path, columns, count)
    if columns.label is None:
        message = 'The images have no labels. Add a column "label" of class numbers.'
        findings.append(Finding("missing-labels", "warning", message))
    return Batch(split, name, pixels, fields.get(columns.label or ""), fields, findings=findings)


def _labels(path: Path, column: pa.ChunkedArray, count: int, key: str) -> NDArray[np.integer]:
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        raise DatasetError(
            f'{path}: its column "{key}" holds {column.type}. Save it as one class number an image.'
        )
    values = column.cast(pa.float64(), safe=False).fill_null(NO_LABEL).to_numpy()
    return class_numbers(values, count, path, "the table")


def _pixels(path: Path, columns: Columns, count: int) -> tuple[NDArray[np.uint8], list[Finding]]:
    """Grey images among coloured ones become coloured."""
    pixels = None
    findings = []
    first = 0  # the row whose size the others must have
    row = -1
    for row, image in zip(range(count), images_in(path, columns), strict=False):
        if isinstance(image, str):
            message = f"Row {row} {image}, so it is shown black. Replace or remove the row."
            findings.append(Finding("corrupt-image", "error", message, item=row))
            continue
        if pixels is None:
            check_array_size(path, count * image.size)
            pixels, first = np.zeros((count, *image.shape), np.uint8), row
        if image.shape[:2] != pixels.shape[1:3]:
            raise DatasetError(
                f"{path}: the image in row {row} is {image.shape[1]}×{image.shape[0]}, but that in "
                f"row {first} is {pixels.shape[2]}×{pixels.shape[1]}. Parquet is read only where "
                "all have one size; save them as files, in a folder for each class."
            )
        if image.ndim == pixels.ndim:
            pixels = in_colour(path, pixels)
        pixels[row] = image[..., None] if image.ndim + 1 < pixels.ndim else image
    if row + 1 < count:
        raise DatasetError(
            f"{path}: it promises {count:,} rows, but holds {row + 1:,}. {DOWNLOAD_AGAIN}"
        )
    if pixels is None:
        raise DatasetError(
            f'{path}: no row of "{columns.image}" holds an image that can be decoded. '
            "Save the table with the images' bytes in it."
        )
    return pixels, findings


def in_colour(path: Path, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return (N, H, W, 3), repeating the values of grey images."""
    if pixels.ndim == 4:
        return pixels
    check_array_size(path, 3 * pixels.size)
    return np.repeat(pixels[..., None], 3, axis=3)


def _decode_all(
    file: object, contents: Sequence[bytes | None]
) -> Sequence[NDArray[np.uint8] | str]:
    """Return each image's pixels, (H, W) or (H, W, 3), or a phrase on why it has none."""
    with suppress(ValueError, zlib.error, struct.error):
        return list(_decode_stacked([content or b"" for content in contents]))
    return [_decode(file, content) for content in contents]


def _decode_stacked(contents: Sequence[bytes]) -> NDArray[np.uint8]:
    """Decode plain PNGs of one size as one tall image, or raise an error.

    Opening a tiny PNG takes Pillow several times as long as decoding it. A PNG's first row is
    filtered against zeros, so a row of zeros goes above each.
    """
    header = contents[0][:_HEADER_BYTES] if contents else b""
    width, height, form, _, _ = _PNG_START.unpack_from(header + bytes(8))
    if not (
        header.startswith(b"\x89PNG") and form in _MODES and max(width, height) <= _STACKED_SIDE
    ):
        raise ValueError("no small, plain PNG")
    mode, rows = _MODES[form], []
    stride = 1 + width * len(mode)
    for content in contents:
        *_, length, chunk = _PNG_START.unpack_from(content)
        stream = zlib.decompressobj()
        own = stream.decompress(content[_PNG_START.size : -_END_BYTES], height * stride + 1)
        whole = stream.eof and len(own) == height * stride
        alone = chunk == b"IDAT" and len(content) == _PNG_START.size + length + _END_BYTES
        if not (whole and alone and content.startswith(header)):
            raise ValueError("not like the first")
        rows += [bytes(stride), own]
    size_wh = width, len(contents) * (height + 1)
    tall = np.asarray(Image.frombytes(mode, size_wh, zlib.compress(b"".join(rows), 0), "zip", mode))
    return tall.reshape(len(contents), height + 1, *tall.shape[1:])[:, 1:]


def _decode(file: object, content: bytes | None) -> NDArray[np.uint8] | str:
    if not content:
        return "has no image"
    try:
        return np.asarray(decode_content(content, lambda wh: check_sides(file, wh[1], wh[0])))
    except (*DAMAGE, Image.DecompressionBombError):
        return "has an image that cannot be decoded"
