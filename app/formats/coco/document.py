"""A COCO file's top level, and its list of annotations as columns."""

import json
import mmap
import secrets
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec

from ...core.records import RecordWriter
from ...errors import DatasetError
from ...progress import Progress, part_of
from ...storage.image_files import ImageName
from ..text import MAX_TEXT_BYTES, check_size, decode_json, is_compressed, read_json
from .annotations import Annotation, columns_of
from .pieces import Batch, Pieces, first_key_in
from .reading import Reading
from .structs import Annotations, Document, Image

Entries = list[msgspec.Raw | Batch]  # of a list of annotations
_HEAD_BYTES = 32 << 10


def read_document(
    file: Path, records: RecordWriter, progress: Progress
) -> tuple[Document, Entries]:
    """Return the top level, and its annotations. Those in a batch are decoded and stored already.

    Raises:
        msgspec.ValidationError: The file is JSON, but not COCO's.
    """
    check_size(file, size := file.stat().st_size, MAX_TEXT_BYTES)
    if records.path and not is_compressed(file) and (pieces := Pieces.of(file)):
        offset = records.reserve(size)
        batches = pieces.decode(records.path, offset, progress)
        with suppress(DatasetError, msgspec.ValidationError):  # only the whole file tells where
            while batches:
                document, entries = _around(file, batches)
                listed = [each for each in entries if isinstance(each, Batch)]
                if len(listed) == len(batches):
                    for batch in batches:
                        batch.spans[...] += offset
                    return document, entries
                batches = listed
    document = read_json(file, Document)
    return document, list(document.annotations or [])


def _around(file: Path, batches: list[Batch]) -> tuple[Document, Entries]:
    """Decode the file with a mark in the place of each batch.

    If every mark then turns up in the list of annotations, the file is valid JSON, and the batches
    are that list's own.
    """
    secret = secrets.token_hex(8).encode()
    marks = {b'"%s-%d"' % (secret, number): batch for number, batch in enumerate(batches)}
    text, position = bytearray(), 0
    with file.open("rb") as stream:
        for mark, batch in marks.items():
            text += stream.read(batch.spans[0, 0] - position)
            text += mark
            position = stream.seek(batch.spans[-1, 1])
        text += stream.read()
    document = decode_json(text, file.name, Document)
    return document, [marks.get(bytes(raw), raw) for raw in document.annotations or []]


def read_annotations(
    reading: Reading, entries: Entries, key: str, progress: Progress
) -> Annotations:
    """Give the list named `key` its records' numbers, and decode and store what is in no batch."""
    parts: list[tuple[Any, ...]] = []
    first = reading.records.next_number
    total = sum(len(each.spans) if isinstance(each, Batch) else 1 for each in entries) or 1
    for entry in _stretches(entries):
        place = reading.records.next_number - first
        if isinstance(entry, Batch):
            own, number = Annotations(*entry.columns), reading.records.adopt(entry.spans)
            rotated = own.rotated_records + number
            parts.append(own._replace(records=own.records + number, rotated_records=rotated))
        else:
            part = part_of(progress, "", place / total, len(entry) / total)
            chunks = reading.chunks(entry, Annotation, key, place, part)
            parts += (columns_of(chunk.structs, chunk.records) for chunk in chunks)
    return Annotations.join(parts)


def _stretches(entries: Entries) -> Iterator[Batch | list[msgspec.Raw]]:
    """Yield each batch, and the records between batches as lists: an empty one if there is none."""
    for kind, alike in groupby(entries, type) if entries else [(msgspec.Raw, iter(entries))]:
        listed: list[Any] = list(alike)
        yield from listed if kind is Batch else [listed]


def first_names(file: Path) -> list[ImageName]:
    """Return the names of the first images, from the start of their list alone."""
    names, decode = [], json.JSONDecoder().raw_decode
    with suppress(ValueError, RecursionError, msgspec.ValidationError), file.open("rb") as stream:
        with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as text:
            start = first.start(1) if (first := first_key_in(text, b"images")) else len(text)
            rest = text[start : start + _HEAD_BYTES].decode(errors="ignore")
        while True:  # until the list or the text ends
            record, end = decode(rest)
            image = msgspec.convert(record, Image, strict=False)
            names.append(ImageName(image.file_name, image.coco_url))
            rest = rest[end:].lstrip(", \t\r\n")
    return names
