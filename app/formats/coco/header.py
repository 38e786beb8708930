"""What a COCO file holds besides its images and annotations: info, licenses, categories and more.

The index does not keep these, so the first export finds them and leaves them in the cache.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from ...core.index_cache import index_version
from ...errors import DatasetError
from ...storage.cache import cache_folder, cached, digest
from ...workspace import Workspace
from ..export_marks import EDITS_MEMBERS
from ..text import mapped_json, read_json, unquote_non_finite

_BULK = ("images", "annotations", "companions", "anchorscope")
_LISTS = ("categories", "licenses")  # whose entries the records point to by ID
_FILE = "header.json"


@dataclass(frozen=True)
class Header:
    """The top-level members of a COCO file, apart from its long lists."""

    fields: dict[str, Any]
    bare_non_finite: bool = False  # the file has a NaN or Infinity, which the index holds in quotes


def read_header(file: Path, workspace: Workspace) -> Header:
    """Return a file's header from the cache, first scanning the file if need be."""
    source, version = workspace.source, workspace.unedited.index.version

    def build(folder: Path) -> None:
        if not all(map(Path.is_file, source.files)) or index_version(source) != version:
            problem = "the dataset's files have changed since it was opened"
            raise DatasetError(f"{file.name}: {problem}. Open it again.")
        (folder / _FILE).write_text(json.dumps(vars(_scan(file))))

    folder = cache_folder() / "headers" / digest(file, source.path, source.images)
    return cached(folder, version, build, lambda at: Header(**json.loads((at / _FILE).read_text())))


def _scan(file: Path) -> Header:
    """The file is mapped and its long lists are skipped, so none of them is held in memory."""
    text = mapped_json(file)
    try:
        members, bare = msgspec.json.decode(text, type=dict[str, msgspec.Raw]), False
    except msgspec.DecodeError:
        members, bare = read_json(file, dict[str, msgspec.Raw]), True
    skipped = _BULK + EDITS_MEMBERS * ("anchorscope" in members)
    small = msgspec.json.encode({key: own for key, own in members.items() if key not in skipped})
    fields = json.loads(unquote_non_finite(small) if bare else small)
    # pycocotools fails on a category that is no object or has no "id".
    listed = [{"id": None} | entry for entry in entries_in(fields, "categories")]
    return Header(fields | {"categories": listed}, bare)


def headers_clash(headers: Sequence[Header]) -> bool:
    """Whether splits give an ID to different categories or licences, or a category several IDs."""
    pairs = (("categories", "id", "name"), ("categories", "name", "id"), ("licenses", "id", "name"))
    for key, same, other in pairs:
        known: dict[str, set[str]] = {}
        for header in headers:
            own: dict[str, set[str]] = {}
            for entry in entries_in(header.fields, key):
                own.setdefault(str(entry.get(same)), set()).add(str(entry.get(other)))
            if any(known.setdefault(value, meant) != meant for value, meant in own.items()):
                return True
    return False


def joined_fields(headers: Mapping[str, Header]) -> dict[str, Any]:
    """The first split's fields, and what the others add. What differs goes under `by_split`."""
    joined: dict[str, Any] = {}
    differing: dict[str, dict[str, Any]] = {}
    for split, header in headers.items():
        for key, value in header.fields.items():
            if json.dumps(joined.setdefault(key, value)) == json.dumps(value):
                continue
            if key in _LISTS and isinstance(joined[key], list):
                known = {str(entry.get("id")) for entry in entries_in(joined, key)}
                new = [e for e in entries_in(header.fields, key) if str(e.get("id")) not in known]
                joined[key] = [*joined[key], *new]
            differing.setdefault(split, {})[key] = value
    return {"by_split": differing} | joined if differing else joined


def entries_in(fields: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    listed = fields.get(key)
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
