"""Making, listing, undoing and redoing edits."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi import Query as Parameter

from ...browse.tiles import Tile
from ...checks.view import subject_tile
from ...core.selection import Selection
from ...edits.history import EditCount, history_of, redo_edit, undo_edit
from ...edits.requests import EditRequest, plan_edit
from ...edits.view import EditList, EditResult, carry_out, edit_list
from ...errors import EditError
from ...progress import Progress
from ..bodies import body_schema, json_body
from ..parameters import TAKES_QUERY, Count, LazySelection, OpenSource, Original, Start
from ..visitors import NamedVisitor
from ..work import long_response

router = APIRouter(prefix="/api/datasets/{name}/edits", tags=["edits"])

_Which = Annotated[str | None, Parameter(description="The edit's ID. Default: the last one.")]


@dataclass(frozen=True)
class EditAnswer(EditResult):
    tiles: list[Tile]  # of the `examples`, in a dry run


@dataclass(frozen=True)
class Undone:
    id: str
    summary: str
    status: EditCount


@router.get("")
def list_edits(source: OpenSource, start: Start = 0, count: Count = 200) -> EditList:
    """The edits, the latest first, with their conflicts."""
    return edit_list(source, start, count)


@router.post("", response_model=EditAnswer, openapi_extra=TAKES_QUERY | body_schema(EditRequest))
async def make_edit(
    request: Request,
    selected: LazySelection,
    asked: Annotated[EditRequest, json_body(EditRequest)],
    visitor: NamedVisitor,
    original: Original = False,
    dry_run: Annotated[bool, Parameter(description="Only say what it would do.")] = False,
) -> Response:
    """Make an edit. With `filter`, its targets are all that the URL's query selects."""
    if original:
        raise EditError("This is the original dataset. Show the edited one to change it.")

    def work(progress: Progress) -> EditAnswer:
        selection = selected()
        result = carry_out(plan_edit(selection, asked, progress), visitor.name, dry_run)
        return EditAnswer(**vars(result), tiles=_tiles(selection, result) if dry_run else [])

    return await long_response(request, work)


def _tiles(selection: Selection, result: EditResult) -> list[Tile]:
    index = selection.index
    items = index.item_rows([each.item for each in result.examples])
    return [
        subject_tile(
            selection, item, None if own.object is None else index.object_row(own.object, item)
        )
        for item, own in zip(items, result.examples, strict=True)
    ]


@router.get("/status")
def get_edit_status(source: OpenSource) -> EditCount:
    """How many edits there are, and a revision that changes with them. It is cheap to ask for."""
    return history_of(source).count


@router.post("/undo")
def undo(source: OpenSource, visitor: NamedVisitor, id: _Which = None) -> Undone:
    """Undo an edit. Later ones stay."""
    edit = undo_edit(source, id, visitor.name)
    return Undone(edit.id, edit.summary, history_of(source).count)


@router.post("/redo")
def redo(source: OpenSource, id: _Which = None) -> Undone:
    """Put an undone edit back at its place in the list."""
    edit = redo_edit(source, id)
    return Undone(edit.id, edit.summary, history_of(source).count)
