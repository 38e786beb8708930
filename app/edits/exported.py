"""The edits that a dataset's files hold already, because they are an export of them.

An export that takes its source's place gets that source's saved work. Its edits must not be made
a second time: two names that were swapped would be swapped back.
"""

import json
import mmap
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import AnchorscopeError
from ..formats.export_marks import EDITS_FILE, is_export
from ..storage.files import LocalFile, files_at
from ..workspace import Workspace

Entries = list[dict[str, Any]]
_MEMBER = b'"edits":'
_MAX_BYTES = 64 << 20  # of the list


def exported_edits(workspace: Workspace) -> Entries:
    """Return the entries that the source lists in `edits.json`, or in its own JSON."""
    source = workspace.unedited
    root, is_part = source.source.root, len(source.index.split_names) == 1

    def read(_: object) -> Entries:
        files = [own for own in source.source.files if own.suffix == ".json" and is_export(own)]
        files += [folder / EDITS_FILE for folder in (root, root.parent)[: 1 + is_part]]
        return list({own["id"]: own for file in files for own in _listed_in(file)}.values())

    return source.cache.get("exported edits", read)


def _listed_in(path: Path) -> Entries:
    """The list is near the end of a file, which may be large, or in an archive, or damaged."""
    with suppress(OSError, ValueError, TypeError, KeyError, RecursionError, AnchorscopeError):
        if file := files_at(path).file(os.fspath(path)):
            with file.open() as stream:
                text = (
                    mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
                    if isinstance(file, LocalFile)
                    else stream.read()
                )
            if (start := text.rfind(_MEMBER)) >= 0:
                rest = text[start : start + _MAX_BYTES].decode(errors="replace").partition(":")[2]
                entries, _ = json.JSONDecoder().raw_decode(rest.lstrip())
                return [own for own in entries if isinstance(own["id"], str)]
    return []
