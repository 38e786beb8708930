"""The records of each list in a subset's files, made as they are written."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow.compute as pc

from ...core.index import Index, column
from ...core.splits import Rows
from .draft import Draft, Part
from .files import CAPTIONS, INSTANCES, KEYPOINTS, PANOPTIC


@dataclass(frozen=True)
class Listing:
    """One split's share of a JSON list, whose records are made one at a time."""

    keys: Rows
    text: Callable[[int], bytes]  # of the record for a key
    bare_non_finite: bool  # see `Header`


def images(draft: Draft, part: Part) -> Listing:
    """List the selected images' records."""
    records = column(draft.selection.index.items, "record")[part.items]
    return Listing(records, draft.record, part.header.bare_non_finite)


def annotations(draft: Draft, part: Part, kind: str, with_masks: bool = False) -> Listing:
    """List the selected annotations of one kind.

    `with_masks` puts each panoptic segment's mask into its record, for an export without PNGs.
    """
    index, bare = draft.selection.index, part.header.bare_non_finite
    if kind == INSTANCES:
        return Listing(column(index.objects, "record")[part.objects], draft.record, bare)
    if kind == PANOPTIC:
        return _panoptic(draft, part, with_masks)
    if kind == KEYPOINTS:
        records = index.objects["pose_record"].take(part.objects).drop_null()
    else:
        records = pc.list_flatten(index.items["caption_records"].take(part.items))
    return Listing(np.sort(records.to_numpy()), draft.record, kind == KEYPOINTS)


def companions(draft: Draft, part: Part) -> list[str]:
    """Return the kinds that were joined onto the part, and of which something is selected."""
    kinds = (kind for kind in (KEYPOINTS, CAPTIONS) if kind != part.kind)
    return [kind for kind in kinds if len(annotations(draft, part, kind).keys)]


def _panoptic(draft: Draft, part: Part, with_masks: bool) -> Listing:
    index, selected = draft.selection.index, draft.selection.object_mask
    records, numbers = index.items["segments_record"], column(index.objects, "record")

    def segment(row: int) -> msgspec.Raw:
        mask = index.read_mask(row).mask if with_masks else None
        more = {"segmentation": mask.rle} if mask else {}
        return msgspec.Raw(draft.record(int(numbers[row]), **more))

    def text(item: int) -> bytes:
        segments = [segment(row) for row in index.objects_of(item).tolist() if selected[row]]
        return draft.record(records[item].as_py(), segments_info=segments)

    annotated = part.items[records.take(part.items).is_valid().to_numpy()]
    return Listing(annotated, text, part.header.bare_non_finite)


def posed_categories(index: Index, listed: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return those of the listed categories that have keypoints, with names and skeletons."""
    posed = [row for row in index.categories.to_pylist() if row["keypoints"]]
    by_name, by_id = ({row[key]: row for row in posed} for key in ("source_name", "id"))
    rows = [
        by_name.get(str(entry["name"])) if entry.get("name") else by_id.get(str(entry["id"]))
        for entry in listed
    ]
    return [
        entry | {"keypoints": row["keypoints"], "skeleton": np.add(row["skeleton"], 1).tolist()}
        for entry, row in zip(listed, rows, strict=True)
        if row
    ]
