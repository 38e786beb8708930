"""A selection as COCO files. Records are copied as the source wrote them, wherever they can be."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...dataset.dataset import Dataset
from ...dataset.ids import repeated
from ...dataset.index import column
from ...dataset.source import Progress, Subset
from ...dataset.splits import Rows
from ...errors import DatasetError
from ...words import counted
from ..naming import portable, split_in
from ..shared_names import without_local_paths, zip_names
from ..text import unquote_non_finite
from .header import Header, headers_clash, joined_fields, read_header
from .reader import AnnotationFile

_CHUNK = 4096
_MISSING_SHOWN = 5

_Changes = dict[int, dict[str, object]]  # by record


@dataclass(frozen=True)
class _Part:
    """What is selected of one split."""

    file: AnnotationFile
    header: Header
    items: Rows
    objects: Rows


@dataclass
class _Draft:
    """A subset under way, with the fields in which it departs from the source."""

    data: Dataset
    progress: Progress
    changes: _Changes = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def change(self, table: pa.Table, rows: Rows, key: str, values: Iterable[object]) -> None:
        for record, value in zip(column(table, "record")[rows].tolist(), values, strict=True):
            self.changes.setdefault(record, {})[key] = value


def as_json(files: Sequence[AnnotationFile], data: Dataset, progress: Progress) -> Subset:
    parts, draft = _parts(files, data, progress), _mended(data, progress)
    rows = data.selection.items
    _rename(draft, rows, without_local_paths(data.index.items["file_name"].take(rows)))
    if not _clash(data, parts):
        return Subset({"": _document(draft, parts)}, draft.notes)
    draft.notes.append(
        "The splits use the same IDs for different things, so each has its own file."
    )
    documents = {portable(part.file.split): _document(draft, [part]) for part in parts}
    return Subset(documents, draft.notes)


def as_folder(files: Sequence[AnnotationFile], data: Dataset, progress: Progress) -> Subset:
    parts, draft = _parts(files, data, progress), _mended(data, progress)
    # In annotations/, only a usual name tells one split's file from an alternative to another's.
    usual = len(parts) == 1 or all(split_in(part.file.split) for part in parts)
    documents: dict[str, Iterable[bytes]] = {}
    pictures: dict[str, Path] = {}
    missing = []
    for part in parts:
        folder = _folder_name(part.file)
        names = zip_names(data.index.items.select(["file_name", "url"]).take(part.items))
        _rename(draft, part.items, pa.array(names, pa.string()))
        for done, (row, name) in enumerate(zip(part.items.tolist(), names, strict=True)):
            progress("finding pictures", done / len(names))
            try:
                pictures[f"{folder}/{name}"] = data.pictures.file(row)
            except DatasetError:
                missing.append(name)
        place = f"annotations/instances_{folder}" if usual else f"{folder}/_annotations.coco"
        documents[f"{place}.json"] = _document(draft, [part])
    if not pictures:
        raise DatasetError(
            f"{data.name}: none of the selected pictures was found. Give their folder with "
            "--images, or export the annotations alone as .json."
        )
    if missing:
        shown = ", ".join(missing[:_MISSING_SHOWN]) + " and more" * (len(missing) > _MISSING_SHOWN)
        draft.notes.append(
            f"{counted(len(missing), 'picture')} could not be found ({shown}). "
            "The annotations are kept."
        )
    return Subset({**documents, **pictures}, draft.notes)


def _parts(files: Sequence[AnnotationFile], data: Dataset, progress: Progress) -> list[_Part]:
    index, items = data.index, data.selection.items
    objects = np.flatnonzero(data.selection.object_flags)
    objects = objects[np.argsort(column(index.objects, "record")[objects])]  # as in the source
    object_splits = index.item_splits[index.object_items[objects]]
    parts = []
    for split, file in enumerate(files):
        if len(own := items[index.item_splits[items] == split]):
            progress(f"reading {file.path.name}", 0)
            parts.append(
                _Part(file, read_header(file.path, data), own, objects[object_splits == split])
            )
    return parts


def _folder_name(file: AnnotationFile) -> str:
    """`val2017` keeps its year, which training configs spell out."""
    dated = re.fullmatch(rf"instances_({re.escape(file.split)}\d{{4}})", file.path.stem)
    return portable(dated[1] if dated else file.split)


def _clash(data: Dataset, parts: Sequence[_Part]) -> bool:
    if len(parts) == 1:
        return False
    for table, rows in (
        (data.index.items, [part.items for part in parts]),
        (data.index.objects, [part.objects for part in parts]),
    ):
        ids = pa.concat_arrays([pc.unique(table["source_id"].take(own)) for own in rows])
        if repeated(ids).any():
            return True
    return headers_clash([part.header for part in parts])


def _mended(data: Dataset, progress: Progress) -> _Draft:
    """Fill in the fields without which pycocotools loads nothing."""
    index, selection, draft = data.index, data.selection, _Draft(data, progress)
    objects = np.flatnonzero(selection.object_flags)
    for table, rows, noun in (
        (index.items, selection.items, "image"),
        (index.objects, objects, "annotation"),
    ):
        ids = table["source_id"]
        if len(without := rows[ids.take(rows).is_null().to_numpy()]):
            numbers = ids.filter(pc.match_substring_regex(ids, r"^[0-9]{1,18}$")).cast(pa.int64())
            first = (pc.max(numbers).as_py() or 0) + 1
            draft.change(table, without, "id", range(first, first + len(without)))
            draft.notes.append(f"{counted(len(without), noun)} had no ID, and now has a new one.")
    unnamed = pc.index(index.categories["name"], "unknown category null").as_py()
    rows = objects[index.object_categories[objects] == unnamed]
    draft.change(index.objects, rows, "category_id", [None] * len(rows))
    faults = index.findings.filter(pc.field("code") == "repeated-object-id")["object"]
    if len(faults) and pc.any(pc.is_in(faults, index.objects["id"].take(objects))).as_py():
        draft.notes.append(
            "Some annotations share an ID, as in the source. pycocotools keeps the last of each."
        )
    return draft


def _rename(draft: _Draft, rows: Rows, names: pa.Array) -> None:
    items = draft.data.index.items
    same = pc.equal(items["file_name"].take(rows).fill_null(""), names.fill_null(""))
    if len(places := np.flatnonzero(~np.asarray(same))):
        draft.change(items, rows[places], "file_name", names.take(places).to_pylist())
        draft.notes.append(
            f'{counted(len(places), "image")} got a new "file_name", which holds on any machine.'
        )


def _document(draft: _Draft, parts: Sequence[_Part]) -> Iterator[bytes]:
    index = draft.data.index
    fields = joined_fields({part.file.split: part.header for part in parts})
    yield json.dumps(fields).encode().removesuffix(b"}")
    for key, table, rows in (
        ("images", index.items, [part.items for part in parts]),
        ("annotations", index.objects, [part.objects for part in parts]),
    ):
        yield f',\n"{key}": ['.encode()
        done, total = 0, sum(map(len, rows))
        for part, own in zip(parts, rows, strict=True):
            for start in range(0, len(own), _CHUNK):
                draft.progress(f"writing {key}", done / total)
                numbers = column(table, "record")[own[start : start + _CHUNK]].tolist()
                text = b",\n".join(_changed(index.record(n), draft.changes.get(n)) for n in numbers)
                yield b",\n" if done else b"\n"
                yield _ascii(unquote_non_finite(text) if part.header.bare_non_finite else text)
                done += len(numbers)
        yield b"\n]"
    yield b"}\n"


def _changed(record: bytes, changes: Mapping[str, Any] | None) -> bytes:
    if not changes:
        return record
    return msgspec.json.encode(
        {**msgspec.json.decode(record, type=dict[str, msgspec.Raw]), **changes}
    )


def _ascii(text: bytes) -> bytes:
    """pycocotools reads a file in the system's encoding, which need not be UTF-8."""
    if text.isascii():
        return text
    return re.sub(r"[^\x00-\x7f]+", lambda run: json.dumps(run[0])[1:-1], text.decode()).encode()
