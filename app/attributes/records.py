"""The attributes in a dataset's own records: each key that its format does not define.

Reading all the records takes seconds in a large dataset. So it is done only when an attribute is
asked for, and the columns are then kept on disk.
"""

from array import array
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from ..core.index import Index, column
from ..core.index_cache import map_table, write_table
from ..core.records import decode_any
from ..core.splits import Rows
from ..progress import Progress
from ..storage.cache import cache_folder, cached, digest
from ..workspace import Workspace
from .columns import (
    MAX_ATTRIBUTES,
    Column,
    Owner,
    clean_name,
    from_values,
    is_short_list,
    spread,
    typed,
)

_VERSION = 3  # raise it when the same records would give other columns
_CHUNK = 2048
_SAMPLED = 128  # records of images, and as many of objects
_MAX_DEPTH = 4

# The formats whose records can hold keys of the user's own, with the keys that are not such.
_STANDARD_KEYS: dict[str, dict[Owner, str]] = {
    "coco": {
        "object": "id image_id category_id bbox bbox_mode area iscrowd ignore segmentation "
        "keypoints num_keypoints corners",
        "image": "id file_name width height license coco_url flickr_url url path date_captured "
        "neg_category_ids not_exhaustive_category_ids",
    },
    "voc": {
        "object": "name bndbox robndbox corners polygon segmentation part point",
        "image": "folder filename path source owner size segmented",
    },
}
# In any format that is listed neither above nor here, a record's `attributes` holds them all.
_WITHOUT_ATTRIBUTES = (*("yolo", "mnist", "cifar10", "cifar100", "parquet", "folders", "arrays"),)
_OWNERS: tuple[Owner, ...] = ("object", "image")
# CVAT and others put the user's keys into one of these, which is then no part of the name.
_CONTAINERS = ("attributes", "metadata", "extra")

_decode_keys = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def sample_has_attributes(index: Index) -> bool | None:
    """Look at a few records from all through the dataset, which takes no time.

    Returns:
        None if they have no attribute, but there are other records that may have one.
    """
    is_whole = True
    for owner in () if index.format in _WITHOUT_ATTRIBUTES else _OWNERS:
        numbers, standard = _records_of(index, owner)
        is_whole &= len(numbers) < _SAMPLED
        for number in numbers[:: len(numbers) // _SAMPLED + 1].tolist():
            if _attributes_in(index.record(number), standard):
                return True
    return False if is_whole else None


def record_columns(workspace: Workspace, progress: Progress) -> tuple[list[Column], list[str]]:
    """Return the attributes of the objects and then of the images, with notices of any left out."""
    index, source = workspace.index, workspace.source
    if index.format in _WITHOUT_ATTRIBUTES:
        return [], []
    if workspace.original:
        columns, notices = record_columns(workspace.original, progress)
        return [each.after_edits(index) for each in columns], notices

    def build(folder: Path) -> None:
        for owner in _OWNERS:
            write_table(_read(index, owner, progress), folder / f"{owner}.arrow")

    tables = cached(
        cache_folder() / "attributes" / digest(source.path, source.images),
        digest(_VERSION, index.version),
        build,
        lambda folder: {owner: map_table(folder / f"{owner}.arrow") for owner in _OWNERS},
    )
    columns = [
        Column(name, owner, table[name].chunk(0))
        for owner, table in tables.items()
        for name in table.column_names
    ]
    notices = [
        f"The {owner}s' records have more than {MAX_ATTRIBUTES} keys of their own. The later ones, "
        f"such as {key.decode()[:80]!r}, are not attributes. To use one, join it as a table."
        for owner, table in tables.items()
        if (key := table.schema.metadata[b"left_out"])
    ]
    return columns, notices


def _records_of(index: Index, owner: Owner) -> tuple[Rows, frozenset[str] | None]:
    """Return the numbers of the images' or the objects' records, and any standard keys."""
    numbers = column(index.items if owner == "image" else index.objects, "record")
    keys = _STANDARD_KEYS.get(index.format)
    return numbers, frozenset(keys[owner].split()) if keys else None


def _read(index: Index, owner: Owner, progress: Progress) -> pa.Table:
    """Read all records. The table's metadata names the first key that is past the limit."""
    numbers, standard = _records_of(index, owner)
    # This decoder refuses any other key, so it passes over plain records without building them.
    keys = [(key, msgspec.Raw, msgspec.Raw()) for key in standard or ()]
    plain = msgspec.json.Decoder(
        msgspec.defstruct("Plain", keys, forbid_unknown_fields=True, gc=False)
    )
    found: dict[str, tuple[array[int], list[object]]] = {}  # the rows, and their values
    left_out = ""
    order = np.argsort(numbers, kind="stable")
    for start in range(0, len(order), _CHUNK):
        progress(f"reading the {owner}s' attributes", start / len(order))
        rows = order[start : start + _CHUNK]
        records = index.records.many(numbers[rows])
        if standard is None and not any(b'"attributes"' in record for record in records):
            continue
        with suppress(msgspec.DecodeError, RecursionError):
            plain.decode_lines(b"".join(records))
            continue
        for row, record in zip(rows.tolist(), records, strict=True):
            for name, value in _attributes_in(record, standard).items():
                if name not in found:
                    if len(found) == MAX_ATTRIBUTES:
                        left_out = left_out or name
                        continue
                    found[name] = array("q"), []
                own_rows, values = found[name]
                own_rows.append(row)
                values.append(value)
    columns = {
        name: spread(own, np.asarray(own_rows), len(numbers))
        for name, (own_rows, values) in found.items()
        if (own := typed(from_values(values))) is not None
    }
    return pa.table(columns, metadata={"left_out": left_out})


def _attributes_in(record: bytes, standard: frozenset[str] | None) -> dict[str, object]:
    try:
        keys = _decode_keys(record)
        own = (key for key in keys if (key not in standard if standard else key == "attributes"))
        extra = {key: decode_any(keys[key]) for key in own}
    except (msgspec.DecodeError, RecursionError):  # the reader has reported a bad record
        return {}
    found: dict[str, object] = {}
    for key, value in extra.items():
        if key in _CONTAINERS and isinstance(inner := _named(value), dict):
            for name, own in inner.items():
                _add(found, f"{key}.{name}" if name in extra else name, own)
        else:
            _add(found, key, value)
    return found


def _named(value: Any) -> Any:
    """In VOC's XML, CVAT writes each attribute as an `<attribute>` with `<name>` and `<value>`."""
    if isinstance(value, dict) and "attribute" not in value:
        return value
    listed = value["attribute"] if isinstance(value, dict) else value
    entries = listed if isinstance(listed, list) else [listed]
    if all(isinstance(each, dict) and each.keys() == {"name", "value"} for each in entries):
        return {str(each["name"]): each["value"] for each in entries}
    return value


def _add(found: dict[str, object], name: str, value: object, depth: int = 1) -> None:
    """Add a value, or else the values that are nested in it."""
    if isinstance(value, dict):
        for key, inner in value.items() if depth < _MAX_DEPTH else ():
            _add(found, f"{name}.{key}", inner, depth + 1)
    elif value not in (None, "", []) and (not isinstance(value, list) or is_short_list(value)):
        found[clean_name(name) or "unnamed"] = value
