"""MNIST's IDX files, plain or gzipped."""

import gzip
import math
import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..dataset.dataset import Dataset
from ..dataset.records import RecordWriter
from ..dataset.source import Progress, Source, Subset
from ..dataset.splits import Category, Finding, Rows, Split
from ..errors import DatasetError
from .naming import dataset_name, entries, is_split_folder, portable, split_in, stage
from .packed import ORIGINS, check_packed_size, origins, packed_fields, packed_items

LOOKS_FOR = "MNIST's *-images-idx3-ubyte and *-labels-idx1-ubyte, plain or .gz"
_NAME = re.compile(r"(.*?)(images|labels)[-._]idx\d[-._](?:ubyte|int)(?: ?\(\d+\))?(?:\.gz)?", re.I)
_ELEMENTS = {0x08: ">u1", 0x0C: ">i4"}
_AGAIN = "Download it again."


@dataclass(frozen=True)
class _Pair:
    split: str
    images: Path
    labels: Path | None

    @property
    def by_column(self) -> bool:
        """EMNIST stores its pictures column by column."""
        return self.images.name.lower().startswith("emnist")


def recognise(path: Path, images: Path | None) -> Source | None:
    asked = _NAME.fullmatch(path.name)
    if path.is_file() and not asked:
        return None
    folder = path.parent if asked else path
    if asked and _NAME.fullmatch(folder.name):  # Kaggle puts each file in a folder of its name
        folder = folder.parent

    found: dict[str, dict[str, Path]] = {}
    places = [folder, *filter(is_split_folder, [] if asked else entries(folder, "*/"))]
    for entry in (entry for place in places for entry in entries(place, "*[iI][dD][xX]*")):
        for file in entries(entry, "*") if entry.is_dir() else [entry]:
            if _NAME.fullmatch(entry.name) and (name := _NAME.fullmatch(file.name)):
                prefix = name[1] or ("" if entry.parent == folder else f"{entry.parent.name}-")
                found.setdefault(prefix, {}).setdefault(name[2].lower(), file)
    if asked and asked[1] in found:
        found = {asked[1]: found[asked[1]] | ({asked[2].lower(): path} if path.is_file() else {})}
    if not found:
        return None

    pairs: dict[str, _Pair] = {}
    alternatives = []
    for prefix, files in found.items():
        split = split_in(prefix) or prefix.strip("-._") or "all"
        if split in pairs or "images" not in files:
            alternatives.append(files.get("images") or files["labels"])
        else:
            pairs[split] = _Pair(split, files["images"], files.get("labels"))
    if not pairs:
        raise DatasetError(
            f"{alternatives[0]}: these labels have no pictures. Put their *-images-idx3-ubyte "
            "file beside them."
        )
    chosen = sorted(pairs.values(), key=lambda pair: stage(pair.split))
    return Source(
        format="mnist",
        name=dataset_name(folder, chosen[0].split if asked else None),
        root=folder,
        files=[file for pair in chosen for file in (pair.images, pair.labels) if file],
        read=partial(_read, chosen),
        as_folder=partial(_as_folder, chosen),
        alternatives=alternatives,
    )


def _read(pairs: list[_Pair], records: RecordWriter, progress: Progress) -> list[Split]:
    splits: list[Split] = []
    for pair in pairs:
        progress(f"reading {pair.images.name}", len(splits) / len(pairs))
        splits.append(_read_pair(pair, records))
        sizes = ["{}×{}".format(*split.items.sizes_wh[0]) for split in splits]
        if sizes[-1] != sizes[0]:
            raise DatasetError(
                f"{pair.images}: its pictures are {sizes[-1]}, but those of {splits[0].file} are "
                f"{sizes[0]}. Open each file by itself."
            )
    # The same numbers may be digits, clothes or kana, so a class is named by its number.
    numbers = sorted({int(c.name) for split in splits for c in split.categories})
    for split in splits:
        if split.items.labels is not None:
            split.items.labels = np.searchsorted(numbers, split.items.labels)
        split.categories = [Category(str(number), str(number)) for number in numbers]
    return splits


def _read_pair(pair: _Pair, records: RecordWriter) -> Split:
    pixels = _read_array(pair.images, "pictures", magics=[0x803])
    if pair.by_column:
        pixels = pixels.transpose(0, 2, 1)
    fields: list[dict[str, object]] = [
        {"file": pair.images.name, "index": index} for index in range(len(pixels))
    ]
    labels, findings = None, []
    if pair.labels is None:
        message = "The pictures have no labels. Put their *-labels-idx1-ubyte file beside them."
        findings.append(Finding("missing-labels", "warning", message))
    else:
        table = _read_array(pair.labels, "labels", magics=[0x801, 0xC02])
        labels = table.reshape(len(table), -1)[:, 0].astype(np.int32)  # QMNIST has more columns
        if len(labels) != len(pixels):
            raise DatasetError(
                f"{pair.labels}: it has {len(labels):,} labels, but {pair.images.name} has "
                f"{len(pixels):,} pictures. Use the two files of one split."
            )
        for record, label in zip(fields, table.tolist(), strict=True):
            record["label"] = label
    present = [] if labels is None else np.unique(labels).tolist()
    return Split(
        name=pair.split,
        file=pair.images.name,
        categories=[Category(str(number), str(number)) for number in present],
        items=packed_items(pair.split, range(len(pixels)), pixels, labels, fields, records),
        findings=findings,
        pixels=pixels,
    )


def _read_array(path: Path, what: str, magics: list[int]) -> NDArray[Any]:
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"  # browsers unpack some downloads but keep the .gz
    try:
        with gzip.open(path) if zipped else path.open("rb") as stream:
            magic = stream.read(4)
            if len(magic) < 4 or int.from_bytes(magic) not in magics:
                start = f"starts with 0x{magic.hex()}" if magic else "is empty"
                raise DatasetError(
                    f"{path}: "
                    f"the file {start}, but IDX {what} start with {magics[0]:#010x}. {_AGAIN}"
                )
            shape = struct.unpack(f">{magic[3]}I", stream.read(4 * magic[3]))
            element = np.dtype(_ELEMENTS[magic[2]])
            size = math.prod(shape) * element.itemsize
            check_packed_size(path, size)
            data = stream.read(size + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile, struct.error) as error:
        raise DatasetError(f"{path}: the file is cut off or damaged ({error}). {_AGAIN}") from error
    if len(data) != size:
        held = "more" if len(data) > size else f"only {len(data):,}"
        raise DatasetError(
            f"{path}: its header promises {shape[0]:,} {what} in {size:,} bytes, "
            f"but it holds {held}. {_AGAIN}"
        )
    if not size:
        raise DatasetError(f"{path}: it holds no {what}. {_AGAIN}")
    return np.frombuffer(data, element).reshape(shape)


def _as_folder(pairs: list[_Pair], data: Dataset, progress: Progress) -> Subset:
    index, selected = data.index, data.selection.items
    assert index.pixels is not None
    files: dict[str, Iterable[bytes]] = {}
    homes: dict[str, Rows] = {}
    for number, pair in enumerate(pairs):
        if not len(rows := selected[index.item_splits[selected] == number]):
            continue
        named = _NAME.fullmatch(pair.images.name)
        prefix = portable(named[1] if named and named[1] else f"{pair.split}-")
        name = f"{prefix}images-idx3-ubyte"
        pixels = index.pixels.transpose(0, 2, 1) if pair.by_column else index.pixels
        files[name], homes[name] = _idx(pixels, rows), rows
        if pair.labels:
            labels = np.array([fields["label"] for fields in packed_fields(index, rows)])
            ending, element = ("idx1-ubyte", ">u1") if labels.ndim == 1 else ("idx2-int", ">i4")
            files[f"{prefix}labels-{ending}"] = _idx(labels.astype(element), np.arange(len(rows)))
    return Subset({**files, ORIGINS: origins(index, homes)})


def _idx(array: NDArray[Any], rows: Rows, step: int = 10_000) -> Iterator[bytes]:
    code = next(code for code, element in _ELEMENTS.items() if array.dtype == element)
    yield struct.pack(f">2x2B{array.ndim}I", code, array.ndim, len(rows), *array.shape[1:])
    for start in range(0, len(rows), step):
        yield array[rows[start : start + step]].tobytes()
