"""Write a selection as COCO files. Records are copied from the source wherever possible."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.index import Index, column
from ...core.selection import Selection
from ...core.source import Subset
from ...core.splits import Rows
from ...core.tables import repeated
from ...errors import DatasetError
from ...progress import Progress
from ...storage.files import ImageFile
from ...words import counted, some_of
from ...workspace import Workspace
from ..export_names import (
    may_hold_paths,
    shared_file_note,
    without_local_paths,
    without_paths,
    zip_names,
)
from ..image_files import files_of
from ..naming import portable, split_in
from ..text import unquote_non_finite
from .files import (
    CAPTIONS,
    IMAGE_INFO,
    INSTANCES,
    KEYPOINTS,
    PANOPTIC,
    AnnotationFile,
    kind_of,
    subject_of,
)
from .header import Header, headers_clash, joined_fields, read_header

_Changes = dict[int, dict[str, object]]  # by record
_CHUNK = 1024
_PATHS_CUT = 'Local paths in fields such as "path" were cut to their last part.'


@dataclass(frozen=True)
class Part:
    """What is selected of one split."""

    file: AnnotationFile
    header: Header
    kind: str  # of its annotations: instances, panoptic or captions
    items: Rows
    objects: Rows


@dataclass
class Draft:
    """A subset under way, with the fields in which it departs from the source."""

    selection: Selection
    progress: Progress
    changes: _Changes = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def change(self, table: pa.Table, rows: Rows, key: str, values: Iterable[object]) -> None:
        """Set the field `key` in the records of these rows, to one value for each."""
        for record, value in zip(column(table, "record")[rows].tolist(), values, strict=True):
            self.changes.setdefault(record, {})[key] = value

    def record(self, number: int, **members: object) -> bytes:
        """Return a record's text, with its changes and any further members."""
        record = self.selection.index.record(number)
        changes = self.changes.get(number, {}) | members
        if not changes:
            return record
        return msgspec.json.encode(
            msgspec.json.decode(record, type=dict[str, msgspec.Raw]) | changes
        )


@dataclass(frozen=True)
class _RecordList:
    """One split's share of a JSON list, whose records are made one at a time."""

    keys: Rows
    text: Callable[[int], bytes]  # of the record for a key
    bare_non_finite: bool  # see `Header`


def as_json(files: Sequence[AnnotationFile], selection: Selection, progress: Progress) -> Subset:
    """Write a selection as one JSON file, or as one for each split where their IDs clash."""
    parts, draft = _selected_parts(files, selection, progress), _new_draft(selection, progress)
    items, rows = selection.index.items, selection.items
    _rename(draft, rows, without_local_paths(items["file_name"]).take(rows))
    if not _clash(selection.workspace, parts):
        if len(parts) > 1:
            for part in parts:
                draft.change(items, part.items, "split", [part.file.split] * len(part.items))
            draft.notes.append(shared_file_note([part.file.split for part in parts]))
        return Subset({"": _document(draft, parts, alone=True)}, draft.notes)
    draft.notes.append(
        "The splits use the same IDs or fields for different things, so each has its own file."
    )
    documents = {portable(part.file.split): _document(draft, [part], alone=True) for part in parts}
    return Subset(documents, draft.notes)


def as_folder(files: Sequence[AnnotationFile], selection: Selection, progress: Progress) -> Subset:
    """Write a selection in COCO's own layout, with its images, companions and panoptic PNGs."""
    parts, draft = _selected_parts(files, selection, progress), _new_draft(selection, progress)
    # In annotations/, only a usual name tells one split's file from an alternative to another's.
    usual = len(parts) == 1 or all(split_in(part.file.split) for part in parts)
    documents: dict[str, Iterable[bytes]] = {}
    image_files: dict[str, ImageFile] = {}
    pngs: dict[str, ImageFile] = {}
    missing: list[str] = []
    for part in parts:
        folder = _folder_name(part.file)
        names = zip_names(selection.index.items.select(["file_name", "url"]).take(part.items))
        _rename(draft, part.items, pa.array(names, pa.string()))
        found = list(zip(names, files_of(selection, part.items, progress), strict=True))
        image_files |= {f"{folder}/{name}": file for name, file in found if file}
        missing += [name for name, file in found if not file]
        start, end = ("annotations/", f"_{folder}") if usual else (f"{folder}/", "")
        stem = f"{start}{_kind_in_name(part, parts) if usual else '_annotations.coco'}{end}"
        documents[f"{stem}.json"] = _document(draft, [part], alone=False)
        for kind in _companion_kinds(draft, part):
            documents[f"{start}{kind}{end}.json"] = _companion(draft, part, kind)
        if part.kind == PANOPTIC:
            pngs |= {f"{stem}/{name}": path for name, path in _pngs(draft, part, missing).items()}
    if not image_files:
        raise DatasetError(
            f"{selection.workspace.name}: none of the selected images was found. Give their "
            "folder with --images, or export the annotations alone as .json."
        )
    if missing:
        draft.notes.append(
            f"{counted(len(missing), 'image')} could not be found ({some_of(missing)}). "
            "The annotations are kept."
        )
    if pngs and selection.object_mask.sum() < selection.index.object_counts[selection.items].sum():
        draft.notes.append("The PNGs are copied whole, with the segments that are not selected.")
    return Subset({**documents, **image_files, **pngs}, draft.notes)


def _selected_parts(
    files: Sequence[AnnotationFile], selection: Selection, progress: Progress
) -> list[Part]:
    """Return a part for each split of which an image is selected."""
    index, items = selection.index, selection.items
    objects = np.flatnonzero(selection.object_mask)
    objects = objects[np.argsort(column(index.objects, "record")[objects])]  # as in the source
    object_splits = index.item_splits[index.object_items[objects]]
    parts = []
    for split, file in enumerate(files):
        if len(own := items[index.item_splits[items] == split]):
            progress(f"reading {file.path.name}", 0)
            header, kind = read_header(file.path, selection.workspace), _kind(index, split, file)
            parts.append(Part(file, header, kind, own, objects[object_splits == split]))
    return parts


def _kind(index: Index, split: int, file: AnnotationFile) -> str:
    items = index.items.filter(index.item_splits == split)
    if items["segments_record"].null_count < len(items):
        return PANOPTIC
    captioned = items["captions"].null_count < len(items) and CAPTIONS not in file.companions
    return CAPTIONS if captioned and not column(items, "object_count").any() else INSTANCES


def _new_draft(selection: Selection, progress: Progress) -> Draft:
    """Start a draft, with the fields filled in without which pycocotools loads nothing."""
    index, draft = selection.index, Draft(selection, progress)
    objects = np.flatnonzero(selection.object_mask)
    for table, rows, noun in (
        (index.items, selection.items, "image"),
        (index.objects, objects, "annotation"),
    ):
        if len(without := rows[table["source_id"].take(rows).is_null().to_numpy()]):
            draft.change(table, without, "id", _unused_ids(table, 0, len(without)))
            draft.notes.append(f"{counted(len(without), noun)} had no ID, and now has a new one.")
    _renumber_repeats(draft, objects)
    unnamed = pc.index(index.categories["name"], "unknown category null").as_py()
    rows = objects[index.object_categories[objects] == unnamed]
    draft.change(index.objects, rows, "category_id", [None] * len(rows))
    return draft


def _unused_ids(table: pa.Table, skipped: int, count: int) -> range:
    ids = table["source_id"]
    numbers = ids.filter(pc.match_substring_regex(ids, r"^[0-9]{1,18}$")).cast(pa.int64())
    first = (pc.max(numbers).as_py() or 0) + 1 + skipped
    return range(first, first + count)


def _renumber_repeats(draft: Draft, objects: Rows) -> None:
    """pycocotools keeps only the last annotation that has an ID, so each repeat gets a new one."""
    index = draft.selection.index
    faults = index.findings.filter(pc.field("code") == "repeated-object-id")["object"]
    if not len(faults):
        return
    rows = objects[np.asarray(pc.is_in(index.objects["id"].take(objects), faults))]
    # A panoptic segment's ID is its colour in the PNG.
    rows = rows[np.asarray(index.items["segments_record"].take(index.object_items[rows]).is_null())]
    if len(rows):
        ids = _unused_ids(index.objects, index.objects["source_id"].null_count, len(rows))
        draft.change(index.objects, rows, "id", ids)
        poses = index.objects["pose_record"].take(rows).to_pylist()
        for record, new in zip(poses, ids, strict=True):
            if record is not None:
                draft.changes[record] = {"id": new}
        draft.notes.append(
            f"{counted(len(rows), 'annotation')} shared an ID, and now has a new one."
        )


def _rename(draft: Draft, rows: Rows, names: pa.Array) -> None:
    """Give these items new file names, and note how many differ from the source's."""
    items = draft.selection.index.items
    same = pc.equal(items["file_name"].take(rows).fill_null(""), names.fill_null(""))
    if len(changed := np.flatnonzero(~np.asarray(same))):
        draft.change(items, rows[changed], "file_name", names.take(changed).to_pylist())
        draft.notes.append(
            f'{counted(len(changed), "image")} got a new "file_name", valid on any machine.'
        )


def _folder_name(file: AnnotationFile) -> str:
    """`val2017` keeps its year, which training configs spell out."""
    dated = re.fullmatch(rf"{re.escape(file.split)}\d{{4}}", subject_of(file.path))
    return portable(dated[0] if dated else file.split)


def _kind_in_name(part: Part, parts: Sequence[Part]) -> str:
    """The source's, or else what the splits hold. A folder opens files of one kind only."""
    if (named := kind_of(part.file.path)) != INSTANCES:
        return named
    kinds = {each.kind for each in parts if kind_of(each.file.path) != IMAGE_INFO}
    return part.kind if len(kinds) == 1 else INSTANCES


def _pngs(draft: Draft, part: Part, missing: list[str]) -> dict[str, ImageFile]:
    """A part's panoptic PNGs, by the names that its annotations are given."""
    items = draft.selection.index.items.take(part.items)
    items = items.filter(pc.field("segments_file").is_valid())
    given = items["segments_file"].to_pylist()
    names = zip_names(pa.table({"file_name": given, "url": [None] * len(given)}))
    found = {}
    for old, new, record in zip(given, names, items["segments_record"].to_pylist(), strict=True):
        if new != old:
            draft.changes[record] = {"file_name": new}
        try:
            found[new] = part.file.segment_files.find(old)
        except DatasetError:
            missing.append(new)
    return found


def _clash(workspace: Workspace, parts: Sequence[Part]) -> bool:
    if len(parts) == 1:
        return False
    if len({part.kind for part in parts if not part.file.optional}) > 1:
        return True
    for table, rows in (
        (workspace.index.items, [part.items for part in parts]),
        (workspace.index.objects, [part.objects for part in parts if part.kind != PANOPTIC]),
    ):
        ids = [pc.unique(table["source_id"].take(own)) for own in rows]
        if ids and repeated(pa.concat_arrays(ids)).any():
            return True
    return headers_clash([part.header for part in parts]) or any(
        _has_other_split(workspace, part) for part in parts
    )


def _has_other_split(workspace: Workspace, part: Part) -> bool:
    """Whether an image has a `split` of its own, which a shared file would replace."""
    index = workspace.index
    records = map(index.record, column(index.items, "record")[part.items].tolist())
    own = part.file.split
    return any(b'"split"' in text and json.loads(text).get("split", own) != own for text in records)


def _document(draft: Draft, parts: Sequence[Part], alone: bool) -> Iterator[bytes]:
    """A file that goes `alone` also holds what would lie beside it: companions, and masks."""
    fields = joined_fields({part.file.split: part.header for part in parts})
    only_captions = all(part.kind == CAPTIONS for part in parts)
    yield _opening(draft, _fields_for(draft, fields, CAPTIONS) if only_captions else fields)
    yield from _list(draft, "images", [_image_records(draft, part) for part in parts])
    yield b",\n"
    yield from _list(
        draft, "annotations", [_annotation_records(draft, p, p.kind, alone) for p in parts]
    )
    kinds = sorted({kind for part in parts if alone for kind in _companion_kinds(draft, part)})
    for number, kind in enumerate(kinds):
        yield b",\n" if number else b',\n"companions": {'
        own = _fields_for(draft, {"categories": fields["categories"]}, kind)
        yield f'"{kind}": '.encode() + _opening(draft, own)
        yield from _list(draft, "annotations", [_annotation_records(draft, p, kind) for p in parts])
        yield b"}"
    # `is_export` knows the first two endings. A zip's files make a dataset in their own right.
    yield b"}}\n" if kinds else b"}\n" if alone else b"\n}\n"


def _companion(draft: Draft, part: Part, kind: str) -> Iterator[bytes]:
    yield _opening(draft, _fields_for(draft, part.header.fields, kind))
    yield from _list(draft, "images", [_image_records(draft, part)])
    yield b",\n"
    yield from _list(draft, "annotations", [_annotation_records(draft, part, kind)])
    yield b"\n}\n"


def _fields_for(draft: Draft, fields: Mapping[str, Any], kind: str) -> Mapping[str, Any]:
    """pycocotools fails on captions if their file has "categories", even an empty list."""
    if kind == CAPTIONS:
        return {key: value for key, value in fields.items() if key != "categories"}
    return {**fields, "categories": _posed_categories(draft.selection.index, fields["categories"])}


def _opening(draft: Draft, fields: Mapping[str, Any]) -> bytes:
    """A JSON object, left open for further members."""
    text = _without_paths(draft, json.dumps(fields).encode())
    return text.removesuffix(b"}") + (b",\n" if fields else b"")


def _without_paths(draft: Draft, record: bytes) -> bytes:
    if not may_hold_paths(record):
        return record
    fields = json.loads(record)
    if (changed := json.dumps(without_paths(fields))) == json.dumps(fields):
        return record
    if _PATHS_CUT not in draft.notes:
        draft.notes.append(_PATHS_CUT)
    return changed.encode()


def _list(draft: Draft, key: str, sources: Sequence[_RecordList]) -> Iterator[bytes]:
    yield f'"{key}": ['.encode()
    done, total = 0, sum(len(listing.keys) for listing in sources)
    for listing in sources:
        for start in range(0, len(listing.keys), _CHUNK):
            draft.progress(f"writing {key}", done / total)
            keys = listing.keys[start : start + _CHUNK].tolist()
            text = b",\n".join(_without_paths(draft, listing.text(key)) for key in keys)
            yield b",\n" if done else b"\n"
            yield _ascii(unquote_non_finite(text) if listing.bare_non_finite else text)
            done += len(keys)
    yield b"\n]"


def _ascii(text: bytes) -> bytes:
    """pycocotools reads a file in the system's encoding, which need not be UTF-8."""
    if text.isascii():
        return text
    return re.sub(r"[^\x00-\x7f]+", lambda run: json.dumps(run[0])[1:-1], text.decode()).encode()


def _image_records(draft: Draft, part: Part) -> _RecordList:
    """List the selected images' records."""
    records = column(draft.selection.index.items, "record")[part.items]
    return _RecordList(records, draft.record, part.header.bare_non_finite)


def _annotation_records(
    draft: Draft, part: Part, kind: str, with_masks: bool = False
) -> _RecordList:
    """List the selected annotations of one kind.

    `with_masks` puts each panoptic segment's mask into its record, for an export without PNGs.
    """
    index, bare = draft.selection.index, part.header.bare_non_finite
    if kind == INSTANCES:
        return _RecordList(column(index.objects, "record")[part.objects], draft.record, bare)
    if kind == PANOPTIC:
        return _panoptic(draft, part, with_masks)
    if kind == KEYPOINTS:
        records = index.objects["pose_record"].take(part.objects).drop_null()
    else:
        records = pc.list_flatten(index.items["caption_records"].take(part.items))
    return _RecordList(np.sort(records.to_numpy()), draft.record, kind == KEYPOINTS)


def _companion_kinds(draft: Draft, part: Part) -> list[str]:
    """Return the kinds that were joined onto the part, and of which something is selected."""
    kinds = (kind for kind in (KEYPOINTS, CAPTIONS) if kind != part.kind)
    return [kind for kind in kinds if len(_annotation_records(draft, part, kind).keys)]


def _panoptic(draft: Draft, part: Part, with_masks: bool) -> _RecordList:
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
    return _RecordList(annotated, text, part.header.bare_non_finite)


def _posed_categories(index: Index, listed: list[dict[str, Any]]) -> list[dict[str, Any]]:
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
