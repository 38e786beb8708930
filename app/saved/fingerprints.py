"""What a flag records of its image and its object, and how they are found again by it."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.index import Index
from ..core.splits import RowMask, Rows
from ..errors import DatasetError
from ..workspace import Workspace
from .schema import Flag

NOWHERE = -1
_HAS_DUPLICATE = "duplicate"  # stands for a checksum, and equals no image's
_ADDED = "added"  # stands for the box of an object that an edit made, whose ID is never reused
_MAX_CHECKSUMS = 5_000  # in one act of flagging. With more images, no file is read
_MAX_CANDIDATES = 16
_SUMMED_BYTES = 4096
_MISSING_IMAGE_SIDE = 640  # YOLO's boxes are scaled to this while their image is not found


def image_fingerprints(index: Index, items: Rows) -> list[str]:
    """Return each image's file name, or a checksum of its pixels where it has no file."""
    if index.pixels is not None:
        return [f"pixels {zlib.crc32(index.pixels[item].tobytes()):08x}" for item in items]
    return list(index.items["file_name"].take(items).fill_null("").to_pylist())


def box_fingerprints(index: Index, objects: Rows) -> list[str]:
    """Return each object's box in the source as text, with all its digits."""
    if index.origin:
        rows = index.origin.objects[objects]
        own = iter(box_fingerprints(index.origin.index, rows[rows >= 0]))
        return [next(own) if row >= 0 else _ADDED for row in rows.tolist()]
    return [",".join(map(repr, box)) for box in index.boxes_xywh[objects].tolist()]


def twin_counts(index: Index, objects: Rows) -> list[int]:
    """Count for each object the others in its image that have the same box."""
    if index.origin:
        rows = index.origin.objects[objects]
        own = iter(twin_counts(index.origin.index, rows[rows >= 0]))
        return [next(own) if row >= 0 else 0 for row in rows.tolist()]

    def keys(rows: Rows) -> list[tuple[int, str]]:
        items = index.object_items[rows].tolist()
        return list(zip(items, box_fingerprints(index, rows), strict=True))

    counts = Counter(keys(index.objects_of_all(np.unique(index.object_items[objects]))))
    return [counts[key] - 1 for key in keys(objects)]


def checksum(workspace: Workspace, item: int) -> str:
    """Return a checksum of an image's file or pixels, or "" if they are not on this machine."""
    if workspace.index.pixels is not None:
        return image_fingerprints(workspace.index, np.array([item]))[0]
    if workspace.pixel_source.is_remote:
        return ""
    try:
        file = workspace.pixel_source.file(item)
        with file.open() as stream:
            stream.seek(max(0, (file.size or 0) - _SUMMED_BYTES) // 2)
            return f"{file.size} {zlib.crc32(stream.read(_SUMMED_BYTES)):08x}"
    except (DatasetError, OSError):
        return ""


def flag_checksums(workspace: Workspace, items: Rows) -> list[str]:
    """Return the checksums by which flags follow these images into another folder.

    The flag of a duplicate must not pass to the other image when the duplicate is deleted.
    """
    if workspace.index.origin:
        return flag_checksums(workspace.unedited, workspace.index.origin.items[items])
    rows = np.unique(items)
    if len(rows) > _MAX_CHECKSUMS or workspace.index.pixels is not None:
        return [""] * len(items)
    names = image_fingerprints(workspace.index, rows)
    by_name, checksum_of = ImagesByName(workspace, names), cache(partial(checksum, workspace))
    found = {}
    for row, name in zip(rows.tolist(), names, strict=True):
        others = (checksum_of(other) for other in by_name.candidates(name) if other != row)
        found[row] = _HAS_DUPLICATE if (own := checksum_of(row)) and own in others else own
    return [found[item] for item in items.tolist()]


class ImagesByName:
    """Finds the images that have some file names, in any folder and with any ending."""

    def __init__(self, workspace: Workspace, names: Iterable[str]) -> None:
        self._stems, *label_stems = workspace.cache.get(("stems",), lambda _: _stems_of(workspace))
        wanted = pc.unique(_stems(pa.array(list(names), pa.string())))
        self._rows: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
        for stems in (self._stems, *label_stems):
            rows = pc.indices_nonzero(pc.is_in(stems, wanted))
            paths = image_fingerprints(workspace.index, rows.to_numpy())
            for row, path, stem in zip(
                rows.to_pylist(), paths, stems.take(rows).to_pylist(), strict=True
            ):
                for tail in _tails(path, stem):
                    self._rows[tail].append(row)

    def candidates(self, name: str) -> list[int]:
        """Return a few rows. Those whose path has most folders in common with it come first."""
        file = name.replace("\\", "/").rpartition("/")[2]
        tails = _tails(name, file.rpartition(".")[0] or file) if name else []
        rows = (row for tail in tails for row in self._rows.get(tail, [])[:_MAX_CANDIDATES])
        return list(dict.fromkeys(rows))[:_MAX_CANDIDATES]

    @cached_property
    def are_distinct(self) -> bool:
        """Whether a name alone tells an image. It does not where each folder numbers its own."""
        return bool(pc.count_distinct(self._stems).as_py() > 0.9 * len(self._stems))


def _stems_of(workspace: Workspace) -> list[pa.Array]:
    """Version 0.1.0 named a YOLO image after its label file, where their spellings differ."""
    columns = ["file_name", "annotation_file"] if workspace.format == "yolo" else ["file_name"]
    return [_stems(workspace.index.items[name].combine_chunks()) for name in columns]


def _stems(paths: pa.Array) -> pa.Array:
    files = pc.replace_substring_regex(paths.cast(pa.string()), r"^.*[/\\]", "")
    return pc.replace_substring_regex(files, r"(.)\.[^.]*$", r"\1")


def _tails(path: str, stem: str) -> list[tuple[str, ...]]:
    parts = (*path.replace("\\", "/").split("/")[:-1], stem)
    return [parts[start:] for start in range(len(parts))]


def locate(workspace: Workspace, flags: Sequence[Flag], split: int | None) -> tuple[Rows, Rows]:
    """Return each flag's item and object. An orphan has neither, and an image's flag no object.

    IDs count only while the file name and the box agree with them.

    Args:
        split: The split in which the flags were set, if that is known.
    """
    index = workspace.index
    if not flags:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    files = np.array(index.split_files)  # VOC's splits share a folder, and may overlap
    split_mask = np.ones(len(files), np.bool_) if split is None else files == files[split]
    item_mask = split_mask[index.item_splits]
    items = _rows(index.items["id"], [flag.item for flag in flags])
    images = np.array([flag.image for flag in flags], object)
    has_image = np.array(image_fingerprints(index, items.clip(0)), object) == images
    items[~(has_image & item_mask[items])] = NOWHERE
    if index.pixels is None and len(lost := np.flatnonzero(items == NOWHERE)):
        items[lost] = _by_file_name(workspace, [flags[k] for k in lost.tolist()], item_mask)

    objects = np.full(len(flags), NOWHERE)
    places = [place for place, flag in enumerate(flags) if flag.object is not None]
    if places and len(index.objects):
        rows = _rows(index.objects["id"], [flags[place].object for place in places])
        in_image = (rows >= 0) & (index.object_items[rows] == items[places])
        for place, row, is_there, box in zip(
            places, rows, in_image, box_fingerprints(index, rows), strict=True
        ):
            is_same = is_there and box == flags[place].box
            objects[place] = row if is_same else _by_box(index, items[place], flags[place])
    items[[place for place in places if objects[place] == NOWHERE]] = NOWHERE
    return items, objects


def after_edits(
    index: Index, flags: Sequence[Flag], items: Rows, objects: Rows
) -> tuple[Rows, Rows, RowMask]:
    """Take the rows that `locate` found in the source. Those of added objects are found here.

    Returns:
        The edited items and objects, and a mask of the flags whose image or object is not removed.
    """
    assert index.origin
    new_items, new_objects = index.origin.new_items[items], index.origin.new_objects[objects]
    kept = ((items < 0) | (new_items >= 0)) & ((objects < 0) | (new_objects >= 0))
    if added := [place for place, flag in enumerate(flags) if flag.box == _ADDED]:
        new_objects[added] = _rows(index.objects["id"], [flags[place].object for place in added])
        new_items[added] = np.append(index.object_items, NOWHERE)[new_objects[added]]
    return new_items, new_objects, kept


def _rows(column: pa.ChunkedArray, wanted: Sequence[str | None]) -> Rows:
    """Return the first row of each value. Only the wanted values are hashed, not the column's."""
    values = pa.array(wanted, pa.string())
    rows = np.flatnonzero(pc.is_in(column, values).to_numpy())
    places = pc.index_in(values, column.take(rows).combine_chunks().cast(pa.string()))
    return np.asarray(np.append(rows, NOWHERE)[places.fill_null(-1).to_numpy()])


def _by_file_name(workspace: Workspace, flags: list[Flag], item_mask: RowMask) -> list[int]:
    """Find images that have new IDs in the split of `item_mask`, or that were moved."""
    by_name = ImagesByName(workspace, (flag.image for flag in flags))
    names = workspace.index.items["file_name"]

    @cache
    def find(name: str, stored_checksum: str) -> int:
        rows = by_name.candidates(name)
        # The path `val/cat/1.jpg` is `cat/1.jpg` when that split is opened alone.
        paths = {row: f"/{names[row].as_py()}" for row in rows if item_mask[row]}
        same = [row for row, path in paths.items() if path == f"/{name}"] or [
            row for row, path in paths.items() if _has_same_end(path, f"/{name}")
        ]
        if len(same) != 1 and stored_checksum:
            same = [row for row in rows if checksum(workspace, row) == stored_checksum]
        elif not same and by_name.are_distinct:
            same = rows
        elif not same and workspace.format == "yolo":  # by its label file's name
            same = list(paths)
        return same[0] if len(same) == 1 else NOWHERE

    return [find(flag.image, flag.checksum) for flag in flags]


def _has_same_end(one: str, other: str) -> bool:
    return one.endswith(other) or other.endswith(one)


def _by_box(index: Index, item: int, flag: Flag) -> int:
    if item == NOWHERE:
        return NOWHERE
    rows = index.objects_of(item)
    same = rows[np.array(box_fingerprints(index, rows), object) == flag.box]
    if not len(same) and flag.box and index.format == "yolo":
        scaled = index.boxes_xywh[rows] / np.tile(index.sizes_wh[item], 2) * _MISSING_IMAGE_SIDE
        with suppress(ValueError):  # an imported box may be any text
            same = rows[np.isclose(scaled, np.array(flag.box.split(","), float)).all(axis=1)]
    if flag.twins:  # only the ID tells them apart, and it may have its split in front
        same = same[[_has_same_end(f"/{index.object_id(row)}", f"/{flag.object}") for row in same]]
    return int(same[0]) if len(same) == 1 else NOWHERE
