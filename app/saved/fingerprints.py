"""What a flag records of its image and object, to find them again. Otherwise it is an orphan."""

import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.index import Index
from ..core.splits import Rows
from ..workspace import Workspace
from .schema import Flag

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


def names_in_split(workspace: Workspace, split: int, name: str, folder: str) -> list[str]:
    """Return the file names that an image may have in a split, if it once lay below `folder`.

    In class folders, `val/cat/1.jpg` is `cat/1.jpg` when that split is opened alone.
    """
    if workspace.format != "folders":
        return [name]
    inner = f"/{name}".partition(f"/{folder}/")[2] or name
    return [name, f"{workspace.index.split_files[split]}/{inner}".removeprefix("./")]


def locate(
    workspace: Workspace, flags: Sequence[Flag], split: int | None, folder: str = ""
) -> tuple[Rows, Rows]:
    """Each flag's item and object. An orphan has neither, and an image's flag no object.

    IDs count only while the file name and box agree. Where they were renumbered, a file name that
    is unique and a box that had no twin are enough. `split` is the one in which the flags were
    set, if that is known, and `folder` what its folder was called.
    """
    index = workspace.index
    if not flags:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    files = np.array(index.split_files)
    own = np.ones(len(files), np.bool_) if split is None else files == files[split]
    within = own[index.item_splits]  # VOC's splits share a folder, and may overlap
    items = _rows(index.items["id"], [flag.item for flag in flags])
    images = np.array([flag.image for flag in flags], object)
    has_image = np.array(image_fingerprints(index, items.clip(0)), object) == images
    items[~(has_image & within[items])] = NOWHERE
    if index.pixels is None and (lost := items == NOWHERE).any():
        wanted = [names_in_split(workspace, split or 0, name, folder) for name in images[lost]]
        items[lost] = _renumbered(index, np.flatnonzero(within), wanted)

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


def _renumbered(index: Index, within: Rows, spellings: list[list[str]]) -> Rows:
    """Find images by their file names, of which each has a few, among some rows first."""
    names = index.items["file_name"]
    found = np.full(len(spellings), NOWHERE)
    for wanted in zip(*spellings, strict=True):
        places = _by_file_name(names.take(within), list(wanted))
        found = np.where(found == NOWHERE, np.append(within, NOWHERE)[places], found)
    # An image may go to another split. But where each numbers its own, that is another image.
    if (found == NOWHERE).any() and pc.count_distinct(names).as_py() == len(names):
        anywhere = _by_file_name(names, [own[0] for own in spellings])
        found = np.where(found == NOWHERE, anywhere, found)
    return found


def _by_file_name(column: pa.ChunkedArray, names: list[str]) -> Rows:
    uses = Counter(column.filter(pc.is_in(column, pa.array(names))).to_pylist())
    return np.where([uses[name] == 1 for name in names], _rows(column, names), NOWHERE)


def _by_box(index: Index, item: int, flag: Flag) -> int:
    if item == NOWHERE:
        return NOWHERE
    rows = index.objects_of(item)
    same = rows[np.array(box_fingerprints(index, rows), object) == flag.box]
    if flag.twins:  # only the ID tells them apart, which has its split before it or not
        old, ids = f"/{flag.object}", [f"/{index.object_id(row)}" for row in same]
        same = same[np.array([own.endswith(old) or old.endswith(own) for own in ids], np.bool_)]
    return int(same[0]) if len(same) == 1 else NOWHERE
