"""What an edit records of its targets, and how they are found again after the source changes.

An image is known by its split, file name, size and label. An object is known by its image, box,
area and category. Identical ones also have their number and their place among each other, so the
removal of a duplicate never passes to the one that is left. What is not found is a conflict.
"""

import zlib
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..core.index import Index, whole
from ..core.splits import Rows
from ..saved.fingerprints import image_fingerprints, locate
from ..saved.schema import Flag
from ..workspace import Workspace
from .schema import Edit, Step, Targets

CONFLICT, ELSEWHERE, ADDED = -1, -2, -3  # in place of a row. `ELSEWHERE`: its split is not open
_MAX_UNPACKED_BYTES = 1 << 30
_NO_FILE = "none"  # equals no file's checksum, so that an image is never found by its stem alone

Hashes = NDArray[np.uint64]


class _Fingerprints(msgspec.Struct, array_like=True):
    ids: list[str]  # of each image that holds a target
    names: list[str]
    splits: list[int]
    image_hashes: list[int]
    owners: bytes  # for each target, its place among those images
    hashes: bytes  # for each target that is an object


def _packed(rows: Rows) -> bytes:
    return zlib.compress(np.diff(rows, prepend=0).astype("<i4").tobytes(), 1)


def _inflated(packed: bytes) -> bytes:
    return zlib.decompressobj().decompress(packed, _MAX_UNPACKED_BYTES)


def _unpacked(packed: bytes) -> Rows:
    return np.frombuffer(_inflated(packed), "<i4").cumsum(dtype=np.int32)


def _fingerprints(targets: Targets) -> _Fingerprints:
    return msgspec.msgpack.decode(_inflated(targets.fingerprints), type=_Fingerprints)


def _mixed(*columns: NDArray[Any]) -> Hashes:
    """Hash each row of some columns of 64 bits."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes ^= np.ascontiguousarray(column).view(np.uint64)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes


def _among_twins(hashes: Hashes, groups: NDArray[Any]) -> NDArray[np.uint32]:
    """Mix into each hash how many in its group are equal, and which of them it is."""
    keys = _mixed(hashes, groups.astype(np.int64))
    ordered = np.sort(keys)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    twins = np.flatnonzero(np.isin(keys, repeated, kind="sort"))  # numpy 2.0's table overflows
    twins = twins[np.argsort(keys[twins], kind="stable")]
    _, starts, counts = np.unique(keys[twins], return_index=True, return_counts=True)
    places = np.arange(len(twins)) - starts.repeat(counts)
    hashes[twins] = _mixed(hashes[twins], places, counts.repeat(counts))
    return (hashes >> np.uint64(32)).astype(np.uint32)


def _label_hashes(index: Index, rows: Rows) -> NDArray[np.int64]:
    return np.array([*(zlib.crc32(name.encode()) for name in index.category_names), 0])[rows]


def _image_hashes(workspace: Workspace) -> NDArray[np.uint32]:
    def compute(_: object) -> NDArray[np.uint32]:
        index = workspace.index
        groups = np.arange(len(index.items))
        if index.pixels is None:
            names = whole(index.items, "file_name").fill_null("").dictionary_encode()
            groups = names.indices.to_numpy().astype(np.int64) << 16 | index.item_splits
        columns = *index.sizes_wh.T.astype(np.int64), _label_hashes(index, index.item_categories)
        return _among_twins(_mixed(*columns), groups)

    return workspace.cache.get("image hashes", compute)


def _object_hashes(index: Index, items: Rows) -> tuple[Rows, NDArray[np.uint32]]:
    """Return all the objects of some images, whose rows must rise, and the hash of each."""
    rows = index.objects_of_all(items)
    columns = *index.boxes_xywh.take(rows, axis=0).T, index.areas[rows].astype(np.float64)
    labels = _label_hashes(index, index.object_categories[rows]) * 2 + index.crowd[rows]
    return rows, _among_twins(_mixed(*columns, labels), index.object_items[rows])


def pack_targets(workspace: Workspace, rows: Rows, of_objects: bool) -> Targets:
    """Record rows of a workspace, which may be edited, by what they are in its source."""
    source, origin = workspace.unedited, workspace.index.origin
    index, added = source.index, list[int]()
    if origin:
        added = rows[origin.objects[rows] < 0].tolist() if of_objects else []
        rows = (origin.objects if of_objects else origin.items)[rows]
    own = rows[rows >= 0]
    items, owners = np.unique(index.object_items[own] if of_objects else own, return_inverse=True)
    hashes = b""
    if of_objects:
        every, found = _object_hashes(index, items)
        hashes = found[np.searchsorted(every, own)].astype("<u4").tobytes()
    fingerprints = _Fingerprints(
        ids=index.items["id"].take(items).to_pylist(),
        names=image_fingerprints(index, items),
        splits=index.item_splits[items].tolist(),
        image_hashes=_image_hashes(source)[items].tolist(),
        owners=_packed(owners),
        hashes=hashes,
    )
    packed = zlib.compress(msgspec.msgpack.encode(fingerprints), 1)
    ids = list(map(workspace.index.object_id, added))
    return Targets(of_objects, len(rows), index.version, _packed(rows), packed, ids)


def find_targets(source: Workspace, targets: Targets, splits: Sequence[int]) -> Rows:
    """Return each target's row in the source, or else `CONFLICT`, `ELSEWHERE` or `ADDED`.

    Args:
        splits: For each split of the edit's time, the open one, or else `CONFLICT` or `ELSEWHERE`.
    """
    index, rows = source.index, _unpacked(targets.rows)
    count = len(index.objects if targets.of_objects else index.items)
    if targets.version == index.version and min(splits) >= 0 and rows.max(initial=-1) < count:
        return np.where(rows < 0, ADDED, rows)

    stored = _fingerprints(targets)
    numbers = np.array(splits)[stored.splits]
    items = numbers.copy()
    for number in np.unique(numbers[numbers >= 0]).tolist():
        places = np.flatnonzero(numbers == number).tolist()
        as_flags = [
            Flag("", stored.ids[k], None, "", "", stored.names[k], None, 0, "", _NO_FILE)
            for k in places
        ]
        items[places] = locate(source, as_flags, number)[0]
    is_same = _image_hashes(source)[items.clip(0)] == np.array(stored.image_hashes, np.uint32)
    items[(items >= 0) & ~is_same] = CONFLICT
    found = items[_unpacked(stored.owners)]
    if targets.of_objects:
        every, hashes = _object_hashes(index, np.unique(items[items >= 0]))
        keys = index.object_items[every].astype(np.int64) << 32 | hashes
        wanted = found.astype(np.int64) << 32 | np.frombuffer(stored.hashes, "<u4")
        order = np.argsort(keys)
        places = np.append(order, len(keys))[np.searchsorted(keys, wanted, sorter=order)]
        is_there = np.append(keys, -1)[places] == wanted
        found = np.where(is_there, np.append(every, CONFLICT)[places], np.minimum(found, CONFLICT))
    result = np.full(len(rows), ADDED, np.int32)
    result[rows >= 0] = found
    return result


def image_names(targets: Targets, places: Rows) -> list[str]:
    """Return the file name, or else the ID, of the image that some targets had."""
    stored = _fingerprints(targets)
    own = np.cumsum(_unpacked(targets.rows) >= 0)[places] - 1
    return [
        stored.ids[k] if stored.names[k].startswith("pixels ") else stored.names[k]
        for k in _unpacked(stored.owners)[own].tolist()
    ]


def is_sound(edit: Edit) -> bool:
    """Whether an edit from an imported file can be unpacked, and its parts fit together."""
    return bool(edit.splits) and all(_is_whole(step, len(edit.splits)) for step in edit.steps)


def _is_whole(step: Step, splits: int) -> bool:
    if not (targets := step.targets):
        return bool(step.subject)
    has_boxes, adds = step.kind in ("box", "add"), step.kind == "add"
    return (
        len(step.boxes) == targets.count * has_boxes
        and len(step.ids) == targets.count * adds
        and len(step.members) in (0, targets.count)
        and bool(step.category) == (adds or step.kind == "relabel")
        and (
            step.kind in ("relabel", "remove")
            or targets.of_objects == (step.kind in ("box", "clip"))
        )
        and _unpacks(targets, splits)
    )


def _unpacks(targets: Targets, splits: int) -> bool:
    try:
        rows, stored = _unpacked(targets.rows), _fingerprints(targets)
        owners = _unpacked(stored.owners)
    except (zlib.error, ValueError):
        return False
    images = {len(each) for each in (stored.ids, stored.names, stored.splits, stored.image_hashes)}
    return (
        len(rows) == targets.count == len(owners) + len(targets.added)
        and (targets.of_objects or not targets.added)
        and np.count_nonzero(rows >= 0) == len(owners)
        and len(stored.hashes) == 4 * len(owners) * targets.of_objects
        and len(images) == 1
        and all(0 <= each < splits for each in stored.splits)
        and all(0 <= each < 1 << 32 for each in stored.image_hashes)
        and bool(((owners >= 0) & (owners < len(stored.ids))).all())
    )
