"""Write a selection as COCO files. Records are copied from the source wherever possible."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.index import column
from ...core.selection import Selection
from ...core.source import Subset
from ...core.splits import Rows
from ...core.tables import repeated
from ...errors import DatasetError
from ...progress import Progress
from ...storage.files import ImageFile
from ...words import counted, some_of
from ...workspace import Workspace
from .. import export_names as names
from ..image_files import files_of
from ..naming import portable, split_in
from ..text import unquote_non_finite
from . import files as coco
from .files import CAPTIONS, INSTANCES, KEYPOINTS, PANOPTIC, AnnotationFile
from .header import Header, headers_clash, joined_fields, read_header

_CHUNK = 1024


class _Part(NamedTuple):
    """What is selected of one split."""

    file: AnnotationFile
    header: Header
    kind: str  # of its annotations: instances, panoptic or captions
    items: Rows
    objects: Rows


def declared(files: Sequence[AnnotationFile], workspace: Workspace) -> dict[str, Header]:
    """Return each split's `info`, `licenses` and other top-level members."""
    used = workspace.unedited.index.split_members
    own = (file for file in files if file.split in used and used[file.split].any())
    return {file.split: read_header(file.path, workspace) for file in own}


def as_json(files: Sequence[AnnotationFile], selection: Selection, progress: Progress) -> Subset:
    """Write a selection as one JSON file, or as one for each split where their IDs clash."""
    draft = _Draft(files, selection, progress, alone=True)
    items, rows, parts = selection.index.items, selection.items, draft.parts
    draft.rename(rows, names.without_local_paths(items["file_name"]).take(rows))
    if len(parts) > 1 and draft.splits_clash():
        cause = "The splits use the same IDs or fields for different things"
        draft.notes.append(f"{cause}, so each has its own file.")
        return Subset({portable(p.file.split): draft.document([p]) for p in parts}, draft.notes)
    if len(parts) > 1:
        for part in parts:
            draft.change(items, part.items, "split", [part.file.split] * len(part.items))
        draft.notes.append(names.shared_file_note([part.file.split for part in parts]))
    return Subset({"": draft.document(parts)}, draft.notes)


def as_folder(files: Sequence[AnnotationFile], selection: Selection, progress: Progress) -> Subset:
    """Write a selection in COCO's own layout, with its images, companions and panoptic PNGs."""
    draft, index = _Draft(files, selection, progress, alone=False), selection.index
    # In annotations/, only a usual name tells one split's file from an alternative to another's.
    usual = len(draft.parts) == 1 or all(split_in(part.file.split) for part in draft.parts)
    # A folder opens files of one kind only.
    kinds = {p.kind for p in draft.parts if coco.kind_of(p.file.path) != coco.IMAGE_INFO}
    documents: dict[str, Iterable[bytes]] = {}
    images: dict[str, ImageFile] = {}
    pngs: dict[str, ImageFile] = {}
    missing: list[str] = []
    for part in draft.parts:
        named, subject = coco.kind_of(part.file.path), coco.subject_of(part.file.path)
        # `val2017` keeps its year, which training configs spell out.
        is_dated = re.fullmatch(rf"{re.escape(part.file.split)}\d{{4}}", subject)
        folder = portable(subject if is_dated else part.file.split)
        own = names.zip_names(index.items.select(["file_name", "url"]).take(part.items))
        draft.rename(part.items, pa.array(own, pa.string()))
        found = list(zip(own, files_of(selection, part.items, progress), strict=True))
        images |= {f"{folder}/{name}": file for name, file in found if file}
        missing += [name for name, file in found if not file]
        start, end = ("annotations/", f"_{folder}") if usual else (f"{folder}/", "")
        named = part.kind if named == INSTANCES and len(kinds) == 1 else named
        stem = f"{start}{named if usual else '_annotations.coco'}{end}"
        documents[f"{stem}.json"] = draft.document([part])
        for kind in draft.companion_kinds([part]):
            documents[f"{start}{kind}{end}.json"] = draft.document([part], kind)
        pngs |= {f"{stem}/{name}": file for name, file in draft.pngs(part, missing)}
    if not images:
        raise DatasetError(
            f"{selection.workspace.name}: none of the selected images was found. Give their "
            "folder with --images, or export the annotations alone as .json."
        )
    if missing:
        note = f"{counted(len(missing), 'image')} could not be found ({some_of(missing)})."
        draft.notes.append(f"{note} The annotations are kept.")
    if pngs and selection.object_mask.sum() < index.object_counts[selection.items].sum():
        draft.notes.append("The PNGs are copied whole, with the segments that are not selected.")
    return Subset({**documents, **images, **pngs}, draft.notes)


class _Draft:
    """A subset under way, with the fields in which it departs from the source.

    A file that goes `alone` also holds what would lie beside it: companions, and masks.
    """

    def __init__(
        self, files: Sequence[AnnotationFile], selection: Selection, progress: Progress, alone: bool
    ) -> None:
        self.selection, self.progress, self.alone = selection, progress, alone
        index = self.index = selection.index
        self.changes: dict[int, dict[str, object]] = {}  # by record
        self.notes: list[str] = []
        self.parts: list[_Part] = []
        objects = np.flatnonzero(selection.object_mask)
        self._complete_ids(objects)
        objects = objects[np.argsort(column(index.objects, "record")[objects])]  # as in the source
        object_splits = index.item_splits[index.object_items[objects]]
        for split, file in enumerate(files):
            if len(own := selection.items[index.item_splits[selection.items] == split]):
                progress(f"reading {file.path.name}", 0)
                header, kind = read_header(file.path, selection.workspace), self._kind(split, file)
                self.parts.append(_Part(file, header, kind, own, objects[object_splits == split]))

    def _kind(self, split: int, file: AnnotationFile) -> str:
        items = self.index.items.filter(self.index.item_splits == split)
        if items["segments_record"].null_count < len(items):
            return PANOPTIC
        captioned = items["captions"].null_count < len(items) and CAPTIONS not in file.companions
        return CAPTIONS if captioned and not column(items, "object_count").any() else INSTANCES

    def change(self, table: pa.Table, rows: Rows, key: str, values: Iterable[object]) -> None:
        """Set the field `key` in the records of these rows, to one value for each."""
        for record, value in zip(column(table, "record")[rows].tolist(), values, strict=True):
            self.changes.setdefault(record, {})[key] = value

    def _complete_ids(self, objects: Rows) -> None:
        """pycocotools loads nothing if an ID is absent, and of a repeated one keeps the last."""
        items, table = self.index.items, self.index.objects

        def renumber(table: pa.Table, rows: Rows, skipped: int, fault: str) -> range:
            if not len(rows):
                return range(0)
            ids = table["source_id"]
            numbers = ids.filter(pc.match_substring_regex(ids, r"^[0-9]{1,18}$")).cast(pa.int64())
            first = (pc.max(numbers).as_py() or 0) + 1 + skipped
            self.change(table, rows, "id", new := range(first, first + len(rows)))
            count = counted(len(rows), "image" if table is items else "annotation")
            self.notes.append(f"{count} {fault}, and now has a new one.")
            return new

        for own, rows in (items, self.selection.items), (table, objects):
            without = rows[own["source_id"].take(rows).is_null().to_numpy()]
            renumber(own, without, 0, "had no ID")
        faults = self.index.findings.filter(pc.field("code") == "repeated-object-id")
        rows = np.intersect1d(objects, column(faults, "object_row"), assume_unique=True)
        # A panoptic segment's ID is its colour in the PNG.
        is_plain = items["segments_record"].take(self.index.object_items[rows]).is_null()
        rows = rows[is_plain.to_numpy()]
        ids = renumber(table, rows, table["source_id"].null_count, "shared an ID")
        poses = zip(table["pose_record"].take(rows).to_pylist(), ids, strict=True)
        self.changes |= {record: {"id": new} for record, new in poses if record is not None}
        unnamed = pc.index(self.index.categories["name"], "unknown category null").as_py()
        rows = objects[self.index.object_categories[objects] == unnamed]
        self.change(table, rows, "category_id", [None] * len(rows))

    def rename(self, rows: Rows, new: pa.Array) -> None:
        """Give these items new file names, and note how many differ from the source's."""
        same = pc.equal(self.index.items["file_name"].take(rows).fill_null(""), new.fill_null(""))
        if len(changed := np.flatnonzero(~np.asarray(same))):
            self.change(self.index.items, rows[changed], "file_name", new.take(changed).to_pylist())
            count = counted(len(changed), "image")
            self.notes.append(f'{count} got a new "file_name", valid on any machine.')

    def pngs(self, part: _Part, missing: list[str]) -> Iterator[tuple[str, ImageFile]]:
        """Yield a part's panoptic PNGs, with the names that its annotations are given."""
        items = self.index.items.select(["segments_file", "segments_record"]).take(part.items)
        given, records = items.drop_null().to_pydict().values()
        own = names.zip_names(pa.table({"file_name": given, "url": [None] * len(given)}))
        for old, new, record in zip(given, own, records, strict=True):
            if new != old:
                self.changes[record] = {"file_name": new}
            try:
                yield new, part.file.segment_files.find(old)
            except DatasetError:
                missing.append(new)

    def splits_clash(self) -> bool:
        """Return whether one file cannot hold all the parts."""
        index, parts = self.index, self.parts
        if len({part.kind for part in parts if not part.file.optional}) > 1:
            return True
        for table, rows in (
            (index.items, [part.items for part in parts]),
            (index.objects, [part.objects for part in parts if part.kind != PANOPTIC]),
        ):
            ids = [pc.unique(table["source_id"].take(own)) for own in rows]
            if ids and repeated(pa.concat_arrays(ids)).any():
                return True
        # An image may have a `split` of its own, which a shared file would replace.
        return headers_clash([part.header for part in parts]) or any(
            json.loads(text).get("split", part.file.split) != part.file.split
            for part in parts
            for text in map(index.record, self._keys(part, "images").tolist())
            if b'"split"' in text
        )

    def companion_kinds(self, parts: Sequence[_Part]) -> list[str]:
        """Return the kinds that were joined onto the parts, and of which something is selected."""
        kinds = (KEYPOINTS, CAPTIONS)
        return [k for k in kinds if any(p.kind != k and len(self._keys(p, k)) for p in parts)]

    def document(self, parts: Sequence[_Part], companion: str = "") -> Iterator[bytes]:
        """Yield the text of the parts' own file, or of their `companion` of that kind."""
        fields = joined_fields({part.file.split: part.header for part in parts})
        only_captions = all(part.kind == CAPTIONS for part in parts)
        yield self._opening(fields, companion or (CAPTIONS if only_captions else INSTANCES))
        yield from self._list("images", parts, "images")
        yield b",\n"
        yield from self._list("annotations", parts, companion)
        kinds = sorted(self.companion_kinds(parts)) if self.alone else []
        for number, kind in enumerate(kinds):
            yield b",\n" if number else b',\n"companions": {'
            yield f'"{kind}": '.encode() + self._opening({"categories": fields["categories"]}, kind)
            yield from self._list("annotations", parts, kind)
            yield b"}"
        # `is_export` knows the first two endings. A zip's files make a dataset in their own right.
        yield b"}}\n" if kinds else b"}\n" if self.alone else b"\n}\n"

    def _opening(self, fields: Mapping[str, Any], kind: str) -> bytes:
        """A JSON object, left open for further members."""
        if kind == CAPTIONS:  # pycocotools fails on them if there is even an empty "categories"
            fields = {key: value for key, value in fields.items() if key != "categories"}
        elif kind == KEYPOINTS:
            fields = {**fields, "categories": list(self._posed(fields["categories"]))}
        text = self._without_paths(json.dumps(fields).encode())
        return text.removesuffix(b"}") + (b",\n" if fields else b"")

    def _posed(self, listed: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        """Yield those of the listed categories that have keypoints, with names and skeletons."""
        posed = [row for row in self.index.categories.to_pylist() if row["keypoints"]]
        by_name, by_id = ({row[key]: row for row in posed} for key in ("source_name", "id"))
        for entry in listed:
            name = entry.get("name")
            if row := by_name.get(str(name)) if name else by_id.get(str(entry["id"])):
                skeleton = np.add(row["skeleton"], 1).tolist()
                yield entry | {"keypoints": row["keypoints"], "skeleton": skeleton}

    def _list(self, key: str, parts: Sequence[_Part], kind: str) -> Iterator[bytes]:
        """Yield the parts' images, or annotations of a kind. An empty kind is each part's own."""
        yield f'"{key}": ['.encode()
        keys = [self._keys(part, kind or part.kind) for part in parts]
        done, total = 0, sum(map(len, keys))
        for part, own in zip(parts, keys, strict=True):
            record = self._panoptic if (kind or part.kind) == PANOPTIC else self._record
            for chunk in (own[start : start + _CHUNK] for start in range(0, len(own), _CHUNK)):
                self.progress(f"writing {key}", done / total)
                text = b",\n".join(self._without_paths(record(each)) for each in chunk.tolist())
                bare = part.header.bare_non_finite and (kind or part.kind) != CAPTIONS
                yield b",\n" if done else b"\n"
                yield as_ascii(unquote_non_finite(text) if bare or kind == KEYPOINTS else text)
                done += len(chunk)
        yield b"\n]"

    def _keys(self, part: _Part, kind: str) -> Rows:
        """Return the numbers of the selected records or, for panoptic ones, their images' rows."""
        items, objects = self.index.items, self.index.objects
        if kind == PANOPTIC:
            return np.extract(items["segments_record"].take(part.items).is_valid(), part.items)
        if kind == KEYPOINTS:
            return np.sort(objects["pose_record"].take(part.objects).drop_null().to_numpy())
        if kind == CAPTIONS:
            return np.sort(pc.list_flatten(items["caption_records"].take(part.items)).to_numpy())
        table, rows = (objects, part.objects) if kind == INSTANCES else (items, part.items)
        return column(table, "record")[rows]

    def _record(self, number: int, **members: object) -> bytes:
        """Return a record's text, with its changes and any further members."""
        text, changes = self.index.record(number), self.changes.get(number, {}) | members
        if not changes:
            return text
        return msgspec.json.encode(msgspec.json.decode(text, type=dict[str, msgspec.Raw]) | changes)

    def _panoptic(self, item: int) -> bytes:
        index, segments = self.index, []
        for row in (rows := index.objects_of(item))[self.selection.object_mask[rows]].tolist():
            mask = index.read_mask(row).mask if self.alone else None
            more = {"segmentation": mask.rle} if mask else {}
            segments.append(msgspec.Raw(self._record(index.objects["record"][row].as_py(), **more)))
        return self._record(index.items["segments_record"][item].as_py(), segments_info=segments)

    def _without_paths(self, record: bytes) -> bytes:
        return names.json_without_paths(record, self.notes)


def as_ascii(text: bytes) -> bytes:
    """pycocotools reads a file in the system's encoding, which need not be UTF-8."""
    if text.isascii():
        return text
    return re.sub(r"[^\x00-\x7f]+", lambda run: json.dumps(run[0])[1:-1], text.decode()).encode()
