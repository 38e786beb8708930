"""What a flag records of its image and object, to find them again. Otherwise it is an orphan."""

import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...dataset.index import Index
from ...dataset.splits import Rows
from .records import Flag

NOWHERE = -1


def image_fingerprints(index: Index, items: Rows) -> list[str]:
    """Return each image's file name, or a checksum of its pixels where it has no file."""
    if index.pixels is not None:
        return [f"pixels {zlib.crc32(index.pixels[item].tobytes()):08x}" for item in items]
    return list(index.items["file_name"].take(items).fill_null("").to_pylist())


def box_fingerprints(index: Index, objects: Rows) -> list[str]:
    """Return each object's box as text, with all its digits."""
    return [",".join(map(repr, box)) for box in index.boxes_xywh[objects].tolist()]


def twin_counts(index: Index, objects: Rows) -> list[int]:
    """For each object, the others in its image that have the same box."""

    def keys(rows: Rows) -> list[tuple[int, str]]:
        return list(
            zip(index.object_items[rows].tolist(), box_fingerprints(index, rows), strict=True)
        )

    counts = Counter(keys(index.objects_of_all(np.unique(index.object_items[objects]))))
    return [counts[key] - 1 for key in keys(objects)]


def locate(index: Index, flags: Sequence[Flag]) -> tuple[Rows, Rows]:
    """Each flag's item and object. An orphan has neither, and an image's flag no object.

    IDs count only while the file name and box agree. Where they were renumbered, a file name that
    is unique and a box that had no twin are enough.
    """
    if not flags:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    items = _rows(index.items["id"], [flag.item for flag in flags])
    images = np.array([flag.image for flag in flags], object)
    items[np.array(image_fingerprints(index, items.clip(0)), object) != images] = NOWHERE
    if index.pixels is None and (lost := items == NOWHERE).any():
        items[lost] = _by_file_name(index, images[lost].tolist())

    objects = np.full(len(flags), NOWHERE)
    places = [place for place, flag in enumerate(flags) if flag.object is not None]
    if places and len(index.objects):
        rows = _rows(index.objects["id"], [flags[place].object for place in places])
        same = (rows >= 0) & (index.object_items[rows] == items[places])
        for place, row, there, box in zip(
            places, rows, same, box_fingerprints(index, rows), strict=True
        ):
            flag = flags[place]
            objects[place] = (
                row if there and box == flag.box else _by_box(index, items[place], flag)
            )
    items[[place for place in places if objects[place] == NOWHERE]] = NOWHERE
    return items, objects


def _rows(column: pa.ChunkedArray, wanted: Sequence[str | None]) -> Rows:
    """The first row that has each value. Only the wanted values are hashed, not the column's."""
    values = pa.array(wanted, pa.string())
    rows = np.flatnonzero(pc.is_in(column, values).to_numpy())
    places = pc.index_in(values, column.take(rows).combine_chunks().cast(pa.string()))
    return np.asarray(np.append(rows, NOWHERE)[places.fill_null(-1).to_numpy()])


def _by_file_name(index: Index, names: list[str]) -> Rows:
    column = index.items["file_name"]
    uses = Counter(column.filter(pc.is_in(column, pa.array(names))).to_pylist())
    return np.where([uses[name] == 1 for name in names], _rows(column, names), NOWHERE)


def _by_box(index: Index, item: int, flag: Flag) -> int:
    if item == NOWHERE or flag.twins:
        return NOWHERE
    rows = index.objects_of(item)
    same = rows[np.array(box_fingerprints(index, rows), object) == flag.box]
    return int(same[0]) if len(same) == 1 else NOWHERE
