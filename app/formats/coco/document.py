"""A COCO file's top level, and its lists of images and annotations as columns."""

import json
import mmap
import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import msgspec

from ...core.records import RecordWriter
from ...errors import DatasetError
from ...progress import Progress, no_progress, part_of
from ...storage.files import change_stamp
from ...storage.image_files import ImageName
from ..text import MAX_TEXT_BYTES, check_size, decode_json, is_compressed, read_json
from .pieces import OBJECTS, Batch, Kind, Pieces, first_key_in
from .reading import Reading
from .structs import Annotations, Document, Image, Images, image_columns

Entries = list[msgspec.Raw | Batch]  # of a list of images or annotations
_IMAGES = Kind("images", Image, "id", image_columns)
_KINDS = OBJECTS, _IMAGES
_HEAD_BYTES = 32 << 10


def read_document(
    file: Path, records: RecordWriter, progress: Progress
) -> tuple[Document, Entries, Entries]:
    """Return the top level, its images and its annotations. A batch is decoded and stored already.

    Raises:
        msgspec.ValidationError: The file is JSON, but not COCO's.
    """
    check_size(file, (status := file.stat()).st_size, MAX_TEXT_BYTES)
    if records.snapshot_of and not is_compressed(file) and (lists := Pieces.of(file, _KINDS)):
        batches = _decoded(lists, progress)
        with suppress(DatasetError, msgspec.ValidationError):  # only the whole file tells where
            while batches:
                document, images, annotations = _around(file, batches)
                listed = [each for each in images + annotations if isinstance(each, Batch)]
                if len(listed) == len(batches):
                    offset = records.include(file, change_stamp(status))
                    for batch in batches:
                        batch.spans[...] += offset
                    return document, images, annotations
                batches = listed
    else:
        progress("", 0)
    document = read_json(file, Document)
    return document, list(document.images), list(document.annotations or [])


def _decoded(lists: list[Pieces], progress: Progress) -> list[Batch]:
    """Further processes start on the first list while this one decodes any other."""
    with lists[0].shared() as finish:
        progress("", 0)
        own = (each.decode(range(len(each.cuts) - 1)) for each in lists[1:])
        return [*chain(*own), *finish(progress)]


def _around(file: Path, batches: list[Batch]) -> tuple[Document, Entries, Entries]:
    """Decode the file with a mark in the place of each batch.

    If every mark then turns up in its batch's list, the file is valid JSON, and the batches are
    those lists' own.
    """
    secret, in_order = secrets.token_hex(8).encode(), sorted(batches, key=lambda b: b.spans[0, 0])
    marks = {(own.key, b'"%s-%d"' % (secret, number)): own for number, own in enumerate(in_order)}
    text, position = bytearray(), 0
    with file.open("rb") as stream:
        for (_, mark), batch in marks.items():
            text += stream.read(batch.spans[0, 0] - position)
            text += mark
            position = stream.seek(batch.spans[-1, 1])
        text += stream.read()
    document = decode_json(text, file.name, Document)

    def entries(key: str) -> Entries:
        return [marks.get((key, bytes(raw)), raw) for raw in getattr(document, key) or []]

    return document, entries(_IMAGES.key), entries(OBJECTS.key)


def read_images(reading: Reading, entries: Entries) -> Images:
    return Images.join(_parts(reading, entries, _IMAGES, Images._fields, no_progress))


def read_annotations(
    reading: Reading, entries: Entries, key: str, progress: Progress
) -> Annotations:
    """`key` is what findings call the list."""
    kind = OBJECTS._replace(key=key)
    return Annotations.join(_parts(reading, entries, kind, Annotations._fields, progress))


def _parts(
    reading: Reading, entries: Entries, kind: Kind, names: Sequence[str], progress: Progress
) -> Iterator[tuple[Any, ...]]:
    """Give a list its records' numbers, and decode and store what is in no batch."""
    first = reading.records.next_number
    total = sum(len(each.spans) if isinstance(each, Batch) else 1 for each in entries) or 1
    for entry in _stretches(entries):
        place = reading.records.next_number - first
        if isinstance(entry, Batch):
            number, columns = (
                reading.records.adopt(entry.spans),
                zip(names, entry.columns, strict=True),
            )
            yield tuple(own + number if name.endswith("records") else own for name, own in columns)
        else:
            part = part_of(progress, "", place / total, len(entry) / total)
            chunks = reading.chunks(entry, kind.struct, kind.key, place, part)
            yield from (kind.columns_of(chunk.structs, chunk.records) for chunk in chunks)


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
            start = first.start(1) if (first := first_key_in(text, "images")) else len(text)
            rest = text[start : start + _HEAD_BYTES].decode(errors="ignore")
        while True:  # until the list or the text ends
            record, end = decode(rest)
            image = msgspec.convert(record, Image, strict=False)
            names.append(ImageName(image.file_name, image.coco_url))
            rest = rest[end:].lstrip(", \t\r\n")
    return names
