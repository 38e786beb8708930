"""A selection as another process needs it: where its dataset lies, and which rows it has.

The query is not run again there, since an audit takes time and flags may have changed.
"""

import copyreg
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from ..core.query import Query
from ..core.selection import Selection
from ..core.splits import RowMask
from ..edits.replay import Applied
from ..errors import DatasetError
from ..formats.opening import open_recognised
from ..formats.plain_images import with_categories
from ..formats.recognition import recognise
from ..formats.tables.mapping import using_columns
from ..storage.files import Mount, mirrors_of, restore_urls
from ..workspace import Workspace

_CARRIED = ("name", "given_name", "numbered_name", "attachments")


def _reduce_workspace(workspace: Workspace) -> tuple[Any, ...]:
    """Leave out the index, which the other process maps from the cache."""
    applied = workspace.attached(Applied)
    paths = workspace.source.path, workspace.source.images
    carried = {name: getattr(workspace, name) for name in _CARRIED}
    carried["attachments"] = tuple(own for own in workspace.attachments if own is not applied)
    runs = [replace(run, index=cast(Any, None)) for run in workspace.runs]
    results = runs, [own and own.name for own in (workspace.run, workspace.baseline)]
    if applied:  # the very edits that it has here, whatever is undone or added meanwhile
        edits = workspace.unedited, applied.edits, applied.splits
        return _edited_workspace, (*edits, carried, results)
    if workspace.format == "images":  # its categories are a model's classes, and in no file
        carried["categories"] = workspace.index.category_names
    # Unpickling the mirrors says which URLs the two paths stand for.
    version, columns = workspace.index.version, workspace.source.columns
    return _workspace, (paths, columns, mirrors_of(*paths), version, carried, results)


def _workspace(
    paths: tuple[Path, Path | None],
    columns: Mapping[str, str],
    mirrors: list[Mount],
    version: str,
    carried: Any,
    results: Any,
) -> Workspace:
    with using_columns(columns):
        workspace = open_recognised(recognise(*paths))
    if workspace.index.version != version:
        raise DatasetError(
            f"{restore_urls(str(paths[0]), mirrors)}: the files have changed since this dataset "
            "was opened, so another process cannot see the same one. Open it again."
        )
    if categories := carried.pop("categories", None):
        workspace = with_categories(workspace, categories)
    return _restored(workspace, carried, results)


def _edited_workspace(
    source: Workspace, edits: Any, splits: Any, carried: Any, results: Any
) -> Workspace:
    applied = Applied.of(source, edits, splits)
    return _restored(applied.on(source), carried, results).attach(applied)


def _restored(workspace: Workspace, carried: Any, results: Any) -> Workspace:
    runs = {run.name: replace(run, index=workspace.index) for run in results[0]}
    workspace = replace(workspace, runs=tuple(runs.values()), **carried)
    return workspace.showing(*map(runs.get, results[1]))


def _reduce_selection(own: Selection) -> tuple[Any, ...]:
    masks = _packed(own.item_mask), _packed(own.object_mask)
    needs_audit = own.query["sort"] and own.query.needs_recipe
    cached = {"items": own.items.astype(np.int32)} if needs_audit else None
    return _selection, (own.workspace, own.query, masks, own.context, own.within), cached


def _selection(
    workspace: Workspace, query: Query, masks: tuple[bytes, bytes], *rest: Any
) -> Selection:
    items = _unpacked(masks[0], len(workspace.index.items))
    objects = _unpacked(masks[1], len(workspace.index.objects))
    return Selection(workspace, query, items, objects, *rest)


def _packed(mask: RowMask) -> bytes:
    return zlib.compress(np.packbits(mask).tobytes())


def _unpacked(packed: bytes, count: int) -> RowMask:
    bits = np.frombuffer(zlib.decompress(packed), np.uint8)
    return np.unpackbits(bits, count=count).astype(np.bool_)


def register() -> None:
    """Make workspaces and selections picklable, and with them datasets, samples and batches."""
    copyreg.pickle(Workspace, _reduce_workspace)
    copyreg.pickle(Selection, _reduce_selection)
