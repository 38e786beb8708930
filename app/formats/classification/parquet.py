"""Parquet datasets of images with labels, as Hugging Face serves and caches them."""

import os
import re
import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from PIL import Image

from ...core.index import Index
from ...core.source import Source
from ...core.splits import Finding, Rows
from ...errors import DatasetError
from ...progress import Progress
from ...storage.decoding import DAMAGE, decode_content, image_size
from ...words import some_of
from ..archives import damaged
from ..export_marks import is_export_folder
from ..export_names import without_paths_in
from ..naming import (
    NO_SPLIT,
    dataset_name,
    entries,
    is_split_folder,
    portable,
    split_in,
    split_rank,
    subfolders,
)
from ..tables.files import class_names_in, contents_in, holds_bytes, open_parquet
from ..tables.rows import EmbeddedImage
from ..text import head_of
from . import pixel_arrays as arrays
from .pixel_arrays import ArrayDataset, Batch, Classes, Pixels, Written, check_array_size

LOOKS_FOR = "Hugging Face's *.parquet, with the columns image or img, and label"
_PATTERN = "*.[pP][aA][rR][qQ][uU][eE][tT]"
_SHARD = re.compile(r"(.*?)[-_]?(\d{4,5})(?:-of-(\d{5})(?:-[0-9a-f]+)?)?")
_CACHED = re.compile(r"datasets--(?:.+--)?(.+)")

# The signature, IHDR, and the start of the next chunk.
_PNG_START = struct.Struct(">16xII5s4xI4s")
_MODES = {b"\x08\x00\0\0\0": "L", b"\x08\x02\0\0\0": "RGB"}  # of 8 bits, and not interlaced
_HEADER_BYTES, _END_BYTES = 33, 16
_STACKED_SIDE = 64
_LABELS = ("fine_label", "label", "labels")
_OBJECTS = ("objects", "annotations", "faces", "bbox", "bboxes", "box", "boxes", "xmin")
_SAMPLED = 32  # images, whose sizes are compared
_ROWS = 256  # read at a time, at most
_BYTES = 512 << 20  # read at a time, at most


class Shard(NamedTuple):
    """One file of a split, as a name like `train-00001-of-00004.parquet` describes it."""

    split: str
    series: str  # the name that it shares with the other shards of its split
    number: int
    total: int  # of the series, or 0 if the name does not say
    path: Path

    @classmethod
    def of(cls, path: Path) -> "Shard":
        found = _SHARD.fullmatch(path.stem)
        stem, number, total = found.groups("0") if found else (path.stem, "0", "0")
        in_folder = split_in(path.parent.name) if is_split_folder(path.parent) else None
        split = split_in(stem) or in_folder or (stem if int(total) else "") or NO_SPLIT
        return cls(split, f"{path.parent.name}/{stem}", int(number), int(total), path)


def recognise(path: Path, images: Path | None) -> Source | None:
    """Return the source for a Parquet file of images or a folder of them, or None."""
    if _CACHED.fullmatch(path.name) and (latest := path / "refs" / "main").is_file():
        revision = os.fsdecode(head_of(latest, 100).strip())
        for snapshot in (each for each in subfolders(path / "snapshots") if each.name == revision):
            inside = [each for each in (snapshot, *subfolders(snapshot)) if _parquet_files(each)]
            return recognise(inside[0], images) if len(inside) == 1 else None
    whole = path.is_dir()
    if not (files := [file for file in _parquet_files(path) if _has_images(file, named=not whole)]):
        return None
    folder, shards = path if whole else path.parent, choose_shards(files)
    if not _fits_an_array(shards[0].path):
        return None
    # A dataset is named after its repository, not after `plain_text` or a snapshot's hash.
    cached = [Path(m[1]) for f in (folder, *folder.parents[:4]) if (m := _CACHED.fullmatch(f.name))]
    named = cached[0] if cached else folder.parent if folder.name == "plain_text" else folder
    name, read = dataset_name(named, None if whole else shards[0].split), [s.path for s in shards]
    dataset = _Shards(folder, read, [], missing_shards(shards) if whole else [])
    return dataset.source(_format(read[0]), name, sorted({*files} - {*read}))


def _parquet_files(path: Path) -> list[Path]:
    """Return the file itself, or those in the folder and in its splits' folders."""
    if not path.is_dir():
        return [path] if path.match(_PATTERN) else []
    splits = filter(is_split_folder, subfolders(path))
    folders = [path, *(each for each in splits if not is_export_folder(each))]
    return [file for each in folders for file in entries(each, _PATTERN) if not file.is_dir()]


def _has_images(file: Path, named: bool) -> bool:
    """A broken file counts if it was asked for or is a split's, so that its fault is reported."""
    try:
        return bool(_ImageTable(file).image)
    except DatasetError:
        return named or Shard.of(file).split != NO_SPLIT


def _fits_an_array(file: Path) -> bool:
    """Images with objects, masks or names for labels, or of large or mixed sizes are a table's."""
    with suppress(DatasetError):  # which reading will report
        table = _ImageTable(file)
        has_names = table.types.get(table.label) in (pa.string(), pa.large_string())
        has_masks = sum(map(holds_bytes, table.types.values())) > 1
        if has_names or has_masks or any(key.lower() in _OBJECTS for key in table.types):
            return False
        sizes = set()
        for row in range(_SAMPLED):
            with suppress(DatasetError):
                sizes.add(image_size(EmbeddedImage.of(file, table.image, row, file.name)))
        return len(sizes) < 2 and all(max(own) <= arrays.MAX_ARRAY_SIDE for own in sizes)
    return True


def choose_shards(files: list[Path]) -> list[Shard]:
    """Return one series of shards for each split, in order."""
    shards = sorted(
        map(Shard.of, files), key=lambda s: (s.split, len(s.series), s.series, s.number)
    )
    shards.sort(key=lambda shard: (shard.split == NO_SPLIT, split_rank(shard.split)))
    leads: dict[str, Shard] = {}
    chosen: dict[tuple[str, int], Shard] = {}
    for shard in shards:
        # A file of no split may hold them all, so it is never added to others.
        lead = shards[0] if shard.split == NO_SPLIT else leads.setdefault(shard.split, shard)
        if (shard.series, shard.total) == (lead.series, lead.total):
            chosen.setdefault((shard.split, shard.number), shard)
    return list(chosen.values())


def missing_shards(shards: list[Shard]) -> list[Finding]:
    """Report each split that has fewer files than their names promise."""
    findings = []
    for split, total in {shard.split: shard.total for shard in shards}.items():
        present = {shard.number for shard in shards if shard.split == split}
        if len(present) < total:
            absent = [f"{number:05}" for number in range(total) if number not in present]
            message = (
                f"The split {split} has {len(present):,} of its {total:,} files, without "
                f"{some_of(absent, 8)}. Download the rest."
            )
            findings.append(Finding("missing-files", "warning", message))
    return findings


def _format(file: Path) -> str:
    """Name the format after MNIST or CIFAR only if the images and columns are like theirs."""
    with suppress(DatasetError):  # which reading will report
        images = islice((table := _ImageTable(file)).images(), 16)
        shape = next((each.shape for each in images if not isinstance(each, str)), None)
        if shape == (32, 32, 3) and (table.label == "fine_label" or table.image == "img"):
            return "cifar100" if table.label == "fine_label" else "cifar10"
        if shape == (28, 28):
            return "mnist"
    return "parquet"


@dataclass
class _Shards(ArrayDataset):
    findings: list[Finding]

    def read(self, file: Path, progress: Progress) -> Iterator[Batch]:
        yield _ImageTable(file).batch(file.relative_to(self.folder).as_posix())

    def collect(self, batches: Iterator[Batch]) -> tuple[list[Batch], Classes]:
        read: list[Batch] = []
        names: list[list[str]] = [[], []]  # of the classes, and of their groups
        for batch in batches:
            table = _ImageTable(self.folder / batch.file)
            for level, own in enumerate(map(table.names.get, (table.label, "coarse_label"))):
                if own and names[level] not in ([], own):
                    raise DatasetError(
                        f"{table.path}: it names its classes otherwise than {read[-1].file}. "
                        "Open each file by itself."
                    )
                names[level] = own or names[level]
            read.append(batch)
            check_array_size(self.folder, sum(each.pixels.size for each in read))
        if any(batch.pixels.ndim == 4 for batch in read):
            read = [replace(b, pixels=_in_colour(self.folder / b.file, b.pixels)) for b in read]
        return read, Classes(dict(enumerate(names[0])), dict(enumerate(names[1])), self.findings)

    def write(self, index: Index, rows: Rows) -> Iterator[Written]:
        """Write a file for each split, with the source's own rows and metadata."""
        rows = np.sort(rows)
        for split, members in index.split_members.items():
            if shards := arrays.by_file(index, rows[members[rows]]):
                name = portable(f"{split}-00000-of-00001.parquet")
                yield name, self._table(index, shards), np.concatenate([*shards.values()])

    def _table(self, index: Index, shards: dict[str, Rows]) -> Iterator[bytes]:
        from pyarrow import parquet

        parts = []
        for name, rows in shards.items():
            with open_parquet(self.folder / name) as file:
                parts.append(file.read().take(arrays.raw_values(index, rows, "index")))
        table = without_paths_in(pa.concat_tables(parts, promote_options="permissive"))
        parquet.write_table(table, sink := pa.BufferOutputStream())
        yield sink.getvalue().to_pybytes()


class _ImageTable:
    """A Parquet file. `image` and `label` name its columns, and are empty if it lacks them."""

    def __init__(self, path: Path) -> None:
        with open_parquet(path) as file:
            schema = file.schema_arrow
            types = dict(zip(schema.names, schema.types, strict=True))
        self.path = path
        self.image = next((k for k in ("image", "img") if k in types and holds_bytes(types[k])), "")
        self.label = next((name for name in _LABELS if name in types), "")
        self.names = class_names_in(schema, path) if self.image else {}
        self.types = types

    def images(self) -> Iterator[Pixels | str]:
        """Yield each row's pixels, or why it has none. A row's `path` is never followed."""
        if not self.image:
            raise DatasetError(f"{self.path}: it has changed while it was read. Open it again.")
        with open_parquet(self.path) as file:
            sizes = [file.metadata.row_group(k).total_byte_size for k in range(file.num_row_groups)]
            check_array_size(self.path, sum(sizes), file.metadata.num_rows)
            # A repeated value is stored once, so each row may be as large as its whole group.
            step = min(_ROWS, _BYTES // max([1, *sizes]) + 1)
            for rows in file.iter_batches(step, columns=[self.image], use_threads=False):
                yield from _decode_all(self.path, contents_in(rows.column(0)).to_pylist())

    def batch(self, name: str) -> Batch:
        """Decode all images and labels. `name` is the file's path from the dataset's folder."""
        with open_parquet(self.path) as file:
            check_array_size(self.path, 0, count := file.metadata.num_rows)
            keys = [key for key in file.schema_arrow.names if key in (self.label, "coarse_label")]
            table = file.read(keys, use_threads=False)
            fields = {key: self._labels(key, table[key], count) for key in keys}
        pixels, findings = self._pixels(count)
        if not self.label:
            message = 'The images have no labels. Add a column "label" of class numbers.'
            findings.append(Finding("missing-labels", "warning", message))
        split = Shard.of(self.path).split
        return Batch(split, name, pixels, fields.get(self.label), fields, findings=findings)

    def _labels(self, key: str, column: pa.ChunkedArray, count: int) -> Rows:
        if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
            problem = f'its column "{key}" holds {column.type}'
            raise DatasetError(f"{self.path}: {problem}. Save it as one class number an image.")
        values = column.cast(pa.float64(), safe=False).fill_null(arrays.NO_LABEL).to_numpy()
        return arrays.class_numbers(values, count, self.path, "the table")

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
                    f"that in row {first} is {pixels.shape[2]}×{pixels.shape[1]}. The first rows "
                    "have one size, so all must; save them as files, in a folder for each class."
                )
            pixels = _in_colour(path, pixels) if image.ndim == pixels.ndim else pixels
            pixels[row] = image[..., None] if image.ndim + 1 < pixels.ndim else image
        if row + 1 < count:
            raise damaged(path, f"it promises {count:,} rows, but holds {row + 1:,}")
        if pixels is None:
            raise DatasetError(
                f'{path}: no row of "{self.image}" holds an image that can be decoded. '
                "Save the table with the images' bytes in it."
            )
        return pixels, findings


def _in_colour(path: Path, pixels: Pixels) -> Pixels:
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
        return np.asarray(decode_content(content, partial(arrays.check_sides, file)))
    except (*DAMAGE, Image.DecompressionBombError):
        return "has an image that cannot be decoded"
