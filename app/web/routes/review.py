"""The review queue, its decisions, and reviewers' proposals."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi import Query as Parameter
from msgspec import Meta, Struct

from ...core.query import Mode
from ...progress import Progress
from ...review.answers import Answer, Answered, apply_proposals, decide, withdraw
from ...review.queue import DecisionList, Question, QueueView, decision_list, queue_name, queue_view
from ...review.turns import Turn, take_turn
from ...saved.decisions import Listed
from ..bodies import body_schema, json_body
from ..parameters import TAKES_QUERY, Count, LazySelection, OpenSource, OpenWorkspace, ParsedQuery
from ..tokens import Role
from ..visitors import NamedVisitor, Visitor, open_to
from ..work import long_response

router = APIRouter(prefix="/api/datasets/{name}/review", tags=["review"])


class Upcoming(Struct):
    questions: Annotated[list[Question], Meta(max_length=100)]


class DecisionIds(Struct):
    ids: list[str]


_Ids = Annotated[DecisionIds, json_body(DecisionIds)]


@router.get("", response_model=QueueView, openapi_extra=TAKES_QUERY)
async def get_queue(
    request: Request,
    selected: LazySelection,
    visitor: Visitor,
    mode: Mode = "images",
    count: Count = 200,
) -> Response:
    """The next cases of a filter, or with `label_issue` its suspects, and what is done so far."""

    def work(progress: Progress) -> QueueView:
        return queue_view(selected(), mode, visitor, count, progress)

    return await long_response(request, work)


@router.post("/turns", openapi_extra=TAKES_QUERY | body_schema(Upcoming))
@open_to(Role.REVIEWER)
def take_turns(
    workspace: OpenWorkspace,
    query: ParsedQuery,
    upcoming: Annotated[Upcoming, json_body(Upcoming)],
    visitor: Visitor,
    mode: Mode = "images",
) -> list[Turn]:
    """Which of your next questions others have decided, or are about to. You hold the next few."""
    return take_turn(workspace, queue_name(query, mode), upcoming.questions, visitor)


@router.get("/decisions")
def list_decisions(
    workspace: OpenWorkspace,
    visitor: Visitor,
    which: Annotated[Listed, Parameter(description="Proposals that wait, or rejections.")],
    count: Count = 200,
) -> DecisionList:
    """The latest come first."""
    return decision_list(workspace, which, visitor, count)


@router.post("/decisions", openapi_extra=TAKES_QUERY | body_schema(Answer))
@open_to(Role.REVIEWER)
def make_decision(
    request: Request,
    source: OpenSource,
    query: ParsedQuery,
    answer: Annotated[Answer, json_body(Answer)],
    visitor: NamedVisitor,
    mode: Mode = "images",
) -> Answered:
    """Answer a question. A change is an edit, or from a reviewer a proposal."""
    may_edit = request.state.role is Role.WRITER
    return decide(source, queue_name(query, mode), answer, visitor, may_edit)


@router.post("/withdraw", openapi_extra=body_schema(DecisionIds))
@open_to(Role.REVIEWER)
def withdraw_decisions(source: OpenSource, chosen: _Ids, visitor: NamedVisitor) -> int:
    """Take decisions back, with their edits. A reviewer may take back only their own."""
    return withdraw(source, chosen.ids, visitor)


@router.post("/apply", openapi_extra=body_schema(DecisionIds))
def apply_decisions(source: OpenSource, chosen: _Ids, visitor: NamedVisitor) -> int:
    """Carry out proposals, as one edit."""
    return apply_proposals(source, chosen.ids, visitor)
