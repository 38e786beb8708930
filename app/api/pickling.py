"""A selection as another process needs it: where its dataset lies, and which rows it has.

The query is not run again there, since an audit takes time and flags may have changed.
"""

import copyreg
import zlib
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..core.fields import Context
from ..core.predictions import Predictions
from ..core.query import Query
from ..core.selection import Selection
from ..core.splits import RowMask, Rows
from ..errors import DatasetError
from ..formats.opening import open_recognised
from ..formats.recognition import recognise
from ..storage.files import mirrors_of, restore_urls
from ..workspace import Workspace

_CARRIED = ("name", "given_name", "numbered_name", "attachments")


@dataclass(frozen=True)
class _Reference:
    """A workspace without its index, which the other process maps from the cache."""

    path: Path
    images: Path | None
    mirrors: list[Any]  # unpickling them says which URLs those two stand for
    version: str
    carried: dict[str, Any]
    predictions: dict[str, Any] | None


def _reduce_workspace(workspace: Workspace) -> tuple[Any, ...]:
    source, own = workspace.source, workspace.predictions
    names = [field.name for field in fields(Predictions) if field.name != "index"]
    reference = _Reference(
        source.path,
        source.images,
        mirrors_of(source.path, source.images),
        workspace.index.version,
        {name: getattr(workspace, name) for name in _CARRIED},
        {name: getattr(own, name) for name in names} if own else None,
    )
    return _workspace, (reference,)


def _workspace(reference: _Reference) -> Workspace:
    workspace = open_recognised(recognise(reference.path, reference.images))
    if workspace.index.version != reference.version:
        raise DatasetError(
            f"{restore_urls(str(reference.path), reference.mirrors)}: the files have changed since "
            "this dataset was opened, so another process cannot see the same one. Open it again."
        )
    own = Predictions(workspace.index, **reference.predictions) if reference.predictions else None
    return replace(workspace, predictions=own, **reference.carried)


def _reduce_selection(own: Selection) -> tuple[Any, ...]:
    order = own.items.astype(np.int32) if own.query["sort"] and own.query.needs_recipe else None
    masks = _packed(own.item_mask), _packed(own.object_mask)
    return _selection, (own.workspace, own.context.workspace, own.query, own.within, masks, order)


def _selection(
    workspace: Workspace,
    selected_in: Workspace,
    query: Query,
    within: Selection | None,
    masks: tuple[bytes, bytes],
    order: Rows | None,
) -> Selection:
    items = _unpacked(masks[0], len(workspace.index.items))
    objects = _unpacked(masks[1], len(workspace.index.objects))
    context = Context(selected_in, query.settings)
    selection = Selection(workspace, query, items, objects, context, within)
    if order is not None:
        vars(selection)["items"] = order  # where the cached property would put it
    return selection


def _packed(mask: RowMask) -> bytes:
    return zlib.compress(np.packbits(mask).tobytes())


def _unpacked(packed: bytes, count: int) -> RowMask:
    bits = np.frombuffer(zlib.decompress(packed), np.uint8)
    return np.unpackbits(bits, count=count).astype(np.bool_)


def register() -> None:
    """Make workspaces and selections picklable, and with them datasets, samples and batches."""
    copyreg.pickle(Workspace, _reduce_workspace)
    copyreg.pickle(Selection, _reduce_selection)
