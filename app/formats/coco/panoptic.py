"""A panoptic file's annotations: one for each image, with a PNG and a list of segments."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.ids import repeated
from ...core.records import RecordWriter
from ...core.splits import Finding, Objects, Rows
from .annotations import find_items
from .fields import Chunk, Ids, Panoptic, decode_chunks
from .images import Images


class _Segmented(msgspec.Struct, gc=False):
    segments_info: list[msgspec.Raw]


_segmented = msgspec.json.Decoder(_Segmented)


@dataclass(frozen=True)
class Segments:
    """The segments of all images, not yet decoded, each with the row of its image."""

    raws: list[msgspec.Raw]
    items: Rows  # for each


def list_segments(
    raws: Sequence[msgspec.Raw], images: Images, records: RecordWriter, findings: list[Finding]
) -> Segments:
    """Return every image's segments, and note its PNG among the items' details."""
    first = records.next_number
    listed = Chunk.join(decode_chunks(raws, Panoptic, "annotations", records, findings))
    image_ids = Ids.of(listed.values("image_id"))
    items = find_items(image_ids, images, findings)
    owned = np.full(len(images.ids.text), -1)  # each image's row in `listed`
    counts = np.zeros(len(items), np.int32)
    segments: list[msgspec.Raw] = []

    def leave_out(row: int, code: str, fault: str, remedy: str) -> None:
        message = f"The annotation of image {image_ids.shown(row)} is left out: {fault}. {remedy}"
        findings.append(Finding(code, "error", message, record=listed.records[row]))

    for row, item in enumerate(items.tolist()):
        if item < 0:
            remedy = 'Correct that image or "image_id".'
            leave_out(row, "unknown-image", 'no single entry of "images" has that ID', remedy)
        elif owned[item] >= 0:
            remedy = "Give each image one, with all its segments."
            leave_out(row, "repeated-segments", "the image has one already", remedy)
        else:
            try:
                own = _segmented.decode(raws[listed.records[row] - first]).segments_info
            except msgspec.DecodeError:
                leave_out(row, "bad-record", 'it has no list "segments_info"', "Add that.")
            else:
                owned[item], counts[row] = row, len(own)
                segments += own

    rows = pa.array(owned, mask=owned < 0)
    images.items.details |= {
        "segments_file": pa.array(listed.values("file_name"), pa.string()).take(rows),
        "segments_record": pa.array(listed.records, pa.int32()).take(rows),
    }
    return Segments(segments, np.repeat(items, counts))


def segment_ids(objects: Objects, images: Images) -> pa.Array:
    """Return the segments' IDs. One that several images use gets its image's too: `139/5`."""
    ids = objects.source_ids
    qualified = pc.binary_join_element_wise(images.ids.text.take(objects.items), ids, "/")
    return pc.if_else(repeated(ids), qualified, ids)
