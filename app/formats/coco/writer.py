"""A selection as COCO files. Records are copied as the source wrote them, wherever they can be."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.ids import repeated
from ...core.index import Index, column
from ...core.selection import Selection
from ...core.source import Subset
from ...core.splits import Rows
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
from ..naming import portable, split_in
from ..text import unquote_non_finite
from .draft import Draft, Part, new_draft, rename, selected_parts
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
from .header import headers_clash, joined_fields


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


_CHUNK = 1024
_PATHS_CUT = 'Local paths in fields such as "path" were cut to their last part.'


def as_json(files: Sequence[AnnotationFile], selection: Selection, progress: Progress) -> Subset:
    """Write a selection as one JSON file, or as one for each split where their IDs clash."""
    parts, draft = selected_parts(files, selection, progress), new_draft(selection, progress)
    rows = selection.items
    rename(draft, rows, without_local_paths(selection.index.items["file_name"]).take(rows))
    if not _clash(selection.workspace, parts):
        if len(parts) > 1:
            for part in parts:
                draft.change(
                    selection.index.items, part.items, "split", [part.file.split] * len(part.items)
                )
            draft.notes.append(shared_file_note([part.file.split for part in parts]))
        return Subset({"": _document(draft, parts, alone=True)}, draft.notes)
    draft.notes.append(
        "The splits use the same IDs or fields for different things, so each has its own file."
    )
    documents = {portable(part.file.split): _document(draft, [part], alone=True) for part in parts}
    return Subset(documents, draft.notes)


def as_folder(files: Sequence[AnnotationFile], selection: Selection, progress: Progress) -> Subset:
    """Write a selection in COCO's own layout, with its images, companions and panoptic PNGs."""
    parts, draft = selected_parts(files, selection, progress), new_draft(selection, progress)
    # In annotations/, only a usual name tells one split's file from an alternative to another's.
    usual = len(parts) == 1 or all(split_in(part.file.split) for part in parts)
    documents: dict[str, Iterable[bytes]] = {}
    images: dict[str, ImageFile] = {}
    pngs: dict[str, ImageFile] = {}
    missing: list[str] = []
    for part in parts:
        folder = _folder_name(part.file)
        names = zip_names(selection.index.items.select(["file_name", "url"]).take(part.items))
        rename(draft, part.items, pa.array(names, pa.string()))
        for done, (row, name) in enumerate(zip(part.items.tolist(), names, strict=True)):
            progress("finding images", done / len(names))
            try:
                images[f"{folder}/{name}"] = selection.workspace.pixel_source.file(row)
            except DatasetError:
                missing.append(name)
        start, end = ("annotations/", f"_{folder}") if usual else (f"{folder}/", "")
        place = f"{start}{_kind_in_name(part, parts) if usual else '_annotations.coco'}{end}"
        documents[f"{place}.json"] = _document(draft, [part], alone=False)
        for kind in companions(draft, part):
            documents[f"{start}{kind}{end}.json"] = _companion(draft, part, kind)
        if part.kind == PANOPTIC:
            pngs |= {f"{place}/{name}": path for name, path in _pngs(draft, part, missing).items()}
    if not images:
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
    return Subset({**documents, **images, **pngs}, draft.notes)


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
    items = draft.selection.index.items.take(part.items).filter(
        pc.field("segments_file").is_valid()
    )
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
    records = map(
        workspace.index.record, column(workspace.index.items, "record")[part.items].tolist()
    )
    own = part.file.split
    return any(b'"split"' in text and json.loads(text).get("split", own) != own for text in records)


def _document(draft: Draft, parts: Sequence[Part], alone: bool) -> Iterator[bytes]:
    """A file that goes `alone` also holds what would lie beside it: companions, and masks."""
    fields = joined_fields({part.file.split: part.header for part in parts})
    only_captions = all(part.kind == CAPTIONS for part in parts)
    yield _opening(draft, _fields_for(draft, fields, CAPTIONS) if only_captions else fields)
    yield from _list(draft, "images", [images(draft, part) for part in parts])
    yield b",\n"
    yield from _list(draft, "annotations", [annotations(draft, p, p.kind, alone) for p in parts])
    kinds = sorted({kind for part in parts if alone for kind in companions(draft, part)})
    for number, kind in enumerate(kinds):
        yield b",\n" if number else b',\n"companions": {'
        own = _fields_for(draft, {"categories": fields["categories"]}, kind)
        yield f'"{kind}": '.encode() + _opening(draft, own)
        yield from _list(draft, "annotations", [annotations(draft, p, kind) for p in parts])
        yield b"}"
    # `is_export` knows the first two endings. A zip's files make a dataset in their own right.
    yield b"}}\n" if kinds else b"}\n" if alone else b"\n}\n"


def _companion(draft: Draft, part: Part, kind: str) -> Iterator[bytes]:
    yield _opening(draft, _fields_for(draft, part.header.fields, kind))
    yield from _list(draft, "images", [images(draft, part)])
    yield b",\n"
    yield from _list(draft, "annotations", [annotations(draft, part, kind)])
    yield b"\n}\n"


def _fields_for(draft: Draft, fields: Mapping[str, Any], kind: str) -> Mapping[str, Any]:
    """pycocotools fails on captions if their file has "categories", even an empty list."""
    if kind == CAPTIONS:
        return {key: value for key, value in fields.items() if key != "categories"}
    return {
        **fields,
        "categories": posed_categories(draft.selection.index, fields["categories"]),
    }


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


def _list(draft: Draft, key: str, sources: Sequence[Listing]) -> Iterator[bytes]:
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
