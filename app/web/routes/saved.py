"""Saved views, flags, and the ways to share a view."""

from typing import Annotated, Literal
from urllib.parse import quote

import numpy as np
from fastapi import APIRouter, Request, Response
from fastapi import Query as Parameter
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from msgspec import Meta, Struct

from ...browse.tiles import FlagTiles, flag_tiles
from ...core.query import Mode
from ...errors import NotFoundError
from ...exports.commands import Commands, commands_for
from ...exports.kinds import download
from ...exports.options import Options
from ...formats.text import decode_text
from ...progress import no_progress
from ...saved import deletions, flags, transfer, views
from ...saved.database import revision
from ...saved.fingerprints import NOWHERE
from ...saved.listing import FlagEntry, Listing, ViewEntry, flags_of_item, listing
from ...saved.schema import Address, Name, Note
from ..bodies import body_schema, json_body, read_body
from ..parameters import (
    TAKES_QUERY,
    Count,
    LazySelection,
    OpenDatasets,
    OpenWorkspace,
    Subject,
    WorkspaceWithRecipes,
)
from ..tokens import Role
from ..visitors import NamedVisitor, Visitor, open_to

router = APIRouter(tags=["saved"])
_DATASET = "/api/datasets/{name}"


class NewView(Struct):
    name: Name
    view: Address
    note: Note = ""


class ViewChange(Struct):
    name: Name | None = None
    note: Note | None = None
    seen_note: str | None = None  # before the edit; if it has changed since, both are kept


class NewFlag(Struct):
    label: Name
    note: Note = ""


class SelectionFlag(NewFlag):
    items: list[str] = []
    objects: list[str] = []


class NoteChange(Struct):
    note: Note


class NewReply(Struct):
    text: Annotated[str, Meta(max_length=10_000, pattern=r"\S")]


_Key = Parameter(ge=0, lt=1 << 63)


@router.get("/v/{view_id}", response_class=RedirectResponse)
def open_short_link(catalogue: OpenDatasets, view_id: str) -> str:
    """Redirect to a saved view."""
    workspace, saved = views.find_view(view_id, catalogue.starting_with(views.saved_under(view_id)))
    view = views.address_of(saved, workspace)
    return f"../d/{quote(workspace.name, safe='')}?{view}&saved={saved.id}"


@router.get(f"{_DATASET}/commands")
def get_commands(request: Request, workspace: OpenWorkspace) -> Commands:
    """The command and the Python that match a view. It takes all of the URL's keys."""
    return commands_for(workspace, request.query_params.multi_items())


@router.post("/api/links")
def get_links(request: Request) -> dict[str, str]:
    """The tokens of the three links. It is a POST so that only the write token gets them."""
    state = request.app.state
    tokens = {"read": state.share_token, "review": state.review_token, "write": state.write_token}
    return tokens if state.share_token else {}


@router.get(f"{_DATASET}/revision")
def get_revision(name: str) -> str:
    """A text that changes whenever anyone saves anything, in this process or another."""
    return revision()


@router.get(f"{_DATASET}/saved")
def get_saved(workspace: OpenWorkspace, visitor: Visitor) -> Listing:
    """The dataset's saved views, flag labels, orphaned flags and deletions."""
    return listing(workspace, visitor)


@router.post(f"{_DATASET}/views", openapi_extra=body_schema(NewView))
def save_view(workspace: OpenWorkspace, new: Annotated[NewView, json_body(NewView)]) -> ViewEntry:
    """Save the query of a page's URL under a name."""
    return ViewEntry.of(views.save_view(workspace, new.name, new.note, new.view))


@router.patch(f"{_DATASET}/views/{{view_id}}", openapi_extra=body_schema(ViewChange))
def change_view(
    workspace: OpenWorkspace, view_id: str, change: Annotated[ViewChange, json_body(ViewChange)]
) -> ViewEntry:
    """Change a saved view's name or note."""
    changed = views.change_view(workspace, view_id, change.name, change.note, change.seen_note)
    return ViewEntry.of(changed)


@router.delete(f"{_DATASET}/views/{{view_id}}")
def delete_view(workspace: OpenWorkspace, view_id: str) -> deletions.Deletion:
    """Delete a saved view. The deletion can be undone."""
    return views.delete_view(workspace, view_id)


@router.get(f"{_DATASET}/flags")
def get_flags(workspace: OpenWorkspace, subject: Subject, visitor: Visitor) -> list[FlagEntry]:
    """The flags of an image, of its objects and of its boxes, with their replies."""
    return flags_of_item(workspace, subject.item, visitor)


@router.get(f"{_DATASET}/flags/latest")
def get_latest_flags(
    workspace: OpenWorkspace, visitor: Visitor, label: str = flags.ANY_FLAG, count: Count = 20
) -> FlagTiles:
    """The flags that were set or replied to last, each with its tile."""
    return flag_tiles(workspace, label, count, visitor)


@router.post(f"{_DATASET}/flags", openapi_extra=body_schema(NewFlag))
@open_to(Role.REVIEWER)
def add_flag(
    workspace: OpenWorkspace,
    subject: Subject,
    new: Annotated[NewFlag, json_body(NewFlag)],
    author: NamedVisitor,
    box: Annotated[str | None, Parameter(description="x,y,w,h of a box that is no object.")] = None,
) -> flags.Added:
    """Flag the image, or its `object`, or else a `box` in it."""
    on_object = subject.object is not None
    rows = np.array([subject.object if on_object else subject.item])
    boxes = None if box is None else [flags.box_in(box)]
    return flags.add_flags(workspace, rows, on_object, new.label, new.note, author, boxes)


@router.post(f"{_DATASET}/flags/replies", openapi_extra=body_schema(NewReply))
@open_to(Role.REVIEWER)
def add_reply(
    workspace: OpenWorkspace,
    key: Annotated[int, _Key],
    reply: Annotated[NewReply, json_body(NewReply)],
    author: NamedVisitor,
) -> flags.Added:
    """Reply to the flag that has this `key`."""
    return flags.add_reply(workspace, key, reply.text, author)


@router.patch(f"{_DATASET}/flags", openapi_extra=body_schema(NoteChange))
@open_to(Role.REVIEWER)
def change_note(
    workspace: OpenWorkspace,
    key: Annotated[int, _Key],
    change: Annotated[NoteChange, json_body(NoteChange)],
    author: NamedVisitor,
) -> deletions.Deletion | None:
    """Edit a note or a reply, by its `key`. Undoing the deletion brings the earlier one back."""
    return flags.change_note(workspace, key, change.note, author)


@router.get(f"{_DATASET}/flags.csv", response_class=Response)
def get_flag_table(workspace: WorkspaceWithRecipes, label: str, mode: Mode = "images") -> Response:
    """A row for each image, or each object, on which a label itself is set."""
    flagged = flags.only_flagged(workspace, label, mode == "objects")
    _, media_type, file = download(flagged, "csv", Options(mode=mode), no_progress)
    with file:
        return Response(file.read(), media_type=media_type)


@router.delete(f"{_DATASET}/flags")
@open_to(Role.REVIEWER)
def remove_flags(
    workspace: OpenWorkspace,
    visitor: Visitor,
    key: Annotated[int | None, _Key] = None,
    last: Annotated[int | None, Parameter(description="With `key`, a run of keys.")] = None,
    label: str | None = None,
    which: Literal["attached", "orphans"] = "attached",
) -> deletions.Deletion:
    """One flag by its `key`; or all that have a `label`; or all orphans."""
    found = flags.flagged(workspace)
    orphans = found.items == NOWHERE
    if key is not None and last is None:
        chosen = found.shown_with(key)
    elif key is not None and last is not None:
        chosen = (found.keys >= key) & (found.keys <= last)
    elif which == "orphans":
        chosen = orphans
    else:
        chosen = found.having([label or ""]) & ~orphans
    return flags.remove_flags(found, chosen, label, visitor)


@router.post(f"{_DATASET}/flags/selection", openapi_extra=body_schema(SelectionFlag) | TAKES_QUERY)
@open_to(Role.REVIEWER)
def flag_selection(
    author: NamedVisitor,
    selected: LazySelection,
    new: Annotated[SelectionFlag, json_body(SelectionFlag)],
    mode: Mode = "images",
) -> flags.Added:
    """Flag every image, or every object, that the query selects; or else those listed by ID."""
    selection = selected()
    if new.items or new.objects:
        index = selection.index
        rows = np.unique(
            index.object_rows(new.objects) if new.objects else index.item_rows(new.items)
        )
        return flags.add_flags(
            selection.workspace, rows, bool(new.objects), new.label, new.note, author
        )
    return flags.flag_selection(selection, mode, new.label, new.note, author)


@router.delete(f"{_DATASET}/flags/selection", openapi_extra=TAKES_QUERY)
@open_to(Role.REVIEWER)
def unflag_selection(
    workspace: OpenWorkspace,
    visitor: Visitor,
    selected: LazySelection,
    label: str,
    mode: Mode = "images",
) -> deletions.Deletion:
    """Remove a label from every image, or every object, that the query selects."""
    found = flags.flagged(workspace)
    chosen = found.having([label]) & found.within(selected(), mode)
    return flags.remove_flags(found, chosen, label, visitor)


@router.post(f"{_DATASET}/deletions/{{deletion}}/undo")
@open_to(Role.REVIEWER)
def undo_deletion(workspace: OpenWorkspace, deletion: str, visitor: Visitor) -> None:
    """Restore what a deletion hid."""
    deletions.undo(workspace, deletion, visitor)


@router.get(f"{_DATASET}/saved.json", response_class=Response)
def export_saved(workspace: OpenWorkspace) -> Response:
    """The dataset's views and flags, as a file to import elsewhere."""
    return Response(transfer.export_saved(workspace), media_type="application/json")


@router.post(f"{_DATASET}/saved.json")
async def import_into_dataset(
    request: Request, workspace: OpenWorkspace, file_name: str = "The file", only_own: bool = False
) -> transfer.ImportResult:
    """Add an exported file's views and flags to this dataset; with `only_own`, only if they fit."""
    text = decode_text(await read_body(request, transfer.MAX_BYTES, file_name), file_name)
    return await run_in_threadpool(transfer.import_into, workspace, text, file_name, only_own)


@router.get(f"{_DATASET}/saved/offers")
def get_offers(request: Request, workspace: OpenWorkspace) -> list[transfer.Offer]:
    """Stored work that may be this dataset's. Only the user who started the server is told."""
    return transfer.offers(workspace) if request.state.is_owner else []


@router.post(f"{_DATASET}/saved/offers")
def accept_offer(
    request: Request, workspace: OpenWorkspace, offer: Annotated[str, Parameter(alias="id")]
) -> None:
    """Add the work of an offer to this dataset."""
    if not request.state.is_owner:
        raise NotFoundError("Work is offered only to the user who started the server.")
    transfer.accept(workspace, offer)


@router.post("/api/saved")
async def import_saved(request: Request, file_name: str = "The file") -> transfer.ImportResult:
    """Add the views and flags of an exported file, each to the dataset that it names."""
    text = decode_text(await read_body(request, transfer.MAX_BYTES, file_name), file_name)
    return await run_in_threadpool(transfer.import_saved, text, file_name)
