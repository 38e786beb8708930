"""Read the images and labels of one Parquet file."""

import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image

from ...core.splits import Finding, Rows
from ...errors import DatasetError
from ...storage.decoding import DAMAGE, decode_content
from ..archives import damaged, explaining_damage
from ..text import head_of
from .pixel_arrays import NO_LABEL, Batch, Pixels, check_array_size, check_sides, class_numbers

# The signature, IHDR, and the start of the next chunk.
_PNG_START = struct.Struct(">16xII5s4xI4s")
_MODES = {b"\x08\x00\0\0\0": "L", b"\x08\x02\0\0\0": "RGB"}  # of 8 bits, and not interlaced
_HEADER_BYTES, _END_BYTES = 33, 16
_STACKED_SIDE = 64
_LABELS = ("fine_label", "label", "labels")
_ROWS = 256  # read at a time, at most
_BYTES = 512 << 20  # read at a time, at most


class _Feature(msgspec.Struct):
    names: list[str] = []


class _Info(msgspec.Struct):
    features: dict[str, _Feature | list[Any]] = {}


class _Metadata(msgspec.Struct):
    info: _Info = msgspec.field(default_factory=_Info)


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Give a `ParquetFile`, and turn a failure in reading it into a `DatasetError`."""
    from pyarrow import parquet

    if head_of(path, 32).startswith(b"version https://git-lfs."):
        raise DatasetError(f"{path}: this is Git LFS's pointer to the file. Run git lfs pull.")
    options = {"buffer_size": 1 << 16, "pre_buffer": False, "page_checksum_verification": True}
    # Arrow takes only UTF-8 as a path in text.
    with explaining_damage(path, pa.ArrowException), pa.OSFile(bytes(path)) as source:
        yield parquet.ParquetFile(source, **options)


class ImageTable:
    """A Parquet file. `image` and `label` name its columns, and are empty if it lacks them."""

    def __init__(self, path: Path) -> None:
        with opened(path) as file:
            schema = file.schema_arrow
            types = dict(zip(schema.names, schema.types, strict=True))
        self.path = path
        self.image = next((k for k in ("image", "img") if k in types and _is_bytes(types[k])), "")
        self.label = next((name for name in _LABELS if name in types), "")
        described = ((self.image and schema.metadata) or {}).get(b"huggingface", b"{}")
        try:
            features = msgspec.json.decode(described, type=_Metadata).info.features
        except (ValueError, RecursionError) as error:
            raise damaged(path, f'its "huggingface" metadata cannot be read ({error})') from error
        self.names = {key: own.names for key, own in features.items() if isinstance(own, _Feature)}

    def images(self) -> Iterator[Pixels | str]:
        """Yield each row's pixels, or why it has none. A row's `path` is never followed."""
        if not self.image:
            raise DatasetError(f"{self.path}: it has changed while it was read. Open it again.")
        with opened(self.path) as file:
            sizes = [file.metadata.row_group(k).total_byte_size for k in range(file.num_row_groups)]
            check_array_size(self.path, sum(sizes), file.metadata.num_rows)
            # A repeated value is stored once, so each row may be as large as its whole group.
            step = min(_ROWS, _BYTES // max([1, *sizes]) + 1)
            for rows in file.iter_batches(step, columns=[self.image], use_threads=False):
                cells = rows.column(0)
                cells = pc.struct_field(cells, "bytes") if pa.types.is_struct(cells.type) else cells
                yield from _decode_all(self.path, cells.to_pylist())

    def batch(self, split: str, name: str) -> Batch:
        """Decode all images and labels. `name` is the file's path from the dataset's folder."""
        with opened(self.path) as file:
            check_array_size(self.path, 0, count := file.metadata.num_rows)
            keys = [key for key in file.schema_arrow.names if key in (self.label, "coarse_label")]
            table = file.read(keys, use_threads=False)
            fields = {key: self._labels(key, table[key], count) for key in keys}
        pixels, findings = self._pixels(count)
        if not self.label:
            message = 'The images have no labels. Add a column "label" of class numbers.'
            findings.append(Finding("missing-labels", "warning", message))
        return Batch(split, name, pixels, fields.get(self.label), fields, findings=findings)

    def _labels(self, key: str, column: pa.ChunkedArray, count: int) -> Rows:
        if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
            problem = f'its column "{key}" holds {column.type}'
            raise DatasetError(f"{self.path}: {problem}. Save it as one class number an image.")
        values = column.cast(pa.float64(), safe=False).fill_null(NO_LABEL).to_numpy()
        return class_numbers(values, count, self.path, "the table")

    def _pixels(self, count: int) -> tuple[Pixels, list[Finding]]:
        """Grey images among coloured ones become coloured."""
        path, pixels, findings = self.path, None, []
        first = row = -1  # `first` is the row whose size the others must have
        for row, image in zip(range(count), self.images(), strict=False):
            if isinstance(image, str):
                message = f"Row {row} {image}, so it is shown black. Replace or remove the row."
                findings.append(Finding("corrupt-image", "error", message, item=row))
                continue
            if pixels is None:
                check_array_size(path, count * image.size)
                pixels, first = np.zeros((count, *image.shape), np.uint8), row
            if image.shape[:2] != pixels.shape[1:3]:
                raise DatasetError(
                    f"{path}: the image in row {row} is {image.shape[1]}×{image.shape[0]}, but "
                    f"that in row {first} is {pixels.shape[2]}×{pixels.shape[1]}. Parquet is read "
                    "only where all have one size; save them as files, in a folder for each class."
                )
            pixels = in_colour(path, pixels) if image.ndim == pixels.ndim else pixels
            pixels[row] = image[..., None] if image.ndim + 1 < pixels.ndim else image
        if row + 1 < count:
            raise damaged(path, f"it promises {count:,} rows, but holds {row + 1:,}")
        if pixels is None:
            raise DatasetError(
                f'{path}: no row of "{self.image}" holds an image that can be decoded. '
                "Save the table with the images' bytes in it."
            )
        return pixels, findings


def _is_bytes(column: pa.DataType) -> bool:
    if pa.types.is_struct(column) and column.get_field_index("bytes") >= 0:
        column = column.field("bytes").type
    return bool(pa.types.is_binary(column) or pa.types.is_large_binary(column))


def in_colour(path: Path, pixels: Pixels) -> Pixels:
    """Return (N, H, W, 3), repeating the values of grey images."""
    if pixels.ndim == 4:
        return pixels
    check_array_size(path, 3 * pixels.size)
    return np.repeat(pixels[..., None], 3, axis=3)


def _decode_all(file: Path, contents: Sequence[bytes | None]) -> Sequence[Pixels | str]:
    """Return each image's pixels, (H, W) or (H, W, 3), or a phrase on why it has none."""
    with suppress(ValueError, zlib.error, struct.error):
        return list(_decode_stacked([content or b"" for content in contents]))
    return [_decode(file, content) for content in contents]


def _decode_stacked(contents: Sequence[bytes]) -> Pixels:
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


def _decode(file: object, content: bytes | None) -> Pixels | str:
    if not content:
        return "has no image"
    try:
        return np.asarray(decode_content(content, lambda wh: check_sides(file, wh[1], wh[0])))
    except (*DAMAGE, Image.DecompressionBombError):
        return "has an image that cannot be decoded"
